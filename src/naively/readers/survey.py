"""Draw a uniform sample of rows in one pass, parsing few rows beyond those that are drawn."""

import itertools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from naively.readers.limits import MEGABYTE
from naively.readers.parsing import trimmed, without_missing
from naively.readers.table import Cells, Chunk, Table, frame_of

SURVEY_ROWS = 50_000
_SURVEY_BYTES = 32 * MEGABYTE


@dataclass(frozen=True)
class Sample:
    """The rows drawn from each table, in file order, out of `rows` in all."""

    cells: list[Cells]
    rows: int
    whole: bool


def survey_size(first: Chunk | None) -> int:
    """As many rows as are cheap to hold."""
    if first is None or not len(first.lines):
        return SURVEY_ROWS
    return max(200, min(SURVEY_ROWS, _SURVEY_BYTES * len(first.lines) // max(1, first.size)))


def draw(tables: Sequence[Table], chunks: Sequence[Iterable[Chunk]], size: int, seed: int | None) -> Sample:
    """Give every row a random key and keep the `size` lowest, so the draw does not depend on the format."""
    random = _Keys(seed)
    held: list[tuple[int, Cells, int]] = []
    keys: list[NDArray[np.float64]] = []
    bar, rows = 1.0, 0
    for index, run in enumerate(chunks):
        for chunk in run:
            rows += len(chunk.lines)
            if rows <= size:
                held.append((index, chunk.load(None, ()), len(chunk.lines)))
                continue
            # Keys are drawn only once the input proves longer than the sample.
            keys += [random.take(count)[: len(cells.lines)] for _, cells, count in held[len(keys) :]]
            fresh = random.take(len(chunk.lines))
            bar = min(bar, _bar([*keys, fresh[fresh < bar]], size))
            if len(chosen := np.flatnonzero(fresh < bar)):
                cells = chunk.load(chosen, ())
                held.append((index, cells, 0))
                keys.append(fresh[np.searchsorted(chunk.lines, cells.lines)])
            if sum(map(len, keys)) > 1.5 * size:
                held, keys = _below(bar, held, keys)
    if keys:
        held, keys = _below(bar, held, keys)
    per_table = [[cells for owner, cells, _ in held if owner == index] for index in range(len(tables))]
    return Sample(list(itertools.starmap(_joined, zip(tables, per_table, strict=True))), rows, rows <= size)


class _Keys:
    """Random keys from a generator that small inputs never need to import."""

    def __init__(self, seed: int | None) -> None:
        self._seed = seed
        self._generator: np.random.Generator | None = None

    def take(self, count: int) -> NDArray[np.float64]:
        self._generator = self._generator or np.random.default_rng(self._seed)
        return self._generator.random(count)


def _bar(keys: list[NDArray[np.float64]], size: int) -> float:
    every = np.concatenate(keys)
    return float(np.partition(every, size)[size]) if len(every) > size else 1.0


def _below(
    bar: float, held: list[tuple[int, Cells, int]], keys: list[NDArray[np.float64]]
) -> tuple[list[tuple[int, Cells, int]], list[NDArray[np.float64]]]:
    kept = [
        (index, _compact(cells.take(np.flatnonzero(key < bar))), 0)
        for (index, cells, _), key in zip(held, keys, strict=True)
    ]
    return kept, [key[key < bar] for key in keys]


def _compact(cells: Cells) -> Cells:
    """Copy the strings, which would otherwise keep alive all the text that they were cut from."""
    columns = [column + "" if column.dtype == pl.String else column for column in cells.frame]
    return Cells(frame_of(columns, len(cells.lines)), cells.lines, cells.matrix)


def _joined(table: Table, parts: list[Cells]) -> Cells:
    if not parts:
        return table.no_cells()
    if len(parts) == 1:
        return parts[0]
    matrix = None
    if parts[0].matrix is not None:
        from scipy import sparse

        matrix = sparse.vstack([part.matrix for part in parts], format="csr")
    frame = pl.concat([part.frame for part in parts], rechunk=True)
    return Cells(frame, np.concatenate([part.lines for part in parts]), matrix)


def has_values(column: pl.Series, missing: Sequence[str] | None) -> bool:
    if column.dtype != pl.String:
        return column.count() > 0
    return any(without_missing(trimmed(part), missing).count() for part in (column.head(20), column))


def with_rare_values(table: Table, sample: Cells, names: Sequence[str]) -> Cells:
    """The sample, and the first rows of the file in which columns that are empty in it have a value."""
    missing, parts = table.hints.options.missing, [sample]
    for chunk in table.chunks():
        cells = chunk.load(None, ())
        for name in [name for name in names if has_values(cells.frame.get_column(name), missing)]:
            present = without_missing(trimmed(cells.frame.get_column(name).cast(pl.String)), missing)
            parts.append(_compact(cells.take(np.flatnonzero(present.is_not_null().to_numpy())[:1000])))
            names = [other for other in names if other != name]
        if not names:
            break
    return _joined(table, parts)
