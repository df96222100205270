"""A model as one SELECT: nested subqueries that read the cells, score each class, and normalise."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

from naively.errors import ModelError, SettingError, quoted, warn
from naively.export.dialects import Dialect, call, case, chain, dialect_named
from naively.export.plan import NO_MARKERS, ExportPlan, Markers, plain_labels
from naively.export.sql_terms import SqlTerms
from naively.model.scorer import Scorer

SOURCE = "source"
MOST_NUMBERS = 2_000_000
LEAST_EXPONENT = -700
"""Below this `exp` nears the smallest double, and PostgreSQL raises an error rather than give zero."""


def to_sql(
    scorer: Scorer,
    table: str,
    dialect: str = "sqlite",
    keep: str | Iterable[str] = (),
    schema: str | None = None,
    labels: Sequence[Any] | None = None,
    markers: Markers = NO_MARKERS,
    skip_blanks: bool = False,
) -> str:
    sql = dialect_named(dialect)
    plan = ExportPlan(scorer, sql.title, labels, markers)
    query, results = Query(plan, sql, table, keep, schema), ["prediction", *(f"p_{x}" for x in plan.labels)]
    if plan.marginal and not skip_blanks:
        query.terms.refuse_blanks(plan.marginal)
    return query.text(_posterior(plan, sql, query.terms), _answers(plan), results)


class Query:
    """The subqueries that read a table's cells, and that carry its kept columns through any later ones."""

    def __init__(
        self, plan: ExportPlan, sql: Dialect, table: str, keep: str | Iterable[str], schema: str | None
    ) -> None:
        self._plan, self._sql = plan, sql
        self._kept = [keep] if isinstance(keep, str) else list(keep)
        self._path = [table] if schema is None else [schema, table]
        for name in (*self._path, *self._kept):
            if not isinstance(name, str):
                raise SettingError(f"{quoted(name)} is not the name of a table or column. Pass a string.")
        plan.limit("columns", len(plan.least_numbers()), sql.most_columns)
        plan.limit_numbers(MOST_NUMBERS)
        self.terms = SqlTerms(plan, sql, SOURCE)

    def text(self, later: dict[str, list[str]], answers: list[str], results: list[str]) -> str:
        """`later` has the columns of each further subquery. `answers` are over the last, and are named `results`."""
        plan, sql, terms, kept = self._plan, self._sql, self.terms, self._kept
        _check_names(sql, [plan.schema.name(column) for column in sorted(terms.columns_read)], kept, results)
        carried = [f"kept{number}" for number in range(1, len(kept) + 1)]
        first = [f"{SOURCE}.{sql.name(name)} AS {alias}" for name, alias in zip(kept, carried, strict=True)]
        stages = {
            "cells": [*first, *terms.cells.columns()] or ["1 AS one"],
            "inputs": [*carried, *terms.inputs.columns()],
            **{name: [*carried, *columns] for name, columns in later.items()},
        }
        last = zip([*carried, *answers], [*kept, *results], strict=True)
        final = [f"{expression} AS {sql.name(name)}" for expression, name in last]
        plan.limit("columns in one query", max(map(len, [final, *stages.values()])), sql.most_columns)

        query = f"{'.'.join(map(sql.name, self._path))} AS {SOURCE}"
        for name, columns in stages.items():
            query = f"(\n{_select(columns, query)} {sql.fence}".rstrip() + f"\n) AS {name}"
        return _select(final, query)


def _select(columns: Sequence[str], source: str) -> str:
    return "SELECT\n  " + ",\n  ".join(columns) + f"\nFROM {source}"


def _posterior(plan: ExportPlan, sql: Dialect, terms: SqlTerms) -> dict[str, list[str]]:
    """The subqueries of a stable softmax. A row that is impossible in every class gets the prior."""
    scores = [f"score{place}" for place in range(len(plan.base))]
    odds = [f"odds{place}" for place in range(len(scores))]
    impossible = f"best = {sql.number(-math.inf)}"
    labels = _label_literals(plan, sql)
    winners = [(f"{score} = best", label) for score, label in zip(scores, labels, strict=True)]
    prediction = case([("refused = 1", "NULL"), (impossible, labels[int(plan.base.argmax())]), *winners])

    def odds_of(score: str, below: float) -> str:
        prior = sql.number(math.exp(below) if below > LEAST_EXPONENT else 0)
        near = f"{score} - best > {LEAST_EXPONENT}"
        return case([("refused = 1", "NULL"), (impossible, prior), (near, f"exp({score} - best)")], "0")

    return {
        "scores": [f"{terms.refused} AS refused", *map("{} AS {}".format, terms.scores, scores)],
        "ranked": ["refused", *scores, f"{call(sql.greatest, scores)} AS best"],
        "weighed": [
            f"{prediction} AS label",
            *map("{} AS {}".format, map(odds_of, scores, plan.base - plan.base.max()), odds),
        ],
        "summed": ["label", *odds, f"{chain(' + ', odds)} AS total"],
    }


def _answers(plan: ExportPlan) -> list[str]:
    return ["label", *("0 / total" if place is None else f"odds{place} / total" for place in plan.places)]


def _label_literals(plan: ExportPlan, sql: Dialect) -> list[str]:
    def literal(label: Any) -> str:
        if isinstance(label, str):
            return sql.text(label)
        return sql.exact(label) if isinstance(label, float) else str(label).upper()

    return list(map(literal, plain_labels(plan.scored_labels)))


def _check_names(sql: Dialect, read: list[str], kept: list[str], results: list[str]) -> None:
    if clash := _clash(sql, read):
        raise ModelError(f"{clash}, so no table has both.\nRename one of them, and train again.")
    taken = set(map(sql.identity, results))
    for name in kept:
        if sql.identity(name) in taken:
            raise SettingError(
                f"The result would have two columns named {quoted(name)}.\n"
                "Do not keep that column, or give it another name in a view."
            )
        taken.add(sql.identity(name))
    if clash := _clash(sql, results):
        warn(f"{clash}. Read the probabilities by position, or rename a class and train again.")


def _clash(sql: Dialect, names: list[str]) -> str | None:
    seen: dict[str, str] = {}
    for name in names:
        if (other := seen.setdefault(sql.identity(name), name)) != name:
            return f"{sql.title} cannot tell the columns {quoted(other)} and {quoted(name)} apart"
    return None
