import math
import re
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose

from naively import DataError, NaiveBayes, SettingError
from naively.data.rows import match
from naively.explain import reasons
from naively.explain.phrases import Wording, are_whole
from naively.render.numbers import figure, from_log, percent, times
from naively.tables.axes import BinAxis

TEXTS, SORTS = ["cheap cheap pills", "see you soon"], ["spam", "ham"]


def assert_reasons_sum_to_the_odds(why):
    for row in range(len(why)):
        first, second = why.contest(row)
        total = why.base[first] - why.base[second] + sum(reason.strength for reason in why.reasons(row))
        assert total == pytest.approx(why.scores[row, first] - why.scores[row, second], abs=1e-6)


def test_contributions_sum_to_the_score(model, mixed):
    rows = mixed[0][:60]
    why = model.explain(rows)
    assert len(set(why.terms)) == len(why.terms) == why.contributions.shape[1]
    assert_allclose(why.base + why.contributions.sum(1), model.predict_joint_log_proba(rows), atol=1e-9)
    assert_reasons_sum_to_the_odds(why)


def test_golf_by_hand(golfer, day):
    found = [(reason.text, math.exp(reason.strength)) for reason in golfer.explain(day).reasons()]
    assert found == [
        ("Humidity is Normal", pytest.approx((6 / 9) / (1 / 5))),
        ("Outlook is Rainy", pytest.approx((2 / 9) / (3 / 5))),
        ("Temperature is Hot", pytest.approx((2 / 9) / (2 / 5))),
        ("Windy is False", pytest.approx((6 / 9) / (2 / 5))),
    ]
    assert golfer.explain(day).reasons(toward="No")[0].strength == pytest.approx(math.log(0.3))


def test_a_pair_is_a_term_and_the_best_reason(tuned, mixed):
    why = tuned.explain(mixed[0][:100])
    assert "left & right" in why.terms
    assert why.top_reasons(1)["reason_1"].str.fullmatch("left is . and right is .").sum() > 40


def test_a_range_holds_the_value_that_it_stands_for(mixed):
    rows = pd.DataFrame({"age": mixed[0]["age"] * 10 + np.arange(600) % 10})
    frame = NaiveBayes().fit(rows, mixed[1]).explain(rows[:150]).to_frame().query("term == 'age'")
    ranges = 0
    for row, text in zip(frame["row"], frame["reason"], strict=True):
        age, numbers = rows["age"][row], [int(n) for n in re.findall(r"-?\d+", text)]
        ranges += " is " not in text
        low, high = -math.inf if "less" in text else numbers[:1], math.inf if "more" in text else numbers[-1:]
        assert math.isnan(age) if "missing" in text else np.all((low <= age) & (age <= high)), text
    assert ranges


def test_slots_read_as_a_person_would_say_them(plain):
    wording = Wording(plain._fitted)
    assert wording.slots(BinAxis(1, np.array([20.5, 37.5, 45.5, 46.5])))[:5] == [
        "20 or less", "21 to 37", "38 to 45", "46", "47 or more"
    ]  # fmt: skip
    assert wording.slots(BinAxis(7, np.array([0.25, 1.5])))[:4] == [
        "below 0.25",
        "0.25 to 1.5",
        "1.5 or more",
        "missing",
    ]
    assert wording.slots(BinAxis(4, np.array([18262.5, 18292.5])))[1] == "2020-01-02 to 2020-01-31"
    assert wording.slots(BinAxis(3, np.array([0.5])))[:2] == ["False", "True"]
    assert [are_whole(plain._fitted, column) for column in (1, 4, 5, 6, 7)] == [
        True,
        True,
        False,
        True,
        False,
    ]


def test_the_batch_agrees_with_single_rows_in_any_blocks(plain, mixed, monkeypatch):
    monkeypatch.setattr(reasons, "BLOCK_CELLS", 200)
    why = plain.explain(mixed[0][:80])
    top = why.top_reasons(3)
    assert top["prediction"].tolist() == plain.predict(mixed[0][:80]).tolist()
    for row in range(80):
        best = [reason.text for reason in why.reasons(row) if reason.strength > 0][:3]
        assert top.iloc[row, 1:].dropna().tolist() == best


def test_reasons_follow_the_chosen_class(golfer, day):
    rows = match([day] * 3, golfer._fitted.schema)
    assert reasons.top_reasons(golfer._fitted, rows, np.array([0, 1, -1]), 3) == [
        ["Outlook is Rainy", "Humidity is Normal", "Humidity is Normal"],
        ["Temperature is Hot", "Windy is False", "Windy is False"],
        [None] * 3,
    ]


