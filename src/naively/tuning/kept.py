"""Families whose textbook tables are only weighed: the user's choices, sparse input, scant text."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from naively.arrays import Array, Floats, Ints
from naively.data.rows import Rows
from naively.data.schema import IGNORE, Schema
from naively.families.complement import Complement
from naively.families.family import Family, families_of
from naively.families.multinomial import Multinomial
from naively.families.text import PLAIN_VIEW, Text
from naively.families.text_events import EVENTS, smoothed_log
from naively.kernels.sparse import Sparse
from naively.settings import Settings
from naively.stats.records import Record, array_in, require, value_in
from naively.stats.tokens import TokenCounts
from naively.tables.linear import Linear
from naively.tables.lookup import Lookup
from naively.tables.quadratic import Quadratic
from naively.tables.table import Table
from naively.tables.text import TextTable
from naively.tables.token_table import TokenTable
from naively.tuning.lookups import LARGEST, amount_in
from naively.tuning.sample import Sample
from naively.tuning.splitter import Split, contrasts

FOLDS = 5
COUNT_ALPHAS = (0.02, 0.15, 1.0)
LEAST_ALPHA = 1e-3
"""Without any smoothing a likelihood can be zero, which no weight can soften."""
MOST_OWN_WEIGHTS = 64
MOST_EVIDENCE = 1e6


@dataclass
class Given:
    """Held-out scores that were worked out beforehand."""

    scores: Array

    @classmethod
    def of(cls, scores: Floats, order: Ints) -> Self:
        """From (rows, classes) scores in the rows' own order."""
        scores = np.nan_to_num(scores, nan=0)
        scores = np.maximum(scores / 2 - scores.max(1, keepdims=True) / 2, -MOST_EVIDENCE) * 2
        return cls(np.ascontiguousarray(scores[order].T, np.float32))

    def evidence(self, rows: Split) -> Array:
        return contrasts(self.scores[:, : len(rows.classes)])


@dataclass(frozen=True, eq=False)
class KeptFamily:
    """One reading of a family's statistic for some of its columns, and a weight for each or one for all."""

    key: str
    columns: Ints
    alpha: float
    complement: bool
    """Whether multinomial counts are read as the complement family would."""
    weights: Floats

    def tables(self, family: Family[Any], statistic: Any, class_weight: Floats) -> list[Table]:
        if isinstance(family, Text):
            return _weighted_text(family, statistic, self.alpha, float(self.weights[0]))
        weights = np.zeros(len(family.schema))
        weights[self.columns] = self.weights
        reader = Complement(family.schema, family.columns) if self.complement else family
        tables = reader.tables(statistic, class_weight, self.alpha)
        return [weighted for table in tables if (weighted := _weighted(table, weights)) is not None]

    def to_record(self) -> Record:
        return dict(vars(self))

    @classmethod
    def from_record(cls, record: Record, families: dict[str, Family[Any]]) -> Self:
        key, complement = value_in(record, "key", str), value_in(record, "complement", bool)
        require(key in families and families[key].name != IGNORE, "a weight is for no such family")
        require(not complement or isinstance(families[key], Multinomial), "only counts have a complement")
        columns = array_in(record, "columns", (None,), np.int64)
        weights = array_in(record, "weights", (None,), least=0, below=LARGEST)
        require(np.isin(columns, families[key].columns).all(), "a weight is for no such column")
        require(len(weights) in (1, len(columns)), "a family's weights do not match its columns")
        return cls(key, columns, max(amount_in(record, "alpha"), LEAST_ALPHA), complement, weights)


def readings(
    rows: Rows, learnable: list[int], settings: Settings
) -> Iterator[tuple[Family[Any], list[KeptFamily]]]:
    """Each family with columns that are not `learnable`, and the ways of reading it, all of weight 1."""
    schema: Schema = rows.schema
    left = np.ones(len(schema), bool)
    left[learnable] = False
    for family in families_of(schema):
        columns = family.columns[left[family.columns]].astype(np.int64)
        if family.name == IGNORE or not len(columns):
            continue
        counts = isinstance(family, Multinomial)
        alphas = (
            COUNT_ALPHAS if counts and settings.alpha is None else (max(settings.plain_alpha, LEAST_ALPHA),)
        )
        # The columns of a count group mean something only beside each other.
        shared = counts or len(columns) > MOST_OWN_WEIGHTS or isinstance(rows.data.matrix, Sparse)
        ways = [
            KeptFamily(family.key, columns, a, False, np.ones(1 if shared else len(columns))) for a in alphas
        ]
        if counts and not schema.spec(int(columns[0])).chosen:
            ways.append(replace(ways[-1], complement=True))
        yield family, ways


def held_out(sample: Sample, family: Family[Any], ways: list[KeptFamily]) -> list[list[Given]]:
    """For each reading and each of its weights, every row's scores from counts that lack the row's fold."""
    classes, order = sample.labelled.classes, sample.order
    scores = [np.zeros((len(way.weights), len(order), classes.count)) for way in ways]
    by_class = order[np.argsort(classes.codes[order], kind="stable")]
    for fold in range(min(FOLDS, len(order))):
        held = np.sort(by_class[fold::FOLDS])
        # Each held row keeps all but one unit of its weight, since weights are frequencies.
        weights = np.ones(len(order)) if classes.weights is None else classes.weights.copy()
        weights[held] -= sample.unit
        taught = np.flatnonzero(weights > 0)
        teachers = replace(classes.take(taught), weights=None if classes.weights is None else weights[taught])
        statistic = family.count(sample.rows.take(taught), teachers).with_classes(np.arange(classes.count))
        class_weight = np.bincount(teachers.codes, weights[taught], classes.count).astype(np.float64)
        judges = sample.rows.take(held)
        for way, out in zip(ways, scores, strict=True):
            for table in way.tables(family, statistic, class_weight):
                if len(way.weights) == 1:
                    table.add_scores(judges, block := np.zeros((len(held), classes.count)))
                    out[0, held] += block
                else:
                    places = np.searchsorted(way.columns, [column for (column,) in table.terms])
                    out[np.ix_(places, held)] += table.contributions(judges).transpose(1, 0, 2)
    return [[Given.of(part, order) for part in out] for out in scores]


def folded(tables: list[Table]) -> list[Table]:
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


def _weighted(table: Table, by_column: Floats) -> Table | None:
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
