"""What labelled data shows about a model: its scores, its worst mistakes, and whether its assumption holds."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from naively.arrays import Floats, Ints
from naively.data.rows import Rows, match
from naively.errors import DataError
from naively.evaluation.metrics import Metrics, Watcher
from naively.evaluation.results import Evaluation
from naively.evaluation.truth import Truth
from naively.explain.explanation import Explanation, Reason, explain
from naively.explain.independence import Assumption, check_classes
from naively.model.model import Model

MOST_MISTAKES = 8
REASONS = 6
LONGEST_TEXT = 500
MOST_TEXTS = 3


@dataclass(frozen=True)
class WrongAnswer:
    where: str
    answer: str
    true: str
    confidence: float
    true_probability: float
    reasons: list[Reason]
    """For the answer against the true class."""
    texts: list[list[tuple[str, float]]]
    """The start of each text, in pieces with their strengths."""


@dataclass(frozen=True)
class Findings:
    scores: Evaluation
    mistakes: list[WrongAnswer]
    assumption: Assumption | None


class Mistakes:
    """Keeps the wrong answers of highest confidence; of equals, those that gave the truth the least chance."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self.worst: list[WrongAnswer] = []

    def watcher(self, where: Callable[[int], str]) -> Watcher:
        """`where` names a row of the batch that is about to be scored."""

        def watch(rows: Rows, probabilities: Floats, truth: Ints) -> None:
            confidence, due = probabilities.max(1), probabilities[np.arange(len(truth)), truth]
            wrong = np.flatnonzero(probabilities.argmax(1) != truth)
            wrong = wrong[np.lexsort((due[wrong], -confidence[wrong]))[:MOST_MISTAKES]]
            if len(self.worst) == MOST_MISTAKES:
                wrong = wrong[[(-confidence[row], due[row]) < _rank(self.worst[-1]) for row in wrong]]
            if len(wrong):
                why = explain(self._model, rows.take(wrong))
                for place, row in enumerate(wrong.tolist()):
                    self._keep(why, place, where(rows.row_number(row)), int(truth[row]))

        return watch

    def _keep(self, why: Explanation, row: int, where: str, true: int) -> None:
        keys, probabilities = self._model.counts.keys, why.probabilities[row]
        answer = int(probabilities.argmax())
        contest = keys[answer], keys[true]
        texts = [*map(_opening, why.highlights(row, *contest).values())][:MOST_TEXTS]
        chances = float(probabilities[answer]), float(probabilities[true])
        mistake = WrongAnswer(where, *contest, *chances, why.reasons(row, REASONS, *contest), texts)
        self.worst = sorted([*self.worst, mistake], key=_rank)[:MOST_MISTAKES]


def _rank(mistake: WrongAnswer) -> tuple[float, float]:
    return -mistake.confidence, mistake.true_probability


def _opening(pieces: list[tuple[str, float]]) -> list[tuple[str, float]]:
    kept: list[tuple[str, float]] = []
    room = LONGEST_TEXT
    for piece, strength in pieces:
        text = re.sub(r"\s+", " ", piece)
        if len(text) > room:
            return [*kept, (text[:room], strength), ("…", 0.0)]
        kept.append((text, strength))
        room -= len(text)
    return kept


def assumption_of(model: Model, rows: Rows, y: Any, loose_labels: bool = False) -> Assumption | None:
    """The check on the rows whose label is one of the classes. A model of text alone has nothing to check."""
    codes = Truth(model.counts.keys, loose_labels).codes(y)
    known = np.flatnonzero(codes >= 0)
    if not len(known) or len(model.schema.used) == len(model.schema.columns_of("text")):
        return None
    return check_classes(model, rows if len(known) == len(rows) else rows.take(known), codes[known])


def scores_of(model: Model, x: Any, y: Any, watch: Watcher | None = None) -> Evaluation:
    if x is None or y is None:
        raise DataError("To score a model it takes rows and their labels. Pass both X and y.")
    card = Metrics(model.counts.keys)
    card.score(model, match(x, model.schema), y, watch=watch)
    return card.result()


def findings_of(model: Model, x: Any, y: Any) -> Findings:
    """For rows in memory."""
    mistakes, rows = Mistakes(model), None if x is None else match(x, model.schema)
    scores = scores_of(model, rows, y, mistakes.watcher(lambda row: f"row {row:,} (from 0)"))
    assert rows is not None
    return Findings(scores, mistakes.worst, assumption_of(model, rows, y))
