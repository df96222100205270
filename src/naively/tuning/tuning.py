"""A tuning: plain data that turns the current counts into weighted tables."""

import itertools
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self, TypeAlias

import numpy as np

from naively.arrays import Floats, Ints
from naively.data.schema import Schema
from naively.families.family import Accumulator, families_of
from naively.settings import Settings
from naively.stats.base import Statistic, take_classes
from naively.stats.categories import Categories
from naively.stats.counts import Counts
from naively.stats.moments import Moments
from naively.stats.records import Record, array_in, require, strings_in, value_in
from naively.stats.tally import LenientTally
from naively.tables.axes import BinAxis
from naively.tables.table import Table
from naively.tuning.drift import OVERSHOOT, STEEP, has_come_alive, is_outgrown, overshoots
from naively.tuning.grids import ClippedSums, Grids
from naively.tuning.kept import LEAST_ALPHA, KeptFamily, folded
from naively.tuning.lookups import (
    LARGEST,
    NEWCOMER_WEIGHT,
    Roster,
    TunedLookup,
    amount_in,
    axis_in,
    axis_record,
)
from naively.tuning.slopes import TunedSlopes
from naively.tuning.sparse import SparseSlopes
from naively.tuning.summaries import TermSummary

if TYPE_CHECKING:
    from naively.tuning.text.tuning import TextTuning

Counted: TypeAlias = Mapping[str, Statistic]
"""Statistics that tuning made of its rows, by accumulator key, which the model need not count again."""


@dataclass(frozen=True, eq=False)
class TunedTextColumn:
    column: int
    tuning: "TextTuning"
    weight: float
    alone: bool = False
    """Whether it is the only evidence, so that its own biases are final."""

    def to_record(self) -> Record:
        return vars(self) | {"tuning": self.tuning.to_record()}

    @classmethod
    def from_record(cls, record: Record, schema: Schema) -> Self:
        from naively.tuning.text.tuning import TextTuning

        column = value_in(record, "column", int)
        require(0 <= column < len(schema) and schema.spec(column).family == "text", "a text term has no text")
        tuning = TextTuning.from_record(record["tuning"])
        return cls(column, tuning, amount_in(record, "weight"), value_in(record, "alone", bool))


