"""The figures of an evaluation. One that is undefined, such as the precision of an answer never given, is NaN."""

import math
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from naively.arrays import Floats
from naively.caching import cached_property
from naively.evaluation.confusion import Confusion
from naively.evaluation.roc import Roc
from naively.evaluation.truth import Truth
from naively.render.scores import score_listing

Z_95 = 1.959963984540054
MOST_CLASSES_IN_JSON_MATRIX = 200
MOST_CLASSES_WITH_JSON_CURVES = 20
MISTAKES_IN_JSON = 100


class Calibration(NamedTuple):
    """Rows grouped by the probability of their answer: its mean in each group, and how often it was right."""

    rows: Floats
    confidence: Floats
    accuracy: Floats

    @property
    def error(self) -> float:
        return float(np.average(np.abs(self.confidence - self.accuracy), weights=self.rows))


class Decided(NamedTuple):
    min_confidence: float
    share: float
    accuracy: float


class MeanCost(NamedTuple):
    """The cost a row of the model's answers, and of always giving the one answer that costs least."""

    mean: float
    baseline: float
    baseline_answer: str


class Decile(NamedTuple):
    """A tenth of the rows, ranked by the probability of the positive class."""

    decile: int
    rate: float
    lift: float
    """Its rate of that class over the rate in all rows."""
    captured: float
    """The share of the class that lies in it and in the tenths above."""


class Cutoff(NamedTuple):
    """What comes of approving the rows whose probability of the positive class is `cutoff` or more."""

    cutoff: float
    approval_rate: float
    wrongly_approved: float
    """The share of the approved rows that are of the other class."""
    error: float
    """The share of all rows that are wrongly approved or wrongly declined."""
    cost: float
    """The mean for a row. Without costs, each mistake costs 1."""


class ClassScore(NamedTuple):
    label: str
    rows: float
    precision: float
    recall: float
    f1: float
    auc: float


