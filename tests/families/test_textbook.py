"""Plain mode against figures worked by hand, SciPy's densities and scikit-learn.

NUMBERS: the classes have means 1 and 5 and variance 1, so the log odds are 4x - 12.
"""

import datetime

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import expit
from sklearn import naive_bayes as peer
from sklearn.datasets import load_iris
from sklearn.model_selection import train_test_split

from naively import DataError, GaussianNB, NaiveBayes, SettingError

NUMBERS, SIDES = np.array([[0.0], [2.0], [4.0], [6.0]]), [0, 0, 1, 1]
ALL = ["gaussian", "kernel", "lognormal", "poisson", "bernoulli", "categorical", "multinomial", "complement"]

pytestmark = pytest.mark.usefixtures("form")


def plain(**options):
    return NaiveBayes(mode="plain", **options)


def second(model, x):
    return model.predict_proba(x)[0, 1]


@pytest.fixture
def golfer(golf):
    table = pd.read_csv(golf)
    return plain(alpha=0).fit(table.drop(columns="Play Golf"), table["Play Golf"])


def day(outlook):
    return [{"Outlook": outlook, "Temperature": "Hot", "Humidity": "Normal", "Windy": False}]


def test_golf_on_a_rainy_day(golfer):
    no, yes = 3 / 5 * 2 / 5 * 1 / 5 * 2 / 5 * 5 / 14, 2 / 9 * 2 / 9 * 6 / 9 * 6 / 9 * 9 / 14
    assert (round(no, 4), round(yes, 4)) == (0.0069, 0.0141)
    assert_allclose(np.exp(golfer.predict_joint_log_proba(day("Rainy"))), [[no, yes]])
    assert round(second(golfer, day("Rainy")), 3) == 0.673


def test_golf_on_other_days(golfer):
    assert round(second(golfer, day("Sunny")), 3) == 0.822
    assert second(golfer, day("Overcast")) == 1


@pytest.mark.parametrize("make", [plain, GaussianNB])
def test_iris(make):
    x, new_x, y, truth = train_test_split(*load_iris(return_X_y=True), test_size=0.4, random_state=1)
    assert make().fit(x, y).score(new_x, truth) == pytest.approx(0.95)


def test_a_mixed_table_is_the_product_of_its_columns():
    table = pd.DataFrame(
        {"size": NUMBERS[:, 0], "colour": ["red", "red", "red", "blue"], "ripe": [True, False, True, True]}
    )
    row = pd.DataFrame({"ripe": [True], "extra": [0], "colour": ["red"], "size": [3.5]})
    assert second(plain().fit(table, SIDES), row) == pytest.approx(expit(2 + np.log(2 / 3) + np.log(3 / 2)))


@pytest.mark.parametrize(
    ("family", "density"),
    [
        ("gaussian", lambda x: stats.norm(x.mean(0), x.std(0)).logpdf),
        ("lognormal", lambda x: stats.lognorm(np.log(x).std(0), scale=np.exp(np.log(x).mean(0))).logpdf),
        ("poisson", lambda x: stats.poisson(x.mean(0)).logpmf),
    ],
)
def test_densities_are_scipys(family, density):
    rng = np.random.default_rng(0)
    y = rng.integers(0, 3, 200)
    x = 1.0 + rng.poisson(3 + y[:, None], (200, 4))
    expected = np.transpose([np.log(np.mean(y == c)) + density(x[y == c])(x).sum(1) for c in range(3)])
    assert_allclose(plain(families=family, alpha=0).fit(x, y).predict_joint_log_proba(x), expected)


@pytest.mark.parametrize("form_of", [np.array, sp.csr_array, sp.coo_matrix])
@pytest.mark.parametrize(
    ("family", "theirs"),
    [
        ("multinomial", peer.MultinomialNB(alpha=0.5, fit_prior=False)),
        ("complement", peer.ComplementNB(alpha=0.5)),
        ("bernoulli", peer.BernoulliNB(alpha=0.5, fit_prior=False)),
        ("categorical", peer.CategoricalNB(alpha=0.5, fit_prior=False)),
        ("gaussian", peer.GaussianNB(var_smoothing=0, priors=[1 / 3] * 3)),
    ],
)
def test_families_agree_with_scikit_learn(family, theirs, form_of):
    rng = np.random.default_rng(1)
    x, y, weights = rng.integers(0, 3, (150, 6)), rng.integers(0, 3, 150), rng.random(150)
    ours = plain(families=family, alpha=0.5, priors="uniform").fit(form_of(x), y, weights)
    assert_allclose(ours.predict_proba(form_of(x)), theirs.fit(x, y, weights).predict_proba(x), 1e-9)


