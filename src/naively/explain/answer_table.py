"""The table of answers to files: kept columns, prediction, confidence, probabilities and reasons."""

from abc import ABC, abstractmethod
from collections.abc import Generator, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from naively.arrays import Floats
from naively.data.keys import folded
from naively.data.labels import label_array
from naively.data.rows import Rows
from naively.errors import quoted
from naively.io.dataset import open_for, restating, rows_of
from naively.io.documents import FILE, bare_documents
from naively.io.feedback import SILENT, Feedback
from naively.io.options import ReadOptions
from naively.model.answers import UNSURE
from naively.model.model import Model
from naively.model.monitor import InputMonitor
from naively.model.novelty import novelty_of

UNSURE_WORD = "unsure"
SCORES_AT_ONCE = 1 << 22


class BatchTable(ABC):
    """Answers files a batch at a time, and counts the `rows`. Each row takes `width` scores."""

    def __init__(self, model: Model, feedback: Feedback, width: int) -> None:
        self._model, self._feedback, self._width = model, feedback, width
        self._monitor = InputMonitor(model, feedback.note)
        self.rows = self.unsure = 0

    @abstractmethod
    def _columns(self, rows: Rows | None) -> list[pl.Series]:
        """The answers to some rows, or to none."""

    def frames(
        self,
        paths: list[Path],
        reading: ReadOptions,
        keep: list[str],
        allow_missing: bool = False,
        lines: bool | None = None,
    ) -> Generator[pl.DataFrame, None, None]:
        """At least one frame, so that files with no rows still give the columns."""
        model, feedback = self._model, self._feedback
        if all(map(Path.is_dir, paths)) and FILE not in map(folded, keep):
            keep = [FILE, *keep]
        if documents := bare_documents(model, paths, reading, keep, lines, feedback):
            for rows, kept in documents:
                yield from self._frames_of(rows, kept)
        else:
            with open_for(
                model, paths, reading, keep=keep, allow_missing=allow_missing, feedback=feedback
            ) as files:
                with feedback.progress("Predicting", files.source.size) as advance:
                    for batch in files.source.batches(advance):
                        with restating(batch):
                            yield from self._frames_of(rows_of(model, batch), batch.kept)
                if files.source.rows == 0:
                    keep = files.source.sample(1).kept.columns
        if not self.rows:
            empty = [pl.Series(name, [], pl.String) for name in keep]
            yield beside(empty, self._columns(None))
        self._monitor.report()

    def of_row(self, row: Rows, kept: Mapping[str, str]) -> pl.DataFrame:
        """The answer to one row that was given cell by cell."""
        self.rows += 1
        return beside([pl.Series(name, [cell]) for name, cell in kept.items()], self._columns(row))

    def _frames_of(self, rows: Rows, kept: pl.DataFrame) -> Iterator[pl.DataFrame]:
        size = max(1, SCORES_AT_ONCE // max(1, self._width))
        for start in range(0, len(rows), size):
            part = slice(start, start + size)
            columns = self._columns(rows if len(rows) <= size else rows.take(part))
            yield beside([column[part] for column in kept], columns)
        self._monitor.add(rows)
        self.rows += len(rows)


class AnswerTable(BatchTable):
    """Each row's class. It counts the rows that were `unsure`."""

    def __init__(
        self,
        model: Model,
        costs: Floats | None = None,
        min_confidence: float | None = None,
        reasons: int = 0,
        feedback: Feedback = SILENT,
        top: int = 0,
        max_novelty: float | None = None,
    ) -> None:
        super().__init__(model, feedback, len(model.classes))
        self._top, self._reasons, self._max_novelty = top, reasons, max_novelty
        self._novelty = None if max_novelty is None else novelty_of(model)
        may_be_unsure = min_confidence is not None or max_novelty is not None
        explain = None
        if reasons:
            from naively.explain.reasons import top_reasons

            explain = partial(top_reasons, model, n=reasons)
        self._answer = partial(
            model.predictor.answer, costs=costs, min_confidence=min_confidence, explain=explain
        )
        labels = label_array(model.classes.labels)
        self._names = [str(label) for label in labels.tolist()]
        unsure = None if UNSURE_WORD in self._names else UNSURE_WORD
        if may_be_unsure and unsure is None:
            feedback.note(
                f"The model has a class called {quoted(UNSURE_WORD)}, "
                "so where it is unsure the prediction is left empty."
            )
        typed = labels.dtype.kind in "iuf" and not may_be_unsure
        self._predictions = pl.Series(labels if typed else [*self._names, unsure])

    def _columns(self, rows: Rows | None) -> list[pl.Series]:
        answers = self._model.predictor.no_answers(self._reasons) if rows is None else self._answer(rows)
        if self._novelty and rows is not None:
            answers = self._novelty.screened(rows, answers, self._max_novelty)
        elif self._novelty:
            answers = replace(answers, novelty=np.zeros(0))
        self.unsure += int(np.count_nonzero(answers.decided == UNSURE))
        columns = answers.columns(
            self._predictions.gather(answers.decided % len(self._predictions)), self._names, self._top
        )
        return [pl.Series(name, c, pl.String if isinstance(c, list) else None) for name, c in columns.items()]


def beside(kept: Iterable[pl.Series], own: Iterable[pl.Series]) -> pl.DataFrame:
    """Kept columns, renamed where they must be, and then our own."""
    taken = {column.name for column in own}
    return pl.DataFrame([*(_apart(column, taken) for column in kept), *own])


def _apart(column: pl.Series, taken: set[str]) -> pl.Series:
    """A kept column under a name that no answer has."""
    name = column.name
    while name in taken:
        name = f"kept_{name}"
    taken.add(name)
    return column.alias(name)
