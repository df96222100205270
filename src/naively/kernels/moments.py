"""Weight, mean and sum of squared deviations per class and column."""

from functools import reduce
from typing import NamedTuple

import numpy as np

from naively.arrays import Array, Floats, Ints, Matrix
from naively.kernels.class_counts import CELLS_PER_THREAD, weights_of
from naively.kernels.dispatch import compiled_pays
from naively.kernels.sparse import Sparse
from naively.kernels.threads import each, shares, spans

# Rounding error grows with the length of a running sum, so long inputs are summed in parts.
ROWS_PER_SUM = 1 << 15


class MomentArrays(NamedTuple):
    weight: Floats
    mean: Floats
    squares: Floats
    invalid: bool = False
    """Whether any cell was passed over as NaN or infinite."""


def class_moments(x: Matrix, classes: Ints, n_classes: int, weights: Floats | None) -> MomentArrays:
    """The moments of each class's finite cells. A row of weight zero is absent."""
    if isinstance(x, Sparse):
        return _sparse_moments(x, classes, n_classes, weights)
    of_part = _compiled_moments if compiled_pays("moments", x.size * 3e-8) else _dense_moments

    def of_share(share: slice) -> MomentArrays:
        parts = spans(share.stop - share.start, max(ROWS_PER_SUM, 64 * n_classes))
        parts = [slice(share.start + part.start, share.start + part.stop) for part in parts]
        return reduce(combine, (of_part(x[p], classes[p], n_classes, weights_of(weights, p)) for p in parts))

    least_rows = max(4 * n_classes, CELLS_PER_THREAD // max(1, x.shape[1]))
    return reduce(combine, each(of_share, shares(len(x), least_rows)))


@np.errstate(over="ignore", invalid="ignore")
def combine(a: MomentArrays, b: MomentArrays) -> MomentArrays:
    """The moments of two sets together (Chan, Golub and LeVeque, 1979)."""
    weight = a.weight + b.weight
    share = b.weight / np.where(weight > 0, weight, 1)
    gap = b.mean - a.mean
    # Stepping from the heavier side loses the fewest digits, and none if the other is empty.
    mean = np.where(
        share > 0.5, b.mean - gap * (a.weight / np.where(weight > 0, weight, 1)), a.mean + gap * share
    )
    return MomentArrays(
        weight, mean, a.squares + b.squares + gap * share * a.weight * gap, a.invalid or b.invalid
    )


@np.errstate(over="ignore", invalid="ignore")
def _compiled_moments(x: Array, classes: Ints, n_classes: int, weights: Floats) -> MomentArrays:
    from naively.kernels.compiled import moments
    from naively.kernels.compiled.lanes import WIDTH

    columns, invalid = x.shape[1], False
    whole_rows = x.dtype.kind == "f" and columns > 0 and np.isfinite(x[:8]).all()
    if whole_rows:
        totals, grouped = np.zeros(n_classes), np.zeros((n_classes, -(-columns // WIDTH), 3, WIDTH))
        moments.of_whole_rows(np.ascontiguousarray(x), classes, weights, totals, grouped)
        origin, first, second = grouped.transpose(2, 0, 1, 3).reshape(3, n_classes, -1)[:, :, :columns]
        weight = np.repeat(totals[:, None], columns, 1)
    if not (whole_rows and np.isfinite(second).all()):
        weight, origin, first, second = sums = np.zeros((4, n_classes, columns))
        invalid = moments.of_any_cells(x, classes, weights, *sums) > 0
    step = first / np.where(weight > 0, weight, 1)
    return MomentArrays(
        weight, np.where(weight > 0, origin + step, 0), np.maximum(second - step * first, 0), invalid
    )


def _dense_moments(x: Array, classes: Ints, n_classes: int, weights: Floats) -> MomentArrays:
    places = classes[:, None].astype(np.int64) * x.shape[1] + np.arange(x.shape[1])
    each_weight = np.repeat(weights, x.shape[1]) if len(weights) else np.ones(x.size)
    return _cell_moments(x.ravel(), places.ravel(), each_weight, (n_classes, x.shape[1]))


def _sparse_moments(x: Sparse, classes: Ints, n_classes: int, weights: Floats | None) -> MomentArrays:
    """The stored entries' moments, combined with those of the zeros between them."""
    x.check_indices()
    shape = n_classes, x.shape[1]
    weights = np.ones(len(x)) if weights is None else weights
    nothing = np.zeros(shape)
    total = MomentArrays(nothing, nothing, nothing)
    for part in spans(len(x), len(x) * max(1 << 20, nothing.size) // max(1, x.nnz)):
        block, codes, weighing = x[part], classes[part], weights[part]
        rows = block.entry_rows()
        places = codes[rows].astype(np.int64) * shape[1] + block.indices
        stored = np.bincount(places, weighing[rows], nothing.size).reshape(shape)
        zeros = np.bincount(codes, weighing, n_classes)[:, None] - stored
        entries = _cell_moments(block.data, places, weighing[rows], shape)
        total = combine(total, combine(entries, MomentArrays(np.maximum(zeros, 0), nothing, nothing)))
    return total


@np.errstate(over="ignore", invalid="ignore")
def _cell_moments(values: Array, places: Ints, weights: Floats, shape: tuple[int, int]) -> MomentArrays:
    finite = np.isfinite(values)
    usable = finite & (weights > 0)
    if not usable.all():
        values, places, weights = values[usable], places[usable], weights[usable]

    def summed(addends: Floats) -> Floats:
        return np.bincount(places, addends, shape[0] * shape[1]).astype(np.float64, copy=False)

    weight = summed(weights)
    mean = np.zeros(len(weight))
    mean[places] = values
    mean += summed(weights * (values - mean[places])) / np.where(weight > 0, weight, 1)
    squares = summed(weights * (values - mean[places]) ** 2)
    return MomentArrays(weight.reshape(shape), mean.reshape(shape), squares.reshape(shape), not finite.all())
