"""Parse columns of dates in the cell parser's formats, and find the format that a column has."""

import re

import polars as pl

from naively.data.cell_parser import DATE_SHAPES, ISO, TIME_FORMATS
from naively.errors import SettingError, quoted

MIXED = 0.1
"""Among ISO dates, this share in another format is a second notation and not a slip."""

_MONTH_EDGES = ["01", "28", "29", "30", "31"]


def parse_dates(texts: pl.Series, pattern: str) -> pl.Series:
    """Times from trimmed cells, in UTC where a cell names its zone; null where a cell does not fit."""
    if pattern in DATE_SHAPES:
        texts = texts.set(~texts.str.contains(DATE_SHAPES[pattern]).fill_null(False), None)
    dates = _parsed(texts, pattern)
    for time in TIME_FORMATS if not re.search("%[HIRTs]", pattern) else ():
        if dates.null_count() == texts.null_count():
            break
        dates = dates.fill_null(_parsed(texts, pattern + time))
    return dates


def parse_or_iso(texts: pl.Series, pattern: str) -> pl.Series:
    """An ISO date can mean only one thing, so it is read among dates of any format."""
    dates = parse_dates(texts, pattern)
    if dates.null_count() > texts.null_count() and pattern != ISO:
        dates = dates.fill_null(parse_dates(texts, ISO))
    return dates


def _parsed(texts: pl.Series, pattern: str) -> pl.Series:
    # Polars refuses an hour without minutes.
    if re.search("%[HI]", pattern) and "%M" not in pattern:
        texts, pattern = texts + " 00", f"{pattern} %M"
    try:
        dates = texts.str.to_datetime(pattern, strict=False, time_unit="us")
    except pl.exceptions.PolarsError as error:
        raise SettingError(
            f"--date-format cannot be {quoted(pattern)}: {str(error).splitlines()[0]}\n"
            "Give a pattern such as %d/%m/%Y."
        ) from error
    return dates.dt.replace_time_zone(None)


def best_formats(texts: pl.Series, given: str | None) -> list[str]:
    """The formats that read the most of these cells. More than one leaves day and month in doubt."""
    if given and parse_dates(texts, given).count() > len(texts) / 2:
        return [given]
    shaped = texts.filter(texts.str.len_bytes().is_between(6, 50))
    if not shaped.str.contains("[0-9][-/., ]+[0-9A-Za-z]+[-/., ]+[0-9]|[0-9],? [0-9]{4}").any():
        return []
    counts = {
        pattern: parse_dates(shaped, pattern).count()
        for pattern, shape in DATE_SHAPES.items()
        if shaped.str.contains(shape).any()
    }
    if ISO in counts and max((counts | {ISO: 0}).values()) >= MIXED * len(shaped):
        del counts[ISO]
    most = max(counts.values(), default=0)
    best = [pattern for pattern, count in counts.items() if count == most > 0]
    # No country writes the month first with full stops.
    return best[:1] if best and "." in best[0] else best


def day_first(pattern: str) -> bool | None:
    """None for a format that spells out its month or starts with the year, which says nothing of others."""
    return {("%d", "%m"): True, ("%m", "%d"): False}.get((pattern[:2], pattern[3:5]))


def swapped(pattern: str) -> str:
    """With day and month in each other's place."""
    return re.sub("%[dm]", lambda code: "%m" if code[0] == "%d" else "%d", pattern)


def year_first_rival(texts: pl.Series, pattern: str) -> str | None:
    """`24-01-15` may start with its year. That is likely if the last number behaves more like a day."""
    if day_first(pattern) is None or not pattern.endswith("%y"):
        return None
    rival, cells = (
        pattern[2].join(["%y", "%m", "%d"]),
        texts.filter(parse_dates(texts, pattern).is_not_null()),
    )
    firsts, lasts = (cells.str.extract(rf"^(?:[0-9]+[-/.]){{{skipped}}}([0-9]+)") for skipped in (0, 2))
    fits = (firsts.str.len_bytes() == 2).all() and not parse_dates(cells, rival).has_nulls()
    first_is_day, last_is_day = (bool(numbers.is_in(_MONTH_EDGES).all()) for numbers in (firsts, lasts))
    likely = last_is_day or (not first_is_day and firsts.n_unique() < lasts.n_unique())
    return rival if fits and likely else None
