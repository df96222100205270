"""Tune a table: gather what each kind of column has to say, search, and freeze the outcome."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from naively.data.labels import Labelled
from naively.data.rows import Rows
from naively.families.family import Family
from naively.settings import Settings
from naively.tuning.freezing import frozen_lookups, frozen_slopes, given_summary
from naively.tuning.kept import LEAST_ALPHA, Given, KeptFamily, held_out, readings
from naively.tuning.lookups import NEWCOMER_WEIGHT
from naively.tuning.sample import (
    PAIRED_BINS,
    Cut,
    Sample,
    Standardised,
    cut_category,
    cut_number,
    fine_bins,
    learnable_columns,
)
from naively.tuning.search import Outcome, search
from naively.tuning.sparse import SparseInputs
from naively.tuning.summaries import TermSummary
from naively.tuning.trial import Problem
from naively.tuning.tuning import Counted, TunedTextColumn, Tuning

THIN_ROWS = 200
AUTO_PAIRS = 64
MOST_PAIRS = 512
PAIR_CELLS = 8_000_000


@dataclass
class _Material:
    """The sample, read in the way that suits each column."""

    sample: Sample
    cuts: list[Cut]
    numbers: Standardised
    sparse: SparseInputs | None
    families: list[tuple[Family[Any], list[KeptFamily], list[list[Given]]]]
    """Each with its readings and their `held_out` scores."""
    texts: list[tuple[TunedTextColumn, Given]]
    counted: Counted


def tune_table(rows: Rows, labelled: Labelled, settings: Settings) -> tuple[Tuning, Counted]:
    material = _gather(rows, labelled, settings)
    sample, numbers, sparse = material.sample, material.numbers, material.sparse
    given = [term for _, _, scores in material.families for terms in scores for term in terms]
    problem = Problem(
        columns=[cut.views for cut in material.cuts],
        numbers=numbers.values,
        missing=numbers.missing,
        sloped=sparse.values if sparse else numbers.values,
        given=given + [term for _, term in material.texts],
        most_pairs=_most_pairs(settings, len(material.cuts), len(labelled.keys)),
        shrink=_shrink(settings, sample),
        by_class=sample.split.count == len(labelled.keys),
    )
    tuning = _freeze(search(problem, sample.split), material, labelled)
    return tuning, material.counted if sample.rows is rows else {}


def _gather(rows: Rows, labelled: Labelled, settings: Settings) -> _Material:
    categories, numbers = learnable_columns(rows)
    others = list(readings(rows, categories + numbers, settings))
    width = len(categories) + len(numbers) + sum(len(way.weights) for _, ways in others for way in ways)
    sample = Sample.draw(rows, labelled, width, settings.random_state)
    bins = fine_bins(len(numbers), len(labelled.keys))
    cuts = [cut_category(sample, c) for c in categories] + [cut_number(sample, c, bins) for c in numbers]
    cuts.sort(key=lambda cut: cut.fine.column)
    texts, counted = _tune_texts(sample, settings)
    tuned = {text.column for text, _ in texts}
    families = [(f, ways, held_out(sample, f, ways)) for f, ways in others if f.columns[0] not in tuned]
    standardised, sparse = Standardised.of(sample, numbers), SparseInputs.of(sample)
    return _Material(sample, cuts, standardised, sparse, families, texts, counted)


def _freeze(outcome: Outcome, material: _Material, labelled: Labelled) -> Tuning:
    slopes = frozen_slopes(outcome, material.numbers, material.sample.counted_unit)
    lookups, terms = frozen_lookups(outcome, material.cuts, material.numbers, slopes)
    terms += _given_summaries(outcome, material)
    return Tuning(
        classes=list(labelled.keys),
        bias=outcome.bias if outcome.trial.problem.by_class else np.zeros(len(labelled.keys)),
        unit=material.sample.counted_unit,
        lookups=lookups,
        slopes=slopes,
        sparse=material.sparse.frozen(outcome.slopes) if material.sparse else None,
        kept=[way for _, ways, scores in material.families for way in _weighed(outcome, ways, scores)],
        texts=[replace(text, weight=outcome.weight_of(term)) for text, term in material.texts],
        terms=sorted(terms, key=lambda term: -term.importance),
        notes=_notes(material.sample, labelled),
    )


def _given_summaries(outcome: Outcome, material: _Material) -> list[TermSummary]:
    found = [given_summary(outcome, [term], (text.column,), "text") for text, term in material.texts]
    for family, ways, scores in material.families:
        groups = [tuple(columns.tolist()) for columns in np.split(ways[0].columns, len(scores[0]))]
        for columns, *terms in zip(groups, *scores, strict=True):
            found.append(given_summary(outcome, terms, columns, family.name, material.sparse))
    return found


def _most_pairs(settings: Settings, columns: int, classes: int) -> int:
    asked = AUTO_PAIRS if settings.interactions == "auto" else min(settings.interactions, MOST_PAIRS)
    return min(asked, math.comb(columns, 2), PAIR_CELLS // (classes * (PAIRED_BINS + 2) ** 2))


def _shrink(settings: Settings, sample: Sample) -> float | None:
    """A given `alpha` is rows added to each class in a cell; the shrink is their sum."""
    if settings.alpha is None:
        return None
    return float(np.clip(settings.alpha * sample.split.count / sample.counted_unit, LEAST_ALPHA, 1e12))


def _tune_texts(sample: Sample, settings: Settings) -> tuple[list[tuple[TunedTextColumn, Given]], Counted]:
    texts, counted = [], {}
    for column in sample.rows.schema.columns_of("text").tolist():
        from naively.tuning.text.tune import tune_text

        if tuned := tune_text(sample.rows, column, sample.labelled, settings, every_row=True):
            assert tuned.held_out is not None
            texts.append((TunedTextColumn(column, tuned.tuning, 1.0), Given.of(tuned.held_out, sample.order)))
            counted.update(tuned.counted)
    return texts, counted


def _weighed(outcome: Outcome, ways: list[KeptFamily], evidence: list[list[Given]]) -> list[KeptFamily]:
    """A column that had nothing to say, being empty or constant, is given the benefit of the doubt."""
    untried = NEWCOMER_WEIGHT / len(ways)
    weights = [
        np.array([outcome.weight_of(term) if term.scores.any() else untried for term in terms])
        for terms in evidence
    ]
    return [replace(way, weights=found) for way, found in zip(ways, weights, strict=True) if found.any()]


def _notes(sample: Sample, offered: Labelled) -> list[str]:
    notes, weight, classes = [], float(offered.tally.weight.sum()) / sample.copies, len(offered.keys)
    if weight < THIN_ROWS:
        notes.append(f"Tuned on only {weight:,.0f} rows, so the weights and probabilities are rough.")
    if sample.split.count < classes:
        notes.append(f"The weights were learned on {sample.split.count:,} of the {classes:,} classes.")
    if sample.copies > 1:
        notes.append(
            f"Many rows are copies, so tuning read {len(sample.order):,} distinct ones; every row is counted."
        )
    elif len(sample.order) < len(offered):
        notes.append(f"Tuned on {len(sample.order):,} rows drawn at random; every row is counted.")
    return notes
