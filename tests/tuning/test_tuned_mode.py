"""Tuned mode through the public interface, on data whose right answers are known."""

import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit, softmax
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

from naively import NaiveBayes
from naively.kernels.dispatch import forcing
from naively.model.record import from_record, to_record
from naively.stats.records import DamagedError
from naively.tables.quadratic import Quadratic
from naively.tuning import sample

pytestmark = [
    pytest.mark.filterwarnings("error::RuntimeWarning", "ignore::naively.errors.NaivelyWarning"),
    pytest.mark.usefixtures("without_compiling"),
]


def blobs(rng, rows, columns=4, classes=3, gap=1.5):
    y = np.arange(rows) % classes
    return rng.normal(size=(rows, columns)) + gap * rng.normal(size=(classes, columns))[y], y


def mixed(rng, rows):
    """Every kind of column but text. The class depends on a pair, a curve, a date and being missing."""
    a, b, size, day = rng.integers(0, 3, rows), rng.random(rows) < 0.5, *rng.normal(size=(2, rows))
    unknown = rng.random(rows) < 0.2
    odds = 3 * ((a == 0) ^ b) + size**2 + day - 2 * unknown - 2
    table = pd.DataFrame(
        {
            "colour": np.array(["red", "green", "blue"])[a],
            "member": b,
            "size": np.where(unknown, np.nan, size),
            "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(np.rint(30 * day), "D"),
            "shop": [f"s{number}" for number in rng.integers(0, 30, rows)],
        }
    )
    return table, np.where(rng.random(rows) < expit(odds), "yes", "no"), expit(odds)


def tuning_of(model):
    return model._model.tuning


def terms_of(model):
    return {term.columns: term for term in tuning_of(model).summaries}


class TestRepairs:
    def test_probabilities_come_near_the_true_ones(self):
        errors = np.zeros(2)
        for seed in range(6):
            X, y, truth = mixed(np.random.default_rng(seed), 5000)
            tuned, plain = (NaiveBayes(mode=mode).fit(X[:3000], y[:3000]) for mode in ("tuned", "plain"))
            errors += [
                np.abs(m.predict_proba(X[3000:])[:, 1] - truth[3000:]).mean() / 6 for m in (tuned, plain)
            ]
            assert terms_of(tuned)[4,].importance < terms_of(tuned)[3,].importance / 4
        assert errors[0] < 0.06 < 0.15 < errors[1]

    def test_copies_of_a_column_count_once(self):
        X, y = pd.DataFrame({f"c{i}": list("aabbba") * 300 for i in range(12)}), [0, 0, 0, 1, 1, 1] * 300
        model = NaiveBayes().fit(X, y)
        assert model.predict_proba(X[:1])[0, 0] == pytest.approx(2 / 3, abs=0.02)
        assert sum(term.weight for term in tuning_of(model).summaries) == pytest.approx(1, abs=0.15)

    @pytest.mark.parametrize(("rows", "columns"), [(500, 20), (80, 200)])
    def test_noise_gives_about_the_prior(self, rng, rows, columns):
        X, y = rng.normal(size=(rows + 300, columns)), np.arange(rows) % 2
        assert NaiveBayes().fit(X[:rows], y).predict_proba(X[rows:]).max(1).mean() < 0.6

    def test_exclusive_or_needs_a_pair(self, rng):
        X = rng.normal(size=(900, 8))
        y = (X[:, 2] > 0) ^ (X[:, 5] > 0)
        paired, naive = (NaiveBayes(interactions=n).fit(X[:600], y[:600]) for n in (1, 0))
        assert paired.score(X[600:], y[600:]) > 0.9 > 0.65 > naive.score(X[600:], y[600:])
        assert [columns for columns in terms_of(paired) if len(columns) == 2] == [(2, 5)]
        assert all(len(columns) == 1 for columns in terms_of(naive))

    def test_a_column_that_speaks_only_in_company(self, rng):
        """The second column is the first one's error: useless alone, and decisive beside it."""
        y, error = np.arange(800) % 2, rng.normal(size=800)
        X = np.column_stack([y + 5 * error + 0.2 * rng.normal(size=800), error])
        assert NaiveBayes(interactions=0).fit(X[:400], y[:400]).score(X[400:], y[400:]) > 0.95

    def test_a_linear_truth_is_learned_as_well_as_by_logistic_regression(self, rng):
        X = rng.normal(size=(2500, 15)) @ rng.normal(size=(15, 15))
        y = (0.2 * X @ rng.normal(size=(15, 3)) + rng.gumbel(size=(2500, 3))).argmax(1)
        models = NaiveBayes(), LogisticRegression(max_iter=1000)
        ours, theirs = (log_loss(y[1000:], m.fit(X[:1000], y[:1000]).predict_proba(X[1000:])) for m in models)
        assert ours < 1.06 * theirs

    def test_a_spike_differs_from_the_values_beside_it(self, rng):
        x = np.where(rng.random(2000) < 0.9, 0, rng.normal(size=2000))
        model = NaiveBayes().fit(x[:, None], x == 0)
        assert model.predict([[-0.3], [0.0], [0.3]]).tolist() == [False, True, False]

    def test_a_column_that_gives_the_class_away_is_flagged(self, rng):
        X, y = blobs(rng, 300, gap=0.5)
        terms = tuning_of(NaiveBayes().fit(np.column_stack([X, y]), y)).summaries
        assert [term.columns for term in terms if term.gives_away] == [(4,)] == [terms[0].columns]

    def test_priors_move_the_answer_as_bayes_rule_says(self, rng):
        X, y = blobs(rng, 300)
        given, observed = NaiveBayes(priors={0: 0.7, 1: 0.2, 2: 0.1}).fit(X, y), NaiveBayes().fit(X, y)
        expected = softmax(observed.predict_log_proba(X) + np.log([0.7, 0.2, 0.1]), 1)
        assert_allclose(given.predict_proba(X), expected, atol=1e-9)


