"""Reservoir sampling: a uniform sample of rows in one pass, parsing few rows beyond those that are drawn."""

import itertools
from collections import deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from naively.io.converters import trimmed, without_missing
from naively.io.formats.delimited import Delimited
from naively.io.limits import MEGABYTE
from naively.io.table import Chunk, FileTable, RawCells, frame_of

TYPE_SAMPLE_ROWS = 50_000
_TYPE_SAMPLE_BYTES = 32 * MEGABYTE
_LEEWAY = 2
"""The `ceiling` on keys holds unless the file has this many times fewer rows than its size suggests."""


@dataclass(frozen=True)
class RowSample:
    """The rows drawn from each table, in file order, out of `rows` in all."""

    cells: list[RawCells]
    rows: int
    whole: bool
    flawless: bool = False
    """Whether these are all the rows, and none is malformed or blank."""


def type_sample_size(first: Chunk | None) -> int:
    """How many rows to infer types from: fewer if those of the first chunk are long."""
    if first is None or not len(first.lines):
        return TYPE_SAMPLE_ROWS
    return max(200, min(TYPE_SAMPLE_ROWS, _TYPE_SAMPLE_BYTES * len(first.lines) // max(1, first.size)))


def draw(
    tables: Sequence[FileTable], chunks: Sequence[Iterable[Chunk]], size: int, seed: int | None
) -> RowSample:
    """Bottom-k sampling: each row gets a random key and the `size` lowest stay, whatever the format."""
    numbered = ((index, chunk) for index, run in enumerate(chunks) for chunk in run)
    first, rows = deque[tuple[int, Chunk]](), 0
    for index, chunk in numbered:
        first.append((index, chunk))
        if (rows := rows + len(chunk.lines)) > size:
            rest = itertools.chain((first.popleft() for _ in range(len(first))), numbered)
            foresee = all(isinstance(table, Delimited) and table.source.repeatable for table in tables)
            return _draw_lowest(tables, rest, size, seed, foresee)
    parts = [[chunk.load(None, ()) for owner, chunk in first if owner == i] for i in range(len(tables))]
    flawed = any(x.faults or x.blank_rows or x.filled_height < len(x.lines) for part in parts for x in part)
    return RowSample([*map(_joined, tables, parts)], rows, True, not flawed)


def _draw_lowest(
    tables: Sequence[FileTable],
    chunks: Iterable[tuple[int, Chunk]],
    size: int,
    seed: int | None,
    foresee: bool,
) -> RowSample:
    """With `foresee`, the rows still to come are estimated from the files' sizes, which puts a ceiling on the
    keys worth parsing. If that leaves too few, the draw is made again without it, so the sample is the same.
    """
    random, reservoirs = np.random.default_rng(seed), [_Reservoir(table) for table in tables]
    threshold, ceiling, rows, sizes = 1.0, 1.0, 0, [table.source.size or 0 for table in tables]
    for index, chunk in chunks:
        rows += len(chunk.lines)
        if foresee and rows:
            behind = sum(sizes[:index]) + tables[index].source.position
            ceiling = min(ceiling, _LEEWAY * size / rows * behind / sum(sizes))
        keys = random.random(len(chunk.lines))
        contenders = np.concatenate([keys[keys < min(threshold, ceiling)], *(x.keys for x in reservoirs)])
        if len(contenders) > size:
            threshold = min(threshold, float(np.partition(contenders, size)[size]))
        if len(chosen := np.flatnonzero(keys < min(threshold, ceiling))):
            cells = chunk.load(chosen, ())
            reservoirs[index].add(cells, keys[np.searchsorted(chunk.lines, cells.lines)])
        if len(contenders) > 2 * size:
            for reservoir in reservoirs:
                reservoir.keep_below(threshold)
    if ceiling < threshold:
        again = ((index, chunk) for index, table in enumerate(tables) for chunk in table.chunks())
        return _draw_lowest(tables, again, size, seed, foresee=False)
    return RowSample([reservoir.keep_below(threshold) for reservoir in reservoirs], rows, False)


class _Reservoir:
    """One table's rows that may yet be drawn, and their keys."""

    def __init__(self, table: FileTable) -> None:
        self._table, self._parts = table, list[RawCells]()
        self.keys: NDArray[np.float64] = np.empty(0)

    def add(self, cells: RawCells, keys: NDArray[np.float64]) -> None:
        # Some formats parse a whole chunk to give a few rows of it.
        self._parts.append(_compact(cells) if self._table.typed else cells)
        self.keys = np.concatenate([self.keys, keys])

    def keep_below(self, threshold: float) -> RawCells:
        rows = np.flatnonzero(self.keys < threshold)
        self._parts, self.keys = [_compact(_joined(self._table, self._parts).take(rows))], self.keys[rows]
        return self._parts[0]


def compacted(frame: pl.DataFrame) -> pl.DataFrame:
    """Copy the strings, which would otherwise keep alive all the text that they were cut from."""
    columns = [
        c + "" if c.dtype == pl.String else c.cast(pl.String) if c.dtype == pl.Enum else c for c in frame
    ]
    return frame_of(columns, frame.height)


def _compact(cells: RawCells) -> RawCells:
    return RawCells(compacted(cells.frame), cells.lines, cells.matrix)


def _joined(table: FileTable, parts: list[RawCells]) -> RawCells:
    if not parts:
        return table.no_cells()
    if len(parts) == 1:
        return parts[0]
    matrix = None
    if parts[0].matrix is not None:
        from scipy import sparse

        matrix = sparse.vstack([part.matrix for part in parts], format="csr")
    frame = pl.concat([part.frame for part in parts], rechunk=True)
    return RawCells(frame, np.concatenate([part.lines for part in parts]), matrix)


def has_values(column: pl.Series, missing: Sequence[str] | None) -> bool:
    if column.dtype != pl.String:
        return column.count() > 0
    return any(without_missing(trimmed(part), missing).count() for part in (column.head(20), column))


def with_rare_values(table: FileTable, sample: RawCells, names: Sequence[str]) -> RawCells:
    """The sample, and the first rows of the file in which columns that are empty in it have a value."""
    missing, parts = table.hints.options.missing, [sample]
    for chunk in table.chunks():
        cells = chunk.load(None, ())
        for name in [name for name in names if has_values(cells.column(name), missing)]:
            present = without_missing(trimmed(cells.column(name).cast(pl.String)), missing)
            parts.append(_compact(cells.take(np.flatnonzero(present.is_not_null().to_numpy())[:1000])))
            names = [other for other in names if other != name]
        if not names:
            break
    return _joined(table, parts)
