"""Sum up a model's answers on labelled rows, a batch at a time and in flat memory."""

import math
from collections.abc import Callable
from typing import Any, Self, TypeAlias

import numpy as np

from naively.arrays import Flags, Floats, Ints
from naively.data.keys import key_of, suggestion, twin_among
from naively.data.labels import read_weights
from naively.data.rows import Rows, match
from naively.errors import DataError, ModelError, SettingError, quoted, warn
from naively.evaluation.confusion import Confusion
from naively.evaluation.learned_rows import LearnedRows
from naively.evaluation.results import Calibration, Cutoff, Decided, Evaluation, MeanCost
from naively.evaluation.roc import Ranking
from naively.evaluation.truth import Truth
from naively.kernels.threads import spans
from naively.model.answers import UNSURE, cost_matrix, decide
from naively.model.model import Model
from naively.model.monitor import check_input

THRESHOLDS = (0.5, 0.7, 0.8, 0.9, 0.95, 0.99)
CUTOFFS = np.array([0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.98, 0.99])
TOP_K = (1, 2, 3, 5, 10)
CALIBRATION_BINS = 10
LEAST_PROBABILITY = float(np.finfo(np.float64).eps)
"""As in scikit-learn, so that one impossible row does not make the log loss infinite."""
SCORES_PER_BLOCK = 1 << 21

Watcher: TypeAlias = Callable[[Rows, Floats, Ints], object]
"""Is shown each block of scored rows, with their probabilities and true classes."""


