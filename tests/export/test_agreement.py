"""Every family, mode and estimator gives the library's answers in each SQL engine and in ONNX Runtime."""

import datetime
from functools import cache

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import naively
from naively import NaiveBayes
from naively.tables.lookup import Lookup

pytestmark = pytest.mark.filterwarnings("ignore::naively.NaivelyWarning")

EPOCH = datetime.datetime(1970, 1, 1)
FAMILIES = {
    "kernel": "kernel",
    "amount": "lognormal",
    "events": "poisson",
    "code": "categorical",
    "note": "ignore",
    "m1": "multinomial",
    "m2": "multinomial",
    "c1": "complement",
    "c2": "complement",
}


def mixed(seed, n):
    random = np.random.default_rng(seed)
    y = random.integers(3, size=n)
    left = random.integers(3, size=n)
    start = datetime.datetime(2021, 3, 1)
    columns = {
        "normal": random.normal(y, 2),
        "kernel": np.round(random.normal(y * random.choice([-1, 1], n), 1), 1),
        "amount": random.lognormal(y / 3),
        "events": random.poisson(1 + y),
        "code": random.binomial(3, 0.3 + y / 10),
        "flag": random.random(n) < 0.3 + y / 5,
        "left": np.array(["red", "Green", "blå"])[left],
        "right": np.array(["x", "y", "z"])[(left + y + (random.random(n) < 0.1)) % 3],
        "day": np.array([start.date() + datetime.timedelta(int(d)) for d in random.normal(9 * y, 20)]),
        "moment": np.array([start + datetime.timedelta(seconds=s) for s in random.normal(9e3 * y, 2e4)]),
        **{name: random.poisson(1 + (y == place % 2)) for place, name in enumerate(["m1", "m2", "c1", "c2"])},
        "note": random.integers(9, size=n),
    }
    return {
        name: [
            None if hole else cell
            for cell, hole in zip(cells.tolist(), random.random(n) < 0.04 * (1 + y), strict=True)
        ]
        for name, cells in columns.items()
    }, np.array(["a", "b", "c"])[y]


def of_mixed(**options):
    (columns, y), (new, _) = mixed(0, 900), mixed(1, 40)
    new["left"][:3], new["code"][3], new["normal"][4:7] = ["violet", "", None], 77, [1e6, -1e3, 1e-300]
    for cells in new.values():
        cells[-1] = None
    return NaiveBayes(**options).fit(pl.DataFrame(columns), y), new


def of_counts(name, **options):
    random = np.random.default_rng(2)
    y = random.integers(3, size=90)
    x = random.binomial(3, random.random((3, 5))[y])
    columns = {f"w{j}": x[:, j].tolist() for j in range(5)}
    return getattr(naively, name)(**options).fit(pl.DataFrame(columns), y), columns


def of_drinks(labels=("a", "b", "b", "b"), **options):
    columns = {
        "drink": ["tea", "jam", "jam", "jam"],
        "hot": [True, False, False, False],
        "cups": [0, 1, 2, 3],
    }
    model = NaiveBayes("plain", alpha=0, families={"cups": "poisson"})
    new = {
        "drink": ["tea", "tea", "jam", None, None],
        "hot": [True, False, None, None, True],
        "cups": [0, 0, 0, 2, 1],
    }
    return model.partial_fit(pl.DataFrame(columns), list(labels), **options), new


def of_extremes():
    columns = {
        "x": [-1.0, 1.0, 4.0, 7.0, 9.0],
        "a": [1.0, 2.0, 0.0, 1.0, 0.0],
        "b": [0.0, 1.0, 5.0, 3.0, 2.0],
    }
    model = NaiveBayes("plain", families={"a": "multinomial", "b": "multinomial"})
    new = {
        "x": [1e5, -1e100, 1e200, -1.7e308, 5e-324, 1e-200, 38.0, 2.0],
        "a": [0.0, 0.0, 1.0, 1.0, 5e-324, 1e-310, 0.0, 1e308],
        "b": [1.0, 0.0, 1.0, 1.0, 0.0, 1e4, 1e-200, 0.0],
    }
    return model.fit(pl.DataFrame(columns), [0, 0, 1, 1, 1]), new


