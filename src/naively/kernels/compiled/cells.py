"""Move values between rows and table cells. See `kernels.cells`. A row's classes are padded to whole vectors."""

import numpy as np

from naively.arrays import Array, Floats, Ints
from naively.kernels.compiled.jit import inline, kernel
from naively.kernels.compiled.lanes import WIDTH, load, load_first, store

TABLES_AT_ONCE = 8


@kernel("const i4[:, ::1], i8, i8, const f4[::1], i8, f8[:, ::1]")
def gather(cells: Ints, start: int, stop: int, table: Array, classes: int, out: Floats) -> None:
    width = out.shape[1]
    if width == 1:
        sums = out.reshape(-1)[start:stop]
        for t in range(len(cells)):
            places = cells[t, start:stop]
            for i in range(len(places)):
                sums[i] += table[np.uint32(places[i])]
        return
    for first in range(0, len(cells), TABLES_AT_ONCE):
        some = cells[first : first + TABLES_AT_ONCE]
        for i in range(start, stop):
            for c in range(0, classes, WIDTH):
                total = load(out, i * width + c)
                for t in range(len(some)):
                    total += load_first(table, some[t, np.uint64(i)] * classes + c, classes - c)
                store(out, i * width + c, total)


@inline
def _add_row(values: Floats, row: int, sums: Floats, cell: int) -> None:
    width = values.shape[1]
    for c in range(0, width, WIDTH):
        store(sums, cell * width + c, load(sums, cell * width + c) + load(values, row * width + c))


@kernel("const i4[:, ::1], i8, i8, const f8[:, ::1], f4[:, ::1]")
def scatter(cells: Ints, start: int, stop: int, values: Floats, out: Array) -> None:
    size, width = len(out) // len(cells), values.shape[1]
    # Several tables at once, so that one's crowded cell does not keep each addition waiting for the last.
    step = TABLES_AT_ONCE if width == 1 else 2
    sums = np.empty(step * size * width)
    for first in range(start, stop, step):
        some, part = cells[first : min(first + step, stop)], out[first * size :]
        sums[:] = 0
        if width == 1:
            for i in range(len(values)):
                for t in range(len(some)):
                    sums[np.uint64(some[t, i] - first * size)] += values[i, 0]
        else:
            for i in range(len(values)):
                for t in range(len(some)):
                    _add_row(values, i, sums, some[t, i] - first * size)
        for cell in range(len(some) * size):
            for c in range(out.shape[1]):
                part[cell, c] = sums[np.uint64(cell * width + c)]


@kernel(
    "const i4[:, ::1], const i4[:, ::1], const i8[::1], const i8[::1], const f8[:, ::1], i8, f8, i8, "
    "f8[:, :, ::1], i8, i8",
    reorder=True,
)
def joint_gains(
    left: Ints,
    right: Ints,
    left_sizes: Ints,
    right_sizes: Ints,
    values: Floats,
    classes: int,
    damping: float,
    alone: int,
    out: Floats,
    turn: int,
    turns: int,
) -> None:
    width = values.shape[1]
    sums = np.empty(left_sizes.max() * right_sizes.max() * width)
    for first in range(turn, len(left), turns):
        for second in range(first * alone, len(right)):
            a, b, size = left[first], right[second], left_sizes[first]
            sums[: size * right_sizes[second] * width] = 0
            if width == 2:
                for i in range(len(values)):
                    place = np.uint64(2 * (b[i] * size + a[i]))
                    sums[place] += values[i, 0]
                    sums[place + np.uint64(1)] += values[i, 1]
            else:
                for i in range(len(values)):
                    _add_row(values, i, sums, b[i] * size + a[i])
            gain = chance = 0.0
            for cell in range(size * right_sizes[second]):
                for c in range(np.uint64(cell * width), np.uint64(cell * width + classes)):
                    total, spread = sums[c], sums[c + np.uint64(classes)]
                    inverse = 1 / (spread + damping)
                    gain += (total * total - spread) * inverse
                    chance += 2 * (spread * inverse) ** 2
            out[0, first, second], out[1, first, second] = gain, chance