@dataclass(frozen=True, repr=False)
class Evaluation:
    truth: Truth
    confusion: Confusion
    log_loss: float
    curves: dict[int, Roc]
    """By class. Of two classes only the positive one has one."""
    auc_is_exact: bool
    calibration: Calibration
    decided: list[Decided]
    cost: MeanCost | None = None
    top_k_accuracy: dict[int, float] = field(default_factory=dict)
    """How often the true class is among the k likeliest."""
    positive: str | None = None
    """Of two classes, the one that `average_precision`, `lift` and `cutoffs` are about."""
    cutoffs: list[Cutoff] = field(default_factory=list)
    rows_were_learned: bool = False

    @property
    def labels(self) -> list[str]:
        return self.truth.keys

    @property
    def rows(self) -> float:
        return float(self.confusion.actual.sum())

    @property
    def accuracy(self) -> float:
        return float(self.confusion.right.sum()) / self.rows

    @property
    def interval(self) -> tuple[float, float]:
        """Wilson's 95% score interval for the accuracy."""
        share, added = self.accuracy, Z_95**2 / self.rows
        centre, reach = share + added / 2, math.sqrt(added * (share * (1 - share) + added / 4))
        return max(0.0, (centre - reach) / (1 + added)), min(1.0, (centre + reach) / (1 + added))

    @property
    def majority(self) -> str:
        return self.labels[self.confusion.actual.argmax()]

    @property
    def baseline(self) -> float:
        """The accuracy of always giving the commonest label of these rows."""
        return float(self.confusion.actual.max()) / self.rows

    @property
    def auc(self) -> float:
        """The unweighted mean over the classes that have rows, each against the rest."""
        return _mean([curve.area for curve in self.curves.values()])

    @property
    def average_precision(self) -> float:
        """Of the positive class; or with more than two, the mean as for `auc`."""
        return _mean([curve.average_precision for curve in self.curves.values()])

    @property
    def ks(self) -> float:
        return _mean([curve.ks for curve in self.curves.values()])

    @property
    def lift(self) -> list[Decile]:
        """For two classes, the likeliest tenth first. Rows that tie are shared between tenths."""
        if self.positive is None or not self.curves:
            return []
        [(code, curve)] = self.curves.items()
        lifts, rate = 10 * np.diff(curve.gains, prepend=0), float(self.confusion.actual[code]) / self.rows
        tenths = enumerate(zip(lifts.tolist(), curve.gains.tolist(), strict=True), 1)
        return [Decile(number, lift * rate, lift, gain) for number, (lift, gain) in tenths]

    @cached_property
    def classes(self) -> list[ClassScore]:
        actual, answered, right = self.confusion.actual, self.confusion.answered, self.confusion.right
        areas = np.full(len(actual), self.auc if len(actual) == 2 else np.nan)
        areas[list(self.curves)] = [curve.area for curve in self.curves.values()]
        with np.errstate(invalid="ignore"):
            figures = actual, right / answered, right / actual, 2 * right / (actual + answered), areas
        return [ClassScore(*row) for row in zip(self.labels, *(f.tolist() for f in figures), strict=True)]

    def notes(self) -> list[str]:
        """What was left out of the figures, or flatters them."""
        truth, notes = self.truth, []
        if self.rows_were_learned:
            notes.append(
                "These are the rows that the model learned, so the figures flatter it. "
                "Score other rows, or cross-validate."
            )
        if truth.unlabelled:
            notes.append(f"Skipped {truth.unlabelled:,} row{'s' * (truth.unlabelled > 1)} without a label.")
        if truth.unknown_rows:
            overall = self.accuracy * self.rows / (self.rows + truth.unknown_rows)
            notes.append(
                f"Left out rows whose label the model never saw: {truth.named()}. "
                f"Counted as wrong, they would bring the accuracy to {overall:.1%}."
            )
        return notes + truth.near_misses()

    def __repr__(self) -> str:
        return str(score_listing(self.to_json()))

    def _repr_html_(self) -> str:
        return score_listing(self.to_json())._repr_html_()

    def to_json(self) -> dict[str, Any]:
        labels, confusion = self.labels, self.confusion
        curves = self.curves if len(labels) <= MOST_CLASSES_WITH_JSON_CURVES else {}
        record = {
            "rows": self.rows,
            "unlabelled_rows": self.truth.unlabelled,
            "unknown_rows": self.truth.unknown_rows,
            "unknown_labels": self.truth.unknown,
            "accuracy": self.accuracy,
            "accuracy_interval": list(self.interval),
            "baseline": self.baseline,
            "majority": self.majority,
            "cost": self.cost and self.cost._asdict(),
            "log_loss": self.log_loss,
            "auc": self.auc,
            "auc_is_exact": self.auc_is_exact,
            "average_precision": self.average_precision,
            "ks": self.ks,
            "top_k_accuracy": {str(k): share for k, share in self.top_k_accuracy.items()},
            "positive": self.positive,
            "lift": [decile._asdict() for decile in self.lift],
            "cutoffs": [cutoff._asdict() for cutoff in self.cutoffs],
            "rows_were_learned": self.rows_were_learned,
            "calibration_error": self.calibration.error,
            "classes": [score._asdict() for score in self.classes],
            "confusion": confusion.matrix().tolist() if len(labels) <= MOST_CLASSES_IN_JSON_MATRIX else None,
            "commonest_mistakes": [
                {"true": labels[true], "answer": labels[answer], "rows": rows}
                for true, answer, rows in confusion.commonest(MISTAKES_IN_JSON)
            ],
            "mistakes_are_exact": confusion.is_exact,
            "thresholds": [decided._asdict() for decided in self.decided],
            "calibration": {name: part.tolist() for name, part in self.calibration._asdict().items()},
            "roc": {
                labels[code]: {
                    "false_positive_rate": curve.false_positive_rate.tolist(),
                    "true_positive_rate": curve.true_positive_rate.tolist(),
                }
                for code, curve in curves.items()
            },
        }
        return {name: _plain(value) for name, value in record.items()}


def _mean(values: list[float]) -> float:
    return float(np.mean(values)) if values else math.nan


def _plain(value: Any) -> Any:
    """With null for NaN, and whole numbers without a point."""
    if isinstance(value, dict):
        return {name: _plain(part) for name, part in value.items()}
    if isinstance(value, list):
        return list(map(_plain, value))
    if isinstance(value, float):
        return None if math.isnan(value) else int(value) if value.is_integer() else value
    return value
