"""Weka's ARFF, dense and sparse. The header declares each column's type."""

import itertools
import re
from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from naively.errors import DataError, quoted
from naively.io import limits
from naively.io.converters import Parsing
from naively.io.names import LAST, find_column, match_names
from naively.io.table import (
    Chunk,
    Fault,
    FileTable,
    RawCells,
    record_chunk,
    sparse_cells,
    text_cells,
    unique_names,
)

_QUOTED = r"""'(?:[^'\\]++|\\.)*+'|"(?:[^"\\]++|\\.)*+\""""
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(.+)", re.IGNORECASE)
_UP_TO_COMMENT = re.compile(rf"(?:{_QUOTED}|[^%\s]++|\s++(?!%)|(?<![\s,])%)*+")
_COMMA_CELL = re.compile(rf"\s*+(?:({_QUOTED})\s*+|([^,]*+))(,|$)")
_WORD = re.compile(rf"{_QUOTED}|[^\s,]+")
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r"}
# java.text.SimpleDateFormat's fields, by letter and then by the number of letters. The last code repeats.
_JAVA_FIELDS = {
    **{letter: ["%Y", "%y", "%Y"] for letter in "yY"},
    **{letter: ["%m", "%m", "%B"] for letter in "ML"},
    **{letter: ["%#z"] for letter in "XZ"},
    "S": ["%3f"],
    **{letter: [f"%{code}"] for letter, code in zip("dDEHkhKmsauz", "djAHHIIMSpuZ", strict=True)},
}


class _BadRowError(Exception):
    pass


