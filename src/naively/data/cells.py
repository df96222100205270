"""One column behind one interface: `cells_of` wraps a NumPy array, a list or a series.

Series are read through narwhals, which is imported late. Only factorizing strings is done each
library's own way, since that is where a mixed frame's time goes. Polars' expressions (`fill_null`,
`filter`, `str` and `dt`) run on its thread pool, which hangs in a forked child, so none is used here.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from numbers import Number
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

import numpy as np

from naively.arrays import Array, Flags, Floats, Ints
from naively.caching import cached_property
from naively.data.cell_parser import SECONDS_A_DAY, to_number
from naively.data.keys import NotGiven, is_empty
from naively.errors import DataError
from naively.kernels.codes import factorize

if TYPE_CHECKING:
    import narwhals as nw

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
    """One column, whatever container holds it."""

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
        types = set(map(type, self._values)) - {type(None), NotGiven}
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
            codes, distinct = _factorize_hashable(self._values)
        except TypeError:
            return np.arange(len(self), dtype=np.int32), list(self._values)
        if self._mixes_flags_and_numbers(distinct):
            codes, tagged = _factorize_hashable([(isinstance(v, bool | np.bool_), v) for v in self._values])
            return codes, [value for _, value in tagged]
        return codes, list(distinct)

    def _mixes_flags_and_numbers(self, distinct: dict[Any, int]) -> bool:
        """A dict takes True for 1, and would give both the key of whichever came first."""
        if not (True in distinct or False in distinct):
            return False
        types = set(map(type, self._values))
        flags = types & {bool, np.bool_}
        return bool(flags) and any(issubclass(kind, Number) for kind in types - flags)

    def values(self) -> Sequence[Any]:
        return self._values


class CategoricalCells(Cells):
    """A dictionary-encoded column: pandas' Categorical, Polars' Enum or Arrow's dictionary."""

    storage: Storage = "category"

    def __init__(self, codes: Ints, distinct: list[Any]) -> None:
        self._codes, self._distinct = codes, distinct

    def __len__(self) -> int:
        return len(self._codes)

    def take(self, rows: slice | Ints) -> Cells:
        return CategoricalCells(self._codes[rows], self._distinct)

    def factorize(self) -> tuple[Ints, list[Any]]:
        if len(self._distinct) <= len(self):
            return self._codes, self._distinct
        used, codes = np.unique(self._codes, return_inverse=True)
        return codes, [self._distinct[code] if code >= 0 else None for code in used]

    def holes(self) -> Flags:
        codes, distinct = self.factorize()
        return np.array([*map(is_empty, distinct), True])[codes]

    def values(self) -> Sequence[Any]:
        return [self._distinct[code] if code >= 0 else None for code in self._codes.tolist()]


class NullableCells(Cells):
    """Numbers or flags with nulls. Whole numbers stay whole as categories, however large."""

    def __init__(self, series: "nw.Series[Any]") -> None:
        self._series = series
        self.storage = "flag" if series.dtype.is_boolean() else "number"

    def __len__(self) -> int:
        return len(self._series)

    def take(self, rows: slice | Ints) -> Cells:
        return NullableCells(self._series[rows])

    def floats(self) -> Floats:
        import narwhals as nw

        return np.asarray(self._series.cast(nw.Float64).to_numpy(), np.float64)

    def factorize(self) -> tuple[Ints, list[Any]]:
        known, distinct = cells_of(self._series.drop_nulls().to_numpy()).factorize()
        codes = np.full(len(self), -1, np.int32)
        codes[~self._series.is_null().to_numpy()] = known
        return codes, distinct

    def values(self) -> Sequence[Any]:
        return self._series.to_list()


class StringCells(Cells):
    """A Polars series, an Arrow array, or a pandas array that is not held by Arrow."""

    storage: Storage = "string"

    def __init__(self, native: Any) -> None:
        self._library = type(native).__module__.partition(".")[0]
        # Polars takes a name such as "^a$" for a pattern.
        self._native = native.alias("") if self._library == "polars" else native

    def __len__(self) -> int:
        return len(self._native)

    def take(self, rows: slice | Ints) -> Cells:
        by_index = self._library == "pyarrow" and not isinstance(rows, slice)
        return StringCells(self._native.take(rows) if by_index else self._native[rows])

    def factorize(self) -> tuple[Ints, list[Any]]:
        if self._library == "pyarrow":
            return _arrow_codes(self._native)
        if self._library == "polars":
            return _polars_codes(self._native)
        codes, distinct = self._native.factorize()
        return codes, distinct.tolist()

    def values(self) -> Sequence[Any]:
        native = self._native
        if self._library == "pandas":
            return list(native.to_numpy(dtype=object, na_value=None))
        return list(native.to_pylist() if self._library == "pyarrow" else native.to_list())

    def holes(self) -> Flags:
        if self._library == "pandas":
            return super().holes()
        if self._library == "polars":
            # Only a string that starts within the ranges of Unicode's spaces needs a closer look.
            strings, holes = self._native, self._native.is_null().to_numpy().copy()
            maybe = ((strings < "!") | ((strings >= "\x85") & (strings < "\u3001"))) & strings.is_not_null()
            if len(rows := np.flatnonzero(maybe.to_numpy())):
                holes[rows] = CategoricalCells(*self.take(rows).factorize()).holes()
            return np.asarray(holes, bool)
        from pyarrow import compute

        return np.asarray(compute.equal(compute.utf8_trim_whitespace(self._native), "").fill_null(True), bool)


