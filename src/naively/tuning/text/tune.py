"""Tune a text column on a sample of its rows."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from naively.arrays import Flags, Floats, Ints
from naively.data.labels import Labelled
from naively.data.rows import Rows
from naively.data.texts import documents_of
from naively.data.tokens import TextOptions
from naively.errors import warn
from naively.families.text import TextViews
from naively.kernels.bags import Bags, index_documents
from naively.kernels.lexicon import Lexicon
from naively.kernels.threads import each
from naively.settings import Settings
from naively.stats.base import Classes, Statistic
from naively.stats.cells import TokenCells
from naively.stats.tally import Tally
from naively.stats.tokens import TokenCounts
from naively.tuning.text.corrections import MOST_CLASSES, Corrector, SampleView, Trained
from naively.tuning.text.folds import FOLDS, Fold, copies_of, deal_folds, recur
from naively.tuning.text.stacking import BIASES, Choices, Recipe, fit_recipe, joined
from naively.tuning.text.terms import SMOOTHINGS, Terms
from naively.tuning.text.tuning import Correction, TextTuning

FEWEST_DOCUMENTS = 30
ENOUGH_HELD = 3000
"""No more folds are judged once this many documents have been held out."""
LEARNED_ROWS, LEARNED_WEIGHT = 60, 30.0
"""So many documents are also judged as they were learned, and together count for so many held-out ones."""
REPEAT_WEIGHT = 0.25
"""They count for more as more of the documents are repeats, since then some to come will be too."""
LEAST_VIEW_SHARE = 0.2
"""A view is read only if this share of the documents has tokens under it."""
MOST_CHARACTER_CELLS = 4_000_000
"""Nearly every class has each common character n-gram, so with very many classes they cost too much."""


class TunedText(NamedTuple):
    tuning: TextTuning
    counted: dict[str, Statistic]
    """The sample's statistic, by its counter's key."""
    held_out: Floats | None
    """Rows by classes: what the tuning's table would give each row had it never been learned."""


