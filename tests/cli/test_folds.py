"""`evaluate --group` and `--time`, and `train --group` and `--class-weight`."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import log_loss
from sklearn.naive_bayes import GaussianNB

import naively


@pytest.fixture
def visits():
    """Each of 150 customers comes four times, and only their own postcode tells their class."""
    rng = np.random.default_rng(0)
    who = rng.permutation(np.repeat(np.arange(150), 4))
    sizes = {name: rng.normal(size=150)[who] + rng.normal(0, 0.001, 600) for name in "abcdef"}
    ids = {"customer": [f"{i:04}" for i in who], "postcode": [f"p{i}" for i in who]}
    return pd.DataFrame(ids | sizes | {"y": rng.choice(["no", "yes"], 150)[who]})


def test_a_group_stays_in_one_fold_and_without_one_a_note_says_so(cli, write, visits):
    data = write(visits)
    apart, together = (
        cli("evaluate", data, "--plain", "--json", *flag) for flag in ([], ["--group", "customer"])
    )
    assert json.loads(together.out)["accuracy"] < 0.62 < 0.9 < json.loads(apart.out)["accuracy"]
    assert "near copies" in apart.err
    assert "near copies" not in together.err


def test_train_takes_groups_and_class_weights_as_fit_does(cli, write, visits, tmp_path):
    flags = "--group", "customer", "--class-weight", "yes=3"
    assert cli("train", write(visits), *flags, "-o", tmp_path / "x.nb").status == 0
    model = naively.NaiveBayes(class_weight={"yes": 3}, families={"customer": "ignore"})
    model.fit(visits.drop(columns="y"), visits["y"], groups=visits["customer"])
    assert_allclose(
        naively.load(tmp_path / "x.nb").predict_proba(visits), model.predict_proba(visits), atol=1e-4
    )


def test_each_period_is_scored_from_those_before_it(cli, write):
    rng = np.random.default_rng(0)
    month, y = rng.permutation(np.repeat([1, 2, 3, 4], 50)), rng.integers(0, 2, 200)
    x = rng.normal(y + month / 2)[:, None]
    data = write({"day": [f"2024-{m:02}-01" for m in month], "x": x[:, 0], "y": y})
    found = cli("evaluate", data, "--plain", "--time", "day", "--ignore", "day", "--folds", 3, "--json")
    losses = [
        log_loss(y[month == m], GaussianNB().fit(x[month < m], y[month < m]).predict_proba(x[month == m]))
        for m in (2, 3, 4)
    ]
    assert json.loads(found.out)["log_loss"] == pytest.approx(np.mean(losses), rel=1e-6)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--group", "custmer"], 'Did you mean "customer"'),
        (["--group", "y"], "is the target"),
        (["--group", "customer", "--folds", 200], "150 groups, too few"),
        (["--time", "postcode"], "does not hold dates or numbers"),
        (["--time", "a", "--group", "customer"], "either by group or by time"),
        (["--class-weight", "yse=2"], "no row has"),
    ],
)
def test_faults_are_named(cli, write, visits, flags, message):
    ran = cli("evaluate", write(visits), "--plain", *flags)
    assert ran.status
    assert message in ran.err
