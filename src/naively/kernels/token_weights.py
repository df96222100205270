"""A weight for every token and class, held densely or sparsely, and its sum over documents."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import TypeAlias

import numpy as np

from naively.arrays import Array, Floats, Ints, aligned_zeros
from naively.kernels.bags import Bags
from naively.kernels.constants import CLASS_BITS, CLASS_MASK
from naively.kernels.dispatch import TEXT, compiled_pays, lone_kernel_pays
from naively.kernels.spans import owners, pointers, ranges
from naively.kernels.threads import spans

_SMALL_TABLE = 1 << 22
_CACHED_CELLS = 1 << 17
_FEW_TOKENS = 2000
_TOKENS_IN_SINGLES = 2000
"""A longer document's sums would drift in single precision."""
_TERMS = 8


@dataclass(frozen=True)
class DenseWeights:
    table: Array

    def of(self, tokens: Ints) -> Floats:
        """Tokens by classes."""
        return self.table.take(tokens, 0)

    def add_to(self, scores: Floats, documents: Bags, scales: Floats) -> None:
        """Add each document's sum of weights, times its scale, to its row of the contiguous `scores`."""
        if compiled_pays(TEXT, len(documents.tokens) * self.table.shape[1] * 3e-9):
            from naively.kernels.compiled import bags

            bags.add_dense(*documents, scales, self.table, scores)
        else:
            _add_in_numpy(self, scores, documents, scales)


@dataclass(frozen=True)
class SparseWeights:
    """`by_token[t] @ by_class`, a product of low rank, plus `values` in the cells that are listed."""

    by_token: Floats
    by_class: Floats
    starts: Array
    classes: Array
    values: Floats

    def cells_of(self, tokens: Ints) -> tuple[Ints, Ints]:
        """The listed cells of these tokens, and for each its token's place among them."""
        lengths = self.starts[tokens + 1] - self.starts[tokens]
        return ranges(self.starts[tokens], lengths), np.repeat(np.arange(len(tokens)), lengths)

    def of(self, tokens: Ints) -> Floats:
        table: Floats = np.einsum("tk,kc->tc", self.by_token[tokens], self.by_class)
        cells, places = self.cells_of(tokens)
        table[places, self.classes[cells]] += self.values[cells]
        return table

    def add_to(self, scores: Floats, documents: Bags, scales: Floats) -> None:
        if compiled_pays(TEXT, len(documents.tokens) * self.by_class.shape[1] * 3e-9):
            from naively.kernels.compiled import bags

            parts = self.by_token, self.by_class, self.starts, self.classes, self.values
            bags.add_sparse(*documents, scales, *parts, scores)
        else:
            _add_in_numpy(self, scores, documents, scales)


@dataclass(frozen=True)
class PatchedWeights:
    """`base`, plus row `places[t]` of `patch` for the tokens that have one. The last place is -1."""

    base: "Weights"
    places: Array
    patch: DenseWeights

    def of(self, tokens: Ints) -> Floats:
        table, places = self.base.of(tokens), self.places[tokens]
        table[places >= 0] += self.patch.of(places[places >= 0])
        return table

    def add_to(self, scores: Floats, documents: Bags, scales: Floats) -> None:
        self.base.add_to(scores, documents, scales)
        self.patch.add_to(scores, Bags(documents.rows, self.places[documents.tokens]), scales)


Weights: TypeAlias = DenseWeights | SparseWeights | PatchedWeights


def weights_of(by_token: Floats, by_class: Floats, keys: Array, values: Floats) -> Weights:
    """`by_token @ by_class` plus `values` at the sorted cells `keys`, in the form that suits its size."""
    size, classes = len(by_token), by_class.shape[1]
    if size * classes <= max(_SMALL_TABLE, 3 * len(keys)):
        table = np.einsum("tk,kc->tc", by_token, by_class, order="C")
        table.reshape(-1)[(keys >> CLASS_BITS) * classes + (keys & CLASS_MASK)] += values
        return DenseWeights(table)
    factors = {"by_token": np.ascontiguousarray(by_token), "by_class": np.ascontiguousarray(by_class)}
    return replace(sparse_weights(size, classes, keys, values), **factors)


