"""The sample's columns as tuning reads them: cut into slots for tables, and standardised for slopes."""

from dataclasses import dataclass

import numpy as np

from naively.arrays import Array, Floats, Ints
from naively.tables.axes import Axis, BinAxis, CategoryAxis
from naively.tuning.accumulators import Ranges
from naively.tuning.binning import Binned, log_likelihoods, quantile_edges, step_edges
from naively.tuning.constraints import controlled, controls_of
from naively.tuning.sample import Sample, binnable_columns

FEWEST_BINS, USUAL_BINS, MOST_BINS = 16, 64, 256
ROWS_A_BIN = 1000
"""Beyond `USUAL_BINS`, each bin needs this many rows."""
BINS_A_GAIN = 2.0
"""Bins for each square root of the log likelihood that a column gains beyond chance."""
MOST_COUNTS = 8_000_000


def binned_columns(sample: Sample) -> list[Binned]:
    """In the schema's order."""
    categories, numbers = binnable_columns(sample.rows)
    wanted = np.clip(len(sample.order) // ROWS_A_BIN, USUAL_BINS, MOST_BINS)
    bins = int(np.clip(MOST_COUNTS // max(1, len(numbers) * sample.all_classes), FEWEST_BINS, wanted))
    found = [_category(sample, column) for column in categories.tolist()]
    found += [_number(sample, column, bins) for column in numbers.tolist()]
    return controlled(sample, sorted(found, key=lambda binned: binned.axis.column))


def _binned(sample: Sample, axis: Axis, slots: Ints) -> Binned:
    return Binned.of(axis, slots.take(sample.order), sample.split)


def _category(sample: Sample, column: int) -> Binned:
    """Values are listed commonest first."""
    codes, keys = sample.rows.categories(column)
    sizes = np.bincount(codes + np.int64(1), minlength=len(keys) + 1)[1:].tolist()
    ranked = sorted((place for place, size in enumerate(sizes) if size), key=lambda i: (-sizes[i], keys[i]))
    axis = CategoryAxis(column, [keys[place] for place in ranked], complete=False)
    slots = np.full(len(keys) + 1, axis.size, np.int32)
    slots[ranked] = np.arange(axis.size)
    return _binned(sample, axis, slots.take(codes))


def _number(sample: Sample, column: int, bins: int) -> Binned:
    """Quantile bins, as many as the column's evidence can pay for, and an edge at each abrupt step."""
    split, values = sample.split, sample.rows.number(column)
    edges, steps = np.array([0.5]), np.zeros(0)
    if sample.rows.schema.spec(column).kind != "flag":
        steps = step_edges(values, sample.labelled.classes.codes, split.count)
        weighed = (values, bins) if split.lift == 1 else (values.take(sample.order), bins, split.balanced)
        edges = np.union1d(quantile_edges(*weighed), steps)
    axis = BinAxis(column, edges)
    finest = _binned(sample, axis, axis.slots(sample.rows))
    finest.steps = steps
    counts = split.tally(finest.codes[None], len(finest)).T[: axis.size].astype(np.float64)
    chance = np.count_nonzero(counts) / 2
    gain = log_likelihoods(counts).sum() - log_likelihoods(counts.sum(0)) - chance
    return finest.view(max(FEWEST_BINS, int(BINS_A_GAIN * np.sqrt(max(gain, 0)))))


@dataclass
class Standardised:
    """The number columns that vary, as (position - centre) / scale, of shape (columns, rows)."""

    ranges: Ranges
    centre: Floats
    scale: Floats
    values: Array
    missing: Array | None


def standardised(sample: Sample) -> Standardised:
    columns = np.setdiff1d(binnable_columns(sample.rows)[1], sample.once(controls_of).shaped).tolist()
    fences = {column: fence for column in columns if (fence := _fence(sample.rows.number(column)))}
    low, high = np.array(list(fences.values()), np.float64).reshape(-1, 2).T.copy()
    ranges = Ranges(np.array(list(fences), np.int64), low, high)
    values = np.empty((len(fences), len(sample.order)), np.float32)
    for place, column in enumerate(fences):
        one = Ranges(ranges.columns[[place]], low[[place]], high[[place]])
        values[place] = one.positions(sample.rows.number(column)).take(sample.order)
    missing, weights = np.isnan(values), sample.split.whole
    present = np.maximum(~missing @ weights, 1e-30)
    values[missing] = 0
    centre = values @ weights / present
    values -= centre[:, None]
    values[missing] = 0
    scale = np.maximum(np.sqrt(values**2 @ weights / present), 1e-3)
    values /= scale[:, None]
    holes = missing.astype(np.float32) if missing.any() else None
    return Standardised(ranges, centre.astype(np.float64), scale.astype(np.float64), values, holes)


def _fence(values: Floats) -> tuple[float, float] | None:
    """The range of the values, short of any that lie further from the rest than the rest is wide."""
    known = np.sort(values[~np.isnan(values)])
    if not len(known):
        return None
    least, most, tail = float(known[0]), float(known[-1]), (len(known) + 70) // 100
    low, high = float(known[tail]), float(known[-1 - tail])
    if high > low:
        least, most = max(least, low - (high - low)), min(most, high + (high - low))
    return (least, most) if 1e-140 < most - least < 1e150 else None
