"""The ways in which tuned mode reads a count. Each gives 0 where a class never had a token."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from naively.arrays import Floats
from naively.stats.cells import TokenCells

SMOOTHINGS = (0.03, 0.3, 3.0)
OTHER_TERMS = 5


class Terms(NamedTuple):
    smoothings: tuple[float, ...]
    unit: float
    """The weight of a typical document, so that copies and large weights do not undo the smoothing."""

    @property
    def size(self) -> int:
        return len(self.smoothings) + OTHER_TERMS

    def values(self, cells: TokenCells, totals: Floats) -> Iterator[Floats]:
        """Each term's value in each cell. The cells are all those of their tokens; `totals` is by class."""
        tokens, counts = cells.tokens, cells.counts / self.unit
        # What the count would be if every class had as much text as the average one.
        even = counts * (totals.sum() / max(1, np.count_nonzero(totals)) / totals[cells.classes])
        for smoothing in self.smoothings:
            yield np.log1p(even / smoothing)
        overall = np.bincount(tokens, counts)[tokens]
        trust, commonness = 1 / (overall + 2), np.log1p(overall)
        share = even / np.bincount(tokens, even)[tokens]
        yield share * overall * trust
        # A token that keeps to few classes counts for more: the sum of squared shares measures that.
        concentration = np.bincount(tokens, share * share)[tokens]
        yield share * commonness * concentration
        yield np.log1p(even / SMOOTHINGS[1]) * concentration
        yield counts * trust
        yield (counts / overall) ** 2 * commonness

    def folded(self, cells: TokenCells, totals: Floats, weights: Floats) -> Floats:
        """The weighted sum of the terms in each cell, or one such sum for each column of `weights`."""
        total = np.zeros((*weights.shape[1:], len(cells)))
        for weight, values in zip(weights, self.values(cells, totals), strict=True):
            total += np.multiply.outer(weight, values)
        return total
