"""JSON Lines and JSON arrays. Values are kept as they were written, and typed like those of any text file."""

import itertools
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from naively.errors import DataError, quoted
from naively.io import limits
from naively.io.header import ROWS_TO_JUDGE, read_heading
from naively.io.table import Chunk, Fault, FileTable, RawCells, frame_of, line_numbers, record_chunk

_DECODER = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=str, strict=False)
# Comment lines and Markdown fences are no JSON, but people leave them around records.
_COMMENTS = ("#", "//", "```")
_BLANK = rf"(?:\s|(?:{'|'.join(_COMMENTS)}).*\n)*+"
_GAP = re.compile(rf"{_BLANK}(?:,{_BLANK})*+")
_JSON_START = re.compile(_BLANK + r'(?:(?:\[\s*)?\{\s*["}]|\[\s*(?:\[|\]\s*$))')
_ARRAY_OF_ROWS = re.compile(_BLANK + r"\[\s*[\[{\]]")
_SURROGATE = re.compile("[\ud800-\udfff]")
_TOO_DEEP = f"the record is nested more than {limits.JSON_DEPTH} levels deep."

# A line number and the value that starts there, or a Fault.
Run = list[tuple[int, Any]]


class JsonRows(FileTable):
    format, title, aliases = "json", "JSON", ("jsonl",)

    @classmethod
    def recognises(cls, start: str, suffix: str) -> bool:
        named = suffix in (".json", ".jsonl", ".ndjson") and start.lstrip()[:1] in "[{"
        return named or bool(_JSON_START.match(start))

    def open(self) -> None:
        self._in_array = bool(_ARRAY_OF_ROWS.match(self.text.start(1 << 16)))
        runs = self._runs()
        first = next((run for run in runs if run[0]), ([], 0))
        rows = [value for _, value in first[0] if not isinstance(value, Fault)]
        records = [row for row in rows[:ROWS_TO_JUDGE] if isinstance(row, dict)]
        self.lists = {
            key for row in records for key, cell in row.items() if isinstance(cell, list) and cell[1:]
        }
        self._heading = None
        if rows and isinstance(rows[0], list):
            grid = [_texts(value) if isinstance(value, list) else [] for _, value in first[0][:ROWS_TO_JUDGE]]
            self._heading = read_heading(self, grid)
        self._begun = None if self.source.repeatable else itertools.chain([first], runs)
        if self._heading is None:
            # A key may first appear on the last line, so a file is searched to its end.
            self._name_columns(itertools.chain([first], runs if self.source.repeatable else ()))

    def _name_columns(self, runs: Iterable[tuple[Run, int]]) -> None:
        names: dict[str, None] = {}
        filled: set[str] = set()
        fault, records, keys = None, 0, 0
        for run, _ in runs:
            for line, value in run:
                row = _flat_row(line, value)
                if isinstance(row, Fault):
                    fault = fault or row
                    continue
                records, keys = records + 1, keys + len(row)
                if not row.keys() <= filled:
                    names |= dict.fromkeys(row)
                    filled.update(name for name, cell in row.items() if cell is not None)
                    limits.check_columns(len(names), self.source.name)
            limits.check_json_keys(len(names.keys() - self.hints.names), records, keys, self.source.name)
        if fault and not names:
            raise DataError(f"{self.where(fault.line)}: {fault.problem}\n{fault.remedy}, or check --format.")
        if not names:
            raise DataError(f"{self.source.name} has no records.\nCheck the export that made it.")
        # A null where other records have an object is not a column of its own.
        parents = {name[: dot.start()] for name in names for dot in re.finditer(r"\.", name)}
        self.names = [name for name in names if name not in parents or name in filled]

    def chunks(self) -> Iterator[Chunk]:
        runs, self._begun = self._begun or self._runs(), None
        skip = self._heading.start if self._heading else 0
        for run, size in runs:
            run, skip = run[skip:], max(0, skip - len(run))
            step = max(1, limits.CHUNK_CELLS // len(self.names))
            for start in range(0, len(run), step):
                part = run[start : start + step]
                yield record_chunk(part, max(size // len(run), 4 * len(self.names)) * len(part), self._parse)

    def _parse(self, records: Sequence[tuple[int, Any]]) -> RawCells:
        if self._heading is not None:
            return self._parse_lists(records)
        rows, faults, known = [], [], set(self.names)
        for line, value in records:
            row = _flat_row(line, value, self.tag_column)
            if isinstance(row, Fault):
                faults.append(row)
                continue
            if not self.source.repeatable and (late := (row.keys() - known) & set(self.hints.names)):
                raise DataError(
                    f"{self.where(line)}: the key {quoted(min(late))} is not in the first records.\n"
                    "Read from a file rather than a pipe, or write the key in every record."
                )
            rows.append((line, row))
        columns: dict[str, list[str | None]] = {name: [None] * len(rows) for name in self.names}
        for place, (_, row) in enumerate(rows):
            for name, cell in row.items():
                if name in columns:
                    columns[name][place] = cell
        series = [pl.Series(name, cells, pl.String) for name, cells in columns.items()]
        return RawCells(frame_of(series, len(rows)), line_numbers(rows), faults=faults)

    def _parse_lists(self, records: Sequence[tuple[int, Any]]) -> RawCells:
        assert self._heading is not None
        tags = self.names.index(self.tag_column) if self.tag_column in self.names else -1
        cells = self._heading.fit(
            self, [(line, _texts(row, tags)) for line, row in records if isinstance(row, list)]
        )
        others = [
            row if isinstance(row, Fault) else Fault(line, "the record is not a list like those before it.")
            for line, row in records
            if not isinstance(row, list)
        ]
        return replace(cells, faults=[*cells.faults, *others])

    def _runs(self) -> Iterator[tuple[Run, int]]:
        """The records in runs, with each run's size. Records of one document are numbered, not lines."""
        scanner = _Scanner(self.source.name, self._in_array)
        runs = (run for run in scanner.runs(self.text.fragments()) if run[0])
        first = list(itertools.islice(runs, 2))
        alone = not self._in_array and [len(run) for run, _ in first] == [1]
        rows = _rows_within(first[0][0][0][1]) if alone else None
        self.unit = "record" if self._in_array or rows is not None else "line"
        yield from itertools.chain(first, runs) if rows is None else [(list(enumerate(rows, 1)), first[0][1])]


class _Scanner:
    """Finds one value after another in text that arrives in pieces."""

    def __init__(self, name: str, in_array: bool) -> None:
        self._name, self._in_array = name, in_array
        self._line, self._count = 1, 0
        self._inside = False

    def runs(self, pieces: Iterable[str]) -> Iterator[tuple[Run, int]]:
        rest = ""
        for piece in pieces:
            run, rest = self._scan(rest + piece, final=False)
            yield run, len(piece)
            if len(rest) > limits.RECORD_BYTES:
                raise limits.record_too_long(f"{self._name}, line {self._line:,}")
        yield self._scan(rest + "\n", final=True)[0], len(rest)
        if self._inside:
            raise DataError(f"{self._name} ends before its array is closed.\nDownload or export it again.")

    def _scan(self, text: str, final: bool) -> tuple[Run, str]:
        run: Run = []
        position = counted = 0
        while (position := _GAP.match(text, position).end()) < len(text):  # type: ignore[union-attr]
            self._line += text.count("\n", counted, position)
            counted = position
            if self._in_array and text[position] == "[]"[self._inside]:
                self._inside, position = not self._inside, position + 1
                continue
            try:
                value, position = _DECODER.raw_decode(text, position)
            except (json.JSONDecodeError, RecursionError) as error:
                if not final and _may_be_unfinished(error, text):
                    break
                value = self._fault(error, text, position)
                position = text.find("\n", position) + 1 or len(text)
            self._count += 1
            run.append((self._count if self._in_array else self._line, value))
        self._line += text.count("\n", counted, position)
        return run, text[position:]

    def _fault(self, error: json.JSONDecodeError | RecursionError, text: str, start: int) -> Fault:
        """A bad line of JSON Lines can be stepped over, but in a document nothing after it can be trusted."""
        if isinstance(error, RecursionError):
            problem, line = _TOO_DEEP, self._line
        else:
            problem = f"this is not valid JSON ({error.msg.removesuffix(' at').lower()})."
            line = self._line + text.count("\n", start, error.pos)
        if self._in_array or text[start : start + 2] in ("{\n", "[\n"):
            raise DataError(f"{self._name}, line {line:,}: {problem}\nFix the file, or check --format.")
        return Fault(self._line, problem)


def _may_be_unfinished(error: json.JSONDecodeError | RecursionError, text: str) -> bool:
    if isinstance(error, RecursionError):
        return False
    in_comment = text.startswith(_COMMENTS, error.pos) and text.find("\n", error.pos) < 0
    return in_comment or error.pos >= len(text) or error.msg.startswith("Unterminated string")


def _rows_within(document: Any) -> list[Any] | None:
    """The rows of a lone object that holds a table, as web services and pandas write one."""
    if not isinstance(document, dict) or not document:
        return None
    parts = list(document.values())
    if isinstance(document.get("columns"), list) and isinstance(document.get("data"), list):
        names = _texts(document["columns"])
        if all(isinstance(row, list) and len(row) == len(names) for row in document["data"]):
            return [dict(zip(names, row, strict=True)) for row in document["data"]]
    tables = [part for part in parts if isinstance(part, list) and part and isinstance(part[0], dict)]
    if len(tables) == 1:
        return tables[0]
    if all(isinstance(part, list) and len(part) == len(parts[0]) for part in parts):
        return [dict(zip(document, row, strict=True)) for row in zip(*parts, strict=True)]
    if all(isinstance(part, dict) for part in parts):
        if all(key.isdecimal() for key in document):
            return parts
        if all(key.isdecimal() for key in parts[0]) and all(part.keys() == parts[0].keys() for part in parts):
            return [{name: part[key] for name, part in document.items()} for key in parts[0]]
    return None


def _flat_row(line: int, value: Any, tags: str | None = None) -> dict[str, str | None] | Fault:
    if isinstance(value, Fault):
        return value
    if not isinstance(value, dict):
        return Fault(line, "the record is not a JSON object.")
    try:
        return _flattened(value, "", 1, tags)
    except RecursionError:
        return Fault(line, _TOO_DEEP)


def _flattened(record: dict[str, Any], prefix: str, depth: int, tags: str | None) -> dict[str, str | None]:
    """Objects within objects become columns named like "address.city"."""
    if depth > limits.JSON_DEPTH:
        raise RecursionError
    row: dict[str, str | None] = {}
    for key, value in record.items():
        name = prefix + (key if key.isascii() else _text(key))
        if type(value) is str and value.isascii():
            row[name] = value
        elif isinstance(value, dict):
            row |= _flattened(value, f"{name}.", depth + 1, tags)
        elif name == tags and isinstance(value, list):
            row[name] = _as_json(value)
        else:
            row[name] = None if value is None else _text(value, depth)
    return row


def _text(value: Any, depth: int = 1) -> str:
    """A list, such as of tags or tokens, becomes its items with spaces between them."""
    if depth > limits.JSON_DEPTH:
        raise RecursionError
    if isinstance(value, str):
        return _SURROGATE.sub("\ufffd", value)
    if isinstance(value, list | dict):
        items = value.values() if isinstance(value, dict) else value
        return " ".join(_text(item, depth + 1) for item in items)
    return "" if value is None else str(value).lower()


def _as_json(tags: list[Any]) -> str:
    return _text(json.dumps(tags, ensure_ascii=False))


def _texts(row: list[Any], tags: int = -1) -> list[str]:
    try:
        return [_as_json(x) if at == tags and isinstance(x, list) else _text(x) for at, x in enumerate(row)]
    except RecursionError:
        raise DataError(f"In a list of JSON rows, {_TOO_DEEP}\nFlatten it.") from None
