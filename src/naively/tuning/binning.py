"""Cut a column into slots, and say which slots are neighbours."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from naively.arrays import Array, Flags, Floats, Ints
from naively.caching import cached_property
from naively.tables.axes import Axis, BinAxis, CategoryAxis
from naively.tuning.splitter import Split

SPIKE = 5
"""A value that fills a bin is a spike beside one that is this many times rarer."""
STEP_WINDOWS, LEAST_WINDOW, STEP_PLACES = 32, 15, 1024
"""A step is sought between two windows of a 32nd of the rows each, in at most so many places."""
STEP_GAIN, MOST_STEPS = 16.0, 3


@dataclass(eq=False)
class Binned:
    """An axis, each sample row's slot on it, and the weight in each slot."""

    axis: Axis
    codes: Ints
    mass: Floats
    steps: Floats = field(default_factory=lambda: np.zeros(0))
    """Edges at which the class changes abruptly. Every coarser view keeps them."""
    finest: "Binned | None" = None
    imposed: bool = False
    """Whether the user's settings asked for it."""
    monotonic: bool = False
    _views: dict[int, "Binned"] = field(default_factory=dict)

    @classmethod
    def of(cls, axis: Axis, codes: Ints, split: Split) -> "Binned":
        weights = split.balanced if isinstance(axis, BinAxis) else split.whole
        return cls(axis, codes, np.bincount(codes, weights, axis.size + 2).astype(np.float64))

    def __len__(self) -> int:
        return len(self.mass)

    @cached_property
    def occupied(self) -> int:
        return int(np.count_nonzero(self.mass))

    @cached_property
    def extent(self) -> int:
        """The slots up to the last in use. Tuning skips the rest, which in most columns are the last two."""
        return int(self.codes.max()) + 1

    def view(self, most: int) -> "Binned":
        """The column in about `most` bins of even weight, or with only its `most` commonest values told apart."""
        if self.finest is not None:
            return self.finest.view(most)
        if self.axis.size > most and most not in self._views:
            self._views[most] = self._merged(most)
        return self._views.get(most, self)

    def _merged(self, most: int) -> "Binned":
        fine, axis = self.axis, self.axis
        if isinstance(fine, CategoryAxis):
            axis = CategoryAxis(fine.column, fine.keys[:most], complete=False)
            slots = [*map(axis.slot_of_key, fine.keys)]
        else:
            edges = fine.edges[cuts(self.mass[: fine.size], most)]
            axis = BinAxis(fine.column, np.union1d(edges, self.steps) if len(self.steps) else edges)
            slots = [0, *axis.edges.searchsorted(fine.edges, "right").tolist()]
        renamed = np.array([*slots, axis.size, axis.size + 1], np.int32)
        mass = np.bincount(renamed, self.mass, axis.size + 2).astype(np.float64)
        return Binned(axis, renamed.take(self.codes), mass, finest=self)


def ordered_slots(axis: Axis) -> int:
    """How many slots have neighbours to borrow from. Two bins are as unlike as two categories."""
    return axis.size if isinstance(axis, BinAxis) and axis.size > 2 else 0


@dataclass
class Smoother:
    """One axis of many tables: the weight in each slot, of shape (tables, slots), and their `ordered_slots`.

    The kernel is Gaussian in ranks, so units and outliers do not matter, and a spike such as "90% zeros"
    lies far from the bins beside it.
    """

    mass: Array
    ordered: Ints
    _results: dict[Hashable, Array | None] = field(default_factory=dict)

    def kernels(self, bandwidths: Floats) -> Array | None:
        """How much each slot's rows count in each other slot. None is not at all.

        `bandwidths` broadcast against the tables, and two axes of slots follow theirs.
        """
        if not self.ordered.any() or not bandwidths.any():
            return None
        near = np.arange(self.mass.shape[1]) < self.ordered[:, None]
        bins, alone = self.mass * near, np.eye(near.shape[1], dtype=np.bool_)
        ranks = (bins.cumsum(1) - bins / 2) / np.maximum(bins.sum(1, keepdims=True), 1e-30)
        scales = -0.5 * np.where(bandwidths, bandwidths, 1) ** -2
        kernels: Array = (
            np.square(ranks[:, :, None] - ranks[:, None]) * scales.astype(ranks.dtype)[..., None, None]
        )
        np.exp(np.maximum(kernels, -30, out=kernels), out=kernels)
        kernels *= (near[:, :, None] & near[:, None] | alone).astype(ranks.dtype)
        if not bandwidths.all():
            kernels[np.broadcast_to(bandwidths == 0, kernels.shape[:-2])] = alone
        return kernels

    def by_bandwidth(self, bandwidths: tuple[float, ...]) -> Array | None:
        """Of shape (bandwidths, tables, slots, slots)."""
        return self.kernels(np.array(bandwidths)[:, None])

    def once(self, work: Callable[["Smoother", Any], Array | None], setting: Hashable) -> Array | None:
        """`work(self, setting)`, remembered, since it is the same in every fold."""
        if (work, setting) not in self._results:
            self._results[work, setting] = work(self, setting)
        return self._results[work, setting]


