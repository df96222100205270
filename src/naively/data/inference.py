"""Type inference: decide each column's kind and family from the first rows that a model sees.

The schema holds for the model's life, so it is cautious: what cannot be told apart is kept.
"""

import re
from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np

from naively.arrays import Ints
from naively.data.cell_parser import MISSING_MARKS, to_days
from naively.data.cells import Cells
from naively.data.frames import Data
from naively.data.keys import is_empty, is_numeral, key_of, suggestion
from naively.data.schema import IGNORE, ColumnSpec, Kind, Schema
from naively.data.tokens import TextOptions
from naively.errors import DataError, SettingError, quoted
from naively.kernels.sparse import Sparse

GLANCE_ROWS = 1_000
SAMPLE_ROWS = 50_000
FEWEST_ROWS_FOR_AN_ID = 20
DISTINCT_IN_AN_ID = 0.95

_ID_NAME = re.compile(
    r"(?i:^(id|index|row|rowid|row[ _]?(number|names?)|unnamed: 0)$|[ _.-]id$|^id[ _.-])|[a-z](Id|ID)$"
)
_WORD = re.compile(r"\S*[^\W\d_]\S*")
# Thai, Lao, Myanmar, Khmer, kana and Han: scripts without spaces, with about two characters a word.
_UNSPACED = re.compile("[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff]")

_NUMBERS = ColumnSpec("number", "gaussian", "numbers")
_FLAGS = ColumnSpec("flag", "bernoulli", "true or false")
_DATES = ColumnSpec("date", "gaussian", "dates, taken as a number of days")
_TEXT = ColumnSpec("text", "text", "free text")


def infer_schema(
    data: Data,
    families: str | Mapping[Any, str] | None,
    kinds: Mapping[str, tuple[Kind, ...]],
    text: TextOptions,
) -> Schema:
    """Infer each column, then apply `families`. `kinds` lists what each family reads, its default first."""
    if not len(data):
        raise DataError(
            f"There are no rows to learn from (0 sample(s), {data.width} columns). Check the data."
        )
    if not data.width:
        raise DataError(
            f"There are no columns to learn from: 0 feature(s) (shape=({len(data)}, 0)) while a minimum of 1 is "
            "required. Give at least one column beside the target."
        )

    text = text.pinned()

    def with_family(spec: ColumnSpec, family: str | None) -> ColumnSpec:
        if family is not None:
            kind = spec.kind if spec.kind in kinds[family] else kinds[family][0]
            spec = ColumnSpec(kind, family, "as asked", chosen=True)
        return replace(spec, text=text) if spec.family == "text" else spec

    everywhere = families if isinstance(families, str) else None
    if data.matrix is not None:
        schema = Schema(
            data.names, [with_family(_spec_of_matrix(data), everywhere)], np.zeros(data.width, np.int32)
        )
        named_as_ids = [
            j for j, name in enumerate(data.names or ()) if not everywhere and _ID_NAME.search(name)
        ]
        schema = (
            schema.with_specs({j: _spec_of_column(data, j) for j in named_as_ids}) if named_as_ids else schema
        )
    else:
        schema = Schema(
            data.names, [with_family(_spec_of_column(data, j), everywhere) for j in range(data.width)]
        )
    if isinstance(families, Mapping):
        chosen = {_position(schema, name): family for name, family in families.items()}
        schema = schema.with_specs({j: with_family(schema.spec(j), family) for j, family in chosen.items()})
    if text.encoder and not len(schema.columns_of("text")):
        raise SettingError(
            "An encoder is named, but no column is read as text.\n"
            'Leave it out, or give a column the family "text" (--family COLUMN=text).'
        )
    return schema


def _position(schema: Schema, name: Any) -> int:
    column = schema.find(str(name))
    if column is None and isinstance(name, int | np.integer) and 0 <= name < len(schema):
        return int(name)
    if column is None:
        hint = suggestion(str(name), schema.names)
        raise SettingError(f"A family is set for {quoted(name)}, but there is no such column. {hint}")
    return column


def _spec_of_matrix(data: Data) -> ColumnSpec:
    matrix = data.matrix
    if not isinstance(matrix, Sparse):
        return _NUMBERS
    if matrix.nnz and np.fmin.reduce(matrix.data) < 0:
        return replace(_NUMBERS, reason="sparse numbers, some negative")
    return ColumnSpec("number", "multinomial", "sparse counts") if data.width > 1 else _NUMBERS


