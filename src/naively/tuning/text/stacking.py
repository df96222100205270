"""Signed weights for the terms of a text column, by Newton's method on the held-out log loss."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from naively.arrays import Array, Floats, Ints
from naively.tables.text import Tempering

PULL = 5.0
"""How hard each weight, in units of its term's spread, is held to an equal and modest share."""
BIASES = 2
"""The last terms do not depend on the text: the corrections' intercept, and the log of the class's share."""
POWERS = (0.3, 0.6, 0.9)
_LEAST_GAIN = 2.0
_MOST_STEPS = 25


class Recipe(NamedTuple):
    """A weight for each term of the text and each of the `BIASES`, and how the text's sum is tempered."""

    weights: Floats
    biases: Floats
    tempering: Tempering


class Choices(NamedTuple):
    """Each document's choice among the classes, or among some candidates for its class."""

    evidence: Array
    """Terms by documents by candidates."""
    stands_for: Floats
    """How many classes each candidate stands for."""
    truth: Ints
    weights: Floats


def joined(parts: Sequence[Choices]) -> Choices:
    evidence, stands_for, truth, weights = zip(*parts, strict=True)
    return Choices(np.concatenate(evidence, 1), stands_for[0], np.concatenate(truth), np.concatenate(weights))


def fit_recipe(choices: Choices, documents: int) -> Recipe:
    """The choices after the first `documents` (single views, and learned documents) shape only the weights."""
    weights, _ = _fit(choices, documents)
    evidence, stands_for, truth, sizes = choices
    choices = Choices(evidence[:, :documents], stands_for, truth[:documents], sizes[:documents])
    by_term, biases = weights[:-BIASES], weights[-BIASES:]
    scores = np.tensordot(by_term.astype(np.float32), choices.evidence[:-BIASES], 1)
    leads = scores.max(1) - scores @ (choices.stands_for / choices.stands_for.sum())
    typical = max(float(np.median(leads)), 1e-6)

    def tempered(power: float) -> tuple[Floats, float]:
        factors = Tempering(typical, power).of_leads(leads)[:, None]
        evidence = np.concatenate([[scores * factors], choices.evidence[-BIASES:]], dtype=np.float32)
        return _fit(choices._replace(evidence=evidence), documents, np.append(1, biases))

    best, least = Recipe(by_term, biases, Tempering(typical, 0.0)), tempered(0)[1] - _LEAST_GAIN
    for power in POWERS:
        again, cost = tempered(power)
        if cost >= least or again[0] <= 0:
            break
        best, least = Recipe(by_term * again[0], again[1:], Tempering(typical * again[0], power)), cost
    return best


def _fit(choices: Choices, documents: int, centre: Floats | None = None) -> tuple[Floats, float]:
    """The weights and their cost. They are held near `centre`, if that is given."""
    raw = choices.evidence
    evidence = raw - np.einsum("trc->tr", raw)[:, :, None] / raw.shape[2]
    scales = np.ones(len(raw))
    if centre is None:
        whole = evidence[:, :documents]
        spread = np.sqrt(np.einsum("trc,trc->t", whole, whole) / whole[0].size)
        # Classes of nearly one size say nothing about what size does, so the biases are not magnified.
        scales[:-BIASES] = np.where(spread > 1e-6, 1 / np.maximum(spread, 1e-6), 0)[:-BIASES]
        evidence *= scales.astype(np.float32)[:, None, None]
        centre = np.append(np.full(len(raw) - BIASES, 1 / len(raw)), np.zeros(BIASES))
    loss = _Loss(choices._replace(evidence=evidence), raw[-1] + np.log(choices.stands_for), centre)
    point = centre
    cost, probabilities = loss.at(point)
    for _ in range(_MOST_STEPS):
        step, gain = loss.newton_step(point, probabilities)
        for length in 2.0 ** -np.arange(10):
            tried = loss.at(point - length * step)
            if tried[0] < cost:
                point, (cost, probabilities) = point - length * step, tried
                break
        else:
            break
        if gain < 0.2:
            break
    return point * scales, cost


class _Loss(NamedTuple):
    choices: Choices
    prior: Floats
    centre: Floats

    def at(self, point: Floats) -> tuple[float, Array]:
        """The cost, and each candidate's probability."""
        evidence, _, truth, weights = self.choices
        scores = np.tensordot(point.astype(np.float32), evidence, 1) + self.prior
        scores -= scores.max(1, keepdims=True)
        odds = np.exp(scores)
        totals = np.einsum("rc->r", odds)
        losses = np.log(totals) - scores[np.arange(len(scores)), truth]
        cost = losses @ weights + PULL * ((point - self.centre) ** 2).sum() / 2
        return float(cost), (odds / totals[:, None]).astype(np.float32)

    def newton_step(self, point: Floats, probabilities: Array) -> tuple[Floats, float]:
        """The step, and twice the fall in cost that it promises."""
        evidence, _, truth, weights = self.choices
        expected = np.einsum("trc,rc->tr", evidence, probabilities)
        gradient = (expected - evidence[:, np.arange(len(truth)), truth]) @ weights
        gradient += PULL * (point - self.centre)
        # Most classes of a document are out of the running, and bend the loss too little to matter.
        rows, classes = np.nonzero(probabilities > 1e-4)
        roots = np.sqrt(probabilities[rows, classes] * weights[rows])
        deviations = (evidence[:, rows, classes] - expected[:, rows]) * roots
        step = np.linalg.solve(deviations @ deviations.T + PULL * np.eye(len(point)), gradient)
        return step.astype(np.float64), float(step @ gradient)
