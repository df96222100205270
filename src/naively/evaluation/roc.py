"""How well each class's probability ranks its own rows above the rest: ROC curves and their areas."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from naively.arrays import Array, Floats, Ints

MOST_HELD = 1 << 22
"""Probabilities that are kept as they are. Beyond this many, about as many histogram cells take over."""
FEWEST_BINS, MOST_BINS = 64, 1 << 16
LARGEST_LOG_ODDS = 750.0
NARROWEST_SPREAD = 1e-4
CURVE_STEPS = 200
ROUNDING = 1e-12
"""Odds that differ by less than this share are the same odds."""


@dataclass(frozen=True)
class Roc:
    """One class against the rest. The area is that of the whole curve, before it was thinned."""

    area: float
    false_positive_rate: Floats
    true_positive_rate: Floats
    average_precision: float
    ks: float
    """Kolmogorov and Smirnov's statistic: the widest gap between the two rates."""
    gains: Floats
    """The share of the class that lies in the highest tenth of the rows, the highest two tenths, and so on."""

    @classmethod
    def of_counts(cls, others: Floats, own: Floats) -> "Roc | None":
        """From the weight of rows at each score, lowest score first."""
        if not (own.any() and others.any()):
            return None
        x, y = (np.concatenate([[0], np.cumsum(counts[::-1]) / counts.sum()]) for counts in (others, own))
        steps = np.floor((x + y) * CURVE_STEPS / 2)
        # Both ends of a long step are corners of the curve.
        moved = np.flatnonzero(np.diff(steps))
        kept = np.unique(np.concatenate([[0, len(x) - 1], moved, moved + 1]))
        rows = x * others.sum() + y * own.sum()
        precision = y[1:] * own.sum() / np.maximum(rows[1:], 1e-300)
        gains = np.interp(np.linspace(0.1, 1, 10) * rows[-1], rows, y)
        average, gap = float(np.diff(y) @ precision), float(np.abs(y - x).max())
        return cls(float(np.trapezoid(y, x)), x[kept], y[kept], average, gap, gains)


class Ranking:
    """Exact while the probabilities fit in `MOST_HELD`, and from histograms of the log odds beyond."""

    def __init__(self, classes: int, positive: int = 1) -> None:
        # With two classes, one ranking is the other upside down.
        self.ranked = np.arange(classes) if classes != 2 else np.array([positive])
        self._held: list[tuple[Floats, Ints, Floats]] = []
        self._cells_held = 0
        self._bins = int(np.clip(MOST_HELD // (2 * len(self.ranked)), FEWEST_BINS, MOST_BINS))
        self._histogram: Floats | None = None
        self._centre, self._unit = np.zeros(1), np.ones(1)

    @property
    def is_exact(self) -> bool:
        return self._histogram is None

    def add(self, probabilities: Floats, truth: Ints, weights: Floats) -> None:
        self._held.append((probabilities[:, self.ranked], truth, weights))
        self._cells_held += len(truth) * len(self.ranked)
        if self._cells_held > MOST_HELD:
            self._spill()

    def curves(self) -> Iterator[tuple[int, Roc]]:
        """The curve of each ranked class that has rows on both sides."""
        for code, (others, own) in zip(self.ranked.tolist(), self._counts(), strict=False):
            if (curve := Roc.of_counts(others, own)) is not None:
                yield code, curve

    def _counts(self) -> Iterator[Array]:
        if self._histogram is not None:
            yield from self._spill()
        elif self._held:
            scores, truth, weights = (np.concatenate(part) for part in zip(*self._held, strict=True))
            for code, column in zip(self.ranked, scores.T, strict=True):
                ranks = _ranks(column)
                levels = int(ranks.max(initial=0)) + 1
                yield np.bincount((truth == code) * levels + ranks, weights, 2 * levels).reshape(2, -1)

    def _spill(self) -> Floats:
        if self._histogram is None:
            self._histogram = np.zeros((len(self.ranked), 2, self._bins))
            seen = _log_odds(np.concatenate([scores for scores, *_ in self._held]))
            low, self._centre, high = np.quantile(seen, [0.05, 0.5, 0.95], axis=0)
            self._unit = np.clip(high - low, NARROWEST_SPREAD, 4)
        for scores, truth, weights in self._held:
            halves = 2 * np.arange(len(self.ranked)) + (truth[:, None] == self.ranked)
            cells = halves * self._bins + self._bin(scores)
            np.add.at(self._histogram.reshape(-1), cells.ravel(), weights.repeat(len(self.ranked)))
        self._held, self._cells_held = [], 0
        return self._histogram

    def _bin(self, probabilities: Floats) -> Ints:
        """Bins are narrowest where a class's first scores lay, and widen with the distance from there."""
        reach = np.arcsinh((_log_odds(probabilities) - self._centre) / self._unit)
        reach /= np.arcsinh(2 * LARGEST_LOG_ODDS / self._unit)
        bins: Ints = np.minimum((reach + 1) * (self._bins / 2), self._bins - 1).astype(np.int64)
        return bins


def _ranks(probabilities: Floats) -> Ints:
    """Equal products of different factors come out a rounding apart, and must still tie."""
    distinct, places = np.unique(probabilities, return_inverse=True)
    rises = np.diff(distinct, prepend=distinct[:1]) > ROUNDING * np.minimum(distinct, 1 - distinct)
    ranks: Ints = np.cumsum(rises, dtype=np.int64)[places]
    return ranks


@np.errstate(divide="ignore")
def _log_odds(probabilities: Floats) -> Floats:
    return np.clip(np.log(probabilities / (1 - probabilities)), -LARGEST_LOG_ODDS, LARGEST_LOG_ODDS)
