"""Small corrections to each cell and slope, for what a value says in company but not alone.

They start at zero and descend the penalised log loss by conjugate gradients. A Gaussian prior, under
which neighbouring bins need alike corrections, is the preconditioner, so early steps are smooth and
broad. Validation rows say when to stop.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from operator import iadd
from typing import Any, NamedTuple, Protocol

import numpy as np

from naively.arrays import Array, Floats, is_sparse
from naively.kernels.cells import gather, scatter
from naively.tuning.loo_evidence import Grid
from naively.tuning.splitter import Split

PENALTY = 1.0
SLOPE_VARIANCE = 0.4
BROAD, NARROW = 0.25, 0.08
"""The prior mixes a kernel for trends with one for a class in small pockets. Widths are shares of the rows."""
NARROW_ROWS, MOST_NARROW = 3000, 0.7
"""The narrow kernel's share is the rows of an average class over the first, up to the second."""
MOST_SMOOTHED_SLOTS = 300


class Features(Protocol):
    """A design matrix of `size` features by the sample's rows. Arrays have one column a class."""

    size: int
    work: int
    """Roughly how many additions a product takes, for each class."""

    def scores(self, corrections: Array) -> Array:
        """`matrix.T @ corrections`"""

    def gradient(self, errors: Array) -> Array:
        """`matrix @ errors`"""

    def smooth(self, gradient: Array) -> Array:
        """`covariance @ gradient`, for the prior covariance of the corrections."""


class SlopeFeatures:
    def __init__(self, matrix: Any) -> None:
        """From a dense or SciPy matrix of shape (columns, rows)."""
        self._matrix, self.size = matrix, matrix.shape[0]
        self.work = matrix.size // (1 if is_sparse(matrix) else 8)

    def scores(self, corrections: Array) -> Array:
        # A product over one feature misses BLAS.
        return np.asarray(self._matrix.T.dot(corrections), np.float32)

    def gradient(self, errors: Array) -> Array:
        return np.asarray(self._matrix @ errors)

    def smooth(self, gradient: Array) -> Array:
        return gradient * np.float32(SLOPE_VARIANCE)


class CellFeatures:
    """One feature for each cell of a grid's tables."""

    def __init__(self, grid: Grid, split: Split) -> None:
        self._narrow = min(len(split.classes) / split.count / NARROW_ROWS, MOST_NARROW)
        self._grid, self.size, self.work = grid, grid.size, grid.cells.size + 4 * grid.size

    def scores(self, corrections: Array) -> Array:
        return gather(self._grid.cells, corrections)

    def gradient(self, errors: Array) -> Array:
        return scatter(self._grid.cells, errors, self.size)

    def smooth(self, gradient: Array) -> Array:
        tables, shape = gradient, (*self._grid.shape, gradient.shape[1])
        for axis, covariance in enumerate(self._covariances, 1):
            if covariance is not None and math.prod(shape[axis + 1 :]) == 1:
                tables = tables.reshape(shape[0], -1, shape[axis]) @ covariance
            elif covariance is not None:
                lines = tables.reshape(shape[0], math.prod(shape[1:axis]), shape[axis], -1)
                tables = covariance[:, None] @ lines
        return tables.reshape(gradient.shape)

    @cached_property
    def _covariances(self) -> list[Array | None]:
        """Corrections along an axis are smooth, average zero over the rows, and are zero in an empty slot."""
        found: list[Array | None] = []
        for axis, mass in enumerate(self._grid.masses):
            if mass.shape[1] > MOST_SMOOTHED_SLOTS:
                found.append(None)
                continue
            broad, narrow = (self._grid.common_kernel(axis, width) for width in (BROAD, NARROW))
            shares = (mass / mass.sum(1, keepdims=True))[:, None]
            centre = (np.eye(mass.shape[1], dtype=np.float32) - shares) * (mass > 0)[:, :, None]
            spread = centre if broad is None else centre @ (broad + self._narrow * (narrow - broad))
            found.append(spread @ centre.swapaxes(1, 2))
        return found


