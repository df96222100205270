"""fastText's labelled lines."""

from naively.io.frames import read
from naively.io.options import Expected, ExpectedColumn
from naively.io.source import LAST, open_data


def test_labels_are_taken_from_anywhere_in_the_line(save):
    lines = "__label__1 , ripe pear, red\na saw __label__tool\n\n__label__a __label__b\tboth\nneither\n"
    assert read(save(lines)).rows() == [
        ("ripe pear, red", "1"),
        ("a saw", "tool"),
        ("both", "a;b"),
        ("neither", None),
    ]


def test_the_columns_take_the_names_of_the_model(save):
    model = Expected([ExpectedColumn("body", "text")], "team")
    with open_data(save("__label__x a saw\n"), expected=model, target=LAST) as source:
        (batch,) = source.batches()
    assert (batch.features.to_dicts(), batch.labels.to_list()) == ([{"body": "a saw"}], ["x"])


def test_a_table_with_such_labels_stays_a_table(save):
    assert read(save("kind\tkg\n" + "__label__a\t1\n" * 9)).row(0) == ("__label__a", 1)
