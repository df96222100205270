"""Dual coordinate descent. See `kernels/linear_svm.py`.

A first run waits for these to compile, so they call no helper, `min` or allocation: Numba compiles each apart.
Rows come in a random order, so the next ones are fetched ahead.
"""

import numpy as np

from naively.arrays import Array
from naively.kernels.compiled.jit import kernel
from naively.kernels.compiled.lanes import any_positive, greater, load, prefetch, splat, store
from naively.kernels.constants import INTERCEPT_VARIANCE, VECTOR

u8 = np.uint64
_DESCEND = (
    "const i8[:, ::1], const i4[::1], const f4[:, ::1], const f4[:, ::1], const f4[::1], const i8[::1], "
    "const f4[:, ::1], f4[:, ::1], f4[::1], f4[:, ::1], f4[:, ::1]"
)


@kernel("const i8[::1], const i4[::1], const i4[::1], const i8[:], i8[:], i4[::1]")
def append(rows: Array, tokens: Array, numbers: Array, starts: Array, ends: Array, out: Array) -> None:
    for row in range(len(rows) - 1):
        at = u8(starts[row])
        for i in range(u8(rows[row]), u8(rows[row + 1])):
            out[at] = number = numbers[tokens[i]]
            at += u8(number >= 0)
        ends[row] = at


@kernel(_DESCEND)
def descend_narrow(
    edges: Array,
    tokens: Array,
    scales: Array,
    signs: Array,
    slack: Array,
    visits: Array,
    variances: Array,
    weights: Array,
    intercepts: Array,
    duals: Array,
    reaches: Array,
) -> None:
    for turn in range(len(visits)):
        row, soon = visits[turn], visits[(turn + 1) % len(visits)]
        for i in range(edges[soon, 0], edges[soon, -1], VECTOR):
            prefetch(tokens, i)
        for c in range(len(intercepts)):
            score, reach = np.float64(intercepts[c]), INTERCEPT_VARIANCE + slack[row]
            for view in range(scales.shape[1]):
                weight = variance = np.float32(0)
                for i in range(u8(edges[row, view]), u8(edges[row, view + 1])):
                    weight += weights[np.uint32(tokens[i]), c]
                    variance += variances[np.uint32(tokens[i]), c]
                score += scales[row, view] * weight
                reach += scales[row, view] * scales[row, view] * variance
            sign, dual = signs[row, c], duals[row, c]
            step = (1 - sign * score - slack[row] * dual) / reach
            step = step if step > -dual else -dual
            duals[row, c] += step
            intercepts[c] += INTERCEPT_VARIANCE * step * sign
            for view in range(scales.shape[1] if step != 0 else 0):
                move = np.float32(step * sign * scales[row, view])
                for i in range(u8(edges[row, view]), u8(edges[row, view + 1])):
                    weights[np.uint32(tokens[i]), c] += move * variances[np.uint32(tokens[i]), c]


@kernel(_DESCEND)
def descend_wide(
    edges: Array,
    tokens: Array,
    scales: Array,
    signs: Array,
    slack: Array,
    visits: Array,
    variances: Array,
    weights: Array,
    intercepts: Array,
    duals: Array,
    reaches: Array,
) -> None:
    """For one vector of scores. One whose signs are 0 is left alone."""
    zero, freedom = splat(np.float32(0)), splat(np.float32(INTERCEPT_VARIANCE))
    for turn in range(len(visits)):
        row, soon, later = visits[turn], visits[(turn + 1) % len(visits)], visits[(turn + 2) % len(visits)]
        for i in range(edges[soon, 0], edges[soon, -1], VECTOR):
            prefetch(tokens, i)
        prefetch(edges, later * edges.shape[1])
        prefetch(scales, later * scales.shape[1])
        prefetch(signs, later * VECTOR)
        prefetch(duals, later * VECTOR)
        prefetch(reaches, later * VECTOR)
        score = load(intercepts, 0)
        for view in range(scales.shape[1]):
            total = zero
            for i in range(edges[row, view], edges[row, view + 1]):
                total += load(weights, VECTOR * tokens[u8(i)])
            score += total * splat(scales[row, view])
        sign, dual, give = load(signs, VECTOR * row), load(duals, VECTOR * row), splat(slack[row])
        shortfall = sign * (sign - score) - give * dual
        if not any_positive(greater(shortfall, dual)):
            continue
        if reaches[row, 0] == 0:
            reach = freedom + give
            for view in range(scales.shape[1]):
                total = zero
                for i in range(edges[row, view], edges[row, view + 1]):
                    total += load(variances, VECTOR * tokens[u8(i)])
                reach += total * splat(scales[row, view] * scales[row, view])
            store(reaches, VECTOR * row, reach)
        step = greater(shortfall / load(reaches, VECTOR * row), zero - dual)
        store(duals, VECTOR * row, dual + step)
        store(intercepts, 0, load(intercepts, 0) + freedom * step * sign)
        for view in range(scales.shape[1]):
            move = step * sign * splat(scales[row, view])
            for i in range(edges[row, view], edges[row, view + 1]):
                at = VECTOR * tokens[u8(i)]
                store(weights, at, load(weights, at) + move * load(variances, at))