class Step(NamedTuple):
    values: Array
    """Of shape (features, classes). The classes' corrections sum to zero, so of two only the second's are kept."""
    dual: Array
    """The inverse of the prior's covariance times `values`, kept so that none is inverted."""
    scores: Array
    """What they add to each row's score, of shape (classes, rows)."""


@dataclass
class Descent:
    features: Sequence[Features]
    split: Split
    base: Array
    """The scores that are corrected."""
    start: Step | None = None
    """Where a descent over the same features and rows left off."""

    def __post_init__(self) -> None:
        self._every = [*self.features, SlopeFeatures(np.ones((1, self.base.shape[1]), np.float32))]
        ends = np.cumsum([features.size for features in self._every]).tolist()
        self._parts = [
            slice(end - features.size, end) for features, end in zip(self._every, ends, strict=True)
        ]
        self.work = 20 * self.base.size + self.split.count * sum(features.work for features in self.features)

    def __iter__(self) -> Iterator[Step]:
        """The start, then the corrections after each step of Polak and Ribière's method."""
        split, parts = self.split, list(zip(self._every, self._parts, strict=True))
        implied = int(split.count == 2)
        heading, dual_heading, last, zero = np.zeros(
            (4, parts[-1][1].stop, split.count - implied), np.float32
        )
        values, dual, added = self.start or (zero, zero, np.zeros_like(self.base))
        probabilities, losses = split.posterior(self.base + added)
        cost, last_size, smooth = float(losses @ split.weights), np.inf, np.empty_like(zero)

        def inner(a: Array, b: Array) -> float:
            return (1 + implied) * float(np.vdot(a, b))

        while True:
            yield Step(values, dual, added)
            errors, gradient = split.errors(probabilities)[implied:].T.copy(), PENALTY * dual
            for features, part in parts:
                gradient[part] += features.gradient(errors)
                smooth[part] = features.smooth(gradient[part])
            size = inner(smooth, gradient)
            momentum = max(0.0, (size - inner(smooth, last)) / last_size)
            last, last_size = gradient, size
            for direction, downhill in (heading, smooth), (dual_heading, gradient):
                direction *= momentum
                direction -= downhill
            change = _by_class(reduce(iadd, (features.scores(heading[part]) for features, part in parts)))
            expected = probabilities * change
            variances = np.einsum("cr,cr->r", expected, change) - expected.sum(0) ** 2
            # The penalty along the heading is `rise * length + curve * length² / 2`.
            rise, curve = PENALTY * inner(heading, dual), PENALTY * inner(heading, dual_heading)
            bend = float(np.maximum(variances, 0) @ split.weights) + curve
            if not (size > 1e-12 and bend > 0):
                return
            length = -inner(gradient, heading) / bend
            for _ in range(6):
                probabilities, losses = split.posterior(self.base + (tried := added + length * change))
                if (loss := float(losses @ split.weights)) + length * (rise + curve * length / 2) < cost:
                    break
                length /= 3
            else:
                return
            values, dual, added, cost = length * heading + values, length * dual_heading + dual, tried, loss

    def validation_losses(self, step: Step, shares: Sequence[float]) -> Floats:
        """With each of these shares of the corrections."""
        held = np.flatnonzero(self.split.held)
        rows = Split.of(self.split.classes[held], self.split.count, self.split.held[held])
        base, added = self.base.take(held, 1), step.scores.take(held, 1)
        return np.array([rows.posterior(base + share * added)[1] @ rows.weights for share in shares], float)

    def corrections(self, step: Step) -> tuple[list[Floats], Floats]:
        """Those of each of `features`, and the bias, with one row a class."""
        values = _by_class(step.values).astype(np.float64)
        return [values[:, part] for part in self._parts[:-1]], values[:, -1]


def _by_class(values: Array) -> Array:
    return np.concatenate([-values.T, values.T]) if values.shape[1] == 1 else values.T.copy()
