"""Choose among the file formats by a file's content."""

import re
from collections.abc import Sequence
from dataclasses import replace

from naively.errors import DataError
from naively.io.charsets import DecodedText
from naively.io.formats.columnar import Parquet, parquet_files
from naively.io.formats.delimited import Delimited
from naively.io.formats.folder import Folder
from naively.io.inputs import Input
from naively.io.table import FileTable, Hints, format_named, known_formats

# Formats that are not read, by a pattern of their first bytes.
_FOREIGN = {
    rb"<stata_dta>|[\x66-\x73][\x01\x02]\x01\0": "a Stata file",
    rb"\$FL[23]@|\x5b\xc6\xd3\xf2|.{36}ENCRYPTEDSAV|.{40}(ASCII|EBCDIC) SPSS PORT FILE": "an SPSS file",
    rb"\0{12}\xc2\xea\x81|HEADER RECORD\*{7}LIB|\*\*COMPRESSED\*\* ": "a SAS file",
    rb"RD[AXB][23]\n|X\n\0\0\0[\x02\x03]": "an R data file",
    rb"MATLAB [0-9.]+ MAT-file": "a MATLAB file",
    rb"SQLite format 3\0": "an SQLite database",
    rb".{8}DUCK.\0\0\0": "a DuckDB database",
    rb"Obj\x01": "an Avro file",
    rb"ORC[\0-\x08\x11]": "an ORC file",
    rb"\x80[\x04\x05]\x95": "a Python pickle",
    rb"%PDF-": "a PDF document",
    rb"\x93NUMPY": "a NumPy array",
    rb"\x89HDF": "an HDF5 file",
    rb".{257}ustar(\0| {2})": "a tar archive",
    rb"version https://git-lfs": "a Git LFS pointer to a file that was not fetched",
}
_START_BYTES = 1 << 17


def open_tables(inputs: Sequence[Input], hints: Hints) -> list[FileTable]:
    """Open each file in its own format. The first file's names help to find the header of the others."""
    tables = [_open(inputs[0], hints)]
    if tables[0].header and not hints.names:
        hints = replace(hints, names=tables[0].names)
    tables += [_open(source, hints) for source in inputs[1:]]
    tables[0].align(tables)
    return tables


def _open(source: Input, hints: Hints) -> FileTable:
    named = format_named(hints.options.format)
    table = _folder_table(source, hints) if source.is_folder else _file_table(source, hints, named)
    table.open()
    return table


def _folder_table(source: Input, hints: Hints) -> FileTable:
    return Parquet(source, hints) if any(parquet_files(source)) else Folder(source, hints)


def _file_table(source: Input, hints: Hints, named: type[FileTable] | None) -> FileTable:
    start, notes = source.peek(512), list[str]()
    if not start:
        raise DataError(f"{source.name} is empty.\nCheck the export that made it.")
    reader = named or _binary_reader(source, start)
    if reader is not None and reader.magic:
        return reader(source, hints)
    text = DecodedText(source, hints.options.encoding, notes)
    table = (reader or _text_reader(source, text.start(_START_BYTES)))(source, hints, notes)
    table.text = text
    if table.title and not named:
        notes.append(f"{table.title} (--format)")
    return table


def _binary_reader(source: Input, start: bytes) -> type[FileTable] | None:
    for reader in known_formats().values():
        if start.startswith(reader.magic):
            return reader
    for pattern, what in _FOREIGN.items():
        if re.match(pattern, start, re.DOTALL):
            raise _foreign(source, what)
    return None


def _text_reader(source: Input, start: str) -> type[FileTable]:
    if len(re.findall("[\1-\7\16-\31]", start[:4096])) > len(start[:4096]) / 30 + 1 or not start.strip("\0"):
        raise _foreign(source, "not text, nor in a format that can be read")
    for reader in known_formats().values():
        if reader.recognises(start, source.suffix):
            return reader
    if re.match(r"(?i)\s*<(?:!doctype|html|\?xml)", start):
        raise _foreign(source, "a web page or XML document, not a table")
    return Delimited


def _foreign(source: Input, what: str) -> DataError:
    return DataError(
        f"{source.name} is {what}.\nSave the table as CSV, xlsx or Parquet, or name its --format."
    )
