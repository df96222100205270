"""A mergeable histogram of one number column: the order of batches does not change it.

A number is counted under its order-preserving 64-bit pattern, shifted right by the least amount
that leaves at most `MOST_CELLS` cells occupied. That depends only on the set of values seen. A
column with few distinct values is thus held exactly.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from naively.arrays import Array, Floats, Ints
from naively.kernels.codes import factorize
from naively.stats.base import Classes, NotLearnedError, Statistic
from naively.stats.categories import count_cells
from naively.stats.records import Record, array_in, require, value_in
from naively.stats.tally import Tally

MOST_CELLS = 1024
_SIGN = np.uint64(1 << 63)


@dataclass
class Histogram(Statistic):
    """Sorted uint64 `cells` at one `shift`, and a tally of shape (classes, cells)."""

    shift: int
    cells: Array
    tally: Tally

    @classmethod
    def of(cls, values: Floats, classes: Classes) -> Self:
        """From finite values; NaN is passed over."""
        if (missing := np.isnan(values)).any():
            kept = np.flatnonzero(~missing)
            values, classes = values[kept], classes.take(kept)
        patterns = _sortable_bits(values)
        # A subsample's shift is a close lower bound on the whole's, and much cheaper to find.
        guess = _least_shift(np.unique(patterns[:: 1 + len(patterns) // (4 * MOST_CELLS)]))
        codes, distinct = factorize(patterns >> np.uint64(guess))
        more = _least_shift(np.sort(distinct))
        cells, places = np.unique(distinct >> np.uint64(more), return_inverse=True)
        return cls(guess + more, cells, count_cells(places.astype(np.int32).take(codes), len(cells), classes))

    @property
    def weight(self) -> Floats:
        return self.tally.weight

    def bounds(self) -> tuple[Floats, Floats]:
        """The least and the greatest number that each cell can hold; equal where `shift` is 0."""
        first = self.cells << np.uint64(self.shift)
        return _from_sortable_bits(first), _from_sortable_bits(first | np.uint64((1 << self.shift) - 1))

    def centres(self) -> Floats:
        low, high = self.bounds()
        return low + (high - low) / 2

    def _coarsened(self, shift: int) -> Self:
        if shift == self.shift or not len(self.cells):
            return type(self)(shift, self.cells, self.tally)
        cells, firsts = np.unique(self.cells >> np.uint64(shift - self.shift), return_index=True)
        return type(self)(shift, cells, self.tally.apply(lambda values: np.add.reduceat(values, firsts, 1)))

    def add(self, other: Self, classes: Ints) -> None:
        shift = max(self.shift, other.shift)
        mine, theirs = self._coarsened(shift), other._coarsened(shift)
        cells = np.union1d(mine.cells, theirs.cells)
        tally = mine.tally
        if len(cells) > len(mine.cells):
            tally = Tally(np.zeros((len(self.weight), len(cells))))
            tally.add(mine.tally, (slice(None), np.searchsorted(cells, mine.cells)))
        tally.add(theirs.tally, np.ix_(classes, np.searchsorted(cells, theirs.cells)))
        both = type(self)(shift, cells, tally)._coarsened(shift + _least_shift(cells))
        self.shift, self.cells, self.tally = both.shift, both.cells, both.tally

    def minus(self, other: Self, classes: Ints) -> Self:
        """Cells that were joined stay joined, so the resolution remains what it was."""
        theirs = other._coarsened(max(self.shift, other.shift))
        if theirs.shift > self.shift or not np.isin(theirs.cells, self.cells).all():
            raise NotLearnedError("they hold a number that was never learned")
        try:
            left = self.tally.minus(theirs.tally, np.ix_(classes, np.searchsorted(self.cells, theirs.cells)))
        except NotLearnedError as error:
            raise NotLearnedError(str(error)) from None
        used = left.weight.any(0)
        return type(self)(self.shift * bool(used.any()), self.cells[used], left.apply(lambda w: w[:, used]))

    def with_classes(self, order: Ints) -> Self:
        return type(self)(self.shift, self.cells, self.tally.with_classes(order))

    def to_record(self) -> Record:
        return {"shift": self.shift, "cells": self.cells, **self.tally.to_record()}

    @classmethod
    def from_record(cls, record: Record, n_classes: int) -> Self:
        shift, cells = value_in(record, "shift", int), array_in(record, "cells", (None,), np.uint64)
        require(0 <= shift < 64 and len(cells) <= MOST_CELLS, "a histogram's size is out of range")
        require((cells[1:] > cells[:-1]).all(), "a histogram's cells are out of order")
        require(not len(cells) or int(cells[-1]) << shift < 1 << 64, "a histogram's cell is out of range")
        return cls(shift, cells, Tally.from_record(record, (n_classes, len(cells))))


def _sortable_bits(values: Floats) -> Array:
    bits = (values + 0.0).view(np.int64)
    patterns: Array = (bits ^ (bits >> 63)).view(np.uint64) ^ (~bits.view(np.uint64) & _SIGN)
    return patterns


def _from_sortable_bits(patterns: Array) -> Floats:
    numbers = np.where(patterns & _SIGN, patterns ^ _SIGN, ~patterns).view(np.float64)
    largest = np.finfo(np.float64).max
    return np.where(np.isfinite(numbers), numbers, np.where(patterns & _SIGN, largest, -largest))


def _least_shift(cells: Array) -> int:
    """For sorted, distinct cells. Two neighbours join once their highest differing bit is shifted out."""
    if len(cells) <= MOST_CELLS:
        return 0
    return int(np.partition(cells[1:] ^ cells[:-1], -MOST_CELLS)[-MOST_CELLS]).bit_length()
