"""Cut delimited text into records: blocks that follow RFC 4180 in bulk, and others with the `csv` module."""

import csv
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from naively.io import limits
from naively.io.table import Rows
from naively.kernels.delimited import places_of

# A line number and the cells that start there, or None if a quote is opened there and never closed.
Record: TypeAlias = tuple[int, list[str] | None]

_LINE_FEED = 10


@dataclass(frozen=True)
class CsvDialect:
    """A space as separator stands for any run of spaces and tabs. `width` is 0 until it is known."""

    separator: str
    quote: str = '"'
    width: int = 0

    def split(self, line: str) -> list[str]:
        """The cells of a line, with quotes taken as ordinary characters."""
        # The limit keeps a line of nothing but separators from filling memory.
        if self.separator == " ":
            return re.split("[ \t]+", line.strip(" \t"), maxsplit=limits.COLUMNS)
        return line.split(self.separator, limits.COLUMNS)

    def parse(self, lines: Iterable[str], padded: bool = False) -> tuple[list[str], int]:
        """The cells of the first record, and its number of lines. `csv.Error` if its quotes are malformed."""
        if self.separator == " ":
            lines, padded = (line.replace("\t", " ").strip(" ") for line in lines), True
        reader = csv.reader(
            (line + "\n" for line in lines),
            delimiter=self.separator,
            quotechar=self.quote,
            skipinitialspace=padded,
            strict=True,
        )
        return next(reader), reader.line_num

    def is_padded_quote(self, cell: str) -> bool:
        return cell.startswith((" ", "\t")) and cell.lstrip(" \t").startswith(self.quote)

    def mended(self, line: str) -> str:
        """With quotes doubled where a backslash escapes them, and without padding outside them."""
        quote, separator = self.quote, re.escape(self.separator)
        line = re.sub(rf"\\([\\{quote}])", lambda found: found[1] * (1 + (found[1] == quote)), line)
        if self.separator in " \t":
            return re.sub(f"{quote} +(?=\t|$)", quote, line)
        line = re.sub(f"{quote}[ \t]+(?={separator}|$)", quote, line)
        return re.sub(f"(^|{separator})[ \t]+(?={quote})", r"\1", line)


def split_records(text: str, dialect: CsvDialect, line: int, final: bool) -> tuple[list[Record], str]:
    """The records of `text`, which ends in a line feed, and the rest that awaits its closing quote."""
    # The limit is shared by the whole process, so it is never lowered.
    csv.field_size_limit(max(csv.field_size_limit(), 2 * limits.RECORD_BYTES))
    lines, records, start = text.split("\n")[:-1], list[Record](), 0
    while start < len(lines):
        cells: list[str] | None = dialect.split(lines[start])
        length = 1
        if dialect.quote and dialect.quote in lines[start]:
            found = _quoted_record(lines, start, dialect)
            if found is None and not final:
                break
            if found is None:
                cells = cells if dialect.separator == "\t" else None
            elif not _swallows_rows(lines[start : start + found[1]], dialect):
                cells, length = found
        records.append((line + start, cells))
        start += length
    return records, "".join(rest + "\n" for rest in lines[start:])


def _quoted_record(lines: list[str], start: int, dialect: CsvDialect) -> tuple[list[str], int] | None:
    """The cells that start on this line and their number of lines, or None if a quote is still open."""
    following, is_open = range(start, len(lines)), False
    for mend in str, dialect.mended:
        try:
            cells, length = dialect.parse((mend(lines[at]) for at in following), padded=mend is not str)
        except csv.Error as error:
            is_open |= "end of data" in str(error)
            continue
        # An opening quote that follows padding was not seen as one.
        if mend is not str or not any(map(dialect.is_padded_quote, cells)):
            return cells, length
    return None if is_open else (_with_stray_quotes(lines[start], dialect), 1)


def _with_stray_quotes(line: str, dialect: CsvDialect) -> list[str]:
    """The cells of a malformed line. A quote that does not wrap a whole cell is text."""
    quote, gap = dialect.quote, re.escape(dialect.separator)
    wrapped = f"{quote}((?:[^{quote}]++|{quote}{quote})*+){quote}"
    found = re.findall(f"(?:{wrapped}|([^{gap}]*+)){gap}", line + dialect.separator)
    return [inside.replace(2 * quote, quote) or bare for inside, bare in found]


