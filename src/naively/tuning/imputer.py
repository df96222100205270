"""Multiple imputation with fixed draws: complete a row in several ways that suit what it does give."""

from collections.abc import Collection, Iterator
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from naively.arrays import Flags, Floats, Ints
from naively.caching import cached_property
from naively.data.cells import ArrayCells, CategoricalCells, Cells
from naively.data.frames import Data
from naively.data.rows import Rows
from naively.families.family import families_of, locate
from naively.stats.categories import Categories
from naively.stats.moments import Moments
from naively.tables.axes import Axis, CategoryAxis
from naively.tables.linear import dense
from naively.tuning.mixture import DRAWS, Clusters, Mixture
from naively.tuning.term import Context

FEWEST_BLANKS, OFTEN = 5, 0.01
"""A blank is evidence if training saw it in at least this many rows, and in this share of them."""
FEWEST_CATEGORY_BLANKS, OFTEN_IN_CATEGORIES = 2, 0.005
"""A category needs fewer, since no slope leans on it and a rare blank's evidence is drawn to nothing."""
TELLING = 10.0
"""A rarer blank is evidence too, if its rows' classes gain this much log likelihood beyond chance."""
PRIOR_ROWS = 3.0
"""A component's shares are smoothed by this many rows of its class, a tenth of which are of any class."""
BORROWED = 8
"""The most components of a class that tuning never saw."""
PICK_OFFSET = 0.5 + 1e-7
"""Just off a half, on which ratios of small counts would fall and leave the pick to rounding."""
OTHER = "\x01other"
"""Drawn for all the values that an axis does not list. No table knows it."""


class Components(NamedTuple):
    classes: Ints
    """Among the model's classes now."""
    weights: Floats
    counts: Floats
    means: Floats


class Observed(NamedTuple):
    """What some rows say. The first two are of shape (rows, axes)."""

    slots: Ints
    unknown: Flags
    """The cells that are not given, as against those that hold a value or a blank that is evidence."""
    numbers: Floats


