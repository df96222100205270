"""How the columns go together: a latent class model, from which values that are not given are drawn.

Each class is split into components by k-means. Within a component the categories are independent, and
the numbers are normal, with one covariance for all components, once each is on the scale of its `Knots`.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from statistics import NormalDist
from typing import NamedTuple, Self

import numpy as np

from naively.arrays import Array, Flags, Floats, Ints
from naively.caching import cached_property
from naively.data.rows import Rows
from naively.data.schema import Schema
from naively.kernels.threads import serial_blas
from naively.stats.records import LARGEST, Record, array_in, require, value_in
from naively.tables.axes import Axis, BinAxis, CategoryAxis
from naively.tuning.sample import Sample, binnable_columns, draw_by_class
from naively.tuning.splitter import Split
from naively.tuning.summaries import TunedSummary
from naively.tuning.terms.lookup import axis_in, axis_record

DRAWS = 32
MOST_COLUMNS, MOST_VALUES = 256, 64
COMPONENTS_A_CLASS, USUAL_COMPONENTS, MOST_COMPONENTS = 40, 128, 1024
ROWS_A_COMPONENT = 15
FEWEST_ROWS = 5
"""A smaller component is dissolved, so that none gives a row away."""
ROUNDS, WHITENED_ROUNDS = 4, 2
RIDGE = 0.01
DEVIATES = np.linspace(-3, 3, 25)
TINY = 1e-150
"""A smaller knot is taken for 0, or the slope between two could overflow."""
STRAIGHTNESS = 0.4
"""Normal scores tame skew but bend straight relations, so this share of a score is the standardised number."""

_DENSITY = np.exp(-(DEVIATES**2) / 2) / np.exp(-(DEVIATES**2) / 2).sum()
_SHARES = np.array([*map(NormalDist().cdf, DEVIATES)])


@dataclass(frozen=True, eq=False)
class Knots:
    """Each number column's quantiles at `DEVIATES`, of shape (columns, knots). Between them all is linear."""

    values: Floats

    @cached_property
    def scores(self) -> Floats:
        """Strictly rising, so that a much repeated value is drawn for a whole range of scores."""
        scaled = self.values / np.maximum(np.abs(self.values).max(1, keepdims=True, initial=0), 1e-300)
        gaps = scaled - (scaled @ _DENSITY)[:, None]
        standardised = gaps / np.maximum(np.sqrt(gaps**2 @ _DENSITY), 1e-14)[:, None]
        scores: Floats = (1 - STRAIGHTNESS) * DEVIATES + STRAIGHTNESS * standardised
        return scores

    @cached_property
    def tied_scores(self) -> Floats:
        """Equal values have the mean of their scores."""
        ties = (self.values[:, :, None] == self.values[:, None]) * _DENSITY
        scores: Floats = np.vecdot(ties, self.scores[:, None]) / ties.sum(2)
        return scores

    def to_scores(self, numbers: Sequence[Floats]) -> Floats:
        """From an array a column to one of (rows, columns). NaN stays NaN."""
        return np.array([*map(np.interp, numbers, self.values, self.tied_scores)]).T

    def to_numbers(self, place: int, scores: Floats) -> Floats:
        return np.asarray(np.interp(scores, self.scores[place], self.values[place]))


class Clusters(NamedTuple):
    classes: Ints
    """Each component's place among the classes at tuning."""
    weights: Floats
    counts: Array
    """Float32: the weight of each component in the slots of all axes, side by side."""
    means: Floats
    covariance: Floats


