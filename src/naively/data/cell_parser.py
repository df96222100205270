"""The cell parser: what a written value means, as a number, a flag, a date or a missing value.

Files, `COLUMN=VALUE` and strings passed from Python all use this grammar. The readers cast plain
columns in bulk and bring the other cells here.
"""

import datetime
import math
import re
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from decimal import Decimal
from functools import lru_cache
from numbers import Real
from typing import NamedTuple

import numpy as np

from naively.data.keys import is_missing, is_numeral

# Missing values

# Missing in a file's column of any type. "None" is not here, being as often a size or an amount.
MARKERS = (
    *("?", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "<NA>", "NaT", "\\N"),
    *("#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!"),
)
# Missing among numbers, dates or flags, where they can mean nothing else. Compared in lower case.
MISSING_MARKS = frozenset(
    {marker.lower() for marker in MARKERS}
    | {"", "none", "nil", "missing", "unknown", "n.a.", "n.a", "n.d.", "nd", "(null)", "-nan", "??"}
    | {"-", "--", "---", "–", "—", ".", "..", "..."}
)


def marked_numbers(markers: Iterable[str]) -> list[float]:
    """A marker that is a number stands for it in any notation: -999 is also -999.0."""
    return [float(marker) for marker in markers if is_numeral(marker) and math.isfinite(float(marker))]


def _is_blank(value: object) -> bool:
    return value.strip().lower() in MISSING_MARKS if isinstance(value, str) else is_missing(value)


# Numbers


def _digits_pattern(mark: str) -> re.Pattern[str]:
    point, group = (r"\.", ",") if mark == "." else (",", r"\.")
    grouped = "|".join(f"[1-9][0-9]{{0,2}}(?:{gap}[0-9]{{3}})+" for gap in (group, "[ ']"))
    lakhs = "|[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}" if mark == "." else ""
    return re.compile(f"(?:(?:[0-9]+|{grouped}{lakhs})(?:{point}[0-9]*)?|{point}[0-9]+)(?:[eE][-+]?[0-9]+)?")


_DIGITS = {mark: _digits_pattern(mark) for mark in ".,"}
_AS_PLAIN = {".": str.maketrans("", "", ", '"), ",": str.maketrans(",", ".", ". '")}
# Full-width forms, typeset minus signs and narrow spaces. NFKC would also turn "5²" into "52".
_AS_ASCII = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)} | str.maketrans(
    "−–’\xa0\u2009\u202f\u3000", "--'    "
)
# What stands before the digits, the digits, and what follows. The full stop of "Rs.5" is no decimal mark.
_PARTS = re.compile(r"(\D*?)((?:(?<!\w)[.,])?[0-9](?:[0-9., ']*[0-9])?[.,]?(?:[eE][-+]?[0-9]+)?)(\D*)")
_AFFIX_TOKEN = re.compile(r"[A-Z]{1,3}[$£¥]|\w+\.?|\S")
_SIGNS = {"": 1, "+": 1, "-": -1, "()": -1, "CR": 1, "DR": -1}
# Currency symbols that are made of letters, and so have no Unicode property of their own.
_LETTER_SYMBOLS = {
    "zł",
    "kr",
    "Kr",
    "Kč",
    "Ft",
    "lei",
    "Fr",
    "TL",
    "Rs",
    "Rp",
    "RM",
    "лв",
    "руб",
    "грн",
    "円",
    "元",
}


class WrittenNumber(NamedTuple):
    """A number taken apart. `sign` is as written: "", "+", "-", "()", "DR" or "CR"."""

    digits: str
    sign: str
    currency: str
    per_cent: bool

    @property
    def marks(self) -> list[str]:
        """The decimal marks under which the digits are a number."""
        return [mark for mark, pattern in _DIGITS.items() if pattern.fullmatch(self.digits)]

    @property
    def is_ambiguous(self) -> bool:
        """Whether it is a thousand times larger under one decimal mark than under the other, as 1,250 is."""
        return bool(re.fullmatch("[1-9][0-9]{0,2}[.,][0-9]{3}", self.digits))


def split_number(text: str) -> WrittenNumber | None:
    """None unless what surrounds the digits is one sign, and a currency or a per cent sign."""
    parts = (
        _PARTS.fullmatch(text if text.isascii() else text.translate(_AS_ASCII)) if len(text) < 60 else None
    )
    if parts is None:
        return None
    before, digits, after = parts.groups()
    if digits[-1] in ".," and after.startswith("-"):
        # "12,-" is a price without cents.
        digits, after = digits[:-1], after.lstrip("-")
    affixes = _read_affixes(before, after, digits.isdigit())
    return affixes and WrittenNumber(digits, *affixes)


