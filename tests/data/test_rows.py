"""New rows are matched to the model's columns, and bad ones are named."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

from naively import DataError, NaiveBayes, NaivelyWarning

TABLE = {
    "size": [0.0, 2.0, None, 4.0, 6.0, None],
    "colour": ["red", "red", None, "red", "blue", None],
    "ripe": [True, False, None, True, True, None],
    "count": [1, 3, None, 1, 3, None],
}
Y = ["a", "a", "a", "b", "b", "b"]
# By hand, for the first row: the odds of "b" are exp(4 * 0 - 12) for size, 2/3 for red and 3/2 for ripe.
FIRST = 1 / (1 + np.exp(12))


def plain(**options):
    return NaiveBayes(mode="plain", **options)


@pytest.mark.parametrize("order", [[0, 1], [1, 0]])
def test_columns_named_by_number_are_matched_by_it(order):
    frame = pd.DataFrame({0: [0.0, 2.0, 4.0, 6.0], 1: [9.0, 7.0, 1.0, 0.0]})
    model = plain().fit(frame[order], [0, 0, 1, 1])
    assert_allclose(model.predict_proba(frame[order[::-1]]), model.predict_proba(frame[order]))


def test_an_ignored_column_may_be_left_out():
    model = plain(families={"count": "ignore"}).fit(TABLE, Y)
    assert model.predict_proba(pd.DataFrame(TABLE).drop(columns="count"))[0, 1] == pytest.approx(FIRST)


def test_a_column_of_unseen_values_draws_a_warning():
    with pytest.warns(NaivelyWarning, match='"colour", 6 of 6 rows'):
        plain().fit(TABLE, Y).predict(TABLE | {"colour": ["rouge"] * 6})


@pytest.mark.parametrize(
    ("x", "message"),
    [
        (pd.DataFrame(TABLE).drop(columns="size"), 'lacks the model\'s column "size"'),
        ([{"sise": 1.0, "colour": "red"}], 'If "sise" is meant to be "size"'),
        ([{"what": 1}], "lacks"),
        (TABLE | {"size": ["12 kg"] * 6}, r'Row 0 .*"12 kg" in column "size" is not a number'),
        (TABLE | {"ripe": [True, "maybe"] * 3}, 'Row 1 .*"maybe" .* not true or false'),
        (TABLE | {"colour": [{}] * 6}, "is a dict"),
        ([[1.0, "red"]], "X has 2 features"),
        ([[1.0, "red", True, 1], [1.0]], "Row 1 .* not a row of 4"),
        ([1.0, 2.0], "Reshape"),
        (["red", "blue"], "flat list of strings"),
        ("red", "single string"),
        (pl.DataFrame(TABLE).lazy(), "lazy"),
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), 'More than one column is called "a"'),
    ],
)
def test_bad_rows_are_named(x, message):
    with pytest.raises(DataError, match=message):
        plain().fit(TABLE, Y).predict(x)
