"""A model's summary: its columns, its terms, their tables, and notes that deserve a look."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from naively.arrays import Floats
from naively.data.keys import folded
from naively.data.schema import IGNORE
from naively.errors import quoted
from naively.explain.importance import entropy, information
from naively.explain.phrases import Wording, term_name
from naively.families.text import PLAIN_VIEW
from naively.model.model import Model
from naively.render.document import Document
from naively.render.summary import full_summary, short_summary
from naively.stats.categories import Categories
from naively.stats.tally import LenientTally
from naively.stats.tokens import TokenCounts
from naively.tables.axes import Axis
from naively.tables.linear import Linear
from naively.tables.lookup import Lookup
from naively.tables.table import TermColumns
from naively.tables.text_evidence import telling_words
from naively.tuning.grids import Grids
from naively.tuning.summaries import GIVES_AWAY

MOST_VALUES_COMPARED = 10_000
MOST_TWINS = 5
MOST_TABLES = 1_000
"""Unless columns are asked for by name, only so many are given with their tables."""
TELLING_WORDS = 12


@dataclass(frozen=True)
class ColumnSummary:
    name: str
    kind: str
    family: str
    reason: str
    missing: float
    used: bool


@dataclass(frozen=True)
class TermSummary:
    columns: TermColumns
    name: str
    shape: str
    weight: float
    importance: float | None
    """This term's share of the evidence of all terms; None where that cannot be read from the counts."""
    gives_away: bool = False


def column_summaries(model: Model) -> list[ColumnSummary]:
    counts, width = model.counts, len(model.schema)
    missing, constant = np.zeros(width), np.zeros(width, bool)
    for family in model.families if counts.keys else ():
        statistic = counts.statistics[family.key]
        missing[family.columns] = np.maximum(family.missing(statistic, counts.weight).sum(0), 0)
        constant[family.columns] = family.constant(statistic, counts.weight)
    empty = missing >= counts.weight.sum() * (1 - 1e-9)
    summaries = []
    for column, (name, spec) in enumerate(model.schema):
        reason, used = spec.reason, spec.family != IGNORE
        if used and counts.keys and (empty[column] or constant[column]):
            reason = "empty, so no evidence" if empty[column] else "constant, so no evidence"
            used = False
        summaries.append(
            ColumnSummary(name, spec.kind, spec.family, reason, round(float(missing[column]), 6), used)
        )
    return summaries


def term_summaries(model: Model) -> list[TermSummary]:
    """The terms of the sum, the most important first."""
    if not model.counts.keys:
        return []
    terms = _plain_terms(model) if model.tuning is None else _tuned_terms(model)
    total = sum(term.importance or 0 for term in terms) or 1
    terms = [replace(t, importance=None if t.importance is None else t.importance / total) for t in terms]
    return sorted(terms, key=lambda term: -(1 if term.importance is None else term.importance))


def _name(model: Model, columns: TermColumns, shape: str) -> str:
    if len(columns) == 1 or shape == "pair":
        return " & ".join(model.schema.name(column) for column in columns)
    return f"{len(columns):,} columns together"


def _tuned_terms(model: Model) -> list[TermSummary]:
    assert model.tuning is not None
    return [
        TermSummary(
            t.columns, _name(model, t.columns, t.shape), t.shape, t.weight, t.importance, t.gives_away
        )
        for t in model.tuning.terms
    ]


def _plain_terms(model: Model) -> list[TermSummary]:
    share = model.counts.weight / model.counts.weight.sum()
    terms = []
    for table in model.scorer.tables:
        nats = information(table, share)
        if nats is None:
            columns = tuple(column for term in table.terms for column in term)
            terms.append(TermSummary(columns, _name(model, columns, table.family), table.family, 1.0, None))
            continue
        for term, value in zip(table.terms, nats.tolist(), strict=True):
            gives_away = value > GIVES_AWAY * entropy(share) > 0
            terms.append(
                TermSummary(term, _name(model, term, table.family), table.family, 1.0, value, gives_away)
            )
    return terms


def notes(model: Model, terms: list[TermSummary]) -> list[str]:
    found = list(model.tuning.notes) if model.tuning else []
    if model.settings.mode == "tuned" and model.tuning is None:
        found.append("There were too few rows to tune on, so the model answers as a plain one.")
    if model.counts.keys and not model.scorer.tables:
        found.append("No column carries evidence, so every answer is the prior.")
    found += filter(None, [model.staleness()])
    found += [twins[0] for twins in itertools.islice(filter(None, near_twins(model)), MOST_TWINS)]
    # The only column, or a text, is meant to tell the class.
    suspects = [term for term in terms if term.gives_away and len(term.columns) == 1 and term.shape != "text"]
    telling = [term.name for term in suspects] if len(model.schema.used) > 1 else []
    found += [
        f"Column {quoted(name)} nearly gives the class away. If it is not known until the class is, ignore it."
        for name in telling[:3]
    ]
    return found


def near_twins(model: Model) -> Iterator[list[str]]:
    """Notes for each column. Learning keeps every spelling apart, since `a` and `A` may well be two things."""
    for family in model.families:
        statistic = model.counts.statistics.get(family.key)
        if isinstance(statistic, Categories) and len(statistic) <= MOST_VALUES_COMPARED:
            name, spellings = quoted(model.schema.name(family.columns[0])), dict[str, str]()
            yield [
                f"In column {name}, {quoted(twin)} and {quoted(key)} count as two values. "
                "If they are one, spell them alike."
                for key in statistic.table()[0]
                if (twin := spellings.setdefault(folded(key).rstrip("."), key)) != key
            ]


def tuned_counts(model: Model) -> dict[tuple[Axis, ...], Floats]:
    """Each class's rows in each slot of the bins and pairs that tuning chose."""
    grids = next(
        (accumulator for accumulator in model.accumulators() if isinstance(accumulator, Grids)), None
    )
    return {} if grids is None else grids.tables(model.counts.get(grids.key, LenientTally))


def overview(model: Model) -> str:
    """What `train` prints: what was learned, and what each column was taken for."""
    columns = [vars(column) for column in column_summaries(model)]
    remarks = notes(model, term_summaries(model) if len(columns) <= MOST_TABLES else [])
    return short_summary(_headline(model) | {"columns": columns, "notes": remarks}) + "\n"


def listing(model: Model, only: Sequence[str] | None = None) -> Document:
    """What `show` prints and `summary` returns."""
    return full_summary(description(model, only), whole=bool(only))


def description(model: Model, only: Sequence[str] | None = None) -> dict[str, Any]:
    """What `show --json` prints and `describe` returns."""
    counts, columns, terms = model.counts, column_summaries(model), term_summaries(model)
    labels = [str(label) for label in counts.labels]
    asked = [model.schema.position(name) for name in only or ()]
    tables = _tables(
        model, columns, asked or [j for j, column in enumerate(columns) if column.used][:MOST_TABLES]
    )
    for column in model.schema.columns_of("text").tolist() if labels else ():
        tables[column] = {"words": dict(zip(labels, _telling_words(model, column), strict=True))}
    return _headline(model) | {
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
