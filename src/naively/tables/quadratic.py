"""Gaussian log densities: tables that are quadratic in each column."""

from dataclasses import dataclass, replace

import numpy as np

from naively.arrays import Array, Flags, Floats, Ints
from naively.caching import cached_property
from naively.data.rows import Row, Rows
from naively.kernels.scores import add_quadratic
from naively.kernels.sparse import Sparse
from naively.kernels.threads import spans
from naively.tables.linear import BLOCK_CELLS, add_product, dense
from naively.tables.table import Table, TermColumns

SMALLEST_POSITIVE = 5e-324
ONLY_POSITIVE = "The lognormal family takes numbers above zero."
# Multiplying the square out loses as many digits as the squared distance of the mean from zero has.
FAR_FROM_ZERO = 300


@dataclass(frozen=True, eq=False)
class Quadratic(Table):
    """Each column adds `peak - ((x - mean) * scale) ** 2`. The arrays have shape (classes, columns).

    With `log`, x is the logarithm of the cell, and x is also subtracted: the log-normal density.
    """

    family: str
    columns: Ints
    mean: Floats
    scale: Floats
    peak: Floats
    log: bool = False

    @classmethod
    def normal(
        cls, family: str, columns: Ints, mean: Floats, variance: Floats, log: bool = False
    ) -> "Quadratic":
        variance = np.ascontiguousarray(variance)
        peak = -0.5 * (np.log(2 * np.pi) + np.log(variance))
        return cls(family, columns, np.array(mean, order="C"), np.sqrt(0.5) / np.sqrt(variance), peak, log)

    def select(self, places: Ints | Flags) -> "Quadratic":
        """The table of some of the columns."""
        arrays = {
            name: np.ascontiguousarray(getattr(self, name)[:, places]) for name in ("mean", "scale", "peak")
        }
        return replace(self, columns=self.columns[places], **arrays)  # type: ignore[arg-type]

    @property
    def terms(self) -> list[TermColumns]:
        return [(column,) for column in self.columns.tolist()]

    def add_scores(self, rows: Rows, out: Floats) -> None:
        x = rows.numbers(self.columns)
        if not isinstance(x, Sparse):
            self._add(x, rows, out)
        elif self.log:
            self._add_in_blocks(x, rows, out)
        else:
            self._add_sparse(x, rows, out)

    def add_one(self, row: Row, out: Floats) -> None:
        self._add(row.numbers(self.columns), row, out)

    def _inputs(self, x: Array, source: Rows | Row) -> Array:
        if not self.log:
            return x
        if (x <= 0).any():
            source.vet(self.columns, SMALLEST_POSITIVE, ONLY_POSITIVE)
        logs: Array = np.log(x, dtype=np.float64)
        return logs

    def _add(self, x: Array, source: Rows | Row, out: Floats) -> None:
        x = self._inputs(x, source)
        if add_quadratic(x, self.mean, self.scale, self.peak, out):
            source.vet(self.columns)
        if self.log:
            out -= np.nansum(x, 1, keepdims=True)

    def _add_in_blocks(self, x: Sparse, rows: Rows, out: Floats) -> None:
        for part in spans(len(x), BLOCK_CELLS // x.shape[1]):
            self._add(x[part].to_dense(), rows, out[part])

    @cached_property
    def _expanded(self) -> tuple[Flags, Floats, Floats, Floats]:
        near = (np.abs(self.mean) * self.scale).max(0) < FAR_FROM_ZERO
        scale = self.scale * near
        at_zero = self.peak * near - (self.mean * scale) ** 2
        return near, at_zero.T, (2 * self.mean * scale * scale).T.copy(), -(scale * scale).T.copy()

    def _add_sparse(self, x: Sparse, rows: Rows, out: Floats) -> None:
        """The score of a row of zeros, plus what each stored entry changes."""
        near, at_zero, linear, square = self._expanded
        values = x.data.astype(np.float64)
        holes = np.isnan(values)
        if not np.isfinite(values).all():
            rows.vet(self.columns)
            values[holes] = 0
            add_product(x.with_data(-holes.astype(np.float64)), at_zero, out)
        out += at_zero.sum(0)
        add_product(x.with_data(values), linear, out)
        add_product(x.with_data(values * values), square, out)
        if not near.all():
            self.select(~near)._add_in_blocks(x.columns(np.flatnonzero(~near)), rows, out)

    @np.errstate(over="ignore")
    def contributions(self, rows: Rows) -> Floats:
        rows.vet(self.columns)
        x = self._inputs(dense(rows.numbers(self.columns)), rows)[:, :, None]
        values = self.peak.T - ((x - self.mean.T) * self.scale.T) ** 2 - (x if self.log else 0)
        return np.where(np.isnan(x), 0, values)

    def has_evidence(self, rows: Rows) -> Flags:
        x = rows.numbers(self.columns)
        if isinstance(x, Sparse):
            return np.asarray(np.bincount(x.entry_rows(), np.isnan(x.data), len(x)) < x.shape[1])
        return np.asarray(~np.isnan(x).all(1))