def of_bin_edges():
    x = np.random.default_rng(3).normal(size=300) * 1e-7
    model = NaiveBayes("plain", families="kernel").fit(pl.DataFrame({"x": x}), x > 0)
    edges = model._scoring().tables[0].axes[0].edges
    return model, {"x": [*edges.tolist(), *np.nextafter(edges, -np.inf).tolist()]}


def of_small(train, labels, new):
    return NaiveBayes("plain").fit(pl.DataFrame({"x": train}), labels), {"x": new}


CASES = {
    "plain": lambda: of_mixed(mode="plain", families=FAMILIES),
    "no smoothing": lambda: of_mixed(mode="plain", families=FAMILIES, alpha=0),
    "zero prior": lambda: of_mixed(mode="plain", priors={"a": 0, "b": 0.5, "c": 0.5}),
    "tuned": of_mixed,
    "tuned with chosen families": lambda: of_mixed(families=FAMILIES),
    "GaussianNB": lambda: of_counts("GaussianNB"),
    "MultinomialNB": lambda: of_counts("MultinomialNB"),
    "BernoulliNB": lambda: of_counts("BernoulliNB", binarize=1.0),
    "BernoulliNB unbinarized": lambda: of_counts("BernoulliNB", binarize=None, alpha=99),
    "ComplementNB": lambda: of_counts("ComplementNB", norm=True),
    "CategoricalNB": lambda: of_counts("CategoricalNB"),
    "impossible rows": of_drinks,
    "class without rows": lambda: of_drinks(classes=["a", "ab", "b"]),
    "fractional labels": lambda: of_drinks([0.1, 2.5, 2.5, 2.5]),
    "extremes": of_extremes,
    "bin edges": of_bin_edges,
    "tie": lambda: of_small(["p", "q"], ["b", "a"], ["r", None, "p"]),
    "one class": lambda: of_small([1.0, 2.0], ["a", "a"], [1.0, None]),
    "no evidence": lambda: of_small([1.0, 1.0, 1.0], ["a", "b", "b"], [1.0, 9.0]),
    "many classes": lambda: of_small(np.arange(300.0) ** 1.1, np.arange(300) // 2, [3.0, 200.0, 400.0]),
}


@cache
def example(name):
    model, columns = CASES[name]()
    frame = pl.DataFrame(columns)
    return model, columns, model.predict(frame).tolist(), model.predict_proba(frame)


@pytest.mark.parametrize("name", CASES)
def test_sql(name, engine):
    model, columns, labels, probabilities = example(name)
    engine.load("new", columns)
    names, rows = engine.query(model.to_sql("new", engine.dialect, keep="n") + " ORDER BY 1")
    assert names == ["n", "prediction", *(f"p_{label}" for label in model.classes_)]
    assert_allclose([row[2:] for row in rows], probabilities, rtol=0, atol=1e-9)
    assert [row[1] for row in rows] == labels


def as_tensor(cells, declared):
    if declared == "tensor(string)":
        return np.array(["" if cell is None else str(cell) for cell in cells], object)
    series = pl.Series(cells)
    if series.dtype.is_temporal():
        return (series.cast(pl.Datetime("us")).to_numpy() - np.datetime64(EPOCH)) / np.timedelta64(1, "D")
    return np.array(cells, np.float64)


@pytest.mark.parametrize("name", CASES)
def test_onnx(name):
    onnx, runtime = pytest.importorskip("onnx"), pytest.importorskip("onnxruntime")
    model, columns, labels, probabilities = example(name)
    graph = model.to_onnx()
    onnx.checker.check_model(graph, full_check=True)
    session = runtime.InferenceSession(graph.SerializeToString(), providers=["CPUExecutionProvider"])
    feed = {given.name: as_tensor(columns[given.name], given.type) for given in session.get_inputs()}
    predicted, found = session.run(["prediction", "probabilities"], feed)
    assert_allclose(found, probabilities, rtol=0, atol=1e-9)
    assert predicted.tolist() == labels


def test_the_tuned_case_has_a_pair():
    tables = example("tuned")[0]._scoring().tables
    assert any(isinstance(table, Lookup) and len(table.axes) == 2 for table in tables)


def test_impossible_rows_get_the_prior():
    assert_allclose(example("impossible rows")[3][[1, 4]], [[0.25, 0.75]] * 2)
