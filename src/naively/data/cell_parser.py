"""Read one cell as a number, a flag or a date. Each function raises `ValueError` if it is none."""

import datetime
import math
import re
from decimal import Decimal
from numbers import Real

import numpy as np

from naively.data.keys import is_missing

MISSING_MARKS = frozenset(["", "?", "na", "n/a", "#n/a", "nan", "null", "none"])
SECONDS_A_DAY = 86_400
_EPOCH = datetime.datetime(1970, 1, 1, tzinfo=datetime.UTC)
_ISO_DATE = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}")
FLAGS = dict.fromkeys(["true", "t", "yes", "y", "on"], 1.0) | dict.fromkeys(
    ["false", "f", "no", "n", "off"], 0.0
)


def to_number(value: object) -> float:
    if isinstance(value, float | int | Real | Decimal | np.bool_):
        try:
            return float(value)
        except OverflowError:
            return math.inf
    if _is_blank(value):
        return math.nan
    if isinstance(value, datetime.timedelta):
        return value.total_seconds()
    if isinstance(value, str | bytes) and "_" not in str(value):
        return float(value)
    raise ValueError


def to_flag(value: object) -> float:
    flag = FLAGS.get(value.strip().lower()) if isinstance(value, str) else None
    return to_number(value) if flag is None else flag


def to_days(value: object, date_format: str | None = None) -> float:
    """Days since 1970-01-01. A time without a zone is taken as UTC."""
    if _is_blank(value):
        return math.nan
    if isinstance(value, np.datetime64):
        value = value.astype("datetime64[us]").item()
    elif isinstance(value, str):
        text = value.strip()
        if _ISO_DATE.match(text):
            value = datetime.datetime.fromisoformat(text)
        elif date_format is not None:
            value = datetime.datetime.strptime(
                text, date_format.replace("%.f", ".%f" if "." in text[-10:] else "")
            )
    if isinstance(value, datetime.datetime):
        moment = value if value.tzinfo else value.replace(tzinfo=datetime.UTC)
        return (moment - _EPOCH).total_seconds() / SECONDS_A_DAY
    if isinstance(value, datetime.date):
        return float(value.toordinal() - _EPOCH.toordinal())
    raise ValueError


def from_days(days: float) -> datetime.datetime:
    """The inverse of `to_days`, to the second and without a zone."""
    seconds = round(min(max(days, -719_000), 2_932_000) * SECONDS_A_DAY)
    return _EPOCH.replace(tzinfo=None) + datetime.timedelta(seconds=seconds)


def _is_blank(value: object) -> bool:
    return value.strip().lower() in MISSING_MARKS if isinstance(value, str) else is_missing(value)
