"""Loops over documents held as lists of token positions. See `kernels/bags.py`."""

import numpy as np

from naively.arrays import Array
from naively.kernels.compiled.jit import kernel
from naively.kernels.compiled.lanes import WIDTH, add_into, load, load_first, prefetch, splat, store
from naively.kernels.constants import CLASS_BITS

u8 = np.uint64
TOKENS_AHEAD = 12
_BAGS = "const i8[::1], const i4[::1]"


@kernel(f"{_BAGS}, i8[::1], i4[::1]")
def distinct(rows: Array, tokens: Array, new_rows: Array, new_tokens: Array) -> int:
    """A roomy hash set for one document at a time stays in the nearest cache and seldom collides."""
    longest = 0
    for row in range(len(rows) - 1):
        longest = max(longest, rows[row + 1] - rows[row])
    room = 64
    while room < min(16 * longest, max(1 << 16, 2 * longest)):
        room *= 2
    seen = np.empty(room, np.int32)
    size = u8(0)
    new_rows[0] = 0
    for row in range(len(rows) - 1):
        used = 64
        while used < min(16 * (rows[row + 1] - rows[row]), room):
            used *= 2
        for j in range(used):
            seen[j] = -1
        mask = u8(used - 1)
        for i in range(u8(rows[row]), u8(rows[row + 1])):
            token = tokens[i]
            at = u8(token) * u8(0x9E3779B97F4A7C15) >> u8(32) & mask
            while min(np.uint32(seen[at] + 1), np.uint32(seen[at] ^ token)) != 0:
                at = at + u8(1) & mask
            new_tokens[size] = token
            size += u8((seen[at] != token) | (token < 0))
            seen[at] = token
        new_rows[row + 1] = size
    return int(np.int64(size))


@kernel("const i4[::1], const i4[::1], i4[::1]")
def rename(tokens: Array, names: Array, out: Array) -> None:
    for i in range(len(tokens)):
        out[i] = names[np.uint32(tokens[i])]


@kernel(f"{_BAGS}, const i8[::1], const i4[::1], const f8[::1], i8, i8[::1], f8[::1]")
def count_cells(
    rows: Array,
    tokens: Array,
    order: Array,
    codes: Array,
    weights: Array,
    size: int,
    keys: Array,
    counts: Array,
) -> int:
    """Documents come class by class, so a token's latest cell is the right one or none is."""
    latest = np.full(size, -1, np.int32)
    found, first, code = 0, 0, -1
    for row in order:
        if codes[row] != code:
            first, code = found, codes[row]
        weight = weights[row]
        if weight == 0:
            continue
        for i in range(u8(rows[row]), u8(rows[row + 1])):
            token = np.uint32(tokens[i])
            if tokens[i] < 0:
                continue
            if latest[token] < first:
                latest[token], keys[found], counts[found] = (
                    found,
                    np.int64(token) << CLASS_BITS | code,
                    weight,
                )
                found += 1
            else:
                counts[np.uint32(latest[token])] += weight
    return found


@kernel(f"{_BAGS}, const i4[::1], const f8[::1], f8[:, ::1]")
def count_dense(rows: Array, tokens: Array, codes: Array, weights: Array, table: Array) -> None:
    """Add each token's weight to `table[class, token]`."""
    for row in range(len(codes)):
        code, weight = np.uint32(codes[row]), weights[row]
        for i in range(u8(rows[row]), u8(rows[row + 1])):
            if tokens[i] >= 0:
                table[code, np.uint32(tokens[i])] += weight


@kernel("const i8[::1], const f8[::1], i8, i8[::1], f8[::1]")
def sort_by_token(keys: Array, counts: Array, size: int, new_keys: Array, new_counts: Array) -> None:
    """A stable counting sort, which leaves each token's classes in order."""
    places = np.zeros(size + 1, np.uint32)
    for key in keys:
        places[u8(key >> CLASS_BITS) + u8(1)] += 1
    for token in range(size):
        places[token + 1] += places[token]
    for i in range(len(keys)):
        place = places[u8(keys[i] >> CLASS_BITS)]
        places[u8(keys[i] >> CLASS_BITS)] += 1
        new_keys[place], new_counts[place] = keys[i], counts[i]


