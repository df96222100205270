"""Out-of-fold scores of text: each document is scored by counts and an SVM that were trained without it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from naively.arrays import Array, Flags, Floats, Ints
from naively.kernels.bags import Bags, count_cells
from naively.kernels.threads import spans
from naively.kernels.token_weights import SparseWeights, sparse_weights, sum_terms
from naively.stats.base import Classes
from naively.stats.cells import TokenCells
from naively.stats.tally import Tally
from naively.tuning.text.corrections import FOLD_PASSES, PASSES, SampleView, SvmFit, SvmTrainer
from naively.tuning.text.stacking import BIASES, CandidateScores, CountTransforms, TextWeights

MANY_CLASSES, RIVALS = 30, 10
"""With more classes, a document's loss is estimated from its likeliest few and as many of the rest."""
ALONE_WEIGHT = 0.1
"""What a document counts for when one view must score it alone. Views say much the same, so without
this one may be set against another, and mislead in a document that lacks the other."""
_ALONE_ROWS = 60
_SCORES_AT_ONCE = 1 << 14


@dataclass(frozen=True)
class TextSample:
    """The tuning sample under the views in use. Weights and counts are in units of a typical document."""

    views: list[SampleView]
    classes: Classes
    transforms: CountTransforms
    svm: SvmTrainer | None


@dataclass(frozen=True)
class _ValidationView:
    """The validation documents under one view, and the training counts of the tokens in them."""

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

    def sums(self, transforms: CountTransforms, parts: Sequence[slice]) -> Iterator[Floats]:
        """For each part, documents by classes by transforms."""
        layout = sparse_weights(self.size, len(self.totals), self.cells.keys, self.cells.counts)
        values = transforms.values(self.cells, self.totals)
        return sum_terms(layout, values, transforms.size, [*map(self.bags.part, parts)])

    def weights(self, transforms: CountTransforms, weights: Floats) -> SparseWeights:
        values = transforms.weighted_sum(self.cells, self.totals, weights)
        return sparse_weights(self.size, len(self.totals), self.cells.keys, values)


class TextFold:
    """Counts and an SVM from the training rows, and what they say of the validation `rows`."""

    def __init__(self, sample: TextSample, rows: Ints, leave_out: bool = True) -> None:
        """Without `leave_out`, the training rows are the whole sample."""
        self.rows, self._sample = rows, sample
        classes, weights = sample.classes, np.array(sample.classes.weights)
        cells = [view.cells for view in sample.views]
        if leave_out:
            weights[rows] = 0
            by = classes.codes, classes.count, weights
            counted = (count_cells(view.bags, len(view.lexicon), *by) for view in sample.views)
            cells = [TokenCells(keys, Tally(counts)) for keys, counts in counted]
        self._views = [
            _ValidationView.of(view.bags.take(rows), len(view.lexicon), part, classes.count)
            for view, part in zip(sample.views, cells, strict=True)
        ]
        self.svm: SvmFit | None = None
        self._svm_scores = np.zeros((0, len(rows), classes.count))
        """Views by documents by classes. Without an SVM it has no views."""
        if sample.svm is not None:
            self.svm = sample.svm.train(cells, np.flatnonzero(weights), FOLD_PASSES if leave_out else PASSES)
            self._svm_scores = sample.svm.scores(self.svm, rows)

    def candidate_scores(self, filled: Flags, seed: int) -> list[CandidateScores]:
        """For the documents that are `filled` with words: by all views, then by each view alone."""
        sample, size = self._sample, self._sample.transforms.size
        classes, count = sample.classes.take(self.rows), sample.classes.count
        candidates, counted = self._counted_scores(seed)
        truth, stands_for = classes.codes, np.ones(count)
        if count > MANY_CLASSES:
            truth, stands_for = np.zeros_like(truth), np.repeat([1, count / RIVALS - 1], RIVALS)
        prior = np.bincount(sample.classes.codes, sample.classes.weights, count)
        svm = np.take_along_axis(self._svm_scores, candidates[None], 2).transpose(0, 2, 1)
        intercepts = np.zeros(count) if self.svm is None else self.svm.intercepts
        others = [svm.sum(0), intercepts[candidates.T], np.log(prior / prior.sum())[candidates.T]]
        scores = np.ascontiguousarray(np.concatenate([counted, others], dtype=np.float32))
        # Nothing can be learned from failing to name a class that the training rows lack.
        usable = np.flatnonzero(filled[self.rows] & (self._views[0].totals[classes.codes] > 0))
        weights = np.array(classes.weights)
        found = [CandidateScores(scores.take(usable, 2), stands_for, truth[usable], weights[usable])]
        for place, view in enumerate(self._views):
            rows = usable[view.bags.lengths[usable] > 0]
            few = rows[:: max(1, len(rows) // _ALONE_ROWS)]
            alone = scores.take(few, 2)
            alone[: place * size] = alone[(place + 1) * size : -BIASES] = 0
            alone[-BIASES - 1] = svm[place][:, few] if len(svm) else 0
            share = ALONE_WEIGHT * len(rows) / max(1, len(few))
            found.append(CandidateScores(alone, stands_for, truth[few], weights[few] * share))
        return found

    def scores(self, stacking: TextWeights) -> Floats:
        """What a table with these stacking weights gives the validation documents."""
        by_view = zip(self._views, np.split(stacking.weights[:-1], len(self._views)), strict=True)
        scores = stacking.weights[-1] * self._svm_scores.sum(0)
        for view, weights in by_view:
            view.weights(self._sample.transforms, weights).add_to(scores, view.bags, view.bags.shrinking)
        tempered: Floats = scores * stacking.tempering.of_scores(scores)[:, None]
        return tempered

    def _counted_scores(self, seed: int) -> tuple[Ints, Array]:
        """Each document's candidate classes; and their scores, as views' transforms by candidates by documents."""
        transforms, classes = self._sample.transforms, self._sample.classes.take(self.rows)
        parts, generator = spans(len(classes), _SCORES_AT_ONCE // classes.count), np.random.default_rng(seed)
        candidates, scores = [], []
        for part, *sums in zip(parts, *(view.sums(transforms, parts) for view in self._views), strict=True):
            chosen: Ints = np.broadcast_to(np.arange(classes.count), sums[0].shape[:2])
            if classes.count > MANY_CLASSES:
                counted = np.sum([np.einsum("dct->dc", found) for found in sums], 0)
                rough = _standardised(counted) + _standardised(self._svm_scores[:, part].sum(0))
                chosen = _with_rivals(classes.codes[part], rough, generator)
            cells = chosen.T + classes.count * np.arange(len(chosen))
            candidates.append(chosen)
            taken = [found.reshape(-1, transforms.size).take(cells, 0) for found in sums]
            scores.append(np.concatenate(taken, 2, dtype=np.float32).transpose(2, 0, 1))
        return np.concatenate(candidates), np.concatenate(scores, 2)


def _with_rivals(truth: Ints, scores: Floats, generator: np.random.Generator) -> Ints:
    """Each row's true class, its likeliest rivals, and as many drawn evenly from the rest."""
    scores[np.arange(len(scores)), truth] = np.inf
    order = np.argsort(-scores, axis=1)
    strata = (np.arange(RIVALS) + generator.random((len(scores), 1))) * (scores.shape[1] / RIVALS - 1)
    return np.hstack([order[:, :RIVALS], np.take_along_axis(order, RIVALS + strata.astype(np.intp), 1)])


def _standardised(scores: Floats) -> Floats:
    standardised: Floats = scores / np.maximum(scores.std(1, keepdims=True), 1e-12)
    return standardised
