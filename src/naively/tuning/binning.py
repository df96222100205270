"""Cut a column into slots, and say which slots are neighbours. No label is looked at here."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from naively.arrays import Array, Flags, Floats, Ints

SPIKE = 5
"""A value that fills a bin is a spike beside one that is this many times rarer."""


@dataclass
class Binned:
    """Each sample row's slot, and the weight in each slot. The first `ordered` slots are rising bins."""

    codes: Ints
    mass: Floats
    ordered: int
    _kernels: dict[float, Array] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.mass)

    @cached_property
    def occupied(self) -> int:
        return int(np.count_nonzero(self.mass))

    def kernel(self, bandwidth: float) -> Array | None:
        """See `neighbourhood`. Only the small matrices of pairs' axes are worth keeping."""
        kernel = self._kernels.get(bandwidth)
        if kernel is None:
            kernel = neighbourhood(self.mass, self.ordered, bandwidth)
            if kernel is not None and len(kernel) < 32:
                self._kernels[bandwidth] = kernel
        return kernel

    def merged(self, slots: Ints, size: int, ordered: int) -> "Binned":
        """The same rows, with slot i renamed `slots[i]`."""
        return Binned(slots.take(self.codes), np.bincount(slots, self.mass, size).astype(np.float64), ordered)


@dataclass
class Views:
    """One column cut finely for its own table, coarser for pairs, and coarsest for finding pairs."""

    fine: Binned
    paired: Binned
    coarse: Binned


def neighbourhood(mass: Floats, ordered: int, bandwidth: float) -> Array | None:
    """How much each slot's rows count in each other slot, or None if each keeps to itself.

    Distance is measured in shares of the rows, so units and outliers do not matter, and a spike
    such as "90% zeros" lies far from the bins beside it.
    """
    if ordered < 2 or bandwidth == 0:
        return None
    bins = mass[:ordered]
    ranks = (np.cumsum(bins) - bins / 2) / (max(bins.sum(), 1e-300) * bandwidth)
    kernel = np.eye(len(mass))
    kernel[:ordered, :ordered] = np.exp(-0.5 * np.minimum((ranks[:, None] - ranks) ** 2, 60))
    return kernel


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
    ends = np.cumsum(capped)
    return np.flatnonzero(np.diff(((ends - capped / 2) * (most / ends[-1])).astype(np.intp)))


def quantile_edges(values: Floats, most: int) -> Floats:
    """Edges for `most` bins, and a bin for each spike alone. A value equal to an edge lies above it."""
    distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    if len(distinct) == 1:
        # Rows still to come may lie on either side of a value that is so far constant.
        return np.append(distinct, np.nextafter(distinct, np.inf))
    heavy = counts >= counts.sum() / most
    below = heavy[:-1] & (counts[:-1] >= SPIKE * counts[1:])
    above = heavy[1:] & (counts[1:] >= SPIKE * counts[:-1])
    after = np.union1d(cuts(counts.astype(np.float64), most), np.flatnonzero(below | above))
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
