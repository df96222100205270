"""What number columns say in company: a slope for each column and class, from class means.

This is Fisher's linear discriminant with a shrunken covariance. The covariance is frozen at tuning;
the class means are read from the counts, so the slopes follow them.
"""

from dataclasses import dataclass

import numpy as np

from naively.arrays import Array, Floats, Ints
from naively.tuning.splitter import Split, contrasts

RIDGES = (0.01, 1.0)
MOST_COLUMNS = 400
CENTRAL_ROWS = (0.05, 20.0)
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
    central_rows: float
    """So many rows at the centre are added to each class's mean, since a few rows overstate it."""

    @classmethod
    def of(cls, numbers: Array, missing: Array | None, split: Split) -> "Spread":
        """From arrays of shape (columns, rows). A missing cell stands at zero, its column's centre."""
        member = np.zeros((split.count, numbers.shape[1]), np.float32)
        member.ravel()[split.own] = split.weights
        means = (member @ numbers.T / np.maximum(split.totals, 1e-30)[:, None]).astype(np.float32)
        between = split.totals @ means**2 / split.totals.sum()
        places = np.sort(np.argsort(-between, kind="stable")[:MOST_COLUMNS])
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
        central_rows = _central_rows(between, split)
        return cls(
            places, split, means, axes, np.maximum(variances, 0), axes.T @ numbers, missing, central_rows
        )

    def shrunk_means(self) -> Array:
        totals = self.split.totals[:, None]
        means: Array = self.means * (totals / (totals + self.central_rows)).astype(np.float32)
        return means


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
        shrunk = spread.shrunk_means()
        points, means = spread.rotated[:, :length], shrunk @ spread.axes
        gaps, slopes = points - (spread.means @ spread.axes).T.take(rows.classes, 1), means * inverse
        others, units = split.others[:length], split.units[:length]
        distances = inverse @ (points * points) - 2 * slopes @ points + (slopes * means).sum(1)[:, None]
        along = inverse @ (points * gaps) - slopes @ gaps
        # Without a row, its class's mean lies further from it by this factor.
        stretch = 1 + units / (others + np.float32(spread.central_rows))
        distances.ravel()[rows.own] *= stretch**2
        along.ravel()[rows.own] *= stretch
        removed = units * (1 + units / np.maximum(others, 1e-3)) / np.float32(split.totals.sum())
        distances += removed / np.maximum(1 - removed * (inverse @ (gaps * gaps)), 1e-4) * along**2
        if spread.missing is not None:
            distances -= (slopes @ spread.axes.T * shrunk) @ spread.missing[:, :length]
        return contrasts(np.float32(-(1 + self.ridge) / 2) * distances)


def _central_rows(between: Floats, split: Split) -> float:
    """The variance within a class over that between classes, from the latter's naive estimates."""
    rows, classes, naive = float(split.totals.sum()), np.count_nonzero(split.totals), float(between.mean())
    within = max(0.0, 1 - naive) * rows / max(1, rows - classes)
    true = naive - within * (classes - 1) / rows
    return float(np.clip(within / max(true, 1e-9), *CENTRAL_ROWS))
