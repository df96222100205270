"""A model's summary: its columns, its terms, their counts, and notes that deserve a look."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from naively.arrays import Floats
from naively.data.keys import folded, listed
from naively.data.schema import IGNORE
from naively.errors import quoted
from naively.explain.importance import counted_information, entropy, information
from naively.families.family import known_families
from naively.model.model import Model
from naively.stats.categories import Categories
from naively.stats.tally import LenientTally
from naively.tables.axes import Axis, CategoryAxis
from naively.tables.lookup import Lookup
from naively.tables.table import TermColumns
from naively.tables.whole_text import EMBEDDING, UNLABELLED
from naively.tuning.accumulators import Grids
from naively.tuning.summaries import GIVES_AWAY
from naively.tuning.terms.embedding import encoded_columns

MOST_VALUES_COMPARED = 10_000
MOST_TWINS = 5
BINNED = "binned"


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
    return [summary for summary, _ in alike_columns(model, len(model.schema))]


def alike_columns(model: Model, most: int) -> Iterator[tuple[ColumnSummary, int]]:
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
