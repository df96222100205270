"""A text column's tuned table. `tuning/text/` chooses it; among other columns it gets one more weight."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from naively.arrays import Floats
from naively.data.schema import Schema
from naively.families.family import families_of
from naively.stats.records import Record, amount_in, require, value_in
from naively.tables.table import Table
from naively.tuning.sample import Sample
from naively.tuning.splitter import Split
from naively.tuning.term import Candidate, Context, OutOfFoldScores, Term
from naively.tuning.terms.counted import counted
from naively.tuning.text.tune import tune_text
from naively.tuning.text.tuning import TextTuning


@dataclass(frozen=True, eq=False)
class TextTerm(Term):
    kind = "text"

    column: int
    tuning: TextTuning
    weight: float = 1.0
    alone: bool = False
    """Whether it is the only evidence, so that its own biases are final."""

    @classmethod
    def candidates(cls, sample: Sample, split: Split) -> list[Candidate]:
        return sample.once(_texts)

    def tables(self, context: Context) -> list[Table]:
        if not self.weight:
            return []
        return [
            self.tuning.table(context.schema, self.column, context.counts, self.weight, _thinned(context))
        ]

    def bias(self, context: Context) -> Floats | float:
        if not self.alone:
            return 0.0
        return self.tuning.bias_of(context.counts, _thinned(context), yielding=context.kin is not None)

    def uncorrected(self) -> Self:
        return replace(self, tuning=replace(self.tuning, corrections=[]))

    def to_record(self) -> Record:
        return vars(self) | {"tuning": self.tuning.to_record()}

    @classmethod
    def from_record(cls, record: Record, schema: Schema, n_classes: int) -> Self:
        column = value_in(record, "column", int)
        require(0 <= column < len(schema) and schema.spec(column).family == "text", "a text term has no text")
        tuning = TextTuning.from_record(record["tuning"])
        return cls(column, tuning, amount_in(record, "weight"), value_in(record, "alone", bool))


def _thinned(context: Context) -> Floats:
    thinned: Floats = context.units / context.units.min()
    return thinned


def _texts(sample: Sample) -> list[Candidate]:
    """A column with too few distinct documents to tune on keeps its textbook table."""
    found: list[Candidate] = []
    for family in [family for family in families_of(sample.rows.schema) if family.name == "text"]:
        column = int(family.columns[0])
        tuned = tune_text(sample.rows, column, sample.labelled, sample.settings, True, sample.labelled.groups)
        if tuned is None or tuned.held_out is None:
            found += counted(sample, family, family.columns)
            continue
        sample.statistics.update(tuned.counted)
        scores, weighted = (
            tuned.held_out[sample.order].T[np.newaxis],
            partial(_weighted, TextTerm(column, tuned.tuning)),
        )
        found.append(OutOfFoldScores(scores, [(column,)], "text", weighted, sample.split))
    return found


def _weighted(term: TextTerm, weights: Floats) -> Term:
    return replace(term, weight=float(weights[0]))
