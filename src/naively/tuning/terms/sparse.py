"""Corrections for sparse input: a fitted slope for each common column and class, with zeros left as zeros."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from naively.arrays import Array, Floats, Ints
from naively.data.schema import Schema
from naively.kernels.sparse import Sparse
from naively.stats.base import take_classes
from naively.stats.records import Record, array_in, require
from naively.tables.linear import Linear
from naively.tables.table import Table
from naively.tuning.corrections import Features, SlopeFeatures
from naively.tuning.sample import Sample
from naively.tuning.splitter import Split
from naively.tuning.term import Candidate, Context, Effect, Term

MOST_SLOPES = 1_000_000


@dataclass(frozen=True, eq=False)
class SparseTerm(Term):
    kind = "sparse"

    columns: Ints
    slopes: Array
    """Float32, of shape (tuned classes, columns)."""

    @classmethod
    def candidates(cls, sample: Sample, split: Split) -> list[Candidate]:
        return sample.once(_common_columns)

    def tables(self, context: Context) -> list[Table]:
        """Over all the open columns, since picking some out of a sparse matrix would copy it."""
        columns = _open_columns(context.schema)
        slope = np.zeros((len(columns), len(context.places)))
        slope[np.searchsorted(columns, self.columns)] = take_classes(self.slopes, context.places).T
        counts = context.schema.spec(int(columns[0])).family == "multinomial"
        return [Linear("slope", columns, slope, only_counts=counts)]

    def to_record(self) -> Record:
        return dict(vars(self))

    @classmethod
    def from_record(cls, record: Record, schema: Schema, n_classes: int) -> Self:
        columns = array_in(record, "columns", (None,), np.int64)
        require(len(columns) and np.isin(columns, _open_columns(schema)).all(), "a slope has no such column")
        return cls(columns, array_in(record, "slopes", (n_classes, len(columns)), np.float32))


@dataclass
class SparseCandidate(Candidate):
    """It has no counted evidence, and so no weight."""

    sample: Sample
    columns: Ints
    scale: Floats
    values: Any
    """A SciPy matrix of shape (columns, rows), scaled so that a column's entries are about 1."""
    size = 0

    def evidence(self, length: int) -> Array:
        return np.zeros((0, self.sample.split.count - 1, length), np.float32)

    def features(self) -> Features:
        return SlopeFeatures(self.values)

    def freeze(
        self, weights: Floats, corrections: Floats | None, length: int
    ) -> tuple[Term | None, list[Effect]]:
        if corrections is None:
            return None, []
        schema = self.sample.rows.schema
        group, family = tuple(_open_columns(schema).tolist()), schema.spec(int(self.columns[0])).family
        effect = Effect(group, family, 0.0, corrections @ self.values[:, :length])
        return SparseTerm(self.columns, (corrections * self.scale).astype(np.float32)), [effect]


def _open_columns(schema: Schema) -> Ints:
    """The columns of a sparse matrix whose family the user left open."""
    columns = schema.columns_of("multinomial", "gaussian")
    if any(spec.chosen for spec in schema.specs):
        return columns[[not schema.spec(column).chosen for column in columns.tolist()]]
    return columns


def _common_columns(sample: Sample) -> list[Candidate]:
    if not isinstance(sample.rows.data.matrix, Sparse) or not len(
        columns := _open_columns(sample.rows.schema)
    ):
        return []
    x = sample.rows.numbers(columns)
    data = np.nan_to_num(x.data.astype(np.float64))
    used = np.bincount(x.indices, data != 0, len(columns))
    with np.errstate(over="ignore"):
        squares = np.bincount(x.indices, data**2, len(columns))
    used[~((squares > 1e-40) & (squares < 1e40))] = 0
    common = np.argsort(-used, kind="stable")[: MOST_SLOPES // sample.split.count]
    common = np.sort(common[used[common] > 1])
    if not len(common):
        return []
    scale = np.zeros(len(columns))
    scale[common] = np.sqrt(used[common] / squares[common])
    scaled = x.with_data((data * scale[x.indices]).astype(np.float32)).to_scipy()
    values = scaled[sample.order][:, common].T
    return [SparseCandidate(sample, columns[common].astype(np.int64), scale[common], values)]
