"""The scorecard against sums by hand, and its exports against real engines and a real PMML evaluator."""

import math
import shutil

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from naively import ModelError, NaiveBayes, NaivelyWarning
from naively.cli.main import run

HOMES = ["own", 'a "flat" & <co>', "=rent", "boat", "tent"]


def applicants(rows, seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "age": np.where(rng.random(rows) < 0.1, np.nan, rng.integers(18, 70, rows)),
            "score": rng.normal(size=rows),
            "home": rng.choice([*HOMES, None], rows, p=[0.4, 0.25, 0.23, 0.01, 0.01, 0.1]),
            "phone": rng.random(rows) < 0.5,
            "since": pd.Timestamp("2020") + pd.to_timedelta(rng.integers(0, 999, rows), "D"),
        }
    )
    odds = (X.age.fillna(20) - 40) / 15 * (X.home == "own") - X.score + X.phone - (X.since > "2021")
    return X, np.where(rng.logistic(size=rows) < odds, "repaid", "default")


@pytest.fixture(scope="module")
def model():
    settings = {"bins": 4, "monotonic_cst": {"age": 1}, "interactions": ["age & home", "age & phone & score"]}
    return NaiveBayes(**settings).fit(*applicants(1500, 0))


@pytest.fixture(scope="module")
def new():
    X = applicants(200, 1)[0]
    X.loc[:3, "home"] = "castle"
    return X


def test_woe_and_information_value_by_hand():
    X, y = {"home": ["own"] * 6 + ["rent"] * 4}, [1, 1, 1, 1, 1, 0, 1, 0, 0, 0]
    card = NaiveBayes("plain", alpha=0).fit(X, y).scorecard(points=100, odds=1.5, pdo=10)
    own, rent = card.to_frame().rows(named=True)[1:3]
    assert_allclose([own["woe"], rent["woe"]], np.log([(5 / 6) / (1 / 4), (1 / 6) / (3 / 4)]))
    assert_allclose(own["iv"], (5 / 6 - 1 / 4) * own["woe"] + (1 / 6 - 3 / 4) * rent["woe"])
    assert (card.base, own["rows"], own["rate"], own["points"], rent["points"]) == (100, 6, 5 / 6, 17, -22)


def test_points_follow_the_odds_of_either_class(model, new):
    points = 20 * model.decision_function(new) / math.log(2)
    assert_allclose(model.scorecard(500, 1).score(new), 500 + points, atol=4)
    assert_allclose(model.scorecard(500, 1, good="default").score(new), 500 - points, atol=4)


@pytest.mark.parametrize("pdo", [2, 5, 20])
def test_rounding_keeps_a_column_monotonic(model, new, pdo):
    rows = new.loc[new.index.repeat(60)].assign(age=np.tile(np.arange(15, 75), len(new)))
    assert (np.diff(model.scorecard(pdo=pdo).score(rows).reshape(-1, 60)) >= 0).all()


def test_reasons_are_the_columns_that_lost_most():
    X = pd.DataFrame({"a": list("xxxxyyyy"), "b": list("xxxxyyyy"), "c": [True] * 5 + [False] * 3})
    card = NaiveBayes("plain").fit(X, [1, 1, 1, 1, 1, 0, 0, 0]).scorecard()
    found = card.reasons(X.iloc[[0, 4, 7]], 3).drop(columns="score").fillna("")
    assert found.to_numpy().tolist() == [["", "", ""], ["a", "b", ""], ["c", "a", "b"]]


def test_a_pool_does_not_hide_unseen_values(model, new):
    with pytest.warns(NaivelyWarning, match='did you mean "boat"'):
        model.scorecard().score(new.assign(home="boatt"))


def test_what_has_no_points_is_refused():
    X, y = applicants(300, 0)
    with pytest.raises(ModelError, match=r'"score".*\n.*--bins'):
        NaiveBayes().fit(X, y).scorecard()
    with pytest.raises(ModelError, match="two classes"):
        NaiveBayes("plain").fit(X[["home"]], np.arange(300) % 3).scorecard()


def test_sql_gives_the_same_scores_and_reasons(model, new, engine):
    card, cells = model.scorecard(), new.astype(object).assign(since=new.since.dt.date)
    engine.load("rows", cells.where(cells.notna(), None).to_dict("list"))
    _, found = engine.query(card.to_sql("rows", engine.dialect, keep="n", reasons=8))
    expected = card.reasons(new, 8).astype(object)
    assert [list(row[1:]) for row in sorted(found)] == expected.where(expected.notna(), None).values.tolist()


@pytest.mark.skipif(not shutil.which("java"), reason="The evaluator needs Java")
def test_jpmml_gives_the_same_scores_and_reasons(model, new):
    card = model.scorecard()
    evaluator = pytest.importorskip("jpmml_evaluator").make_evaluator(
        card.to_pmml(2).encode(), backend="py4j"
    )
    cells = new.assign(since=new.since.map(pd.Timestamp.isoformat)).astype(object)
    rows = cells.where(cells.notna(), None).to_dict("records")
    for row, (score, *codes) in zip(rows, card.reasons(new, 2).to_numpy().tolist(), strict=True):
        found = evaluator.evaluate(row)
        assert [found["score_"], found["reason_1"], found["reason_2"]] == [score, *codes]


def test_the_command_gives_what_python_does(model, new, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    model.save("m.nb")
    new.to_csv("new.csv", index=False)
    card = model.scorecard(pdo=40)
    card.to_csv("own.csv")
    for more in [], ["-o", "card.csv"], ["-o", "card.pmml"], ["new.csv", "--keep", "score", "-o", "out.csv"]:
        assert run(["scorecard", "m.nb", "--pdo", "40", *more]) == 0
    assert capsys.readouterr().out == f"{card}\n"
    assert (tmp_path / "card.csv").read_text() == (tmp_path / "own.csv").read_text()
    assert "'=rent" in (tmp_path / "card.csv").read_text()
    assert (tmp_path / "card.pmml").read_text() == card.to_pmml()
    assert pd.read_csv("out.csv").score.tolist() == card.score(new).tolist()
