"""Documents as lists of token positions: make them, count them by class, and sum weights over them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from naively.arrays import Array, Flags, Floats, Ints
from naively.kernels.batch_tokenise import cut, runs_of
from naively.kernels.constants import CLASS_BITS
from naively.kernels.dispatch import TEXT, compiled_pays
from naively.kernels.lexicon import Lexicon
from naively.kernels.spans import owners, pointers, ranges, sorted_pairs
from naively.kernels.threads import each, shares
from naively.kernels.tokeniser import Document, View

TOKENS_A_DENSE_CELL = 16
"""With so many tokens for each possible cell, a whole table for each thread costs next to nothing."""


class Bags(NamedTuple):
    """Document `d` holds the tokens `tokens[rows[d]:rows[d + 1]]`. An unknown token is -1."""

    rows: Array
    tokens: Array

    @property
    def lengths(self) -> Array:
        return self.rows[1:] - self.rows[:-1]

    @property
    def shrinking(self) -> Floats:
        """One over the root of each length, which keeps long documents from drowning out short ones."""
        scales: Floats = 1 / np.sqrt(np.maximum(self.lengths, 1))
        return scales

    def part(self, documents: slice) -> "Bags":
        rows = self.rows[documents.start : documents.stop + 1]
        return Bags(rows - rows[0], self.tokens[rows[0] : rows[-1]])

    def take(self, chosen: Ints) -> "Bags":
        lengths = self.lengths[chosen]
        return Bags(pointers(lengths), self.tokens[ranges(self.rows[chosen], lengths)])

    def distinct(self) -> "Bags":
        """Each token once a document, in order. Unknown ones cannot be told apart, and all stay."""
        if compiled_pays(TEXT, len(self.tokens) * 6e-8):
            from naively.kernels.compiled import bags

            rows, tokens = np.empty_like(self.rows), np.empty_like(self.tokens)
            return Bags(rows, tokens[: bags.distinct(*self, rows, tokens)])
        tokens, places = sorted_pairs(self.tokens, np.arange(len(self.tokens)))
        kept, rows = np.ones(len(tokens), np.bool_), owners(self.rows).take(places)
        kept[places[1:][(tokens[1:] == tokens[:-1]) & (rows[1:] == rows[:-1]) & (tokens[1:] >= 0)]] = False
        return self.where(kept)

    def where(self, kept: Flags) -> "Bags":
        """The same documents with only these tokens."""
        places = np.flatnonzero(kept)
        return Bags(places.searchsorted(self.rows), self.tokens[places])


def index_documents(documents: Sequence[Document], views: Sequence[View]) -> list[tuple[Lexicon, Bags]]:
    """Under each view, the tokens in order of first appearance, and the documents in their terms."""
    runs = runs_of(documents, len(views))

    def index_share(share: slice) -> list[tuple[Lexicon, list[Bags]]]:
        found: list[tuple[Lexicon, list[Bags]]] = [(Lexicon(), []) for _ in views]
        for run in runs[share]:
            for view, (lexicon, parts), spans in zip(views, found, cut(documents[run], views), strict=True):
                part = Bags(spans.rows, lexicon.intern(spans))
                parts.append(part.distinct() if view.once else part)
        return found

    by_share = each(index_share, shares(len(runs), 1))
    return each(_united, list(zip(*by_share, strict=True)))


def _united(by_share: Sequence[tuple[Lexicon, list[Bags]]]) -> tuple[Lexicon, Bags]:
    whole = by_share[0][0]
    rows = pointers(np.concatenate([part.lengths for _, parts in by_share for part in parts]))
    tokens = np.empty(rows[-1], np.int32)
    starts = pointers([sum(len(part.tokens) for part in parts) for _, parts in by_share])
    names = [None, *(whole.intern(lexicon.spans()) for lexicon, _ in by_share[1:])]

    def copy(share: int) -> None:
        at, renamed = starts[share], names[share]
        for part in by_share[share][1]:
            place = tokens[at : at + len(part.tokens)]
            if renamed is None:
                place[:] = part.tokens
            else:
                _rename(part.tokens, renamed, place)
            at += len(place)

    each(copy, range(len(by_share)))
    return whole, Bags(rows, tokens)


def _rename(tokens: Array, names: Array, out: Array) -> None:
    if compiled_pays(TEXT, len(tokens) * 3e-9):
        from naively.kernels.compiled import bags

        bags.rename(tokens, names, out)
    else:
        out[:] = names[tokens]


def count_cells(
    documents: Bags, size: int, codes: Ints, classes: int, weights: Floats | None
) -> tuple[Array, Floats]:
    """The sorted keys of the cells that occur, and their counts. Every token must be below `size`.

    Unknown tokens and documents of weight 0 are passed over.
    """
    weights = np.ones(len(codes)) if weights is None else np.ascontiguousarray(weights)
    if not compiled_pays(TEXT, len(documents.tokens) * 8e-8):
        return _count_in_numpy(documents, size, codes, classes, weights)
    from naively.kernels.compiled import bags

    if size * classes * TOKENS_A_DENSE_CELL < len(documents.tokens):
        return _count_densely(documents, size, np.ascontiguousarray(codes, np.int32), classes, weights)
    room = min(len(documents.tokens), size * classes)
    keys, counts = np.empty(room, np.int64), np.empty(room)
    by_class = np.argsort(codes, kind="stable"), np.ascontiguousarray(codes, np.int32)
    found = bags.count_cells(*documents, *by_class, weights, size, keys, counts)
    sorted_keys, sorted_counts = np.empty(found, np.int64), np.empty(found)
    bags.sort_by_token(keys[:found], counts, size, sorted_keys, sorted_counts)
    return sorted_keys, sorted_counts


def _count_in_numpy(
    documents: Bags, size: int, codes: Ints, classes: int, weights: Floats
) -> tuple[Array, Floats]:
    """A cell's weights are added in the order of the documents, as the compiled form adds them."""
    documents = documents.where((documents.tokens >= 0) & (weights > 0).repeat(documents.lengths))
    narrow, heaviest = "u4" if size * classes < 1 << 32 else "u8", weights.max(initial=0)
    cells = documents.tokens.astype(narrow) * classes + codes.astype(narrow).repeat(documents.lengths)
    if ((weights == heaviest) | (weights == 0)).all():
        cells, sizes = np.unique(cells, return_counts=True)
        counts = np.cumsum(np.full(sizes.max(initial=0), heaviest)).take(sizes - 1)
    else:
        cells, places = np.unique(cells, return_inverse=True)
        counts = np.bincount(places, weights.repeat(documents.lengths)).astype(np.float64)
    tokens, codes = np.divmod(cells.astype(np.int64), classes)
    return tokens << CLASS_BITS | codes, counts


def _count_densely(
    documents: Bags, size: int, codes: Ints, classes: int, weights: Floats
) -> tuple[Array, Floats]:
    from naively.kernels.compiled import bags

    def count(share: slice) -> Floats:
        table = np.zeros((classes, size))
        bags.count_dense(*documents.part(share), codes[share], weights[share], table)
        return table

    table = np.sum(each(count, shares(len(codes), 1000)), 0).T
    tokens, owning = np.nonzero(table)
    return tokens.astype(np.int64) << CLASS_BITS | owning, table[tokens, owning]
