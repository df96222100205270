import numpy as np
import pandas as pd
import pytest

from naively import NaiveBayes
from naively.report import form


def typed(table):
    rows = table.to_dict("records")
    return [{k: str(v).removesuffix(" 00:00:00") for k, v in row.items() if not pd.isna(v)} for row in rows]


def assert_agrees(model, states):
    for state in states:
        row = {name: value for name, value in state["values"].items() if value != ""}
        assert state["answer"] == pytest.approx(model.predict_one(row), abs=1e-5), row


@pytest.mark.parametrize("mode", ["plain", "tuned"])
def test_the_form_gives_the_librarys_probabilities(filled_in, mixed, tuned, mode):
    table, labels = mixed
    families = {"price": "lognormal", "calls": "poisson", "size": "kernel"}
    model = tuned if mode == "tuned" else NaiveBayes(mode, families=families).fit(table, labels)
    rows = [*typed(table[:60]), {}, {"size": "1e6", "age": "-500"}, {"shape": "flat"}]
    first, *states = filled_in(model, rows)
    assert "" not in first["values"].values()
    assert_agrees(model, [first, *states])
    shown = [[state["answer"][label] for label in model.classes_] for state in states[:60]]
    np.testing.assert_allclose(shown, model.predict_proba(table[:60]), atol=1e-5)
    assert np.ptp(shown, axis=0).min() > 0.3
    assert any(" and " in reason for reason in first["leads"]) == (mode == "tuned")
    assert all(s["contest"].startswith(f"Why {max(s['answer'], key=s['answer'].get)} ") for s in states)


def test_columns_that_do_not_fit_count_as_missing(filled_in, mixed, tuned, monkeypatch):
    monkeypatch.setattr(form, "MOST_FIELDS", 3)
    states = filled_in(tuned, typed(mixed[0][:20]))
    assert len(states[0]["values"]) == 3
    assert_agrees(tuned, states)


def test_impossible_values_bad_cells_and_markup(filled_in):
    name, a, b = "</script><img src=x>", "<img src=a>", "$b$"
    table = pd.DataFrame(
        {
            name: ["</script>", "&amp;", "</script>", "雨"],
            "on": [True, True, False, True],
            "n": [0, 0, 3, 1],
            "m": [2, 1, 1, 4],
        }
    )
    model = NaiveBayes("plain", alpha=0, families={"n": "multinomial", "m": "multinomial"}).fit(
        table, [a, a, b, b]
    )
    rows = [*typed(table), {name: "&amp;", "on": "False"}, {name: "&amp;", "n": "1"}, {"n": "-1"}]
    *states, refused = filled_in(model, rows)
    assert_agrees(model, states)
    assert states[-1]["contest"].startswith("No class allows")
    assert (refused["answer"], refused["contest"]) == ({}, "No answer: n must be 0 or more.")
    assert refused["images"] == 0
