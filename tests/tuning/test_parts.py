"""Each closed form in tuning, against the slow and obvious way to get the same number."""

from dataclasses import replace
from itertools import islice

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize
from scipy.sparse import csr_array
from scipy.special import log_softmax
from sklearn.linear_model import LogisticRegression

from naively.kernels.cells import by_class, gather, in_lanes, joint_gains, scatter
from naively.kernels.dispatch import forcing
from naively.kernels.threads import limited
from naively.tables.axes import BinAxis, CategoryAxis
from naively.tuning.binning import Binned, Smoother
from naively.tuning.columns import Standardised
from naively.tuning.corrections import SLOPE_VARIANCE, CellFeatures, Descent, SlopeFeatures
from naively.tuning.edges import SortedColumns
from naively.tuning.loo_evidence import CountTables, Grid, grids_of, likelihood_ratio
from naively.tuning.solver import BIAS_PULL, Penalty, solve
from naively.tuning.splitter import Split, stratified_order
from naively.tuning.terms.discriminant import LEAST_VARIANCE, RIDGES, DiscriminantCandidate


def split_of(classes, weights=None):
    weights = np.ones(len(classes), np.float32) if weights is None else np.asarray(weights, np.float32)
    return Split(np.asarray(classes), max(classes) + 1, weights, np.zeros_like(weights))


def grid_of(codes, ordered=False):
    size = codes.max() + 1
    axis = BinAxis(0, np.arange(1.0, size)) if ordered else CategoryAxis(0, [*map(str, range(size))])
    return Grid.of([(Binned(axis, codes, np.bincount(codes, minlength=size + 2).astype(float)),)])


def discriminant_of(values, classes):
    return DiscriminantCandidate(Standardised(None, None, None, values, None), split_of(classes), 1.0)


@pytest.mark.parametrize(("classes", "lanes"), [(1, 1), (5, 1), (5, 16), (19, 32)])
def test_kernels_match_plain_loops(form, classes, lanes):
    rng = np.random.default_rng(0)
    codes = rng.integers(0, 4, (10, 60)).astype(np.int32)
    cells = codes + 4 * np.arange(10, dtype=np.int32)[:, None]
    table, values = rng.normal(size=(classes, 40)).astype("f4"), rng.normal(size=(classes, 60)).astype("f4")
    member = np.array([np.isin(np.arange(40), row) for row in cells.T], float)
    gather(cells, in_lanes(table, lanes), out := values.copy())
    assert_allclose(out, values + table @ member.T, atol=1e-5)
    sums = scatter(cells, values, 40, lanes)
    assert_allclose(by_class(sums, classes), values @ member, atol=1e-5)
    y, weights = rng.integers(0, classes, 60), np.abs(values[0])
    assert_allclose(
        Split.of(y, classes, weights).tally(cells, 40), np.eye(classes)[y].T * weights @ member, rtol=1e-6
    )

    gains, chance = joint_gains(codes, None, values, np.abs(values), 2.0)
    joint = (codes[2] * 4 + codes[7])[:, None] == np.arange(16)
    total, spread = values @ joint, np.abs(values) @ joint
    assert gains[2, 7] == pytest.approx(((total**2 - spread) / (spread + 2)).sum(), abs=1e-4)
    assert chance[2, 7] == pytest.approx(2 * ((spread / (spread + 2)) ** 2).sum(), rel=1e-5)
    assert not np.tril(gains, -1).any()


@pytest.mark.parametrize(("classes", "lanes"), [(1, 1), (3, 1), (19, 32)])
def test_both_forms_round_their_sums_alike(classes, lanes):
    rng = np.random.default_rng(0)
    cells = rng.integers(0, 4, (21, 3000), np.int32) + 4 * np.arange(21, dtype=np.int32)[:, None]
    table, values = (rng.standard_normal((classes, length), np.float32) for length in (84, 3000))
    found = []
    for form in "numpy", "compiled":
        with forcing(form):
            gather(cells, in_lanes(table, lanes), out := values.copy())
            found.append(out.tobytes() + scatter(cells, values, 84, lanes).tobytes())
    assert found[0] == found[1]


