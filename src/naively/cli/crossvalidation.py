"""Cross-validate on files of any size: each pass reads the rows again and deals them into the same folds."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from naively.arrays import Flags, Ints
from naively.cli.costs import read_costs
from naively.cli.data import Examples, restating, rows_of
from naively.cli.messages import progress
from naively.cli.train_flags import Training, draw_sample, start_model
from naively.data.keys import is_numeral, listed
from naively.data.labels import read_labels
from naively.errors import DataError, SettingError, quoted, warn
from naively.evaluation.metrics import Metrics
from naively.io.source import Batch, Source
from naively.model.model import Model
from naively.render.numbers import counted
from naively.stats.counts import check_class_count
from naively.tuning.splitter import Ranks, Splitter

MODELS_AT_ONCE = 5


def cross_validate(source: Source, training: Training, count: int, cost: list[str] | None = None) -> Metrics:
    """Score each row by a model whose schema, tuning and counts come from the other folds alone."""
    sample = draw_sample(source, training)
    dealer = _Dealer(source, training, count, sample)
    keys = sorted(dealer.codes, key=lambda key: (0, float(key), key) if is_numeral(key) else (1, 0, key))
    card = Metrics(keys, costs=read_costs(cost, keys))
    card.truth.unlabelled = dealer.unlabelled
    for first in range(0, count, MODELS_AT_ONCE):
        models: dict[int, Model] = {
            fold: start_model(source, sample.filter(dealer.sample_folds != fold), training)
            for fold in range(first, min(count, first + MODELS_AT_ONCE))
        }
        for found, folds in dealer.dealt("Training"):
            for fold, model in models.items():
                if (others := folds != fold).any():
                    model.add(_only(found, others).count(model), shared=False)
        for found, folds in dealer.dealt("Scoring"):
            for fold, model in models.items():
                if (own := folds == fold).any():
                    held = _only(found, own)
                    with restating(held.batch):
                        card.score(model, rows_of(model, held.batch), held.batch.labels, held.weights)
    return card


def _only(found: Examples, rows: Flags) -> Examples:
    return Examples(found.batch.filter(rows), None if found.weights is None else found.weights[rows])


@dataclass
class _Ranked:
    found: Examples
    classes: Ints
    ranks: Ints


class _Dealer:
    """Counts the classes in one pass, and from then on knows the fold of every row."""

    def __init__(self, source: Source, training: Training, count: int, sample: Batch) -> None:
        self._source, self._weight = source, training.weight
        self.codes: dict[str, int] = {}
        self.unlabelled = 0
        ranks, wanted = Ranks(), _addresses(sample)
        sampled = [
            np.stack([part.classes, part.ranks])[:, np.isin(_addresses(part.found.batch), wanted)]
            for part in self._ranked("Reading", ranks)
        ]
        self._check(ranks.totals, count)
        self._folds = Splitter(count, ranks.totals, training.settings.random_state)
        self.sample_folds = self._folds.of(*np.concatenate(sampled, 1))

    def dealt(self, doing: str) -> Iterator[tuple[Examples, Ints]]:
        for part in self._ranked(doing, Ranks()):
            yield part.found, self._folds.of(part.classes, part.ranks)

    def _ranked(self, doing: str, ranks: Ranks) -> Iterator[_Ranked]:
        self.unlabelled = 0
        with progress(doing, self._source.size) as advance:
            for batch in self._source.batches(advance, coded=True):
                found = Examples.of(batch, self._weight)
                self.unlabelled += len(batch) - len(found.batch)
                if len(found.batch):
                    with restating(found.batch):
                        labelled, _ = read_labels(found.batch.labels, None, len(found.batch))
                    codes = [self.codes.setdefault(key, len(self.codes)) for key in labelled.keys]
                    check_class_count(len(self.codes))
                    classes = np.array(codes)[labelled.classes.codes]
                    yield _Ranked(found, classes, ranks.next(classes))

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
