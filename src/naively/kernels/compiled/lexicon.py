"""The hash table of `kernels/lexicon.py`, which also explains the arrays.

Tokens are taken in runs: first their keys, then their slots, then the comparison. So the cache
misses of a whole run overlap, where one token at a time would wait for each. Each kernel
spells out the probing loop, because Numba counts references to arrays passed to a helper.
"""

import numpy as np

from naively.arrays import Array
from naively.kernels.compiled.jit import inline, kernel
from naively.kernels.compiled.lanes import eight_bytes, prefetch
from naively.kernels.spans import PADDING

u8 = np.uint64
_ODD, _OTHER_ODD = u8(0x9E3779B97F4A7C15), u8(0xD6E8FEB86659FD93)
_LONG = u8(0xFF << 56)
_LOW_MASKS = np.array([2 ** (8 * min(n, 8)) - 1 for n in range(16)], np.uint64)
_HIGH_MASKS = np.array([2 ** (8 * max(n - 8, 0)) - 1 for n in range(16)], np.uint64)
_RUN = 128
_SEEN = 1024
"""More than the n-grams of a short line."""
_TOKENS = "const u1[::1], const u4[::1], const u4[::1]"


@inline
def _mixed(value: np.uint64) -> np.uint64:
    value *= _ODD
    return (value ^ value >> u8(32)) * _OTHER_ODD


@inline
def _home(low: np.uint64, high: np.uint64, seed: np.uint64, mask: np.uint64) -> np.uint64:
    return _mixed(low ^ seed ^ _mixed(high ^ seed)) >> u8(32) & mask


@inline
def _key(data: Array, start: np.uint64, length: np.uint64, seed: np.uint64) -> tuple[np.uint64, np.uint64]:
    short = length & u8(15)
    low = eight_bytes(data, start) & _LOW_MASKS[short]
    high = eight_bytes(data, start + u8(8)) & _HIGH_MASKS[short] | length << u8(56)
    if length > u8(15):
        low, high, step = u8(0), length | _LONG, u8(0)
        while step < length:
            piece = _mixed(eight_bytes(data, start + min(step, length - u8(8))) ^ _mixed(step + seed))
            low += piece ^ piece >> u8(32)
            step += u8(8)
    return low, high


@inline
def _same(data: Array, start: np.uint64, length: np.uint64, stored: Array, place: np.uint64) -> bool:
    difference = step = u8(0)
    while step < length:
        at = min(step, length - u8(8))
        difference |= eight_bytes(data, start + at) ^ eight_bytes(stored, place + at)
        step += u8(8)
    return bool(difference == 0)


@inline
def _prepare(
    data: Array, starts: Array, ends: Array, keys: Array, slots: Array, seed: np.uint64, run: Array
) -> None:
    """Put each token's key and home slot in `run`, and call for the memory that it will need."""
    mask = u8(len(slots) - 1)
    for i in range(len(starts)):
        low, high = _key(data, u8(starts[i]), u8(ends[i]) - u8(starts[i]), seed)
        run[i, 0], run[i, 1], run[i, 2] = low, high, _home(low, high, seed, mask)
        prefetch(slots, np.int64(run[i, 2]))
    for i in range(len(starts)):
        prefetch(keys, 2 * np.int64(slots[run[i, 2]]))


@kernel(f"{_TOKENS}, const u1[::1], const u4[::1], const u8[:, ::1], const i4[::1], i8, u8, i4[::1]")
def find(
    data: Array,
    starts: Array,
    ends: Array,
    stored: Array,
    edges: Array,
    keys: Array,
    slots: Array,
    size: int,
    seed: np.uint64,
    found: Array,
) -> None:
    """A position from `size` on joined after the snapshot was taken, and so counts as a free slot."""
    run, mask = np.empty((_RUN, 3), np.uint64), u8(len(slots) - 1)
    for first in range(0, len(starts), _RUN):
        stop = min(first + _RUN, len(starts))
        _prepare(data, starts[first:stop], ends[first:stop], keys, slots, seed, run)
        for j in range(stop - first):
            i, low, high, at = u8(first + j), run[j, 0], run[j, 1], run[j, 2]
            there = slots[at]
            while 0 <= there < size:
                same = (keys[u8(there), 0] ^ low) | (keys[u8(there), 1] ^ high) == 0
                if same and high >= _LONG:
                    same = _same(data, u8(starts[i]), high ^ _LONG, stored, u8(edges[there]))
                if same:
                    break
                at = at + u8(1) & mask
                there = slots[at]
            found[i] = there if there < size else -1


