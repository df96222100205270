"""Count and sum rows by class, in one pass and with no rows-by-classes matrix.

`classes` holds each row's class as an int32 below `n_classes`; `weights` may be None.
"""

from collections.abc import Callable

import numpy as np

from naively.arrays import Array, Floats, Ints, Matrix
from naively.kernels.codes import cells_of_slots
from naively.kernels.dispatch import compiled_pays
from naively.kernels.sparse import Sparse
from naively.kernels.threads import each, shares, spans

ANY_NUMBER = float(np.finfo(np.float64).min)
NO_WEIGHTS = np.empty(0)
CELLS_PER_THREAD = 200_000
BLOCK_CELLS = 1 << 17


def count_codes(
    codes: Ints, sizes: Ints, classes: Ints, n_classes: int, weights: Floats | None
) -> tuple[Floats, bool]:
    """Weight per class and code, the columns of `codes` side by side with `sizes[j]` cells each.

    Codes outside `0..sizes[j] - 1` are passed over; the flag says whether there were any.
    """
    sizes = np.asarray(sizes, np.int64)
    starts = np.cumsum(sizes) - sizes
    shape = n_classes, int(sizes.sum())
    if compiled_pays("count codes", codes.size * 8e-9):
        from naively.kernels.compiled import class_counts

        def count(rows: slice, out: Floats) -> int:
            return int(
                class_counts.count_codes(
                    codes[rows], classes[rows], weights_of(weights, rows), starts, sizes, out
                )
            )

        return _on_threads(count, len(codes), codes.size, shape)
    out, outside = np.zeros(shape), False
    for start, size, column in zip(starts, sizes, codes.T, strict=True):
        inside = (column >= 0) & (column < size)
        cells = classes[inside] * size + column[inside].astype(np.int64)
        counts = np.bincount(cells, None if weights is None else weights[inside], n_classes * size)
        out[:, start : start + size] = counts.reshape(n_classes, size)
        outside |= not inside.all()
    return out, outside


def count_cells(
    slots: Ints, places: Ints, strides: Ints, starts: Ints, classes: Ints, weights: Floats | None, out: Floats
) -> None:
    """Add each row's weight to `out[class, starts[table] + cell]`, for the cells that `cells_of_slots` gives."""
    if compiled_pays("count cells", len(starts) * len(classes) * 1e-8):
        from naively.kernels.compiled import class_counts

        slots = np.ascontiguousarray(slots, np.int32)
        class_counts.count_cells(
            slots, places, strides, starts, classes, weights_of(weights, slice(None)), out
        )
        return
    cells = cells_of_slots(slots, places, strides) + starts[:, None] + classes * np.int64(out.shape[1])
    each_weight = None if weights is None else np.tile(weights, len(starts))
    out += np.bincount(cells.ravel(), each_weight, out.size).reshape(out.shape)


