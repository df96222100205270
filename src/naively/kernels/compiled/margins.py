"""Dual coordinate descent. See `kernels/margins.py`. `state[token]` holds weights, then variances."""

import numpy as np

from naively.arrays import Array
from naively.kernels.compiled.jit import inline, kernel
from naively.kernels.margins import INTERCEPT_VARIANCE

u8 = np.uint64
_DESCEND = (
    "const i8[:, ::1], const i4[::1], const f4[:, ::1], const i4[::1], const f4[::1], const i8[::1], "
    "f4[:, :, ::1], f4[::1], f4[:, ::1]"
)


@kernel("const i8[::1], const i4[::1], const i4[::1], const i8[:], i8[:], i4[::1]")
def append(rows: Array, tokens: Array, numbers: Array, starts: Array, ends: Array, out: Array) -> None:
    for row in range(len(rows) - 1):
        at = u8(starts[row])
        for i in range(u8(rows[row]), u8(rows[row + 1])):
            out[at] = number = numbers[tokens[i]]
            at += u8(number >= 0)
        ends[row] = at


@inline
def _step(
    row: int, c: int, score: float, reach: float, codes: Array, slack: Array, intercepts: Array, duals: Array
) -> np.float32:
    """Move one dual variable to its best value, and return how far its weights must follow."""
    sign = 1.0 if codes[row] == c else -1.0
    shortfall = 1 - sign * (score + intercepts[c]) - slack[row] * duals[row, c]
    change = max(shortfall / (reach + INTERCEPT_VARIANCE + slack[row]), -duals[row, c])
    duals[row, c] += change
    intercepts[c] += INTERCEPT_VARIANCE * change * sign
    return np.float32(change * sign)


@kernel(_DESCEND, reorder=True)
def descend_narrow(
    edges: Array,
    tokens: Array,
    scales: Array,
    codes: Array,
    slack: Array,
    visits: Array,
    state: Array,
    intercepts: Array,
    duals: Array,
) -> None:
    for row in visits:
        for c in range(len(intercepts)):
            score = reach = 0.0
            for view in range(scales.shape[1]):
                weight = variance = np.float32(0)
                for i in range(u8(edges[row, view]), u8(edges[row, view + 1])):
                    weight += state[np.uint32(tokens[i]), 0, c]
                    variance += state[np.uint32(tokens[i]), 1, c]
                score += scales[row, view] * weight
                reach += scales[row, view] ** 2 * variance
            step = _step(row, c, score, reach, codes, slack, intercepts, duals)
            for view in range(scales.shape[1] if step != 0 else 0):
                move = step * scales[row, view]
                for i in range(u8(edges[row, view]), u8(edges[row, view + 1])):
                    state[np.uint32(tokens[i]), 0, c] += move * state[np.uint32(tokens[i]), 1, c]


@kernel(_DESCEND, reorder=True)
def descend_wide(
    edges: Array,
    tokens: Array,
    scales: Array,
    codes: Array,
    slack: Array,
    visits: Array,
    state: Array,
    intercepts: Array,
    duals: Array,
) -> None:
    width = len(intercepts)
    scores, reaches, steps = (
        np.empty(width, np.float32),
        np.empty(width, np.float32),
        np.empty(width, np.float32),
    )
    for row in visits:
        for c in range(width):
            scores[c] = reaches[c] = 0
        for view in range(scales.shape[1]):
            scale = scales[row, view]
            for i in range(u8(edges[row, view]), u8(edges[row, view + 1])):
                token = np.uint32(tokens[i])
                for c in range(width):
                    scores[c] += scale * state[token, 0, c]
                    reaches[c] += scale * scale * state[token, 1, c]
        for c in range(width):
            steps[c] = _step(row, c, scores[c], reaches[c], codes, slack, intercepts, duals)
        for view in range(scales.shape[1]):
            scale = scales[row, view]
            for i in range(u8(edges[row, view]), u8(edges[row, view + 1])):
                token = np.uint32(tokens[i])
                for c in range(width):
                    state[token, 0, c] += scale * steps[c] * state[token, 1, c]
