"""Evidence from a table of counts: how much likelier a cell is in a class than in all rows together."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from naively.arrays import Array, Floats, Ints
from naively.tuning.binning import Binned
from naively.tuning.splitter import Split, contrasts

COLUMN_BANDWIDTHS = (0.0, 0.008, 0.02, 0.05, 0.12, 0.25)
COLUMN_SHRINKS = (1.0, 4.0, 16.0, 64.0)
PAIR_BANDWIDTHS = (0.03, 0.06, 0.12, 0.24)
PAIR_SHRINKS = (1.0, 4.0, 16.0)
# Every class is given one row that is spread like all rows, so a class of few rows stays near neutral.
POOLED_ROWS = 1.0
# The share of its two columns' own evidence that is taken out of a pair's.
OVERLAP = 0.75


class Smoothing(NamedTuple):
    """The kernel's width in shares of the rows, and the rows of no particular class added to each cell."""

    bandwidth: float
    shrink: float


def smoothed(counts: Floats, kernels: Sequence[Array | None]) -> Floats:
    """Spread a table of shape (classes, *slots) along its one or two axes."""
    if kernels[-1] is not None:
        counts = (counts.reshape(-1, counts.shape[-1]) @ kernels[-1]).reshape(counts.shape)
    if len(kernels) == 2 and kernels[0] is not None:
        counts = kernels[0] @ counts
    return counts


def lift(count: Array, class_total: Array, cell_total: Array, total: float, shrink: float | Array) -> Array:
    """P(cell | class) / P(cell), drawn toward 1. It is exactly 1 for an empty cell or an empty class."""
    share, floor = cell_total / total, shrink / total
    ratio: Array = ((count + POOLED_ROWS * share) / (class_total + POOLED_ROWS) + floor) / (share + floor)
    return ratio


def log_lifts(counts: Floats, totals: Floats, shrink: float) -> Floats:
    """The evidence of each cell of a smoothed table of shape (classes, *slots)."""
    class_totals = totals.reshape(-1, *[1] * (counts.ndim - 1))
    return np.log(lift(counts, class_totals, counts.sum(0), float(totals.sum()), shrink))


def overlap(counts: Floats, shrink: float) -> Floats:
    """How much of the columns' own evidence each cell of a smoothed pair repeats; none where it is empty."""
    rows: Floats = counts.sum(0)
    return OVERLAP * rows / (rows + shrink)


def smoothed_parts(counts: Floats, kernels: Sequence[Array | None]) -> list[Floats]:
    """A smoothed table and, if it is a pair's, each of its columns' alone."""
    parts = [smoothed(counts, kernels)]
    if len(kernels) == 2:
        parts += [smoothed(counts.sum(2), kernels[:1]), smoothed(counts.sum(1), kernels[1:])]
    return parts


def evidence_of(parts: Sequence[Floats], totals: Floats, shrink: float) -> Floats:
    """From `smoothed_parts`: a column's evidence, or what a pair's adds to that of its two columns."""
    evidence, *alone = (log_lifts(part, totals, shrink) for part in parts)
    if alone:
        evidence -= overlap(parts[0], shrink) * (alone[0][:, :, None] + alone[1][:, None, :])
    return evidence