def _factorize_hashable(values: Sequence[Any]) -> tuple[Ints, dict[Any, int]]:
    places = {value: place for place, value in enumerate(dict.fromkeys(values))}
    return np.fromiter(map(places.__getitem__, values), np.int32, len(values)), places


def cells_of(column: Any) -> Cells:
    """One column, from an array, a list or a series of any frame library."""
    if isinstance(column, Cells):
        return column
    if isinstance(column, np.ndarray):
        objects = isinstance(column, np.ma.MaskedArray) or column.dtype == object
        return ListCells(column.tolist()) if objects else ArrayCells(column)
    if isinstance(column, list | tuple):
        return ListCells(column)
    if isinstance(column, Mapping):
        raise DataError(
            "A column or the labels are a dict, whose keys could be rows or columns.\n"
            'Pass a list; from pandas, the frame itself or to_dict("list").'
        )
    library = type(column).__module__.partition(".")[0]
    if library in ("pandas", "polars") and type(column).__name__ == "Series":
        return _of_series(column)
    import narwhals as nw

    if library == "pyarrow" and not hasattr(column, "chunks"):
        import pyarrow

        column = pyarrow.chunked_array([column])
    elif library == "pandas" and not nw.dependencies.is_into_series(column):
        import pandas

        column = pandas.Series(column)
    if nw.dependencies.is_into_series(column):
        return _of_series(column.to_native() if isinstance(column, nw.Series) else column)
    return cells_of(np.asarray(column) if hasattr(column, "__array__") else list(column))


def _of_series(native: Any) -> Cells:
    if isinstance(getattr(native, "dtype", None), np.dtype):
        return cells_of(native.to_numpy())
    if hasattr(getattr(native, "array", None), "codes"):
        return CategoricalCells(native.array.codes, native.array.categories.tolist())
    if type(native).__module__.startswith("polars") and (cells := _common_polars_cells(native)) is not None:
        return cells
    import narwhals as nw

    series = nw.from_native(native, series_only=True).alias("")
    dtype = series.dtype
    if dtype == nw.String:
        return StringCells(_arrow_or_native(series))
    if dtype in (nw.Categorical, nw.Enum):
        return _of_categorical(series)
    if dtype == nw.Datetime and getattr(dtype, "time_zone", None):
        series = series.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
    if dtype.is_integer() or dtype.is_float() or dtype == nw.Boolean:
        return NullableCells(series) if series.null_count() else cells_of(series.to_numpy())
    if dtype in (nw.Date, nw.Datetime, nw.Duration):
        return cells_of(series.to_numpy())
    return ListCells(series.to_list())


def _common_polars_cells(series: Any) -> Cells | None:
    """The types that every batch of a large file has, taken the short way. Times come out in UTC."""
    import polars as pl

    dtype = series.dtype
    if dtype == pl.String:
        return StringCells(series)
    if isinstance(dtype, pl.Enum):
        distinct, codes = dtype.categories.to_list(), _enum_codes(series)
        if series.null_count():
            distinct, codes = [*distinct, None], np.where(codes < 0, np.int32(len(distinct)), codes)
        return CategoricalCells(codes, distinct)
    if str(dtype).endswith("Int128"):
        # NumPy has no such integers.
        return ListCells(series.to_list())
    return cells_of(series.to_numpy()) if dtype in (pl.Float64, pl.Datetime) else None


def _enum_codes(series: Any) -> Ints:
    """The int32 codes of a Polars enum, with -1 for null, which NumPy is handed as NaN."""
    # Polars' `fill_null` would be quicker, but hangs in a forked child.
    codes = series.to_physical().to_numpy()
    return np.asarray(np.fmax(codes, -1) if series.null_count() else codes).astype(np.int32)


def _arrow_or_native(series: "nw.Series[Any]") -> Any:
    native = series.to_native()
    held = getattr(native, "array", None)
    if held is None:
        return native
    return held.__arrow_array__() if str(getattr(held.dtype, "storage", "")).startswith("pyarrow") else held


def _of_categorical(series: "nw.Series[Any]") -> Cells:
    import narwhals as nw

    if series.implementation.is_polars():
        return CategoricalCells(*StringCells(series.cast(nw.String).to_native()).factorize())
    return CategoricalCells(*_arrow_codes(series.to_arrow()))


def _arrow_codes(array: Any) -> tuple[Ints, list[Any]]:
    coded = array if hasattr(array.type, "index_type") else array.dictionary_encode()
    coded = coded.combine_chunks() if hasattr(coded, "chunks") else coded
    indices = coded.indices.cast("int32")
    return (indices.fill_null(-1) if indices.null_count else indices).to_numpy(), coded.dictionary.to_pylist()


def _polars_codes(series: Any) -> tuple[Ints, list[Any]]:
    import polars as pl

    # An enum has codes of its own; those of a plain Categorical are shared by the whole process.
    # Most columns show all their values early, which saves a pass to find them.
    distinct = series.head(4096).drop_nulls().unique(maintain_order=True)
    coded = series.cast(pl.Enum(distinct), strict=False)
    codes, values = _enum_codes(coded), distinct.to_list()
    if coded.null_count() > series.null_count():
        late = np.flatnonzero((codes < 0) & ~series.is_null().to_numpy())
        rest = series[late]
        more = rest.unique(maintain_order=True)
        codes[late] = _enum_codes(rest.cast(pl.Enum(more))) + len(values)
        values += more.to_list()
    return codes, values
