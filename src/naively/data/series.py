"""Columns of pandas, Polars, Arrow and other frames, through narwhals.

Only finding a column's distinct strings is done each library's own way, since that is where a
mixed frame's time goes.
"""

from collections.abc import Sequence
from typing import Any

import narwhals as nw
import numpy as np

from naively.arrays import Flags, Floats, Ints
from naively.data.cells import Cells, ListCells, Storage, cells_of_array
from naively.data.keys import is_empty


def cells_of_series(native: Any) -> Cells:
    if isinstance(getattr(native, "dtype", None), np.dtype):
        return cells_of_array(native.to_numpy())
    if type(native).__module__.startswith("polars") and (cells := _common_polars_cells(native)) is not None:
        return cells
    series = nw.from_native(native, series_only=True).alias("")
    dtype = series.dtype
    if dtype == nw.String:
        return _Strings(_arrow_or_native(series))
    if dtype in (nw.Categorical, nw.Enum):
        return _declared(series)
    if dtype == nw.Datetime and getattr(dtype, "time_zone", None):
        series = series.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
    if dtype.is_integer() or dtype.is_float() or dtype == nw.Boolean:
        return _Nullable(series) if series.null_count() else cells_of_array(series.to_numpy())
    if dtype in (nw.Date, nw.Datetime, nw.Duration):
        return cells_of_array(series.to_numpy())
    return ListCells(series.to_list())


def _common_polars_cells(series: Any) -> Cells | None:
    """The two types that every batch of a large file has, taken the short way."""
    import polars as pl

    dtype = series.dtype
    if isinstance(dtype, pl.Enum):
        distinct, codes = dtype.categories.to_list(), series.to_physical()
        if codes.null_count():
            # The type of an enum's codes always has room for one more.
            distinct, codes = [*distinct, None], codes.fill_null(len(distinct))
        return _Coded(codes.to_numpy().astype(np.int32), distinct)
    return cells_of_array(series.to_numpy()) if dtype == pl.Float64 else None


def _arrow_or_native(series: nw.Series[Any]) -> Any:
    native = series.to_native()
    held = getattr(native, "array", None)
    if held is None:
        return native
    return held.__arrow_array__() if str(getattr(held.dtype, "storage", "")).startswith("pyarrow") else held


def _declared(series: nw.Series[Any]) -> Cells:
    native = series.to_native()
    if hasattr(getattr(native, "array", None), "codes"):
        return _Coded(native.array.codes, native.array.categories.tolist())
    if series.implementation.is_polars():
        return _Coded(*_Strings(series.cast(nw.String).to_native()).factorize())
    return _Coded(*_arrow_codes(series.to_arrow()))


def _arrow_codes(array: Any) -> tuple[Ints, list[Any]]:
    coded = array if hasattr(array.type, "index_type") else array.dictionary_encode()
    coded = coded.combine_chunks() if hasattr(coded, "chunks") else coded
    indices = coded.indices.cast("int32")
    return (indices.fill_null(-1) if indices.null_count else indices).to_numpy(), coded.dictionary.to_pylist()


class _Coded(Cells):
    storage: Storage = "category"

    def __init__(self, codes: Ints, distinct: list[Any]) -> None:
        self._codes, self._distinct = codes, distinct

    def __len__(self) -> int:
        return len(self._codes)

    def take(self, rows: slice | Ints) -> Cells:
        return _Coded(self._codes[rows], self._distinct)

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


class _Nullable(Cells):
    """Numbers or flags with nulls. Whole numbers stay whole as categories, however large."""

    def __init__(self, series: nw.Series[Any]) -> None:
        self._series = series
        self.storage = "flag" if series.dtype == nw.Boolean else "number"

    def __len__(self) -> int:
        return len(self._series)

    def take(self, rows: slice | Ints) -> Cells:
        return _Nullable(self._series[rows])

    def floats(self) -> Floats:
        return np.asarray(self._series.cast(nw.Float64).to_numpy(), np.float64)

    def factorize(self) -> tuple[Ints, list[Any]]:
        known, distinct = cells_of_array(self._series.drop_nulls().to_numpy()).factorize()
        codes = np.full(len(self), -1, np.int32)
        codes[~self._series.is_null().to_numpy()] = known
        return codes, distinct

    def values(self) -> Sequence[Any]:
        return self._series.to_list()


class _Strings(Cells):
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
        return _Strings(self._native.take(rows) if by_index else self._native[rows])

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
        series = nw.from_native(self._native, series_only=True)
        return np.asarray((series.fill_null("").str.strip_chars() == "").to_numpy(), bool)


def _polars_codes(series: Any) -> tuple[Ints, list[Any]]:
    import polars as pl

    # An enum has codes of its own; those of a plain Categorical are shared by the whole process.
    # Most columns show all their values early, which saves a pass to find them.
    distinct = series.head(4096).drop_nulls().unique()
    coded = series.cast(pl.Enum(distinct), strict=False)
    if coded.null_count() > series.null_count():
        late = coded.is_null() & series.is_not_null()
        more = series.filter(late).unique()
        codes = coded.to_physical().cast(pl.Int32).fill_null(-1).to_numpy(writable=True)
        late_codes = series.filter(late).cast(pl.Enum(more)).to_physical().cast(pl.Int32).to_numpy()
        codes[late.to_numpy()] = late_codes + len(distinct)
        return codes, distinct.to_list() + more.to_list()
    return coded.to_physical().cast(pl.Int32).fill_null(-1).to_numpy(), distinct.to_list()
