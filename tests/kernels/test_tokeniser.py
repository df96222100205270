"""The tokenising rules, and the batch tokenisers against them."""

import sys
import unicodedata
from unittest import mock

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.feature_extraction.text import CountVectorizer

from naively.kernels import batch_tokenise
from naively.kernels.batch_tokenise import cut
from naively.kernels.dispatch import forcing
from naively.kernels.spans import decoded
from naively.kernels.tokeniser import SHORT, View, folded, origins, tokens_of

RICH = View(rich=True)
VIEWS = [
    View(),
    View(1, 3),
    View(2, 2),
    View(stop_words=("ab", "天", "天气")),
    View(1, 2, stop_words=("ab", "天")),
    RICH,
    View(2, 2, rich=True),
    View(3, 4, rich=True, characters=True),
    View(rich=True, opening=True),
    View(2, 2, rich=True, stop_words=("a",)),
    View(rich=True, visible_only=True),
    View(3, 4, rich=True, characters=True, clipped=True),
]
AWKWARD = "abAB1_ .,\0\n\x85éİßΣ\u0301\u200d天气あกั๑हिन्😀\ufe0f\ud800𠀀ﬁ"
TEXTS = st.text(st.sampled_from(AWKWARD) | st.characters(), max_size=30) | st.none()


def batched(documents, views, form):
    with forcing(form), mock.patch.object(batch_tokenise, "_FEWEST_CHARACTERS", 0):
        for spans in cut(documents, views):
            tokens = list(map(decoded, spans.pieces()))
            yield [tokens[spans.rows[row] : spans.rows[row + 1]] for row in range(len(documents))]


def assert_forms_agree(documents, views):
    for view, *forms in zip(
        views, *(batched(documents, views, f) for f in ("numpy", "compiled")), strict=True
    ):
        assert forms == [[tokens_of(document, view) for document in documents]] * 2, view


@pytest.mark.parametrize(
    ("text", "view", "tokens"),
    [
        ("I can't GO_2 x9", View(), ["can", "go_2", "x9"]),
        ("免费 win奖金", View(), ["免", "免费", "费", "win", "奖", "奖金", "金"]),
        ("กินข้าว", View(), ["กิ", "กิน", "น", "นข้", "ข้", "ข้า", "า", "าว", "ว"]),
        ("हिन्दी भाषा", View(), ["हिन्दी", "भाषा"]),
        ("안녕 세계", View(), ["안녕", "세계"]),
        ("ab\0cd\ud800ef 😀", View(), ["ab", "cd", "ef"]),
        ("pay the big bill", View(2, 2, stop_words=("the",)), ["pay big", "big bill"]),
        ("I ❤️ Straße!", RICH, ["i", "❤", "strasse", "!"]),
        ("Who's 他们", View(2, 2, rich=True), [" who", "who '", "' s", "s 他", "他们", "们 "]),
        ("Cat", View(3, 4, rich=True, characters=True), [" ca", " cat", "cat", "cat ", "at "]),
        (["New York", "", "X"], View(1, 2), ["New York", "New York X", "X"]),
    ],
)
def test_rules_by_hand(text, view, tokens):
    assert tokens_of(text, view) == tokens


@given(st.text(st.characters(max_codepoint=0x2FF, exclude_characters="İ")))
def test_latin_text_is_cut_as_scikit_learn_cuts_it(text):
    assert sorted(tokens_of(text, View(1, 2))) == sorted(
        CountVectorizer(ngram_range=(1, 2)).build_analyzer()(text)
    )


@settings(max_examples=200)
@given(st.lists(TEXTS, max_size=4))
def test_the_batch_forms_agree(documents):
    assert_forms_agree(documents, VIEWS)


@given(st.lists(st.tuples(st.integers(0, 200), TEXTS.filter(bool)), max_size=3))
def test_the_batch_forms_agree_on_text_that_is_nearly_ascii(parts):
    ascii_text = "".join(map(chr, range(128))) + "Some Words" * 20
    assert_forms_agree([ascii_text[:n] + text[:4] + ascii_text[n:] for n, text in parts], [View(), RICH])


def test_the_batch_forms_agree_on_every_assigned_code_point():
    every = [c for c in map(chr, range(sys.maxunicode + 1)) if unicodedata.category(c) not in ("Cn", "Co")]
    assert_forms_agree([f"a{'a'.join(every)}a", "\U0010ffff\ue000xy"], [View(), RICH])


def test_the_forms_agree_where_short_documents_end_and_openings_begin():
    documents = [letter * n for letter in "aé𐐨" for n in range(SHORT - 3, SHORT + 1)] + ["a " * 64, "a " * 65]
    assert_forms_agree(documents, VIEWS)
    characters, opening = VIEWS[7:9]
    assert [bool(tokens_of("é" * n, characters)) for n in (SHORT - 2, SHORT - 1)] == [True, False]
    assert [len(tokens_of("a " * n, opening)) for n in (64, 65)] == [0, 32]


@given(st.text(st.sampled_from("aIıİßẞςΣǅﬁÅéｶﾞ한①ᾳ\u0301 ") | st.characters(max_codepoint=0x33F)))
def test_case_and_normal_form_do_not_matter_in_tuned_mode(text):
    variants = [unicodedata.normalize(form, text) for form in ("NFC", "NFD", "NFKC", "NFKD")]
    variants += [variants[1].upper(), variants[1].lower()]
    assert all(tokens_of(variant, RICH) == tokens_of(text, RICH) for variant in variants)


@given(st.text(st.sampled_from(AWKWARD + "\u1112\u1161\u11abｶﾞ") | st.characters()), st.booleans())
def test_every_folded_character_has_an_origin(text, rich):
    starts, ends = origins(text, View(rich=rich))
    assert len(starts) == len(folded(text, rich))
    assert all(0 <= start < end <= len(text) for start, end in zip(starts, ends, strict=True))
