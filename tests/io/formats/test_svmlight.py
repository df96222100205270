"""svmlight files, against scikit-learn's writer."""

import numpy as np
import pytest
from sklearn.datasets import dump_svmlight_file

from naively.errors import DataError
from naively.io.frames import read_sparse
from naively.io.options import Expected, ExpectedColumn
from naively.io.source import LAST, open_data


@pytest.mark.usefixtures("small_chunks")
@pytest.mark.parametrize("zero_based", [False, True])
def test_svmlight_is_read_as_scikit_learn_wrote_it(zero_based, tmp_path):
    random = np.random.default_rng(0)
    x = random.integers(-40, 40, (400, 9)) / 8 * (random.random((400, 9)) < 0.3)
    y = random.integers(0, 3, 400)
    dump_svmlight_file(x, y, str(tmp_path / "d"), zero_based=zero_based, comment="a: b", query_id=y + 1)
    matrix, labels = read_sparse(tmp_path / "d")
    assert (matrix.toarray() == x).all()
    assert labels.to_list() == list(map(str, y))


def test_svmlight_keeps_the_columns_of_its_model(save, pipe):
    with open_data(save("+1 0:1 2:3 # note\n-1 1:2\n"), target=LAST) as source:
        model = Expected(
            [ExpectedColumn(name, "number") for name in source.names], "label", (), source.layout
        )
    with open_data(pipe("2:4 1:5 9:1\n"), expected=model) as source:
        assert next(source.batches()).features.toarray().tolist() == [[0, 5, 4]]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("1 2:x", '"2:x" is not a pair'),
        ("1 2:1 2:3", "an index appears twice"),
        ("1,2 1:1", "the row has several labels"),
        ("1 99999999999:1", "an index is above"),
    ],
)
def test_a_bad_svmlight_row_is_reported(row, message, save):
    with pytest.raises(DataError, match=f"line 2: {message}"):
        read_sparse(save(f"1 1:1\n{row}\n"), format="svmlight")


def test_a_few_pairs_with_a_very_high_index_are_read_but_not_learned(save, cli, tmp_path):
    path = save("0 1:1 19999999:1\n1 1:1 5:1\n")
    assert read_sparse(path)[0][0, 19_999_998] == 1
    assert "only 4 index:value pairs" in cli("train", path, "-o", tmp_path / "m.nb").err


def test_many_classes_lower_the_highest_index(save, cli, tmp_path):
    lines = [f"{label} 1:1 100000:1\n" for label in range(200)]
    assert "and 99,9" in cli("train", save("".join(lines[:2])), "-o", tmp_path / "m.nb").err
    assert "200 classes" in cli("train", save("".join(lines)), "-o", tmp_path / "m.nb").err
