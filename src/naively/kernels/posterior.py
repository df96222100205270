"""Softmax and argmax of scores: `base[class] + scores[row, class]` is the joint log likelihood.

A row that is impossible under every class tells nothing about them, so it gets the base alone.
"""

import math
from operator import add

import numpy as np

from naively.arrays import Floats, Ints
from naively.kernels.dispatch import compiled_pays

FEW_CLASSES = 12


def _compiled(scores: Floats) -> bool:
    return compiled_pays("posterior", len(scores) * 6e-8 + scores.size * 3e-9)


def best(scores: Floats, base: Floats, out: Ints) -> None:
    """Write each row's most probable class, the first of equals, to the int32 array `out`."""
    if _compiled(scores):
        from naively.kernels.compiled import posterior

        posterior.best(scores, base, out)
    else:
        out[:] = _subtract_max(scores, base).argmax(1)


def to_probabilities(scores: Floats, base: Floats) -> None:
    """Turn scores into probabilities, in place."""
    if _compiled(scores):
        from naively.kernels.compiled import posterior

        posterior.subtract_max(scores, base)
        np.exp(scores, out=scores)
        posterior.normalise(scores)
    else:
        np.exp(_subtract_max(scores, base), out=scores)
        scores /= scores.sum(1, keepdims=True)


def probabilities_of_one(scores: Floats, base: Floats) -> list[float]:
    """For scores of shape (1, classes). With a few classes, plain Python is quicker than either form."""
    if len(base) == 2 and math.isfinite(
        lead := (scores.item(0) + base.item(0)) - (scores.item(1) + base.item(1))
    ):
        odds = math.exp(-abs(lead))
        more, less = 1 / (1 + odds), odds / (1 + odds)
        return [more, less] if lead > 0 else [less, more]
    if len(base) <= FEW_CLASSES and math.isfinite(
        sum(joint := [*map(add, scores.tolist()[0], base.tolist())])
    ):
        top = max(joint)
        total = sum(powers := [math.exp(score - top) for score in joint])
        return [power / total for power in powers]
    to_probabilities(scores, base)
    return list(scores[0].tolist())


def to_log_probabilities(scores: Floats, base: Floats) -> None:
    """Turn scores into log probabilities, in place."""
    if _compiled(scores):
        from naively.kernels.compiled import posterior

        posterior.subtract_max(scores, base)
    else:
        scores[:] = _subtract_max(scores, base)
    scores -= np.log(np.einsum("ij->i", np.exp(scores)))[:, None]


def _subtract_max(scores: Floats, base: Floats) -> Floats:
    """The joint log likelihoods minus each row's largest: the shift of the log-sum-exp trick."""
    with np.errstate(invalid="ignore"):
        joint: Floats = np.fmax(scores + base, -np.inf)
    top = joint.max(1, keepdims=True)
    if not np.isfinite(top).all():
        joint = np.where(top == np.inf, np.where(joint == np.inf, 0, -np.inf), joint)
        joint = np.where(top == -np.inf, base, joint)
        top = joint.max(1, keepdims=True)
    below: Floats = joint - top
    return below
