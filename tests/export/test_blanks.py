"""Blanks that a tuned model marginalises: ONNX gives the library's answer, and SQL gives NULL."""

import datetime
from functools import cache

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

from naively import NaiveBayes, load
from naively.tables.lookup import Lookup

pytestmark = pytest.mark.filterwarnings("ignore::naively.NaivelyWarning")

CASES = {
    "mixed": (None, {}),
    "numbers alone": (["a", "b"], {}),
    "categories alone": (["colour", "flag"], {}),
    "monotonic": (None, {"monotonic_cst": {"a": 1}}),
    "a chosen family": (None, {"families": {"count": "poisson"}}),
    "nothing to draw": (["a", "b"], {"families": "gaussian"}),
    "three columns in a term": (None, {"interactions": [("b", "colour", "flag")]}),
}


def table(seed, n, blanks):
    """`note` is often blank. The others are so in a share `blanks` of the rows."""
    random = np.random.default_rng(seed)
    y, shared = random.integers(2, size=n), random.normal(size=n)
    columns = {
        "a": shared + y + random.normal(0, 0.4, n),
        "b": np.exp(shared),
        "count": random.poisson(1 + y).astype(float),
        "colour": np.array(["red", "green", "blue"])[(shared > 0) + y * (random.random(n) < 0.6)],
        "flag": random.random(n) < 0.3 + 0.4 * y,
        "day": np.array(
            [datetime.date(2021, 3, 1) + datetime.timedelta(int(d)) for d in random.normal(9 * y, 20)]
        ),
        "note": np.where(random.random(n) < 0.1 + 0.3 * y, None, random.normal(y, 2)),
    }
    holes = random.random((len(columns), n)) < blanks
    holes[:, -1] = blanks > 0
    return {
        name: [None if hole else cell for cell, hole in zip(cells.tolist(), own, strict=True)]
        for (name, cells), own in zip(columns.items(), holes, strict=True)
    }, y


@cache
def example(name):
    names, options = CASES[name]
    (old, y), (new, _) = table(0, 500, 0), table(1, 80, 0.15)
    old, new = ({name: part[name] for name in names or part} for part in (old, new))
    model = NaiveBayes(**options).fit(pl.DataFrame(old), y)
    return model, new, model.predict_proba(pl.DataFrame(new))


def run(graph, columns):
    pytest.importorskip("onnx").checker.check_model(graph, full_check=True)
    runtime = pytest.importorskip("onnxruntime")
    session = runtime.InferenceSession(graph.SerializeToString(), providers=["CPUExecutionProvider"])
    feed = {
        cells.name: cells.fill_null("").to_numpy()
        if cells.dtype == pl.String
        else cells.cast(float).to_numpy()
        for cells in pl.DataFrame(columns)
    }
    return session.run(["probabilities"], feed)[0]


@pytest.mark.parametrize("name", CASES)
def test_onnx_gives_the_librarys_answer(name):
    model, new, wanted = example(name)
    assert_allclose(run(model.to_onnx(), new), wanted, rtol=0, atol=1e-9)


@pytest.mark.parametrize("length", [0, 30])
def test_onnx_takes_a_batch_without_blanks(length):
    model, whole = example("mixed")[0], pl.DataFrame(table(2, 30, 0)[0])
    assert_allclose(run(model.to_onnx(), whole[:length]), model.predict_proba(whole)[:length], atol=1e-9)


@pytest.mark.parametrize("name", CASES)
def test_sql_gives_the_librarys_answer_or_none(name, engine):
    model, new, wanted = example(name)
    engine.load("new", new)
    rows = engine.query(model.to_sql("new", engine.dialect, "n") + " ORDER BY 1")[1]
    found, answered = (
        np.array([row[2:] for row in rows], float),
        np.array([row[1] is not None for row in rows]),
    )
    whole = np.all([[cell is not None for cell in new[column]] for column in new.keys() - {"note"}], 0)
    assert answered[whole].all()
    assert not answered[-1]
    assert np.isnan(found[~answered]).all()
    assert_allclose(found[answered], wanted[answered], rtol=0, atol=1e-9)


def test_the_case_of_three_columns_has_such_a_table():
    tables = example("three columns in a term")[0]._scoring().tables
    assert any(isinstance(found, Lookup) and len(found.axes) == 3 for found in tables)


def test_sql_can_skip_blanks_instead(engine):
    model, new, wanted = example("mixed")
    engine.load("new", new)
    rows = engine.query(model.to_sql("new", engine.dialect, "n", skip_blanks=True) + " ORDER BY 1")[1]
    assert np.mean([row[1] for row in rows] == wanted.argmax(1)) > 0.8
    assert_allclose([sum(row[2:]) for row in rows], 1)


def test_the_command_says_which_blanks_get_null(cli, tmp_path):
    example("numbers alone")[0].save(tmp_path / "m.nb")
    said = cli("export", tmp_path / "m.nb", "--table", "t").err
    assert 'a row with one in "a", "b" gets NULL' in " ".join(said.split())


def test_the_command_takes_a_marker_in_onnx_for_a_blank(cli, tmp_path):
    example("categories alone")[0].save(tmp_path / "m.nb")
    cli("export", tmp_path / "m.nb", "-o", tmp_path / "m.onnx")
    found = run(pytest.importorskip("onnx").load(tmp_path / "m.onnx"), {"colour": ["?"], "flag": [True]})
    assert_allclose(found, load(tmp_path / "m.nb").predict_proba([{"flag": True}]), rtol=0, atol=1e-9)
