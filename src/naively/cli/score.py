"""Score a saved model on labelled files. `evaluate` and `report` share this."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from pathlib import Path

from naively.cli.costs import read_costs
from naively.cli.data import Examples, open_for, restating, rows_of, weight_column
from naively.cli.messages import progress, say
from naively.cli.unseen import Unseen
from naively.errors import quoted
from naively.evaluation.metrics import Metrics, Watcher
from naively.evaluation.results import Evaluation
from naively.io.options import ReadOptions
from naively.io.source import Batch, Source
from naively.model.model import Model


def open_to_score(
    model: Model,
    paths: Sequence[Path],
    reading: ReadOptions,
    target: str | None,
    weight: str | None,
    allow_missing: bool,
    passes: int = 1,
) -> AbstractContextManager[Source]:
    if weight is None and (learned := weight_column(model, None)):
        say(
            f"Each row counts once. The model learned with weights; to use them here, pass --weight {quoted(learned)}."
        )
    return open_for(
        model,
        paths,
        reading,
        labelled=True,
        target=target,
        weight=weight,
        allow_missing=allow_missing,
        passes=passes,
    )


def score_source(
    model: Model,
    source: Source,
    weight: str | None,
    loose_labels: bool,
    watch: Callable[[Batch], Watcher] | None = None,
    cost: list[str] | None = None,
) -> Evaluation:
    card = Metrics(model.counts.keys, loose_labels, read_costs(cost, model.counts.keys))
    unseen = Unseen(model)
    with progress("Scoring", source.size) as advance:
        for batch in source.batches(advance, coded=True):
            found = Examples.of(batch, weight)
            card.truth.unlabelled += len(batch) - len(found.batch)
            if len(found.batch):
                with restating(found.batch):
                    rows = rows_of(model, found.batch)
                    card.score(
                        model, rows, found.batch.labels, found.weights, watch(found.batch) if watch else None
                    )
                unseen.add(rows)
    unseen.tell()
    return card.result()