def test_kernel_follows_two_humps_and_is_a_density():
    rng = np.random.default_rng(2)
    humps, middle = rng.normal(rng.choice([-2, 2], 20_000), 0.7), rng.normal(0, 1, 20_000)
    model = plain(families="kernel").fit(np.r_[humps, middle][:, None], np.repeat([0, 1], 20_000))
    grid = np.linspace(-5, 5, 4001)
    density = 2 * np.exp(model.predict_joint_log_proba(grid[:, None]))
    truth = [(stats.norm(-2, 0.7).pdf(grid) + stats.norm(2, 0.7).pdf(grid)) / 2, stats.norm.pdf(grid)]
    assert_allclose(density.T, truth, atol=0.03)
    assert_allclose(np.trapezoid(density, grid, axis=0), 1, atol=0.002)


@pytest.mark.parametrize(("scale", "shift"), [(1e-8, 0), (1e-120, 0), (1e100, 0), (1, 1e9), (-3, 7)])
def test_units_do_not_matter(scale, shift):
    assert second(plain().fit(NUMBERS * scale + shift, SIDES), [[3.5 * scale + shift]]) == pytest.approx(
        expit(2)
    )
    lone = np.array([[0.0], [2.0], [4.0]])
    moved = plain().fit(lone * scale + shift, [0, 0, 1])
    assert second(moved, [[3 * scale + shift]]) == pytest.approx(second(plain().fit(lone, [0, 0, 1]), [[3]]))


def test_the_floor_leaves_a_small_variance_untouched():
    model = plain().fit([[0.0], [2e-3], [1e6], [1e6 + 2]], SIDES)
    assert model.predict_joint_log_proba([[0]])[0, 0] == pytest.approx(
        np.log(0.5 * stats.norm(1e-3, 1e-3).pdf(0))
    )


@pytest.mark.parametrize("family", ["gaussian", "kernel"])
def test_a_class_with_one_row_wins_beside_that_row(family):
    assert plain(families=family).fit([[0.0], [2.0], [10.0]], [0, 0, 1]).predict([[9.9], [1]]).tolist() == [
        1,
        0,
    ]


@pytest.mark.parametrize("family", ALL[:6])
@pytest.mark.parametrize("column", [[7, 7, 7], [None] * 3])
def test_a_constant_or_empty_column_changes_nothing(family, column):
    model = plain(families={"odd": family}).fit({"size": [0.0, 2.0, 4.0], "odd": column}, [0, 0, 1])
    alone = plain().fit([[0.0], [2.0], [4.0]], [0, 0, 1])
    assert second(model, [{"size": 3, "odd": 1000}]) == pytest.approx(second(alone, [[3]]))
    assert model.describe()["columns"][1]["reason"].startswith("constant" if column[0] else "empty")


@pytest.mark.parametrize("family", ALL)
@pytest.mark.parametrize("form_of", [np.array, sp.csr_array])
def test_a_row_of_missing_cells_gets_the_prior(family, form_of):
    x = np.array([[1, 2], [2, np.nan], [3, 1], [5, 7], [np.nan, 1.0]]) - (family == "bernoulli")
    model = plain(families=family).fit(form_of(x), [0, 0, 0, 1, 1])
    assert_allclose(model.predict_proba(form_of([[np.nan, np.nan]])), [[0.6, 0.4]])
    assert [column["missing"] for column in model.describe()["columns"]] == [1, 1]


@pytest.mark.parametrize("family", ALL)
@pytest.mark.parametrize("alpha", [0, 1])
def test_probabilities_sum_to_one_whatever_the_row(family, alpha):
    least = family == "lognormal"
    x = np.array([[0, 3, np.nan], [0, 4, np.nan], [5, 0, 1], [6, 0, 0]]) + least
    rows = np.array([[5, 3, 1], [0, 0, 0], [1e300, 1e300, 1e300], [1e-300, 9, 9]]) + least
    model = plain(families=family, alpha=alpha).fit(x, SIDES)
    assert_allclose(model.predict_proba(rows).sum(1), 1)
    assert_allclose(np.exp(model.predict_log_proba(rows)), model.predict_proba(rows))
    for row, expected in zip(rows, model.predict_proba(rows), strict=True):
        assert_allclose(list(model.predict_one(row).values()), expected)