def _spec_of_column(data: Data, column: int) -> ColumnSpec:
    if data.is_text:
        return _TEXT
    cells = data.cells(column)
    if cells.storage == "flag":
        return _FLAGS
    if cells.storage == "date":
        return _DATES
    if cells.storage == "number":
        named_as_id = data.names is not None and _ID_NAME.search(data.names[column])
        if named_as_id and _are_distinct_and_whole(_sample(cells).floats()):
            return ColumnSpec(
                "number", IGNORE, "an id: named as one, and a different whole number in each row"
            )
        return _NUMBERS
    glance = _sample(cells, GLANCE_ROWS)
    spec, distinct = _spec_of_values(glance)
    settled = spec.family == "categorical" and 2 <= distinct <= GLANCE_ROWS // 10
    return spec if settled or len(glance) == len(cells) else _spec_of_values(_sample(cells))[0]


@lru_cache(1)
def sample_positions(length: int, seed: int, size: int = SAMPLE_ROWS) -> Ints:
    """The sorted positions of a uniform sample of rows. A cluster fetches the same ones."""
    positions = np.sort(np.random.default_rng(seed).choice(length, size, replace=False))
    positions.flags.writeable = False
    return positions


def _sample(cells: Cells, most: int = SAMPLE_ROWS) -> Cells:
    """The first rows of the sample. All that is inferred depends on the sample alone."""
    if len(cells) <= SAMPLE_ROWS:
        return cells.take(slice(most))
    positions = sample_positions(len(cells), 0)[:most]
    return cells.take(slice(int(positions[-1]) + 1)).take(positions)


def _are_distinct_and_whole(numbers: Any) -> bool:
    numbers = numbers[np.isfinite(numbers)]
    distinct = len(np.unique(numbers)) >= DISTINCT_IN_AN_ID * len(numbers)
    return len(numbers) >= FEWEST_ROWS_FOR_AN_ID // 2 and distinct and bool((numbers % 1 == 0).all())


def _spec_of_values(cells: Cells) -> tuple[ColumnSpec, int]:
    """The spec of a column of strings or other objects, and its number of distinct values."""
    codes, found = cells.factorize()
    counts = np.bincount(codes + np.int64(1), minlength=len(found) + 1)[1:]
    used = [i for i in np.flatnonzero(counts).tolist() if not is_empty(found[i])]
    values, rows = [found[i] for i in used], int(counts[used].sum())
    category = ColumnSpec("category", "categorical", "categories")
    if not values:
        return category, 0
    some = values[:: 1 + len(values) // 500]
    if all(
        isinstance(value, list | tuple | np.ndarray) and all(isinstance(t, str) for t in value)
        for value in some
    ):
        return replace(_TEXT, reason="lists of tokens"), len(values)
    if cells.storage == "category":
        return replace(category, reason="declared as categories"), len(values)
    marked = [
        value for value in some if not (isinstance(value, str) and value.strip().lower() in MISSING_MARKS)
    ]
    spec = _spec_of_parsed(marked, len(values), typed=cells.storage == "string") if marked else None
    if spec is not None:
        return spec, len(values)
    unique = rows >= FEWEST_ROWS_FOR_AN_ID and len(values) >= DISTINCT_IN_AN_ID * rows
    if _is_free_text(some, len(values), rows, unique):
        return _TEXT, len(values)
    where = "each row" if len(cells) < SAMPLE_ROWS else f"nearly each of {SAMPLE_ROWS:,} sampled rows"
    as_id = ColumnSpec("category", IGNORE, f"an id: a different value in {where}")
    return as_id if unique else category, len(values)


def _spec_of_parsed(values: list[Any], distinct: int, typed: bool) -> ColumnSpec | None:
    """Flags, dates and numbers that arrive as strings or as mixed objects."""
    try:
        keys = [(key_of(value) or "").strip() for value in values]
    except TypeError:
        return None if any(isinstance(value, str) for value in values) else _NUMBERS
    if set(keys) <= {"True", "False"}:
        return _FLAGS
    if all(is_numeral(key) or key in ("inf", "-inf") for key in keys):
        # Whole numbers that the user keeps as strings are more likely codes than amounts.
        whole = all(isinstance(value, str) and value.strip().lstrip("+-").isdecimal() for value in values)
        codes = whole and (typed or distinct <= 20)
        return None if codes else _NUMBERS
    try:
        for value in values:
            to_days(value)
    except ValueError:
        return _NUMBERS if all(hasattr(value, "total_seconds") for value in values) else None
    return _DATES


def _is_free_text(values: list[Any], distinct: int, rows: int, unique: bool) -> bool:
    starts = [value[:300] for value in values if isinstance(value, str)]
    words = sum(len(_WORD.findall(text)) + len(_UNSPACED.findall(text)) / 2 for text in starts) / len(values)
    return (
        words >= 12
        or (words >= 4 and distinct > 100)
        or (words >= 2.75 and distinct >= 0.3 * rows)
        or (words >= 1.5 and (unique or distinct > max(100, rows / 2)))
    )
