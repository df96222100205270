"""The first step of `fit` and `predict`: `as_data` turns any X into one kind of table.

Each column is then read by `cells.cells_of`, and `rows.match` applies a schema to the result.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from naively.arrays import Array, Ints, Matrix, is_sparse
from naively.data.cells import ArrayCells, Cells, ListCells, cells_of
from naively.data.keys import NOT_GIVEN, is_missing, listed
from naively.errors import DataError
from naively.kernels.sparse import Sparse

_FLOAT = np.dtype(np.float64)
_FORMS = "Pass a frame, an array, a sparse matrix, a list of rows, a list of dicts or a list of strings."


@dataclass
class Data:
    """A table whose columns are fetched when first needed, so that unused ones cost nothing."""

    length: int
    width: int
    fetch: Callable[[int], Cells]
    names: list[str] | None = None
    matrix: Matrix | None = None
    """The whole table, if it is one array of numbers or a sparse matrix."""
    is_text: bool = False
    """A one-dimensional input of strings."""
    from_dicts: bool = False
    """A name that no row has is then a missing cell, not a missing column."""
    numbered: bool = False
    """A frame whose columns are called 0, 1, 2 and so on, as when it was made from an array."""
    fetched: dict[int, Cells] = field(default_factory=dict)

    def __len__(self) -> int:
        return self.length

    def cells(self, column: int) -> Cells:
        if column not in self.fetched:
            self.fetched[column] = self.fetch(column)
        return self.fetched[column]

    def take(self, rows: slice | Ints) -> "Data":
        if self.matrix is not None:
            return _of_matrix(self.matrix[rows], self.names)
        length = len(range(self.length)[rows] if isinstance(rows, slice) else rows)
        return Data(
            length,
            self.width,
            lambda j: self.cells(j).take(rows),
            self.names,
            None,
            self.is_text,
            self.from_dicts,
        )


def as_data(x: Any) -> Data:
    """Wrap an array, a sparse matrix, a frame, a dict of columns, or a list of rows, dicts or texts."""
    if isinstance(x, Data):
        return x
    if isinstance(x, np.ndarray):
        return _of_array(x)
    if isinstance(x, Sparse):
        return _of_matrix(x)
    if is_sparse(x):
        if x.ndim != 2:
            raise DataError("A sparse input needs two dimensions. Reshape your data with X.reshape(1, -1).")
        _refuse_complex(x.dtype)
        return _of_matrix(Sparse.of(x))
    if isinstance(x, str | bytes):
        raise DataError("X is a single string. Pass a list of strings, [text], or use predict_one(text).")
    if isinstance(x, Mapping):
        return _of_columns(x)
    if not isinstance(x, list | tuple):
        if (data := _of_frame(x)) is not None:
            data.numbered = data.names is None and not data.is_text
            return data
        if hasattr(x, "__array__"):
            return _of_array(np.asarray(x))
        if not isinstance(x, Iterable) or isinstance(x, set | frozenset):
            raise DataError(f"X is of type {type(x).__name__}, which holds no rows. {_FORMS}")
        x = list(x)
    return _of_list(x)


def _refuse_complex(dtype: Any) -> None:
    if getattr(dtype, "kind", "") == "c":
        raise DataError("Complex data not supported. Pass the real and imaginary parts as two columns.")


def _of_matrix(matrix: Matrix, names: list[str] | None = None) -> Data:
    def fetch(column: int) -> Cells:
        if isinstance(matrix, Sparse):
            return ArrayCells(matrix.columns(np.array([column])).to_dense()[:, 0])
        return ArrayCells(matrix[:, column])

    return Data(matrix.shape[0], matrix.shape[1], fetch, names, matrix)


def _of_array(array: Array) -> Data:
    if type(array) is np.ndarray and array.ndim == 2 and array.dtype == _FLOAT:
        return _of_matrix(array)
    _refuse_complex(array.dtype)
    if array.dtype.names and array.ndim == 1:
        return _of_columns({name: array[name] for name in array.dtype.names})
    if array.ndim == 1:
        return _of_list(array.tolist()) if array.dtype.kind in "OUST" else _refuse_flat(len(array))
    if array.ndim != 2:
        raise DataError(
            f"X has {array.ndim} dimensions. Reshape your data to one row a case, one column a value."
        )
    if not isinstance(array, np.ma.MaskedArray):
        array = np.asarray(array)
        if array.dtype.kind in "iuf":
            usable = array.dtype.isnative and (array.dtype.kind != "f" or array.itemsize in (4, 8))
            return _of_matrix(array if usable else array.astype(np.float64))
    return Data(*array.shape, fetch=lambda column: cells_of(array[:, column]))  # type: ignore[misc]


def _refuse_flat(length: int) -> Data:
    if not length:
        return _of_list([])
    raise DataError(
        f"X is a flat list of {length} values that are not all text, so it could be one row or one column.\n"
        "Reshape your data with X.reshape(-1, 1) for one column, or X.reshape(1, -1) for one row."
    )


def _of_texts(cells: Cells) -> Data:
    return Data(len(cells), 1, lambda _: cells, is_text=True)


def _of_list(rows: Sequence[Any]) -> Data:
    first = next((row for row in rows if not is_missing(row)), "")
    if isinstance(first, str | bytes):
        return _of_texts(ListCells(rows))
    if isinstance(first, Mapping):
        return _of_dicts(rows)
    if not hasattr(first, "__len__"):
        return _refuse_flat(len(rows))
    if hasattr(first, "iloc") and first.ndim == 1 and any(isinstance(name, str) for name in first.index):
        return _of_dicts([dict(row.items()) if hasattr(row, "iloc") else row for row in rows])
    for number, row in enumerate(rows):
        if isinstance(row, str | Mapping) or not hasattr(row, "__len__") or len(row) != len(first):
            raise DataError(
                f"Row {number} (counted from 0) is not a row of {len(first)} values, as the first is.\n"
                'Put None where a value is missing. Your own tokens go in a column: [{"text": tokens}, ...].'
            )
    columns = list(zip(*rows, strict=True))
    names = list(first._fields) if hasattr(first, "_fields") else None
    return Data(len(rows), len(first), lambda column: ListCells(columns[column]), names)


def _of_dicts(rows: Sequence[Any]) -> Data:
    for number, row in enumerate(rows):
        if not isinstance(row, Mapping):
            raise DataError(f"Row {number} (counted from 0) is not a dict, as the first is. {_FORMS}")
    keys = list({key: None for row in rows for key in row})

    def fetch(column: int) -> Cells:
        return ListCells([row.get(keys[column], NOT_GIVEN) for row in rows])

    return Data(len(rows), len(keys), fetch, _distinct_names(keys), from_dicts=True)


def _of_columns(columns: Mapping[Any, Any]) -> Data:
    if any(isinstance(column, str) or not hasattr(column, "__len__") for column in columns.values()):
        return _of_dicts([columns])
    cells = [cells_of(column) for column in columns.values()]
    if len(lengths := {len(column) for column in cells}) > 1:
        raise DataError(
            f"The columns have different lengths: {sorted(lengths)}. Put None where a value is missing."
        )
    return Data(lengths.pop() if cells else 1, len(cells), cells.__getitem__, _distinct_names(list(columns)))


def _of_frame(x: Any) -> Data | None:
    library = type(x).__module__.partition(".")[0]
    if library == "polars" and type(x).__name__ == "DataFrame":
        # The command line reads nothing else, and so is spared the import below.
        return Data(len(x), x.width, lambda column: cells_of(x.to_series(column)), x.columns or None)
    import narwhals as nw

    if library == "pyarrow" and hasattr(x, "schema") and not nw.dependencies.is_pyarrow_table(x):
        import pyarrow

        x = pyarrow.table(x)
    if nw.dependencies.is_into_series(x) or (library == "pyarrow" and not hasattr(x, "schema")):
        cells = cells_of(x)
        if cells.storage == "string" or (len(cells) and isinstance(cells.take(slice(1)).values()[0], list)):
            return _of_texts(cells)
        return _of_list(cells.values())
    if not nw.dependencies.is_into_dataframe(x):
        if isinstance(nw.from_native(x, pass_through=True), nw.LazyFrame):
            raise DataError(
                "X is a lazy frame. Collect it first, or use naively.distributed for Dask and Spark."
            )
        return None
    keys = list(x.column_names if library == "pyarrow" else x.columns)
    names = None if keys == list(range(len(keys))) else _distinct_names(keys)
    if library == "pandas":
        dtypes = set(x.dtypes.tolist())
        for dtype in dtypes:
            _refuse_complex(dtype)
        if len(dtypes) == 1 and isinstance(dtype, np.dtype) and dtype.kind in "iuf" and dtype.itemsize >= 4:
            return _of_matrix(x.to_numpy(), names)
        if dtypes and all(getattr(dtype, "fill_value", None) == 0 for dtype in dtypes):
            return _of_matrix(Sparse.of(x.sparse.to_coo()), names)
    if library == "pandas" and x.columns.nlevels == 1:
        return Data(len(x), len(keys), lambda column: cells_of(x[keys[column]]), names)
    frame = nw.from_native(x, eager_only=True)
    return Data(
        len(frame), len(keys), lambda column: cells_of(frame.get_column(keys[column]).to_native()), names
    )


def _distinct_names(keys: list[Any]) -> list[str]:
    names = [str(key) for key in keys]
    if len(set(names)) < len(names):
        repeated = [name for name, count in Counter(names).items() if count > 1]
        raise DataError(f"More than one column is called {listed(repeated)}. Give each its own name.")
    return names
