"""Rows that are unlike the training rows draw a warning, and ordinary ones none."""

import numpy as np
import pandas as pd
import pytest

from naively import NaiveBayes, NaivelyWarning

pytestmark = pytest.mark.filterwarnings("error::naively.NaivelyWarning")


def table(length, seed=0):
    rng = np.random.default_rng(seed)
    y = rng.integers(0, 2, length)
    columns = {
        "pay": rng.lognormal(8 + 0.3 * y, 0.5),
        "kilos": rng.normal(70 + 3 * y, 10),
        "gain": rng.lognormal(5, 3, length) * (rng.random(length) < 0.1),
        "town": rng.choice(["ayr", "ely", "rye"], length),
        "fax": np.where(rng.random(length) < 0.02, rng.normal(size=length), np.nan),
        "day": pd.Timestamp(2020 + 5 * seed, 1, 1) + pd.to_timedelta(rng.integers(0, 99, length), "D"),
    }
    return pd.DataFrame(columns), y


X, Y = table(1000)
NEW, _ = table(200, seed=1)


@pytest.fixture(scope="module", params=["gaussian", "lognormal", "kernel"])
def model(request):
    return NaiveBayes("plain", families={"pay": request.param}).fit(X, Y)


@pytest.mark.parametrize(("column", "factor"), [("pay", 100), ("pay", 12), ("pay", 0.001), ("kilos", 2.2)])
def test_other_units_are_named(model, column, factor):
    with pytest.warns(NaivelyWarning, match=f'numbers in column "{column}" .* same units'):
        model.predict(NEW.assign(**{column: NEW[column] * factor}))


@pytest.mark.parametrize(("column", "blank"), [("pay", np.nan), ("town", None), ("town", "")])
def test_a_blank_column_is_named(model, column, blank):
    with pytest.warns(NaivelyWarning, match=f'no value in column "{column}"'):
        model.predict_proba(NEW.assign(**{column: blank}))


def test_arrays_are_watched_too():
    x = X[["pay", "kilos"]].to_numpy()
    model = NaiveBayes("plain").fit(x, Y)
    for factors, fault in ([1, 1000], "same units"), ([np.nan, 1], "no value"):
        with pytest.warns(NaivelyWarning, match=fault):
            model.decide(x * factors)


def test_small_batches_long_tails_later_dates_and_usual_blanks_pass(model):
    batches = [NEW[start : start + size] for size in (5, 20, 200) for start in range(0, 200, size)]
    batches += [NEW.assign(pay=NEW.pay * 1.3, fax=np.nan), NEW.assign(pay=NEW.pay.mask(NEW.index < 199))]
    assert all(len(model.predict(batch)) == len(batch) for batch in batches)


def test_the_command_line_warns_in_the_same_words(cli, tmp_path):
    model, rows = NaiveBayes("plain").fit(X, Y), NEW.assign(pay=NEW.pay.round() * 100, town=None)
    model.save(tmp_path / "m.nb")
    rows.to_csv(tmp_path / "new.csv", index=False)
    with pytest.warns(NaivelyWarning) as caught:
        model.predict(rows)
    said = cli("predict", tmp_path / "m.nb", tmp_path / "new.csv").err
    assert [f"Warning: {warning.message}" in said for warning in caught] == [True, True]
