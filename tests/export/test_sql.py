"""Names, cell types and limits in SQL. With DRINKS, "tea" gives class a 27/32, and no evidence 3/4."""

import datetime

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

from naively import ModelError, NaiveBayes, NaivelyWarning, SettingError

KNOWN, OTHER, PRIOR = 27 / 32, 9 / 14, 3 / 4


def drinks(tea="tea", jam="jam", column="x", labels="aaab"):
    rows = [{column: value} for value in (tea, tea, jam, jam)]
    return NaiveBayes("plain", families="categorical").fit(rows, list(labels))


def numbers(cells=(0.0, 2.0, 4.0, 6.0), **options):
    """The log odds of class 1 are 4x - 12."""
    return NaiveBayes("plain", **options).fit(pl.DataFrame({"x": cells}), [0, 0, 1, 1])


def scored(engine, model, cells, kind=None, place=0):
    engine.load("t", {"x": cells}, kind and {"x": kind})
    _, rows = engine.query(model.to_sql("t", engine.dialect, keep=["n"]) + " ORDER BY 1")
    return np.array([row[2 + place] for row in rows], float)


@pytest.mark.parametrize(
    ("tea", "jam", "cells"),
    [
        (1, 2, [1, 2, 3]),
        (1, 2, [1.0, 2.0, 1.5]),
        (1, 2, ["1", "2.0", "01"]),
        ("007", "7", ["007", "7", "07"]),
        ("3.10", "3.1", ["3.10", "3.1", "12E456"]),
        (0.3, 1e20, [0.3, 1e20, 0.1 + 0.2]),
        (2**53, 5, [2**53, 5, 2**53 + 1]),
        (True, False, [True, False, None]),
        (True, False, ["TRUE", "false", " "]),
        ("Tea", "tea", ["Tea", "tea", "TEA"]),
        ("Green tea", "Ærø", [" green  TEA\t", "Ærø", "green"]),
        ("nan", "NULL", ["nan", "NULL", None]),
        (
            datetime.date(2020, 1, 2),
            datetime.date(2021, 1, 2),
            [datetime.datetime(y, 1, 2) for y in (2020, 2021, 2022)],
        ),
    ],
)
def test_a_category_matches_in_any_type(engine, tea, jam, cells):
    assert_allclose(scored(engine, drinks(tea, jam), cells), [KNOWN, OTHER, PRIOR])


def test_the_collation_of_a_column_is_set_aside(engine):
    kind = "TEXT" if engine.dialect == "postgresql" else "TEXT COLLATE NOCASE"
    assert_allclose(scored(engine, drinks("Tea", "tea"), ["Tea", "tea", "TEA"], kind), [KNOWN, OTHER, PRIOR])


@pytest.mark.parametrize(
    ("cells", "kind"),
    [([3, 4, None], "SMALLINT"), ([3.0, 4.0, np.nan], None), ([3.0, 4.0, np.nan], "REAL"),
     ([3, 4, None], "NUMERIC(5, 2)"), (["3", " 4e0 ", "NA"], None)],
)  # fmt: skip
def test_a_number_is_read_in_any_type(engine, cells, kind):
    assert_allclose(scored(engine, numbers(), cells, kind, 1), [0.5, expit(4), 0.5])


@pytest.mark.parametrize("cells", [[True, False, None], [1, 0, None], ["Yes", "f", ""], ["TRUE", "0", "?"]])
def test_a_flag_is_read_in_any_type(engine, cells):
    model = NaiveBayes("plain").fit(pl.DataFrame({"x": [True, True, False, False]}), list("aaab"))
    assert_allclose(scored(engine, model, cells), [KNOWN, OTHER, PRIOR])


