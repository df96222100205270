"""Score rows against a fixed set of tables. Every kind of answer derives from one weighted sum."""

from collections.abc import Callable, Sequence

import numpy as np

from naively.arrays import Array, Flags, Floats, Ints
from naively.caching import cached_property
from naively.data.rows import Row, Rows
from naively.data.schema import Schema
from naively.kernels import posterior
from naively.kernels.sparse import Sparse
from naively.kernels.threads import each, spans
from naively.tables.lookup import Lookup
from naively.tables.stack import LookupStack, RowScorer
from naively.tables.table import Table

# An array's blocks stay in the cache. A frame's are larger, since slicing each column has its cost.
SCORES_PER_ARRAY_BLOCK = 1 << 17
CELLS_PER_ARRAY_BLOCK = 1 << 20
ROWS_PER_FRAME_BLOCK = 1 << 15
CELLS_PER_FRAME_BLOCK = 1 << 22


class Scorer:
    """`base[class]` plus the tables' contributions is the score, whose softmax is the posterior.

    It never changes, so any number of threads may use it while the model goes on learning.
    """

    def __init__(self, schema: Schema, labels: Array, base: Floats, tables: Sequence[Table]) -> None:
        self.schema, self.labels, self.base, self.tables = schema, labels, base, list(tables)

    @cached_property
    def _parts(self) -> list[Table | LookupStack]:
        lookups = [table for table in self.tables if isinstance(table, Lookup)]
        others = [table for table in self.tables if not isinstance(table, Lookup)]
        return [*others, LookupStack(lookups)] if lookups else [*others]

    def joint(self, rows: Rows) -> Floats:
        """The scores. In plain mode they are log P(class) + the sum of log P(value | class)."""
        return self._scores(rows, lambda scores, base: np.add(scores, base, out=scores))

    def probabilities(self, rows: Rows) -> Floats:
        return self._scores(rows, posterior.to_probabilities)

    def log_probabilities(self, rows: Rows) -> Floats:
        return self._scores(rows, posterior.to_log_probabilities)

    def best(self, rows: Rows) -> Array:
        """The label of each row's most probable class."""
        out = np.empty(len(rows), self.labels.dtype)

        def choose(block: Rows, part: slice) -> None:
            scores = np.zeros((len(block), len(self.base)))
            self._add(block, scores)
            winners: Ints = np.empty(len(block), np.int32)
            posterior.best(scores, self.base, winners)
            self.labels.take(winners, out=out[part], mode="clip")

        self._in_blocks(rows, choose)
        return out

    def probabilities_and_evidence(self, rows: Rows) -> tuple[Floats, Flags]:
        """Also whether each row has a usable value, and is possible under some class."""
        out, informed = np.zeros((len(rows), len(self.base))), np.zeros(len(rows), bool)

        def score(block: Rows, part: slice) -> None:
            self._add(block, out[part])
            for table in self.tables:
                if not informed[part].all():
                    informed[part] |= table.has_evidence(block)
            informed[part] &= (out[part] + self.base > -np.inf).any(1)
            posterior.to_probabilities(out[part], self.base)

        self._in_blocks(rows, score)
        return out, informed

    def probabilities_of_one(self, row: Row) -> list[float]:
        return posterior.probabilities_of_one(self._score_one(row), self.base)

    @cached_property
    def _score_one(self) -> Callable[[Row], Floats]:
        def by_table(row: Row) -> Floats:
            out = np.zeros((1, len(self.base)))
            for table in self.tables:
                table.add_one(row, out)
            return out

        others = [table for table in self.tables if not isinstance(table, Lookup)]
        stack = self._parts[-1] if self._parts else None
        return RowScorer(stack, others).scores if isinstance(stack, LookupStack) else by_table

    def _add(self, rows: Rows, out: Floats) -> None:
        for part in self._parts:
            part.add_scores(rows, out)

    def _scores(self, rows: Rows, finish: Callable[[Floats, Floats], object]) -> Floats:
        out = np.zeros((len(rows), len(self.base)))
        if len(out) == 1:
            self._add(rows, out)
            finish(out, self.base)
            return out

        def score(block: Rows, part: slice) -> None:
            scores = out[part]
            self._add(block, scores)
            finish(scores, self.base)

        self._in_blocks(rows, score)
        return out

    def _in_blocks(self, rows: Rows, work: Callable[[Rows, slice], None]) -> None:
        length, matrix = len(rows), rows.data.matrix
        if length > 64:
            if matrix is None:
                size = min(
                    ROWS_PER_FRAME_BLOCK, CELLS_PER_FRAME_BLOCK // max(len(self.base), len(self.schema))
                )
            else:
                width = 1 + matrix.nnz // length if isinstance(matrix, Sparse) else matrix.shape[1]
                size = min(SCORES_PER_ARRAY_BLOCK // len(self.base), CELLS_PER_ARRAY_BLOCK // width)
            if length > max(size, 64):
                rows.fetch_columns()
                each(lambda part: work(rows.take(part), part), spans(length, max(size, 64)))
                return
        if length:
            work(rows, slice(None))