def step_edges(values: Floats, classes: Ints, count: int) -> Floats:
    """Thresholds at which the class changes abruptly, by a G-test between the rows just below and just above."""
    order = np.argsort(values)[: np.count_nonzero(~np.isnan(values))]
    values, window = values[order], max(LEAST_WINDOW, len(order) // STEP_WINDOWS)
    ends = np.flatnonzero(values[1:] > values[:-1]) + 1
    if len(ends) < 2:
        return np.zeros(0)
    ends = np.concatenate([[0], ends[:: -(-len(ends) // STEP_PLACES)], [len(values)]])
    runs = np.repeat(np.arange(1, len(ends)), np.diff(ends))
    cells = classes[order].astype(np.intp) * len(ends) + runs
    below = np.bincount(cells, minlength=count * len(ends)).reshape(count, -1).cumsum(1, np.float64)
    first = np.maximum(np.searchsorted(ends, ends[1:-1] - window, "right") - 1, 0)
    last = np.minimum(np.searchsorted(ends, ends[1:-1] + window), len(ends) - 1)
    left, right = (below[:, 1:-1] - below.take(first, 1)).T, (below.take(last, 1) - below[:, 1:-1]).T
    gains = log_likelihoods(left) + log_likelihoods(right) - log_likelihoods(left + right)
    found: list[float] = []
    while len(found) < MOST_STEPS and gains.max() > STEP_GAIN + count / 2:
        found.append(end := ends[1 + gains.argmax()])
        gains[np.abs(ends[1:-1] - end) <= window] = 0
    after = np.sort(np.array(found, np.intp))
    return round_between(values[after - 1], values[after]) if found else np.zeros(0)


def log_likelihoods(counts: Array) -> Floats:
    """The greatest log likelihood of each line of counts by class."""
    rows = counts.sum(-1)
    found: Floats = (counts * np.log(counts + 1e-300)).sum(-1) - rows * np.log(rows + 1e-300)
    return found


def cuts(mass: Floats, most: int) -> Ints:
    """After which of these rising values to cut, for at most `most` bins of even weight.

    A value heavier than a bin counts as one bin, which leaves the other bins to the other values.
    """
    if len(mass) <= most:
        return np.arange(max(0, len(mass) - 1))
    capped = mass
    for _ in range(8):
        cap = capped.sum() / most
        if capped.max() <= 1.05 * cap:
            break
        capped = np.minimum(mass, cap)
    ends = capped.cumsum()
    bins = ((ends - capped / 2) * (most / ends[-1])).astype(np.intp)
    return np.nonzero(bins[1:] > bins[:-1])[0]


def quantile_edges(values: Floats, most: int, weights: Array | None = None) -> Floats:
    """Edges for `most` bins, and a bin for each spike alone. A value equal to an edge lies above it."""
    known = ~np.isnan(values)
    if weights is None:
        distinct, counts = np.unique(values[known], return_counts=True)
        mass = counts
    else:
        distinct, places, counts = np.unique(values[known], return_inverse=True, return_counts=True)
        mass = np.bincount(places, weights[known])
    if len(distinct) == 1:
        # Rows still to come may lie on either side of a value that is so far constant.
        return np.append(distinct, np.nextafter(distinct, np.inf))
    heavy = counts >= counts.sum() / most
    below = heavy[:-1] & (counts[:-1] >= SPIKE * counts[1:])
    above = heavy[1:] & (counts[1:] >= SPIKE * counts[:-1])
    cut = below | above
    cut[cuts(mass.astype(np.float64), most)] = True
    after = cut.nonzero()[0]
    low, high = distinct[after], distinct[after + 1]
    if (below | above).any() and np.median(counts) == 1 and (distinct % 1).any():
        low, high = _hugging(low, high, below[after], above[after])
    return round_between(low, high)


def _hugging(low: Floats, high: Floats, below: Flags, above: Flags) -> tuple[Floats, Floats]:
    """Narrow the gaps that have a spike below or above them, since any other number belongs with the rest.

    Room is left for a spike's value to have been rounded to single precision.
    """
    reach = np.maximum(high / 100 - low / 100, 1e-6 * np.abs(np.where(below, low, high)))
    near = (reach > 0) & (reach < high / 2 - low / 2)
    return np.where(above & near, high - reach, low), np.where(below & near, low + reach, high)


def round_between(low: Floats, high: Floats) -> Floats:
    """A number of few digits near the middle of each gap, above `low` and not above `high`."""
    middle = low / 2 + high / 2
    with np.errstate(all="ignore"):
        digits = np.ceil(-np.log10((high / 2 - low / 2) / 2))
        scale = 10 ** np.abs(digits)
        short = np.where(digits > 0, np.rint(middle * scale) / scale, np.rint(middle / scale) * scale)
    return np.where((low < short) & (short <= high), short + 0.0, high)
