import numpy as np
import pytest
from scipy import stats

from naively import NaiveBayes


def check(columns, y, **options):
    return NaiveBayes(mode="plain", **options).fit(columns, y).check_assumption(columns, y)


def test_dependence_through_the_class_alone_is_none():
    random = np.random.default_rng(0)
    y = random.integers(0, 4, 2000)
    columns = {f"n{i}": random.normal(3 * y) for i in range(12)}
    columns |= {f"c{i}": (y + random.poisson(3, 2000)).astype(str) for i in range(12)}
    found = check(columns, y)
    assert (found.pairs, found.shapes) == ([], [])
    assert "None that 2000 rows can tell from chance" in str(found)


def test_coincidences_between_rare_values_are_chance():
    x = np.random.default_rng(0).random((400, 150)) < 0.005
    assert check(x, np.arange(400) % 2).pairs == []


def test_copies_and_relatives_are_ranked():
    random = np.random.default_rng(0)
    y, base = random.integers(0, 2, 3000), random.normal(size=3000)
    town = random.integers(0, 6, 3000)
    columns = {
        "a": base + y,
        "b": np.where(random.random(3000) < 0.2, np.nan, random.normal(-base) - y),
        "town": town.astype(str),
        "code": (5 - town).astype(str),
        "noise": random.normal(size=3000),
    }
    copy, relative = check(columns, y, families={"town": "categorical", "code": "categorical"}).pairs
    assert copy == ("town", "code", pytest.approx(1), None, "near copies")
    assert relative[:2] == ("a", "b")
    assert relative.correlation == pytest.approx(-6 / np.pi * np.arcsin(0.5**0.5 / 2), abs=0.03)


def test_strength_is_cramers_v():
    random = np.random.default_rng(1)
    a = random.integers(0, 3, 5000)
    b = np.where(random.random(5000) < 0.5, a, random.integers(0, 3, 5000))
    [pair] = check({"a": a, "b": b}, np.zeros(5000, int), families="categorical").pairs
    assert pair.strength == pytest.approx(
        stats.contingency.association(stats.contingency.crosstab(a, b).count), abs=0.002
    )


def test_shapes_and_their_remedies():
    random = np.random.default_rng(0)
    columns = {
        "bell": random.normal(size=800),
        "price": random.lognormal(size=800),
        "gain": random.exponential(size=800) * (random.random(800) < 0.1),
        "twin": random.normal(8 * random.integers(0, 2, 800)),
        "stars": random.integers(1, 4, 800),
    }
    shapes = {shape.column: shape for shape in check(columns, np.zeros(800, int)).shapes}
    assert {name: shape.family for name, shape in shapes.items()} == {
        "price": "lognormal", "gain": "kernel", "twin": "kernel", "stars": "categorical"
    }  # fmt: skip
    price = columns["price"]
    assert shapes["price"].distance == pytest.approx(stats.kstest(stats.zscore(price), "norm").statistic)
    assert shapes["price"].skew == pytest.approx(stats.skew(price))
    assert not check({"price": price}, np.zeros(800, int), families="lognormal").shapes


def test_every_kind_of_column(model, mixed):
    found = model.check_assumption(*mixed)
    assert [pair[:2] for pair in found.pairs] == [("left", "right")]
    assert "Text is not checked" in found._repr_markdown_()
