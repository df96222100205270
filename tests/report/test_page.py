import re
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.metrics import confusion_matrix

import naively
from naively import DataError, NaiveBayes, NaivelyWarning
from naively.evaluation import metrics
from naively.report import grids, page
from naively.report.findings import findings_of, scores_of


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.attributes, self.texts = [], [], []
        self.feed(path.read_text("utf-8"))
        self.ids = [value for name, value in self.attributes if name == "id"]

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes += attributes

    def handle_data(self, data):
        self.texts.append((self.lasttag, data.strip()))

    def text_of(self, tag):
        return [text for owner, text in self.texts if owner == tag and text]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "report.html"


@pytest.fixture
def few_plots(monkeypatch):
    monkeypatch.setattr(page, "PLOTTED_COLUMNS", 2)
    monkeypatch.setattr(page, "PLOTTED_PAIRS", 1)


def test_a_full_page_needs_nothing_else(path, mixed, tuned, few_plots):
    tuned.report(path, *mixed)
    found = Page(path)
    assert {"try", "scores", "weights", "distributions", "pairs", "assumption", "mistakes"} <= set(found.ids)
    links = [value for name, value in found.attributes if name in ("href", "src", "xlink:href")]
    assert all(link.startswith("data:") or link[1:] in found.ids for link in links)
    assert not re.search(r"https?://|@import|url\((?!#)", path.read_text("utf-8"))
    assert f"{tuned.score(*mixed):.1%}" in found.text_of("b")
    assert found.tags.count("polyline") == 3 * 8


def test_names_and_values_stay_text(path):
    names = ["</script><x>", "$x$", r"$\frac{$", "_天気", "<!--"]
    table = pd.DataFrame({"</title><x>": names * 4, "note": [f"<x> {name} a b c" for name in names] * 4})
    labels = [*names, *names, *names, *names[::-1]]
    model = NaiveBayes("plain", families={"</title><x>": "categorical", "note": "text"})
    model.fit(table, pd.Series(labels, name="<x>\x1b\ud800", dtype=object)).report(path, table, labels)
    found = Page(path)
    assert "x" not in found.tags
    assert found.tags.count("script") == 2
    assert set(names) <= set(found.text_of("dt")) | {"_天気"}
    assert found.text_of("h1") == [r"Predicting <x>\x1b\ud800"]


def test_a_text_model_has_words_and_marked_mistakes(path):
    texts, labels = ["cheap pills", "cheap loans", "see you soon", "see mum"], ["spam", "spam", "ham", "ham"]
    with pytest.warns(NaivelyWarning, match='never saw: "eggs"'):
        NaiveBayes("plain").fit(texts, labels).report(path, ["so cheap", "see", "x"], ["ham", "ham", "eggs"])
    found = Page(path)
    assert {"cheap", "see"} <= set(found.text_of("span"))
    assert "cheap" in found.text_of("mark")


def test_the_mistakes_are_the_most_confident_in_any_blocks(mixed, tuned, monkeypatch):
    monkeypatch.setattr(metrics, "SCORES_PER_BLOCK", 600)
    table, labels = mixed
    confidence = tuned.predict_proba(table).max(1) * (tuned.predict(table) != labels.to_numpy())
    rows = np.argsort(-confidence)[:8]
    mistakes = findings_of(tuned._fitted, table, labels).mistakes[:8]
    assert [(m.where, m.true) for m in mistakes] == [(f"row {row} (from 0)", labels[row]) for row in rows]


@pytest.mark.parametrize(("columns", "classes"), [(500, 5), (60, 150)])
def test_large_models_make_small_pages(path, few_plots, columns, classes):
    generator = np.random.default_rng(0)
    x, y = generator.integers(150, size=(600, columns)), np.arange(600) % classes
    NaiveBayes("plain", families="categorical").fit(x, y).report(path)
    # The plots that were left out may take a megabyte.
    assert 2e6 < path.stat().st_size < 4e6


def test_sparse_counts_and_models_without_evidence(path, few_plots):
    x = sparse.random_array((40, 5000), density=0.01, rng=0).tocsr()
    NaiveBayes("plain").fit(x, np.arange(40) % 2).report(path)
    assert {"words", "try"} <= set(Page(path).ids)
    NaiveBayes().fit([[1.0], [1.0]], ["a", "a"]).report(path, [[1.0]], ["a"])
    assert "No column carries evidence, so every answer is the prior." in Page(path).text_of("p")


