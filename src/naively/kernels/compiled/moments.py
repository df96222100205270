"""Moments by the shifted-data algorithm: sums of deviations from an origin. See `kernels.moments`.

The origin is the first value met, so that a large mean costs no digits and a constant column sums
to exactly zero. Empty `weights` mean a weight of 1 a row.
"""

import numpy as np

from naively.arrays import Array, Floats, Ints
from naively.kernels.compiled.jit import kernel
from naively.kernels.compiled.lanes import CELLS_AHEAD, WIDTH, load, load_first, prefetch, splat, store

COLUMNS_AT_ONCE = 8
ROWS_AT_ONCE = 512


@kernel("const T[:, ::1], const i4[::1], const f8[::1], f8[::1], f8[:, :, :, ::1]")
def of_whole_rows(x: Array, classes: Ints, weights: Floats, weight: Floats, sums: Floats) -> None:
    """For floats, vectorised along the row. A NaN or an infinity shows in the sums.

    `sums[class, group]` holds the origin, the first and the second sum of a group of `WIDTH` columns.
    """
    columns, groups = x.shape[1], sums.shape[1]
    for i in range(len(x)):
        w = weights[i] if len(weights) else 1.0
        c = np.uint64(classes[i])
        fresh, factor = weight[c] == 0, splat(w)
        weight[c] += w
        for group in range(groups):
            at, place = i * columns + group * WIDTH, (np.int64(c) * groups + group) * 3 * WIDTH
            prefetch(x, at + CELLS_AHEAD)
            values = load_first(x, at, columns - group * WIDTH)
            if fresh:
                store(sums, place, values)
            deviation = values - load(sums, place)
            weighted = factor * deviation
            store(sums, place + WIDTH, load(sums, place + WIDTH) + weighted)
            store(sums, place + 2 * WIDTH, load(sums, place + 2 * WIDTH) + weighted * deviation)


@kernel("const T[:, :], const i4[::1], const f8[::1], f8[:, ::1], f8[:, ::1], f8[:, ::1], f8[:, ::1]")
def of_any_cells(
    x: Array, classes: Ints, weights: Floats, weight: Floats, origin: Floats, first: Floats, second: Floats
) -> int:
    """For any strides. Returns how many cells were passed over as NaN or infinite."""
    rows, columns = x.shape
    invalid = 0
    for top in range(0, rows, ROWS_AT_ONCE):
        for left in range(0, columns, COLUMNS_AT_ONCE):
            for i in range(np.uint64(top), np.uint64(min(rows, top + ROWS_AT_ONCE))):
                w = weights[i] if len(weights) else 1.0
                c = np.uint64(classes[i])
                for j in range(np.uint64(left), np.uint64(min(columns, left + COLUMNS_AT_ONCE))):
                    value = np.float64(x[i, j])
                    if not abs(value) < np.inf:
                        invalid += 1
                        continue
                    if weight[c, j] == 0:
                        origin[c, j] = value
                    deviation = value - origin[c, j]
                    weight[c, j] += w
                    first[c, j] += w * deviation
                    second[c, j] += w * deviation * deviation
    return invalid