@dataclass
class TableTerm:
    """One or two binned columns, smoothed in the way that best predicts each row from the others."""

    axes: tuple[Binned, ...]
    cells: Ints
    split: Split
    counts: Floats
    smoothing: Smoothing
    gain: float
    """The log likelihood of the left-out rows' classes, less that under the prior."""

    @classmethod
    def fit(cls, axes: tuple[Binned, ...], split: Split, shrink: float | None = None) -> "TableTerm":
        alone = len(axes) == 1
        cells = axes[0].codes if alone else axes[0].codes * len(axes[1]) + axes[1].codes
        shape = [len(axis) for axis in axes]
        counts = split.tally(cells, int(np.prod(shape))).reshape(-1, *shape)
        bandwidths: Sequence[float] = COLUMN_BANDWIDTHS if alone else PAIR_BANDWIDTHS
        bandwidths = bandwidths if any(axis.ordered > 1 for axis in axes) else (0.0,)
        shrinks = (shrink,) if shrink is not None else COLUMN_SHRINKS if alone else PAIR_SHRINKS
        choices = np.array([smoothed(counts, [axis.kernel(width) for axis in axes]) for width in bandwidths])
        gains = _left_out_gains(counts.reshape(split.count, -1), choices, split, shrinks)
        row, column = divmod(int(gains.argmax()), len(bandwidths))
        return cls(
            axes, cells, split, counts, Smoothing(bandwidths[column], shrinks[row]), gains[row, column]
        )

    def evidence(self, rows: Split) -> Array:
        """For the first rows, each with itself taken out of the counts."""
        cells, size = self.cells[: len(rows.classes)], self.counts[0].size
        units, kinds = rows.kinds
        if len(units) * rows.count * size > len(cells):
            return self._left_out(rows.units, rows.classes, cells)
        # Rows of one weight, class and cell have the same evidence, so each such kind is worked out once.
        unit, classes, places = np.indices((len(units), rows.count, size)).reshape(3, -1)
        evidence: Array = self._left_out(units[unit], classes, places).take(kinds * size + cells, 1)
        return evidence

    @cached_property
    def _tables(self) -> tuple[Array, list[Array]]:
        """The evidence, and the smoothed counts that it is made of: the whole, then a pair's two margins."""
        kernels = [axis.kernel(self.smoothing.bandwidth) for axis in self.axes]
        parts = smoothed_parts(self.counts, kernels)
        evidence = evidence_of(parts, self.split.totals, self.smoothing.shrink)
        return _flat(evidence), [_flat(part) for part in parts]

    def _left_out(self, units: Array, classes: Ints, cells: Ints) -> Array:
        (table, parts), shrink, totals = self._tables, self.smoothing.shrink, self.split.totals
        others = np.maximum(totals.astype(np.float32).take(classes) - units, 0)

        def own(counts: Array, slots: Ints) -> Array:
            count = np.maximum(counts.take(classes * counts.shape[1] + slots) - units, 0)
            return np.log(lift(count, others, counts.sum(0).take(slots), float(totals.sum()), shrink))

        mine = own(parts[0], cells)
        if len(self.axes) == 2:
            firsts, seconds = np.divmod(cells, len(self.axes[1]))
            mine -= overlap(parts[0], shrink).take(cells) * (own(parts[1], firsts) + own(parts[2], seconds))
        evidence = table.take(cells, 1)
        evidence.ravel()[classes * len(cells) + np.arange(len(cells))] = mine
        return contrasts(evidence)


def _flat(table: Floats) -> Array:
    return table.astype(np.float32).reshape(len(table), -1)


def _left_out_gains(counts: Floats, choices: Floats, split: Split, shrinks: Sequence[float]) -> Floats:
    """One gain for each shrink and each smoothed table, from the counts alone."""
    classes, cells = np.nonzero(counts)
    tables = choices.reshape(len(choices), split.count, -1)
    total, shrink = float(split.totals.sum()), np.array(shrinks)[:, None, None]
    shares = split.totals / total
    rows, count, class_total = tables.sum(1)[:, cells], tables[:, classes, cells], split.totals[classes]
    # Lifts are linear in the counts, so their mean over the classes needs no pass over every class.
    scaled = shares / (split.totals + POOLED_ROWS)
    mean = ((scaled @ tables)[:, cells] + POOLED_ROWS * scaled.sum() * rows / total) * total
    mean = (mean + shrink) / (rows + shrink)
    unit = np.minimum(counts[classes, cells], 1)
    seen = lift(count, class_total, rows, total, shrink)
    unseen = lift(np.maximum(count - unit, 0), class_total - unit, rows, total, shrink)
    gains: Floats = np.log(unseen / (mean + (unseen - seen) * shares[classes])) @ counts[classes, cells]
    return gains
