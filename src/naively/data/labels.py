"""Label encoding, and validation of `y`, `sample_weight` and `groups`."""

import datetime
from dataclasses import dataclass, replace
from decimal import Decimal
from numbers import Integral, Real
from typing import Any

import numpy as np

from naively.arrays import Array, Floats, Ints
from naively.data.cells import Cells, cells_of
from naively.data.frames import as_data
from naively.data.keys import is_numeral, key_of, listed, twin_among
from naively.errors import CellError, DataError, quoted, warn
from naively.stats.base import Classes
from naively.stats.counts import Label, check_class_count, label_order
from naively.stats.tally import Tally

HEAVIEST = 1e100


@dataclass(frozen=True)
class Labelled:
    """Sorted distinct labels, their keys, and each row's class. Every class has at least one row."""

    labels: list[Label]
    keys: list[str]
    classes: Classes
    tally: Tally
    groups: Ints | None = None
    """A number for each row, shared by rows that belong together, such as one customer's."""

    @classmethod
    def of(cls, labels: list[Label], keys: list[str], classes: Classes) -> "Labelled":
        """Drop the classes that have no row."""
        tally = Tally.of_classes(classes)
        used = np.flatnonzero(tally.weight > 0)
        if len(used) < len(keys):
            codes = (np.cumsum(tally.weight > 0, dtype=np.int32) - np.int32(1))[classes.codes]
            classes, tally = Classes(codes, len(used), classes.weights), tally.with_classes(used)
            labels, keys = [labels[i] for i in used], [keys[i] for i in used]
        return cls(labels, keys, classes, tally)

    def __len__(self) -> int:
        return len(self.classes)

    def take(self, rows: slice | Ints) -> "Labelled":
        taken = self.of(self.labels, self.keys, self.classes.take(rows))
        return taken if self.groups is None else replace(taken, groups=self.groups[rows])

    def like(self, keys: list[str]) -> "Labelled":
        """False and True as 0 and 1 for a model that has those classes, and the reverse."""
        if all(map(_is_number, self.labels)) and not any(
            is_numeral(k) or k in ("True", "False") for k in keys
        ):
            _warn_of_numbers_among_strings([*keys, *self.labels])
        twins = [twin_among(key, keys) for key in self.keys[:3]]
        if not 0 < len(self.keys) <= 2 or len(set(twins) - set(self.keys)) < len(self.keys):
            return self
        labels: list[Label] = [int(twin) if twin.isdigit() else twin == "True" for twin in twins]
        return replace(self, labels=labels, keys=twins)


def read_labels(y: Any, sample_weight: Any, length: int) -> tuple[Labelled, Ints | None]:
    """The labels of the rows whose weight is not zero and, if some were dropped, their positions."""
    cells = label_cells(y)
    if len(cells) != length:
        raise DataError(f"X has {length:,} rows but y has {len(cells):,} labels. Give one label a row.")
    weights = read_weights(sample_weight, length)
    kept = None if weights is None or weights.all() else np.flatnonzero(weights)
    if kept is not None and weights is not None:
        cells, weights = cells.take(kept), weights[kept]
    codes, values = cells.factorize()
    check_class_count(len(values))
    found = [_key_or_none(value) for value in values]
    labels: dict[str, Label] = {}
    for key, value in zip(found, values, strict=True):
        if key is not None:
            first = labels.setdefault(key, _plain(value, key))
            if isinstance(first, str) and isinstance(value, str) and first != value:
                warn(
                    f"The labels {quoted(first)} and {quoted(value)} spell one value, so they are one class."
                )
    keys = sorted(labels, key=lambda key: label_order(labels[key]))
    places = {key: place for place, key in enumerate(keys)}
    order = np.array([-1 if key is None else places[key] for key in [*found, None]], np.int32)
    if codes.dtype != np.int32 or not np.array_equal(order[:-1], np.arange(len(values))):
        codes = order.take(codes)
    if len(codes) and codes.min() < 0:
        row = int(codes.argmin())
        value = cells.take(slice(row, row + 1)).values()[0]
        raise CellError(
            f"its label is {quoted(value)}, which is missing (None or NaN), infinite, or no string, number or date.",
            "Give the row a label, or leave it out. Turn other objects, such as intervals, into strings.",
            row if kept is None else int(kept[row]),
        )
    classes = Classes(np.ascontiguousarray(codes), len(keys), weights)
    labelled = Labelled.of([labels[key] for key in keys], keys, classes)
    _warn_of_numbers_among_strings(labelled.labels)
    return labelled, kept


def _is_number(label: Label) -> bool:
    return type(label) in (int, float)


def _warn_of_numbers_among_strings(labels: list[Label]) -> None:
    """Such a number is often a mark for "no label", as -1 is in semi-supervised learning."""
    strings = [label for label in labels if isinstance(label, str)]
    numerals = [label for label in strings if is_numeral(label)]
    numbers: list[Label] = [label for label in labels if _is_number(label)]
    # A file or an array of strings has already turned the mark into text.
    if not numbers and len(numerals) == 1 and numerals[0].startswith("-"):
        numbers = [*numerals]
    if numbers and len(numerals) < len(strings):
        words = [label for label in strings if not is_numeral(label)]
        warn(
            f"The labels mix numbers ({listed(numbers, 3)}) with strings ({listed(words, 3)}), and each is "
            'taken for a class.\nIf a number stands for "no label", leave those rows out.'
        )


