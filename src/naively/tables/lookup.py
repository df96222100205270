"""Tables that hold a score for each value or range of one column, or of a pair."""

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


class LookupStack:
    """Many lookups as one array, scored in one pass. An axis that several share is read once."""

    def __init__(self, lookups: Sequence[Lookup]) -> None:
        self._axes = list(dict.fromkeys(axis for lookup in lookups for axis in lookup.axes))
        number = {axis: place for place, axis in enumerate(self._axes)}
        flat = [lookup.values.reshape(-1, lookup.values.shape[-1]) for lookup in lookups]
        sizes = np.array([len(values) for values in flat], np.int64)
        self._starts, self._lasts = np.cumsum(sizes) - sizes, sizes - 1
        self._packed = pack(np.concatenate(flat))
        self._table = self._packed[:-SLACK].reshape(-1, flat[0].shape[1])
        # A table's row is slot[first] * stride + slot[last], where a single axis has stride 0.
        self._plan = [
            (number[lookup.axes[0]], lookup.values.shape[1] * (len(lookup.axes) - 1), number[lookup.axes[-1]])
            for lookup in lookups
        ]
        self._start_list = self._starts.tolist()

    def add_scores(self, rows: Rows, out: Floats) -> None:
        slots = [axis.slots(rows) for axis in self._axes]
        codes: Ints = np.empty((len(self._plan), len(rows)), np.int32)
        for term, (first, stride, last) in zip(codes, self._plan, strict=True):
            term[:] = slots[first] * stride + slots[last] if stride else slots[last]
        self.add_slots(codes.T, out)

    def add_slots(self, slots: Ints, out: Floats) -> bool:
        """Add `slots[row, table]`. One beyond its table is an unseen value; returns whether any is negative."""
        return add_lookups(slots, self._starts, self._lasts, self._packed, out)

    def add_one(self, row: Row, out: Floats) -> None:
        slots = [axis.slot(row) for axis in self._axes]
        plan = zip(self._start_list, self._plan, strict=True)
        places = [start + slots[first] * stride + slots[last] for start, (first, stride, last) in plan]
        out += np.add.reduce(self._table.take(places, 0))
