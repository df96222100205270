"""Tune a text column on a sample of its rows."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from naively.arrays import Flags, Floats, Ints
from naively.columns.labels import Labelled
from naively.columns.rows import Rows
from naively.columns.texts import documents_of
from naively.families.text import TextViews
from naively.kernels.bags import Bags, index_documents
from naively.kernels.lexicon import Lexicon
from naively.kernels.threads import each, spans
from naively.settings import Settings
from naively.statistics.base import Classes, Statistic
from naively.statistics.cells import Cells
from naively.statistics.tokens import TokenCounts
from naively.tuning.text.corrections import MOST_CLASSES, Corrector, Trained
from naively.tuning.text.folds import FOLDS, HeldView, cells_without, copies_of, deal_folds
from naively.tuning.text.stacking import Choices, fit_weights
from naively.tuning.text.terms import SMOOTHINGS, Terms
from naively.tuning.text.tuning import Correction, TextTuning

FEWEST_DOCUMENTS = 30
ENOUGH_HELD = 3000
LEAST_SHORT_SHARE = 0.2
"""Character n-grams are read only if this share of the documents is short enough to have them."""
MOST_CANDIDATES = 100
_SCORES_AT_ONCE = 1 << 22


class TunedText(NamedTuple):
    tuning: TextTuning
    counted: dict[str, Statistic]
    """The sample's statistic, by its counter's key."""
    held_out: Floats | None
    """Rows by classes: what the tuning's table would give each row had it never been learned."""


class _Fold(NamedTuple):
    held: Ints
    views: list[HeldView]
    class_weight: Floats
    corrections: Floats | None
    intercepts: Floats


