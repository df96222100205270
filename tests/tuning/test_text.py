"""Tuned text: honest, calibrated, and built from the counts as they now are."""

import os
import pickle
import subprocess
import sys
import unicodedata

import numpy as np
import pytest
from numpy.testing import assert_allclose

import naively
from naively import NaiveBayes, NaivelyWarning
from naively.data.labels import read_labels
from naively.data.rows import match
from naively.kernels import token_weights
from naively.kernels.dispatch import forcing
from naively.settings import Settings
from naively.stats.records import DamagedError
from naively.tables.text_evidence import evidence_of, strongest_tokens, telling_words
from naively.tuning.text.tune import tune_text
from naively.tuning.text.tuning import TextTuning


def corpus(count, classes=3, seed=0, length=10, signal=0.25):
    """Each word is, with chance `signal`, one of 12 that lean to the document's class."""
    generator = np.random.default_rng(seed)
    labels, shape = generator.permutation(count) % classes, (count, length)
    leaning = (8 * labels[:, None] + generator.integers(12, size=shape)) % (8 * classes)
    words = np.where(generator.random(shape) < signal, leaning, 2000 + generator.zipf(1.2, shape) % 3000)
    names = [
        "".join(letters)
        for letters in np.random.default_rng(0).choice(list("abcdefghilmnoprstué"), (5000, 5))
    ]
    return [" ".join(names[word] for word in row) for row in words], labels


def table_of(model):
    return model._scoring().tables[0]


@pytest.fixture(scope="module")
def model():
    """Short and long documents, so that every view is in use."""
    (short, a), (long, b) = corpus(200), corpus(100, seed=1, length=90, signal=0.05)
    return NaiveBayes().fit(short + long, [*a, *b])


@pytest.mark.parametrize("classes", [2, 5, 120, 210])
def test_it_is_accurate_and_calibrated(classes):
    train, (texts, labels) = corpus(max(900, 8 * classes), classes), corpus(1500, classes, seed=1)
    with forcing("compiled"):
        model = NaiveBayes().fit(*train)
    accuracy = model.score(texts, labels)
    assert accuracy > NaiveBayes(mode="plain").fit(*train).score(texts, labels) - 0.03
    assert model.predict_proba(texts).max(1).mean() == pytest.approx(accuracy, abs=0.07)


@pytest.mark.parametrize("copies", [1, 4])
def test_noise_gives_the_prior_though_copies_vouch_for_each_other(copies):
    texts, labels = corpus(400, 2, signal=0)
    model = NaiveBayes().fit(texts * copies, np.tile(labels, copies))
    assert model.predict_proba(corpus(400, 2, 1, signal=0)[0]).max(1).mean() < 0.6


def test_word_order_is_evidence():
    texts = [f"{noise} {pair}" for noise in corpus(40)[0] for pair in ("dog bites man", "man bites dog")]
    assert NaiveBayes().fit(texts, [0, 1] * 40).predict(["dog bites man", "man bites dog"]).tolist() == [0, 1]


def test_the_forms_and_threads_agree():
    train, new = corpus(150, 5), corpus(30, 5, seed=1)[0]
    with forcing("numpy"):
        expected = NaiveBayes(n_jobs=1).fit(*train).predict_proba(new)
    with forcing("compiled"):
        assert_allclose(NaiveBayes(n_jobs=3).fit(*train).predict_proba(new), expected, atol=1e-3)


def test_a_weight_is_so_many_copies():
    (texts, labels), new = corpus(120), corpus(30, seed=1)[0]
    weighted = NaiveBayes().fit(texts, labels, np.full(120, 3))
    assert_allclose(
        weighted.predict_proba(new), NaiveBayes().fit(texts, labels).predict_proba(new), atol=1e-6
    )


def test_case_and_normal_form_change_nothing(model):
    texts = corpus(20, seed=2)[0]
    changed = [unicodedata.normalize("NFD", text.upper()) for text in texts]
    assert_allclose(model.predict_proba(changed), model.predict_proba(texts), rtol=1e-12)


def test_a_saved_model_and_a_sparse_table_answer_the_same(model, form, tmp_path, monkeypatch):
    texts = corpus(20, seed=2)[0] + corpus(5, seed=2, length=90)[0]
    expected = model.predict_proba(texts)
    model.save(tmp_path / "m.nb")
    monkeypatch.setattr(token_weights, "_SMALL_TABLE", 50)
    loaded = naively.load(tmp_path / "m.nb")
    assert_allclose(list(loaded.predict_one(texts[0]).values()), expected[0], rtol=1e-9)
    assert_allclose(loaded.predict_proba(texts), expected, rtol=1e-9)


def test_new_words_count_and_forgetting_undoes_them(model):
    model, texts = pickle.loads(pickle.dumps(model)), corpus(20, seed=2)[0]
    before, news = model.predict_proba(texts), ([f"qqq zzz {i}" for i in range(5)], [2] * 5)
    assert model.partial_fit(*news).predict_one("qqq zzz")[2] > 0.6
    assert_allclose(model.forget(*news).predict_proba(texts), before, rtol=1e-9)


