"""One sheet of an Excel workbook (xlsx or xls), read by python-calamine as a grid of text."""

import datetime
import itertools
import os
import posixpath
import re
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from typing import Any
from xml.etree import ElementTree

import python_calamine as calamine

from naively.data.keys import listed
from naively.errors import DataError, quoted
from naively.io import limits
from naively.io.header import ROWS_TO_JUDGE, read_heading
from naively.io.inputs import damaged
from naively.io.names import match_names
from naively.io.table import Chunk, FileTable, record_chunk

_ZIP, _OLE = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_DAY = datetime.timedelta(days=1)


class Excel(FileTable):
    format, magic = "xlsx", (_ZIP, _OLE)

    def open(self) -> None:
        self.unit, path = "row", self.source.seekable_path()
        with self.source.explained():
            zipped = self.source.peek(4) != _OLE
            archive = self.source.cleanup.enter_context(zipfile.ZipFile(path)) if zipped else None
            self._xlsx = _XlsxParts(archive, self.source.name, os.path.getsize(path))
            self._workbook = self._load_workbook(path)
            self._choose_sheet()
        if not self._xlsx.sheets:
            self.notes.append("numbers without the leading zeros of their format (save as xlsx)")
        first = [cells for _, cells in itertools.islice(self._rows(filled=True), ROWS_TO_JUDGE)]
        width = max(map(len, first), default=0)
        self._heading = read_heading(self, [_padded(cells, width) for cells in first])
        above = list(itertools.islice(self._rows(filled=True), self._heading.start + (not self.header)))
        self._first_row = above[-1][0] + self.header

    def _load_workbook(self, path: str) -> calamine.CalamineWorkbook:
        # Given a path, calamine would go by its suffix and not by the content.
        with open(path, "rb") as file:
            try:
                return self.source.cleanup.enter_context(calamine.CalamineWorkbook.from_filelike(file))
            except calamine.CalamineError as error:
                if self._xlsx.sheets:
                    raise damaged(self.source.name, error) from error
                raise DataError(
                    f"{self.source.name} is an old or password-protected Excel workbook, or another Office "
                    "document, that cannot be opened.\nSave it as xlsx or CSV, without a password."
                ) from error

    def _choose_sheet(self) -> None:
        asked, sheets = self.hints.options.sheet, self._workbook.sheet_names
        if asked is None:
            shown = [
                sheet.name
                for sheet in self._workbook.sheets_metadata
                if sheet.visible == calamine.SheetVisibleEnum.Visible
            ] or sheets
            for name in shown:
                self._load_sheet(name)
                if self._holds_table():
                    break
            else:
                self._load_sheet(shown[0])
            if len(sheets) > 1:
                self.notes.append(f"sheet {quoted(self._sheet.name)} of {len(sheets)} (--sheet)")
        elif isinstance(asked, str) and (found := match_names([asked], sheets)):
            self._load_sheet(found[asked])
        elif str(asked).isdecimal() and 1 <= int(asked) <= len(sheets):
            self._load_sheet(sheets[int(asked) - 1])
        else:
            raise DataError(
                f"{self.source.name} has no sheet {quoted(asked)}.\nIts sheets are {listed(sheets, 12)}."
            )

    def _load_sheet(self, name: str) -> None:
        self._digits = self._xlsx.scan(name)
        self._sheet = self._workbook.get_sheet_by_name(name)

    def _holds_table(self) -> bool:
        """A cover sheet has at most a line of text in a row."""
        rows = itertools.islice(self._rows(filled=True), 50)
        return sum(sum(map(bool, cells)) > 1 for _, cells in rows) > 1

    def _rows(self, filled: bool = False) -> Iterator[tuple[int, list[str]]]:
        """Each row's number, and its cells from column A to its last value. `filled` leaves out blank rows."""
        if self._sheet.start is None:
            return
        skip, indent = self.hints.options.skip_rows or 0, [""] * self._sheet.start[1]
        for number, values in enumerate(itertools.islice(self._sheet.iter_rows(), skip, None), skip + 1):
            cells = indent + [value if type(value) is str else _text(value) for value in values]
            for column, digits in self._digits.get(number, ()):
                if column < len(cells) and cells[column].removeprefix("-").isdecimal():
                    cells[column] = cells[column].zfill(digits)
            while cells and not cells[-1]:
                cells.pop()
            if not filled or any(map(str.strip, cells)):
                yield number, cells

    def chunks(self) -> Iterator[Chunk]:
        run, size, width = list[tuple[int, list[str] | None]](), 0, len(self.names)
        for number, cells in self._rows():
            if number >= self._first_row:
                run.append((number, _padded(cells, width)))
                size += sum(map(len, cells)) + 8 * max(width, len(cells))
            if size > 4 * limits.MEGABYTE:
                yield record_chunk(run, size, partial(self._heading.fit, self))
                run, size = [], 0
        self.source.position = self.source.size or 0
        yield record_chunk(run, size, partial(self._heading.fit, self))


def _padded(cells: list[str], width: int) -> list[str]:
    return cells + [""] * (width - len(cells))


