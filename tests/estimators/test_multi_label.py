"""`MultiLabelNB`: one textbook model a tag when plain, honest when tuned, and exact under learning and forgetting."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.metrics import f1_score, log_loss, precision_recall_fscore_support
from sklearn.model_selection import cross_val_score

import naively
from naively import DataError, ModelError, MultiLabelNB, NaiveBayes, SettingError

NAMES = ["bill", "post", "rude"]


def tickets(n, seed=0):
    """Each tag shows in a word most of the time, and one also in a number, one in a category."""
    rng = np.random.default_rng(seed)
    flags = rng.random((n, 3)) < [0.4, 0.25, 0.1]
    shown = flags & (rng.random((n, 3)) < 0.8) | (rng.random((n, 3)) < 0.03)
    words = np.array(["refund", "parcel", "idiot"])
    frame = pd.DataFrame(
        {
            "text": [" ".join([*words[row], *(f"w{k}" for k in rng.integers(60, size=6))]) for row in shown],
            "amount": np.where(rng.random(n) < 0.1, np.nan, rng.lognormal(2 * flags[:, 0])),
            "channel": np.where(rng.random(n) < 0.2 + 0.6 * flags[:, 1], "shop", "web"),
            "items": rng.poisson(1 + flags[:, 1]),
            "again": rng.random(n) < 0.2 + 0.5 * flags[:, 2],
        }
    )
    return frame, flags.astype(int)


def lists(flags):
    return [[name for name, flag in zip(NAMES, row, strict=True) if flag] for row in flags]


X, Y = tickets(600)
NEW, TRUTH = tickets(1500, 1)
TEXTS, NEW_TEXTS = list(X["text"]), list(NEW["text"])


@pytest.fixture(scope="module", params=[["text"], ["amount", "channel", "items", "again"], list(X)], ids=len)
def tuned(request):
    return MultiLabelNB().fit(X[request.param], lists(Y))


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"alpha": 0},
        {"alpha": 0.2, "priors": "uniform"},
        {"text": {"event_model": "bernoulli"}, "families": {"amount": "kernel", "items": "poisson"}},
        {"text": {"event_model": "complement", "ngram_range": (1, 2)}, "families": {"amount": "lognormal"}},
    ],
)
def test_plain_is_the_textbook_model_of_each_tag(settings):
    weights = np.random.default_rng(0).choice([0, 0.5, 1, 3], len(X))
    found = MultiLabelNB("plain", **settings).fit(X, Y, weights).predict_proba(NEW)
    for tag in range(3):
        one = NaiveBayes("plain", **settings).fit(X, Y[:, tag], weights)
        assert_allclose(found[:, tag], one.predict_proba(NEW)[:, 1], atol=1e-9)


@pytest.mark.parametrize("family", ["multinomial", "complement", "bernoulli"])
def test_plain_is_the_textbook_model_of_a_sparse_matrix(family):
    counts = sparse.csr_array(np.random.default_rng(0).poisson(0.3 + np.tile(Y, 4)))
    found = MultiLabelNB("plain", families=family).fit(counts, sparse.csr_array(Y)).predict_proba(counts)
    one = NaiveBayes("plain", families=family).fit(counts, Y[:, 2])
    assert_allclose(found[:, 2], one.predict_proba(counts)[:, 1])


def test_every_form_of_tags_gives_one_model_and_comes_back_in_its_form():
    cells = [";".join(tags) for tags in lists(Y)]
    forms = [
        *(lists(Y), pd.Series(lists(Y)), pl.Series(lists(Y)), map(set, lists(Y)), [*map(str, lists(Y))]),
        *(
            cells,
            [cell.replace(";", ", ") or None for cell in cells],
            Y,
            Y.tolist(),
            Y > 0,
            sparse.csc_array(Y),
        ),
        *(pd.DataFrame(Y, columns=NAMES), pl.DataFrame(Y, schema=NAMES)),
        *(pd.DataFrame({"tags": lists(Y)}), pl.DataFrame({"tags": cells})),
    ]
    models = [MultiLabelNB("plain").fit(TEXTS, y) for y in forms]
    for model in models:
        assert_allclose(model.predict_proba(TEXTS), models[0].predict_proba(TEXTS))
    found = [model.predict(["parcel parcel refund refund refund"]) for model in models]
    assert found[0] == [["bill", "post"]]
    assert (found[5], found[6]) == (["bill;post"], ["bill,post"])
    assert found[7].tolist() == found[10].toarray().tolist() == [[1, 1, 0]]
    assert found[11].to_dict("records") == found[12].to_dicts() == [{"bill": 1, "post": 1, "rude": 0}]


def test_a_frames_columns_keep_their_order_and_an_empty_one_is_never_given():
    y = pd.DataFrame({"z": Y[:, 0], "never": 0, "always": 1, "a": Y[:, 1]})
    model = MultiLabelNB().fit(TEXTS, y)
    assert model.classes_.tolist() == list(y)
    assert model.predict_proba(["refund"])[0, 1:3].tolist() == [0, 1]
    assert model.partial_fit(TEXTS, y.to_numpy()).class_count_.tolist() == (2 * y.sum()).tolist()


def test_tuned_probabilities_are_as_honest_as_one_tuned_model_a_tag(tuned):
    found, rows = tuned.predict_proba(NEW), X[tuned.feature_names_in_]
    assert_allclose(found.mean(0), TRUTH.mean(0), atol=0.04)
    for tag in range(3):
        peer = NaiveBayes().fit(rows, Y[:, tag]).predict_proba(NEW)
        assert log_loss(TRUTH[:, tag], found[:, tag]) < 1.05 * log_loss(TRUTH[:, tag], peer)


def test_a_tags_explanation_has_its_probabilities(tuned):
    for place, tag in enumerate(NAMES):
        why = tuned.explain(NEW[:20], tag)
        assert_allclose(why.probabilities[:, 1], tuned.predict_proba(NEW[:20])[:, place], atol=1e-9)
        assert_allclose(why.base + why.contributions.sum(1), why.scores, atol=1e-9)
        assert "yes" in why.steps()


def test_saving_and_pickling_change_no_answer(tuned, tmp_path):
    tuned.save(tmp_path / "m.nb")
    for again in naively.load(tmp_path / "m.nb"), pickle.loads(pickle.dumps(tuned)):
        assert_array_equal(again.predict_proba(NEW), tuned.predict_proba(NEW))
        assert again.predict(NEW) == tuned.predict(NEW)


def test_merging_is_learning_and_forgetting_undoes_it(tuned):
    rows, tags = NEW[:300], [[*tags, "late"] if "post" in tags else tags for tags in lists(TRUTH[:300])]
    learned = pickle.loads(pickle.dumps(tuned)).partial_fit(rows, tags)
    merged = tuned.merge(tuned.empty_like().partial_fit(rows, tags))
    assert_allclose(merged.predict_proba(X), learned.predict_proba(X), atol=1e-9)
    assert_allclose(learned.forget(rows, tags).predict_proba(X), tuned.predict_proba(X), atol=1e-9)


@pytest.mark.parametrize("column", ["text", "amount"])
def test_a_later_tag_borrows_its_weights(column):
    model = MultiLabelNB().fit(X[[column]], lists(Y))
    late = {"text": [f"outage w{k} w{k + 1}" for k in range(40)], "amount": np.linspace(1e-3, 0.02, 40)}
    model.partial_fit({column: late[column]}, [["late"]] * 40)
    found = model.predict_proba({column: [late[column][5], X[column].dropna().max()]})[:, 1]
    assert model.classes_[1] == "late"
    assert found[0] > model.thresholds_[1] > 5 * found[1]


def test_noise_gets_the_prior():
    found = MultiLabelNB().fit(X, TRUTH[:600]).predict_proba(NEW)
    assert np.abs(found - TRUTH[:600].mean(0)).mean() < 0.06


def test_forgetting_a_row_without_its_tag_is_refused():
    for rows in ["red apple", "green pear", "blue plum"], {"size": ["s", "m", "l"]}:
        model = MultiLabelNB("plain").fit(rows, [["fruit"], [], []])
        with pytest.raises(DataError, match="lack a tag"):
            model.forget(rows[:1] if isinstance(rows, list) else {"size": ["s"]}, [[]])
        assert model.describe()["rows"] == 3


def test_thresholds_can_be_overridden_and_are_saved(tmp_path):
    model = MultiLabelNB().fit(TEXTS, Y)
    chosen = model.thresholds_
    model.set_params(threshold={1: 0.99}).save(tmp_path / "m.nb")
    assert naively.load(tmp_path / "m.nb").thresholds_.tolist() == [chosen[0], 0.99, chosen[2]]
    assert_array_equal(model.predict(NEW_TEXTS), model.predict_proba(NEW_TEXTS) > model.thresholds_)
    assert (model.predict(NEW_TEXTS, top=2).sum(1) == 2).all()


def test_the_figures_are_scikit_learns():
    model, weights = MultiLabelNB().fit(TEXTS, Y), np.arange(1500) % 3
    result, found = model.evaluate(NEW_TEXTS, TRUTH, weights), model.predict(NEW_TEXTS)
    for average in "micro", "macro":
        expected = f1_score(TRUTH, found, average=average, sample_weight=weights)
        assert getattr(result, f"{average}_f1") == pytest.approx(expected)
    expected = precision_recall_fscore_support(TRUTH, found, sample_weight=weights)
    assert_allclose(
        [[t.precision, t.recall, t.f1, t.rows] for t in result.tags.values()], np.transpose(expected)
    )
    best = TRUTH[np.arange(1500), model.predict_proba(NEW_TEXTS).argmax(1)]
    assert result.precision_at[1] == pytest.approx(np.average(best, weights=weights))
    assert cross_val_score(clone(model), TEXTS, Y, cv=2, scoring="f1_micro").min() > 0.75


def test_each_tag_has_its_own_reasons():
    found = MultiLabelNB().fit(TEXTS, lists(Y)).reasons(["parcel refund w1", "w1 w2"], 1)
    assert found == [{"bill": ["the word 'refund'"], "post": ["the word 'parcel'"]}, {}]


@pytest.mark.parametrize(
    ("settings", "y", "error", "words"),
    [
        ({}, 2 * Y, DataError, "not 0 or 1"),
        ({}, Y[:5], DataError, "600 rows"),
        ({}, [[]] * 600, DataError, "No row has a tag"),
        ({}, [[{"a": 1}]] * 600, DataError, "no string or number"),
        ({"threshold": 2}, Y, SettingError, "from 0 to 1"),
        ({"threshold": {"bil": 0.1}}, lists(Y), SettingError, '"bill"'),
        ({"priors": [0.5, 0.3, 0.2]}, Y, SettingError, "threshold"),
        ({"monotonic_cst": {"amount": 1}}, Y, SettingError, "many tags"),
    ],
)
def test_what_cannot_work_is_refused(settings, y, error, words):
    with pytest.raises(error, match=words):
        MultiLabelNB(**settings).fit(X[["amount"]], y)


def test_what_needs_one_class_a_row_is_refused():
    model = MultiLabelNB("plain").fit(TEXTS, Y)
    with pytest.raises(AttributeError, match="one class a row"):
        model.to_sql()
    with pytest.raises(ModelError, match="merges only"):
        model.merge(NaiveBayes("plain").fit(TEXTS, Y[:, 0]))


@pytest.mark.filterwarnings("ignore:In all 200 rows")
def test_a_column_that_goes_blank_is_marginalised_as_for_one_tag():
    columns = ["amount", "channel", "items"]
    model, blank = MultiLabelNB().fit(X[columns], Y), NEW[columns][:200].assign(items=np.nan)
    found = model.predict_proba(blank)[:, 1]
    assert_allclose(found, NaiveBayes().fit(X[columns], Y[:, 1]).predict_proba(blank)[:, 1], atol=0.06)
    assert_allclose(found, model.explain(blank, 1).probabilities[:, 1])


def test_characters_that_are_too_many_to_read_are_not_counted(monkeypatch, tmp_path):
    monkeypatch.setattr("naively.tuning.text.tune.MOST_CLASSES", 2)
    monkeypatch.setattr("naively.tuning.text.tune.MOST_CHARACTER_CELLS", 10)
    MultiLabelNB().fit(TEXTS, Y).partial_fit(NEW_TEXTS[:600], TRUTH[:600]).save(tmp_path / "m.nb")
    model = naively.load(tmp_path / "m.nb").forget(TEXTS, Y)
    assert not len(model._model.counts.statistics["text views 0"].vocabularies["characters"])
    assert model.reasons(["refund w1"], 1) == [{0: ["the word 'refund'"]}]
