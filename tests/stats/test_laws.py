"""Every statistic, held to the same laws of adding and subtracting."""

import copy

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from naively.kernels.sparse import Sparse
from naively.kernels.tokeniser import View
from naively.stats.base import Classes, NotLearnedError, Statistic
from naively.stats.categories import Categories, count_cells
from naively.stats.histogram import MOST_CELLS, Histogram
from naively.stats.moments import Moments
from naively.stats.records import same_record
from naively.stats.scatter import Scatter
from naively.stats.sums import Sums
from naively.stats.tally import LenientTally, Tally
from naively.stats.tokens import TokenCounts

CLASSES = np.arange(3)
WORDS = ["tea", "jam", "egg", "ham", "pie"]


def numbers(values):
    """Columns with a hole, a large offset, many zeros and one value."""
    return np.column_stack(
        [np.where(values == 4, np.nan, values), 1e4 + values / 10, (values == 1) * 7.3, values * 0 + 0.1]
    )


def wide(values):
    return Sparse.of(
        sp.csr_array((values + 0.1, 90 * values, np.arange(len(values) + 1)), (len(values), 1000))
    )


def tokens(values, classes):
    documents = [" ".join(WORDS[:value] + WORDS[value - 1 :]) if value else None for value in values]
    return TokenCounts.of(documents, classes, {"tokens": View()}, 100)


COUNT = {
    "tally": lambda values, classes: count_cells(values, 5, classes),
    "lenient tally": lambda values, classes: LenientTally(**vars(count_cells(values, 5, classes))),
    "categories": lambda values, classes: Categories.of(values - 1, WORDS[:4], classes),
    "moments": lambda values, classes: Moments.of(numbers(values), classes)[0],
    "sums": lambda values, classes: Sums.of(numbers(values), classes)[0],
    "sparse sums": lambda values, classes: Sums.of(wide(values), classes)[0],
    "histogram": lambda values, classes: Histogram.of(numbers(values)[:, 0] - 2, classes),
    "scatter": lambda values, classes: Scatter.of(
        np.c_[np.cos(0.2 + values / 4), np.sin(0.2 + values / 4)], classes
    ),
    "tokens": tokens,
}


def rows(weights=(1, 2, 0.1, 0.7, 2.5), least=0):
    row = st.tuples(st.integers(0, 4), st.integers(0, 2), st.sampled_from(weights))
    return st.lists(row, min_size=least, max_size=10)


def counted(kind, some):
    values, codes, weights = np.array(some, float).reshape(-1, 3).T.copy()
    return COUNT[kind](values.astype(np.int32), Classes(codes.astype(np.int32), 3, weights))


def whole(kind, some):
    return counted(kind, some).with_classes(CLASSES)


def content(statistic):
    """What a statistic says, without its notes on rounding or the order in which it met its words."""
    if isinstance(statistic, TokenCounts):
        vocabulary = statistic.vocabularies["tokens"]
        return {
            "size": len(vocabulary),
            "words": vocabulary.counts_of(WORDS),
            "rows": statistic.documents.weight,
        }
    record = statistic.with_classes(CLASSES).to_record()
    return {name: part for name, part in record.items() if name not in ("errors", "additions", "peak")}


def assert_same(found, expected):
    if isinstance(expected, Statistic):
        assert_same(content(found), content(expected))
    elif isinstance(expected, dict):
        for name in expected:
            if name == "units":
                assert_same(
                    Tally(found["weight"], found[name]).exact, Tally(expected["weight"], expected[name]).exact
                )
            else:
                assert_same(found[name], expected[name])
    elif isinstance(expected, np.ndarray) and expected.dtype == float:
        assert_allclose(found, expected, rtol=1e-7)
    else:
        assert_array_equal(found, expected)


