"""The sample's columns as tuning reads them: cut into slots for tables, and standardised for slopes."""

from dataclasses import dataclass
from functools import partial
from itertools import chain

import numpy as np

from naively.arrays import Array, Floats, Ints
from naively.kernels.codes import find_bins
from naively.kernels.threads import each, spans
from naively.tables.axes import BinAxis, CategoryAxis
from naively.tables.linear import dense
from naively.tuning.accumulators import Ranges
from naively.tuning.binning import Binned
from naively.tuning.constraints import controlled, controls_of
from naively.tuning.edges import STEP_PLACES, SortedColumns, log_likelihoods, round_between
from naively.tuning.sample import Sample, binnable_columns
from naively.tuning.splitter import Split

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
    room = CELLS_AT_ONCE // max(len(sample.order), min(len(sample.order), STEP_PLACES) * sample.split.count)
    blocks = [
        {j: sample.rows.number(j) for j in numbers[part].tolist()} for part in spans(len(numbers), room)
    ]
    found += chain(rough, *each(partial(_careful, sample, bins), [*filter(None, blocks)]))
    return controlled(sample, sorted(found, key=lambda binned: binned.axis.column))


def _category(sample: Sample, column: int) -> Binned:
    """Values are listed commonest first."""
    codes, keys = sample.rows.categories(column)
    sizes = np.bincount(codes + np.int64(1), minlength=len(keys) + 1)[1:].tolist()
    ranked = sorted((place for place, size in enumerate(sizes) if size), key=lambda i: (-sizes[i], keys[i]))
    axis = CategoryAxis(column, [keys[place] for place in ranked], complete=False)
    slots = np.full(len(keys) + 1, axis.size, np.int32)
    slots[ranked] = np.arange(axis.size)
    return Binned.of(axis, slots.take(codes.take(sample.order)), sample.split)


def _careful(sample: Sample, bins: int, columns: dict[int, Floats]) -> list[Binned]:
    """Quantile bins, as many as each column's evidence can pay for, and an edge at each abrupt step."""
    split, rows, found = sample.split, sample.rows, []
    values = np.array([*columns.values()]).take(sample.order, 1)
    ranked = SortedColumns(values)
    steps, edges = (
        ranked.step_edges(split.classes, split.count),
        ranked.edges(bins, split.balanced if split.lift > 1 else None),
    )
    for place, column in enumerate(columns):
        if rows.schema.spec(column).kind == "flag":
            edges[place], steps[place] = np.array([0.5]), np.zeros(0)
        elif len(steps[place]):
            edges[place] = np.union1d(edges[place], steps[place])
    codes, infinite = find_bins(values.T, np.arange(len(columns)), edges)
    if infinite:
        rows.vet(np.array([*columns]))
    counts = _counts(codes, max(map(len, edges)) + 2, split)
    counts[np.arange(len(edges)), [len(x) + 1 for x in edges]] = 0
    paid = (BINS_A_GAIN * np.sqrt(np.maximum(_gains(counts), 0))).astype(np.intp).tolist()
    for place, column in enumerate(columns):
        finest = Binned.of(axis := BinAxis(column, edges[place]), codes[place], split)
        finest.steps, continuous = steps[place], axis.size > 0.75 * USUAL_BINS
        # Among many distinct values, one that fills a coarse bin is a case apart, such as a sensor's limit.
        if continuous and (heavy := finest.mass[: axis.size] * FEWEST_BINS > finest.mass.sum()).any():
            finest.steps = np.union1d(finest.steps, axis.edges[heavy[:-1] | heavy[1:]])
        found.append(finest.view(max(FEWEST_BINS * (1 + continuous), paid[place])))
    return found


def _counts(codes: Ints, slots: int, split: Split) -> Array:
    """Of shape (columns, slots, classes)."""
    cells = codes + slots * np.arange(len(codes), dtype=np.int32)[:, None]
    return split.tally(cells, slots * len(codes)).T.reshape(-1, slots, split.count)


def _gains(counts: Array) -> Array:
    """The log likelihood that counts of shape (..., bins, classes) gain over the prior, beyond chance."""
    counts = counts.astype(np.float64)
    chance = np.count_nonzero(counts, (-1, -2)) / 2
    gains: Array = log_likelihoods(counts).sum(-1) - log_likelihoods(counts.sum(-2)) - chance
    return gains


def _rough(sample: Sample, columns: Ints) -> tuple[list[Binned], Ints]:
    """`FEWEST_BINS` quantile bins for many columns at once; and the columns that are left to `_careful`."""
    split, (values, rising) = sample.split, sample.once(_numbers)
    ends = np.arange(1, FEWEST_BINS) * values.shape[1] // FEWEST_BINS
    low, high = rising[:, ends - 1], rising[:, ends]
    # Ties, blanks and a rare class all call for uneven bins.
    even = np.flatnonzero((low < high).all(1) & np.isfinite(rising[:, [0, -1]]).all(1) & (split.lift == 1))
    edges = round_between(low[even], high[even])
    codes, _ = find_bins(values.T, even, [*edges])
    counts = _counts(codes, FEWEST_BINS + 2, split)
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
