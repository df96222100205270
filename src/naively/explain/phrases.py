"""Terms, slots and values in the words that a person would use. The strings are raw: escape them to show them."""

import itertools
import math
from collections.abc import Callable
from functools import reduce

import numpy as np

from naively.arrays import Array, Floats, Ints
from naively.caching import cached_property
from naively.data.cell_parser import from_days
from naively.data.rows import Rows
from naively.data.schema import Schema
from naively.families.family import locate
from naively.model.model import Model
from naively.render.numbers import exact, figure
from naively.tables.axes import Axis, BinAxis, CategoryAxis
from naively.tables.lookup import Lookup
from naively.tables.table import TermColumns

MISSING = "missing"


def target_name(model: Model) -> str:
    """The name of the class column, which no other column has."""
    names = itertools.chain([model.target, "class", "label"], (f"class {n}" for n in itertools.count(2)))
    taken = model.schema.given_names or ["text"] * model.schema.is_text
    return next(name for name in names if name and name not in taken)


def term_name(schema: Schema, term: TermColumns) -> str:
    return " & ".join(map(schema.name, term))


def token_words(token: str, view: str) -> str:
    """A token of a text, under one of its views. A space at a pair's edge stands for the edge of the text."""
    bare = token.strip(" ")
    shown = f'"{bare}"' if "'" in bare else f"'{bare}'"
    if view == "characters":
        return f"the spelling of {shown}"
    if view == "pairs" and bare != token:
        return f"{'starting' if token[0] == ' ' else 'ending'} with {shown}"
    if " " in bare or view == "pairs":
        return f"the phrase {shown}"
    return f"the {'word' if any(map(str.isalnum, bare)) else 'mark'} {shown}"


def are_whole(model: Model, column: int) -> bool:
    """Whether a column's numbers, or dates, all seem whole."""
    family, places = next(locate(model.families, np.array([column])))
    return family.is_whole(model.counts.statistics[family.key], int(places[0]))


class Wording:
    def __init__(self, model: Model) -> None:
        self._model, self._schema, self._tables = model, model.schema, model.scorer.tables
        self._slots: dict[Axis, list[str]] = {}

    def value(self, column: int, number: float) -> str:
        """One cell of a number, flag or date column."""
        kind = self._schema.spec(column).kind
        if math.isnan(number):
            return MISSING
        if kind == "date":
            return str(from_days(number)).removesuffix(" 00:00:00")
        return str(number > 0) if kind == "flag" else exact(number)

    def slots(self, axis: Axis) -> list[str]:
        """A short label for each slot, those of missing cells and unknown values included."""
        if isinstance(axis, CategoryAxis):
            extras = MISSING, "never seen" if axis.complete else "other"
            # A value may itself be called "other".
            return [*axis.keys, *(f"({name})" if name in axis.keys else name for name in extras)]
        if self._schema.spec(axis.column).kind == "flag" and axis.size == 2:
            return ["False", "True", MISSING, "other"]
        if axis not in self._slots:
            ranges = itertools.pairwise([-math.inf, *axis.edges.tolist(), math.inf])
            whole = self._is_whole(axis)
            labels = [self._range(axis.column, *ends, whole) for ends in ranges]
            self._slots[axis] = [*labels, MISSING, "other"]
        return self._slots[axis]

    def phrases(self, term: TermColumns, rows: Rows, which: Ints | slice = slice(None)) -> Array:
        """What some rows have in a term's columns. The work is done once for each distinct value."""
        parts = [self._phrases(column, self.bins_of(term, column), rows, which) for column in term]
        return reduce(lambda left, right: left + " and " + right, parts)

    def cell_phrases(self, column: int, numbers: Floats) -> Array:
        name = self._schema.name(column)
        return _each_distinct(numbers, lambda number: f"{name} is {self.value(column, number)}")

    def bins_of(self, term: TermColumns, column: int) -> BinAxis | None:
        """The ranges that tuning cut a column into, for this term."""
        return self._bins.get((term, column))

    @cached_property
    def _bins(self) -> dict[tuple[TermColumns, int], BinAxis]:
        """The bins of a family's own table are left out: they only serve to read a smooth curve off."""
        lookups = [table for table in reversed(self._tables) if isinstance(table, Lookup)]
        return {
            (table.terms[0], axis.column): axis
            for table in lookups
            for axis in table.axes
            if isinstance(axis, BinAxis) and axis.size > 1
            if (spec := self._schema.spec(axis.column)).kind != "flag" and spec.family != table.family
        }

    def _phrases(self, column: int, bins: BinAxis | None, rows: Rows, which: Ints | slice) -> Array:
        name = self._schema.name(column)
        if self._schema.spec(column).kind == "text":
            return np.full(len(rows), f"the overall sense of {'the ' * (name == 'text')}{name}", object)[
                which
            ]
        if self._schema.spec(column).kind == "category":
            codes, keys = rows.distinct(column)
            return _each_distinct(
                codes[which], lambda code: f"{name} is {(code >= 0 and keys[code]) or MISSING}"
            )
        numbers = rows.number(column)[which]
        if bins is None:
            return self.cell_phrases(column, numbers)
        slots, labels = bins.slots(rows)[which], self.slots(bins)
        phrases = _each_distinct(slots, lambda slot: f"{name} {labels[slot]}")
        # A lowest bin that holds a zero mostly holds nothing else, and "0 or less" would mislead.
        plain = np.isnan(numbers) | ((numbers == 0) & (slots == 0))
        # A bin far narrower than both its neighbours hugs one much repeated value.
        widths = np.diff(bins.edges, prepend=-np.inf, append=np.inf)
        beside = np.minimum(widths[:-2], widths[2:])
        plain |= np.isin(slots, 1 + np.flatnonzero((20 * widths[1:-1] < beside) & (beside < np.inf)))
        if self._is_whole(bins):
            single = np.concatenate([[False], np.diff(np.ceil(bins.edges)) == 1, [False] * 3])
            plain |= single[slots] | (numbers != np.rint(numbers))
        phrases[plain] = self.cell_phrases(column, numbers[plain])
        return phrases

    def _is_whole(self, bins: BinAxis) -> bool:
        return bool(np.diff(np.ceil(bins.edges)).all()) and are_whole(self._model, bins.column)

    def _range(self, column: int, low: float, high: float, whole: bool) -> str:
        date = self._schema.spec(column).kind == "date"
        if math.isinf(low) and math.isinf(high):
            return "any"
        if whole:
            low, high = float(np.ceil(low)), float(np.ceil(high)) - 1
        first, last = (self._edge(column, edge, 0 if whole else high - low) for edge in (low, high))
        if math.isinf(low) and whole:
            return f"{last} or {'earlier' if date else 'less'}"
        if math.isinf(low):
            return f"{'before' if date else 'below'} {last}"
        if math.isinf(high):
            return f"{first} or {'later' if date else 'more'}"
        return first if low == high else f"{first} to {last}"

    def _edge(self, column: int, edge: float, width: float) -> str:
        """With the digits that it takes to tell a bin's two ends apart."""
        if math.isinf(edge):
            return ""
        if self._schema.spec(column).kind == "date":
            return self.value(column, math.ceil(edge) if 5 < width < math.inf else edge)
        if not edge or not 0 < width < math.inf:
            return exact(edge)
        return figure(edge, min(15, max(4, 3 + math.ceil(math.log10(abs(edge) / width)))))


def _each_distinct(values: Array, words: Callable[..., str]) -> Array:
    distinct, places = np.unique(values, return_inverse=True)
    return np.array([*map(words, distinct.tolist())], object)[places]
