"""The five drop-in classes give scikit-learn's numbers, and differ only where it is wrong."""

import inspect
import pickle

import joblib
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from sklearn import naive_bayes as peer
from sklearn.metrics import get_scorer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import naively

CASES = [
    ("GaussianNB", {}),
    ("GaussianNB", {"priors": [0.2, 0.3, 0.5], "var_smoothing": 0.01}),
    ("MultinomialNB", {}),
    ("MultinomialNB", {"alpha": np.linspace(0.1, 2, 7), "fit_prior": False}),
    ("ComplementNB", {}),
    ("ComplementNB", {"norm": True, "alpha": 0.2}),
    ("BernoulliNB", {}),
    ("BernoulliNB", {"binarize": 1.5, "class_prior": [0.2, 0.3, 0.5]}),
    ("CategoricalNB", {}),
    ("CategoricalNB", {"min_categories": 12, "alpha": 0.3}),
]
NAMES = sorted({name for name, _ in CASES})
METHODS = ["predict_proba", "predict_log_proba", "predict_joint_log_proba"]
each_class = pytest.mark.parametrize("name", NAMES)

rng = np.random.default_rng(0)
CODES = rng.integers(0, 3, 400)
X, Y = rng.poisson(1 + CODES[:, None] * np.linspace(0, 0.5, 7)), np.array(["b", "c", "a"])[CODES]
X[-1, 0] = 25
NUMBERS, SIDES = [[0.0], [2.0], [4.0], [6.0]], [0, 0, 1, 1]


def fitted_attributes(model):
    return {name: value for name, value in vars(model).items() if name.endswith("_") and name[0] != "_"}


def assert_same_fit(ours, theirs):
    assert fitted_attributes(ours).keys() == fitted_attributes(theirs).keys()
    for name, expected in fitted_attributes(theirs).items():
        pairs = (
            zip(vars(ours)[name], expected, strict=True)
            if isinstance(expected, list)
            else [(vars(ours)[name], expected)]
        )
        for found, wanted in pairs:
            assert np.asarray(found).dtype.kind == np.asarray(wanted).dtype.kind, name
            (assert_array_equal if np.asarray(wanted).dtype.kind in "UO" else assert_allclose)(found, wanted)


@pytest.mark.parametrize(("name", "options"), CASES)
@pytest.mark.parametrize(
    "make", [np.array, lambda x: pd.DataFrame(x, columns=list("abcdefg")), sp.csr_matrix]
)
@pytest.mark.filterwarnings("error")
def test_the_numbers_are_scikit_learns(name, options, make, form):
    x = make(X.astype(np.float64))
    dense = x.toarray() if sp.issparse(x) and name in ("GaussianNB", "CategoricalNB") else x
    weights = None if name == "GaussianNB" else np.linspace(0.5, 2, len(Y))
    ours = getattr(naively, name)(**options).fit(x, Y, weights)
    theirs = getattr(peer, name)(**options).fit(dense, Y, weights)
    assert_same_fit(ours, theirs)
    assert_array_equal(ours.predict(x), theirs.predict(dense))
    for method in METHODS:
        assert_allclose(getattr(ours, method)(x), getattr(theirs, method)(dense), 1e-9, 1e-12)


@each_class
def test_the_same_parameters_and_methods(name):
    ours, theirs = getattr(naively, name), getattr(peer, name)
    for method in (n for n in dir(theirs) if n == "__init__" or not n.startswith("_")):
        found, expected = (
            inspect.signature(getattr(cls(), method)).parameters.values() for cls in (ours, theirs)
        )
        assert [(p.name, p.default, p.kind) for p in found] == [(p.name, p.default, p.kind) for p in expected]


@each_class
def test_streaming_equals_one_fit(name):
    model = getattr(naively, name)()
    for rows in np.array_split(np.arange(len(Y))[::-1], [1, 2, 50, 300]):
        model.partial_fit(X[rows], Y[rows], classes=["c", "a", "b"]).predict(X[:1])
    assert_same_fit(model, getattr(peer, name)().fit(X, Y))


@each_class
def test_a_weight_is_a_number_of_rows(name):
    weights = np.r_[np.arange(len(Y) - 1) % 3, 0]
    repeated = getattr(peer, name)().fit(X.repeat(weights, 0), Y.repeat(weights))
    assert_same_fit(getattr(naively, name)().fit(X, Y, weights), repeated)


