"""The textbook event models for text (McCallum and Nigam, 1998; Rennie et al., 2003).

Each is written as what a token weighs where its class never had it, plus a change in the cells that
were counted, so that a table of thousands of classes can stay sparse.
"""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np

from naively.arrays import Floats
from naively.kernels.spans import Spans
from naively.kernels.token_weights import Weights, weights_of
from naively.stats.cells import TokenCells
from naively.stats.vocabulary import Vocabulary
from naively.tables.token_table import Weigh

Log: TypeAlias = Callable[[Floats, float], Floats]
"""`log(count, k)` stands for the logarithm of `count + k * alpha`."""


class EventModel(NamedTuple):
    weigh: Weigh
    constant: Floats | None = None
    """What each class gives any document that is not missing."""


def smoothed_log(alpha: float) -> Log:
    """Without smoothing, the part that stays finite as alpha goes to 0."""
    if alpha > 0:
        return lambda counts, k: np.log(counts + k * alpha)
    return lambda counts, k: np.log(np.where(counts > 0, counts, k))


def vanishing_log(counts: Floats, _: float) -> Floats:
    """The part that does not stay finite, in units of `-log(alpha)`."""
    return np.where(counts > 0, 0.0, -1.0)


def multinomial(vocabulary: Vocabulary, documents: Floats, log: Log) -> EventModel:
    """Each occurrence adds log P(token | class)."""
    never = log(np.zeros(1), 1)
    unseen = never - log(vocabulary.class_totals(), max(1, len(vocabulary)))

    def weigh(cells: TokenCells, tokens: Spans) -> Weights:
        each = np.ones((len(tokens.starts), 1))
        return weights_of(each, unseen[None], cells.keys, log(cells.counts, 1) - never)

    return EventModel(weigh)


def complement(vocabulary: Vocabulary, documents: Floats, log: Log) -> EventModel:
    """Each occurrence adds -log P(token | any other class)."""
    totals = vocabulary.class_totals()
    by_class = np.stack([np.ones_like(totals), log(totals.sum() - totals, max(1, len(vocabulary)))])

    def weigh(cells: TokenCells, tokens: Spans) -> Weights:
        counts, owners = cells.counts, cells.tokens
        overall = np.bincount(owners, counts, len(tokens.starts)).astype(np.float64)
        anywhere = log(overall, 1)
        change = anywhere[owners] - log(overall[owners] - counts, 1)
        return weights_of(np.stack([-anywhere, np.ones_like(anywhere)], 1), by_class, cells.keys, change)

    return EventModel(weigh)


def bernoulli(vocabulary: Vocabulary, documents: Floats, log: Log) -> EventModel:
    """The constant is the log chance that every token is absent; one that is present adds its log odds."""
    never, all_lack = log(np.zeros(1), 1), log(documents, 1)

    def lacking(cells: TokenCells) -> Floats:
        having = documents[cells.classes]
        without = having - cells.counts
        return log(np.where(without > 1e-12 * having, without, 0), 1) - all_lack[cells.classes]

    def weigh(cells: TokenCells, tokens: Spans) -> Weights:
        change = log(cells.counts, 1) - never - lacking(cells)
        return weights_of(np.ones((len(tokens.starts), 1)), (never - all_lack)[None], cells.keys, change)

    cells = vocabulary.cells()
    none_counted = len(vocabulary) * (all_lack - log(documents, 2))
    return EventModel(weigh, none_counted + np.bincount(cells.classes, lacking(cells), len(documents)))


EVENTS = {"multinomial": multinomial, "complement": complement, "bernoulli": bernoulli}
