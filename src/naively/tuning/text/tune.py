"""Tune a text column on a sample of its rows: deal folds, score them out of fold, and fit stacking weights."""

from typing import NamedTuple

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
from naively.kernels.threads import each, thread_count
from naively.kernels.token_weights import DenseWeights
from naively.settings import Settings
from naively.stats.base import Classes, Statistic
from naively.stats.cells import TokenCells
from naively.stats.tally import Tally
from naively.stats.tokens import TokenCounts
from naively.tuning.splitter import connected, deal_folds
from naively.tuning.text.corrections import MOST_CLASSES, SampleView, SvmFit, SvmTrainer
from naively.tuning.text.near_copies import near_copies
from naively.tuning.text.out_of_fold import TextFold, TextSample
from naively.tuning.text.stacking import (
    SMOOTHINGS,
    CandidateScores,
    CountTransforms,
    TextWeights,
    fit_weights,
)
from naively.tuning.text.tuning import Correction, TextTuning

FOLDS = 5
FEWEST_DOCUMENTS = 30
FEWEST_CLUMPS = 100
"""Near copies that leave fewer clumps are more likely short texts from a small stock of words."""
ENOUGH_VALIDATION = 3000
"""No more folds are scored once they hold this many documents."""
DISPUTED = 0.15
"""Copies keep their label. Where this share of the documents has a twin with another, repeats are real."""
TRAINING_ROWS, TRAINING_WEIGHT = 60, 30.0
"""So many documents are also scored in sample, and together count for so many out-of-fold ones.

Where out-of-fold scores show little, signed weights may turn a word against the only class that had it.
These rows forbid that. Any sound weights get them right by far, and so are not moved by them."""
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
    rows: Rows,
    column: int,
    labelled: Labelled,
    settings: Settings,
    every_row: bool,
    groups: Ints | None = None,
) -> TunedText | None:
    """None if there are too few distinct documents to validate on. `held_out` needs `every_row`.

    Rows that share one of `groups` stay in one fold, as copies do.
    """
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
    repeats = 1 - distinct / np.count_nonzero(filled)
    if (size := len(np.unique((near := near_copies(words, copies, classes.codes))[filled]))) >= FEWEST_CLUMPS:
        copies, distinct = near, size
    limit = counter.options.vocabulary_limit
    counts = TokenCounts.of_indexed(documents, list(indexed.values()), classes, counter.views, limit)
    indexed = {name: found for name, found in indexed.items() if is_read(name, found[1], filled, counts)}
    smoothings = SMOOTHINGS if settings.alpha is None else (max(settings.alpha, 1e-3),)
    transforms = CountTransforms(smoothings, weight / distinct)
    classes = Classes(classes.codes, classes.count, weights / transforms.unit)
    sample = _sample_of(counts, indexed, classes, transforms, seed)
    if not _repeats_are_real(copies[filled], classes.codes[filled]):
        groups = (
            copies
            if groups is None
            else linked(groups, np.where(filled, copies, -1 - np.arange(len(copies))))
        )
    dealt = deal_folds(classes.codes, FOLDS, seed, groups)
    scored = min(FOLDS, -(-ENOUGH_VALIDATION * FOLDS // distinct))
    if dealt.min() == dealt.max():
        return None
    jobs = [(np.sort(np.random.default_rng(seed).permutation(np.flatnonzero(filled))[:TRAINING_ROWS]), False)]
    jobs += [
        (np.flatnonzero(dealt == fold), True) for fold in np.unique(dealt)[: FOLDS if every_row else scored]
    ]
    # Whole rounds of training come first. What is left over trains beside the others' scoring.
    left_over = len(jobs) % thread_count()
    trained = each(lambda job: TextFold(sample, *job), jobs[left_over:])

    def validate(job: int) -> tuple[TextFold, list[CandidateScores]]:
        fold = TextFold(sample, *jobs[job]) if job < left_over else trained[job - left_over]
        return fold, fold.candidate_scores(filled, seed) if job <= scored else []

    (whole, (in_sample, *_)), *others = each(validate, range(len(jobs)))
    folds, by_fold = [fold for fold, _ in others], [parts for _, parts in others[:scored]]
    validated = sum(len(parts[0].truth) for parts in by_fold)
    if 2 * validated < FEWEST_DOCUMENTS:
        return None
    worth = TRAINING_WEIGHT + REPEAT_WEIGHT * repeats * min(validated, distinct)
    in_sample = in_sample._replace(weights=in_sample.weights * worth / max(in_sample.weights.sum(), 1e-300))
    data = CandidateScores.joined(
        [*(part for parts in zip(*by_fold, strict=True) for part in parts), in_sample]
    )
    fitted = each(
        lambda with_svm: fit_weights(data, validated, with_svm), [False, True][: 1 + bool(whole.svm)]
    )
    warn_of_unused(counter.options)
    intercepts = np.zeros(classes.count) if whole.svm is None else whole.svm.intercepts
    corrections = corrections_of(sample.views, sample.svm, whole.svm)
    tuning = TextTuning(
        list(indexed), transforms, fitted[0], fitted[-1], labelled.keys, corrections, intercepts
    )
    out_of_fold = _out_of_fold(folds, fitted[-1], classes) if every_row else None
    return TunedText(tuning, {counter.key: counts}, out_of_fold)


def copies_of(words: Bags, size: int) -> Ints:
    """A number for each document, shared by those that have the same set of words."""
    # Whole numbers add exactly in any order, up to 8,000 words; longer copies have them in one order.
    marks = np.random.default_rng(0).integers(2**40, size=(size, 1)).astype(np.float64)
    digests = np.zeros((len(words.lengths), 1))
    DenseWeights(marks).add_to(digests, words, np.ones(len(digests)))
    return np.unique(digests[:, 0], return_inverse=True)[1]


def linked(groups: Ints, copies: Ints) -> Ints:
    """A number for each row, shared by those that a chain of groups and copies connects."""
    left, right = (np.unique(numbers, return_inverse=True)[1] for numbers in (groups, copies))
    return connected(left, len(left) + right, 2 * len(left))[left]


def _repeats_are_real(copies: Ints, codes: Ints) -> bool:
    """Whether most documents are repeats that were observed apart, as they must be if their labels differ."""
    sizes = np.bincount(copies)
    if 2 * np.count_nonzero(sizes) >= len(copies):
        return False
    labels = np.bincount(np.unique(np.column_stack([copies, codes]), axis=0)[:, 0])
    return bool(np.average(labels > 1, weights=sizes) > DISPUTED)


def warn_of_unused(options: TextOptions) -> None:
    if options.event_model != TextOptions.event_model or options.ngram_range != TextOptions.ngram_range:
        warn(
            "Tuned mode chooses its own views of text, so the event model and n-gram range do not change "
            'its answers. To use them, train with mode="plain" (--plain).'
        )


def is_read(name: str, bags: Bags, filled: Flags, counts: TokenCounts) -> bool:
    vocabulary = counts.vocabularies[name]
    crowded = vocabulary.classes > MOST_CLASSES and len(vocabulary.cells()) > MOST_CHARACTER_CELLS
    if crowded and counts.views[name].characters:
        return False
    return bool(np.count_nonzero(bags.lengths) >= LEAST_VIEW_SHARE * np.count_nonzero(filled))


def sample_views(
    counts: TokenCounts, indexed: dict[str, tuple[Lexicon, Bags]], unit: float
) -> list[SampleView]:
    views = []
    for name, (lexicon, bags) in indexed.items():
        kept = counts.vocabularies[name]
        if kept.pruned:
            bags = Bags(bags.rows, kept.lexicon.find(lexicon.spans())[bags.tokens])
        cells = kept.cells()
        if unit != 1:
            cells = TokenCells(cells.keys, Tally(cells.counts / unit))
        views.append(SampleView(kept.lexicon, bags, cells, counts.views[name].opening))
    return views


def _sample_of(
    counts: TokenCounts,
    indexed: dict[str, tuple[Lexicon, Bags]],
    classes: Classes,
    transforms: CountTransforms,
    seed: int,
) -> TextSample:
    views = sample_views(counts, indexed, transforms.unit)
    svm = SvmTrainer.of(views, classes, seed) if classes.count <= MOST_CLASSES else None
    return TextSample(views, classes, transforms._replace(unit=1.0), svm)


def corrections_of(views: list[SampleView], svm: SvmTrainer | None, fit: SvmFit | None) -> list[Correction]:
    if fit is None or svm is None:
        return []
    found = []
    for view, tokens, table in zip(views, svm.chosen, fit.tables, strict=True):
        moved = np.flatnonzero(table.any(1))
        found.append(Correction(view.lexicon.take(tokens[moved]), table.take(moved, 0)))
    return found


def _out_of_fold(folds: list[TextFold], stacking: TextWeights, classes: Classes) -> Floats:
    out = np.zeros((len(classes), classes.count))

    def score(fold: TextFold) -> None:
        out[fold.rows] = fold.scores(stacking)

    each(score, folds)
    return out
