"""Every form of input gives the same model."""

from collections import namedtuple

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose

from naively import DataError, NaiveBayes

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


def test_true_and_one_stay_apart_in_a_mixed_column():
    x, y = {"agreed": [True, 1, "maybe", False, 0.0] * 30}, list("abcde") * 30
    assert plain().fit(x, y).predict(x).tolist() == y
