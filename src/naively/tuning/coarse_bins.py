"""Coarse classing: a few bins with round edges that follow the class, and a pool for rare categories."""

import math
from collections.abc import Iterator

import numpy as np

from naively.arrays import Floats, Ints
from naively.tuning.edges import SortedColumns, log_likelihoods
from naively.tuning.splitter import Split

FINE_BINS = 100
LEAST_SHARE, LEAST_ROWS = 0.005, 20
"""A bin holds at least this share of the rows, and this many of them."""
EDGE_COST = 1.0
"""The log likelihood that an edge must gain with two classes, as in AIC. Each further class adds what chance would."""
TURN_COST = 2.0
"""And what a change of direction must gain, since the best of many zigzags is mostly chance."""
RARE_SHARE, RARE_ROWS = 0.02, 50
"""A category is rare if it is below both."""
LAST_DAY = 2_932_896
"""Of the year 9999, counted from 1970."""


def coarse_edges(values: Floats, split: Split, most: int, sign: int = 0, dates: bool = False) -> Floats:
    """Edges for at most `most` bins. With a `sign`, the second class's rate rises (1) or falls (-1) along them."""
    known = np.isfinite(values)
    values, classes, weights = values[known], split.classes[known], split.whole[known]
    edges = _round_edges(np.sort(values), max(FINE_BINS, most), dates)
    if len(edges) < 2 or values.min() == values.max():
        return edges[: most - 1]
    cells = np.searchsorted(edges, values, "right") * split.count + classes
    size = (len(edges) + 1) * split.count
    counts = np.bincount(cells, weights, size).astype(np.float64).reshape(-1, split.count)
    below = np.vstack([np.zeros(split.count), counts.cumsum(0)])
    shapes: list[Ints] = [_monotonic_ends(counts, sign)] if sign else [np.arange(len(below))]
    if not sign and split.count == 2:
        shapes += [ends(counts, way) for way in (1, -1) for ends in (_monotonic_ends, _one_turn_ends)]
    found = [ends[_best_partition(below[ends], most)] for ends in shapes]
    if len(chosen := max(found, key=lambda cuts: _worth(np.diff(below[[0, *cuts, -1]], axis=0)))):
        return edges[chosen - 1]
    # The column says nothing alone, but may beside others.
    return edges[[np.abs(below[1:-1].sum(1) - weights.sum() / 2).argmin()]]


def common_values(mass: Floats, most: int) -> int:
    """How many of these falling weights keep a bin of their own. A `most` of 0 sets no limit."""
    common = max(1, int(np.count_nonzero(mass >= min(RARE_SHARE * mass.sum(), RARE_ROWS))))
    return min(common, most - 1) if 0 < most < len(mass) else common


def roundest(low: float, high: float, dates: bool = False) -> float:
    """The roundest number above `low` and not above `high`. For dates it starts a year, a month or a day.

    >>> roundest(3870, 4120), roundest(24, 26), roundest(0.31, 0.338)
    (4000.0, 25.0, 0.32)
    """
    return next((x for x in _ever_finer(low, high, dates) if low < x <= high), high) + 0.0


def _ever_finer(low: float, high: float, dates: bool) -> Iterator[float]:
    if dates and abs(high) < LAST_DAY:
        day = np.datetime64(math.floor(high), "D")
        yield from (float(day.astype(f"M8[{unit}]").astype("M8[D]").astype(np.int64)) for unit in "YMD")
    yield 0.0
    middle, first = low / 2 + high / 2, math.floor(math.log10(max(abs(low), abs(high))))
    for power in range(first, max(first - 15, -300), -1):
        for factor in 10, 5:
            yield float(f"{round(middle / 10.0 ** (power - 1) / factor) * factor}e{power - 1}")
            yield float(f"{math.floor(high / 10.0 ** (power - 1) / factor) * factor}e{power - 1}")


def _round_edges(rising: Floats, most: int, dates: bool) -> Floats:
    """Quantiles, each moved to the roundest number that no more rows separate from it than chance would."""
    edges = SortedColumns(rising[None]).edges(most)[0] if len(rising) else rising
    if not len(edges) or rising[0] == rising[-1]:
        return edges
    ranks = np.searchsorted(rising, edges)
    slack = np.sqrt(ranks * (1 - ranks / len(rising))).astype(np.intp)
    lows, highs = rising[np.maximum(ranks - 1 - slack, 0)], rising[np.minimum(ranks + slack, len(rising) - 1)]
    found = np.unique([roundest(*gap, dates) for gap in zip(lows.tolist(), highs.tolist(), strict=True)])
    distinct: Floats = found[np.unique(np.searchsorted(rising, found), return_index=True)[1]]
    return distinct


def _monotonic_ends(counts: Floats, sign: int) -> Ints:
    """The ends of the runs that isotonic regression pools. Bins made of whole runs have monotonic rates."""
    from scipy.optimize import isotonic_regression

    rows = counts.sum(1) + 1e-9
    ends: Ints = isotonic_regression(sign * counts[:, 1] / rows, weights=rows).blocks
    return ends


def _one_turn_ends(counts: Floats, sign: int) -> Ints:
    """The same for rates that rise and then fall (1), or the reverse, turning wherever that fits best."""
    below = np.vstack([np.zeros(2), counts.cumsum(0)])
    options = (
        np.union1d(_monotonic_ends(counts[:turn], sign), turn + _monotonic_ends(counts[turn:], -sign))
        for turn in range(1, len(counts), 2)
    )
    return max(options, key=lambda ends: log_likelihoods(np.diff(below[ends], axis=0)).sum())


def _worth(counts: Floats) -> float:
    """The log likelihood of some bins, less the cost of their edges and of each turn in the rate."""
    turns = np.count_nonzero(np.diff(np.sign(np.diff(counts[:, -1] / counts.sum(1)))))
    return float(log_likelihoods(counts).sum() - EDGE_COST * len(counts) - TURN_COST * turns)


def _best_partition(below: Floats, most: int) -> Ints:
    """Where to cut cumulative counts for the greatest penalised likelihood, by dynamic programming (Fisher, 1958)."""
    total, cost = below[-1].sum(), EDGE_COST + (below.shape[1] - 2) / 2
    least = max(LEAST_SHARE * total, min(LEAST_ROWS, total / 4))
    gains = np.full((len(below), len(below)), -np.inf)
    for start in range(len(below) - 1):
        counts = below[start + 1 :] - below[start]
        gains[start, start + 1 :] = np.where(counts.sum(1) >= least, log_likelihoods(counts) - cost, -np.inf)
    best, starts = [gains[0]], []
    for _ in range(min(most, len(below)) - 1):
        longer = best[-1][:, None] + gains
        best.append(longer.max(0))
        starts.append(longer.argmax(0))
    cuts = [len(below) - 1]
    for start in reversed(starts[: int(np.argmax([score[-1] for score in best]))]):
        cuts.append(int(start[cuts[-1]]))
    return np.array(cuts[:0:-1], np.intp)
