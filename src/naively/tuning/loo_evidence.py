"""Leave-one-out log likelihood ratios from smoothed tables of counts.

A cell's evidence is log P(cell | class) / P(cell). Tables of one shape are worked on together, as
arrays of shape (classes, tables, *slots).
"""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any, Self

import numpy as np

from naively.arrays import Array, Floats, Ints
from naively.caching import cached_property
from naively.kernels.cells import gather, in_lanes, lanes_for
from naively.kernels.threads import each, spans
from naively.tuning.binning import Binned, Smoother, ordered_slots
from naively.tuning.splitter import Split, contrasts

BANDWIDTHS = {1: (0.25, 0.12, 0.05, 0.02, 0.008, 0.0), 2: (0.24, 0.12, 0.06, 0.03), 3: (0.16, 0.08, 0.03)}
"""By the number of axes, in shares of the rows."""
BANDWIDTHS_APART, ROWS_FOR_APART = (0.12, 0.04, 0.008), 40_000
"""With this many rows, each axis of a table gets a bandwidth of its own."""
SHRINKS = {1: (64.0, 16.0, 4.0, 1.0), 2: (16.0, 4.0, 1.0), 3: (16.0, 4.0, 1.0)}
"""Rows of no particular class that are added to each cell."""
POOLED_ROWS = 1.0
"""Every class is given one row that is spread like all rows, so a class of few rows stays near neutral."""
OVERLAP = 0.75
"""The share of its columns' own evidence that is taken out of an interaction's."""
GROUP_FOLDS = 5
MOST_PADDING, MOST_CELLS = 20_000, 2_000_000
CELLS_AT_ONCE, CELLS_WORTH_THREADS = 150_000, 1_000_000
MOST_SMOOTHED_SLOTS = 300
"""Corrections along a longer axis are not smoothed, so no table is padded past this."""


def smoothed(tables: Array, kernels: Sequence[Array | None]) -> Array:
    """Spread counts along each axis by its kernel, of shape (tables, slots, slots)."""
    shape = tables.shape
    for axis, kernel in enumerate(kernels, 2):
        if kernel is not None and math.prod(shape[axis + 1 :]) == 1:
            tables = tables.reshape(*shape[:2], -1, shape[axis]) @ kernel
        elif kernel is not None:
            tables = kernel[:, None] @ tables.reshape(*shape[:2], math.prod(shape[2:axis]), shape[axis], -1)
    return tables.reshape(shape)


def rows_at_rate(count: Array, class_total: Array, cell_total: Array, total: Array | float) -> Array:
    """The rows that a cell would hold if all were spread like those of one class."""
    rows: Array = count * (total / (class_total + POOLED_ROWS))
    rows += cell_total * (POOLED_ROWS / (class_total + POOLED_ROWS))
    return rows


def likelihood_ratio(
    count: Array, class_total: Array, cell_total: Array, total: Array | float, shrink: Array
) -> Array:
    """P(cell | class) / P(cell), drawn toward 1. It is exactly 1 for an empty cell or an empty class."""
    ratio = rows_at_rate(count, class_total, cell_total, total)
    ratio += shrink
    ratio /= cell_total + shrink
    return ratio


def with_margins(counts: Array, kernels: Sequence[Array | None]) -> list[Array]:
    """The smoothed tables and, for an interaction, each axis's smoothed margin in a shape that broadcasts."""
    parts, axes = [smoothed(counts, kernels)], range(2, counts.ndim)
    for axis, kernel in zip(axes, kernels, strict=True) if len(axes) > 1 else ():
        margin = smoothed(np.einsum(counts, [0, 1, *axes], [0, 1, axis]), [kernel])
        parts.append(margin.reshape(*counts.shape[:2], *(-1 if x == axis else 1 for x in axes)))
    return parts


def log_ratios(
    parts: Sequence[Array],
    pooled: Sequence[Array],
    totals: Array,
    total: Array | float,
    shrink: Array,
    left_out: Array | float = 0,
) -> Array:
    """A column's evidence, or what an interaction adds to its columns', with `left_out` taken from each class.

    `parts` are from `with_margins`, `pooled` are their sums over the classes, and all arguments broadcast.
    """
    others = np.maximum(totals - left_out, 0)
    joint, *alone = (
        np.log(likelihood_ratio((part - left_out).clip(0, np.inf), others, rows, total, shrink))
        for part, rows in zip(parts, pooled, strict=True)
    )
    if alone:
        joint -= OVERLAP * pooled[0] / (pooled[0] + shrink) * reduce(np.add, alone)
    return np.asarray(joint)


