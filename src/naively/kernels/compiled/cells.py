"""Move values between rows and table cells. See `kernels.cells`."""

import numpy as np

from naively.arrays import Array, Floats, Ints
from naively.kernels.compiled.jit import inline, kernel
from naively.kernels.compiled.lanes import WIDTH, load, load_first, load_first_singles, store
from naively.kernels.constants import VECTOR

TABLES_AT_ONCE, ROWS_AT_ONCE = 8, 1024


@inline
def _padded(count: int, lanes: int) -> int:
    return count if count == 1 else (count + lanes - 1) // lanes * lanes


@inline
def _aligned(room: Array) -> Array:
    """From where a cache line begins. A vector that straddles two is slow to store and load again."""
    return room[-np.int64(room.ctypes.data) % 64 // room.itemsize :]


@kernel("const i4[:, ::1], i8, i8, const f4[::1], f4[:, ::1]")
def gather(cells: Ints, start: int, stop: int, table: Array, out: Array) -> None:
    classes = out.shape[1]
    width = _padded(classes, VECTOR)
    sums = _aligned(np.empty(ROWS_AT_ONCE * width + VECTOR, np.float32))
    for top in range(start, stop, ROWS_AT_ONCE):
        height = min(ROWS_AT_ONCE, stop - top)
        sums[: height * width] = 0
        for t in range(len(cells) * (width == 1)):
            places = cells[t, top : top + height]
            for i in range(height):
                sums[i] += table[np.uint32(places[i])]
        for first in range(0, len(cells) * (width > 1), TABLES_AT_ONCE):
            some = cells[first : first + TABLES_AT_ONCE, top:]
            for i in range(height):
                for c in range(0, classes, VECTOR):
                    total = load(sums, i * width + c)
                    for t in range(len(some)):
                        total += load_first_singles(table, some[t, i] * classes + c, classes - c)
                    store(sums, i * width + c, total)
        for i in range(height):
            for c in range(classes):
                out[np.uint64(top + i), c] = sums[np.uint64(i * width + c)]


@kernel("const i4[:, ::1], i8, i8, const f4[:, ::1], f4[:, ::1]")
def scatter(cells: Ints, start: int, stop: int, values: Array, out: Array) -> None:
    size, classes = len(out) // len(cells), values.shape[1]
    width = _padded(classes, VECTOR)
    # Several tables at once, so that one's crowded cell does not keep each addition waiting for the last.
    step = TABLES_AT_ONCE if width == 1 else 4
    sums = _aligned(np.empty(step * size * width + VECTOR, np.float32))
    for first in range(start, stop, step):
        some, part = cells[first : min(first + step, stop)], out[first * size :]
        sums[:] = 0
        if width == 1:
            for i in range(len(values)):
                for t in range(len(some)):
                    sums[np.uint64(some[t, i] - first * size)] += values[i, 0]
        else:
            for i in range(len(values)):
                for c in range(0, classes, VECTOR):
                    row = load_first_singles(values, i * classes + c, classes - c)
                    for t in range(len(some)):
                        place = (some[t, i] - first * size) * width + c
                        store(sums, place, load(sums, place) + row)
        for cell in range(len(some) * size):
            for c in range(classes):
                part[cell, c] = sums[np.uint64(cell * width + c)]


@inline
def _add_row(values: Array, row: int, sums: Floats, place: int) -> None:
    count = values.shape[1]
    for c in range(0, count, WIDTH):
        store(sums, place + c, load(sums, place + c) + load_first(values, row * count + c, count - c))


@kernel(
    "const i4[:, ::1], const i4[:, ::1], const i8[::1], const i8[::1], const f4[:, ::1], f8, i8, "
    "f8[:, :, ::1], i8, i8",
    reorder=True,
)
def joint_gains(
    left: Ints,
    right: Ints,
    left_sizes: Ints,
    right_sizes: Ints,
    values: Array,
    damping: float,
    alone: int,
    out: Floats,
    turn: int,
    turns: int,
) -> None:
    classes, width = values.shape[1] // 2, _padded(values.shape[1], WIDTH) if values.shape[1] > 2 else 2
    sums = _aligned(np.empty(left_sizes.max() * right_sizes.max() * width + WIDTH))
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
                    _add_row(values, i, sums, (b[i] * size + a[i]) * width)
            gain = chance = 0.0
            for cell in range(size * right_sizes[second]):
                for c in range(np.uint64(cell * width), np.uint64(cell * width + classes)):
                    total, spread = sums[c], sums[c + np.uint64(classes)]
                    inverse = 1 / (spread + damping)
                    gain += (total * total - spread) * inverse
                    chance += 2 * (spread * inverse) ** 2
            out[0, first, second], out[1, first, second] = gain, chance
