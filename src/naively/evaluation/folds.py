"""Deal a stream of rows into folds that each get their share of every class."""

import numpy as np

from naively.arrays import Ints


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


class Folds:
    """Each class is dealt in rounds of one row to a fold, so the order of the file does not matter.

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
