"""Score labelled files of any size: with a saved model, or by stratified cross-validation.

Cross-validation holds no rows. Each pass reads them again and deals them into the same folds.
"""

from collections.abc import Callable, Iterator

import numpy as np

from naively.arrays import Floats, Ints
from naively.data.keys import is_numeral, listed
from naively.data.labels import read_labels
from naively.errors import DataError, SettingError, quoted, warn
from naively.evaluation.metrics import Metrics, Watcher
from naively.evaluation.results import Evaluation
from naively.io.dataset import FileDataset, FileExamples
from naively.io.source import Batch
from naively.model.model import Model
from naively.model.monitor import InputMonitor
from naively.model.trainer import Trainer
from naively.render.numbers import counted
from naively.settings import Settings
from naively.stats.counts import check_class_count
from naively.tuning.splitter import Ranks, Splitter

MODELS_AT_ONCE = 5


def score_files(
    model: Model,
    files: FileDataset,
    loose_labels: bool = False,
    costs: Floats | None = None,
    watch: Callable[[Batch], Watcher] | None = None,
) -> Evaluation:
    """How well a model answers these rows. `costs[true, answer]` is over the classes that it has learned."""
    if files.weight is None and (weight := model.metadata.weight_column):
        files.feedback.note(
            f"Each row counts once. The model learned with weights; to use them here, pass --weight {quoted(weight)}."
        )
    metrics, monitor = (
        Metrics(model.counts.keys, loose_labels, costs),
        InputMonitor(model, files.feedback.note),
    )
    for examples in files.batches("Scoring"):
        _score(metrics, model, examples, watch(examples.batch) if watch else None)
        monitor.add(examples.rows(model.schema))
    monitor.report()
    metrics.truth.unlabelled += files.unlabelled
    return metrics.result()


def cross_validate(
    files: FileDataset,
    settings: Settings,
    count: int,
    costs_of: Callable[[list[str]], Floats | None] = lambda keys: None,
) -> Evaluation:
    """Score each row by a model whose schema, tuning and counts come from the other folds alone.

    `costs_of` makes the cost matrix, once the classes are known.
    """
    trainer = Trainer(files)
    sample = trainer.sample(settings)
    assert isinstance(sample, FileExamples)
    folds = _FileFolds(files, count, settings.random_state, sample.batch)
    keys = sorted(folds.codes, key=lambda key: (0, float(key), key) if is_numeral(key) else (1, 0, key))
    metrics = Metrics(keys, costs=costs_of(keys))
    metrics.truth.unlabelled = files.unlabelled
    for first in range(0, count, MODELS_AT_ONCE):
        models = {
            fold: trainer.start(settings, sample.filter(folds.of_sample != fold))
            for fold in range(first, min(count, first + MODELS_AT_ONCE))
        }
        for examples, dealt in folds.batches("Training"):
            for fold, model in models.items():
                if (train := dealt != fold).any():
                    model.add(examples.filter(train).count(model), shared=False)
        for examples, dealt in folds.batches("Scoring"):
            for fold, model in models.items():
                if (test := dealt == fold).any():
                    _score(metrics, model, examples.filter(test))
    return metrics.result()


def _score(metrics: Metrics, model: Model, examples: FileExamples, watch: Watcher | None = None) -> None:
    with examples.locating():
        metrics.score(model, examples.rows(model.schema), examples.y, examples.weights, watch)


class _FileFolds:
    """Counts the classes in one pass, and from then on knows the fold of every row."""

    def __init__(self, files: FileDataset, count: int, seed: int, sample: Batch) -> None:
        self._files = files
        self.codes: dict[str, int] = {}
        ranks, wanted = Ranks(), _addresses(sample)
        sampled = [
            np.stack([classes, ranks.next(classes)])[:, np.isin(_addresses(examples.batch), wanted)]
            for examples, classes in self._coded("Reading")
        ]
        self._check(ranks.totals, count)
        self._splitter = Splitter(count, ranks.totals, seed)
        self.of_sample = self._splitter.of(*np.concatenate(sampled, 1))

    def batches(self, doing: str) -> Iterator[tuple[FileExamples, Ints]]:
        """One pass over the rows, with each row's fold."""
        ranks = Ranks()
        for examples, classes in self._coded(doing):
            yield examples, self._splitter.of(classes, ranks.next(classes))

    def _coded(self, doing: str) -> Iterator[tuple[FileExamples, Ints]]:
        for examples in self._files.batches(doing):
            with examples.locating():
                labelled, _ = read_labels(examples.y, None, len(examples))
            codes = [self.codes.setdefault(key, len(self.codes)) for key in labelled.keys]
            check_class_count(len(self.codes))
            yield examples, np.array(codes)[labelled.classes.codes]

    def _check(self, totals: Ints, count: int) -> None:
        rows = int(totals.sum())
        if len(totals) < 2:
            raise DataError(
                f"Every row is of the class {quoted(next(iter(self.codes)))}, so there is nothing to evaluate.\n"
                "Name the column of classes with --target."
            )
        if count > rows:
            raise SettingError(
                f"There are {counted(rows, 'labelled row')}, too few for {count:,} folds. Pass --folds {rows} or less."
            )
        if lone := [key for key, total in zip(self.codes, totals, strict=True) if total == 1]:
            warn(
                f"Only one row has the label {listed(lone)}. The model that is tested on such a row "
                "never saw its class, so the row counts as a mistake."
            )


def _addresses(batch: Batch) -> Ints:
    return batch.origins.astype(np.int64) << 40 | batch.lines