def label_cells(y: Any) -> Cells:
    """`y` as one column. A table of one column is accepted too."""
    if isinstance(y, Cells):
        return y
    if y is None or isinstance(y, str | bytes) or not (hasattr(y, "__iter__") or hasattr(y, "__array__")):
        raise DataError(
            f"Learning requires y to be passed, but the target y is {y!r}.\n"
            'Pass one label a row, as in fit(table.drop(columns="class"), table["class"]).'
        )
    if not hasattr(y, "__iter__"):
        y = np.asarray(y)
    nested = isinstance(y, list | tuple) and len(y) > 0 and isinstance(y[0], list | tuple | np.ndarray)
    if not nested and len(getattr(y, "shape", ())) < 2:
        return cells_of(y)
    table = as_data(y)
    if table.width != 1:
        raise DataError(
            f"y has {table.width} columns, but y should be a 1d array. Fit one model for each target, "
            "or for several tags a row use naively.MultiLabelNB."
        )
    return table.cells(0)


def read_weights(sample_weight: Any, length: int) -> Floats | None:
    if sample_weight is None:
        return None
    try:
        weights = np.asarray(sample_weight, np.float64)
    except (TypeError, ValueError):
        raise DataError(
            "sample_weight holds something that is not a number. Give one number a row."
        ) from None
    weights = np.full(length, weights) if weights.ndim == 0 else np.ascontiguousarray(weights)
    if weights.shape != (length,):
        raise DataError(
            f"sample_weight has shape {weights.shape}, but X has {length:,} rows. Give one weight a row."
        )
    if length and not 0 <= weights.min() <= weights.max() < HEAVIEST:
        row = int(np.argmin((weights >= 0) & (weights < HEAVIEST)))
        remedy = "A weight says how many times the row occurs: give 0 or more, and below 1e100."
        raise CellError(
            f"its weight is {weights[row]}, which is negative, NaN or absurdly large.", remedy, row
        )
    return weights


def read_groups(groups: Any, length: int) -> Ints:
    """A number for each row's group. A row with none is a group of its own.

    >>> read_groups(["ann", None, "ann", None], 4).tolist()
    [0, 1, 0, 3]
    """
    codes, keys = group_keys(groups)
    if len(codes) != length:
        raise DataError(f"X has {length:,} rows but groups has {len(codes):,} ids. Give one id a row.")
    # A group is named by its first row, so the folds do not depend on how the ids were spelt or stored.
    rows, firsts = np.arange(length), np.full(len(keys) + 1, length)
    np.minimum.at(firsts, codes, rows)
    return np.where(codes < 0, rows, firsts[codes])


def group_keys(groups: Any) -> tuple[Ints, list[str]]:
    """Each row's position among the distinct ids, or -1 if it has none."""
    if isinstance(groups, str | bytes) or not hasattr(groups, "__len__") or getattr(groups, "ndim", 1) != 1:
        raise DataError('groups is not one column of ids. Give one id a row, as in groups=table["customer"].')
    codes, values = cells_of(groups).factorize()
    places: dict[str, int] = {}
    found = [
        -1 if (key := key_of(value)) is None else places.setdefault(key, len(places)) for value in values
    ]
    return np.array([*found, -1], np.intp).take(codes), list(places)


def refuse_measurement(labelled: Labelled) -> None:
    """Raise if the labels are fractional numbers, most of them different."""
    count = len(labelled.labels)
    fractional = sum(isinstance(label, float) and not label.is_integer() for label in labelled.labels)
    if fractional and ((count > 20 and 2 * fractional > count) or (count > 4 and 2 * count > len(labelled))):
        raise DataError(
            f"The target is a continuous measurement ({count:,} different numbers, such as "
            f"{labelled.labels[count // 2]}), not a class.\n"
            "Choose the column that holds the class, or cut this one into ranges first."
        )


def refuse_twins(labels: list[Label]) -> None:
    """True and 1 are equal in Python, so as two classes no caller could tell them apart."""
    if len(set(labels)) < len(labels):
        raise DataError(
            "The labels mix True or False with the numbers 1 or 0. Give them all as the one or the other."
        )


def label_array(labels: list[Label]) -> Array:
    """Labels as an array whose dtype loses nothing of them."""
    types = set(map(type, labels))
    if len(types) == 1 and not any(isinstance(label, str) and label.endswith("\0") for label in labels):
        array = np.array(labels)
        # A fixed-width string array is as wide as its longest label in every row of a prediction.
        if array.itemsize <= 256 and array.tolist() == labels:
            return array
    return np.array(labels, object)


def _key_or_none(value: object) -> str | None:
    if isinstance(value, bytes) and value.decode(errors="ignore").encode() != value:
        raise DataError(
            f"The label {value!r} is not UTF-8, so it could not be given back. Decode the labels."
        )
    plain = isinstance(value, str | bytes | Real | Decimal | np.bool_ | datetime.date | np.datetime64)
    return (
        key_of(value) if plain and not (isinstance(value, float | np.floating) and np.isinf(value)) else None
    )


def _plain(value: object, key: str) -> Label:
    if isinstance(value, bool | np.bool_):
        return bool(value)
    if isinstance(value, Integral):
        return int(value)
    if isinstance(value, Real | Decimal):
        return float(key)
    if isinstance(value, bytes):
        return value.decode()
    return str.__str__(value) if isinstance(value, str) else key