def test_a_row_impossible_under_every_class_gets_the_prior():
    model = plain(alpha=0).fit([["a", "x"], ["b", "y"], ["b", "y"]], [0, 1, 1])
    assert_allclose(model.predict_proba([["a", "y"]]), [[1 / 3, 2 / 3]])
    assert model.predict([["a", "y"]]) == [1]
    assert np.isneginf(model.predict_joint_log_proba([["a", "y"]])).all()


@pytest.mark.parametrize(
    ("drink", "first"), [("tea", 27 / 32), (" TEA", 27 / 32), ("cocoa", 0.75), (None, 0.75)]
)
def test_seen_unseen_and_missing_categories(drink, first):
    model = plain().fit({"drink": ["tea", "tea", "jam", "jam"]}, list("aaab"))
    assert model.predict_proba({"drink": [drink]})[0, 0] == pytest.approx(first)
    assert model.predict_one({"drink": drink})["a"] == pytest.approx(first)


def test_a_sparse_gaussian_far_from_zero_keeps_its_digits():
    x = np.column_stack([NUMBERS + 1e9, [-1, 0, 0, -1]])
    assert second(plain().fit(sp.csr_array(x), SIDES), sp.csr_array([[1e9 + 3.5, 0]])) == pytest.approx(
        expit(2)
    )


@pytest.mark.parametrize("family", ["multinomial", "bernoulli", "gaussian", "poisson"])
def test_sparse_input_too_large_to_be_dense(family):
    rows, y = np.arange(60_000), np.arange(60_000) % 2
    x = sp.csr_array((np.ones(len(rows)), (rows, 299_999 * y)), shape=(len(rows), 300_000))
    assert plain(families=family).fit(x, y).score(x, y) == 1


def test_dates_are_days_in_any_form():
    days = [datetime.date(2024, 2, 27) + datetime.timedelta(int(n)) for n in NUMBERS[:, 0]]
    noon = datetime.datetime(2024, 3, 1, 12)
    for column in days, pd.to_datetime(days), pd.Series([str(d) for d in days]), np.array(days, "M8[D]"):
        model = plain().fit({"when": column}, SIDES)
        for cell in noon, "2024-03-01T14:00+02:00", pd.Timestamp(noon, tz="UTC").tz_convert("Asia/Tokyo"):
            assert second(model, pd.DataFrame({"when": [cell]})) == pytest.approx(expit(2))
    with pytest.raises(DataError, match=r'"20240301" in column "when" is not a date'):
        model.predict({"when": [20240301]})


@pytest.mark.parametrize(
    ("family", "cell", "fault"),
    [
        *((family, np.inf, "is an infinity") for family in ALL if family != "categorical"),
        *((family, -1, "is negative") for family in ("poisson", "multinomial", "complement", "lognormal")),
        ("lognormal", 0, "is zero"),
    ],
)
@pytest.mark.parametrize("form_of", [np.array, sp.csr_array, pd.DataFrame])
def test_a_bad_number_is_named(family, cell, fault, form_of):
    good = np.array([[1, 2], [2, 0.5], [3, 1], [5, 7.0]]) - 0.5 * (family == "bernoulli")
    bad = good.copy()
    bad[2, 1] = cell
    message = f'Row 2 .* column "x2" {fault}'
    with pytest.raises(DataError, match=message):
        plain(families=family).fit(form_of(bad), SIDES)
    with pytest.raises(DataError, match=message):
        plain(families=family).fit(good, SIDES).predict(form_of(bad))


def test_a_group_of_one_count_column_is_refused():
    with pytest.raises(SettingError, match=r"poisson.*categorical"):
        plain(families={"x1": "multinomial"}).fit([[1, 2], [3, 4]], [0, 1])


def test_numbers_too_large_to_square_are_refused():
    with pytest.raises(DataError, match=r'"x1" .* too large'):
        plain().fit([[1e300], [0], [1], [2]], SIDES)