def class_sums(
    x: Matrix,
    classes: Ints,
    n_classes: int,
    weights: Floats | None,
    least: float = ANY_NUMBER,
    threshold: float | None = None,
) -> tuple[Floats, bool]:
    """Weighted sums of `x`, or of `x > threshold`, per class and column.

    Cells that are NaN, infinite or below `least` add nothing; the flag says whether there were any.
    """
    cells = x.nnz if isinstance(x, Sparse) else x.size
    shape = n_classes, x.shape[1]
    if compiled_pays("class sums", cells * 1e-8):
        from naively.kernels.compiled import class_counts

        cut = np.nan if threshold is None else threshold
        if isinstance(x, Sparse):
            return _sparse_sums(x, classes, n_classes, weights_of(weights, slice(None)), least, cut)

        def add(rows: slice, out: Floats) -> int:
            part, codes, weighing = x[rows], classes[rows], weights_of(weights, rows)
            blocks = [slice(None)] if part.flags.c_contiguous else spans(len(part), BLOCK_CELLS // shape[1])
            return sum(
                class_counts.sum_dense(np.ascontiguousarray(part[b]), codes[b], weighing[b], least, cut, out)
                for b in blocks
            )

        return _on_threads(add, len(x), cells, shape)
    if isinstance(x, Sparse):
        x.check_indices()
        rows, columns, values = x.entry_rows(), x.indices, x.data
    else:
        rows, columns, values = np.arange(len(x))[:, None], np.arange(shape[1]), x
    values = values.astype(np.float64, copy=False)
    usable = (values >= least) & (values < np.inf)
    addends = np.where(usable, values if threshold is None else values > threshold, 0.0)
    addends = addends if weights is None else addends * weights[rows]
    places = classes[rows].astype(np.int64) * shape[1] + columns
    sums = np.bincount(places.ravel(), addends.ravel(), shape[0] * shape[1])
    return sums.astype(np.float64, copy=False).reshape(shape), not usable.all()


def _sparse_sums(
    x: Sparse, classes: Ints, n_classes: int, weights: Floats, least: float, threshold: float
) -> tuple[Floats, bool]:
    """A class at a time, so that its sums stay in the cache and the threads can share one table."""
    from naively.kernels.compiled import class_counts

    order = np.argsort(classes.astype(np.min_scalar_type(n_classes)), kind="stable").astype(
        np.int64, copy=False
    )
    out, boundary_sums = np.zeros((n_classes, x.shape[1])), {}

    def add(rows: Ints, table: Floats) -> int:
        return int(
            class_counts.sum_sparse(
                x.data, x.indices, x.indptr, rows, classes, weights, least, threshold, table
            )
        )

    def add_share(share: slice) -> int:
        rows, invalid = order[share], 0
        if share.start:
            # The previous thread may be writing this share's first class, so that is summed apart.
            first = int(np.searchsorted(classes[rows], classes[rows[0]], "right"))
            boundary_sums[share.start] = partial = np.zeros((1, x.shape[1]))
            rows, invalid = rows[first:], add(rows[:first], partial)
        return invalid + (add(rows, out[classes[rows[0]] :]) if len(rows) else 0)

    invalid = sum(
        each(add_share, shares(len(x), 1 + max(CELLS_PER_THREAD, x.shape[1]) * len(x) // max(1, x.nnz)))
    )
    for start in sorted(boundary_sums):
        out[classes[order[start]]] += boundary_sums[start][0]
    return out, invalid > 0


def clipped_sums(
    x: Array, low: Floats, high: Floats, classes: Ints, n_classes: int, weights: Floats | None
) -> tuple[Floats, Floats]:
    """The weight of the cells that are not NaN, and the sum of `clip(x, low, high) - low`, per class and column."""
    if not compiled_pays("class sums", x.size * 2e-8):
        present, _ = class_sums((~np.isnan(x)).view(np.uint8), classes, n_classes, weights)
        return present, class_sums(np.clip(x, low, high) - low, classes, n_classes, weights)[0]
    from naively.kernels.compiled import class_counts
    from naively.kernels.compiled.lanes import WIDTH

    columns, bounds = len(low), np.zeros((2, -(-len(low) // WIDTH) * WIDTH))
    bounds[:, :columns] = low, high

    def add(rows: slice, out: Floats) -> int:
        part = np.ascontiguousarray(x[rows], x.dtype if x.dtype.kind == "f" else np.float64)
        return int(class_counts.sum_clipped(part, classes[rows], weights_of(weights, rows), bounds, out))

    present, sums = np.split(_on_threads(add, len(x), x.size, (n_classes, bounds.size))[0], 2, 1)
    return present[:, :columns], sums[:, :columns]


def weights_of(weights: Floats | None, rows: slice) -> Floats:
    """These rows' weights as the compiled kernels take them."""
    return NO_WEIGHTS if weights is None else weights[rows]


def _on_threads(
    add: Callable[[slice, Floats], int], rows: int, cells: int, shape: tuple[int, int]
) -> tuple[Floats, bool]:
    def run(part: slice) -> tuple[Floats, int]:
        out = np.zeros(shape)
        return out, add(part, out)

    # Each thread fills a table of its own, which pays only if it has more cells than that to count.
    least_cells = max(CELLS_PER_THREAD, 2 * shape[0] * shape[1])
    (total, invalid), *others = each(run, shares(rows, 1 + least_cells * rows // max(1, cells)))
    for out, more in others:
        total += out
        invalid += more
    return total, invalid > 0
