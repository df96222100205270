"""Replace values by small whole numbers. See `kernels.codes`."""

import numpy as np

from naively.arrays import Array, Floats, Ints
from naively.kernels.compiled.jit import inline, kernel
from naively.kernels.compiled.lanes import WIDTH, load, ones_where_reached, prefetch, splat, store

TILE = 16 * WIDTH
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
    tile, counts = np.zeros(TILE), np.empty(TILE)
    infinite = 0
    for top in range(0, len(x), TILE):
        size, first = min(TILE, len(x) - top), np.uint64(top)
        for axis in range(len(columns)):
            column, start, stop = np.uint64(columns[axis]), np.uint64(ends[axis]), np.uint64(ends[axis + 1])
            for i in range(np.uint64(size)):
                tile[i] = x[first + i, column]
            for i in range(0, size, 2 * WIDTH):
                # The next rows arrive from memory while these are worked on.
                prefetch(x, (top + size) * x.shape[1] + axis * TILE + i)
                prefetch(x, (top + size) * x.shape[1] + axis * TILE + i + WIDTH)
                a, b, m, n = load(tile, i), load(tile, i + WIDTH), splat(0.0), splat(0.0)
                for j in range(start, stop):
                    edge = splat(edges[j])
                    m, n = m + ones_where_reached(a, edge), n + ones_where_reached(b, edge)
                store(counts, i, m)
                store(counts, i + WIDTH, n)
            blank = np.float64(stop - start) + 1
            for i in range(np.uint64(size)):
                out[axis, first + i] = np.int32(blank if np.isnan(tile[i]) else counts[i])
                infinite += abs(tile[i]) == np.inf
    return infinite
