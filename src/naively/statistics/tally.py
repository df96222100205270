"""Weighted counts that know exactly when they are empty again."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from naively.arrays import Floats, Ints
from naively.kernels.counting import count_codes
from naively.statistics.base import Classes, NotLearnedError, Statistic, take_classes
from naively.statistics.records import Record, array_in, require

ROUNDING = 1e-6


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
        wrong = (units < 0) | np.where(units == 0, np.abs(weight) > ROUNDING * before, weight <= 0)
        if wrong.any():
            column = int(np.argwhere(wrong)[0][-1])
            if (units < 0).any():
                raise NotLearnedError(column=column)
            raise NotLearnedError("their weights differ from those that were learned", column)
        left = type(self)(self.weight.copy(), self.exact.copy())
        left.weight[classes], left.exact[classes] = np.where(units == 0, 0, weight), units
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
        left = type(self)(self.weight.copy(), self.exact.copy())
        weight, units = left.weight[classes] - other.weight, left.exact[classes] - other.exact
        some = (weight > 0) & (units > 0)
        left.weight[classes], left.exact[classes] = weight * some, units * some
        return type(self)(left.weight) if np.array_equal(left.weight, left.exact) else left
