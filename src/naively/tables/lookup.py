"""Tables that hold a score for each value or range of one column, or of two or three together."""

import math
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from operator import getitem

import numpy as np

from naively.arrays import Flags, Floats, Ints
from naively.caching import cached_property
from naively.data.rows import Row, Rows
from naively.kernels.class_counts import count_cells
from naively.kernels.codes import cells_of_slots, find_bins
from naively.kernels.scores import SLACK, add_lookups, pack
from naively.tables.axes import Axis, BinAxis, CategoryAxis
from naively.tables.linear import dense
from naively.tables.table import Table, TermColumns

FEW_STRIDES = 4000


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
    return tuple([axis.size + 2 for axis in axes])


class CellIndex:
    """Finds the cell that a row falls in, in many tables at once. An axis that several share is read once."""

    def __init__(self, tables: Sequence[tuple[Axis, ...]]) -> None:
        axes = dict.fromkeys(axis for axes in tables for axis in axes)
        self._binned = [axis for axis in axes if isinstance(axis, BinAxis)]
        self.axes: list[Axis] = [*self._binned, *(axis for axis in axes if not isinstance(axis, BinAxis))]
        self._numbers = np.unique(np.array([axis.column for axis in self._binned], int), return_inverse=True)
        number = {axis: place for place, axis in enumerate(self.axes)}
        self.shapes = [*map(shape_of, tables)]
        self.sizes = np.array([*map(math.prod, self.shapes)], np.int64)
        self.starts = np.cumsum(self.sizes) - self.sizes
        # A table's cell is the sum of slot * stride over its axes, last first. Any beyond have strides of 0.
        self._places, self._strides = np.zeros((2, len(tables), max(map(len, tables))), np.intp)
        for table, (own, shape) in enumerate(zip(tables, self.shapes, strict=True)):
            for place, axis in enumerate(reversed(own)):
                self._places[table, place] = number[axis]
                self._strides[table, place] = math.prod(shape[len(own) - place :])
        self._are_axes = np.array_equal(self._places, np.arange(len(self.axes))[:, None])

    def cells(self, rows: Rows) -> Ints:
        """Int32, of shape (tables, rows)."""
        slots = self._slots(rows)
        return slots if self._are_axes else cells_of_slots(slots, self._places, self._strides)

    def count(self, rows: Rows, classes: Ints, weighings: Sequence[Floats | None], outs: Floats) -> None:
        """Add each row's i-th weight to `outs[i, class, cell]`, where the tables' cells lie side by side."""
        slots = self._slots(rows)
        for weights, out in zip(weighings, outs, strict=False):
            count_cells(slots, self._places, self._strides, self.starts, classes, weights, out)

    def _slots(self, rows: Rows) -> Ints:
        columns, places = self._numbers
        slots: Ints = np.zeros((0, len(rows)), np.int32)
        if self._binned:
            slots, infinite = find_bins(dense(rows.numbers(columns)), places, [x.edges for x in self._binned])
            if infinite:
                rows.vet(columns)
        if others := [axis.slots(rows) for axis in self.axes[len(slots) :]]:
            slots = np.vstack([slots, *others])
        return slots

    @cached_property
    def _plain(self) -> tuple[list[int], list[list[float]], list[int], list[dict[str | None, int]]]:
        """The columns and edges of the bins, and the columns and keys of the categories, as Python objects."""
        named = [axis for axis in self.axes if isinstance(axis, CategoryAxis)]
        bins = [axis.column for axis in self._binned], [axis.edge_list for axis in self._binned]
        return *bins, [axis.column for axis in named], [axis.slot_by_key for axis in named]

    @cached_property
    def _matrix(self) -> Ints | None:
        """What the slots and a last 1 are multiplied by, if the tables are few enough for that to be quicker."""
        if len(self.sizes) * len(self.axes) > FEW_STRIDES:
            return None
        matrix = np.zeros((len(self.sizes), len(self.axes)), np.intp)
        np.add.at(matrix, (np.arange(len(matrix))[:, None], self._places), self._strides)
        return np.column_stack([matrix, self.starts]).astype(np.intp)

    def cells_of_one(self, row: Row) -> Ints:
        """Counted from the first table's first cell."""
        numbers, edges, categories, keys = self._plain
        values, cells = row.floats(numbers), row.values
        slots = [*map(bisect_right, edges, values)]
        if not math.isfinite(sum(values)):
            slots = [axis.slot(row) for axis in self._binned]
        # A value that is no key stops the extension, which resumes after its axis has read it.
        known = map(getitem, keys, [cells[column] for column in categories])
        while True:
            try:
                slots += known
                break
            except (KeyError, TypeError):
                slots.append(self.axes[len(slots)].slot(row))
        slots.append(1)
        found = np.fromiter(slots, np.intp, len(slots))
        if self._matrix is None:
            return np.asarray(self.starts + np.vecdot(found.take(self._places), self._strides))
        places: Ints = self._matrix.dot(found)
        return places


class LookupStack:
    """Many lookups as one array, scored in one pass."""

    def __init__(self, lookups: Sequence[Lookup]) -> None:
        self._index = CellIndex([lookup.axes for lookup in lookups])
        flat = [lookup.values.reshape(-1, lookup.values.shape[-1]) for lookup in lookups]
        self._packed, self._lasts = pack(np.concatenate(flat)), self._index.sizes - 1
        self._table = self._packed[:-SLACK].reshape(-1, flat[0].shape[1])
        self._ones = np.ones((1, len(flat)))

    def add_scores(self, rows: Rows, out: Floats) -> None:
        self.add_slots(self._index.cells(rows).T, out)

    def add_slots(self, slots: Ints, out: Floats) -> bool:
        """Add `slots[row, table]`. One beyond its table is an unseen value; returns whether any is negative."""
        return add_lookups(slots, self._index.starts, self._lasts, self._packed, out)

    def add_one(self, row: Row, out: Floats) -> None:
        out += self._ones.dot(self._table.take(self._index.cells_of_one(row), 0))
