"""What labelled data shows about a model: its scores, its worst mistakes, and whether its assumption holds."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from naively.arrays import Floats, Ints
from naively.data.rows import Rows, match
from naively.errors import DataError
from naively.evaluation.metrics import Metrics, Watcher
from naively.evaluation.results import Evaluation
from naively.evaluation.truth import Truth
from naively.explain.independence import Assumption, check_classes
from naively.explain.words import ranks_within
from naively.model.model import Model
from naively.report.canvas import largest
from naively.report.novel_rows import NovelRows, novel_rows
from naively.report.working import Worker, Working

MOST_MISTAKES = 8
MISTAKES_A_CLASS = 2
CLASSES_VIEWED = 160
REASONS = 5


@dataclass(frozen=True)
class WrongAnswer:
    where: str
    answer: str
    true: str
    confidence: float
    true_probability: float
    working: Working
    """For the answer against the true class."""


@dataclass(frozen=True)
class Findings:
    scores: Evaluation
    mistakes: list[WrongAnswer]
    """The most confident first: `MOST_MISTAKES` of all, and then more, so that each class has a few."""
    assumption: Assumption | None
    novel: NovelRows | None = None


class _Suspect(NamedTuple):
    confidence: float
    true_probability: float
    true: int
    answer: int
    where: str
    row: Rows


class Mistakes:
    """Keeps the wrong answers of highest confidence; of equals, those that gave the truth the least chance."""

    def __init__(self, model: Model) -> None:
        self._model, self._viewed = model, largest(model.counts.weight, CLASSES_VIEWED)
        self._kept: list[_Suspect] = []

    def watcher(self, where: Callable[[int], str]) -> Watcher:
        """`where` names a row of the batch that is about to be scored."""

        def watch(rows: Rows, probabilities: Floats, truth: Ints) -> None:
            answers = probabilities.argmax(1)
            wrong = np.flatnonzero(answers != truth)
            new = probabilities[wrong, answers[wrong]], probabilities[wrong, truth[wrong]], truth[wrong]
            old = np.array([suspect[:3] for suspect in self._kept]).reshape(-1, 3).T

            def suspect(place: int) -> _Suspect:
                row, one = wrong[place], rows.take(wrong[place : place + 1])
                chances = float(new[0][place]), float(new[1][place])
                return _Suspect(
                    *chances, int(truth[row]), int(answers[row]), where(rows.row_number(row)), one
                )

            worst, held = self._worst(*np.concatenate([old, new], 1)).tolist(), len(self._kept)
            self._kept = [self._kept[place] if place < held else suspect(place - held) for place in worst]

        return watch

    def _worst(self, confidence: Floats, due: Floats, truth: Floats) -> Ints:
        order = np.lexsort((due, -confidence))
        classes, ranks = truth[order].astype(np.intp), np.arange(len(order), dtype=np.float64)
        of_class = (ranks_within(classes, -ranks) < MISTAKES_A_CLASS) & np.isin(classes, self._viewed)
        return order[(ranks < MOST_MISTAKES) | of_class]

    @property
    def worst(self) -> list[WrongAnswer]:
        worker, keys, found = Worker(self._model), self._model.counts.keys, []
        for confidence, due, true, answer, where, row in self._kept:
            working = worker.of(row, answer, true, REASONS).shortened()
            found.append(WrongAnswer(where, keys[answer], keys[true], confidence, due, working))
        return found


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
    card = Metrics.of_model(model)
    card.score(model, match(x, model.schema), y, watch=watch)
    return card.result()


def findings_of(model: Model, x: Any, y: Any) -> Findings:
    """For rows in memory."""
    mistakes, rows = Mistakes(model), None if x is None else match(x, model.schema)
    scores = scores_of(model, rows, y, mistakes.watcher(_place))
    assert rows is not None
    return Findings(scores, mistakes.worst, assumption_of(model, rows, y), novel_rows(model, rows, y, _place))


def _place(row: int) -> str:
    return f"row {row:,} (from 0)"