def test_a_new_class_competes_fairly():
    (texts, labels), (new, truth) = corpus(1000, 5), corpus(1000, 5, seed=1)
    texts, old = np.array(texts), labels < 4
    late = NaiveBayes().fit(texts[old], labels[old]).partial_fit(texts[~old], labels[~old])
    recalls = [
        (model.predict(new)[truth == 4] == 4).mean() for model in (late, NaiveBayes().fit(texts, labels))
    ]
    assert recalls[0] == pytest.approx(recalls[1], abs=0.07)


def test_old_classes_keep_their_corrections_when_a_class_arrives(model):
    texts = corpus(50, seed=2)[0]
    late = pickle.loads(pickle.dumps(model)).partial_fit([f"qqq zzz {i}" for i in range(5)], [3] * 5)
    assert late.predict(["qqq zzz"])[0] == 3
    # The same tuning, with corrections that are all for one class, shows whether they are in use.
    for _, table in late._fitted.tuning.terms[0].tuning.corrections:
        table[:] = 0
        table[:, 1] = 100 * np.sign(late._fitted.tuning.terms[0].tuning.corrected.weights[-1])
    assert (pickle.loads(pickle.dumps(late)).partial_fit(["qqq"], [3]).predict(texts) == 1).all()


def test_a_late_class_is_scored_alike_by_dense_and_sparse_tables(model, monkeypatch):
    texts, stored = [*corpus(20, seed=2)[0], "qqq"], pickle.dumps(model)
    news = [f"qqq {text}" for text in corpus(5, seed=4)[0]], [3] * 5
    expected = pickle.loads(stored).partial_fit(*news).predict_proba(texts)
    monkeypatch.setattr(token_weights, "_SMALL_TABLE", 50)
    assert_allclose(pickle.loads(stored).partial_fit(*news).predict_proba(texts), expected, rtol=1e-9)


def one_telling_word(length, seed=0):
    generator, labels = np.random.default_rng(seed), np.arange(400) % 2
    noise = [f"w{i}" for i in range(200)]
    texts = [
        " ".join(
            [["refund", "crash"][c if generator.random() < 0.85 else 1 - c], *generator.choice(noise, length)]
        )
        for c in labels
    ]
    return NaiveBayes().fit(texts, labels)


@pytest.mark.parametrize("seed", [0, 2])
@pytest.mark.parametrize("length", [6, 100])
def test_repeating_a_telling_word_never_reverses_the_answer(length, seed):
    model = one_telling_word(length, seed)
    for label, word in enumerate(["refund ", "crash "]):
        assert model.predict_proba([word * k for k in (1, 2, 10, 100, 10_000)])[:, label].min() > 0.85


def test_a_model_of_short_documents_reads_long_ones(form):
    model = one_telling_word(6)
    unknown = " ".join(f"z{i}" for i in range(200))
    assert model.predict([f"{unknown} refund", f"{unknown} crash", f"crash {unknown}"]).tolist() == [0, 1, 1]
    texts, table = ["refund w1 zz " * 60, "é crash " * 2000], table_of(model)
    scores = np.zeros((2, 2))
    table.add_documents(texts, scores)
    for text, expected in zip(texts, scores, strict=True):
        tokens = evidence_of(table, text).tokens
        assert_allclose(sum(token.contribution for token in tokens), expected)
        assert all(token.spans for token in tokens)
        assert "characters" in {token.view for token in tokens}


