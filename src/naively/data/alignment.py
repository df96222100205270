"""Find a schema's columns in a user's table."""

from collections.abc import Collection
from typing import Any

import numpy as np

from naively.arrays import Ints
from naively.data.frames import Data, as_data
from naively.data.keys import listed, nearest
from naively.data.rows import ABSENT, Rows
from naively.data.schema import Schema
from naively.errors import DataError, quoted


def match(x: Any, schema: Schema, allow_absent: bool = False) -> Rows:
    """By name where both sides have names, and otherwise by position. Extra columns are passed over."""
    if isinstance(x, Rows) and x.schema is schema:
        return x
    data = as_data(x.data if isinstance(x, Rows) else x)
    if data.names is not None and data.names == schema.given_names:
        return Rows(data, schema)
    if data.is_text and not schema.is_text:
        only = schema.used
        if len(data) and not (len(only) == 1 and schema.spec(only[0]).kind in ("text", "category")):
            raise DataError(
                f"X is a flat list of strings, but the model reads the columns {listed(schema.names)}.\n"
                "Pass a frame, a list of dicts or a list of rows; for one row, [row]."
            )
        return Rows(data, schema, np.where(np.isin(np.arange(len(schema)), only), 0, ABSENT))
    if (sources := _by_number(data, schema)) is not None:
        return Rows(data, schema, sources)
    if data.names is not None:
        sources = sources_of(data.names, schema)
        by_position = schema.given_names is None and (sources == ABSENT).all() and not data.from_dicts
        if not by_position:
            _check_absent(data.names, schema, sources, data.from_dicts, allow_absent)
            return Rows(data, schema, sources)
    if data.width != len(schema):
        raise DataError(
            f"X has {data.width} features, but NaiveBayes is expecting {len(schema)} features as input.\n"
            f"Pass these columns, in this order: {listed(schema.names)}."
        )
    return Rows(data, schema)


def _by_number(data: Data, schema: Schema) -> Ints | None:
    """A frame's columns 0, 1, 2 count as unnamed, unless the other side has those in another order."""
    if data.numbered and schema.given_names is not None:
        wanted, names = schema.given_names, list(map(str, range(data.width)))
    elif data.names is not None and schema.given_names is None and len(schema) <= data.width:
        wanted, names = list(map(str, range(len(schema)))), data.names
    else:
        return None
    places = {name: place for place, name in enumerate(names)}
    return np.array([places[name] for name in wanted]) if places.keys() >= set(wanted) else None


def sources_of(names: list[str], schema: Schema) -> Ints:
    """For each of the schema's columns, its position among `names`, or `ABSENT`."""
    sources = np.full(len(schema), ABSENT)
    loose: dict[int, list[int]] = {}
    for place, name in enumerate(names):
        if name in schema.positions:
            sources[schema.positions[name]] = place
        elif (column := schema.find(name)) is not None:
            loose.setdefault(column, []).append(place)
    for column, places in loose.items():
        if sources[column] == ABSENT:
            if len(places) > 1:
                raise DataError(
                    f"The columns {listed(names[place] for place in places)} could each be the model's "
                    f"{quoted(schema.name(column))}. Give one of them exactly that name."
                )
            sources[column] = places[0]
    return sources


def _check_absent(names: list[str], schema: Schema, sources: Ints, from_dicts: bool, allowed: bool) -> None:
    absent = [schema.name(column) for column in schema.used[sources[schema.used] == ABSENT]]
    if not absent:
        return
    matched = set(sources.tolist())
    spare = [name for place, name in enumerate(names) if place not in matched]
    misspelt = _misspelt(absent, spare)
    nothing_found = bool(spare) and len(absent) == len(schema.used)
    if not nothing_found and (allowed or (from_dicts and not misspelt)):
        return
    remedy = "Add it (its cells may be empty), or on the command line pass --allow-missing-columns."
    raise DataError(
        f"The data lacks the model's column{'s' * (len(absent) > 1)} {listed(absent)}.\n"
        + (
            misspelt
            or (f"It has {listed(names)}. Check that it is the right data." if nothing_found else remedy)
        )
    )


def _misspelt(absent: Collection[str], spare: Collection[str]) -> str | None:
    for name in list(absent)[:20]:
        if (close := nearest(name, spare)) is not None:
            return f"If {quoted(close)} is meant to be {quoted(name)}, rename it."
    return None
