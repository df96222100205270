"""Many lookups scored in one pass: for a block of rows, and for one row with as few NumPy calls as can be."""

import math
from bisect import bisect_right
from collections.abc import Callable, Sequence
from operator import getitem, itemgetter
from struct import Struct
from typing import Any

import numpy as np

from naively.arrays import Floats, Ints
from naively.data.rows import Row, Rows
from naively.kernels.scores import SLACK, add_lookups, pack
from naively.tables.axes import CategoryAxis
from naively.tables.linear import Linear
from naively.tables.lookup import CellIndex, Lookup
from naively.tables.table import Table

FEW_STRIDES, FEW_SLOPES = 8000, 100


class LookupStack:
    """The lookups' values end to end, as one array of (cells, classes)."""

    def __init__(self, lookups: Sequence[Lookup]) -> None:
        self.index = CellIndex([lookup.axes for lookup in lookups])
        flat = [lookup.values.reshape(-1, lookup.values.shape[-1]) for lookup in lookups]
        self._packed, self._lasts = pack(np.concatenate(flat)), self.index.sizes - 1
        self.values = self._packed[:-SLACK].reshape(-1, flat[0].shape[1])

    def add_scores(self, rows: Rows, out: Floats) -> None:
        self.add_slots(self.index.cells(rows).T, out)

    def add_slots(self, slots: Ints, out: Floats) -> bool:
        """Add `slots[row, table]`. One beyond its table is an unseen value; returns whether any is negative."""
        return add_lookups(slots, self.index.starts, self._lasts, self._packed, out)


class RowScorer:
    """Reads a row's numbers once for the lookups and the clipped slopes. Other tables score it themselves."""

    def __init__(self, stack: LookupStack, others: Sequence[Table]) -> None:
        index, self._values = stack.index, stack.values
        clipped = (x for x in others if isinstance(x, Linear) and x.bounds and len(x.columns) <= FEW_SLOPES)
        self._linear = linear = next(clipped, None)
        self._index, self._others = index, [table for table in others if table is not linear]
        binned, sloped = [x.column for x in index.binned], linear.columns.tolist() if linear else []
        self._columns = sorted({*binned, *sloped})
        self._edges = [axis.edge_list for axis in index.binned]
        self._pick_binned = _picker(np.searchsorted(self._columns, binned).tolist())
        named = [axis for axis in index.axes if isinstance(axis, CategoryAxis)]
        self._keys, self._pick_named = [x.slot_by_key for x in named], _picker([x.column for x in named])
        self._as_doubles, self._ones = Struct(f"{len(index.axes) + 1}d").pack, np.ones(len(index.sizes))
        self._matrix = _strides(index) if len(index.sizes) * len(index.axes) <= FEW_STRIDES else None
        if linear and linear.bounds:
            places = np.searchsorted(self._columns, sloped)
            self._bounds = [*zip(*(x.tolist() for x in (places, *linear.bounds)), strict=True)]
            self._slopes = np.vstack([linear.slope, linear.intercepts])

    def scores(self, row: Row) -> Floats:
        """Of shape (1, classes)."""
        numbers = row.floats(self._columns)
        slots = [*map(bisect_right, self._edges, self._pick_binned(numbers))]
        if not (finite := math.isfinite(sum(numbers))):
            slots = [axis.slot(row) for axis in self._index.binned]
        # A value that is no key stops the extension, which resumes after its axis has read it.
        known = map(getitem, self._keys, self._pick_named(row.values))
        while True:
            try:
                slots += known
                break
            except (KeyError, TypeError):
                slots.append(self._index.axes[len(slots)].slot(row))
        found = np.frombuffer(self._as_doubles(*slots, 1))
        if self._matrix is None:
            cells = self._index.starts + np.vecdot(found.take(self._index.places), self._index.strides)
        else:
            cells = self._matrix.dot(found)
        scores: Floats = self._ones.dot(self._values.take(cells.astype(np.intp), 0))
        out = scores[None]
        if self._linear and finite:
            inputs = [(a if (x := numbers[i]) < a else b if x > b else x) - c for i, a, b, c in self._bounds]
            inputs.append(1.0)
            scores += np.array(inputs).dot(self._slopes)
        elif self._linear:
            self._linear.add_one(row, out)
        for table in self._others:
            table.add_one(row, out)
        return out


def _strides(index: CellIndex) -> Floats:
    """The matrix that turns the slots, and a last 1, into each table's cell."""
    matrix = np.zeros((len(index.sizes), len(index.axes)))
    np.add.at(matrix, (np.arange(len(matrix))[:, None], index.places), index.strides)
    return np.column_stack([matrix, index.starts])


def _picker(places: list[int]) -> Callable[[list[Any]], Sequence[Any]]:
    """`itemgetter`, but it gives a sequence for one place or none too."""
    return itemgetter(*places) if len(places) > 1 else lambda values: [values[i] for i in places]
