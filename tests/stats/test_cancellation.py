"""Forgetting numbers: ordinary data is never refused, and a meaningless remainder always is."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from naively.kernels.dispatch import forcing
from naively.stats.base import Classes, NotLearnedError, RoundedAwayError
from naively.stats.moments import Moments
from naively.stats.sums import Sums
from naively.stats.tally import Tally

BOTH = np.arange(2)
ORDINARY = {
    "normal": lambda rng, n: rng.normal(size=n),
    "tiny": lambda rng, n: 1e-30 * rng.normal(size=n),
    "huge": lambda rng, n: 1e100 * rng.normal(size=n),
    "offset": lambda rng, n: 1e8 + rng.normal(size=n),
    "timestamps": lambda rng, n: 1.7e9 + np.cumsum(rng.uniform(30, 90, n)),
    "wide": lambda rng, n: rng.lognormal(0, 2, n),
    "mostly zero": lambda rng, n: np.where(rng.random(n) < 0.03, rng.lognormal(7, 1, n).round(2), 0),
    "mostly a tenth": lambda rng, n: np.where(rng.random(n) < 0.03, rng.integers(2, 50, n), 0.1),
    "constant": lambda rng, n: np.full(n, 0.1),
    "mostly missing": lambda rng, n: np.where(rng.random(n) < 0.2, rng.normal(size=n), np.nan),
}


def moments(values, codes=None, weights=None):
    values = np.asarray(values, float)
    codes = np.zeros(len(values)) if codes is None else codes
    return Moments.of(values[:, None], Classes(np.asarray(codes, np.int32), 2, weights))[0]


def column(kind, seed, length, fractional):
    """A function from row numbers to the moments of those rows."""
    rng = np.random.default_rng(seed)
    values, codes = ORDINARY[kind](rng, length), rng.integers(0, 2, length)
    weights = rng.choice([0.1, 0.7, 1.0, 2.5], length) if fractional else None
    return lambda rows: moments(values[rows], codes[rows], weights[rows] if fractional else None)


def assert_alike(found, fresh):
    assert_array_equal(found.squares == 0, fresh.squares == 0)
    assert_allclose(found.squares, fresh.squares, rtol=1e-2)
    assert_allclose(found.mean, fresh.mean, rtol=1e-6)
    assert (found.overall()[1] == 0) == (fresh.overall()[1] == 0)


@pytest.mark.parametrize("fractional", [False, True])
@pytest.mark.parametrize("kind", ORDINARY)
class TestOrdinaryData:
    @pytest.mark.parametrize("form", ["numpy", "compiled"])
    def test_nearly_all_rows_can_be_forgotten(self, kind, fractional, form):
        with forcing(form):
            for seed, kept in enumerate([0, 1, 2, 10, 20, 250]):
                of = column(kind, seed, 500, fractional)
                assert_alike(of(slice(None)).minus(of(slice(kept, None)), BOTH), of(slice(kept)))

    def test_a_window_slides_for_long(self, kind, fractional):
        length = 1000
        of = column(kind, 0, length + 5, fractional)
        held = of(slice(40))
        for end in range(40, length, 5):
            held.add(of(slice(end, end + 5)), BOTH)
            held = held.minus(of(slice(end - 40, end - 35)), BOTH)
            if end % 50 == 0:
                assert_alike(held, of(slice(end - 35, end + 5)))

    def test_rows_learned_one_by_one_are_forgotten_together(self, kind, fractional):
        length = 300
        of = column(kind, 1, length, fractional)
        held = of(slice(0))
        for row in range(length):
            held.add(of([row]), BOTH)
        assert_alike(held.minus(of(slice(12, None)), BOTH), of(slice(12)))


@pytest.mark.parametrize("outlier", [10.0**power for power in [*range(1, 22), 30, 38, 100]])
@pytest.mark.parametrize("codes", [[0], [0, 1]], ids=["in one class", "in both"])
@pytest.mark.parametrize("offset", [0, 1000])
def test_an_outlier_is_forgotten_rightly_or_not_at_all(outlier, codes, offset):
    values, classes = offset + np.random.default_rng(0).normal(size=50), np.arange(50) % 2
    held = moments([*values, *[outlier] * len(codes)], [*classes, *codes])
    try:
        for code in codes:
            held = held.minus(moments([outlier], [code]), BOTH)
    except RoundedAwayError:
        assert outlier >= 1e7
    else:
        assert_alike(held, moments(values, classes))


def test_a_zero_among_timestamps_leaves_no_false_constant():
    values, classes = 1.7e9 + np.arange(8.0), np.arange(8) % 2
    with pytest.raises(RoundedAwayError):
        moments([*values, 0, 0], [*classes, 0, 1]).minus(moments([0, 0], [0, 1]), BOTH)


def test_a_column_that_became_constant_stays_so_as_it_learns():
    held = moments([1 / 3, 1 / 3, 977.7]).minus(moments([977.7]), BOTH)
    held.add(moments([1 / 3, 1 / 3], [0, 1]), BOTH)
    assert not held.squares.any()
    assert held.mean[0, 0] == held.mean[1, 0] == pytest.approx(1 / 3)


@pytest.mark.parametrize(
    ("learned", "forgotten"),
    [([1, 2, 3], [50]), ([1, 2], [1.5]), ([1], [2]), ([1, 3], [2, 2]), ([4, 4, 4], [5])],
)
def test_numbers_that_cannot_have_been_learned_are_refused(learned, forgotten):
    with pytest.raises(NotLearnedError, match="do not fit"):
        moments(learned).minus(moments(forgotten), BOTH)


def sums(*values):
    return Sums.of(np.array(values, float)[:, None], Classes(np.zeros(len(values), np.int32), 2))[0]


def test_sums_of_fractions_end_at_exactly_zero():
    held = sums(1e7 + 0.3, 0.001).minus(sums(1e7 + 0.3), BOTH)
    assert held.total[0, 0] == pytest.approx(0.001, rel=1e-5)
    held = held.minus(sums(0.001), BOTH)
    assert not held.total.any()
    assert held.peak is None


def test_whole_sums_are_exact_as_far_as_floats_are():
    assert sums(1e15, 3).minus(sums(1e15), BOTH).total[0, 0] == 3
    with pytest.raises(RoundedAwayError):
        sums(1e20, 3).minus(sums(1e20), BOTH)


def tally(*weights):
    return Tally.of_classes(Classes(np.zeros(len(weights), np.int32), 2, np.array(weights, float)))


def test_whole_weights_are_exact_again_once_the_fractions_have_gone():
    left = tally(0.1, 0.2, 1, 0.7, 2).minus(tally(0.7, 0.1), BOTH).minus(tally(0.2), BOTH)
    assert (left.weight.tolist(), left.units) == ([3, 0], None)


@pytest.mark.parametrize(("learned", "forgotten"), [([0.1, 0.2], [0.3]), ([1], [0.5]), ([1, 1], [0.5])])
def test_other_weights_than_were_learned_are_refused(learned, forgotten):
    with pytest.raises(NotLearnedError, match="weights differ"):
        tally(*learned).minus(tally(*forgotten), BOTH)
