"""What number columns say in company: a slope for each column and class, from class means.

This is Fisher's linear discriminant with a shrunken covariance. The covariance is frozen at tuning;
the class means are read from the counts, so the slopes follow them.
"""

from dataclasses import dataclass

import numpy as np

from naively.arrays import Array, Floats, Ints
from naively.tuning.split import Split, contrasts

RIDGES = (0.01, 1.0)
MOST_COLUMNS = 400
# A column that is constant within every class would otherwise have no scale.
LEAST_VARIANCE = 0.05


@dataclass
class Spread:
    """The class means and within-class scatter of some standardised columns, along its principal axes."""

    places: Ints
    split: Split
    means: Array
    axes: Array
    variances: Array
    rotated: Array
    missing: Array | None

    @classmethod
    def of(cls, numbers: Array, missing: Array | None, split: Split) -> "Spread":
        """From arrays of shape (columns, rows). A missing cell stands at zero, its column's centre."""
        member = np.zeros((split.count, numbers.shape[1]), np.float32)
        member.ravel()[split.own] = split.weights
        means = (member @ numbers.T / np.maximum(split.totals, 1e-30)[:, None]).astype(np.float32)
        places = np.sort(np.argsort(-split.totals @ means**2, kind="stable")[:MOST_COLUMNS])
        if len(places) < len(numbers):
            numbers, means, missing = (
                numbers[places],
                means[:, places],
                None if missing is None else missing[places],
            )
        gaps = (numbers - means.T.take(split.classes, 1)) * np.sqrt(split.weights)
        covariance = (gaps @ gaps.T).astype(np.float64) / split.totals.sum()
        scale = np.sqrt(covariance.diagonal() + LEAST_VARIANCE)
        variances, axes = np.linalg.eigh(covariance / scale / scale[:, None])
        axes = (axes / scale[:, None]).astype(np.float32)
        return cls(places, split, means, axes, np.maximum(variances, 0), axes.T @ numbers, missing)


@dataclass
class DiscriminantTerm:
    spread: Spread
    ridge: float

    def precision(self) -> Floats:
        """The inverse of the shrunken covariance."""
        axes = self.spread.axes.astype(np.float64)
        precision: Floats = axes * ((1 + self.ridge) / (self.spread.variances + self.ridge)) @ axes.T
        return precision

    def evidence(self, rows: Split) -> Array:
        """For the first rows, each taken out of its class's mean and, by Sherman-Morrison, of the scatter."""
        spread, split, length = self.spread, self.spread.split, len(rows.classes)
        inverse = (1 / (spread.variances + self.ridge)).astype(np.float32)
        points, means = spread.rotated[:, :length], spread.means @ spread.axes
        gaps, slopes = points - means.T.take(rows.classes, 1), means * inverse
        others, units = split.others[:length], split.units[:length]
        alone = (others < 1e-3) & (units > 0)
        stretch = np.where(alone, 1, 1 + units / np.maximum(others, 1e-3))
        reach, own_gap = inverse @ (points * points), inverse @ (gaps * gaps)
        distances = reach - 2 * slopes @ points + (slopes * means).sum(1)[:, None]
        along = inverse @ (points * gaps) - slopes @ gaps
        distances.ravel()[rows.own] = np.where(alone, reach, stretch**2 * own_gap)
        along.ravel()[rows.own] = stretch * own_gap
        removed = stretch * units / np.float32(split.totals.sum())
        distances += removed / np.maximum(1 - removed * own_gap, 1e-4) * along**2
        if spread.missing is not None:
            distances -= (slopes @ spread.axes.T * spread.means) @ spread.missing[:, :length]
        return contrasts(np.float32(-(1 + self.ridge) / 2) * distances)
