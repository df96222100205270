"""The simplest kind of term: it reads one column, and tuning gives it one weight."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from naively.arrays import Floats
from naively.data.schema import Schema
from naively.families.family import Accumulator, families_of, locate
from naively.stats.records import Record, amount_in, require, value_in
from naively.tuning.sample import Sample
from naively.tuning.splitter import Split
from naively.tuning.term import Candidate, OutOfFoldScores, Term, cross_fitted

USUAL_DEVIATION = 2.0
"""Scores that vary more than this between classes are scaled down to it before they are weighed."""


@dataclass(frozen=True, eq=False)
class ColumnTerm(Term):
    """A subclass gives `kind`, `columns_in` and `tables`. Cross-fitting and the record follow from those."""

    column: int
    weight: float = 1.0

    @classmethod
    @abstractmethod
    def columns_in(cls, schema: Schema) -> Sequence[int]:
        """The columns for which a term of this kind is offered."""

    def reads(self, schema: Schema) -> list[Accumulator[Any]]:
        """Whose statistics `tables` needs: by default the column's family, and the term's own accumulators."""
        ((family, _),) = locate(families_of(schema), np.array([self.column]))
        return [family, *self.accumulators(schema)]

    @classmethod
    def candidates(cls, sample: Sample, split: Split) -> list[Candidate]:
        return sample.once(cls._out_of_fold)

    @classmethod
    def _out_of_fold(cls, sample: Sample) -> list[Candidate]:
        schema = sample.rows.schema
        if not (terms := [cls(int(column)) for column in cls.columns_in(schema)]):
            return []
        accumulators = {each.key: each for term in terms for each in term.reads(schema)}
        found: list[Candidate] = []
        for term, scores in zip(terms, cross_fitted(sample, terms, [*accumulators.values()]), strict=True):
            # Few rows in many dimensions overstate the evidence, far more than a weight's prior expects.
            scale = 1 / max(1.0, float(scores.std(0).mean()) / USUAL_DEVIATION)
            shape, weighted = schema.spec(term.column).family, replace(term, weight=scale)._times
            found.append(
                OutOfFoldScores(scale * scores[None], [(term.column,)], shape, weighted, sample.split)
            )
        return found

    def _times(self, weights: Floats) -> Self:
        return replace(self, weight=self.weight * float(weights[0]))

    def to_record(self) -> Record:
        return {"column": self.column, "weight": self.weight}

    @classmethod
    def from_record(cls, record: Record, schema: Schema, n_classes: int) -> Self:
        column = value_in(record, "column", int)
        require(column in cls.columns_in(schema), f"a term of kind {cls.kind} does not suit its column")
        return cls(column, amount_in(record, "weight"))
