"""Corrections for sparse input: a slope for each common column and class, with zeros left as zeros."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from naively.arrays import Array, Floats, Ints
from naively.data.schema import Schema
from naively.kernels.sparse import Sparse
from naively.stats.base import take_classes
from naively.stats.records import Record, array_in, require
from naively.tables.linear import Linear
from naively.tuning.sample import Sample

MOST_SLOPES = 1_000_000


def open_columns(schema: Schema) -> Ints:
    """The columns of a sparse matrix whose family the user left open."""
    columns = schema.columns_of("multinomial", "gaussian")
    if any(spec.chosen for spec in schema.specs):
        return columns[[not schema.spec(column).chosen for column in columns.tolist()]]
    return columns


@dataclass
class SparseInputs:
    columns: Ints
    scale: Floats
    values: Any
    """A SciPy matrix of shape (columns, rows), scaled so that a column's entries are about 1."""

    @classmethod
    def of(cls, sample: Sample) -> Self | None:
        if not isinstance(sample.rows.data.matrix, Sparse) or not len(
            columns := open_columns(sample.rows.schema)
        ):
            return None
        x = sample.rows.numbers(columns)
        data = np.nan_to_num(x.data.astype(np.float64))
        used = np.bincount(x.indices, data != 0, len(columns))
        with np.errstate(over="ignore"):
            squares = np.bincount(x.indices, data**2, len(columns))
        used[~((squares > 1e-40) & (squares < 1e40))] = 0
        common = np.argsort(-used, kind="stable")[: MOST_SLOPES // sample.split.count]
        common = np.sort(common[used[common] > 1])
        if not len(common):
            return None
        scale = np.zeros(len(columns))
        scale[common] = np.sqrt(used[common] / squares[common])
        scaled = x.with_data((data * scale[x.indices]).astype(np.float32)).to_scipy()
        return cls(columns[common].astype(np.int64), scale[common], scaled[sample.order][:, common].T)

    def frozen(self, slopes: Floats) -> "SparseSlopes | None":
        return SparseSlopes(self.columns, (slopes * self.scale).astype(np.float32)) if slopes.any() else None


@dataclass(frozen=True, eq=False)
class SparseSlopes:
    columns: Ints
    slopes: Array
    """Float32, of shape (tuned classes, columns)."""

    def table(self, schema: Schema, classes: Ints) -> Linear:
        """Over all the open columns, since picking some out of a sparse matrix would copy it."""
        columns = open_columns(schema)
        slope = np.zeros((len(columns), len(classes)))
        slope[np.searchsorted(columns, self.columns)] = take_classes(self.slopes, classes).T
        return Linear(
            "slope", columns, slope, only_counts=schema.spec(int(columns[0])).family == "multinomial"
        )

    def to_record(self) -> Record:
        return dict(vars(self))

    @classmethod
    def from_record(cls, record: Record, schema: Schema, n_classes: int) -> Self:
        columns = array_in(record, "columns", (None,), np.int64)
        require(len(columns) and np.isin(columns, open_columns(schema)).all(), "a slope has no such column")
        return cls(columns, array_in(record, "slopes", (n_classes, len(columns)), np.float32))
