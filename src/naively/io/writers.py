"""Write result frames, a batch at a time, to a terminal, a pipe or a file. Users' text stays text."""

from __future__ import annotations

import io
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from enum import StrEnum
from typing import TYPE_CHECKING, BinaryIO

from naively.errors import SettingError, printable
from naively.files import PathLike, replacing

if TYPE_CHECKING:
    import polars as pl


class OutputFormat(StrEnum):
    TABLE = "table"
    CSV = "csv"
    JSONL = "jsonl"
    PARQUET = "parquet"


_SUFFIXES = {
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), OutputFormat.JSONL),
    **dict.fromkeys((".parquet", ".pq"), OutputFormat.PARQUET),
}
_UNWRITABLE_SUFFIXES = (".xlsx", ".xls", ".arrow", ".feather", ".arff", ".gz", ".bz2", ".xz", ".zst", ".zip")
_FORMULA = r"^(?:[\t\r]|\s*[-+=@＝＋－＠])"
_HARMLESS = r"^ *(?:[-+]|[-+]?(?:[0-9]+(?:[.,][0-9]+)*\.?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?%?) *$"
_WIDEST_CELL = 48


@contextmanager
def writing(
    path: PathLike | None, to: OutputFormat | None = None, escape: bool = True, separator: str = ","
) -> Iterator[Callable[[pl.DataFrame], None]]:
    """Yield a function that writes one frame after another. A file appears only if the block ends well."""
    path = None if path is None or os.fspath(path) == "-" else path
    suffix = os.path.splitext(path or "")[1].lower()
    terminal = path is None and sys.stdout.isatty()
    if to is None and suffix in _UNWRITABLE_SUFFIXES:
        raise SettingError(f"Results cannot be saved as {suffix}. Name a .csv, .jsonl or .parquet file.")
    if to == OutputFormat.PARQUET and terminal:
        raise SettingError("Parquet cannot be shown on a terminal. Name a file with -o.")
    to = to or _SUFFIXES.get(suffix, OutputFormat.TABLE if terminal else OutputFormat.CSV)
    with ExitStack() as stack:
        sys.stdout.flush()
        stream = sys.stdout.buffer if path is None else stack.enter_context(replacing(path))
        if to == OutputFormat.PARQUET:
            yield stack.enter_context(_parquet(stream))
            return
        csv = _Csv("\t" if suffix == ".tsv" else separator, escape, terminal)
        render = {OutputFormat.CSV: csv.render, OutputFormat.JSONL: _json_lines}.get(to) or _Table().render

        def write(frame: pl.DataFrame) -> None:
            data = render(frame)
            if terminal:
                data = data.decode().encode(sys.stdout.encoding, "backslashreplace")
            write_all(stream, data)

        yield write
    if csv.escaped:
        print(
            f"Put an apostrophe before {csv.escaped:,} cell{'s' * (csv.escaped > 1)} that a spreadsheet "
            "would run as a formula (--no-escape-formulas).",
            file=sys.stderr,
        )


def write_all(stream: BinaryIO, data: bytes) -> None:
    """An unbuffered stream may take only a part, and raises for a full disk only when it is asked again."""
    rest = memoryview(data)
    while rest:
        rest = rest[stream.write(rest) or 0 :]
    stream.flush()


def write_bytes(path: PathLike | None, content: bytes) -> None:
    """To a file, whole or not at all; or to standard output if the path is None or "-"."""
    if path is None or os.fspath(path) == "-":
        write_all(sys.stdout.buffer, content)
    else:
        with replacing(path) as file:
            file.write(content)


class _Csv:
    def __init__(self, separator: str, escape: bool, terminal: bool) -> None:
        self._separator, self._escape, self._terminal = separator, escape, terminal
        self._started = False
        self.escaped = 0

    def render(self, frame: pl.DataFrame) -> bytes:
        import polars as pl

        buffer = io.BytesIO()
        if not self._started:
            # The header goes out as a row, since escaping could make two names alike.
            self._write(pl.DataFrame({str(i): [name] for i, name in enumerate(frame.columns)}), buffer)
            self._started = True
        self._write(frame, buffer)
        return buffer.getvalue()

    def _write(self, frame: pl.DataFrame, buffer: io.BytesIO) -> None:
        import polars as pl

        textual = (pl.String, pl.Categorical, pl.Enum)
        # Polars would take a name like "^a$" for a pattern.
        frame = pl.DataFrame([column.alias(str(i)) for i, column in enumerate(frame)])
        texts = [self._inert(column.cast(pl.String)) for column in frame if column.dtype in textual]
        frame.with_columns(texts).write_csv(buffer, include_header=False, separator=self._separator)

    def _inert(self, texts: pl.Series) -> pl.Series:
        import polars as pl

        if self._escape and (risky := texts.str.contains(_FORMULA)).any():
            risky = (risky & ~texts.str.contains(_HARMLESS)).fill_null(False)
            self.escaped += int(risky.sum())
            texts = ("'" + texts).zip_with(risky, texts).alias(texts.name)
        if self._terminal:
            return pl.Series(texts.name, [text and printable(text) for text in texts], pl.String)
        return texts


def _json_lines(frame: pl.DataFrame) -> bytes:
    import re

    # JSON escapes only the first 32 control characters, and terminals obey others too.
    text = frame.write_ndjson()
    return re.sub(
        "[\x7f-\x9f\u2028-\u202e\u2066-\u2069]", lambda char: f"\\u{ord(char[0]):04x}", text
    ).encode()


class _Table:
    """Aligned text that is written as it comes: a column only ever grows wider."""

    def __init__(self) -> None:
        self._rule: list[str] = []

    def render(self, frame: pl.DataFrame) -> bytes:
        from naively.render.document import aligned, widest

        rows = [[*map(printable, frame.columns)], *([*map(_shown, row)] for row in frame.iter_rows())]
        started = bool(self._rule)
        self._rule = ["-" * widest(column) for column in zip(*rows, *[self._rule] * started, strict=True)]
        lines = aligned([rows[0], self._rule, *rows[1:]], [dtype.is_numeric() for dtype in frame.dtypes])
        return "".join(f"{line}\n" for line in lines[2 * started :]).encode()


def _shown(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.4f}"
    text = "" if value is None else str(value)
    return printable(text if len(text) <= _WIDEST_CELL else text[: _WIDEST_CELL - 1] + "…")


@contextmanager
def _parquet(stream: BinaryIO) -> Iterator[Callable[[pl.DataFrame], None]]:
    """Polars cannot append to a Parquet file, so batches wait on disk until the last has come."""
    import tempfile

    import polars as pl

    with tempfile.TemporaryDirectory(prefix="naively-") as folder:
        parts: list[str] = []

        def write(frame: pl.DataFrame) -> None:
            parts.append(os.path.join(folder, str(len(parts))))
            frame.write_ipc(parts[-1], compression="lz4")

        yield write
        whole = os.path.join(folder, "whole")
        (pl.scan_ipc(parts, glob=False) if parts else pl.LazyFrame()).sink_parquet(whole)
        with open(whole, "rb") as file:
            while block := file.read(1 << 20):
                write_all(stream, block)
