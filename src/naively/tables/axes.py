"""The axes of a lookup table, which turn a cell into a slot.

An axis has `size` slots for values, then slot `size` for a missing cell and `size + 1` for a
value that it does not know.
"""

import math
from bisect import bisect_right
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from naively.arrays import Floats, Ints
from naively.caching import cached_property
from naively.data.keys import by_folded, folded
from naively.data.rows import Row, Rows
from naively.kernels.codes import find_bins


@dataclass(frozen=True, eq=False)
class CategoryAxis:
    """One slot a key. A value that differs from just one key in case, spacing or form takes its slot."""

    column: int
    keys: list[str]
    complete: bool = True
    """Whether these are all the values that the model knows, so that others are worth a warning."""

    @property
    def size(self) -> int:
        return len(self.keys)

    @cached_property
    def slot_by_key(self) -> dict[str | None, int]:
        return {None: self.size} | {key: slot for slot, key in enumerate(self.keys)}

    @cached_property
    def _folded_slots(self) -> dict[str, int]:
        return by_folded(self.keys)

    def slot_of_key(self, key: str | None) -> int:
        slot = self.slot_by_key.get(key)
        return self._folded_slots.get(folded(key or ""), self.size + 1) if slot is None else slot

    def slot(self, row: Row) -> int:
        value = row.values[self.column]
        if type(value) is float and math.isnan(value):
            return self.size
        slot = self.slot_by_key.get(value) if type(value) is str else None
        return self.slot_of_key(row.key(self.column)) if slot is None else slot

    def slots(self, rows: Rows) -> Ints:
        codes, keys = rows.distinct(self.column)
        found = [*map(self.slot_of_key, keys), self.size]
        slots = np.array(found, np.int32).take(codes)
        if self.complete and self.size + 1 in found and len(rows):
            rows.unseen[self.column, rows.row_number(0)] = int(np.count_nonzero(slots > self.size))
        return slots


@dataclass(frozen=True, eq=False)
class BinAxis:
    """Slot i holds the numbers from `edges[i - 1]` up to, but not including, `edges[i]`."""

    column: int
    edges: Floats

    @property
    def size(self) -> int:
        return len(self.edges) + 1

    @cached_property
    def edge_list(self) -> list[float]:
        return list(self.edges.tolist())

    def slot(self, row: Row) -> int:
        value = row.number(self.column)
        if math.isfinite(value):
            return bisect_right(self.edge_list, value)
        if math.isinf(value):
            row.vet(np.array([self.column]))
        return self.size

    def slots(self, rows: Rows) -> Ints:
        slots, infinite = find_bins(rows.number(self.column)[:, None], np.zeros(1, np.int64), [self.edges])
        if infinite:
            rows.vet(np.array([self.column]))
        found: Ints = slots[0]
        return found


Axis: TypeAlias = CategoryAxis | BinAxis
