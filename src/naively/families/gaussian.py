"""Real numbers: a bell curve for each class, with the maximum-likelihood mean and variance."""

from typing import ClassVar

import numpy as np

from naively.arrays import Flags, Floats, Ints
from naively.data.rows import Rows
from naively.data.schema import Kind
from naively.errors import DataError, quoted
from naively.families.family import Description, Family
from naively.stats.base import Classes
from naively.stats.moments import ROUNDING, Moments
from naively.stats.records import Record
from naively.tables.quadratic import Quadratic
from naively.tables.table import Table

LARGEST_MEAN = 1e150


def count_moments(rows: Rows, columns: Ints, classes: Classes) -> Moments:
    moments, odd = Moments.of(rows.numbers(columns), classes)
    if odd:
        rows.vet(columns)
    if (huge := ~((np.abs(moments.mean) < LARGEST_MEAN) & (moments.squares < LARGEST_MEAN**2)).all(0)).any():
        name = quoted(rows.schema.name(columns[huge.argmax()]))
        raise DataError(
            f"Column {name} holds numbers too large to square (about 1e150 or more).\n"
            "If they stand for missing values, leave those cells empty; otherwise scale the column down."
        )
    return moments


def are_constant(moments: Moments) -> Flags:
    mean, variance = moments.overall()
    return np.asarray((variance <= (ROUNDING * mean) ** 2) | (variance < 1e-290))


def bell_curves(moments: Moments) -> tuple[Floats, Floats]:
    """Each class's mean and variance, in columns that are not constant.

    A class whose values are all alike would have a variance of zero, and rule out every other
    number. It gets the variance that one more row, with the usual spread within a class, would give
    it. That is in the column's own units, and touches no other class. A class with no value at all
    gets the curve of the whole column, and so no evidence from it.
    """
    weight, variance = moments.weight, moments.variance
    overall_mean, overall_variance = moments.overall()
    flat = variance <= np.maximum((ROUNDING * moments.mean) ** 2, 1e-24 * overall_variance)
    spread_weight = np.where(flat, 0, weight).sum(0)
    within = np.where(flat, 0, moments.squares).sum(0) / np.where(spread_weight > 0, spread_weight, 1)
    usual = np.where(spread_weight > 0, within, overall_variance)
    variance = np.where(flat, usual / (weight + 1), variance)
    return np.where(weight > 0, moments.mean, overall_mean), np.where(weight > 0, variance, overall_variance)


class MomentFamily(Family[Moments]):
    """What the families that keep a mean and a spread have in common."""

    def count(self, rows: Rows, classes: Classes) -> Moments:
        return count_moments(rows, self.columns, classes)

    def restore(self, record: Record, n_classes: int) -> Moments:
        return Moments.from_record(record, (n_classes, len(self.columns)))

    def missing(self, statistic: Moments, class_weight: Floats) -> Floats:
        return class_weight[:, None] - statistic.weight

    def constant(self, statistic: Moments, class_weight: Floats) -> Flags:
        return are_constant(statistic)


class Gaussian(MomentFamily):
    name = "gaussian"
    kinds: ClassVar[tuple[Kind, ...]] = ("number", "date")
    log = False

    def tables(self, statistic: Moments, class_weight: Floats, alpha: float) -> list[Table]:
        varied = ~are_constant(statistic)
        if not varied.any():
            return []
        mean, variance = bell_curves(statistic)
        return [
            Quadratic.normal(self.name, self.columns[varied], mean[:, varied], variance[:, varied], self.log)
        ]

    def describe(self, statistic: Moments, class_weight: Floats, alpha: float) -> Description:
        mean, variance = bell_curves(statistic)
        return Description("bell curve", ["mean", "deviation"], np.array([mean, np.sqrt(variance)]))
