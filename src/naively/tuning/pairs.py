"""Find the column pairs whose joint table explains what the terms so far get wrong."""

from collections.abc import Collection, Sequence

import numpy as np

from naively.arrays import Array
from naively.kernels.cells import pair_gains
from naively.tuning.binning import Binned
from naively.tuning.splitter import Split

SEARCH_WORK = 150_000_000
MOST_COLUMNS = 128
DAMPING = 2.0
LEAST_SIGMAS = 1.0
# Pairs that share a column tend to explain the same errors.
SHARED_DISCOUNT = 0.8


def searchable(split: Split) -> int:
    """How many columns can be tried against each other."""
    return int(np.clip(np.sqrt(2 * SEARCH_WORK / (len(split.classes) * split.count)), 2, MOST_COLUMNS))


def best_pairs(
    columns: Sequence[Binned], split: Split, scores: Array, taken: Collection[tuple[int, int]], most: int
) -> list[tuple[int, int]]:
    """At most `most` new pairs of places in `columns`, best first, for the rows that `scores` covers."""
    probabilities, _ = split.posterior(scores)
    errors, variances = split.errors(probabilities), probabilities * (1 - probabilities) * split.weights
    # With two classes, one's errors mirror the other's.
    telling = slice(1 if split.count == 2 else 0, None)
    codes = np.array([column.codes[: scores.shape[1]] for column in columns], np.int32)
    gains, chance = pair_gains(codes, max(map(len, columns)), errors[telling], variances[telling], DAMPING)
    # A joint table also explains whatever its columns would alone, which is no reason for a pair.
    alone, chance_alone = gains.diagonal().copy(), chance.diagonal().copy()
    chance = np.maximum(chance - chance_alone - chance_alone[:, None], chance / 4)
    gains = np.triu(gains - alone - alone[:, None], 1)
    gains[gains < LEAST_SIGMAS * np.sqrt(chance + 1e-3)] = 0
    for pair in taken:
        gains[pair] = 0
    pairs: list[tuple[int, int]] = []
    while len(pairs) < most and gains.max() > 0:
        first, second = divmod(int(gains.argmax()), len(gains))
        pairs.append((first, second))
        gains[first, second] = 0
        gains[[first, second]] *= SHARED_DISCOUNT
        gains[:, [first, second]] *= SHARED_DISCOUNT
    return pairs
