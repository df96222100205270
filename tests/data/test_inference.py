"""Each column's kind and family are inferred, or set by the user."""

import numpy as np
import pandas as pd
import pytest

from naively import NaiveBayes, SettingError

TABLE = {
    "size": [0.0, 2.0, None, 4.0, 6.0, None],
    "colour": ["red", "red", None, "red", "blue", None],
    "ripe": [True, False, None, True, True, None],
    "count": [1, 3, None, 1, 3, None],
}
Y = ["a", "a", "a", "b", "b", "b"]


def plain(**options):
    return NaiveBayes(mode="plain", **options)


def specs(x, y=None, **options):
    length = len(next(iter(x.values())))
    model = plain(**options).fit(x, np.arange(length) % 2 if y is None else y)
    return [(column["kind"], column["family"]) for column in model.describe()["columns"]]


@pytest.mark.parametrize(
    ("name", "column", "spec"),
    [
        ("amount", list(range(40)), ("number", "gaussian")),
        ("paid", list(range(40)), ("number", "gaussian")),
        ("customer_id", list(range(40)), ("number", "ignore")),
        ("PassengerId", list(range(40)), ("number", "ignore")),
        ("store_id", [1, 2] * 20, ("number", "gaussian")),
        ("code", [f"A{n}" for n in range(40)], ("category", "ignore")),
        ("code", [f"A{n}" for n in range(4)], ("category", "categorical")),
        ("zip", ["02134", "90210"] * 20, ("category", "categorical")),
        ("price", ["1.5", "?", "2"] * 20, ("number", "gaussian")),
        ("on", ["TRUE", "false"] * 20, ("flag", "bernoulli")),
        ("agreed", [True, False, "maybe", np.nan] * 20, ("category", "categorical")),
        ("agreed", [True, 0, 2.5, "n/a", "often"] * 20, ("category", "categorical")),
        ("grade", pd.Categorical([1, 2] * 20), ("category", "categorical")),
        ("answer", ["Neither agree nor disagree", "Strongly agree"] * 20, ("category", "categorical")),
        ("note", [f"please call me about order {n}" for n in range(40)], ("text", "text")),
        ("note", [f"今天天气很好我们去公园{n}" for n in range(40)], ("text", "text")),
        ("late", [None] * 3000 + [f"please call about order {n}" for n in range(40)], ("text", "text")),
    ],
)
def test_each_column_is_taken_for_what_it_is(name, column, spec):
    assert specs({name: column}) == [spec]


def test_families_are_set_by_name_or_position():
    table = {"a": [1, 2], "b": [3, 4], "c": ["yes", "no"]}
    found = specs(table, families={"A": "categorical", 1: "ignore", "c": "bernoulli"})
    assert found == [("category", "categorical"), ("number", "ignore"), ("flag", "bernoulli")]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"families": {"colur": "ignore"}}, 'Did you mean "colour"'),
        ({"families": "gausian"}, 'Did you mean "gaussian"'),
        ({"alpha": -1}, "alpha"),
        ({"mode": "fast"}, "mode"),
        ({"interactions": -1}, "interactions"),
        ({"n_jobs": 0}, "n_jobs"),
        ({"priors": {"a": 0.5, "B": 0.5}}, 'not the class "b"'),
        ({"priors": {"a": 1, "b": 1}}, "sum to 2"),
    ],
)
def test_bad_settings_are_named(options, message):
    with pytest.raises(SettingError, match=message):
        NaiveBayes(**options).fit(TABLE, Y)