@pytest.mark.parametrize("mode", ["plain", "tuned"])
@pytest.mark.parametrize("family", ["multinomial", "complement", "bernoulli", "gaussian", "poisson"])
def test_wide_sparse_rows(family, mode):
    random = np.random.default_rng(0)
    y = np.arange(90) % 3
    x = sp.csr_array(random.poisson(0.03 + 0.3 * (np.arange(300) % 9 == y[:, None])).astype(float))
    x.data[3] = np.nan
    model = NaiveBayes(mode=mode, families=family).fit(x, y)
    why, dense = model.explain(x[:6]), model.explain(x[:6].toarray())
    assert_reasons_sum_to_the_odds(why)
    for row in range(6):
        listed = {reason.text: reason.strength for reason in why.reasons(row) if reason.term}
        assert listed == pytest.approx(
            {r.text: r.strength for r in dense.reasons(row) if " is 0" not in r.text}
        )
        assert why.top_reasons(1)["reason_1"][row] == max(why.reasons(row), key=lambda r: r.strength).text
    assert "Verdict" in why.steps()


def test_a_very_wide_model_builds_no_dense_array():
    x = sp.random_array((3000, 100_000), density=1e-4, rng=0, format="csr")
    model = NaiveBayes(mode="plain").fit(x, np.arange(3000) % 4)
    why = model.explain(x)
    tracemalloc.start()
    assert why.top_reasons(2)["reason_2"].null_count() < 30
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100e6
    with pytest.raises(DataError, match="fewer rows"):
        why.contributions  # noqa: B018


def test_a_zero_count_rules_a_class_out(golfer, day):
    why = golfer.explain(day | {"Outlook": "Overcast"})
    assert why.reasons()[0] == ("Outlook is Overcast", "Outlook", math.inf)
    assert "rules out No" in str(why)
    assert "Yes (100%)" in str(why)


def test_a_row_that_rules_out_every_class_has_the_prior():
    model = NaiveBayes(mode="plain", alpha=0).fit([["a", "x"], ["a", "x"], ["b", "y"]], [1, 1, 2])
    why = model.explain([["a", "y"]])
    assert "Every class is ruled out" in str(why)
    assert "66.7%" in why.steps()
    assert why.top_reasons(1).row(0) == (1, None)


def test_missing_and_unseen_cells_are_named(golfer, day):
    text = " ".join(str(golfer.explain(day | {"Outlook": "Fog", "Windy": None})).split())
    assert "No evidence: Outlook is Fog (never seen); Windy is missing." in text


def test_words_are_reasons_and_are_highlighted():
    why = NaiveBayes(mode="plain").fit(TEXTS, SORTS).explain("Cheap pills, see? zork")
    strengths = {reason.text: math.exp(reason.strength) for reason in why.reasons()}
    assert strengths == pytest.approx({"the word 'cheap'": 3, "the word 'pills'": 2, "the word 'see'": 1 / 2})
    assert "[+Cheap] [+pills], [-see]? zork" in str(why)


@pytest.mark.parametrize("text", ["REFUND  the\nrefunds, ﬁne İ 好 order!", ["late", "thanks"], None, "zzz"])
def test_highlights_keep_the_text_and_the_score(model, text):
    why = model.explain([{"note": text}])
    pieces = why.highlights().get("note", [])
    assert "".join(piece for piece, _ in pieces) == (" ".join(text) if isinstance(text, list) else text or "")
    total = sum(reason.strength for reason in why.reasons() if reason.term == "note")
    assert sum(strength for _, strength in pieces) == pytest.approx(total, abs=1e-9)
    assert_reasons_sum_to_the_odds(why)


def test_a_misspelt_word_is_a_reason_through_its_letters():
    random = np.random.default_rng(0)
    stems = {"money": ["refund", "payment", "charge"], "post": ["deliver", "parcel", "shipping"]}
    labels = list(stems) * 150
    texts = [f"about my {random.choice(stems[c])}{''.join(random.choice(list('kqxzj'), 3))}" for c in labels]
    model = NaiveBayes().fit(texts, labels)
    why = model.explain(["about my Refundd", "", "my parcell"])
    expected = ["the spelling of 'refundd'", None, "the spelling of 'parcell'"]
    assert why.top_reasons(1)["reason_1"].to_list() == expected
    assert [why.reasons(row)[0].text for row in (0, 2)] == expected[::2]

    # Letters are read for 10,000 characters, so only the first of these two words is evidence.
    for early, late in ("refunz", "refundd"), ("parcez", "parcell"):
        named = model.explain([f"{early} {'ü ' * 5000}{late}"]).top_reasons(3).row(0)[1:]
        assert f"the spelling of '{early}'" in named
        assert f"the spelling of '{late}'" not in named


