import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

from naively import NaiveBayes
from naively.report.class_view import class_views
from naively.report.distributions import Profiles
from naively.report.findings import findings_of


def views_of(model, findings=None):
    inner = model._fitted
    columns = [c for c in inner.schema.used.tolist() if inner.schema.spec(c).kind != "text"]
    return {view.label: view for view in class_views(inner, Profiles(inner), columns, findings)}


@pytest.fixture(scope="module")
def plants():
    generator, labels = np.random.default_rng(0), np.repeat(["rot", "blight", "well"], [40, 100, 160])
    table = pd.DataFrame(
        {
            "spots": np.where(labels == "rot", "black", generator.choice(["none", "pale"], 300)),
            "wilted": generator.random(300) < np.where(labels == "rot", 0.7, 0.3),
            "height": np.round(generator.normal(50, 4, 300) - 25 * (labels == "blight")),
            "roots": np.where(labels == "rot", None, "firm"),
        }
    )
    return table, labels


@pytest.mark.parametrize("mode", ["plain", "tuned"])
def test_telling_values_are_sorted_and_counted(plants, mode):
    table, labels = plants
    views = views_of(NaiveBayes(mode).fit(table, labels))
    first, *others = views["rot"].values
    assert first[:4] == ("spots is black", 40, 40, 0)
    wilted = next(sign for sign in others if sign.text == "wilted is True")
    assert wilted[1:4] == pytest.approx((table.wilted[:40].sum(), 40, table.wilted[40:].mean()))
    assert views["rot"].blanks == ["roots"]
    low = views["blight"].values[0]
    name, most, *_ = low.text.split()
    assert (name, low.exact) == ("height", mode == "tuned")
    assert low.times == pytest.approx((table.height[40:140] <= int(most)).sum(), abs=3 * (mode == "plain"))
    for view in views.values():
        assert [sign.lift for sign in view.values] == sorted((s.lift for s in view.values), reverse=True)


def test_telling_words_have_their_counts():
    model = NaiveBayes("plain").fit(["cheap cheap pills now", "see you now"], ["spam", "ham"])
    [(_, signs)] = views_of(model)["spam"].words
    assert [sign[:4] for sign in signs] == [("cheap", 2, 4, 0), ("pills", 1, 4, 0)]


def test_each_class_has_its_scores_rivals_and_own_mistakes(mixed, tuned):
    table, labels = mixed
    answers, confidence = tuned.predict(table), tuned.predict_proba(table).max(1)
    for label, view in views_of(tuned, findings_of(tuned._fitted, table, labels)).items():
        ours, said = (labels == label).to_numpy(), answers == label
        assert view.score.recall == pytest.approx(metrics.recall_score(ours, said))
        assert dict(view.taken_for) == pd.Series(answers[ours & ~said]).value_counts().to_dict()
        assert dict(view.given_to) == labels[said & ~ours].value_counts().to_dict()
        assert [m.confidence for m in view.mistakes] == pytest.approx(-np.sort(-confidence[ours & ~said])[:2])
