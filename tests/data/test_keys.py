"""A value has one key, however it arrives."""

import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from naively import NaiveBayes
from naively.data.keys import key_of


def plain(**options):
    return NaiveBayes(mode="plain", **options)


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


def test_values_that_are_spelt_almost_alike_are_pointed_out():
    notes = plain().fit({"city": ["Oslo", "OSLO.", "Rome", "Rome"]}, [0, 1, 0, 1]).describe()["notes"]
    assert notes == [
        'In column "city", "OSLO." and "Oslo" count as two values. If they are one, spell them alike.'
    ]
