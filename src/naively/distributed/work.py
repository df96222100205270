"""What runs on the workers, on either engine. Nothing here imports scikit-learn."""

import pickle
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from naively.arrays import Array, Floats
from naively.data.cells import cells_of
from naively.data.labels import read_labels
from naively.data.rows import match
from naively.data.sampling import ClassRates
from naively.errors import CellError, DataError, NaivelyError
from naively.kernels.threads import limited
from naively.model.answers import Answers
from naively.model.batch_counts import total_of
from naively.model.dataset import Examples, count_all
from naively.model.model import Model
from naively.stats.counts import Counts
from naively.stats.tally import Tally


@dataclass(frozen=True)
class FrameColumns:
    """Which columns of a frame are what."""

    features: list[Any]
    target: Any
    weight: Any = None
    group: Any = None

    def examples(self, table: Any, where: str) -> Examples:
        """Of a pandas frame or an Arrow table. An error calls one of the rows `where`."""
        weights = None if self.weight is None else np.asarray(table[self.weight])
        groups = None if self.group is None else table[self.group]
        return _PartitionExamples(
            _columns(table, self.features), cells_of(table[self.target]), weights, groups, where
        )


class _PartitionExamples(Examples):
    def __init__(self, x: Any, y: Any, weights: Any, groups: Any, where: str) -> None:
        super().__init__(x, y, weights, groups)
        self._where = where

    def locating(self) -> AbstractContextManager[None]:
        return _located(self._where)


@dataclass(frozen=True)
class Drawing:
    """Draws rows by class from each partition, of which `starts` has the first row's position in the frame."""

    rates: ClassRates
    layout: FrameColumns
    starts: list[int]

    def draw(self, partition: int, tables: Iterable[Any]) -> Iterator[Any]:
        # After a shuffle, Spark may lay the rows out afresh for each question.
        start = self.starts[min(partition, len(self.starts) - 1)]
        for table in filter(len, tables):
            # A label that is refused here is refused again, with its partition, when the rows are counted.
            with suppress(DataError):
                labelled, _ = read_labels(cells_of(table[self.layout.target]), None, len(table))
                yield table.take(np.flatnonzero(self.rates.draws(labelled, start)))
            start += len(table)


@dataclass(frozen=True)
class Counting:
    """Counts travel as bytes, so a task that is run again finds its inputs unchanged.

    So does a refusal of the data, which the driver can then raise as it is.
    """

    model: Model
    layout: FrameColumns

    def count(self, partition: int, tables: Iterable[Any]) -> bytes:
        batches = (self.layout.examples(t, f"A row of partition {partition}") for t in tables if len(t))
        # The engine already runs a task on each core.
        with limited(1):
            return _packed(lambda: count_all(batches, self.model))

    def add(self, parts: Iterable[bytes]) -> bytes:
        return _packed(lambda: self.total(parts))

    def total(self, parts: Iterable[bytes]) -> Counts:
        return total_of(map(self._unpacked, parts), self.model.accumulators(), self.model.schema)

    def _unpacked(self, part: bytes) -> Counts:
        content = pickle.loads(part)
        if isinstance(content, NaivelyError):
            raise content
        labels, keys, tally, records = content
        accumulators = self.model.accumulators() if keys else []
        statistics = {
            accumulator.key: accumulator.restore(records[accumulator.key], len(keys))
            for accumulator in accumulators
        }
        return Counts(labels, keys, Tally.from_record(tally, (len(keys),)), statistics)


@dataclass(frozen=True)
class Predicting:
    model: Model
    features: list[Any]
    costs: Floats | None = None
    min_confidence: float | None = None
    reasons: int = 0

    def blank(self) -> dict[str, Array]:
        """The columns of answers, with no rows."""
        return self._columns(self.model.predictor.no_answers(self.reasons))

    def answers(self, table: Any) -> dict[str, Array]:
        if not len(table):
            return self.blank()
        explain = None
        if self.reasons:
            from naively.explain.reasons import top_reasons

            explain = partial(top_reasons, self.model, n=self.reasons)
        with _located("A row"), limited(1):
            rows = match(_columns(table, self.features), self.model.schema)
            return self._columns(self.model.predictor.answer(rows, self.costs, self.min_confidence, explain))

    def _columns(self, answers: Answers) -> dict[str, Array]:
        classes = answers.classes
        # A column has one type, so labels of several, or beside None for unsure, are given as text.
        typed = self.min_confidence is None and set(map(type, classes.labels)) in ({int}, {float}, {bool})
        textual = all(isinstance(label, str) for label in classes.labels)
        labels = (
            np.array(classes.labels)
            if typed
            else np.array([*(classes.labels if textual else classes.keys), None], object)
        )
        columns = answers.columns(labels[answers.decided], classes.keys)
        return {name: np.array(c, object) if isinstance(c, list) else c for name, c in columns.items()}


@contextmanager
def _located(where: str) -> Iterator[None]:
    """A row's number within its batch would mean nothing to the user."""
    try:
        yield
    except CellError as error:
        raise DataError(f"{where}: {error.problem}\n{error.remedy}") from None


def _columns(table: Any, names: list[Any]) -> Any:
    return table.select(names) if hasattr(type(table), "column_names") else table[names]


def _packed(make: Callable[[], Counts]) -> bytes:
    try:
        counts = make()
    except NaivelyError as error:
        return pickle.dumps(error)
    records = {key: statistic.to_record() for key, statistic in counts.statistics.items()}
    return pickle.dumps((counts.labels, counts.keys, counts.tally.to_record(), records))