def test_long_tuned_texts_have_the_same_reasons_in_a_batch():
    random, labels = np.random.default_rng(0), np.arange(200) % 2
    sizes = np.where(np.arange(200) % 4 < 2, 150, 6)
    texts = [
        " ".join(f"word{n}" for n in [*random.integers(4 * c, 4 * c + 6, 2), *random.integers(10, 400, size)])
        for c, size in zip(labels, sizes, strict=True)
    ]
    why = NaiveBayes().fit(texts, labels).explain(texts[:40:4])
    best = [max(why.reasons(row), key=lambda reason: reason.strength).text for row in range(10)]
    assert why.top_reasons(1)["reason_1"].to_list() == best


def test_one_row_in_any_form(golfer, day):
    assert golfer.explain(pd.Series(day)).reasons() == golfer.explain(day).reasons()
    assert "Yes (64.3%)" in str(golfer.explain({}))


def test_names_and_values_stay_text():
    name, value, label = "</script><b>", "$x$ *y* \x1b[2J|", "<img src=x>"
    model = NaiveBayes(mode="plain").fit({name: [value, "b"], "t": ["<i>hi</i>", "yo"]}, [label, "z"])
    why = model.explain({name: value})
    page, marked = why._repr_html_(), why.steps(markdown=True)
    assert not any(raw in page for raw in ["</script>", "<img", "$x$", "\x1b"])
    assert "&lt;/script&gt;" in page
    assert not re.search(r"(?<!\\)[<$*]", marked)
    assert r"\$x\$ \*y\*" in marked
    assert "\x1b" not in str(why) + why.steps()


def test_frames_come_back_in_the_library_given(golfer, day):
    assert isinstance(golfer.explain(pd.DataFrame([day])).to_frame(), pd.DataFrame)
    frame = golfer.explain([day]).to_frame()
    assert isinstance(frame, pl.DataFrame)
    assert frame["log_odds"].sum() == pytest.approx(math.log(500 / 243))


def test_odd_models_and_calls(golfer, day):
    lone = NaiveBayes().fit([[1.0], [2.0]], ["only"] * 2).explain([[1.5]])
    assert str(lone) == "class is only (100%)"
    assert "100%" in lone.steps()
    assert len(golfer.explain(pd.DataFrame([day])[:0]).top_reasons()) == 0
    assert "5 of 7 rows" in str(golfer.explain([day] * 7))
    with pytest.raises(SettingError, match="no row"):
        golfer.explain(day).steps(1)
    with pytest.raises(DataError, match='Did you mean "Yes"'):
        golfer.explain(day).reasons(toward="yes")


def test_figures():
    assert [*map(figure, [0.014109, 1234.5, 123456, 2e-7])] == ["0.0141", "1234", "123,456", "2e-7"]
    assert from_log(-1000 * math.log(10) + math.log(2.5)) == "2.5e-1000"
    assert [*map(percent, [0, 1e-9, 0.673, 1 - 1e-9, 1])] == ["0%", "<0.1%", "67.3%", ">99.9%", "100%"]
    assert [times(math.log(x)) for x in (3.33, 0.5, 1.04, 250)] == ["×3.3", "÷2.0", "×1.04", "×250"]


def test_with_costs_the_reasons_argue_for_the_decision(golfer, day):
    # P(Yes) is 0.673. Rainy (3/5 against 2/9) and Hot (2/5 against 2/9) are all that speak for No.
    why = golfer.explain(day)
    assert why.top_reasons(1).row(0) == ("Yes", "Humidity is Normal")
    declined = ("No", "Outlook is Rainy", "Temperature is Hot", None)
    assert why.top_reasons(3, costs={"No": 5}).row(0) == declined
    with pytest.raises(SettingError, match="no such class"):
        why.top_reasons(costs={"Maybe": 5})


def test_a_term_of_three_columns_names_them_all(golfer, day):
    inner = golfer._fitted
    [phrase] = Wording(inner).phrases((0, 1, 2), match([day], inner.schema))
    assert phrase == "Outlook is Rainy and Temperature is Hot and Humidity is Normal"
