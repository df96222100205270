"""Each kernel, in both forms and on awkward arrays, against a direct formula."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import log_softmax, softmax

from naively.errors import DataError
from naively.kernels import posterior
from naively.kernels.class_counts import class_sums, clipped_sums, count_cells, count_codes
from naively.kernels.codes import factorize, find_bins
from naively.kernels.delimited import places_of, survey
from naively.kernels.moments import class_moments
from naively.kernels.scores import add_lookups, add_quadratic, add_sparse_linear, pack
from naively.kernels.sparse import Sparse
from naively.kernels.threads import limited

pytestmark = pytest.mark.usefixtures("form")


def read_only(x):
    x = x.copy()
    x.flags.writeable = False
    return x


LAYOUTS = {
    "plain": np.ascontiguousarray,
    "read-only": read_only,
    "fortran": np.asfortranarray,
    "strided": lambda x: np.repeat(np.repeat(x, 2, 0), 3, 1)[::2, ::3],
    "backwards": lambda x: x[::-1].copy()[::-1],
    "empty": lambda x: x[:0],
    "one row": lambda x: x[:1],
}
layouts = pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
class_counts = pytest.mark.parametrize("k", [1, 3, 8, 9, 17, 27])


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def classes_for(x, rng, k=4):
    codes, weights = rng.integers(0, k, len(x)).astype(np.int32), rng.random(len(x)) + 0.1
    return codes, weights, (codes == np.arange(k)[:, None]) * weights


def sparse_of(x, index_type):
    matrix = sp.csr_array(x)
    matrix.indices, matrix.indptr = matrix.indices.astype(index_type), matrix.indptr.astype(index_type)
    for array in matrix.data, matrix.indices, matrix.indptr:
        array.flags.writeable = False
    return Sparse.of(matrix, summed=False)


@layouts
@pytest.mark.parametrize("holes", [False, True])
def test_moments_match_the_direct_formula(layout, holes, rng):
    x = rng.normal(1e6, 1, (700, 11))
    x[rng.random(x.shape) < 0.1 * holes] = np.nan
    x = layout(x)
    codes, weights, members = classes_for(x, rng)
    found = class_moments(x, codes, 4, weights)
    weight = members @ ~np.isnan(x)
    mean = members @ np.nan_to_num(x) / np.where(weight > 0, weight, 1)
    assert_allclose(found.weight, weight)
    assert_allclose(found.mean, mean, 1e-13)
    assert_allclose(found.squares, members @ np.nan_to_num(x - mean[codes]) ** 2, 1e-8, 1e-15)
    assert found.invalid == np.isnan(x).any()


def test_moments_of_float32_are_summed_in_float64(rng):
    x = rng.normal(1e4, 1, (50_000, 2)).astype(np.float32)
    found = class_moments(x, np.zeros(len(x), np.int32), 1, None)
    assert_allclose(found.squares[0] / len(x), x.astype(np.float64).var(0), 1e-11)


def test_a_constant_column_has_exactly_no_spread(rng):
    x = np.full((999, 3), 0.1)
    found = class_moments(x, *classes_for(x, rng)[:1], 4, rng.random(999))
    assert (found.mean == 0.1).all()
    assert not found.squares.any()


@pytest.mark.parametrize("index_type", [np.int32, np.int64])
def test_sparse_moments_count_the_zeros(index_type, rng):
    x = rng.normal(size=(200, 6)) * (rng.random((200, 6)) < 0.3)
    codes, weights, _ = classes_for(x, rng)
    sparse, dense = (class_moments(m, codes, 4, weights) for m in (sparse_of(x, index_type), x))
    assert_allclose(sparse[:3], dense[:3], atol=1e-12)


@layouts
@pytest.mark.parametrize("threshold", [None, 1.0])
def test_dense_sums_match_the_direct_formula(layout, threshold, rng):
    x = layout(rng.poisson(1, (300, 19)).astype(np.float64))
    codes, weights, members = classes_for(x, rng)
    sums, odd = class_sums(x, codes, 4, weights, 0, threshold)
    assert_allclose(sums, members @ (x if threshold is None else x > threshold))
    assert not odd


@pytest.mark.parametrize("index_type", [np.int32, np.int64])
@pytest.mark.parametrize("rows", [0, 300])
def test_sparse_sums_match_the_direct_formula(index_type, rows, rng):
    x = rng.poisson(0.3, (rows, 19)).astype(np.float64)
    codes, weights, members = classes_for(x, rng)
    assert_allclose(class_sums(sparse_of(x, index_type), codes, 4, weights)[0], members @ x)


@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf, -1.0])
@pytest.mark.parametrize("make", [np.array, lambda x: sparse_of(np.array(x), np.int32)])
def test_sums_notice_odd_cells_and_leave_them_out(bad, make):
    sums, odd = class_sums(make([[1.0, bad], [2.0, 5.0]]), np.zeros(2, np.int32), 1, None, 0)
    assert (sums.tolist(), odd) == ([[3, 5]], True)


@layouts
def test_codes_are_counted_by_class(layout, rng):
    codes = layout(rng.integers(-1, 6, (400, 3)))
    sizes = [5, 2, 6]
    classes, weights, members = classes_for(codes, rng)
    counts, outside = count_codes(codes, np.array(sizes), classes, 4, weights)
    indicators = np.hstack([codes[:, [j]] == np.arange(size) for j, size in enumerate(sizes)])
    assert_allclose(counts, members @ indicators)
    assert outside == (indicators.sum() < codes.size)


@layouts
@class_counts
def test_lookups(layout, k, rng):
    table, codes = rng.normal(size=(12, k)), layout(rng.integers(0, 9, (70, 2)))
    out = np.ones((len(codes) + 1, k))
    assert not add_lookups(codes, np.array([0, 5]), np.array([4, 6]), pack(table), out[:-1])
    assert_allclose(out[:-1], 1 + table[np.minimum(codes, [4, 6]) + np.array([0, 5])].sum(1))
    assert (out[-1] == 1).all()


@class_counts
@pytest.mark.parametrize(("index_type", "threshold"), [(np.int32, None), (np.int64, 1.0)])
def test_sparse_product(k, index_type, threshold, rng):
    x, table = rng.poisson(0.5, (60, 30)).astype(np.float64), rng.normal(size=(30, k))
    out = np.ones((61, k))
    assert not add_sparse_linear(sparse_of(x, index_type), 0.0, threshold, pack(table), out[:-1])
    assert_allclose(out[:-1], 1 + (x if threshold is None else x > threshold) @ table)
    assert (out[-1] == 1).all()


@layouts
@pytest.mark.parametrize(("columns", "holes"), [(1, 0), (7, 0.1), (230, 0), (230, 0.001)])
def test_quadratic(layout, columns, holes, rng):
    x = rng.normal(size=(77, columns))
    x[rng.random(x.shape) < holes] = np.nan
    x = layout(x)
    mean, scale, peak = rng.normal(size=(3, 5, columns))
    out = np.ones((len(x), 5))
    assert add_quadratic(x, mean, scale, peak, out) == np.isnan(x).any()
    assert_allclose(out, 1 + np.nansum(peak - ((x[:, None] - mean) * scale) ** 2, 2), 1e-11)


@class_counts
def test_the_posterior_is_the_softmax(k, rng):
    scores, base = rng.normal(0, 300, (50, k)), rng.normal(size=k)
    shares, logs, winners = scores.copy(), scores.copy(), np.empty(50, np.int32)
    posterior.to_probabilities(shares, base)
    posterior.to_log_probabilities(logs, base)
    posterior.best(scores, base, winners)
    assert_allclose(shares, softmax(scores + base, 1), 1e-11, 1e-300)
    assert_allclose(logs, log_softmax(scores + base, 1), 1e-11, 1e-13)
    assert_array_equal(winners, (scores + base).argmax(1))


def test_posterior_of_impossible_certain_and_tied_rows():
    scores = np.array([[-np.inf, -np.inf], [np.inf, 0], [np.nan, 0], [np.log(3), 0]])
    base, winners = np.log([0.25, 0.75]), np.empty(4, np.int32)
    posterior.best(scores[:3], base, winners[:3])
    posterior.best(np.zeros((1, 2)), np.zeros(2), winners[3:])
    posterior.to_probabilities(scores, base)
    assert_allclose(scores, [[0.25, 0.75], [1, 0], [0, 1], [0.5, 0.5]])
    assert winners.tolist() == [1, 0, 1, 0]


@pytest.mark.parametrize("dtype", ["i8", "f8", "f4", "U3", "U4", "S3", "u1", "?"])
@pytest.mark.parametrize("distinct", [0, 5, 40_000])
def test_factorize(dtype, distinct, rng):
    values = (rng.integers(0, max(1, distinct), 2 * distinct) * 3).astype(dtype)[::-1]
    codes, found = factorize(values)
    assert_array_equal(found[codes], values)
    assert len(found) == len(set(values.tolist()))


@pytest.mark.parametrize("count", [0, 1, 2, 7, 64])
def test_find_bins(count, rng):
    edges = np.sort(rng.normal(size=count))
    values = np.concatenate([rng.normal(size=50), edges, [np.nan]])[::-1]
    x = np.column_stack([np.full(len(values), -np.inf), values])
    (bins, halves), infinite = find_bins(x, np.array([1, 1]), [edges, np.zeros(1)])
    assert bins.tolist() == [count + 1, *((values[1:, None] >= edges).sum(1))]
    assert halves.tolist() == [2, *(values[1:] >= 0)]
    assert (infinite, find_bins(x, np.array([0]), [edges])[1]) == (False, True)


def test_the_number_of_threads_changes_only_rounding(rng):
    x = rng.random((90_000, 10))
    codes = rng.integers(0, 3, len(x)).astype(np.int32)
    found = []
    for threads in 1, 4:
        with limited(threads):
            found.append([*class_moments(x, codes, 3, None)[:3], class_sums(x, codes, 3, None)[0]])
    assert_allclose(*found, 1e-12)


def test_an_index_outside_the_matrix_is_never_followed():
    from naively import MultinomialNB

    model = MultinomialNB().fit([[1, 2], [3, 0]], [0, 1])
    damaged = sp.csr_array(([1.0, 1.0], [0, 2**30], [0, 1, 2]), shape=(2, 2))
    with pytest.raises(DataError, match="damaged"):
        model.predict(damaged)
    with pytest.raises(DataError, match="damaged"):
        model.fit(damaged, [0, 1])


@pytest.mark.parametrize("k", [1, 2, 7])
def test_threads_share_the_table_of_sparse_sums(k, rng):
    x = rng.poisson(1, (30_000, 50)).astype(np.float64)
    codes, weights, members = classes_for(x, rng, k)
    with limited(4):
        assert_allclose(class_sums(sparse_of(x, np.int32), codes, k, weights)[0], members @ x)


@layouts
def test_clipped_sums_match_the_direct_formula(layout, rng):
    x = layout(np.where(rng.random((600, 11)) < 0.1, np.nan, rng.normal(size=(600, 11))))
    codes, weights, members = classes_for(x, rng)
    found = clipped_sums(x, np.full(11, -1.0), np.full(11, 0.5), codes, 4, weights)
    assert_allclose(found, [members @ ~np.isnan(x), members @ np.nan_to_num(np.clip(x, -1, 0.5) + 1)])


@pytest.mark.parametrize("data", [b"", b"a\n", b"\n" * 200, (b"x" * 70 + b"\n") * 30])
def test_finding_a_byte(data):
    expected = [place for place, byte in enumerate(data) if byte == 10]
    assert places_of(data, b"\n").tolist() == expected
    assert survey(data) == (len(expected), True)


@pytest.mark.parametrize("odd", [b"\r", b"\x80", "é".encode()])
def test_a_survey_finds_a_carriage_return_or_a_byte_beyond_ascii_anywhere(odd):
    lines = b"a,b~\n" * 30
    assert {survey(lines[:at] + odd + lines[at:]) for at in range(len(lines) + 1)} == {(30, False)}


@pytest.mark.parametrize("weighted", [False, True])
def test_the_cells_of_many_tables_are_counted_by_class(weighted, rng):
    slots, classes = rng.integers(0, 3, (5, 901), np.int32), rng.integers(0, 4, 901, np.int32)
    places, weights = rng.integers(0, 5, (11, 3)), rng.random(901) if weighted else None
    strides = np.array([[1, 3 * (table % 3 > 0), 9 * (table % 3 > 1)] for table in range(11)])
    out, expected = np.ones((2, 4, 11 * 27))
    count_cells(slots, places, strides, 27 * np.arange(11), classes, weights, out)
    for table, row in np.ndindex(11, 901):
        cell = 27 * table + slots[places[table], row] @ strides[table]
        expected[classes[row], cell] += weights[row] if weighted else 1
    assert_allclose(out, expected)
