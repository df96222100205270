"""Move values between rows and the table cells that they fall in, many tables at once.

`cells[table, row]` is an int32 place among the cells of all the tables together. Values are float32
and have one row a class.

Tuning makes choices on these sums, so they come out the same in both forms and on any number of threads.
"""

from functools import partial

import numpy as np

from naively.arrays import Array, Ints
from naively.kernels.dispatch import compiled_pays
from naively.kernels.threads import each, limited, shares, spans

CELLS_PER_THREAD = 400_000
BLOCK_CELLS = 1 << 22


def gather(cells: Ints, table: Array) -> Array:
    """For each class and row, the sum of `table[class, cell]` over the row's cells."""
    if compiled_pays("cells", cells.size * len(table) * 1e-9):
        from naively.kernels.compiled import cells as compiled

        by_cell = np.ascontiguousarray(table.T)
        out = np.zeros((cells.shape[1], len(table)), np.float32)
        parts = shares(len(out), 1 + CELLS_PER_THREAD // max(1, len(cells) * len(table)))
        each(lambda rows: compiled.gather(cells, rows.start, rows.stop, by_cell, out), parts)
        return np.ascontiguousarray(out.T)
    return np.stack([values.take(cells).sum(0) for values in table])


def scatter(cells: Ints, values: Array, size: int) -> Array:
    """For each class and cell, the sum of `values[class, row]` over its rows. No two tables share a cell."""
    if compiled_pays("cells", cells.size * len(values) * 2e-9):
        from naively.kernels.compiled import cells as compiled

        by_row = np.ascontiguousarray(values.T)
        out = np.zeros((size, len(values)))
        parts = shares(len(cells), 1 + CELLS_PER_THREAD // max(1, values.size))
        each(lambda tables: compiled.scatter(cells[tables], by_row, out), parts)
        return np.ascontiguousarray(out.T, np.float32)
    places = cells.ravel().astype(np.intp)
    sums = [np.bincount(places, np.tile(row.astype(np.float64), len(cells)), size) for row in values]
    return np.array(sums, np.float32)


def joint_gains(left: Ints, right: Ints | None, errors: Array, variances: Array, damping: float) -> Array:
    """How much of the errors each joint table explains, and that figure's variance by chance: (2, left, right).

    `left[column, row]` and `right[column, row]` are int32 codes. A cell and class whose errors sum to G and
    whose variances sum to V gains (G² - V) / (V + damping). Without `right`, `left` is tried against itself,
    the diagonal holds each column alone, and nothing below it is filled.
    """
    alone, right = right is None, left if right is None else right
    sizes = left.max(1).astype(np.int64) + 1, right.max(1).astype(np.int64) + 1
    if compiled_pays("cells", int(sizes[0].sum() * sizes[1].sum()) * errors.size * 4e-11):
        from naively.kernels.compiled import cells as compiled

        out, by_row = (
            np.zeros((len(left), 2, len(right))),
            np.ascontiguousarray(np.concatenate([errors, variances]).T),
        )
        work = partial(compiled.joint_gains, right, sizes[1], by_row, damping)
        with limited(None if right.size * len(left) * len(errors) > 8 * CELLS_PER_THREAD else 1):
            each(lambda i: work(left[i], sizes[0][i], i * alone, out[i]), range(len(left)))
        return out.swapaxes(0, 1).astype(np.float32)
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
