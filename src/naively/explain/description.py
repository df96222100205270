"""A model as `train` and `show` give it: its summary, with the tables of the columns."""

import itertools
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import numpy as np

from naively.arrays import Floats
from naively.data.keys import folded, listed
from naively.errors import DataError, quoted
from naively.explain.phrases import Wording, term_name
from naively.explain.summary import (
    BINNED,
    ColumnSummary,
    alike_columns,
    cell_counts,
    column_summaries,
    notes,
    on_axes,
    term_summaries,
    term_weights,
)
from naively.families.text import PLAIN_VIEW
from naively.model.model import Model
from naively.render.document import Document
from naively.render.summary import full_summary, short_summary
from naively.stats.tokens import TokenCounts
from naively.tables.linear import Linear
from naively.tables.lookup import Lookup
from naively.tables.table import TermColumns
from naively.tables.text_evidence import telling_words

MOST_TABLES = 1_000
"""Unless columns are asked for by name, only so many are given with their tables."""
TELLING_WORDS = 12


def overview(model: Model) -> str:
    """What `train` prints: what was learned, and what each column was taken for."""
    columns = [vars(column) | {"count": n} for column, n in alike_columns(model, MOST_TABLES)]
    remarks = notes(model, term_summaries(model) if len(model.schema) <= MOST_TABLES else [])
    return short_summary(_headline(model) | {"columns": columns, "notes": remarks}) + "\n"


def listing(model: Model, only: Sequence[str] | None = None) -> Document:
    """What `show` prints and `summary` returns."""
    return full_summary(description(model, only), whole=bool(only))


def description(model: Model, only: Sequence[str] | None = None) -> dict[str, Any]:
    """What `show --json` prints and `describe` returns."""
    counts, columns, terms = model.counts, column_summaries(model), term_summaries(model)
    labels = [str(label) for label in counts.labels]
    named = [_named_term(model, name) for name in only or ()]
    asked = list(dict.fromkeys(term[0] for term in named if len(term) == 1))
    used = [j for j, column in enumerate(columns) if column.used]
    tables = _tables(model, columns, asked if named else used[:MOST_TABLES])
    scores = _added_scores(model, named) if named and labels else []
    for column in model.schema.columns_of("text").tolist() if labels else ():
        tables[column] = {"words": dict(zip(labels, _telling_words(model, column), strict=True))}
    return _headline(model) | {
        "priors": dict(zip(labels, model.prior().tolist(), strict=True)),
        "columns": [
            vars(columns[j]) | {"missing": _tidy(columns[j].missing)} | tables.get(j, {})
            for j in (asked if named else range(len(columns)))
        ],
        "terms": [
            asdict(term) | {"columns": [model.schema.name(column) for column in term.columns]}
            for term in [t for t in terms if not named or _covers(t.columns, named)][:MOST_TABLES]
        ],
        **({"scores": scores} if scores or (named and model.tuning) else {}),
        "notes": notes(model, terms),
    }


def _named_term(model: Model, name: str) -> TermColumns:
    """A column by its name, or a pair by that of `show`, "age & sex", in any order."""
    if model.schema.find(name) is not None or "&" not in name:
        return (model.schema.position(name),)
    pairs = [term for term in cell_counts(model) if len(term) > 1] if model.counts.keys else []
    for pair in pairs:
        if _parts(term_name(model.schema, pair)) == _parts(name):
            return pair
    names = [term_name(model.schema, pair) for pair in pairs]
    hint = f"Its pairs are {listed(names)}." if names else "It has no pairs: name one column."
    raise DataError(f"The model has no column or pair {quoted(name)}. {hint}")


def _parts(name: str) -> list[str]:
    return sorted(folded(part.strip()) for part in name.split("&"))


def _covers(columns: TermColumns, named: list[TermColumns]) -> bool:
    return any(set(term) <= set(columns) for term in named)


def _headline(model: Model) -> dict[str, Any]:
    counts, labels = model.counts, map(str, model.counts.labels)
    return {
        "target": model.target,
        "mode": model.settings.mode,
        "tuned": model.tuning is not None,
        "alpha": model.settings.alpha if model.tuning else model.settings.plain_alpha,
        "rows": _tidy(counts.weight.sum()),
        "classes": dict(zip(labels, map(_tidy, counts.weight), strict=True)),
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
            binned = columns[family.columns[place]].shape == BINNED
            found[int(family.columns[place])] = {
                "caption": "its values in each class" if binned else caption,
                "table": table,
            }
    return found


def _telling_words(model: Model, column: int) -> list[list[str]]:
    key = next(family.key for family in model.families if family.columns[0] == column)
    vocabulary = model.counts.get(key, TokenCounts).vocabularies[PLAIN_VIEW]
    return [[word for word, _ in words] for words in telling_words(vocabulary, TELLING_WORDS)]


def _added_scores(model: Model, named: list[TermColumns]) -> list[dict[str, Any]]:
    """What weighted terms add to the score, less the mean over the classes, since only differences matter."""
    wording, labels, found = Wording(model), [str(label) for label in model.counts.labels], []
    wanted = {term for term in term_weights(model) if _covers(term, named)}

    cells = cell_counts(model)

    def add(
        term: TermColumns, caption: str, names: Sequence[str], values: Floats, counts: Any = None
    ) -> None:
        rows = enumerate(zip(names, (values - values.mean(1, keepdims=True)).tolist(), strict=True))
        shown = {
            name: (i, row) for i, (name, row) in rows if any(row) or (counts is not None and counts[i].any())
        }
        scores: dict[str, Any] = {"name": term_name(model.schema, term), "caption": caption}
        scores["table"] = {name: dict(zip(labels, row, strict=True)) for name, (_, row) in shown.items()}
        if counts is not None:
            scores["rows"] = {
                name: dict(zip(labels, map(_tidy, counts[i]), strict=True)) for name, (i, _) in shown.items()
            }
        found.append((term, scores))

    for table in model.scorer.tables:
        if isinstance(table, Lookup) and table.terms[0] in wanted:
            axes, counts = cells.get(table.terms[0], (table.axes, None))
            slots = [" & ".join(cell) for cell in itertools.product(*map(wording.slots, axes))]
            values = np.maximum(on_axes(table, axes), -745).reshape(len(slots), -1)
            rows = None if counts is None else counts.reshape(len(labels), -1).T
            add(table.terms[0], "added to the score", slots, values, rows)
        elif isinstance(table, Linear) and table.low is not None and table.high is not None:
            for place in [place for place, term in enumerate(table.terms) if term in wanted]:
                column, ends = int(table.columns[place]), np.array([table.low[place], table.high[place]])
                low, high = (wording.value(column, end) for end in ends)
                names = [f"a line from {low} or less", f"to {high} or more"]
                values = table.select(np.array([place])).at(ends[:, None])[:, 0]
                add((column,), "also added, along a straight line", names, values)
    return [scores for _, scores in sorted(found, key=lambda x: (len(x[0]), x[0], "rows" not in x[1]))]
