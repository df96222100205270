"""A class that came after tuning has counts, but no fitted bias or corrections.

It borrows those of its kin: the tuned classes that its rows would have been taken for. Both then cancel
between it and them, and the counts alone draw the line. All of this is worked out from the counts, so
learning, forgetting and merging stay exact.
"""

import numpy as np

from naively.arrays import Flags, Floats

STANDS_OUT = 4.0
"""A late class stands out in a column if it is this many times further from the tuned classes than any of them."""


def kinship(scores: Floats) -> Floats:
    """The posterior over the tuned classes of each late class's average row, from its scores.

    >>> kinship(np.log([[3.0, 1.0]])).round(2).tolist()
    [[0.75, 0.25]]
    """
    odds = np.exp(scores - scores.max(1, keepdims=True))
    shares: Floats = odds / odds.sum(1, keepdims=True)
    return shares


def surprise(counts: Floats, evidence: Floats, late: Flags) -> Floats:
    """For each class, from 0 to 1: how much of its evidence in a column tuning had no chance to weigh.

    A column in which the tuned classes were alike got little weight, yet may be all that marks a late one.
    Distances are Jeffreys divergences from the tuned classes' rows. Arrays are of shape (classes, slots).
    """
    rows = np.maximum(counts.sum(1), 1e-300)
    shares, tuned = counts / rows[:, None], rows * ~late / rows[~late].sum()
    distances = ((shares - tuned @ shares) * (evidence - tuned @ evidence)).sum(1)
    by_chance = (np.count_nonzero(counts.any(0)) - 1) / np.maximum(rows, 1)
    # A class of a few rows is too noisy to be the measure.
    usual = STANDS_OUT * max(0.0, (distances - by_chance)[~late].max()) + np.minimum(by_chance, 1)
    found: Floats = late * np.clip(1 - usual / np.maximum(distances, 1e-9), 0, 1)
    return found
