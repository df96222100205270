"""Stacking: a weight for each term's scores, by Newton's method on the penalised log loss."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from naively.arrays import Array, Flags, Floats, Ints
from naively.kernels.threads import each, spans
from naively.tuning.splitter import NEGLIGIBLE, Split

MOST_STEPS = 12
NEAR_THE_END = 30
"""After a step that gains less than this many tolerances, the curvature is updated and not measured again."""
CELLS_A_TASK = 2_000_000
STEP_LENGTHS = [3.0**-n for n in range(8)]
BIAS_PULL = 1.0
CURVATURE_CELLS = 100_000
CURVATURE_ROWS = 4000


class Penalty(NamedTuple):
    """The prior on the weights w, as the cost `w @ quadratic @ w / 2 + linear @ w`."""

    quadratic: Floats
    linear: Floats

    @classmethod
    def ridge(cls, strength: float, centre: Floats) -> "Penalty":
        """`strength * |w - centre|² / 2`, less a constant."""
        return cls(strength * np.eye(len(centre)), -strength * centre)


@dataclass
class Solution:
    weights: Floats
    bias: Floats
    scores: Array
    cost: float
    """The log loss plus the penalty."""


class Evidence:
    """Contrasts of shape (terms, classes - 1, rows). Large ones stay in blocks of terms, which threads share."""

    def __init__(self, blocks: Sequence[Array]) -> None:
        self.shape = (sum(map(len, blocks)), *blocks[0].shape[1:])
        # The cuts depend on the sizes alone, so that sums do too.
        if (most := CELLS_A_TASK // max(1, math.prod(self.shape[1:]))) < self.shape[0]:
            blocks = [block[part] for block in blocks for part in spans(len(block), most)]
        elif len(blocks) > 1:
            blocks = [np.concatenate(blocks)]
        self._blocks, ends = blocks, accumulate(map(len, blocks))
        self._flat = [
            (slice(end - len(x), end), x.reshape(len(x), math.prod(self.shape[1:])))
            for x, end in zip(blocks, ends, strict=True)
        ]

    def scores(self, offset: Array, weights: Floats, bias: Floats) -> Array:
        """Of shape (classes, rows)."""
        scores, weights = np.empty((len(bias), self.shape[2]), np.float32), weights.astype(np.float32)
        scores[:] = offset + bias.astype(np.float32)[:, None]
        others = scores[1:].reshape(-1)
        for total in each(lambda part: weights[part[0]] @ part[1], self._flat):
            others += total
        return scores

    def slopes(self, errors: Array) -> list[Array]:
        # With so few results, `@` would keep the interpreter lock.
        return each(lambda part: np.dot(part[1], errors.ravel()), self._flat)

    def take(self, rows: Ints) -> Array:
        taken = each(lambda block: block.take(rows, 2), self._blocks)
        return np.concatenate(taken) if taken[1:] else taken[0]


def solve(
    blocks: Sequence[Array],
    split: Split,
    penalty: Penalty,
    weights: Floats,
    bias: Floats | None = None,
    *,
    offset: Array | None = None,
    signed: bool = False,
    fit_bias: bool = True,
) -> Solution:
    """Fit to the blocks of an `Evidence`, starting from these weights and biases.

    Weights are 0 or more unless `signed`. `offset` is added to the scores, and defaults to the log prior.
    """
    evidence = Evidence(blocks)
    terms, free = evidence.shape[:2]
    fixed = split.log_prior if offset is None else offset
    size = terms + free * fit_bias
    quadratic, linear = np.zeros((size, size)), np.append(penalty.linear, np.zeros(size - terms))
    quadratic[:terms, :terms] = penalty.quadratic
    quadratic[terms:, terms:] = BIAS_PULL * (np.eye(size - terms) - 1 / split.count)
    unbounded = signed | (np.arange(size) >= terms)

    def bias_at(point: Floats) -> Floats:
        return np.concatenate([[0.0], point[terms:]]) if fit_bias else np.zeros(split.count)

    def evaluate(point: Floats) -> tuple[float, Array, Array]:
        scores = evidence.scores(fixed, point[:terms], bias_at(point))
        probabilities, losses = split.posterior(scores)
        return float(losses @ split.weights + point @ (quadratic @ point / 2 + linear)), scores, probabilities

    point = np.concatenate([weights, np.zeros(free) if bias is None else bias[1:] - bias[0]])[:size]
    cost, scores, probabilities = evaluate(point)
    # The infinite gain has the first step measure the curvature.
    gain, step, gradient = np.inf, 0 * point, 0 * point
    for _ in range(MOST_STEPS):
        errors, before = split.errors(probabilities)[1:], gradient
        gradient = (
            np.concatenate([*evidence.slopes(errors), errors.sum(1)])[:size] + quadratic @ point + linear
        )
        if gain > NEAR_THE_END * (tolerance := max(0.1, 3e-3 * abs(cost))):
            hessian = _curvature(evidence, probabilities, split.weights)[:size, :size] + quadratic
        else:
            hessian = _updated(hessian, step, gradient - before)
        step = _least_nonnegative(hessian, hessian @ point - gradient, unbounded, point > 0) - point
        for length in STEP_LENGTHS:
            if (tried := evaluate(point + length * step))[0] < cost:
                break
        else:
            break
        step, gain = length * step, cost - tried[0]
        point = point + step
        cost, scores, probabilities = tried
        if length == 1 and gain < tolerance:
            break
    bias = bias_at(point)
    return Solution(point[:terms], bias - bias.mean(), scores, cost)


def _curvature(whole: Evidence, probabilities: Array, weights: Array) -> Floats:
    """The Hessian of the log loss, from rows drawn systematically, each with a chance as great as its bend."""
    terms, free, _ = whole.shape
    draws = min(CURVATURE_ROWS, max(3 * terms + free, CURVATURE_CELLS // max(1, terms * free)))
    bend = weights * (1.001 - probabilities.max(0))
    ends = bend.cumsum(dtype=np.float64)
    gap = max(ends[-1] * max(1 / draws, NEGLIGIBLE / len(ends)), 1e-30)
    # A row is drawn if a multiple of `gap` falls in its stretch of the summed bends. One that bends less counts more.
    marks = np.concatenate([[0], (ends / gap + 0.5).astype(np.intp)])
    rows = (marks[1:] > marks[:-1]).nonzero()[0]
    weights = weights[rows] * np.maximum(np.float32(gap) / bend[rows], 1)
    evidence, probabilities = whole.take(rows), probabilities.take(rows, 1)
    if free == 1:
        root = np.concatenate([evidence[:, 0], np.ones((1, len(rows)), np.float32)])
        root *= np.sqrt(weights * probabilities[0] * probabilities[1])
        hessian: Floats = (root @ root.T).astype(np.float64)
    else:
        hessian = _softmax_hessian(evidence, probabilities, weights)
    # The sums are in single precision, and copies of a column would make them singular.
    hessian.ravel()[:: len(hessian) + 1] += 1e-5 * np.abs(hessian.diagonal())
    return hessian


def _softmax_hessian(evidence: Array, probabilities: Array, weights: Array) -> Floats:
    (terms, free, _), others = evidence.shape, probabilities[1:]
    mean = np.einsum("tcr,cr->tr", evidence, others)
    # diag(p) - p p' has a square root in closed form, which turns the sum into one matrix product.
    root, weighted = evidence - (mean / (1 + np.sqrt(probabilities[0])))[:, None], others * weights
    root *= np.sqrt(weighted)
    root, hessian = root.reshape(terms, others.size), np.empty((terms + free, terms + free))
    hessian[:terms, :terms] = root @ root.T
    hessian[:terms, terms:] = np.vecdot(evidence, weighted) - mean @ weighted.T
    hessian[terms:, :terms] = hessian[:terms, terms:].T
    hessian[terms:, terms:] = np.diag(weighted.sum(1)) - others @ weighted.T
    return hessian


def _updated(hessian: Floats, step: Floats, change: Floats) -> Floats:
    """The BFGS update, which makes the Hessian agree with the gradient's change over the last step."""
    if (bend := change @ step) <= 0:
        return hessian
    expected = hessian @ step
    sides = np.array([change, expected])
    updated: Floats = hessian + sides.T / [bend, -(expected @ step)] @ sides
    return updated


def _least_nonnegative(hessian: Floats, target: Floats, signed: Flags, guess: Flags) -> Floats:
    """Minimise `x @ hessian @ x / 2 - target @ x` with x >= 0 outside `signed`, by block pivoting."""
    active = guess | signed
    for turn in range(30):
        x = np.zeros(len(target))
        x[active] = np.linalg.solve(hessian.compress(active, 0).compress(active, 1), target[active])
        wanted = signed | np.where(active, x > 0, target - hessian @ x > 1e-9)
        # Pivoting can go round in circles, which only dropping terms cannot.
        wanted = wanted if turn < 10 else wanted & active
        if (wanted == active).all():
            break
        active = wanted
    return np.where(signed, x, np.maximum(x, 0))
