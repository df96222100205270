import subprocess
import sys
from contextlib import contextmanager

import pandas as pd
import pytest
from scipy.special import logit

from naively import MultiLabelNB, NaiveBayes

pytest.importorskip("fastapi", reason='needs FastAPI: pip install ".[serve]"')


@contextmanager
def serving(model, path):
    model.save(path)
    command = [sys.executable, "-m", "naively", "serve", path, "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            address = process.stderr.readline().split()[-1]
            assert address.startswith("http://127.0.0.1:")
            yield address
        finally:
            process.kill()


def test_tags_of_a_table_are_tried_on_the_server(filled_in, mixed, tmp_path):
    table = mixed[0][["colour", "size", "lit"]]
    tags = [["big"] * (size > 0) + ["red"] * (colour == "red") for colour, size, _ in table.to_numpy()]
    model = MultiLabelNB().fit(table, tags)
    with serving(model, tmp_path / "model.nb") as address:
        _, state = filled_in(address, [{"colour": "red", "size": "-2"}])
    expected = model.predict_proba([{"colour": "red", "size": -2}])[0]
    assert [state["answer"][tag] for tag in model.classes_] == pytest.approx(expected)
    assert (state["verdict"], state["contest"]) == ("red", "Why red rather than not")
    assert sum(state["leads"].values()) == pytest.approx(logit(state["answer"]["red"]), abs=1e-3)


def test_the_served_form_asks_the_server(filled_in, visit, mixed, tmp_path):
    table, labels = mixed
    notes = pd.Series([f"{label} 雨 day" if row % 3 else "no news" for row, label in enumerate(labels)])
    table = table[["colour", "lit", "age", "day"]].assign(note=notes)
    model = NaiveBayes(families={"note": "text"}).fit(table, labels)
    rows = [{}, {"age": None}, {"note": "High <b>", "lit": "True", "day": "2020-03-01"}, {"age": "4000"}]
    with serving(model, tmp_path / "model.nb") as address:
        _, *states = filled_in(address, rows)
        tab = visit(address)
    for row, state, offline in zip(rows, states, filled_in(model, rows)[1:], strict=True):
        assert state["answer"] == pytest.approx(model.predict_one(row), abs=1e-9)
        assert state["answer"] == pytest.approx(offline["answer"], abs=1e-5)
    assert (states[2]["marked"], states[2]["for"]) == (["High <b>"], ["High"])
    assert "age is 4000" in states[3]["notes"][0]
    tab.fill("textarea", "low")
    tab.locator("#verdict", has_text="the server does not answer").wait_for()
