"""Counts of events: a rate for each class."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from naively.arrays import Floats, Ints
from naively.data.rows import Rows
from naively.families.distributions import Distribution, Normal, PoissonCounts
from naively.families.family import Description
from naively.families.gaussian import MomentFamily, are_constant
from naively.families.worksheet import WorkedStep, Worksheet
from naively.render.numbers import exact, figure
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

    def distributions(
        self, statistic: Moments, class_weight: Floats, alpha: float, places: Ints
    ) -> Iterable[Distribution | None]:
        constant, mean, rate = are_constant(statistic), statistic.overall()[0], rates(statistic, alpha)
        return (
            Normal.constant(mean[place], len(rate)) if constant[place] else PoissonCounts(rate[:, place])
            for place in places
        )

    def step(self, statistic: Moments, sheet: Worksheet, place: int, logs: Floats) -> WorkedStep:
        rows, mean, rate = (
            values[sheet.shown, place]
            for values in (statistic.weight, statistic.mean, rates(statistic, sheet.alpha))
        )
        figures = {
            "events": [*map(exact, rows * mean)],
            "rows": [*map(exact, rows)],
            "rate": [figure(r, 4) for r in rate],
        }
        step = sheet.by_class(int(self.columns[place]), logs, "probability", figures)
        added = f"(events + {exact(sheet.alpha)})" if sheet.alpha else "events"
        return step._replace(notes=sheet.smoothing_note).remarking(
            f"The rate is {added} / rows, and the probability of x events is rate^x × exp(−rate) / x!."
        )

    def check(self, statistic: Moments, class_weight: Floats) -> None:
        if (negative := np.any(statistic.mean < 0, 0)).any():
            raise NotLearnedError("they hold more events than the model does", int(negative.argmax()))
