"""Corrections to the counts: a linear SVM on naive Bayes features (NBSVM; Wang and Manning, 2012).

Counts take each token alone. The SVM takes them together, and its weights are held near zero unless
the token's log-count ratio says that it tells the class apart.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from naively.arrays import Array, Flags, Floats, Ints
from naively.kernels.bags import Bags
from naively.kernels.lexicon import Lexicon
from naively.kernels.linear_svm import TokenFeatures, descend
from naively.kernels.spans import pointers, ranges
from naively.kernels.token_weights import DenseWeights
from naively.stats.base import Classes
from naively.stats.cells import TokenCells

MOST_CLASSES = 200
MOST_WEIGHTS = 4_000_000
PASSES, FOLD_PASSES = 3, 2
"""A fold's SVM only has to show how far the final one can be trusted."""
SLACK = 0.5
TAG_PASSES, TAG_SLACK = 5, 1.0
OPENING_SHARE = 0.2
"""An opening's words are among the document's words already, and so get less freedom."""


class SampleView(NamedTuple):
    """The sample under one view."""

    lexicon: Lexicon
    bags: Bags
    cells: TokenCells
    opening: bool


class SvmFit(NamedTuple):
    """For each view a table of its chosen tokens by classes, and an intercept for each class."""

    tables: list[Array]
    intercepts: Floats


@dataclass(frozen=True)
class SvmTrainer:
    """The sample in terms of the tokens that get a correction: the commonest of those met twice."""

    chosen: Sequence[Ints]
    shares: Floats
    """Each view's part of the one unit of variance in a typical document's score."""
    features: TokenFeatures
    classes: Classes
    seed: int
    tags: Flags | None = None
    """Rows by tags, where a row may have several. The last class is then no tag, and holds every row."""

    @classmethod
    def of(cls, views: Sequence[SampleView], classes: Classes, seed: int) -> "SvmTrainer":
        """Counts, and the weights of `classes`, are in units of a typical document."""
        overall = [np.bincount(view.cells.tokens, view.cells.counts, len(view.lexicon)) for view in views]
        every, room = np.concatenate(overall), MOST_WEIGHTS // classes.count
        least = 1.5 if np.count_nonzero(every > 1.5) <= room else np.partition(every, -room - 1)[-room - 1]
        chosen = [np.flatnonzero(counts > least) for counts in overall]
        numbers, first = [np.full(len(counts), -1, np.int32) for counts in overall], 0
        for named, tokens in zip(numbers, chosen, strict=True):
            named[tokens] = np.arange(first, first + len(tokens))
            first += len(tokens)
        shares = np.array([OPENING_SHARE if view.opening else 1 for view in views])
        return cls(
            chosen,
            shares / shares.sum(),
            TokenFeatures.of([view.bags for view in views], numbers),
            classes,
            seed,
        )

    def train(self, cells: Sequence[TokenCells], rows: Ints, passes: int) -> SvmFit:
        """On these rows, whose counts are `cells`."""
        # Of two classes' scores, one is the other's negative.
        width = 1 if self.classes.count == 2 else self.classes.count
        wanted: Ints | Flags = self.classes.codes
        give = SLACK
        if self.tags is not None:
            width, wanted, give = self.tags.shape[1], self.tags, TAG_SLACK
        weights = np.array(self.classes.weights)
        variances = [self._variances(view, part, rows, weights, width) for view, part in enumerate(cells)]
        generator = np.random.default_rng(self.seed)
        visits = np.concatenate([generator.permutation(rows) for _ in range(passes)])
        slack = give / np.maximum(weights, 1e-12)
        table, intercepts = descend(self.features, wanted, slack, np.concatenate(variances), visits)
        if width == 1 and self.tags is None:
            table, intercepts = np.hstack([table, -table]), np.hstack([intercepts, -intercepts])
        tables = np.split(table, np.cumsum([len(tokens) for tokens in self.chosen])[:-1])
        return SvmFit(tables, intercepts.astype(np.float64))

    def _variances(self, view: int, cells: TokenCells, rows: Ints, weights: Floats, width: int) -> Array:
        """The squared log of each token's rate in the class over its rate in the others."""
        chosen, totals = self.chosen[view], np.bincount(cells.classes, cells.counts, self.classes.count)
        places = np.full(max(cells.tokens.max(initial=0), chosen.max(initial=0)) + 1, -1)
        places[chosen] = np.arange(len(chosen))
        kept = np.flatnonzero(places[cells.tokens] >= 0)
        tokens, classes, counts = places[cells.tokens[kept]], cells.classes[kept], cells.counts[kept]
        counted = np.ones(len(totals)) if self.tags is None else np.arange(len(totals)) == width
        overall = np.bincount(tokens, counts * counted[classes], len(chosen))
        odds = np.log((totals @ counted - totals + len(chosen) + 1) / (totals + len(chosen) + 1))
        # Most cells are empty, and theirs is a difference of two vectors.
        ratios = odds.astype(np.float32) - np.log1p(overall, dtype=np.float32)[:, None]
        others = np.maximum(overall[tokens] - counts, 0)
        ratios[tokens, classes] = np.log((counts + 1) / (others + 1)) + odds[classes]
        variances: Array = np.square(ratios, out=ratios)[:, :width]
        variances[overall <= 1.5] = 0
        typical = np.einsum("tc->t", variances) @ overall / width
        present = rows[self.features.edges[rows, view + 1] > self.features.edges[rows, view]]
        length = weights[present] @ self.features.scales[present, view].astype(np.float64) ** -2
        variances *= np.float32(length / max(typical, 1e-9) * self.shares[view])
        return variances

    def scores(self, fit: SvmFit, rows: Ints) -> Floats:
        """Views by rows by classes, without the intercepts."""
        scores = np.zeros((len(self.chosen), len(rows), len(fit.intercepts)))
        weights = DenseWeights(np.concatenate(fit.tables))
        edges, tokens, scales = self.features
        for view in range(len(self.chosen)):
            lengths = edges[rows, view + 1] - edges[rows, view]
            bags = Bags(pointers(lengths), tokens[ranges(edges[rows, view], lengths)])
            weights.add_to(scores[view], bags, scales[rows, view].astype(np.float64))
        return scores