@pytest.mark.parametrize("kind", COUNT)
class TestLaws:
    @settings(max_examples=25)
    @given(st.lists(rows(), min_size=1, max_size=4), st.randoms(use_true_random=False))
    def test_any_batches_in_any_order_add_up_to_the_whole(self, kind, batches, random):
        parts = [whole(kind, batch) for batch in batches]
        while len(parts) > 1:
            random.shuffle(parts)
            parts[0].add(parts.pop(), CLASSES)
        assert_same(parts[0], counted(kind, [row for batch in batches for row in batch]))

    @settings(max_examples=25)
    @given(rows(), rows(), rows())
    def test_subtracting_undoes_adding(self, kind, kept, first, second):
        left = whole(kind, first + kept + second).minus(counted(kind, second), CLASSES)
        assert_same(left.minus(counted(kind, first), CLASSES), counted(kind, kept))

    @settings(max_examples=15)
    @given(rows(weights=(1, 2, 5)))
    def test_a_whole_weight_is_so_many_rows(self, kind, some):
        repeated = [(value, code, 1) for value, code, times in some for _ in range(times)]
        assert_same(counted(kind, some), counted(kind, repeated))

    @settings(max_examples=15)
    @given(rows(), rows(), st.permutations(range(3)))
    def test_classes_may_come_in_any_order(self, kind, first, second, order):
        total, other = whole(kind, first), counted(kind, second).with_classes(np.array(order))
        total.add(other, np.array(order))
        assert_same(total, counted(kind, first + second))
        assert_same(total.minus(other, np.array(order)), counted(kind, first))

    @settings(max_examples=15)
    @given(rows(), rows(least=1))
    def test_nothing_is_shared_or_changed_but_the_sum(self, kind, first, second):
        total, other = whole(kind, first), counted(kind, second)
        total.add(other, CLASSES)
        before = copy.deepcopy(total.to_record())
        for derived in total.minus(other, CLASSES), total.with_classes(CLASSES):
            derived.add(other, CLASSES)
            derived.add(other, CLASSES)
        assert same_record(total.to_record(), before)
        total.add(other, CLASSES)
        assert_same(other, counted(kind, second))

    def test_what_was_never_added_is_refused(self, kind):
        held, other = whole(kind, [(1, 0, 1), (2, 1, 1)]), counted(kind, [(3, 0, 1)])
        if kind == "scatter":
            # Sums of vectors can miss only a class's rows. The words beside them tell the texts apart.
            other = counted(kind, [(3, 2, 1)])
        if kind == "lenient tally":
            assert_same(held.minus(other, CLASSES), held)
        else:
            with pytest.raises(NotLearnedError):
                held.minus(other, CLASSES)


def test_every_kind_of_statistic_is_covered():
    def kinds(base):
        return {kind for child in base.__subclasses__() for kind in [child, *kinds(child)]}

    covered = {type(counted(kind, [])) for kind in COUNT} | {
        type(tokens(np.zeros(0), Classes(np.zeros(0, np.int32), 3)).vocabularies["tokens"])
    }
    assert {kind for kind in kinds(Statistic) if kind.__module__.startswith("naively.stats")} == covered


def test_a_crowded_histogram_is_the_same_in_any_order_and_forgets_at_its_resolution():
    rng = np.random.default_rng(0)
    values, codes = rng.normal(size=6000) * rng.choice([1, 1e3], 6000), rng.integers(0, 3, 6000, np.int32)

    def of(part):
        return Histogram.of(values[part], Classes(codes[part], 3))

    everything = of(slice(None))
    assert everything.shift > 0
    for parts in np.array_split(np.argsort(values), 9), np.array_split(rng.permutation(6000), 40):
        total = of(slice(0))
        for part in parts:
            total.add(of(part), CLASSES)
            assert len(total.cells) <= MOST_CELLS
        assert same_record(total.to_record(), everything.to_record())
    left = everything.minus(of(slice(1, None)), CLASSES)
    (low,), (high,) = left.bounds()
    assert left.shift == everything.shift
    assert low <= values[0] <= high
    assert left.weight[codes[0], 0] == left.weight.sum() == 1
