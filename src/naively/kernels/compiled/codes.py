"""Replace values by small whole numbers. See `kernels.codes`."""

import numpy as np

from naively.arrays import Array, Floats, Ints
from naively.kernels.compiled.jit import inline, kernel
from naively.kernels.compiled.lanes import WIDTH, load, ones_where_reached, prefetch, splat, store

GOLDEN = np.uint64(0x9E3779B97F4A7C15)


@inline
def _slot(words: Array, row: int, bits: int) -> np.uint64:
    mixed = np.uint64(0)
    for j in range(words.shape[1]):
        mixed = (mixed ^ (mixed >> np.uint64(29)) ^ np.uint64(words[row, j])) * GOLDEN
    return mixed >> np.uint64(64 - bits)


@kernel("const T[:, ::1], i8, i4[::1], i8[::1]")
def number_rows(words: Array, bits: int, codes: Ints, firsts: Ints) -> int:
    """Number the distinct rows as they appear. Returns their count, or -1 if `firsts` is too short."""
    slots = np.full(1 << bits, -1, np.int32)
    last = np.uint64(len(slots) - 1)
    found = 0
    for i in range(len(words)):
        slot = _slot(words, i, bits)
        while True:
            code = slots[slot]
            if code < 0:
                if found == len(firsts):
                    return -1
                code = slots[slot] = found
                firsts[found] = i
                found += 1
                break
            first = np.uint64(firsts[np.uint64(code)])
            same = True
            for j in range(words.shape[1]):
                same &= words[i, j] == words[first, j]
            if same:
                break
            slot = (slot + np.uint64(1)) & last
        codes[i] = code
    return found


@kernel("const T[:, :], const i8[::1], const f8[::1], const i8[::1], i4[:, ::1]")
def find_bins(x: Array, columns: Ints, edges: Floats, ends: Ints, out: Ints) -> int:
    """Compares a tile of values with every edge: for a few dozen edges that is quicker than a search."""
    tile, counts = np.zeros(4 * WIDTH), np.empty(4 * WIDTH)
    infinite = 0
    for top in range(0, len(x), len(tile)):
        size = min(len(tile), len(x) - top)
        for axis in range(len(columns)):
            values, bins = x[top:, columns[axis]], out[axis, top:]
            for i in range(size):
                tile[i] = values[i]
            for i in range(4 * (x.strides[0] > x.strides[1])):
                # The next rows arrive from memory while these are worked on.
                prefetch(x, (top + size) * x.shape[1] + (4 * axis + i) * WIDTH)
            a, b, c, d = load(tile, 0), load(tile, WIDTH), load(tile, 2 * WIDTH), load(tile, 3 * WIDTH)
            m = n = o = p = splat(0.0)
            for j in range(np.uint64(ends[axis]), np.uint64(ends[axis + 1])):
                edge = splat(edges[j])
                m, n = m + ones_where_reached(a, edge), n + ones_where_reached(b, edge)
                o, p = o + ones_where_reached(c, edge), p + ones_where_reached(d, edge)
            store(counts, 0, m)
            store(counts, WIDTH, n)
            store(counts, 2 * WIDTH, o)
            store(counts, 3 * WIDTH, p)
            blank = np.int32(ends[axis + 1] - ends[axis] + 1)
            for i in range(size):
                bins[i] = blank if np.isnan(tile[i]) else np.int32(counts[i])
                infinite += abs(tile[i]) == np.inf
    return infinite
