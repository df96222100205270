"""Tell a file's format from its content, and from its name where the content leaves a doubt."""

import re
from collections.abc import Sequence
from dataclasses import replace

from naively.errors import DataError
from naively.io.charsets import DecodedText
from naively.io.inputs import Input
from naively.io.table import FileTable, Hints

_MAGIC = {b"PAR1\x15": "parquet", b"ARROW1\0": "arrow", b"\xff\xff\xff\xff": "arrow", b"PK\x03\x04": "xlsx"}
_FOREIGN = {
    b"\xd0\xcf\x11\xe0": "an old or password-protected Excel workbook",
    b"SQLite format 3\0": "an SQLite database",
    b"%PDF-": "a PDF document",
    b"\x93NUMPY": "a NumPy array",
    b"\x89HDF": "an HDF5 file",
    b"version https://git-lfs": "a Git LFS pointer to a file that was not fetched",
}
_NAMES = {"json": "JSON", "arff": "ARFF", "svmlight": "svmlight"}
_PATTERNS = {
    "arff": r"(?i)(?:\s*+%.*+\n)*\s*@relation\b",
    "json": r'\s*(?:\[\s*)?\{\s*["}]|\s*\[\s*(?:\[|\]\s*$)',
    "markup": r"(?i)\s*<(?:!doctype|html|\?xml)",
}
_SVMLIGHT_LINE = r"(?:[^\s:;]+)?(?:\s+qid:\S+)?((?:(?:^|\s++)[0-9]++:[-+.0-9a-zA-Z]++)*)"
_START_BYTES = 1 << 17


def open_tables(inputs: Sequence[Input], hints: Hints) -> list[FileTable]:
    tables = [_open(inputs[0], hints)]
    if tables[0].header and not hints.names:
        hints = replace(hints, names=tables[0].names)
    tables += [_open(source, hints) for source in inputs[1:]]
    if tables[0].first_index is not None:
        from naively.io.formats.svmlight import share_columns

        share_columns(tables)
    return tables


def _open(source: Input, hints: Hints) -> FileTable:
    if source.is_folder:
        from naively.io.formats.folder import Folder

        return Folder(source, hints).open()
    start, notes = source.peek(64), list[str]()
    if not start:
        raise DataError(f"{source.name} is empty.\nCheck the export that made it.")
    kind = hints.options.format or _binary_format(source, start)
    if kind in ("parquet", "arrow"):
        from naively.io.formats.columnar import Columnar

        return Columnar(source, hints).open(parquet=kind == "parquet")
    if kind == "xlsx":
        from naively.io.formats.excel import Excel

        return Excel(source, hints).open()
    text = DecodedText(source, hints.options.encoding, notes)
    kind = kind or _text_format(text)
    if kind != "csv" and hints.options.format is None:
        notes.append(f"{_NAMES[kind]} (--format)")
    if kind == "json":
        from naively.io.formats.json_rows import JsonRows

        return JsonRows(source, hints, notes).open(text)
    if kind == "arff":
        from naively.io.formats.arff import Arff

        return Arff(source, hints, notes).open(text)
    if kind == "svmlight":
        from naively.io.formats.svmlight import Svmlight

        return Svmlight(source, hints, notes).open(text)
    from naively.io.formats.delimited import Delimited

    return Delimited(source, hints, notes).open(text)


def _binary_format(source: Input, start: bytes) -> str | None:
    for magic, what in _FOREIGN.items():
        if start.startswith(magic):
            raise _foreign(source, what)
    return next((kind for magic, kind in _MAGIC.items() if start.startswith(magic)), None)


def _text_format(text: DecodedText) -> str:
    source = text.source
    start = text.start(_START_BYTES)
    if start[257:262] == "ustar":
        raise _foreign(source, "a tar archive")
    if len(re.findall("[\1-\7\16-\31]", start[:4096])) > len(start[:4096]) / 30 + 1 or not start.strip("\0"):
        raise _foreign(source, "not text, nor in a format that can be read")
    kind = next((kind for kind, pattern in _PATTERNS.items() if re.match(pattern, start)), None)
    if kind == "markup":
        raise _foreign(source, "a web page or XML document, not a table")
    if kind is None and source.suffix in (".json", ".jsonl", ".ndjson") and start.lstrip()[:1] in "[{":
        return "json"
    return kind or ("svmlight" if _is_svmlight(start) else "csv")


def _is_svmlight(start: str) -> bool:
    """Whether the first lines are all a label and index:value pairs. Times of day must not pass for those."""
    lines = start.split("\n", 50)[:50]
    if len(start) > _START_BYTES / 2 and len(lines) < 50:
        lines[-1] = lines[-1].rpartition(" ")[0]
    lines = [line for line in (line.partition("#")[0].strip() for line in lines) if line]
    matches = [re.fullmatch(_SVMLIGHT_LINE, line) for line in lines]
    pairs = [match[1].split() for match in matches if match]
    if len(pairs) < max(1, 0.9 * len(lines)) or not any(pairs):
        return False
    return not all(len(row) == 1 and re.fullmatch("[0-2]?[0-9]:[0-5][0-9]", row[0]) for row in pairs if row)


def _foreign(source: Input, what: str) -> DataError:
    return DataError(
        f"{source.name} is {what}.\nSave the table as CSV, xlsx or Parquet, or name its --format."
    )
