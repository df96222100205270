"""Which classes are taken for which."""

from typing import NamedTuple

import numpy as np

from naively.arrays import Floats, Ints

MOST_PAIRS = 1 << 20
"""Kinds of mistake that are counted. Every kind fits with up to 1,024 classes; beyond, rare ones are dropped."""


class Mistake(NamedTuple):
    true: int
    answer: int
    rows: float


class Confusion:
    """`actual`, `answered` and `right` count rows by class, and are always exact."""

    def __init__(self, classes: int) -> None:
        self.classes = classes
        self.actual, self.answered, self.right = np.zeros((3, classes))
        self.is_exact = True
        self._pairs: Ints = np.zeros(0, np.int64)
        self._rows: Floats = np.zeros(0)
        self._waiting: list[tuple[Ints, Floats]] = []
        self._rows_waiting = 0

    def add(self, truth: Ints, answers: Ints, weights: Floats) -> None:
        wrong = truth != answers
        self.actual += np.bincount(truth, weights, self.classes)
        self.answered += np.bincount(answers, weights, self.classes)
        self.right += np.bincount(truth, weights * ~wrong, self.classes)
        self._waiting.append((truth[wrong].astype(np.int64) * self.classes + answers[wrong], weights[wrong]))
        self._rows_waiting += len(truth)
        if self._rows_waiting > MOST_PAIRS // 4:
            self._settle()

    def matrix(self, classes: Ints | None = None) -> Floats:
        """Rows by true class and answer, among the classes given or among all."""
        self._settle()
        classes = np.arange(self.classes) if classes is None else classes
        places = np.full(self.classes, -1)
        places[classes] = np.arange(len(classes))
        true, answer = places[self._pairs // self.classes], places[self._pairs % self.classes]
        among = (true >= 0) & (answer >= 0)
        matrix: Floats = np.diag(self.right[classes])
        matrix[true[among], answer[among]] = self._rows[among]
        return matrix

    def commonest(self, count: int) -> list[Mistake]:
        self._settle()
        top = np.argsort(-self._rows, kind="stable")[:count]
        return [Mistake(*divmod(int(self._pairs[i]), self.classes), float(self._rows[i])) for i in top]

    def _settle(self) -> None:
        codes, weights = map(np.concatenate, zip((self._pairs, self._rows), *self._waiting, strict=True))
        pairs, places = np.unique(codes, return_inverse=True)
        rows = np.bincount(places, weights).astype(np.float64)
        if len(pairs) > MOST_PAIRS:
            kept = np.sort(np.argsort(-rows, kind="stable")[: MOST_PAIRS // 2])
            pairs, rows, self.is_exact = pairs[kept], rows[kept], False
        self._pairs, self._rows, self._waiting, self._rows_waiting = pairs, rows, [], 0
