"""The interface of a sufficient statistic (add, subtract, reorder, save), and a batch's encoded classes."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Self

import numpy as np

from naively.arrays import Floats, Ints
from naively.caching import cached_property
from naively.errors import DataError
from naively.stats.records import Record


class NotLearnedError(DataError):
    """More was to be subtracted than had been added. `column` is the position within the statistic."""

    def __init__(
        self, detail: str = "they hold more of a value than the model does", column: int = 0
    ) -> None:
        super().__init__(detail)
        self.column = column


class RoundedAwayError(NotLearnedError):
    """Catastrophic cancellation: rounding error would swamp what remains after subtracting."""

    def __init__(self, detail: str = "rounding error would swamp what remains", column: int = 0) -> None:
        super().__init__(detail, column)


@dataclass(frozen=True)
class Classes:
    """The class of each row of a batch, as an int32 code below `count`, and its positive weight."""

    codes: Ints
    count: int
    weights: Floats | None = None

    def __len__(self) -> int:
        return len(self.codes)

    def take(self, rows: slice | Ints) -> "Classes":
        return Classes(self.codes[rows], self.count, None if self.weights is None else self.weights[rows])

    @cached_property
    def units(self) -> Floats | None:
        """The weights rounded up, if any is fractional. See `Tally`."""
        if self.weights is None:
            return None
        units = np.ceil(self.weights)
        return None if np.array_equal(units, self.weights) else units


class Statistic(ABC):
    """Raw counts or moments with one entry a class.

    In `add` and `minus`, class i of `other` is class `classes[i]` here, and `other` is neither
    changed nor shared.
    """

    @abstractmethod
    def add(self, other: Self, classes: Ints) -> None:
        """Merge `other` in place, in time proportional to its size. This must not fail."""

    def check_room(self, other: Self) -> None:  # noqa: B027
        """Raise if `add` would pass a limit."""

    def is_whole(self) -> bool:
        """False for the compact form of a small batch, which `with_classes` expands for a model to keep."""
        return True

    @abstractmethod
    def minus(self, other: Self, classes: Ints) -> Self:
        """A new statistic without `other`; `NotLearnedError` if that cannot have been added."""

    @abstractmethod
    def with_classes(self, order: Ints) -> Self:
        """A copy whose class i is class `order[i]` here, or empty where that is -1."""

    @abstractmethod
    def to_record(self) -> Record:
        """Plain values and arrays for the model file. The accumulator that made it reads it back."""


def take_classes(values: Floats, order: Ints) -> Floats:
    """`values[order]`, with zeros where `order` is -1."""
    if (known := order >= 0).all():
        return values.take(order, 0).astype(np.float64, copy=False)
    taken = np.zeros((len(order), *values.shape[1:]))
    taken[known] = values[order[known]]
    return taken
