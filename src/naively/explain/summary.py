"""A model's summary: its columns, its terms, their tables, and notes that deserve a look."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from naively.arrays import Floats
from naively.data.keys import folded, listed
from naively.data.schema import IGNORE
from naively.errors import DataError, quoted
from naively.explain.importance import counted_information, entropy, information
from naively.explain.phrases import Wording, term_name
from naively.families.family import known_families
from naively.families.text import PLAIN_VIEW
from naively.model.model import Model
from naively.render.document import Document
from naively.render.summary import full_summary, short_summary
from naively.stats.categories import Categories
from naively.stats.tally import LenientTally
from naively.stats.tokens import TokenCounts
from naively.tables.axes import Axis, CategoryAxis
from naively.tables.linear import Linear
from naively.tables.lookup import Lookup
from naively.tables.table import TermColumns
from naively.tables.text_evidence import telling_words
from naively.tables.whole_text import EMBEDDING, UNLABELLED
from naively.tuning.accumulators import Grids
from naively.tuning.summaries import GIVES_AWAY
from naively.tuning.terms.embedding import encoded_columns

MOST_VALUES_COMPARED = 10_000
MOST_TWINS = 5
BINNED = "binned"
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
    shape: str
    """How the model reads it: "binned" if tuning cut it into ranges, and otherwise by its family."""


@dataclass(frozen=True)
class RankedTerm:
    columns: TermColumns
    name: str
    shape: str
    weight: float
    importance: float | None
    """This term's share of the evidence of all terms; None where that cannot be read from the counts."""
    gives_away: bool = False


def column_summaries(model: Model) -> list[ColumnSummary]:
    return [summary for summary, _ in _alike_columns(model, len(model.schema))]


def _alike_columns(model: Model, most: int) -> Iterator[tuple[ColumnSummary, int]]:
    """Of columns that are read alike, the first `most`, each with the number that it stands for."""
    counts, width = model.counts, len(model.schema)
    missing, constant = np.zeros(width), np.zeros(width, bool)
    for family in model.families if counts.keys else ():
        statistic = counts.statistics[family.key]
        missing[family.columns] = np.maximum(family.missing(statistic, counts.weight).sum(0), 0)
        constant[family.columns] = family.constant(statistic, counts.weight)
    empty = missing >= counts.weight.sum() * (1 - 1e-9)
    shapes, stands_for = _tuned_shapes(model), np.ones(width, np.int64)
    sorts = model.schema.spec_of * 4 + 2 * empty + constant
    sorts[list(shapes)] = -1
    for sort in np.flatnonzero(np.bincount(sorts[sorts >= 0]) > most):
        rest = np.flatnonzero(sorts == sort)[most - 1 :]
        stands_for[rest], stands_for[rest[0]] = 0, len(rest)
    for column in np.flatnonzero(stands_for).tolist():
        name, spec = model.schema.name(column), model.schema.spec(column)
        reason, used = spec.reason, spec.family != IGNORE
        if used and counts.keys and (empty[column] or constant[column]):
            reason = "empty, so no evidence" if empty[column] else "constant, so no evidence"
            used = False
        facts = reason, round(float(missing[column]), 6), used, shapes.get(column, spec.family)
        yield ColumnSummary(name, spec.kind, spec.family, *facts), int(stands_for[column])


def term_summaries(model: Model, shares: bool = True) -> list[RankedTerm]:
    """The terms of the sum, the most important first."""
    if not model.counts.keys:
        return []
    terms = _plain_terms(model) if model.tuning is None else _tuned_terms(model)
    shapes = {(column,): shape for column, shape in _tuned_shapes(model).items()}
    terms = [replace(t, shape=shapes[t.columns]) if t.columns in shapes else t for t in terms]
    found = sum(term.importance or 0 for term in terms)
    total = found if shares and found else 1
    terms = [replace(t, importance=None if t.importance is None else t.importance / total) for t in terms]
    return sorted(terms, key=lambda term: -(1 if term.importance is None else term.importance))


def _name(model: Model, columns: TermColumns, shape: str) -> str:
    if len(columns) == 1 or (len(columns) <= 3 and shape not in known_families()):
        return " & ".join(model.schema.name(column) for column in columns)
    return f"{len(columns):,} columns together"


def _tuned_terms(model: Model) -> list[RankedTerm]:
    assert model.tuning is not None
    held = _monotonic_importances(model)
    return [
        RankedTerm(
            t.columns,
            _name(model, t.columns, t.shape),
            t.shape,
            t.weight,
            held.get(t.columns, t.importance),
            t.gives_away,
        )
        for t in model.tuning.summaries
    ]


def _monotonic_importances(model: Model) -> dict[TermColumns, float]:
    """The standard deviation of the log odds in each table that was made monotonic after tuning measured it."""
    signs, found = model.controls.signs(model.counts.keys), {}
    counts = tuned_counts(model) if signs else {}
    for table in model.scorer.tables if signs else ():
        if isinstance(table, Lookup) and not signs.keys().isdisjoint(table.terms[0]):
            odds, rows = table.values @ [-1, 1], counts[table.axes].sum(0) + 1e-30
            spread = np.average((odds - np.average(odds, weights=rows)) ** 2, weights=rows)
            found[table.terms[0]] = round(float(np.sqrt(spread)), 9)
    return found


