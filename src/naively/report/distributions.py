"""Each column's distribution in each class, as figures ready to draw."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeAlias

import numpy as np
from matplotlib.ticker import MaxNLocator

from naively.arrays import Floats
from naively.errors import ModelError
from naively.explain.phrases import Wording, are_whole
from naively.explain.summary import tuned_counts
from naively.families.distributions import Numeric
from naively.families.family import Description, Family
from naively.families.gaussian import Gaussian, MomentFamily
from naively.families.poisson import Poisson
from naively.model.model import Model
from naively.stats.histogram import Histogram
from naively.tables.axes import BinAxis

MOST_VALUES = 12
MOST_BINS = 40
CURVE_POINTS = 120
HEAVY_END = 0.15
SHARE_OF_ROWS = "share of the class's rows"
MISSING = "(missing)"


@dataclass(frozen=True)
class Shares:
    """`heights[class, value]`, for the commonest values."""

    names: list[str]
    heights: Floats
    caption: str
    typical: str | float = 0.0
    has_missing: bool = False
    """Whether the last value stands for the missing cells."""

    @property
    def of_rows(self) -> bool:
        return self.caption == SHARE_OF_ROWS


@dataclass(frozen=True)
class Curves:
    """`heights[class, step]` over the steps between even `edges`, which are a histogram's bins unless `smooth`."""

    edges: Floats
    heights: Floats
    caption: str
    smooth: bool
    typical: float
    in_decades: bool = False
    """Whether the edges are powers of ten."""

    @property
    def centres(self) -> Floats:
        return self.edges[:-1] + np.diff(self.edges) / 2


Profile: TypeAlias = Shares | Curves


class Profiles:
    """Counted values are shown without smoothing. A tuned model's numbers are shown as its histograms."""

    def __init__(self, model: Model) -> None:
        self._model, self._weight = model, model.counts.weight
        self._described: dict[str, tuple[Description, Floats]] = {}
        self._wording = Wording(model)
        self._bins = {
            axis.column: (axis, counts[:, : axis.size])
            for (axis, *paired), counts in tuned_counts(model).items()
            if isinstance(axis, BinAxis) and not paired and axis.size > 1 and counts[:, : axis.size].any()
        }
        self._family_of = np.zeros(len(model.schema), np.intp)
        for place, family in enumerate(model.families):
            self._family_of[family.columns] = place

    def of(self, column: int, named: bool = False) -> Profile:
        """For a column that is used, and is not text. If `named`, numbers are given as `Shares` of ranges.

        A share is of all the class's rows, those that lack the column included.
        """
        found, present = self._of_known(column, named), self.present(column)[:, None]
        # A class with no value at all is scored with everyone's figures, which are not its own to show.
        scale = present if found.caption == SHARE_OF_ROWS else present > 0
        found = replace(found, heights=found.heights * scale)
        if named and isinstance(found, Curves):
            axis, shares = self.ranges(column, found, MOST_VALUES - 2)
            found = Shares(self._wording.slots(axis)[:-2], shares, SHARE_OF_ROWS, found.typical)
        if isinstance(found, Shares) and found.of_rows and (present < 1).any():
            heights = np.hstack([found.heights, 1 - present])
            return replace(found, names=[*found.names, MISSING], heights=heights, has_missing=True)
        return found

    def present(self, column: int) -> Floats:
        """The share of each class's rows that have a value."""
        family = self._model.families[self._family_of[column]]
        missing = self._description(family)[1][:, np.searchsorted(family.columns, column)]
        return np.asarray(np.clip(1 - missing / self._weight, 0, 1).round(9))

    def ranges(self, column: int, found: Curves, most: int) -> tuple[BinAxis, Floats]:
        """At `most` cuts at round numbers, and the share of each class's rows that the curves put between."""
        reached = np.pad(_shares(found.heights).cumsum(1), ((0, 0), (1, 0)))
        low, high = np.interp(
            [0.01, 0.99], self._weight @ reached / (self._weight @ reached[:, -1] or 1), found.edges
        )
        whole = not found.in_decades and are_whole(self._model, column)
        ticks = np.asarray(MaxNLocator(most, steps=[1, 2, 5, 10], integer=whole).tick_values(low, high))[1:-1]
        cuts = np.unique(np.ceil(ticks) - 0.5) if whole else ticks
        below = np.array([np.interp([-np.inf, *cuts, np.inf], found.edges, row) for row in reached])
        edges = np.array([float(f"{10**cut:.2g}") for cut in cuts]) if found.in_decades else cuts
        return BinAxis(column, edges), np.diff(below) * self.present(column)[:, None]

    def _of_known(self, column: int, named: bool) -> Profile:
        family = self._model.families[self._family_of[column]]
        if isinstance(histogram := self._model.counts.statistics[family.key], Histogram):
            return _of_histogram(histogram, partial(self._wording.value, column))
        described, place = self._description(family)[0], np.searchsorted(family.columns, column)
        figures = described.figures[:, :, place]
        found: Profile
        if isinstance(family, Gaussian) and column in self._bins:
            found = self._of_bins(*self._bins[column], np.average(figures[0], weights=self._weight), named)
        elif isinstance(family, Gaussian):
            found = (_lognormal if family.log else _bell_curves)(figures[-2], figures[-1], self._weight)
        elif isinstance(family, Poisson):
            found = _poisson(figures[0], self._weight)
        elif isinstance(family, MomentFamily) and (numeric := self._numeric(family, int(place))):
            found = _of_numeric(numeric, self._weight / self._weight.sum())
        elif not described.names:
            found = Shares([family.name], np.zeros((len(self._weight), 1)), "the family describes no figures")
        elif len(described.names) == 1:
            found = Shares(described.names, figures.T, f"{described.names[0]} {described.caption}")
        else:
            found = _commonest(described.names, figures.T, self._weight)
        return found

    def _numeric(self, family: Family[Any], place: int) -> Numeric | None:
        counted = self._model.counts.statistics[family.key], self._weight, self._model.settings.plain_alpha
        try:
            [found] = family.distributions(*counted, np.array([place]))
        except ModelError:
            return None
        return found if isinstance(found, Numeric) else None

    def _of_bins(self, axis: BinAxis, counts: Floats, mean: float, named: bool) -> Profile:
        """Named ranges take the place of a histogram that would show little, or would have to invent an end."""
        mass = counts.sum(0) / counts.sum()
        if not named and axis.size > MOST_VALUES and max(mass[0], mass[-1]) < HEAVY_END:
            histogram = _redrawn(axis.edges, counts)
            if np.average(histogram.heights, 0, counts.sum(1)).max() < mass.max() + 0.4:
                return histogram
        starts = np.unique([0, *np.linspace(1, axis.size - 1, MOST_VALUES - 1).round().astype(int)])
        names = self._wording.slots(BinAxis(axis.column, axis.edges[starts[1:] - 1]))[:-2]
        middle = np.searchsorted(mass.cumsum(), 0.5)
        low, high = np.concatenate([[-np.inf], axis.edges, [np.inf]])[middle : middle + 2].tolist()
        heights = np.add.reduceat(_shares(counts), starts, 1)
        return Shares(names, heights, SHARE_OF_ROWS, _round_number(low, high, float(mean)))

    @np.errstate(divide="ignore", invalid="ignore")
    def _description(self, family: Family[Any]) -> tuple[Description, Floats]:
        """The family's figures, and the weight of its missing cells."""
        if family.key not in self._described:
            counted = self._model.counts.statistics[family.key], self._weight
            self._described[family.key] = family.describe(*counted, 0.0), family.missing(*counted)
        return self._described[family.key]


