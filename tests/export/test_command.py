import csv
import sqlite3

import numpy as np
import polars as pl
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


@pytest.fixture
def marked(cli, tmp_path, request):
    """A tuned model to which gaps are evidence, its table as a database would hold it, and `predict`'s answers."""
    random = np.random.default_rng(0)
    labels = random.integers(2, size=300)
    gaps = random.random((2, 300)) < 0.1 + 0.5 * labels
    columns = {"colour": np.where(gaps[0], "?", random.choice(["red", "blue"], 300)).tolist()}
    if request.param:
        columns["size"] = np.where(gaps[1], -999, random.integers(50, size=300)).tolist()
    pl.DataFrame(columns | {"y": labels}).write_csv(data := tmp_path / "t.csv")
    cli("train", data, "-o", tmp_path / "m.nb", *request.param)
    answers = pl.read_csv(cli("predict", tmp_path / "m.nb", data).out.encode())
    return tmp_path / "m.nb", columns, answers["p_1"].to_list()


MARKERS = pytest.mark.parametrize("marked", [[], ["--missing", "?", "--missing", "-999"]], indirect=True)


@MARKERS
def test_sql_takes_the_markers_of_missing_cells_as_predict_does(cli, engine, marked):
    model, columns, expected = marked
    engine.load("t", columns)
    _, rows = engine.query(cli("export", model, "--to", engine.dialect, "--table", "t", "--keep", "n").out)
    assert [row[-1] for row in sorted(rows)] == pytest.approx(expected, abs=1e-9)


@MARKERS
def test_onnx_takes_them_too(cli, marked, tmp_path):
    runtime, (model, columns, expected) = pytest.importorskip("onnxruntime"), marked
    cli("export", model, "-o", tmp_path / "m.onnx")
    cells = {
        name: np.array(values, object if name == "colour" else float) for name, values in columns.items()
    }
    session = runtime.InferenceSession(str(tmp_path / "m.onnx"), providers=["CPUExecutionProvider"])
    assert session.run(None, cells)[1][:, 1] == pytest.approx(expected, abs=1e-9)