def _monotonic_notes(model: Model, terms: list[RankedTerm]) -> Iterator[str]:
    flat = {term.columns for term in terms if not term.importance}
    for column, sign in model.controls.signs(model.counts.keys).items():
        name, label = quoted(model.schema.name(column)), quoted(model.counts.keys[sign > 0])
        yield (
            f"{label} may only grow likelier with {name}. The rows show no such rise, so its table is flat."
            if (column,) in flat
            else f"{label} only grows likelier with {name}."
        )


def column_importances(model: Model) -> Floats:
    """Each column's share of the evidence. An interaction's goes to its columns in equal parts."""
    found, terms = np.zeros(len(model.schema)), term_summaries(model, shares=False)
    grouped = [t.importance is None or (len(t.columns) > 1 and t.shape in known_families()) for t in terms]
    own = counted_information(model) if any(grouped) else found
    for term, is_group in zip(terms, grouped, strict=True):
        columns = list(term.columns)
        parts = own[columns] if is_group and own[columns].any() else np.ones(len(columns))
        found[columns] += own[columns] if term.importance is None else term.importance * parts / parts.sum()
    return found / (found.sum() or 1)


def _plain_terms(model: Model) -> list[RankedTerm]:
    share = model.counts.weight / model.counts.weight.sum()
    terms = []
    for table in [table for table in model.scorer.tables if table.family not in (EMBEDDING, UNLABELLED)]:
        nats = information(table, share)
        if nats is None:
            columns = tuple(column for term in table.terms for column in term)
            terms.append(RankedTerm(columns, _name(model, columns, table.family), table.family, 1.0, None))
            continue
        for term, value in zip(table.terms, nats.tolist(), strict=True):
            gives_away = value > GIVES_AWAY * entropy(share) > 0
            terms.append(
                RankedTerm(term, _name(model, term, table.family), table.family, 1.0, value, gives_away)
            )
    return terms


def notes(model: Model, terms: list[RankedTerm]) -> list[str]:
    found = list(model.tuning.notes) if model.tuning else []
    if model.settings.mode == "tuned" and model.tuning is None:
        found.append("There were too few rows to tune on, so the model answers as a plain one.")
    if model.counts.keys and not model.scorer.tables:
        found.append("No column carries evidence, so every answer is the prior.")
    if model.unheard:
        found.append(f"Until it is tuned, it does not use {listed(map(model.schema.name, model.unheard))}.")
    found += itertools.islice(_monotonic_notes(model, terms), MOST_TWINS * 4)
    found += filter(None, [model.soft.note() if model.soft else None, model.staleness()])
    found += [
        f"Column {quoted(model.schema.name(column))} is also embedded by {quoted(options.encoder, 200)}."
        for column in encoded_columns(model.schema)
        if (options := model.schema.spec(column).text)
    ]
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


def _tuned_shapes(model: Model) -> dict[int, str]:
    """How each column of tuning's own tables is read: numbers and dates are binned, others keep their family."""
    columns = {axis.column for axes in (tuned_counts(model) if model.counts.keys else ()) for axis in axes}
    specs = {column: model.schema.spec(column) for column in columns}
    return {c: BINNED if spec.kind in ("number", "date") else spec.family for c, spec in specs.items()}


def cell_counts(model: Model) -> dict[TermColumns, tuple[tuple[Axis, ...], Floats]]:
    """For each term that is a table of cells, its axes and each class's rows in each cell."""
    found = {
        tuple(axis.column for axis in axes): (axes, counts) for axes, counts in tuned_counts(model).items()
    }
    for family in model.families:
        if isinstance(statistic := model.counts.statistics[family.key], Categories):
            column, (keys, known) = int(family.columns[0]), statistic.table()
            missing = np.maximum(np.round(model.counts.weight - known.sum(1), 9), 0)
            counts = np.column_stack([known, missing, 0 * missing])
            found.setdefault((column,), ((CategoryAxis(column, keys),), counts))
    return found


def on_axes(table: Lookup, axes: tuple[Axis, ...]) -> Floats:
    """A table's values in the slots of its `cell_counts`, which may pool rare categories."""
    own, pooled = table.axes[0], axes[0]
    if len(axes) == 1 and isinstance(own, CategoryAxis) and isinstance(pooled, CategoryAxis):
        return table.values[[*map(own.slot_of_key, pooled.keys), own.size, own.size + 1]]
    return table.values


def term_weights(model: Model) -> dict[TermColumns, float]:
    """The weight of each term that tuning made or weighed."""
    if model.tuning is None:
        return {}
    weights = {term: 0.0 for table in model.scorer.tables for term in table.terms}
    for term in _tuned_terms(model):
        parts = [term.columns] if term.columns in weights else [(column,) for column in term.columns]
        weights |= dict.fromkeys(parts, term.weight)
    return weights


def overview(model: Model) -> str:
    """What `train` prints: what was learned, and what each column was taken for."""
    columns = [vars(column) | {"count": n} for column, n in _alike_columns(model, MOST_TABLES)]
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
