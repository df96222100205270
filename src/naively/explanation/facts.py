"""A model's description as plain values: what `show --json` prints and `describe` returns."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import numpy as np

from naively.model.model import Model
from naively.model.summary import ColumnSummary, column_summaries, notes, term_summaries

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
