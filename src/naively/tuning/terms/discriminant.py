"""A slope for each number column and class: Fisher's linear discriminant, with a shrunken covariance.

The covariance is frozen at tuning. The class means are read from the counts, so the slopes follow them.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from naively.arrays import Array, Floats, Ints
from naively.caching import cached_property
from naively.data.schema import Schema
from naively.families.family import Accumulator
from naively.stats.records import LARGEST, Record, amount_in, array_in, require
from naively.stats.tally import LenientTally
from naively.tables.linear import Linear
from naively.tables.table import Table
from naively.tuning.accumulators import ClippedSums, Ranges
from naively.tuning.columns import Standardised, standardised
from naively.tuning.corrections import Features, SlopeFeatures
from naively.tuning.sample import Sample
from naively.tuning.splitter import Split, contrasts
from naively.tuning.term import Candidate, Context, Effect, Term

RIDGES = (0.01, 1.0)
MOST_COLUMNS = 400
CENTRAL_ROWS = (0.05, 20.0)
# A column that is constant within every class would otherwise have no scale.
LEAST_VARIANCE = 0.05


@dataclass(frozen=True, eq=False)
class DiscriminantTerm(Term):
    """A column is standardised as (position in its range - centre) / scale."""

    kind = "discriminant"

    ranges: Ranges
    centre: Floats
    scale: Floats
    places: Ints
    """Which of the columns `precision` covers."""
    precision: Floats
    """The weighted inverse of their covariance within a class."""
    central_rows: float
    """The weight at the centre that is added to each class's mean."""
    correction: Floats | None
    """Of shape (tuned classes, columns)."""

    @classmethod
    def candidates(cls, sample: Sample, split: Split) -> list[Candidate]:
        numbers = sample.once(standardised)
        return [DiscriminantCandidate(numbers, split, sample.counted_unit)] if len(numbers.values) else []

    def accumulators(self, schema: Schema) -> list[Accumulator[Any]]:
        return [ClippedSums(self.ranges)]

    def means(self, context: Context) -> tuple[Floats, Floats]:
        """The weight of each class's values in each column, and their mean position."""
        return ClippedSums.means(context.counts.get(ClippedSums.key, LenientTally))

    def standard_slopes(self, means: Floats, correction: Floats | None) -> tuple[Floats, Floats]:
        """Slopes and intercepts of shape (classes, columns), from standardised class means."""
        slope = np.zeros_like(means)
        slope[:, self.places] = means[:, self.places] @ self.precision
        intercept = -slope * means / 2
        return slope if correction is None else slope + correction, intercept

    def _slopes(self, context: Context) -> tuple[Floats, Floats, Floats]:
        """The standardised class means, and their `standard_slopes`."""
        present, positions = self.means(context)
        # A missing cell stands at the centre, as it did when the covariance was measured.
        share = present / np.maximum(present.max(1, keepdims=True) + self.central_rows, 1e-300)
        means = share * (positions - self.centre) / self.scale
        correction = None if self.correction is None else context.by_class(self.correction)
        return means, *self.standard_slopes(means, correction)

    def late_scores(self, context: Context) -> Floats:
        (means, slope, intercept), late = self._slopes(context), context.places < 0
        scores: Floats = means[late] @ slope[~late].T + intercept[~late].sum(1)
        return scores

    def tables(self, context: Context) -> list[Table]:
        _, slope, intercept = self._slopes(context)
        low, high = self.ranges.low, self.ranges.high
        slope = np.ascontiguousarray((slope / (self.scale * (high - low))).T)
        centre = low + self.centre * (high - low)
        table = Linear(
            "slope", self.ranges.columns, slope, intercept.T.copy(), low=low, high=high, centre=centre
        )
        return [table] if slope.any() else []

    def to_record(self) -> Record:
        return {name: part for name, part in vars(self).items() if name != "ranges"} | vars(self.ranges)

    @classmethod
    def from_record(cls, record: Record, schema: Schema, n_classes: int) -> Self:
        columns = array_in(record, "columns", (None,), np.int64, 0, len(schema))
        width = len(columns)
        require(width and (np.diff(columns) > 0).all(), "the slopes' columns are out of order")
        require(
            np.isin(columns, schema.columns_of("gaussian", "bernoulli")).all(), "a slope has no number column"
        )
        low, high = (array_in(record, name, (width,), least=-1e170, below=1e170) for name in ("low", "high"))
        require((high - low > 1e-141).all(), "a slope's range is empty")
        places = array_in(record, "places", (None,), np.int64, 0, width)
        correction = None
        if record["correction"] is not None:
            correction = array_in(record, "correction", (n_classes, width), least=-LARGEST, below=LARGEST)
        return cls(
            Ranges(columns, low, high),
            array_in(record, "centre", (width,), least=-1, below=2),
            array_in(record, "scale", (width,), least=1e-4, below=2),
            places,
            array_in(record, "precision", (len(places), len(places)), least=-LARGEST, below=LARGEST),
            amount_in(record, "central_rows", np.inf),
            correction,
        )


