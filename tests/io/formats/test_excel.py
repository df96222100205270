"""Workbooks: sheets, cell formats and limits."""

import datetime
import io
import zipfile

import openpyxl
import pytest
import xlwt

from naively.errors import DataError
from naively.io.frames import read
from naively.io.options import Expected, ExpectedColumn
from naively.io.source import open_data


@pytest.fixture
def workbook():
    book = openpyxl.Workbook()
    for row in (["a", "b"], [1, 2]):
        book.active.append(row)
    sheet = book.create_sheet("Second")
    for row in (["zip", "at", "share"], [2134, datetime.datetime(2024, 1, 2, 3, 4, 5), 0.1 + 0.2]):
        sheet.append(row)
    sheet["A2"].number_format, sheet["C2"].number_format = "00000", '0.0 "days"'
    buffer = io.BytesIO()
    book.save(buffer)
    return buffer


def test_a_sheet_is_chosen_and_its_styles_are_followed(workbook, save):
    path = save(workbook.getvalue())
    assert read(path).rows() == [(1, 2)]
    wanted = [("02134", datetime.datetime(2024, 1, 2, 3, 4, 5), pytest.approx(0.3))]
    assert read(path, sheet="second").rows() == read(path, sheet=2).rows() == wanted
    with pytest.raises(DataError, match='Its sheets are "Sheet", "Second"'):
        read(path, sheet="Third")


@pytest.mark.parametrize(
    ("xml", "message"),
    [
        (lambda: b" " * (40 << 20), "unpacks to 40 MB"),
        (lambda: b'<!DOCTYPE a [<!ENTITY b "c">]><a/>', "its XML"),
    ],
)
def test_a_workbook_that_would_swell_is_refused(xml, message, workbook, save):
    changed = io.BytesIO()
    with zipfile.ZipFile(workbook) as old, zipfile.ZipFile(changed, "w", zipfile.ZIP_DEFLATED) as new:
        for name in old.namelist():
            new.writestr(name, xml() if name.endswith("sheet1.xml") else old.read(name))
    with pytest.raises(DataError, match=message):
        read(save(changed.getvalue()))


def sheet_of(cells):
    """A workbook from {place: value or (value, number format)}."""
    book, buffer = openpyxl.Workbook(), io.BytesIO()
    for place, cell in cells.items():
        book.active[place], book.active[place].number_format = (
            cell if type(cell) is tuple else (cell, "General")
        )
    book.save(buffer)
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("value", "number_format", "text"),
    [
        (7, "000", "007"),
        (1234, "000", "1234"),
        (7, '"No. "0000', "0007"),
        ("7", "000", "7"),
        (7.5, "000", "7.5"),
        (1234567890123456, "0", "1234567890123456"),
        (1, "yyyy-mm-dd", "1900-01-01"),
        (31.5, "yyyy-mm-dd hh:mm", "1900-01-31 12:00:00"),
        (2_958_465, "yyyy-mm-dd", "9999-12-31"),
        (2_958_465.9999999, "yyyy-mm-dd hh:mm", "9999-12-31 23:59:59"),
        (45_000.99999999, "yyyy-mm-dd hh:mm", "2023-03-16"),
        (0.5, "h:mm", "12:00:00"),
        (1.5, "[h]:mm", "1.5"),
        (True, "General", "TRUE"),
    ],
)
def test_a_cell_is_read_by_its_format(value, number_format, text, save):
    cells = {"AB3": "name", "AC3": "cell", "AB4": "first", "AC4": (value, number_format)}
    assert read(save(sheet_of(cells)), as_text=["cell"], header=True).rows() == [("first", text)]


def test_a_stray_cell_at_the_far_corner_is_refused_before_the_sheet_is_loaded(save):
    with pytest.raises(DataError, match="3 cells spread over 1,048,576 rows and 16,384 columns"):
        read(save(sheet_of({"A1": "a", "A2": 1, "XFD1048576": "x"})))


def test_an_old_workbook_is_read(save):
    book, buffer = xlwt.Workbook(), io.BytesIO()
    sheet = book.add_sheet("Old")
    for row, cells in enumerate([("town", "kg"), ("Zürich", 1.5)]):
        for column, cell in enumerate(cells):
            sheet.write(row, column, cell)
    book.save(buffer)
    assert read(save(buffer.getvalue())).to_dicts() == [{"town": "Zürich", "kg": 1.5}]


def test_a_huge_shared_string_in_many_cells_is_refused(workbook, save):
    parts = {
        "xl/sharedStrings.xml": f"<sst><si><t>{'a' * 100_000}</t></si></sst>",
        "xl/worksheets/sheet1.xml": "<worksheet><sheetData>"
        + "".join(f'<row r="{n}"><c r="A{n}" t="s"><v>0</v></c></row>' for n in range(1, 1000))
        + "</sheetData></worksheet>",
    }
    changed = io.BytesIO()
    with zipfile.ZipFile(workbook) as old, zipfile.ZipFile(changed, "w", zipfile.ZIP_DEFLATED) as new:
        for name in {*old.namelist(), *parts}:
            new.writestr(name, parts.get(name) or old.read(name))
    with pytest.raises(DataError, match="repeats very long cells"):
        read(save(changed.getvalue()))


@pytest.mark.parametrize("columns", ["A", "AB"])
def test_a_blank_row_keeps_its_place_for_a_model(columns, save):
    cells = {f"{c}{row}": value for c in columns for row, value in [(1, c), (2, 1), (5, 2)]}
    model = Expected([ExpectedColumn(name, "number") for name in columns])
    with open_data(save(sheet_of(cells)), expected=model) as source:
        assert next(source.batches()).features["A"].to_list() == [1, None, None, 2]


def test_a_column_may_hold_the_first_and_last_dates_of_excel(save):
    cells = {"A1": "day", "A2": (1, "yyyy-mm-dd"), "A3": (2_958_465, "yyyy-mm-dd")}
    assert read(save(sheet_of(cells)))["day"].to_list() == [
        datetime.date(1900, 1, 1),
        datetime.date(9999, 12, 31),
    ]
