"""A tuning: a bias and a list of terms, which turn the current counts into weighted tables."""

from collections import ChainMap
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from naively.arrays import Floats, Ints
from naively.controls import Controls
from naively.data.schema import Schema
from naively.families.family import Accumulator, Family, families_of
from naively.families.text import TextViews
from naively.stats.counts import Counts
from naively.stats.records import LARGEST, Record, array_in, require, strings_in, value_in
from naively.tables.linear import Linear
from naively.tables.table import Table
from naively.tuning.late_classes import kinship
from naively.tuning.mixture import Mixture
from naively.tuning.monotonic import held_monotonic
from naively.tuning.sample import LEAST_ALPHA
from naively.tuning.staleness import outgrown
from naively.tuning.summaries import TunedSummary
from naively.tuning.term import UNTRIED_WEIGHT, Context, Term, known_kinds
from naively.tuning.terms.counted import CountedTerm
from naively.tuning.terms.embedding import Embeddings, EmbeddingTerm, encoded_columns
from naively.tuning.terms.lookup import LookupTerm


@dataclass(frozen=True, eq=False)
class Tuning:
    """Whatever is kept for each class is in the order of `classes`."""

    terms: list[Term]
    classes: list[str] = field(default_factory=list)
    bias: Floats = field(default_factory=lambda: np.zeros(0))
    units: Floats = field(default_factory=lambda: np.zeros(0))
    """The weight that smoothing takes for one row. It is greater for a class that the sample thinned."""
    summaries: list[TunedSummary] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    mixture: Mixture | None = None
    """For marginalising what a row does not give. Without one, as in format 1, every blank takes its slot."""
    lends: bool = True
    """Whether a class that comes later borrows from its kin, as in `late_classes.py`. Format 1 gave it zeros."""

    @classmethod
    def textbook(cls, families: list[Family[Any]], alpha: float, unheard: Sequence[int] = ()) -> Self:
        """Plain mode: each family's counted term, with a weight of 1. Columns that are `unheard` have 0."""
        terms: list[Term] = []
        for family in families:
            heard = ~np.isin(family.columns, unheard)
            terms.append(
                CountedTerm(family, family.columns, alpha, None if heard.all() else heard.astype(np.float64))
            )
        return cls([*terms, *map(EmbeddingTerm, encoded_columns(families[0].schema))])

    def accumulators(self, schema: Schema) -> list[Accumulator[Any]]:
        """What only this tuning counts."""
        return [accumulator for term in self.terms for accumulator in term.accumulators(schema)]

    def context(self, schema: Schema, counts: Counts) -> Context:
        known = {key: place for place, key in enumerate(self.classes)}
        places = np.array([known.get(key, -1) for key in counts.keys], np.intp)
        least = self.units.min() if self.classes else 1.0
        context = Context(schema, counts, places, np.append(self.units, least)[places])
        if not self.lends or (tuned := places >= 0).all() or not tuned.any():
            return context
        scores = np.tile(self.bias[places[tuned]], (len(places[~tuned]), 1))
        for term in self.terms:
            scores += term.late_scores(context)
        return replace(context, kin=kinship(scores))

    def tables(self, schema: Schema, counts: Counts, controls: Controls) -> tuple[Floats, list[Table]]:
        """A bias for each class, which is added to the log prior, and the weighted tables."""
        context, terms = self.context(schema, counts), self.terms
        if len(columns := np.setdiff1d(self.outgrown(schema, counts), np.array(controls.shaped, int))):
            # Their bins cannot tell the new numbers apart, but their exact moments can.
            family = next(family for family in families_of(schema) if family.key == "gaussian")
            weight = np.array([UNTRIED_WEIGHT / np.sqrt(len(columns))])
            terms = [*terms, CountedTerm(family, columns, LEAST_ALPHA, weight)]
        bias = context.by_class(self.bias) + sum(term.bias(context) for term in terms)
        tables = [table for term in terms for table in term.tables(context)]
        if signs := controls.signs(counts.keys):
            lookups = [term.grid_counts(context) for term in terms if isinstance(term, LookupTerm)]
            tables = held_monotonic(tables, ChainMap(*lookups), signs) if lookups else tables
        return bias, _folded(tables) if self.classes else tables

    def outgrown(self, schema: Schema, counts: Counts) -> Ints:
        return outgrown(self.terms, self.context(schema, counts))

    def to_record(self) -> Record:
        terms = [{"kind": term.kind} | term.to_record() for term in self.terms]
        summaries = [summary.to_record() for summary in self.summaries]
        mixture = self.mixture and self.mixture.to_record()
        return vars(self) | {"terms": terms, "summaries": summaries, "mixture": mixture}

    @classmethod
    def from_record(cls, record: Record, schema: Schema) -> Self:
        record = _from_format_1(record) if "lookups" in record else record
        classes, kinds, terms = strings_in(record, "classes"), known_kinds(), value_in(record, "terms", list)
        require(
            all(term["kind"] in kinds for term in terms),
            "it uses a kind of term that this release does not have",
        )
        return cls(
            [kinds[term["kind"]].from_record(term, schema, len(classes)) for term in terms],
            classes,
            array_in(record, "bias", (len(classes),), least=-LARGEST, below=LARGEST),
            array_in(record, "units", (len(classes),), least=1),
            [TunedSummary.from_record(part, schema) for part in value_in(record, "summaries", list)],
            strings_in(record, "notes"),
            Mixture.from_record(record["mixture"], schema, len(classes)) if record.get("mixture") else None,
            "lends" in record and value_in(record, "lends", bool),
        )


def standing_accumulators(schema: Schema, tuned: bool) -> list[Accumulator[Any]]:
    """What a model counts from its first row on, beyond what its families do."""
    views = [TextViews(schema, column) for column in schema.columns_of("text").tolist() if tuned]
    return [*views, *(Embeddings(schema, column) for column in encoded_columns(schema))]


def _from_format_1(record: Record) -> Record:
    """Format 1 kept each kind of term under a key of its own, one bandwidth a table, and one unit."""
    lookups = [part | {"bandwidths": [part["bandwidth"]] * len(part["axes"])} for part in record["lookups"]]
    kinds = {
        "lookup": [{"axes": record["axes"], "lookups": lookups}] if lookups else [],
        "discriminant": [record["slopes"]],
        "counted": record["kept"],
        "sparse": [record["sparse"]],
        "text": record["texts"],
    }
    terms = [{"kind": kind} | part for kind, parts in kinds.items() for part in parts if part is not None]
    units = np.full(len(record["classes"]), value_in(record, "unit", float))
    return record | {"terms": terms, "summaries": record["terms"], "units": units}


def _folded(tables: list[Table]) -> list[Table]:
    """Bare slopes over the same columns, added up so that rows are scored once."""
    found: list[Table] = []
    sums: dict[bytes, Linear] = {}
    for table in tables:
        if not isinstance(table, Linear) or table.intercept is not None:
            found.append(table)
        elif first := sums.get(key := table.columns.astype(np.int64).tobytes()):
            sums[key] = replace(first, slope=first.slope + table.slope)
        else:
            sums[key] = table
    return [*found, *sums.values()]
