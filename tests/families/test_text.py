"""Plain text against scikit-learn and by hand, and the laws of its counts."""

import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from sklearn import naive_bayes
from sklearn.feature_extraction.text import CountVectorizer

import naively
from naively import DataError, NaiveBayes, NaivelyWarning, SettingError, TextOptions
from naively.kernels import token_weights
from naively.kernels.dispatch import forcing
from naively.stats.records import DamagedError, same_record
from naively.stats.vocabulary import Vocabulary

PEERS = {"multinomial": "MultinomialNB", "bernoulli": "BernoulliNB", "complement": "ComplementNB"}
MAIL = ["Cheap cheap pills", "see you soon"], ["spam", "ham"]


def plain(alpha=None, n_jobs=None, **text):
    return NaiveBayes(mode="plain", alpha=alpha, n_jobs=n_jobs, text=text)


def corpus(count, classes=3, seed=0, length=12):
    generator = np.random.default_rng(seed)
    labels = np.arange(count) % classes
    words = generator.zipf(1.3, (count, length)) % 400 + labels[:, None]
    return [
        " ".join(f"W{word}" for word in row[: 1 + i % length]) + "." for i, row in enumerate(words)
    ], labels


def vocabulary(model):
    return model._fitted.counts.statistics["text 0"].vocabularies["tokens"]


@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize("classes", [3, 11])
@pytest.mark.parametrize("event", PEERS)
def test_the_numbers_are_scikit_learns(form, event, classes, sparse, monkeypatch):
    if sparse:
        monkeypatch.setattr(token_weights, "_SMALL_TABLE", 50)
    (texts, labels), (new, _) = corpus(90, classes), corpus(30, seed=1)
    weights, options = np.linspace(0.1, 3, 90), {"ngram_range": (1, 2), "stop_words": ["w2"]}
    model = plain(0.5, event_model=event, **options).fit(texts, labels, weights)
    counter = CountVectorizer(**options)
    peer = getattr(naive_bayes, PEERS[event])(alpha=0.5).fit(counter.fit_transform(texts), labels, weights)
    prior = peer.class_log_prior_ if event == "complement" else 0
    assert_allclose(
        model.predict_joint_log_proba(new), peer.predict_joint_log_proba(counter.transform(new)) + prior
    )


@pytest.mark.parametrize("event", PEERS)
def test_a_few_tokens_weigh_what_they_do_in_the_whole_table(event):
    texts, labels = corpus(1500)
    model = plain(event_model=event, ngram_range=(1, 3)).fit(texts[:1400], labels[:1400])
    model.partial_fit(texts[1400:], labels[1400:])
    reading = model._scoring().tables[0].readings[0]
    one = model.predict_one(texts[-1] + " unheard")
    assert reading._whole is None
    reading.prepare()
    assert one == pytest.approx(model.predict_one(texts[-1] + " unheard"), rel=1e-12)


def test_threads_and_forms_give_one_vocabulary_in_one_order():
    texts, labels = corpus(300, length=40)
    texts = [f"{text}{' ' * 4000}end{i}" for i, text in enumerate(texts)]
    with forcing("numpy"):
        expected = vocabulary(plain(n_jobs=1).fit(texts, labels)).to_record()
    with forcing("compiled"):
        assert same_record(vocabulary(plain(n_jobs=3).fit(texts, labels)).to_record(), expected)


@pytest.mark.parametrize("text", ["", "  ", None, np.nan, "unheard", "😀", "\ud800", "\0", "a b", 7])
@pytest.mark.parametrize("mode", ["plain", "tuned"])
def test_a_document_without_a_known_word_gets_the_prior(form, mode, text):
    model = NaiveBayes(mode=mode).fit([*MAIL[0], "see\0you \udc80", None], [*MAIL[1], "ham", "ham"])
    assert_allclose(model.predict_proba(["pills", text])[1], [3 / 4, 1 / 4])


def test_a_huge_document_is_scored_in_full():
    with forcing("compiled"):
        model = plain().fit(*MAIL)
        scores = model.predict_joint_log_proba(["cheap " * 500_000 + "x" * 1_000_000])
    assert_allclose(scores, [np.log(1 / 2) + 500_000 * np.log([1 / 8, 3 / 8])])


@pytest.mark.parametrize("hold", [list, np.array, pd.Series, pl.Series, pa.array])
def test_any_container_of_strings(hold):
    assert_allclose(plain().fit(hold(MAIL[0]), MAIL[1]).predict_proba(hold(["CHEAP!"])), [[1 / 4, 3 / 4]])


def test_own_tokens_are_taken_as_given(form):
    model = plain().fit([{"text": ["A", "A", "New York"]}, {"text": ["a"]}], ["x", "y"])
    assert vocabulary(model).lexicon.strings() == ["A", "New York", "a"]
    assert model.predict_one({"text": ["A"]})["x"] == pytest.approx((3 / 6) / (3 / 6 + 1 / 4))
    with pytest.raises(DataError, match=r"Row 1 .* is not text"):
        model.predict([{"text": ["A"]}, {"text": ["A", 3]}])


