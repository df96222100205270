"""Replace values by small whole numbers. See `kernels.coding`."""

import numpy as np

from naively.arrays import Array, Floats, Ints
from naively.kernels.compiled.jit import inline, kernel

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


@kernel("const f8[:], const f8[::1], i4[::1]")
def find_bins(values: Floats, edges: Floats, out: Ints) -> int:
    """A binary search without branches, so that several values' searches overlap."""
    infinite = 0
    for i in range(len(values)):
        value = values[i]
        low, length = np.uint64(0), np.uint64(len(edges))
        while length > np.uint64(1):
            half = length >> np.uint64(1)
            low += half * np.uint64(edges[low + half] <= value)
            length -= half
        position = np.int64(low) + (edges[low] <= value)
        out[i] = len(edges) + 1 if np.isnan(value) else position
        infinite += abs(value) == np.inf
    return infinite
