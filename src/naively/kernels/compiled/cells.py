"""Move values between rows and table cells. See `kernels.cells`."""

import numpy as np

from naively.arrays import Array, Floats, Ints
from naively.kernels.compiled.jit import inline, kernel
from naively.kernels.compiled.lanes import WIDTH, load, load_first, store
from naively.kernels.constants import VECTOR

u8 = np.uint64
TABLES_AT_ONCE, VECTOR_TABLES_AT_ONCE = 8, 4
"""A loop of a fixed length is unrolled. Scattered vectors of more tables would crowd the cache."""
SUMS_AT_ONCE = 1 << 17


@inline
def _aligned(room: Array) -> Array:
    """From where a cache line begins. A vector that straddles two is slow to store and load again."""
    return room[-np.int64(room.ctypes.data) % 64 // room.itemsize :]


@kernel("const i4[:, ::1], i8, i8, const f4[:, :, ::1], f4[:, ::1]")
def gather_vectors(cells: Ints, start: int, stop: int, table: Array, out: Array) -> None:
    width = table.shape[2]
    most = max(1, min(stop - start, SUMS_AT_ONCE // width))
    sums = _aligned(np.empty(most * width + VECTOR, np.float32))
    for top in range(start, stop, most):
        height = min(most, stop - top)
        sums[:] = 0
        for t in range(0, len(cells), TABLES_AT_ONCE):
            some = cells[t : t + TABLES_AT_ONCE, top : top + height]
            for c in range(0, width, VECTOR):
                for i in range(height):
                    total = load(sums, i * width + c)
                    for k in range(TABLES_AT_ONCE):
                        if k < len(some):
                            total += load(table, some[k, i] * width + c)
                    store(sums, i * width + c, total)
        for c in range(len(out)):
            for i in range(height):
                out[c, u8(top + i)] += sums[u8(i * width + c)]


@kernel("const i4[:, ::1], i8, i8, const f4[:, :, ::1], f4[:, ::1]")
def gather(cells: Ints, start: int, stop: int, table: Array, out: Array) -> None:
    sums = np.empty(stop - start, np.float32)
    for c in range(len(out)):
        values = table[c].ravel()
        sums[:] = 0
        for first in range(0, len(cells), TABLES_AT_ONCE):
            some = cells[first : first + TABLES_AT_ONCE, start:stop]
            for i in range(len(sums)):
                total = sums[i]
                for t in range(TABLES_AT_ONCE):
                    if t < len(some):
                        total += values[np.uint32(some[t, i])]
                sums[i] = total
        for i in range(len(sums)):
            out[c, u8(start + i)] += sums[i]


@kernel("const i4[:, ::1], const f4[:, :, ::1], f4[:, :, ::1]")
def scatter(cells: Ints, values: Array, out: Array) -> None:
    """Several tables at once, so that one's crowded cell does not keep each addition waiting for the last."""
    for first in range(0, len(cells), TABLES_AT_ONCE):
        some = cells[first : first + TABLES_AT_ONCE]
        for c in range(len(out)):
            sums, line = out[c].ravel(), values[c].ravel()
            for i in range(cells.shape[1]):
                value = line[i]
                for t in range(TABLES_AT_ONCE):
                    if t < len(some):
                        sums[np.uint32(some[t, i])] += value


@kernel("const i4[:, ::1], const f4[:, :, ::1], f4[:, :, ::1]")
def scatter_vectors(cells: Ints, values: Array, out: Array) -> None:
    width = out.shape[2]
    for first in range(0, len(cells), VECTOR_TABLES_AT_ONCE):
        some = cells[first : first + VECTOR_TABLES_AT_ONCE]
        for i in range(cells.shape[1]):
            for c in range(0, width, VECTOR):
                vector = load(values, i * width + c)
                for t in range(VECTOR_TABLES_AT_ONCE):
                    if t < len(some):
                        at = some[t, i] * width + c
                        store(out, at, load(out, at) + vector)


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
    classes = values.shape[1] // 2
    width = 2 if classes == 1 else -(-2 * classes // WIDTH) * WIDTH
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
                # A cell that has a row has an error or a variance in every class.
                if sums[u8(cell * width)] == 0 and sums[u8(cell * width + classes)] == 0:
                    continue
                for c in range(np.uint64(cell * width), np.uint64(cell * width + classes)):
                    total, spread = sums[c], sums[c + np.uint64(classes)]
                    inverse = 1 / (spread + damping)
                    gain += (total * total - spread) * inverse
                    chance += 2 * (spread * inverse) ** 2
            out[0, first, second], out[1, first, second] = gain, chance
