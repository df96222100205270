"""Build sparse rows from "index, value" pairs, for svmlight and ARFF."""

from collections.abc import Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from naively.io.table import Fault, RawCells, Rows


def sparse_cells(
    labels: pl.Series,
    lines: Rows,
    entries: tuple[Rows, Rows, NDArray[np.float64]],
    width: int,
    faults: Sequence[Fault],
) -> RawCells:
    """Cells from each entry's row, column and value, without the rows that have a fault."""
    from scipy import sparse

    rows, columns, values = entries
    ordered = (np.diff(rows) > 0) | (np.diff(columns) > 0)
    if not ordered.all():
        order = np.lexsort((columns, rows))
        rows, columns, values = rows[order], columns[order], values[order]
        twice = np.unique(rows[1:][(np.diff(rows) == 0) & (np.diff(columns) == 0)])
        faults = [*(Fault(line, "an index appears twice.") for line in lines[twice].tolist()), *faults]
    inside = (columns >= 0) & (columns < width)
    starts = np.searchsorted(rows[inside], np.arange(len(lines) + 1))
    matrix = sparse.csr_array(
        (values[inside], columns[inside].astype(np.int32), starts.astype(np.int32)), shape=(len(lines), width)
    )
    cells = RawCells(labels.to_frame(), lines, matrix, faults)
    return cells.take(np.flatnonzero(~np.isin(lines, [fault.line for fault in faults]))) if faults else cells
