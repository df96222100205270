"""CSV and its dialects. The kernels split well-formed blocks, and the `csv` module reads the odd ones."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from naively.arrays import Floats, Ints
from naively.errors import quoted
from naively.io import limits
from naively.io.dialect import NO_SEPARATOR, guess_dialect
from naively.io.header import ROWS_TO_JUDGE, read_heading
from naively.io.options import SEPARATORS, is_separator
from naively.io.records import Block, CsvDialect, Record, cut, split_records
from naively.io.table import Chunk, FileTable, RawCells, Rows, frame_of, record_chunk
from naively.kernels.delimited import GROUP, SECONDS_PER_BYTE, DictionaryCodes, cell_ends, read_columns
from naively.kernels.dispatch import compiled_pays
from naively.kernels.threads import spans

_HEAD_BYTES = 1 << 17
_FEWEST_ROWS_TO_CODE = 2_000
_CELLS_AT_ONCE = 1 << 19


class Delimited(FileTable):
    format, aliases = "csv", ("tsv",)
    _dialect: CsvDialect

    def open(self) -> None:
        self._sliced = set[str]()
        records, self._skip = self._first_records()
        self.separator = self._dialect.separator
        self._note_dialect()
        self._heading = read_heading(self, [cells or [] for _, cells in records])
        if self._heading.start < len(records):
            self._skip = records[self._heading.start][0] - 1
        self._dialect = replace(self._dialect, width=len(self.names))
        # The job at hand is the whole file, so a large one starts on the kernels that it would end on.
        compiled_pays(GROUP, (self.source.size or 0) * SECONDS_PER_BYTE, forecast=True)

    def _first_records(self) -> tuple[list[Record], int]:
        """Enough records to judge the layout by, and how many lines lie behind them."""
        size = _HEAD_BYTES
        while True:
            head, whole = self.text.head(size)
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
        for run in cut(self.text.pieces(self._skip), self._dialect, self._skip + 1, self.source.name):
            if isinstance(run, Block):
                yield Chunk(run.lines, len(run.data), partial(self._load, run), partial(self._peek, run))
            else:
                size = sum(len(cell) + 1 for _, cells in run for cell in cells or ())
                yield record_chunk(run, size, partial(self._heading.fit, self))

    def _load(self, block: Block, rows: Rows | None, numbers: Collection[str]) -> RawCells:
        block = self._tidied(block if rows is None else block.take(rows))
        columns = self._read_directly(block, self.names, numbers) if rows is None or numbers else {}
        if rest := [place for place, name in enumerate(self.names) if name not in columns]:
            dialect = self._dialect
            ends = cell_ends(block.data, block.ends, dialect.separator, dialect.quote, dialect.width)
            if ends is None or not len(ends):
                return self._heading.fit(self, block.records(dialect))
            strings = _strings(block.data, ends, rest, dialect.quote)
            columns |= zip((self.names[place] for place in rest), strings, strict=True)
        frame = frame_of([columns[name].alias(name) for name in self.names], len(block.lines))
        return self._heading.without_filler(RawCells(frame, block.lines))

    def _peek(self, block: Block, name: str) -> RawCells | None:
        column = self._read_directly(block := self._tidied(block), [name], ()).get(name)
        return None if column is None else RawCells(frame_of([column.alias(name)], len(column)), block.lines)

    def _tidied(self, block: Block) -> Block:
        block = block.single_spaced() if self.separator == " " else block
        # In a table of one column an empty line is a row.
        return block.without_empty_lines() if len(self.names) > 1 else block

    def _read_directly(
        self, block: Block, names: Sequence[str], numbers: Collection[str]
    ) -> dict[str, pl.Series]:
        """Those columns of a large block that are plain numbers or, if enums will do, have few values."""
        as_number = {
            name: name in numbers
            for name in names
            if name not in self._sliced and (self.may_code or name in numbers)
        }
        large = len(block.lines) >= _FEWEST_ROWS_TO_CODE
        if not (as_number and large and compiled_pays(GROUP, 0)):
            return {}
        separator, quote = self._dialect.separator, self._dialect.quote
        found = read_columns(block.data, block.ends, separator, quote, list(map(as_number.get, self.names)))
        if found is None:
            return {}
        pairs = zip(self.names, found, strict=True)
        columns = {name: _series(column, quote) for name, column in pairs if column is not None}
        # A column that did not suit the short cut in one block seldom does in the next.
        self._sliced |= as_number.keys() - columns.keys()
        return columns


def _strings(data: bytes, ends: Ints, places: list[int], quote: str) -> Iterator[pl.Series]:
    """The columns at these places as strings, without their quotes and with null for an empty cell."""
    array, rows = np.frombuffer(data, np.uint8), len(ends)
    has_quotes = bool(quote) and quote.encode() in data
    # Polars would copy a plain literal for each run of rows.
    text = pl.lit(pl.Series([data])).first()
    row_starts = np.append(-1, ends[:-1, -1])
    # A call to Polars costs more than a short column does, so wide tables go many columns at a time.
    for part in spans(len(places), max(1, _CELLS_AT_ONCE // rows)):
        starts = np.concatenate([ends[:, j - 1] if j else row_starts for j in places[part]]) + 1
        sizes = ends.T[places[part]].ravel() - starts
        wrapped = array[starts] == ord(quote) if has_quotes else False
        frame = pl.DataFrame({"start": starts + wrapped, "size": sizes - 2 * wrapped, "filled": sizes > 0})
        cell = text.bin.slice(pl.col("start"), pl.col("size")).cast(pl.String)
        if has_quotes:
            cell = cell.str.replace_all(2 * quote, quote, literal=True)
        cells = frame.select(pl.when("filled").then(cell)).to_series()
        yield from (cells.slice(top, rows) for top in range(0, len(cells), rows))


def _series(column: Floats | DictionaryCodes, quote: str) -> pl.Series:
    if not isinstance(column, DictionaryCodes):
        return pl.Series("", column, nan_to_null=True)
    cells = [cell.decode() for cell in column.cells]
    texts = [
        cell[1:-1].replace(2 * quote, quote) if cell[:1] == quote != "" else cell or None for cell in cells
    ]
    values = [text for text in dict.fromkeys(texts) if text is not None]
    # A code past the last value becomes null.
    places = {text: place for place, text in enumerate([*values, None])}
    recoded = np.array([places[text] for text in texts], np.min_scalar_type(len(values)))
    codes = column.codes.astype(recoded.dtype) if texts == values else recoded.take(column.codes)
    return pl.Series("", codes).cat.to(pl.Enum(values), strict=False)
