"""Add each table shape's log likelihoods to a block of scores. See `kernels.scores`."""

import numpy as np

from naively.arrays import Array, Floats, Ints
from naively.kernels.compiled.jit import inline, kernel
from naively.kernels.compiled.lanes import (
    CELLS_AHEAD,
    WIDTH,
    add_into,
    load,
    prefetch,
    splat,
    store,
    where_known,
)

TILE_ROWS = 4 * WIDTH
TILE_COLUMNS = 96


@kernel("const T[:, :], const i8[::1], const i8[::1], const f8[::1], f8[:, ::1]")
def add_lookups(codes: Ints, starts: Ints, lasts: Ints, packed: Floats, out: Floats) -> int:
    rows, terms = codes.shape
    classes = out.shape[1]
    signs = np.int64(0)
    step = codes.strides[0] // codes.itemsize
    for i in range(rows):
        for j in range(0, min(terms, step), 8):
            prefetch(codes, i * step + j + CELLS_AHEAD)
        for c in range(0, classes, 2 * WIDTH):
            low = high = splat(0.0)
            left = classes - c
            for j in range(terms):
                code = np.int64(codes[i, j])
                signs |= code
                place = (starts[j] + np.int64(min(np.uint64(code), np.uint64(lasts[j])))) * classes + c
                low += load(packed, place)
                if left > WIDTH:
                    high += load(packed, place + WIDTH)
            add_into(out, i * classes + c, low, left)
            if left > WIDTH:
                add_into(out, i * classes + c + WIDTH, high, left - WIDTH)
    return int(signs < 0)


@kernel("const T[::1], const T[::1], const T[::1], f8, f8, const f8[::1], i8, f8[:, ::1]")
def add_sparse_linear(
    data: Array,
    indices: Ints,
    pointers: Ints,
    least: float,
    threshold: float,
    packed: Floats,
    width: int,
    out: Floats,
) -> int:
    rows, classes = out.shape
    odd = 0
    for i in range(rows):
        first, stop = np.uint64(pointers[i]), np.uint64(pointers[i + 1])
        for c in range(0, classes, 3 * WIDTH):
            a = b = d = splat(0.0)
            left = classes - c
            for entry in range(first, stop):
                value, column = np.float64(data[entry]), np.uint64(indices[entry])
                if not (least <= value < np.inf and column < np.uint64(width)):
                    odd += 1
                    continue
                factor = splat(value if np.isnan(threshold) else np.float64(value > threshold))
                place = np.int64(column) * classes + c
                a += factor * load(packed, place)
                if left > WIDTH:
                    b += factor * load(packed, place + WIDTH)
                if left > 2 * WIDTH:
                    d += factor * load(packed, place + 2 * WIDTH)
            add_into(out, i * classes + c, a, left)
            if left > WIDTH:
                add_into(out, i * classes + c + WIDTH, b, left - WIDTH)
            if left > 2 * WIDTH:
                add_into(out, i * classes + c + 2 * WIDTH, d, left - 2 * WIDTH)
    return odd


@kernel("const T[:, ::1], const f8[::1], const f8[::1], const f8[::1], f8[:, ::1]")
def clipped(x: Array, low: Floats, high: Floats, centre: Floats, out: Floats) -> int:
    odd = 0
    for i in range(len(x)):
        for j in range(x.shape[1]):
            value = np.float64(x[i, j])
            odd += not abs(value) < np.inf
            value = value if value > low[j] else low[j]
            out[i, j] = (value if value < high[j] else high[j]) - centre[j]
    return odd


@inline
def _fill_tile(x: Array, top: int, height: int, left: int, width: int, tile: Floats) -> int:
    """Copy a tile so that each column's rows lie side by side, and count its NaNs and infinities."""
    part = x[top : top + height, left : left + width]
    if part.strides[0] < part.strides[1]:
        for j in range(width):
            for r in range(height):
                tile[j, r] = part[r, j]
    else:
        for r in range(height):
            for j in range(width):
                tile[j, r] = part[r, j]
    for j in range(width):
        for r in range(height, TILE_ROWS):
            tile[j, r] = 0.0
    cells = tile.reshape(-1)
    odd = 0
    for cell in range(width * TILE_ROWS):
        odd += not abs(cells[cell]) < np.inf
    return odd


@kernel("const T[:, :], const f8[:, ::1], const f8[:, ::1], const f8[:, ::1], f8[:, ::1]")
def add_quadratic(x: Array, mean: Floats, scale: Floats, peak: Floats, out: Floats) -> int:
    rows, columns = x.shape
    classes = out.shape[1]
    tile = np.empty((min(columns, TILE_COLUMNS), TILE_ROWS))
    sums = np.empty(TILE_ROWS)
    odd = 0
    for top in range(0, rows, TILE_ROWS):
        height = min(TILE_ROWS, rows - top)
        for left in range(0, columns, TILE_COLUMNS):
            width = min(TILE_COLUMNS, columns - left)
            holes = _fill_tile(x, top, height, left, width, tile)
            odd += holes
            ahead = (top + TILE_ROWS) * columns if x.strides[0] > x.strides[1] else 0
            for c in range(classes):
                means, scales, peaks = mean[c, left:], scale[c, left:], peak[c, left:]
                height_of_peak = 0.0
                if holes or height <= WIDTH:
                    for r in range(0, height, WIDTH):
                        total = splat(0.0)
                        for j in range(width):
                            cells = load(tile, j * TILE_ROWS + r)
                            z = (cells - splat(means[j])) * splat(scales[j])
                            total += where_known(cells, z * z - splat(peaks[j]))
                        store(sums, r, total)
                else:
                    s0 = s1 = s2 = s3 = splat(0.0)
                    for j in range(width):
                        # The next tile arrives from memory while this one is worked on.
                        prefetch(x, ahead + min(c * width + j, 4 * columns) * WIDTH)
                        m, s = splat(means[j]), splat(scales[j])
                        z0 = (load(tile, j * TILE_ROWS) - m) * s
                        z1 = (load(tile, j * TILE_ROWS + WIDTH) - m) * s
                        z2 = (load(tile, j * TILE_ROWS + 2 * WIDTH) - m) * s
                        z3 = (load(tile, j * TILE_ROWS + 3 * WIDTH) - m) * s
                        s0, s1, s2, s3 = s0 + z0 * z0, s1 + z1 * z1, s2 + z2 * z2, s3 + z3 * z3
                        height_of_peak += peaks[j]
                    store(sums, 0, s0)
                    store(sums, WIDTH, s1)
                    store(sums, 2 * WIDTH, s2)
                    store(sums, 3 * WIDTH, s3)
                scores = out[top:, c]
                for r in range(height):
                    scores[r] += height_of_peak - sums[r]
    return odd
