"""Counts of events: a rate for each class."""

from dataclasses import replace

import numpy as np

from naively.arrays import Floats
from naively.data.rows import Rows
from naively.families.family import Description
from naively.families.gaussian import MomentFamily, are_constant
from naively.stats.base import Classes, NotLearnedError
from naively.stats.moments import Moments
from naively.tables.linear import ONLY_COUNTS, Linear
from naively.tables.table import Table


def rates(moments: Moments, alpha: float) -> Floats:
    """`(events + alpha) / rows`. A class with no value gets the rate of the whole column."""
    known = moments.weight > 0
    rate = np.where(known, moments.mean + alpha / np.where(known, moments.weight, 1), moments.overall()[0])
    return np.asarray(np.maximum(rate, 0))


class Poisson(MomentFamily):
    name = "poisson"
    kinds = ("number",)

    def count(self, rows: Rows, classes: Classes) -> Moments:
        rows.vet(self.columns, 0, ONLY_COUNTS)
        return super().count(rows, classes)

    @np.errstate(divide="ignore")
    def tables(self, statistic: Moments, class_weight: Floats, alpha: float) -> list[Table]:
        varied = ~are_constant(statistic)
        if not varied.any():
            return []
        rate = rates(statistic, alpha)[:, varied].T
        table = Linear.of_counts(self.name, self.columns[varied], np.log(rate))
        return [replace(table, intercept=-rate, log_factorial=True)]

    def describe(self, statistic: Moments, class_weight: Floats, alpha: float) -> Description:
        return Description("events a row", ["rate"], rates(statistic, alpha)[None])

    def check(self, statistic: Moments, class_weight: Floats) -> None:
        if (negative := np.any(statistic.mean < 0, 0)).any():
            raise NotLearnedError("they hold more events than the model does", int(negative.argmax()))