def test_a_mistakes_factors_multiply_up_to_its_odds_and_have_counts(mixed, tuned):
    table, labels = mixed
    priors, counted = labels.value_counts(), 0
    for mistake in findings_of(tuned._fitted, table, labels).mistakes:
        prior, *_, rest = factors = mistake.working.factors
        odds = mistake.confidence / mistake.true_probability
        assert sum(factor.lead for factor in factors) == pytest.approx(np.log(odds), abs=1e-4)
        assert prior[:2] == (
            "the prior",
            pytest.approx(np.log(priors[mistake.answer] / priors[mistake.true])),
        )
        assert rest.text.endswith("more together")
        for factor in factors:
            cells = dict(re.findall(r"(colour|shape) is (red|green|blue|flat|tall)", factor.text))
            if len(cells) == factor.text.count(" and ") + 1:
                alike = labels[(table[[*cells]] == pd.Series(cells)).all(axis=1)]
                said = (f"{(alike == c).sum()} of {priors[c]}" for c in (mistake.answer, mistake.true))
                assert factor.counts == " against ".join(said)
                counted += 1
    assert counted


def test_scores_on_the_training_rows_are_called_so(few_plots):
    generator, labels = np.random.default_rng(0), np.arange(60) % 2
    learned, other = generator.normal(size=(2, 60, 2))
    model = NaiveBayes("plain").fit(learned, labels)
    with pytest.warns(NaivelyWarning, match="the model learned"):
        assert "These are not held-out figures" in model.report(None, learned, labels)
    assert "These are not held-out figures" not in model.report(None, other, labels)


def test_a_confusion_matrix_of_many_classes_loses_no_row(monkeypatch):
    generator, labels = np.random.default_rng(0), np.arange(400) % 40
    x = labels[:, None] + generator.normal(size=(400, 1))
    model = NaiveBayes("plain").fit(x, labels)
    result, expected = scores_of(model._fitted, x, labels), confusion_matrix(labels, model.predict(x))

    def counts():
        return np.array(
            [[int(text or 0) for text, _ in line] for _, line in grids.confusion_grid(result).lines]
        )

    assert (counts() == expected).all()
    monkeypatch.setattr(grids, "MOST_CLASSES_IN_MATRIX", 11)
    assert counts().sum(1).tolist() == [10] * 10 + [300]


def test_the_scorecard_is_shown_where_there_is_one(path, golf, tuned, few_plots):
    table = pd.read_csv(golf)
    model = NaiveBayes("plain").fit(table.iloc[:, :-1], table.iloc[:, -1])
    model.report(path)
    points = model.scorecard().to_frame()["points"][1:]
    assert {f"{point:+d}" for point in points if point} <= set(Page(path).text_of("td"))
    assert 'id="scorecard"' not in tuned.report()


def test_novel_rows_are_counted_and_the_strangest_named(path, mixed, tuned, few_plots):
    table, labels = mixed[0][:200].copy(), mixed[1][:200]
    table.loc[7, "age"] = 4000
    novel = findings_of(tuned._fitted, table, labels).novel
    assert novel.table[3][:3] == ["0.95", "5%", f"{(tuned.novelty(table) > 0.95).mean():.1%}"]
    assert novel.strangest[0].where == "row 7 (from 0)"
    tuned.report(path, table, labels)
    assert any(text.startswith("age is 4000") for text in Page(path).text_of("span"))


@pytest.mark.parametrize("name", ["every-family-plain", "every-family-tuned", "text-options-tuned"])
def test_released_models_have_a_working_page(filled_in, name):
    model = naively.load(Path(__file__).parents[1] / "releases" / "format-1" / f"{name}.nb")
    [state] = filled_in(model, [])
    expected = model.predict_one({name: value for name, value in state["values"].items() if value != ""})
    assert state["answer"] == pytest.approx({str(label): p for label, p in expected.items()}, abs=1e-5)


def test_bad_data_leaves_no_file(path, mixed, tuned):
    with pytest.raises(DataError, match="Pass both X and y"):
        tuned.report(path, mixed[0])
    with pytest.raises(DataError, match="900 rows but y has 5"):
        tuned.report(path, mixed[0], mixed[1][:5])
    assert not path.exists()