def quantile_edges(values, most):
    return SortedColumns(values[None]).edges(most)[0]


def test_a_spike_has_a_bin_of_its_own_and_leaves_the_others_to_the_rest():
    values = np.concatenate([np.zeros(9000), np.linspace(-1, 3, 1000)])
    edges = quantile_edges(values, 32)
    bins = np.searchsorted(edges, values, "right")
    assert len(edges) >= 28
    assert np.count_nonzero(bins == bins[0]) < 9040
    kernel = Smoother(1.0 * np.bincount(bins)[None], np.array([len(edges) + 1])).kernels(np.array([0.05]))[0]
    assert kernel[bins[0], bins[0] + 1] < 1e-9


def test_edges_are_short_numbers_between_the_values():
    assert quantile_edges(np.array([1.0, 2.0, 2.37, 1000.0]), 8).tolist() == [1.5, 2.18, 500.0]
    close = np.array([1.0, np.nextafter(1.0, 2)])
    assert np.searchsorted(quantile_edges(close, 8), close, "right").tolist() == [0, 1]


def test_an_edge_is_put_where_the_class_changes_abruptly():
    values = np.arange(2000.0)
    columns = SortedColumns(np.array([values, np.random.default_rng(0).permutation(values), -values]))
    assert [x.tolist() for x in columns.step_edges(1 * (values > 1234), 2)] == [[1234.5], [], [-1234.5]]


def test_a_columns_edges_do_not_depend_on_the_columns_beside_it():
    rng = np.random.default_rng(0)
    smooth, weights = rng.normal(size=3000), rng.choice([1.0, 9.0], 3000)
    classes = np.digitize(smooth, [-1, -0.3, 0, 0.4, 1]) % 3
    holed = np.where(rng.random(3000) < 0.4, np.nan, smooth)
    values = np.array(
        [holed, smooth * np.nan, smooth.clip(0), smooth * 0, smooth.round(1), smooth > 0, smooth]
    )

    def found(block):
        ranked = SortedColumns(block)
        kinds = ranked.edges(20), ranked.edges(20, weights), ranked.step_edges(classes, 3)
        return [[x.tolist() for x in column] for column in zip(*kinds, strict=True)]

    together = found(values)
    assert together == [found(column[None])[0] for column in values]
    assert [len(steps) for _, _, steps in together] == [3, 0, 3, 0, 3, 0, 3]


def test_the_likelihood_ratio_by_hand():
    """Three of a class's four rows lie in a cell that holds half of ten rows."""
    assert likelihood_ratio(3, 4, 5, 10, 1) == pytest.approx((3.5 / 5 + 0.1) / 0.6)
    assert likelihood_ratio(0, 4, 0, 10, 1) == likelihood_ratio(0, 0, 5, 10, 1) == 1


@pytest.mark.parametrize("rows", [12, 400])
def test_a_rows_evidence_leaves_out_one_unit_of_it(rows):
    rng = np.random.default_rng(1)
    classes, codes = np.arange(rows) % 3, rng.integers(0, 4, rows)
    weights = rng.choice([0.5, 1, 3], rows)
    split = split_of(classes, weights)
    term = CountTables.fit(grid_of(codes), split, shrink=2.0)
    for row in range(6):
        left = weights.copy()
        left[row] -= min(1, left[row])
        here = codes == codes[row]
        counts, totals = np.bincount(classes[here], left[here], 3), np.bincount(classes, left)
        expected = np.log(likelihood_ratio(counts, totals, weights[here].sum(), weights.sum(), 2.0))
        assert_allclose(term.evidence(rows)[0, :, row], expected[1:] - expected[0], atol=1e-5)


