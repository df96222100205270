"""Every form of input gives the same model, and each column is taken for what it is."""

import datetime
from collections import namedtuple
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose

from naively import DataError, NaiveBayes, NaivelyWarning, SettingError
from naively.data.keys import key_of

TABLE = {
    "size": [0.0, 2.0, None, 4.0, 6.0, None],
    "colour": ["red", "red", None, "red", "blue", None],
    "ripe": [True, False, None, True, True, None],
    "count": [1, 3, None, 1, 3, None],
}
Y = ["a", "a", "a", "b", "b", "b"]
ROWS = list(zip(*TABLE.values(), strict=True))
Fruit = namedtuple("Fruit", TABLE)
FORMS = {
    "pandas": lambda: pd.DataFrame(TABLE),
    "pandas objects": lambda: pd.DataFrame(TABLE, dtype=object),
    "pandas nullable": lambda: pd.DataFrame(TABLE).convert_dtypes(),
    "pandas on arrow": lambda: pd.DataFrame(TABLE).convert_dtypes(dtype_backend="pyarrow"),
    "pandas without arrow": lambda: pd.DataFrame(TABLE).astype({"colour": "string[python]"}),
    "pandas categories": lambda: pd.DataFrame(TABLE).astype(
        {"colour": pd.CategoricalDtype(["x", "red", "blue"])}
    ),
    "pandas with an index": lambda: pd.DataFrame(TABLE, index=[5, 5, 3, 2, 1, 0]),
    "polars": lambda: pl.DataFrame(TABLE),
    "polars categories": lambda: pl.DataFrame(TABLE).cast(
        {"colour": pl.Categorical, "count": pl.Decimal(5, 1)}
    ),
    "arrow": lambda: pa.concat_tables([pa.table(TABLE)[:2], pa.table(TABLE)[2:]]),
    "arrow batch": lambda: pa.record_batch(TABLE | {"colour": pa.array(TABLE["colour"]).dictionary_encode()}),
    "dict of lists": lambda: TABLE,
    "rows": lambda: ROWS,
    "named rows": lambda: [Fruit(*row) for row in ROWS],
    "object array": lambda: np.array(ROWS, object),
    "string array": lambda: np.array([["" if c is None else str(c) for c in row] for row in ROWS]),
    "dicts": lambda: [{k: v for k, v in zip(TABLE, row, strict=True) if v is not None} for row in ROWS],
}
# By hand, for the first row: the odds of "b" are exp(4 * 0 - 12) for size, 2/3 for red and 3/2 for ripe.
FIRST = 1 / (1 + np.exp(12))


def plain(**options):
    return NaiveBayes(mode="plain", **options)


def specs(x, y=None, **options):
    length = len(next(iter(x.values())))
    model = plain(**options).fit(x, np.arange(length) % 2 if y is None else y)
    return [(column["kind"], column["family"]) for column in model.describe()["columns"]]


@pytest.mark.parametrize("make", FORMS.values(), ids=FORMS)
def test_every_form_trains_and_predicts_alike(make):
    reference = plain().fit(TABLE, Y)
    expected = reference.predict_proba(TABLE)
    assert_allclose(expected[[0, 2], 1], [FIRST, 0.5])
    assert_allclose(plain().fit(make(), Y).predict_proba(TABLE), expected)
    assert_allclose(reference.predict_proba(make()), expected)
    assert_allclose(plain().fit(make(), Y, [1, 1, 0, 1, 1, 0]).predict_proba(make()), expected)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table])
def test_a_large_frame_is_worked_in_blocks(frame):
    colours = np.repeat(["red", "blue", "late"], [150_000, 149_990, 10])
    size = np.tile([0.0, 2.0], 150_000)
    y = colours == "red"
    model = plain(alpha=0).fit(frame({"colour": colours, "size": size}), y)
    assert model.describe("colour")["columns"][0]["table"]["late"]["False"] == pytest.approx(10 / 150_000)
    assert (model.predict(frame({"colour": colours, "size": size})) == y).all()
    size[299_000] = np.inf
    for use in model.predict, lambda x: model.fit(x, y):
        with pytest.raises(DataError, match="Row 299000 "):
            use(frame({"colour": colours, "size": size}))


@pytest.mark.parametrize(
    "same",
    [
        [1, 1.0, "1", "1.0", "+1", np.int8(1), np.float32(1), Decimal("1.00"), b"1"],
        [True, "TRUE", "true", np.True_],
        [0.1, "0.1", np.float32(0.1)],
        [0, -0.0, "-0"],
        [None, np.nan, pd.NA, pd.NaT, "", "  "],
        [datetime.date(2024, 1, 2), pd.Timestamp("2024-01-02"), np.datetime64("2024-01-02"), "2024-01-02"],
    ],
)
def test_one_key_however_a_value_arrives(same):
    assert len({key_of(value) for value in same}) == 1


@pytest.mark.parametrize("pair", [("007", 7), ("3.10", "3.1"), (2**60, 2**60 + 1), (True, 1), ("NA", None)])
def test_different_values_keep_different_keys(pair):
    assert key_of(pair[0]) != key_of(pair[1])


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
def test_labels_come_back_as_given(labels, holder):
    model = plain().fit([[0.0], [1.0], [8.0], [9.0]], holder([labels[0]] * 2 + [labels[1]] * 2))
    answers = model.predict([[0.0], [9.0]]).tolist()
    assert answers == labels == list(model.predict_one([0.0]))
    assert model.score([[0.0], [9.0], [9.0]], [*labels, labels[0]], [1, 2, 1]) == 0.75
    assert list(map(type, answers)) == list(map(type, labels))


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
def test_inference(name, column, spec):
    assert specs({name: column}) == [spec]


def test_families_are_set_by_name_or_position():
    table = {"a": [1, 2], "b": [3, 4], "c": ["yes", "no"]}
    found = specs(table, families={"A": "categorical", 1: "ignore", "c": "bernoulli"})
    assert found == [("category", "categorical"), ("number", "ignore"), ("flag", "bernoulli")]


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


def test_two_spellings_of_one_label_draw_a_warning():
    with pytest.warns(NaivelyWarning, match='"1" and "1.0"'):
        assert plain().fit([[0], [1], [5]], ["1", "1.0", "2"]).class_count_.tolist() == [2, 1]


def test_true_and_one_stay_apart_in_a_mixed_column():
    x, y = {"agreed": [True, 1, "maybe", False, 0.0] * 30}, list("abcde") * 30
    assert plain().fit(x, y).predict(x).tolist() == y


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


def test_values_that_are_spelt_almost_alike_are_pointed_out():
    notes = plain().fit({"city": ["Oslo", "OSLO.", "Rome", "Rome"]}, [0, 1, 0, 1]).describe()["notes"]
    assert notes == [
        'In column "city", "OSLO." and "Oslo" count as two values. If they are one, spell them alike.'
    ]
