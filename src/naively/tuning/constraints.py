"""How tuning obeys the analyst's `Controls`: the slots of controlled columns, and the named interactions."""

import math
from collections.abc import Sequence
from dataclasses import replace

from naively.controls import Controls
from naively.errors import SettingError, quoted
from naively.tables.axes import BinAxis, CategoryAxis
from naively.tuning.binning import Binned
from naively.tuning.coarse_bins import coarse_edges, common_values
from naively.tuning.interactions import bins_of
from naively.tuning.sample import Sample

MONOTONIC_BINS = 32
"""A monotonic column has no slope, so it needs more bins than its evidence alone would pay for."""
MOST_CELLS = 60_000


def controls_of(sample: Sample) -> Controls:
    return sample.settings.controls(sample.rows.schema)


def controlled(sample: Sample, columns: list[Binned]) -> list[Binned]:
    """The columns, with those that the controls name cut as they ask."""
    controls = sample.once(controls_of)
    signs, found = controls.signs(sample.labelled.keys), {x.axis.column: x for x in columns}
    if lacking := {*controls.shaped, *(j for term in controls.terms or () for j in term)} - found.keys():
        raise SettingError(
            f"Column {quoted(sample.rows.schema.name(min(lacking)))} is sparse, and monotonic_cst, bins and "
            "named interactions need dense columns. Pass X.toarray(), or leave those settings out."
        )
    for column in controls.shaped:
        binned, bins = found[column], controls.bins.get(column)
        if bins is None:
            binned = binned.view(MONOTONIC_BINS)
        elif isinstance(binned.axis, CategoryAxis):
            binned = binned.view(common_values(binned.mass[:-2], int(bins)))
        elif not isinstance(bins, int):
            binned = _cut(sample, BinAxis(column, bins))
        elif (kind := sample.rows.schema.spec(column).kind) != "flag":
            values = sample.rows.number(column).take(sample.order)
            edges = coarse_edges(values, sample.split, bins, signs.get(column, 0), kind == "date")
            binned = _cut(sample, BinAxis(column, edges))
        # With no finer bins behind it, an interaction can only merge these, and never cuts inside one.
        found[column] = Binned(
            binned.axis, binned.codes, binned.mass, imposed=True, monotonic=column in signs
        )
    return list(found.values())


def named_tables(sample: Sample, columns: list[Binned]) -> list[list[tuple[Binned, ...]]]:
    """The axes of the named pairs, and of the named triples."""
    found, terms = {x.axis.column: x for x in columns}, sample.once(controls_of).terms or []
    return [
        [
            tuple(replace(_whole(found[j].view(bins_of(order, sample.split))), imposed=True) for j in term)
            for term in terms
            if len(term) == order
        ]
        for order in (2, 3)
    ]


def with_monotonic_bins(tables: Sequence[Sequence[Binned]]) -> list[list[Binned]]:
    """Interactions in which each monotonic column has all its bins, less any that this makes too large."""
    whole = [[*map(_whole, axes)] for axes in tables]
    return [x for x in whole if not any(axis.monotonic for axis in x) or math.prod(map(len, x)) <= MOST_CELLS]


def _whole(view: Binned) -> Binned:
    return view.finest if view.finest is not None and view.finest.monotonic else view


def _cut(sample: Sample, axis: BinAxis) -> Binned:
    return Binned.of(axis, axis.slots(sample.rows).take(sample.order), sample.split)
