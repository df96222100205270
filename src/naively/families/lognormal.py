"""Positive amounts with a long right tail: the log-normal density."""

import numpy as np

from naively.arrays import Floats
from naively.data.rows import Rows
from naively.families.family import Description
from naively.families.gaussian import Gaussian
from naively.families.worksheet import WorkedStep, Worksheet
from naively.render.numbers import exact, figure
from naively.stats.base import Classes
from naively.stats.moments import Moments
from naively.tables.linear import dense
from naively.tables.quadratic import ONLY_POSITIVE, SMALLEST_POSITIVE


class LogNormal(Gaussian):
    name = "lognormal"
    kinds = ("number",)
    log = True

    def count(self, rows: Rows, classes: Classes) -> Moments:
        rows.vet(self.columns, SMALLEST_POSITIVE, ONLY_POSITIVE)
        # Having no zeros, a sparse block is as large as its dense form.
        return Moments.of(np.log(dense(rows.numbers(self.columns)), dtype=np.float64), classes)[0]

    def describe(self, statistic: Moments, class_weight: Floats, alpha: float) -> Description:
        mean, deviation = super().describe(statistic, class_weight, alpha).figures
        names = ["median", "mean of log", "deviation of log"]
        return Description("bell curve of the logarithm", names, np.array([np.exp(mean), mean, deviation]))

    def is_whole(self, statistic: Moments, place: int) -> bool:
        return False

    def step(self, statistic: Moments, sheet: Worksheet, place: int, logs: Floats) -> WorkedStep:
        x = sheet.number(int(self.columns[place]))
        remark = f"Here x is the logarithm, {figure(np.log(x), 4)}, and the height is divided by {exact(x)}."
        return super().step(statistic, sheet, place, logs).remarking(remark)
