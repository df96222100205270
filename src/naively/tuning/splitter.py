"""Stratified folds that keep groups together, for tuning and for cross-validation."""

from dataclasses import dataclass, replace

import numpy as np

from naively.arrays import Array, Floats, Ints
from naively.caching import cached_property
from naively.kernels.class_counts import count_cells

IMBALANCE, LIFTED_SHARE = 3, 0.005
"""Classes are balanced once their sizes differ by this factor, but no row is lifted above this share of all."""
NEGLIGIBLE = 0.03
"""Of the mean. The rows below it hold less than this share of the whole between them."""


def balancing(totals: Floats, most: float) -> Floats:
    """The factor, of at most `most`, that lifts each class to the weight of the largest.

    >>> balancing(np.array([900.0, 90.0, 3.0]), 50).tolist()
    [1.0, 10.0, 50.0]
    """
    factors: Floats = np.clip(totals.max(0) / np.maximum(totals, 1e-30), 1, most)
    return factors


class Ranks:
    """Numbers the rows of each class from 0, in the order in which they come."""

    def __init__(self) -> None:
        self.totals: Ints = np.zeros(0, np.int64)

    def next(self, classes: Ints) -> Ints:
        counts = np.bincount(classes, minlength=len(self.totals))
        before = np.pad(self.totals, (0, len(counts) - len(self.totals)))
        ranks = np.empty(len(classes), np.int64)
        ranks[np.argsort(classes, kind="stable")] = np.arange(len(classes))
        self.totals = before + counts
        ranks += (before - (np.cumsum(counts) - counts))[classes]
        return ranks


