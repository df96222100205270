"""Move values between rows and the table cells that they fall in, many tables at once.

`cells[table, row]` is an int32 place among the cells of all the tables together. Values are float32.

Tuning makes choices on these sums, so each adds in one order, and comes out the same in both forms and
on any number of threads.
"""

from functools import partial

import numpy as np

from naively.arrays import Array, Ints, aligned_zeros
from naively.kernels.constants import VECTOR
from naively.kernels.dispatch import compiled_pays
from naively.kernels.threads import each, shares, spans

ADDITIONS_PER_THREAD = 400_000
"""About a millisecond of work, which is what waking a thread can take on a virtual machine."""
BLOCK_CELLS = 1 << 22


def lanes_for(classes: int, visits: int, size: int) -> int:
    """How many classes to work on at once, if `size` cells are visited so many times: one, or all in whole vectors.

    A vector takes as long as two classes apart, and its padding costs time in every cell.
    """
    return -(-classes // VECTOR) * VECTOR if (classes - 2) * visits > (-classes % VECTOR) * size else 1


def in_lanes(values: Array, lanes: int) -> Array:
    """Values of shape (classes, n) as (classes, n, 1), or as (1, n, lanes) padded with zeros."""
    if lanes == 1:
        return np.ascontiguousarray(values)[:, :, None]
    padded = aligned_zeros((1, values.shape[1], lanes), np.float32)
    padded[0, :, : len(values)] = values.T
    return padded


def by_class(laned: Array, classes: int) -> Array:
    """The reverse of `in_lanes`."""
    return laned.swapaxes(1, 2).reshape(-1, laned.shape[1])[:classes]


def gather(cells: Ints, table: Array, out: Array) -> None:
    """Add to `out[class, row]` the sum of `table`, which is `in_lanes`, over the row's cells."""
    if compiled_pays("cells", cells.size * (2 + len(out)) * 2e-9):
        from naively.kernels.compiled import cells as compiled

        kernel = compiled.gather if table.shape[2] == 1 else compiled.gather_vectors
        parts = _shares(cells.shape[1], len(cells), len(out))
        each(lambda rows: kernel(cells, rows.start, rows.stop, table, out), parts)
        return
    sums = np.zeros((len(table), cells.shape[1], table.shape[2]), np.float32)
    for line in cells:
        sums += table.take(line, 1)
    out += by_class(sums, len(out))


def scatter(cells: Ints, values: Array, size: int, lanes: int) -> Array:
    """For each of `size` cells, `in_lanes`, the sum of `values[class, row]` over the rows in it."""
    if compiled_pays("cells", len(cells) * values.size * 4e-9):
        from naively.kernels.compiled import cells as compiled

        laned, parts = in_lanes(values, lanes), _shares(len(cells), cells.shape[1], len(values))
        kernel = compiled.scatter if lanes == 1 else compiled.scatter_vectors
        out = aligned_zeros((len(laned), size, lanes), np.float32)
        each(lambda tables: kernel(cells[tables], laned, out), parts)
        return out
    rows = np.flatnonzero(values.any(0))
    places, sums = cells.take(rows, 1).ravel().astype(np.intp), np.zeros((len(values), size), np.float32)
    for line, total in zip(values.take(rows, 1), sums, strict=True):
        np.add.at(total, places, np.tile(line, len(cells)))
    return in_lanes(sums, lanes)


def _shares(lines: int, cells_a_line: int, classes: int) -> list[slice]:
    return shares(lines, 1 + ADDITIONS_PER_THREAD // max(1, cells_a_line * -(-classes // VECTOR)))


def joint_gains(left: Ints, right: Ints | None, errors: Array, variances: Array, damping: float) -> Array:
    """How much of the errors each joint table explains, and that figure's variance by chance: (2, left, right).

    `left[column, row]` and `right[column, row]` are int32 codes. A cell and class whose errors sum to G and
    whose variances sum to V gains (G² - V) / (V + damping). Without `right`, `left` is tried against itself,
    the diagonal holds each column alone, and nothing below it is filled.
    """
    alone, right = right is None, left if right is None else right
    sizes = left.max(1, initial=0).astype(np.int64) + 1, right.max(1, initial=0).astype(np.int64) + 1
    if compiled_pays("cells", int(sizes[0].sum() * sizes[1].sum()) * (errors.size + 200) * 1.5e-10):
        from naively.kernels.compiled import cells as compiled

        out = np.zeros((2, len(left), len(right)))
        by_row = np.ascontiguousarray(np.concatenate([errors, variances]).T, np.float32)
        turns = len(_shares(len(left), right.size, 4 * len(errors)))
        work = partial(compiled.joint_gains, left, right, *sizes, by_row, damping, +alone, out)
        each(lambda turn: work(turn, turns), range(turns))
        return out.astype(np.float32)
    starts = [np.cumsum(part) - part for part in sizes]
    out = np.zeros((2, sizes[0].sum(), sizes[1].sum()))
    for error, variance in zip(errors, variances, strict=True):
        total, spread = np.zeros_like(out)
        for rows in spans(len(error), BLOCK_CELLS // max(out.shape)):
            first, second = (np.zeros((slots, rows.stop - rows.start)) for slots in out.shape[1:])
            np.put_along_axis(first, left[:, rows] + starts[0][:, None], 1, 0)
            np.put_along_axis(second, right[:, rows] + starts[1][:, None], 1, 0)
            total += first @ (second * error[rows]).T
            spread += first @ (second * variance[rows]).T
        out += (total**2 - spread) / (spread + damping), 2 * (spread / (spread + damping)) ** 2
    out = np.add.reduceat(np.add.reduceat(out, starts[0], 1), starts[1], 2).astype(np.float32)
    return np.triu(out) if alone else out