@pytest.mark.parametrize(
    ("cell", "kind", "day"),
    [("1970-01-04", "DATE", 3), ("1970-01-04", "TEXT", 3), ("1970-01-04 12:00:00", "TIMESTAMP", 3.5),
     ("1970-01-04T18:00:00+06:00", "TEXT", 3.5), ("1970-01-04 06:00:00-06:00", "TIMESTAMPTZ", 3.5),
     ("1970-01-04 00:00:00.9996", "TEXT", 3 + 0.9996 / 86400), ("04/01/1970", "TEXT", np.nan),
     ("1970-01-04 13:00:00+01", "TEXT", 3.5), ("1970-01-04 06:30:00.0-0530", "TEXT", 3.5),
     ("1970-01-04T13:00+01", "TEXT", 3.5), ("1970-01-04 13:00:00 +0100", "TEXT", 3.5),
     ("1970-01-04 12:00:00 UTC", "TEXT", 3.5)],
)  # fmt: skip
def test_a_date_is_read_in_utc_whatever_the_session(engine, cell, kind, day):
    if engine.dialect != "sqlite":
        engine.connection.execute("SET TimeZone = 'Asia/Tokyo'")
    if engine.dialect == "postgresql":
        engine.connection.execute("SET DateStyle = 'German'")
    model = numbers([datetime.date(1970, 1, day) for day in (1, 3, 5, 7)])
    assert_allclose(scored(engine, model, [cell, None], kind, 1), [expit(4 * day - 12), 0.5], rtol=1e-12)


@pytest.mark.parametrize(
    ("family", "cells"),
    [("gaussian", ["12 kg", "1"]), ("kernel", [np.inf, 1.0]), ("poisson", [-1, 1]), ("lognormal", [0, 1])],
)
def test_a_row_that_the_library_refuses_gets_nulls(engine, family, cells):
    engine.load("t", {"x": cells})
    query = numbers([1.0, 2.0, 4.0, 6.0], families=family).to_sql("t", engine.dialect, ["n"])
    bad, good = engine.query(query + " ORDER BY 1")[1]
    assert bad == (0, None, None, None)
    assert good[1] == 0


@pytest.mark.parametrize(
    "odd", ['it\'s "odd"; --', "back\\", "\\'; DROP TABLE t; --", "%s ? :x $1 {}", "a\r\n/* é"]
)
def test_names_and_values_stay_text(engine, odd):
    model = drinks(odd, odd + "!", odd, [odd] * 3 + ["z" + odd])
    engine.load(odd, {odd: [odd]})
    if engine.dialect == "postgresql":
        engine.connection.execute("SET standard_conforming_strings = off")
    names, [row] = engine.query(model.to_sql(odd, engine.dialect, keep=[odd]))
    assert names == [odd, "prediction", f"p_{odd}", f"p_z{odd}"]
    assert row == (odd, odd, pytest.approx(KNOWN), pytest.approx(1 - KNOWN))


def test_a_key_that_no_engine_can_hold_is_passed_over(engine):
    assert_allclose(scored(engine, drinks("t\0a", "jam"), ["t", "jam"]), [PRIOR, OTHER])


@pytest.mark.parametrize("name", ["prediction", "p_a", "cell1", "kept1", "source", "label"])
def test_a_column_may_share_a_name_with_the_query(engine, name):
    engine.load(name, {name: ["tea"]})
    assert engine.query(drinks(column=name).to_sql(name, engine.dialect, "n"))[1][0][2] == pytest.approx(
        KNOWN
    )


def test_a_table_in_a_schema(engine):
    engine.load("t", {"x": ["tea"]})
    schema = "public" if engine.dialect == "postgresql" else "main"
    assert engine.query(drinks().to_sql("t", engine.dialect, schema=schema))[1][0][0] == "a"


def test_an_absent_column_is_an_error(engine):
    engine.load("t", {"y": ["tea"]})
    with pytest.raises(Exception, match="column"):
        engine.query(drinks().to_sql("t", engine.dialect))


def test_a_wide_model(engine):
    x = np.random.default_rng(0).poisson(1, (6, 1100))
    model = NaiveBayes("plain", families="multinomial", alpha=50).fit(x, [0, 1] * 3)
    engine.load(
        "t", {f"x{j + 1}": [int(x[0, j])] for j in range(1100)}, {f"x{j + 1}": "INT" for j in range(1100)}
    )
    [row] = engine.query(model.to_sql("t", engine.dialect))[1]
    assert_allclose(row[1:], model.predict_proba(x[:1])[0], atol=1e-9)


@pytest.mark.parametrize(("dialect", "width"), [("sqlite", 2001), ("postgresql", 1664), ("duckdb", 10_001)])
def test_a_model_that_is_too_wide_is_refused(dialect, width):
    model = NaiveBayes("plain", families="multinomial").fit(np.eye(2, width), [0, 1])
    with pytest.raises(ModelError, match=r"too large .* columns"):
        model.to_sql("t", dialect)