@pytest.mark.parametrize(
    ("event", "text", "first"),
    [
        ("multinomial", "tea", (2 / 3) / (2 / 3 + 1 / 2)),
        ("multinomial", "tea jam", 1),
        ("multinomial", "jam egg", 1 / 2),
        ("bernoulli", "tea jam", 1),
        ("bernoulli", "tea", 1 / 2),
        ("bernoulli", "tea egg", 0),
        ("complement", "egg", 0),
    ],
)
def test_no_smoothing(form, event, text, first):
    model = plain(0, event_model=event).fit(["tea tea jam", "tea egg"], ["a", "b"])
    assert_allclose(model.predict_proba([text])[0, 0], first)


@pytest.mark.parametrize("event", PEERS)
def test_batches_merges_and_forgetting_equal_one_fit(form, event, tmp_path):
    (texts, labels), (other, _) = corpus(60, 4), corpus(20, seed=5)
    weights, model = np.linspace(0.1, 2, 60), plain(event_model=event)
    for i in reversed(range(30)):
        model.partial_fit(texts[i : i + 1], labels[i : i + 1], sample_weight=weights[i : i + 1])
    extra = other, [9, 0] * 10, np.full(20, 0.3)
    model = model.merge(plain(event_model=event).fit(*extra))
    model.partial_fit(texts[30:], labels[30:], sample_weight=weights[30:]).forget(*extra).save(
        tmp_path / "m.nb"
    )
    model, whole = naively.load(tmp_path / "m.nb"), plain(event_model=event).fit(texts, labels, weights)
    assert sorted(vocabulary(model).lexicon.strings()) == sorted(vocabulary(whole).lexicon.strings())
    assert_allclose(model.predict_joint_log_proba(other), whole.predict_joint_log_proba(other))


@pytest.mark.parametrize(
    ("text", "message"),
    [("cheap cheap cheap", '"cheap"'), ("soon", '"soon"'), ("new", '"new"'), ("pills", "leave")],
)
def test_what_was_never_learned_cannot_be_forgotten(text, message):
    model = plain().fit(*MAIL)
    with pytest.raises(DataError, match=message):
        model.forget([text], ["spam"])
    assert_allclose(model.predict_proba(["cheap"]), [[1 / 4, 3 / 4]])


def test_past_the_limit_the_rarest_go_and_the_user_is_told():
    model = plain(vocabulary_limit=3).fit(["tea tea tea jam", "egg egg"], ["a", "b"])
    with pytest.warns(NaivelyWarning, match="rarest are dropped"):
        model.partial_fit(["ham ham tea"], ["b"])
    assert vocabulary(model).lexicon.strings() == ["tea", "egg", "ham"]
    with pytest.warns(NaivelyWarning, match="approximate"):
        model.forget(["tea tea tea jam"], ["a"])
    assert vocabulary(model).counts_of(["tea", "jam"]).tolist() == [[1], [0]]
    with pytest.warns(NaivelyWarning, match="rarest are dropped"):
        plain(vocabulary_limit=2).fit(*MAIL)


@pytest.mark.parametrize(
    "options",
    [
        {"event_model": "poisson"},
        {"ngram_range": (2, 1)},
        {"ngram_range": 2},
        {"stop_words": "french"},
        {"vocabulary_limit": 0},
        {"stopwords": []},
    ],
)
def test_a_bad_option_is_named(options):
    with pytest.raises(SettingError, match="|".join([*options, "poisson"])):
        plain(**options).fit(*MAIL)


def test_options_survive_json():
    options = TextOptions("bernoulli", (1, 2), "english", 10)
    assert TextOptions.from_json(options.to_json()) == options


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("classes", lambda a: a + 1),
        ("classes", lambda a: a - 1),
        ("lengths", lambda a: a + 1),
        ("cells_per_token", lambda a: a + 1),
        ("cells_per_token", lambda a: a[1:]),
        ("weight", lambda a: a * 0),
        ("bytes", lambda a: a.astype(np.int32)),
    ],
)
def test_a_damaged_record_is_refused(name, change):
    record = vocabulary(plain().fit(*MAIL)).to_record()
    with pytest.raises(DamagedError):
        Vocabulary.from_record(record | {name: change(record[name])}, 2, 100)


def test_a_small_job_loads_nothing_heavy():
    script = """
import sys
from naively.data.rows import Row
from naively.model.dataset import Examples
from naively.model.trainer import Trainer
from naively.settings import Settings
model = Trainer(Examples([f"word{i % 2} other{i}" for i in range(40)], [0, 1] * 20)).fit(Settings())
assert model.tuning and model.scorer.probabilities_of_one(Row("word1", model.schema))[1] > 0.5
print(*{"numba", "scipy", "polars"} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == ""
