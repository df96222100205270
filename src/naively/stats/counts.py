"""A model's sufficient statistics by name, with the classes that they share."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeAlias, TypeVar

import numpy as np

from naively.arrays import Floats, Ints
from naively.errors import DataError, quoted
from naively.stats.base import NotLearnedError, Statistic
from naively.stats.tally import Tally

Label: TypeAlias = str | int | float | bool
Kind = TypeVar("Kind", bound=Statistic)

MOST_CLASSES = 100_000


class StatisticError(DataError):
    """The statistic called `name` refused a batch with `cause`. The model knows its columns."""

    def __init__(self, name: str, cause: DataError) -> None:
        super().__init__(name, cause)
        self.name, self.cause = name, cause


def label_order(label: Label) -> tuple[bool, Any]:
    """Sort numbers by size and before text."""
    return isinstance(label, str), label


@dataclass
class Counts:
    """Classes are sorted by label and matched by key. Every class has a positive weight."""

    labels: list[Label]
    keys: list[str]
    tally: Tally
    statistics: dict[str, Statistic]

    @classmethod
    def empty(cls) -> "Counts":
        return cls([], [], Tally(np.zeros(0)), {})

    @property
    def weight(self) -> Floats:
        """The weight of each class's rows."""
        return self.tally.weight

    def get(self, name: str, kind: type[Kind]) -> Kind:
        statistic = self.statistics[name]
        assert isinstance(statistic, kind)
        return statistic

    def is_whole(self) -> bool:
        return all(statistic.is_whole() for statistic in self.statistics.values())

    def copy(self) -> "Counts":
        return self.with_classes(np.arange(len(self.keys)))

    def with_classes(self, order: Ints) -> "Counts":
        """A copy that holds these classes only, in this order."""
        statistics = {name: statistic.with_classes(order) for name, statistic in self.statistics.items()}
        labels, keys = [self.labels[i] for i in order], [self.keys[i] for i in order]
        return Counts(labels, keys, self.tally.with_classes(order), statistics)

    def add(self, other: "Counts") -> None:
        """Merge `other` in place. If that is refused, nothing has changed."""
        for name in self.statistics.keys() & other.statistics.keys():
            with _naming_statistic(name):
                self.statistics[name].check_room(other.statistics[name])
        places = {key: place for place, key in enumerate(self.keys)}
        if any(key not in places for key in other.keys):
            places = self._add_classes(other, places)
        classes = np.array([places[key] for key in other.keys], np.intp)
        self.tally.add(other.tally, classes)
        for name, statistic in other.statistics.items():
            if name in self.statistics:
                self.statistics[name].add(statistic, classes)
            else:
                order = np.full(len(self.keys), -1)
                order[classes] = np.arange(len(classes))
                self.statistics[name] = statistic.with_classes(order)

    def _add_classes(self, other: "Counts", places: dict[str, int]) -> dict[str, int]:
        labels = dict(zip(other.keys, other.labels, strict=True)) | dict(
            zip(self.keys, self.labels, strict=True)
        )
        check_class_count(len(labels))
        keys = sorted(labels, key=lambda key: label_order(labels[key]))
        order = np.array([places.get(key, -1) for key in keys], np.intp)
        self.statistics = {name: statistic.with_classes(order) for name, statistic in self.statistics.items()}
        self.labels, self.keys, self.tally = (
            [labels[key] for key in keys],
            keys,
            self.tally.with_classes(order),
        )
        return {key: place for place, key in enumerate(keys)}

    def minus(self, other: "Counts") -> "Counts":
        """New counts without `other`. The classes that it empties remain, for the caller to check."""
        places = {key: place for place, key in enumerate(self.keys)}
        for key in other.keys:
            if key not in places:
                raise NotLearnedError(f"the model has no class {quoted(key)}")
        classes = np.array([places[key] for key in other.keys], np.intp)
        try:
            tally = self.tally.minus(other.tally, classes)
        except NotLearnedError as error:
            key = quoted(other.keys[error.column])
            raise NotLearnedError(f"class {key} was learned from fewer rows, or with other weights") from None
        statistics = {}
        for name, statistic in self.statistics.items():
            with _naming_statistic(name):
                theirs = other.statistics.get(name)
                statistics[name] = statistic if theirs is None else statistic.minus(theirs, classes)
        return Counts(self.labels, self.keys, tally, statistics)

    def without_empty_classes(self) -> "Counts":
        kept = np.flatnonzero(self.weight > 0)
        if len(kept) == len(self.keys):
            return self
        return self.with_classes(kept) if len(kept) else Counts.empty()


def check_class_count(count: int) -> None:
    if count > MOST_CLASSES:
        raise DataError(
            f"The target has more than {MOST_CLASSES:,} distinct labels, so it looks like an id or a measurement.\n"
            "Choose the column that holds the class, or group the values first."
        )


@contextmanager
def _naming_statistic(name: str) -> Iterator[None]:
    try:
        yield
    except DataError as error:
        raise StatisticError(name, error) from None