@kernel(f"{_TOKENS}, u1[::1], u4[::1], u8[:, ::1], i4[::1], i8, u8, i4[::1]")
def intern(
    data: Array,
    starts: Array,
    ends: Array,
    stored: Array,
    edges: Array,
    keys: Array,
    slots: Array,
    size: int,
    seed: np.uint64,
    found: Array,
) -> tuple[int, int]:
    """Stops when an array is full. Returns the number of tokens done and the new size."""
    run, mask = np.empty((_RUN, 3), np.uint64), u8(len(slots) - 1)
    for first in range(0, len(starts), _RUN):
        stop = min(first + _RUN, len(starts))
        _prepare(data, starts[first:stop], ends[first:stop], keys, slots, seed, run)
        for j in range(stop - first):
            i, low, high, at = u8(first + j), run[j, 0], run[j, 1], run[j, 2]
            there = slots[at]
            while there >= 0:
                same = (keys[u8(there), 0] ^ low) | (keys[u8(there), 1] ^ high) == 0
                if same and high >= _LONG:
                    same = _same(data, u8(starts[i]), high ^ _LONG, stored, u8(edges[there]))
                if same:
                    break
                at = at + u8(1) & mask
                there = slots[at]
            if there < 0:
                start, used = u8(starts[i]), u8(edges[size])
                length = u8(ends[i]) - start
                if size == len(keys) or used + length + u8(32) > u8(len(stored)):
                    return first + j, size
                for k in range(length):
                    stored[used + k] = data[start + k]
                edges[size + 1], keys[size, 0], keys[size, 1] = used + length, low, high
                slots[at] = there = size
                size += 1
            found[i] = there
    return len(starts), size


@kernel("const u1[::1], const u4[::1], u8[:, ::1], i4[::1], i8, u8")
def index(stored: Array, edges: Array, keys: Array, slots: Array, size: int, seed: np.uint64) -> None:
    run, mask = np.empty((_RUN, 3), np.uint64), u8(len(slots) - 1)
    for first in range(0, size, _RUN):
        stop = min(first + _RUN, size)
        _prepare(stored, edges[first:stop], edges[first + 1 : stop + 1], keys, slots, seed, run)
        for j in range(stop - first):
            at = run[j, 2]
            while slots[at] >= 0:
                at = at + u8(1) & mask
            slots[at], keys[first + j, 0], keys[first + j, 1] = first + j, run[j, 0], run[j, 1]


@kernel(
    "const u1[::1], i8, i8, b1, const u1[::1], const u4[::1], const u8[:, ::1], const i4[::1], i8, u8, "
    "const f8[:, ::1], f8[::1]"
)
def add_line(
    line: Array,
    low: int,
    high: int,
    characters: bool,
    stored: Array,
    edges: Array,
    keys: Array,
    slots: Array,
    size: int,
    seed: np.uint64,
    table: Array,
    scores: Array,
) -> int:
    """Cut one line into n-grams, look each up and add its weights, as `Lexicon.line_adder` describes."""
    # An item is a character or a word. Of words, the first and the last are the line's empty edges.
    places, count = np.empty(len(line) + 2, np.int64), 0
    places[0], end = -1, len(line) - PADDING
    for i in range(end):
        places[count + 1] = i
        count += (line[i] & 0xC0 != 0x80) if characters else line[i] == 32
    places[count + 1], gap = end, 1 - characters
    edge = not characters and low == 2
    seen, sums = np.zeros(_SEEN, np.int32), np.zeros(len(scores))
    mask, length = u8(len(slots) - 1), 0
    for first in range(1 - edge, count + 1):
        for last in range(first + low, min(first + high, count + characters + edge) + 1):
            start = u8(places[first] + gap)
            key, key_end = _key(line, start, u8(places[last]) - start, seed)
            at = _home(key, key_end, seed, mask)
            there = slots[at]
            while 0 <= there < size:
                same = (keys[u8(there), 0] ^ key) | (keys[u8(there), 1] ^ key_end) == 0
                if same and key_end >= _LONG:
                    same = _same(line, start, key_end ^ _LONG, stored, u8(edges[there]))
                if same:
                    break
                at = at + u8(1) & mask
                there = slots[at]
            if 0 <= there < size:
                at &= u8(_SEEN - 1)
                while seen[at] != 0 and seen[at] != there + 1:
                    at = at + u8(1) & u8(_SEEN - 1)
                if seen[at] != 0:
                    continue
                seen[at] = there + 1
                for c in range(len(sums)):
                    sums[c] += table[u8(there), c]
            length += 1
    scale = 1 / np.sqrt(max(length, 1))
    for c in range(len(sums)):
        scores[c] += scale * sums[c]
    return length
