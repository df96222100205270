"""A tuned model marginalises what a row does not give."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit, softmax

from naively import NaiveBayes, load
from naively.data.rows import match
from naively.model.record import from_record, to_record
from naively.stats.records import DamagedError

pytestmark = pytest.mark.filterwarnings("ignore::naively.NaivelyWarning")


def leaning(n, seed=0, classes=2):
    """`a - b` tells the class. Alone, `a` is normal about the class with variance 1.09, and `b` says nothing.

    `note` is blank in 10% of class 0 and 60% of the others, and its values say nothing.
    """
    random = np.random.default_rng(seed)
    y, shared = random.integers(classes, size=n), random.normal(size=n)
    columns = {
        "a": shared + y + random.normal(0, 0.3, n),
        "b": shared,
        "kind": random.choice(["p", "q", "r"], n),
        "note": np.where(random.random(n) < np.where(y, 0.6, 0.1), np.nan, random.normal(size=n)),
    }
    return pd.DataFrame(columns), y


@pytest.fixture(scope="module")
def model():
    return NaiveBayes().fit(*leaning(3000))


@pytest.fixture(scope="module")
def holed():
    """Rows as dicts, each of which leaves out some columns and gives others blank."""
    random = np.random.default_rng(2)
    return [
        {
            name: None if random.random() < 0.15 else cell
            for name, cell in row.items()
            if random.random() < 0.75
        }
        for row in leaning(60, 1)[0].to_dict("records")
    ]


def test_the_answer_nears_the_true_posterior_of_what_is_given(model):
    a = np.linspace(-1.5, 2.5, 41)
    found = model.predict_proba([{"a": x} for x in a])[:, 1]
    assert np.abs(found - expit((a - 0.5) / 1.09)).mean() < 0.05
    assert np.abs(model.predict_proba([{"b": x} for x in a - 0.5])[:, 1] - 0.5).mean() < 0.06


def test_a_category_is_drawn_to_suit_the_others():
    random = np.random.default_rng(0)
    left = random.integers(2, size=2000)
    right = np.where(random.random(2000) < 0.8, left, 1 - left)
    X = {"left": np.array(["p", "q"])[left], "right": np.array(["p", "q"])[right]}
    assert NaiveBayes().fit(X, left != right).predict_one({"left": "p"})[True] == pytest.approx(0.2, abs=0.05)


def test_with_more_classes_than_draws_none_is_ruled_out():
    random = np.random.default_rng(0)
    y = np.arange(2400) % 60
    X = pd.DataFrame(5 * random.normal(size=(60, 4))[y] + random.normal(size=(2400, 4))).add_prefix("x")
    found = NaiveBayes().fit(X.assign(coin=random.choice(["h", "t"], 2400)), y).predict_one({"coin": "h"})
    assert 1 / 600 < min(found.values()) < max(found.values()) < 3 / 60


def test_a_blank_that_training_never_had_is_not_given(model):
    row = {"a": 1.0, "kind": "p", "note": 0.0}
    for blank in None, np.nan, "":
        assert model.predict_one(row | {"b": blank}) == model.predict_one(row)


def test_a_blank_that_training_often_had_is_evidence_and_leaving_it_out_is_not(model):
    assert model.predict_one({"note": None})[1] == pytest.approx(6 / 7, abs=0.08)
    assert model.predict_one({"kind": "p"})[1] == pytest.approx(0.5, abs=0.08)
    row = {"a": 0.5, "b": 0.0, "kind": "p"}
    assert model.predict_one(row | {"note": 0.0})[1] < model.predict_one(row)[1]
    assert model.predict_one(row)[1] < model.predict_one(row | {"note": None})[1]


def test_leaving_out_is_evidence_where_training_rows_did_so():
    X, y = leaning(600)
    model = NaiveBayes().fit([row.dropna().to_dict() for _, row in X.iterrows()], y)
    row = {"a": 0.5, "b": 0.0, "kind": "p"}
    assert model.predict_one(row) == pytest.approx(model.predict_one(row | {"note": None}))
    assert_allclose([*model.predict_one({}).values()], model.class_prior_)


def test_a_rare_blank_that_names_the_class_is_evidence():
    random = np.random.default_rng(0)
    y = (random.random(3000) < 0.05).astype(int)
    x = np.where((y == 1) & (random.random(3000) < 0.2), np.nan, random.normal(size=3000))
    model = NaiveBayes().fit({"x": x, "z": random.normal(y, 2)}, y)
    assert np.isnan(x).mean() < 0.02
    assert model.predict_one({"x": None, "z": 0.0})[1] > 0.5


@pytest.mark.parametrize(
    "options", [{}, {"priors": {0: 0.9, 1: 0.1}}, {"priors": {0: 1, 1: 0}}, {"families": {"a": "kernel"}}]
)
def test_with_nothing_given_the_answer_is_the_prior(options):
    X, y = leaning(400)
    model = NaiveBayes(**options).fit(X, y)
    for row in {}, dict.fromkeys(X):
        assert_allclose([*model.predict_one(row).values()], model.class_prior_)
        assert_allclose(model.predict_proba([row, {"a": 1.0}])[0], model.class_prior_)
        assert model.decide([row], min_confidence=0).tolist() == [None]


def test_no_text_gets_the_prior():
    random = np.random.default_rng(0)
    y = (random.random(300) < 0.3).astype(int)
    model = NaiveBayes().fit([" ".join(f"w{j}" for j in random.integers(30, size=8) + 12 * c) for c in y], y)
    assert_allclose([*model.predict_one("").values()], model.class_prior_)
    assert_allclose(model.predict_proba(["w1", None])[1], model.class_prior_)


def test_a_rows_answer_does_not_depend_on_its_company(model, holed, form):
    together = model.predict_proba(holed)
    assert_allclose([[*model.predict_one(row).values()] for row in holed], together, atol=1e-12)
    assert_allclose(model.predict_proba(holed * 120)[-len(holed) :], together, atol=1e-12)
    assert_array_equal(model.predict(holed), together.argmax(1))


def test_a_whole_row_is_the_sum_of_its_tables(model):
    why = model.explain(leaning(50, 1)[0])
    assert "(not given)" not in why.terms
    assert_allclose(why.base + why.contributions.sum(1), why.scores, atol=1e-9)


def test_reasons_add_up(model, holed):
    why = model.explain(holed)
    assert why.terms[-1] == "(not given)"
    assert_allclose(softmax(why.base + why.contributions.sum(1), 1), model.predict_proba(holed), atol=1e-12)
    assert not why.contributions[["b" not in row for row in holed], why.terms.index("b")].any()
    odds = why.to_frame().select("row", "log_odds").group_by("row").sum().sort("row")["log_odds"]
    assert_allclose(odds, np.abs(model.decision_function(holed)), atol=1e-9)


def test_reasons_and_steps_name_what_is_not_given(model):
    why = model.explain({"a": 2.0, "kind": "p"})
    assert "the likely values of b and note" in [reason.text for reason in why.reasons()]
    assert "the likely values of b and note" in why.steps()


def test_a_monotonic_column_stays_so_beside_a_blank():
    model = NaiveBayes(monotonic_cst={"a": 1}).fit(*leaning(800))
    for rest in {}, {"kind": "p", "note": None}, {"b": 0.3}:
        found = model.predict_proba([{"a": a} | rest for a in np.linspace(-4, 5, 200)])[:, 1]
        assert np.diff(found).min() > -1e-12
        assert found[-1] > found[0] + 0.3


def test_learning_merging_and_forgetting_agree(model, holed):
    X, y = leaning(500, 3)
    grown = model.merge(model.empty_like()).partial_fit(X, y)
    merged = model.merge(model.empty_like().partial_fit(X, y))
    assert_allclose(merged.predict_proba(holed), grown.predict_proba(holed), atol=1e-9)
    assert_allclose(grown.forget(X, y).predict_proba(holed), model.predict_proba(holed), atol=1e-9)


def test_a_blank_becomes_evidence_once_it_is_learned_often(model):
    X, y = leaning(1000, 3)
    grown = model.merge(model.empty_like()).partial_fit(X[y == 1].assign(b=np.nan), y[y == 1])
    row = {"a": 0.5, "kind": "p", "note": 0.0}
    assert grown.predict_one(row | {"b": None}) != grown.predict_one(row)


def test_a_class_that_comes_late_is_drawn_too_and_one_that_is_forgotten_is_not():
    X, y = leaning(1500, classes=3)
    model = NaiveBayes().fit(X[y < 2], y[y < 2]).partial_fit(X[y == 2], y[y == 2])
    assert model.predict_one({"kind": "p"})[2] == pytest.approx(1 / 3, abs=0.15)
    assert model.predict([{"a": 3.5}]).tolist() == [2]
    assert model.forget(X[y == 0], y[y == 0]).predict_one({"kind": "p"})[1] == pytest.approx(0.5, abs=0.2)


def test_answers_survive_saving(model, holed, tmp_path):
    model.save(tmp_path / "m.nb")
    assert_allclose(load(tmp_path / "m.nb").predict_proba(holed), model.predict_proba(holed), atol=1e-12)


def test_draws_do_not_depend_on_when_they_are_first_needed(holed):
    (X, y), (later, late) = leaning(1000), leaning(600, seed=1, classes=3)
    early, lazy = NaiveBayes().fit(X, y), NaiveBayes().fit(X, y)
    early.predict_proba(holed)
    X.loc[:, "a"], y[:] = 0.0, 0
    for model in early, lazy:
        model.partial_fit(later, late)
    assert_array_equal(lazy.predict_proba(holed), early.predict_proba(holed))


def test_a_scorer_draws_from_the_counts_that_it_was_made_of(holed):
    X, y = leaning(2000, classes=3)
    still, moving = (NaiveBayes().fit(X[y < 2], y[y < 2]).partial_fit(X[y == 2], y[y == 2]) for _ in range(2))
    scorer = moving._model.scorer
    moving.partial_fit(X[y == 2].assign(a=-5.0), y[y == 2])
    rows = match(holed, scorer.schema, allow_absent=True)
    assert_allclose(np.exp(scorer.log_probabilities(rows)), still.predict_proba(holed), atol=1e-12)


def test_numbers_that_have_nearly_underflowed_are_drawn_from_and_saved(tmp_path):
    X, y = leaning(2000)
    X["p"] = 10.0 ** -np.random.default_rng(0).uniform(290, 323, len(y))
    NaiveBayes().fit(X, y).save(tmp_path / "m.nb")
    found = load(tmp_path / "m.nb").predict_one({"a": 1.5, "p": 1e-318})
    assert found[1] == pytest.approx(expit(1 / 1.09), abs=0.1)


def test_no_component_is_one_row(model):
    assert model._model.tuning.mixture.clusters().weights.min() >= 5


@pytest.mark.parametrize("name", ["covariance", "knots", "weights", "strata"])
def test_a_damaged_mixture_is_refused(model, name):
    record = to_record(model._model)
    record["tuning"]["mixture"][name] = -record["tuning"]["mixture"][name]
    with pytest.raises(DamagedError):
        from_record(record)


def test_the_command_line_tells_a_blank_from_a_column_left_out(model, cli, tmp_path):
    model.save(tmp_path / "m.nb")
    (tmp_path / "new.csv").write_text("a,kind\n0.5,p\n")
    row = {"a": 0.5, "kind": "p"}
    for arguments, wanted in [
        (["a=0.5", "kind=p"], row),
        (["a=0.5", "kind=p", "note="], row | {"note": None}),
        ([tmp_path / "new.csv", "--allow-missing-columns"], row),
    ]:
        found = json.loads(cli("predict", tmp_path / "m.nb", *arguments, "--to", "jsonl").out)
        assert found["p_1"] == pytest.approx(model.predict_one(wanted)[1])


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("weight", [1, 1e30])
def test_a_blank_that_only_one_class_has_names_it_however_heavy_the_rows(weight):
    random = np.random.default_rng(0)
    y = np.arange(600) % 2
    x = np.where((y == 1) & (random.random(600) < 0.3), np.nan, random.normal(size=600))
    model = NaiveBayes().fit({"x": x, "z": random.normal(y, 2)}, y, sample_weight=np.full(600, weight))
    assert model.predict_one({"x": None, "z": 0.5})[1] > 0.9
