"""Small corrections to each cell and slope, for what a value says in company but not alone.

They start at zero and descend the penalised log loss by conjugate gradients. A Gaussian prior, under
which neighbouring bins need alike corrections, is the preconditioner, so early steps are smooth and
broad. Validation rows say when to stop.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from naively.arrays import Array, Floats, Ints, is_sparse
from naively.caching import cached_property
from naively.kernels.cells import gather, scatter
from naively.tuning.binning import Smoother
from naively.tuning.loo_evidence import MOST_SMOOTHED_SLOTS, Grid
from naively.tuning.splitter import Split, telling

SLOPE_VARIANCE = 0.4
BROAD, NARROW = 0.25, 0.08
"""The prior mixes a kernel for trends with one for a class in small pockets. Widths are shares of the rows."""
NARROW_ROWS, MOST_NARROW = 3000, 0.7
"""The narrow kernel's share is the rows of an average class over the first, up to the second."""


class SlopeFeatures(NamedTuple):
    matrix: Any
    """Dense or SciPy's, of shape (columns, rows)."""

    @property
    def size(self) -> int:
        return int(self.matrix.shape[0])


class CellFeatures:
    """One feature for each cell of a grid's tables."""

    def __init__(self, grid: Grid, split: Split) -> None:
        self._narrow = min(len(split.classes) / split.count / NARROW_ROWS, MOST_NARROW)
        self._grid, self.size, self.cells = grid, grid.size, grid.cells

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
        return [x.once(_covariance, self._narrow) for x in self._grid.smoothers]


def _covariance(smoother: Smoother, narrow: float) -> Array | None:
    """Corrections along an axis are smooth, average zero over the rows, and are zero in an empty slot."""
    if (mass := smoother.mass).shape[1] > MOST_SMOOTHED_SLOTS:
        return None
    both, shares = smoother.by_bandwidth((BROAD, NARROW)), (mass / mass.sum(1, keepdims=True))[:, None]
    centre = (np.eye(mass.shape[1], dtype=np.float32) - shares) * (mass > 0)[:, :, None]
    spread = centre if both is None else centre @ (both[0] + narrow * (both[1] - both[0]))
    covariance: Array = spread @ centre.swapaxes(1, 2)
    return covariance


Features: TypeAlias = SlopeFeatures | CellFeatures


