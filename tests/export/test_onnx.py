import json
import sys

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

from naively import NaiveBayes, NaivelyError

runtime = pytest.importorskip("onnxruntime")


def session_of(columns, labels="aaab", **options):
    graph = NaiveBayes("plain", **options).fit(pl.DataFrame(columns), list(labels)).to_onnx()
    return runtime.InferenceSession(graph.SerializeToString(), providers=["CPUExecutionProvider"])


def test_one_input_for_each_column_that_is_not_ignored():
    columns = {"id": [1, 2, 3, 4], "drink": list("ttjj"), "hot": [True, False] * 2, "same": [1, 1, 1, 1]}
    session = session_of(columns, families={"id": "ignore"})
    assert [(given.name, given.type, given.shape) for given in session.get_inputs()] == [
        ("drink", "tensor(string)", ["rows"]),
        ("hot", "tensor(double)", ["rows"]),
        ("same", "tensor(double)", ["rows"]),
    ]
    assert json.loads(session.get_modelmeta().custom_metadata_map["classes"]) == ["a", "b"]


def test_other_spellings_of_a_category():
    session = session_of({"x": ["1", "1", "True", "True"]}, families="categorical")
    _, found = session.run(None, {"x": np.array(["1", "1.0", "true", "TRUE", "01", ""], object)})
    assert_allclose(found[:, 0], [27 / 32] * 2 + [9 / 14] * 2 + [3 / 4] * 2)


def test_columns_named_like_the_values_of_the_graph():
    names = ["prediction", "probabilities", "constant_0", "LabelEncoder_0"]
    session = session_of({name: list("ttjj") for name in names})
    feed = dict.fromkeys(names, np.array([""], object))
    assert_allclose(session.run(["prediction_", "probabilities_"], feed)[1], [[0.75, 0.25]])


@pytest.mark.parametrize(("family", "cell"), [("gaussian", np.inf), ("poisson", -1.0), ("lognormal", 0.0)])
def test_a_cell_that_the_library_refuses_stops_the_run(family, cell):
    session = session_of({"x": [1, 2, 4, 7]}, families=family)
    with pytest.raises(Exception, match="a cell is infinite, a negative count"):
        session.run(None, {"x": np.array([1.0, cell])})


def test_without_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "onnx", None)
    with pytest.raises(NaivelyError, match=r"\[onnx\]"):
        session_of({"x": list("ttjj")})
