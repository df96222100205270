"""Turn what the search found on the sample into the terms that a tuning keeps, and describe each."""

from dataclasses import replace

import numpy as np

from naively.arrays import Array, Floats
from naively.tables.axes import Axis, CategoryAxis
from naively.tuning.kept import Given
from naively.tuning.lifts import TableTerm
from naively.tuning.lookups import NEWCOMER_WEIGHT, Roster, TunedLookup
from naively.tuning.sample import Cut, Standardised
from naively.tuning.search import Outcome
from naively.tuning.slopes import TunedSlopes
from naively.tuning.sparse import SparseInputs
from naively.tuning.summaries import TermSummary, gives_away, importance

MOST_CORRECTED_VALUES = 1000


def frozen_slopes(outcome: Outcome, numbers: Standardised, unit: float) -> TunedSlopes | None:
    terms = outcome.trial.discriminants
    if not terms:
        return None
    precision = np.sum([outcome.weight_of(term) * term.precision() for term in terms], 0)
    places = terms[0].spread.places.astype(np.int64)
    central = terms[0].spread.central_rows * unit
    correction = outcome.slopes if outcome.slopes.any() else None
    return TunedSlopes(numbers.ranges, numbers.centre, numbers.scale, places, precision, central, correction)


def frozen_lookups(
    outcome: Outcome, cuts: list[Cut], numbers: Standardised, slopes: TunedSlopes | None
) -> tuple[list[TunedLookup], list[TermSummary]]:
    trial, split = outcome.trial, outcome.trial.split
    classes, prior = Roster(np.arange(split.count), len(cuts)), split.totals / split.totals.sum()
    sloped = _sloped(outcome, numbers, slopes)
    terms: list[tuple[tuple[Axis, ...], TableTerm]]
    terms = [((cut.fine,), term) for cut, term in zip(cuts, trial.singles, strict=True)]
    terms += [((cuts[a].paired, cuts[b].paired), term) for (a, b), term in trial.pairs.items()]
    lookups, summaries = [], []
    for axes, term in terms:
        correction = outcome.correction_of(term)
        correction = None if correction is None else correction.astype(np.float32)
        lookup = TunedLookup(axes, term.smoothing, outcome.weight_of(term), correction)
        if lookup.is_category and term.axes[0].occupied == 1:
            # Empty or constant so far, so its weight is untried.
            lookup = replace(lookup, weight=NEWCOMER_WEIGHT)
        if len(axes) == 2 and correction is None and not lookup.weight:
            continue
        scores = lookup.values(term.counts, classes).reshape(split.count, -1)
        mass = term.counts.sum(0).ravel()
        if len(axes) == 1 and axes[0].column in sloped:
            slope, values = sloped[axes[0].column]
            sums = np.bincount(term.cells, values * split.weights, len(mass))
            scores += np.outer(slope, sums / np.maximum(mass, 1e-30))
        suspect = len(axes) == 1 and gives_away(term.gain, split.totals)
        size = importance(scores, mass, prior)
        summaries.append(TermSummary(lookup.columns, lookup.family, lookup.weight, size, suspect))
        lookups.append(_shortened(lookup))
    return lookups, summaries


def given_summary(
    outcome: Outcome,
    terms: list[Given],
    columns: tuple[int, ...],
    shape: str,
    sparse: SparseInputs | None = None,
) -> TermSummary:
    """Of the readings of one column or group."""
    split, weights = outcome.trial.split, [outcome.weight_of(term) for term in terms]
    scores = np.sum([weight * term.scores for weight, term in zip(weights, terms, strict=True)], 0)
    if sparse and sparse.columns[0] in columns:
        scores = scores + outcome.slopes @ sparse.values
    size = importance(scores, split.whole, split.totals / split.totals.sum())
    suspect = False
    if len(columns) == 1 and shape != "text":
        losses = split.posterior(terms[0].scores + split.log_prior)[1] + split.log_prior[split.classes, 0]
        suspect = gives_away(-float(losses @ split.weights), split.totals)
    return TermSummary(columns, shape, float(sum(weights)), size, suspect)


def _sloped(
    outcome: Outcome, numbers: Standardised, slopes: TunedSlopes | None
) -> dict[int, tuple[Floats, Array]]:
    """Each number column's slopes and standardised values."""
    if slopes is None:
        return {}
    means = np.zeros_like(outcome.slopes)
    means[:, slopes.places] = outcome.trial.discriminants[0].spread.shrunk_means()
    found = slopes.standard_slopes(means, np.arange(len(means)))[0]
    return dict(zip(numbers.ranges.columns.tolist(), zip(found.T, numbers.values, strict=True), strict=True))


def _shortened(lookup: TunedLookup) -> TunedLookup:
    """A category's axis serves only to name its corrections, and the rarest values' are next to nothing."""
    axis, correction = lookup.axes[0], lookup.correction
    if not (lookup.is_category and isinstance(axis, CategoryAxis)):
        return lookup
    kept = 0 if correction is None else min(axis.size, MOST_CORRECTED_VALUES)
    correction = None if correction is None else np.delete(correction, slice(kept, axis.size), 1)
    return replace(lookup, axes=(replace(axis, keys=axis.keys[:kept]),), correction=correction)