def tune_text(
    rows: Rows, column: int, labelled: Labelled, settings: Settings, every_row: bool
) -> TunedText | None:
    """None if there are too few distinct documents to judge by. `held_out` needs `every_row`."""
    documents, classes, seed = documents_of(rows, column), labelled.classes, settings.random_state
    weights = np.ones(len(classes)) if classes.weights is None else classes.weights
    if classes.count < 2 or min(len(documents), weights.sum()) < FEWEST_DOCUMENTS:
        return None
    counter = TextViews(rows.schema, column)
    indexed = dict(zip(counter.views, index_documents(documents, list(counter.views.values())), strict=True))
    lexicon, words = indexed["words"]
    filled, copies = words.lengths > 0, copies_of(words, len(lexicon))
    distinct, weight = len(np.unique(copies[filled])), float(weights[filled].sum())
    if min(distinct, weight) < FEWEST_DOCUMENTS:
        return None
    limit = counter.options.vocabulary_limit
    counts = TokenCounts.of_indexed(documents, list(indexed.values()), classes, counter.views, limit)
    indexed = {name: found for name, found in indexed.items() if _is_read(name, found[1], filled, counts)}
    terms = Terms(SMOOTHINGS if settings.alpha is None else (max(settings.alpha, 1e-3),), weight / distinct)
    sample = _Sample.of(
        counts, indexed, Classes(classes.codes, classes.count, weights / terms.unit), terms, seed
    )
    if recur(copies[filled], classes.codes[filled]):
        copies = np.arange(len(copies))
    dealt, judged = deal_folds(copies, classes.codes, seed), min(FOLDS, -(-ENOUGH_HELD * FOLDS // distinct))
    folds, trained = sample.train([np.flatnonzero(dealt == i) for i in range(FOLDS if every_row else judged)])
    by_fold = [fold.choices(filled, seed) for fold in folds[:judged]]
    held = sum(len(whole.truth) for whole, *_ in by_fold)
    if 2 * held < FEWEST_DOCUMENTS:
        return None
    repeats = 1 - distinct / np.count_nonzero(filled)
    learned = sample.learned(
        filled, trained, LEARNED_WEIGHT + REPEAT_WEIGHT * repeats * min(held, distinct), seed
    )
    choices = joined([part for parts in zip(*by_fold, strict=True) for part in parts] + [learned])
    alone, corrected = _recipes(choices, held, trained is not None)
    _warn_of_unused(counter.options)
    intercepts = np.zeros(classes.count) if trained is None else trained.intercepts
    corrections = sample.corrections(trained)
    tuning = TextTuning(list(indexed), terms, alone, corrected, labelled.keys, corrections, intercepts)
    return TunedText(tuning, {counter.key: counts}, _held_out(folds, corrected) if every_row else None)


def _warn_of_unused(options: TextOptions) -> None:
    if options.event_model != TextOptions.event_model or options.ngram_range != TextOptions.ngram_range:
        warn(
            "Tuned mode chooses its own views of text, so the event model and n-gram range do not change "
            'its answers. To use them, train with mode="plain" (--plain).'
        )


def _is_read(name: str, bags: Bags, filled: Flags, counts: TokenCounts) -> bool:
    vocabulary = counts.vocabularies[name]
    crowded = vocabulary.classes > MOST_CLASSES and len(vocabulary.cells()) > MOST_CHARACTER_CELLS
    if crowded and counts.views[name].characters:
        return False
    return bool(np.count_nonzero(bags.lengths) >= LEAST_VIEW_SHARE * np.count_nonzero(filled))


def _recipes(choices: Choices, held: int, corrected: bool) -> tuple[Recipe, Recipe]:
    """For the counts alone, and for the counts beside the corrections."""
    uncorrected = choices.evidence.copy()
    uncorrected[-BIASES - 1 : -1] = 0
    recipes = each(
        lambda part: fit_recipe(part, held),
        [choices._replace(evidence=uncorrected), choices][: 1 + corrected],
    )
    return recipes[0], recipes[-1]


def _held_out(folds: list[Fold], recipe: Recipe) -> Floats:
    out = np.zeros((len(folds[0].classes), folds[0].classes.count))

    def score(fold: Fold) -> None:
        out[fold.held] = fold.scores(recipe)

    each(score, folds)
    return out


@dataclass(frozen=True)
class _Sample:
    """The views in use. Weights and counts here are in units of a typical document."""

    views: list[SampleView]
    classes: Classes
    terms: Terms
    corrector: Corrector | None

    @classmethod
    def of(
        cls,
        counts: TokenCounts,
        indexed: dict[str, tuple[Lexicon, Bags]],
        classes: Classes,
        terms: Terms,
        seed: int,
    ) -> Self:
        views = []
        for name, (lexicon, bags) in indexed.items():
            kept = counts.vocabularies[name]
            if kept.pruned:
                bags = Bags(bags.rows, kept.lexicon.find(lexicon.spans())[bags.tokens])
            cells = kept.cells()
            if terms.unit != 1:
                cells = TokenCells(cells.keys, Tally(cells.counts / terms.unit))
            views.append(SampleView(kept.lexicon, bags, cells, counts.views[name].opening))
        corrector = Corrector.of(views, classes, seed) if classes.count <= MOST_CLASSES else None
        return cls(views, classes, terms._replace(unit=1.0), corrector)

    def train(self, helds: list[Ints]) -> tuple[list[Fold], Trained | None]:
        """A fold for each set of held rows, and the corrections of the whole sample, side by side."""

        def work(held: Ints | None) -> Fold | Trained | None:
            if held is not None:
                return Fold.of(held, self.views, self.classes, self.terms, self.corrector)
            if self.corrector is None:
                return None
            return self.corrector.train([view.cells for view in self.views], np.arange(len(self.classes)))

        *folds, whole = each(work, [*helds, None])
        return [fold for fold in folds if isinstance(fold, Fold)], whole if isinstance(
            whole, Trained
        ) else None

    def learned(self, filled: Flags, trained: Trained | None, weight: float, seed: int) -> Choices:
        """Where held-out documents show little, signed weights may turn a word against the only class that had it.

        These choices forbid that. Any sound weights get them right by far, and so are not moved by them.
        """
        rows = np.sort(np.random.default_rng(seed).permutation(np.flatnonzero(filled))[:LEARNED_ROWS])
        fold = Fold.learned(rows, self.views, self.classes, self.terms, self.corrector, trained)
        whole = fold.choices(filled, seed)[0]
        return whole._replace(weights=whole.weights * weight / max(whole.weights.sum(), 1e-300))

    def corrections(self, trained: Trained | None) -> list[Correction]:
        if trained is None or self.corrector is None:
            return []
        found = []
        for view, tokens, table in zip(self.views, self.corrector.chosen, trained.tables, strict=True):
            moved = np.flatnonzero(np.einsum("tc->t", np.abs(table)))
            found.append(Correction(view.lexicon.take(tokens[moved]), table.take(moved, 0)))
        return found
