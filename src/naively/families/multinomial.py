"""A group of count columns: each class's share of all that it counted."""

from collections.abc import Iterable, Mapping
from typing import ClassVar

import numpy as np

from naively.arrays import Floats, Ints
from naively.data.rows import Rows
from naively.data.schema import Schema
from naively.errors import SettingError, quoted
from naively.families.categorical import log_shares
from naively.families.distributions import Distribution, PoissonCounts
from naively.families.family import Description, Family
from naively.families.worksheet import Tallied, WorkedStep, Worksheet
from naively.kernels.class_counts import ANY_NUMBER
from naively.stats.base import Classes, NotLearnedError
from naively.stats.records import Record
from naively.stats.sums import Sums
from naively.tables.linear import ONLY_COUNTS, Linear
from naively.tables.table import Table


class SumFamily(Family[Sums]):
    """What the families that keep a total for each column have in common."""

    least: ClassVar[float] = ANY_NUMBER
    threshold: ClassVar[float | None] = None

    def count(self, rows: Rows, classes: Classes) -> Sums:
        sums, odd = Sums.of(rows.numbers(self.columns), classes, self.least, self.threshold)
        if odd:
            rows.vet(self.columns, self.least, ONLY_COUNTS)
        return sums

    def restore(self, record: Record, n_classes: int) -> Sums:
        return Sums.from_record(record, (n_classes, len(self.columns)))

    def missing(self, statistic: Sums, class_weight: Floats) -> Floats:
        missing = statistic.missing
        return np.broadcast_to(0.0, statistic.total.shape) if missing is None else missing.weight

    def is_whole(self, statistic: Sums, place: int) -> bool:
        return bool((statistic.total % 1 == 0).all())

    def distributions(
        self, statistic: Sums, class_weight: Floats, alpha: float, places: Ints
    ) -> Iterable[Distribution | None]:
        """A multinomial whose total is Poisson is the same as independent Poisson counts."""
        if self.threshold is not None or self.least < 0:
            return super().distributions(statistic, class_weight, alpha, places)
        rate = np.exp(log_shares(statistic.total, alpha)) * (statistic.total.sum(1) / class_weight)[:, None]
        return (PoissonCounts(rate[:, place]) for place in places)


class Multinomial(SumFamily):
    name = "multinomial"
    kinds = ("number",)
    least = 0.0
    event_model = "multinomial"

    def __init__(self, schema: Schema, columns: Ints) -> None:
        if len(columns) == 1:
            raise SettingError(
                f"Only {quoted(schema.name(columns[0]))} is marked {self.name}. That family compares the columns "
                "of a group, so one alone carries no evidence.\n"
                'Mark the whole group, or use "poisson" for a count of events or "categorical" for a few values.'
            )
        super().__init__(schema, columns)

    def slopes(self, totals: Floats, alpha: float) -> Floats:
        return log_shares(totals, alpha)

    def tables(self, statistic: Sums, class_weight: Floats, alpha: float) -> list[Table]:
        slope = self.slopes(statistic.total, alpha)
        # Without smoothing, a column that no class ever counted is an unseen value: no evidence.
        slope[:, np.isinf(slope).all(0)] = 0
        return [Linear.of_counts(self.name, self.columns, slope.T)]

    def check(self, statistic: Sums, class_weight: Floats) -> None:
        left = np.any(statistic.total[class_weight == 0], 0)
        if left.any():
            raise NotLearnedError(
                "a class would have no rows left, but still some counts", int(left.argmax())
            )

    def describe(self, statistic: Sums, class_weight: Floats, alpha: float) -> Description:
        return Description(
            "of the class's counts", ["share"], np.exp(log_shares(statistic.total, alpha))[None]
        )

    def steps(self, statistic: Sums, sheet: Worksheet, logs: Mapping[int, Floats]) -> dict[int, WorkedStep]:
        total, items = statistic.total, []
        for place, own in logs.items():
            column = int(self.columns[place])
            items.append(Tallied(self.schema.name(column), sheet.number(column), total[:, place], own))
        return {max(logs): sheet.shares("column", items, total.sum(1), total.shape[1], self.event_model)}
