"""What runs on the workers, on either engine. Nothing here imports scikit-learn."""

import pickle
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from naively.arrays import Array
from naively.data.alignment import match
from naively.data.frames import cells_of
from naively.errors import CellError, DataError, NaivelyError
from naively.kernels.threads import limited
from naively.model.batch_counts import naming_columns
from naively.model.model import Model
from naively.stats.counts import Counts
from naively.stats.tally import Tally


@dataclass(frozen=True)
class FrameColumns:
    """Which columns of a frame are what."""

    features: list[Any]
    target: Any
    weight: Any = None

    def split(self, table: Any) -> tuple[Any, Any, Array | None]:
        """The features, labels and weights of a pandas frame or an Arrow table."""
        weights = None if self.weight is None else np.asarray(table[self.weight])
        return _columns(table, self.features), cells_of(table[self.target]), weights


@dataclass(frozen=True)
class Counting:
    """Counts travel as bytes, so a task that is run again finds its inputs unchanged.

    So does a refusal of the data, which the driver can then raise as it is.
    """

    model: Model
    layout: FrameColumns

    def count(self, partition: int, tables: Iterable[Any]) -> bytes:
        return _packed(lambda: self._sum(self._count(partition, table) for table in tables if len(table)))

    def add(self, parts: Iterable[bytes]) -> bytes:
        return _packed(lambda: self.total(parts))

    def total(self, parts: Iterable[bytes]) -> Counts:
        return self._sum(map(self._unpacked, parts))

    def _count(self, partition: int, table: Any) -> Counts:
        try:
            # The engine already runs a task on each core.
            with limited(1):
                return self.model.count(*self.layout.split(table))
        except CellError as error:
            raise located(error, f"A row of partition {partition}") from None

    def _sum(self, parts: Iterable[Counts]) -> Counts:
        total = Counts.empty()
        with naming_columns(self.model.accumulators(), self.model.schema):
            for counts in parts:
                total.add(counts)
        return total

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

    def blank(self) -> dict[str, Array]:
        """The columns of answers, with no rows."""
        return self._answers(np.zeros((0, len(self.model.counts.keys))))

    def answers(self, table: Any) -> dict[str, Array]:
        if not len(table):
            return self.blank()
        try:
            with limited(1):
                rows = match(_columns(table, self.features), self.model.schema)
                return self._answers(self.model.scorer.probabilities(rows))
        except CellError as error:
            raise located(error, "A row") from None

    def _answers(self, probabilities: Array) -> dict[str, Array]:
        counts = self.model.counts
        # A column has one type, so labels of several are given as text.
        labels = np.array(counts.labels if len(set(map(type, counts.labels))) == 1 else counts.keys)
        labels = labels.astype(object) if labels.dtype.kind == "U" else labels
        return {
            "prediction": labels[probabilities.argmax(1)],
            "confidence": probabilities.max(1),
            **{f"p_{key}": column for key, column in zip(counts.keys, probabilities.T, strict=True)},
        }


def located(error: CellError, where: str) -> DataError:
    """A row's number within its batch would mean nothing to the user."""
    return DataError(f"{where}: {error.problem}\n{error.remedy}")


def _columns(table: Any, names: list[Any]) -> Any:
    return table.select(names) if hasattr(type(table), "column_names") else table[names]


def _packed(make: Callable[[], Counts]) -> bytes:
    try:
        counts = make()
    except NaivelyError as error:
        return pickle.dumps(error)
    records = {key: statistic.to_record() for key, statistic in counts.statistics.items()}
    return pickle.dumps((counts.labels, counts.keys, counts.tally.to_record(), records))
