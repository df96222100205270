"""Lookup tables over one, two or three columns: a weight times the counted evidence, plus a correction."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple, Self

import numpy as np

from naively.arrays import Array, Floats, Ints
from naively.caching import cached_property
from naively.data.schema import Schema
from naively.families.family import Accumulator
from naively.stats.categories import Categories
from naively.stats.records import Record, amount_in, array_in, require, strings_in, value_in
from naively.stats.tally import LenientTally
from naively.tables.axes import Axis, BinAxis, CategoryAxis
from naively.tables.lookup import Lookup, shape_of
from naively.tables.table import Table, TermColumns
from naively.tuning.accumulators import Grids
from naively.tuning.binning import Smoother, ordered_slots
from naively.tuning.columns import binned_columns
from naively.tuning.constraints import named_tables
from naively.tuning.corrections import CellFeatures, Features
from naively.tuning.late_classes import surprise
from naively.tuning.loo_evidence import CountTables, Grid, grids_of, log_ratios, with_margins
from naively.tuning.sample import LEAST_ALPHA, Sample
from naively.tuning.splitter import Split, balancing
from naively.tuning.term import UNTRIED_WEIGHT, Candidate, Context, Effect, Term

OWN_WEIGHTS = 128
"""The best columns have a weight and corrections each. The rest share weights, in ever larger groups."""
ROWS_A_WEIGHT = 12
UNTRIED_COLUMNS = 64
MOST_CORRECTED_VALUES = 1000
FEW_CELLS, MOST_CELLS = 2000, 100_000
IDLE_BINS = 8
"""A table that scores nothing is still counted, coarsely, for drift and for classes that come later."""


class Decomposition(NamedTuple):
    """How a table comes about: `weights * evidence + correction`. Arrays are of shape (classes, *slots)."""

    axes: tuple[Axis, ...]
    counts: Floats
    evidence: Floats
    weights: Floats
    correction: Floats

    @property
    def values(self) -> Floats:
        return self.weights * self.evidence + self.correction


@dataclass(frozen=True, eq=False)
class TunedLookup:
    axes: tuple[Axis, ...]
    bandwidths: tuple[float, ...]
    shrink: float
    weight: float
    correction: Array | None
    """Float32, of shape (tuned classes, *slots)."""
    imposed: bool = False
    """Whether the user asked for it. It then always has a table, and keeps rare categories in one pool."""
    lift: float = 1.0
    """Smoothing runs along ranks in which a row of a small class counts up to so many times."""

    @property
    def columns(self) -> TermColumns:
        return tuple(axis.column for axis in self.axes)

    @property
    def is_category(self) -> bool:
        """Such a table lists the values that the model knows now, and not only those on its axis."""
        return self.family == "categorical" and not self.imposed

    @property
    def family(self) -> str:
        alone = "categorical" if isinstance(self.axes[0], CategoryAxis) else "kernel"
        return [alone, "pair", "triple"][len(self.axes) - 1]

    def to_record(self, numbers: dict[Axis, int]) -> Record:
        return vars(self) | {
            "axes": [numbers[axis] for axis in self.axes],
            "bandwidths": list(self.bandwidths),
        }

    @classmethod
    def from_record(cls, record: Record, every_axis: list[Axis], n_classes: int) -> Self:
        numbers, widths = value_in(record, "axes", list), value_in(record, "bandwidths", list)
        require(
            all(isinstance(n, int) and 0 <= n < len(every_axis) for n in numbers), "a term has no such axis"
        )
        axes, shrink = tuple(every_axis[number] for number in numbers), amount_in(record, "shrink")
        columns = {axis.column for axis in axes}
        require(1 <= len(axes) == len(columns) == len(widths) <= 3, "a term has too few columns or too many")
        require(
            shrink > 1e-9 and all(w == 0 or 1e-9 < w < 1e9 for w in widths),
            "a term's smoothing is out of range",
        )
        correction = None
        if record["correction"] is not None:
            correction = array_in(record, "correction", (n_classes, *shape_of(axes)), np.float32)
        imposed = "imposed" in record and value_in(record, "imposed", bool)
        lift = amount_in(record, "lift") if "lift" in record else 1.0
        require(lift >= 1, "a term's smoothing is out of range")
        return cls(axes, tuple(widths), shrink, amount_in(record, "weight"), correction, imposed, lift)


@dataclass(frozen=True, eq=False)
class LookupTerm(Term):
    kind = "lookup"

    lookups: list[TunedLookup]

    @classmethod
    def candidates(cls, sample: Sample, split: Split) -> Iterator[Candidate]:
        """One table a column. `tuning/interactions.py` adds those of several."""
        alpha = sample.settings.alpha
        # A given `alpha` is rows added to each class in a cell, and the shrink is their sum.
        shrink = (
            None
            if alpha is None
            else float(np.clip(alpha * split.count / sample.counted_unit, LEAST_ALPHA, 1e12))
        )
        fitted = [CountTables.fit(grid, split, shrink) for grid in sample.once(_column_grids)]
        ranks = np.argsort(np.argsort([-gain for tables in fitted for gain in tables.gains], kind="stable"))
        own = np.clip(split.totals.sum() * (split.count - 1) // ROWS_A_WEIGHT, 8, OWN_WEIGHTS)
        tiers = np.ceil(np.log2(np.maximum((ranks + 1) / own, 1)))
        for tables in fitted:
            mine, tiers = np.split(tiers, [len(tables.gains)])
            for tier in np.unique(mine).tolist():
                part = tables.take(np.flatnonzero(mine == tier))
                yield LookupCandidate(
                    part, "other" if tier else "column", own * 2 ** (tier - 1) < OWN_WEIGHTS
                )
        for grid in sample.once(_named_grids):
            # In this role an interaction is never dropped, and its weight is drawn toward the columns'.
            yield LookupCandidate(CountTables.fit(grid, split), "column")

    @classmethod
    def joined(cls, terms: list[Self]) -> list[Self]:
        lookups = [lookup for term in terms for lookup in term.lookups]
        return (
            [cls(sorted(lookups, key=lambda lookup: (len(lookup.axes), lookup.columns)))] if lookups else []
        )

    @cached_property
    def _grids(self) -> Grids | None:
        binned = [lookup.axes for lookup in self.lookups if not lookup.is_category]
        return Grids(binned) if binned else None

    def accumulators(self, schema: Schema) -> list[Accumulator[Any]]:
        return [self._grids] if self._grids else []

    def grid_counts(self, context: Context) -> dict[tuple[Axis, ...], Floats]:
        """Each class's rows in each slot of the bins and interactions."""
        return self._grids.tables(context.counts.get(Grids.key, LenientTally)) if self._grids else {}

    def workings(
        self, context: Context, lookups: Sequence[TunedLookup] | None = None
    ) -> Iterator[Decomposition]:
        grids, is_new = self.grid_counts(context), context.places < 0
        # A column's weight was learned for other classes, and a new one may differ where those were alike.
        untried = UNTRIED_WEIGHT * min(
            1, np.sqrt(UNTRIED_COLUMNS / sum(len(x.axes) == 1 for x in self.lookups))
        )
        lookups = self.lookups if lookups is None else lookups
        counted = [
            _category_counts(x, context) if x.is_category else (x.axes, grids[x.axes], slice(None))
            for x in lookups
        ]
        evidences = _evidence(lookups, [counts for _, counts, _ in counted], context.units)
        for lookup, (axes, counts, slots), evidence in zip(lookups, counted, evidences, strict=True):
            by_class, raised = (-1, *[1] * len(axes)), is_new * float(len(axes) == 1)
            if context.kin is not None and len(axes) == 1:
                raised = surprise(counts / context.units[:, None], evidence, is_new)
            weights = lookup.weight + raised * max(0.0, untried - lookup.weight)
            correction = np.zeros(evidence.shape)
            if lookup.correction is not None:
                correction = context.by_class(lookup.correction[:, slots])
            yield Decomposition(axes, counts, evidence, weights.reshape(by_class), correction)

    def late_scores(self, context: Context) -> Floats | float:
        late = context.places < 0
        totals = (
            np.inner(*(x.reshape(len(x), -1) for x in (w.counts[late], w.values[~late])))
            for w in self.workings(context)
        )
        return sum(totals, 0.0) / context.counts.weight[late, None]

    def tables(self, context: Context) -> list[Table]:
        new = context.places.min() < 0
        used = [x for x in self.lookups if new or x.weight or x.imposed or x.correction is not None]
        tables: list[Table] = []
        for lookup, working in zip(used, self.workings(context, used), strict=True):
            values, varied = working.values, np.count_nonzero(working.counts.any(0)) > 1
            if lookup.imposed or (varied and values.any()):
                table = Lookup(
                    lookup.family, working.axes, values.transpose(*range(1, values.ndim), 0).copy()
                )
                pooled = lookup.imposed and lookup.family == "categorical"
                tables.append(_unpooled(table, context) if pooled else table)
        return tables

    def to_record(self) -> Record:
        axes = list(dict.fromkeys(axis for lookup in self.lookups for axis in lookup.axes))
        numbers = {axis: number for number, axis in enumerate(axes)}
        return {
            "axes": [*map(axis_record, axes)],
            "lookups": [lookup.to_record(numbers) for lookup in self.lookups],
        }

    @classmethod
    def from_record(cls, record: Record, schema: Schema, n_classes: int) -> Self:
        axes = [axis_in(axis, schema) for axis in value_in(record, "axes", list)]
        lookups = [
            TunedLookup.from_record(part, axes, n_classes) for part in value_in(record, "lookups", list)
        ]
        require(any(len(lookup.axes) == 1 for lookup in lookups), "no column has a table")
        return cls(lookups)