@each_class
@pytest.mark.parametrize("method", ["fit", "partial_fit"])
def test_a_refused_batch_changes_nothing(name, method):
    model = getattr(naively, name)().fit(X, Y)
    with pytest.raises(ValueError, match="NaN"):
        getattr(model, method)([[1.0] * 7, [np.nan] * 7], ["a", "b"])
    with pytest.raises(ValueError, match='"A"'):
        model.partial_fit(X[:2], ["a", "A"])
    assert_same_fit(model, getattr(peer, name)().fit(X, Y))


def test_float32_does_not_distort():
    x = (np.random.default_rng(1).normal(size=(200_000, 2)) + 1e4).astype(np.float32)
    y = np.arange(len(x)) % 2
    assert_same_fit(naively.GaussianNB().fit(x, y), peer.GaussianNB().fit(x.astype(np.float64), y))


@pytest.mark.parametrize("make", [np.array, sp.csr_array])
def test_without_smoothing_a_zero_count_rules_a_class_out(make, form):
    counts = naively.MultinomialNB(alpha=0).fit([[3, 0, 0], [1, 3, 0]], [0, 1])
    assert_allclose(
        counts.predict_proba(make([[2, 0, 0], [2, 0, 5], [0, 1, 0]]))[:, 0], [16 / 17, 16 / 17, 0]
    )
    flags = naively.BernoulliNB(alpha=0).fit([[1, 0], [1, 1], [0, 1], [1, 1]], SIDES)
    assert_allclose(flags.predict_proba(make([[1, 1], [1, 0], [0, 1], [0, 0]]))[:, 0], [0.5, 1, 0, 0.5])
    others = naively.ComplementNB(alpha=0).fit([[3, 0], [1, 3]], [0, 1])
    assert_allclose(others.predict_proba(make([[2, 0], [0, 1]]))[:, 0], [16 / 17, 0], atol=1e-300)


def test_a_constant_column_is_no_evidence():
    model = naively.GaussianNB(var_smoothing=0).fit(np.column_stack([NUMBERS, [7] * 4]), SIDES)
    assert model.predict_proba([[3.5, 9]])[0, 1] == pytest.approx(expit(2))
    assert_allclose(
        naively.GaussianNB().fit([[1], [1], [1]], [0, 0, 1]).predict_proba([[5]]), [[2 / 3, 1 / 3]]
    )


def test_an_unseen_code_is_no_evidence(form):
    model = naively.CategoricalNB().fit([[0], [0], [1], [1]], list("aaab"))
    assert_allclose(model.predict_proba([[2], [10**12], [0]])[:, 0], [3 / 4, 3 / 4, 27 / 32])


@pytest.mark.parametrize("make", [np.array, sp.csr_array, lambda x: np.array(x, float)])
def test_code_minus_one_is_missing(make, form):
    model = naively.CategoricalNB().fit(make([[0, 1], [0, -1], [1, 0], [-1, 0]]), list("aabb"))
    assert [counts.tolist() for counts in model.category_count_] == [[[2, 0], [0, 1]], [[0, 1], [2, 0]]]
    found = model.predict_proba(make([[-1, -1], [1, -1], [1, 7]]))[:, 0]
    assert_allclose(found, [1 / 2, 3 / 11, 3 / 11])
    for use in model.predict, lambda x: model.fit(x, ["a"]):
        with pytest.raises(ValueError, match="Negative values in data passed to CategoricalNB"):
            use(make([[0, -2]]))


def test_a_column_of_missing_codes_alone_needs_a_size_or_more_batches():
    with pytest.raises(ValueError, match="Column 1 holds only -1"):
        naively.CategoricalNB().fit([[0, -1]], ["a"])
    assert naively.CategoricalNB(min_categories=2).fit([[0, -1]], ["a"]).n_categories_.tolist() == [2, 2]
    model = naively.CategoricalNB().partial_fit([[0, -1]], ["a"], ["a", "b"]).partial_fit([[1, 2]], ["b"])
    assert model.n_categories_.tolist() == [2, 3]


