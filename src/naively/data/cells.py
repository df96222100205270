"""One column as the user holds it: a NumPy array, a list, or a series of any frame library."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property
from numbers import Number
from typing import Any, Literal, TypeAlias

import numpy as np

from naively.arrays import Array, Flags, Floats, Ints
from naively.data.cell_parser import SECONDS_A_DAY, to_number
from naively.data.keys import is_empty
from naively.kernels.codes import factorize

Storage: TypeAlias = Literal["number", "flag", "date", "category", "string", "object"]
"""What the container says of its cells. "category" is a declared one; "object" may be anything."""

NUMERIC: tuple[Storage, ...] = ("number", "flag", "date")
_STORAGE: dict[str, Storage] = {
    "b": "flag",
    "M": "date",
    "U": "object",
    "S": "object",
    "O": "object",
    "T": "string",
}


class Cells(ABC):
    storage: Storage

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def take(self, rows: slice | Ints) -> "Cells": ...

    def floats(self) -> Floats:
        """For the `NUMERIC` storages: NaN where missing, and dates as days since 1970."""
        try:
            return np.array(self.values(), np.float64)
        except OverflowError:
            return np.array([to_number(value) for value in self.values()])

    @abstractmethod
    def factorize(self) -> tuple[Ints, list[Any]]:
        """Each row's position in a list of values, or -1. A value may be unused, repeated or missing."""

    @abstractmethod
    def values(self) -> Sequence[Any]:
        """The cells as Python objects."""

    def holes(self) -> Flags:
        """Which cells are missing."""
        if self.storage in NUMERIC:
            return np.isnan(self.floats())
        return np.array([is_empty(value) for value in self.values()], bool)


class ArrayCells(Cells):
    """A one-dimensional array of anything but objects."""

    def __init__(self, array: Array) -> None:
        self._array = array
        self.storage = _STORAGE.get(array.dtype.kind, "number")

    def __len__(self) -> int:
        return len(self._array)

    def take(self, rows: slice | Ints) -> Cells:
        return ArrayCells(self._array[rows])

    def floats(self) -> Floats:
        array = self._array
        if array.dtype.kind in "Mm":
            span = (
                array.astype("datetime64[us]") - np.datetime64(0, "us") if self.storage == "date" else array
            )
            seconds: Floats = span / np.timedelta64(1, "s")
            return seconds / SECONDS_A_DAY if self.storage == "date" else seconds
        return array.astype(np.float64, copy=False)

    def factorize(self) -> tuple[Ints, list[Any]]:
        if self.storage == "string":
            return ListCells(self.values()).factorize()
        codes, distinct = factorize(self._array)
        return codes, list(ArrayCells(distinct).values())

    def values(self) -> Sequence[Any]:
        array = self._array
        if array.dtype.kind in "Mm":
            array = array.astype(f"{array.dtype.kind}8[us]")
        elif array.dtype.kind == "f" and array.itemsize < 8:
            # By way of its digits, so that float32's 0.1 is 0.1.
            array = array.astype(str).astype(np.float64)
        values: list[Any] = array.tolist()
        return values


class ListCells(Cells):
    """Python objects. If all are numbers, or all are flags, they count as stored so."""

    def __init__(self, values: Sequence[Any]) -> None:
        self._values = values

    @cached_property
    def storage(self) -> Storage:  # type: ignore[override]
        if not len(self) or isinstance(self._values[0], str):
            return "object"
        types = set(map(type, self._values)) - {type(None)}
        if types and types <= {bool, np.bool_}:
            return "flag"
        numeric = all(issubclass(t, int | float | np.integer | np.floating) and t is not bool for t in types)
        return "number" if types and numeric and np.timedelta64 not in types else "object"

    def __len__(self) -> int:
        return len(self._values)

    def take(self, rows: slice | Ints) -> Cells:
        values = self._values
        return ListCells(values[rows] if isinstance(rows, slice) else [values[row] for row in rows.tolist()])

    def factorize(self) -> tuple[Ints, list[Any]]:
        try:
            places = {value: place for place, value in enumerate(dict.fromkeys(self._values))}
        except TypeError:
            places = None
        if places is None or self._mixes_flags_and_numbers(places):
            return np.arange(len(self), dtype=np.int32), list(self._values)
        return np.fromiter(map(places.__getitem__, self._values), np.int32, len(self)), list(places)

    def _mixes_flags_and_numbers(self, distinct: dict[Any, int]) -> bool:
        """A dict takes True for 1, and would give both the key of whichever came first."""
        if not (True in distinct or False in distinct):
            return False
        types = set(map(type, self._values))
        flags = types & {bool, np.bool_}
        return bool(flags) and any(issubclass(kind, Number) for kind in types - flags)

    def values(self) -> Sequence[Any]:
        return self._values


def cells_of_array(array: Array) -> Cells:
    if isinstance(array, np.ma.MaskedArray) or array.dtype == object:
        return ListCells(array.tolist())
    return ArrayCells(array)