class Imputer:
    """A mixture as the model's counts now weigh it. Its columns are in the order of `axes`."""

    def __init__(self, mixture: Mixture, context: Context, prior: Floats, shaped: Collection[int]) -> None:
        self.mixture, self.axes, self.prior = mixture, mixture.axes, prior
        self.columns = np.array([axis.column for axis in self.axes], np.intp)
        self.unheeded: Flags = np.isin(self.columns, list(shaped))
        """Draws that followed a monotonic column could turn the answer against it, and move it inside a bin."""
        blanks = _blank_counts(self.columns, context)
        named = np.array([isinstance(axis, CategoryAxis) for axis in self.axes], bool)
        self.blank_is_evidence = _are_evidence(blanks, context.counts.weight, named)
        self._blank_slots = np.array([axis.size for axis in self.axes], np.intp)
        self._discrete = np.delete(np.arange(len(self.axes)), mixture.numbers).tolist()
        # The counts may have changed by the time that `components` is read.
        self._places, self._borrowed = context.places, [*_borrowed(mixture, context, blanks)]

    @cached_property
    def components(self) -> Components:
        parts = zip(_tuned(self.mixture.clusters(), self._places), *self._borrowed, strict=True)
        return Components(*map(np.concatenate, parts))

    @cached_property
    def log_weights(self) -> Floats:
        """Each component's log probability before any value is seen."""
        classes, weights = self.components[:2]
        with np.errstate(divide="ignore"):
            return np.asarray(np.log(self.prior[classes] * weights / np.bincount(classes, weights)[classes]))

    @cached_property
    def shares(self) -> list[Floats]:
        """For each axis, each component's probability of each slot."""
        classes, weights, counts, _ = self.components
        of_classes = np.zeros((len(self.prior), counts.shape[1]))
        np.add.at(of_classes, classes, counts)
        usual = 0.9 * (of_classes / np.bincount(classes, weights)[:, None])[classes]
        smoothed = counts + PRIOR_ROWS * (usual + 0.1 * counts.sum(0) / weights.sum()) + 1e-9
        found = np.split(smoothed, np.cumsum(self._blank_slots + 2)[:-1], 1)
        for part, axis, is_evidence in zip(found, self.axes, self.blank_is_evidence, strict=True):
            part[:, -2] *= is_evidence
            part[:, -1] *= isinstance(axis, CategoryAxis)
        return [part / part.sum(1, keepdims=True) for part in found]

    @cached_property
    def log_shares(self) -> list[Floats]:
        """For each axis, of shape (slots, components). The last slot, of unknown values, says nothing."""
        logs = [np.log(np.where(part > 0, part, 1)).T.copy() for part in self.shares]
        for part, unheeded in zip(logs, self.unheeded, strict=True):
            part[0 if unheeded else -1 :] = 0
        return logs

    @cached_property
    def drawn_slots(self) -> list[Ints]:
        """For each axis, the slot that it is given, of shape (components, draws)."""
        quantiles = (self.mixture.strata.T + 0.5) / DRAWS
        return [
            (np.cumsum(part, 1)[:, :-1, None] < turns).sum(1, np.int32)
            for part, turns in zip(self.shares, quantiles, strict=True)
        ]

    @cached_property
    def precision(self) -> Floats:
        return np.asarray(np.linalg.inv(self.mixture.clusters().covariance))

    @cached_property
    def pulls(self) -> Floats:
        """Each component's mean times the precision."""
        return self.components.means @ self.precision

    @cached_property
    def noise(self) -> Floats:
        """Of shape (draws, numbers), with the precision for its covariance."""
        deviates = np.array([NormalDist().inv_cdf((turn + 0.5) / DRAWS) for turn in range(DRAWS)])
        # Rolled, so that whether a number is drawn blank does not depend on how large it is drawn.
        noise = deviates[np.roll(self.mixture.strata[:, self.mixture.numbers], 1, 0)]
        noise = noise @ np.linalg.cholesky(self.precision).T
        return np.asarray(noise * np.sqrt(self.precision.diagonal() / np.maximum((noise**2).mean(0), 1e-12)))

    def read(self, rows: Rows) -> Observed:
        numbers, slots = self.mixture.numbers, np.empty((len(rows), len(self.axes)), np.intp, order="F")
        values = dense(rows.numbers(self.columns[numbers])).astype(np.float64, copy=False)
        slots[:, numbers] = np.isnan(values)
        for place in self._discrete:
            slots[:, place] = self.axes[place].slots(rows)
        unknown = slots == self._blank_slots
        for place in np.flatnonzero(self.blank_is_evidence).tolist():
            unknown[:, place] &= rows.left_out(self.axes[place].column) & ~self.mixture.omitted[place]
        return Observed(slots, unknown, values)

    def complete(self, rows: Rows, given: Observed, evidence: Floats) -> tuple[Rows, Floats]:
        """Each row `DRAWS` times with its unknown cells drawn, and the mixture's own posterior of its class.

        `evidence` is each row's score for each class from columns that the mixture lacks.
        """
        numbers, classes = self.mixture.numbers, self.components.classes
        logs = self.log_weights + evidence[:, classes]
        slots = np.where(given.unknown, -1, given.slots)
        for place in np.union1d(self._discrete, np.flatnonzero(self.blank_is_evidence)).astype(int).tolist():
            logs += self.log_shares[place][slots[:, place]]
        scores = self.mixture.knots.to_scores([*given.numbers.T]).reshape(len(rows), len(numbers))
        hidden = np.isnan(scores) | self.unheeded[numbers]
        scores[hidden] = 0
        residuals, blocks = scores @ self.precision, list(self._blocks(hidden))
        # The normal log density of the numbers that are there, through the Schur complement of the others.
        logs -= np.vecdot(self.pulls, self.components.means) / 2
        for which, places, inverses, bonus in blocks:
            scores[which, places] = -(residuals[which, places][:, None] @ inverses)[:, 0]
            logs[which[:, 0]] += bonus
        logs += scores @ self.pulls.T
        weights = np.exp(logs - logs.max(1, keepdims=True))
        weights /= weights.sum(1, keepdims=True)
        picks = _systematic(weights)
        drawn = np.zeros((len(rows), len(numbers), DRAWS))
        for which, places, inverses, _ in blocks:
            pulls = self.pulls[picks[which], places[:, :, None]] + self.noise.T[places]
            drawn[which, places] = inverses @ (pulls - residuals[which, places][:, :, None])
        posterior = np.zeros((len(self.prior), len(rows)))
        np.add.at(posterior, classes, weights.T)
        return self._filled(rows, given.unknown, picks, drawn), posterior.T

    def _blocks(self, hidden: Flags) -> Iterator[tuple[Ints, Ints, Floats, Floats]]:
        """For the rows that hide equally many numbers: which, those numbers' places, their conditional
        covariance, and what it adds to each component's log density. A pattern is inverted once.
        """
        sizes = hidden.sum(1)
        for size in np.unique(sizes[sizes > 0]).tolist():
            which = np.flatnonzero(sizes == size)
            places = np.flatnonzero(hidden[which]).reshape(-1, size) % hidden.shape[1]
            _, firsts, pattern = np.unique(places.view(f"V{places.itemsize * size}")[:, 0], True, True)
            patterns, pattern = places[firsts], pattern if len(firsts) > 1 else pattern[:1]
            inverses = np.linalg.inv(self.precision[patterns[:, :, None], patterns[:, None]])
            pulls = self.pulls.T[patterns]
            yield which[:, None], places, inverses[pattern], (pulls * (inverses @ pulls)).sum(1)[pattern] / 2

    def _filled(self, rows: Rows, unknown: Flags, picks: Ints, scores: Floats) -> Rows:
        places = {column: place for place, column in enumerate(self.columns.tolist())}
        numbers = {place: number for number, place in enumerate(self.mixture.numbers.tolist())}

        def fetch(column: int) -> Cells:
            spec, place = rows.schema.spec(column), places.get(column)
            which = np.zeros(0, np.intp) if place is None else np.flatnonzero(unknown[:, place])
            slots = picks[:0] if place is None else self.drawn_slots[place][picks[which], np.arange(DRAWS)]
            if spec.family == "categorical":
                codes, keys = rows.distinct(column)
                codes = np.repeat(codes.astype(np.int32)[:, None], DRAWS, 1)
                codes[which] = len(keys) + slots
                return CategoricalCells(
                    codes.ravel(), keys + (_keys(self.axes[place]) if place is not None else [])
                )
            values = np.repeat(rows.number(column)[:, None], DRAWS, 1)
            if place in numbers:
                found = self.mixture.knots.to_numbers(numbers[place], scores[which, numbers[place]])
                values[which] = np.where(slots == 1, np.nan, found)
            else:
                values[which] = np.where(slots > 1, np.nan, slots)
            cells = ArrayCells(values.ravel())
            cells.storage = "date" if spec.kind == "date" else "number"
            return cells

        return Rows(Data(len(rows) * DRAWS, len(rows.schema), fetch), rows.schema)


