"""Estimate the shares of the classes without labels, taking each class to look as it did in training."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from naively.arrays import Floats
from naively.data.rows import Rows
from naively.model.scorer import Scorer

MOST_SCORES = 500_000
MOST_ROUNDS = 1000


class Means(NamedTuple):
    """Some averages of one column, in each class and in the new rows, in units of their standard error."""

    by_class: Floats
    now: Floats

    def misfit(self, shares: Floats) -> float:
        return float(np.sum((shares @ self.by_class - self.now) ** 2))


class Posteriors:
    """Maximum likelihood by EM (Saerens, Latinne and Decaestecker, 2002), which needs honest probabilities.

    It keeps the probabilities of a uniform sample of the rows, which is halved whenever it is full.
    """

    def __init__(self, scorer: Scorer, prior: Floats, learned: float) -> None:
        self._learned = learned
        self._scorer, self._prior, self._generator = scorer, prior, np.random.default_rng(0)
        self._kept: Floats = np.zeros((0, len(prior)))
        self._rate = 1.0

    def add(self, rows: Rows) -> None:
        drawn = np.flatnonzero(self._generator.random(len(rows)) < self._rate)
        while (len(self._kept) + len(drawn)) * len(self._prior) > MOST_SCORES:
            self._rate /= 2
            self._kept = self._kept[self._generator.random(len(self._kept)) < 0.5]
            drawn = drawn[self._generator.random(len(drawn)) < 0.5]
        found = self._scorer.probabilities(rows.take(drawn))
        self._kept = np.vstack([self._kept, found / np.maximum(self._prior, 1e-300)])

    def shares(self, start: Floats) -> Floats:
        """One row of the `start` shares is added, so that a small batch rules no class out."""
        shares, likelihoods = start, self._kept
        for _ in range(MOST_ROUNDS):
            expected = shares * (1 / (likelihoods @ shares) @ likelihoods)
            last, shares = shares, (expected + start) / (len(likelihoods) + 1)
            if np.abs(shares - last).max() < 1e-6:
                break
        return shares

    def chance(self, shares: Floats, other: Floats) -> float:
        """Of so good a fit if the true shares are `other`, by the likelihood-ratio test.

        The model was learned from a sample too, whose error adds to that of the new rows.
        """
        gain = np.log(self._kept @ shares / np.maximum(self._kept @ other, 1e-300)).sum()
        return float(
            chdtrc(max(1, len(shares) - 1), 2 * max(gain, 0) / (1 + len(self._kept) / self._learned))
        )


class MomentMatcher:
    """The method of moments: the mixture of the classes whose averages are nearest to those of the new rows.

    It serves plain mode, whose probabilities are too sure for EM.
    """

    def __init__(self, columns: Sequence[Means]) -> None:
        self._columns = columns

    def shares(self, start: Floats) -> Floats:
        from scipy.optimize import nnls

        # With shares that sum to 1, the residual is linear in them; the last row holds them to that sum.
        gaps = np.hstack([*(c.by_class - c.now for c in self._columns), np.eye(len(start)) - start]).T
        gaps /= max(np.linalg.norm(gaps @ start), 1)
        wanted = np.append(np.zeros(len(gaps)), 1)
        found: Floats = nnls(np.vstack([gaps, np.ones(len(start))]), wanted, maxiter=50 * len(start))[0]
        return 0.999 * found / float(found.sum()) + 0.001 * start

    def explains(self, shares: Floats, other: Floats) -> bool:
        """Whether these shares account for most of what the `other` ones leave unexplained beyond noise."""
        noise = sum(len(column.now) for column in self._columns)
        left, before = (sum(column.misfit(x) for column in self._columns) - noise for x in (shares, other))
        return left < max(before / 2, noise)

    def chance(self, shares: Floats, other: Floats) -> float:
        """By the column that tells most, since the columns may all be copies of one another."""
        gains = [column.misfit(other) - column.misfit(shares) for column in self._columns]
        return float(max(1, len(gains)) * chdtrc(max(1, len(shares) - 1), max([0, *gains])))
