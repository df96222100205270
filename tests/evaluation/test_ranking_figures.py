"""Average precision, KS, lift, top-k accuracy and cut-offs, against peers and sums by hand."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import ks_2samp
from sklearn import metrics

from naively import NaiveBayes, NaivelyWarning, SettingError


def drawn(classes, seed, rows=400):
    y = np.arange(rows) % classes
    return np.random.default_rng(seed).normal(size=(rows, 3)) + y[:, None] / 2, y


@pytest.mark.parametrize("positive", [0, 1])
def test_figures_of_the_positive_class(positive):
    model, (X, y) = NaiveBayes("plain").fit(*drawn(2, 0)), drawn(2, 1, 300)
    found = model.evaluate(X, y, costs={1 - positive: 5}, positive=positive)
    chance, own = model.predict_proba(X)[:, positive], y == positive
    assert_allclose(found.average_precision, metrics.average_precision_score(own, chance))
    assert_allclose(found.ks, ks_2samp(chance[own], chance[~own]).statistic)
    rates = own[np.argsort(-chance)].reshape(10, -1).mean(1)
    assert_allclose([tenth[1:3] for tenth in found.lift], np.column_stack([rates, rates / own.mean()]))
    for cutoff, *figures in found.cutoffs[3:-3]:
        taken = chance >= cutoff
        cost = np.mean(5 * (taken & ~own) + (~taken & own))
        assert_allclose(figures, [taken.mean(), 1 - own[taken].mean(), np.mean(taken != own), cost])


def test_figures_of_many_weighted_classes():
    model, (X, y) = NaiveBayes("plain").fit(*drawn(6, 0)), drawn(6, 1)
    weights = np.arange(len(y)) % 5 + 1
    found, chances = model.evaluate(X, y, weights), model.predict_proba(X)
    for k in 1, 2, 3, 5:
        expected = metrics.top_k_accuracy_score(y, chances, k=k, sample_weight=weights)
        assert_allclose(found.top_k_accuracy[k], expected)
    expected = metrics.average_precision_score(np.eye(6)[y], chances, sample_weight=weights)
    assert_allclose(found.average_precision, expected)
    assert "Top-3 accuracy" in repr(found)
    with pytest.raises(SettingError, match="one of two"):
        model.evaluate(X, y, positive=1)


@pytest.mark.parametrize("mode", ["plain", "tuned"])
@pytest.mark.parametrize("form", ["numbers", "categories", "text"])
def test_learned_rows_are_told_from_as_many_new_ones(mode, form):
    def rows(seed):
        X, y = drawn(2, seed)
        if form == "text":
            return [" ".join(f"w{abs(x) * 99:.0f}" for x in row) for row in X], y
        return (X if form == "numbers" else {"level": [f"v{x:.0f}" for x in X[:, 0]]}), y

    model = NaiveBayes(mode).fit(*rows(0))
    with pytest.warns(NaivelyWarning, match="rows that the model learned"):
        assert model.evaluate(*rows(0)).rows_were_learned
    assert not model.evaluate(*rows(1)).rows_were_learned