def test_smoothing_follows_the_data():
    rng = np.random.default_rng(2)
    codes = rng.integers(0, 40, 1000)
    smooth, jagged = (rng.random(1000) < codes / 40) * 1, codes % 2
    widths = [CountTables.fit(grid_of(codes, True), split_of(y)).bandwidths[0, 0] for y in (smooth, jagged)]
    assert widths[0] >= 0.05
    assert widths[1] == 0


def test_a_numbers_corrections_stay_smooth_beside_a_category_of_many_values():
    rows = np.arange(700)
    tables = [grid_of(rows % 350).tables[0], grid_of(rows % 20, ordered=True).tables[0]]
    [grid] = [grid for grid in grids_of(tables, 2) if grid.tables[0] is tables[1]]
    push = np.zeros((1, grid.size, 1), "f4")
    push[0, 10] = 1
    moved = CellFeatures(grid, split_of(rows % 2)).smooth(push)[0, :20, 0]
    assert moved[9] > 0.8 * moved[10] > 0
    assert moved.sum() == pytest.approx(0, abs=1e-4)


def test_the_discriminant_leaves_each_row_out_of_means_and_scatter():
    rng = np.random.default_rng(3)
    classes = np.arange(30) % 3
    x = (rng.normal(size=(30, 6)) @ rng.normal(size=(6, 6)) / 2 + classes[:, None]).astype("f4")
    spread, ridge = discriminant_of(x.T, classes), RIDGES[0]
    found = spread.evidence(30)[0]

    def scatter_of(rows):
        means = np.array([x[rows & (classes == c)].mean(0) for c in range(3)])
        gaps = (x - means[classes])[rows]
        return means, gaps.T @ gaps / 30

    floor = ridge * np.diag(scatter_of(np.ones(30, bool))[1].diagonal() + LEAST_VARIANCE)
    for row in range(5):
        means, covariance = scatter_of(np.arange(30) != row)
        sizes = np.bincount(np.delete(classes, row))[:, None]
        gaps = x[row] - means * sizes / (sizes + spread.central_rows)
        scores = -(1 + ridge) / 2 * np.sum(gaps @ np.linalg.inv(covariance + floor) * gaps, 1)
        assert_allclose(found[:, row], scores[1:] - scores[0], rtol=2e-5, atol=2e-3)


def test_class_means_shrink_by_the_ratio_of_the_variances_within_and_between_classes():
    rng = np.random.default_rng(6)
    classes = np.arange(400) % 100
    x = rng.normal(size=(400, 50)) + 0.5 * rng.normal(size=(100, 50))[classes]
    standardised = ((x - x.mean(0)) / x.std(0)).T.astype("f4")
    assert discriminant_of(standardised, classes).central_rows == pytest.approx(4, rel=0.15)


def test_weights_reach_the_least_that_a_general_optimiser_finds():
    rng = np.random.default_rng(4)
    classes = rng.integers(0, 3, 300)
    scores = rng.normal(size=(4, 3, 300)) + np.array([1, 0.5, -1, 0])[:, None, None] * np.eye(3)[:, classes]
    split = split_of(classes)

    def cost(point):
        bias = point[4:] - point[4:].mean()
        logits = np.tensordot(point[:4], scores, 1) + split.log_prior + bias[:, None]
        penalty = point[:4] @ point[:4] + BIAS_PULL * bias @ bias
        return penalty / 2 - log_softmax(logits, 0)[classes, np.arange(300)].sum()

    best = minimize(cost, np.zeros(7), bounds=[(0, None)] * 4 + [(None, None)] * 3)
    evidence = (scores[:, 1:] - scores[:, :1]).astype("f4")
    found = solve([evidence], split, Penalty(np.eye(4), np.zeros(4)), np.zeros(4))
    assert found.weights[2] == 0
    assert_allclose(found.weights, best.x[:4], atol=0.02)
    assert found.cost == pytest.approx(best.fun, abs=0.05)