def tune_text(
    rows: Rows, column: int, labelled: Labelled, settings: Settings, every_row: bool
) -> TunedText | None:
    """None if there are too few distinct documents to judge by. `held_out` needs `every_row`."""
    documents, classes = documents_of(rows, column), labelled.classes
    weights = np.ones(len(classes)) if classes.weights is None else classes.weights
    if classes.count < 2 or min(len(documents), weights.sum()) < FEWEST_DOCUMENTS:
        return None
    counter = TextViews(rows.schema, column)
    indexed = index_documents(documents, list(counter.views.values()))
    filled = indexed[0][1].lengths > 0
    copies = copies_of(indexed[0][1], len(indexed[0][0]))
    distinct = len(np.unique(copies[filled]))
    if min(distinct, weights[filled].sum()) < FEWEST_DOCUMENTS:
        return None
    counts = TokenCounts.of_indexed(
        documents, indexed, classes, counter.views, counter.options.vocabulary_limit
    )
    smoothings = SMOOTHINGS if settings.alpha is None else (max(settings.alpha, 1e-3),)
    terms = Terms(smoothings, float(weights[filled].sum() / distinct))
    sample = _Sample.of(counts, indexed, Classes(classes.codes, classes.count, weights / terms.unit), terms)
    dealt = deal_folds(copies, classes.codes, settings.random_state)
    wanted = FOLDS if every_row else min(FOLDS, -(-ENOUGH_HELD * FOLDS // distinct))
    folds, trained = sample.train(
        [np.flatnonzero(dealt == fold) for fold in range(wanted)], settings.random_state
    )
    alone, corrected = sample.weigh(folds, filled, settings.random_state)
    if alone is None or corrected is None:
        return None
    intercepts = np.zeros(classes.count) if trained is None else trained.intercepts
    corrections = sample.corrections(trained)
    names = sample.names
    tuning = TextTuning(
        names, terms, alone, corrected, labelled.keys, corrections, intercepts, float(weights.sum())
    )
    return TunedText(tuning, {counter.key: counts}, sample.held_out(folds, corrected) if every_row else None)


@dataclass(frozen=True)
class _Sample:
    """Weights and counts here are in units of a typical document."""

    names: list[str]
    lexicons: list[Lexicon]
    views: list[Bags]
    cells: list[Cells]
    classes: Classes
    terms: Terms
    corrector: Corrector | None

    @classmethod
    def of(
        cls, counts: TokenCounts, indexed: list[tuple[Lexicon, Bags]], classes: Classes, terms: Terms
    ) -> "_Sample":
        short, filled = (np.count_nonzero(indexed[view][1].lengths) for view in (-1, 0))
        names = list(counts.views)[: None if short >= LEAST_SHORT_SHARE * filled else -1]
        vocabularies = [counts.vocabularies[name] for name in names]
        views = [
            Bags(bags.rows, kept.lexicon.find(lexicon.spans())[bags.tokens]) if kept.pruned else bags
            for kept, (lexicon, bags) in zip(vocabularies, indexed, strict=False)
        ]
        cells = [Cells(v.cells().keys, v.cells().tally.apply(lambda n: n / terms.unit)) for v in vocabularies]
        corrector = Corrector.of(views, cells, classes) if classes.count <= MOST_CLASSES else None
        return cls(
            names,
            [v.lexicon for v in vocabularies],
            views,
            cells,
            classes,
            terms._replace(unit=1.0),
            corrector,
        )

    @property
    def weights(self) -> Floats:
        assert self.classes.weights is not None
        return self.classes.weights

    def train(self, helds: list[Ints], seed: int) -> tuple[list[_Fold], Trained | None]:
        """A fold for each set of held rows, and the corrections of the whole sample, side by side."""

        def work(held: Ints | None) -> _Fold | Trained | None:
            if held is not None:
                return self._fold(held, seed)
            return self.corrector and self.corrector.train(self.cells, np.arange(len(self.classes)), seed)

        *folds, whole = each(work, [*helds, None])
        return [fold for fold in folds if isinstance(fold, _Fold)], whole if isinstance(
            whole, Trained
        ) else None

    def _fold(self, held: Ints, seed: int) -> _Fold:
        count, sizes = self.classes.count, list(map(len, self.lexicons))
        cells = [
            cells_without(bags, size, self.classes, held)
            for bags, size in zip(self.views, sizes, strict=True)
        ]
        views = [
            HeldView.of(bags.take(held), size, rest, count)
            for bags, size, rest in zip(self.views, sizes, cells, strict=True)
        ]
        others = np.delete(np.arange(len(self.classes)), held)
        class_weight = np.bincount(self.classes.codes[others], self.weights[others], count).astype(np.float64)
        if self.corrector is None:
            return _Fold(held, views, class_weight, None, np.zeros(count))
        trained = self.corrector.train(cells, others, seed)
        return _Fold(held, views, class_weight, self.corrector.scores(trained, held), trained.intercepts)

    def weigh(self, folds: list[_Fold], filled: Flags, seed: int) -> tuple[Floats | None, Floats | None]:
        """The weights for the counts alone, and with the corrections."""
        enough = int(np.searchsorted(np.cumsum([len(fold.held) for fold in folds]), ENOUGH_HELD)) + 1
        parts = [self._choices(fold, filled, seed) for fold in folds[:enough]]
        evidence = np.concatenate([part.evidence for part in parts], 1)
        choices = Choices(evidence, *(np.concatenate(field) for field in list(zip(*parts, strict=True))[1:]))
        if 2 * len(choices.truth) < FEWEST_DOCUMENTS:
            return None, None
        alone = np.insert(fit_weights(choices._replace(evidence=np.delete(evidence, -2, 0))), -1, 0)
        return alone, alone if self.corrector is None else fit_weights(choices)

    def _choices(self, fold: _Fold, filled: Flags, seed: int) -> Choices:
        truth, count = self.classes.codes[fold.held], self.classes.count
        # Nothing can be learned from failing to name a class that the other folds lack.
        usable = filled[fold.held] & (fold.class_weight[truth] > 0)
        class_weight = np.bincount(self.classes.codes, self.weights, count)
        log_shares = np.log(class_weight / class_weight.sum())
        parts = spans(len(truth), _SCORES_AT_ONCE // count)
        candidates, offsets = None, np.zeros((len(truth), count))
        sizes = np.broadcast_to(log_shares, offsets.shape)
        corrections = offsets if fold.corrections is None else fold.corrections
        if count > MOST_CANDIDATES:
            candidates, offsets = self._candidates(fold, parts, seed)
            sizes, corrections = log_shares[candidates], np.take_along_axis(corrections, candidates, 1)
            truth = np.zeros_like(truth)
        by_view = each(lambda view: view.evidence(self.terms, parts, candidates), fold.views)
        evidence = np.concatenate([*by_view, corrections[None], sizes[None]], dtype=np.float32)
        return Choices(
            evidence[:, usable], (offsets + sizes)[usable], truth[usable], self.weights[fold.held][usable]
        )

    def _candidates(self, fold: _Fold, parts: list[slice], seed: int) -> tuple[Ints, Floats]:
        """The true class, its likeliest rivals, and a draw from the rest that stands for all of them."""
        count, half = self.classes.count, MOST_CANDIDATES // 4
        rough = [view.weights(self.terms, np.ones(self.terms.size)) for view in fold.views]
        generator, candidates = np.random.default_rng(seed), np.empty((len(fold.held), 2 * half), np.int64)
        for part in parts:
            truth = self.classes.codes[fold.held[part]]
            scores = np.zeros((len(truth), count))
            for view, weights in zip(fold.views, rough, strict=True):
                bags = view.bags.part(part)
                weights.add_to(scores, bags, bags.shrinking)
            scores[np.arange(len(truth)), truth] = np.inf
            order = np.argpartition(-scores, (0, half), axis=1)
            drawn = generator.integers(half, count, (len(truth), half))
            candidates[part] = np.hstack([order[:, :half], np.take_along_axis(order, drawn, 1)])
        return candidates, np.tile(np.repeat([0, np.log(count / half - 1)], half), (len(candidates), 1))

    def held_out(self, folds: list[_Fold], weights: Floats) -> Floats:
        out = np.zeros((len(self.classes), self.classes.count))

        def score(fold: _Fold) -> None:
            scores = np.zeros((len(fold.held), self.classes.count))
            for view, by_term in zip(fold.views, np.split(weights[:-2], len(self.views)), strict=True):
                view.weights(self.terms, by_term).add_to(scores, view.bags, view.bags.shrinking)
            if fold.corrections is not None:
                scores += weights[-2] * (fold.corrections - fold.intercepts)
            out[fold.held] = scores

        each(score, folds)
        return out

    def corrections(self, trained: Trained | None) -> list[Correction]:
        if trained is None or self.corrector is None:
            return []
        found = []
        for lexicon, tokens, table in zip(self.lexicons, self.corrector.chosen, trained.tables, strict=True):
            moved = np.flatnonzero(np.einsum("tc->t", np.abs(table)))
            found.append(Correction(lexicon.take(tokens[moved]), table.take(moved, 0)))
        return found