@dataclass
class Grid:
    """Tables with one number of axes, padded to one shape."""

    tables: list[tuple[Binned, ...]]
    cells: Ints
    """Of shape (tables, rows): each row's place among the cells of all the tables."""
    smoothers: list[Smoother]
    """One an axis."""

    def __post_init__(self) -> None:
        self.order = len(self.smoothers)
        self.shape = (len(self.tables), *(smoother.mass.shape[1] for smoother in self.smoothers))
        self.size = math.prod(self.shape)

    @classmethod
    def of(cls, tables: list[tuple[Binned, ...]]) -> Self:
        cells, smoothers = np.arange(len(tables), dtype=np.int32)[:, None], []
        for axis in zip(*tables, strict=True):
            mass = np.zeros((len(tables), max([x.extent for x in axis])), np.float32)
            for line, x in zip(mass, axis, strict=True):
                line[: x.extent] = x.mass[: x.extent]
            smoothers.append(Smoother(mass, np.array([ordered_slots(x.axis) for x in axis])))
            before, cells = cells, np.array([x.codes for x in axis], np.int32)
            cells += before * mass.shape[1]
        return cls(tables, cells, smoothers)

    def take(self, places: Ints) -> Self:
        cells, moves = self.cells[places], (places - np.arange(len(places))) * math.prod(self.shape[1:])
        cells -= moves.astype(np.int32)[:, None]
        smoothers = [Smoother(x.mass[places], x.ordered[places]) for x in self.smoothers]
        return type(self)([self.tables[place] for place in places.tolist()], cells, smoothers)


def grids_of(tables: Sequence[tuple[Binned, ...]], classes: int) -> list[Grid]:
    """As few grids as bounded padding and memory allow."""
    groups: list[list[tuple[Binned, ...]]] = []
    shape: list[int] = []
    cells = 0
    extents = [[x.extent for x in axes] for axes in tables]
    for own, axes in sorted(zip(extents, tables, strict=True), key=lambda x: math.prod(x[0])):
        alike = (max(own) > MOST_SMOOTHED_SLOTS) == (max(shape or own) > MOST_SMOOTHED_SLOTS)
        shape, cells = [*map(max, shape or own, own)], cells + math.prod(own)
        padded = (len(groups[-1]) + 1) * math.prod(shape) if groups else math.inf
        fits = (padded - cells) * classes <= MOST_PADDING and padded * max(classes, *shape) <= MOST_CELLS
        if fits and alike:
            groups[-1].append(axes)
        else:
            groups.append([axes])
            shape, cells = own, math.prod(own)
    return [*map(Grid.of, groups)]


