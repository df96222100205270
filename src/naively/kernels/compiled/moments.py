"""Sums of deviations from an origin, per class and column. See `kernels.moments`.

The origin is the first value met, so that a large mean costs no digits and a constant column sums
to exactly zero. Empty `weights` mean a weight of 1 a row.
"""

import numpy as np

from naively.arrays import Array, Floats, Ints
from naively.kernels.compiled.jit import kernel

COLUMNS_AT_ONCE = 8
ROWS_AT_ONCE = 512


@kernel("const T[:, ::1], const i4[::1], const f8[::1], f8[:, ::1], f8[:, ::1], f8[:, ::1], f8[:, ::1]")
def of_whole_rows(
    x: Array, classes: Ints, weights: Floats, weight: Floats, origin: Floats, first: Floats, second: Floats
) -> None:
    """Vectorised along the row. A NaN or an infinity shows in the sums."""
    columns = x.shape[1]
    for i in range(len(x)):
        w = weights[i] if len(weights) else 1.0
        c = np.uint64(classes[i])
        if weight[c, 0] == 0:
            for j in range(columns):
                origin[c, j] = x[i, j]
        weight[c, 0] += w
        for j in range(columns):
            deviation = x[i, j] - origin[c, j]
            first[c, j] += w * deviation
            second[c, j] += w * deviation * deviation
    for k in range(len(weight)):
        for j in range(columns):
            weight[k, j] = weight[k, 0]


@kernel("const T[:, :], const i4[::1], const f8[::1], f8[:, ::1], f8[:, ::1], f8[:, ::1], f8[:, ::1]")
def of_any_cells(
    x: Array, classes: Ints, weights: Floats, weight: Floats, origin: Floats, first: Floats, second: Floats
) -> int:
    """For any strides. Returns how many cells were passed over as NaN or infinite."""
    rows, columns = x.shape
    odd = 0
    for top in range(0, rows, ROWS_AT_ONCE):
        for left in range(0, columns, COLUMNS_AT_ONCE):
            for i in range(np.uint64(top), np.uint64(min(rows, top + ROWS_AT_ONCE))):
                w = weights[i] if len(weights) else 1.0
                c = np.uint64(classes[i])
                for j in range(np.uint64(left), np.uint64(min(columns, left + COLUMNS_AT_ONCE))):
                    value = np.float64(x[i, j])
                    if not abs(value) < np.inf:
                        odd += 1
                        continue
                    if weight[c, j] == 0:
                        origin[c, j] = value
                    deviation = value - origin[c, j]
                    weight[c, j] += w
                    first[c, j] += w * deviation
                    second[c, j] += w * deviation * deviation
    return odd
