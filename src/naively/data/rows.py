"""A table aligned with a schema: `match` finds the columns, and `Rows` converts and validates them.

`Row` is the fast path for a single dict or string.
"""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from itertools import repeat
from typing import Any, NamedTuple, NoReturn

import numpy as np

from naively.arrays import Array, Flags, Floats, Ints, Matrix
from naively.data.cell_parser import ISO, is_ambiguous, to_days, to_flag, to_number
from naively.data.cells import NUMERIC, Cells, ListCells
from naively.data.frames import Data, as_data
from naively.data.keys import NOT_GIVEN, key_of, listed, nearest
from naively.data.schema import Schema
from naively.errors import CellError, CellTypeError, DataError, quoted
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
    """A table's columns as numbers or category codes, asked for by their position in the schema."""

    data: Data
    schema: Schema
    sources: Ints | None = None
    """Each column's position in `data`, or `ABSENT`; None if they are in the same order."""
    allow_missing: bool = True
    numbering: range | Ints | None = None
    """Each row's position in the user's input, for error messages, if these are a subset."""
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

    def repeat(self, rows: Ints) -> "Rows":
        """`take` for rows that come several times, whose cells are still parsed only once."""
        taken = self.take(rows)
        for column in self.schema.used.tolist() if self.data.matrix is None else ():
            if (family := self.schema.spec(column).family) == "categorical":
                codes, keys = self.distinct(column)
                taken._categories[column] = codes[rows], keys
            elif family != "text":
                taken._numbers[column] = self.number(column)[rows]
        return taken

    def row_number(self, row: int) -> int:
        return int(row if self.numbering is None else self.numbering[row])

    def is_absent(self, column: int) -> bool:
        return self.sources is not None and self.sources[column] == ABSENT

    def cells(self, column: int) -> Cells:
        if self.is_absent(column):
            return ListCells([NOT_GIVEN] * len(self))
        return self.data.cells(column if self.sources is None else int(self.sources[column]))

    def left_out(self, column: int) -> Flags:
        """Which rows do not give this column at all, as against giving it blank."""
        if self.is_absent(column) or not isinstance(cells := self.cells(column), ListCells):
            return np.full(len(self), self.is_absent(column))
        return np.array([value is NOT_GIVEN for value in cells.values()], bool)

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
        """Sorted columns as one block of any real type, with no copy where the input is such a block."""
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

        Kernels only report that some cell is invalid; this finds it. `why` explains `least`.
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


class Row:
    """One dict or string, read without building a table. `values` has one cell a schema column."""

    def __init__(self, row: Any, schema: Schema) -> None:
        self.schema = schema
        self.values: list[Any]
        if isinstance(row, str) and schema.is_text:
            self.values = [row]
        elif type(row) is dict and [*row] == schema.names:
            self.values = [*row.values()]
        elif isinstance(row, Mapping) and _needs_no_matching(row, schema):
            self.values = list(map(row.get, schema.names, repeat(NOT_GIVEN)))
        else:
            if len(getattr(row, "shape", ())) > 1 or (row is None and not schema.is_text):
                raise DataError(
                    "This is not one row. Pass a dict or a string, or use predict_proba for a table."
                )
            rows = match([row.to_dict() if hasattr(row, "to_dict") else row], schema)
            self.values = [rows.cells(column).values()[0] for column in range(len(schema))]

    def number(self, column: int) -> float:
        value = self.values[column]
        if type(value) in (float, int) and self.schema.spec(column).kind != "date" and -1e308 < value < 1e308:
            return float(value)
        try:
            return parser_for(self.schema, column)(value)
        except (TypeError, ValueError):
            raise unreadable(self.schema, column, value, 0) from None

    def numbers(self, columns: Ints) -> Floats:
        return np.array([self.floats(columns.tolist())])

    def floats(self, columns: list[int]) -> list[float]:
        """`number` of each column, at once where all are plain numbers."""
        if not self.schema.has_dates:
            cells = self.values
            try:
                plain = [cell * 1.0 for j in columns if type(cell := cells[j]) is int or type(cell) is float]
                if len(plain) == len(columns):
                    return plain
            except OverflowError:
                pass
        return [*map(self.number, columns)]

    def key(self, column: int) -> str | None:
        try:
            return key_of(self.values[column])
        except TypeError:
            raise unreadable(self.schema, column, self.values[column], 0) from None

    def rows(self) -> Rows:
        """The row as a table."""
        return Rows(Data(1, len(self.values), lambda column: ListCells([self.values[column]])), self.schema)

    def vet(self, columns: Ints, least: float = -np.inf, why: str = "") -> None:
        self.rows().vet(columns, least, why)


def _needs_no_matching(row: Mapping[Any, Any], schema: Schema) -> bool:
    known = schema.positions.keys()
    return known <= row.keys() or row.keys() <= known


