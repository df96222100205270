"""Held-out evidence: each document is scored by counts that hold neither it nor a copy of it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from naively.arrays import Array, Flags, Floats, Ints
from naively.kernels.bags import Bags, count_cells
from naively.kernels.threads import each, spans
from naively.kernels.token_weights import DenseWeights, SparseWeights, sparse_weights, sum_terms
from naively.stats.base import Classes
from naively.stats.cells import TokenCells
from naively.stats.tally import Tally
from naively.tuning.text.corrections import Corrector, SampleView, Trained
from naively.tuning.text.stacking import BIASES, Choices, Recipe
from naively.tuning.text.terms import Terms

FOLDS = 5
MOST_CANDIDATES = 100
"""With more classes than this, a document's loss is judged on `2 * RIVALS` of them."""
RIVALS = 25
ALONE_WEIGHT = 0.1
"""What a document counts for when one view must judge it alone. Views say much the same, so without
this one may be set against another, and mislead in a document that lacks the other."""
DISPUTED = 0.15
"""Copies keep their label. Where this share of the documents has a twin with another, repeats are real."""
_ALONE_ROWS = 60
_SCORES_AT_ONCE = 1 << 19


def copies_of(words: Bags, size: int) -> Ints:
    """A number for each document, shared by those that have the same set of words."""
    # Whole numbers add exactly in any order, up to 8,000 words; longer copies have them in one order.
    marks = np.random.default_rng(0).integers(2**40, size=(size, 1)).astype(np.float64)
    digests = np.zeros((len(words.lengths), 1))
    DenseWeights(marks).add_to(digests, words, np.ones(len(digests)))
    return np.unique(digests[:, 0], return_inverse=True)[1]


def recur(copies: Ints, codes: Ints) -> bool:
    """Whether most documents are repeats that were observed apart, as they must be if their labels differ."""
    sizes = np.bincount(copies)
    if 2 * np.count_nonzero(sizes) >= len(copies):
        return False
    labels = np.bincount(np.unique(np.column_stack([copies, codes]), axis=0)[:, 0])
    return bool(np.average(labels > 1, weights=sizes) > DISPUTED)


def deal_folds(copies: Ints, codes: Ints, seed: int) -> Ints:
    """Each document's fold. Copies stay together, and each class is spread evenly."""
    firsts = np.unique(copies, return_index=True)[1]
    order = np.lexsort((np.random.default_rng(seed).random(len(firsts)), codes[firsts]))
    folds = np.empty(len(firsts), np.int64)
    folds[order] = np.arange(len(firsts)) % FOLDS
    return folds[copies]


@dataclass(frozen=True)
class _HeldView:
    """The held documents under one view, and the other documents' counts of the tokens in them."""

    bags: Bags
    cells: TokenCells
    totals: Floats
    size: int

    @classmethod
    def of(cls, bags: Bags, size: int, cells: TokenCells, classes: int) -> Self:
        wanted, known = np.zeros(size + 1, np.bool_), np.zeros(size + 1, np.bool_)
        wanted[bags.tokens] = True
        needed = cells.take(np.flatnonzero(wanted[cells.tokens]))
        known[needed.tokens] = True
        names = np.where(known, np.cumsum(known, dtype=np.int32) - np.int32(1), np.int32(-1))
        totals = np.bincount(cells.classes, cells.counts, classes).astype(np.float64)
        return cls(Bags(bags.rows, names[bags.tokens]), needed.renamed(names), totals, int(known.sum()))

    def evidence(self, terms: Terms, parts: Sequence[slice], candidates: Ints) -> Array:
        """Terms by documents by each document's candidate classes."""
        evidence = np.empty((terms.size, *candidates.shape), np.float32)
        layout = sparse_weights(self.size, len(self.totals), self.cells.keys, self.cells.counts)
        sums = sum_terms(
            layout, terms.values(self.cells, self.totals), terms.size, map(self.bags.part, parts)
        )
        for part, found in zip(parts, sums, strict=True):
            chosen = found[np.arange(len(found))[:, None], candidates[part]]
            evidence[:, part] = np.moveaxis(chosen, 2, 0)
        return evidence

    def weights(self, terms: Terms, weights: Floats) -> SparseWeights:
        values = terms.folded(self.cells, self.totals, weights)
        return sparse_weights(self.size, len(self.totals), self.cells.keys, values)


