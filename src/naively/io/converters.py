"""Convert a whole column of cells to values: in bulk where they are plain, and else by the cell parser."""

import math
import unicodedata
from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

import polars as pl

from naively.data.cell_parser import FLAGS, ISO, MISSING_MARKS, looks_numeric, marked_numbers, parse_number
from naively.io.dates import parse_or_iso

Type: TypeAlias = Literal["integer", "number", "flag", "date", "datetime", "string", "nominal", "stored"]

# Fixed-width exports pad with NUL, and joined files keep their byte-order marks.
_PADDING = " \t\n\r\x0b\x0c\0\xa0\u2009\u202f\u3000\ufeff"
_FEW_VALUES = 1000


@dataclass(frozen=True)
class Parsing:
    """A column's physical type and notation. A "stored" column keeps the type that its file gave it."""

    type: Type
    # Cells that are missing, beside empty ones. None is the wide list that numbers, dates and flags get.
    missing: Sequence[str] | None = None
    decimal: str | None = None
    decimal_is_given: bool = False
    per_cent: bool = False
    date_format: str | None = None
    categories: Sequence[str] = ()
    # The strings that a model has learned.
    known: Container[str] = ()
    # Whether a string's surrounding spaces are part of it.
    verbatim: bool = False
    # Whether every cell seen so far is a number as a program would write it.
    plain: bool = False


def trimmed(column: pl.Series) -> pl.Series:
    return column.str.strip_chars(_PADDING)


def as_enum(texts: pl.Series) -> pl.Series:
    return texts.cast(pl.Enum(list({text: None for text in texts.to_list() if text is not None})))


def without_missing(texts: pl.Series, missing: Sequence[str] | None) -> pl.Series:
    absent = (
        texts.str.to_lowercase().is_in(list(MISSING_MARKS))
        if missing is None
        else texts.is_in(["", *missing])
    )
    return texts.set(absent.fill_null(False), None) if absent.any() else texts


def convert(column: pl.Series, parsing: Parsing, coded: bool = False) -> tuple[pl.Series, pl.Series | None]:
    """The column's values, and a mask of the cells that do not fit its type, if there are any.

    With `coded`, only an enum's distinct values are converted, and strings stay an enum.
    """
    values, bad = _converted(column, parsing, coded)
    if parsing.missing and values.dtype.is_numeric() and (marks := marked_numbers(parsing.missing)):
        values = values.set(values.cast(pl.Float64).is_in(marks).fill_null(False), None)
    elif parsing.missing and parsing.type == "stored" and values.dtype in (pl.Categorical, pl.Enum):
        values = values.set(values.cast(pl.String).is_in(list(parsing.missing)).fill_null(False), None)
    return values, bad


def _converted(column: pl.Series, parsing: Parsing, coded: bool) -> tuple[pl.Series, pl.Series | None]:
    if (stored := _from_stored(column, parsing)) is not None:
        return stored, None
    if coded and isinstance(column.dtype, pl.Enum):
        if parsing.type == "string" and not _changes(column.dtype.categories.to_list(), parsing):
            return column, None
        values, bad = convert(column.dtype.categories.alias(column.name), parsing)
        codes = column.to_physical()
        values = as_enum(values) if values.dtype == pl.String else values
        bad = None if bad is None else bad.gather(codes).fill_null(False)
        return values.gather(codes), bad if bad is not None and bad.any() else None
    if column.dtype.is_temporal() and parsing.type != "string":
        parsing = Parsing(parsing.type, date_format=ISO)
    column = column.cast(pl.String)
    if parsing.type == "string":
        return _strings(column, parsing), None
    if parsing.type == "number" and parsing.decimal != "," and not parsing.missing:
        return _mostly_plain_numbers(column, parsing)
    if parsing.type == "integer":
        values = column.cast(pl.Int64, strict=False)
        if not parsing.missing and values.null_count() == column.null_count():
            return values, None
    texts = without_missing(trimmed(column), parsing.missing)
    values = _values(texts, parsing)
    if values.null_count() == texts.null_count():
        return _without_nan(values), None
    return _without_nan(values), values.is_null() & texts.is_not_null()


def _strings(column: pl.Series, parsing: Parsing) -> pl.Series:
    """Trimmed, with null for the markers of missing values."""
    distinct = column.unique().drop_nulls()
    if len(distinct) > _FEW_VALUES:
        return without_missing(column if parsing.verbatim else trimmed(column), parsing.missing or ())
    # Most columns need no change, which their few distinct values show sooner than their many cells.
    changes = _changes(distinct.to_list(), parsing)
    return column.replace(changes) if changes else column


