import csv
import sqlite3

import pytest


@pytest.fixture
def model(cli, golf, tmp_path):
    cli("train", golf, "--plain", "--alpha", 0, "-o", tmp_path / "golf.nb")
    return tmp_path / "golf.nb"


def test_sql_gives_the_textbook_answer(cli, golf, model):
    with open(golf, encoding="utf-8") as file:
        names = ", ".join(f'"{name}"' for name in next(csv.reader(file))[:4])
    database = sqlite3.connect(":memory:")
    database.execute(f"CREATE TABLE days ({names})")
    database.execute("INSERT INTO days VALUES ('Sunny', 'Hot', 'Normal', 0)")
    query = cli("export", model, "--table", "days", "--keep", "Outlook").out
    assert database.execute(query).fetchall() == [
        ("Sunny", "Yes", pytest.approx(27 / 152), pytest.approx(125 / 152))
    ]
    database.close()


def test_the_name_of_the_output_chooses_onnx(cli, model, tmp_path):
    onnx = pytest.importorskip("onnx")
    assert cli("export", model, "-o", tmp_path / "golf.onnx").status == 0
    assert onnx.load(tmp_path / "golf.onnx").graph.input[0].name == "Outlook"


@pytest.mark.parametrize(
    "flags", [[], ["--to", "mysql"], ["--to", "onnx", "--keep", "x"], ["--table", "t", "-o"]]
)
def test_wrong_calls(cli, model, flags):
    before = model.read_bytes()
    assert cli("export", model, *flags, *[model] * ("-o" in flags)).status == 2
    assert model.read_bytes() == before