def test_a_small_job_does_not_load_numba():
    script = """
import sys, numpy as np, naively
words = np.random.default_rng(0).integers(300, size=(400, 7))
texts = [" ".join(f"word{w}" for w in row) for row in words]
naively.NaiveBayes().fit(texts, words[:, 0] % 4).predict(texts)
assert "numba" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True, env=os.environ | {"NAIVELY_KERNELS": ""})


def test_a_model_that_began_small_scores_as_plain_and_tunes_later():
    texts, labels = corpus(205)
    model = NaiveBayes().fit(texts[:5], labels[:5])
    assert_allclose(
        model.predict_proba(texts), NaiveBayes(mode="plain").fit(texts[:5], labels[:5]).predict_proba(texts)
    )
    words = table_of(model.partial_fit(texts[5:], labels[5:])).readings[0]
    assert words.name == "words"
    assert words.vocabulary.class_totals().sum() == sum(len(set(text.split())) for text in texts)


def test_the_vocabulary_limit_holds_in_tuned_mode(form):
    with pytest.warns(NaivelyWarning, match="rarest"):
        model = NaiveBayes(text={"vocabulary_limit": 60}).fit(*corpus(200))
    assert [len(reading.lexicon) for reading in table_of(model).readings] == [60] * 3
    assert model.score(*corpus(200, seed=1)) > 0.7


def test_options_that_only_plain_mode_reads_are_not_passed_over_in_silence():
    with pytest.warns(NaivelyWarning, match="plain"):
        NaiveBayes(text={"ngram_range": (1, 3)}).fit(*corpus(60))


def test_held_out_scores_are_as_good_as_those_of_new_documents(model):
    (texts, labels), (new, truth) = corpus(1000), corpus(1000, seed=1)
    rows, labelled = match(texts, model._fitted.schema), read_labels(labels, None, 1000)[0]
    tuned = tune_text(rows, 0, labelled, Settings(), every_row=True)
    expected = NaiveBayes().fit(texts, labels).score(new, truth)
    assert (tuned.held_out.argmax(1) == labels).mean() == pytest.approx(expected, abs=0.04)


@pytest.mark.parametrize("stop_words", [(), ("the",)])
def test_one_text_is_scored_as_in_a_batch(stop_words):
    texts, labels = corpus(300)
    texts = [f"{text} Café_{n % 7} averyveryverylongword{n % 3}, the 天气!" for n, text in enumerate(texts)]
    latin = [text.replace("天气", "") for text in texts[:20]]
    odd = [
        "",
        " ",
        "\0",
        "?",
        "zzz",
        "a " * 65,
        "é" * 498,
        "é" * 499,
        "caf&shy;é_1 \ud800 " * 9,
        latin[0] * 3,
    ]
    asked = [*texts[:3], *latin, *corpus(20, seed=1)[0], "".join(map(chr, range(128))), *odd]
    model = NaiveBayes(text={"stop_words": stop_words}).fit(texts, labels)
    (table,) = model._fitted.scorer.tables
    for reading in table.readings:
        reading.prepare()
    with forcing("compiled"):
        assert table._add_short(latin[0], np.zeros((1, len(model.classes_)))) == (not stop_words)
        alone = [list(model.predict_one(text).values()) for text in asked]
    assert_allclose(alone, model.predict_proba(asked), rtol=1e-9)


def test_a_group_cannot_vouch_for_itself(model):
    generator = np.random.default_rng(0)
    authors = np.repeat(np.arange(100), 5)
    texts, labels = (
        [f"author{a} note{n}" for n, a in enumerate(authors)],
        generator.integers(2, size=100)[authors],
    )
    rows, labelled = match(texts, model._fitted.schema), read_labels(labels, None, 500)[0]
    leaky, grouped = (tune_text(rows, 0, labelled, Settings(), True, groups) for groups in (None, authors))
    assert (leaky.held_out.argmax(1) == labels).mean() > 0.95
    assert (grouped.held_out.argmax(1) == labels).mean() < 0.7
    assert tune_text(rows, 0, labelled, Settings(), True, np.zeros(500, int)) is None


@pytest.mark.parametrize(
    "change",
    [
        {"views": ["words", "other"]},
        {"keys": ["0"]},
        {"unit": 0.0},
        {"smoothings": np.zeros(3)},
        {"views": ["words"]},
    ],
)
def test_a_damaged_tuning_is_refused(model, change):
    with pytest.raises(DamagedError):
        TextTuning.from_record(model._fitted.tuning.terms[0].tuning.to_record() | change)


@pytest.mark.parametrize("length", [10, 90])
def test_the_tokens_add_up_to_the_score(model, form, length):
    text, table = "Ünheard, " + corpus(1, seed=3, length=length)[0][0].upper(), table_of(model)
    evidence, scores = evidence_of(table, text), np.zeros((1, 3))
    table.add_documents([text], scores)
    assert_allclose(sum(token.contribution for token in evidence.tokens), scores[0])
    assert evidence.unknown[:2] == ["ünheard", ","]
    shown = [token for token in evidence.tokens if token.view != "characters"]
    assert all(
        text[start:end].lower() == token.token.strip() for token in shown for start, end in token.spans
    )
    leads = sorted((token.contribution[0] - token.contribution[1] for token in shown), reverse=True)
    reasons = strongest_tokens(table, [None, text], np.array([2, 0]), np.array([0, 1]), 3)
    assert reasons[0] == []
    assert_allclose([reason.strength for reason in reasons[1]], [lead for lead in leads[:3] if lead > 0])


def test_plain_evidence_by_hand():
    table = table_of(NaiveBayes(mode="plain").fit(["Cheap cheap pills", "see you soon"], ["spam", "ham"]))
    (token,), unknown, _ = evidence_of(table, "İİ CHEAP, cheap")
    assert (token.token, token.times, token.spans, len(unknown)) == ("cheap", 2, [(3, 8), (10, 15)], 1)
    assert_allclose(token.contribution, 2 * np.log([1 / 8, 3 / 8]))
    assert token.learned.tolist() == [0, 2]
    assert [word for word, _ in telling_words(table.readings[0].vocabulary, 2)[1]] == ["cheap", "pills"]


@pytest.mark.parametrize("alpha", [0, 1])
@pytest.mark.parametrize("event", ["multinomial", "bernoulli", "complement"])
@pytest.mark.parametrize("text", ["tea", "tea jam", "egg"])
def test_plain_evidence_adds_up_even_to_infinity(event, alpha, text):
    model = NaiveBayes(mode="plain", alpha=alpha, text={"event_model": event}).fit(
        ["tea tea jam", "tea egg"], [0, 1]
    )
    evidence = evidence_of(table_of(model), text)
    total = evidence.rest + sum(token.contribution for token in evidence.tokens)
    assert_allclose(total + np.log(1 / 2), model.predict_joint_log_proba([text])[0])
