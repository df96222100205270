"""Inputs that are equal in Python, or that carry their own names, mean what the user takes them to."""

import datetime
import enum

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from sklearn import naive_bayes
from sklearn.datasets import load_iris
from sklearn.model_selection import cross_val_score

import naively
from naively import DataError, NaiveBayes, SettingError

X, Y = {"x": [0.0, 1, 5, 6]}, list("aabb")
FLAGS, BITS = [False, False, True, True], [0, 0, 1, 1]
DAYS = pd.Series(pd.to_datetime(["2021-01-01"] * 2 + ["2021-02-01 12:30"] * 2, format="mixed"))


class Letter(str, enum.Enum):  # noqa: UP042  Unlike a StrEnum, it prints its name.
    A = "a"
    B = "b"


def plain(**settings):
    return NaiveBayes(mode="plain", **settings)


def reloaded(model, folder):
    model.save(folder / "m.nb")
    return naively.load(folder / "m.nb")


@pytest.mark.parametrize(("first", "later"), [(FLAGS, BITS), (BITS, FLAGS)])
def test_flags_and_bits_are_the_same_labels(first, later):
    model = plain().fit(X, first)
    assert model.score(X, later) == 1
    assert model.partial_fit(X, later).class_count_.tolist() == [4, 4]
    assert model.forget(X, later).class_count_.tolist() == [2, 2]
    assert list(map(type, model.classes_.tolist())) == [type(first[0])] * 2
    with pytest.raises(DataError, match="mix True or False"):
        model.merge(plain().fit(X, later))


def test_labels_may_not_be_both_true_and_one():
    with pytest.raises(DataError, match="mix True or False"):
        plain().fit(X, [True, 1, 2, 2])


def test_a_row_is_answered_whatever_its_neighbours():
    model, rows = plain(families="categorical").fit({"b": FLAGS}, BITS), [{"b": True}, {"b": 1}]
    alone = [model.predict_proba([row])[0] for row in rows]
    assert_allclose(model.predict_proba(rows), alone)
    assert_allclose(model.predict_proba(rows[::-1]), alone[::-1])


def test_a_dict_is_no_column():
    with pytest.raises(DataError, match="keys could be rows or columns"):
        plain().fit(pd.DataFrame(X).to_dict(), Y)
    with pytest.raises(DataError, match="keys could be rows or columns"):
        plain().fit(X, dict(enumerate(Y)))


def test_a_list_of_priors_stays_with_its_classes(tmp_path):
    model = plain(priors=[0.7, 0.2, 0.1]).fit({"x": [0.0, 1, 5, 6, 9, 10]}, list("aabbcc"))
    model.forget({"x": [0.0, 1]}, ["a", "a"])
    assert_allclose(reloaded(model, tmp_path).class_prior_, [2 / 3, 1 / 3])
    with pytest.raises(SettingError, match='not the class "z"'):
        model.partial_fit({"x": [0.0]}, ["z"])


def test_an_enum_of_strings_is_its_values(tmp_path):
    letters = list(map(Letter, Y))
    model = plain().fit(X, letters).partial_fit(X, Y)
    assert model.score(X, letters) == 1
    assert reloaded(model, tmp_path).classes_.tolist() == ["a", "b"]
    assert plain().fit({"c": Y}, BITS).predict_one({"c": Letter.A})[0] == pytest.approx(0.75)


def test_pandas_rows_are_read_by_name():
    frame = pd.DataFrame({"u": [0.0, 1, 8, 9], "v": [8.0, 9, 0, 1]})
    rows = [row[["v", "u"]] for _, row in frame.iterrows()]
    assert plain().fit(frame, Y).predict(rows).tolist() == Y


def test_a_frame_of_costs_is_read_by_label():
    model, row = plain().fit({"c": list("xxyy")}, Y), [{"c": "x"}]
    costs = pd.DataFrame([[0, 50], [1, 0]], index=["b", "a"], columns=["b", "a"])
    assert model.decide(row, costs=costs)[0] == model.decide(row, costs=pd.Series({"b": 50}))[0] == "b"
    assert model.decide(row, costs=pd.DataFrame(costs.to_numpy()))[0] == "a"
    for half_named in costs.reset_index(drop=True), pl.DataFrame(costs.to_dict("list")):
        with pytest.raises(SettingError, match="another order"):
            model.decide(row, costs=half_named)