@kernel(f"{_BAGS}, const f8[::1], const T[:, ::1], f8[:, ::1]")
def add_dense(rows: Array, tokens: Array, scales: Array, table: Array, scores: Array) -> None:
    """Sums stay in registers: two classes at a time if there are few, and otherwise four vectors of them."""
    classes = table.shape[1]
    for row in range(len(rows) - 1):
        if classes < WIDTH:
            for c in range(0, classes, 2):
                d, one, other = min(c + 1, classes - 1), 0.0, 0.0
                for i in range(u8(rows[row]), u8(rows[row + 1])):
                    if tokens[i] >= 0:
                        one += table[np.uint32(tokens[i]), u8(c)]
                        other += table[np.uint32(tokens[i]), u8(d)]
                scores[row, c] += scales[row] * one
                scores[row, d] += scales[row] * other if d > c else 0
            continue
        for c in range(0, classes, 4 * WIDTH):
            first = second = third = fourth = splat(0.0)
            for i in range(u8(rows[row]), u8(rows[row + 1])):
                soon = tokens[min(i + u8(TOKENS_AHEAD), u8(len(tokens) - 1))] * classes + c
                for ahead in range(0, 4 * WIDTH + 1, WIDTH):
                    prefetch(table, soon + ahead)
                if tokens[i] >= 0:
                    at, left = tokens[i] * classes + c, classes - c
                    first += load_first(table, at, left)
                    second += load_first(table, at + WIDTH, left - WIDTH)
                    third += load_first(table, at + 2 * WIDTH, left - 2 * WIDTH)
                    fourth += load_first(table, at + 3 * WIDTH, left - 3 * WIDTH)
            for k, total in enumerate((first, second, third, fourth)):
                add_into(
                    scores, row * classes + c + k * WIDTH, splat(scales[row]) * total, classes - c - k * WIDTH
                )


@kernel(
    f"{_BAGS}, const f8[::1], const f8[:, ::1], const f8[:, ::1], const i8[::1], const i4[::1], "
    "const f8[::1], f8[:, ::1]"
)
def add_sparse(
    rows: Array,
    tokens: Array,
    scales: Array,
    by_token: Array,
    by_class: Array,
    starts: Array,
    classes: Array,
    values: Array,
    scores: Array,
) -> None:
    factors = np.empty(len(by_class))
    for row in range(len(rows) - 1):
        scale = scales[row]
        for k in range(len(factors)):
            factors[k] = 0
        for i in range(u8(rows[row]), u8(rows[row + 1])):
            token = tokens[i]
            if token >= 0:
                for k in range(len(factors)):
                    factors[k] += by_token[token, k]
                for cell in range(u8(starts[token]), u8(starts[token + 1])):
                    scores[row, np.uint32(classes[cell])] += scale * values[cell]
        for k in range(len(factors)):
            factor = scale * factors[k]
            for c in range(scores.shape[1]):
                scores[row, c] += factor * by_class[k, c]


@kernel(f"{_BAGS}, const f8[::1], const i8[::1], const i4[::1], const f4[:, ::1], f8[:, :, ::1]")
def add_terms(
    rows: Array, tokens: Array, scales: Array, starts: Array, classes: Array, values: Array, sums: Array
) -> None:
    """The last axis of `values` and of `sums` is one vector wide."""
    for row in range(len(rows) - 1):
        scale, first = splat(scales[row]), row * sums.shape[1]
        for i in range(rows[row], rows[row + 1]):
            if i + TOKENS_AHEAD < len(tokens) and tokens[i + TOKENS_AHEAD] >= 0:
                prefetch(values, WIDTH * starts[tokens[i + TOKENS_AHEAD]])
            token = tokens[i]
            if token >= 0:
                for cell in range(starts[token], starts[token + 1]):
                    at = WIDTH * (first + classes[u8(cell)])
                    store(sums, at, load(sums, at) + scale * load_first(values, WIDTH * cell, WIDTH))
