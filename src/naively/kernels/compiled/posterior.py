"""Softmax and argmax of scores. See `kernels.posterior`."""

import numpy as np

from naively.arrays import Floats, Ints
from naively.kernels.compiled.jit import kernel


@kernel("const f8[:, ::1], const f8[::1], i4[::1]")
def best(scores: Floats, base: Floats, out: Ints) -> None:
    fallback = int(np.argmax(base))
    for i in range(len(scores)):
        top, winner = -np.inf, fallback
        for c in range(len(base)):
            score = scores[i, c] + base[c]
            winner = c if score > top else winner
            top = score if score > top else top
        out[i] = winner


@kernel("f8[:, ::1], const f8[::1]")
def subtract_max(scores: Floats, base: Floats) -> None:
    for i in range(len(scores)):
        top = -np.inf
        for c in range(len(base)):
            score = scores[i, c] + base[c]
            top = score if score > top else top
        if abs(top) < np.inf:
            for c in range(len(base)):
                score = scores[i, c] + base[c] - top
                scores[i, c] = score if score > -np.inf else -np.inf
        else:
            for c in range(len(base)):
                infinite = 0.0 if scores[i, c] + base[c] == np.inf else -np.inf
                scores[i, c] = infinite if top > 0 else base[c] - base.max()


@kernel("f8[:, ::1]", reorder=True)
def normalise(odds: Floats) -> None:
    for i in range(len(odds)):
        total = 0.0
        for c in range(odds.shape[1]):
            total += odds[i, c]
        for c in range(odds.shape[1]):
            odds[i, c] /= total
