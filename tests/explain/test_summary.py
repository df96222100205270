import re

import pytest

from naively import DataError, NaiveBayes


def headings(summary):
    return re.findall(r"^\S[^\n]*: [^\n]*(?=\n )", summary, re.MULTILINE)


def test_each_table_has_a_heading_of_its_own(tuned, mixed):
    for column in "age", "joined", "member", "colour":
        found = headings(tuned.summary(column))
        assert len(found) == len(set(found)) >= 2


def test_a_binned_column_is_not_called_gaussian(tuned, plain):
    assert re.search(r"age +number +binned", tuned.summary())
    assert not re.search("gaussian|bell curve|kernel", tuned.summary("age", "joined", "member"))
    assert "gaussian" not in tuned.summary()
    assert re.search(r"age +number +gaussian", plain.summary())


@pytest.mark.parametrize("name", ["left & right", "right & left", "Left&Right"])
def test_a_pair_is_shown_by_its_name(tuned, name):
    assert headings(tuned.summary(name)) == ["left & right: added to the score"]
    [scores] = tuned.describe(name)["scores"]
    why = tuned.explain({"left": "q", "right": "r"})
    added = why.contributions[0, why.terms.index("left & right")]
    assert list(scores["table"]["q & r"].values()) == pytest.approx(added - added.mean())


def test_a_pair_that_the_model_lacks_is_refused(tuned, plain):
    with pytest.raises(DataError, match=r'no column or pair "id & age". Its pairs are .*"left & right"'):
        tuned.summary("id & age")
    with pytest.raises(DataError, match="has no pairs"):
        plain.summary("left & right")


def test_a_column_may_have_an_ampersand_in_its_name():
    model = NaiveBayes("plain").fit({"R & D": list("aab")}, list("xxy"))
    assert headings(model.summary("R & D")) == ["R & D: P(value | class)"]
