"""Where to cut numbers into bins: at quantiles, around spikes, and where the class changes abruptly."""

from itertools import pairwise

import numpy as np

from naively.arrays import Array, Flags, Floats, Ints

SPIKE = 5
"""A value that fills a bin is a spike beside one that is this many times rarer."""
STEP_WINDOWS, LEAST_WINDOW, STEP_PLACES = 32, 15, 1024
"""A step is sought between two windows of a 32nd of the rows each, in at most so many places."""
STEP_GAIN, MOST_STEPS = 16.0, 3


class SortedColumns:
    """The distinct values of some columns, rising, one column after another. Blanks are one last value.

    A gap is numbered as the value below it.

    >>> SortedColumns(np.array([[1.0, 2.0, 2.37, 1000.0], [5.0, 5.0, np.nan, 7.0]])).edges(8)
    [array([  1.5 ,   2.18, 500.  ]), array([6.])]
    """

    def __init__(self, values: Floats) -> None:
        """From an array of shape (columns, rows)."""
        self._order, rising = values.argsort(1), np.sort(values)
        known, new = ~np.isnan(rising), np.ones(values.shape, bool)
        new[:, 1:] = (rising[:, 1:] != rising[:, :-1]) & known[:, :-1]
        self._known, self._firsts = known.sum(1), np.flatnonzero(new)
        self._values, self._columns = rising.take(self._firsts), self._firsts // values.shape[1]
        self._starts = self._columns.searchsorted(np.arange(len(values) + 1))
        self._is_gap = (self._values[1:] > self._values[:-1]) & (self._columns[1:] == self._columns[:-1])

    def _steps(self, classes: Ints, count: int) -> Ints:
        """The gaps at which the class changes abruptly, by a G-test between the rows just below and just above."""
        gaps: Array = np.flatnonzero(self._is_gap)
        columns = self._columns[gaps]
        many = np.bincount(columns)[columns]
        gaps = gaps[(many > 1) & ((gaps - self._starts[columns]) % -(-many // STEP_PLACES) == 0)]
        columns, middles = self._columns[gaps], self._firsts[gaps + 1]
        tops = len(classes) * np.arange(len(self._known))
        bottoms, windows = tops + self._known, np.maximum(LEAST_WINDOW, self._known // STEP_WINDOWS)[columns]
        # Rows are counted in runs between these places. Each column has two beside its middles.
        ends = np.sort(np.concatenate([middles, tops, bottoms, [self._order.size]]), kind="stable")
        cells = classes.take(self._order.ravel()) * len(ends) + np.arange(1, len(ends)).repeat(np.diff(ends))
        below = np.bincount(cells, minlength=count * len(ends)).reshape(count, -1).cumsum(1, np.float64)
        first = below.take(ends.searchsorted(np.maximum(middles - windows, tops[columns]), "right") - 1, 1)
        last = below.take(ends.searchsorted(np.minimum(middles + windows, bottoms[columns])), 1)
        middle = below.take(np.arange(len(gaps)) + 2 * columns + 1, 1)
        left, right, both = (log_likelihoods(x.T) for x in (middle - first, last - middle, last - first))
        gains, found = left + right - both, []
        while len(strong := np.flatnonzero(gains > STEP_GAIN + count / 2)):
            gaps, gains, columns, middles, windows = (
                x[strong] for x in (gaps, gains, columns, middles, windows)
            )
            found.append(gaps[best := gains.argmax()])
            is_full = np.count_nonzero(self._columns[found] == columns[best]) == MOST_STEPS
            gains[(columns == columns[best]) & (is_full | (np.abs(middles - middles[best]) <= windows))] = 0
        return np.sort(np.array(found, np.intp))

    def edges(self, most: int, weights: Array | None = None) -> list[Floats]:
        """Each column's, for `most` bins and a bin for each spike alone. A value equal to an edge lies above it."""
        values, columns, known = self._values, self._columns, ~np.isnan(self._values)
        mass = counts = np.diff(self._firsts, append=self._order.size)
        if weights is not None:
            mass = np.add.reduceat(weights.take(self._order.ravel()), self._firsts, dtype=np.float64)
        heavy = counts >= (self._known / most)[columns]
        below = self._is_gap & heavy[:-1] & (counts[:-1] >= SPIKE * counts[1:])
        above = self._is_gap & heavy[1:] & (counts[1:] >= SPIKE * counts[:-1])
        cut, starts = below | above, self._starts[:-1]
        kinds = known, known & (counts == 1), values > np.floor(values)
        sizes, single, fractional = np.add.reduceat(kinds, starts, 1, np.intp)
        for start, size in zip(starts.tolist(), sizes.tolist(), strict=True):
            cut[start + cuts(mass[start : start + size], most)] = True
        gaps = np.flatnonzero(cut)
        # Only among measurements, which seldom repeat, is a spike unlike the values close to it.
        measured = ((2 * single > sizes) & (fractional > 0))[columns[gaps]]
        low, high = _hugging(values[gaps], values[gaps + 1], below[gaps] & measured, above[gaps] & measured)
        found = self._by_column(gaps, round_between(low, high))
        for column in np.flatnonzero(sizes == 1).tolist():
            # Rows still to come may lie on either side of a value that is so far constant.
            found[column] = np.array([value := values[starts[column]], np.nextafter(value, np.inf)])
        return found

    def step_edges(self, classes: Ints, count: int) -> list[Floats]:
        """Each column's thresholds at which the class changes abruptly."""
        gaps = self._steps(classes, count)
        return self._by_column(gaps, round_between(self._values[gaps], self._values[gaps + 1]))

    def _by_column(self, gaps: Ints, edges: Floats) -> list[Floats]:
        return [edges[start:end] for start, end in pairwise(gaps.searchsorted(self._starts).tolist())]


def log_likelihoods(counts: Array) -> Floats:
    """The greatest log likelihood of each line of counts by class."""
    rows = counts.sum(-1)
    found: Floats = (counts * np.log(counts + 1e-300)).sum(-1) - rows * np.log(rows + 1e-300)
    return found


def cuts(mass: Array, most: int) -> Ints:
    """After which of these rising values to cut, for at most `most` bins of even weight.

    A value heavier than a bin counts as one bin, which leaves the other bins to the other values.
    """
    if len(mass) <= most:
        return np.arange(max(0, len(mass) - 1))
    capped, ends, heaviest = mass, mass.cumsum(), mass.max()
    for _ in range(8):
        if heaviest <= 1.05 * (cap := ends[-1] / most):
            break
        capped, heaviest = np.minimum(mass, cap), cap
        ends = capped.cumsum()
    bins = ((ends - capped / 2) * (most / ends[-1])).astype(np.intp)
    return np.nonzero(bins[1:] > bins[:-1])[0]


@np.errstate(invalid="ignore")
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
