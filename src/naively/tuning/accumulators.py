"""What a tuning counts for itself: rows in each cell of its frozen axes, and sums of clipped numbers.

A model may have been tuned after it had learned some rows, so these counts are lenient in forgetting
and are always read against their own totals.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np

from naively.arrays import Array, Floats, Ints
from naively.data.rows import Rows
from naively.families.family import Accumulator
from naively.kernels.class_counts import clipped_sums
from naively.kernels.threads import each, shares, spans
from naively.stats.base import Classes
from naively.stats.records import Record
from naively.stats.tally import LenientTally
from naively.tables.axes import Axis
from naively.tables.linear import BLOCK_CELLS, dense
from naively.tables.lookup import CellIndex

CELLS_AT_ONCE, CELLS_PER_THREAD = 1 << 20, 1 << 18


class Grids(Accumulator[LenientTally]):
    """The cells of many tables, side by side."""

    key = "tuned tables"

    def __init__(self, tables: Sequence[tuple[Axis, ...]]) -> None:
        self._tables, self._index = tables, CellIndex(tables)
        self.columns = np.unique([axis.column for axis in self._index.axes])

    def count(self, rows: Rows, classes: Classes) -> LenientTally:
        sizes = self._index.sizes

        def count_share(share: slice) -> Floats:
            both = np.zeros((2, classes.count, int(sizes.sum())))
            length = max(64, CELLS_AT_ONCE // len(sizes), both.size // len(sizes))
            for part in spans(share.stop - share.start, length):
                part = slice(share.start + part.start, share.start + part.stop)
                some = classes.take(part)
                block = rows if len(some) == len(rows) else rows.take(part)
                weighings = [some.weights] if some.units is None else [some.weights, some.units]
                self._index.count(block, some.codes, weighings, both)
            return both

        weight, units = reduce(
            np.add, each(count_share, shares(len(rows), 1 + CELLS_PER_THREAD // len(sizes)))
        )
        return LenientTally(weight, None if classes.units is None else units)

    def restore(self, record: Record, n_classes: int) -> LenientTally:
        return LenientTally.from_record(record, (n_classes, int(self._index.sizes.sum())))

    def tables(self, tally: LenientTally) -> dict[tuple[Axis, ...], Floats]:
        """Each table's counts, of shape (classes, *slots)."""
        parts = zip(self._tables, self._index.starts.tolist(), self._index.shapes, strict=True)
        return {x: tally.weight[:, at : at + math.prod(shape)].reshape(-1, *shape) for x, at, shape in parts}


@dataclass(frozen=True, eq=False)
class Ranges:
    """The numbers of some columns are held between `low` and `high`, so that no outlier sets a slope."""

    columns: Ints
    low: Floats
    high: Floats

    def positions(self, x: Array) -> Floats:
        """A block of (rows, columns) on a scale of 0 to 1. NaN stays NaN."""
        positions: Floats = np.clip(x, self.low, self.high)
        positions -= self.low
        positions /= self.high - self.low
        return positions


class ClippedSums(Accumulator[LenientTally]):
    """For each column the weight of its values, and then the sum of 1 + position, which is never zero."""

    key = "tuned means"

    def __init__(self, ranges: Ranges) -> None:
        self._ranges, self.columns = ranges, ranges.columns

    def count(self, rows: Rows, classes: Classes) -> LenientTally:
        x = rows.numbers(self.columns)
        weight, units = np.zeros((2, classes.count, 2 * len(self.columns)))
        low, high = self._ranges.low, self._ranges.high
        for part in spans(len(x), max(16, 8 * BLOCK_CELLS // len(self.columns))):
            some = classes.take(part)
            block = dense(x[part]), low, high, some.codes, some.count
            present, sums = clipped_sums(*block, some.weights)
            weight += np.hstack([present, present + sums / (high - low)])
            units += np.tile(present if some.units is None else clipped_sums(*block, some.units)[0], 2)
        return LenientTally(weight, units)

    def restore(self, record: Record, n_classes: int) -> LenientTally:
        return LenientTally.from_record(record, (n_classes, 2 * len(self.columns)))

    @staticmethod
    def means(tally: LenientTally) -> tuple[Floats, Floats]:
        """The weight of each class's values in each column, and their mean position."""
        present, sums = np.split(tally.weight, 2, 1)
        return present, np.clip(sums / np.where(present > 0, present, 1) - 1, 0, 1)
