"""Columns that carry no evidence. Only their missing cells are counted, for the record."""

import numpy as np

from naively.arrays import Flags, Floats
from naively.data.rows import Rows
from naively.data.schema import IGNORE
from naively.families.family import Family
from naively.kernels.class_counts import class_sums
from naively.stats.base import Classes
from naively.stats.records import Record
from naively.stats.tally import LenientTally
from naively.tables.table import Table


class Ignore(Family[LenientTally]):
    """Later batches may leave these columns out, so forgetting never fails on their account."""

    name = IGNORE
    kinds = ("category", "number", "flag", "date", "text")

    def count(self, rows: Rows, classes: Classes) -> LenientTally:
        holes = np.column_stack([_holes(rows, column) for column in self.columns.tolist()]).view(np.uint8)
        return LenientTally.of(
            lambda weights: class_sums(holes, classes.codes, classes.count, weights)[0], classes
        )

    def restore(self, record: Record, n_classes: int) -> LenientTally:
        return LenientTally.from_record(record, (n_classes, len(self.columns)))

    def tables(self, statistic: LenientTally, class_weight: Floats, alpha: float) -> list[Table]:
        return []

    def missing(self, statistic: LenientTally, class_weight: Floats) -> Floats:
        return np.minimum(statistic.weight, class_weight[:, None])


def _holes(rows: Rows, column: int) -> Flags:
    return np.zeros(len(rows), bool) if rows.is_absent(column) else rows.cells(column).holes()