class Arff(FileTable):
    format, title = "arff", "ARFF"

    @classmethod
    def recognises(cls, start: str, suffix: str) -> bool:
        return bool(re.match(r"(?i)(?:\s*+%.*+\n)*\s*@relation\b", start))

    def open(self) -> None:
        runs = self.text.lines()
        self._data_line, first = self._read_header(runs)
        self._begun = None if self.source.repeatable else itertools.chain([first], runs)
        self._columns = list(self.declared)
        self.names = list(self._columns)
        # A sparse row leaves out zeros, and a nominal's zero is its first value.
        self._zeros = [
            "0" if parsing.type == "number" else next(iter(parsing.categories), None)
            for parsing in self.declared.values()
        ]
        if first and first[0][1].startswith("{"):
            self._choose_sparse_label()

    def _read_header(self, runs: Iterator[list[tuple[int, str]]]) -> tuple[int, list[tuple[int, str]]]:
        """The line of @data, and the first rows after it."""
        attributes: list[tuple[int, str]] = []
        for run in runs:
            for index, (line, text) in enumerate(run):
                if text[:5].lower() == "@data":
                    self._declare(attributes)
                    later = (_rows(lines) for lines in itertools.chain([run[index + 1 :]], runs))
                    return line, next(filter(None, later), [])
                if text[:10].lower() == "@attribute":
                    attributes.append((line, _without_comment(text)))
                    limits.check_columns(len(attributes), self.source.name, limits.ARFF_ATTRIBUTES)
                elif attributes and text[0] != "%" and re.search("{[^}]*$", attributes[-1][1]):
                    attributes[-1] = (attributes[-1][0], f"{attributes[-1][1]} {_without_comment(text)}")
        raise DataError(f"{self.source.name} has no @data line.\nExport it again, or check --format.")

    def _declare(self, attributes: list[tuple[int, str]]) -> None:
        names, parsings = [], []
        for line, text in attributes:
            match = _ATTRIBUTE.fullmatch(text)
            if match is None or (parsing := _declared_type(match[2])) is None:
                raise DataError(
                    f"{self.where(line)}: {quoted(text)} does not declare a numeric, nominal, string or date "
                    "attribute.\nFix the line; relational attributes must be flattened first."
                )
            names.append(_unquoted(match[1]))
            parsings.append(parsing)
        if not names:
            raise DataError(
                f"{self.source.name} has no @attribute lines.\nExport it again, or check --format."
            )
        self.declared = dict(zip(unique_names(names), parsings, strict=True))
        if any("%Z" in (parsing.date_format or "") for parsing in parsings):
            self.notes.append("times as on the clock, since a zone's name such as CST can mean several")

    def _choose_sparse_label(self) -> None:
        """Rows stay sparse if all but the label are numbers. Others are filled in, a few at a time."""
        expected, asked = self.hints.expected, self.hints.target
        if expected is not None and expected.target is not None and asked in (None, LAST):
            asked = match_names([expected.target], self.names).get(expected.target, LAST)
        label = find_column(LAST if asked is None else asked, self.names, self)
        others = [name for name in self.names if name != label]
        if expected is not None and others != [column.name for column in expected.columns]:
            return
        if all(_is_numeric(self.declared[name]) for name in others):
            self.sparse_label, self.names = label, others

    def chunks(self) -> Iterator[Chunk]:
        runs, self._begun = self._begun or self.text.lines(self._data_line), None
        for run in map(_rows, runs):
            step = max(1, len(run) if self.sparse_label else limits.CHUNK_CELLS // len(self.names))
            for start in range(0, len(run), step):
                part = run[start : start + step]
                size = sum(len(text) for _, text in part)
                if self.sparse_label is None:
                    yield record_chunk(part, max(size, 4 * len(part) * len(self.names)), self._parse_dense)
                else:
                    yield record_chunk(part, size, self._parse_sparse)

    def no_cells(self) -> RawCells:
        return self._parse_dense([]) if self.sparse_label is None else self._parse_sparse([])

    def _parse_dense(self, records: Sequence[tuple[int, str]]) -> RawCells:
        rows, faults = [], []
        for line, text in records:
            try:
                if text[0] == "{":
                    entries = self._entries(text)
                    rows.append((line, [entries.get(i, zero) for i, zero in enumerate(self._zeros)]))
                else:
                    rows.append((line, self._cells(text)))
            except _BadRowError as error:
                faults.append(Fault(line, str(error)))
        return text_cells(self.names, rows, faults)

    def _parse_sparse(self, records: Sequence[tuple[int, str]]) -> RawCells:
        position = self._columns.index(str(self.sparse_label))
        lines, labels, faults = list[int](), list[str | None](), list[Fault]()
        rows, columns, values = list[int](), list[int](), list[float]()
        for line, text in records:
            try:
                entries = self._entries(text)
                label = entries.pop(position, self._zeros[position])
                values += [self._number(index, value) for index, value in entries.items()]
            except _BadRowError as error:
                faults.append(Fault(line, str(error)))
                continue
            rows += [len(lines)] * len(entries)
            columns += [index - (index > position) for index in entries]
            lines.append(line)
            labels.append(label)
        found = (np.array(rows, np.int64), np.array(columns, np.int64), np.array(values, np.float64))
        series = pl.Series(self.sparse_label, labels, pl.String)
        return sparse_cells(series, np.array(lines, np.int64), found, len(self.names), faults)

    def _number(self, index: int, value: str | None) -> float:
        try:
            return np.nan if value is None else float(value)
        except ValueError:
            raise _BadRowError(
                f"{quoted(value)} in column {quoted(self._columns[index])} is not a number."
            ) from None

    def _cells(self, text: str) -> list[str | None]:
        width = len(self._columns)
        cells = _comma_cells(text)
        if len(cells) == width + 1 and re.fullmatch(r"(\{1(\.0*)?\})?", cells[-1]):
            cells.pop()
        # Weka also takes tabs and spaces between values.
        if len(cells) != width and len(words := _WORD.findall(text)) == width:
            cells = words
        if len(cells) == width + 1 and cells[-1].startswith("{"):
            raise _BadRowError(
                f"the row has the weight {quoted(cells[-1])}, and weights in ARFF are not read."
            )
        if len(cells) != width:
            raise _BadRowError(f"the row has {len(cells)} values where the header declares {width}.")
        return [_value(cell) for cell in cells]

    def _entries(self, text: str) -> dict[int, str | None]:
        if text[0] != "{":
            return dict(enumerate(self._cells(text)))
        words = _WORD.findall(text[1:-1])
        indices = [int(word) if word.isdecimal() and len(word) < 10 else -1 for word in words[::2]]
        if text[-1] != "}" or len(words) % 2 or min(indices, default=0) < 0:
            raise _BadRowError("the row is not a list like {0 1.5, 3 yes}.")
        if max(indices, default=0) >= len(self._columns) or len(set(indices)) < len(indices):
            raise _BadRowError(f"an index is repeated, or is not below {len(self._columns)}.")
        return dict(zip(indices, map(_value, words[1::2]), strict=True))


def _rows(lines: list[tuple[int, str]]) -> list[tuple[int, str]]:
    return [(line, _without_comment(text)) for line, text in lines if text[0] != "%"]


def _without_comment(text: str) -> str:
    match = _UP_TO_COMMENT.match(text) if "%" in text else None
    return text if match is None else match[0]


def _comma_cells(text: str) -> list[str]:
    if "'" not in text and '"' not in text:
        return [cell.strip() for cell in text.split(",")]
    cells = []
    for match in _COMMA_CELL.finditer(text):
        cells.append(match[1] or match[2].strip())
        if not match[3]:
            break
    return cells


def _value(cell: str) -> str | None:
    return None if cell == "?" else _unquoted(cell)


def _unquoted(cell: str) -> str:
    if len(cell) < 2 or cell[0] not in "'\"" or cell[-1] != cell[0]:
        return cell
    return re.sub(r"\\(.)", lambda escape: _ESCAPES.get(escape[1], escape[1]), cell[1:-1])


def _declared_type(text: str) -> Parsing | None:
    if text.startswith("{") and "}" in text:
        inside = text[1 : text.rindex("}")]
        cells = _comma_cells(inside) if "," in inside else _WORD.findall(inside)
        values = (_unquoted(cell).strip() for cell in cells)
        return Parsing("nominal", categories=tuple(dict.fromkeys(filter(None, values))))
    word = re.split(r"[\s\[(]", text.lower(), maxsplit=1)[0]
    if word == "date":
        return Parsing("datetime", date_format=_strftime(_unquoted(text[4:].strip())) or None)
    if word in ("numeric", "real", "integer"):
        return Parsing("number", decimal=".")
    return Parsing("string") if word == "string" else None


def _strftime(pattern: str) -> str:
    """A pattern of Java's SimpleDateFormat as one of strftime. Quotes hold plain text, and '' is a quote."""

    def translated(part: re.Match[str]) -> str:
        if letter := part["letter"]:
            if letter not in _JAVA_FIELDS:
                raise DataError(
                    f"The field {quoted(part[0])} of the ARFF date pattern {quoted(pattern)} is not read.\n"
                    "Export the dates as yyyy-MM-dd HH:mm:ss."
                )
            return _JAVA_FIELDS[letter][: len(part[0])][-1]
        return (part["quoted"] or part[0]).replace("''", "'").replace("%", "%%")

    codes = re.sub(r"''|'(?P<quoted>(?:[^']|'')+)'|(?P<letter>[A-Za-z])(?P=letter)*|%", translated, pattern)
    # Without AM or PM, whoever wrote "hh" meant the hour of the day.
    return (codes if "%p" in codes else codes.replace("%I", "%H")).replace(".%3f", "%.f")


def _is_numeric(parsing: Parsing) -> bool:
    return parsing.type == "number" or tuple(parsing.categories) == ("0", "1")
