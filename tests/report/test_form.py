import numpy as np
import pandas as pd
import pytest

from naively import NaiveBayes
from naively.report import form, mixture_data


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
    whole = table[:60].notna().all(axis=1)
    np.testing.assert_allclose(np.array(shown)[whole], model.predict_proba(table[:60][whole]), atol=1e-5)
    assert np.ptp(shown, axis=0).min() > 0.3
    assert any(" and " in reason for reason in first["leads"]) == (mode == "tuned")
    assert all(s["contest"].startswith(f"Why {max(s['answer'], key=s['answer'].get)} ") for s in states)


@pytest.mark.parametrize("kept", [slice(None), ["colour", "shape", "lit"], ["size", "age", "day"]])
def test_a_half_filled_form_averages_as_the_library_does(filled_in, mixed, kept):
    table, generator = mixed[0].loc[:, kept], np.random.default_rng(0)
    model = NaiveBayes().fit(table, mixed[1])
    rows = [{k: v for k, v in row.items() if generator.random() < 0.6} for row in typed(table[:40])]
    _, *states = filled_in(model, rows)
    assert_agrees(model, states)
    for row, state in zip(rows[:10], states, strict=False):
        likely = {r.text: r.strength for r in model.explain(row).reasons(n=5) if r.term == "(not given)"}
        assert {text: state["leads"][text] for text in likely} == pytest.approx(likely, abs=1e-4)


def test_not_given_is_not_known_to_be_blank(filled_in, mixed, tuned):
    rows = [
        {},
        {"age": None},
        {"colour": None, "shape": "flat"},
        {"shape": "flat"},
        {"age": None, "size": "1"},
    ]
    _, *states = filled_in(tuned, rows)
    assert_agrees(tuned, states)
    assert states[0]["answer"] == pytest.approx(mixed[1].value_counts(normalize=True).to_dict())
    # No row of this class lacks its age.
    assert states[1]["answer"]["low"] < states[0]["answer"]["low"] / 2


def test_the_prior_among_the_reasons_is_the_classes_own(filled_in, mixed, tuned):
    [state], rows = filled_in(tuned, []), mixed[1].value_counts()
    first, second, _ = state["answer"]
    assert state["leads"]["the prior"] == pytest.approx(np.log(rows[first] / rows[second]))
    assert sum(state["leads"].values()) == pytest.approx(
        np.log(state["answer"][first] / state["answer"][second])
    )


def test_monotonic_columns_do_not_steer_the_draws(filled_in, mixed):
    table = mixed[0][["colour", "size", "age", "price"]]
    model = NaiveBayes(monotonic_cst={"price": 1}).fit(table, mixed[1] == "high")
    states = filled_in(model, typed(table[:10].drop(columns="size")))
    for state in states:
        row = {name: value for name, value in state["values"].items() if value != ""}
        assert state["answer"]["True"] == pytest.approx(model.predict_one(row)[True], abs=1e-5)


def test_columns_that_do_not_fit_are_not_given(filled_in, mixed, tuned, monkeypatch):
    monkeypatch.setattr(form, "MOST_FIELDS", 3)
    plain = NaiveBayes("plain").fit(*mixed)
    states = filled_in(plain, typed(mixed[0][:20]))
    assert len(states[0]["values"]) == 3
    assert_agrees(plain, states)
    assert "can differ from the model" not in plain.report()
    assert "can differ from the model" in tuned.report()
    assert sum(filled_in(tuned, [{"size": "1"}])[1]["answer"].values()) == pytest.approx(1)


def test_draws_that_do_not_fit_are_announced(filled_in, mixed, tuned, monkeypatch):
    monkeypatch.setattr(mixture_data, "MOST_BYTES", 0)
    assert_agrees(tuned, filled_in(tuned, [{}, *typed(mixed[0].dropna()[:5])]))
    assert "can differ from the model" in tuned.report()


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