@lru_cache(1024)
def _read_affixes(before: str, after: str, whole: bool) -> tuple[str, str, bool] | None:
    """The sign, the currency, and whether there is a per cent sign."""
    # "TOP10" is a name and "65+" a range.
    if whole and (re.search("[A-Za-z]$", before) or (after.strip() == "+" and not before)):
        return None
    if "(" in after or ")" in before or "%" in before:
        return None
    tokens = [token.rstrip(".") or token for token in _AFFIX_TOKEN.findall(f"{before} {after}")]
    currencies = [token for token in tokens if _is_currency(token)]
    sign = "".join(token.upper() for token in tokens if token != "%" and token not in currencies)
    if sign not in _SIGNS or len(currencies) + 2 * tokens.count("%") > 2:
        return None
    return sign, " ".join(currencies), "%" in tokens


def _is_currency(token: str) -> bool:
    if re.fullmatch("[A-Z]{3}", token):
        from babel.numbers import is_currency

        return is_currency(token)
    return unicodedata.category(token[-1]) == "Sc" or token in _LETTER_SYMBOLS


def parse_number(text: str, decimal: str | None = None, strict: bool = False) -> float | None:
    """The value of a trimmed cell, or None if it is no number.

    A cell that is a number under one decimal mark alone is read by that one, unless `strict` holds it to
    `decimal`. Without `decimal`, "1,234" could be either and is None, while "1.234" is as in Python.

    >>> [parse_number(text) for text in ("1,234.5", "1.234,5 €", "$(12)", "7.40 DR", "45%", "1,234")]
    [1234.5, 1234.5, -12.0, -7.4, 0.45, None]
    """
    number = split_number(text)
    if number is None or (decimal is None and "," in number.digits and number.is_ambiguous):
        return None
    marks = ",." if decimal == "," else ".,"
    for mark in marks[0] if strict else marks:
        if _DIGITS[mark].fullmatch(number.digits):
            value = _SIGNS[number.sign] * float(number.digits.translate(_AS_PLAIN[mark]))
            return value / 100 if number.per_cent else value
    return None


def looks_numeric(text: str) -> bool:
    return parse_number(text, ".") is not None


def is_ambiguous(text: str, decimal: str | None) -> bool:
    """Whether a lone cell leaves its decimal mark open, when the training file had `decimal`."""
    number = split_number(text)
    # Someone whose files have decimal commas may still type a point.
    unsafe = {None: ",", ",": "."}.get(decimal)
    return bool(number and unsafe and unsafe in number.digits and number.is_ambiguous)


def to_number(value: object, decimal: str | None = None) -> float:
    """NaN if the value is missing, and `ValueError` if it is no number."""
    if isinstance(value, float | int | Real | Decimal | np.bool_):
        try:
            return float(value)
        except OverflowError:
            return math.inf
    if _is_blank(value):
        return math.nan
    if isinstance(value, datetime.timedelta):
        return value.total_seconds()
    text = value.decode("ascii") if isinstance(value, bytes) else value
    if not isinstance(text, str) or "_" in text or (decimal == "," and is_ambiguous(text.strip(), decimal)):
        raise ValueError
    with suppress(ValueError):
        return float(text)
    if (number := parse_number(text.strip(), decimal)) is None:
        raise ValueError
    return number


# Flags

FLAGS = dict.fromkeys(["true", "t", "yes", "y", "on"], 1.0) | dict.fromkeys(
    ["false", "f", "no", "n", "off"], 0.0
)


def to_flag(value: object) -> float:
    """1 or 0 for a word in `FLAGS`. Anything else is read as a number."""
    flag = FLAGS.get(value.strip().lower()) if isinstance(value, str) else None
    return to_number(value) if flag is None else flag


# Dates

