"""Parquet files and partitioned folders of them, and Arrow IPC. Their columns come with their types.

PyArrow reads them, since Polars panics at several Arrow types. It is imported only when it is needed.
"""

import json
import os
import re
from abc import abstractmethod
from collections.abc import Collection, Iterator
from functools import partial
from typing import Any
from urllib.parse import unquote

import numpy as np
import polars as pl

from naively.errors import DataError, printable
from naively.io import limits
from naively.io.formats.folder import files_in
from naively.io.inputs import Input
from naively.io.table import Chunk, FileTable, RawCells, Rows, frame_of, unique_names

_CHUNK_BYTES = 32 * limits.MEGABYTE
_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"


class Columnar(FileTable):
    """A format that is a series of Arrow record batches."""

    @abstractmethod
    def _read_schema(self) -> Any: ...

    @abstractmethod
    def _batches(self) -> Iterator[Any]:
        """Record batches with the schema's columns, in which strings may be dictionary-encoded."""

    def open(self) -> None:
        self.typed, self.unit, self._path = True, "row", self.source.seekable_path()
        self._scan: pl.LazyFrame | None = None
        with self.source.explained():
            try:
                schema, wide = self._read_schema(), dict[str, pl.DataType]()
            except NotImplementedError as error:
                schema, wide = self._open_with_polars(error)
            limits.check_columns(len(schema), self.source.name)
            self.names = unique_names(schema.names)
            self._dtypes = [wide.get(field.name) or _dtype(field, self.source.is_folder) for field in schema]
            index = (schema.pandas_metadata or {}).get("index_columns", [])
        self.default_target = next((name for name in reversed(self.names) if name not in index), None)

    def _open_with_polars(self, error: NotImplementedError) -> tuple[Any, dict[str, pl.DataType]]:
        """Polars writes integers of 128 bits, which PyArrow refuses. They cross to it as text."""
        start = b"" if self.source.is_folder else self.source.peek(6)
        if start.startswith((b"PAR1", b"ARROW1")):
            scan = pl.scan_ipc if start == b"ARROW1" else pl.scan_parquet
            whole = scan(self._path, glob=False, hive_partitioning=False)
        else:
            whole = pl.read_ipc_stream(self._path).lazy() if start else pl.LazyFrame()
        wide = {
            name: dtype for name, dtype in whole.collect_schema().items() if str(dtype).endswith("Int128")
        }
        if not wide:
            raise DataError(
                f"{self.source.name} has a column of a type that is not read ({error}).\n"
                "Write it again with that column as a 64-bit number or as text."
            ) from error
        self._scan = whole.cast(dict.fromkeys(wide.values(), pl.String))
        return self._scan.clear().collect().to_arrow().schema, wide

    def _scanned(self, scan: pl.LazyFrame) -> Iterator[Any]:
        step = max(1, limits.CHUNK_CELLS // len(self.names))
        for start in range(0, scan.select(pl.len()).collect().item(), step):
            yield from scan.slice(start, step).collect().to_arrow().to_batches()

    def chunks(self) -> Iterator[Chunk]:
        run, first, rows, size = [], 1, 0, 0
        for batch, batch_bytes in self._slices():
            run.append(batch)
            rows, size = rows + len(batch), size + batch_bytes
            if size >= _CHUNK_BYTES / 2:
                lines = np.arange(first, rows + 1)
                yield Chunk(lines, size, partial(self._load, run, lines))
                run, first, size = [], rows + 1, 0
        self.source.position = self.source.size or 0
        if run:
            lines = np.arange(first, rows + 1)
            yield Chunk(lines, size, partial(self._load, run, lines))

    def _slices(self) -> Iterator[tuple[Any, int]]:
        """Batches of at most about a chunk when they are decoded, each with that size."""
        cells = total = 0
        with self.source.explained():
            for batch in filter(len, self._batches() if self._scan is None else self._scanned(self._scan)):
                size = sum(map(_decoded_bytes, batch.columns)) + 8 * len(batch) * batch.num_columns
                cells, total = cells + len(batch) * batch.num_columns, total + size
                limits.check_expansion(total, cells, self.source.size or 0, self.source.name)
                step = max(1, len(batch) * _CHUNK_BYTES // max(size, 1))
                for start in range(0, len(batch), step):
                    part = batch.slice(start, step)
                    yield part, size * len(part) // len(batch)

    def _load(self, batches: list[Any], lines: Rows, rows: Rows | None, _: Collection[str]) -> RawCells:
        with self.source.explained():
            columns = [
                pl.concat([_series(batch.column(place)).cast(dtype) for batch in batches]).alias(name)
                for place, (name, dtype) in enumerate(zip(self.names, self._dtypes, strict=True))
            ]
        cells = RawCells(frame_of(columns, len(lines)), lines)
        return cells if rows is None else cells.take(rows)

    def no_cells(self) -> RawCells:
        columns = [pl.Series(name, [], dtype) for name, dtype in zip(self.names, self._dtypes, strict=True)]
        return RawCells(frame_of(columns, 0), np.arange(0))


class ArrowIpc(Columnar):
    format, aliases, magic = "arrow", ("feather",), (b"ARROW1\0", b"\xff\xff\xff\xff")

    def _reader(self, file: Any) -> Any:
        from pyarrow import ipc

        return (ipc.open_file if self.source.peek(6) == b"ARROW1" else ipc.open_stream)(file)

    def _read_schema(self) -> Any:
        with open(self._path, "rb") as file:
            return self._reader(file).schema

    def _batches(self) -> Iterator[Any]:
        with open(self._path, "rb") as file:
            reader = self._reader(file)
            indexed = hasattr(reader, "get_batch")
            for batch in map(reader.get_batch, range(reader.num_record_batches)) if indexed else reader:
                # Unlike Parquet's, these buffers are used as they are, and a bad offset would crash.
                batch.validate(full=True)
                self.source.position = file.tell()
                yield batch


class Parquet(Columnar):
    """A folder is one table, with a column for each `name=value` in the paths of its files."""

    format, magic = "parquet", (b"PAR1\x15",)

    def _read_schema(self) -> Any:
        import pyarrow as pa
        from pyarrow import parquet

        parts = list(parquet_files(self.source)) if self.source.is_folder else []
        self._files = [os.path.join(self._path, part) for part in parts] or [self._path]
        self.source.size = sum(map(os.path.getsize, self._files))
        schemas = []
        for path in self._files:
            with open(path, "rb") as file:
                schemas.append(parquet.ParquetFile(file).schema_arrow)
        try:
            schema = pa.unify_schemas(schemas, promote_options="permissive") if parts else schemas[0]
        except pa.ArrowException as error:
            raise DataError(
                f"The files in {self.source.name} differ in their columns ({printable(str(error))}).\n"
                "Write them again with one schema."
            ) from error
        self._stored = schema
        self._partitions = [column for column in _partition_columns(parts) if column.name not in schema.names]
        if parts:
            self.notes.append(f"one table in {len(parts):,} Parquet file{'s' * (len(parts) > 1)}")
        for column in self._partitions:
            schema = schema.append(pa.field(column.name, column.to_arrow().type))
        return schema

    def _batches(self) -> Iterator[Any]:
        import pyarrow as pa

        behind = 0
        for number, path in enumerate(self._files):
            for batch, position in self._file_batches(path):
                self.source.position = behind + position
                columns = batch.columns
                if self.source.is_folder:
                    found = dict(zip(batch.schema.names, columns, strict=True))
                    columns = [found.get(name, pa.nulls(len(batch))) for name in self._stored.names]
                columns += [
                    values.new_from_index(number, len(batch)).to_arrow() for values in self._partitions
                ]
                yield pa.RecordBatch.from_arrays(columns, self.names)
            behind += os.path.getsize(path)

    def _file_batches(self, path: str) -> Iterator[tuple[Any, int]]:
        """One file's batches, each with the position reached in the file."""
        from pyarrow import parquet

        with open(path, "rb") as file:
            metadata = parquet.read_metadata(file)
            groups = [metadata.row_group(index) for index in range(metadata.num_row_groups)]
            unpacked = sum(group.total_byte_size for group in groups)
            cells = metadata.num_rows * metadata.num_columns
            limits.check_expansion(unpacked, cells, self.source.size or 0, self.source.name)
            strings = [
                place
                for place in range(metadata.num_columns)
                if _keeps_dictionary([group.column(place) for group in groups])
            ]
            reader = parquet.ParquetFile(file, metadata=metadata, read_dictionary=strings, pre_buffer=False)
            for index, group in enumerate(groups):
                row_bytes = group.total_byte_size // max(1, group.num_rows) + 8 * group.num_columns + 1
                for batch in reader.iter_batches(
                    max(1, _CHUNK_BYTES // row_bytes), [index], use_threads=False
                ):
                    yield batch, file.tell()


def _keeps_dictionary(chunks: list[Any]) -> bool:
    """Whether to leave a column of strings encoded, so that its size is known before it is decoded.

    PyArrow cannot if the column has delta pages, and in a huge row group it would copy the growing
    dictionary into every batch.
    """
    encodings = " ".join(encoding for chunk in chunks for encoding in chunk.encodings)
    small = all(chunk.total_uncompressed_size < 4 * _CHUNK_BYTES for chunk in chunks)
    return (
        "DICTIONARY" in encodings
        and "DELTA" not in encodings
        and small
        and chunks[0].physical_type == "BYTE_ARRAY"
    )


def parquet_files(folder: Input) -> Iterator[str]:
    """The data files of a folder, or none if the first is not Parquet. Writers start other names with "_"."""
    paths = (path for path, size in files_in(folder) if size and not re.search("(^|/)_[^=/]*(/|$)", path))
    if (first := next(paths, None)) is not None:
        with folder.explained(), open(os.path.join(folder.seekable_path(), first), "rb") as file:
            is_parquet = file.read(5) in Parquet.magic
        if is_parquet:
            yield first
            yield from paths


def _partition_columns(paths: list[str]) -> list[pl.Series]:
    """Hive partitioning: each key's value for each file. A code such as 007 stays text."""
    found = [dict(re.findall("([^/=]+)=([^/]*)/", path)) for path in paths]
    columns = []
    for key in dict.fromkeys(key for pairs in found for key in pairs):
        values = [pairs.get(key, _HIVE_NULL) for pairs in found]
        texts = pl.Series(unquote(key), [None if v == _HIVE_NULL else unquote(v) for v in values], pl.String)
        typed = (
            texts.cast(pl.Int64, strict=False),
            texts.cast(pl.Float64, strict=False),
            texts.str.to_date("%Y-%m-%d", strict=False),
            (texts == "true"),
        )
        columns.append(next((column for column in typed if column.cast(pl.String).equals(texts)), texts))
    return columns


def _dtype(field: Any, in_folder: bool) -> pl.DataType:
    """The type of a column. Stored categories stay so, and a single file's Polars Enum keeps its values."""
    import pyarrow as pa

    empty = pa.nulls(0, field.type)
    dtype = _series(empty).dtype
    if not pa.types.is_dictionary(field.type) or dtype != pl.String:
        return dtype
    return (
        pl.Categorical()
        if in_folder
        else pl.DataFrame(pa.table([empty], schema=pa.schema([field]))).dtypes[0]
    )


def _series(array: Any) -> pl.Series:
    """An Arrow array in one of the few types that a model takes."""
    import pyarrow as pa

    kind = array.type
    if isinstance(kind, pa.BaseExtensionType):
        return _series(array.storage)
    if pa.types.is_dictionary(kind):
        return _series(array.dictionary).gather(pl.Series(array.indices))
    if pa.types.is_run_end_encoded(kind):
        from pyarrow import compute

        return _series(compute.run_end_decode(array))
    if pa.types.is_nested(kind):
        as_json = partial(json.dumps, ensure_ascii=False, separators=(",", ":"), default=_text)
        return pl.Series(
            [None if cell is None else as_json(cell) for cell in array.to_pylist()], dtype=pl.String
        )
    if pa.types.is_decimal(kind):
        return pl.Series(array.cast(pa.string())).cast(pl.Float64)
    # Arrow stores a time in UTC, whatever its zone.
    column = pl.Series(array.view(pa.timestamp(kind.unit)) if pa.types.is_timestamp(kind) else array)
    if column.dtype.is_float():
        return column.cast(pl.Float64).fill_nan(None)
    if column.dtype == pl.Duration:
        return column.dt.total_microseconds() / 1e6
    if column.dtype == pl.Binary:
        return pl.Series([None if cell is None else _text(cell) for cell in column], dtype=pl.String)
    return column.cast(pl.String) if column.dtype in (pl.Null, pl.Time) else column


def _text(value: object) -> str:
    return value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value)


def _decoded_bytes(array: Any) -> int:
    """About the size of an array once each row holds its own copy of its value."""
    import pyarrow as pa

    kind = array.type
    if isinstance(kind, pa.BaseExtensionType):
        return _decoded_bytes(array.storage)
    if pa.types.is_struct(kind):
        return sum(map(_decoded_bytes, array.flatten()))
    if pa.types.is_nested(kind) and hasattr(array, "values"):
        whole = pa.types.is_map(kind) or pa.types.is_run_end_encoded(kind)
        return _decoded_bytes(array.values if whole else array.flatten())
    if pa.types.is_dictionary(kind) or pa.types.is_string_view(kind):
        column = _series(array)
        if column.dtype == pl.String:
            return int(column.str.len_bytes().cast(pl.Int64).sum())
    return int(array.nbytes)
