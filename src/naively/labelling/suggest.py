"""Active learning: shortlist the rows of smallest margin, then pick those that best stand for the shortlist."""

import heapq
import itertools
import re
from collections.abc import Callable, Collection, Hashable, Iterator
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np

from naively.arrays import Floats, Ints
from naively.data.keys import key_of
from naively.data.rows import Rows
from naively.data.schema import Schema
from naively.data.texts import as_document
from naively.explain.answer_table import SCORES_AT_ONCE
from naively.kernels.bags import index_documents
from naively.kernels.sparse import Sparse
from naively.kernels.threads import spans
from naively.kernels.tokeniser import View
from naively.model.model import Model

Source = TypeVar("Source")

SHORTLIST = 15
"""So many uncertain rows are compared for each one that is picked."""
COMPARED_AT_ONCE = 2000
QUANTILES = 4


class Suggestion(NamedTuple, Generic[Source]):
    margin: float
    """The probability of the likeliest class less that of the next."""
    guess: int
    confidence: float
    cells: dict[int, Any]
    """By column, those that the model reads and that are not missing."""
    source: Source


class Shortlist(Generic[Source]):
    """Takes rows a batch at a time, and holds only the most uncertain distinct ones.

    Rows whose `identity` is among `skipped` are passed over, as are rows with no cell at all.
    """

    def __init__(self, model: Model, n: int, skipped: Collection[Hashable] = ()) -> None:
        self._scorer, self._n, self._skipped = model.scorer, n, skipped
        self._held: dict[Hashable, Suggestion[Source]] = {}

    def add(self, rows: Rows, source_of: Callable[[int], Source]) -> None:
        """`source_of` gives what the caller wants back for the row at a position."""
        room = SHORTLIST * self._n
        for part in spans(len(rows), SCORES_AT_ONCE // len(self._scorer.base)) if room else ():
            probabilities = self._scorer.probabilities(block := rows.take(part))
            second, first = np.sort(np.pad(probabilities, ((0, 0), (1, 0))), 1)[:, -2:].T
            margins, held, taken = first - second, self._held, 0
            widest = max(each.margin for each in held.values()) if len(held) == room else np.inf
            order = np.argsort(margins, kind="stable")[: np.count_nonzero(margins < widest)]
            for row, cells in zip(order.tolist(), cells_of(block, order), strict=True):
                if cells and (key := identity(rows.schema, cells)) not in held and key not in self._skipped:
                    guess = int(probabilities[row].argmax())
                    held[key] = Suggestion(
                        margins[row], guess, first[row], cells, source_of(part.start + row)
                    )
                    if (taken := taken + 1) == room:
                        break
            self._held = dict(sorted(held.items(), key=lambda item: item[1].margin)[:room])

    def best(self) -> list[Suggestion[Source]]:
        """At most `n`, the most worth labelling first."""
        found = sorted(self._held.values(), key=lambda each: each.guess)
        if len(found) <= 1:
            return found
        vectors = _vectors(self._scorer.schema, [each.cells for each in found])
        doubts, picks = 1 - np.array([each.margin for each in found]), list[tuple[float, int]]()
        for part in spans(len(found), COMPARED_AT_ONCE):
            similarities = (vectors[part] @ vectors[part].T).toarray()
            best = itertools.islice(_covering(similarities, doubts[part]), self._n)
            picks += [(gain, part.start + row) for gain, row in best]
        return [found[row] for _, row in sorted(picks, key=lambda pick: -pick[0])[: self._n]]


def suggest_rows(model: Model, rows: Rows, n: int) -> Ints:
    """The positions of at most `n` rows."""
    shortlist = Shortlist[int](model, n)
    shortlist.add(rows, int)
    return np.array([each.source for each in shortlist.best()], np.intp)


def cells_of(rows: Rows, order: Ints) -> Iterator[dict[int, Any]]:
    """Each row's cells by column, without those that are missing or, in a sparse matrix, zero."""
    used = rows.schema.used
    for part in spans(len(order), 1000):
        block = rows.take(order[part])
        if isinstance(block.data.matrix, Sparse) and isinstance(matrix := block.numbers(used), Sparse):
            pairs = (
                np.split(used[matrix.indices], matrix.indptr[1:]),
                np.split(matrix.data, matrix.indptr[1:]),
            )
            for columns, values in list(zip(*pairs, strict=True))[:-1]:
                yield {j: x for j, x in zip(columns.tolist(), values.tolist(), strict=True) if x}
        else:
            for row in zip(*(block.cells(column).values() for column in used.tolist()), strict=True):
                yield {j: x for j, x in zip(used.tolist(), row, strict=True) if as_document(x) is not None}


def identity(schema: Schema, cells: dict[int, Any]) -> Hashable:
    """The same for copies: texts of the same words in any case, and cells escaped for a spreadsheet or not."""

    def spelling(column: int, value: Any) -> str:
        if schema.spec(column).kind != "text":
            return str(key_of(value)).removeprefix("'")
        return " ".join(re.findall(r"\w+", str(value).casefold())) or str(value).removeprefix("'")

    return tuple((column, spelling(column, value)) for column, value in cells.items())


def _vectors(schema: Schema, rows: list[dict[int, Any]]) -> Any:
    """TF-IDF vectors of length 1, over words, categories and each number's quantile among these rows."""
    from scipy import sparse

    by_column: dict[int, dict[int, Any]] = {}
    for row, cells in enumerate(rows):
        for column, value in cells.items():
            by_column.setdefault(column, {})[row] = value
    others: list[list[str]] = [[] for _ in rows]
    texts = []
    for column, values in by_column.items():
        if schema.spec(column).kind == "text":
            texts.append([as_document(values.get(row)) for row in range(len(rows))])
            continue
        keys: Any = list(values.values())
        if schema.spec(column).kind in ("number", "date") and len(set(map(type, keys))) == 1:
            keys = np.searchsorted(np.sort(keys), keys) * QUANTILES // len(keys)
        for row, key in zip(values, keys, strict=True):
            others[row].append(f"{column} {key}")
    found = [index_documents(documents, [View(rich=True, once=True)])[0] for documents in texts]
    found += index_documents([tokens or None for tokens in others], [View(once=True)])
    vectors = sparse.hstack(
        [
            sparse.csr_array((np.ones(len(bags.tokens)), bags.tokens, bags.rows), (len(rows), len(lexicon)))
            for lexicon, bags in found
        ],
        format="csr",
    )
    vectors.data = np.log((1 + len(rows)) / vectors.sum(0))[vectors.indices]
    return sparse.diags_array(1 / np.sqrt(1e-12 + (vectors * vectors).sum(1))) @ vectors


def _covering(similarities: Floats, doubts: Floats) -> Iterator[tuple[float, int]]:
    """Lazy greedy facility location: each row in turn, with the doubt that it covers beyond those before it."""
    covered = np.zeros(len(doubts))
    heap = sorted((-np.inf, row) for row in range(len(doubts)))
    while heap:
        row = heapq.heappop(heap)[1]
        gain = float(np.maximum(similarities[row] - covered, 0) @ doubts * doubts[row])
        if heap and gain < -heap[0][0]:
            heapq.heappush(heap, (-gain, row))
        else:
            covered = np.maximum(covered, similarities[row])
            yield gain, row