def test_a_solve_in_many_tasks_finds_the_weights_of_one_and_exactly_the_same_on_any_threads(monkeypatch):
    rng = np.random.default_rng(0)
    split = split_of(rng.integers(0, 3, 500))
    evidence = (split.signs + 3 * rng.normal(size=(9, 2, 500))).astype("f4")

    def weights(threads):
        with limited(threads):
            return solve(
                [evidence[:2], evidence[2:]], split, Penalty(np.eye(9), np.zeros(9)), np.zeros(9)
            ).weights

    at_once = weights(1)
    monkeypatch.setattr("naively.tuning.solver.CELLS_A_TASK", 1000)
    assert_array_equal(weights(1), weights(3))
    assert_allclose(weights(3), at_once, atol=1e-3)
    assert at_once.min() > 0


def test_slope_corrections_end_at_penalised_logistic_regression():
    rng = np.random.default_rng(5)
    x = rng.normal(size=(200, 4)).astype("f4")
    classes = (x[:, :3] + rng.normal(size=(200, 3))).argmax(1)
    descent = Descent([SlopeFeatures(x.T.copy())], split_of(classes), np.zeros((3, 200), "f4"))
    *_, last = (step for step, _ in zip(descent, range(60), strict=False))
    peer = LogisticRegression(C=SLOPE_VARIANCE, fit_intercept=False, tol=1e-8)
    peer.fit(np.column_stack([x, np.ones(200)]), classes)
    [slopes], bias = descent.corrections(last)
    assert_allclose(np.column_stack([slopes, bias]), peer.coef_, atol=5e-3)


@pytest.mark.parametrize("matrix", [np.ascontiguousarray, csr_array])
def test_a_descent_loses_nothing_by_leaving_settled_rows_out(form, matrix):
    """Most rows are put beyond doubt by their base, so the optimum is that of a logistic regression on the rest."""
    rng = np.random.default_rng(5)
    x, unsure = rng.normal(size=(20_000, 4)).astype("f4"), np.arange(20_000) % 40 == 7
    classes = (x[:, :3] + rng.normal(size=(20_000, 3))).argmax(1)
    base = (40 * (classes == np.arange(3)[:, None]) * ~unsure).astype("f4")
    descent = Descent([SlopeFeatures(matrix(x.T))], split_of(classes), base)
    *_, last = islice(descent, 60)
    peer = LogisticRegression(C=SLOPE_VARIANCE, fit_intercept=False, tol=1e-8)
    peer.fit(np.column_stack([x, np.ones(20_000)])[unsure], classes[unsure])
    resumed = Descent(descent.features, descent.split, base, descent.dual(last))
    for [slopes], bias in descent.corrections(last), resumed.corrections(next(iter(resumed))):
        assert_allclose(np.column_stack([slopes, bias]), peer.coef_, atol=5e-3)
    assert last.dual.shape == (3, 500)


def test_rows_that_are_all_beyond_doubt_get_no_corrections(form):
    classes = np.arange(30_000) % 2
    base = (80 * (classes == np.arange(2)[:, None])).astype("f4")
    descent = Descent([CellFeatures(grid_of(classes), split_of(classes))], split_of(classes), base)
    [cells], bias = descent.corrections([*islice(descent, 4)][-1])
    assert_allclose(np.column_stack([cells, bias]), 0, atol=1e-6)


def test_every_beginning_of_the_order_is_stratified():
    classes = np.repeat([0, 1, 2], [700, 200, 100])
    order = stratified_order(classes, np.random.default_rng(0))
    assert_array_equal(np.sort(order), np.arange(1000))
    assert_allclose(np.bincount(classes[order[:100]]), [70, 20, 10], atol=1)


def test_folds_share_out_the_occurrences_of_a_table_of_frequencies():
    table = replace(split_of([0, 0, 1, 1], [400, 1, 80, 3]), tallied=True)
    held = [split.held for split in table.folds(4)]
    assert_allclose(np.sum(held, 0), [400, 1, 80, 3], rtol=1e-6)
    assert_allclose(np.array(held)[:, [0, 2]], [[100, 20]] * 4)