def _redrawn(cuts: Floats, counts: Floats) -> Curves:
    """From a tuning's bins, which hold about as many rows each. The open ends get their neighbours' width."""
    widths = np.diff(cuts)
    bounds = np.concatenate([[cuts[0] - widths[:3].mean()], cuts, [cuts[-1] + widths[-3:].mean()]])
    whole = bool((cuts % 0.5 == 0).all())
    edges = _even_edges(math.floor(bounds[0] + 0.5) - 0.5 if whole else bounds[0], bounds[-1], whole, counts)
    median = float(np.interp(counts.sum() / 2, np.cumsum([0, *counts.sum(0)]), bounds))
    reached = np.pad(_shares(counts).cumsum(1), ((0, 0), (1, 0)))
    return _histogram(edges, bounds, reached, round(median) if whole else _rounded(median, edges))


def _commonest(names: list[str], shares: Floats, weight: Floats) -> Shares:
    order = np.argsort(-(weight @ shares), kind="stable")
    if len(names) <= MOST_VALUES:
        return Shares(names, shares, SHARE_OF_ROWS, names[order[0]])
    top, rest = order[: MOST_VALUES - 1], order[MOST_VALUES - 1 :]
    heights = np.column_stack([shares[:, top], shares[:, rest].sum(1)])
    return Shares(
        [*(names[i] for i in top), f"({len(rest):,} others)"], heights, SHARE_OF_ROWS, names[top[0]]
    )


def _shares(counts: Floats) -> Floats:
    return np.asarray(counts / np.maximum(counts.sum(1, keepdims=True), 1e-300))


