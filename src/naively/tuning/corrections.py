"""Small corrections to each cell and slope, for what a value says in company but not alone.

They start at zero and descend the penalised log loss by conjugate gradients. A Gaussian prior, under
which neighbouring bins need alike corrections, is the preconditioner, so early steps are smooth and
broad. Validation rows say when to stop. As in kernel logistic regression, the descent keeps a dual
coefficient for each row and class, and the corrections are worked out from those.
"""

from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from naively.arrays import Array, Floats, Ints, is_sparse
from naively.caching import cached_property
from naively.kernels.cells import by_class, gather, lanes_for, scatter
from naively.tuning.binning import Smoother
from naively.tuning.loo_evidence import MOST_SMOOTHED_SLOTS, Grid, smoothed
from naively.tuning.splitter import Split

SLOPE_VARIANCE = 0.4
BROAD, NARROW = 0.25, 0.08
"""The prior mixes a kernel for trends with one for a class in small pockets. Widths are shares of the rows."""
NARROW_ROWS, MOST_NARROW = 3000, 0.7
"""The narrow kernel's share is the rows of an average class over the first, up to the second."""
SETTLED, FEW_SCORES = 0.002, 50_000
"""Of many rows times classes, those with less than this share of the mean doubt take no part."""


class SlopeFeatures(NamedTuple):
    matrix: Any
    """Dense or SciPy's, of shape (columns, rows)."""


