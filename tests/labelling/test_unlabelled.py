import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import naively
from naively import DataError, NaiveBayes, NaivelyWarning, SettingError

FEW = 45


@pytest.fixture(scope="module", params=["plain", "tuned"])
def pair(request, topics):
    """A model of a few labels, and the same with the other texts unlabelled."""
    X, y = topics.text[:FEW], topics.topic[:FEW]
    return NaiveBayes(request.param).fit(X, y), NaiveBayes(request.param).fit(
        X, y, unlabelled=topics.text[FEW:1000]
    )


def test_unlabelled_texts_raise_the_accuracy_and_leave_the_counts_alone(pair, topics):
    alone, helped = (model.score(topics.text[1000:], topics.topic[1000:]) for model in pair)
    assert helped > alone + 0.04
    assert pair[1].class_count_.tolist() == [15, 15, 15]
    assert "Trusted 955 unlabelled rows for" in pair[1].summary()


def test_they_survive_saving_merging_and_forgetting(pair, topics, tmp_path):
    model, new = pair[1], (topics.text[1000:1030], topics.topic[1000:1030])
    expected = model.predict_proba(topics.text[-50:])
    model.save(tmp_path / "m.nb")
    loaded = naively.load(tmp_path / "m.nb")
    merged = model.empty_like().partial_fit(*new).merge(model)
    assert_allclose(merged.predict_proba(new[0]), loaded.partial_fit(*new).predict_proba(new[0]), atol=1e-9)
    assert_allclose(loaded.forget(*new).predict_proba(topics.text[-50:]), expected, atol=1e-9)
    with pytest.raises(DataError, match="cannot have been learned"):
        loaded.forget(topics.text[FEW : FEW + 1], topics.topic[FEW : FEW + 1])


def test_a_later_class_sets_them_aside(pair, topics):
    alone, helped = (model.merge(model.empty_like()) for model in pair)
    with pytest.warns(NaivelyWarning, match="set aside"):
        helped.partial_fit(["la la la"], ["music"])
    alone.partial_fit(["la la la"], ["music"])
    assert_allclose(helped.predict_proba(topics.text[-9:]), alone.predict_proba(topics.text[-9:]))


def test_reasons_and_steps_include_them(pair, topics):
    why = pair[1].explain(topics.text[1200])
    first, second = why.contest()
    assert why.to_frame()["log_odds"].sum() == pytest.approx(why.scores[0, first] - why.scores[0, second])
    assert "what the unlabelled rows add" in why.steps()


@pytest.mark.parametrize("mode", ["plain", "tuned"])
def test_clusters_that_are_not_the_classes_do_no_harm(topics, mode):
    y = np.arange(len(topics)) % 2
    X = topics.text + np.where(y, " yes", " no")
    alone, helped = (NaiveBayes(mode).fit(X[:40], y[:40], unlabelled=rest) for rest in (None, X[40:1000]))
    assert helped.score(X[1000:], y[1000:]) >= alone.score(X[1000:], y[1000:]) - 0.02


@pytest.mark.parametrize("mode", ["plain", "tuned"])
def test_tables_gain_too(mode):
    random, y = np.random.default_rng(0), np.arange(2000) % 4
    X = random.normal(random.normal(0, 0.4, (4, 40))[y])
    alone, helped = (NaiveBayes(mode).fit(X[:40], y[:40], unlabelled=rest) for rest in (None, X[40:1000]))
    assert helped.score(X[1000:], y[1000:]) > alone.score(X[1000:], y[1000:]) + 0.04


def test_every_family_takes_part(model, mixed):
    X, y = mixed
    helped = NaiveBayes(**model.get_params()).fit(X[:45], y[:45], unlabelled=X[45:])
    assert_allclose(helped.predict_proba(X).sum(1), 1)
    assert "Verdict" in helped.explain(X[:1]).steps()
    assert "<h1>" in helped.report()


def test_one_label_a_class_cannot_vouch_for_anything():
    model = NaiveBayes().fit(["win cash", "see you"], ["spam", "ham"], unlabelled=["win now", "see it"])
    assert "for nothing" in model.summary()


def test_bad_input_is_refused():
    X, y = pd.DataFrame({"x": np.arange(40.0)}), np.arange(40) // 20
    with pytest.raises(DataError, match=r"Row 1 .* among the unlabelled rows"):
        NaiveBayes("plain").fit(X, y, unlabelled={"x": [1, "many"]})
    with pytest.raises(SettingError, match="monotonic"):
        NaiveBayes(monotonic_cst={"x": 1}).fit(X, y, unlabelled=X)


def test_the_command_uses_rows_whose_class_is_blank(cli, pair, topics, tmp_path):
    topics.assign(topic=topics.topic.where(topics.index < FEW))[["text", "topic"]][:1000].to_csv(
        tmp_path / "d.csv", index=False
    )
    flags = ["--plain"] * (pair[1].mode == "plain")
    ran = cli("train", tmp_path / "d.csv", "--use-unlabelled", *flags, "-o", tmp_path / "m.nb")
    assert "Trusted 955 unlabelled rows" in ran.err
    new = topics.text[-50:]
    assert_allclose(naively.load(tmp_path / "m.nb").predict_proba(new), pair[1].predict_proba(new), atol=1e-6)


def test_a_few_labels_are_found_in_a_file_larger_than_the_sample(cli, tmp_path):
    random, y = np.random.default_rng(0), np.arange(200_000) % 2
    table = pd.DataFrame(random.normal(y[:, None], 1, (len(y), 6)).round(2)).add_prefix("x")
    table.assign(y=np.where(table.index < 40, y.astype(str), None)).to_csv(tmp_path / "d.csv", index=False)
    ran = cli("train", tmp_path / "d.csv", "--use-unlabelled", "-o", tmp_path / "m.nb")
    assert "199,960 unlabelled rows" in ran.err
    assert naively.load(tmp_path / "m.nb").describe()["tuned"]