class Design:
    """The design matrix, of features by rows. Corrections and gradients are features by classes.

    The first feature is the bias, a table of one cell. The cells of all tables follow it, and then the slopes.
    """

    def __init__(self, features: Sequence[Features], rows: int) -> None:
        self.parts, self.size = [slice(0)] * len(features), 1
        """Where each of `features` lies."""
        for place in sorted(range(len(features)), key=lambda i: isinstance(features[i], SlopeFeatures)):
            self.parts[place] = slice(self.size, self.size + features[place].size)
            self.size += features[place].size
        placed = list(zip(features, self.parts, strict=True))
        self._tables = [(x, part) for x, part in placed if isinstance(x, CellFeatures)]
        self._slopes = [(x.matrix, part) for x, part in placed if isinstance(x, SlopeFeatures)]
        self._cells = np.vstack(
            [np.zeros(rows, np.int32), *(x.cells + part.start for x, part in self._tables)]
        )
        self._counted = 1 + sum(x.size for x, _ in self._tables)
        products = sum(matrix.size // (1 if is_sparse(matrix) else 8) for matrix, _ in self._slopes)
        self.work: int = self._cells.size + 4 * self._counted + products
        """Roughly how many additions a product takes, for each class."""

    def scores(self, corrections: Array) -> Array:
        scores = gather(self._cells, corrections[: self._counted])
        for matrix, part in self._slopes:
            scores += corrections[part].T @ matrix
        return scores

    def gradient(self, errors: Array, rows: Ints) -> Array:
        """The cells pass over all but `rows`."""
        gradient = np.ascontiguousarray(scatter(self._cells, rows, errors, self.size))
        for matrix, part in self._slopes:
            gradient[part] = matrix @ errors.T
        return gradient

    def smooth(self, gradient: Array) -> Array:
        """The prior covariance of the corrections times the gradient."""
        tables = [features.smooth(gradient[part]) for features, part in self._tables]
        bias, slopes = (np.float32(SLOPE_VARIANCE) * x for x in (gradient[:1], gradient[self._counted :]))
        return np.concatenate([bias, *tables, slopes])


class Step(NamedTuple):
    dual: Array
    """The inverse of the prior's covariance times the corrections, which is kept so that none is inverted.

    Of shape (features, classes). The classes' corrections sum to zero, so of two only the second's are kept.
    """
    scores: Array
    """The corrected scores, of shape (classes, rows)."""


@dataclass
class Descent:
    features: Sequence[Features]
    split: Split
    base: Array
    """The scores that are corrected."""
    start: Array | None = None
    """The `dual` at which a descent over the same features left off."""

    def __post_init__(self) -> None:
        self._design = Design(self.features, self.base.shape[1])
        self.held_base = self.base.take(self.split.validation[0], 1)
        self.work = 20 * self.base.size + self.split.count * self._design.work

    def __iter__(self) -> Iterator[Step]:
        """The start, then the corrections after each step of Polak and Ribière's method."""
        split, design, implied = self.split, self._design, int(self.split.count == 2)
        heading, dual_heading, last, zero = np.zeros((4, design.size, split.count - implied), np.float32)
        dual, scores = zero, self.base
        if self.start is not None:
            dual, scores = self.start, scores + _by_class(design.scores(design.smooth(self.start)))
        probabilities, losses = split.posterior(scores)
        cost, last_size = float(losses @ split.weights), np.inf

        def inner(a: Array, b: Array) -> float:
            return (1 + implied) * float(np.vdot(a, b))

        while True:
            yield Step(dual, scores)
            rows = telling(split.doubts(probabilities))
            gradient = design.gradient(split.errors(probabilities)[implied:], rows)
            gradient += dual
            smooth = design.smooth(gradient)
            size = inner(smooth, gradient)
            momentum = max(0.0, (size - inner(smooth, last)) / last_size)
            last, last_size = gradient, size
            for direction, downhill in (heading, smooth), (dual_heading, gradient):
                direction *= momentum
                direction -= downhill
            change = _by_class(design.scores(heading))
            variances = np.einsum("cr,cr,cr->r", probabilities, change, change)
            variances -= np.einsum("cr,cr->r", probabilities, change) ** 2
            # The penalty along the heading is `rise * length + curve * length² / 2`.
            rise, curve = inner(heading, dual), inner(heading, dual_heading)
            bend = float(np.maximum(variances, 0) @ split.weights) + curve
            if not (size > 1e-12 and bend > 0):
                return
            length = -inner(gradient, heading) / bend
            for _ in range(6):
                probabilities, losses = split.posterior(tried := length * change + scores)
                if (loss := float(losses @ split.weights)) + length * (rise + curve * length / 2) < cost:
                    break
                length /= 3
            else:
                return
            dual, scores, cost = length * dual_heading + dual, tried, loss

    def validation_losses(self, step: Step, shares: Sequence[float]) -> Floats:
        """With each of these shares of the corrections."""
        held, rows = self.split.validation
        added = step.scores.take(held, 1) - self.held_base
        return np.array([rows.posterior(self.held_base + x * added)[1] @ rows.weights for x in shares], float)

    def corrections(self, step: Step) -> tuple[list[Floats], Floats]:
        """Those of each of `features`, and the bias, with one row a class."""
        values = _by_class(self._design.smooth(step.dual).T).astype(np.float64)
        return [values[:, part] for part in self._design.parts], values[:, 0]


def _by_class(values: Array) -> Array:
    return np.concatenate([-values, values]) if len(values) == 1 else values
