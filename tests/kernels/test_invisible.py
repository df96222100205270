import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from naively import ModelError, NaiveBayes
from naively.kernels.invisible import visible, visible_positions
from naively.kernels.tokeniser import View, origins

TEXTS = [f"{words} {n}" for words in ("refund payment", "parcel delivery") for n in range(20)]
LABELS = [0] * 20 + [1] * 20


@pytest.mark.parametrize(
    "hider",
    [*"\xad\u034f\u061c\u180e\u200b\u200c\u200d\u202e\u2062\u2068\u3164\ufe0f\ufeff\U000e0041",
     "&shy;", "&zwnj;", "&ZeroWidthSpace;", "&#173;", "&#x00200B;", "&#X2062;"],
)  # fmt: skip
def test_an_invisible_character_is_removed(hider):
    assert visible(f"re{hider}fund") == "refund"


@pytest.mark.parametrize(
    "text",
    ["می\u200cروم", "क्\u200dष", "क्\u200cष", "র\u200d্য", "ශ්\u200dරී", "a&amp;b &#233; &shyness; &#1114112;"],
)
def test_spelling_and_other_entities_are_kept(text):
    assert visible(text) == text


def test_a_non_joiner_counts_once_however_it_is_written():
    assert visible("می&zwnj;روم") == visible("می\u200c\u200cروم") == "می\u200cروم"


@given(st.lists(st.sampled_from(["a", "é", "&", ";", "&shy;", "&lt;", "\u200b", "\u200c", "ی"])).map("".join))
def test_each_visible_character_is_found_in_the_text(text):
    assert "".join(text[i] for i in visible_positions(text)) == visible(text)


def test_origins_step_over_what_was_removed():
    assert origins("ß&shy;a", View(rich=True, visible_only=True)) == ([0, 0, 6], [1, 1, 7])


@pytest.mark.parametrize(("version", "word_is_read"), [(1, False), (2, True)])
def test_a_model_keeps_its_own_rules(version, word_is_read):
    model = NaiveBayes(text={"version": version}).fit(TEXTS, LABELS)
    hidden, clean = model.predict_proba(["re\xadfund", "refund"])
    assert (hidden == clean).all() == word_is_read


def test_only_plain_models_merge_across_rules():
    old, new = (NaiveBayes("plain", text={"version": v}).fit(TEXTS, LABELS) for v in (1, 2))
    whole = NaiveBayes("plain").fit(TEXTS * 2, LABELS * 2)
    assert_allclose(old.merge(new).predict_proba(["refund"]), whole.predict_proba(["refund"]))
    old, new = (NaiveBayes(text={"version": v}).fit(TEXTS[::10], LABELS[::10]) for v in (1, 2))
    with pytest.raises(ModelError, match="different releases"):
        old.merge(new)
