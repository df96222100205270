"""What the model asks of tuning."""

from collections.abc import Mapping
from typing import Any, Self

from naively.arrays import Floats
from naively.columns.labels import Labelled
from naively.columns.rows import Rows
from naively.columns.schema import Schema
from naively.families.family import Counter
from naively.settings import Settings
from naively.statistics.base import Statistic
from naively.statistics.counts import Counts
from naively.statistics.records import Record
from naively.tables.table import Table

SAMPLE_ROWS = 50_000


class Tuning:
    """Immutable plain data that lies on top of the counts."""

    def counters(self, schema: Schema) -> list[Counter[Any]]:
        """What only this tuning counts, such as pairs."""
        raise NotImplementedError

    def tables(self, schema: Schema, counts: Counts, settings: Settings) -> tuple[Floats, list[Table]]:
        """A bias for each class, which is added to the log prior, and the weighted tables."""
        raise NotImplementedError

    def to_record(self) -> Record:
        raise NotImplementedError

    @classmethod
    def from_record(cls, record: Record, schema: Schema) -> Self:
        raise NotImplementedError


def prepare_schema(rows: Rows) -> Schema:
    """Settle, at the first fit, whatever else the schema of a model in tuned mode must hold."""
    return rows.schema


def standing_counters(schema: Schema) -> list[Counter[Any]]:
    """What a model in tuned mode counts from its first row on, beyond what its families do."""
    return []


def tune(rows: Rows, labelled: Labelled, settings: Settings) -> tuple[Tuning | None, Mapping[str, Statistic]]:
    """A tuning, or None if the rows are too few; and any statistics of these rows, by counter key."""
    return None, {}