def _round_number(low: float, high: float, near: float) -> float:
    """A number of few digits from `low` up to `high`, close to `near`."""
    # A range that holds 0 and lies below the mean mostly holds nothing else.
    if low <= 0 < high < near / 2:
        return 0.0
    inside = min(max(near, low), np.nextafter(high, low))
    candidates = (
        way(inside * 10**digits) / 10**digits for digits in range(12) for way in (math.floor, math.ceil)
    )
    return next((number for number in candidates if low <= number < high), float(inside))


def _of_histogram(histogram: Histogram, name: Callable[[float], str]) -> Profile:
    shares, mass, centres = _shares(histogram.weight), histogram.weight.sum(0), histogram.centres()
    if histogram.shift == 0 and len(centres) <= MOST_VALUES:
        return Shares([*map(name, centres.tolist())], shares, SHARE_OF_ROWS, float(centres[mass.argmax()]))
    low, median, high = centres[np.searchsorted(mass.cumsum(), np.array([0.005, 0.5, 0.995]) * mass.sum())]
    near = centres[(centres >= low - (high - low) / 4) & (centres <= high + (high - low) / 4)]
    near = near if len(near) > 1 else centres
    gap = float(np.diff(near).min())
    edges = _even_edges(near[0] - gap / 2, near[-1] + gap / 4, gap * (histogram.shift == 0), histogram.weight)
    reached = np.pad(shares.cumsum(1).repeat(2, 1)[:, :-1], ((0, 0), (1, 0)))
    return _histogram(
        edges, np.column_stack(histogram.bounds()).ravel(), reached, _rounded(float(median), edges)
    )


def _even_edges(low: float, high: float, step: float, counts: Floats) -> Floats:
    """Bins are a whole number of the data's own steps wide, or rounded values would make a comb."""
    width = (high - low) / min(max(1.6 * math.sqrt(counts.sum() / len(counts)), 10), MOST_BINS)
    width = math.ceil(width / step) * step if step > width / 1e3 else width
    return low + width * np.arange(math.ceil((high - low) / width) + 1.0)


def _histogram(edges: Floats, points: Floats, reached: Floats, median: float) -> Curves:
    """`reached[class, point]` is the share of a class's rows below each point."""
    return Curves(
        edges, np.diff([np.interp(edges, points, row) for row in reached]), SHARE_OF_ROWS, False, median
    )


def _bell_curves(mean: Floats, deviation: Floats, weight: Floats) -> Curves:
    edges = np.linspace((mean - 3.3 * deviation).min(), (mean + 3.3 * deviation).max(), CURVE_POINTS + 1)
    typical = _rounded(float(np.average(mean, weights=weight)), edges)
    return Curves(edges, _densities(edges, edges, mean, deviation), "density", True, typical)


def _lognormal(mean: Floats, deviation: Floats, weight: Floats) -> Curves:
    """Over the numbers themselves, unless they span so many decades that nothing would be seen."""
    logs, typical = _bell_curves(mean, deviation, weight), math.exp(np.average(mean, weights=weight))
    if logs.edges[-1] - logs.edges[0] > math.log(1000):
        decades, typical = logs.edges / math.log(10), float(f"{typical:.3g}")
        return Curves(decades, logs.heights, "density of the logarithm", True, typical, in_decades=True)
    edges = np.linspace(math.exp(logs.edges[0]), np.exp(mean + 2.5 * deviation).max(), CURVE_POINTS + 1)
    return Curves(
        edges, _densities(edges, np.log(edges), mean, deviation), "density", True, _rounded(typical, edges)
    )


def _of_numeric(numeric: Numeric, prior: Floats) -> Curves:
    low, median, high = (numeric.quantile(prior, level) for level in (0.002, 0.5, 0.995))
    edges = np.linspace(low, high, CURVE_POINTS + 1)
    if numeric.whole:
        edges = np.arange(low, high + 2, math.ceil((high - low + 1) / CURVE_POINTS)) - 0.5
    heights = np.diff([*map(numeric.cdf, edges.tolist())], axis=0).T / np.diff(edges)
    return Curves(edges, heights, "density", not numeric.whole, _rounded(median, edges))


def _densities(edges: Floats, normal: Floats, mean: Floats, deviation: Floats) -> Floats:
    """The mean over each step, so that a curve narrower than a step cannot fall between two points.

    `normal` is the edges on the scale on which the classes are normal.
    """
    below = np.vectorize(math.erf)((normal - mean[:, None]) / (deviation[:, None] * math.sqrt(2))) / 2
    return np.asarray(np.diff(below) / np.maximum(np.diff(edges), 1e-300))


def _rounded(number: float, edges: Floats) -> float:
    """To the digits that matter in a plot with these edges."""
    return round(number, 2 - math.floor(math.log10(edges[-1] - edges[0])))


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
