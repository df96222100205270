"""Dual coordinate descent. See `kernels/linear_svm.py`."""

from typing import Any

import numpy as np

from naively.arrays import Array
from naively.kernels.compiled.jit import inline, kernel
from naively.kernels.compiled.lanes import load, prefetch, splat, store
from naively.kernels.constants import INTERCEPT_VARIANCE, VECTOR

u8 = np.uint64
_DESCEND = (
    "const i8[:, ::1], const i4[::1], const f4[:, ::1], const b1[:, ::1], const f4[::1], const i8[::1], "
    "const f4[:, ::1], f4[:, ::1], f4[::1], f4[:, ::1]"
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
def _step(own: bool, score: float, reach: float, slack: float, intercept: float, dual: float) -> float:
    """How far one score's weights must move for a row's dual variable to reach its best value."""
    sign = 1.0 if own else -1.0
    shortfall = 1 - sign * (score + intercept) - slack * dual
    return sign * max(shortfall / (reach + INTERCEPT_VARIANCE + slack), -dual)


@inline
def _prefetch_line(table: Array, row: int) -> None:
    prefetch(table, row * table.shape[1])
    prefetch(table, (row + 1) * table.shape[1] - 1)


@inline
def _look_ahead(
    edges: Array, tokens: Array, scales: Array, wanted: Array, duals: Array, visits: Array, turn: int
) -> None:
    """Rows come in a random order, and waiting for each one's memory would take half of the time."""
    soon, later = visits[min(turn + 1, len(visits) - 1)], visits[min(turn + 2, len(visits) - 1)]
    for i in range(edges[soon, 0], edges[soon, -1], VECTOR):
        prefetch(tokens, i)
    _prefetch_line(edges, later)
    _prefetch_line(scales, later)
    _prefetch_line(wanted, later)
    _prefetch_line(duals, later)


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
    for turn, row in enumerate(visits):
        _look_ahead(edges, tokens, scales, wanted, duals, visits, turn)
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


@inline
def _summed(table: Array, edges: Array, tokens: Array, scales: Array, row: int, power: int) -> Any:
    """The sum of a row's lines of `table`, each times this power of its feature."""
    total = splat(np.float32(0))
    for view in range(scales.shape[1]):
        part = splat(np.float32(0))
        for i in range(u8(edges[row, view]), u8(edges[row, view + 1])):
            part += load(table, VECTOR * tokens[i])
        total += part * splat(np.float32(scales[row, view] ** power))
    return total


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
    """For at most `VECTOR` scores. Each row of `variances` and `weights` is one whole vector."""
    sums, steps = np.empty(VECTOR, np.float32), np.zeros(VECTOR, np.float32)
    reaches, visited = np.empty((len(wanted), VECTOR), np.float32), np.zeros(len(wanted), np.bool_)
    for turn, row in enumerate(visits):
        _look_ahead(edges, tokens, scales, wanted, duals, visits, turn)
        _prefetch_line(reaches, visits[min(turn + 2, len(visits) - 1)])
        store(sums, 0, _summed(weights, edges, tokens, scales, row, 1))
        moving = False
        for c in range(len(intercepts)):
            moving |= (duals[row, c] > 0) | ((sums[c] + intercepts[c]) * (1 if wanted[row, c] else -1) < 1)
        if not moving:
            continue
        if not visited[row]:
            store(reaches, VECTOR * row, _summed(variances, edges, tokens, scales, row, 2))
        visited[row] = True
        for c in range(len(intercepts)):
            step = _step(wanted[row, c], sums[c], reaches[row, c], slack[row], intercepts[c], duals[row, c])
            intercepts[c] += INTERCEPT_VARIANCE * step
            duals[row, c] += step if wanted[row, c] else -step
            steps[c] = step
        for view in range(scales.shape[1]):
            move = load(steps, 0) * splat(scales[row, view])
            for i in range(u8(edges[row, view]), u8(edges[row, view + 1])):
                at = VECTOR * tokens[i]
                store(weights, at, load(weights, at) + move * load(variances, at))
