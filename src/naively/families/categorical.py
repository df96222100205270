"""Labels, strings and codes: the share of each value in each class."""

from collections.abc import Iterable

import numpy as np

from naively.arrays import Flags, Floats, Ints
from naively.data.rows import Rows
from naively.families.distributions import Choice, Distribution
from naively.families.family import Description, Family
from naively.families.worksheet import WorkedStep, Worksheet
from naively.stats.base import Classes
from naively.stats.categories import Categories
from naively.stats.records import Record
from naively.tables.axes import CategoryAxis
from naively.tables.lookup import Lookup
from naively.tables.table import Table


@np.errstate(divide="ignore")
def log_shares(counts: Floats, alpha: float | Floats) -> Floats:
    """Lidstone's estimate along each class's row. A class with nothing to go on gets everyone's shares."""
    smoothed = counts + alpha
    totals = smoothed.sum(1, keepdims=True)
    if not totals.all():
        smoothed = np.where(totals > 0, smoothed, smoothed.sum(0) if totals.any() else 1.0)
        totals = smoothed.sum(1, keepdims=True)
    np.log(smoothed, out=smoothed)
    smoothed -= np.log(totals)
    return smoothed


class Categorical(Family[Categories]):
    name = "categorical"
    kinds = ("category",)
    grouped = False

    def count(self, rows: Rows, classes: Classes) -> Categories:
        return Categories.of(*rows.categories(int(self.columns[0])), classes)

    def restore(self, record: Record, n_classes: int) -> Categories:
        return Categories.from_record(record, n_classes)

    def tables(self, statistic: Categories, class_weight: Floats, alpha: float) -> list[Table]:
        if len(statistic) < 2:
            return []
        keys, counts = statistic.table()
        return [
            Lookup.of_known(self.name, CategoryAxis(int(self.columns[0]), keys), log_shares(counts, alpha).T)
        ]

    def missing(self, statistic: Categories, class_weight: Floats) -> Floats:
        return np.asarray(class_weight - statistic.present())[:, None]

    def constant(self, statistic: Categories, class_weight: Floats) -> Flags:
        return np.array([len(statistic) < 2])

    def describe(self, statistic: Categories, class_weight: Floats, alpha: float) -> Description:
        keys, counts = statistic.table()
        return Description("P(value | class)", keys, np.exp(log_shares(counts, alpha)).T[:, :, None])

    def distributions(
        self, statistic: Categories, class_weight: Floats, alpha: float, places: Ints
    ) -> Iterable[Distribution | None]:
        keys, counts = statistic.table()
        return [Choice.of_keys(keys, np.exp(log_shares(counts, alpha)))]

    def step(self, statistic: Categories, sheet: Worksheet, place: int, logs: Floats) -> WorkedStep:
        column, (keys, counts) = int(self.columns[0]), statistic.table()
        return sheet.frequencies(
            column, logs, keys, counts, int(CategoryAxis(column, keys).slots(sheet.row)[0])
        )
