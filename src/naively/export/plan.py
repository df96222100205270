"""What the SQL and ONNX exports share: a model's tables by type, checked to be exportable."""

import contextlib
import datetime
import math
import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from naively.arrays import Floats
from naively.caching import cached_property
from naively.data.cell_parser import MARKERS, marked_numbers
from naively.data.keys import is_numeral, key_of, listed
from naively.errors import ModelError
from naively.io.options import Layout
from naively.model.marginal import MarginalScorer
from naively.model.scorer import Scorer
from naively.stats.records import Record
from naively.tables.axes import Axis, CategoryAxis
from naively.tables.linear import Linear
from naively.tables.lookup import Lookup
from naively.tables.quadratic import SMALLEST_POSITIVE, Quadratic

LARGEST = float(np.finfo(np.float64).max)


class Markers(NamedTuple):
    """Missing-value markers: for category columns, and for number columns as text and as values."""

    categories: Sequence[str] = ()
    numbers: Sequence[str] = ()
    values: Sequence[float] = ()

    @classmethod
    def of(cls, layout: Record | None) -> "Markers":
        """Those that the training file was read with."""
        given = Layout.of(layout).missing
        return cls(MARKERS) if given is None else cls(given, given, marked_numbers(given))


NO_MARKERS = Markers()


class ExportPlan:
    """`labels` are the classes to report. They may include some that were declared and have no rows."""

    def __init__(self, scorer: Scorer, form: str, labels: Sequence[Any] | None, markers: Markers) -> None:
        self.schema, self.base, self.form, self.markers = scorer.schema, scorer.base, form, markers
        if len(texts := self.schema.columns_of("text")):
            raise ModelError(
                f"The model reads {listed(map(self.schema.name, texts))} as text, and {form} has no way to "
                "cut text into the same tokens, so the answers would differ.\n"
                'Score with naively itself, or train with the family "ignore" for each text column.'
            )
        self.marginal = scorer if isinstance(scorer, MarginalScorer) else None
        self.lookups = [table for table in scorer.tables if isinstance(table, Lookup)]
        self.linears = [table for table in scorer.tables if isinstance(table, Linear)]
        self.quadratics = [table for table in scorer.tables if isinstance(table, Quadratic)]
        if len(self.lookups) + len(self.linears) + len(self.quadratics) < len(scorer.tables):
            raise ModelError(f"The model has a table with no form in {form}. Score with naively itself.")
        if not all((values < np.inf).all() for values in self._arrays()):
            raise ModelError(
                f"The model has infinite or undefined likelihoods, which have no form in {form}.\n"
                "Train it with some smoothing."
            )
        self.scored_labels: list[Any] = scorer.labels.tolist()
        self.labels = self.scored_labels if labels is None else list(labels)
        places = {key_of(label): place for place, label in enumerate(self.scored_labels)}
        self.places = [places.get(key_of(label)) for label in self.labels]
        """Each label's place among the scores, or None if its probability is always zero."""

    def _arrays(self) -> Iterator[Floats]:
        yield self.base
        yield from (table.values for table in self.lookups)
        yield from (table.slope for table in self.linears)
        for table in self.quadratics:
            yield from (table.mean, table.scale, table.peak)

    @property
    def axes(self) -> list[Axis]:
        return list(dict.fromkeys(axis for lookup in self.lookups for axis in lookup.axes))

    def blanks(self, axis: CategoryAxis) -> list[str]:
        """The markers for a column of categories; none if a missing cell scores as an unseen value does."""
        if not self.markers.categories or axis.column not in self._informative_missing:
            return []
        known = self._informative_missing[axis.column]
        return [text for text in self.markers.categories if text and text not in known]

    @cached_property
    def _informative_missing(self) -> dict[int, set[str]]:
        """The known values of each category column in which a missing cell is evidence, or is drawn."""
        known: dict[int, set[str]] = {}
        informative = set()
        for lookup in self.lookups:
            for place, axis in enumerate(lookup.axes):
                if isinstance(axis, CategoryAxis):
                    known.setdefault(axis.column, set()).update(axis.keys)
                    if not np.array_equal(lookup.values.take(-2, place), lookup.values.take(-1, place)):
                        informative.add(axis.column)
        for axis in self.marginal.imputer.axes if self.marginal else ():
            if isinstance(axis, CategoryAxis):
                known.setdefault(axis.column, set()).update(axis.keys)
                informative.add(axis.column)
        return {column: known[column] for column in informative}

    def least_numbers(self) -> dict[int, float]:
        """For each column that is read as a number, the least that the model accepts: any, 0, or above 0."""
        least = {axis.column: -LARGEST for axis in self.axes if not isinstance(axis, CategoryAxis)}
        bounds = [(table.columns, 0.0 if table.only_counts else -LARGEST) for table in self.linears]
        bounds += [(table.columns, SMALLEST_POSITIVE if table.log else -LARGEST) for table in self.quadratics]
        for columns, bound in bounds:
            for column in columns.tolist():
                least[column] = max(least.get(column, bound), bound)
        return dict(sorted(least.items()))

    def limit(self, what: str, needed: int, most: int) -> None:
        if needed > most:
            raise ModelError(
                f"The model is too large for {self.form}: it needs {needed:,} {what}, and the limit is "
                f"{most:,}.\nTrain it on fewer columns or classes, or score with naively itself."
            )

    def limit_numbers(self, most: int) -> None:
        self.limit("numbers", sum(values.size for values in self._arrays()), most)