def _text(value: Any) -> str:
    """A value as a CSV export has it: times to the second, and a duration as its number of days."""
    if isinstance(value, datetime.timedelta):
        value = value / _DAY
    if isinstance(value, float):
        return str(int(value)) if value.is_integer() and abs(value) < 1e16 else repr(value)
    if isinstance(value, datetime.time):
        return _to_second(datetime.datetime.combine(datetime.date.min, value)).time().isoformat()
    if isinstance(value, datetime.datetime):
        return str(_to_second(value)).removesuffix(" 00:00:00")
    return str(value).upper()


def _to_second(moment: datetime.datetime) -> datetime.datetime:
    half = datetime.timedelta(seconds=0.5)
    return (min(moment, datetime.datetime.max - half) + half).replace(microsecond=0)


class _XlsxParts:
    """What calamine does not tell of an xlsx file: how large it unpacks, and which cells have leading zeros.

    For an xls file, which is no archive, `sheets` is empty.
    """

    def __init__(self, archive: zipfile.ZipFile | None, name: str, size: int) -> None:
        self._archive, self._name, self._size = archive, name, size
        for part in archive.infolist() if archive else ():
            limits.check_workbook_part(part.filename, part.file_size, part.compress_size, name)
        paths = {
            link.get("Id"): posixpath.normpath(posixpath.join("/xl", link.get("Target", "")))[1:]
            for link in self._xml("xl/_rels/workbook.xml.rels")
        }
        self.sheets = {
            sheet.get("name"): paths[link]
            for sheet in self._xml("xl/workbook.xml").iterfind("{*}sheets/{*}sheet")
            for key, link in sheet.items()
            if key.endswith("}id")
        }
        strings = re.split(rb"<(?:\w+:)?si\b", self._read("xl/sharedStrings.xml"))[1:]
        self._long_strings = {
            b"%d" % index: len(text) for index, text in enumerate(strings) if len(text) > 256
        }
        # Calamine would read ods and xlsb too, but a tiny one can make it fill gigabytes.
        if archive and not self.sheets:
            raise DataError(f"{name} is a document, but not an xlsx workbook.\nSave it as xlsx or CSV.")
        styles = self._xml("xl/styles.xml")
        # Quoted text, colours and escaped characters are no part of the number.
        codes = {
            style.get("numFmtId"): re.sub(r'"[^"]*"|\[[^\]]*\]|[\\_*].', "", style.get("formatCode", ""))
            for style in styles.iterfind("{*}numFmts/*")
        }
        self._digits_of_style = {
            b"%d" % index: len(code)
            for index, style in enumerate(styles.iterfind("{*}cellXfs/*"))
            if re.fullmatch("00+", code := codes.get(style.get("numFmtId"), ""))
        }

    def _read(self, path: str) -> bytes:
        return self._archive.read(path) if self._archive and path in self._archive.NameToInfo else b""

    def _xml(self, path: str) -> ElementTree.Element:
        return ElementTree.fromstring(self._read(path) or "<absent/>")

    def scan(self, sheet: str) -> dict[int, list[tuple[int, int]]]:
        """Check the sheet's size. For each row number, return the column and digits of its padded cells."""
        digits, letters, rows, count, text_bytes = defaultdict(list), {b"A"}, {1}, 0, 0
        for block in self._blocks(sheet):
            if found := _PLACE.findall(block):
                columns, numbers = zip(*found, strict=True)
                letters.update(columns)
                rows.add(max(map(int, set(numbers))))
                count += len(found)
            if self._long_strings:
                text_bytes += sum(self._long_strings.get(index, 0) for index in _SHARED.findall(block))
            for cell in _CELL.findall(block) if self._digits_of_style else ():
                style, place = _STYLE.search(cell), _PLACE.match(cell)
                if style and place and style[1] in self._digits_of_style and not _NOT_NUMBER.search(cell):
                    digits[int(place[2])].append((_column(place[1]), self._digits_of_style[style[1]]))
        where = f"{self._name}, sheet {quoted(sheet)}"
        limits.check_sheet_area(max(rows), max(map(_column, letters)) + 1, count, where)
        limits.check_expansion(text_bytes, count, self._size, where)
        return digits

    def _blocks(self, sheet: str) -> Iterator[bytes]:
        """The sheet's XML, cut between tags."""
        if self._archive is None or sheet not in self.sheets:
            return
        with self._archive.open(self.sheets[sheet]) as file:
            rest = b""
            while data := file.read(4 * limits.MEGABYTE):
                block, bracket, rest = (rest + data).rpartition(b"<")
                rest = bracket + rest
                if re.search(rb"<!DOCTYPE", block):
                    raise ValueError("its XML is not what a spreadsheet writes")
                yield block


# The opening tag of a cell with a value, and its attributes. An XML parser would take ten times as long.
_CELL = re.compile(rb"<(?:\w+:)?c\s[^<>]*+(?<!/)>")
_PLACE = re.compile(rb"""<(?:\w+:)?c(?=\s)[^<>]*?\sr=["']([A-Za-z]+)([0-9]+)[^<>]*+(?<!/)>""")
_STYLE = re.compile(rb"""\ss=["']([0-9]+)""")
_SHARED = re.compile(rb"""\st=["']s["'][^<>]*+>\s*<(?:\w+:)?v>([0-9]+)""")
_NOT_NUMBER = re.compile(rb"""\st=["'][^n]""")


def _column(letters: bytes) -> int:
    """0 for A, 26 for AA."""
    number = 0
    for letter in letters[:8].upper():
        number = 26 * number + letter - ord("A") + 1
    return number - 1
