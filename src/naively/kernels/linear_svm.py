"""Train one linear score a class under the squared hinge loss, by dual coordinate descent.

The method is that of Hsieh et al. (2008). Each weight has a prior variance of its own, so that a
token moves as freely as its counts suggest that it should.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from naively.arrays import Array, Floats, Ints
from naively.kernels.bags import Bags
from naively.kernels.spans import owners, pointers
from naively.kernels.text_choice import text_pays
from naively.kernels.threads import each, shares

INTERCEPT_VARIANCE = 0.1
_GROUP = "margins"


class Features(NamedTuple):
    """Row r has, under view v, the features `tokens[edges[r, v]:edges[r, v + 1]]`, each `scales[r, v]`."""

    edges: Array
    tokens: Array
    scales: Array

    @classmethod
    def of(cls, views: Sequence[Bags], numbers: Sequence[Ints]) -> "Features":
        """Token t of view v is the feature `numbers[v][t]`, or none if that is -1."""
        scales = np.stack([bags.shrinking for bags in views], 1).astype(np.float32)
        room = pointers(np.sum([bags.lengths for bags in views], 0) + 1)
        edges = np.repeat(room[:-1, None], len(views) + 1, 1)
        tokens = np.zeros(room[-1], np.int32)
        numbers = [np.append(named, np.int32(-1)).astype(np.int32, copy=False) for named in numbers]

        def fill(rows: slice) -> None:
            for view, (bags, named) in enumerate(zip(views, numbers, strict=True)):
                _append(bags.part(rows), named, edges[rows, view], edges[rows, view + 1], tokens)

        each(fill, shares(len(edges), 2000))
        return cls(edges, tokens, scales)


def _append(bags: Bags, numbers: Array, starts: Array, ends: Array, tokens: Array) -> None:
    if text_pays(len(bags.tokens) * 2e-8, _GROUP):
        from naively.kernels.compiled import linear_svm

        linear_svm.append(*bags, numbers, starts, ends, tokens)
        return
    kept = numbers[bags.tokens] >= 0
    rows = pointers(kept)[bags.rows]
    tokens[(starts - rows[:-1])[owners(rows)] + np.arange(rows[-1])] = numbers[bags.tokens[kept]]
    ends[:] = starts + np.diff(rows)


def descend(
    features: Features, codes: Ints, slack: Floats, variances: Array, visits: Ints
) -> tuple[Array, Array]:
    """The weights (features by scores) and intercepts after visiting these rows in turn.

    Score c is trained to pass 1 on the rows whose code is c, and -1 on the others. A row with more
    `slack` may fall further short.
    """
    width = variances.shape[1]
    # Many scores are trained eight at a time, as vectors of doubles.
    narrow = width < 3
    shape = len(variances), 2, width if narrow else -(-width // 8) * 8
    state = np.zeros(shape, np.float32 if narrow else np.float64)
    state[:, 1, :width] = variances
    intercepts, duals = np.zeros(width, np.float32), np.zeros((len(codes), width), np.float32)
    rest = np.ascontiguousarray(codes, np.int32), slack.astype(np.float32), visits, state, intercepts, duals
    if text_pays(len(visits) * (3e-5 + len(features.tokens) / len(codes) * width * 1e-8), _GROUP):
        from naively.kernels.compiled import linear_svm

        (linear_svm.descend_narrow if narrow else linear_svm.descend_wide)(*features, *rest)
    else:
        _descend_in_numpy(features, *rest)
    return state[:, 0, :width].astype(np.float32), intercepts


def _descend_in_numpy(
    features: Features,
    codes: Array,
    slack: Array,
    visits: Ints,
    state: Array,
    intercepts: Array,
    duals: Array,
) -> None:
    weights, variances = state[:, 0, : len(intercepts)], state[:, 1, : len(intercepts)]
    signs = np.where(codes[:, None] == np.arange(len(intercepts)), np.float32(1), np.float32(-1))
    lengths = np.diff(features.edges)
    for row in visits.tolist():
        tokens = features.tokens[features.edges[row, 0] : features.edges[row, -1]]
        values = features.scales[row].repeat(lengths[row])
        moves = variances[tokens] * values[:, None]
        shortfall = 1 - signs[row] * (values @ weights[tokens] + intercepts) - slack[row] * duals[row]
        change = np.maximum(shortfall / (values @ moves + INTERCEPT_VARIANCE + slack[row]), -duals[row])
        duals[row] += change
        weights[tokens] += moves * (change * signs[row])
        intercepts += INTERCEPT_VARIANCE * change * signs[row]
