"""The terms of a score. Several tables may add to one term, and are summed here."""

from collections.abc import Sequence

import numpy as np

from naively.arrays import Floats, Ints
from naively.data.rows import Rows
from naively.kernels.threads import spans
from naively.tables.table import Table, TermColumns

BLOCK_CELLS = 1 << 21


class Terms:
    """Single columns in the schema's order, then pairs."""

    def __init__(self, tables: Sequence[Table]) -> None:
        self.tables = list(tables)
        own = [table.terms for table in self.tables]
        first = {tuple(sorted(term)): term for terms in own for term in terms}
        keys = sorted(first, key=lambda key: (len(key), key))
        self.columns: list[TermColumns] = [first[key] for key in keys]
        place = {key: number for number, key in enumerate(keys)}
        self.places: list[Ints] = [
            np.array([place[tuple(sorted(term))] for term in terms], np.intp) for terms in own
        ]
        """For each table, the positions of its terms in `columns`."""

    def __len__(self) -> int:
        return len(self.columns)

    def contributions(self, rows: Rows, classes: int) -> Floats:
        """Each term's share of the score, of shape (rows, terms, classes)."""
        out = np.zeros((len(rows), len(self), classes))
        for part in spans(len(rows), max(1, BLOCK_CELLS // max(1, len(self) * classes))):
            block = rows.take(part)
            for table, places in zip(self.tables, self.places, strict=True):
                out[part, places] += table.contributions(block)
        return out
