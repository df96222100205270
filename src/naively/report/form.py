"""The form's fields, and a model's tables as data for `score.js`, which scores the form with them."""

import json
import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from naively.arrays import Array
from naively.data.cell_parser import from_days, to_flag
from naively.explain.steps import ADDED
from naively.model.marginal import MarginalScorer
from naively.model.model import Model
from naively.report.canvas import tag
from naively.report.distributions import Curves, Profiles
from naively.report.mixture_data import mixture_bytes, mixture_data, packed, telling_blanks
from naively.report.text_data import text_data, unicode_rules
from naively.report.working import BIAS, CLASSES_SHOWN, PRIOR, REASONS_SHOWN, SMALLEST_LEAD
from naively.stats.categories import Categories
from naively.tables.axes import Axis, BinAxis
from naively.tables.linear import Linear
from naively.tables.lookup import Lookup
from naively.tables.quadratic import Quadratic
from naively.tables.table import Table
from naively.tables.text import TextTable
from naively.tables.whole_text import TemperedText

MOST_BYTES = 2_400_000
MOST_BYTES_WITH_TEXT = 3_600_000
MOST_FIELDS = 500
MOST_CLASSES = 10_000
WIDEST_NAME = 200
BYTES_A_NUMBER = 4 * 4 / 3
"""Of a lookup: float32, in base64. Its scores are first taken from the best class's, so few digits are lost."""

Json = dict[str, Any]


def form_data(model: Model, distributions: Profiles, ranked: list[int], served: bool = False) -> Json | None:
    """Fields for the texts, and for as many of the `ranked` columns as fit. The others are not given."""
    if len(model.counts.keys) > MOST_CLASSES:
        return None
    choices = {
        int(family.columns[0]): statistic.table()[0]
        for family in model.families
        if isinstance(statistic := model.counts.statistics[family.key], Categories)
    }
    tables, texts = model.scorer.tables, model.schema.columns_of("text").tolist()
    scored = {column for table in tables for term in table.terms for column in term}
    imputer = model.scorer.imputer if isinstance(model.scorer, MarginalScorer) else None
    # A column that no table reads still says what the others may be.
    scored |= {column for column in ranked if imputer and column in imputer.columns}
    room = MOST_BYTES - (mixture_bytes(imputer) / 2 if imputer and not served else 0)
    others = [column for column in ranked if column in scored and column not in texts]
    columns = [column for column in texts if column in scored]
    columns += _affordable(model, others, choices, [] if served else tables, room)
    if not columns:
        return None
    blanks = telling_blanks(imputer) if imputer else []
    form: Json = {
        "fields": [
            _field(model, distributions, column, choices.get(column)) | {"blank": column in blanks}
            for column in columns
        ],
        "fieldless": len(scored) - len(columns),
        "texts": [],
        "unscored": [],
        "rough": False,
    }
    return form if served else form | scoring_data(model, columns, choices)


def scoring_data(
    model: Model, columns: list[int], choices: dict[int, list[str]], zero: int | None = None
) -> Json:
    """The tables for fields of these columns. Texts add nothing to the class `zero`."""
    places, scorer = {column: place for place, column in enumerate(columns)}, model.scorer
    tables, mixture, mixed, rough = scorer.tables, None, set[int](), False
    writer = _Writer(places, choices, len(model.counts.keys))
    if isinstance(scorer, MarginalScorer):
        mixture, mixed = (
            mixture_data(scorer, places, choices, writer.number),
            set(scorer.imputer.columns.tolist()),
        )
        lacking = set(scorer.imputer.columns[scorer.drawn].tolist()) - places.keys()
        rough = bool(lacking) or bool(mixed and "draws" not in mixture)
        tables = [
            table for table in tables if not isinstance(table, Lookup) or lacking.isdisjoint(table.terms[0])
        ]
    for table in tables:
        writer.add(table, outside=all(mixed.isdisjoint(term) for term in table.terms))
    texts = [(table, words) for table in tables if (words := _words_of(table))]
    room = (MOST_BYTES_WITH_TEXT - len(json.dumps([writer.tables, writer.axes, mixture]))) / max(
        1, len(texts)
    )
    foreign = [
        table for table in tables if not (isinstance(table, Lookup | Linear | Quadratic) or _words_of(table))
    ]
    with np.errstate(divide="ignore"):
        prior = np.log(model.prior())
    return {
        "classes": [tag(key, WIDEST_NAME) for key in model.counts.keys],
        "prior": packed(prior),
        "base": packed(model.scorer.base),
        "rest": packed(writer.rest),
        "mixture": mixture,
        "rough": rough,
        "order": columns,
        "axes": writer.axes,
        "tables": writer.tables,
        "texts": [
            text_data(words, room, zero) | {"field": places[words.column], "lumped": ADDED.get(table.family)}
            for table, words in texts
        ],
        "unicode": unicode_rules() if texts else None,
        "unscored": sorted({ADDED.get(table.family, table.family) for table in foreign}),
        "wording": {"prior": PRIOR, "bias": BIAS},
        "shown": {"classes": CLASSES_SHOWN, "reasons": REASONS_SHOWN, "lead": SMALLEST_LEAD},
    }


def _words_of(table: Table) -> TextTable | None:
    if isinstance(table, TemperedText) and isinstance(table.table, TextTable):
        return replace(table.table, tempering=table.tempering)
    return table if isinstance(table, TextTable) else None


