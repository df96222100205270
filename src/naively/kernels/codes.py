"""Replace values by small whole numbers."""

import numpy as np

from naively.arrays import Array, Floats, Ints
from naively.kernels.dispatch import compiled_pays

MOST_EDGES = 512
SMALL_RANGE = 1 << 12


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


def find_bins(values: Floats, edges: Floats) -> tuple[Ints, bool]:
    """How many of the rising `edges` each value reaches, or `len(edges) + 1` for NaN, as int32.

    The flag says whether any value was infinite.
    """
    if 0 < len(edges) <= MOST_EDGES and compiled_pays("find bins", len(values) * 3e-8):
        from naively.kernels.compiled import codes as compiled

        out = np.empty(len(values), np.int32)
        return out, compiled.find_bins(values, edges, out) > 0
    bins = np.where(np.isnan(values), len(edges) + 1, np.searchsorted(edges, values, "right"))
    return bins.astype(np.int32), bool(np.isinf(values).any())