class Splitter:
    """Stratified folds for a stream. Each class is dealt in rounds of one row to a fold.

    A round starts at a fold drawn from the seed, which keeps a pattern that repeats in the file from
    falling into one fold. A class's last, short round starts where the class before it stopped, so
    the sizes of the folds differ by one at most.
    """

    def __init__(self, count: int, totals: Ints, seed: int) -> None:
        self.count, self._totals = count, totals
        self._left = totals % count
        self._starts = np.cumsum(self._left) - self._left
        self._salts = np.random.default_rng(seed).integers(0, 1 << 63, len(totals), np.uint64)

    def of(self, classes: Ints, ranks: Ints) -> Ints:
        """The fold of each row, from its class and its rank in that class."""
        rounds, turns = np.divmod(ranks, self.count)
        turns += _scrambled(rounds.astype(np.uint64) + self._salts[classes])
        short = self._starts[classes] + turns % np.maximum(self._left[classes], 1)
        folds: Ints = np.where(rounds < self._totals[classes] // self.count, turns, short) % self.count
        return folds


def _scrambled(numbers: Ints) -> Ints:
    """The mixing steps of SplitMix64: random to look at, yet the same wherever a batch is cut."""
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        numbers = (numbers ^ (numbers >> shift)) * factor
    return (numbers >> 33).astype(np.int64)


def deal_folds(classes: Ints, count: int, seed: int, groups: Ints | None = None) -> Ints:
    """The fold of each row held in memory. A group is dealt as one row, of its first row's class."""
    if groups is not None:
        _, firsts, members = np.unique(groups, return_index=True, return_inverse=True)
        return deal_folds(classes[firsts], count, seed)[members]
    ranks = Ranks()
    numbered = ranks.next(classes)
    return Splitter(count, ranks.totals, seed).of(classes, numbered)


@dataclass(frozen=True)
class Split:
    """Each row's class and weight, and the part of that weight which is held out for validation.

    Throughout tuning, scores are float32 arrays of shape (classes, rows).
    """

    classes: Ints
    count: int
    whole: Array
    held: Array
    tallied: bool = False
    """Whether this is a table of frequencies, in which a row's occurrences were observed apart."""
    groups: Ints | None = None
    """A number for each row, if some rows share one and so must not vouch for each other."""

    @classmethod
    def of(cls, classes: Ints, count: int, weights: Array) -> "Split":
        """With every row in training."""
        weights = np.asarray(weights, np.float32)
        return cls(classes, count, weights, np.zeros_like(weights))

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
    def is_whole(self) -> bool:
        """Whether every row's unit is 0 or 1."""
        return not (self.units % 1).any()

    @cached_property
    def signs(self) -> Array:
        """The contrasts of a score of 1 for each row's own class."""
        return contrasts((self.classes == np.arange(self.count)[:, None]).astype(np.float32))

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

    @cached_property
    def lift(self) -> float:
        """The most that `balanced` multiplies a weight by."""
        totals = np.bincount(self.classes, self.whole, self.count)
        uneven = totals.max() >= IMBALANCE * totals.min()
        return max(1.0, LIFTED_SHARE * len(self.classes)) if uneven else 1.0

    @cached_property
    def balanced(self) -> Array:
        """The weights by which numbers are ranked. By plain ranks, a rare class would sit in one outer bin."""
        totals = np.bincount(self.classes, self.whole, self.count).astype(np.float64)
        weights: Array = self.whole * balancing(totals, self.lift)[self.classes]
        return weights

    @cached_property
    def validation(self) -> tuple[Ints, "Split"]:
        """The rows that are held out, and a split that trains on them alone."""
        rows = np.flatnonzero(self.held)
        return rows, Split.of(self.classes[rows], self.count, self.held[rows])

    def take(self, rows: Ints | slice) -> "Split":
        """Some of the rows, in their order."""
        if len(classes := self.classes[rows]) == len(self.classes):
            return self
        return Split(classes, self.count, self.whole[rows], self.held[rows])

    def folds(self, count: int, seed: int = 0) -> list["Split"]:
        """Splits that between them hold out all the training weight. A tallied row is shared out."""
        first = deal_folds(self.classes, count, seed, self.groups)
        if self.groups is not None:
            # Large groups make the folds uneven, and a search may try only the first.
            sizes = np.bincount(first, minlength=count) + 1
            first = np.abs(np.log(sizes / sizes.mean())).argsort(kind="stable").argsort()[first]
        pieces = np.maximum(np.ceil(self.weights, dtype=np.float64), 1) if self.tallied else 1
        shares = [
            ((first + pieces - 1 - i) // count - (first - 1 - i) // count) / pieces for i in range(count)
        ]
        return [replace(self, held=self.held + self.weights * share.astype(np.float32)) for share in shares]

    def tally(self, cells: Ints, size: int) -> Array:
        """The training weight of each class in each cell, from `cells[table, row]`, which no two tables share."""
        tables, counts = np.arange(len(cells), dtype=np.int64)[:, None], np.zeros((self.count, size))
        as_they_are = tables, np.ones_like(tables), np.zeros(len(cells), np.int64)
        count_cells(
            cells, *as_they_are, self.classes.astype(np.int32), self.weights.astype(np.float64), counts
        )
        return counts.astype(np.float32)

    def posterior(self, scores: Array) -> tuple[Array, Array]:
        """Probabilities, and each row's log loss."""
        shifted = scores - scores.max(0)
        # Smaller powers would be subnormal numbers, on which arithmetic crawls.
        own, odds = shifted.ravel().take(self.own), np.exp(shifted.clip(-30, 0, out=shifted), out=shifted)
        total = odds.sum(0)
        odds /= total
        return odds, np.log(total) - own

    def gain(self, scores: Array) -> float:
        """The log likelihood of the training rows under these scores and the prior, less that under the prior."""
        losses = self.posterior(scores + self.log_prior)[1] + self.log_prior[self.classes, 0]
        return -float(losses @ self.weights)

    def doubts(self, probabilities: Array) -> Array:
        """Each training row's weight times the probability of the other classes, which bounds its errors."""
        doubts: Array = self.weights * (1 - probabilities.take(self.own))
        return doubts

    def errors(self, probabilities: Array) -> Array:
        """The gradient of the training rows' log loss in their scores."""
        errors: Array = probabilities * self.weights
        errors.ravel()[self.own] -= self.weights
        return errors


def telling(amounts: Array) -> Ints:
    """The rows whose amount is not negligible. Most rows are soon classified so surely that they teach nothing.

    >>> telling(np.array([0.5, 0.001, 0.0, 0.1])).tolist()
    [0, 3]
    """
    return (amounts > NEGLIGIBLE * float(amounts.sum()) / len(amounts)).nonzero()[0]


def contrasts(evidence: Array) -> Array:
    """Scores of shape (..., classes, rows) relative to the first class, which then needs no row of its own."""
    relative: Array = evidence[..., 1:, :] - evidence[..., :1, :]
    return relative


def stratified_order(classes: Ints, rng: np.random.Generator) -> Ints:
    """A random order of the rows in which every beginning has the classes in their shares."""
    shuffled = rng.permutation(len(classes))
    order = shuffled[np.argsort(classes[shuffled].astype(np.min_scalar_type(classes.max())), kind="stable")]
    sizes = np.bincount(classes)
    rank = np.arange(len(order)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    return order[np.argsort((rank + np.repeat(rng.random(len(sizes)), sizes)) / np.repeat(sizes, sizes))]


def connected(left: Ints, right: Ints, size: int) -> Ints:
    """A number for each of `size` things, shared by those that a chain of these links joins."""
    from scipy.sparse import coo_array, csgraph

    links = coo_array((np.ones(len(left), bool), (left, right)), shape=(size, size))
    components: Ints = csgraph.connected_components(links, directed=False)[1]
    return components
