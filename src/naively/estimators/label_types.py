"""Labels that a model holds as text, and gives back in the type that they came in."""

import datetime
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from naively.arrays import Array
from naively.data.labels import label_cells
from naively.model.model import Model

_READERS: dict[str, Callable[[str], Any]] = {
    "bytes": str.encode,
    "date": datetime.date.fromisoformat,
    "datetime": datetime.datetime.fromisoformat,
    "zoned": lambda text: datetime.datetime.fromisoformat(text).replace(tzinfo=datetime.UTC),
}


def remember_type(model: Model, y: Any) -> None:
    first = next(iter(label_cells(y).take(slice(1)).values()), None)
    if isinstance(first, datetime.datetime | np.datetime64):
        model.metadata = replace(model.metadata, label_type="zoned" if _has_zone(y, first) else "datetime")
    elif isinstance(first, bytes | datetime.date):
        model.metadata = replace(model.metadata, label_type="bytes" if isinstance(first, bytes) else "date")


def _has_zone(y: Any, first: Any) -> bool:
    """A series' cells have been moved to UTC by now, so its type is asked too."""
    dtype = getattr(y, "dtype", getattr(y, "type", None))
    return any(
        getattr(part, name, None) for part, name in [(first, "tzinfo"), (dtype, "tz"), (dtype, "time_zone")]
    )


def as_given(model: Model, labels: Array) -> Array:
    name = str(model.metadata.label_type)
    if name not in _READERS:
        return labels
    try:
        restored = {label: _READERS[name](label) for label in set(labels.tolist())}
    except (TypeError, ValueError):
        return labels
    # scikit-learn's metrics take times only as NumPy's own.
    return np.array(
        [restored[label] for label in labels.tolist()], "M8[us]" if name == "datetime" else object
    )
