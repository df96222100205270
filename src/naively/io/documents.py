"""Read bare documents: one a line, handing each on as soon as it has arrived, or one a file."""

import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from io import BufferedReader
from pathlib import Path
from typing import NamedTuple, cast

import polars as pl

from naively.data.keys import folded
from naively.data.rows import Rows, match
from naively.errors import SettingError, printable, quoted
from naively.io import limits
from naively.io.charsets import DecodedText, decode_document
from naively.io.feedback import SILENT, Feedback
from naively.io.names import spelt_out
from naively.io.options import Layout, ReadOptions
from naively.model.model import Model

BLOCK_BYTES = 4 << 20
FILE = "file"
_TABLE_SUFFIXES = (".csv", ".tsv", ".tab", ".json", ".jsonl", ".ndjson", ".arff")
# JSON, fastText, and the first bytes of gzip, bzip2, xz, zstd, zip, Parquet and Arrow.
_OTHER_FORMATS = re.compile(
    rb'\s*(\{\s*"|\[\s*\{)|[^\n]*(?<!\S)__label__|\x1f\x8b|BZh\d|\xfd7zXZ|\x28\xb5\x2f\xfd|PK\x03|PAR1|ARROW1|\xff{4}'
)


def bare_documents(
    model: Model,
    paths: list[Path],
    reading: ReadOptions,
    keep: list[str],
    lines: bool | None = None,
    feedback: Feedback = SILENT,
) -> Iterator[tuple[Rows, pl.DataFrame]] | None:
    """Batches of rows with their kept columns, or None if the files are tables. `lines` overrides the guess."""
    if _reads_files(model, paths, reading, lines):
        feedback.note("Reading one document a file (--lines for one a line, --no-lines for a table).")
        return _file_batches(model, paths, reading, keep, feedback)
    if not _reads_lines(model, paths, reading, lines):
        return None
    if lines is None:
        feedback.note("Reading one document a line (--no-lines for a table).")
    return _line_batches(model, paths, reading, keep, feedback)


def _reads_files(model: Model, paths: list[Path], reading: ReadOptions, lines: bool | None) -> bool:
    """Whether each path is one document, as it was in the folder that the model learned from."""
    if lines is not None or not model.metadata.from_folder or len(model.schema.used) != 1:
        return False
    if not all(
        str(path) != "-" and path.is_file() and path.suffix.lower() not in _TABLE_SUFFIXES for path in paths
    ):
        return False
    guessing = replace(reading, encoding=None) == ReadOptions()
    return guessing and not all(_is_table(model, path, reading) for path in paths)


def _reads_lines(model: Model, paths: list[Path], reading: ReadOptions, wanted: bool | None) -> bool:
    used = model.schema.used
    if len(used) != 1 or model.schema.spec(used[0]).kind != "text":
        if wanted:
            raise SettingError(
                "--lines is for a model that reads one text and nothing else. Give it a table."
            )
        return False
    if wanted is not None:
        return wanted
    if replace(reading, encoding=None) != ReadOptions():
        return False
    if not all(str(path) == "-" or (path.suffix.lower() == ".txt" and path.is_file()) for path in paths):
        return False
    return not _is_table(model, paths[0], reading)


def _is_table(model: Model, path: Path, reading: ReadOptions) -> bool:
    with _opened(path, reading, []) as text:
        start, first = text.source.peek(65536), text.start(65536).splitlines()[:1]
    cells = {folded(cell.strip("\"' ")) for line in first for cell in re.split("[,;\t|]", line)}
    headerless = not Layout.of(model.metadata.layout).header
    labelled = headerless and len(cells) > 1 and not cells.isdisjoint(map(folded, model.counts.keys))
    return bool(_OTHER_FORMATS.match(start)) or folded(_text_name(model)) in cells or labelled


def _text_name(model: Model) -> str:
    return model.schema.name(model.schema.used[0])


def _file_batches(
    model: Model, paths: list[Path], reading: ReadOptions, keep: list[str], feedback: Feedback
) -> Iterator[tuple[Rows, pl.DataFrame]]:
    """Rows, with the files' names and, if the text column is to be kept, their texts."""
    name = _text_name(model)
    keep = spelt_out(keep, [FILE, name])
    wanted = set(map(folded, keep))
    if others := [column for column in keep if folded(column) not in (FILE, folded(name))]:
        raise SettingError(
            f"Documents have no column {quoted(others[0])}, only {quoted(FILE)} and {quoted(name)}."
        )
    files, texts, notes, held = list[str](), list[str](), list[str](), 0
    for number, path in enumerate(paths, 1):
        if path.stat().st_size > limits.RECORD_BYTES:
            raise limits.record_too_long(printable(str(path)))
        files.append(decode_document(os.fsencode(path), None, ""))
        texts.append(decode_document(path.read_bytes(), reading.encoding, printable(str(path)), notes))
        held += len(texts[-1])
        if held >= BLOCK_BYTES or number == len(paths):
            kept = {FILE: files} | ({name: texts} if folded(name) in wanted else {})
            yield match(texts, model.schema), pl.DataFrame(kept)
            files, texts, held = [], [], 0
    feedback.note(*(f"Some documents were {note}." for note in notes))


def _line_batches(
    model: Model, paths: list[Path], reading: ReadOptions, keep: list[str], feedback: Feedback
) -> Iterator[tuple[Rows, pl.DataFrame]]:
    """Rows, and the lines themselves if the text column is to be kept. A blank line gets an answer too."""
    name = _text_name(model)
    if others := [column for column in spelt_out(keep, [name]) if folded(column) != folded(name)]:
        raise SettingError(
            f"Lines have no column {quoted(others[0])}. To copy each line, pass --keep {quoted(name)}."
        )
    for path in paths:
        notes: list[str] = []
        with _opened(path, reading, notes) as text:
            for piece in text.pieces():
                if notes:
                    feedback.note(f"{text.source.name}: {notes.pop()}.")
                lines = piece.decode().split("\n")[:-1]
                yield match(lines, model.schema), pl.DataFrame({name: lines} if keep else None)


class _LiveInput(NamedTuple):
    """A stream whose bytes are handed on as they arrive, without waiting for a full block."""

    name: str
    stream: BufferedReader

    def peek(self, size: int) -> bytes:
        return self.stream.peek(1)[:size]

    def chunks(self) -> Iterator[bytes]:
        return iter(lambda: self.stream.read1(BLOCK_BYTES), b"")


@contextmanager
def _opened(path: Path, reading: ReadOptions, notes: list[str]) -> Iterator[DecodedText]:
    piped = str(path) == "-"
    with nullcontext(cast(BufferedReader, sys.stdin.buffer)) if piped else open(path, "rb") as stream:
        name = "standard input" if piped else printable(str(path))
        yield DecodedText(_LiveInput(name, stream), reading.encoding, notes)
