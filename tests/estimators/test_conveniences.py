"""Importances, open files and notebooks."""

import gzip
import io

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.sparse import csr_array

import naively
from naively import NaiveBayes, SettingError


@pytest.mark.parametrize("mode", ["plain", "tuned"])
@pytest.mark.parametrize("form", [np.asarray, csr_array, "text"])
def test_the_telling_column_is_the_important_one(mode, form):
    y = np.arange(600) % 2
    X = np.random.default_rng(0).poisson(np.where(y[:, None], [2, 5, 2, 2], [2, 1, 2, 2]))
    if form == "text":
        X = {"a": X[:, 0], "b": [f"a note that says w{n} and no more" for n in X[:, 1]], "c": X[:, 2]}
    model = NaiveBayes(mode, families={"b": "text"} if form == "text" else None)
    shares = model.fit(X if form == "text" else form(X), y).feature_importances_
    assert_allclose(shares.sum(), 1)
    assert shares[1] > 0.7


def test_a_column_that_is_held_flat_has_no_importance():
    X = np.random.default_rng(0).normal(size=(600, 2))
    model = NaiveBayes(monotonic_cst={0: -1}, interactions=0).fit(X, X.sum(1) > 0)
    assert model.feature_importances_[0] < 0.01


def test_save_and_load_take_open_files(tmp_path):
    model = NaiveBayes("plain").fit({"sky": ["sun", "sun", "rain"]}, ["go", "go", "stay"])
    model.save(buffer := io.BytesIO())
    with gzip.open(tmp_path / "m.gz", "wb") as file:
        model.save(file)
    buffer.seek(0)
    with gzip.open(tmp_path / "m.gz") as file:
        assert naively.load(file).describe() == naively.load(buffer).describe() == model.describe()
    assert not buffer.closed
    with pytest.raises(SettingError, match='"wb"'):
        model.save(io.StringIO())


def test_a_notebook_shows_tables_in_which_values_stay_text():
    model = NaiveBayes("plain").fit({"sky": ["<i>", "<i>", "rain"]}, ["<b>", "<b>", "stay"])
    scores = model.evaluate({"sky": ["<i>", "rain"]}, ["<b>", "stay"])
    for shown in model.summary(), scores, model.scorecard(), model.report():
        html = shown._repr_html_()
        assert "<table" in html or "<iframe" in html
        assert "<i>" not in html
