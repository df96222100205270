"""Add each table shape's log likelihoods to a block of scores, `out[row, class]`.

Each function also reports whether it met a cell that the caller should look at, so that good
input is read only once.
"""

import numpy as np

from naively.arrays import Array, Floats, Ints, Matrix
from naively.kernels.dispatch import compiled_pays
from naively.kernels.threads import spans

SLACK = 8
BLOCK_CELLS = 1 << 17


def pack(table: Floats) -> Floats:
    """A (cells, classes) table laid flat, with room for a whole vector to be read at its last cell."""
    packed = np.zeros(table.size + SLACK)
    packed[: table.size].reshape(table.shape)[...] = table
    return packed


def add_lookups(codes: Ints, starts: Ints, lasts: Ints, packed: Floats, out: Floats) -> bool:
    """Add row `starts[j] + codes[i, j]` of a packed table, for every column j.

    A code outside `0..lasts[j]` counts as `lasts[j]`. Returns whether any code was negative.
    """
    if compiled_pays("lookups", codes.size * (4 + out.shape[1]) * 2e-9):
        from naively.kernels.compiled import scores as compiled

        return bool(compiled.add_lookups(codes, starts, lasts, packed, out))
    table = packed[:-SLACK].reshape(-1, out.shape[1])
    for j, column in enumerate(codes.T):
        out += table[starts[j] + np.minimum(column.astype(np.uint64), int(lasts[j])).astype(np.intp)]
    return bool((codes < 0).any())


def add_sparse_linear(x: Matrix, least: float, threshold: float | None, packed: Floats, out: Floats) -> bool:
    """Add `x @ table`, or `(x > threshold) @ table`, for a packed table and a threshold of 0 or more.

    Cells that are NaN, infinite or below `least` add nothing; returns whether there were any.
    """
    if compiled_pays("sparse linear", len(out) * 1e-8 + x.nnz * (8 + out.shape[1]) * 5e-10):
        from naively.kernels.compiled import scores as compiled

        cut = np.nan if threshold is None else threshold
        return bool(
            compiled.add_sparse_linear(x.data, x.indices, x.indptr, least, cut, packed, x.shape[1], out)
        )
    usable = (x.data >= np.float64(least)) & (x.data < np.inf)
    values = np.where(usable, x.data if threshold is None else x.data > np.float64(threshold), 0)
    out += x.with_data(values.astype(np.float64)).to_scipy() @ packed[:-SLACK].reshape(-1, out.shape[1])
    return not usable.all()


def clipped(x: Array, low: Floats, high: Floats, centre: Floats) -> tuple[Floats, bool]:
    """`clip(x, low, high) - centre`, by columns, and whether any cell was NaN or infinite."""
    if x.flags.c_contiguous and compiled_pays("lookups", x.size * 3e-9):
        from naively.kernels.compiled import scores as compiled

        out = np.empty(x.shape)
        return out, compiled.clipped(x, *map(np.ascontiguousarray, (low, high, centre)), out) > 0
    return np.minimum(np.maximum(x, low), high) - centre, not np.isfinite(x).all()


def add_quadratic(x: Array, mean: Floats, scale: Floats, peak: Floats, out: Floats) -> bool:
    """Add `peak - ((x - mean) * scale) ** 2` over the columns, for tables of shape (classes, columns).

    NaN adds nothing. Returns whether any cell was NaN or infinite.
    """
    if compiled_pays("quadratic", x.size * out.shape[1] * 4e-9):
        from naively.kernels.compiled import scores as compiled

        return bool(compiled.add_quadratic(x, mean, scale, peak, out))
    for part in spans(len(x), BLOCK_CELLS // max(1, mean.size)):
        cells = x[part, None, :]
        with np.errstate(over="ignore", invalid="ignore"):
            out[part] += np.where(np.isnan(cells), 0, peak - ((cells - mean) * scale) ** 2).sum(2)
    return not np.isfinite(x).all()
