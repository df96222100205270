"""Canonical keys of categories and labels, and loose matching of names."""

import datetime
import difflib
import re
import unicodedata
from collections.abc import Collection, Iterable
from decimal import Decimal, InvalidOperation
from itertools import permutations
from numbers import Integral, Real
from typing import Any

import numpy as np

from naively.errors import quoted

_WHOLE = re.compile(r"[+-]?(0|[1-9][0-9]{0,300})(\.0*)?")
_DECIMAL = re.compile(r"[+-]?((0|[1-9][0-9]*)(\.[0-9]*)?|\.[0-9]+)([eE][+-]?[0-9]{1,3})?")
_TRUTH = {
    "True": "True",
    "TRUE": "True",
    "true": "True",
    "False": "False",
    "FALSE": "False",
    "false": "False",
}


class NotGiven(float):
    """The cell of a column that a row leaves out. It is a NaN to all that need not tell it from a blank."""


NOT_GIVEN = NotGiven("nan")


def key_of(value: object) -> str | None:
    """The key of a category or label, or None if it is missing. `TypeError` if it is no plain value.

    `1`, `1.0` and `"1"` share a key, as do `True` and `"TRUE"`; `"007"` is not `7`, and `"3.10"`,
    which may be a version, is not `"3.1"`.
    """
    if isinstance(value, str):
        # A member of an enum of strings prints its name, but is its value.
        value = value if type(value) is str else str.__str__(value)
        if value[:1] in "+-0123456789" and _WHOLE.fullmatch(value):
            # A plus sign is part of a dialling code, but not of the common labels +1 and -1.
            whole = value.partition(".")[0]
            return value if whole[0] == "+" and whole != "+1" else str(int(whole))
        return _TRUTH.get(value, value) if value and not value.isspace() else None
    if isinstance(value, bool | np.bool_):
        return str(bool(value))
    if is_missing(value):
        return None
    if isinstance(value, np.datetime64 | np.timedelta64 | datetime.date | datetime.time | datetime.timedelta):
        return _key_of_time(value)
    if isinstance(value, Integral):
        return str(int(value))
    if isinstance(value, Real | Decimal):
        number = float(str(value) if isinstance(value, np.floating) else value)
        return str(int(number)) if number.is_integer() else repr(number)
    if isinstance(value, bytes):
        return key_of(value.decode("utf-8", "backslashreplace"))
    if isinstance(value, dict | list | tuple | set | np.ndarray | complex):
        raise TypeError(type(value).__name__)
    if type(value).__str__ is object.__str__ and type(value).__repr__ is object.__repr__:
        raise TypeError(type(value).__name__)
    return str(value)


def _key_of_time(value: Any) -> str:
    """To the microsecond and in UTC, as a frame's column gives it."""
    if isinstance(value, np.generic):
        value = value.astype(f"{value.dtype.kind}8[us]").item()
    elif isinstance(value, datetime.timedelta):
        value = datetime.timedelta(value.days, value.seconds, value.microseconds)
    elif isinstance(value, datetime.datetime):
        moment = value.astimezone(datetime.UTC) if value.tzinfo else value
        value = datetime.datetime.combine(moment.date(), moment.time())
    return str(value).removesuffix(" 00:00:00")


def twin_among(key: str, keys: Collection[str]) -> str:
    """The key of a class, where False and True stand for 0 and 1 among those two, and the reverse."""
    for own, other in permutations((("False", "True"), ("0", "1"))):
        if key in own and 0 < len(keys) <= 2 and set(keys) <= set(other):
            return other[own.index(key)]
    return key


def is_missing(value: object) -> bool:
    """None, NaN, NaT or pandas' NA."""
    if value is None or type(value).__name__ in ("NAType", "NaTType", "MaskedConstant"):
        return True
    return (
        isinstance(value, float | np.floating | np.datetime64 | np.timedelta64 | Decimal) and value != value
    )


def is_empty(value: object) -> bool:
    """Missing, or text of nothing but spaces."""
    return not value or value.isspace() if isinstance(value, str) else is_missing(value)


def is_numeral(text: str) -> bool:
    """Whether text is a number as a number would be written: `7` and `-1.5e3`, but not `007`."""
    return _DECIMAL.fullmatch(text) is not None


def folded(text: str) -> str:
    """A name or value for loose matching: case-folded, in NFKC, and without spaces."""
    text = "".join(unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", text).casefold()).split())
    try:
        return str(Decimal(_as_float32(text)).normalize()) if len(text) < 25 and is_numeral(text) else text
    except InvalidOperation:
        return text


def _as_float32(numeral: str) -> str:
    """float32's 0.1 prints as 0.10000000149011612 once it has been widened, as by `to_dict`."""
    number = float(numeral)
    widened = len(numeral) > 12 and abs(number) < 1e6 and float(np.float32(number)) == number
    return str(np.float32(number)) if widened else numeral


def by_folded(texts: Iterable[str]) -> dict[str, int]:
    """Each folded form's position among `texts`. A form that several texts share is left out."""
    places: dict[str, int] = {}
    for place, text in enumerate(texts):
        form = folded(text)
        places[form] = -1 if form in places else place
    return {form: place for form, place in places.items() if place >= 0}


def listed(names: Iterable[object], most: int = 8) -> str:
    """A few names, quoted, for a message."""
    names = list(names)
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(quoted(name) for name in names[:most]) + more


def nearest(name: str, names: Iterable[str]) -> str | None:
    """The one of `names` that `name` most likely misspells."""
    forms = {folded(other): other for other in names}
    close = difflib.get_close_matches(folded(name), forms, 1, 0.75)
    return forms[close[0]] if close else None


def suggestion(name: str, names: Iterable[str], what: str = "columns") -> str:
    """A "Did you mean" hint for an unknown name, or else the list of known ones."""
    names = list(names)
    close = nearest(name, names)
    return f"Did you mean {quoted(close)}?" if close is not None else f"The {what} are {listed(names)}."
