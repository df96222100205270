"""Totals of count or flag columns in each class."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from naively.arrays import Array, Floats, Ints, Matrix
from naively.kernels.class_counts import ANY_NUMBER, class_sums
from naively.kernels.sparse import Sparse
from naively.stats.base import Classes, NotLearnedError, RoundedAwayError, Statistic, take_classes
from naively.stats.records import Record, array_in
from naively.stats.tally import Tally

ROUNDING = 1e-11
MOST_RESIDUE = 0.1
"""The largest error bound allowed, as a share of what remains or of 1. True errors are far smaller."""


@dataclass
class Sums(Statistic):
    """`total` and the weight of the `missing` cells, both of shape (classes, columns).

    A batch of a few sparse rows holds only the columns that it `touches`, so that counting and
    adding it take no time in proportion to the width. A model's own sums are always whole.

    Fractions do not subtract exactly, and leave a residue in proportion to the largest total that
    they were taken from. `peak` holds that total, and is None while there is no residue.
    """

    total: Floats
    missing: Tally | None = None
    touches: tuple[Ints, int] | None = None
    peak: Floats | None = None

    @classmethod
    def of(
        cls, x: Matrix, classes: Classes, least: float = ANY_NUMBER, threshold: float | None = None
    ) -> tuple[Self, bool]:
        """The sums of the usable cells (see `class_sums`), and whether any cell was invalid."""
        touches = None
        if isinstance(x, Sparse) and 16 * x.nnz < x.shape[1]:
            x.check_indices()
            columns, indices = np.unique(x.indices, return_inverse=True)
            touches = columns, x.shape[1]
            x = Sparse(x.data, indices.astype(x.indices.dtype), x.indptr, (len(x), len(columns)))
        total, invalid = class_sums(x, classes.codes, classes.count, classes.weights, least, threshold)
        if not invalid:
            return cls(total, None, touches), invalid
        nans = x.with_data(_is_nan(x.data)) if isinstance(x, Sparse) else _is_nan(x)
        missing = Tally.of(lambda w: class_sums(nans, classes.codes, classes.count, w)[0], classes)
        return cls(total, missing, touches), invalid

    def _cells(self, classes: Ints) -> Ints | tuple[Array, ...]:
        return classes if self.touches is None else np.ix_(classes, self.touches[0])

    def is_whole(self) -> bool:
        return self.touches is None

    def add(self, other: Self, classes: Ints) -> None:
        cells = other._cells(classes)
        self.total[cells] += other.total
        if other.missing is not None:
            self.missing = self.missing or Tally(np.zeros_like(self.total))
            self.missing.add(other.missing, cells)
        if other.peak is not None:
            self.peak = np.zeros_like(self.total) if self.peak is None else self.peak
            self.peak[cells] += other.peak

    def minus(self, other: Self, classes: Ints) -> Self:
        other = other if other.is_whole() else other.with_classes(np.arange(len(classes)))
        total, peak = self.total.copy(), np.zeros_like(self.total) if self.peak is None else self.peak.copy()
        before = total[classes]
        left = before - other.total
        exact = (before % 1 == 0) & (other.total % 1 == 0) & (before <= 2**53) | (other.total == 0)
        largest = np.maximum(peak[classes], np.where(exact, 0, before))
        residue = np.where(other.total > 0, ROUNDING * largest, 0)
        if (wrong := left < -1e3 * residue).any():
            raise NotLearnedError(column=int(np.argwhere(wrong)[0, 1]))
        if (lost := residue > MOST_RESIDUE * np.maximum(left, 1)).any():
            raise RoundedAwayError(column=int(np.argwhere(lost)[0, 1]))
        some = left > residue
        total[classes], peak[classes] = np.where(some, left, 0), np.where(some, largest, 0)
        missing = self.missing and self.missing.apply(np.copy)
        if other.missing is not None:
            missing = (missing or Tally(np.zeros_like(total))).minus(other.missing, classes)
        missing = missing if missing and missing.weight.any() else None
        return type(self)(total, missing, peak=peak if peak.any() else None)

    def with_classes(self, order: Ints) -> Self:
        def arranged(values: Floats) -> Floats:
            if self.touches is None:
                return take_classes(values, order)
            whole = np.zeros((len(order), self.touches[1]))
            whole[:, self.touches[0]] = take_classes(values, order)
            return whole

        peak = None if self.peak is None else arranged(self.peak)
        return type(self)(arranged(self.total), self.missing and self.missing.apply(arranged), peak=peak)

    def to_record(self) -> Record:
        return {"total": self.total, "missing": self.missing and self.missing.to_record(), "peak": self.peak}

    @classmethod
    def from_record(cls, record: Record, shape: tuple[int, int]) -> Self:
        missing = None if record["missing"] is None else Tally.from_record(record["missing"], shape)
        peak = None if record["peak"] is None else array_in(record, "peak", shape, least=0)
        return cls(array_in(record, "total", shape, least=0), missing, peak=peak)


def _is_nan(values: Array) -> Array:
    nans: Array = np.isnan(values).view(np.uint8)
    return nans