class Metrics:
    def __init__(
        self, keys: list[str], loose_labels: bool = False, costs: Floats | None = None, positive: Any = None
    ) -> None:
        """With `costs[true, answer]`, the answers are those of least expected cost."""
        if not keys:
            raise ModelError(
                "The model holds no rows, so there is nothing to score. Let it learn some first."
            )
        self.truth = Truth(keys, loose_labels)
        self._places = {key: place for place, key in enumerate(keys)}
        self._positive = _positive_class(keys, positive)
        self._confusion, self._ranking = Confusion(len(keys)), Ranking(len(keys), self._positive)
        self._learned: LearnedRows | None = None
        self._top = {k: 0.0 for k in TOP_K if k <= len(keys)}
        self._between_cutoffs = np.zeros((2, len(CUTOFFS) + 1))
        self._costs, self._loss, self._cost = costs, 0.0, 0.0
        # Rows, right answers and, for the bins, summed confidence.
        self._bins = np.zeros((3, CALIBRATION_BINS))
        self._decided = np.zeros((2, len(THRESHOLDS)))

    @classmethod
    def of_model(
        cls, model: Model, loose_labels: bool = False, costs: Floats | None = None, positive: Any = None
    ) -> Self:
        """For one finished model, which may have learned the rows that it is about to score."""
        metrics = cls(model.counts.keys, loose_labels, costs, positive)
        metrics._learned = LearnedRows(model)
        return metrics

    def score(
        self, model: Model, rows: Rows, y: Any, sample_weight: Any = None, watch: Watcher | None = None
    ) -> None:
        """Let a model answer rows. It may lack some of the classes, as the model of one fold may."""
        weights = read_weights(sample_weight, len(rows))
        truth = self.truth.codes(y, weights)
        if len(truth) != len(rows):
            raise DataError(
                f"X has {len(rows):,} rows but y has {len(truth):,} labels. Give one label a row."
            )
        weights = np.ones(len(rows)) if weights is None else weights
        if len(known := np.flatnonzero((truth >= 0) & (weights > 0))) < len(truth):
            rows, truth, weights = rows.take(known), truth[known], weights[known]
        if self._learned is not None:
            self._learned.add(rows, truth, weights)
        keys = self.truth.keys
        places = None if model.counts.keys == keys else [self._places[key] for key in model.counts.keys]
        for part in spans(len(rows), max(1, SCORES_PER_BLOCK // len(keys))):
            block = rows.take(part)
            probabilities, informed = model.scorer.probabilities_and_evidence(block)
            if places is not None:
                own, probabilities = probabilities, np.zeros((len(block), len(keys)))
                probabilities[:, places] = own
            self.add(probabilities, truth[part], informed, weights[part])
            if watch is not None:
                watch(block, probabilities, truth[part])

    def add(self, probabilities: Floats, truth: Ints, informed: Flags, weights: Floats) -> None:
        """Take in (rows, classes) probabilities, and each row's true class, whether it had evidence, and weight."""
        each, answers = np.arange(len(truth)), decide(probabilities, informed, self._costs, None)
        confidence, right = probabilities[each, answers], answers == truth
        if self._costs is not None:
            self._cost += float(self._costs[truth, answers] @ weights)
        self._confusion.add(truth, answers, weights)
        self._ranking.add(probabilities, truth, weights)
        self._add_ranks(probabilities, truth, weights)
        self._loss -= float(np.log(np.maximum(probabilities[each, truth], LEAST_PROBABILITY)) @ weights)
        # Calibration is a matter of the probabilities, whatever is decided from them.
        likeliest = answers if self._costs is None else probabilities.argmax(1)
        top, hit = probabilities[each, likeliest], likeliest == truth
        bins = np.minimum((top * CALIBRATION_BINS).astype(np.intp), CALIBRATION_BINS - 1)
        self._bins += [np.bincount(bins, weights * of, CALIBRATION_BINS) for of in (1, hit, top)]
        for place, threshold in enumerate(THRESHOLDS):
            sure = decide(confidence[:, None], informed, None, threshold) != UNSURE
            self._decided[:, place] += weights[sure].sum(), weights[sure & right].sum()

    def _add_ranks(self, probabilities: Floats, truth: Ints, weights: Floats) -> None:
        own = np.take_along_axis(probabilities, truth[:, None], 1)
        # Of equal probabilities the earlier class comes first, as in the answers.
        earlier = np.arange(probabilities.shape[1]) < truth[:, None]
        ahead = np.where(earlier, probabilities >= own, probabilities > own).sum(1)
        for k in self._top:
            self._top[k] += float(weights @ (ahead < k))
        if len(self.truth.keys) == 2:
            passed = np.searchsorted(CUTOFFS, probabilities[:, self._positive], "right")
            cells = truth * (len(CUTOFFS) + 1) + passed
            self._between_cutoffs += np.bincount(cells, weights, self._between_cutoffs.size).reshape(2, -1)

    def _cutoffs(self, rows: float) -> list[Cutoff]:
        if len(self.truth.keys) != 2:
            return []
        good, bad = self._positive, 1 - self._positive
        declined = self._between_cutoffs.cumsum(1)[:, :-1]
        approved = self._between_cutoffs[:, ::-1].cumsum(1)[:, -2::-1]
        costs, taken = 1 - np.eye(2) if self._costs is None else self._costs, approved.sum(0)
        with np.errstate(invalid="ignore"):
            shares = taken / rows, approved[bad] / taken, (approved[bad] + declined[good]) / rows
        cost = (costs[:, good] @ approved + costs[:, bad] @ declined) / rows
        return [Cutoff(*line) for line in np.column_stack([CUTOFFS, *shares, cost]).tolist()]

    def result(self) -> Evaluation:
        rows = float(self._confusion.actual.sum())
        if not rows:
            raise self.truth.nothing_to_score()
        filled, right, confidence = self._bins[:, self._bins[0] > 0]
        return Evaluation(
            truth=self.truth,
            confusion=self._confusion,
            log_loss=self._loss / rows,
            curves=dict(self._ranking.curves()),
            auc_is_exact=self._ranking.is_exact,
            calibration=Calibration(filled, confidence / filled, right / filled),
            decided=[
                Decided(threshold, sure / rows, good / sure if sure else math.nan)
                for threshold, sure, good in zip(THRESHOLDS, *self._decided.tolist(), strict=True)
            ],
            cost=self._mean_cost(rows),
            top_k_accuracy={k: right / rows for k, right in self._top.items()},
            positive=self.truth.keys[self._positive] if len(self.truth.keys) == 2 else None,
            cutoffs=self._cutoffs(rows),
            rows_were_learned=self._learned is not None and self._learned.are_all_there,
        )

    def _mean_cost(self, rows: float) -> MeanCost | None:
        if self._costs is None:
            return None
        always = self._confusion.actual @ self._costs / rows
        return MeanCost(self._cost / rows, float(always.min()), self.truth.keys[always.argmin()])


def _positive_class(keys: list[str], label: Any) -> int:
    if label is None:
        return 1
    if len(keys) != 2:
        raise SettingError(f"A positive class is one of two, but there are {len(keys):,}. Leave it out.")
    if (key := twin_among(key_of(label) or "", keys)) not in keys:
        raise SettingError(
            f"There is no class {quoted(label)} to be positive. {suggestion(key, keys, 'classes')}"
        )
    return keys.index(key)


def evaluate(
    model: Model, x: Any, y: Any, sample_weight: Any = None, costs: Any = None, positive: Any = None
) -> Evaluation:
    """Score rows that are in memory. A warning tells of any that were left out."""
    rows = match(x, model.schema)
    with model.lock:
        metrics = Metrics.of_model(model, costs=cost_matrix(costs, model.counts.keys), positive=positive)
        metrics.score(model, rows, y, sample_weight)
    check_input(model, rows)
    result = metrics.result()
    if notes := result.notes():
        warn(" ".join(notes))
    return result
