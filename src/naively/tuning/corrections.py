"""Small corrections to each cell and slope, for what a value says in company but not alone.

They start at zero and descend the penalised log loss by conjugate gradients. A Gaussian prior, under
which neighbouring bins need alike corrections, is the preconditioner, so early steps are smooth and
broad. Validation rows say when to stop.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any, NamedTuple, Protocol

import numpy as np

from naively.arrays import Array, Floats, is_sparse
from naively.tuning.splitter import Split

PENALTY = 1.0
SLOPE_VARIANCE = 0.4


class Features(Protocol):
    """A design matrix of `size` features by the sample's rows. Arrays have one row a class."""

    size: int
    work: int
    """Roughly how many additions a product takes, for each class."""

    def scores(self, corrections: Array) -> Array:
        """`corrections @ matrix`"""

    def gradient(self, errors: Array) -> Array:
        """`errors @ matrix.T`"""

    def smooth(self, gradient: Array) -> Array:
        """`gradient @ covariance`, for the prior covariance of the corrections."""


class SlopeFeatures:
    def __init__(self, matrix: Any) -> None:
        """From a dense or SciPy matrix of shape (columns, rows)."""
        self._matrix, self.size = matrix, matrix.shape[0]
        self.work = matrix.size // (1 if is_sparse(matrix) else 8)

    def scores(self, corrections: Array) -> Array:
        return np.asarray(corrections @ self._matrix)

    def gradient(self, errors: Array) -> Array:
        return np.asarray(errors @ self._matrix.T)

    def smooth(self, gradient: Array) -> Array:
        return gradient * np.float32(SLOPE_VARIANCE)


class Step(NamedTuple):
    values: Array
    """The corrections of all features, for all classes but the first. The classes' corrections sum to zero."""
    scores: Array
    """What they add to each row's score, for all classes."""
    validation_loss: float


@dataclass
class Descent:
    features: Sequence[Features]
    split: Split
    base: Array
    """The scores that are corrected."""

    def __post_init__(self) -> None:
        self._every = [*self.features, SlopeFeatures(np.ones((1, self.base.shape[1]), np.float32))]
        ends = np.cumsum([features.size for features in self._every]).tolist()
        self._parts = [
            slice(end - features.size, end) for features, end in zip(self._every, ends, strict=True)
        ]
        self.work = 20 * self.base.size + self.split.count * sum(features.work for features in self.features)

    def __iter__(self) -> Iterator[Step]:
        """No correction, then the correction after each step of Polak and Ribière's method."""
        split, parts = self.split, list(zip(self._every, self._parts, strict=True))
        # `dual` is the inverse of the prior's covariance times `values`, kept so that none is inverted.
        values, dual, heading, dual_heading, last = np.zeros(
            (5, split.count - 1, self._parts[-1].stop), np.float32
        )
        added, last_size = np.zeros_like(self.base), np.inf
        probabilities, losses = split.posterior(self.base)
        cost = float(losses @ split.weights)
        while True:
            yield Step(values, added, float(losses @ split.held))
            errors = split.errors(probabilities)[1:]
            gradient = (
                np.concatenate([features.gradient(errors) for features, _ in parts], 1) + PENALTY * dual
            )
            smooth = np.concatenate([features.smooth(gradient[:, part]) for features, part in parts], 1)
            size = _inner(smooth, gradient)
            momentum = max(0.0, (size - _inner(smooth, last)) / last_size)
            last, last_size = gradient, size
            heading, dual_heading = momentum * heading - smooth, momentum * dual_heading - gradient
            change = _with_first(
                reduce(np.add, (features.scores(heading[:, part]) for features, part in parts))
            )
            centred = change - (probabilities * change).sum(0)
            # The penalty along the heading is `rise * length + curve * length² / 2`.
            rise, curve = PENALTY * _inner(heading, dual), PENALTY * _inner(heading, dual_heading)
            bend = float((probabilities * centred**2).sum(0) @ split.weights) + curve
            if not (size > 1e-12 and bend > 0):
                return
            length = -_inner(gradient, heading) / bend
            for _ in range(6):
                probabilities, losses = split.posterior(self.base + (tried := added + length * change))
                if (loss := float(losses @ split.weights)) + length * (rise + curve * length / 2) < cost:
                    break
                length /= 3
            else:
                return
            values, dual, added, cost = values + length * heading, dual + length * dual_heading, tried, loss

    def corrections(self, step: Step) -> tuple[list[Floats], Floats]:
        """Those of each of `features`, and the bias, with one row a class."""
        values = _with_first(step.values.astype(np.float64))
        return [values[:, part] for part in self._parts[:-1]], values[:, -1]


def _with_first(values: Array) -> Array:
    return np.concatenate([-values.sum(0, keepdims=True), values])


def _inner(a: Array, b: Array) -> float:
    """The inner product over all classes, the first included."""
    return float(np.vdot(a, b) + np.vdot(a.sum(0), b.sum(0)) if len(a) > 1 else 2 * np.vdot(a, b))
