"""Flags: how often each is present in each class. A number is present if it is above zero."""

from collections.abc import Iterable

import numpy as np

from naively.arrays import Flags, Floats, Ints
from naively.families.distributions import Choice, Distribution
from naively.families.family import Description
from naively.families.multinomial import SumFamily
from naively.families.worksheet import WorkedStep, Worksheet
from naively.stats.base import NotLearnedError
from naively.stats.sums import ROUNDING, Sums
from naively.tables.linear import Linear
from naively.tables.table import Table


@np.errstate(divide="ignore")
def log_chances(present: Floats, rows: Floats, alpha: float | Floats) -> tuple[Floats, Floats]:
    """The log likelihoods of absence and of presence. A class with nothing to go on gets everyone's."""
    absent = _absent(present, rows) + alpha
    present = present + alpha
    total = rows + 2 * alpha
    if not total.all():
        absent, present = (np.where(total > 0, count, count.sum(0)) for count in (absent, present))
        total = absent + present
    log_total = np.log(total)
    return np.log(absent, out=absent) - log_total, np.log(present, out=present) - log_total


def _absent(present: Floats, rows: Floats) -> Floats:
    absent = rows - present
    absent[absent <= ROUNDING * rows] = 0
    return absent


class Bernoulli(SumFamily):
    name = "bernoulli"
    kinds = ("flag", "number")
    threshold = 0.0

    def answered(self, statistic: Sums, class_weight: Floats) -> Floats:
        """The weight of the rows that are not missing, by class and, if that matters, by column."""
        if statistic.missing is None:
            return class_weight[:, None]
        rows = np.broadcast_to(class_weight[:, None], statistic.total.shape)
        return _absent(statistic.missing.weight, rows)

    def constant(self, statistic: Sums, class_weight: Floats) -> Flags:
        absent = _absent(statistic.total, self.answered(statistic, class_weight))
        return np.asarray(~(statistic.total.any(0) & absent.any(0)))

    @np.errstate(invalid="ignore")
    def tables(self, statistic: Sums, class_weight: Floats, alpha: float) -> list[Table]:
        varied = ~self.constant(statistic, class_weight)
        if not varied.any():
            return []
        absent, present = log_chances(statistic.total, self.answered(statistic, class_weight), alpha)
        return [Linear.of_flags(self.name, self.columns[varied], absent.T[varied], present.T[varied])]

    def check(self, statistic: Sums, class_weight: Floats) -> None:
        over = np.any(statistic.total > (1 + 1e-6) * self.answered(statistic, class_weight), 0)
        if over.any():
            raise NotLearnedError(column=int(over.argmax()))

    @np.errstate(invalid="ignore")
    def describe(self, statistic: Sums, class_weight: Floats, alpha: float) -> Description:
        chances = log_chances(statistic.total, self.answered(statistic, class_weight), alpha)
        return Description("P(value | class)", ["False", "True"], np.exp(chances))

    @np.errstate(invalid="ignore")
    def distributions(
        self, statistic: Sums, class_weight: Floats, alpha: float, places: Ints
    ) -> Iterable[Distribution | None]:
        smoothing = np.where(self.constant(statistic, class_weight), 0, alpha)
        chances = log_chances(statistic.total, self.answered(statistic, class_weight), smoothing)
        shares = np.exp(np.stack(chances, 2))
        return (
            Choice([False, True] if self._is_flag(place) else [0, 1], shares[:, place]) for place in places
        )

    def step(self, statistic: Sums, sheet: Worksheet, place: int, logs: Floats) -> WorkedStep:
        column, present = int(self.columns[place]), statistic.total[:, place]
        rows = np.broadcast_to(self.answered(statistic, sheet.class_weight), statistic.total.shape)[:, place]
        keys = ["False", "True"] if self._is_flag(place) else ["0 or less", "above 0"]
        counts = np.column_stack([np.maximum(np.round(rows - present, 9), 0), present])
        return sheet.frequencies(column, logs, keys, counts, int(sheet.number(column) > 0))

    def _is_flag(self, place: int) -> bool:
        return self.schema.spec(int(self.columns[place])).kind == "flag"