def test_sparse_codes_without_smoothing_score_as_dense_ones():
    x, y, new = [[0, 1], [1, 1], [2, 0], [2, 1]], SIDES, np.array([[0, 1], [2, 1], [0, 0], [2, 0], [9, 1]])
    dense = naively.CategoricalNB(alpha=0).fit(x, y, [0.1, 0.2, 0.3, 0.7])
    sparse = naively.CategoricalNB(alpha=0).fit(sp.coo_array(x), y, [0.1, 0.2, 0.3, 0.7])
    assert_allclose(sparse.predict_joint_log_proba(sp.csc_array(new)), dense.predict_joint_log_proba(new))


@pytest.mark.parametrize("name", ["GaussianNB", "CategoricalNB"])
@pytest.mark.parametrize("dtype", [int, float])
def test_sparse_entries_that_share_a_cell_are_added(name, dtype):
    x = sp.csr_array((np.array([1, 1, 3, 1], dtype), [0, 0, 0, 0], [0, 2, 2, 3, 4]), shape=(4, 1))
    assert_same_fit(getattr(naively, name)().fit(x, SIDES), getattr(peer, name)().fit(x.toarray(), SIDES))


@each_class
def test_decision_function_is_the_log_odds_or_the_log_probabilities(name):
    for y, of_logs in (Y == "a", lambda logs: logs[:, 1] - logs[:, 0]), (Y, lambda logs: logs):
        expected = of_logs(getattr(peer, name)().fit(X, y).predict_log_proba(X))
        assert_allclose(getattr(naively, name)().fit(X, y).decision_function(X), expected, 1e-9, 1e-9)


def test_infinite_odds_can_be_scored():
    x, y = [[3, 0], [0, 3]], [0, 1]
    assert get_scorer("roc_auc")(naively.MultinomialNB(alpha=0).fit(x, y), x, y) == 1


@pytest.mark.parametrize("make", [np.array, sp.csr_array])
@pytest.mark.parametrize(
    ("name", "options", "train", "new", "message"),
    [
        ("CategoricalNB", {}, [[0.2], [1.7]], [[0], [1]], "0.2 is merged with 0"),
        ("CategoricalNB", {}, [[0], [1]], [[1.5], [0]], "1.5 is merged with 1"),
        ("MultinomialNB", {}, [[3, 0], [1, 2]], [[1, 1], [2, -1]], '"-1" in column "x2" is negative'),
        ("ComplementNB", {}, [[3, 0], [1, 2]], [[-0.5, 1]], '"-0.5" in column "x1" is negative'),
        ("ComplementNB", {"class_prior": [0.9, 0.1]}, [[3, 0], [1, 2]], [[1, 1]], "ignores class_prior"),
        ("BernoulliNB", {"binarize": None}, [[1, 0], [0, 1]], [[3, 1]], "outside that range"),
    ],
)
def test_a_silently_wrong_answer_is_kept_with_a_warning(name, options, train, new, message, make, form):
    with pytest.warns(naively.NaivelyWarning, match=message):
        found = getattr(naively, name)(**options).fit(make(train), [0, 1]).predict_proba(make(new))
    assert_allclose(found, getattr(peer, name)(**options).fit(train, [0, 1]).predict_proba(new))


def test_assigning_to_a_fitted_attribute_takes_effect():
    model = naively.GaussianNB().fit(NUMBERS, SIDES)
    assert model.predict([[3.5]]) == [1]
    with pytest.raises(ValueError, match="read-only"):
        model.theta_[0] += 2
    model.theta_ = model.theta_ + 2
    assert model.predict([[3.5]]) == [0]


@pytest.mark.parametrize("name", [*NAMES, "NaiveBayes"])
def test_it_works_in_pipeline_search_pickle_and_joblib(name, tmp_path):
    knob = "var_smoothing" if name == "GaussianNB" else "alpha"
    pipeline = make_pipeline(FunctionTransformer(np.abs), getattr(naively, name)())
    search = GridSearchCV(pipeline, {f"{name.lower()}__{knob}": [0.1, 1.0]}, cv=2, error_score="raise").fit(
        X, Y
    )
    direct = getattr(naively, name)(**{knob: next(iter(search.best_params_.values()))}).fit(X, Y)
    joblib.dump(search, tmp_path / "search")
    for copy in pickle.loads(pickle.dumps(search)), joblib.load(tmp_path / "search", mmap_mode="r"):
        assert_allclose(copy.predict_proba(X), direct.predict_proba(X))
        assert copy.best_estimator_[-1].partial_fit(X, Y).class_count_.sum() == 2 * len(Y)
