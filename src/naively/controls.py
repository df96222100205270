"""What an analyst may impose on a tuned model: monotonic columns, their bins, and the interactions.

The `checked_` functions give each setting a form that JSON can hold. `Controls` ties them to a schema.
"""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, Self

import numpy as np

from naively.arrays import Floats
from naively.data.cell_parser import to_days
from naively.data.keys import key_of, listed, suggestion, twin_among
from naively.data.schema import Schema
from naively.errors import SettingError, quoted

EVERY = "*"
"""In `bins`, stands for the columns that are not named."""
MOST_BINS, MOST_NAMED_TERMS = 256, 512


@dataclass(frozen=True)
class Controls:
    """Columns are positions in the schema."""

    rising: dict[int, int | str]
    """1 if the second class grows likelier with the column, -1 if the first does, or that class's key."""
    bins: dict[int, int | Floats]
    """The most bins, or the edges."""
    terms: list[tuple[int, ...]] | None
    """The only interactions, if they were named."""

    @classmethod
    def of(cls, schema: Schema, monotonic_cst: Any, bins: Any, interactions: Any) -> Self:
        """From settings that have been through `by_name`."""
        signs = {name: sign for name, sign in (monotonic_cst or {}).items() if sign}
        rising = {_column(schema, name, "monotonic_cst", ordered=True): sign for name, sign in signs.items()}
        named = dict(bins) if isinstance(bins, dict) else {EVERY: bins}
        cut: dict[int, int | Floats] = {}
        if most := named.pop(EVERY, None):
            numbers = [j for j in schema.columns_of("gaussian").tolist() if not schema.spec(j).chosen]
            # A category is pooled only where it is rare, however many that leaves.
            cut = dict.fromkeys(numbers, most) | dict.fromkeys(schema.columns_of("categorical").tolist(), 0)
        for name, given in named.items():
            edges = isinstance(given, list)
            cut[_column(schema, name, "bins", ordered=edges)] = np.array(given) if edges else given
        if not isinstance(interactions, list):
            return cls(rising, cut, None)
        terms = [
            tuple(sorted(_column(schema, name, "interactions") for name in term)) for term in interactions
        ]
        if any(len(set(term)) < len(term) for term in terms):
            raise SettingError(
                "A term of interactions names one column twice. Name two or three different ones."
            )
        return cls(rising, cut, list(dict.fromkeys(terms)))

    def __bool__(self) -> bool:
        return bool(self.rising or self.bins or self.terms)

    @property
    def shaped(self) -> list[int]:
        """The columns that are binned or monotonic. They are read through their bins alone, with no slope."""
        return sorted({*self.rising, *self.bins})

    def signs(self, keys: list[str]) -> dict[int, int]:
        """For each monotonic column, 1 if the second of these classes grows likelier with it, else -1."""
        if not self.rising or len(keys) < 2:
            return {}
        if len(keys) > 2:
            raise SettingError(
                f"A monotonic column needs two classes, but there are {len(keys)}: {listed(keys)}.\n"
                "Join some classes, or leave out monotonic_cst (--rising)."
            )
        signs = {}
        for column, sign in self.rising.items():
            if isinstance(sign, str) and (sign := twin_among(sign, keys)) not in keys:
                hint = suggestion(sign, keys, "classes")
                raise SettingError(f"The class {quoted(sign)} is to rise, but there is no such class. {hint}")
            signs[column] = 2 * keys.index(sign) - 1 if isinstance(sign, str) else sign
        return signs