ISO = "%Y-%m-%d"
SECONDS_A_DAY = 86_400
# The times of day that may follow a date, in the codes of Polars: %.f is an optional fraction.
TIME_FORMATS = (
    *(" %H:%M:%S%.f", "T%H:%M:%S%.f", " %H:%M", "T%H:%M", " %I:%M:%S %p", " %I:%M %p"),
    *("T%H:%M:%S%.f%#z", " %H:%M:%S%.f%#z", " %H:%M:%S%.f %#z", " %H:%M:%S%.f UTC", "T%H:%M%#z"),
)
_DATE_FORMATS = (
    *(ISO, "%Y/%m/%d", "%Y.%m.%d", "%d.%m.%Y", "%m.%d.%Y", "%d/%m/%Y", "%m/%d/%Y", "%d-%m-%Y", "%m-%d-%Y"),
    *("%d/%m/%y", "%m/%d/%y", "%d %B %Y", "%d-%B-%Y", "%d-%B-%y", "%B %d, %Y", "%B %d %Y"),
)
# Three short numbers like these are as often a version or a code, so each must have two digits.
_PADDED_FORMATS = ("%d.%m.%y", "%d-%m-%y", "%m-%d-%y")
# Databases write the years 1 and 9999 for "always" and "never".
_FIELDS = {
    "%Y": "(?:[12][0-9]{3}|0001|9999)",
    "%y": "[0-9]{2}",
    "%m": "[0-9]{1,2}",
    "%d": "[0-9]{1,2}",
    "%B": "[A-Za-z]{3,9}",
}
_EPOCH = datetime.datetime(1970, 1, 1, tzinfo=datetime.UTC)
_ISO_DATE = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}")


def _date_shape(date_format: str) -> str:
    fields = dict.fromkeys(_FIELDS, "[0-9]{2}") if date_format in _PADDED_FORMATS else _FIELDS
    date = re.sub("%.", lambda code: fields[code[0]], date_format.replace(".", r"\."))
    date += f"|{_ISO_DATE.pattern}" * (date_format == ISO)
    return f"^(?:{date})(?:[ T][0-9]{{1,2}}:[0-9]{{2}}.{{0,22}})?$"


DATE_SHAPES = {date_format: _date_shape(date_format) for date_format in (*_DATE_FORMATS, *_PADDED_FORMATS)}
"""Each date format that is recognised, and the regular expression that its cells match."""
_ANY_DATE = "|".join(dict.fromkeys(DATE_SHAPES.values()))


def looks_like_date(text: str) -> bool:
    return 6 <= len(text) < 50 and text[-1] != "." and bool(re.match(_ANY_DATE, text))


def to_days(value: object, date_format: str | None = None) -> float:
    """Days since 1970-01-01, taking a time without a zone as UTC. NaN if the value is missing.

    Text may always be in ISO form. With its column's `date_format` it may be in that too, or in any
    other that leaves no doubt about day and month. Anything else is a `ValueError`.
    """
    if _is_blank(value):
        return math.nan
    if isinstance(value, np.datetime64):
        value = value.astype("datetime64[us]").item()
    elif isinstance(value, str):
        value = _parse_date(value.strip(), date_format)
    if isinstance(value, datetime.datetime):
        moment = value if value.tzinfo else value.replace(tzinfo=datetime.UTC)
        return (moment - _EPOCH).total_seconds() / SECONDS_A_DAY
    if isinstance(value, datetime.date):
        return float(value.toordinal() - _EPOCH.toordinal())
    raise ValueError


def _parse_date(text: str, date_format: str | None) -> datetime.datetime | None:
    if _ISO_DATE.match(text):
        with suppress(ValueError):
            return datetime.datetime.fromisoformat(text)
    if date_format is None:
        return None
    if date := _strptime(text, date_format):
        return date
    dates = {form: _strptime(text, form) for form, shape in DATE_SHAPES.items() if re.match(shape, text)}
    found = [date for date in dates.values() if date]
    # No country writes the month first with full stops.
    return found[0] if len(set(found)) == 1 or (found and "." in next(iter(dates))) else None


def _strptime(text: str, date_format: str) -> datetime.datetime | None:
    """`datetime.strptime` for the codes of Polars, with or without a time of day."""
    times = TIME_FORMATS if ":" in text and "%H" not in date_format and "%I" not in date_format else ()
    fraction = ".%f" if re.search(r":[0-9]{2}\.[0-9]", text) else ""
    for time in (*times, ""):
        pattern = (date_format + time).replace("%.f", fraction).replace("%#z", "%z")
        for spelling in dict.fromkeys([pattern, pattern.replace("%B", "%b")]):
            with suppress(ValueError, re.error):
                return datetime.datetime.strptime(text, spelling)
    return None


def from_days(days: float) -> datetime.datetime:
    """The inverse of `to_days`, to the second and without a zone."""
    seconds = round(min(max(days, -719_000), 2_932_000) * SECONDS_A_DAY)
    return _EPOCH.replace(tzinfo=None) + datetime.timedelta(seconds=seconds)
