"""Each column's distribution in each class, as figures ready to draw."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from naively.arrays import Floats
from naively.explanation.wording import Wording
from naively.families.family import Description, Family
from naively.families.gaussian import Gaussian
from naively.families.poisson import Poisson
from naively.model.model import Model
from naively.statistics.histogram import Histogram
from naively.statistics.tally import LenientTally
from naively.tables.axes import Axis, BinAxis
from naively.tuning.grids import Grids

MOST_VALUES = 12
MOST_BINS = 40
CURVE_POINTS = 120
SHARE_OF_ROWS = "share of the class's rows"


@dataclass(frozen=True)
class Shares:
    """`heights[class, value]`, for the commonest values."""

    names: list[str]
    heights: Floats
    caption: str
    typical: str | float = 0.0


@dataclass(frozen=True)
class Curves:
    """`heights[class, step]` over the steps between even `edges`, which are a histogram's bins unless `smooth`."""

    edges: Floats
    heights: Floats
    caption: str
    smooth: bool
    typical: float

    @property
    def centres(self) -> Floats:
        return self.edges[:-1] + np.diff(self.edges) / 2


Distribution: TypeAlias = Shares | Curves


class Distributions:
    """Counted values are shown without smoothing. A tuned model's numbers are shown as its histograms."""

    def __init__(self, model: Model) -> None:
        self._model, self._weight = model, model.counts.weight
        self._described: dict[str, Description] = {}
        self._wording = Wording(model)
        self._bins = {
            axis.column: (axis, counts[:, : axis.size])
            for (axis, *paired), counts in tuned_counts(model).items()
            if isinstance(axis, BinAxis) and not paired and axis.size > 1 and counts[:, : axis.size].any()
        }
        self._family_of = np.zeros(len(model.schema), np.intp)
        for place, family in enumerate(model.families):
            self._family_of[family.columns] = place

    def of(self, column: int) -> Distribution:
        """For a column that is used, and is not text."""
        family = self._model.families[self._family_of[column]]
        if isinstance(histogram := self._model.counts.statistics[family.key], Histogram):
            return _of_histogram(histogram, partial(self._wording.value, column))
        if column in self._bins and isinstance(family, Gaussian):
            return self._of_bins(*self._bins[column], self._figures(family, column)[0])
        described, figures = self._description(family), self._figures(family, column)
        if isinstance(family, Gaussian):
            return _bell_curves(figures[-2], figures[-1], family.log, self._weight)
        if isinstance(family, Poisson):
            return _poisson(figures[0], self._weight)
        if len(described.names) == 1:
            return Shares(described.names, figures.T, f"{described.names[0]} {described.caption}")
        return _commonest(described.names, figures.T, self._weight)

    def _of_bins(self, axis: BinAxis, counts: Floats, means: Floats) -> Distribution:
        """A tuning's bins hold about as many rows each, and the two at the ends are open."""
        shares, mass = _shares(counts), counts.sum(0) / counts.sum()
        widths = np.diff(axis.edges)
        if axis.size > MOST_VALUES and max(mass[0], mass[-1]) < 0.15:
            ends = axis.edges[0] - widths[:3].mean(), axis.edges[-1] + widths[-3:].mean()
            bounds = np.concatenate([ends[:1], axis.edges, ends[1:]])
            step = 1.0 if (axis.edges % 0.5 == 0).all() and bounds[-1] - bounds[0] > 4 else 0.0
            start = math.floor(ends[0] + 0.5) - 0.5 if step else ends[0]
            edges = _even_edges(start, ends[1], step, counts.sum())
            reached = np.pad(shares.cumsum(1), ((0, 0), (1, 0)))
            median = np.interp(0.5, np.cumsum([0, *mass]), bounds)
            return _histogram(edges, bounds, reached, float(round(median) if step else median))
        # With no width to give an end that holds many rows, the ranges are named instead.
        starts = np.unique([0, *np.linspace(1, axis.size - 1, MOST_VALUES - 1).round().astype(int)])
        names = self._wording.slots(BinAxis(axis.column, axis.edges[starts[1:] - 1]))[:-2]
        limits = np.concatenate([[-np.inf], axis.edges, [np.inf]])[mass.argmax() :][:2]
        typical = _round_number(*limits.tolist(), float(self._weight @ means / self._weight.sum()))
        return Shares(names, np.add.reduceat(shares, starts, 1), SHARE_OF_ROWS, typical)

    def _figures(self, family: Family[Any], column: int) -> Floats:
        return self._description(family).figures[:, :, np.searchsorted(family.columns, column)]

    @np.errstate(divide="ignore", invalid="ignore")
    def _description(self, family: Family[Any]) -> Description:
        if family.key not in self._described:
            statistic = self._model.counts.statistics[family.key]
            self._described[family.key] = family.describe(statistic, self._weight, 0.0)
        return self._described[family.key]