@dataclass
class CountTables:
    """A grid's counts of the training rows, each table smoothed in the way that best predicts left-out rows."""

    grid: Grid
    split: Split
    counts: Array
    bandwidths: Floats
    """Of shape (tables, axes)."""
    kernels: list[Array | None]
    shrinks: Floats
    gains: Floats
    """The log likelihood of the left-out rows' classes, less that under the prior."""

    @classmethod
    def fit(cls, grid: Grid, split: Split, shrink: float | None = None) -> Self:
        order, widths = grid.order, BANDWIDTHS[grid.order]
        options = [(place,) * order for place in range(len(widths))]
        if not any(x.ordered.any() for x in grid.smoothers):
            widths, options = (0.0,), options[:1]
        elif order > 1 and len(split.classes) >= ROWS_FOR_APART:
            widths = BANDWIDTHS_APART
            options = list(itertools.product(range(len(widths)), repeat=order))
        by_width, counts = (
            [x.once(Smoother.by_bandwidth, widths) for x in grid.smoothers],
            _count(grid, split),
        )
        by_option = [[*map(_chosen, by_width, option)] for option in options]
        shrinks = np.array(SHRINKS[order] if shrink is None else [shrink], np.float32)
        if split.groups is None:
            gains = _gains(counts, counts, 1, by_option, shrinks)
        else:
            folds = [_count(grid, fold) for fold in split.folds(GROUP_FOLDS)]
            gains = np.sum([_gains(part, counts - part, 0, by_option, shrinks) for part in folds], 0)
        gains, every = gains.reshape(-1, len(grid.tables)), np.arange(len(grid.tables))
        rows, columns = np.divmod(gains.argmax(0), len(options))
        best = np.array(options)[columns]
        kernels = [_chosen(x, (places, every)) for x, places in zip(by_width, best.T, strict=True)]
        bandwidths = np.array(widths)[best]
        return cls(grid, split, counts, bandwidths, kernels, shrinks[rows].astype(np.float64), gains.max(0))

    def refit(self, split: Split) -> Self:
        """With the same smoothing."""
        return replace(self, split=split, counts=_count(self.grid, split))

    def take(self, places: Ints) -> Self:
        if len(places) == len(self.gains):
            return self
        grid, counts = self.grid.take(places), self.counts.take(places, 1)
        smoothing = self.bandwidths[places], [_chosen(x, places) for x in self.kernels], self.shrinks[places]
        return type(self)(grid, self.split, counts, *smoothing, self.gains[places])

    def evidence(self, length: int) -> Array:
        """Contrasts of shape (tables, classes - 1, length), each row left out of its own."""
        table, cells = contrasts(self.table), self.grid.cells[:, :length]
        left_out, signs = self._left_out(length)[:, None], self.split.signs[:, :length]
        evidence = np.empty((len(cells), *signs.shape), np.float32)

        def fill(part: slice) -> None:
            np.multiply(left_out[part], signs, out=evidence[part])
            evidence[part] += table.take(cells[part], 1).swapaxes(0, 1)

        most = CELLS_AT_ONCE // signs.size if evidence.size > CELLS_WORTH_THREADS else len(cells)
        each(fill, spans(len(cells), most))
        return evidence

    def total(self, weights: Floats) -> Array:
        """The weighted sum of `evidence`, for all rows."""
        grid, split, weights = self.grid, self.split, weights.astype(np.float32)
        by_cell = np.repeat(weights, grid.size // len(weights))
        if split.is_whole:
            own: Array = np.zeros((1, len(split.classes)), np.float32)
            gather(self._places(None), (self._without_one * by_cell).reshape(1, -1, 1), own)
            own *= split.units
        else:
            own = weights @ self._left_out(None)
        total: Array = own * split.signs
        lanes = lanes_for(len(total), grid.cells.size, grid.size)
        gather(grid.cells, in_lanes(contrasts(self.table) * by_cell, lanes), total)
        return total

    @property
    def table(self) -> Array:
        """The evidence, of shape (classes, all cells)."""
        return self._with_and_without[0]

    @property
    def _without_one(self) -> Array:
        """How `table` changes for a class if one of its rows leaves the cell."""
        return self._with_and_without[1]

    @cached_property
    def _with_and_without(self) -> tuple[Array, Array]:
        left_out = np.arange(2, dtype=np.float32).reshape(2, *[1] * self.counts.ndim)
        table, change = log_ratios(*self._smoothed, left_out).reshape(2, self.split.count, -1)
        change -= table
        return table, change

    @cached_property
    def _smoothed(self) -> tuple[list[Array], list[Array], Array, float, Array]:
        parts, ones = with_margins(self.counts, self.kernels), [1] * self.grid.order
        totals, shrinks = self.split.totals.astype(np.float32), self.shrinks.astype(np.float32)
        pooled = [part.sum(0) for part in parts]
        return parts, pooled, totals.reshape(-1, 1, *ones), float(totals.sum()), shrinks.reshape(-1, *ones)

    def _places(self, length: int | None) -> Ints:
        """Of shape (tables, rows): where in `table` the first rows meet their own class."""
        return self.grid.cells[:, :length] + (self.split.classes[:length] * self.grid.size).astype(np.int32)

    def _left_out(self, length: int | None) -> Array:
        """Of shape (tables, rows): how leaving a row out changes the evidence for its own class."""
        places, units = self._places(length), self.split.units[:length]
        if self.split.is_whole:
            whole: Array = self._without_one.take(places) * units
            return whole
        parts, pooled, totals, total, shrinks = self._smoothed

        def own(part: Array) -> Array:
            return np.broadcast_to(part, self.counts.shape).take(places)

        left = log_ratios([*map(own, parts)], [*map(own, pooled)], own(totals), total, own(shrinks), units)
        change: Array = left - self.table.take(places)
        return change


def _count(grid: Grid, split: Split) -> Array:
    return split.tally(grid.cells, grid.size).reshape(-1, *grid.shape)


def _chosen(kernels: Array | None, index: Any) -> Array | None:
    return None if kernels is None else kernels[index]


def _gains(
    training: Array, scored: Array, left_out: int, options: Sequence[Sequence[Array | None]], shrinks: Array
) -> Floats:
    """Of shape (shrinks, options, tables), from the counts alone. A scored row is `left_out` of the training counts."""
    count, tables = training.shape[:2]
    totals = training[:, 0].reshape(count, -1).sum(1)
    total, shrink = max(float(totals.sum()), 1e-9), shrinks[:, None, None]
    places = np.flatnonzero(scored > 1e-6)
    classes = places // scored[0].size
    cells, weights, shares = places - classes * scored[0].size, scored.take(places), totals / total
    # The ratios are linear in the counts, so their mean over the classes needs no pass over every class.
    scaled = shares / (totals + POOLED_ROWS)
    mixes = np.array([np.ones_like(scaled), total * scaled + POOLED_ROWS * scaled.sum()])
    rows, mean, own = np.empty((3, len(options), len(cells)), np.float32)
    for place, kernels in enumerate(options):
        table = smoothed(training, kernels).reshape(count, -1)
        own[place], (rows[place], mean[place]) = table.take(places), (mixes @ table).take(cells, 1)
    unit, class_totals = left_out * np.minimum(weights, 1), totals[classes]
    seen = rows_at_rate(own, class_totals, rows, total)
    unseen = rows_at_rate((own - unit).clip(0, np.inf), np.maximum(class_totals - unit, 0), rows, total)
    # A row's gain is the log of its own class's ratio over that mean, and their denominators cancel.
    mean = (mean + (unseen - seen) * shares[classes]).clip(0, np.inf)
    logs = unseen + shrink
    logs /= mean + shrink
    np.log(logs, out=logs)
    logs *= weights
    ends = np.searchsorted(places, np.arange(0, scored.size + 1, scored[0, 0].size))
    filled = np.flatnonzero(ends[1:] > ends[:-1])
    gains = np.zeros((*logs.shape[:2], count * tables))
    gains[:, :, filled] = np.add.reduceat(logs, ends[filled], 2)
    by_table: Floats = gains.reshape(*logs.shape[:2], count, tables).sum(2)
    return by_table