@dataclass(frozen=True)
class Fold:
    """Some documents, and what all the others teach about them."""

    held: Ints
    classes: Classes
    """Of the whole sample, with weights."""
    terms: Terms
    views: list[_HeldView]
    corrections: Floats
    """Views by held documents by classes. Without corrections, it has no views."""
    intercepts: Floats

    @classmethod
    def of(
        cls,
        held: Ints,
        views: Sequence[SampleView],
        classes: Classes,
        terms: Terms,
        corrector: Corrector | None,
    ) -> Self:
        weights = np.array(classes.weights)
        weights[held] = 0
        cells, held_views = [], []
        for lexicon, bags, _, _ in views:
            keys, counts = count_cells(bags, len(lexicon), classes.codes, classes.count, weights)
            cells.append(TokenCells(keys, Tally(counts)))
            held_views.append(_HeldView.of(bags.take(held), len(lexicon), cells[-1], classes.count))
        if corrector is None:
            return cls(
                held,
                classes,
                terms,
                held_views,
                np.zeros((0, len(held), classes.count)),
                np.zeros(classes.count),
            )
        trained = corrector.train(cells, np.flatnonzero(weights))
        return cls(held, classes, terms, held_views, corrector.scores(trained, held), trained.intercepts)

    @classmethod
    def learned(
        cls,
        rows: Ints,
        views: Sequence[SampleView],
        classes: Classes,
        terms: Terms,
        corrector: Corrector | None,
        trained: Trained | None,
    ) -> Self:
        """With nothing held out: what the whole sample says of some of its own documents."""
        own = [
            _HeldView.of(bags.take(rows), len(lexicon), cells, classes.count)
            for lexicon, bags, cells, _ in views
        ]
        if corrector is None or trained is None:
            return cls(
                rows, classes, terms, own, np.zeros((0, len(rows), classes.count)), np.zeros(classes.count)
            )
        return cls(rows, classes, terms, own, corrector.scores(trained, rows), trained.intercepts)

    def choices(self, filled: Flags, seed: int) -> list[Choices]:
        """The evidence for the documents that are `filled` with words: of all views, then of each alone."""
        held, count = self.classes.take(self.held), self.classes.count
        parts = spans(len(held), _SCORES_AT_ONCE // count)
        if count > MOST_CANDIDATES:
            candidates, truth = self._candidates(parts, seed), np.zeros_like(held.codes)
            stands_for = np.repeat([1, count / RIVALS - 1], RIVALS)
        else:
            candidates, truth = np.broadcast_to(np.arange(count), (len(held), count)), held.codes
            stands_for = np.ones(count)
        class_weight = np.bincount(self.classes.codes, self.classes.weights, count)
        corrections = np.take_along_axis(self.corrections, candidates[None], 2)
        others = [
            corrections.sum(0),
            self.intercepts[candidates],
            np.log(class_weight / class_weight.sum())[candidates],
        ]
        by_view = each(lambda view: view.evidence(self.terms, parts, candidates), self.views)
        evidence = np.concatenate([*by_view, others], dtype=np.float32)
        # Nothing can be learned from failing to name a class that the other folds lack.
        usable = np.flatnonzero(filled[self.held] & (self.views[0].totals[held.codes] > 0))
        weights = np.array(held.weights)
        whole = evidence.take(usable, 1), truth[usable], weights[usable]
        parts_of = [whole]
        for place, view in enumerate(self.views):
            rows = usable[view.bags.lengths[usable] > 0]
            few = rows[:: max(1, len(rows) // _ALONE_ROWS)]
            alone, own = evidence.take(few, 1), slice(place * self.terms.size, (place + 1) * self.terms.size)
            alone[: own.start] = alone[own.stop : -BIASES] = 0
            alone[-BIASES - 1] = corrections[place, few] if len(corrections) else 0
            parts_of.append((alone, truth[few], weights[few] * ALONE_WEIGHT * len(rows) / max(1, len(few))))
        return [Choices(evidence, stands_for, *rest) for evidence, *rest in parts_of]

    def _candidates(self, parts: Sequence[slice], seed: int) -> Ints:
        """The true class, its likeliest rivals, and as many drawn from the rest."""
        rough = [view.weights(self.terms, np.ones(self.terms.size)) for view in self.views]
        generator, candidates = np.random.default_rng(seed), np.empty((len(self.held), 2 * RIVALS), np.int64)
        for part in parts:
            scores = self._sum(rough, part)
            scores[np.arange(len(scores)), self.classes.codes[self.held[part]]] = np.inf
            order = np.argpartition(-scores, (0, RIVALS), axis=1)
            drawn = generator.integers(RIVALS, self.classes.count, (len(scores), RIVALS))
            candidates[part] = np.hstack([order[:, :RIVALS], np.take_along_axis(order, drawn, 1)])
        return candidates

    def _sum(self, weights: Sequence[SparseWeights], part: slice) -> Floats:
        scores = np.zeros((part.stop - part.start, self.classes.count))
        for view, table in zip(self.views, weights, strict=True):
            bags = view.bags.part(part)
            table.add_to(scores, bags, bags.shrinking)
        return scores

    def scores(self, recipe: Recipe) -> Floats:
        """What a table with this recipe gives the held documents."""
        by_view = zip(self.views, np.split(recipe.weights[:-1], len(self.views)), strict=True)
        scores = self._sum(
            [view.weights(self.terms, weights) for view, weights in by_view], slice(0, len(self.held))
        )
        scores += recipe.weights[-1] * self.corrections.sum(0)
        return scores * recipe.tempering.of_scores(scores)[:, None]