def by_name(schema: Schema, setting: str, given: Any) -> Any:
    """A checked setting with the schema's own names in place of positions and loose spellings."""

    def name_of(name: Any) -> str:
        column = schema.find(str(name))
        if column is None and isinstance(name, Integral) and 0 <= int(name) < len(schema):
            column = int(name)
        if column is None and (name, setting) != (EVERY, "bins"):
            hint = suggestion(str(name), schema.names)
            raise SettingError(f"{setting} names {quoted(name)}, but there is no such column. {hint}")
        return EVERY if column is None else schema.name(column)

    if isinstance(given, list) and setting == "monotonic_cst":
        if len(given) != len(schema):
            raise SettingError(
                f"monotonic_cst has {len(given)} signs, but there are {len(schema)} columns. "
                'Give each sign with its column, as in {"age": 1}.'
            )
        return dict(zip(schema.names, given, strict=True))
    if isinstance(given, list):
        return [[*map(name_of, term)] for term in given]
    return {name_of(name): value for name, value in given.items()} if isinstance(given, dict) else given


def _column(schema: Schema, name: str, setting: str, ordered: bool = False) -> int:
    column = schema.positions[name]
    spec, subject = schema.spec(column), f"{setting} names {quoted(schema.name(column))}"
    if spec.family == "categorical" and ordered:
        raise SettingError(f"{subject}, whose categories have no order. Give it as numbers, or leave it out.")
    if spec.family != "categorical" and (spec.family not in ("gaussian", "bernoulli") or spec.chosen):
        remedy = "Choose no family for it" if spec.chosen else "Give it as dense numbers or as categories"
        raise SettingError(f'{subject}, whose family "{spec.family}" has no bins. {remedy}, or leave it out.')
    return column


def checked_monotonic(given: Any) -> dict[Any, int | str] | list[int | str] | None:
    def checked(sign: Any) -> int | str:
        if isinstance(sign, str) and (key := key_of(sign)):
            return key
        if not isinstance(sign, Real) or isinstance(sign, bool) or sign not in (-1, 0, 1):
            raise SettingError(
                f'monotonic_cst has {quoted(sign)}. Pass a dict such as {{"age": 1}}: 1 if classes_[1] grows '
                "likelier with the column, -1 if it grows less likely, or the rising class as a string."
            )
        return int(float(sign))

    if hasattr(given, "items"):
        return {name: checked(sign) for name, sign in given.items()} or None
    if given is not None and not is_list(given):
        checked([given])
    return None if given is None else [*map(checked, given)]


def checked_bins(given: Any) -> int | dict[Any, int | list[float]] | None:
    if not isinstance(given, Mapping):
        return None if given is None else _most_bins(given)
    found = {name: _edges(x) if is_list(x) and name != EVERY else _most_bins(x) for name, x in given.items()}
    return found or None


def _most_bins(most: Any) -> int:
    if not isinstance(most, Integral) or not 2 <= int(most) <= MOST_BINS:
        raise SettingError(
            f"bins has {quoted(most)}. Pass the most bins, from 2 to {MOST_BINS}, "
            'or a dict such as {"age": 5} or {"age": [25, 35, 50]}.'
        )
    return int(most)


def _edges(given: Iterable[Any]) -> list[float]:
    given = list(given)
    try:
        edges = [float(edge) if isinstance(edge, Real) else to_days(edge) for edge in given]
    except ValueError:
        edges = []
    if not (0 < len(edges) < MOST_BINS and all(map(math.isfinite, edges)) and edges == sorted(set(edges))):
        raise SettingError(
            f"bins has the edges {quoted(given)}. Pass 1 to {MOST_BINS - 1} finite numbers or ISO dates that rise."
        )
    return edges


def checked_terms(given: Iterable[Any]) -> list[list[Any]]:
    """A term is its columns, or its name as reasons give it: "age & duration"."""
    terms = [term.split(" & ") if isinstance(term, str) else term for term in given]
    terms = [[*term] if is_list(term) else [term] for term in terms]
    if wrong := [term for term in terms if len(term) not in (2, 3)]:
        raise SettingError(
            f"interactions has the term {listed(wrong[0])}. Give each term two or three columns: "
            '[("age", "duration")], or --interactions "age & duration".'
        )
    if len(terms) > MOST_NAMED_TERMS:
        raise SettingError(f"interactions names {len(terms):,} terms. Name at most {MOST_NAMED_TERMS}.")
    return terms


def is_list(value: Any) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str | bytes)