def sparse_weights(size: int, classes: int, keys: Array, values: Floats) -> SparseWeights:
    """`values` at the sorted cells `keys`, and 0 elsewhere."""
    starts = pointers(np.bincount(keys >> CLASS_BITS, minlength=size))
    cells = starts, (keys & CLASS_MASK).astype(np.int32), np.ascontiguousarray(values)
    return SparseWeights(np.empty((size, 0)), np.empty((0, classes)), *cells)


def sum_terms(
    layout: SparseWeights, terms: Iterable[Floats], count: int, batches: Sequence[Bags]
) -> Iterator[Floats]:
    """For each batch, documents by classes by terms: the shrunken sums of up to 8 values for each cell."""
    values = np.zeros((_TERMS, len(layout.values)), np.float32)
    for line, term in zip(values, terms, strict=False):
        line[:] = term
    values = values.T.copy()
    for documents in batches:
        sums = aligned_zeros((len(documents.rows) - 1, layout.by_class.shape[1], _TERMS), np.float64)
        if lone_kernel_pays("terms", len(documents.tokens) * sums[0].size * 2e-9, len(batches)):
            from naively.kernels.compiled import bags

            bags.add_terms(*documents, documents.shrinking, layout.starts, layout.classes, values, sums)
        else:
            _add_terms_in_numpy(layout, values, documents, sums)
        yield sums[:, :, :count]


def _add_terms_in_numpy(layout: SparseWeights, values: Array, documents: Bags, sums: Floats) -> None:
    """From a dense table of the tokens in use, which is halved with the documents until it is small."""
    used = np.flatnonzero(present := np.bincount(documents.tokens + 1)[1:] > 0)
    if len(sums) > 1 and len(used) * sums[:1].size > 2 * _SMALL_TABLE:
        for half in spans(len(sums), (len(sums) + 1) // 2):
            _add_terms_in_numpy(layout, values, documents.part(half), sums[half])
        return
    cells, places = layout.cells_of(used)
    table = np.zeros((len(used) + 1, *sums.shape[1:]), np.float32)
    table[places, layout.classes[cells]] = values.take(cells, 0)
    tokens = np.append(np.cumsum(present) - 1, -1)[documents.tokens]
    for row, scale, (start, stop) in zip(sums, documents.shrinking, pairwise(documents.rows), strict=True):
        exact = np.float32 if stop - start < _TOKENS_IN_SINGLES else np.float64
        row += scale * np.einsum("tcv->cv", table.take(tokens[start:stop], 0), dtype=exact)


def with_rows(weights: Weights, tokens: Ints, rows: Floats, size: int) -> Weights:
    """Add a row to each of these tokens, of `size` in all. A dense table is changed in place."""
    if isinstance(weights, DenseWeights):
        weights.table[tokens] += rows
        return weights
    places = np.full(size + 1, -1, np.int32)
    places[tokens] = np.arange(len(tokens))
    return PatchedWeights(weights, places, DenseWeights(np.ascontiguousarray(rows)))


def _add_in_numpy(weights: Weights, scores: Floats, documents: Bags, scales: Floats) -> None:
    documents = documents.where(documents.tokens >= 0)
    rows, tokens = owners(documents.rows), documents.tokens
    used = np.flatnonzero(counts := np.bincount(tokens)) if len(tokens) > _FEW_TOKENS else tokens
    if len(used) < len(tokens) and len(used) * scores.shape[1] <= _SMALL_TABLE:
        weights, tokens = DenseWeights(weights.of(used)), (np.cumsum(counts > 0) - 1)[tokens]
    step = max(1, _CACHED_CELLS // scores.shape[1])
    for start in range(0, len(tokens), step):
        part = rows[start : start + step]
        firsts = np.flatnonzero(np.diff(part, prepend=-1))
        sums = np.add.reduceat(weights.of(tokens[start : start + step]), firsts)
        scores[part[firsts]] += sums * scales[part[firsts], None]