class CellFeatures:
    """One feature for each cell of a grid's tables."""

    def __init__(self, grid: Grid, split: Split) -> None:
        self._narrow = min(len(split.classes) / split.count / NARROW_ROWS, MOST_NARROW)
        self._grid, self.size, self.cells = grid, grid.size, grid.cells

    def smooth(self, sums: Array) -> Array:
        """The prior covariance times values that are `in_lanes`."""
        tables = sums.reshape(len(sums), *self._grid.shape, -1)
        return smoothed(tables, self._covariances).reshape(sums.shape)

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
    """The design matrix, of features by rows, and the prior over the features' corrections.

    The first feature is the bias, a table of one cell. The cells of all tables follow it. The classes' corrections
    sum to zero, so the first class's are never worked out.
    """

    def __init__(self, features: Sequence[Features], classes: int, rows: Ints) -> None:
        self._tables = [x for x in features if isinstance(x, CellFeatures)]
        self._slopes = [_columns(x.matrix, rows) for x in features if isinstance(x, SlopeFeatures)]
        self._ends = [*accumulate((x.size for x in self._tables), initial=1)]
        shifted = (_columns(x.cells, rows) + at for x, at in zip(self._tables, self._ends, strict=False))
        self._cells = np.vstack([np.zeros(len(rows), np.int32), *shifted])
        self._lanes = lanes_for(classes - 1, self._cells.size, self._ends[-1])
        products = sum(matrix.size // (1 if is_sparse(matrix) else 8) for matrix in self._slopes)
        self.work: int = self._cells.size + 4 * self._ends[-1] + products
        """Roughly how many additions a product takes, for each class."""

    def _corrections(self, dual: Array) -> tuple[Array, list[Array]]:
        """The cells', `in_lanes`, and the slopes', from dual coefficients."""
        sums = scatter(self._cells, dual[1:], self._ends[-1], self._lanes)
        sums[:, 0] *= SLOPE_VARIANCE
        for table, (start, end) in zip(self._tables, pairwise(self._ends), strict=True):
            sums[:, start:end] = table.smooth(sums[:, start:end])
        return sums, [SLOPE_VARIANCE * (dual[1:] @ matrix.T) for matrix in self._slopes]

    def add_scores(self, dual: Array, out: Array) -> None:
        """Add what the corrections come to in every row, to scores that sum to zero over the classes."""
        (cells, slopes), others = self._corrections(dual), out[1:]
        gather(self._cells, cells, others)
        for own, matrix in zip(slopes, self._slopes, strict=True):
            others += own @ matrix
        out[0] = -others.sum(0)

    def by_features(self, dual: Array) -> tuple[Floats, list[Floats], list[Floats]]:
        """The corrections of the bias, each grid and each set of slopes, with one row a class."""
        laned, slopes = self._corrections(dual)
        others = by_class(laned, len(dual) - 1), *slopes
        cells, *slopes = (np.vstack([-x.sum(0), x], dtype=np.float64) for x in others)
        return cells[:, 0], [cells[:, start:end] for start, end in pairwise(self._ends)], slopes


class Step(NamedTuple):
    """For the rows that take part in a descent."""

    dual: Array
    """Of shape (classes, rows). The corrections are the prior covariance times the design matrix times this."""
    scores: Array
    """The corrected scores, of shape (classes, rows)."""
    validation_loss: float


class Descent:
    """It corrects the scores `base`. A `start` is the `dual` at which a descent over the same rows left off."""

    def __init__(
        self, features: Sequence[Features], split: Split, base: Array, start: Array | None = None
    ) -> None:
        self.features, self.split, self._rows = features, split, np.arange(base.shape[1])
        if base.size > FEW_SCORES:
            doubts = split.doubts(split.posterior(base)[0])
            wanted = (doubts >= SETTLED * doubts.mean()) | (split.held > 0)
            self._rows = np.flatnonzero(wanted if start is None else wanted | start.any(0))
        self._split, self._base = split.take(self._rows), _columns(base, self._rows)
        self._start = None if start is None else _columns(start, self._rows)
        self._design = Design(features, split.count, self._rows)
        self.held_base = base.take(split.validation[0], 1)
        self.work = 20 * self._base.size + split.count * self._design.work

    def __iter__(self) -> Iterator[Step]:
        """The start, then the corrections after each step of Polak and Ribière's method."""
        split, design = self._split, self._design
        heading, dual_heading, last, added = np.zeros((4, *self._base.shape), np.float32)
        dual = last if self._start is None else self._start
        if self._start is not None:
            design.add_scores(dual, added)
        probabilities, losses = split.posterior(scores := self._base + added)
        cost, last_size = float(losses @ split.weights), np.inf
        while True:
            yield Step(dual, scores, float(losses @ split.held))
            gradient, smooth = split.errors(probabilities), scores - self._base
            design.add_scores(gradient, smooth)
            gradient += dual
            size = _inner(smooth, gradient)
            momentum = max(0.0, (size - _inner(smooth, last)) / last_size)
            last, last_size = gradient, size
            for direction, downhill in (heading, smooth), (dual_heading, gradient):
                direction *= momentum
                direction -= downhill
            variances = np.einsum("cr,cr,cr->r", probabilities, heading, heading)
            variances -= np.einsum("cr,cr->r", probabilities, heading) ** 2
            # The penalty along the heading is `rise * length + curve * length² / 2`.
            rise, curve = _inner(heading, dual), _inner(heading, dual_heading)
            bend = float(np.maximum(variances, 0) @ split.weights) + curve
            if not (size > 1e-12 and bend > 0):
                return
            length = -_inner(gradient, heading) / bend
            for _ in range(6):
                probabilities, losses = split.posterior(tried := length * heading + scores)
                if (loss := float(losses @ split.weights)) + length * (rise + curve * length / 2) < cost:
                    break
                length /= 3
            else:
                return
            dual, scores, cost = length * dual_heading + dual, tried, loss

    def held_corrections(self, step: Step) -> Array:
        """What the step adds to `held_base`."""
        added: Array = step.scores.take(self._split.validation[0], 1) - self.held_base
        return added

    def dual(self, step: Step) -> Array:
        """The step's, for all the rows."""
        dual = np.zeros((self.split.count, len(self.split.classes)), np.float32)
        dual[:, self._rows] = step.dual
        return dual

    def halved_loss(self, step: Step) -> float:
        """The validation loss with half of the step's corrections."""
        rows = self.split.validation[1]
        return float(rows.posterior(self.held_base + self.held_corrections(step) / 2)[1] @ rows.weights)

    def corrections(self, step: Step) -> tuple[list[Floats], Floats]:
        """Those of each of `features`, and the bias, with one row a class."""
        bias, tables, slopes = self._design.by_features(step.dual)
        return [(tables if isinstance(x, CellFeatures) else slopes).pop(0) for x in self.features], bias


def _columns(matrix: Any, rising: Ints) -> Any:
    if len(rising) == matrix.shape[1]:
        return matrix
    return matrix[:, rising] if is_sparse(matrix) else matrix.take(rising, 1)


def _inner(a: Array, b: Array) -> float:
    return float(np.vdot(a, b))