@dataclass(frozen=True, eq=False)
class Tuning:
    """Whatever is kept for each class is in the order of `classes`. Any other class gets zeros."""

    classes: list[str]
    bias: Floats
    unit: float = 1.0
    """The weight that counts as one row in smoothing."""
    lookups: list[TunedLookup] = field(default_factory=list)
    slopes: TunedSlopes | None = None
    sparse: SparseSlopes | None = None
    kept: list[KeptFamily] = field(default_factory=list)
    texts: list[TunedTextColumn] = field(default_factory=list)
    terms: list[TermSummary] = field(default_factory=list)
    """The most important first."""
    notes: list[str] = field(default_factory=list)

    @cached_property
    def _grids(self) -> Grids | None:
        frozen = [lookup.axes for lookup in self.lookups if not lookup.is_category]
        return Grids(frozen) if frozen else None

    @cached_property
    def _sums(self) -> ClippedSums | None:
        return ClippedSums(self.slopes.ranges) if self.slopes else None

    def accumulators(self, schema: Schema) -> list[Accumulator[Any]]:
        """What only this tuning counts."""
        return [accumulator for accumulator in (self._grids, self._sums) if accumulator is not None]

    def tables(self, schema: Schema, counts: Counts, settings: Settings) -> tuple[Floats, list[Table]]:
        """A bias for each class, which is added to the log prior, and the weighted tables."""
        classes = self._places(counts)
        bias, tables = take_classes(self.bias, classes), self._lookup_tables(counts, classes)
        if self.slopes and self._sums:
            means = self._sums.means(counts.get(self._sums.key, LenientTally))
            if (linear := self.slopes.table(*means, classes)).slope.any():
                tables.append(linear)
        kept = self.kept
        if len(outgrown := self.outgrown(schema, counts)):
            # Their bins cannot tell the new numbers apart, but their exact moments can.
            weight = np.array([NEWCOMER_WEIGHT / np.sqrt(len(outgrown))])
            kept = [*kept, KeptFamily("gaussian", outgrown, LEAST_ALPHA, False, weight)]
        for family in families_of(schema) if kept else ():
            ways = [way for way in kept if way.key == family.key]
            statistic = counts.statistics[family.key]
            tables += [table for way in ways for table in way.tables(family, statistic, counts.weight)]
        if self.sparse:
            tables.append(self.sparse.table(schema, classes))
        for text in self.texts:
            if text.weight > 0:
                tables.append(text.tuning.table(schema, text.column, counts, text.weight))
                bias += text.tuning.bias_of(counts) if text.alone else 0
        return bias, folded(tables)

    def outgrown(self, schema: Schema, counts: Counts) -> Ints:
        """The number columns in which many rows now lie beyond all that tuning saw."""
        if self._grids is None or "gaussian" not in counts.statistics:
            return np.zeros(0, np.int64)
        numbers, moments = schema.columns_of("gaussian"), counts.get("gaussian", Moments)
        shifts: dict[int, Floats] = {}
        if self.slopes and self._sums:
            ranges = self.slopes.ranges
            places = np.minimum(np.searchsorted(numbers, ranges.columns), len(numbers) - 1)
            exact = moments.weight[:, places], moments.mean[:, places]
            found = overshoots(ranges, exact, self._sums.means(counts.get(self._sums.key, LenientTally)))
            moved = (numbers[places] == ranges.columns) & (np.abs(found).max(0) > OVERSHOOT)
            shifts = dict(zip(ranges.columns[moved].tolist(), found.T[moved], strict=True))
        new, columns = self._places(counts) < 0, []
        for (axis, *others), cells in self._grids.tables(counts.get(self._grids.key, LenientTally)).items():
            if others or not isinstance(axis, BinAxis):
                continue
            shift = shifts.get(axis.column)
            if has_come_alive(axis, cells) if shift is None else is_outgrown(cells, shift, new):
                columns.append(axis.column)
        return np.array(columns, np.int64)

    def relied_on(self, counts: Counts) -> Ints:
        """The columns that were never missing and have a steep slope, which other slopes lean against."""
        if not (self.slopes and self._sums) or len(self.slopes.scale) < 2:
            return np.zeros(0, np.int64)
        ranges, prior = self.slopes.ranges, counts.weight / counts.weight.sum()
        present, positions = self._sums.means(counts.get(self._sums.key, LenientTally))
        slope = self.slopes.table(present, positions, self._places(counts)).slope
        slope = slope * (self.slopes.scale * (ranges.high - ranges.low))[:, None]
        spread = np.sqrt(
            (slope - (slope @ prior)[:, None]) ** 2 @ prior / max(prior @ (1 - prior) / 2, 1e-12)
        )
        # Any grid has a cell for every row since tuning, missing or not.
        grids = self._grids.tables(counts.get(self._grids.key, LenientTally)) if self._grids else {}
        totals, rows = present.sum(0), [cells.sum() for cells in itertools.islice(grids.values(), 1)]
        relied: Ints = ranges.columns[(spread > STEEP) & (totals >= (1 - 1e-9) * max([totals.max(), *rows]))]
        return relied

    def _places(self, counts: Counts) -> Ints:
        places = {key: place for place, key in enumerate(self.classes)}
        return np.array([places.get(key, -1) for key in counts.keys])

    def _lookup_tables(self, counts: Counts, places: Ints) -> list[Table]:
        classes = Roster(places, sum(len(lookup.axes) == 1 for lookup in self.lookups))
        grids = self._grids.tables(counts.get(self._grids.key, LenientTally)) if self._grids else {}
        tables = []
        for lookup in self.lookups:
            if lookup.is_category:
                keys, known = counts.get(f"categorical {lookup.columns[0]}", Categories).table()
                missing = counts.weight - known.sum(1)
                missing[missing < 1e-9 * counts.weight] = 0
                tables.append(lookup.category_table(keys, known / self.unit, missing / self.unit, classes))
            else:
                tables.append(lookup.table(grids[lookup.axes] / self.unit, classes))
        return [table for table in tables if table is not None]

    def to_record(self) -> Record:
        axes = list(dict.fromkeys(axis for lookup in self.lookups for axis in lookup.axes))
        numbers = {axis: number for number, axis in enumerate(axes)}
        return {
            "classes": self.classes,
            "bias": self.bias,
            "unit": self.unit,
            "axes": [axis_record(axis) for axis in axes],
            "lookups": [lookup.to_record(numbers) for lookup in self.lookups],
            "slopes": self.slopes and self.slopes.to_record(),
            "sparse": self.sparse and self.sparse.to_record(),
            "kept": [way.to_record() for way in self.kept],
            "texts": [text.to_record() for text in self.texts],
            "terms": [term.to_record() for term in self.terms],
            "notes": self.notes,
        }

    @classmethod
    def from_record(cls, record: Record, schema: Schema) -> Self:
        classes, unit = strings_in(record, "classes"), value_in(record, "unit", float)
        require(1 <= unit < np.inf, "the unit of weight is out of range")
        axes = [axis_in(axis, schema) for axis in value_in(record, "axes", list)]
        families = {family.key: family for family in families_of(schema)}
        return cls(
            classes,
            array_in(record, "bias", (len(classes),), least=-LARGEST, below=LARGEST),
            unit,
            [TunedLookup.from_record(part, axes, len(classes)) for part in value_in(record, "lookups", list)],
            None
            if record["slopes"] is None
            else TunedSlopes.from_record(record["slopes"], schema, len(classes)),
            None
            if record["sparse"] is None
            else SparseSlopes.from_record(record["sparse"], schema, len(classes)),
            [KeptFamily.from_record(part, families) for part in value_in(record, "kept", list)],
            [TunedTextColumn.from_record(part, schema) for part in value_in(record, "texts", list)],
            [TermSummary.from_record(part, schema) for part in value_in(record, "terms", list)],
            strings_in(record, "notes"),
        )
