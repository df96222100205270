"""A family that is written outside the package works everywhere, from its one class."""

import math
import re

import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy import stats

import naively
from naively import ModelError, NaiveBayes, plots
from naively.families import family
from naively.families.distributions import FromSciPy
from naively.families.family import Description
from naively.families.gaussian import MomentFamily
from naively.tables.linear import ONLY_COUNTS, Linear

WAITS, SPEEDS = {"wait": [1, 2, 8, 9]}, ["quick", "quick", "slow", "slow"]
# One row at the overall mean of 5 is added to each class.
QUICK, SLOW = 8 / 3, 22 / 3


@pytest.fixture(autouse=True)
def own_families(monkeypatch):
    monkeypatch.setattr(family, "_FAMILIES", dict(family.known_families()))

    class TablesOnly(MomentFamily):
        name = "tables only"
        kinds = ("number",)

        def count(self, rows, classes):
            rows.vet(self.columns, 0, ONLY_COUNTS)
            return super().count(rows, classes)

        def means(self, statistic, alpha):
            overall, _ = statistic.overall()
            return (statistic.mean * statistic.weight + alpha * overall) / (statistic.weight + alpha)

        def tables(self, statistic, class_weight, alpha):
            mean = self.means(statistic, alpha).T
            return [Linear(self.name, self.columns, slope=-1 / mean, intercept=-np.log(mean))]

    class Exponential(TablesOnly):
        name = "exponential"

        def describe(self, statistic, class_weight, alpha):
            return Description("exponential", ["mean"], self.means(statistic, alpha)[None])

        def distributions(self, statistic, class_weight, alpha, places):
            return [FromSciPy(stats.expon, scale=mean) for mean in self.means(statistic, alpha).T[places]]

    class NoDensity(TablesOnly):
        name = "no density"

        def tables(self, statistic, class_weight, alpha):
            return [Linear(self.name, self.columns, slope=self.means(statistic, alpha).T)]


@pytest.fixture(params=["exponential", "tables only"])
def waits(request, tmp_path):
    NaiveBayes("plain", families=request.param).fit(WAITS, SPEEDS).save(tmp_path / "waits.nb")
    return naively.load(tmp_path / "waits.nb")


def test_query_answers_as_an_exponential(waits):
    answer = waits.query("wait", {"class": "slow"}, quantiles=[0.5, 0.99])
    expected = {"mean": SLOW, "deviation": SLOW, "50%": SLOW * math.log(2), "99%": SLOW * math.log(100)}
    assert answer == pytest.approx(expected)
    median = waits.query("wait")["50%"]
    assert math.exp(-median / QUICK) + math.exp(-median / SLOW) == pytest.approx(1)


def test_samples_are_exponential(waits):
    drawn = waits.sample(3000, {"class": "quick"}, random_state=0)["wait"].to_numpy()
    assert stats.kstest(drawn, stats.expon(scale=QUICK).cdf).pvalue > 0.01


def test_a_missing_cell_gets_the_mean(waits):
    assert waits.fill_missing([{"wait": None}], ["slow"]) == [{"wait": round(SLOW)}]


def test_steps_show_its_density(waits):
    steps = waits.explain({"wait": 3}).steps()
    assert re.search(rf"quick .*{stats.expon.pdf(3, scale=QUICK):.3f}", steps)
    assert "histogram" not in steps


def test_steps_show_the_figures_that_it_describes():
    steps = NaiveBayes("plain", families="exponential").fit(WAITS, SPEEDS).explain({"wait": 3}).steps()
    assert re.search(r"wait is 3 +mean +likelihood\n +quick +2\.667 +0\.122", steps)


def test_its_density_is_plotted(waits):
    x, y = plots.distribution(waits, "wait", ax=Figure().add_subplot()).lines[0].get_data()
    assert y == pytest.approx(stats.expon.pdf(x, scale=QUICK), rel=0.01)


def test_a_table_that_is_no_known_density_is_not_guessed_at(tmp_path):
    model = NaiveBayes("plain", families="no density").fit(WAITS, SPEEDS)
    with pytest.raises(ModelError, match=r'"no density" of column "wait" has no distribution'):
        model.query("wait")
    model.report(tmp_path / "report.html")
    assert "wait" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_a_scipy_distribution_needs_no_variance_for_its_quantiles():
    cauchy, even = FromSciPy(stats.cauchy, loc=np.array([0.0, 4.0])), np.array([0.5, 0.5])
    assert cauchy.quantile(even, 0.5) == pytest.approx(2)
    assert FromSciPy(stats.geom, p=np.array([0.5, 0.5])).quantile(even, 0.8) == 3
