"""What is particular to svmlight, ARFF, JSON and xlsx."""

import datetime
import io
import zipfile

import numpy as np
import openpyxl
import pytest
from sklearn.datasets import dump_svmlight_file

from naively.errors import DataError
from naively.io.frames import read, read_sparse
from naively.io.options import Expected, ExpectedColumn, ReadOptions
from naively.io.source import LAST, open_data

SPARSE_ARFF = "@relation r\n@attribute k {no,yes}\n@attribute a numeric\n@attribute b {0,1}\n@data\n"


@pytest.mark.usefixtures("small_chunks")
@pytest.mark.parametrize("zero_based", [False, True])
def test_svmlight_is_read_as_scikit_learn_wrote_it(zero_based, tmp_path):
    random = np.random.default_rng(0)
    x = random.integers(-40, 40, (400, 9)) / 8 * (random.random((400, 9)) < 0.3)
    y = random.integers(0, 3, 400)
    dump_svmlight_file(x, y, str(tmp_path / "d"), zero_based=zero_based, comment="a: b", query_id=y + 1)
    matrix, labels = read_sparse(tmp_path / "d")
    assert (matrix.toarray() == x).all()
    assert labels.to_list() == list(map(str, y))


def test_svmlight_keeps_the_columns_of_its_model(save, pipe):
    with open_data(save("+1 0:1 2:3 # note\n-1 1:2\n"), target=LAST) as source:
        model = Expected(
            [ExpectedColumn(name, "number") for name in source.names], "label", (), source.layout
        )
    with open_data(pipe("2:4 1:5 9:1\n"), expected=model) as source:
        assert next(source.batches()).features.toarray().tolist() == [[0, 5, 4]]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("1 2:x", '"2:x" is not a pair'),
        ("1 2:1 2:3", "an index appears twice"),
        ("1,2 1:1", "the row has several labels"),
        ("1 99999999999:1", "an index is above"),
    ],
)
def test_a_bad_svmlight_row_is_reported(row, message, save):
    with pytest.raises(DataError, match=f"line 2: {message}"):
        read_sparse(save(f"1 1:1\n{row}\n"), format="svmlight")


def test_sparse_arff_stays_sparse_and_an_absent_label_is_the_first(save):
    with open_data(save(SPARSE_ARFF + "{1 2.5}\n{0 yes, 2 1}\n{}\n"), target="k") as source:
        (batch,) = source.batches()
    assert source.names == ["a", "b"]
    assert batch.features.toarray().tolist() == [[2.5, 0], [0, 1], [0, 0]]
    assert batch.labels.to_list() == ["no", "yes", "no"]


def test_sparse_arff_with_other_nominals_is_filled_in(save):
    assert read(save(SPARSE_ARFF + "{1 2.5}\n{0 yes, 1 ?}\n")).rows() == [
        ("no", 2.5, "0"),
        ("yes", None, "0"),
    ]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("maybe,1,0", '"maybe" in column "k" is not among the values'),
        ("no,1", "the row has 2 values where the header declares 3"),
        ("no,1,0,{5}", "the row has the weight"),
        ("{7 1}", "an index is repeated, or is not below 3"),
    ],
)
def test_a_bad_arff_row_is_reported(row, message, save):
    with pytest.raises(DataError, match=f"line 7: {message}"):
        read(save(f"{SPARSE_ARFF}no,1,0\n{row}\n"))


def test_json_is_flattened_and_late_keys_are_found(save, small_chunks):
    text = '{"at": null, "tags": ["a", "b"]}\n' * 300 + '{"at": {"x": 1.5}, "s": "\\ud800"}\n'
    frame = read(save(text))
    assert frame.columns == ["tags", "at.x", "s"]
    assert (frame.row(0), frame.row(-1)) == (("a b", None, None), (None, 1.5, "\ufffd"))


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('{"a": 2,,}', "this is not valid JSON"),
        ('{"a": "cut', "this is not valid JSON"),
        ("5", "the record is not a JSON object"),
        ('{"a":' * 40 + "1" + "}" * 40, "the record is nested more than 32"),
        ('{"a":' + "[" * 100_000, "the record is nested more than 32"),
    ],
    ids=range(5),
)
def test_a_bad_json_line_is_reported_or_skipped(line, message, save):
    path = save(f'{{"a": 1}}\n{line}\n{{"a": 3}}\n')
    with pytest.raises(DataError, match=f"line 2: {message}"):
        read(path)
    with open_data(path, ReadOptions(skip_bad_rows=True)) as source:
        assert next(source.batches()).features["a"].to_list() == [1, 3]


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
