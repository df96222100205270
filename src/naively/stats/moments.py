"""Weight, mean and variance of number columns in each class, which merge and subtract.

Subtracting moments cancels digits. So from the first subtraction on, each cell carries an estimate
of its rounding error. That tells a variance of exactly zero from a small one, and both from one
lost to cancellation.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from naively.arrays import Flags, Floats, Ints, Matrix
from naively.kernels.moments import ROWS_PER_SUM, MomentArrays, class_moments, combine
from naively.stats.base import Classes, NotLearnedError, RoundedAwayError, Statistic, take_classes
from naively.stats.records import Record, array_in, require, value_in
from naively.stats.tally import Tally

EPSILON = float(np.finfo(np.float64).eps)
ROUNDING = 8 * EPSILON
MOST_ADDITIONS = 2**53
ZERO_WITHIN = 16
"""A remainder within this many times its estimated error is zero."""
MAX_RELATIVE_ERROR = 1e-2
"""The largest estimated error that subtracting may leave, as a share of what remains."""
MAX_HIDDEN_VARIANCE = 1e-4
"""The largest variance that may pass for none, as a share of the column's and of the squared value."""


@dataclass
class Moments(Statistic):
    """Arrays of shape (classes, columns). `squares` is the sum of squared deviations from the mean.

    `errors[:, 0]` estimates the rounding error of `weight * mean`, and `errors[:, 1]` that of
    `squares`. Until something is subtracted it is None, and follows from the number of `additions`.
    """

    tally: Tally
    mean: Floats
    squares: Floats
    errors: Floats | None = None
    additions: int = 0

    @classmethod
    def of(cls, x: Matrix, classes: Classes) -> tuple[Self, bool]:
        """The moments of the finite cells, and whether any cell was NaN or infinite."""
        found = class_moments(x, classes.codes, classes.count, classes.weights)
        units = classes.units
        units = None if units is None else class_moments(x, classes.codes, classes.count, units).weight
        return cls(Tally(found.weight, units), found.mean, found.squares), found.invalid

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
        mine = MomentArrays(self.weight[classes], self.mean[classes], self.squares[classes])
        both = combine(mine, MomentArrays(other.weight, other.mean, other.squares))
        if self.errors is not None or other.errors is not None:
            self.errors = self._errors()
            ours, theirs = self.errors[classes], other._errors()
            # Two sets of equal values, whose means differ by rounding alone, still have no spread.
            mean_error = _per_row(ours[:, 0], mine.weight) + _per_row(theirs[:, 0], other.weight)
            alike = np.abs(other.mean - mine.mean) <= ZERO_WITHIN * mean_error
            both.squares[alike & (mine.squares == 0) & (other.squares == 0)] = 0
            moves = _propagated(ours, both.mean - mine.mean), _propagated(theirs, both.mean - other.mean)
            self.errors[classes] = np.hypot(*moves)
        self.mean[classes], self.squares[classes] = both.mean, both.squares
        self.tally.add(other.tally, classes)
        self.additions = min(self.additions + other.additions + 1, MOST_ADDITIONS)
        if self.errors is not None:
            self.errors[classes] = np.hypot(self.errors[classes], self._rounding()[classes])
            self._snap_constant_columns()

    @np.errstate(over="ignore", invalid="ignore")
    def minus(self, other: Self, classes: Ints) -> Self:
        tally = self.tally.minus(other.tally, classes)
        whole, weight, rows = self.weight[classes], tally.weight[classes], tally.exact[classes]
        touched = other.weight > 0
        gap = np.where(touched, self.mean[classes] - other.mean, 0)
        step = gap * _per_row(other.weight, weight)
        mean = self.mean[classes] + step
        squares = self.squares[classes] - other.squares - gap * step * whole

        all_errors = self._errors()
        errors = np.hypot(all_errors[classes], other._errors())
        errors[:, 0] = np.hypot(errors[:, 0], EPSILON / 4 * weight * np.abs(mean))
        if tally.units is not None or other.tally.units is not None:
            # A rounded sum of weights is like a very light row at the old mean.
            errors[:, 0] += EPSILON * np.sqrt(self.tally.exact[classes]) * whole * np.abs(step)
        errors = _propagated(errors, step)
        sum_error, squares_error = errors[:, 0], errors[:, 1]

        # With nothing left, what is forgotten must be all there was; with one row, no spread remains.
        slack = 1e3 * squares_error + 1e-7 * self.squares[classes]
        inconsistent = np.where(rows <= 1, np.abs(squares), -squares) > slack
        inconsistent |= (rows == 0) & (np.abs(gap) * whole > 1e3 * sum_error)
        if inconsistent.any():
            raise NotLearnedError(
                "their numbers do not fit those that were learned", _first_column(inconsistent)
            )

        # A value that is repeated rounds the same way each time, so its errors do not average out.
        repeated = EPSILON * np.minimum(self.tally.exact[classes], ROWS_PER_SUM) * self.squares[classes]
        no_variance = touched & ((squares <= ZERO_WITHIN * (squares_error + repeated)) | (rows <= 1))
        zero = no_variance & ((np.abs(mean) * weight <= ZERO_WITHIN * sum_error) | (rows == 0))
        left = type(self)(tally, self.mean.copy(), self.squares.copy(), all_errors)
        left.mean[classes], left.squares[classes] = np.where(zero, 0, mean), np.where(no_variance, 0, squares)
        kept = np.stack([~zero, ~no_variance], 1) * errors
        all_errors[classes] = np.where(touched[:, None], kept, all_errors[classes])
        constant = left._snap_constant_columns()

        # A variance of zero is accepted if what rounding could hide is small beside both the squared
        # mean and the column's variance. A mean of zero has no scale, so it is compared with 1.
        mean_error = _per_row(sum_error, weight)
        hidden = (
            _per_row(np.maximum(np.abs(squares), squares_error) * (rows > 1), weight)
            + mean_error**2 / MAX_RELATIVE_ERROR
        )
        unsure = np.where(zero, mean_error > MAX_HIDDEN_VARIANCE, hidden > MAX_HIDDEN_VARIANCE * mean**2)
        unsure |= ~constant & (hidden > MAX_HIDDEN_VARIANCE * left.overall()[1])
        if (
            lost := touched & np.where(no_variance, unsure, ~(squares_error <= MAX_RELATIVE_ERROR * squares))
        ).any():
            raise RoundedAwayError(column=_first_column(lost))
        return left

    def _rounding(self) -> Floats:
        """The errors of summing these rows once."""
        terms = np.sqrt(self.tally.exact)
        size = self.weight * (np.abs(self.mean) / 4 + terms * np.sqrt(self.variance))
        return EPSILON * np.stack([size, terms * self.squares], 1)

    def _errors(self) -> Floats:
        """The estimated errors, in a new array."""
        if self.errors is not None:
            return self.errors.copy()
        errors = self._rounding()
        # Each addition rounded the mean, at a time when it may have been a deviation away.
        earlier = EPSILON * np.sqrt(self.additions) / 4 * self.weight * np.abs(self.mean)
        return np.asarray(np.hypot(errors, np.stack([earlier, earlier * np.sqrt(self.variance)], 1)))

    def _snap_constant_columns(self) -> Flags:
        """Make constant the columns whose values differ by rounding alone, and return which they are."""
        assert self.errors is not None
        held = self.weight > 0
        mean_error = np.where(held, _per_row(self.errors[:, 0], self.weight), np.inf)
        surest = np.take_along_axis(self.mean, mean_error.argmin(0)[None], 0)
        constant: Flags = (
            (self.squares == 0) & (np.abs(self.mean - surest) <= ZERO_WITHIN * mean_error)
        ).all(0)
        np.copyto(self.mean, surest, where=constant & held)
        return constant

    def with_classes(self, order: Ints) -> Self:
        errors = None if self.errors is None else take_classes(self.errors, order)
        mean, squares = take_classes(self.mean, order), take_classes(self.squares, order)
        return type(self)(self.tally.with_classes(order), mean, squares, errors, self.additions)

    def to_record(self) -> Record:
        rounding = {"errors": self.errors, "additions": self.additions}
        return {"mean": self.mean, "squares": self.squares, **rounding, **self.tally.to_record()}

    @classmethod
    def from_record(cls, record: Record, shape: tuple[int, int]) -> Self:
        errors, additions = record["errors"], value_in(record, "additions", int)
        require(0 <= additions <= MOST_ADDITIONS, "the number of additions is out of range")
        if errors is not None:
            errors = array_in(record, "errors", (shape[0], 2, shape[1]), least=0)
        mean, squares = array_in(record, "mean", shape), array_in(record, "squares", shape, least=0)
        return cls(Tally.from_record(record, shape), mean, squares, errors, additions)


def _per_row(values: Floats, weight: Floats) -> Floats:
    return values / np.where(weight > 0, weight, np.inf)


def _propagated(errors: Floats, step: Floats) -> Floats:
    """Error propagation: moving the mean by `step` carries the sum's error into the squares."""
    return np.stack([errors[:, 0], np.hypot(errors[:, 1], 2 * step * errors[:, 0])], 1)


def _first_column(cells: Flags) -> int:
    return int(np.flatnonzero(cells.any(0))[0])
