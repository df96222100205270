"""Labels come back as they were given, and doubtful ones are pointed out."""

import datetime

import numpy as np
import pandas as pd
import pytest

from naively import DataError, NaiveBayes, NaivelyWarning

TABLE = {
    "size": [0.0, 2.0, None, 4.0, 6.0, None],
    "colour": ["red", "red", None, "red", "blue", None],
    "ripe": [True, False, None, True, True, None],
    "count": [1, 3, None, 1, 3, None],
}
Y = ["a", "a", "a", "b", "b", "b"]


def plain(**options):
    return NaiveBayes(mode="plain", **options)


@pytest.mark.parametrize(
    "labels",
    [
        ["x", "y"],
        [2, 10],
        [False, True],
        [0.5, 1.5],
        [1, "other"],
        ["01", "1"],
        [b"a", b"b"],
        [datetime.date(2020, 1, 1), datetime.date(2021, 1, 1)],
    ],
)
@pytest.mark.parametrize("holder", [list, pd.Series, lambda y: np.array(y, object)])
@pytest.mark.filterwarnings("ignore:The labels mix numbers")
def test_labels_come_back_as_given(labels, holder):
    model = plain().fit([[0.0], [1.0], [8.0], [9.0]], holder([labels[0]] * 2 + [labels[1]] * 2))
    answers = model.predict([[0.0], [9.0]]).tolist()
    assert answers == labels == list(model.predict_one([0.0]))
    assert model.score([[0.0], [9.0], [9.0]], [*labels, labels[0]], [1, 2, 1]) == 0.75
    assert list(map(type, answers)) == list(map(type, labels))


@pytest.mark.parametrize(
    ("y", "weights", "message"),
    [
        (Y[:5], None, "6 rows but y has 5"),
        ([*Y[:5], None], None, "Row 5 .* missing"),
        (np.linspace(0, 1, 6), None, "continuous measurement"),
        ("class", None, "one label a row"),
        (Y, [1, 1, -1, 1, 1, 1], "Row 2 .* negative"),
        (Y, [0] * 6, "weight of zero"),
    ],
)
def test_bad_labels_and_weights_are_named(y, weights, message):
    with pytest.raises(DataError, match=message):
        plain().fit(TABLE, y, weights)


def test_two_spellings_of_one_label_draw_a_warning():
    with pytest.warns(NaivelyWarning, match='"1" and "1.0"'):
        assert plain().fit([[0], [1], [5]], ["1", "1.0", "2"]).class_count_.tolist() == [2, 1]


@pytest.mark.parametrize("y", [["ham", "spam", -1], np.array(["ham", "spam", -1]), ["ham", "spam", 0.0]])
def test_a_number_among_string_labels_draws_a_warning(y):
    with pytest.warns(NaivelyWarning, match='mix numbers .* with strings \\("ham", "spam"'):
        assert len(plain().fit([[0], [1], [5]], y).classes_) == 3


def test_a_number_after_string_labels_draws_a_warning():
    model = plain().fit([[0], [1]], ["ham", "spam"])
    with pytest.warns(NaivelyWarning, match='mix numbers \\("-1"'):
        model.partial_fit([[5]], [-1])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("y", [["-1", "0", "1"], [-1, 0, 1], ["1", "2", "3+"]])
def test_labels_of_one_type_draw_no_warning(y):
    assert plain().fit([[0], [1], [5]], y).classes_.tolist() == y