@dataclass
class LookupCandidate(Candidate):
    tables: CountTables
    role: Literal["column", "interaction", "other"]
    """Columns in the role "other" share one weight."""
    corrected: bool = True

    def __post_init__(self) -> None:
        self.size = 1 if self.role == "other" else len(self.tables.gains)

    def evidence(self, length: int) -> Array:
        return self.total(np.ones(1), length)[None] if self.role == "other" else self.tables.evidence(length)

    def total(self, weights: Floats, length: int) -> Array:
        return self.tables.total(np.broadcast_to(weights, self.tables.gains.shape))[:, :length]

    def refit(self, split: Split) -> Self:
        return replace(self, tables=self.tables.refit(split))

    def features(self) -> Features | None:
        return CellFeatures(self.tables.grid, self.tables.split) if self.corrected else None

    def freeze(self, weights: Floats, corrections: Floats | None, length: int) -> tuple[Term, list[Effect]]:
        tables, grid, lookups, effects = self.tables, self.tables.grid, [], []
        weights = np.broadcast_to(weights, tables.gains.shape)
        idle = corrections is None and not weights.any() and grid.order == 1
        values = tables.table * np.repeat(weights, grid.size // len(weights))
        scores = (
            (values if corrections is None else values + corrections)
            .astype(np.float32)
            .take(grid.cells[:, :length], 1)
        )
        for place, (binned, weight) in enumerate(zip(grid.tables, weights.tolist(), strict=True)):
            correction = None
            if (
                idle
                and isinstance(binned[0].axis, BinAxis)
                and len(binned[0]) > 3 * IDLE_BINS
                and not binned[0].imposed
            ):
                binned = (binned[0].view(IDLE_BINS),)
            elif corrections is not None:
                corner: tuple[slice, ...] = (slice(None), *(slice(x.extent) for x in binned))
                correction = np.zeros((len(corrections), *map(len, binned)), np.float32)
                correction[corner] = corrections.reshape(-1, *grid.shape)[:, place][corner]
            smoothing = tuple(tables.bandwidths[place].tolist()), float(tables.shrinks[place])
            imposed = all(x.imposed for x in binned)
            lookup = TunedLookup(
                tuple(x.axis for x in binned), *smoothing, weight, correction, imposed, tables.split.lift
            )
            if lookup.is_category:
                lookup = _shortened(
                    replace(lookup, weight=UNTRIED_WEIGHT) if binned[0].occupied == 1 else lookup
                )
            lookups.append(lookup)
            effects.append(
                Effect(lookup.columns, lookup.family, lookup.weight, scores[:, place], tables.gains[place])
            )
        return LookupTerm(lookups), effects


def _evidence(lookups: Sequence[TunedLookup], counts: Sequence[Floats], units: Floats) -> list[Floats]:
    """Each table's, from its counts of shape (classes, *slots). Tables of like shapes are padded to one."""
    groups: dict[tuple[float, ...], list[int]] = {}
    for place, own in enumerate(counts):
        # Small tables go together if their axes are within a power of two, and large ones only if equal.
        shape = [1 << n.bit_length() for n in own.shape] if own.size < FEW_CELLS else own.shape
        groups.setdefault((place * own.size // MOST_CELLS, lookups[place].lift, *shape), []).append(place)
    found: dict[int, Floats] = {}
    for places in groups.values():
        classes, *widest = map(max, zip(*(counts[place].shape for place in places), strict=True))
        rows, alike = np.zeros((classes, len(places), *widest)), [lookups[place] for place in places]
        corners: list[Any] = [
            (slice(None), n, *map(slice, counts[place].shape[1:])) for n, place in enumerate(places)
        ]
        for place, corner in zip(places, corners, strict=True):
            rows[corner] = counts[place]
        slots, ones = tuple(range(2, rows.ndim)), [1] * (rows.ndim - 2)
        rows /= units.reshape(-1, 1, *ones)
        totals = rows.sum(slots, keepdims=True)
        ranked = rows * balancing(totals, alike[0].lift)
        kernels = [
            Smoother(
                ranked.sum((0, *slots[:axis], *slots[axis + 1 :])),
                np.array([ordered_slots(x.axes[axis]) for x in alike]),
            ).kernels(np.array([x.bandwidths[axis] for x in alike]))
            for axis in range(len(slots))
        ]
        parts = with_margins(rows, kernels)
        total, shrinks = np.maximum(totals.sum(0), 1e-300), np.reshape([x.shrink for x in alike], (-1, *ones))
        evidence = log_ratios(parts, [part.sum(0) for part in parts], totals, total, shrinks)
        found.update(zip(places, map(evidence.__getitem__, corners), strict=True))
    return [found[place] for place in range(len(counts))]


def _column_grids(sample: Sample) -> list[Grid]:
    return grids_of([(binned,) for binned in sample.once(binned_columns)], sample.split.count)


def _named_grids(sample: Sample) -> list[Grid]:
    named = named_tables(sample, sample.once(binned_columns))
    return [grid for tables in named for grid in grids_of(tables, sample.split.count)]


def _unpooled(table: Lookup, context: Context) -> Lookup:
    """With a slot for every value that the model knows, so that one which it never saw is noticed."""
    (axis,) = table.axes
    assert isinstance(axis, CategoryAxis)
    keys = context.counts.get(f"categorical {axis.column}", Categories).table()[0]
    slots = [*map(axis.slot_of_key, keys), axis.size, axis.size + 1]
    return replace(table, axes=(CategoryAxis(axis.column, keys),), values=table.values[slots])


def _category_counts(lookup: TunedLookup, context: Context) -> tuple[tuple[Axis, ...], Floats, Ints]:
    """The axis and counts of the values that a column has now, and each slot's place on the frozen axis."""
    frozen, weight = lookup.axes[0], context.counts.weight
    assert isinstance(frozen, CategoryAxis)
    keys, known = context.counts.get(f"categorical {frozen.column}", Categories).table()
    missing = weight - known.sum(1)
    missing[missing < 1e-9 * weight] = 0
    places = {key: place for place, key in enumerate(frozen.keys)}
    slots = np.array([*(places.get(key, frozen.size + 1) for key in keys), frozen.size, frozen.size + 1])
    return (CategoryAxis(frozen.column, keys),), np.column_stack([known, missing, 0 * missing]), slots


def _shortened(lookup: TunedLookup) -> TunedLookup:
    """A category's axis serves only to name its corrections, and the rarest values' are next to nothing."""
    axis, correction = lookup.axes[0], lookup.correction
    assert isinstance(axis, CategoryAxis)
    kept = 0 if correction is None else min(axis.size, MOST_CORRECTED_VALUES)
    if kept == axis.size:
        return lookup
    correction = None if correction is None else np.delete(correction, slice(kept, axis.size), 1)
    return replace(lookup, axes=(replace(axis, keys=axis.keys[:kept]),), correction=correction)


def axis_record(axis: Axis) -> Record:
    if isinstance(axis, BinAxis):
        return {"column": axis.column, "edges": axis.edges}
    return {"column": axis.column, "keys": axis.keys}


def axis_in(record: Record, schema: Schema) -> Axis:
    column = value_in(record, "column", int)
    require(0 <= column < len(schema), "an axis has no such column")
    family = schema.spec(column).family
    if "keys" in record:
        require(family == "categorical", "an axis does not suit its column")
        return CategoryAxis(column, strings_in(record, "keys"), complete=False)
    edges = array_in(record, "edges", (None,))
    require(family in ("gaussian", "bernoulli"), "an axis does not suit its column")
    require(
        len(edges) < 1024 and (edges[1:] > edges[:-1]).all(), "an axis's edges are too many or out of order"
    )
    return BinAxis(column, edges)
