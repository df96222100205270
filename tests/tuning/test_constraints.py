"""Monotonic columns, bins and named interactions, as a user meets them."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.sparse import csr_array
from sklearn.isotonic import isotonic_regression
from sklearn.metrics import log_loss

import naively
from naively import NaiveBayes, NaivelyWarning, SettingError
from naively.tuning.coarse_bins import roundest
from naively.tuning.monotonic import _isotonic

pytestmark = pytest.mark.filterwarnings("ignore:The numbers in column")


def drawn(log_odds, rows=3000, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(rows, 3)), columns=list("abc"))
    X["shop"] = rng.choice(["north", "south", "pier", "kiosk"], rows, p=[0.5, 0.49, 0.005, 0.005])
    return X, (rng.logistic(size=rows) < log_odds(X)).to_numpy().astype(int)


def zigzag(X):
    return np.sin(4 * X.a) + 2 * X.a * X.b + X.a * X.b * X.c + X.a - X.b


def sweep(model, X, column, values):
    rows = X.loc[X.index.repeat(len(values))].assign(**{column: np.tile(values, len(X))})
    return model.predict_proba(rows)[:, 1].reshape(len(X), -1)


def edges_of(model, column):
    return next(table.axes[0].edges for table in model._model.scorer.tables if table.terms == [(column,)])


@pytest.mark.parametrize("interactions", ["auto", [("a", "b"), ("a", "shop"), ("a", "b", "c")]])
def test_monotonic_in_every_row_whatever_is_learned_later(interactions, tmp_path):
    X, y = drawn(zigzag)
    model = NaiveBayes(monotonic_cst={"a": 1, "b": -1}, interactions=interactions).fit(X, y)
    assert "a & b" in model.explain(X[:1]).terms
    grid = np.linspace(-6, 6, 150)
    for _ in range(2):
        assert (np.diff(sweep(model, X[:80], "a", grid)) >= 0).all()
        assert (np.diff(sweep(model, X[:80], "b", grid)) <= 0).all()
        model.partial_fit(X[:1500].assign(a=X.a * 9 + 20), 1 - y[:1500]).save(tmp_path / "m.nb")
        model = naively.load(tmp_path / "m.nb")


def test_an_interaction_that_keeps_the_direction_is_kept():
    def log_odds(X):
        return 3 * X.a * (X.shop == "north")

    (X, y), (new, truth) = drawn(log_odds), drawn(log_odds, seed=1)
    held, free, naive = (
        log_loss(truth, NaiveBayes(**settings).fit(X, y).predict_proba(new))
        for settings in ({"monotonic_cst": {"a": 1}}, {}, {"interactions": 0})
    )
    assert held < free + (naive - free) / 4


def test_isotonic_regression_agrees_with_scikit_learn():
    values, weights = np.random.default_rng(0).random((2, 3, 12))
    fitted = _isotonic(values, weights, 1, -1)
    for found, line, mass in zip(fitted, values, weights, strict=True):
        assert_allclose(found[:10], isotonic_regression(line[:10], sample_weight=mass[:10], increasing=False))
    assert_allclose(fitted[:, 10:], values[:, 10:])


def test_a_third_class_is_refused_and_changes_nothing():
    X, y = drawn(zigzag, 200)
    model = NaiveBayes(monotonic_cst={"a": 1}).fit(X, y)
    with pytest.raises(SettingError, match="needs two classes"):
        model.partial_fit(X[:1], [2])
    assert model.class_count_.sum() == 200


def test_too_few_rows_to_tune_leave_a_controlled_column_silent():
    X, y = drawn(zigzag, 12)
    with pytest.warns(NaivelyWarning, match='column "a" will give no evidence'):
        model = NaiveBayes(monotonic_cst={"a": 1}).fit(X, y)
    assert not np.ptp(sweep(model, X, "a", [-2, 0, 2]), axis=1).any()
    assert np.ptp(sweep(model, X, "b", [-2, 0, 2]), axis=1).all()
    assert "a is" not in model.explain(X[:1]).steps(0).split("no evidence")[-1]


def test_given_edges_are_flat_inside_through_interactions():
    X, y = drawn(zigzag)
    model = NaiveBayes(bins={"a": [-0.5, 1]}).fit(X, y)
    chances = sweep(model, X[:50], "a", [-9, -0.51, -0.5, 0.99, 1, 9])
    assert (chances[:, ::2] == chances[:, 1::2]).all()
    assert (chances[:, 0] != chances[:, 4]).all()


def test_controls_hold_where_another_cell_is_blank():
    X, y = drawn(zigzag)
    X["c"] += 2 * X.a + X.b
    model, blank = NaiveBayes(bins={"b": [0]}, monotonic_cst={"a": 1}).fit(X, y), X[:4].assign(c=np.nan)
    assert (np.diff(sweep(model, blank, "a", np.linspace(-3, 3, 50))) >= 0).all()
    assert_allclose(np.ptp(sweep(model, blank, "b", [0, 1, 2]), axis=1), 0, atol=1e-12)


def test_chosen_edges_are_round_and_follow_the_class():
    X, y = drawn(lambda X: 3.0 * (X.a > 0.5) - 3.0 * (X.a < -1))
    model = NaiveBayes(bins=3).fit(X.assign(a=5000 + 1000 * X.a), y)
    assert edges_of(model, 0).tolist() == [4000, 5500]
    assert len(edges_of(model, 1)) <= 2


def test_a_date_is_cut_where_a_month_starts():
    days = np.array(["2021-02-20", "2021-03-09", "2021-03-01"], "M8[D]").astype(float)
    assert roundest(days[0], days[1], dates=True) == days[2]


def test_rare_categories_share_one_bin_with_unseen_ones():
    X, y = drawn(lambda X: 1.0 * (X.shop == "north") - 4.0 * (X.shop == "pier"))
    model = NaiveBayes(bins=4, interactions=0).fit(X, y)
    north, south, *rare = sweep(model, X[:1], "shop", ["north", "south", "pier", "kiosk", "van"])[0]
    assert len({north, south, *rare}) == 3
    model = NaiveBayes(bins={"shop": 2}, interactions=0).fit(X, y)
    assert len({*sweep(model, X[:1], "shop", ["north", "south", "pier"])[0]}) == 2


def test_named_terms_are_all_there_and_no_others():
    X, y = drawn(zigzag)
    terms = NaiveBayes(interactions=["shop & c"]).fit(X, y).explain(X[:1]).terms
    assert [term for term in terms if "&" in term] == ["c & shop"]


def test_sparse_columns_are_refused():
    X, y = drawn(zigzag, 200)
    with pytest.raises(SettingError, match="dense"):
        NaiveBayes(monotonic_cst={0: 1}).fit(csr_array(X[["a", "b"]].to_numpy()), y)