def plain_labels(labels: Sequence[Any]) -> list[Any]:
    """The labels in one type that every engine has: as they are if that is possible, or else as text."""
    types = set(map(type, labels))
    fits = all(abs(label) < 2**63 for label in labels if type(label) is int)
    if fits and len(types) == 1 and types <= {bool, int, float}:
        return list(labels)
    return [str(label) for label in labels]


def strides(table: Lookup) -> list[tuple[Axis, int]]:
    """Each axis with its step in the flattened table, in row-major order."""
    return [(axis, math.prod(table.values.shape[place + 1 : -1])) for place, axis in enumerate(table.axes)]


def spellings(axis: CategoryAxis) -> dict[str, int]:
    """The slot of each key, and of the other ways in which programs write the same value."""
    slots = {key: slot for slot, key in enumerate(axis.keys)}
    for slot, key in enumerate(axis.keys):
        for other in (key.lower(), key.upper(), f"{key}.0"):
            if key_of(other) == key:
                slots[other] = slot
        if re.fullmatch(r"[0-9]{4}-[0-9]{2}-[0-9]{2}", key):
            slots.setdefault(f"{key} 00:00:00", slot)
    # A lone surrogate is no UTF-8, so no engine can hold a value that has one.
    return {text: slot for text, slot in slots.items() if not re.search("[\ud800-\udfff]", text)}


def numeric_slots(axis: CategoryAxis, truth: bool) -> dict[float, int]:
    """The slot of each number that the axis knows. With `truth`, 1 and 0 may stand for True and False."""
    slots = {}
    if truth:
        slots = {float(key == "True"): axis.keys.index(key) for key in ("False", "True") if key in axis.keys}
    for number in (float(key) for key in axis.keys if is_numeral(key)):
        if abs(number) <= LARGEST and (slot := axis.slot_of_key(key_of(number))) < axis.size:
            slots[number] = slot
    return slots


def instant_slots(axis: CategoryAxis) -> dict[int, int]:
    """The slot of each key that is an ISO date or time stamp, by its microseconds since 1970 in UTC."""
    slots, epoch = {}, datetime.datetime.fromtimestamp(0, datetime.UTC)
    for slot, key in enumerate(axis.keys):
        if re.match("[0-9]{4}-[0-9]{2}-[0-9]{2}", key):
            with contextlib.suppress(ValueError):
                moment = datetime.datetime.fromisoformat(key)
                since = moment.replace(tzinfo=moment.tzinfo or datetime.UTC) - epoch
                slots[since // datetime.timedelta(microseconds=1)] = slot
    return slots
