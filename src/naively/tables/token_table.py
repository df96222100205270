"""One view of a text column (words, character n-grams) with a weight for each of its tokens and classes."""

import threading
from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np

from naively.arrays import Array, Flags, Floats, Ints
from naively.kernels.bags import Bags
from naively.kernels.lexicon import Lexicon
from naively.kernels.spans import Spans, ranges
from naively.kernels.token_weights import DenseWeights, Weights
from naively.kernels.tokeniser import View
from naively.stats.cells import TokenCells
from naively.stats.vocabulary import Vocabulary

Weigh: TypeAlias = Callable[[TokenCells, Spans], Weights]
"""Gives the weights of some tokens from their cells, in which each is named by its place among them."""

_CELLS_PER_CALL = 5000
"""Working out a few tokens' weights takes as long as this many cells of the whole table would."""


class Vectorised(NamedTuple):
    """Documents as bags of a `TokenTable`'s tokens. A token adds its row of `weights`, times its document's scale."""

    bags: Bags
    scales: Floats
    weights: Weights
    positions: Ints | None
    """Where the bags' tokens are in the vocabulary, if they are numbered otherwise."""

    def in_vocabulary(self, tokens: Ints) -> Ints:
        return tokens if self.positions is None else self.positions[tokens]


class TokenTable:
    """Weights are worked out for the tokens asked about, until that has cost as much as all of them."""

    def __init__(self, name: str, view: View, vocabulary: Vocabulary, weigh: Weigh) -> None:
        self.name, self.view, self.vocabulary = name, view, vocabulary
        self._weigh = weigh
        self._whole: Weights | None = None
        self._building = threading.Lock()
        self._credit = sum(map(len, vocabulary.layers))

    @property
    def lexicon(self) -> Lexicon:
        return self.vocabulary.lexicon

    def prepare(self) -> Weights:
        """The weights of every token, in the order of the lexicon."""
        if self._whole is None:
            with self._building:
                self._whole = self._whole or self._weigh(self.vocabulary.cells(), self.lexicon.spans())
        return self._whole

    def line_adder(self) -> Callable[[Array, Floats], int] | None:
        """See `Lexicon.line_adder`. None until the whole table has been built, and if it is sparse."""
        dense = self._whole
        return self.lexicon.line_adder(self.view, dense.table) if isinstance(dense, DenseWeights) else None

    def find(self, tokens: Spans, repetitive: Flags | None = None) -> Vectorised:
        """In the documents that are `repetitive`, an unknown token adds to the length only once."""
        bags = Bags(tokens.rows, self.lexicon.find(tokens))
        if repetitive is not None:
            bags = _without_unknown_repeats(bags, tokens, repetitive)
        bags = bags.distinct() if self.view.once else bags
        scales = bags.shrinking if self.view.rich else np.ones(len(bags.rows) - 1)
        self._credit -= _CELLS_PER_CALL + 4 * len(bags.tokens)
        if self._whole is not None or self._credit < 0:
            return Vectorised(bags, scales, self.prepare(), None)
        positions, places = np.unique(np.append(bags.tokens, -1), return_inverse=True)
        positions, bags = positions[1:], Bags(bags.rows, places[:-1].astype(np.int32) - 1)
        weights = self._weigh(self.vocabulary.cells_of(positions), self.lexicon.spans().take(positions))
        return Vectorised(bags, scales, weights, positions)


def _without_unknown_repeats(bags: Bags, tokens: Spans, chosen: Flags) -> Bags:
    doubtful = (bags.tokens < 0) & np.repeat(chosen, bags.lengths)
    unknown = tokens.where(doubtful)
    counts = Bags(unknown.rows, Lexicon().intern(unknown)).distinct().lengths
    # Unknown tokens are all alike in a bag, so it does not matter which of them stay.
    kept = ~doubtful
    kept[np.flatnonzero(doubtful)[ranges(unknown.rows[:-1], counts)]] = True
    return bags.where(kept)
