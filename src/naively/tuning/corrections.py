"""Small corrections to each cell and slope, for what a value says in company but not alone.

They start at zero and descend the penalised log loss by conjugate gradients. The prior that
neighbouring bins need alike corrections is the preconditioner, so early steps are smooth and broad,
and held-out rows say when to stop.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from naively.arrays import Array, is_sparse
from naively.kernels.cells import gather, scatter
from naively.tuning.binning import Binned
from naively.tuning.lifts import TableTerm, smoothed
from naively.tuning.splitter import Split

BANDWIDTH = 0.25
PENALTY = 1.0
SLOPE_VARIANCE = 0.4
MOST_CENTRED_SLOTS = 100


@dataclass
class Correction:
    """Every table's cells, then every slope, then the bias, for all classes but the first.

    The classes' corrections sum to zero, which gives the first its own.
    """

    values: Array
    scores: Array
    """What the correction adds to each row's score, for all classes."""
    held_out_loss: float


class Descent:
    def __init__(self, terms: Sequence[TableTerm], numbers: Any, split: Split, scores: Array) -> None:
        """`numbers` get slopes, and are a dense or SciPy matrix of (columns, rows); `scores` are corrected."""
        self.split, self._numbers, self.base = split, numbers, scores
        self.work = scores.size * (len(terms) + 20) + numbers.size * split.count // (
            1 if is_sparse(numbers) else 8
        )
        """Roughly how many additions a step takes."""
        self._shapes = [term.counts.shape[1:] for term in terms]
        self._starts = np.cumsum([0, *(term.counts[0].size for term in terms)]).tolist()
        self._cells = np.empty((len(terms), scores.shape[1]), np.int32)
        for place, term in enumerate(terms):
            np.add(term.cells, self._starts[place], out=self._cells[place], casting="unsafe")
        axes = {id(axis): axis for term in terms for axis in term.axes}
        kernels = {key: _prior_covariance(axis) for key, axis in axes.items()}
        self._kernels = [[kernels[id(axis)] for axis in term.axes] for term in terms]

    def __iter__(self) -> Iterator[Correction]:
        """No correction, then the correction after each step."""
        split, size = self.split, self._starts[-1] + self._numbers.shape[0] + 1
        # `dual` is the inverse of the prior's covariance times `values`, kept so that none is inverted.
        values, dual, heading, dual_heading, last = np.zeros((5, split.count - 1, size), np.float32)
        added, last_size = np.zeros_like(self.base), np.inf
        probabilities, losses = split.posterior(self.base)
        cost = float(losses @ split.weights)
        while True:
            yield Correction(values, added, float(losses @ split.held))
            gradient = self._pull(split.errors(probabilities)[1:]) + PENALTY * dual
            smooth = self._smooth(gradient)
            momentum = max(0.0, _inner(smooth, gradient - last) / last_size)
            last, last_size = gradient, _inner(smooth, gradient)
            heading, dual_heading = momentum * heading - smooth, momentum * dual_heading - gradient
            change = with_first(self._push(heading))
            centred = change - (probabilities * change).sum(0)
            bend = float((probabilities * centred**2).sum(0) @ split.weights)
            bend += PENALTY * _inner(heading, dual_heading)
            if not (last_size > 1e-12 and bend > 0):
                return
            length = -_inner(gradient, heading) / bend
            for _ in range(6):
                probabilities, losses = split.posterior(self.base + (tried := added + length * change))
                moved, dual_moved = values + length * heading, dual + length * dual_heading
                if (
                    new_cost := float(losses @ split.weights) + PENALTY * _inner(moved, dual_moved) / 2
                ) < cost:
                    break
                length /= 3
            else:
                return
            values, dual, added, cost = moved, dual_moved, tried, new_cost

    def parts(self, correction: Correction) -> tuple[list[Array], Array, Array]:
        """The tables, the slopes and the bias, each with one row a class."""
        values = with_first(correction.values.astype(np.float64))
        tables = np.split(values[:, : self._starts[-1]], self._starts[1:], 1)[:-1]
        tables = [table.reshape(-1, *shape) for table, shape in zip(tables, self._shapes, strict=True)]
        return tables, values[:, self._starts[-1] : -1], values[:, -1]

    def _pull(self, errors: Array) -> Array:
        cells = scatter(self._cells, errors, self._starts[-1])
        return np.concatenate([cells, errors @ self._numbers.T, errors.sum(1, keepdims=True)], 1)

    def _push(self, values: Array) -> Array:
        cells = self._starts[-1]
        scores = gather(self._cells, values[:, :cells])
        scores += values[:, cells:-1] @ self._numbers
        scores += values[:, -1:]
        return scores

    def _smooth(self, gradient: Array) -> Array:
        smooth = gradient * np.float32(SLOPE_VARIANCE)
        for (start, stop), shape, kernels in zip(
            pairwise(self._starts), self._shapes, self._kernels, strict=True
        ):
            table = gradient[:, start:stop].reshape(-1, *shape)
            smooth[:, start:stop] = smoothed(table, kernels).reshape(len(table), -1)
        return smooth


def with_first(values: Array) -> Array:
    return np.concatenate([-values.sum(0, keepdims=True), values])


def _inner(a: Array, b: Array) -> float:
    """The inner product over all classes, the first included."""
    return float(np.vdot(a, b) + np.vdot(a.sum(0), b.sum(0)))


def _prior_covariance(axis: Binned) -> Array | None:
    """Corrections along an axis are smooth, average zero over the rows, and are zero in an empty slot."""
    if len(axis) > MOST_CENTRED_SLOTS:
        return None
    kernel = axis.kernel(BANDWIDTH)
    centre = (np.eye(len(axis)) - axis.mass / axis.mass.sum()) * (axis.mass > 0)[:, None]
    covariance: Array = (centre if kernel is None else centre @ kernel) @ centre.T
    return covariance.astype(np.float32)
