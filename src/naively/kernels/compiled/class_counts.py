"""Count and sum rows by class. See `kernels.class_counts`. Empty `weights` mean a weight of 1 a row."""

import numpy as np

from naively.arrays import Array, Floats, Ints
from naively.kernels.compiled.jit import inline, kernel
from naively.kernels.compiled.lanes import (
    CELLS_AHEAD,
    WIDTH,
    greater,
    load,
    load_first,
    prefetch,
    splat,
    store,
    where_known,
)

TABLES_AT_ONCE, TILE = 8, 400


@inline
def _addend(value: float, threshold: float) -> float:
    return value if np.isnan(threshold) else np.float64(value > threshold)


@kernel("const T[:, :], const i4[::1], const f8[::1], const i8[::1], const i8[::1], f8[:, ::1]")
def count_codes(codes: Ints, classes: Ints, weights: Floats, starts: Ints, sizes: Ints, out: Floats) -> int:
    outside, columns = 0, codes.shape[1]
    cells, step = out.reshape(-1), codes.strides[0] // codes.itemsize
    if columns == 1 or step == 1:
        # A column at a time, where that is how they lie. Setting up a row's loop would take most of the time.
        for j in range(columns):
            column, start, size = codes[:, j], np.uint64(starts[j]), np.uint64(sizes[j])
            for i in range(len(column)):
                code = np.uint64(np.int64(column[i]))
                if code < size:
                    cells[np.uint64(classes[i] * out.shape[1]) + start + code] += (
                        weights[i] if len(weights) else 1.0
                    )
                else:
                    outside += 1
        return outside
    for i in range(len(codes)):
        weight = weights[i] if len(weights) else 1.0
        line = np.uint64(classes[i] * out.shape[1])
        for j in range(0, min(columns, step), 8):
            prefetch(codes, i * step + j + CELLS_AHEAD)
        for j in range(columns):
            code = np.uint64(np.int64(codes[i, j]))
            if code < np.uint64(sizes[j]):
                cells[line + np.uint64(starts[j]) + code] += weight
            else:
                outside += 1
    return outside


@kernel(
    "const i4[:, ::1], const i8[:, ::1], const i8[:, ::1], const i8[::1], const i4[::1], const f8[::1], f8[:, ::1]"
)
def count_cells(
    slots: Ints, places: Ints, strides: Ints, starts: Ints, classes: Ints, weights: Floats, out: Floats
) -> None:
    """Cells are found a table at a time, but counted across tables, so that no sum waits for the one before."""
    cells, tile = out.reshape(-1), np.empty((TABLES_AT_ONCE, TILE), np.int32)
    for first in range(0, len(starts), TABLES_AT_ONCE):
        tables = min(TABLES_AT_ONCE, len(starts) - first)
        for top in range(0, len(classes), TILE):
            size = min(TILE, len(classes) - top)
            for j in range(tables):
                own = tile[j]
                own[:] = starts[first + j]
                for k in range(places.shape[1]):
                    stride = np.int32(strides[first + j, k])
                    if stride != 0:
                        line = slots[places[first + j, k], top:]
                        for i in range(np.uint64(size)):
                            own[i] += line[i] * stride
            for i in range(np.uint64(size)):
                weight = weights[np.uint64(top) + i] if len(weights) else 1.0
                start = np.uint64(classes[np.uint64(top) + i] * out.shape[1])
                for table in range(np.uint64(tables)):
                    cells[start + np.uint64(tile[table, i])] += weight


@kernel("const T[:, ::1], const i4[::1], const f8[::1], f8, f8, f8[:, ::1]")
def sum_dense(x: Array, classes: Ints, weights: Floats, least: float, threshold: float, out: Floats) -> int:
    invalid = 0
    for i in range(len(x)):
        weight = weights[i] if len(weights) else 1.0
        c = np.uint64(classes[i])
        for j in range(x.shape[1]):
            value = np.float64(x[i, j])
            usable = (value >= least) & (value < np.inf)
            invalid += not usable
            out[c, j] += weight * _addend(value, threshold) if usable else 0.0
    return invalid


@kernel(
    "const T[::1], const T[::1], const T[::1], const i8[::1], const i4[::1], const f8[::1], f8, f8, f8[:, ::1]"
)
def sum_sparse(
    data: Array,
    indices: Ints,
    pointers: Ints,
    order: Ints,
    classes: Ints,
    weights: Floats,
    least: float,
    threshold: float,
    out: Floats,
) -> int:
    """The rows in `order`, which is by class. The first row of `out` is that of the first one's class."""
    invalid = 0
    width = np.uint64(out.shape[1])
    for turn in range(len(order)):
        i, soon = order[turn], order[min(turn + 2, len(order) - 1)]
        prefetch(pointers, order[min(turn + 8, len(order) - 1)])
        for entry in range(pointers[soon], min(pointers[soon + 1], pointers[soon] + 256), 8):
            prefetch(data, entry)
            prefetch(indices, entry)
        weight = weights[i] if len(weights) else 1.0
        c = np.uint64(classes[i] - classes[order[0]])
        for entry in range(np.uint64(pointers[i]), np.uint64(pointers[i + 1])):
            value, column = np.float64(data[entry]), np.uint64(indices[entry])
            if least <= value < np.inf and column < width:
                out[c, column] += weight * _addend(value, threshold)
            else:
                invalid += 1
    return invalid


@kernel("const T[:, ::1], const i4[::1], const f8[::1], const f8[:, ::1], f8[:, ::1]")
def sum_clipped(x: Array, classes: Ints, weights: Floats, bounds: Floats, out: Floats) -> int:
    """For floats. `bounds` are the lows over the highs, in whole vectors, as is each half of a line of `out`."""
    columns, width, zero = x.shape[1], bounds.shape[1], splat(0.0)
    for i in range(len(x)):
        weight = splat(weights[i] if len(weights) else 1.0)
        for j in range(0, columns, WIDTH):
            prefetch(x, i * columns + j + CELLS_AHEAD)
            values, low, at = (
                load_first(x, i * columns + j, columns - j),
                load(bounds, j),
                2 * width * classes[i] + j,
            )
            clipped = zero - greater(zero - greater(values, low), zero - load(bounds, width + j))
            store(out, at, load(out, at) + where_known(values, weight))
            store(out, at + width, load(out, at + width) + weight * (clipped - low))
    return 0
