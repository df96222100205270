"""The log odds of every tag. Text has one table for them all; other columns have two classes for each."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from naively.arrays import Flags, Floats
from naively.data.labels import label_array
from naively.data.rows import Rows
from naively.data.schema import IGNORE, Schema
from naively.data.tags import EVERY_ROW, NO_YES
from naively.errors import DataError, quoted
from naively.families.family import Accumulator, Family
from naively.families.text import Text
from naively.families.worksheet import lead
from naively.model.marginal import MarginalScorer
from naively.model.scorer import Scorer
from naively.settings import Settings
from naively.stats.counts import Counts, StatisticError
from naively.tables.table import Table, TermColumns
from naively.tuning.imputer import Imputer
from naively.tuning.tags.counts import counts_of_tag
from naively.tuning.tags.text import has_shared_table, textbook_table
from naively.tuning.tags.tuning import BIAS, PRIOR, TagTuning
from naively.tuning.tuning import Tuning


@dataclass(frozen=True)
class ByTag(Table):
    """One term: for each tag, the log odds of a two-class scorer."""

    columns: TermColumns
    scorers: dict[int, Scorer]
    count: int
    family = "tags"

    @property
    def terms(self) -> list[TermColumns]:
        return [self.columns]

    def add_scores(self, rows: Rows, out: Floats) -> None:
        for tag, scorer in self.scorers.items():
            scores = scorer.joint(rows)
            with np.errstate(invalid="ignore"):
                out[:, tag] += lead(scores[:, 1], scores[:, 0])

    def contributions(self, rows: Rows) -> Floats:
        self.add_scores(rows, out := np.zeros((len(rows), self.count)))
        return out[:, None]

    def has_evidence(self, rows: Rows) -> Flags:
        return np.ones(len(rows), bool)


def tag_scorer(
    settings: Settings,
    schema: Schema,
    counts: Counts,
    tuning: Tuning | None,
    families: Sequence[Family[Any]],
    unheard: Sequence[int],
) -> Scorer:
    """A scorer whose `joint` is each tag's log odds. That of the class `EVERY_ROW` means nothing."""
    alpha, controls = settings.plain_alpha, settings.controls(schema)
    inside, exact, every = counts.weight, counts.tally.exact, counts.keys.index(EVERY_ROW)
    undecided = exact < exact[every]
    odds = np.log(inside) - np.log(np.where(undecided, np.maximum(inside[every] - inside, 1e-300), inside))
    base = odds * (settings.priors is None and settings.class_weight != "balanced")
    if isinstance(settings.class_weight, dict):
        with np.errstate(divide="ignore"):
            base += np.log([settings.class_weight.get(key, 1.0) for key in counts.keys])
    if isinstance(tuning, TagTuning):
        apart = [family for family in families if family.name not in ("text", IGNORE)]
        tables = tuning.text_tables(schema, counts, counts.keys)
        if not apart:
            weights = tuning.weights[tuning.places(counts.keys)]
            base += weights[:, PRIOR] * odds + weights[:, BIAS]
    else:
        apart = [f for f in families if f.name != IGNORE and not has_shared_table(f, alpha)]
        tables = [
            textbook_table(f, counts, alpha) for f in families if isinstance(f, Text) and f not in apart
        ]

    def scorer_of(tag: int) -> Scorer:
        own, counted = Tuning.textbook(apart, alpha, unheard), list[Accumulator[Any]](apart)
        if isinstance(tuning, TagTuning):
            own = tuning.of_tag(counts.keys[tag], texts=False)
            counted += tuning.accumulators_of(counts.keys[tag], schema)
        pair = two_classes(counts, tag, counted, schema)
        bias, own_tables = own.tables(schema, pair, controls)
        if own.mixture is None:
            return Scorer(schema, np.array(NO_YES), bias, own_tables)
        # An average of probabilities needs the prior within it.
        logs, base[tag] = -np.logaddexp(0, [base[tag], -base[tag]]), 0
        imputer = Imputer(own.mixture, own.context(schema, pair), np.exp(logs), controls.rising)
        return MarginalScorer(schema, np.array(NO_YES), logs + bias, own_tables, imputer)

    if apart:
        scorers = {tag: scorer_of(tag) for tag in np.flatnonzero(undecided).tolist()}
        tables.append(ByTag(tuple(j for f in apart for j in f.columns.tolist()), scorers, len(inside)))
    return Scorer(schema, label_array(counts.labels), np.where(undecided, base, np.inf), tables)


def two_classes(counts: Counts, tag: int, accumulators: Sequence[Accumulator[Any]], schema: Schema) -> Counts:
    try:
        return counts_of_tag(counts, tag, accumulators)
    except StatisticError as error:
        columns = next(each.columns for each in accumulators if each.key == error.name)
        name = schema.name(columns[min(getattr(error.cause, "column", 0), len(columns) - 1)])
        raise DataError(
            f"In column {quoted(name)}, the rows with the tag {quoted(counts.keys[tag])} are so much larger than "
            "the others that rounding hides those.\nTake the logarithm of the column, or fix its largest cells."
        ) from None
