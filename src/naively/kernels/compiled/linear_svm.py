"""Dual coordinate descent. See `kernels/linear_svm.py`."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from naively.arrays import Array
from naively.kernels.compiled.jit import inline, kernel
from naively.kernels.compiled.lanes import prefetch
from naively.kernels.constants import INTERCEPT_VARIANCE, VECTOR

u8 = np.uint64
_DESCEND = (
    "const i8[:, ::1], const i4[::1], const f4[:, ::1], const b1[:, ::1], const f4[::1], const i8[::1], "
    "const f4[:, ::1], f4[:, ::1], f4[::1], f4[:, ::1]"
)


def _define_add_product(_: Any, out: Any, i: Any, a: Any, j: Any, b: Any, k: Any) -> Any:
    """`out[i:] += a[j:] * b[k:]` for one vector of float32, with the arrays taken as flat."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        vector = ir.VectorType(ir.FloatType(), VECTOR)
        arrays = (context.make_array(signature.args[n])(context, builder, arguments[n]) for n in (0, 2, 4))
        places = [
            builder.bitcast(builder.gep(array.data, [start]), vector.as_pointer())
            for array, start in zip(arrays, arguments[1::2], strict=True)
        ]
        total, left, right = (builder.load(place, align=4, typ=vector) for place in places)
        builder.store(builder.fadd(total, builder.fmul(left, right)), places[0], align=4)

    return types.void(out, types.int64, a, types.int64, b, types.int64), generate


_add_product = intrinsic(_define_add_product)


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


@kernel(_DESCEND)
def descend_narrow(
    edges: Array,
    tokens: Array,
    scales: Array,
    wanted: Array,
    slack: Array,
    visits: Array,
    variances: Array,
    weights: Array,
    intercepts: Array,
    duals: Array,
) -> None:
    for row in visits:
        for c in range(len(intercepts)):
            score = reach = 0.0
            for view in range(scales.shape[1]):
                weight = variance = np.float32(0)
                for i in range(u8(edges[row, view]), u8(edges[row, view + 1])):
                    weight += weights[np.uint32(tokens[i]), c]
                    variance += variances[np.uint32(tokens[i]), c]
                score += scales[row, view] * weight
                reach += scales[row, view] ** 2 * variance
            step = _step(wanted[row, c], score, reach, slack[row], intercepts[c], duals[row, c])
            intercepts[c] += INTERCEPT_VARIANCE * step
            duals[row, c] += step if wanted[row, c] else -step
            for view in range(scales.shape[1] if step != 0 else 0):
                move = np.float32(step * scales[row, view])
                for i in range(u8(edges[row, view]), u8(edges[row, view + 1])):
                    weights[np.uint32(tokens[i]), c] += move * variances[np.uint32(tokens[i]), c]


@kernel(_DESCEND)
def descend_wide(
    edges: Array,
    tokens: Array,
    scales: Array,
    wanted: Array,
    slack: Array,
    visits: Array,
    variances: Array,
    weights: Array,
    intercepts: Array,
    duals: Array,
) -> None:
    """Rows of `variances` and `weights` are whole vectors. A row's reach is summed at its first visit."""
    padded, last = weights.shape[1], u8(len(tokens) - 1)
    reaches, visited = np.zeros((len(wanted), padded), np.float32), np.zeros(len(wanted), np.bool_)
    scores, steps = np.zeros(padded, np.float32), np.zeros(padded, np.float32)
    factor, moving = np.zeros(2 * VECTOR, np.float32), np.zeros(padded, np.bool_)
    for row in visits:
        for c in range(padded):
            scores[c], moving[c] = 0, False
        for view in range(scales.shape[1]):
            for lane in range(VECTOR):
                factor[lane], factor[VECTOR + lane] = scales[row, view], scales[row, view] ** 2
            for i in range(u8(edges[row, view]), u8(edges[row, view + 1])):
                at, ahead = padded * tokens[i], padded * tokens[min(i + u8(8), last)]
                for first in range(0, padded, VECTOR):
                    prefetch(weights, ahead + first)
                    _add_product(scores, first, weights, at + first, factor, 0)
                    if not visited[row]:
                        prefetch(variances, ahead + first)
                        _add_product(reaches, padded * row + first, variances, at + first, factor, VECTOR)
        visited[row] = True
        for c in range(len(intercepts)):
            step = _step(wanted[row, c], scores[c], reaches[row, c], slack[row], intercepts[c], duals[row, c])
            intercepts[c] += INTERCEPT_VARIANCE * step
            duals[row, c] += step if wanted[row, c] else -step
            steps[c] = step
            moving[c // VECTOR] |= step != 0
        for first in range(0, padded, VECTOR):
            for view in range(scales.shape[1] if moving[first // VECTOR] else 0):
                for lane in range(VECTOR):
                    factor[lane] = steps[first + lane] * scales[row, view]
                for i in range(u8(edges[row, view]), u8(edges[row, view + 1])):
                    at = padded * tokens[i] + first
                    _add_product(weights, at, variances, at, factor, 0)
