"""Replace values by small whole numbers."""

from collections.abc import Sequence

import numpy as np

from naively.arrays import Array, Floats, Ints
from naively.kernels.dispatch import compiled_pays
from naively.kernels.threads import each, shares

SMALL_RANGE = 1 << 12
CELLS_PER_THREAD = 1 << 19


def factorize(values: Array) -> tuple[Ints, Array]:
    """Int32 codes and distinct values, in no set order, such that `distinct[codes]` is `values`.

    For any array but one of objects. NaNs, and the two zeros, may or may not be told apart.
    """
    if values.dtype.kind in "iub" and len(values):
        low, high = int(values.min()), int(values.max())
        if 0 <= low <= high < SMALL_RANGE:
            return _factorize_small(values.astype(np.int32), low, high, values.dtype)
    seconds = len(values) * (2e-7 if values.dtype.kind in "SU" else 4e-8)
    if values.itemsize and compiled_pays("factorize", seconds):
        from naively.kernels.compiled import codes as compiled

        word = next(size for size in (8, 4, 1) if values.itemsize % size == 0)
        words = np.ascontiguousarray(values).view(f"u{word}").reshape(len(values), values.itemsize // word)
        codes = np.empty(len(values), np.int32)
        for bits in (12, 16, 20, max(20, len(values).bit_length() + 1)):
            firsts = np.empty(1 << (bits - 1), np.int64)
            if (found := compiled.number_rows(words, bits, codes, firsts)) >= 0:
                return codes, values[firsts[:found]]
    distinct, inverse = np.unique(values, return_inverse=True)
    return inverse.astype(np.int32), distinct


def _factorize_small(values: Ints, low: int, high: int, dtype: np.dtype[np.generic]) -> tuple[Ints, Array]:
    seen = np.zeros(high + 1, bool)
    seen[values[:SMALL_RANGE]] = True
    if not seen[low:].all():
        seen[values] = True
    codes = values if seen.all() else (np.cumsum(seen, dtype=np.int32) - np.int32(1)).take(values)
    return codes, np.flatnonzero(seen).astype(dtype)


def find_bins(x: Array, columns: Ints, edges: Sequence[Floats]) -> tuple[Ints, bool]:
    """For each i and row, how many of the rising `edges[i]` that row of `x[:, columns[i]]` reaches, as int32.

    NaN gets `len(edges[i]) + 1`. The flag says whether any value was infinite.
    """
    out = np.empty((len(edges), len(x)), np.int32)
    if len(edges) and compiled_pays("find bins", out.size * 3e-8 + len(edges) * 5e-6):
        from naively.kernels.compiled import codes as compiled

        ends, places, flat = np.cumsum([0, *map(len, edges)]), columns.astype(np.int64), np.concatenate(edges)
        parts = shares(len(edges), 1 + CELLS_PER_THREAD // max(1, len(x)))
        return out, any(
            each(lambda p: compiled.find_bins(x, places[p], flat, ends[p.start :], out[p]), parts)
        )
    for line, column, own in zip(out, columns.tolist(), edges, strict=True):
        values = x[:, column].astype(np.float64)
        line[:] = np.where(np.isnan(values), len(own) + 1, np.searchsorted(own, values, "right"))
    return out, bool(np.any(np.isinf(x), 0)[columns].any())


def cells_of_slots(slots: Ints, places: Ints, strides: Ints) -> Ints:
    """For each table and row, the sum over k of `slots[places[table, k], row] * strides[table, k]`.

    A table's first stride is 1.
    """
    cells = slots.take(places[:, 0], 0)
    for table, axis in np.argwhere(strides[:, 1:]).tolist():
        cells[table] += slots[places[table, axis + 1]] * strides.item(table, axis + 1)
    return cells
