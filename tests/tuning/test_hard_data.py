"""Tuned mode on data that would mislead it: copies, drift, spikes, noise, gaps and tiny weights."""

import warnings

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose

from naively import NaiveBayes
from naively.errors import NaivelyWarning
from naively.model.dataset import Examples
from naively.model.trainer import Trainer
from naively.settings import Settings
from naively.tuning.edges import SortedColumns
from naively.tuning.fold_fit import INTERACTIONS_A_ROUND

pytestmark = [
    pytest.mark.filterwarnings("error::RuntimeWarning", "ignore::naively.errors.NaivelyWarning"),
    pytest.mark.usefixtures("without_compiling"),
]


def weak(rng, rows):
    y = np.arange(rows) % 2
    x = pd.DataFrame(rng.normal(size=(rows, 6)) + 0.3 * y[:, None]).add_prefix("x")
    return x.assign(kind=rng.choice(list("abcdefgh"), rows)), y


def confidence(model, x):
    return model.predict_proba(x).max(1).mean()


class TestCopies:
    @pytest.mark.parametrize("times", [2, 7])
    def test_a_repeated_file_gives_the_model_of_one(self, rng, times):
        (x, y), (later, _) = weak(rng, 300), weak(rng, 100)
        again = np.tile(np.arange(300), times)
        repeated = NaiveBayes().fit(x.iloc[again], y[again])
        assert_allclose(repeated.predict_proba(later), NaiveBayes().fit(x, y).predict_proba(later), atol=1e-4)
        assert "300 distinct" in str(repeated.summary())

    def test_an_oversampled_class_of_noise_is_not_learned_by_heart(self, rng):
        x, y = rng.normal(size=(550, 8)), np.arange(550) < 50
        again = np.append(np.tile(np.arange(50), 10), np.arange(50, 550))
        assert confidence(NaiveBayes().fit(x[again], y[again]), rng.normal(size=(500, 8))) < 0.62

    def test_repeated_sparse_noise_is_not_learned_by_heart(self, rng):
        x, y = sp.csr_matrix(rng.poisson(0.1, (600, 300))), np.arange(300) % 2
        again = np.tile(np.arange(300), 3)
        assert confidence(NaiveBayes().fit(x[again], y[again]), x[300:]) < 0.58

    def test_copies_are_found_among_rows_that_also_repeat_by_chance(self, rng):
        flips = rng.random((600, 20)) < np.where(np.arange(600) < 300, 0.03, 0.5)[:, None]
        x, y = np.where(flips, "y", "n"), flips[:, 0]
        assert "copies" not in str(NaiveBayes().fit(x, y).summary())
        assert "copies" in str(NaiveBayes().fit(np.tile(x, (2, 1)), np.tile(y, 2)).summary())

    def test_chance_repeats_keep_their_frequencies(self, rng):
        codes = rng.integers(0, 4, (6000, 3))
        truth = np.where(codes[:, 0] < 2, 0.8, 0.2)
        x = np.tile(codes, 4).astype(str).astype(object) + "v"
        model = NaiveBayes().fit(x, rng.random(6000) < truth)
        assert np.abs(model.predict_proba(x)[:, 1] - truth).mean() < 0.04

    def test_a_code_and_its_name_are_learned_by_heart(self, rng):
        city = rng.integers(0, 100, 2000)
        x = pd.DataFrame({"code": [f"c{i}" for i in city], "name": [f"n{i}" for i in city]})
        y = rng.integers(0, 2, 100)[city]
        assert NaiveBayes().fit(x, y).score(x, y) == 1


class TestDrift:
    def test_new_classes_beyond_the_range_are_told_apart(self, rng):
        y = np.arange(2000) % 2
        model = NaiveBayes().fit(pd.DataFrame({"size": rng.normal(2 * y)}), y)
        with pytest.warns(NaivelyWarning, match='stale.*column "size"'):
            model.partial_fit(pd.DataFrame({"size": rng.normal(100 + 100 * y[:400])}), y[:400] + 2)
        assert model.predict(pd.DataFrame({"size": [-1, 3, 100, 200]})).tolist() == [0, 1, 2, 3]

    def test_later_dates_are_noticed(self):
        x, y = pd.DataFrame({"day": pd.date_range("2020-01-01", periods=1500)}), np.arange(1500) // 400 % 2
        model = NaiveBayes().fit(x[:800], y[:800])
        with pytest.warns(NaivelyWarning, match='stale.*column "day"'):
            model.partial_fit(x[800:], y[800:])

    @pytest.mark.parametrize("first", [np.nan, 0.0])
    @pytest.mark.parametrize("families", [None, {"late": "gaussian"}])
    def test_a_column_that_was_flat_is_heard_later(self, rng, first, families):
        x, y = weak(rng, 1200)
        x["late"] = np.where(np.arange(1200) < 400, first, rng.normal(50 + 50 * y))
        model = NaiveBayes(families=families).fit(x[:400], y[:400])
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            model.partial_fit(x[400:], y[400:])
        assert model.score(x[400:], y[400:]) > (0.95 if np.isnan(first) else 0.7)
        assert any('"late"' in str(warning.message) for warning in caught) == (families is None)

    def test_a_category_that_was_empty_is_heard_later(self, rng):
        x, y = weak(rng, 1200)
        x["late"] = np.where(np.arange(1200) < 400, None, np.array(["a", "b"])[y])
        model = NaiveBayes(families={"late": "categorical"}).fit(x[:400], y[:400])
        assert model.partial_fit(x[400:], y[400:]).score(x[400:], y[400:]) > 0.95

    def test_long_tails_and_a_wild_value_are_no_drift(self, rng):
        y = np.arange(2000) % 2
        x = np.column_stack([rng.lognormal(y, 3), rng.integers(0, 2, 2000), rng.normal(y)])
        x[-1, 2] = 1e9
        model = Trainer(Examples(x[:1000], y[:1000])).fit(Settings())
        Trainer(Examples(x[1000:], y[1000:])).learn(model)
        assert model.staleness() is None


