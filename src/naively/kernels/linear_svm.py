"""Train one linear score a class under the squared hinge loss, by dual coordinate descent.

The method is that of Hsieh et al. (2008). Each weight has a prior variance of its own, so that a
token moves as freely as its counts suggest that it should.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from naively.arrays import Array, Floats, Ints, aligned_zeros
from naively.kernels.bags import Bags
from naively.kernels.constants import INTERCEPT_VARIANCE, VECTOR
from naively.kernels.dispatch import TEXT, compiled_pays, lone_kernel_pays
from naively.kernels.spans import pointers, ranges
from naively.kernels.threads import compiling, each, shares, spans

TRAININGS = 3
"""Tuning trains on all its rows, and on two folds or more."""


class TokenFeatures(NamedTuple):
    """Row r has, under view v, the features `tokens[edges[r, v]:edges[r, v + 1]]`, each `scales[r, v]`."""

    edges: Array
    tokens: Array
    scales: Array

    @classmethod
    def of(cls, views: Sequence[Bags], numbers: Sequence[Ints]) -> "TokenFeatures":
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
    if compiled_pays(TEXT, len(bags.tokens) * 2e-8):
        from naively.kernels.compiled import linear_svm

        linear_svm.append(*bags, numbers, starts, ends, tokens)
        return
    features = Bags(bags.rows, numbers[bags.tokens])
    features = features.where(features.tokens >= 0)
    tokens[ranges(starts, features.lengths)] = features.tokens
    ends[:] = starts + features.lengths


def descend(
    features: TokenFeatures, codes: Array, slack: Floats, variances: Array, visits: Ints
) -> tuple[Array, Array]:
    """The weights (features by scores) and intercepts after visiting these rows in turn.

    Score c is trained to pass 1 on the rows whose code is c, and -1 on the others; or `codes` has a
    flag for each row and score. A row with more `slack` may fall further short.
    """
    width, slack = variances.shape[1], slack.astype(np.float32)
    wanted = codes if codes.ndim == 2 else codes[:, None] == np.arange(width)
    weights, intercepts = np.empty_like(variances), np.zeros(width, np.float32)

    def train(kernel: Callable[..., None], scores: slice, padded: int) -> None:
        size = scores.stop - scores.start
        own_variances, own_weights = (aligned_zeros((len(variances), padded), np.float32) for _ in range(2))
        signs, duals, reaches = aligned_zeros((3, len(codes), padded), np.float32)
        own_variances[:, :size] = variances[:, scores]
        signs[:, :size] = 2 * wanted[:, scores].view(np.int8) - 1
        own_intercepts = np.zeros(padded, np.float32)
        kernel(*features, signs, slack, visits, own_variances, own_weights, own_intercepts, duals, reaches)
        weights[:, scores], intercepts[scores] = own_weights[:, :size], own_intercepts[:size]

    seconds = len(visits) * (3e-5 + len(features.tokens) / len(codes) * width * 1e-9)
    if not lone_kernel_pays("svm", seconds, TRAININGS):
        # Two threads of short NumPy calls would spend their time handing the interpreter lock over.
        with compiling:
            train(_descend_in_numpy, slice(0, width), width)
        return weights, intercepts
    from naively.kernels.compiled import linear_svm

    if width < 3:
        train(linear_svm.descend_narrow, slice(0, width), width)
    else:
        # Scores are independent, and the weights of one vector of them stay in the cache.
        each(lambda scores: train(linear_svm.descend_wide, scores, VECTOR), spans(width, VECTOR))
    return weights, intercepts


def _descend_in_numpy(
    edges: Array,
    every_token: Array,
    scales: Array,
    signs: Array,
    slack: Array,
    visits: Ints,
    variances: Array,
    weights: Array,
    intercepts: Array,
    duals: Array,
    reaches: Array,
) -> None:
    """A row's reach is how far its score moves for a step of 1 in its dual variable. It is found at need."""
    lengths = np.diff(edges)
    for row in visits.tolist():
        tokens, values = every_token[edges[row, 0] : edges[row, -1]], scales[row].repeat(lengths[row])
        sign, dual, reach = signs[row], duals[row], reaches[row]
        if reach[0] == 0:
            reach += values * values @ variances.take(tokens, 0) + (INTERCEPT_VARIANCE + slack[row])
        present = weights.take(tokens, 0)
        shortfall = 1 - sign * (values @ present + intercepts) - slack[row] * dual
        step = np.maximum(shortfall / reach, -dual)
        dual += step
        step *= sign
        intercepts += INTERCEPT_VARIANCE * step
        if len(moving := step.nonzero()[0]):
            cells = moving[:, None] + tokens * np.intp(weights.shape[1])
            weights.ravel()[cells] += variances.take(cells) * (step[moving, None] * values)
