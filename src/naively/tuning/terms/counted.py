"""A family's textbook tables, times a weight. Plain mode is one such term a family, of weight 1.

Tuning uses it for what it does not bin: families that the user chose, sparse input, and scant text.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np

from naively.arrays import Floats, Ints
from naively.data.schema import IGNORE, Schema
from naively.families.complement import Complement
from naively.families.family import Family, families_of
from naively.families.multinomial import Multinomial
from naively.families.text import PLAIN_VIEW, Text
from naively.families.text_events import EVENTS, smoothed_log
from naively.kernels.sparse import Sparse
from naively.stats.records import LARGEST, Record, amount_in, array_in, require, value_in
from naively.stats.tokens import TokenCounts
from naively.tables.linear import Linear
from naively.tables.lookup import Lookup
from naively.tables.quadratic import Quadratic
from naively.tables.table import Table
from naively.tables.text import TextTable
from naively.tables.token_table import TokenTable
from naively.tuning.sample import LEAST_ALPHA, Sample, binnable_columns
from naively.tuning.splitter import Split
from naively.tuning.term import Candidate, Context, OutOfFoldScores, Term, cross_fitted

COUNT_ALPHAS = (0.02, 0.15, 1.0)
MOST_OWN_WEIGHTS = 64


@dataclass(frozen=True, eq=False)
class CountedTerm(Term):
    kind = "counted"

    family: Family[Any]
    columns: Ints
    alpha: float
    weights: Floats | None = None
    """One for each of `columns`, or one for all. None leaves the tables exactly as the textbook has them."""
    complement: bool = False
    """Whether multinomial counts are read as the complement family would."""

    @classmethod
    def candidates(cls, sample: Sample, split: Split) -> list[Candidate]:
        return sample.once(_unbinned)

    def tables(self, context: Context) -> list[Table]:
        family, statistic = self.family, context.counts.statistics[self.family.key]
        if isinstance(family, Text) and self.weights is not None:
            return _weighted_text(
                family, context.counts.get(family.key, TokenCounts), self.alpha, float(self.weights[0])
            )
        reader: Family[Any] = Complement(family.schema, family.columns) if self.complement else family
        tables = reader.tables(statistic, context.counts.weight, self.alpha)
        if self.weights is None:
            return tables
        weights = np.zeros(len(family.schema))
        weights[self.columns] = self.weights
        return [weighted for table in tables if (weighted := weighted_table(table, weights)) is not None]

    def to_record(self) -> Record:
        return {name: part for name, part in vars(self).items() if name != "family"} | {
            "key": self.family.key
        }

    @classmethod
    def from_record(cls, record: Record, schema: Schema, n_classes: int) -> Self:
        key, complement = value_in(record, "key", str), value_in(record, "complement", bool)
        families = {family.key: family for family in families_of(schema) if family.name != IGNORE}
        require(key in families, "a weight is for no such family")
        require(not complement or isinstance(families[key], Multinomial), "only counts have a complement")
        columns = array_in(record, "columns", (None,), np.int64)
        weights = array_in(record, "weights", (None,), least=0, below=LARGEST)
        require(np.isin(columns, families[key].columns).all(), "a weight is for no such column")
        require(len(weights) in (1, len(columns)), "a family's weights do not match its columns")
        return cls(families[key], columns, max(amount_in(record, "alpha"), LEAST_ALPHA), weights, complement)


def _unbinned(sample: Sample) -> list[Candidate]:
    schema = sample.rows.schema
    left = np.ones(len(schema), bool)
    left[np.concatenate([*binnable_columns(sample.rows), schema.columns_of("text", IGNORE)])] = False
    parts = [(family, family.columns[left[family.columns]]) for family in families_of(schema)]
    return [found for family, columns in parts if len(columns) for found in counted(sample, family, columns)]


def counted(sample: Sample, family: Family[Any], columns: Ints) -> Iterator[Candidate]:
    """Candidates for these columns of a family. Counts are offered at several smoothings, and as a complement."""
    settings, counts = sample.settings, isinstance(family, Multinomial)
    alphas = COUNT_ALPHAS if counts and settings.alpha is None else [max(settings.plain_alpha, LEAST_ALPHA)]
    terms = [CountedTerm(family, columns.astype(np.int64), alpha, np.ones(1)) for alpha in alphas]
    if counts and not family.schema.spec(int(columns[0])).chosen:
        terms.append(replace(terms[-1], complement=True))
    # The columns of a count group mean something only beside each other.
    shared = counts or not 1 < len(columns) <= MOST_OWN_WEIGHTS or isinstance(sample.rows.data.matrix, Sparse)
    groups = [tuple(columns.tolist())] if shared else [(column,) for column in columns.tolist()]
    scores = cross_fitted(sample, terms, [family], None if shared else columns)
    for term, part in zip(terms, np.split(scores, len(terms)), strict=True):
        yield OutOfFoldScores(part, groups, family.name, partial(_with_weights, term), sample.split)


def _with_weights(term: CountedTerm, weights: Floats) -> Term | None:
    return replace(term, weights=weights) if weights.any() else None


def weighted_table(table: Table, by_column: Floats) -> Table | None:
    if isinstance(table, Lookup):
        weight = by_column[table.axes[0].column]
        return replace(table, values=weight * table.values) if weight else None
    assert isinstance(table, Linear | Quadratic)
    used = by_column[table.columns] > 0
    if not used.any():
        return None
    table = table if used.all() else table.select(used)
    weights = by_column[table.columns]
    if isinstance(table, Quadratic):
        return replace(table, scale=table.scale * np.sqrt(weights), peak=table.peak * weights)
    intercept = None if table.intercept is None else table.intercept * weights[:, None]
    return replace(table, slope=table.slope * weights[:, None], intercept=intercept, log_factorial=False)


def _weighted_text(family: Text, statistic: TokenCounts, alpha: float, weight: float) -> list[Table]:
    """Every event model is linear in its logarithms, so scaling those scales the table."""
    words, log = statistic.vocabularies[PLAIN_VIEW].snapshot(), smoothed_log(alpha)
    if not len(words):
        return []
    events = EVENTS[family.options.event_model]
    weigh, constant = events(words, statistic.documents.weight.copy(), lambda n, k: weight * log(n, k))
    return [
        TextTable(family.column, [TokenTable(PLAIN_VIEW, family.views[PLAIN_VIEW], words, weigh)], constant)
    ]
