"""Parquet and Arrow IPC, whose columns come with their types."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from functools import partial

import numpy as np
import polars as pl

from naively.io import limits
from naively.io.inputs import damaged
from naively.io.table import Chunk, FileTable, RawCells, Rows, frame_of

_CHUNK_BYTES = 32 * limits.MEGABYTE
_ROWS_TO_MEASURE = 1000


class Columnar(FileTable):
    def open(self, parquet: bool) -> "Columnar":
        self.typed, self.unit = True, "row"
        path = self.source.seekable_path()
        with self._explained():
            if parquet:
                self._scan = pl.scan_parquet(path, glob=False, hive_partitioning=False)
            elif self.source.peek(6) == b"ARROW1":
                self._scan = pl.scan_ipc(path, glob=False, hive_partitioning=False)
            else:
                # A stream has no index of its batches, so Polars can only read it whole.
                with open(path, "rb") as file:
                    self._scan = pl.read_ipc_stream(file).lazy()
            self.names = self._scan.collect_schema().names()
            limits.check_columns(len(self.names), self.source.name)
            self._rows: int = self._scan.select(pl.len()).collect().item()
            first = self._scan.head(_ROWS_TO_MEASURE).collect()
        self._row_bytes = int(first.estimated_size()) // max(1, first.height) + 8 * first.width + 1
        return self

    def chunks(self) -> Iterator[Chunk]:
        step = max(1, _CHUNK_BYTES // self._row_bytes)
        for start in range(0, self._rows, step):
            lines = np.arange(start, min(start + step, self._rows)) + 1
            self.source.position = (self.source.size or 0) * int(lines[-1]) // self._rows
            yield Chunk(lines, len(lines) * self._row_bytes, partial(self._load, lines))

    def _load(self, lines: Rows, rows: Rows | None, _: Collection[str]) -> RawCells:
        with self._explained():
            frame = self._scan.slice(int(lines[0]) - 1, len(lines)).collect()
        cells = RawCells(_plain_frame(frame), lines)
        return cells if rows is None else cells.take(rows)

    def no_cells(self) -> RawCells:
        return RawCells(_plain_frame(self._scan.clear().collect()), np.arange(0))

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
            raise damaged(self.source.name, error) from error


def _plain_frame(frame: pl.DataFrame) -> pl.DataFrame:
    return frame_of([_plain(column.alias("")).alias(column.name) for column in frame], frame.height)


def _plain(column: pl.Series) -> pl.Series:
    """The column in one of the few types that a model takes."""
    dtype = column.dtype
    if dtype.is_float() or dtype.is_decimal():
        return column.cast(pl.Float64).fill_nan(None)
    if isinstance(dtype, pl.Duration):
        return column.dt.total_microseconds() / 1e6
    if isinstance(dtype, pl.Datetime) and dtype.time_zone:
        return column.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
    if dtype.is_nested():
        as_json = column.to_frame("v").to_struct().struct.json_encode().str.slice(len('{"v":')).str.head(-1)
        return as_json.set(column.is_null(), None)
    if dtype == pl.Binary:
        texts = [None if data is None else data.decode(errors="backslashreplace") for data in column]
        return pl.Series(texts, dtype=pl.String)
    return column.cast(pl.String) if dtype in (pl.Null, pl.Time) else column
