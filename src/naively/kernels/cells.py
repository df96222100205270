"""Move values between rows and the table cells that they fall in, many tables at once.

`cells[table, row]` is an int32 place among the cells of all the tables together. Values are float32
and have one row a class.

Tuning makes choices on these sums, so they come out the same in both forms and on any number of threads.
"""

import numpy as np

from naively.arrays import Array, Ints
from naively.kernels.dispatch import compiled_pays
from naively.kernels.threads import each, shares, spans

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


def pair_gains(
    codes: Ints, size: int, errors: Array, variances: Array, damping: float
) -> tuple[Array, Array]:
    """How much of the errors each two columns' joint table explains, and that figure's variance by chance.

    `codes[column, row]` is an int32 below `size`. A cell and class whose errors sum to G and whose
    variances sum to V gains (G² - V) / (V + damping). The diagonal holds each column alone, and
    nothing below it is filled.
    """
    width = len(codes)
    if compiled_pays("cells", width**2 * errors.size * size**2 * 4e-11):
        from naively.kernels.compiled import cells as compiled

        gains, chance = np.zeros((2, width, width))
        by_row = np.ascontiguousarray(np.concatenate([errors, variances]).T)
        each(
            lambda first: compiled.pair_gains(codes, first, size, by_row, damping, gains, chance),
            range(width),
        )
        return gains.astype(np.float32), chance.astype(np.float32)
    slots, places = np.unique(codes + size * np.arange(width)[:, None], return_inverse=True)
    places = places.reshape(codes.shape)
    gains, chance = np.zeros((2, len(slots), len(slots)))
    for error, variance in zip(errors, variances, strict=True):
        total, spread = np.zeros((2, len(slots), len(slots)))
        for rows in spans(len(error), BLOCK_CELLS // len(slots)):
            member = np.zeros((len(slots), rows.stop - rows.start))
            np.put_along_axis(member, places[:, rows], 1, 0)
            total += (member * error[rows]) @ member.T
            spread += (member * variance[rows]) @ member.T
        gains += (total**2 - spread) / (spread + damping)
        chance += 2 * (spread / (spread + damping)) ** 2
    owner = (slots // size == np.arange(width)[:, None]).astype(np.float64)
    gains, chance = (np.triu(owner @ sums @ owner.T) for sums in (gains, chance))
    return gains.astype(np.float32), chance.astype(np.float32)