@pytest.mark.parametrize("spike", [0.0, 0.7])
def test_a_spike_leaves_its_neighbours_to_the_rest(rng, spike):
    y = np.arange(2000) % 2
    x = np.column_stack([np.where(y, spike, rng.normal(size=2000)), rng.normal(size=2000)])
    near = [[spike + gap, 0] for gap in (0, -0.03, -0.001, 0.001, 0.03)]
    found = NaiveBayes().fit(x, y).predict_proba(near)[:, 1]
    assert found[0] > 0.95
    assert found[1:].max() < 0.1


def test_a_spike_among_whole_numbers_keeps_edges_between_them():
    [edges] = SortedColumns(np.append(np.arange(1000.0), np.full(500, 300))[None]).edges(16)
    assert {299.5, 300.5} <= set(edges.tolist())


@pytest.mark.parametrize(("rows", "columns"), [(40, 50), (100, 20)])
def test_small_tables_of_noise_stay_near_the_prior(rng, rows, columns):
    found = []
    for _ in range(10):
        x = rng.normal(size=(rows + 200, columns))
        found.append(confidence(NaiveBayes().fit(x[:rows], np.arange(rows) % 2), x[rows:]))
    assert np.mean(found) < 0.55


def test_weights_that_sum_to_one_are_warned_of(rng):
    x, y = weak(rng, 500)
    with pytest.warns(NaivelyWarning, match="500 rows sum to only 1.*Divide the weights by their mean"):
        NaiveBayes().fit(x, y, sample_weight=np.full(500, 1 / 500))


def test_the_counts_of_a_grouping_are_frequencies():
    x = {"shop": [f"s{shop}" for shop in range(150) for _ in (0, 1)]}
    model = NaiveBayes().fit(x, [0, 1] * 150, sample_weight=[900, 100, 100, 900] * 75)
    assert model.predict_proba({"shop": ["s0", "s1"]})[:, 1] == pytest.approx([0.1, 0.9], abs=0.02)


def test_a_pair_that_the_trials_found_in_a_wide_table_is_kept():
    x = np.random.default_rng(1).normal(size=(4000, 200))
    y = x[:, -1] * x[:, -2] > 0
    assert NaiveBayes().fit(x[:2000], y[:2000]).score(x[2000:], y[2000:]) > 0.8


@pytest.mark.parametrize("seed", [3, 4])
def test_one_true_pair_does_not_let_in_a_second_round_of_chance_ones(seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(8000, 30))
    y = rng.random(8000) < np.where(x[:, 0] * x[:, 1] > 0, 0.9, 0.1)
    pairs = [term.columns for term in NaiveBayes().fit(x, y)._fitted.tuning.summaries if term.shape == "pair"]
    assert pairs[0] == (0, 1)
    assert len(pairs) <= INTERACTIONS_A_ROUND


def messages(rng, count):
    return np.array([" ".join(f"w{n}" for n in rng.zipf(1.3, 20) % 5000) for _ in range(count)], object)


@pytest.mark.parametrize("seed", range(6))
def test_a_word_never_counts_against_its_own_class(seed):
    texts, y = messages(np.random.default_rng(seed), 60).tolist(), np.arange(60) % 2
    assert NaiveBayes().fit(texts, y).score(texts, y) > 0.9


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("steadiness", [0.9, 1])
def test_recurring_messages_are_learned(seed, steadiness):
    rng = np.random.default_rng(seed)
    kinds, texts = rng.integers(50, size=2000), messages(rng, 50)
    model = NaiveBayes().fit(texts[kinds].tolist(), kinds % 2 ^ (rng.random(2000) > steadiness))
    usual = model.predict_proba(texts.tolist())[np.arange(50), np.arange(50) % 2]
    assert usual.min() > 0.5
    assert usual.mean() == pytest.approx(steadiness, abs=0.07)


def test_short_titles_are_text_however_many_there_are(rng):
    y = rng.integers(2, size=1000)
    titles = [f"{['shoes', 'laptop'][label]} w{rng.integers(3000)}x" for label in y]
    assert NaiveBayes().fit({"title": titles[:700]}, y[:700]).score({"title": titles[700:]}, y[700:]) == 1
