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


def gather(cells: Ints, table: Array) -> Array:
    """For each class and row, the sum of `table[cell, class]` over the row's cells."""
    classes = table.shape[1]
    if compiled_pays("cells", cells.size * (2 + classes) * 2e-9):
        from naively.kernels.compiled import cells as compiled

        padded, sums = _padded(table), np.empty((classes, cells.shape[1]), np.float32)
        kernel = compiled.gather if classes > 1 else compiled.gather_one
        parts = _shares(cells.shape[1], len(cells), classes)
        each(lambda rows: kernel(cells, rows.start, rows.stop, padded, sums), parts)
        return sums
    out = np.zeros((cells.shape[1], classes), np.float32)
    for line in cells:
        out += table.take(line, 0)
    return out.T.copy()


def scatter(cells: Ints, rows: Ints, values: Array, size: int) -> Array:
    """For each of `size` cells and each class, the sum of `values[class, row]` over those of `rows` in it."""
    values = values.take(rows, 1)
    if compiled_pays("cells", len(cells) * values.size * 4e-9):
        from naively.kernels.compiled import cells as compiled

        padded, out = _padded(values.T), _lines(size, len(values))
        parts = _shares(len(cells), len(rows), len(values))
        each(lambda tables: compiled.scatter(cells[tables], rows, padded, out), parts)
        return out[:, : len(values)]
    places, sums = cells.take(rows, 1).ravel().astype(np.intp), np.zeros((len(values), size), np.float32)
    for line, total in zip(values, sums, strict=True):
        np.add.at(total, places, np.tile(line, len(cells)))
    return sums.T


def _shares(lines: int, cells_a_line: int, classes: int) -> list[slice]:
    return shares(lines, 1 + ADDITIONS_PER_THREAD // max(1, cells_a_line * -(-classes // VECTOR)))


def _lines(size: int, classes: int) -> Array:
    """Zeros, with each line one number or whole vectors."""
    if classes == 1:
        return np.zeros((size, 1), np.float32)
    return aligned_zeros((size, -(-classes // VECTOR) * VECTOR), np.float32)


def _padded(lines: Array) -> Array:
    padded = _lines(*lines.shape)
    padded[:, : lines.shape[1]] = lines
    return padded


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
