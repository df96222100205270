"""The sample's rows, divided into those that teach and those that judge.

Throughout tuning, scores are float32 arrays with one row a class and one column a sample row.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from naively.arrays import Array, Floats, Ints

FOLDS = 4
ENOUGH_JUDGES = 1000
FEW_ROWS = 200


@dataclass(frozen=True)
class Split:
    """Each row's class and weight, and the part of that weight which is held out."""

    classes: Ints
    count: int
    whole: Array
    held: Array
    tallied: bool = False
    """Whether this is a table of frequencies, in which a row's occurrences were observed apart."""

    @cached_property
    def weights(self) -> Array:
        weights: Array = self.whole - self.held
        return weights

    @cached_property
    def units(self) -> Array:
        """What leaving each row out removes: weights are frequencies, so one occurrence at most."""
        units: Array = np.minimum(self.weights, 1)
        return units

    @cached_property
    def kinds(self) -> tuple[Array, Ints]:
        """The distinct `units`, and each row's place in a table of those by classes."""
        units = np.unique(self.units)
        return units, np.searchsorted(units, self.units) * self.count + self.classes

    @cached_property
    def totals(self) -> Floats:
        return np.bincount(self.classes, self.weights, self.count).astype(np.float64)

    @cached_property
    def others(self) -> Array:
        """The weight of each row's class without that row."""
        others: Array = np.maximum(self.totals[self.classes] - self.units, 0).astype(np.float32)
        return others

    @cached_property
    def own(self) -> Ints:
        """Where each row's own class lies in a flattened array of scores."""
        return self.classes * len(self.classes) + np.arange(len(self.classes))

    @cached_property
    def log_prior(self) -> Array:
        totals = np.bincount(self.classes, self.whole, self.count)
        log_prior: Array = np.log(np.maximum(totals, 1e-3 * totals[totals > 0].min()) / totals.sum())
        return log_prior.astype(np.float32)[:, None]

    def first(self, rows: int) -> "Split":
        if rows >= len(self.classes):
            return self
        return Split(self.classes[:rows], self.count, self.whole[:rows], self.held[:rows])

    def tally(self, cells: Ints, size: int) -> Floats:
        """The teaching weight of each class in each cell."""
        counts = np.bincount(self.classes * size + cells, self.weights, self.count * size)
        return counts.astype(np.float64, copy=False).reshape(self.count, size)

    def posterior(self, scores: Array) -> tuple[Array, Array]:
        """Probabilities, and each row's log loss."""
        shifted = scores - scores.max(0)
        # Smaller powers would be subnormal numbers, on which arithmetic crawls.
        odds = np.exp(np.maximum(shifted, -30))
        total = odds.sum(0)
        odds /= total
        return odds, np.log(total) - shifted.ravel().take(self.own)

    def errors(self, probabilities: Array) -> Array:
        """The gradient of the teaching rows' log loss in their scores."""
        errors: Array = probabilities * self.weights
        errors.ravel()[self.own] -= self.weights
        return errors


def contrasts(evidence: Array) -> Array:
    """Evidence relative to the first class, which then needs no row of its own."""
    relative: Array = evidence[1:] - evidence[0]
    return relative


def stratified_order(classes: Ints, rng: np.random.Generator) -> Ints:
    """A random order of the rows in which every beginning has the classes in their shares."""
    shuffled = rng.permutation(len(classes))
    order = shuffled[np.argsort(classes[shuffled].astype(np.min_scalar_type(classes.max())), kind="stable")]
    sizes = np.bincount(classes)
    rank = np.arange(len(order)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    return order[np.argsort((rank + np.repeat(rng.random(len(sizes)), sizes)) / np.repeat(sizes, sizes))]


def trial_splits(everything: Split) -> list[Split]:
    """As many stratified folds as it takes to hold out enough rows to judge by."""
    rows = len(everything.classes)
    order = np.argsort(everything.classes.astype(np.min_scalar_type(everything.count)), kind="stable")
    pieces = np.ceil(everything.whole[order], dtype=np.float64) if everything.tallied else np.ones(rows)
    ends = np.cumsum(pieces)
    splits = []
    for fold in range(min(FOLDS, -(-ENOUGH_JUDGES * FOLDS // rows))):
        share = np.empty(rows, np.float32)
        share[order] = (np.floor((ends + fold) / FOLDS) - np.floor((ends - pieces + fold) / FOLDS)) / pieces
        splits.append(Split(everything.classes, everything.count, everything.whole, everything.whole * share))
    return splits
