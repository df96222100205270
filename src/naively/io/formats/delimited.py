"""Delimited text. Polars parses the blocks that it would read rightly, and Python the odd ones."""

import re
from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from naively.arrays import Floats
from naively.errors import quoted
from naively.io import limits
from naively.io.dialect import NO_SEPARATOR, guess_dialect
from naively.io.header import ROWS_TO_JUDGE, read_heading
from naively.io.options import SEPARATORS, is_separator
from naively.io.records import Block, CsvDialect, Record, cut, split_records
from naively.io.table import Chunk, FileTable, RawCells, Rows, record_chunk
from naively.kernels.delimited import GROUP, SECONDS_PER_BYTE, Repeated, read_columns
from naively.kernels.dispatch import compiled_pays

_HEAD_BYTES = 1 << 17
_FEWEST_ROWS_TO_CODE = 2_000


class Delimited(FileTable):
    format = "csv"
    _dialect: CsvDialect

    def open(self) -> None:
        self._text, self._uncoded = self.text, list[str]()
        records, self._skip = self._first_records()
        self.separator = self._dialect.separator
        self._note_dialect()
        self._heading = read_heading(self, [cells or [] for _, cells in records])
        if self._heading.start < len(records):
            self._skip = records[self._heading.start][0] - 1
        self._dialect = replace(self._dialect, width=len(self.names))
        # The job at hand is the whole file, so a large one starts on the kernels that it would end on.
        compiled_pays(GROUP, (self.source.size or 0) * SECONDS_PER_BYTE)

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

    def _load(self, block: Block, rows: Rows | None, numbers: Collection[str]) -> RawCells:
        block = block if rows is None else block.take(rows)
        block = _single_spaced(block) if self.separator == " " else block
        frame = self._coded(block, numbers) if self.may_code and rows is None else None
        if frame is None and block.is_rectangle(self._dialect):
            frame = self._parsed(block, numbers) if numbers else None
            frame = self._parsed(block, ()) if frame is None else frame
        if frame is None:
            return self._heading.fit(self, block.records(self._dialect))
        cells = RawCells(frame, block.lines)
        # In a table of one column an empty line may be a row, so it is counted among the blank ones.
        written = (np.diff(block.ends, prepend=0) > 1) | (len(self.names) == 1)
        return self._heading.without_filler(cells if written.all() else cells.take(np.flatnonzero(written)))

    def _coded(self, block: Block, numbers: Collection[str]) -> pl.DataFrame | None:
        """With repeated strings as enums. None if the block is small, or has anything odd in it."""
        if len(self._uncoded) == len(self.names) or len(block.lines) < _FEWEST_ROWS_TO_CODE:
            return None
        if not compiled_pays(GROUP, len(block.data) * SECONDS_PER_BYTE):
            return None
        separator, quote = self._dialect.separator, self._dialect.quote
        as_number = [None if name in self._uncoded else name in numbers for name in self.names]
        found = read_columns(block.data, block.ends, separator, quote, as_number)
        if found is None:
            return None
        pairs = zip(self.names, found, strict=True)
        columns = {name: _series(name, column, quote) for name, column in pairs if column is not None}
        self._uncoded = [name for name in self.names if name not in columns]
        if self._uncoded:
            if (rest := self._parsed(block, numbers, self._uncoded)) is None:
                return None
            columns |= rest.to_dict()
        return pl.DataFrame([columns[name] for name in self.names])

    def _parsed(
        self, block: Block, numbers: Collection[str], only: list[str] | None = None
    ) -> pl.DataFrame | None:
        """None if a row is too long (so that another is too short) or a number is not plain."""
        schema = {f"c{i}": pl.Float64 if name in numbers else pl.String for i, name in enumerate(self.names)}
        dialect = self._dialect
        # With a header in front, no first row can pass for a compressed file or lose a byte-order mark.
        data = f"{dialect.separator.join(schema)}\n".encode() + block.data
        places = None if only is None else np.flatnonzero(np.isin(self.names, only)).tolist()
        try:
            frame = pl.read_csv(
                data,
                schema=schema,
                columns=places,
                separator=dialect.separator,
                quote_char=dialect.quote or None,
            )
        except pl.exceptions.PolarsError:
            return None
        frame.columns = only or self.names
        return frame if frame.height == len(block.lines) else None


def _series(name: str, column: Floats | Repeated, quote: str) -> pl.Series:
    if not isinstance(column, Repeated):
        return pl.Series(name, column, nan_to_null=True)
    cells = [cell.decode() for cell in column.cells]
    texts = [
        cell[1:-1].replace(2 * quote, quote) if cell[:1] == quote != "" else cell or None for cell in cells
    ]
    values = [text for text in dict.fromkeys(texts) if text is not None]
    # A code past the last value becomes null.
    places = {text: place for place, text in enumerate([*values, None])}
    recoded = np.array([places[text] for text in texts], np.min_scalar_type(len(values)))
    codes = column.codes.astype(recoded.dtype) if texts == values else recoded.take(column.codes)
    return pl.Series("", codes).cat.to(pl.Enum(values), strict=False).alias(name)


def _single_spaced(block: Block) -> Block:
    """The block with one space between its cells and none around them."""
    data = np.frombuffer(block.data, np.uint8)
    space, feed = data == ord(" "), data == ord("\n")
    data = data[~(space & np.roll(space | feed, -1))]
    data = data[~((data == ord(" ")) & np.roll(data == ord("\n"), 1))]
    return Block(data.tobytes(), np.flatnonzero(data == ord("\n")) + 1, block.lines)
