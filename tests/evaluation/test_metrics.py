import numpy as np
import pytest
from scipy.stats import binomtest
from sklearn import metrics

from naively.errors import DataError
from naively.evaluation import confusion, roc
from naively.evaluation.metrics import Metrics
from naively.evaluation.truth import UNKNOWN, UNLABELLED, Truth


def answers(classes, rows=3000, sharpness=2.0, ties=False):
    generator = np.random.default_rng(classes)
    truth = generator.integers(classes, size=rows)
    scores = generator.normal(size=(rows, classes)) + 1.5 * np.eye(classes)[truth]
    scores = scores.round() if ties else scores
    # Tied rows come out equal to the last bit, which the peer needs in order to see a tie.
    odds = np.exp(sharpness * (scores - scores.max(1, keepdims=True)))
    return odds / np.sort(odds).sum(1, keepdims=True), truth


def evaluated(probabilities, truth, batches=7, informed=None, weights=None):
    card = Metrics([f"c{code}" for code in range(probabilities.shape[1])])
    informed = np.ones(len(truth), bool) if informed is None else informed
    weights = np.ones(len(truth)) if weights is None else weights
    for part in np.array_split(np.arange(len(truth)), batches):
        card.add(probabilities[part], truth[part], informed[part], weights[part])
    return card.result()


def peer_auc(probabilities, truth):
    scores = probabilities[:, 1] if probabilities.shape[1] == 2 else probabilities
    return metrics.roc_auc_score(truth, scores, multi_class="ovr")


@pytest.mark.parametrize("ties", [False, True])
@pytest.mark.parametrize("classes", [2, 3, 12])
def test_figures_match_scikit_learn(classes, ties):
    probabilities, truth = answers(classes, ties=ties)
    result, best = evaluated(probabilities, truth), probabilities.argmax(1)
    assert result.accuracy == metrics.accuracy_score(truth, best)
    assert result.log_loss == pytest.approx(metrics.log_loss(truth, probabilities))
    assert result.auc_is_exact
    assert result.auc == pytest.approx(peer_auc(probabilities, truth), abs=1e-12)
    assert result.confusion.matrix().tolist() == metrics.confusion_matrix(truth, best).tolist()
    mine = np.array([(c.precision, c.recall, c.f1, c.rows) for c in result.classes]).T
    np.testing.assert_allclose(mine, metrics.precision_recall_fscore_support(truth, best))
    wilson = binomtest(int((best == truth).sum()), len(truth)).proportion_ci(method="wilson")
    assert result.interval == pytest.approx(tuple(wilson))
    assert result.baseline == np.bincount(truth).max() / len(truth)


@pytest.mark.parametrize(("classes", "sharpness"), [(2, 1), (2, 12), (5, 0.01), (5, 8)])
def test_auc_from_histograms_is_close(monkeypatch, classes, sharpness):
    monkeypatch.setattr(roc, "MOST_HELD", 100_000)
    probabilities, truth = answers(classes, 110_000, sharpness)
    result = evaluated(probabilities, truth, batches=30)
    assert not result.auc_is_exact
    assert result.auc == pytest.approx(peer_auc(probabilities, truth), abs=5e-4)


def test_a_weight_is_a_repeated_row():
    probabilities, truth = answers(3, 200)
    times = np.arange(200) % 3 + 1
    weighted = evaluated(probabilities, truth, weights=times * 1.0).to_json()
    repeated = evaluated(probabilities.repeat(times, 0), truth.repeat(times)).to_json()
    for name in "rows", "accuracy", "accuracy_interval", "log_loss", "auc", "calibration_error":
        assert weighted[name] == pytest.approx(repeated[name])
    assert (weighted["confusion"], weighted["thresholds"]) == (repeated["confusion"], repeated["thresholds"])


def test_roc_points_lie_on_the_peers_curve():
    probabilities, truth = answers(2)
    curve = evaluated(probabilities, truth).curves[1]
    x, y, _ = metrics.roc_curve(truth, probabilities[:, 1], drop_intermediate=False)
    points = set(zip(curve.false_positive_rate, curve.true_positive_rate, strict=True))
    assert {(0, 0), (1, 1)} <= points <= set(zip(x, y, strict=True))
    assert 100 < len(points) < 500


def test_calibration_and_thresholds_by_hand():
    second = np.array([0.95, 0.95, 0.05, 0.65, 0.35])
    informed = np.array([True, True, True, True, False])
    result = evaluated(np.c_[1 - second, second], np.array([1, 0, 0, 1, 0]), 2, informed)
    assert result.calibration.error == pytest.approx(0.6 * (0.95 - 2 / 3) + 0.4 * (1 - 0.65))
    decided = {
        row["min_confidence"]: (row["share"], row["accuracy"]) for row in result.to_json()["thresholds"]
    }
    assert (decided[0.5], decided[0.9], decided[0.99]) == ((0.8, 0.75), (0.6, 2 / 3), (0, None))


def test_undefined_figures_are_null():
    record = evaluated(np.array([[1.0, 0.0], [1.0, 0.0]]), np.array([1, 1]), 1).to_json()
    assert record["auc"] is None
    assert [(c["precision"], c["recall"]) for c in record["classes"]] == [(0, None), (None, 0)]
    assert record["log_loss"] == pytest.approx(52 * np.log(2))


def test_rare_mistakes_give_way_to_common_ones(monkeypatch):
    monkeypatch.setattr(confusion, "MOST_PAIRS", 200)
    table, generator = confusion.Confusion(5000), np.random.default_rng(0)
    for _ in range(20):
        table.add(*generator.integers(10, 5000, size=(2, 300)), np.ones(300))
        table.add(np.array([4, 4, 4, 2]), np.array([7, 7, 7, 2]), np.ones(4))
    assert not table.is_exact
    assert table.commonest(1) == [(4, 7, 60)]
    assert len(table.commonest(10_000)) <= 200
    assert (table.actual.sum(), table.right[2]) == (6080, 20)


def test_labels_match_across_case_spacing_and_form():
    truth = Truth(["1", "Café au lait", "a", "A"])
    codes = truth.codes([1.0, "CAFE\u0301  AU LAIT", "A", "a", " a ", None, "", "Cafe au lait"])
    assert codes.tolist() == [0, 1, 3, 2, UNKNOWN, UNLABELLED, UNLABELLED, UNKNOWN]
    assert (truth.unlabelled, truth.unknown_rows) == (2, 2)
    assert '"Cafe au lait" is close to the model\'s "Café au lait".' in truth.near_misses()


def test_a_full_stop_is_pointed_out_and_matched_only_on_request():
    card = Metrics(["<=50K", ">50K"])
    card.truth.codes(["<=50K.", ">50K.", ">50K."])
    with pytest.raises(
        DataError, match=r'(?s)">50K\." \(2 rows\).*">50K" only by a full stop.*--loose-labels'
    ):
        card.result()
    assert Truth(["<=50K", ">50K", "1"], loose=True).codes([">50K.", "-1"]).tolist() == [1, UNKNOWN]
