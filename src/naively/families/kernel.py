"""Numbers of any shape: a kernel density estimate from a histogram, tabulated in narrow bins."""

from collections.abc import Iterable

import numpy as np

from naively.arrays import Flags, Floats, Ints
from naively.data.rows import Rows
from naively.families.distributions import Distribution, Normal, PiecewiseUniform, bin_widths
from naively.families.family import Description, Family
from naively.families.worksheet import WorkedStep, Worksheet
from naively.stats.base import Classes
from naively.stats.histogram import Histogram
from naively.stats.records import Record
from naively.tables.axes import BinAxis
from naively.tables.lookup import Lookup
from naively.tables.table import Table

EVEN_BINS = 128
QUANTILE_BINS = 96
REACH = 4
"""How many bandwidths the bins extend past the least and the greatest value."""


def count_histogram(rows: Rows, column: int, classes: Classes) -> Histogram:
    values = rows.number(column)
    if np.isinf(values).any():
        rows.vet(np.array([column]))
    return Histogram.of(values, classes)


def bin_shares(histogram: Histogram, alpha: float) -> tuple[Floats, Floats]:
    """Bin edges, and each class's probability of each bin, the two open-ended ones included.

    The kernel is logistic, whose integral has a closed form. `alpha` rows of the whole column are
    added to each class, so that a value far from a class's own does not rule the class out.
    """
    centres, weight = histogram.centres(), histogram.weight
    # Working on a scale of 0 to 1 keeps the squares of huge and tiny numbers in range.
    origin, unit = centres[0], centres[-1] - centres[0]
    points = (centres - origin) / unit
    overall = _bandwidth(points, weight.sum(0))
    bandwidths = [_bandwidth(points, row) or overall for row in weight]
    reach = REACH * max(bandwidths)
    even = np.linspace(-reach, 1 + reach, EVEN_BINS + 1)
    crowded = _quantiles(points, weight.sum(0), np.linspace(0, 1, QUANTILE_BINS))
    near = crowded[:, None] + min(bandwidths) * np.array([-0.5, 0.5])
    edges = _thinned(np.concatenate([even, near.ravel()]), min(*bandwidths, even[1] - even[0]) / 4)
    edges = np.unique(origin + unit * edges)
    masses = np.array(
        [
            _masses(points, row, (edges - origin) / unit, width)
            for row, width in zip(weight, bandwidths, strict=True)
        ]
    )
    masses += np.where(masses.any(1, keepdims=True), alpha, 1) * masses.sum(0) / masses.sum()
    return edges, masses / masses.sum(1, keepdims=True)


def _quantiles(points: Floats, weight: Floats, levels: Floats) -> Floats:
    reached = np.cumsum(weight)
    places = np.searchsorted(reached, levels * reached[-1] * (1 + 1e-9))
    return np.asarray(points.take(places, mode="clip"))


def _bandwidth(points: Floats, weight: Floats) -> float:
    """Silverman's rule of thumb, or zero if there is no spread."""
    if np.count_nonzero(weight) < 2:
        return 0.0
    deviation = np.sqrt(np.average((points - np.average(points, weights=weight)) ** 2, weights=weight))
    low, high = _quantiles(points, weight, np.array([0.25, 0.75]))
    spread = min(deviation, (high - low) / 1.34) or deviation
    return float(0.9 * spread * max(1.0, weight.sum()) ** -0.2)


def _thinned(edges: Floats, gap: float) -> Floats:
    kept = [-np.inf]
    for edge in np.sort(edges):
        if edge - kept[-1] >= gap:
            kept.append(edge)
    return np.array(kept[1:])


def _masses(points: Floats, weight: Floats, edges: Floats, bandwidth: float) -> Floats:
    used = weight > 0
    z = (np.concatenate([[-np.inf], edges, [np.inf]]) - points[used, None]) * (np.pi / np.sqrt(3) / bandwidth)
    # Each side's own tail, since 1 - tail rounds to 1 long before the tail is zero.
    tails = 1 / (1 + np.exp(np.minimum(np.abs(z), 600)))
    masses = np.diff(np.where(z < 0, tails, -tails)) + np.diff((z >= 0).astype(np.float64))
    return np.asarray(weight[used] @ np.maximum(masses, 1e-250))


class Kernel(Family[Histogram]):
    name = "kernel"
    kinds = ("number", "date")
    grouped = False

    def count(self, rows: Rows, classes: Classes) -> Histogram:
        return count_histogram(rows, int(self.columns[0]), classes)

    def restore(self, record: Record, n_classes: int) -> Histogram:
        return Histogram.from_record(record, n_classes)

    def tables(self, statistic: Histogram, class_weight: Floats, alpha: float) -> list[Table]:
        if len(statistic.cells) < 2:
            return []
        edges, shares = bin_shares(statistic, alpha)
        density = np.log(shares) - np.log(bin_widths(edges))
        return [Lookup.of_known(self.name, BinAxis(int(self.columns[0]), edges), density.T)]

    def missing(self, statistic: Histogram, class_weight: Floats) -> Floats:
        return np.asarray(class_weight - statistic.weight.sum(1))[:, None]

    def constant(self, statistic: Histogram, class_weight: Floats) -> Flags:
        return np.array([len(statistic.cells) < 2])

    def describe(self, statistic: Histogram, class_weight: Floats, alpha: float) -> Description:
        rows = [row if row.any() else statistic.weight.sum(0) for row in statistic.weight]
        figures = np.array([_quantiles(statistic.centres(), row, np.array([0.1, 0.5, 0.9])) for row in rows])
        return Description("smoothed histogram", ["10% below", "median", "90% below"], figures.T[:, :, None])

    def is_whole(self, statistic: Histogram, place: int) -> bool:
        return not statistic.shift and bool((statistic.centres() % 1 == 0).all())

    def distributions(
        self, statistic: Histogram, class_weight: Floats, alpha: float, places: Ints
    ) -> Iterable[Distribution | None]:
        if len(statistic.cells) < 2:
            return [Normal.constant(statistic.centres()[0], len(class_weight))]
        return [PiecewiseUniform(*bin_shares(statistic, alpha))]

    def step(self, statistic: Histogram, sheet: Worksheet, place: int, logs: Floats) -> WorkedStep:
        step = sheet.by_class(int(self.columns[0]), logs, "density", {})
        return step.remarking("This density is read off a smoothed histogram of each class's values.")
