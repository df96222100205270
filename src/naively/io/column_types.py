"""Infer each column's physical type, and its markers of missing values, from a sample of its cells."""

import math
import re
from collections.abc import Container, Iterable, Sequence

import polars as pl

from naively.data.cell_parser import MARKERS
from naively.errors import quoted
from naively.io.converters import Parsing, Type, parse_numbers, trimmed, without_missing
from naively.io.dates import best_formats, parse_dates, parse_or_iso
from naively.io.options import ExpectedColumn, ReadOptions

# Leading zeros, or more digits than a float keeps, mark a code that arithmetic would spoil.
_CODE = "^(?:0[0-9]+|[0-9]{16,})$"
_TYPE_OF_KIND: dict[str, Type] = {"number": "number", "flag": "flag", "date": "datetime"}


def _markers_among(values: Iterable[str]) -> tuple[str, ...]:
    """The markers for a column with these distinct values: NA is Namibia or North America among codes."""
    others = [value for value in values if value and value not in MARKERS]
    pairs = sum(bool(re.fullmatch("[A-Z]{2}", value)) for value in others if value not in ("NO", "OK"))
    capitals = all(re.fullmatch("[A-Z]{2,5}", value) for value in others)
    regions = capitals and not {"EU", "EMEA", "APAC", "LATAM"}.isdisjoint(others)
    if regions or (pairs >= 2 and pairs >= 0.8 * len(others)):
        return _markers_except({"NA"})
    return MARKERS


def _markers_except(values: Container[str]) -> tuple[str, ...]:
    return tuple(marker for marker in MARKERS if marker not in values)


def as_string(column: pl.Series, options: ReadOptions) -> Parsing:
    """The parsing of a column that stays text."""
    if options.missing is not None:
        return Parsing("string", tuple(options.missing))
    texts = trimmed(column.cast(pl.String)).drop_nulls()
    return Parsing("string", _markers_among(texts.unique(maintain_order=True).head(1000)))


def as_expected(column: ExpectedColumn, options: ReadOptions) -> Parsing:
    """The parsing of a model's column."""
    if column.kind in _TYPE_OF_KIND:
        return Parsing(_TYPE_OF_KIND[column.kind], options.missing, date_format=column.date_format)
    missing = _markers_except(column.values) if options.missing is None else options.missing
    return Parsing("string", missing, known=column.values)


def guess(
    pieces: Sequence[pl.Series], options: ReadOptions, whole: bool, comma_separated: bool
) -> tuple[Parsing, str | None]:
    """A column's type from its sample in each file, which may be the `whole` of it.

    With it comes a remark for the user if the column is read as text and yet looks like another type.
    """
    if plain := _as_plain_numbers(pl.concat([piece.cast(pl.String) for piece in pieces]), options, whole):
        return plain, None
    cells = [
        without_missing(trimmed(piece.cast(pl.String)), options.missing).drop_nulls() for piece in pieces
    ]
    texts = pl.concat(cells)
    string = as_string(pl.concat([piece.cast(pl.String) for piece in pieces]), options)
    if texts.is_empty():
        return string, None
    if texts.head(1).str.to_lowercase()[0] in ("true", "false"):
        flags = texts.str.to_lowercase().is_in(["true", "false"]).all()
        return Parsing("flag", options.missing) if flags else string, None
    if (texts.str.contains("[0-9０-９]") & (texts.str.len_bytes() < 400)).sum() < len(texts) / 2:
        return string, None
    dates = _dates([piece for piece in cells if len(piece)], options)
    if dates is not None and (_nearly_all(dates) or _fits_given_format(texts, options)):
        only_days = whole and (dates == dates.dt.truncate("1d")).all()
        return Parsing("date" if only_days else "datetime", options.missing), None
    if dates is not None and dates.count() > len(dates) / 2:
        return string, _mostly("dates", texts.filter(dates.is_null())[0])
    if comma_separated and options.decimal is None and (example := _list_of_options(texts)):
        return string, f"is read as text, for lists of options such as {quoted(example)} (--decimal)"
    numbers = texts.cast(pl.Float64, strict=False)
    if numbers.has_nulls():
        numbers = parse_numbers(texts, options.decimal or ".", strict=options.decimal is not None)
    if texts.str.contains(_CODE).any() and not texts.str.contains("[0-9][.,][0-9]").any():
        return string, None
    if not _nearly_all(numbers):
        mostly = numbers.count() >= 0.8 * len(numbers)
        return string, _mostly("numbers", texts.filter(numbers.is_null())[0]) if mostly else None
    # Only a sample that is the whole column can promise that no fraction will turn up.
    integers = whole and not texts.cast(pl.Int64, strict=False).has_nulls()
    return Parsing("integer" if integers else "number", options.missing), None


def _mostly(things: str, odd_cell: str) -> str:
    return f"is mostly {things}, but is read as text for cells such as {quoted(odd_cell)} (--missing)"


def _list_of_options(texts: pl.Series) -> str | None:
    """A cell which shows that the column lists ticked options, as "2,5" might, and has no decimal commas.

    A program writes decimals at a fixed length or without trailing zeros, so "1,10" beside "1,2" is a list.
    """
    if not texts.str.contains("^(?:0|[1-9][0-9]?(?:,[1-9][0-9]?)*)$").all():
        return None
    odd = "0$|,.*," if texts.str.contains(",[0-9]$").any() else ",.*,"
    lists = texts.filter(texts.str.contains(",[0-9,]{2}") & texts.str.contains(odd))
    return lists[0] if len(lists) else None


def _as_plain_numbers(texts: pl.Series, options: ReadOptions, whole: bool) -> Parsing | None:
    """A short cut for the commonest column, which a wide table has by the thousand."""
    if options.missing is not None or options.date_format or options.decimal == ",":
        return None
    numbers = texts.cast(pl.Float64, strict=False)
    if not 0 < numbers.count() == texts.count() or not math.isfinite(numbers.sum()):
        return None
    if (numbers.to_numpy() % 1 > 0).any():
        return Parsing("number")
    if texts.str.contains(_CODE).any():
        return None
    integers = whole and texts.cast(pl.Int64, strict=False).count() == texts.count()
    return Parsing("integer" if integers else "number")


def _nearly_all(values: pl.Series) -> bool:
    """Whether the cells that did not parse are slips to report, rather than values such as "5more"."""
    if not values.has_nulls():
        return True
    found = values.drop_nulls()
    measured = found.dtype != pl.Float64 or (found != found.floor()).any()
    few = max(1, min(5, len(values) // 100), len(values) // 500)
    return values.null_count() <= few and found.n_unique() >= (3 if measured else 8)


def _fits_given_format(texts: pl.Series, options: ReadOptions) -> bool:
    given = options.date_format
    return given is not None and parse_dates(texts, given).count() > len(texts) / 2


def _dates(cells: Sequence[pl.Series], options: ReadOptions) -> pl.Series | None:
    parsed = []
    for texts in cells:
        if not (formats := best_formats(texts.unique(), options.date_format)):
            return None
        parsed.append(parse_or_iso(texts, formats[0]))
    return pl.concat(parsed)
