"""Tables that hold a score for each value or range of one column, or of two or three together."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from naively.arrays import Flags, Floats, Ints
from naively.data.rows import Rows
from naively.kernels.class_counts import count_cells
from naively.kernels.codes import cells_of_slots, find_bins
from naively.tables.axes import Axis, BinAxis
from naively.tables.linear import dense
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
    return tuple([axis.size + 2 for axis in axes])


class CellIndex:
    """Finds the cell that a row falls in, in many tables at once. An axis that several share is read once."""

    def __init__(self, tables: Sequence[tuple[Axis, ...]]) -> None:
        axes = dict.fromkeys(axis for axes in tables for axis in axes)
        self.binned = [axis for axis in axes if isinstance(axis, BinAxis)]
        self.axes: list[Axis] = [*self.binned, *(axis for axis in axes if not isinstance(axis, BinAxis))]
        self._numbers = np.unique(np.array([axis.column for axis in self.binned], int), return_inverse=True)
        number = {axis: place for place, axis in enumerate(self.axes)}
        self.shapes = [*map(shape_of, tables)]
        self.sizes = np.array([*map(math.prod, self.shapes)], np.int64)
        self.starts = np.cumsum(self.sizes) - self.sizes
        # A table's cell is the sum of slot * stride over its axes, last first. Any beyond have strides of 0.
        self.places, self.strides = np.zeros((2, len(tables), max(map(len, tables))), np.intp)
        for table, (own, shape) in enumerate(zip(tables, self.shapes, strict=True)):
            for place, axis in enumerate(reversed(own)):
                self.places[table, place] = number[axis]
                self.strides[table, place] = math.prod(shape[len(own) - place :])
        self._are_axes = np.array_equal(self.places, np.arange(len(self.axes))[:, None])

    def cells(self, rows: Rows) -> Ints:
        """Int32, of shape (tables, rows)."""
        slots = self._slots(rows)
        return slots if self._are_axes else cells_of_slots(slots, self.places, self.strides)

    def count(self, rows: Rows, classes: Ints, weighings: Sequence[Floats | None], outs: Floats) -> None:
        """Add each row's i-th weight to `outs[i, class, cell]`, where the tables' cells lie side by side."""
        slots = self._slots(rows)
        for weights, out in zip(weighings, outs, strict=False):
            count_cells(slots, self.places, self.strides, self.starts, classes, weights, out)

    def _slots(self, rows: Rows) -> Ints:
        columns, places = self._numbers
        slots: Ints = np.zeros((0, len(rows)), np.int32)
        if self.binned:
            slots, infinite = find_bins(dense(rows.numbers(columns)), places, [x.edges for x in self.binned])
            if infinite:
                rows.vet(columns)
        if others := [axis.slots(rows) for axis in self.axes[len(slots) :]]:
            slots = np.vstack([slots, *others])
        return slots
