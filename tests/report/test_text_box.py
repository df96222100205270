import numpy as np
import pandas as pd
import pytest

from naively import MultiLabelNB, NaiveBayes
from naively.report import form

SENTENCES = {
    "money": [
        "I was charged twice, please refund the payment!",
        "Die Straße ist teuer: Gebühr und Rückerstattung",
        "Верните деньги за оплату счёта",
        "ΛΟΓΑΡΙΑΣΜΟΣ και χρέωση ΟΔΟΣ",
        "请退款，我被扣了两次钱",
        "料金を返してください カード",
        "요금을 환불해 주세요",
        "أريد استرداد المال می‌خواهم",
        "कृपया पैसे वापस करें क्‍ष",
        "ขอเงินคืนด้วยครับ 💸",
        "İade ıslak ücret",
    ],
    "crash": [
        "The app won't start, it crashes at once?",
        "Das Programm stürzt ab",
        "Программа падает при запуске",
        "η εφαρμογή κολλάει",
        "程序一打开就崩溃了",
        "アプリがすぐ落ちます",
        "앱이 자꾸 꺼져요",
        "התוכנה קורסת מיד",
        "ऐप बार बार बंद होता है",
        "แอปค้างตลอด 💥",
    ],
    "login": ["I can't log in to my_account 2 times", "mot de passe oublié", "忘记密码了", "забыл пароль"],
}
AWKWARD = [
    "",
    " \n ",
    "zzz qqq",
    "STRASSE Gebu\u0308hr ＲＥＦＵＮＤ ｶｰﾄﾞ ﬁ ½ \u110b\u116d금",
    "re\xadfund pay&#8203;ment cra&shy;shes &#x200B;&amp; &#1234; lo\u200dg",
    "refund \U0001fa77 crash \U00011f04\U0001e030 👩‍👩‍👧 ❤️ 𠮷",
    "<img src=x> </script> __proto__ constructor \\u0041",
    "refund unknown " * 40,
    "密码" * 300,
    " ".join(SENTENCES["crash"] + SENTENCES["money"]) * 25,
]


def corpus(words):
    generator, rows = np.random.default_rng(0), []
    pools = {label: " ".join(sentences).split() for label, sentences in SENTENCES.items()}
    everything = [word for pool in pools.values() for word in pool]
    for label in [*SENTENCES] * 40:
        drawn = [*generator.choice(pools[label], 3), *generator.choice(everything, words)]
        rows.append((" ".join(generator.permutation(drawn)), label))
    rows += [(sentence, label) for label, sentences in SENTENCES.items() for sentence in sentences]
    return [*map(list, zip(*rows, strict=True))]


@pytest.mark.parametrize(
    ("words", "settings"),
    [
        (3, {}),
        (90, {"text": {"stop_words": "english"}}),
        (3, {"mode": "plain"}),
        (3, {"mode": "plain", "text": {"event_model": "bernoulli", "ngram_range": (1, 3)}}),
        (3, {"mode": "plain", "text": {"event_model": "complement", "stop_words": "english"}}),
        (0, {"mode": "plain", "alpha": 0}),
        (0, {"mode": "plain", "alpha": 0, "text": {"event_model": "bernoulli"}}),
    ],
)
def test_it_gives_the_librarys_probabilities_in_any_script(filled_in, words, settings):
    model = NaiveBayes(**settings).fit(*corpus(words))
    texts = [sentence for sentences in SENTENCES.values() for sentence in sentences] + AWKWARD
    texts += [text.upper() for text in texts[:12]]
    _, *states = filled_in(model, [{"text": text} for text in texts])
    for text, state, expected in zip(texts, states, model.predict_log_proba(texts), strict=True):
        # Logarithms, so that a sure answer hides no error.
        with np.errstate(divide="ignore"):
            shown = np.log([state["answer"][label] for label in model.classes_])
        assert np.maximum(shown, -700) == pytest.approx(np.maximum(expected, -700), abs=1e-3), text
        assert state["marked"] == [text] * bool(text.strip())
        assert state["images"] == 0


