import subprocess
import sys

import pandas as pd
import pytest

from naively import NaiveBayes

pytest.importorskip("fastapi", reason='needs FastAPI: pip install ".[serve]"')


def test_the_served_form_asks_the_server(filled_in, visit, mixed, tmp_path):
    table, labels = mixed
    notes = pd.Series([f"{label} 雨 day" if row % 3 else "no news" for row, label in enumerate(labels)])
    table = table[["colour", "lit", "age", "day"]].assign(note=notes)
    model = NaiveBayes(families={"note": "text"}).fit(table, labels)
    model.save(tmp_path / "model.nb")
    rows = [{}, {"age": None}, {"note": "High <b>", "lit": "True", "day": "2020-03-01"}, {"age": "4000"}]
    command = [sys.executable, "-m", "naively", "serve", tmp_path / "model.nb", "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            address = process.stderr.readline().split()[-1]
            assert address.startswith("http://127.0.0.1:")
            _, *states = filled_in(address, rows)
            tab = visit(address)
        finally:
            process.kill()
    for row, state, offline in zip(rows, states, filled_in(model, rows)[1:], strict=True):
        assert state["answer"] == pytest.approx(model.predict_one(row), abs=1e-9)
        assert state["answer"] == pytest.approx(offline["answer"], abs=1e-5)
    assert (states[2]["marked"], states[2]["for"]) == (["High <b>"], ["High"])
    assert "age is 4000" in states[3]["notes"][0]
    tab.fill("textarea", "low")
    tab.locator("#verdict", has_text="the server does not answer").wait_for()
