"""What the model asks of tuning: from a sample of rows to a `Tuning`."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from naively.columns.labels import Labelled
from naively.columns.rows import Rows
from naively.columns.schema import Schema
from naively.families.family import Counter
from naively.families.text import TextViews
from naively.settings import Settings
from naively.statistics.base import Statistic
from naively.tuning.freezing import frozen_lookups, frozen_slopes, given_summary
from naively.tuning.kept import LEAST_ALPHA, Given, KeptFamily, held_out, readings
from naively.tuning.sample import (
    PAIRED_BINS,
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
from naively.tuning.tuning import TunedTextColumn, Tuning

__all__ = ["FEWEST_ROWS", "SAMPLE_ROWS", "Tuning", "prepare_schema", "standing_counters", "tune"]

SAMPLE_ROWS = 50_000
FEWEST_ROWS = 30
"""Beyond the first of each class, which has no other row to be checked against."""
THIN_ROWS = 200
AUTO_PAIRS = 64
MOST_PAIRS = 512
PAIR_CELLS = 8_000_000

Counted = Mapping[str, Statistic]


def prepare_schema(rows: Rows) -> Schema:
    """Settle, at the first fit, whatever else the schema of a model in tuned mode must hold."""
    return rows.schema


def standing_counters(schema: Schema) -> list[Counter[Any]]:
    """What a model in tuned mode counts from its first row on, beyond what its families do."""
    return [TextViews(schema, column) for column in schema.columns_of("text").tolist()]


def tune(rows: Rows, labelled: Labelled, settings: Settings) -> tuple[Tuning | None, Counted]:
    """A tuning, or None if the rows are too few; and any statistics of these rows, by counter key."""
    used, repeats = rows.schema.used, np.maximum(labelled.tally.weight - 1, 0)
    if len(labelled.keys) < 2 or repeats.sum() < FEWEST_ROWS or not len(used):
        return None, {}
    if len(used) == 1 and rows.schema.role(int(used[0])).family == "text":
        return _tune_lone_text(rows, int(used[0]), labelled, settings)
    return _tune_table(rows, labelled, settings)


def _tune_lone_text(
    rows: Rows, column: int, labelled: Labelled, settings: Settings
) -> tuple[Tuning | None, Counted]:
    from naively.tuning.text.tune import tune_text

    tuned = tune_text(rows, column, labelled, settings, every_row=False)
    if tuned is None:
        return None, {}
    texts, terms = (
        [TunedTextColumn(column, tuned.tuning, 1.0, True)],
        [TermSummary((column,), "text", 1.0, 1.0)],
    )
    return Tuning([], np.zeros(0), texts=texts, terms=terms), tuned.counted


def _tune_table(rows: Rows, labelled: Labelled, settings: Settings) -> tuple[Tuning | None, Counted]:
    categories, numbers = learnable_columns(rows)
    families = list(readings(rows, categories + numbers, settings))
    width = len(categories) + len(numbers) + sum(len(way.weights) for _, ways in families for way in ways)
    sample = Sample.draw(rows, labelled, max(1, width), settings.random_state)
    bins = fine_bins(len(numbers), len(labelled.keys))
    cuts = [cut_category(sample, c) for c in categories] + [cut_number(sample, c, bins) for c in numbers]
    cuts.sort(key=lambda cut: cut.fine.column)
    standardised = Standardised.of(sample, numbers)
    texts, counted = _tune_texts(sample, settings)
    tuned_texts = {text.column for text, _ in texts}
    families = [(family, ways) for family, ways in families if family.columns[0] not in tuned_texts]
    scored = [held_out(sample, family, ways) for family, ways in families]
    given = [term for ways in scored for terms in ways for term in terms] + [term for _, term in texts]
    sparse, by_class = SparseInputs.of(sample), sample.split.count == len(labelled.keys)
    problem = Problem(
        columns=[cut.views for cut in cuts],
        numbers=standardised.values,
        missing=standardised.missing,
        sloped=sparse.values if sparse else standardised.values,
        given=given,
        most_pairs=_most_pairs(settings, len(cuts), len(labelled.keys)),
        shrink=_shrink(settings, sample),
        by_class=by_class,
    )
    outcome = search(problem, sample.split)

    slopes = frozen_slopes(outcome, standardised)
    lookups, terms = frozen_lookups(outcome, cuts, standardised, slopes)
    kept: list[KeptFamily] = []
    for (family, ways), evidence in zip(families, scored, strict=True):
        kept += _weighed(outcome, ways, evidence)
        groups = zip(np.split(ways[0].columns, len(evidence[0])), zip(*evidence, strict=True), strict=True)
        terms += [given_summary(outcome, list(g), tuple(c.tolist()), family.name, sparse) for c, g in groups]
    terms += [given_summary(outcome, [term], (text.column,), "text") for text, term in texts]
    terms.sort(key=lambda term: -term.importance)
    tuning = Tuning(
        classes=list(labelled.keys),
        bias=outcome.bias if by_class else np.zeros(len(labelled.keys)),
        unit=sample.unit,
        lookups=lookups,
        slopes=slopes,
        sparse=sparse.frozen(outcome.slopes) if sparse else None,
        kept=kept,
        texts=[replace(text, weight=outcome.weight_of(term)) for text, term in texts],
        terms=terms,
        notes=_notes(sample, labelled),
    )
    return tuning, counted if sample.rows is rows else {}


def _most_pairs(settings: Settings, columns: int, classes: int) -> int:
    asked = AUTO_PAIRS if settings.interactions == "auto" else min(settings.interactions, MOST_PAIRS)
    return min(asked, math.comb(columns, 2), PAIR_CELLS // (classes * (PAIRED_BINS + 2) ** 2))


def _shrink(settings: Settings, sample: Sample) -> float | None:
    """A given `alpha` is rows added to each class in a cell; the shrink is their sum."""
    if settings.alpha is None:
        return None
    return float(np.clip(settings.alpha * sample.split.count / sample.unit, LEAST_ALPHA, 1e12))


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
    weights = [np.array([outcome.weight_of(term) for term in terms]) for terms in evidence]
    return [replace(way, weights=found) for way, found in zip(ways, weights, strict=True) if found.any()]


def _notes(sample: Sample, offered: Labelled) -> list[str]:
    notes, weight, classes = [], float(offered.tally.weight.sum()), len(offered.keys)
    if weight < THIN_ROWS:
        notes.append(f"Tuned on only {weight:,.0f} rows, so the weights and probabilities are rough.")
    if sample.split.count < classes:
        notes.append(f"The weights were learned on {sample.split.count:,} of the {classes:,} classes.")
    if len(sample.order) < len(offered):
        notes.append(f"Tuned on {len(sample.order):,} rows drawn at random; every row is counted.")
    return notes
