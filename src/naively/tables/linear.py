"""Tables in which each unit of a column adds a fixed amount to each class."""

import math
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from naively.arrays import Array, Flags, Floats, Ints, Matrix
from naively.caching import cached_property
from naively.data.rows import Row, Rows
from naively.kernels.class_counts import ANY_NUMBER
from naively.kernels.scores import add_sparse_linear, clipped, pack
from naively.kernels.sparse import Sparse
from naively.kernels.threads import spans
from naively.tables.table import Table, TermColumns

BLOCK_CELLS = 1 << 18
ONLY_COUNTS = "Counts are 0 or more."
_BITS_OF_INFINITY = np.float64(np.inf).view(np.uint64)


@dataclass(frozen=True, eq=False)
class Linear(Table):
    """Each column that is not missing adds `x * slope + intercept`, of shape (columns, classes).

    x is the cell, changed by whichever of `threshold`, `low` and `high`, and `centre` are set, in
    that order. Slopes and intercepts are finite: where a likelihood is zero, as without smoothing,
    a `veto` table of the same form is positive instead, and makes the score minus infinity.
    """

    family: str
    columns: Ints
    slope: Floats
    intercept: Floats | None = None
    threshold: float | None = None
    """x is 1 above this and 0 otherwise."""
    low: Floats | None = None
    high: Floats | None = None
    centre: Floats | None = None
    """Subtracted from x. This, `low` and `high` have one entry a column."""
    only_counts: bool = False
    """Whether a negative cell is an error."""
    log_factorial: bool = False
    """Whether log(x!) is subtracted too, from every class alike."""
    veto: "Linear | None" = None
    blank: Floats | None = None
    """What x is taken to be in each column's missing cells, if not 0."""

    @classmethod
    def of_counts(cls, family: str, columns: Ints, slope: Floats, only_counts: bool = True) -> "Linear":
        """From a slope that may be minus infinity."""
        if slope.min(initial=0) > -np.inf:
            return cls(family, columns, slope, only_counts=only_counts)
        never = np.isneginf(slope)
        veto = cls(family, columns, never.astype(np.float64))
        return cls(family, columns, np.where(never, 0, slope), only_counts=only_counts, veto=veto)

    @classmethod
    def of_flags(
        cls, family: str, columns: Ints, absent: Floats, present: Floats, threshold: float | None = 0.0
    ) -> "Linear":
        """From the log likelihoods of 0 and of 1, which may be minus infinity."""
        veto = None
        if min(absent.min(initial=0), present.min(initial=0)) == -np.inf:
            never_absent, never_present = np.isneginf(absent), np.isneginf(present)
            vetoes = never_absent.astype(np.float64), never_present.astype(np.float64)
            veto = cls.of_flags(family, columns, *vetoes, threshold)
            absent, present = np.where(never_absent, 0, absent), np.where(never_present, 0, present)
        return cls(family, columns, present - absent, absent, threshold, veto=veto)

    def select(self, places: Ints | Flags) -> "Linear":
        """The table of some of the columns."""
        parts = {field.name: getattr(self, field.name) for field in fields(self)}
        arrays: dict[str, Any] = {
            name: part[places] for name, part in parts.items() if isinstance(part, np.ndarray)
        }
        return replace(self, **arrays, veto=self.veto and self.veto.select(places))

    @property
    def terms(self) -> list[TermColumns]:
        return [(column,) for column in self.columns.tolist()]

    def add_scores(self, rows: Rows, out: Floats) -> None:
        x = rows.numbers(self.columns)
        if isinstance(x, Sparse) and self.low is None and self.high is None and self.centre is None:
            self._add_sparse(x, rows, out)
            return
        for part in spans(len(x), max(16, BLOCK_CELLS // 4 // x.shape[1])):
            self._add_dense(dense(x[part]), rows, out[part])

    def add_one(self, row: Row, out: Floats) -> None:
        self._add_dense(row.numbers(self.columns), row, out)

    @cached_property
    def _packed(self) -> Floats:
        return pack(self.slope)

    @cached_property
    def intercepts(self) -> Floats:
        return np.zeros(self.slope.shape[1]) if self.intercept is None else self.intercept.sum(0)

    @cached_property
    def bounds(self) -> tuple[Floats, Floats, Floats] | None:
        """Set for a table that only clips and centres, as a discriminant's does."""
        if self.low is None or self.high is None or self.centre is None:
            return None
        if self.only_counts or self.veto or self.threshold is not None:
            return None
        return self.low, self.high, self.centre

    def _vet(self, source: Rows | Row) -> None:
        source.vet(self.columns, 0 if self.only_counts else -np.inf, ONLY_COUNTS)

    def _inputs(self, x: Array) -> Array:
        if self.threshold is not None:
            x = x > np.float64(self.threshold)
        x = x.astype(np.float64, copy=False)
        if self.low is not None:
            x = np.maximum(x, self.low)
        if self.high is not None:
            x = np.minimum(x, self.high)
        return x if self.centre is None else x - self.centre

    def _is_clean(self, x: Array) -> bool:
        if self.only_counts and x.dtype == np.float64:
            # One pass for two: a sign, an infinity and a NaN all have higher bits than any finite count.
            return bool(x.view(np.uint64).max(initial=0) < _BITS_OF_INFINITY)
        least = 0 if self.only_counts else np.float64(ANY_NUMBER)
        return bool(x.min(initial=0) >= least and x.max(initial=0) < np.inf)

    def _add_dense(self, x: Array, source: Rows | Row, out: Floats) -> None:
        if self.bounds:
            inputs, odd = clipped(x, *self.bounds)
        else:
            inputs, odd = self._inputs(x), not self._is_clean(x)
        if odd:
            self._vet(source)
            holes = np.isnan(x)
            inputs = np.where(holes, 0 if self.blank is None else self.blank, inputs)
            if self.intercept is not None:
                out -= holes @ self.intercept
        with np.errstate(over="ignore", invalid="ignore"):
            out += inputs @ self.slope
        if self.intercept is not None:
            out += self.intercepts
        if self.log_factorial:
            out -= _log_factorials(inputs).sum(1, keepdims=True)
        if self.veto is not None:
            self.veto._add_dense(x, source, vetoes := np.zeros_like(out))
            out[vetoes > 0] = -np.inf

    def _add_sparse(self, x: Sparse, rows: Rows, out: Floats) -> None:
        if add_sparse_linear(x, 0.0 if self.only_counts else ANY_NUMBER, self.threshold, self._packed, out):
            self._vet(rows)
            if self.intercept is not None:
                add_product(x.with_data(-np.isnan(x.data).astype(np.float64)), self.intercept, out)
        if self.intercept is not None:
            out += self.intercepts
        if self.log_factorial:
            out -= np.bincount(x.entry_rows(), _log_factorials(np.nan_to_num(x.data)), len(x))[:, None]
        if self.veto is not None:
            self.veto._add_sparse(x, rows, vetoes := np.zeros_like(out))
            out[vetoes > 0] = -np.inf

    def at(self, x: Array) -> Floats:
        """The (rows, columns, classes) contributions of a dense block of cells."""
        holes = np.isnan(x)
        inputs = np.where(holes, 0, self._inputs(x))
        values = inputs[:, :, None] * self.slope + (0 if self.intercept is None else self.intercept)
        if self.log_factorial:
            values -= _log_factorials(inputs)[:, :, None]
        if self.veto is not None:
            values[self.veto.at(x) > 0] = -np.inf
        return np.where(holes[:, :, None], 0, values)

    def contributions(self, rows: Rows) -> Floats:
        self._vet(rows)
        return self.at(dense(rows.numbers(self.columns)))

    def has_evidence(self, rows: Rows) -> Flags:
        """Without an intercept, a zero says as little as a missing cell."""
        x = rows.numbers(self.columns)
        zero_counts = self.intercept is not None or self.centre is not None
        if not isinstance(x, Sparse):
            return np.asarray((~np.isnan(x) & (zero_counts | (x != 0))).any(1))
        if zero_counts:
            return np.asarray(np.bincount(x.entry_rows(), np.isnan(x.data), len(x)) < x.shape[1])
        return np.asarray(np.bincount(x.entry_rows(), np.abs(x.data) > 0, len(x)) > 0)


def dense(x: Matrix) -> Array:
    block: Array = x.to_dense() if isinstance(x, Sparse) else x
    return block


def add_product(x: Sparse, table: Floats, out: Floats) -> None:
    out += x.to_scipy() @ table


def _log_factorials(x: Array) -> Floats:
    distinct, places = np.unique(x, return_inverse=True)
    return np.array([math.lgamma(min(value, 1e300) + 1) for value in distinct.tolist()])[places].reshape(
        x.shape
    )
