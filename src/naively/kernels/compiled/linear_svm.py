"""Dual coordinate descent. See `kernels/linear_svm.py`. `state[token]` holds weights, then variances."""

import numpy as np

from naively.arrays import Array
from naively.kernels.compiled.jit import inline, kernel
from naively.kernels.compiled.lanes import WIDTH, load, splat, store
from naively.kernels.linear_svm import INTERCEPT_VARIANCE

u8 = np.uint64
_ROWS = "const i8[:, ::1], const i4[::1], const f4[:, ::1], const i4[::1], const f4[::1], const i8[::1]"


@kernel("const i8[::1], const i4[::1], const i4[::1], const i8[:], i8[:], i4[::1]")
def append(rows: Array, tokens: Array, numbers: Array, starts: Array, ends: Array, out: Array) -> None:
    for row in range(len(rows) - 1):
        at = u8(starts[row])
        for i in range(u8(rows[row]), u8(rows[row + 1])):
            out[at] = number = numbers[tokens[i]]
            at += u8(number >= 0)
        ends[row] = at


@inline
def _step(own: bool, score: float, reach: float, slack: float, intercept: float, dual: float) -> float:
    """How far one score's weights must move for a row's dual variable to reach its best value."""
    sign = 1.0 if own else -1.0
    shortfall = 1 - sign * (score + intercept) - slack * dual
    return sign * max(shortfall / (reach + INTERCEPT_VARIANCE + slack), -dual)


@kernel(f"{_ROWS}, f4[:, :, ::1], f4[::1], f4[:, ::1]")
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
            step = _step(codes[row] == c, score, reach, slack[row], intercepts[c], duals[row, c])
            intercepts[c] += INTERCEPT_VARIANCE * step
            duals[row, c] += step if codes[row] == c else -step
            for view in range(scales.shape[1] if step != 0 else 0):
                move = np.float32(step * scales[row, view])
                for i in range(u8(edges[row, view]), u8(edges[row, view + 1])):
                    state[np.uint32(tokens[i]), 0, c] += move * state[np.uint32(tokens[i]), 1, c]


@kernel(f"{_ROWS}, f8[:, :, ::1], f4[::1], f4[:, ::1]")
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
    """The last axis of `state` is padded to whole vectors."""
    padded = state.shape[2]
    scores, reaches, steps = np.empty(WIDTH), np.empty(WIDTH), np.zeros(WIDTH)
    for row in visits:
        for first in range(0, len(intercepts), WIDTH):
            score = reach = splat(0.0)
            for view in range(scales.shape[1]):
                weight = variance = splat(0.0)
                for i in range(u8(edges[row, view]), u8(edges[row, view + 1])):
                    at = 2 * padded * tokens[i] + first
                    weight, variance = weight + load(state, at), variance + load(state, at + padded)
                scale = splat(np.float64(scales[row, view]))
                score, reach = score + scale * weight, reach + scale * scale * variance
            store(scores, 0, score)
            store(reaches, 0, reach)
            moves = False
            for lane in range(min(WIDTH, len(intercepts) - first)):
                c = first + lane
                steps[lane] = _step(
                    codes[row] == c, scores[lane], reaches[lane], slack[row], intercepts[c], duals[row, c]
                )
                intercepts[c] += INTERCEPT_VARIANCE * steps[lane]
                duals[row, c] += steps[lane] if codes[row] == c else -steps[lane]
                moves |= steps[lane] != 0
            for view in range(scales.shape[1] if moves else 0):
                move = splat(np.float64(scales[row, view])) * load(steps, 0)
                for i in range(u8(edges[row, view]), u8(edges[row, view + 1])):
                    at = 2 * padded * tokens[i] + first
                    store(state, at, load(state, at) + move * load(state, at + padded))
