"""Classes that are rare, weighted, or added after tuning."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit
from sklearn.metrics import average_precision_score, f1_score

import naively
from naively import NaiveBayes, SettingError
from naively.data.labels import read_labels
from naively.data.sampling import ClassRates
from naively.model import trainer

pytestmark = pytest.mark.usefixtures("without_compiling")


def frauds(rng, length):
    X = rng.normal(size=(length, 3)).round(3)
    odds = -10 + 2 * np.abs(X[:, 0]) + 1.5 * X[:, 1]
    return X, (rng.random(length) < expit(odds)).astype(int), expit(odds)


def test_a_draw_keeps_a_rare_class_whole_wherever_the_batches_are_cut():
    labelled, _ = read_labels(np.arange(20_000) % 1000 == 0, None, 20_000)
    rates = ClassRates.of(labelled, 20_000, 1020, 0)
    drawn = rates.draws(labelled, 0)
    assert drawn[::1000].all()
    assert drawn.sum() == pytest.approx(1020, abs=100)
    assert np.array_equal(drawn[777:], rates.draws(labelled.take(slice(777, None)), 777))


def test_a_rare_class_is_ranked_well_and_expected_as_often_as_it_comes(rng, monkeypatch, cli, tmp_path):
    monkeypatch.setattr(trainer, "TUNING_ROWS", 0)
    (X, y, _), (new, truth, chances) = frauds(rng, 150_000), frauds(rng, 150_000)
    order = np.argsort(y, kind="stable")
    pd.DataFrame(X[order], columns=list("abc")).assign(fraud=y[order]).to_csv(tmp_path / "x.csv", index=False)
    assert cli("train", tmp_path / "x.csv", "-o", tmp_path / "x.nb").status == 0
    new = pd.DataFrame(new, columns=list("abc"))
    for model in NaiveBayes().fit(pd.DataFrame(X, columns=list("abc")), y), naively.load(tmp_path / "x.nb"):
        found = model.predict_proba(new)[:, 1]
        assert found.sum() == pytest.approx(chances.sum(), rel=0.2)
        assert average_precision_score(truth, found) > 0.8 * average_precision_score(truth, chances)


@pytest.mark.parametrize("mode", ["plain", "tuned"])
def test_class_weights_multiply_the_odds(rng, mode, tmp_path):
    y = np.where(np.arange(300) < 60, "fraud", "fair")
    X = rng.normal(size=(300, 2)) + (y == "fraud")[:, None]
    odds = NaiveBayes(mode).fit(X, y).decision_function(X)
    for weights, factor in ({"fraud": 10}, 10), ("balanced", 4):
        NaiveBayes(mode, class_weight=weights).fit(X, y).save(tmp_path / "x.nb")
        model = naively.load(tmp_path / "x.nb")
        assert model.class_weight == weights
        assert_allclose(model.decision_function(X), odds + np.log(factor), atol=1e-6)
        assert_allclose(model.set_params(class_weight=None).decision_function(X), odds, atol=1e-6)


@pytest.mark.parametrize(
    ("weights", "message"), [({"frad": 2}, "no row has"), ({"a": -1}, "negative"), ("even", "balanced")]
)
def test_bad_class_weights_are_refused(weights, message):
    with pytest.raises(SettingError, match=message):
        NaiveBayes(class_weight=weights).fit([[0], [1]], ["fraud", "fair"])


def shades(rng, length):
    """Four classes in a row, seen through twelve columns that say much the same."""
    y = rng.integers(0, 4, length)
    return rng.normal(y, 0.35)[:, None] + rng.normal(0, 0.3, (length, 12)), y


def test_a_late_class_between_two_others_takes_only_its_own_rows(rng):
    (X, y), (new, truth) = shades(rng, 1500), shades(rng, 4000)
    late = NaiveBayes().fit(X[y != 1], y[y != 1])
    before = late.predict_proba(new)
    late.partial_fit(X[y == 1][:300], y[y == 1][:300])
    ours, fresh = (f1_score(truth == 1, model.predict(new) == 1) for model in (late, NaiveBayes().fit(X, y)))
    assert ours > fresh - 0.04
    assert_allclose(late.forget(X[y == 1][:300], y[y == 1][:300]).predict_proba(new), before, atol=1e-6)


def test_a_tuning_that_does_not_lend_keeps_its_answers_when_saved(rng, tmp_path):
    X, y = shades(rng, 400)
    lending = NaiveBayes().fit(X[y != 1], y[y != 1]).partial_fit(X[y == 1][:50], y[y == 1][:50])
    model = lending._model.copy()
    model.tuning = replace(model.tuning, lends=False)
    answers = []
    for estimator in lending, NaiveBayes._of(model, None):
        estimator.save(tmp_path / "x.nb")
        answers.append(naively.load(tmp_path / "x.nb").predict_proba(X))
        assert_allclose(answers[-1], estimator.predict_proba(X))
    assert not np.allclose(*answers, atol=0.01)
