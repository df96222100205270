"""Tables that hold a score for each value or range of one column, or of two or three together."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from naively.arrays import Flags, Floats, Ints
from naively.data.rows import Row, Rows
from naively.kernels.scores import SLACK, add_lookups, pack
from naively.tables.axes import Axis
from naively.tables.table import Table, TermColumns


@dataclass(frozen=True, eq=False)
class Lookup(Table):
    """`values` has `axis.size + 2` entries along each axis, and then one a class."""

    family: str
    axes: tuple[Axis, ...]
    values: Floats

    @classmethod
    def of_known(cls, family: str, axis: Axis, values: Floats) -> "Lookup":
        """From (size, classes) values, with no evidence in a missing cell or an unseen value."""
        return cls(family, (axis,), np.vstack([values, np.zeros((2, values.shape[1]))]))

    @property
    def terms(self) -> list[TermColumns]:
        return [tuple(axis.column for axis in self.axes)]

    def add_scores(self, rows: Rows, out: Floats) -> None:
        out += self.contributions(rows)[:, 0]

    def contributions(self, rows: Rows) -> Floats:
        found: Floats = self.values[tuple(axis.slots(rows) for axis in self.axes)]
        return found[:, None]

    def has_evidence(self, rows: Rows) -> Flags:
        known: Flags = np.all([axis.slots(rows) < axis.size for axis in self.axes], 0)
        return known


def shape_of(axes: Sequence[Axis]) -> tuple[int, ...]:
    return tuple(axis.size + 2 for axis in axes)


class CellIndex:
    """Finds the cell that a row falls in, in many tables at once. An axis that several share is read once."""

    def __init__(self, tables: Sequence[tuple[Axis, ...]]) -> None:
        self.axes = list(dict.fromkeys(axis for axes in tables for axis in axes))
        number = {axis: place for place, axis in enumerate(self.axes)}
        self.sizes = np.array([math.prod(shape_of(axes)) for axes in tables], np.int64)
        self.starts = np.cumsum(self.sizes) - self.sizes
        # A table's cell is the sum of slot * stride over its axes. One of fewer axes has strides of 0.
        self._places, self._strides = np.zeros((2, len(tables), max(map(len, tables))), np.int32)
        for table, axes in enumerate(tables):
            for place, axis in enumerate(axes):
                self._places[table, place] = number[axis]
                self._strides[table, place] = math.prod(shape_of(axes[place + 1 :]))

    def cells(self, rows: Rows) -> Ints:
        """Int32, of shape (tables, rows)."""
        slots = [axis.slots(rows) for axis in self.axes]
        cells = np.empty((len(self.sizes), len(rows)), np.int32)
        for line, places, strides in zip(cells, self._places.tolist(), self._strides.tolist(), strict=True):
            np.multiply(slots[places[0]], strides[0], out=line)
            for place, stride in zip(places[1:], strides[1:], strict=True):
                if stride:
                    line += slots[place] * stride
        return cells

    def cells_of_one(self, row: Row) -> Ints:
        cells: Ints = np.vecdot(
            np.array([axis.slot(row) for axis in self.axes]).take(self._places), self._strides
        )
        return cells


class LookupStack:
    """Many lookups as one array, scored in one pass."""

    def __init__(self, lookups: Sequence[Lookup]) -> None:
        self._index = CellIndex([lookup.axes for lookup in lookups])
        flat = [lookup.values.reshape(-1, lookup.values.shape[-1]) for lookup in lookups]
        self._packed, self._lasts = pack(np.concatenate(flat)), self._index.sizes - 1
        self._table = self._packed[:-SLACK].reshape(-1, flat[0].shape[1])

    def add_scores(self, rows: Rows, out: Floats) -> None:
        self.add_slots(self._index.cells(rows).T, out)

    def add_slots(self, slots: Ints, out: Floats) -> bool:
        """Add `slots[row, table]`. One beyond its table is an unseen value; returns whether any is negative."""
        return add_lookups(slots, self._index.starts, self._lasts, self._packed, out)

    def add_one(self, row: Row, out: Floats) -> None:
        out += np.add.reduce(self._table.take(self._index.starts + self._index.cells_of_one(row), 0))