class DiscriminantCandidate(Candidate):
    """The class means and the principal axes of the scatter within classes. Each of `RIDGES` gets a weight."""

    size, role = len(RIDGES), "slopes"

    def __init__(self, numbers: Standardised, split: Split, unit: float) -> None:
        self.numbers, self.split, self._unit = numbers, split, unit
        member = np.zeros((split.count, len(split.classes)), np.float32)
        member.ravel()[split.own] = split.weights
        means = (member @ numbers.values.T / np.maximum(split.totals, 1e-30)[:, None]).astype(np.float32)
        between = split.totals @ means**2 / split.totals.sum()
        self.places = np.sort(np.argsort(-between, kind="stable")[:MOST_COLUMNS]).astype(np.int64)
        values, self.means = numbers.values[self.places], means[:, self.places]
        gaps = (values - self.means.T.take(split.classes, 1)) * np.sqrt(split.weights)
        covariance = (gaps @ gaps.T).astype(np.float64) / split.totals.sum()
        scale = np.sqrt(covariance.diagonal() + LEAST_VARIANCE)
        variances, axes = np.linalg.eigh(covariance / scale / scale[:, None])
        self.variances, self.axes = np.maximum(variances, 0), (axes / scale[:, None]).astype(np.float32)
        self.rotated = self.axes.T @ values
        self.central_rows = _central_rows(between, split)
        """So many rows at the centre are added to each class's mean, since a few rows overstate it."""
        self.shrunk = (
            self.means * (split.totals / (split.totals + self.central_rows)).astype(np.float32)[:, None]
        )

    def refit(self, split: Split) -> Self:
        return type(self)(self.numbers, split, self._unit)

    def evidence(self, length: int) -> Array:
        return self._evidence[:, :, :length]

    @cached_property
    def _evidence(self) -> Array:
        """Each row is taken out of its class's mean and, by the Sherman-Morrison formula, of the scatter."""
        split, points, means, found = self.split, self.rotated, self.shrunk @ self.axes, []
        gaps = points - (self.means @ self.axes).T.take(split.classes, 1)
        squares, products, gap_squares = points * points, points * gaps, gaps * gaps
        # Without a row, its class's mean lies further from it by this factor.
        stretch = 1 + split.units / (split.others + np.float32(self.central_rows))
        removed = (
            split.units * (1 + split.units / np.maximum(split.others, 1e-3)) / np.float32(split.totals.sum())
        )
        for ridge in RIDGES:
            inverse = (1 / (self.variances + ridge)).astype(np.float32)
            slopes = means * inverse
            distances = inverse @ squares - 2 * slopes @ points + (slopes * means).sum(1)[:, None]
            along = inverse @ products - slopes @ gaps
            distances.ravel()[split.own] *= stretch**2
            along.ravel()[split.own] *= stretch
            distances += removed / np.maximum(1 - removed * (inverse @ gap_squares), 1e-4) * along**2
            if self.numbers.missing is not None:
                distances -= (slopes @ self.axes.T * self.shrunk) @ self.numbers.missing[self.places]
            found.append(contrasts(np.float32(-(1 + ridge) / 2) * distances))
        return np.array(found)

    def features(self) -> Features:
        return SlopeFeatures(self.numbers.values)

    def freeze(self, weights: Floats, corrections: Floats | None, length: int) -> tuple[Term, list[Effect]]:
        numbers, axes, ridges = self.numbers, self.axes.astype(np.float64), np.array(RIDGES)[:, None]
        precision = axes * (weights @ ((1 + ridges) / (self.variances + ridges))) @ axes.T
        central = self.central_rows * self._unit
        term = DiscriminantTerm(
            numbers.ranges, numbers.centre, numbers.scale, self.places, precision, central, corrections
        )
        means = np.zeros((self.split.count, len(numbers.values)))
        means[:, self.places] = self.shrunk
        slopes = term.standard_slopes(means, corrections)[0].astype(np.float32)
        scores = slopes.T[:, :, None] * numbers.values[:, None, :length]
        columns = numbers.ranges.columns.tolist()
        return term, [Effect((column,), "", 0.0, part) for column, part in zip(columns, scores, strict=True)]


def _central_rows(between: Floats, split: Split) -> float:
    """The variance within a class over that between classes, from the latter's naive estimates."""
    rows, classes, naive = float(split.totals.sum()), np.count_nonzero(split.totals), float(between.mean())
    within = max(0.0, 1 - naive) * rows / max(1, rows - classes)
    true = naive - within * (classes - 1) / rows
    return float(np.clip(within / max(true, 1e-9), *CENTRAL_ROWS))
