"""How much columns depend on each other among rows of the same class."""

from collections.abc import Sequence

import numpy as np

from naively.arrays import Array, Floats, Ints

ALL_SLOTS = 1200
MOST_SLOTS = 20
MOST_BINS = 5
ROWS_PER_CELL = 5
# How many standard deviations past the largest that chance gives among all the pairs.
MARGIN = 1.5


def dependence(values: Sequence[Floats], ordered: Sequence[bool], classes: Ints) -> Floats:
    """Cramér's V for each pair, pooled over classes, with Bergsma's correction; 0 where chance may explain it.

    Each class's rows are cut into slots of their own, and one matrix product counts every pair's table.
    """
    width = len(values)
    slots = int(np.clip(ALL_SLOTS // width, 4, MOST_SLOTS))
    chi, ratio, freedom, most = np.zeros((4, width, width))
    order = np.argsort(classes, kind="stable")
    for members in np.split(order, np.flatnonzero(np.diff(classes[order])) + 1):
        size = int(np.clip(np.sqrt(len(members) / ROWS_PER_CELL), 2, slots))
        codes = np.column_stack([_slots(x[members], size, o) for x, o in zip(values, ordered, strict=True)])
        size = max(1, int(codes.max()) + 1)
        marks = (codes[:, :, None] == np.arange(size)).reshape(len(members), -1).astype(np.float32)
        tables = (marks.T @ marks).reshape(width, size, width, size).astype(np.float64)
        across, down = tables.sum(3, keepdims=True), tables.sum(1, keepdims=True)
        rows = across.sum((1, 3))
        shares = tables / np.maximum(across * down, 1)
        fit = (tables * shares).sum((1, 3))
        ratio += 2 * (tables * np.log(np.where(tables > 0, shares * rows[:, None, :, None], 1))).sum((1, 3))
        first, second = (np.maximum((margin > 0).sum((1, 3)) - 1, 0) for margin in (across, down))
        chi += np.maximum(rows - 1, 0) * np.maximum(fit - 1, 0)
        freedom += first * second
        most += np.maximum(rows - 1, 0) * np.minimum(first, second)
    strength = np.sqrt(np.clip((chi - freedom) / np.maximum(most - freedom, 1), 0, 1))
    # Pearson's statistic makes too much of one coincidence between rare values; the likelihood ratio does not.
    sigmas = _sigmas(np.minimum(chi, ratio), freedom)
    return np.where(sigmas > np.sqrt(2 * np.log(width * (width - 1) / 2)) + MARGIN, strength, 0)


def rank_correlation(first: Floats, second: Floats, classes: Ints) -> float | None:
    """Spearman's, with ranks taken within each class."""
    known = ~(np.isnan(first) | np.isnan(second))
    ranks = np.zeros((2, len(first)))
    for label in np.unique(classes[known]):
        members = np.flatnonzero(known & (classes == label))
        ranks[:, members] = [_shares_below(values[members]) - 0.5 for values in (first, second)]
    (a, both), (_, b) = ranks @ ranks.T
    return float(both / np.sqrt(a * b)) if a * b > 0 else None


def _sigmas(chi: Floats, freedom: Floats) -> Floats:
    """Wilson and Hilferty's normal approximation to the chi-squared distribution."""
    freedom = np.maximum(freedom, 1)
    variance = 2 / (9 * freedom)
    return np.asarray((np.cbrt(chi / freedom) - 1 + variance) / np.sqrt(variance))


def _shares_below(values: Floats) -> Floats:
    _, places, counts = np.unique(values, return_inverse=True, return_counts=True)
    return np.asarray((np.cumsum(counts) - counts / 2)[places] / len(values))


def _slots(values: Floats, size: int, ordered: bool) -> Array:
    """At most `size` slots, and -1 for missing cells. Numbers are cut at quantiles; rare categories share one."""
    slots, known = np.full(len(values), -1), ~np.isnan(values)
    _, places, counts = np.unique(values[known], return_inverse=True, return_counts=True)
    if ordered and len(counts) > size:
        slots[known] = _shares_below(values[known]) * min(size, MOST_BINS)
    else:
        ranks = np.argsort(np.argsort(-counts, kind="stable"))
        common = max(1, min(size - 1, int((counts >= ROWS_PER_CELL).sum())))
        slots[known] = np.minimum(ranks, common)[places]
    return slots