def _changes(values: Sequence[str], parsing: Parsing) -> dict[str, str | None]:
    """The strings that are not read as written, and what each becomes."""
    markers, changes = {"", *(parsing.missing or ())}, dict[str, str | None]()
    for value in values:
        tidy = value if parsing.verbatim else value.strip(_PADDING)
        # macOS writes accents apart from their letters, which would make one class two.
        tidy = tidy if parsing.verbatim or tidy in parsing.known else unicodedata.normalize("NFC", tidy)
        if tidy in markers or tidy != value:
            changes[value] = None if tidy in markers else tidy
    return changes


def _from_stored(column: pl.Series, parsing: Parsing) -> pl.Series | None:
    dtype = column.dtype
    if parsing.type == "stored" or (parsing.type == "flag" and dtype == pl.Boolean):
        return column
    if parsing.type == "number" and (dtype.is_numeric() or dtype == pl.Boolean) and not parsing.missing:
        return _without_nan(column.cast(pl.Float64))
    if parsing.type == "datetime" and dtype in (pl.Date, pl.Datetime):
        return column.cast(pl.Datetime("us"))
    return None


def _without_nan(values: pl.Series) -> pl.Series:
    return values.fill_nan(None) if values.dtype == pl.Float64 and math.isnan(values.sum()) else values


def _mostly_plain_numbers(column: pl.Series, parsing: Parsing) -> tuple[pl.Series, pl.Series | None]:
    """Cast the whole column, and trim and parse only the cells that the cast refuses."""
    values = column.cast(pl.Float64, strict=False)
    if values.null_count() > column.null_count():
        column = trimmed(column)
        values = column.cast(pl.Float64, strict=False)
        rows = (values.is_null() & column.is_not_null()).arg_true()
        texts = without_missing(column.gather(rows), parsing.missing)
        if texts.count():
            others = _values(texts, parsing)
            values = values.scatter(rows, others)
            if len(bad := rows.filter(others.is_null() & texts.is_not_null())):
                return _without_nan(values), pl.repeat(False, len(column), eager=True).scatter(bad, True)
    return _without_nan(values), None


def _values(texts: pl.Series, parsing: Parsing) -> pl.Series:
    if parsing.type == "integer":
        return texts.cast(pl.Int64, strict=False)
    if parsing.type == "number":
        return parse_numbers(texts, parsing.decimal, parsing.decimal_is_given)
    if parsing.type == "flag":
        flags = _by_distinct(texts, lambda text: FLAGS.get(text.lower(), parse_number(text)))
        return flags.replace_strict({0.0: False, 1.0: True}, default=None, return_dtype=pl.Boolean)
    if parsing.type == "nominal":
        return texts.cast(pl.Enum(parsing.categories), strict=False)
    dates = parse_or_iso(texts, parsing.date_format or ISO)
    return dates.cast(pl.Date) if parsing.type == "date" else dates


def parse_numbers(texts: pl.Series, decimal: str | None, strict: bool = False) -> pl.Series:
    """`parse_number` for a column of trimmed cells, with null for a cell that is no number."""
    plain = texts
    if decimal == ",":
        plain = texts.set(texts.str.contains(".", literal=True).fill_null(False), None).str.replace(",", ".")
    numbers = plain.cast(pl.Float64, strict=False)
    rows = (numbers.is_null() & texts.is_not_null()).arg_true()
    if rows.is_empty():
        return numbers
    return numbers.scatter(rows, _by_distinct(texts.gather(rows), lambda t: parse_number(t, decimal, strict)))


def _by_distinct(texts: pl.Series, parse: Callable[[str], float | None]) -> pl.Series:
    distinct = texts.drop_nulls().unique()
    values = pl.Series([parse(text) for text in distinct.to_list()], dtype=pl.Float64)
    return texts.replace_strict(distinct, values, default=None, return_dtype=pl.Float64)


def misfit(cell: str, parsing: Parsing) -> str:
    """What is wrong with a cell that `convert` refused."""
    if parsing.type in ("date", "datetime"):
        return f"is not a date like {parsing.date_format or ISO} (--date-format)"
    if parsing.type == "flag":
        return "is neither true nor false"
    if parsing.type == "nominal":
        return "is not among the values that the file declares"
    if parsing.decimal is None and looks_numeric(cell.strip(_PADDING)):
        return "could have a decimal comma or a thousands separator (--decimal comma or --decimal point)"
    return "is not a number"
