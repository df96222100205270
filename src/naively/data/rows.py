"""A user's table seen through a schema: each column as the numbers, keys or texts that it stands for."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple, NoReturn

import numpy as np

from naively.arrays import Array, Floats, Ints, Matrix
from naively.data.cell_parser import to_days, to_flag, to_number
from naively.data.cells import NUMERIC, Cells, ListCells
from naively.data.frames import Data
from naively.data.keys import key_of
from naively.data.schema import Schema
from naively.errors import CellError, CellTypeError, quoted
from naively.kernels.sparse import Sparse
from naively.kernels.threads import spans

ABSENT = -1
BLOCK_CELLS = 1 << 20


class Coded(NamedTuple):
    """Each row's position in a list of distinct keys, or -1 where the cell is missing."""

    codes: Ints
    keys: list[str]


@dataclass
class Rows:
    """Columns are asked for by their position in the schema."""

    data: Data
    schema: Schema
    sources: Ints | None = None
    """Each column's position in `data`, or `ABSENT`; None if they are in the same order."""
    allow_missing: bool = True
    numbering: range | Ints | None = None
    """The user's numbers for these rows, if they are only some of the user's."""
    unseen: dict[tuple[int, int], int] = field(default_factory=dict)
    """Rows with a value that the model does not know, by column and block. Blocks share the dict."""
    _numbers: dict[int, Floats] = field(default_factory=dict)
    _categories: dict[int, tuple[Ints, list[str | None]]] = field(default_factory=dict)

    def __len__(self) -> int:
        return self.data.length

    def take(self, rows: slice | Ints) -> "Rows":
        known = range(len(self)) if self.numbering is None else self.numbering
        if isinstance(rows, slice):
            numbering = known[rows]
        else:
            numbering = known.start + known.step * rows if isinstance(known, range) else known[rows]
        return Rows(
            self.data.take(rows), self.schema, self.sources, self.allow_missing, numbering, self.unseen
        )

    def row_number(self, row: int) -> int:
        return int(row if self.numbering is None else self.numbering[row])

    def is_absent(self, column: int) -> bool:
        return self.sources is not None and self.sources[column] == ABSENT

    def cells(self, column: int) -> Cells:
        if self.is_absent(column):
            return ListCells([None] * len(self))
        return self.data.cells(column if self.sources is None else int(self.sources[column]))

    def fetch_columns(self) -> None:
        """Take a frame's columns out of it now, since a frame may not be safe to share between threads."""
        if self.data.matrix is None:
            for column in self.schema.used.tolist():
                if not self.is_absent(column):
                    self.cells(column)

    def number(self, column: int) -> Floats:
        """One column as float64, NaN where missing. Flags are 0 and 1, dates are days since 1970."""
        if column not in self._numbers:
            self._numbers[column] = self._read_numbers(column)
        return self._numbers[column]

    def numbers(self, columns: Ints) -> Matrix:
        """Rising columns as one block of any real type, with no copy where the input is such a block."""
        matrix = self.data.matrix
        if matrix is not None and not self.schema.has_dates:
            if self.sources is None and len(columns) == self.data.width:
                return matrix
            sources = columns if self.sources is None else self.sources[columns]
            if (sources != ABSENT).all():
                return matrix.columns(sources) if isinstance(matrix, Sparse) else matrix[:, sources]
        block = np.empty((len(self), len(columns)), order="F")
        for place, column in enumerate(columns.tolist()):
            block[:, place] = self.number(column)
        return block

    def distinct(self, column: int) -> tuple[Ints, list[str | None]]:
        """Each row's position in a list of keys. A key may be repeated, and None or -1 is missing."""
        if column not in self._categories:
            codes, values = self.cells(column).factorize()
            self._categories[column] = codes, self._convert(column, codes, values, key_of)
        return self._categories[column]

    def categories(self, column: int) -> Coded:
        codes, keys = self.distinct(column)
        places = {key: place for place, key in enumerate(dict.fromkeys(k for k in keys if k is not None))}
        if len(places) < len(keys):
            recoded = np.array([-1 if key is None else places[key] for key in [*keys, None]], np.int32)
            codes = recoded.take(codes)
        return Coded(codes, list(places))

    def vet(self, columns: Ints, least: float = -np.inf, why: str = "") -> None:
        """Raise for the first cell that is infinite or below `least`, or missing where none may be.

        Kernels only notice that there is something odd; this finds it. `why` explains `least`.
        """
        x = self.numbers(columns)
        if isinstance(x, Sparse):
            x.check_indices()
            if len(entries := np.flatnonzero(self._is_bad(x.data, least))):
                row = int(np.searchsorted(x.indptr, entries[0], "right")) - 1
                self._refuse_number(row, columns[x.indices[entries[0]]], x.data[entries[0]], why)
            if least > 0 and len(short := np.flatnonzero(np.diff(x.indptr) < x.shape[1])):
                row = int(short[0])
                self._refuse_number(row, columns[x[row : row + 1].to_dense().argmin()], 0.0, why)
            return
        for part in spans(len(x), BLOCK_CELLS // max(1, len(columns))):
            if (bad := self._is_bad(x[part], least)).any():
                row, place = np.argwhere(bad)[0]
                self._refuse_number(part.start + row, columns[place], x[part][row, place], why)

    def refuse(self, row: int, column: int, value: object, fault: str, remedy: str) -> NoReturn:
        problem = f"{quoted(value)} in column {quoted(self.schema.name(column))} {fault}."
        raise CellError(problem, remedy, self.row_number(row))

    def _is_bad(self, values: Array, least: float) -> Array:
        bad: Array = np.isinf(values) if self.allow_missing else ~np.isfinite(values)
        return bad | (values < np.float64(least))

    def _refuse_number(self, row: int, column: int, value: float, why: str) -> NoReturn:
        if np.isnan(value):
            remedy = "Fill it in, or use naively.NaiveBayes, which passes over missing cells."
            self.refuse(row, column, "NaN", "is a missing value", remedy)
        if np.isinf(value):
            self.refuse(
                row, column, value, "is an infinity", "Replace it with a number, or leave the cell empty."
            )
        remedy = f"{why} Fix the cell, or {family_hint(self.schema.name(column), 'gaussian')}."
        self.refuse(row, column, f"{value:g}", "is negative" if value < 0 else "is zero", remedy)

    def _read_numbers(self, column: int) -> Floats:
        cells, spec = self.cells(column), self.schema.spec(column)
        if cells.storage in NUMERIC and (cells.storage == "date") == (spec.kind == "date"):
            return cells.floats()
        codes, values = cells.factorize()
        return np.array([*self._convert(column, codes, values, parser_for(self.schema, column)), np.nan])[
            codes
        ]

    def _convert(
        self, column: int, codes: Ints, values: list[Any], convert: Callable[[Any], Any]
    ) -> list[Any]:
        converted, faults = [], []
        for place, value in enumerate(values):
            try:
                converted.append(convert(value))
            except (TypeError, ValueError):
                converted.append(convert(None))
                faults.append(place)
        if faults and len(rows := np.flatnonzero(np.isin(codes, faults))):
            raise unreadable(self.schema, column, values[codes[rows[0]]], self.row_number(rows[0]))
        return converted


def parser_for(schema: Schema, column: int) -> Callable[[Any], float]:
    """The function that reads one cell of this column as a number."""
    spec = schema.spec(column)
    if spec.kind == "date":
        return lambda value: to_days(value, spec.date_format)
    return to_flag if spec.kind == "flag" or spec.family == "bernoulli" else to_number


def unreadable(schema: Schema, column: int, value: object, row: int) -> CellError:
    """The error for a cell that is not of its column's kind."""
    name, kind = schema.name(column), schema.spec(column).kind
    where = f"{quoted(value)} in column {quoted(name)}"
    try:
        key_of(value)
    except TypeError:
        problem = (
            f"{where} is a {type(value).__name__}, but each argument must be a string, a number or a date."
        )
        return CellTypeError(problem, f"Flatten the column, or {family_hint(name, 'ignore')}.", row)
    wanted = {"flag": "true or false", "date": "a date"}.get(kind, "a number")
    return CellError(
        f"{where} is not {wanted}.", f"Fix the cell, or {family_hint(name, 'categorical')}.", row
    )


def family_hint(name: str, family: str) -> str:
    """How to set a column's family, for users of Python and of the command line."""
    return f"train with families={{{quoted(name)}: {quoted(family)}}} (--family {quoted(f'{name}={family}')})"