def _keys(axis: Axis) -> list[str | None]:
    assert isinstance(axis, CategoryAxis)
    return [*axis.keys, None, OTHER]


def _systematic(weights: Floats) -> Ints:
    """Systematic resampling: draw j takes the component at which the weights sum to (j + 1/2) / DRAWS."""
    ends = np.floor(np.cumsum(weights, 1) * DRAWS + PICK_OFFSET).astype(np.intp)
    every = np.broadcast_to(np.arange(weights.shape[1]), weights.shape)
    return np.repeat(every.ravel(), np.diff(ends, prepend=0).ravel()).reshape(-1, DRAWS)


def _blank_counts(columns: Ints, context: Context) -> Floats:
    """Of shape (classes, columns)."""
    counts = context.counts
    blanks = np.zeros((len(counts.keys), len(context.schema)))
    for family, _ in locate(families_of(context.schema), columns) if len(columns) else ():
        blanks[:, family.columns] = family.missing(counts.statistics[family.key], counts.weight)
    return np.maximum(blanks[:, columns], 0)


def _are_evidence(blanks: Floats, weight: Floats, named: Flags) -> Flags:
    total = blanks.sum(0) * (1 + 1e-9)
    expected = np.outer(weight / weight.sum(), total)
    gain = (blanks * (np.log(blanks + 1e-300) - np.log(expected + 1e-300))).sum(0) - (len(weight) - 1) / 2
    often = (total >= FEWEST_BLANKS) & ((total >= OFTEN * weight.sum()) | (gain > TELLING))
    return np.asarray(
        often | (named & (total >= max(FEWEST_CATEGORY_BLANKS, OFTEN_IN_CATEGORIES * weight.sum())))
    )


def _tuned(clusters: Clusters, places: Ints) -> Components:
    """The components of the classes that the model still has."""
    now = {place: number for number, place in enumerate(places.tolist())}
    classes = np.array([now.get(place, -1) for place in clusters.classes.tolist()], np.intp)
    kept = classes >= 0
    return Components(
        classes[kept], clusters.weights[kept], clusters.counts[kept].astype(float), clusters.means[kept]
    )


def _borrowed(mixture: Mixture, context: Context, blanks: Floats) -> Iterator[Components]:
    """For the other classes: their counted means and shares, spread as the tuned classes are about theirs."""
    late = np.flatnonzero(~np.isin(context.places, mixture.classes))
    if not len(late) or not mixture.axes:
        return
    weight, counts, means = context.counts.weight[late], [], []
    families = families_of(context.schema)
    for axis, blank in zip(mixture.axes, blanks[late].T, strict=True):
        slots = np.zeros((axis.size + 2, len(late)))
        family, [place] = next(locate(families, np.array([axis.column])))
        statistic = context.counts.statistics[family.key]
        if isinstance(axis, CategoryAxis) and isinstance(statistic, Categories):
            keys, table = statistic.table()
            np.add.at(slots, np.array([*map(axis.slot_of_key, keys)], np.intp), table[late].T)
        elif isinstance(statistic, Moments):
            slots[: axis.size] = weight - blank
            means += [np.where(statistic.weight[late, place] > 0, statistic.mean[late, place], np.nan)]
        else:
            slots[1] = statistic.total[late, place]  # type: ignore[attr-defined]
            slots[0] = weight - blank - slots[1]
        slots[-2] = blank
        counts.append(np.maximum(slots, 0).T)
    centres = np.nan_to_num(mixture.knots.to_scores(means).reshape(len(late), len(means)))
    tuned = mixture.clusters()
    same = (tuned.classes[:, None] == tuned.classes) * tuned.weights
    offsets = tuned.means - same @ tuned.means / same.sum(1, keepdims=True)
    count = min(BORROWED, len(offsets) // len(mixture.classes))
    for offset in offsets[np.arange(count) * len(offsets) // count]:
        yield Components(late, weight / count, np.hstack(counts) / count, centres + offset)
