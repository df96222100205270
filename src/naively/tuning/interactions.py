"""Find the pairs and triples of columns whose joint table explains what the terms so far get wrong.

The screen is a score test on coarse bins, as in FAST (Lou, Caruana, Gehrke and Hooker, 2013).
"""

import itertools
from collections.abc import Collection, Sequence

import numpy as np

from naively.arrays import Array, Floats, Ints
from naively.kernels.cells import joint_gains
from naively.tables.axes import CategoryAxis
from naively.tuning.binning import Binned
from naively.tuning.splitter import Split, telling

SCREEN_WORK = 150_000_000
MOST_COLUMNS = 128
MOST_SEEDS = 45
DAMPING = 2.0
LEAST_SIGMAS = {2: 0.5, 3: 1.0}
POWERFUL = 500
"""With residuals of this much variance, the screen would not miss every interaction that matters."""
SHARED_DISCOUNT = 0.8
"""Interactions that share a column tend to explain the same errors."""
BINS_A_ROOT, MOST_BINS = {2: 4.0, 3: 3.0}, {2: 64, 3: 32}


def screenable(split: Split) -> int:
    """How many columns can be tried against each other."""
    return int(np.clip(np.sqrt(2 * SCREEN_WORK / (len(split.classes) * split.count)), 2, MOST_COLUMNS))


def bins_of(order: int, split: Split) -> int:
    """How many bins or values each axis of an interaction tells apart. It grows as a histogram's should."""
    rows = max(200, 2 * len(split.classes) / split.count)
    return min(round(BINS_A_ROOT[order] * rows ** (1 / (order + 2))), MOST_BINS[order])


def best_interactions(
    order: int,
    columns: Sequence[Binned],
    split: Split,
    scores: Array,
    taken: Collection[tuple[int, ...]],
    most: int,
) -> list[tuple[int, ...]]:
    """At most `most` new rising tuples of places in `columns`, which come best first, for the rows of `split`."""
    probabilities, _ = split.posterior(scores)
    # With two classes, one's errors mirror the other's.
    classes, rows = slice(int(split.count == 2), None), telling(split.doubts(probabilities))
    errors, chances = (x[classes].take(rows, 1) for x in (split.errors(probabilities), probabilities))
    residuals = errors, chances * (1 - chances) * split.weights[rows]
    views = [x.view(16 if order == 2 and isinstance(x.axis, CategoryAxis) else 5) for x in columns]
    codes = np.array([view.codes.take(rows) for view in views], np.int32)
    pairs = joint_gains(codes, None, *residuals, DAMPING)
    above = np.arange(len(codes))[:, None] < np.arange(len(codes))
    pairs += (pairs * above).swapaxes(1, 2)
    alone = pairs.diagonal(0, 1, 2)
    # A joint table also explains whatever its parts would alone, which is no reason for it.
    found, beyond = (
        np.argwhere(above),
        pairs - alone[:, :, None] - alone[:, None],
    )
    joint, net = pairs[:, *found.T], beyond[:, *found.T]
    if order == 3:
        seeds = _seeds(
            len(codes),
            [pair for pair in taken if len(pair) == 2],
            int(screenable(split) ** 2 / 2 / len(codes)),
        )
        first, second = seeds.T
        joint = joint_gains(codes[first] * max(map(len, views)) + codes[second], codes, *residuals, DAMPING)
        net = joint - pairs[:, first, second, None] - alone[:, None] - beyond[:, first] - beyond[:, second]
        seed, third = np.nonzero((seeds[:, :, None] != np.arange(len(codes))).all(1))
        found, joint, net = (
            np.sort(np.column_stack([seeds[seed], third])),
            joint[:, seed, third],
            net[:, seed, third],
        )
    chance = np.maximum(net[1], joint[1] / 4)
    sigmas = net[0] / np.sqrt(chance + 1e-3)
    strong = sigmas > LEAST_SIGMAS[order]
    if residuals[1].sum() > POWERFUL and order not in map(len, taken):
        # The greatest of n normal deviates is about sqrt(2 log n). If none clearly beats that, all may be chance.
        strong &= sigmas.max() > 1 + np.sqrt(2 * np.log(len(sigmas)))
    return _diverse(found[strong], net[0, strong], set(taken), most)


def _seeds(columns: int, pairs: list[tuple[int, ...]], most: int) -> Ints:
    """The pairs to which a third column may be added: those in use, then those of the best columns."""
    others = ((first, second) for second in range(columns) for first in range(second))
    seeds = dict.fromkeys(itertools.chain(pairs, itertools.islice(others, MOST_SEEDS)))
    return np.array([*seeds][: max(1, min(most, MOST_SEEDS))])


def _diverse(found: Ints, gains: Floats, taken: set[tuple[int, ...]], most: int) -> list[tuple[int, ...]]:
    chosen: list[tuple[int, ...]] = []
    discounts = np.ones((found.max(initial=0) + 1, len(found)), np.float32)
    discounts[found.T, np.arange(len(found))] = SHARED_DISCOUNT
    while len(chosen) < most and len(gains) and gains[best := gains.argmax()] > 0:
        gains[best] = 0
        if (columns := tuple(found[best].tolist())) not in taken:
            taken.add(columns)
            chosen.append(columns)
            for column in columns:
                gains *= discounts[column]
    return chosen
