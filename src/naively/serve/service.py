"""What the server holds: one model, which turns a question into JSON."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np

from naively.caching import cached_property
from naively.data.cells import ListCells
from naively.data.frames import Data
from naively.data.labels import label_array
from naively.data.rows import Row, Rows
from naively.errors import CellError, DataError, quoted
from naively.explain.reasons import Reasoner
from naively.io.row import refuse_mail_filter, written_row
from naively.model.answers import UNSURE, Answers, cost_matrix
from naively.model.model import Model
from naively.model.novelty import novelty_of
from naively.report.working import Worker
from naively.serve.protocol import MOST_CELLS, Json, Question, check_rows, list_of, object_of, openapi

FEW_ROWS = 4
"""So few rows are answered sooner one by one than as a table."""
LISTED_COLUMNS, LISTED_VALUES, MOST_NOTES = 2000, 100, 10
_TYPES = {
    "number": ["number", "string"],
    "flag": ["boolean", "number", "string"],
    "text": ["string", "array"],
}


class Service(ABC):
    """It never changes, so a request is answered by one model from its first row to its last."""

    @abstractmethod
    def answer(self, question: Question) -> Json:
        """The body of the response, or a `NaivelyError`."""

    @abstractmethod
    def openapi(self) -> Json: ...

    @abstractmethod
    def page(self) -> str: ...

    @abstractmethod
    def explain(self, question: Question) -> Json:
        """What the page's form shows for the question's one row."""

    def is_quick(self, question: Question) -> bool:
        """Whether answering takes less time than handing the work to a thread is worth."""
        return len(question.rows) <= FEW_ROWS


class ModelService(Service):
    """
    >>> from naively import NaiveBayes
    >>> model = NaiveBayes("plain").fit(["cheap cheap pills", "see you soon"], ["spam", "ham"])
    >>> ModelService(model._fitted).answer(Question(rows=["cheap"]))["answers"][0]["prediction"]
    'spam'
    """

    def __init__(self, model: Model) -> None:
        refuse_mail_filter(model)
        self._model, self._predictor, self._reasoner = model, model.predictor, Reasoner(model)
        self._labels = label_array(model.classes.labels).tolist()
        self._names = [*map(str, self._labels)]

    def warm_up(self) -> None:
        model, used = self._model, self._model.schema.used[:LISTED_COLUMNS].tolist()
        cells = {"number": 1, "flag": True, "date": "2000-01-01", "text": "a few words to warm up on"}
        row = {model.schema.name(j): cells.get(model.schema.spec(j).kind, "a") for j in used}
        many = min(2 * FEW_ROWS, _most_rows(model))
        self.answer(Question(rows=[row]))
        self.answer(Question(rows=[row] * many, reasons=1, min_confidence=0, novelty=bool(model.calibration)))

    def answer(self, question: Question) -> Json:
        if question.threshold is not None:
            raise DataError('"threshold" is for a model of tags.\nFor classes, send "costs".')
        notes: dict[str, None] = {}
        answers = self._answers(read_rows(self._model, question.rows, notes.setdefault), question)
        labels, names, found = self._labels, self._names, []
        decided = zip(answers.decided.tolist(), answers.chosen.tolist(), strict=True)
        for (label, chosen), chances in zip(decided, answers.probabilities.tolist(), strict=True):
            found.append(
                {
                    "prediction": None if label == UNSURE else labels[label],
                    "confidence": chances[chosen],
                    "probabilities": dict(zip(names, chances, strict=True)),
                }
            )
        if question.top:
            for answer, best in zip(found, answers.top(question.top).tolist(), strict=True):
                answer["top"] = [labels[place] for place in best]
                answer["probabilities"] = {names[c]: answer["probabilities"][names[c]] for c in best}
        if answers.novelty is not None:
            for answer, novelty, strange in zip(
                found, answers.novelty.tolist(), answers.strange, strict=True
            ):
                answer |= {"novelty": novelty, "strange": strange}
        if question.reasons:
            for answer, *reasons in zip(found, *answers.reasons, strict=True):
                answer["reasons"] = [*filter(None, reasons)]
        return {"answers": found} | ({"notes": [*notes][:MOST_NOTES]} if notes else {})

    def _answers(self, rows: list[Row], question: Question) -> Answers:
        predictor, classes, most = self._predictor, self._predictor.classes, question.reasons
        costs = cost_matrix(question.costs, classes.keys)
        if not rows:
            return predictor.no_answers(most)
        if len(rows) <= FEW_ROWS and not question.model_fields_set - {"rows", "top"}:
            found = np.array(_each(predictor.scorer.probabilities_of_one, rows))
            chosen = (probabilities := classes.widened(found)).argmax(1)
            return Answers(classes, probabilities, chosen, chosen)
        explain = (lambda table, chosen: self._reasoner.top(table, chosen, most)) if most else None
        answers = predictor.answer(table := as_table(rows), costs, question.min_confidence, explain)
        if question.novelty or question.max_novelty is not None:
            return novelty_of(self._model).screened(table, answers, question.max_novelty)
        return answers

    def openapi(self) -> Json:
        answer = object_of(
            prediction={"enum": [*self._labels, None], "description": "Null where the model is unsure."},
            confidence={"type": "number"},
            probabilities=object_of(**{name: {"type": "number"} for name in self._names}),
            top=list_of({"enum": self._labels}),
            reasons=list_of({"type": "string"}),
            novelty={"type": "number"},
            strange=list_of({"type": "string"}),
        )
        return openapi(f"Predicting {self._model.target or 'a class'}", row_schema(self._model), answer)

    def page(self) -> str:
        return self._page

    def explain(self, question: Question) -> Json:
        return self._worker.answer(only_row(self._model, question))

    @cached_property
    def _worker(self) -> Worker:
        return Worker(self._model)

    @cached_property
    def _page(self) -> str:
        from naively.report.page import page

        return page(self._model, served=True)


def read_rows(model: Model, given: list[Any], note: Callable[[str], object]) -> list[Row]:
    """Each row by itself, so that its answer does not depend on the names that the others use."""
    schema, marks_numbers = model.schema, bool((model.metadata.layout or {}).get("missing"))
    check_rows(len(given), _most_rows(model))
    only = schema.used[0] if len(schema.used) == 1 and schema.spec(schema.used[0]).kind == "text" else None

    def read(row: Any) -> Row:
        if isinstance(row, str) and only is not None:
            return Row({schema.name(only): row}, schema)
        if not isinstance(row, dict):
            raise DataError(f"{quoted(row)} is not a row.\nSend an object with a value for each column.")
        written = row if marks_numbers else {name: cell for name, cell in row.items() if type(cell) is str}
        return Row(row | written_row(model, written, note), schema)

    return _each(read, given)


def only_row(model: Model, question: Question) -> Rows:
    if len(question.rows) != 1:
        raise DataError("This route explains one row, for the page's form. Send more to /predict.")
    return as_table(read_rows(model, question.rows, lambda note: None))


def as_table(rows: list[Row]) -> Rows:
    schema = rows[0].schema
    return Rows(Data(len(rows), len(schema), lambda j: ListCells([row.values[j] for row in rows])), schema)


def row_schema(model: Model) -> Json:
    """The JSON schema of a row. Any cell may be null or left out, and a category may be a new one."""
    schema, columns = model.schema, {}
    for column in schema.used[:LISTED_COLUMNS].tolist():
        kind = schema.spec(column).kind
        types = _TYPES.get(kind, ["string"] if kind == "date" else ["string", "number", "boolean"])
        cell: Json = {"type": [*types, "null"], "description": f"A {kind}."}
        if values := model.categories(column)[:LISTED_VALUES]:
            cell["examples"] = values
        columns[schema.name(column)] = cell
    row = object_of(**columns)
    return {"anyOf": [{"type": "string"}, row]} if len(columns) == 1 and kind == "text" else row


def _most_rows(model: Model) -> int:
    return max(1, MOST_CELLS // max(len(model.schema), len(model.classes)))


def _each(work: Callable[[Any], Any], rows: list[Any]) -> list[Any]:
    """With the row's number in any complaint."""
    done = []
    try:
        for row in rows:
            done.append(work(row))
    except CellError as error:
        raise CellError(error.problem, error.remedy, len(done)) from None
    except DataError as error:
        problem, _, remedy = str(error).partition("\n")
        raise CellError(problem, remedy, len(done)) from None
    return done