class TestOddData:
    def test_too_few_rows_are_left_plain(self, rng):
        X, y = blobs(rng, 14)
        model = NaiveBayes().fit(X, y)
        assert tuning_of(model) is None
        assert_array_equal(model.predict_proba(X), NaiveBayes(mode="plain").fit(X, y).predict_proba(X))
        assert "only 60 rows" in tuning_of(NaiveBayes().fit(*blobs(rng, 60))).notes[0]

    def test_a_class_with_one_row_can_win(self, rng):
        X, y = blobs(rng, 120)
        X[0], y[0] = 9, 7
        model = NaiveBayes().fit(X, y)
        assert model.predict(X[:1])[0] == 7
        assert model.score(X, y) > 0.9

    @pytest.mark.parametrize("value", [1.0, np.nan])
    def test_columns_without_evidence_give_the_prior(self, value):
        X = np.full((100, 2), value)
        assert_allclose(
            NaiveBayes().fit(X, [0, 0, 0, 1] * 25).predict_proba(X[:1]), [[0.75, 0.25]], atol=0.01
        )

    @pytest.mark.parametrize(("scale", "shift"), [(1e-90, 0), (1e90, 0), (1, 1e9)])
    def test_units_do_not_matter(self, rng, scale, shift):
        X, y = blobs(rng, 200, gap=0.7)
        moved = NaiveBayes().fit(X * scale + shift, y).predict_proba(X * scale + shift)
        assert_allclose(moved, NaiveBayes().fit(X, y).predict_proba(X), atol=0.01)

    def test_a_wild_value_learned_later_does_not_set_the_slopes(self, rng):
        X, y = blobs(rng, 600, gap=0.7)
        model = NaiveBayes().fit(X, y)
        before = model.predict_proba(X)
        assert_allclose(model.partial_fit([[1e30, 0, 0, 0]], [0]).predict_proba(X), before, atol=0.05)

    def test_a_table_of_frequencies_is_taken_at_its_word(self):
        X = pd.DataFrame({"a": list("nnyy") * 2, "b": list("nyny") * 2})
        counts = np.array([900, 200, 300, 600, 100, 800, 700, 400])
        model = NaiveBayes().fit(X, [0] * 4 + [1] * 4, sample_weight=counts)
        assert_allclose(model.predict_proba(X[:4])[:, 0], counts[:4] / 1000, atol=0.02)

    def test_survey_weights_do_not_pass_for_certainty(self, rng):
        X, y = rng.normal(size=(800, 10)), np.arange(500) % 2
        model = NaiveBayes().fit(X[:500], y, sample_weight=rng.uniform(1e4, 1e5, 500))
        assert model.predict_proba(X[500:]).max(1).mean() < 0.6

    def test_classes_beyond_the_bound_compete_on_equal_terms(self, rng, monkeypatch):
        monkeypatch.setattr(sample, "MOST_CLASSES", 10)
        monkeypatch.setattr(sample, "MOST_SCORES", 2500)
        X, y = blobs(rng, 2400, 6, 40, 3)
        model = NaiveBayes().fit(X[:1600], y[:1600])
        assert model.score(X[1600:], y[1600:]) > 0.95
        assert "10 of the 40 classes" in tuning_of(model).notes[0]
        assert "Tuned on 250 rows" in tuning_of(model).notes[1]

    def test_sparse_counts_are_calibrated(self, rng):
        y = np.arange(900) % 3
        X = sp.csr_array(np.repeat(rng.poisson(rng.gamma(8, 0.03, (3, 60))[y]), 8, 1))
        models = (NaiveBayes(mode=mode).fit(X[:600], y[:600]) for mode in ("tuned", "plain"))
        tuned, plain = (log_loss(y[600:], model.predict_proba(X[600:])) for model in models)
        assert tuned < 0.6 * plain

    def test_sparse_columns_are_heard_in_company(self, rng):
        y, error = np.arange(800) % 2, rng.poisson(6, 800)
        X = sp.csr_array(np.column_stack([y + error, error, rng.poisson(3, (800, 3))]))
        model = pickle.loads(pickle.dumps(NaiveBayes().fit(X[:500], y[:500])))
        assert model.score(X[500:], y[500:]) > 0.95
        assert NaiveBayes(families="multinomial").fit(X[:500], y[:500]).score(X[500:], y[500:]) < 0.9

    @pytest.mark.parametrize("family", ["gaussian", "kernel", "lognormal", "poisson", "bernoulli"])
    def test_a_chosen_family_keeps_its_shape_and_is_weighed(self, rng, family):
        y = np.arange(600) % 2
        x = rng.poisson(0.5 + y) + (family == "lognormal")
        single = NaiveBayes(mode="plain", families=family).fit(x[:, None], y)
        copies = np.tile(x[:, None], 5)
        model = NaiveBayes(families=family).fit(copies, y)
        assert {term.shape for term in tuning_of(model).summaries} == {family}
        assert log_loss(y, model.predict_proba(copies)) < 1.02 * log_loss(y, single.predict_proba(x[:, None]))

    def test_a_chosen_gaussian_stands_beside_tuned_columns(self, rng):
        tables = NaiveBayes(families={"x2": "gaussian"}).fit(*blobs(rng, 300))._model.scorer.tables
        assert [type(table) for table in tables if any(1 in term for term in table.terms)] == [Quadratic]

    def test_text_with_few_distinct_documents_is_weighed_as_it_is(self, rng):
        sentences = np.array(["the parcel came on time " * 3, "nobody ever answered my calls " * 3])
        y = np.arange(400) % 2
        X = pd.DataFrame({"said": sentences[y ^ (rng.random(400) < 0.2)], "noise": rng.random(400)})
        model = pickle.loads(pickle.dumps(NaiveBayes(families={"said": "text"}).fit(X, y)))
        assert model.predict_proba(X).max(1).mean() == pytest.approx(0.8, abs=0.05)


