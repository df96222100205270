"""A lookup table of three axes, against indexing its values by hand."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import softmax

from naively.data.schema import ColumnSpec, Schema
from naively.export.onnx import to_onnx
from naively.export.sql import to_sql
from naively.model.scorer import Scorer
from naively.tables.axes import BinAxis, CategoryAxis
from naively.tables.lookup import Lookup

# Each list has one cell for each slot of its axis, in order: known values, missing, unseen.
CELLS = {"a": ["p", "q", None, "new"], "b": [0.5, 1.5, 2.5, None], "c": ["r", None, "new"]}
COLUMNS = dict(zip(CELLS, map(list, zip(*itertools.product(*CELLS.values()), strict=True)), strict=True))
VALUES = np.random.default_rng(0).normal(size=(4, 5, 3, 2))
WANTED = softmax(VALUES[:, :4].reshape(-1, 2), axis=1)


@pytest.fixture
def scorer():
    category, number = ColumnSpec("category", "categorical", ""), ColumnSpec("number", "kernel", "")
    axes = (CategoryAxis(0, ["p", "q"]), BinAxis(1, np.array([1.0, 2.0])), CategoryAxis(2, ["r"]))
    schema = Schema(list(CELLS), [category, number, category])
    return Scorer(schema, np.array(["no", "yes"]), np.zeros(2), [Lookup("triple", axes, VALUES)])


def test_three_axes_in_sql(scorer, engine):
    engine.load("t", COLUMNS)
    _, rows = engine.query(to_sql(scorer, "t", engine.dialect, "n") + " ORDER BY 1")
    assert_allclose([row[2:] for row in rows], WANTED)


def test_three_axes_in_onnx(scorer):
    session = pytest.importorskip("onnxruntime").InferenceSession(
        to_onnx(scorer).SerializeToString(), providers=["CPUExecutionProvider"]
    )
    feed = {name: np.array([cell or "" for cell in COLUMNS[name]], object) for name in "ac"}
    assert_allclose(session.run(None, feed | {"b": np.array(COLUMNS["b"], float)})[1], WANTED)
