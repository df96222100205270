"""The contingency table of a categorical column: how often each value occurs in each class."""

from typing import Self

import numpy as np

from naively.arrays import Floats, Ints
from naively.errors import DataError, quoted
from naively.kernels.class_counts import count_codes
from naively.stats.base import Classes, NotLearnedError, Statistic
from naively.stats.records import Record, strings_in
from naively.stats.tally import Tally

MOST_VALUES = 1_000_000
MOST_CELLS = 50_000_000


class TooManyValuesError(DataError):
    """A category column outgrew the limits. The caller names the column."""


def count_cells(codes: Ints, size: int, classes: Classes) -> Tally:
    """A (classes, size) tally of one code a row. Codes outside `0..size - 1` are passed over."""
    sizes = np.array([size])
    return Tally.of(lambda w: count_codes(codes[:, None], sizes, classes.codes, classes.count, w)[0], classes)


class Categories(Statistic):
    """Counts keyed by value. The tally has spare cells, so that a new value seldom copies it."""

    def __init__(self, keys: list[str], tally: Tally) -> None:
        self._places = {key: place for place, key in enumerate(keys)}
        self._tally = tally

    @classmethod
    def of(cls, codes: Ints, keys: list[str], classes: Classes) -> Self:
        """From each row's position in the distinct `keys`, or -1 where it is missing."""
        _check_size(len(keys), classes.count)
        return cls._without_empty(keys, count_cells(codes, len(keys), classes))

    @classmethod
    def _without_empty(cls, keys: list[str], tally: Tally) -> Self:
        used = np.flatnonzero(tally.weight.any(0))
        return cls([keys[place] for place in used], tally.apply(lambda values: values[:, used]))

    def __len__(self) -> int:
        return len(self._places)

    def table(self) -> tuple[list[str], Floats]:
        """The values in sorted order, and their weights of shape (classes, values)."""
        keys, tally = self._sorted()
        return keys, tally.weight

    def present(self) -> Floats:
        """The weight of each class's rows that have a value."""
        weight: Floats = self._tally.weight.sum(1)
        return weight

    def _sorted(self) -> tuple[list[str], Tally]:
        keys = sorted(self._places)
        order = [self._places[key] for key in keys]
        return keys, self._tally.apply(lambda values: values[:, order])

    def _used(self) -> Tally:
        return self._tally.apply(lambda values: values[:, : len(self)])

    def check_room(self, other: Self) -> None:
        _check_size(
            len(self) + sum(key not in self._places for key in other._places), len(self._tally.weight)
        )

    def add(self, other: Self, classes: Ints) -> None:
        places = [self._places.setdefault(key, len(self._places)) for key in other._places]
        if (short := len(self) - self._tally.weight.shape[1]) > 0:
            self._tally = self._tally.apply(
                lambda values: np.pad(values, [(0, 0), (0, short + len(self) // 4)])
            )
        self._tally.add(other._used(), np.ix_(classes, np.array(places, np.intp)))

    def minus(self, other: Self, classes: Ints) -> Self:
        keys = list(other._places)
        for key in keys:
            if key not in self._places:
                raise NotLearnedError(f"the value {quoted(key)} was never learned")
        places = np.array([self._places[key] for key in keys], np.intp)
        try:
            left = self._used().minus(other._used(), np.ix_(classes, places))
        except NotLearnedError as error:
            raise NotLearnedError(f"{error} ({quoted(keys[error.column])})") from None
        return self._without_empty(list(self._places), left)

    def with_classes(self, order: Ints) -> Self:
        return type(self)(list(self._places), self._used().with_classes(order))

    def to_record(self) -> Record:
        keys, tally = self._sorted()
        return {"values": keys, **tally.to_record()}

    @classmethod
    def from_record(cls, record: Record, n_classes: int) -> Self:
        keys = strings_in(record, "values")
        return cls(keys, Tally.from_record(record, (n_classes, len(keys))))


def _check_size(values: int, n_classes: int) -> None:
    most = min(MOST_VALUES, MOST_CELLS // max(1, n_classes))
    if values > most:
        raise TooManyValuesError(f"has more than {most:,} distinct values")
