"""Real numbers: a normal density for each class, with the maximum-likelihood mean and variance."""

from collections.abc import Iterable
from typing import ClassVar

import numpy as np

from naively.arrays import Flags, Floats, Ints
from naively.data.rows import Rows
from naively.data.schema import Kind
from naively.errors import DataError, quoted
from naively.families.distributions import Distribution, Normal
from naively.families.family import Description, Family
from naively.families.worksheet import WorkedStep, Worksheet
from naively.render.numbers import figure
from naively.stats.base import Classes
from naively.stats.moments import ROUNDING, Moments
from naively.stats.records import Record
from naively.tables.quadratic import Quadratic
from naively.tables.table import Table

LARGEST_MEAN = 1e150
_DENSITY = (
    "For a number x, the likelihood is the height of the class's bell curve there. It is a density, and "
    "may exceed 1: exp(−z²/2)\xa0/\xa0(deviation\xa0×\xa0√(2π)), "
    "where z\xa0=\xa0(x\xa0−\xa0mean)\xa0/\xa0deviation."
)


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


def normal_parameters(moments: Moments) -> tuple[Floats, Floats]:
    """Each class's mean and floored variance, in columns that are not constant.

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

    def is_whole(self, statistic: Moments, place: int) -> bool:
        """They seem so if in each class both they and their squares sum to whole numbers."""
        weight, mean = statistic.weight[:, place], statistic.mean[:, place]
        gap = mean - np.rint(mean)
        sums = np.array([weight * gap, statistic.squares[:, place] + weight * gap**2])
        slack = 1e-6 + 1e-13 * (np.abs(sums) + weight * np.abs(mean))
        return bool((np.abs(sums - np.rint(sums)) <= slack).all() and sums[1].max() > 0.5)

    def distributions(
        self, statistic: Moments, class_weight: Floats, alpha: float, places: Ints
    ) -> Iterable[Distribution | None]:
        """A column that has no table is constant."""
        found, mean = super().distributions(statistic, class_weight, alpha, places), statistic.overall()[0]
        return (
            distribution or Normal.constant(mean[place], len(class_weight))
            for place, distribution in zip(places, found, strict=True)
        )


class Gaussian(MomentFamily):
    name = "gaussian"
    kinds: ClassVar[tuple[Kind, ...]] = ("number", "date")
    log = False

    def tables(self, statistic: Moments, class_weight: Floats, alpha: float) -> list[Table]:
        varied = ~are_constant(statistic)
        if not varied.any():
            return []
        mean, variance = normal_parameters(statistic)
        return [
            Quadratic.normal(self.name, self.columns[varied], mean[:, varied], variance[:, varied], self.log)
        ]

    def describe(self, statistic: Moments, class_weight: Floats, alpha: float) -> Description:
        mean, variance = normal_parameters(statistic)
        return Description("bell curve", ["mean", "deviation"], np.array([mean, np.sqrt(variance)]))

    def distributions(
        self, statistic: Moments, class_weight: Floats, alpha: float, places: Ints
    ) -> Iterable[Distribution | None]:
        constant, (mean, variance) = are_constant(statistic), normal_parameters(statistic)
        mean, variance = np.where(constant, statistic.overall()[0], mean), np.where(constant, 0, variance)
        return (Normal(mean[:, place], variance[:, place], self.log) for place in places)

    @np.errstate(over="ignore")
    def step(self, statistic: Moments, sheet: Worksheet, place: int, logs: Floats) -> WorkedStep:
        column = int(self.columns[place])
        mean, variance = (values[sheet.shown, place] for values in normal_parameters(statistic))
        x, deviation = sheet.number(column), np.sqrt(variance)
        z = ((np.log(x) if self.log else x) - mean) / deviation
        digits = int(np.clip(3 + np.log10(max(1, np.abs(mean / deviation).max())), 4, 12))
        means, deviations = [figure(m, digits) for m in mean], [figure(d, 4) for d in deviation]
        if self.schema.spec(column).kind == "date":
            means = [sheet.value(column, day) for day in (np.rint(mean) if deviation.min() > 5 else mean)]
            deviations = [f"{text} day{'s' * (text != '1')}" for text in deviations]
        figures = {"mean": means, "deviation": deviations, "z": [*map(figure, z)]}
        floored = not np.allclose(statistic.variance[sheet.shown, place], variance, rtol=1e-9, atol=0)
        remark = "A class whose values were all alike, or all missing, borrows a deviation from the others."
        return (
            sheet.by_class(column, logs, "density", figures)
            ._replace(notes=[_DENSITY])
            .remarking(remark * floored)
        )
