"""Weighted counts that return to exactly zero when all their rows are subtracted."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from naively.arrays import Flags, Floats, Ints
from naively.kernels.class_counts import count_codes
from naively.stats.base import Classes, NotLearnedError, Statistic, take_classes
from naively.stats.records import Record, array_in, require

ROUNDING = 1e-6
"""A remainder of up to this share of a count may be rounding error."""
LOST = 1e-13
"""A remainder below this share of a count can only be rounding error."""


@dataclass
class Tally(Statistic):
    """Sums of row weights, with classes on the first axis.

    Fractional weights do not subtract exactly. So beside them stand `units`, the sums of the same
    weights rounded up, which do. While every weight is whole the two agree, and `units` is None.
    """

    weight: Floats
    units: Floats | None = None

    @classmethod
    def of(cls, count: Callable[[Floats | None], Floats], classes: Classes) -> Self:
        """From a function that counts a batch under given row weights."""
        return cls(count(classes.weights), None if classes.units is None else count(classes.units))

    @classmethod
    def of_classes(cls, classes: Classes) -> Self:
        codes, size = np.broadcast_to(np.int32(0), (len(classes), 1)), np.ones(1, np.int64)
        return cls.of(lambda w: count_codes(codes, size, classes.codes, classes.count, w)[0][:, 0], classes)

    @property
    def exact(self) -> Floats:
        return self.weight if self.units is None else self.units

    def apply(self, change: Callable[[Floats], Floats]) -> Self:
        """A tally whose cells are rearranged or summed by `change`."""
        return type(self)(change(self.weight), None if self.units is None else change(self.units))

    def add(self, other: Self, classes: Any) -> None:
        """`classes` may be any NumPy index that names no cell twice."""
        if self.units is None and other.units is not None:
            self.units = self.weight.copy()
        self.weight[classes] += other.weight
        if self.units is not None:
            self.units[classes] += other.exact

    def minus(self, other: Self, classes: Any) -> Self:
        before = self.weight[classes]
        weight, units = before - other.weight, self.exact[classes] - other.exact
        if (units < 0).any():
            raise NotLearnedError(column=_first_column(units < 0))
        # A row weighs more than nothing, and at most its units.
        wrong = (weight < -ROUNDING * before) | (weight > units + ROUNDING * before)
        if self.units is not None or other.units is not None:
            wrong |= (units > 0) & (weight <= LOST * before)
        if wrong.any():
            raise NotLearnedError("their weights differ from those that were learned", _first_column(wrong))
        return self._with(classes, weight, units)

    def _with(self, classes: Any, weight: Floats, units: Floats) -> Self:
        """A copy with these remainders. Where no fractional weight is left, they are exact again."""
        whole = (units == 0) | (np.abs(weight - units) <= LOST * self.weight[classes])
        left = type(self)(self.weight.copy(), self.exact.copy())
        left.weight[classes], left.exact[classes] = np.where(whole, units, weight), units
        return type(self)(left.weight) if np.array_equal(left.weight, left.exact) else left

    def with_classes(self, order: Ints) -> Self:
        return self.apply(lambda values: take_classes(values, order))

    def to_record(self) -> Record:
        return {"weight": self.weight, "units": self.units}

    @classmethod
    def from_record(cls, record: Record, shape: tuple[int | None, ...]) -> Self:
        weight = array_in(record, "weight", shape, least=0)
        if record["units"] is None:
            return cls(weight)
        units = array_in(record, "units", weight.shape, least=0)
        require(np.array_equal(units > 0, weight > 0), "a count and its weight disagree")
        return cls(weight, units)


class LenientTally(Tally):
    """A tally that may not have seen every row. Subtracting stops at zero, and is never refused."""

    def minus(self, other: Self, classes: Any) -> Self:
        weight, units = self.weight[classes] - other.weight, self.exact[classes] - other.exact
        some = (weight > 0) & (units > 0)
        return self._with(classes, np.where(some, weight, 0), np.where(some, units, 0))


def _first_column(cells: Flags) -> int:
    return int(np.argwhere(cells)[0][-1])
