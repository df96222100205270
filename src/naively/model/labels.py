"""A model's classes as its users see them: declared ones included, and each label in the type that it came in."""

import datetime
import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from naively.arrays import Array, Floats, Ints
from naively.caching import cached_property
from naively.data.keys import folded, key_of
from naively.data.labels import label_array, label_cells
from naively.data.tags import EVERY_ROW
from naively.model.metadata import Metadata
from naively.stats.counts import Counts, Label, label_order

_READERS: dict[str | None, Callable[[str], Any]] = {
    "bytes": str.encode,
    "date": datetime.date.fromisoformat,
    "datetime": datetime.datetime.fromisoformat,
    "zoned": lambda text: datetime.datetime.fromisoformat(text).replace(tzinfo=datetime.UTC),
}
# Signs are left alone, since "-1" and "A+" mean something else without theirs.
_EDGE_MARKS = re.compile(r"""^["'`]+|["'`.,;:!]+$""")


class ClassList:
    """The columns of every answer: the classes that have rows and those only declared, sorted by label."""

    def __init__(self, counts: Counts, metadata: Metadata) -> None:
        self.keys, self.labels, self._label_type = counts.keys, counts.labels, metadata.label_type
        self._learned: Ints | None = None
        found = {key_of(label) or "": label for label in metadata.declared}
        if found and found.keys() - counts.keys:
            found |= dict(zip(counts.keys, counts.labels, strict=True))
            self.keys = sorted(found, key=lambda key: label_order(found[key]))
            self.labels, places = [found[key] for key in self.keys], {k: n for n, k in enumerate(self.keys)}
            self._learned = np.array([places[key] for key in counts.keys], np.intp)

    def __len__(self) -> int:
        return len(self.keys)

    @cached_property
    def given(self) -> Array:
        """The labels in the type that they came in."""
        return self.as_given(label_array(self.labels))

    def as_given(self, labels: Array) -> Array:
        """Dates and bytes are held as text, and given back as they came."""
        if self._label_type not in _READERS:
            return labels
        try:
            restored = {label: _READERS[self._label_type](label) for label in set(labels.tolist())}
        except (TypeError, ValueError):
            return labels
        # scikit-learn's metrics take times only as NumPy's own.
        dtype = "M8[us]" if self._label_type == "datetime" else object
        return np.array([restored[label] for label in labels.tolist()], dtype)

    def widened(self, values: Floats, fill: float = 0.0) -> Floats:
        """From the learned classes along the last axis to all, with `fill` for those that have no rows."""
        if self._learned is None:
            return values
        wide = np.full((*values.shape[:-1], len(self)), fill)
        wide[..., self._learned] = values
        return wide

    def by_label(self, values: list[float]) -> dict[Label, float]:
        """One row's values for the learned classes, under the `given` labels of all."""
        wide = values if self._learned is None else self.widened(np.array(values)).tolist()
        return dict(zip(self._given_list, wide))  # noqa: B905 (the keyword costs a single row 2%)

    @cached_property
    def _given_list(self) -> list[Label]:
        return list(self.given.tolist())

    def narrowed(self, classes: Ints) -> Ints:
        """From positions among all classes to positions among the learned ones, or -1."""
        if self._learned is None:
            return classes
        places = np.full(len(self), -1)
        places[self._learned] = np.arange(len(self._learned))
        return places.take(classes)


def label_type_of(y: Any) -> str | None:
    """The `Metadata.label_type` of these labels."""
    first = next(iter(label_cells(y).take(slice(1)).values()), None)
    if isinstance(first, datetime.datetime | np.datetime64):
        # A series' cells have been moved to UTC by now, so its type is asked too.
        dtype = getattr(y, "dtype", getattr(y, "type", None))
        zones = getattr(first, "tzinfo", None), getattr(dtype, "tz", None), getattr(dtype, "time_zone", None)
        return "zoned" if any(zones) else "datetime"
    return "bytes" if isinstance(first, bytes) else "date" if isinstance(first, datetime.date) else None


def typed_labels(labels: Sequence[Label]) -> list[Label]:
    """A file's labels are text. Where all spell whole numbers, or True and False, they become those."""
    if EVERY_ROW in labels:
        tags = iter(typed_labels([label for label in labels if label != EVERY_ROW]))
        return [label if label == EVERY_ROW else next(tags) for label in labels]
    texts = {str(label) for label in labels}
    if texts <= {"True", "False"}:
        return [str(label) == "True" for label in labels]
    return [int(label) for label in labels] if all(map(_is_whole, texts)) else list(labels)


def _is_whole(text: str) -> bool:
    return len(text) < 19 and text.removeprefix("-").isdecimal() and str(int(text)) == text


def loose_form(key: str) -> str:
    """What stays of a label without its case, spacing, quotes and closing punctuation."""
    return folded(_EDGE_MARKS.sub("", key.strip()) or key)
