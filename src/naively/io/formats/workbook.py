"""The rows of an xlsx sheet as text, streamed from its XML within set limits."""

import datetime
import posixpath
import re
import zipfile
from collections.abc import Iterator
from typing import cast
from xml.etree.ElementTree import Element, XMLPullParser

from naively.errors import DataError
from naively.io import limits

_DATE_STYLES = {*range(14, 23), *range(27, 37), 45, 47, *range(50, 59)}
_LAST_DAY = 2_900_000
_MOST_COLUMNS = 16_384


class Workbook:
    def __init__(self, archive: zipfile.ZipFile, name: str) -> None:
        self._archive, self._name = archive, name
        if "xl/workbook.xml" not in archive.namelist():
            raise DataError(f"{name} is a document, but not an xlsx workbook.\nSave it as xlsx or CSV.")
        self._check_inflation()
        paths = {
            link.get("Id"): posixpath.normpath(posixpath.join("/xl", link.get("Target", "")))[1:]
            for link in self._elements("xl/_rels/workbook.xml.rels", "Relationship")
        }
        self.sheets: dict[str, str] = {}
        self.hidden: set[str] = set()
        self._epoch = datetime.datetime(1899, 12, 30)
        for element in self._elements("xl/workbook.xml", "sheet", "workbookPr"):
            if element.get("date1904") in ("1", "true"):
                self._epoch = datetime.datetime(1904, 1, 1)
            if link := next((value for key, value in element.items() if key.endswith("}id")), None):
                self.sheets[element.get("name", "")] = paths[link]
                self.hidden |= {element.get("name", "")} if "idden" in element.get("state", "") else set()
        self._strings = [_string(item) for item in self._elements("xl/sharedStrings.xml", "si")]
        self._styles = self._number_styles()

    def _check_inflation(self) -> None:
        """The sizes that an archive declares can be trusted, as zipfile yields no more than they say."""
        for part in self._archive.infolist():
            inflated = part.file_size > max(32 * limits.MEGABYTE, limits.XLSX_INFLATION * part.compress_size)
            if inflated or ("sharedStrings" in part.filename and part.file_size > limits.XLSX_STRING_BYTES):
                raise DataError(
                    f"{self._name} unpacks to {part.file_size // limits.MEGABYTE:,} MB, beyond the limit of "
                    f"{limits.XLSX_INFLATION} times its size and "
                    f"{limits.XLSX_STRING_BYTES // limits.MEGABYTE} MB of strings.\n"
                    "If it is sound, save the sheet as CSV."
                )

    def _elements(self, path: str, *tags: str) -> Iterator[Element]:
        """Each element with one of these tags. It is dropped from the tree once it has been yielded."""
        if path not in self._archive.NameToInfo:
            return
        parser: XMLPullParser[Element] = XMLPullParser(("start", "end"))
        open_elements, wanted, held, tail = list[Element](), 0, 0, b""
        with self._archive.open(path) as file:
            while data := file.read(1 << 16):
                held += len(data)
                # Entities can swell without bound, and no workbook declares any.
                if b"<!DOCTYPE" in (tail + data).replace(b"\0", b"") or held > limits.XLSX_ELEMENT_BYTES:
                    raise ValueError("its XML is not what a spreadsheet writes")
                tail = data[-20:]
                parser.feed(data)
                for event, element in cast(Iterator[tuple[str, Element]], parser.read_events()):
                    if event == "start":
                        element.tag = element.tag.rpartition("}")[2]
                        open_elements.append(element)
                        wanted += element.tag in tags
                        continue
                    open_elements.pop()
                    if element.tag in tags:
                        wanted -= 1
                        yield element
                    if not wanted and open_elements:
                        open_elements[-1].remove(element)
                        held = 0
            parser.close()

    def _number_styles(self) -> dict[str, str]:
        """For the styles that change what a number means: "date", or the zeros that pad a code."""
        codes, styles = {}, {}
        for element in self._elements("xl/styles.xml", "numFmts", "cellXfs"):
            for index, child in enumerate(element):
                number = int(child.get("numFmtId", 0))
                if element.tag == "numFmts":
                    codes[number] = re.sub(
                        r'"[^"]*"|\[(?![hms]+\])[^\]]*\]|[\\_*].', "", child.get("formatCode", "")
                    )
                elif re.fullmatch("00+", code := codes.get(number, "")):
                    styles[str(index)] = code
                elif (
                    re.match(r"(?i)[^\[]*[ymdhs]", code) and "[" not in code
                    if code
                    else number in _DATE_STYLES
                ):
                    styles[str(index)] = "date"
        return styles

    def rows(self, sheet: str) -> Iterator[tuple[int, list[str]]]:
        """The number and the cells of each row that has any value."""
        number = 0
        for row in self._elements(self.sheets[sheet], "row"):
            number, cells = int(row.get("r", number + 1)), list[str]()
            column = -1
            for cell in row.iterfind("c"):
                column = _column(cell.get("r", "")) if cell.get("r") else column + 1
                if not len(cells) <= column < _MOST_COLUMNS:
                    raise ValueError(f"row {number} has a cell out of place")
                if text := self._text(cell):
                    cells += [""] * (column - len(cells)) + [text]
            if cells:
                yield number, cells

    def _text(self, cell: Element) -> str:
        kind, value = cell.get("t", "n"), cell.findtext("v", "")
        if kind == "inlineStr":
            return "".join(map(_string, cell.iterfind("is")))
        if not value:
            return ""
        if kind == "s":
            return self._strings[int(value)]
        if kind == "b":
            return "TRUE" if value == "1" else "FALSE"
        if kind != "n":
            return value
        style, number = self._styles.get(cell.get("s", "0"), ""), float(value)
        if style == "date" and 0 <= number < _LAST_DAY:
            moment = self._epoch + datetime.timedelta(seconds=round(number * 86_400))
            return str(moment.time()) if number < 1 else str(moment).removesuffix(" 00:00:00")
        if number.is_integer() and abs(number) < 1e15:
            return str(int(number)).zfill(style.count("0"))
        return value if value.isdecimal() else repr(number)


def _string(item: Element) -> str:
    """Plain or formatted text, without the phonetic hints that may follow it."""
    text = "".join(part.text or "" for part in (*item.iterfind("t"), *item.iterfind("r/t")))
    return re.sub("_x(00[0-9A-Fa-f]{2})_", lambda code: chr(int(code[1], 16)), text) if "_x" in text else text


def _column(reference: str) -> int:
    """0 for "A7", 26 for "AA7"."""
    number = 0
    for letter in reference.rstrip("0123456789")[:4]:
        number = 26 * number + ord(letter) - ord("A") + 1
    return number - 1
