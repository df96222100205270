"""Weight, mean and spread of number columns in each class."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from naively.arrays import Floats, Ints, Matrix
from naively.kernels.moments import Summary, class_moments, combine
from naively.statistics.base import Classes, NotLearnedError, RoundedAwayError, Statistic, take_classes
from naively.statistics.records import Record, array_in
from naively.statistics.tally import Tally

ROUNDING = 8 * float(np.finfo(np.float64).eps)
# The largest rounding error that subtracting may leave, as a share of the variance that remains.
TOLERATED = 1e-3


@dataclass
class Moments(Statistic):
    """Arrays of shape (classes, columns). `squares` is the sum of squared deviations from the mean.

    `noise` estimates the rounding error that subtracting has left in `squares`; until then it is None.
    """

    tally: Tally
    mean: Floats
    squares: Floats
    noise: Floats | None = None

    @classmethod
    def of(cls, x: Matrix, classes: Classes) -> tuple[Self, bool]:
        """The moments of the finite cells, and whether there were any others."""
        found = class_moments(x, classes.codes, classes.count, classes.weights)
        units = classes.units
        units = None if units is None else class_moments(x, classes.codes, classes.count, units).weight
        return cls(Tally(found.weight, units), found.mean, found.squares), found.odd

    @property
    def weight(self) -> Floats:
        return self.tally.weight

    @property
    def variance(self) -> Floats:
        """The maximum-likelihood variance, or zero where a class has no value."""
        return self.squares / np.where(self.weight > 0, self.weight, 1)

    @np.errstate(over="ignore", invalid="ignore")
    def overall(self) -> tuple[Floats, Floats]:
        """Each column's mean and variance, all classes together."""
        total = self.weight.sum(0)
        share = self.weight / np.where(total > 0, total, 1)
        origin = np.take_along_axis(self.mean, share.argmax(0)[None], 0)[0]
        mean = origin + (share * (self.mean - origin)).sum(0)
        gaps = np.where(share > 0, self.mean - mean, 0)
        return mean, (share * (self.variance + gaps**2)).sum(0)

    def add(self, other: Self, classes: Ints) -> None:
        mine = Summary(self.weight[classes], self.mean[classes], self.squares[classes])
        both = combine(mine, Summary(other.weight, other.mean, other.squares))
        self.mean[classes], self.squares[classes] = both.mean, both.squares
        self.tally.add(other.tally, classes)
        if other.noise is not None:
            self.noise = np.zeros_like(self.mean) if self.noise is None else self.noise
            self.noise[classes] += other.noise

    def minus(self, other: Self, classes: Ints) -> Self:
        tally = self.tally.minus(other.tally, classes)
        left = type(self)(tally, self.mean.copy(), self.squares.copy(), np.zeros_like(self.mean))
        assert left.noise is not None
        whole, weight = self.weight[classes], tally.weight[classes]
        gap = np.where(other.weight > 0, self.mean[classes] - other.mean, 0)
        ratio = other.weight / np.where(weight > 0, weight, np.inf)
        mean = self.mean[classes] + gap * ratio
        squares = self.squares[classes] - other.squares - gap * gap * ratio * whole

        # The gap is only as exact as the means that it is the difference of.
        blur = ROUNDING * (np.abs(self.mean[classes]) + np.sqrt(self.variance[classes]))
        noise = np.sqrt(self.tally.exact[classes]) * ROUNDING * self.squares[classes]
        noise += (2 * np.abs(gap) + blur) * blur * ratio * whole + 2 * blur * np.sqrt(
            whole * self.squares[classes]
        )
        noise = np.where(other.weight > 0, noise, 0) + (0 if self.noise is None else self.noise[classes])

        # With nothing left, what is forgotten must be all there was; with one value, no spread remains.
        slack = 1e3 * noise
        unlike = np.where(tally.exact[classes] <= 1, np.abs(squares) > slack, squares < -slack)
        unlike |= (weight == 0) & (
            np.abs(gap) > 1e3 * (blur + np.sqrt(noise / np.where(whole > 0, whole, 1)))
        )
        if unlike.any():
            raise NotLearnedError("their numbers do not fit those that were learned", _first_column(unlike))

        flat = (squares <= noise) | (tally.exact[classes] <= 1)
        mean = np.where((weight == 0) | (flat & (np.abs(mean) <= blur * (1 + ratio))), 0, mean)
        left.mean[classes], left.squares[classes] = mean, np.where(flat, 0, squares)
        left.noise[:] = 0 if self.noise is None else self.noise
        left.noise[classes] = np.where(weight > 0, noise, 0)
        left._check_digits()
        return left

    def _check_digits(self) -> None:
        """Refuse a spread that is mostly rounding error, unless that is nothing on the column's scale."""
        assert self.noise is not None
        mean, variance = self.overall()
        doubt = self.noise / np.where(self.weight > 0, self.weight, 1)
        level = variance <= doubt.max(0, initial=0)
        scale = np.where(level, 1e-4 * mean**2, variance)
        scale = np.where(self.squares > 0, self.variance, scale)
        lost = (doubt > TOLERATED * scale) & (scale > 0)
        if lost.any():
            raise RoundedAwayError("rounding error would swamp what remains", _first_column(lost))
        # Classes that now differ by rounding alone belong to a constant column.
        self.mean = np.where(level & ~self.squares.any(0) & (self.weight > 0), mean, self.mean)

    def with_classes(self, order: Ints) -> Self:
        noise = None if self.noise is None else take_classes(self.noise, order)
        mean, squares = take_classes(self.mean, order), take_classes(self.squares, order)
        return type(self)(self.tally.with_classes(order), mean, squares, noise)

    def to_record(self) -> Record:
        return {"mean": self.mean, "squares": self.squares, "noise": self.noise, **self.tally.to_record()}

    @classmethod
    def from_record(cls, record: Record, shape: tuple[int, int]) -> Self:
        noise = None if record["noise"] is None else array_in(record, "noise", shape, least=0)
        mean, squares = array_in(record, "mean", shape), array_in(record, "squares", shape, least=0)
        return cls(Tally.from_record(record, shape), mean, squares, noise)


def _first_column(cells: np.ndarray[tuple[int, ...], np.dtype[np.bool_]]) -> int:
    return int(np.flatnonzero(cells.any(0))[0])