def _affordable(
    model: Model, ranked: list[int], choices: dict[int, list[str]], tables: list[Table], room: float
) -> list[int]:
    classes = len(model.counts.keys)
    lookups: dict[int, list[Lookup]] = defaultdict(list)
    curves = np.zeros(len(model.schema), np.intp)
    for table in tables:
        if isinstance(table, Lookup):
            for axis in table.axes:
                lookups[axis.column].append(table)
        elif isinstance(table, Linear | Quadratic):
            curves[table.columns] += 1
    chosen: dict[int, None] = {}
    left = float(room - len(json.dumps([key[:WIDEST_NAME] for key in model.counts.keys])))
    for column in ranked[: 4 * MOST_FIELDS]:
        # A curve or a line is at most four float64 numbers a class.
        cost = 200 + curves[column] * (200 + 8 * classes * BYTES_A_NUMBER)
        keys = choices.get(column, [])
        cost += len(json.dumps(keys))
        for table in lookups[column]:
            slots = [axis.size + 2 for axis in table.axes if axis.column == column or axis.column in chosen]
            cost += 100 + (math.prod(slots) * classes + 2 * sum(slots) + len(keys)) * BYTES_A_NUMBER
        if cost <= left and len(chosen) < MOST_FIELDS:
            chosen[column], left = None, left - cost
    return list(chosen)


def _field(model: Model, distributions: Profiles, column: int, choices: list[str] | None) -> Json:
    """A control, which starts at the column's commonest or middle value."""
    spec = model.schema.spec(column)
    field: Json = {"name": model.schema.name(column)}
    if spec.kind == "text":
        return field | {"type": "text", "start": ""}
    found = distributions.of(column)
    if choices is not None:
        return field | {"type": "choice", "choices": choices, "start": choices.index(str(found.typical))}
    number = to_flag(found.typical)
    if spec.kind == "flag":
        return field | {"type": "choice", "choices": ["False", "True"], "start": int(number > 0)}
    if spec.kind == "date":
        brief = (
            found.edges[-1] - found.edges[0] < 30 if isinstance(found, Curves) else not number.is_integer()
        )
        moment = from_days(number).isoformat(timespec="seconds")
        return field | {
            "type": "datetime-local" if brief else "date",
            "start": moment[: None if brief else 10],
        }
    return field | {"type": "number", "start": number}


class _Writer:
    """Writes tables with each column known by the place of its field. A choice's value is its own place."""

    def __init__(self, fields: dict[int, int], choices: dict[int, list[str]], classes: int) -> None:
        self._fields, self._choices = fields, choices
        self._numbered: dict[Axis, int] = {}
        self.axes: list[Json] = []
        self.tables: list[Json] = []
        self.rest: Array = np.zeros(classes)
        """What the columns without a field add by being missing."""

    def add(self, table: Table, outside: bool) -> None:
        """A table is `outside` if it reads none of the mixture's columns."""
        first = len(self.tables)
        if isinstance(table, Lookup):
            self._add_lookup(table)
        elif isinstance(table, Linear | Quadratic):
            for place in np.flatnonzero(np.isin(table.columns, list(self._fields))).tolist():
                record = _line(table, place) if isinstance(table, Linear) else _curve(table, place)
                self.tables.append(record | {"fields": [self._fields[int(table.columns[place])]]})
        for record in self.tables[first:]:
            record["outside"] = outside

    def _add_lookup(self, table: Lookup) -> None:
        axes = [axis for axis in table.axes if axis.column in self._fields]
        values = table.values[tuple(slice(None) if axis in axes else axis.size for axis in table.axes)]
        if axes:
            fields = [self._fields[axis.column] for axis in axes]
            record: Json = {"shape": "lookup", "fields": fields, "axes": [*map(self.number, axes)]}
            self.tables.append(record | {"values": _scores(values)})
        else:
            self.rest += values

    def number(self, axis: Axis) -> int:
        if axis not in self._numbered:
            self._numbered[axis] = len(self.axes)
            if isinstance(axis, BinAxis):
                self.axes.append({"size": axis.size, "edges": packed(axis.edges)})
            else:
                keys: Iterable[str] = self._choices.get(axis.column, ["False", "True"])
                self.axes.append({"size": axis.size, "slots": [*map(axis.slot_of_key, keys)]})
        return self._numbered[axis]


def _line(table: Linear, place: int) -> Json:
    """The factorial of a Poisson count is left out, being the same for every class."""
    limits = {name: getattr(table, name) for name in ("low", "high", "centre")}
    return {
        "shape": "line",
        "slope": packed(table.slope[place]),
        "intercept": None if table.intercept is None else packed(table.intercept[place]),
        "threshold": table.threshold,
        "counts": table.only_counts,
        "veto": table.veto and _line(table.veto, place),
    } | {name: float(of[place]) for name, of in limits.items() if of is not None and math.isfinite(of[place])}


def _curve(table: Quadratic, place: int) -> Json:
    arrays = {name: packed(getattr(table, name)[:, place]) for name in ("mean", "scale", "peak")}
    return {"shape": "curve", "log": table.log, **arrays}


def _scores(values: Array) -> str:
    best = values.max(-1, keepdims=True)
    return packed(values - np.where(np.isfinite(best), best, 0), "<f4")