class TestCounts:
    def test_the_same_data_give_the_same_model_in_either_form_of_the_kernels(self, rng):
        X, y, _ = mixed(rng, 1500)
        first = NaiveBayes().fit(X, y)
        with forcing("compiled"):
            second = NaiveBayes(n_jobs=2).fit(X, y)
        assert_allclose(second.predict_proba(X), first.predict_proba(X), atol=1e-12)
        assert first.merge(second).class_count_.sum() == 3000

    def test_tables_follow_the_counts_through_learning_merging_and_forgetting(self, rng):
        X, y, _ = mixed(rng, 900)
        model = NaiveBayes().fit(X[:600], y[:600])
        before = model.predict_proba(X)
        merged = model.merge(model.empty_like().partial_fit(X[600:], y[600:]))
        after = model.partial_fit(X[600:], y[600:]).predict_proba(X)
        assert np.abs(after - before).max() > 0.02
        assert_allclose(merged.predict_proba(X), after, atol=1e-9)
        assert_allclose(model.forget(X[600:], y[600:]).predict_proba(X), before, atol=1e-9)

    def test_a_new_class_competes_even_on_a_column_that_did_not_matter(self, rng):
        X, y = rng.normal(size=(1800, 3)), np.arange(1800) % 3
        X[:, 0] += 4 * (y == 1)
        X[:, 1] += 4 * (y == 2)
        old, late = (y < 2) & (np.arange(1800) < 900), (y == 2) & (np.arange(1800) < 900)
        model = NaiveBayes().fit(X[old], y[old]).partial_fit(X[late], y[late])
        assert np.mean(model.predict(X[900:][y[900:] == 2]) == 2) > 0.75
        assert model.score(X[900:], y[900:]) > 0.88


@pytest.fixture(scope="module")
def saved():
    X, y, _ = mixed(np.random.default_rng(1), 600)
    return pickle.dumps(to_record(NaiveBayes(families={"day": "gaussian"}).fit(X, y)._model))


@pytest.mark.parametrize(
    ("path", "value"),
    [
        (["bias"], np.zeros(5)),
        (["units"], np.zeros(2)),
        (["lookup", "axes", 0, "column"], 99),
        (["lookup", "axes", 0, "column"], 2),
        (["lookup", "axes", 2, "edges"], np.array([2.0, 1.0])),
        (["lookup", "lookups", 0, "axes"], [0, 0]),
        (["lookup", "lookups", 0, "axes"], [-1]),
        (["lookup", "lookups", 0, "weight"], float("nan")),
        (["lookup", "lookups", 0, "shrink"], 0.0),
        (["lookup", "lookups", 0, "correction"], np.zeros((2, 1), "f4")),
        (["discriminant", "places"], np.array([0, 9])),
        (["discriminant", "scale"], np.zeros(2)),
        (["discriminant", "columns"], np.array([0, 1])),
        (["counted", "key"], "nothing"),
        (["counted", "complement"], True),
        (["summaries", 0, "columns"], np.array([7])),
    ],
)
def test_a_damaged_tuning_is_refused(saved, path, value):
    record = pickle.loads(saved)
    from_record(record)
    part = record["tuning"]
    for step in path[:-1]:
        part = next((term for term in record["tuning"]["terms"] if term["kind"] == step), None) or part[step]
    part[path[-1]] = value
    with pytest.raises(DamagedError):
        from_record(record)
