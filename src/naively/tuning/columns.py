"""The sample's columns as tuning reads them: cut into slots for tables, and standardised for slopes."""

from dataclasses import dataclass

import numpy as np

from naively.arrays import Array, Floats, Ints
from naively.kernels.codes import find_bins
from naively.kernels.threads import each, spans
from naively.tables.axes import Axis, BinAxis, CategoryAxis
from naively.tables.linear import dense
from naively.tuning.accumulators import Ranges
from naively.tuning.binning import Binned, log_likelihoods, quantile_edges, round_between, step_edges
from naively.tuning.constraints import controlled, controls_of
from naively.tuning.sample import Sample, binnable_columns

FEWEST_BINS, USUAL_BINS, MOST_BINS = 16, 64, 256
"""A column of many distinct values has twice the fewest."""
ROWS_A_BIN = 1000
"""Beyond `USUAL_BINS`, each bin needs this many rows."""
BINS_A_GAIN = 2.0
"""Bins for each square root of the log likelihood that a column gains beyond chance."""
MOST_COUNTS = 8_000_000
CELLS_AT_ONCE = 250_000
CAREFUL_COLUMNS, MANY_COLUMNS = 64, 128
"""Of many columns, only so many of the most telling are searched for steps and finer bins."""


def binned_columns(sample: Sample) -> list[Binned]:
    """In the schema's order."""
    categories, numbers = binnable_columns(sample.rows)
    wanted = np.clip(len(sample.order) // ROWS_A_BIN, USUAL_BINS, MOST_BINS)
    bins = int(np.clip(MOST_COUNTS // max(1, len(numbers) * sample.all_classes), FEWEST_BINS, wanted))
    found = [_category(sample, column) for column in categories.tolist()]
    rough, numbers = _rough(sample, numbers) if len(numbers) > MANY_COLUMNS else ([], numbers)
    found += rough + [_number(sample, column, bins) for column in numbers.tolist()]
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
        edges = quantile_edges(*weighed)
    if len(steps):
        edges = np.union1d(edges, steps)
    axis = BinAxis(column, edges)
    finest = _binned(sample, axis, axis.slots(sample.rows))
    continuous = axis.size > 0.75 * USUAL_BINS
    # Among many distinct values, one that fills a coarse bin is a case apart, such as a sensor's limit.
    heavy = finest.mass[: axis.size] * FEWEST_BINS * continuous > finest.mass.sum()
    finest.steps = np.union1d(steps, edges[heavy[:-1] | heavy[1:]]) if heavy.any() else steps
    gain = _gains(split.tally(finest.codes[None], len(finest)).T[: axis.size])
    return finest.view(max(FEWEST_BINS * (1 + continuous), int(BINS_A_GAIN * np.sqrt(np.maximum(gain, 0)))))


def _gains(counts: Array) -> Array:
    """The log likelihood that counts of shape (..., bins, classes) gain over the prior, beyond chance."""
    counts = counts.astype(np.float64)
    chance = np.count_nonzero(counts, (-1, -2)) / 2
    gains: Array = log_likelihoods(counts).sum(-1) - log_likelihoods(counts.sum(-2)) - chance
    return gains


def _rough(sample: Sample, columns: Ints) -> tuple[list[Binned], Ints]:
    """`FEWEST_BINS` quantile bins for many columns at once; and the columns that are left to `_number`."""
    split, (values, rising), slots = sample.split, sample.once(_numbers), FEWEST_BINS + 2
    ends = np.arange(1, FEWEST_BINS) * values.shape[1] // FEWEST_BINS
    low, high = rising[:, ends - 1], rising[:, ends]
    # Ties, blanks and a rare class all call for uneven bins.
    even = np.flatnonzero((low < high).all(1) & np.isfinite(rising[:, [0, -1]]).all(1) & (split.lift == 1))
    edges = round_between(low[even], high[even])
    codes, _ = find_bins(values.T, even, [*edges])
    cells = codes + slots * np.arange(len(even), dtype=np.int32)[:, None]
    counts = split.tally(cells, slots * len(even)).T.reshape(-1, slots, split.count)
    weak, masses = np.argsort(-_gains(counts), kind="stable")[CAREFUL_COLUMNS:], counts.sum(2, np.float64)
    found = [Binned(BinAxis(int(columns[even[i]]), edges[i]), codes[i], masses[i]) for i in weak.tolist()]
    return found, np.delete(columns, even[weak])


def _numbers(sample: Sample) -> tuple[Floats, Floats]:
    """The binnable ones, of shape (columns, rows): in the sample's order, and each column sorted."""
    columns = binnable_columns(sample.rows)[1]
    rows = dense(sample.rows.numbers(columns)) if len(columns) else np.zeros((len(sample.order), 0))
    values, rising = np.empty((2, len(columns), len(sample.order)))

    def read(part: slice) -> None:
        rising[part] = values[part] = rows[sample.order, part].T
        rising[part].sort()

    each(read, spans(len(columns), max(8, CELLS_AT_ONCE // len(sample.order))))
    return values, rising


@dataclass
class Standardised:
    """The number columns that vary, as (position - centre) / scale, of shape (columns, rows)."""

    ranges: Ranges
    centre: Floats
    scale: Floats
    values: Array
    missing: Array | None


@np.errstate(over="ignore", invalid="ignore")
def standardised(sample: Sample) -> Standardised:
    columns = binnable_columns(sample.rows)[1].astype(np.int64)
    numbers, rising = sample.once(_numbers) if len(columns) > MANY_COLUMNS else _numbers(sample)
    low, high = _fences(rising)
    varied = (high - low > 1e-140) & (high - low < 1e150) & ~np.isin(columns, sample.once(controls_of).shaped)
    ranges = Ranges(columns[varied], low[varied], high[varied])
    values = ranges.positions((numbers if varied.all() else numbers[varied]).T).T.astype(np.float32)
    missing, weights = np.isnan(values), sample.split.whole
    present = np.maximum(~missing @ weights, 1e-30)
    values[missing] = 0
    centre = values @ weights / present
    values -= centre[:, None]
    values[missing] = 0
    scale = np.maximum(np.sqrt(np.square(values) @ weights / present), 1e-3)
    values /= scale[:, None]
    holes = missing.astype(np.float32) if missing.any() else None
    return Standardised(ranges, centre.astype(np.float64), scale.astype(np.float64), values, holes)


def _fences(rising: Floats) -> tuple[Floats, Floats]:
    """The range of each line's values, short of any that lie further from the rest than the rest is wide."""
    known = np.count_nonzero(~np.isnan(rising), 1)
    tail = (known + 70) // 100
    least, low, high, most = rising[np.arange(len(rising)), [0 * tail, tail, known - 1 - tail, known - 1]]
    reach = np.where(high > low, high - low, np.inf)
    return np.maximum(least, low - reach), np.minimum(most, high + reach)
