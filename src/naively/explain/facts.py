"""A model's description as plain values: what `show --json` prints and `describe` returns."""

import itertools
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import numpy as np

from naively.arrays import Floats
from naively.explain.phrases import Wording, term_name
from naively.explain.summary import ColumnSummary, column_summaries, notes, term_summaries
from naively.families.text import PLAIN_VIEW
from naively.model.model import Model
from naively.stats.tokens import TokenCounts
from naively.tables.linear import Linear
from naively.tables.lookup import Lookup
from naively.tables.table import TermColumns
from naively.tables.text_evidence import telling_words

MOST_TABLES = 1_000
"""Unless columns are asked for by name, only so many are given with their tables."""
TELLING_WORDS = 12


def description(model: Model, only: Sequence[str] | None = None) -> dict[str, Any]:
    counts, columns, terms = model.counts, column_summaries(model), term_summaries(model)
    labels = [str(label) for label in counts.labels]
    asked = [model.schema.position(name) for name in only or ()]
    tables = _tables(
        model, columns, asked or [j for j, column in enumerate(columns) if column.used][:MOST_TABLES]
    )
    for column in model.schema.columns_of("text").tolist() if labels else ():
        tables[column] = {"words": dict(zip(labels, _telling_words(model, column), strict=True))}
    return {
        "target": model.target,
        "mode": model.settings.mode,
        "tuned": model.tuning is not None,
        "alpha": model.settings.alpha if model.tuning else model.settings.plain_alpha,
        "rows": _tidy(counts.weight.sum()),
        "classes": dict(zip(labels, map(_tidy, counts.weight), strict=True)),
        "priors": dict(zip(labels, model.prior().tolist(), strict=True)),
        "columns": [
            vars(columns[j]) | {"missing": _tidy(columns[j].missing)} | tables.get(j, {})
            for j in asked or range(len(columns))
        ],
        "terms": [
            asdict(term) | {"columns": [model.schema.name(column) for column in term.columns]}
            for term in terms[:MOST_TABLES]
            if not asked or not set(asked).isdisjoint(term.columns)
        ],
        **({"scores": _tuned_scores(model, asked)} if asked and model.tuning and labels else {}),
        "notes": notes(model, terms),
    }


def _tidy(weight: float) -> float:
    return int(weight) if weight == int(weight) else float(weight)


def _tables(model: Model, columns: list[ColumnSummary], wanted: list[int]) -> dict[int, dict[str, Any]]:
    counts, labels = model.counts, [str(label) for label in model.counts.labels]
    found: dict[int, dict[str, Any]] = {}
    for family in model.families if labels else ():
        places = [
            p for p in np.flatnonzero(np.isin(family.columns, wanted)) if columns[family.columns[p]].used
        ]
        if not places:
            continue
        caption, names, figures = family.describe(
            counts.statistics[family.key], counts.weight, model.settings.plain_alpha
        )
        for place in places if names else ():
            rows = zip(names, figures[:, :, place].tolist(), strict=True)
            table = {name: dict(zip(labels, row, strict=True)) for name, row in rows}
            found[int(family.columns[place])] = {"caption": caption, "table": table}
    return found


def _telling_words(model: Model, column: int) -> list[list[str]]:
    key = next(family.key for family in model.families if family.columns[0] == column)
    vocabulary = model.counts.get(key, TokenCounts).vocabularies[PLAIN_VIEW]
    return [[word for word, _ in words] for words in telling_words(vocabulary, TELLING_WORDS)]


def _tuned_scores(model: Model, columns: list[int]) -> list[dict[str, Any]]:
    """The tables that tuned mode adds up for these columns. Only differences between classes matter."""
    wording, labels = Wording(model), [str(label) for label in model.counts.labels]
    found = []

    def add(term: TermColumns, names: Sequence[str], values: Floats) -> None:
        rows = zip(names, (values - values.mean(1, keepdims=True)).tolist(), strict=True)
        table = {name: dict(zip(labels, row, strict=True)) for name, row in rows if any(row)}
        found.append({"name": term_name(model.schema, term), "caption": "added to the score", "table": table})

    for table in model.scorer.tables:
        if isinstance(table, Lookup) and not set(columns).isdisjoint(table.terms[0]):
            slots = [" & ".join(cell) for cell in itertools.product(*map(wording.slots, table.axes))]
            add(table.terms[0], slots, np.maximum(table.values, -745).reshape(len(slots), -1))
        elif isinstance(table, Linear) and table.low is not None and table.high is not None:
            for place in np.flatnonzero(np.isin(table.columns, columns)).tolist():
                column, ends = int(table.columns[place]), np.array([table.low[place], table.high[place]])
                low, high = (wording.value(column, end) for end in ends)
                names = [f"a line from {low} or less", f"to {high} or more"]
                add((column,), names, table.select(np.array([place])).at(ends[:, None])[:, 0])
    return found
