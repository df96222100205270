"""Find documents that differ in only a word or two, such as one letter sent with several names.

Near copies share their rarest words, so only documents that do are compared (prefix filtering).
"""

import numpy as np

from naively.arrays import Flags, Ints
from naively.kernels.bags import Bags
from naively.kernels.spans import owners
from naively.tuning.splitter import connected

LEAST_OVERLAP = 0.8
"""The Dice coefficient of the words of near copies."""
PROBES, LEAST_SHARE = 300, 0.3
"""So many pairs are tried first. Near copies matter once they link this share of the distinct documents."""


def near_copies(words: Bags, copies: Ints, classes: Ints) -> Ints:
    """`copies` numbers the documents that have the same words. This also joins those of a class that nearly do."""
    pairs = _sharing_rare_words(words)
    pairs = pairs[:, (classes[pairs[0]] == classes[pairs[1]]) & (copies[pairs[0]] != copies[pairs[1]])]
    step, distinct = max(1, pairs.shape[1] // PROBES), int(copies.max()) + 1
    if step * np.count_nonzero(_are_near(words, pairs[:, ::step])) <= LEAST_SHARE * distinct:
        return copies
    left, right = copies[pairs[:, _are_near(words, pairs)]]
    return connected(left, right, distinct)[copies]


def _sharing_rare_words(words: Bags) -> Ints:
    """Of shape (2, pairs): neighbours among the documents for which a word is one of the two rarest shared ones."""
    filled, uses = np.flatnonzero(words.lengths), np.bincount(words.tokens)
    none = len(uses)
    ranks = (
        np.where(uses > 1, uses.argsort(kind="stable").argsort(), none).astype(np.int32).take(words.tokens)
    )
    rarest = np.minimum.reduceat(ranks, words.rows[filled])
    ranks[ranks == np.repeat(rarest, words.lengths[filled])] = none
    second = np.minimum.reduceat(ranks, words.rows[filled])
    keys, others = np.append(rarest, second), np.append(second, rarest)
    order = np.lexsort((others, keys))
    keys, documents = keys[order], np.tile(filled, 2)[order]
    pairs = np.array([documents[:-1], documents[1:]])[:, (keys[:-1] == keys[1:]) & (keys[1:] < none)]
    return np.array(np.divmod(np.unique(pairs[0] * len(words.lengths) + pairs[1]), len(words.lengths)))


def _are_near(words: Bags, pairs: Ints) -> Flags:
    sides = [words.take(side) for side in pairs]
    keys = np.sort(np.concatenate([owners(side.rows).astype(np.int64) << 32 | side.tokens for side in sides]))
    shared = np.bincount(keys[1:][keys[1:] == keys[:-1]] >> 32, minlength=pairs.shape[1])
    near: Flags = 2 * shared >= LEAST_OVERLAP * (sides[0].lengths + sides[1].lengths)
    return near