def match(x: Any, schema: Schema, allow_absent: bool = False) -> Rows:
    """Align X with a schema: by name where both have names, otherwise by position. Extras are ignored."""
    if isinstance(x, Rows) and x.schema is schema:
        return x
    data = as_data(x.data if isinstance(x, Rows) else x)
    if data.names is not None and data.names == schema.given_names:
        return Rows(data, schema)
    if data.is_text and not schema.is_text:
        only = schema.used
        if len(data) and not (len(only) == 1 and schema.spec(only[0]).kind in ("text", "category")):
            raise DataError(
                f"X is a flat list of strings, but the model reads the columns {listed(schema.names)}.\n"
                "Pass a frame, a list of dicts or a list of rows; for one row, [row]."
            )
        return Rows(data, schema, np.where(np.isin(np.arange(len(schema)), only), 0, ABSENT))
    if (sources := _by_number(data, schema)) is not None:
        return Rows(data, schema, sources)
    if data.names is not None:
        sources = sources_of(data.names, schema)
        by_position = schema.given_names is None and (sources == ABSENT).all() and not data.from_dicts
        if not by_position:
            _check_absent(data.names, schema, sources, data.from_dicts, allow_absent)
            return Rows(data, schema, sources)
    if data.width != len(schema):
        raise DataError(
            f"X has {data.width} features, but NaiveBayes is expecting {len(schema)} features as input.\n"
            f"Pass these columns, in this order: {listed(schema.names)}."
        )
    return Rows(data, schema)


def _by_number(data: Data, schema: Schema) -> Ints | None:
    """A frame's columns 0, 1, 2 count as unnamed, unless the other side has those in another order."""
    if data.numbered and schema.given_names is not None:
        wanted, names = schema.given_names, list(map(str, range(data.width)))
    elif data.names is not None and schema.given_names is None and len(schema) <= data.width:
        wanted, names = list(map(str, range(len(schema)))), data.names
    else:
        return None
    places = {name: place for place, name in enumerate(names)}
    return np.array([places[name] for name in wanted]) if places.keys() >= set(wanted) else None


def sources_of(names: list[str], schema: Schema) -> Ints:
    """For each of the schema's columns, its position among `names`, or `ABSENT`."""
    sources = np.full(len(schema), ABSENT)
    loose: dict[int, list[int]] = {}
    for place, name in enumerate(names):
        if name in schema.positions:
            sources[schema.positions[name]] = place
        elif (column := schema.find(name)) is not None:
            loose.setdefault(column, []).append(place)
    for column, places in loose.items():
        if sources[column] == ABSENT:
            if len(places) > 1:
                raise DataError(
                    f"The columns {listed(names[place] for place in places)} could each be the model's "
                    f"{quoted(schema.name(column))}. Give one of them exactly that name."
                )
            sources[column] = places[0]
    return sources


def _check_absent(names: list[str], schema: Schema, sources: Ints, from_dicts: bool, allowed: bool) -> None:
    absent = [schema.name(column) for column in schema.used[sources[schema.used] == ABSENT]]
    if not absent:
        return
    matched = set(sources.tolist())
    spare = [name for place, name in enumerate(names) if place not in matched]
    misspelt = _misspelt(absent, spare)
    nothing_found = bool(spare) and len(absent) == len(schema.used)
    if not nothing_found and (allowed or (from_dicts and not misspelt)):
        return
    remedy = "Add it (its cells may be empty), or on the command line pass --allow-missing-columns."
    raise DataError(
        f"The data lacks the model's column{'s' * (len(absent) > 1)} {listed(absent)}.\n"
        + (
            misspelt
            or (f"It has {listed(names)}. Check that it is the right data." if nothing_found else remedy)
        )
    )


def _misspelt(absent: Collection[str], spare: Collection[str]) -> str | None:
    for name in list(absent)[:20]:
        if (close := nearest(name, spare)) is not None:
            return f"If {quoted(close)} is meant to be {quoted(name)}, rename it."
    return None


def parser_for(schema: Schema, column: int) -> Callable[[Any], float]:
    """The function that reads one cell of this column as a number."""
    spec = schema.spec(column)
    if spec.kind == "date":
        return lambda value: to_days(value, spec.date_format or ISO)
    if spec.kind == "flag" or spec.family == "bernoulli":
        return to_flag
    return lambda value: to_number(value, schema.decimal)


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
    if kind == "number" and is_ambiguous(str(value).strip(), schema.decimal):
        problem = f"{where} could be a fraction or a number in the thousands."
        return CellError(problem, "Write it without a separator, or with more decimals.", row)
    wanted = {"flag": "true or false", "date": "a date"}.get(kind, "a number")
    return CellError(
        f"{where} is not {wanted}.", f"Fix the cell, or {family_hint(name, 'categorical')}.", row
    )


def family_hint(name: str, family: str) -> str:
    """How to set a column's family, for users of Python and of the command line."""
    return f"train with families={{{quoted(name)}: {quoted(family)}}} (--family {quoted(f'{name}={family}')})"
