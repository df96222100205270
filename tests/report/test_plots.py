import io
import warnings

import numpy as np
import pandas as pd
import pytest
from matplotlib import font_manager, pyplot
from matplotlib.figure import Figure
from scipy import stats
from sklearn import metrics

from naively import DataError, ModelError, NaiveBayes, plots
from naively.report.distributions import Profiles


@pytest.fixture
def ax():
    return Figure().add_subplot()


@pytest.fixture
def weather(golf):
    table = pd.read_csv(golf)
    return NaiveBayes("plain").fit(table.iloc[:, :-1], table.iloc[:, -1])


def ticks(ax):
    return [text.get_text() for text in ax.get_yticklabels()]


def widths(ax):
    return [bar.get_width() for bar in ax.patches]


def test_priors_on_a_new_figure(weather):
    pyplot.switch_backend("agg")
    ax = plots.priors(weather)
    pyplot.close(ax.figure)
    assert (ticks(ax), widths(ax)) == (["Yes", "No"], pytest.approx([9 / 14, 5 / 14]))


def test_importance(weather, ax):
    assert plots.importance(weather, ax=ax) is ax
    assert set(ticks(ax)[:2]) == {"Outlook", "Humidity"}
    assert sum(widths(ax)) == pytest.approx(1)


def test_bars_are_shares_of_each_class(weather, ax):
    plots.distribution(weather, "Outlook", ax=ax)
    assert ticks(ax) == ["Overcast", "Rainy", "Sunny"]
    assert widths(ax) == pytest.approx([0, 3 / 5, 2 / 5, 4 / 9, 2 / 9, 3 / 9])


@pytest.mark.parametrize("family", ["gaussian", "lognormal", "poisson"])
def test_curves_are_the_familys_own(mixed, ax, family):
    table, labels = mixed
    values = table["calls"] + 1
    model = NaiveBayes("plain", families=family).fit(values.to_frame(), labels)
    x, y = plots.distribution(model, 0, classes=["mid"], ax=ax).lines[0].get_data()
    own = values[labels == "mid"].to_numpy()
    if family == "poisson":
        expected = stats.poisson(own.mean()).pmf(x[::2] + 0.5).repeat(2)
    elif family == "gaussian":
        expected = stats.norm(own.mean(), own.std()).pdf(x)
    else:
        expected = stats.lognorm(np.log(own).std(), scale=np.exp(np.log(own).mean())).pdf(x)
    np.testing.assert_allclose(y, expected, atol=1e-9 if family == "poisson" else 2e-4)


@pytest.mark.parametrize("settings", [{"mode": "plain", "families": "kernel"}, {}])
def test_histograms_follow_the_data(settings):
    generator = np.random.default_rng(0)
    labels = generator.integers(2, size=3000)
    values = np.round(50 + generator.normal(size=3000) * (5 + 8 * labels))
    found = Profiles(NaiveBayes(**settings).fit(values[:, None], labels)._fitted).of(0)
    for code, heights in enumerate(found.heights):
        counted = np.histogram(values[labels == code], found.edges)[0] / (labels == code).sum()
        np.testing.assert_allclose(heights, counted, atol=0.015)


def test_a_long_tail_is_drawn_in_decades_or_ranges():
    generator = np.random.default_rng(0)
    labels = generator.integers(2, size=1000)
    values = generator.lognormal(2 * labels, 3)[:, None]
    curves = Profiles(NaiveBayes("plain", families="lognormal").fit(values, labels)._fitted).of(0)
    assert curves.centres[curves.heights.argmax(1)] == pytest.approx([0, 2 / np.log(10)], abs=0.2)
    assert Profiles(NaiveBayes().fit(values, labels)._fitted).of(0).heights.max() < 0.25


def test_a_class_without_values_has_no_bars(ax):
    model = NaiveBayes("plain").fit([{"x": "a"}, {"x": "b"}, {}], ["p", "p", "q"])
    assert widths(plots.distribution(model, "x", ax=ax)) == [0.5, 0.5, 0, 0, 0, 1]


def test_long_names_keep_both_ends(ax):
    plots.priors(NaiveBayes("plain").fit([[0], [1]], ["x" * 70 + "1", "雨" * 50 + "2"]), ax=ax)
    assert ticks(ax) == ["x" * 39 + "…" + "x" * 19 + "1", "雨" * 19 + "…" + "雨" * 9 + "2"]


