"""Delimited text. Polars parses the blocks that it would read rightly, and Python the odd ones."""

import re
from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from naively.errors import quoted
from naively.readers import limits
from naively.readers.decoding import Text
from naively.readers.dialect import NO_SEPARATOR, guess_dialect
from naively.readers.heading import ROWS_TO_JUDGE, read_heading
from naively.readers.options import SEPARATORS, is_separator
from naively.readers.records import Block, Dialect, Record, cut, split_records
from naively.readers.table import Cells, Chunk, Rows, Table, record_chunk

_HEAD_BYTES = 1 << 17


class Delimited(Table):
    _dialect: Dialect

    def open(self, text: Text) -> "Delimited":
        self._text = text
        records, self._skip = self._first_records()
        self.separator = self._dialect.separator
        self._note_dialect()
        self._heading = read_heading(self, [cells or [] for _, cells in records])
        if self._heading.start < len(records):
            self._skip = records[self._heading.start][0] - 1
        self._dialect = replace(self._dialect, width=len(self.names))
        return self

    def _first_records(self) -> tuple[list[Record], int]:
        """Enough records to judge the layout by, and how many lines lie behind them."""
        size = _HEAD_BYTES
        while True:
            head, whole = self._text.head(size)
            skip, declared = self.hints.options.skip_rows or 0, None
            # Excel takes its separator from such a first line.
            if (match := re.match(r'"?sep=(.)"?[,;\t]*\n', head, re.IGNORECASE)) and is_separator(match[1]):
                skip, declared = max(skip, 1), match[1]
            head = "".join(head.split("\n", min(skip, len(head)))[skip:])
            self._dialect = guess_dialect(head, self.hints, declared)
            records, rest = split_records(head, self._dialect, skip + 1, whole)
            filled = sum(any(cells or ()) for _, cells in records[: 100 * ROWS_TO_JUDGE])
            if whole or filled >= (30 if size < 8 * limits.MEGABYTE else 2):
                return records, skip + head.count("\n") - rest.count("\n")
            if size > limits.RECORD_BYTES:
                raise limits.record_too_long(self.where(skip + 1 + head.count("\n") - rest.count("\n")))
            size = min(8 * size, limits.RECORD_BYTES + limits.MEGABYTE)

    def _note_dialect(self) -> None:
        options, dialect = self.hints.options, self._dialect
        if options.separator is None:
            words = {mark: f"{word}-separated" for word, mark in SEPARATORS.items()} | {
                NO_SEPARATOR: "one column"
            }
            said = words.get(dialect.separator, f"separated by {quoted(dialect.separator)}")
            self.notes.append(f"{said} (--separator)")
        if options.quote is None and dialect.quote != '"':
            self.notes.append(f"{'single quotes' if dialect.quote else 'quotes taken as text'} (--quote)")

    def chunks(self) -> Iterator[Chunk]:
        for run in cut(self._text.pieces(self._skip), self._dialect, self._skip + 1, self.source.name):
            if isinstance(run, Block):
                yield Chunk(run.lines, len(run.data), partial(self._load, run))
            else:
                size = sum(len(cell) + 1 for _, cells in run for cell in cells or ())
                yield record_chunk(run, size, partial(self._heading.fit, self))

    def _load(self, block: Block, rows: Rows | None, numbers: Collection[str]) -> Cells:
        block = block if rows is None else block.take(rows)
        block = _single_spaced(block) if self.separator == " " else block
        frame = None
        if block.is_rectangle(self._dialect):
            frame = self._parsed(block, numbers) if numbers else None
            frame = self._parsed(block, ()) if frame is None else frame
        if frame is None:
            return self._heading.fit(self, block.records(self._dialect))
        cells = Cells(frame, block.lines)
        written = np.diff(block.ends, prepend=0) > 1
        return self._heading.without_filler(cells if written.all() else cells.take(np.flatnonzero(written)))

    def _parsed(self, block: Block, numbers: Collection[str]) -> pl.DataFrame | None:
        """None if a row is too long (so that another is too short) or a number is not plain."""
        schema = {f"c{i}": pl.Float64 if name in numbers else pl.String for i, name in enumerate(self.names)}
        dialect = self._dialect
        # With a header in front, no first row can pass for a compressed file or lose a byte-order mark.
        data = f"{dialect.separator.join(schema)}\n".encode() + block.data
        try:
            frame = pl.read_csv(
                data, schema=schema, separator=dialect.separator, quote_char=dialect.quote or None
            )
        except pl.exceptions.PolarsError:
            return None
        frame.columns = self.names
        return frame if frame.height == len(block.lines) else None


def _single_spaced(block: Block) -> Block:
    """The block with one space between its cells and none around them."""
    data = np.frombuffer(block.data, np.uint8)
    space, feed = data == ord(" "), data == ord("\n")
    data = data[~(space & np.roll(space | feed, -1))]
    data = data[~((data == ord(" ")) & np.roll(data == ord("\n"), 1))]
    return Block(data.tobytes(), np.flatnonzero(data == ord("\n")) + 1, block.lines)
