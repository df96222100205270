"""Notice when the rows that are scored are the very rows that the model learned.

The model keeps no rows, but it keeps their counts. The rows are its own if each class has as many as
it learned, and if their counts can be subtracted from the model's.
"""

import numpy as np

from naively.arrays import Floats, Ints
from naively.data.labels import Labelled
from naively.data.rows import Rows
from naively.errors import NaivelyError
from naively.model.batch_counts import count_rows
from naively.model.model import Model
from naively.stats.base import Classes
from naively.stats.counts import Counts

FIRST_ROWS = 200
"""So many are tried before the rest. New rows seldom get past them, and text is compared on these alone."""


class LearnedRows:
    def __init__(self, model: Model) -> None:
        self._model, self._left = model, model.counts
        self._weight, self._possible = np.zeros(len(model.counts.keys)), True

    @property
    def are_all_there(self) -> bool:
        return self._possible and np.allclose(self._weight, self._model.counts.weight, 1e-9, 0)

    def add(self, rows: Rows, truth: Ints, weights: Floats) -> None:
        first = FIRST_ROWS * (not self._weight.any())
        self._weight += np.bincount(truth, weights, len(self._weight))
        self._possible &= bool((self._weight <= self._model.counts.weight * (1 + 1e-9)).all())
        tabular = [family for family in self._model.families if family.name != "text"]
        for part, families in (slice(first), self._model.families), (slice(first, None), tabular):
            if self._possible and families and len(truth[part]):
                try:
                    self._left = self._left.minus(
                        count_rows(
                            families, rows.take(part), _labelled(self._left, truth[part], weights[part])
                        )
                    )
                except NaivelyError:
                    self._possible = False


def _labelled(counts: Counts, truth: Ints, weights: Floats) -> Labelled:
    present, codes = np.unique(truth, return_inverse=True)
    classes = Classes(codes.astype(np.int32), len(present), None if (weights == 1).all() else weights)
    return Labelled.of([counts.labels[i] for i in present], [counts.keys[i] for i in present], classes)