def test_a_pair_shows_its_terms_log_odds(mixed, tuned, ax):
    plots.pair(tuned, "shape", "colour", label="high", ax=ax)
    why = tuned.explain([{"colour": "red", "shape": "tall"}])
    term = next(
        place for place, name in enumerate(why.terms) if set(name.split(" & ")) == {"colour", "shape"}
    )
    high, *others = why.contributions[0, term]
    across = [text.get_text() for text in ax.get_xticklabels()]
    shown = ax.images[0].get_array()[ticks(ax).index("red"), across.index("tall")]
    assert shown == pytest.approx(high - np.mean(others))
    assert shown > 0


def test_three_columns_make_a_panel_for_each_value_of_one(mixed, ax):
    table, labels = mixed
    model = NaiveBayes(interactions=[("colour", "shape", "lit")]).fit(
        table[["colour", "shape", "lit"]], labels
    )
    plots.pair(model, "colour", "shape", "lit", label="high", ax=ax)
    why = model.explain([{"colour": "red", "shape": "tall", "lit": True}])
    high, *others = why.contributions[0, [*map(len, why.term_columns)].index(3)]
    panels, across = ([text.get_text() for text in texts] for texts in (ax.texts, ax.get_xticklabels()))
    panel = next(place for place, name in enumerate(panels) if name in ("lit is True", "shape is tall"))
    line = ax.get_yticks()[3 * panel + ticks(ax).index("red")]
    shown = ax.images[0].get_array()[int(line), across.index("True" if "True" in across else "tall")]
    assert (len(panels), shown) == (2, pytest.approx(high - np.mean(others)))


def test_shares_are_of_all_the_classs_rows(ax):
    model = NaiveBayes("plain").fit([{"x": "a"}, {}, {}, {}, {"x": "b"}], ["p"] * 4 + ["q"])
    plots.distribution(model, "x", classes=["p"], ax=ax)
    assert (ticks(ax), widths(ax)) == (["a", "b", "(missing)"], [0.25, 0, 0.75])


def test_scores(mixed, tuned):
    table, labels = mixed
    first, second, third = Figure().subplots(3)
    counts = [int(text.get_text()) for text in plots.confusion(tuned, *mixed, ax=first).texts]
    assert counts == metrics.confusion_matrix(labels, tuned.predict(table)).ravel().tolist()
    x, y = plots.roc(tuned, *mixed, ax=second).lines[0].get_data()
    area = metrics.roc_auc_score(labels == "high", tuned.predict_proba(table)[:, 0])
    assert np.trapezoid(y, x) == pytest.approx(area, abs=0.002)
    best = tuned.predict_proba(table).max(1)
    confidence, _ = plots.calibration(tuned, *mixed, ax=third).lines[0].get_data()
    assert confidence[-1] == pytest.approx(best[best >= np.floor(10 * best.max()) / 10].mean())


def test_words(ax):
    model = NaiveBayes("plain").fit(["cheap cheap pills", "see you"], ["spam", "ham"])
    assert ticks(plots.words(model, "spam", ax=ax)) == ["cheap", "pills"]


def test_dollars_and_underscores_stay_text(ax):
    names = [r"$\frac{$", "_$x$"]
    model = NaiveBayes("plain").fit(pd.DataFrame({names[0]: names * 2}), names * 2)
    plots.distribution(model, names[0], ax=ax).figure.savefig(io.BytesIO())
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ticks(ax) == names


def test_chinese_gets_glyphs(ax):
    fonts = [font.fname for font in font_manager.fontManager.ttflist if "Last" not in font.name]
    if not any(font_manager.get_font(path).get_char_index(ord("雨")) for path in fonts):
        pytest.skip("Matplotlib knows no font with Chinese characters")
    model = NaiveBayes("plain").fit(pd.DataFrame({"天気": ["雨", "晴れ"] * 2}), ["是", "否"] * 2)
    with warnings.catch_warnings(action="error"):
        plots.distribution(model, "天気", ax=ax).figure.savefig(io.BytesIO())


def test_what_cannot_be_drawn_says_why(weather):
    with pytest.raises(DataError, match='Did you mean "Outlook"'):
        plots.distribution(weather, "Outlok")
    with pytest.raises(ModelError, match="no pairs"):
        plots.pair(weather)
    with pytest.raises(ModelError, match="no text"):
        plots.words(weather, "Yes")
    with pytest.raises(ModelError, match="not a str"):
        plots.priors("golf.nb")
