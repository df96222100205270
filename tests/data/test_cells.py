"""A column reads the same from every container, and in a forked child."""

import datetime
import os
import subprocess
import sys

import polars as pl
import pyarrow as pa
import pytest

from naively.data.cells import cells_of

IN_A_FORKED_CHILD = """
import datetime, os, signal
import numpy as np, polars as pl
from naively import NaiveBayes

words = pl.Series(["a", None] * 3000 + ["late", "b"] * 3000)
when = pl.Series([datetime.datetime(2024, 1, 1 + n, tzinfo=datetime.UTC) for n in range(20)] * 600)
columns = {"word": words, "enum": words.cast(pl.Enum(["a", "b", "late"])), "kind": words.cast(pl.Categorical)}
columns |= {"count": [1, None, 3] * 4000, "flag": [True, None, False] * 4000, "when": when, "skip": words}
x, y = pl.DataFrame(columns), np.arange(12_000) % 2
x.select(pl.col("word").fill_null(""))
expected = NaiveBayes("plain", families={"skip": "ignore"}).fit(x, y).predict_proba(x)
if os.fork() == 0:
    signal.alarm(30)
    found = NaiveBayes("plain", families={"skip": "ignore"}).fit(x, y).predict_proba(x)
    os._exit(0 if np.allclose(found, expected) else 1)
print(os.wait()[1])
"""


@pytest.mark.parametrize("make", [list, pl.Series, pa.array, lambda v: pl.Series(v, dtype=pl.Categorical)])
def test_values_that_first_appear_late_are_coded_and_blanks_are_holes(make):
    values = ["a", None] * 3000 + ["late", " ", None, " later", "a", "\u3000", "é", ""]
    cells = cells_of(make(values))
    codes, distinct = cells.factorize()
    assert [distinct[code] if code >= 0 else None for code in codes] == values
    assert cells.holes().tolist() == [value in (None, " ", "\u3000", "") for value in values]


def test_a_zoned_polars_time_is_read_in_utc():
    times = pl.Series([datetime.datetime(1970, 1, 2, 21), None]).dt.replace_time_zone("Asia/Tokyo")
    assert cells_of(times).floats()[0] == 1.5
    assert cells_of(times).holes().tolist() == [False, True]


@pytest.mark.skipif(not hasattr(os, "fork"), reason="no fork here")
def test_a_polars_frame_is_read_in_a_forked_child():
    done = subprocess.run([sys.executable, "-c", IN_A_FORKED_CHILD], capture_output=True, text=True)
    assert done.stdout.strip() == "0", done.stderr


def test_polars_strings_are_numbered_in_the_order_in_which_they_come():
    values = [f"v{n // 100}" for n in range(8000)]
    codes, distinct = cells_of(pl.Series(values)).factorize()
    assert (codes.tolist(), distinct) == ([n // 100 for n in range(8000)], [*dict.fromkeys(values)])
