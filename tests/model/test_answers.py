import json

import numpy as np
import pytest
from numpy.testing import assert_allclose

from naively import DataError, NaiveBayes, SettingError
from naively.data.rows import match

# P(yes) is 0.1, 0.3 and 0.8 for a, b and c, and 0.4 overall.
X = {"sign": list("a" * 10 + "b" * 10 + "c" * 10)}
Y = np.where(np.tile(np.arange(10), 3) < np.repeat([1, 3, 8], 10), "yes", "no")
ROWS = {"sign": ["a", "b", "c", None]}


@pytest.fixture
def model():
    return NaiveBayes("plain", alpha=0).fit(X, Y)


@pytest.mark.parametrize("costs", [{"yes": 5}, {("yes", "no"): 5}, {"yes": {"no": 5}}, [[0, 1], [5, 0]]])
def test_a_cost_of_five_moves_the_threshold_to_a_sixth(model, costs):
    assert model.decide(ROWS).tolist() == ["no", "no", "yes", "no"]
    assert model.decide(ROWS, costs).tolist() == ["no", "yes", "yes", "yes"]


def test_unsure_below_the_threshold_and_without_evidence(model):
    assert model.decide(ROWS, min_confidence=0.75).tolist() == ["no", None, "yes", None]
    assert model.decide({"sign": ["b", None, "new"]}, min_confidence=0).tolist() == ["no", None, None]


@pytest.mark.parametrize(
    "options", [{"costs": {"yess": 5}}, {"costs": [1, 5]}, {"costs": {"yes": np.inf}}, {"min_confidence": 80}]
)
def test_bad_decision_settings(model, options):
    with pytest.raises(SettingError):
        model.decide(ROWS, **options)


def test_priors_move_the_odds_as_bayes_rule_says(model):
    before = model.predict_proba(ROWS)
    after = model.set_params(priors={"yes": 0.9, "no": 0.1}).predict_proba(ROWS)
    assert_allclose(after[:, 1] / after[:, 0], before[:, 1] / before[:, 0] * 9 / (0.4 / 0.6))
    assert_allclose(NaiveBayes("plain", priors="uniform").fit(X, Y).predict_proba(ROWS)[3], 0.5)


def test_declared_classes_without_rows_have_probability_zero():
    model = NaiveBayes("plain", alpha=0).partial_fit(X, Y, classes=["yes", "no", "maybe"])
    assert model.classes_.tolist() == ["maybe", "no", "yes"]
    assert_allclose(model.predict_proba(ROWS)[0], [0, 0.9, 0.1])
    with pytest.raises(DataError, match="never"):
        model.partial_fit({"sign": ["a"]}, ["never"], classes=["yes", "no"])


def test_importance_is_mutual_information():
    from sklearn.metrics import mutual_info_score

    table = X | {"other": list("uuv" * 10)}
    nats = np.array([mutual_info_score(column, Y) for column in table.values()])
    terms = NaiveBayes("plain", alpha=0).fit(table, Y).describe()["terms"]
    assert_allclose([term["importance"] for term in terms], nats / nats.sum())


def test_a_number_that_gives_the_class_away_is_named():
    rng = np.random.default_rng(0)
    table = {"leak": (Y == "yes") * 50 + rng.normal(size=30), "noise": rng.normal(size=30)}
    (note,) = NaiveBayes("plain").fit(table, Y).describe()["notes"]
    assert '"leak" nearly gives the class away' in note


def test_the_top_classes_come_likeliest_first(model):
    answers = model._model.predictor.answer(match(ROWS, model._model.schema))
    assert answers.top(2).tolist() == [[0, 1], [0, 1], [1, 0], [0, 1]]
    assert_allclose(answers.confidence, [0.9, 0.7, 0.8, 0.6])


def test_the_command_line_has_declared_classes_too_and_argues_for_its_decision(cli, tmp_path):
    signs = X | {"day": ["mon", "tue"] * 15}
    NaiveBayes("plain", alpha=0).partial_fit(signs, Y, ["maybe", "no", "yes"]).save(tmp_path / "m.nb")
    (tmp_path / "new.csv").write_text("sign,day\nb,mon\n")
    decided = [
        json.loads(
            cli(
                "predict", tmp_path / "m.nb", tmp_path / "new.csv", "--to", "jsonl", "--reasons", 1, *cost
            ).out
        )
        for cost in ([], ["--cost", "yes=5"])
    ]
    assert list(decided[0]) == ["prediction", "confidence", "p_maybe", "p_no", "p_yes", "reason_1"]
    assert [row["p_maybe"] for row in decided] == [0, 0]
    # Mondays hold 7 of the 12 rows of "yes" and 8 of the 18 of "no".
    assert [row["prediction"] for row in decided] == ["no", "yes"]
    assert ["sign" in decided[0]["reason_1"], "day" in decided[1]["reason_1"]] == [True, True]
    assert "p_maybe" in cli("export", tmp_path / "m.nb", "--table", "t").out
