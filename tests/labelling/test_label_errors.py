import io

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import f1_score

from naively import DataError, NaiveBayes


@pytest.fixture(scope="module")
def planted():
    random, y = np.random.default_rng(0), np.arange(600) % 3
    X = pd.DataFrame(random.normal(3 * np.eye(3)[y], 0.8), columns=["a", "b", "label"]).round(3)
    wrong = random.random(len(y)) < 0.05
    return X, y, (y + wrong) % 3, wrong


@pytest.mark.parametrize("mode", ["plain", "tuned"])
def test_planted_errors_are_found_and_clean_labels_left_alone(planted, mode):
    X, clean, noisy, wrong = planted
    assert f1_score(wrong, np.isin(X.index, NaiveBayes(mode).label_errors(X, noisy))) > 0.85
    assert len(NaiveBayes(mode).label_errors(X, clean)) <= 8


def test_the_command_names_the_rows_that_python_does(cli, planted, tmp_path):
    X, clean, noisy, _ = planted
    X.assign(kind=noisy).to_csv(tmp_path / "d.csv", index=False)
    found, own = pd.read_csv(io.StringIO(cli("audit", tmp_path / "d.csv").out)), NaiveBayes().audit(X, noisy)
    rows = [int(where.rpartition(" ")[2]) - 2 for where in found["where"]]
    assert rows == own["row"].to_list()
    assert found.chance_wrong.is_monotonic_decreasing
    assert list(found.label) == list(noisy[rows])
    assert list(found.kept_label) == list(X.label[rows])
    assert np.mean(found.likelier == clean[rows]) > 0.85
    assert list(found.reason_1) == own["reason_1"].to_list()


def test_a_misspelt_label_is_flagged():
    X, y = {"sky": ["sun"] * 20 + ["rain"] * 20}, ["og"] + ["go"] * 19 + ["stay"] * 20
    assert NaiveBayes().audit(X, y).select("row", "label", "likelier").rows() == [(0, "og", "go")]


def test_one_class_is_refused():
    with pytest.raises(DataError, match="two classes"):
        NaiveBayes().label_errors(["a b", "c d"], ["x", "x"])
