"""Files of rows that await labels: suggest some of them, and learn the answers one at a time."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import polars as pl

from naively.data.keys import folded
from naively.data.rows import Rows
from naively.errors import DataError, SettingError, printable
from naively.explain.answer_table import beside
from naively.io.dataset import open_for, repeatable, restating, rows_of
from naively.io.documents import bare_documents
from naively.io.feedback import SILENT, Feedback
from naively.io.names import GUESS_COLUMNS
from naively.io.options import Layout, ReadOptions
from naively.io.source import open_data
from naively.io.writers import writing
from naively.labelling.suggest import Shortlist, Suggestion, cells_of, identity
from naively.model.dataset import Examples
from naively.model.model import Model
from naively.model.persistence import changing, load_model
from naively.model.trainer import Trainer

ROUND = 10
"""After so many questions the rows are ranked again, by a model that has learned the answers."""


def suggest_files(
    model: Model,
    paths: list[Path],
    reading: ReadOptions,
    n: int,
    skip: Sequence[Path] = (),
    feedback: Feedback = SILENT,
) -> pl.DataFrame:
    """The rows as written, the guess, and an empty column of labels. None is a copy of a row in `skip`."""
    found = _suggestions(model, paths, reading, n, _identities(model, skip, reading), feedback)
    if not found:
        raise DataError("No row is left to label: each has a label, is empty or is skipped. Name other data.")
    pairs = [(model.counts.keys[each.guess], round(float(each.confidence), 3)) for each in found]
    guesses = pl.DataFrame(pairs, GUESS_COLUMNS, orient="row")
    return _to_learn(model, pl.concat([each.source for each in found]), guesses, [None] * len(found))


class LabellingSession:
    """Each answer goes at once into the model file and into `answers`, whose rows are never asked again."""

    def __init__(
        self, model_file: Path, paths: list[Path], reading: ReadOptions, answers: Path, feedback: Feedback
    ) -> None:
        self._model_file, self._paths, self._reading, self._answers = model_file, paths, reading, answers
        self.model, self._feedback = load_model(model_file), feedback
        self.model.check_unsealed()
        if any(str(path) == "-" for path in paths) or answers.suffix.lower() != ".csv":
            raise SettingError(
                "Labelling reads and writes files by name. Name the data, and a .csv file with -o."
            )
        self._frames, self._asked = list[pl.DataFrame](), set[Hashable]()
        if answers.exists() and answers.stat().st_size:
            self._asked = _identities(self.model, [answers], ReadOptions())
            with open(answers, "rb") as file:
                self._frames = [pl.read_csv(file, infer_schema=False, separator=separator_of(self.model))]
            if _target(self.model) not in self._frames[0].columns:
                raise DataError(
                    f"{printable(str(answers))} holds no earlier answers. Name another file with -o."
                )
        self._given: list[Examples] = []

    @property
    def answered(self) -> int:
        """In this session."""
        return len(self._given)

    def questions(self) -> Iterator[Suggestion[pl.DataFrame]]:
        """Until no row is left."""
        while found := _suggestions(
            self.model, self._paths, self._reading, ROUND, self._asked, self._feedback
        ):
            self._feedback = self._feedback._replace(note=SILENT.note)
            self._asked |= {identity(self.model.schema, each.cells) for each in found}
            yield from found

    def row(self, question: Suggestion[pl.DataFrame]) -> dict[str, object]:
        """The cells that the model reads, by name."""
        return {self.model.schema.name(column): value for column, value in question.cells.items()}

    def answer(self, question: Suggestion[pl.DataFrame], label: str) -> None:
        examples = Examples([self.row(question)], [label])
        examples.labels_are_text = True
        frames = [*self._frames, _to_learn(self.model, question.source, pl.DataFrame(), [label])]
        with changing(self._model_file) as model:
            Trainer(examples).learn(model)
            self._write(frames)
        self.model, self._frames, self._given = model, frames, [*self._given, examples]

    def undo(self) -> None:
        """Take back this session's last answer."""
        with changing(self._model_file) as model:
            Trainer(self._given[-1]).forget(model)
            self._write([*self._frames[:-1], self._frames[-1].clear()])
        self.model, self._frames, self._given = model, self._frames[:-1], self._given[:-1]

    def _write(self, frames: list[pl.DataFrame]) -> None:
        with writing(self._answers, separator=separator_of(self.model)) as write:
            write(pl.concat(frames, how="diagonal_relaxed"))


def separator_of(model: Model) -> str:
    """Between commas, a European 2.500 would be read as two and a half."""
    return ";" if Layout.of(model.metadata.layout).decimal == "," else ","


def _suggestions(
    model: Model, paths: list[Path], reading: ReadOptions, n: int, skipped: set[Hashable], feedback: Feedback
) -> list[Suggestion[pl.DataFrame]]:
    shortlist = Shortlist[pl.DataFrame](model, n, skipped)

    def take(rows: Rows, written: pl.DataFrame) -> None:
        # A slice would keep its whole batch alive.
        shortlist.add(rows, lambda row: pl.DataFrame([written.row(row)], written.schema, orient="row"))

    _read(model, paths, reading, take, feedback, only_blank=True)
    return shortlist.best()


def _identities(model: Model, paths: Sequence[Path], reading: ReadOptions) -> set[Hashable]:
    found: set[Hashable] = set()

    def take(rows: Rows, _: pl.DataFrame) -> None:
        found.update(identity(model.schema, cells) for cells in cells_of(rows, np.arange(len(rows))))

    for path in paths:
        _read(model, [path], reading, take)
    return found


def _read(
    model: Model,
    paths: list[Path],
    reading: ReadOptions,
    take: Callable[[Rows, pl.DataFrame], None],
    feedback: Feedback = SILENT,
    only_blank: bool = False,
) -> None:
    """Hand each batch to `take`: its rows, and all their columns but the class as they were written."""
    text = [model.schema.name(column) for column in model.schema.used[:1]]
    with ExitStack() as stack:
        if documents := bare_documents(model, paths, reading, text, None, feedback):
            for rows, written in documents:
                take(rows, written)
            return
        paths = [stack.enter_context(repeatable(path)) for path in paths]
        with open_data(paths[0], reading) as whole:
            if whole.sparse:
                raise DataError("A sparse file has no rows that a person could label. Give a table.")
            names = [name for name in whole.names if folded(name) != folded(_target(model))]
            labelled = len(names) < len(whole.names)
            if not whole.layout.header:
                names, labelled = list(model.schema.names), len(whole.names) > len(model.schema)
        files = stack.enter_context(
            open_for(model, paths, reading, labelled=labelled, keep=names, feedback=feedback)
        )
        with feedback.progress("Scoring", files.source.size) as advance:
            for batch in files.source.batches(advance):
                if only_blank and batch.labels is not None:
                    batch = batch.filter(batch.labels.is_null())
                with restating(batch):
                    take(rows_of(model, batch), batch.kept)


def _target(model: Model) -> str:
    return model.target or "label"


def _to_learn(model: Model, rows: pl.DataFrame, more: pl.DataFrame, labels: list[str | None]) -> pl.DataFrame:
    """With the columns that `learn` asks for: the class, and a weight if the model was trained with them."""
    weight = model.metadata.weight_column
    if weight and folded(weight) not in map(folded, rows.columns):
        rows = rows.with_columns(pl.Series(weight, [1] * len(rows)))
    last = pl.Series(_target(model), labels, pl.String)
    return pl.DataFrame([*rows, *beside(more, [*rows, last]).get_columns()[: more.width], last])