@dataclass(eq=False)
class Mixture:
    axes: list[Axis]
    """One a column. A number's has no edges, and only tells a value from a blank."""
    omitted: Flags
    """The columns whose blanks came to training as keys that were left out."""
    knots: Knots
    strata: Ints
    """A Latin hypercube of shape (draws, columns): the quantile that each draw takes of each column."""
    classes: Ints
    """The places of those that have components."""
    _clusters: Clusters | Callable[[], Clusters]

    def clusters(self) -> Clusters:
        """Found when a value is first drawn or the model is saved. Until then a copy of some rows is held."""
        if not isinstance(found := self._clusters, Clusters):
            with serial_blas():
                found = self._clusters = found()
        return found

    @cached_property
    def numbers(self) -> Ints:
        """The places of the number columns among the axes."""
        return np.flatnonzero([*map(_is_number, self.axes)])

    @classmethod
    def empty(cls) -> Self:
        """For a model with nothing to draw, which still answers an empty row with the prior."""
        none, flat, knots = np.zeros(0, np.int64), np.zeros((0, 0)), Knots(np.zeros((0, len(DEVIATES))))
        clusters = Clusters(none, np.zeros(0), flat.astype(np.float32), flat, flat)
        return cls([], none > 0, knots, np.zeros((DRAWS, 0), np.int64), none, clusters)

    @classmethod
    def fit(cls, sample: Sample, keys: list[str], summaries: Sequence[TunedSummary]) -> Self:
        """On some of the sample's rows, and the most important columns. `keys` are all the classes."""
        generator = np.random.default_rng(sample.settings.random_state)
        columns = _chosen_columns(sample.rows, summaries)
        room = min(MOST_COMPONENTS, USUAL_COMPONENTS * MOST_COLUMNS // max(1, len(columns)))
        wanted = min(room, max(COMPONENTS_A_CLASS * sample.split.count, USUAL_COMPONENTS))
        drawn = draw_by_class(sample.split.classes, wanted * ROWS_A_COMPONENT, generator)
        places = {key: place for place, key in enumerate(keys)}
        classes = np.array([places[key] for key in sample.labelled.keys], np.int64)[sample.split.classes]
        drawn = drawn[np.argsort(classes[drawn], kind="stable")]
        rows, which = sample.rows, sample.order[drawn]
        found = [_read(rows, column, which) for column in columns]
        if not (found := [(axis, slots) for axis, slots in found if (slots != axis.size).any()]):
            return cls.empty()
        axes, classes = [axis for axis, _ in found], classes[drawn]
        numbers = [rows.number(axis.column)[which] for axis in axes if _is_number(axis)]
        knots = Knots(np.array([*map(_quantiles, numbers)]).reshape(-1, len(DEVIATES)))
        split = Split.of(classes, len(keys), sample.split.whole[drawn])
        omitted = [
            0 < np.count_nonzero(slots == x.size) < 2 * rows.left_out(x.column)[which].sum()
            for x, slots in found
        ]
        strata = generator.permuted(np.tile(np.arange(DRAWS, dtype=np.int64)[:, None], len(axes)), axis=0)
        clusters = partial(_clusters, axes, [slots for _, slots in found], knots, numbers, split, wanted)
        return cls(axes, np.array(omitted), knots, strata, np.unique(classes), clusters)

    def to_record(self) -> Record:
        return self.clusters()._asdict() | {
            "strata": self.strata,
            "axes": [*map(axis_record, self.axes)],
            "omitted": self.omitted.astype(np.int64),
            "knots": self.knots.values,
        }

    @classmethod
    def from_record(cls, record: Record, schema: Schema, n_classes: int) -> Self:
        axes = [axis_in(axis, schema) for axis in value_in(record, "axes", list)]
        require(
            len({axis.column for axis in axes}) == len(axes) <= MOST_COLUMNS, "a mixture repeats a column"
        )
        require(
            all(x.size <= (2 if isinstance(x, BinAxis) else MOST_VALUES) for x in axes), "an axis is too long"
        )
        classes = array_in(record, "classes", (None,), np.int64, 0, n_classes)
        size, width = len(classes), sum(map(_is_number, axes))
        require(bool(size) == bool(axes), "a mixture has no components")
        knots = array_in(record, "knots", (width, len(DEVIATES)))
        require((knots[:, 1:] >= knots[:, :-1]).all(), "a mixture's quantiles are out of order")
        covariance = array_in(record, "covariance", (width, width), least=-1e6, below=1e6)
        require(
            np.allclose(covariance, covariance.T) and (np.linalg.eigvalsh(covariance) > RIDGE / 2).all(),
            "a covariance is not positive definite",
        )
        clusters = Clusters(
            classes,
            array_in(record, "weights", (size,), least=1e-60, below=LARGEST),
            array_in(record, "counts", (size, sum(x.size + 2 for x in axes)), np.float32, 0, LARGEST),
            array_in(record, "means", (size, width), least=-1e6, below=1e6),
            covariance,
        )
        omitted = array_in(record, "omitted", (len(axes),), np.int64, 0, 2) > 0
        strata = array_in(record, "strata", (DRAWS, len(axes)), np.int64, 0, DRAWS)
        return cls(axes, omitted, Knots(knots), strata, np.unique(classes), clusters)


def _is_number(axis: Axis) -> bool:
    return isinstance(axis, BinAxis) and axis.size == 1


def _chosen_columns(rows: Rows, summaries: Sequence[TunedSummary]) -> list[int]:
    binnable = dict.fromkeys(np.concatenate(binnable_columns(rows)).tolist())
    ranked = [column for summary in summaries for column in summary.columns if column in binnable]
    return sorted([*dict.fromkeys([*ranked, *binnable])][:MOST_COLUMNS])


def _read(rows: Rows, column: int, which: Ints) -> tuple[Axis, Ints]:
    """A column's axis, and the slots of some rows."""
    if (spec := rows.schema.spec(column)).family != "categorical":
        numbers, bins = rows.number(column)[which], BinAxis(column, np.array([0.5] * (spec.kind == "flag")))
        return bins, np.where(np.isnan(numbers), bins.size, numbers >= 0.5 if bins.size > 1 else 0)
    codes, keys = rows.categories(column)
    codes = codes[which].astype(np.intp)
    sizes = np.bincount(codes + 1, minlength=len(keys) + 1)[1:].tolist()
    common = sorted((i for i, size in enumerate(sizes) if size), key=lambda i: (-sizes[i], keys[i]))[
        :MOST_VALUES
    ]
    slots = np.full(len(keys) + 1, len(common) + 1)
    slots[[*common, -1]] = np.arange(len(common) + 1)
    return CategoryAxis(column, [keys[i] for i in common], complete=False), slots[codes]


def _quantiles(numbers: Floats) -> Floats:
    known = np.sort(numbers[~np.isnan(numbers)])
    knots = known[(_SHARES * len(known)).astype(np.intp)]
    return np.where(np.abs(knots) < TINY, 0.0, knots)


class _Groups:
    """Weighted rows in components, which are numbered from 0 without gaps."""

    def __init__(self, labels: Ints, weights: Array) -> None:
        sizes = np.bincount(labels)
        self.labels, sizes = (np.cumsum(sizes > 0) - 1)[labels], sizes[sizes > 0]
        self._order, self._starts = (
            np.argsort(self.labels.astype(np.int16), kind="stable"),
            np.cumsum(sizes) - sizes,
        )
        self.firsts = self._order[self._starts]
        self.weights = np.maximum(weights, np.float32(1e-20))
        self.sizes: Array = np.bincount(self.labels, self.weights).astype(np.float32)

    def sums(self, values: Array) -> Array:
        return np.add.reduceat(values.take(self._order, 0) * self.weights[self._order, None], self._starts)

    def moments(self, scores: Array) -> tuple[Array, Floats]:
        """The means, and the pooled covariance. A blank stands at its mean and adds no degree of freedom."""
        holes, gaps = np.isnan(scores), scores.copy()
        gaps[holes] = 0
        present = self.sums(~holes) if holes.any() else np.tile(self.sizes[:, None], scores.shape[1])
        means = self.sums(gaps) / np.maximum(present, 1e-30)
        gaps -= means.take(self.labels, 0)
        gaps[holes] = 0
        gaps *= np.sqrt(self.weights)[:, None]
        scale = np.sqrt(present.sum(0) * max(0.5, 1 - len(means) / len(scores)))
        return means, (gaps.T @ gaps).astype(np.float64) / scale / scale[:, None]


def _clusters(
    axes: list[Axis], slots: list[Ints], knots: Knots, numbers: list[Floats], split: Split, wanted: int
) -> Clusters:
    """Of rows that come class by class, with `slots` on each axis and `numbers` in each number column."""
    length, starts = len(split.classes), np.cumsum([0, *(axis.size + 2 for axis in axes)])
    scores = np.ascontiguousarray(knots.to_scores(numbers).reshape(length, len(numbers)))
    cells = np.array(slots) + starts[:-1, None]
    sizes = np.bincount(cells.ravel(), minlength=starts[-1])
    varied = np.flatnonzero((sizes > 0) & (sizes < length))
    dummies = (cells[np.searchsorted(starts, varied, "right") - 1] == varied[:, None]).T
    groups = _k_means(scores.astype(np.float32), dummies, split.classes, split.whole, wanted)
    means, covariance = groups.moments(scores)
    return Clusters(
        split.classes[groups.firsts],
        groups.sizes.astype(np.float64),
        Split.of(groups.labels, len(groups.sizes), groups.weights).tally(cells, starts[-1]),
        means,
        covariance + RIDGE * np.eye(len(numbers)),
    )


def _k_means(scores: Array, dummies: Array, classes: Ints, weights: Array, wanted: int) -> _Groups:
    """K-means within each class, at last in the Mahalanobis distance. Rows are by class, and else at random."""
    sizes, totals = np.bincount(classes), np.bincount(classes, weights)
    most = np.minimum(np.minimum(sizes, totals // ROWS_A_COMPONENT), wanted * sizes // len(classes))
    parts = [
        (slice(end - n, end), int(k))
        for end, n, k in zip(np.cumsum(sizes), sizes, most, strict=True)
        if k > 1
    ]
    # A component is labelled by a row of its class, so that no two classes share a label.
    labels = (np.cumsum(sizes) - sizes)[classes]
    points = np.hstack([np.nan_to_num(scores), np.float32(2) * dummies])
    centres = [points[part][:count] for part, count in parts]
    for turn in range(ROUNDS if parts else 0):
        for (part, _), own in zip(parts, centres, strict=True):
            closeness = points[part] @ own.T - np.vecdot(own, own) / 2
            nearest = closeness.argmax(1)
            held = np.bincount(nearest, np.minimum(weights[part], FEWEST_ROWS), len(own))
            if len(moved := np.flatnonzero(held[nearest] < min(FEWEST_ROWS, held.max()))):
                nearest[moved] = np.where(
                    held < min(FEWEST_ROWS, held.max()), -np.inf, closeness[moved]
                ).argmax(1)
            labels[part] = part.start + nearest
        if turn == ROUNDS - 1:
            break
        groups = _Groups(labels, weights)
        if turn >= ROUNDS - WHITENED_ROUNDS - 1:
            means, covariance = groups.moments(scores)
            whitening = np.linalg.cholesky(np.linalg.inv(covariance + 5 * RIDGE * np.eye(len(covariance))))
            filled = np.where(np.isnan(scores), means[groups.labels], scores)
            points[:, : len(covariance)] = filled @ whitening.astype(np.float32)
        found = groups.sums(points) / groups.sizes[:, None]
        centres = [found[groups.labels[part].min() : groups.labels[part].max() + 1] for part, _ in parts]
    return _Groups(labels, weights)
