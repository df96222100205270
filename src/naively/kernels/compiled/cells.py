"""Move values between rows and table cells. See `kernels.cells`; here classes are the last axis."""

import numpy as np

from naively.arrays import Array, Floats, Ints
from naively.kernels.compiled.jit import kernel


@kernel("const i4[:, ::1], i8, i8, const f4[:, ::1], f4[:, ::1]")
def gather(cells: Ints, start: int, stop: int, table: Array, out: Array) -> None:
    classes = out.shape[1]
    for t in range(len(cells)):
        places = cells[t, start:stop]
        if classes == 1:
            sums, values = out.reshape(-1)[start:stop], table.reshape(-1)
            for i in range(len(places)):
                sums[i] += values[np.uint32(places[i])]
        else:
            rows = out[start:stop]
            for i in range(len(places)):
                cell = np.uint32(places[i])
                for c in range(classes):
                    rows[i, c] += table[cell, c]


@kernel("const i4[:, ::1], const f4[:, ::1], f8[:, ::1]")
def scatter(cells: Ints, values: Array, out: Floats) -> None:
    classes = out.shape[1]
    if classes == 1:
        # Row by row, so that one table's crowded cell does not keep each addition waiting for the last.
        sums = out.reshape(-1)
        for first in range(0, len(cells), 8):
            some = cells[first : first + 8]
            for i in range(len(values)):
                value = values[i, 0]
                for t in range(len(some)):
                    sums[np.uint32(some[t, i])] += value
        return
    for t in range(len(cells)):
        for i in range(len(values)):
            cell = np.uint32(cells[t, i])
            for c in range(classes):
                out[cell, c] += values[i, c]


@kernel("const i4[:, ::1], const i8[::1], const f4[:, ::1], f8, const i4[::1], i8, i8, f8[:, ::1]")
def joint_gains(
    right: Ints, sizes: Ints, values: Array, damping: float, left: Ints, size: int, start: int, out: Floats
) -> None:
    classes = values.shape[1] // 2
    for second in range(start, len(right)):
        sums = np.zeros((size * sizes[second], 2 * classes))
        for i in range(len(values)):
            place = np.uint64(right[second, i] * size + left[i])
            if classes == 1:
                sums[place, 0] += values[i, 0]
                sums[place, 1] += values[i, 1]
            else:
                for c in range(2 * classes):
                    sums[place, c] += values[i, c]
        for cell in range(len(sums)):
            for c in range(classes):
                total, spread = sums[cell, c], sums[cell, classes + c]
                if spread > 0 or total != 0:
                    out[0, second] += (total * total - spread) / (spread + damping)
                    out[1, second] += 2 * (spread / (spread + damping)) ** 2
