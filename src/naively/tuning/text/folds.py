"""Held-out evidence: each document is scored by counts that hold neither it nor a copy of it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from naively.arrays import Array, Floats, Ints
from naively.kernels.bags import Bags, count_cells
from naively.kernels.token_weights import SparseWeights, sparse_weights
from naively.statistics.base import Classes
from naively.statistics.cells import Cells
from naively.statistics.tally import Tally
from naively.tuning.text.terms import Terms

FOLDS = 5


def copies_of(words: Bags, size: int) -> Ints:
    """A number for each document, shared by those that have the same set of words."""
    marks = np.random.default_rng(0).integers(2**63, size=size + 1, dtype=np.uint64)
    filled = np.flatnonzero(words.lengths)
    digests = np.zeros(len(words.lengths), np.uint64)
    digests[filled] = np.add.reduceat(marks[words.tokens], words.rows[filled])
    return np.unique(digests, return_inverse=True)[1]


def deal_folds(copies: Ints, codes: Ints, seed: int) -> Ints:
    """Each document's fold. Copies stay together, and each class is spread evenly."""
    firsts = np.unique(copies, return_index=True)[1]
    order = np.lexsort((np.random.default_rng(seed).random(len(firsts)), codes[firsts]))
    folds = np.empty(len(firsts), np.int64)
    folds[order] = np.arange(len(firsts)) % FOLDS
    return folds[copies]


def cells_without(bags: Bags, size: int, classes: Classes, held: Ints) -> Cells:
    weights = np.ones(len(classes)) if classes.weights is None else classes.weights.copy()
    weights[held] = 0
    keys, counts = count_cells(bags, size, classes.codes, classes.count, weights)
    return Cells(keys, Tally(counts))


@dataclass(frozen=True)
class HeldView:
    """The held documents under one view, and the other documents' counts of the tokens in them."""

    bags: Bags
    cells: Cells
    totals: Floats
    size: int

    @classmethod
    def of(cls, bags: Bags, size: int, cells: Cells, classes: int) -> "HeldView":
        wanted, known = np.zeros(size + 1, np.bool_), np.zeros(size + 1, np.bool_)
        wanted[bags.tokens] = True
        needed = cells.take(np.flatnonzero(wanted[cells.tokens]))
        known[needed.tokens] = True
        names = np.where(known, np.cumsum(known, dtype=np.int32) - np.int32(1), np.int32(-1))
        totals = np.bincount(cells.classes, cells.counts, classes).astype(np.float64)
        return cls(Bags(bags.rows, names[bags.tokens]), needed.renamed(names), totals, int(known.sum()))

    def evidence(self, terms: Terms, parts: Sequence[slice], candidates: Ints | None) -> Array:
        """Terms by documents by classes, or by each document's candidate classes."""
        width = len(self.totals) if candidates is None else candidates.shape[1]
        evidence = np.empty((terms.size, len(self.bags.lengths), width), np.float32)
        layout = sparse_weights(self.size, len(self.totals), self.cells.keys, self.cells.counts)
        for term, values in zip(evidence, terms.values(self.cells, self.totals), strict=True):
            for part in parts:
                bags = self.bags.part(part)
                scores = np.zeros((len(bags.lengths), len(self.totals)))
                replace(layout, values=values).add_to(scores, bags, bags.shrinking)
                term[part] = scores if candidates is None else np.take_along_axis(scores, candidates[part], 1)
        return evidence

    def weights(self, terms: Terms, weights: Floats) -> SparseWeights:
        values = terms.folded(self.cells, self.totals, weights)
        return sparse_weights(self.size, len(self.totals), self.cells.keys, values)
