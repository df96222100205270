"""Cut delimited text into records: in bulk where its quotes are regular, else one field at a time."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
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

    @cached_property
    def patterns(self) -> "_Patterns":
        return _Patterns(self)


class _Patterns:
    def __init__(self, dialect: CsvDialect) -> None:
        quote, spaced = dialect.quote, dialect.separator == " "
        separator = " \t" if spaced else re.escape(dialect.separator)
        pad = "[ \t]*+" if dialect.separator != "\t" else " *+"
        end = f"(?:{pad}(?=\n)|[ \t]++)" if spaced else f"{pad}(?:(?=\n)|{separator})"
        end = f"(?P<end>{end})"
        inside = f"[^{quote}]*+(?:{quote}{quote}[^{quote}]*+)*"
        self.quoted = re.compile(f"{pad}{quote}({inside}){quote}{end}")
        self.backslashed = re.compile(rf"{pad}{quote}((?:[^{quote}\\\n]++|\\.)*){quote}{end}")
        self.unclosed = re.compile(rf"{pad}{quote}{inside}\Z")
        self.bare = re.compile(f"{pad if spaced else ''}([^{separator}\n]*+){end}")


def split_records(text: str, dialect: CsvDialect, line: int, final: bool) -> tuple[list[Record], str]:
    """The records of `text`, which ends in a line feed, and the rest that awaits its closing quote."""
    records: list[Record] = []
    start = 0
    while start < len(text):
        end = text.index("\n", start)
        first_line = text[start:end]
        cells: list[str] | None = dialect.split(first_line)
        if dialect.quote and dialect.quote in first_line:
            found = _quoted_record(text, start, dialect)
            if found is None and not final:
                break
            if found is None:
                cells = cells if dialect.separator == "\t" else None
            elif not _swallows_rows(text[start : found[1]], dialect):
                cells, end = found
        records.append((line, cells))
        line += text.count("\n", start, end) + 1
        start = end + 1
    return records, text[start:]


def _quoted_record(text: str, position: int, dialect: CsvDialect) -> tuple[list[str], int] | None:
    """The cells from `position` and where they end. A quote that does not wrap a whole cell is text."""
    patterns, quote, cells = dialect.patterns, dialect.quote, list[str]()
    while len(cells) <= limits.COLUMNS:
        if match := patterns.quoted.match(text, position):
            cells.append(match[1].replace(quote * 2, quote))
        elif match := patterns.backslashed.match(text, position):
            cells.append(re.sub(rf"\\([\\{quote}])", r"\1", match[1]))
        elif patterns.unclosed.match(text, position):
            return None
        else:
            match = patterns.bare.match(text, position)
            assert match is not None
            cells.append(match[1])
        position = match.end()
        more = dialect.separator != " " and match["end"].endswith(dialect.separator)
        if text[position] == "\n" and not more:
            break
    return cells, text.index("\n", position)


def _swallows_rows(record: str, dialect: CsvDialect) -> bool:
    """Whether two stray quotes in tab-separated text have joined lines that are each a whole row."""
    if dialect.separator != "\t" or dialect.width < 2 or "\n" not in record:
        return False
    return all(line.count("\t") == dialect.width - 1 for line in record.split("\n") if line)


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

    def is_rectangle(self, dialect: CsvDialect) -> bool:
        """Whether there are as many separators as full rows would have. Empty lines are let through."""
        data = np.frombuffer(self.data, np.uint8)
        separators = data == ord(dialect.separator)
        if dialect.quote and dialect.quote.encode() in self.data:
            separators &= ~np.logical_xor.accumulate(data == ord(dialect.quote))
        rows = np.count_nonzero(np.diff(self.ends, prepend=0) > 1)
        return bool(np.count_nonzero(separators) == rows * (dialect.width - 1))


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
