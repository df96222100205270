import numpy as np
import pytest

from naively.tuning.splitter import Ranks, Splitter


def dealt(classes, count, seed=0, batches=1):
    ranks = Ranks()
    numbered = np.concatenate([ranks.next(part) for part in np.array_split(classes, batches)])
    return Splitter(count, ranks.totals, seed).of(classes, numbered)


@pytest.mark.parametrize("count", [2, 5, 7])
def test_a_file_sorted_by_class_gives_even_folds(count):
    classes = np.repeat(np.arange(6), [103, 1, 3, 40, 2, 11])
    table = np.zeros((6, count), int)
    np.add.at(table, (classes, dealt(classes, count)), 1)
    assert np.ptp(table, axis=1).max() == 1
    assert np.ptp(table.sum(0)) <= 1


def test_as_many_folds_as_rows_leaves_one_out():
    assert sorted(dealt(np.array([0, 1, 1, 0, 2, 1, 1]), 7)) == list(range(7))


def test_folds_follow_the_seed_and_not_the_batches():
    classes = np.random.default_rng(0).integers(4, size=500)
    assert (dealt(classes, 5) == dealt(classes, 5, batches=37)).all()
    assert (dealt(classes, 5) != dealt(classes, 5, seed=1)).mean() > 0.6


def test_a_repeating_pattern_is_spread_over_the_folds():
    assert np.bincount(dealt(np.zeros(5000, int), 5)[::5]).min() > 150