@pytest.mark.parametrize(
    "cells",
    [
        DAYS,
        DAYS.dt.tz_localize("Asia/Tokyo"),
        pd.Series(pd.to_timedelta([1, 1, -50, -50], "h")),
        pd.Series([0.1, 0.1, 0.7, 0.7], dtype="f4"),
    ],
)
def test_a_category_is_the_same_in_a_frame_and_alone(cells):
    frame = pd.DataFrame({"t": cells})
    model = plain(families="categorical").fit(frame, Y)
    for row in frame.iloc[0], frame.to_dict("records")[0], {"t": cells.to_numpy()[0]}:
        assert model.predict_one(row)["a"] == pytest.approx(0.75)
    for gap in 0, 3:
        holed = pd.DataFrame({"t": cells.mask(np.arange(4) == gap)})
        assert (model.fill_missing(holed, Y)["t"] == cells).all()


@pytest.mark.parametrize("labels", [DAYS, DAYS.dt.tz_localize("Asia/Tokyo"), DAYS.dt.date])
def test_times_come_back_equal_to_the_labels(labels, tmp_path):
    for given in labels, labels.tolist():
        model = reloaded(plain().fit(X, given), tmp_path)
        assert model.predict(X).tolist() == labels.tolist()
        assert model.explain(X).classes.tolist() == labels.tolist()[1:3]
        assert model.explain(X).top_reasons(1)["prediction"].to_list() == labels.tolist()
        assert isinstance(next(iter(model.predict_one({"x": 0}))), datetime.date)


def test_scikit_learn_scores_labels_that_are_times():
    rows, labels = np.array([[0.0], [1], [5], [6]] * 2), pd.concat([DAYS] * 2)
    assert cross_val_score(plain(), rows, labels, cv=2, scoring="accuracy").tolist() == [1, 1]


def test_labels_that_could_not_come_back_are_refused():
    with pytest.raises(DataError, match="not UTF-8"):
        plain().fit(X, [b"a", b"a", b"\xff", b"\xff"])
    with pytest.raises(DataError, match="intervals, into strings"):
        plain().fit(X, pd.cut(X["x"], 2))


def test_declared_classes_keep_their_columns(tmp_path):
    model = plain(priors=[0.2, 0.2, 0.6]).partial_fit(X, list("bbcc"), classes=list("abc"))
    other = plain(priors={"a": 0.2, "b": 0.2, "c": 0.6}).fit(X, list("bbcc"))
    for same in model, reloaded(model, tmp_path), other.merge(model):
        assert_allclose(same.predict_proba([{"x": None}]), [[0, 0.25, 0.75]])
        assert same.predict_one({"x": None}) == pytest.approx({"a": 0, "b": 0.25, "c": 0.75})
        assert same.decide(X, costs=1 - np.eye(3)).tolist() == list("bbcc")


def test_a_refused_set_params_changes_nothing():
    model = plain().fit(X, Y)
    with pytest.raises(ValueError, match="alpah"):
        model.set_params(priors={"a": 0.99, "b": 0.01}, alpah=2)
    assert (model.priors, model.class_prior_.tolist()) == (None, [0.5, 0.5])


@pytest.mark.parametrize("learned_here", [False, True])
def test_gaussian_learning_goes_on_from_assigned_attributes(learned_here):
    rows, labels = load_iris(return_X_y=True)
    peer = naive_bayes.GaussianNB(var_smoothing=0).fit(rows, labels)
    peer.theta_ = peer.theta_ + 1
    ours = naively.GaussianNB(var_smoothing=0)
    ours = ours.fit(rows, labels) if learned_here else ours
    for name, value in vars(peer).items():
        setattr(ours, name, value.copy() if isinstance(value, np.ndarray) else value)
    for model in peer, ours:
        model.partial_fit(rows, labels)
    assert_allclose(ours.theta_, peer.theta_, rtol=1e-9)
    assert_allclose(ours.var_, peer.var_, rtol=1e-9)
