"""Which cells stand for a missing value."""

import math
import re
from collections.abc import Container, Iterable

from naively.data.keys import is_numeral

# Missing in a column of any type. "None" is not here, being as often a size or an amount.
MARKERS = (
    *("?", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "<NA>", "NaT", "\\N"),
    *("#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!"),
)
# Missing among numbers, dates or flags, where they can mean nothing else. Compared in lower case.
NOT_A_NUMBER = frozenset(
    {marker.lower() for marker in MARKERS}
    | {"none", "nil", "missing", "unknown", "n.a.", "n.a", "n.d.", "nd", "(null)", "-nan", "??"}
    | {"-", "--", "---", "–", "—", ".", "..", "..."}
)


def markers_among(values: Iterable[str]) -> tuple[str, ...]:
    """The markers for a column with these distinct values: NA is Namibia or North America among codes."""
    others = [value for value in values if value and value not in MARKERS]
    pairs = sum(bool(re.fullmatch("[A-Z]{2}", value)) for value in others if value not in ("NO", "OK"))
    capitals = all(re.fullmatch("[A-Z]{2,5}", value) for value in others)
    regions = capitals and not {"EU", "EMEA", "APAC", "LATAM"}.isdisjoint(others)
    if regions or (pairs >= 2 and pairs >= 0.8 * len(others)):
        return markers_unknown_to({"NA"})
    return MARKERS


def marked_numbers(markers: Iterable[str]) -> list[float]:
    """A marker that is a number stands for it in any notation: -999 is also -999.0."""
    return [float(marker) for marker in markers if is_numeral(marker) and math.isfinite(float(marker))]


def markers_unknown_to(values: Container[str]) -> tuple[str, ...]:
    return tuple(marker for marker in MARKERS if marker not in values)
