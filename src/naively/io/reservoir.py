"""Draw a uniform sample of rows in one pass, parsing few rows beyond those that are drawn."""

import itertools
from collections import deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from naively.io.converters import trimmed, without_missing
from naively.io.limits import MEGABYTE
from naively.io.table import Chunk, FileTable, RawCells, frame_of

SURVEY_ROWS = 50_000
_SURVEY_BYTES = 32 * MEGABYTE


@dataclass(frozen=True)
class RowSample:
    """The rows drawn from each table, in file order, out of `rows` in all."""

    cells: list[RawCells]
    rows: int
    whole: bool


def survey_size(first: Chunk | None) -> int:
    """As many rows as are cheap to hold."""
    if first is None or not len(first.lines):
        return SURVEY_ROWS
    return max(200, min(SURVEY_ROWS, _SURVEY_BYTES * len(first.lines) // max(1, first.size)))


def draw(
    tables: Sequence[FileTable], chunks: Sequence[Iterable[Chunk]], size: int, seed: int | None
) -> RowSample:
    """Give every row a random key and keep the `size` lowest, so the draw does not depend on the format."""
    numbered = ((index, chunk) for index, run in enumerate(chunks) for chunk in run)
    first, rows = deque[tuple[int, Chunk]](), 0
    for index, chunk in numbered:
        first.append((index, chunk))
        if (rows := rows + len(chunk.lines)) > size:
            rest = itertools.chain((first.popleft() for _ in range(len(first))), numbered)
            return _draw_lowest(tables, rest, size, seed)
    parts = [[chunk.load(None, ()) for owner, chunk in first if owner == i] for i in range(len(tables))]
    return RowSample([_joined(table, cells) for table, cells in zip(tables, parts, strict=True)], rows, True)


def _draw_lowest(
    tables: Sequence[FileTable], chunks: Iterable[tuple[int, Chunk]], size: int, seed: int | None
) -> RowSample:
    random, pools = np.random.default_rng(seed), [_Pool(table) for table in tables]
    bar, rows = 1.0, 0
    for index, chunk in chunks:
        rows += len(chunk.lines)
        keys = random.random(len(chunk.lines))
        contenders = np.concatenate([keys[keys < bar], *(pool.keys for pool in pools)])
        if len(contenders) > size:
            bar = min(bar, float(np.partition(contenders, size)[size]))
        if len(chosen := np.flatnonzero(keys < bar)):
            cells = chunk.load(chosen, ())
            pools[index].add(cells, keys[np.searchsorted(chunk.lines, cells.lines)])
        if len(contenders) > 2 * size:
            for pool in pools:
                pool.keep_below(bar)
    return RowSample([pool.keep_below(bar) for pool in pools], rows, False)


class _Pool:
    """One table's rows that may yet be drawn, and their keys."""

    def __init__(self, table: FileTable) -> None:
        self._table, self._parts = table, list[RawCells]()
        self.keys: NDArray[np.float64] = np.empty(0)

    def add(self, cells: RawCells, keys: NDArray[np.float64]) -> None:
        # Some formats parse a whole chunk to give a few rows of it.
        self._parts.append(_compact(cells) if self._table.typed else cells)
        self.keys = np.concatenate([self.keys, keys])

    def keep_below(self, bar: float) -> RawCells:
        rows = np.flatnonzero(self.keys < bar)
        self._parts, self.keys = [_compact(_joined(self._table, self._parts).take(rows))], self.keys[rows]
        return self._parts[0]


def _compact(cells: RawCells) -> RawCells:
    """Copy the strings, which would otherwise keep alive all the text that they were cut from."""
    columns = [column + "" if column.dtype == pl.String else column for column in cells.frame]
    return RawCells(frame_of(columns, len(cells.lines)), cells.lines, cells.matrix)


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