def test_reasons_and_marks_are_the_librarys(filled_in):
    model = NaiveBayes().fit(*corpus(3))
    texts = ["Please REFUND me, xrefunds", "Straße ПАРОЛЬ", "忘记密码", "pay\xadment crashes", "zzz"]
    _, *states = filled_in(model, [{"text": text} for text in texts])
    for text, state in zip(texts[:-1], states, strict=False):
        why = model.explain(text)
        expected = {reason.text: reason.strength for reason in why.reasons(n=3)}
        assert {name: state["leads"][name] for name in expected} == pytest.approx(expected, abs=1e-4)
        assert max(why.highlights()["text"], key=lambda piece: piece[1])[0] in state["for"]
    assert states[-1]["notes"] == ["text has no word that the model knows."]


def test_texts_beside_other_columns(filled_in):
    texts, labels = corpus(3)
    table = pd.DataFrame({"body": texts, "title": texts[3:] + texts[:3], "n": [*map(len, labels)]})
    model = NaiveBayes(families={"body": "text", "title": "text"}).fit(table[:120], labels[:120])
    rows = [{"body": "refund", "title": "密码 crashes", "n": "5"}, {"title": "пароль", "n": "5"}]
    for row, state in zip(rows, filled_in(model, rows)[1:], strict=True):
        assert state["answer"] == pytest.approx(model.predict_one(row), abs=1e-5)


@pytest.mark.parametrize("mode", ["plain", "tuned"])
def test_what_unlabelled_texts_add_is_scored_too(filled_in, mode):
    generator, labels = np.random.default_rng(0), np.arange(900) % 3
    words = np.array(["".join(generator.choice(list("bdfgklmnprstaeiou"), 7)) for _ in range(220)])
    texts = [
        " ".join(words[[*(60 * c + generator.integers(60, size=3)), *generator.integers(220, size=4)]])
        for c in labels
    ]
    model = NaiveBayes(mode).fit(texts[:45], labels[:45].astype(str), unlabelled=texts[45:])
    _, *states = filled_in(model, [{"text": text} for text in texts[-10:]])
    for text, state in zip(texts[-10:], states, strict=True):
        assert state["answer"] == pytest.approx(model.predict_one(text), abs=1e-5)
    assert "what the unlabelled rows add" in states[0]["leads"]
    assert "all together" in model.report(None, texts[-10:], np.roll(labels[-10:], 1).astype(str))


@pytest.mark.parametrize("mode", ["plain", "tuned"])
def test_tags_have_the_librarys_probabilities_and_thresholds(filled_in, mode):
    texts, labels = corpus(2)
    joined = [f"{one} {other}" for one, other in zip(texts, sorted(texts), strict=True)]
    tags = [
        sorted({label, labels[texts.index(other)]})
        for label, other in zip(labels, sorted(texts), strict=True)
    ]
    model, typed = MultiLabelNB(mode).fit(joined, tags), ["", "退款 crashes", "забыл пароль", *joined[:5]]
    _, *states = filled_in(model, [{"text": text} for text in typed])
    for state, chances, given in zip(states, model.predict_proba(typed), model.predict(typed), strict=True):
        assert state["answer"] == pytest.approx(dict(zip(model.classes_, chances, strict=True)), abs=1e-5)
        assert set(state["verdict"].split(", ")) == (set(given) or {"No tag"})


def test_a_cut_vocabulary_is_announced_and_keeps_the_telling_words(filled_in, monkeypatch):
    generator = np.random.default_rng(0)
    texts = [f"{word} rare{generator.integers(10**9)}" for word in ["good", "bad"] * 2000]
    model = NaiveBayes("plain").fit(texts, ["yes", "no"] * 2000)
    assert "To stay small" not in model.report()
    monkeypatch.setattr(form, "MOST_BYTES_WITH_TEXT", 2000)
    assert "most telling of the 4,002 words" in model.report()
    assert filled_in(model, [{"text": "good"}])[1]["answer"] == pytest.approx(
        model.predict_one("good"), abs=1e-5
    )
