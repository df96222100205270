"""Signed weights for the terms of a text column, by Newton's method on the held-out log loss."""

from typing import NamedTuple

import numpy as np

from naively.arrays import Array, Floats, Ints

PULL = 5.0
"""How hard each weight, in units of its term's spread, is held to an equal and modest share."""
_MOST_STEPS = 25


class Choices(NamedTuple):
    """Each document's choice among the classes, or among some candidates for its class."""

    evidence: Array
    """Terms by documents by candidates. The last term is the log of the class's share of the rows."""
    offsets: Floats
    """What each candidate scores before any term."""
    truth: Ints
    weights: Floats


def fit_weights(choices: Choices) -> Floats:
    evidence = (
        choices.evidence - np.einsum("trc->tr", choices.evidence)[:, :, None] / choices.offsets.shape[1]
    )
    spread = np.sqrt(np.einsum("trc,trc->t", evidence, evidence, dtype=np.float64) / evidence[0].size)
    scales = np.where(spread > 1e-6, 1 / np.maximum(spread, 1e-6), 0)
    centre = np.full(len(scales), 1 / len(scales))
    # Classes of nearly one size say nothing about what size does, so that term is not magnified.
    scales[-1], centre[-1] = 1, 0
    evidence *= scales.astype(np.float32)[:, None, None]
    point = centre
    cost, probabilities = _judge(evidence, choices, point, centre)
    for _ in range(_MOST_STEPS):
        step, gain = _newton_step(evidence, choices, probabilities, PULL * (point - centre))
        for length in 2.0 ** -np.arange(10):
            tried = _judge(evidence, choices, point - length * step, centre)
            if tried[0] < cost:
                point, (cost, probabilities) = point - length * step, tried
                break
        else:
            break
        if gain < 0.2:
            break
    weights: Floats = point * scales
    return weights


def _judge(evidence: Array, choices: Choices, point: Floats, centre: Floats) -> tuple[float, Array]:
    scores = np.tensordot(point.astype(np.float32), evidence, 1) + choices.offsets
    scores -= scores.max(1, keepdims=True)
    odds = np.exp(scores)
    totals = np.einsum("rc->r", odds)
    losses = np.log(totals) - scores[np.arange(len(scores)), choices.truth]
    cost = losses @ choices.weights + PULL * ((point - centre) ** 2).sum() / 2
    return float(cost), (odds / totals[:, None]).astype(np.float32)


def _newton_step(
    evidence: Array, choices: Choices, probabilities: Array, pull: Floats
) -> tuple[Floats, float]:
    """The step, and twice the fall in cost that it promises."""
    expected = np.einsum("trc,rc->tr", evidence, probabilities)
    gradient = (expected - evidence[:, np.arange(len(choices.truth)), choices.truth]) @ choices.weights + pull
    # Most classes of a document are out of the running, and bend the loss too little to matter.
    rows, classes = np.nonzero(probabilities > 1e-4)
    roots = np.sqrt(probabilities[rows, classes] * choices.weights[rows])
    deviations = (evidence[:, rows, classes] - expected[:, rows]) * roots
    step = np.linalg.solve(deviations @ deviations.T + PULL * np.eye(len(pull)), gradient)
    return step.astype(np.float64), float(step @ gradient)