def _commonest(names: list[str], shares: Floats, weight: Floats) -> Shares:
    order = np.argsort(-(weight @ shares), kind="stable")
    if len(names) <= MOST_VALUES:
        return Shares(names, shares, SHARE_OF_ROWS, names[order[0]])
    top, rest = order[: MOST_VALUES - 1], order[MOST_VALUES - 1 :]
    heights = np.column_stack([shares[:, top], shares[:, rest].sum(1)])
    return Shares(
        [*(names[i] for i in top), f"({len(rest):,} others)"], heights, SHARE_OF_ROWS, names[top[0]]
    )


def tuned_counts(model: Model) -> dict[tuple[Axis, ...], Floats]:
    """Each class's rows in each slot of the bins and pairs that tuning chose."""
    grids = next((counter for counter in model.counters() if isinstance(counter, Grids)), None)
    return {} if grids is None else grids.tables(model.counts.get(grids.key, LenientTally))


def _shares(counts: Floats) -> Floats:
    return np.asarray(counts / np.maximum(counts.sum(1, keepdims=True), 1e-300))


def _round_number(low: float, high: float, near: float) -> float:
    """A number of few digits from `low` up to `high`, close to `near`."""
    if low <= 0 < high and abs(near) < 100 * min(high, 1e300):
        return 0.0
    inside = min(max(near, low), np.nextafter(high, low))
    candidates = (
        way(inside * 10**digits) / 10**digits for digits in range(12) for way in (math.floor, math.ceil)
    )
    return next((number for number in candidates if low <= number < high), float(inside))


def _of_histogram(histogram: Histogram, name: Callable[[float], str]) -> Distribution:
    shares, mass, centres = _shares(histogram.weight), histogram.weight.sum(0), histogram.centres()
    if histogram.shift == 0 and len(centres) <= MOST_VALUES:
        return Shares([*map(name, centres.tolist())], shares, SHARE_OF_ROWS, float(centres[mass.argmax()]))
    low, median, high = centres[np.searchsorted(mass.cumsum(), np.array([0.005, 0.5, 0.995]) * mass.sum())]
    near = centres[(centres >= low - (high - low) / 4) & (centres <= high + (high - low) / 4)]
    near = near if len(near) > 1 else centres
    gap = float(np.diff(near).min())
    edges = _even_edges(near[0] - gap / 2, near[-1] + gap / 4, gap * (histogram.shift == 0), mass.sum())
    reached = np.pad(shares.cumsum(1).repeat(2, 1)[:, :-1], ((0, 0), (1, 0)))
    return _histogram(edges, np.column_stack(histogram.bounds()).ravel(), reached, float(median))


def _even_edges(low: float, high: float, step: float, rows: float) -> Floats:
    """Bins are a whole number of the data's own steps wide, or rounded values would make a comb."""
    width = (high - low) / min(max(1.5 * math.sqrt(rows), 8), MOST_BINS)
    width = math.ceil(width / step) * step if step > width / 1e3 else width
    return low + width * np.arange(math.ceil((high - low) / width) + 1.0)


def _histogram(edges: Floats, points: Floats, reached: Floats, median: float) -> Curves:
    """`reached[class, point]` is the share of a class's rows below each point."""
    return Curves(
        edges, np.diff([np.interp(edges, points, row) for row in reached]), SHARE_OF_ROWS, False, median
    )


@np.errstate(over="ignore")
def _bell_curves(mean: Floats, deviation: Floats, log: bool, weight: Floats) -> Curves:
    reach = 2.3 if log else 3.3
    low, high, middle = (
        (mean - reach * deviation).min(),
        (mean + reach * deviation).max(),
        weight @ mean / weight.sum(),
    )
    edges = np.linspace(*((0, math.exp(min(high, 700))) if log else (low, high)), CURVE_POINTS + 1)
    x = edges[:-1] + np.diff(edges) / 2
    z = ((np.log(x) if log else x) - mean[:, None]) / deviation[:, None]
    heights = np.exp(-z * z / 2) / (deviation[:, None] * math.sqrt(2 * math.pi) * (x if log else 1))
    # A curve narrower than a step would fall between the points; it gets its mean density over its step.
    for narrow in np.flatnonzero(deviation * (np.exp(mean) if log else 1) < (edges[1] - edges[0]) / 2):
        peak = np.abs(z[narrow]).argmin()
        heights[narrow] = (np.arange(len(x)) == peak) / (edges[1] - edges[0])
    return Curves(edges, heights, "density", True, float(np.exp(middle) if log else middle))


def _poisson(rate: Floats, weight: Floats) -> Curves:
    low, high = (
        max(0, math.floor((rate - 4 * np.sqrt(rate)).min())),
        math.ceil((rate + 4 * np.sqrt(rate)).max()),
    )
    step = max(1, (high - low) // CURVE_POINTS)
    events = low + step * np.arange((high - low) // step + 2.0)
    factorials = np.array([math.lgamma(count + 1) for count in events.tolist()])
    heights = np.exp(events * np.log(np.maximum(rate, 1e-300))[:, None] - rate[:, None] - factorials)
    edges = np.append(events, events[-1] + step) - step / 2
    return Curves(edges, heights, "Poisson probability", False, float(round(weight @ rate / weight.sum())))