def _swallows_rows(lines: list[str], dialect: CsvDialect) -> bool:
    """Whether two stray quotes in tab-separated text have joined lines that are each a whole row."""
    if dialect.separator != "\t" or dialect.width < 2 or len(lines) < 2:
        return False
    return all(line.count("\t") == dialect.width - 1 for line in lines if line)


@dataclass(frozen=True)
class Block:
    """Whole records whose quotes all follow RFC 4180. `ends` has the offset after each record."""

    data: bytes
    ends: Rows
    lines: Rows

    def take(self, rows: Rows) -> "Block":
        ends = self.ends[rows]
        starts = np.where(rows > 0, self.ends[rows - 1], 0)
        data = b"".join(
            [self.data[start:end] for start, end in zip(starts.tolist(), ends.tolist(), strict=True)]
        )
        return Block(data, np.cumsum(ends - starts), self.lines[rows])

    def records(self, dialect: CsvDialect) -> list[Record]:
        records, _ = split_records(self.data.decode(), dialect, 0, final=True)
        return list(zip(self.lines.tolist(), (cells for _, cells in records), strict=True))

    def without_empty_lines(self) -> "Block":
        empty = np.diff(self.ends, prepend=0) == 1
        if not empty.any():
            return self
        data = np.delete(np.frombuffer(self.data, np.uint8), self.ends[empty] - 1).tobytes()
        return Block(data, (self.ends - empty.cumsum())[~empty], self.lines[~empty])

    def single_spaced(self) -> "Block":
        """With one space between cells and none around them."""
        data = np.frombuffer(self.data, np.uint8)
        space, feed = data == ord(" "), data == _LINE_FEED
        data = data[~(space & np.roll(space | feed, -1))]
        data = data[~((data == ord(" ")) & np.roll(data == _LINE_FEED, 1))]
        return Block(data.tobytes(), np.flatnonzero(data == _LINE_FEED) + 1, self.lines)


def cut(pieces: Iterator[bytes], dialect: CsvDialect, line: int, name: str) -> Iterator[Block | list[Record]]:
    """Regroup pieces of whole lines into runs of whole records."""
    rest = b""
    for piece in pieces:
        data = rest + piece
        if regular := _regular_block(data, dialect, line):
            block, line = regular
            rest = data[len(block.data) :]
            yield block
        else:
            records, unread = split_records(data.decode(), dialect, line, final=False)
            rest = unread.encode()
            line += data.count(b"\n", 0, len(data) - len(rest))
            yield records
        if len(rest) > limits.RECORD_BYTES:
            raise limits.record_too_long(f"{name}, line {line:,}")
    if rest:
        yield split_records(rest.decode(), dialect, line, final=True)[0]


def _regular_block(data: bytes, dialect: CsvDialect, line: int) -> tuple[Block, int] | None:
    """The whole records of `data` and the line after them, if counting quotes is enough to find them."""
    has_quotes = bool(dialect.quote) and dialect.quote.encode() in data
    if dialect.separator == " ":
        if has_quotes:
            return None
        data = data if b"\t" not in data else data.replace(b"\t", b" ")
    array = np.frombuffer(data, np.uint8)
    feeds = places_of(data, b"\n")
    if not has_quotes:
        return Block(data, feeds + 1, np.arange(line, line + len(feeds))), line + len(feeds)
    quotes = places_of(data, dialect.quote.encode())
    borders = np.zeros(256, np.bool_)
    borders[[_LINE_FEED, ord(dialect.separator), ord(dialect.quote)]] = True
    # Before offset 0 comes, by wrapping round, the line feed that ends the data.
    if not (borders[array[quotes[::2] - 1]].all() and borders[array[quotes[1::2] + 1]].all()):
        return None
    closing = np.flatnonzero(np.searchsorted(quotes, feeds) % 2 == 0)
    if not len(closing) or (dialect.separator == "\t" and len(closing) < len(feeds)):
        return None
    ends = feeds[closing] + 1
    lines = line + np.concatenate([[0], closing[:-1] + 1])
    return Block(data[: ends[-1]], ends, lines), line + int(closing[-1]) + 1
