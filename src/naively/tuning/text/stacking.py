"""Stacking for text: transforms of the token counts, and a signed weight for each from out-of-fold scores."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from naively.arrays import Array, Floats, Ints
from naively.stats.cells import TokenCells
from naively.tables.text import Tempering
from naively.tuning.solver import Penalty, Solution, solve
from naively.tuning.splitter import Split

SMOOTHINGS = (0.03, 0.3, 3.0)
OTHER_TRANSFORMS = 5
RIDGE = 5.0
"""How hard each weight, in units of its scores' spread, is held to an equal and modest share."""
BIASES = 2
"""The last scores do not depend on the text: the SVM's intercept, and the log prior."""
POWERS = (0.3, 0.6, 0.9)
_LEAST_GAIN = 2.0


class CountTransforms(NamedTuple):
    """The ways in which tuned mode turns a count into a weight. Each gives 0 for a count of 0."""

    smoothings: tuple[float, ...]
    unit: float
    """The weight of a typical document, so that copies and large weights do not undo the smoothing."""

    @property
    def size(self) -> int:
        return len(self.smoothings) + OTHER_TRANSFORMS

    def values(self, cells: TokenCells, totals: Floats) -> Iterator[Floats]:
        """Each transform of each cell. The cells are all those of their tokens; `totals` is by class."""
        tokens, counts = cells.tokens, cells.counts / self.unit
        # What the count would be if every class had as much text as the average one.
        even = counts * (totals.sum() / max(1, np.count_nonzero(totals)) / totals[cells.classes])
        for smoothing in self.smoothings:
            yield np.log1p(even / smoothing)
        overall = np.bincount(tokens, counts)[tokens]
        trust, commonness = 1 / (overall + 2), np.log1p(overall)
        share = even / np.bincount(tokens, even)[tokens]
        yield share * overall * trust
        # A token that keeps to few classes counts for more, by its Herfindahl index.
        concentration = np.bincount(tokens, share * share)[tokens]
        yield share * commonness * concentration
        yield np.log1p(even / SMOOTHINGS[1]) * concentration
        yield counts * trust
        yield (counts / overall) ** 2 * commonness

    def weighted_sum(self, cells: TokenCells, totals: Floats, weights: Floats) -> Floats:
        """Of the transforms in each cell, or one such sum for each column of `weights`."""
        total = np.zeros((*weights.shape[1:], len(cells)))
        for weight, values in zip(weights, self.values(cells, totals), strict=True):
            total += np.multiply.outer(weight, values)
        return total


class TextWeights(NamedTuple):
    """The stacking weights of a text column, and how their sum is tempered."""

    weights: Floats
    """For each view and transform, and last for the SVM."""
    biases: Floats
    tempering: Tempering


class CandidateScores(NamedTuple):
    """Documents' scores for every class, or for a sample of the classes (as in sampled softmax)."""

    scores: Array
    """Terms by candidates by documents. The terms are those of `TextWeights`, weights and then biases."""
    stands_for: Floats
    """How many classes each candidate stands for."""
    truth: Ints
    weights: Floats

    @classmethod
    def joined(cls, parts: Sequence["CandidateScores"]) -> "CandidateScores":
        scores, stands_for, truth, weights = zip(*parts, strict=True)
        return cls(np.concatenate(scores, 2), stands_for[0], np.concatenate(truth), np.concatenate(weights))


def fit_weights(data: CandidateScores, documents: int, with_svm: bool) -> TextWeights:
    """Rows after the first `documents` (single views, training documents) shape only the weights."""
    shares = (data.stands_for / data.stands_for.sum()).astype(np.float32)
    centred = data.scores[:, :, :documents] - (shares @ data.scores[:, :, :documents])[:, None]
    spread = np.sqrt(np.einsum("tcr,tcr->tc", centred, centred) @ shares / documents)
    scales = np.where(spread > 1e-6, 1 / np.maximum(spread, 1e-6), 0)
    # Classes of nearly one size say nothing about what size does, so the biases are not magnified.
    scales[-BIASES:] = 1
    scales[-BIASES - 1 : -1] *= with_svm
    centre = np.append(np.full(len(scales) - BIASES, 1 / len(scales)), np.zeros(BIASES))
    weights = _solved(data.scores, scales, data, centre, centre).weights * scales
    by_term, biases = weights[:-BIASES], weights[-BIASES:]
    text = np.tensordot(by_term.astype(np.float32), centred[:-BIASES], 1)
    return _tempered(by_term, biases, text, centred[-BIASES:], scales[-BIASES - 1 :] != 0, data)


def _tempered(
    by_term: Floats, biases: Floats, text: Array, others: Array, used: Array, data: CandidateScores
) -> TextWeights:
    """Raise the tempering's power for as long as the log loss falls. `text` is the centred weighted sum."""
    leads = text.max(0)
    typical, centre = max(float(np.median(leads)), 1e-6), np.append(1, biases)

    def refit(power: float, start: Floats) -> Solution:
        scores = np.concatenate(
            [[text * Tempering(typical, power).of_leads(leads)], others], dtype=np.float32
        )
        return _solved(scores, np.append(1, used[1:]), data, centre, start)

    best, solution = TextWeights(by_term, biases, Tempering(typical, 0.0)), refit(0, centre)
    least = solution.cost - _LEAST_GAIN
    for power in POWERS:
        solution = refit(power, solution.weights)
        factor = solution.weights[0]
        if solution.cost >= least or factor <= 0:
            break
        best = TextWeights(by_term * factor, solution.weights[1:], Tempering(typical * factor, power))
        least = solution.cost
    return best


def _solved(scores: Array, scales: Array, data: CandidateScores, centre: Floats, start: Floats) -> Solution:
    """Ridge-penalised weights for the scaled scores of the first rows of `data`."""
    _, candidates, rows = scores.shape
    contrasts = scores[:, 1:] - scores[:, :1]
    contrasts *= scales.astype(np.float32)[:, None, None]
    split = Split.of(data.truth[:rows], candidates, data.weights[:rows])
    offset = scores[-1] + np.log(data.stands_for, dtype=np.float32)[:, None]
    penalty = Penalty.ridge(RIDGE, centre)
    return solve([contrasts], split, penalty, start, offset=offset, signed=True, fit_bias=False)