def test_names_that_collide():
    for keep in (["Prediction"], ["p_a"], ["id", "ID"]):
        with pytest.raises(SettingError, match="two columns named"):
            drinks().to_sql("t", keep=keep)
    twins = NaiveBayes("plain").fit(pl.DataFrame({"a": [1, 2, 3, 5], "A": [1, 2, 4, 3]}), [0, 0, 1, 1])
    with pytest.raises(ModelError, match='"a" and "A" apart'):
        twins.to_sql("t", "duckdb")
    assert '"A"' in twins.to_sql("t", "postgresql")
    with pytest.warns(NaivelyWarning, match="by position"):
        drinks(labels="aaaA").to_sql("t")
    with pytest.warns(NaivelyWarning, match="by position"):
        drinks(labels=["x" * 70] * 3 + ["x" * 71]).to_sql("t", "postgresql")


@pytest.mark.parametrize("call", [{"dialect": "mysql"}, {"table": ""}, {"table": "a\0"}, {"keep": [3]}])
def test_wrong_calls(call):
    with pytest.raises(SettingError):
        drinks().to_sql(**{"table": "t"} | call)


def test_text_is_refused():
    model = NaiveBayes().fit(["cheap pills", "see you"], ["spam", "ham"])
    for export in (lambda: model.to_sql("t"), model.to_onnx):
        with pytest.raises(ModelError, match='reads "text" as text'):
            export()


def test_an_interval_is_its_seconds(engine):
    waits = [datetime.timedelta(days=days, seconds=90.5) for days in (0, 1, 3, 40)]
    model = NaiveBayes(mode="plain").fit(pl.DataFrame({"wait": waits}), list("abab"))
    if engine.dialect == "sqlite":
        engine.load("t", {"wait": [wait.total_seconds() for wait in waits]})
    else:
        engine.load("t", {"wait": [f"{wait.days} days 00:01:30.5" for wait in waits]}, {"wait": "INTERVAL"})
    _, rows = engine.query(model.to_sql("t", engine.dialect, keep="n"))
    expected = model.predict_proba(pl.DataFrame({"wait": waits}))[:, 1]
    assert [row[-1] for row in sorted(rows)] == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("engine", ["duckdb", "postgresql"], indirect=True)
@pytest.mark.parametrize(
    ("tea", "jam", "cells", "kind"),
    [
        (datetime.date(2020, 1, 2), datetime.date(2020, 2, 1), ["2020-01-02", "2020-02-01", None], "DATE"),
        (
            datetime.datetime(2020, 1, 2, 3, 4, 5, 500_000),
            datetime.datetime(2020, 1, 2),
            ["2020-01-02 03:04:05.5", "2020-01-02", "2020-01-02 03:04:05"],
            "TIMESTAMP",
        ),
        (
            datetime.datetime(2020, 1, 2, tzinfo=datetime.UTC),
            "2020-01-02 10:00:00+01",
            ["2020-01-02 01:00:00+01", "2020-01-02 09:00:00+00", "2020-01-02 00:00:00+09"],
            "TIMESTAMPTZ",
        ),
    ],
)
def test_a_category_of_times_matches_whatever_the_session(engine, tea, jam, cells, kind):
    engine.connection.execute("SET TimeZone = 'Asia/Tokyo'")
    if engine.dialect == "postgresql":
        engine.connection.execute("SET DateStyle = 'SQL, DMY'")
    assert_allclose(scored(engine, drinks(tea, jam), cells, kind), [KNOWN, OTHER, PRIOR])


@pytest.mark.parametrize("engine", ["postgresql"], indirect=True)
def test_addresses_and_money(engine):
    addresses = ["10.0.0.1", "10.0.0.0/8", None]
    assert_allclose(scored(engine, drinks(*addresses[:2]), addresses, "INET"), [KNOWN, OTHER, PRIOR])
    assert_allclose(scored(engine, drinks(1200.5, -2), ["1200.5", "-2", "3"], "MONEY"), [KNOWN, OTHER, PRIOR])
    engine.connection.execute("CREATE DOMAIN price AS money")
    for kind in ("MONEY", "price"):
        assert_allclose(scored(engine, numbers(), ["3.25", "-1", None], kind, 1), expit([1, -16, 0]))
