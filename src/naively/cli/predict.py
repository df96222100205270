"""`naively predict`."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

import numpy as np
import polars as pl
import typer

from naively.arrays import Floats, Ints
from naively.cli.costs import Cost, read_costs
from naively.cli.data import open_for, restating, rows_of
from naively.cli.lines import FILE, file_batches, line_batches, reads_files, reads_lines
from naively.cli.messages import progress, say
from naively.cli.options import AllowMissing, DataFiles, ModelFile, Output, refuse_overwriting
from naively.cli.output import Escape, To, writing
from naively.cli.read_flags import with_reading
from naively.cli.unseen import Unseen
from naively.data.keys import folded
from naively.data.rows import Rows
from naively.errors import quoted
from naively.io.options import ReadOptions
from naively.model.answers import UNSURE as UNSURE_CODE
from naively.model.answers import decide
from naively.model.model import Model
from naively.model.persistence import load_model
from naively.render.numbers import counted

UNSURE = "unsure"
SCORES_AT_ONCE = 1 << 22

Keep = Annotated[
    list[str] | None,
    typer.Option("--keep", metavar="COLUMN", help="Copy this column to the output. Repeatable."),
]
Reasons = Annotated[
    int, typer.Option("--reasons", metavar="N", min=0, max=100, help="Add each row's N top reasons.")
]
MinConfidence = Annotated[
    float | None,
    typer.Option(
        "--min-confidence", metavar="P", min=0, max=1, help=f'Answer "{UNSURE}" below this probability.'
    ),
]
Lines = Annotated[
    bool | None,
    typer.Option(
        "--lines/--no-lines",
        help="For a text model: read one document a line, and answer each as it arrives. "
        "By default so for standard input and .txt files without a header; "
        "but a model trained on a folder takes each named file for one document.",
        show_default=False,
    ),
]


@with_reading
def command(
    model_file: ModelFile,
    data: DataFiles,
    output: Output = None,
    keep: Keep = None,
    reasons: Reasons = 0,
    min_confidence: MinConfidence = None,
    cost: Cost = None,
    allow_missing: AllowMissing = False,
    lines: Lines = None,
    to: To = None,
    escape: Escape = True,
    *,
    reading: ReadOptions,
) -> None:
    """Answer for each row: the prediction, its confidence, and the probability of each class.

    Example: naively predict churn.nb customers.csv --keep id --cost yes=5 --reasons 3 -o scores.csv
    """
    refuse_overwriting(output, [model_file, *data])
    model = load_model(model_file)
    answers = _Answers(model, read_costs(cost, model.counts.keys), min_confidence, reasons)
    if cost and min_confidence is not None:
        say(
            "With --cost, --min-confidence applies to the probability of the class that is chosen, "
            "so a costly class chosen at a low probability is unsure."
        )
    keep = keep or []
    if all(map(Path.is_dir, data)) and FILE not in map(folded, keep):
        keep = [FILE, *keep]
    with writing(output, to, escape) as write:
        whole = reads_files(model, data, reading, lines)
        if whole or reads_lines(model, data, reading, lines):
            for rows, kept in (file_batches if whole else line_batches)(model, data, reading, keep):
                for frame in answers.frames(rows, kept):
                    write(frame)
        else:
            with open_for(model, data, reading, keep=keep, allow_missing=allow_missing) as source:
                hidden = output is None and sys.stdout.isatty()
                with nullcontext() if hidden else progress("Predicting", source.size) as advance:
                    for batch in source.batches(advance):
                        with restating(batch):
                            for frame in answers.frames(rows_of(model, batch), batch.kept):
                                write(frame)
                if source.rows == 0:
                    keep = source.sample(1).kept.columns
        if not answers.rows:
            write(answers.heading(keep))
    answers.unseen.tell()
    if output is not None:
        unsure = f", {answers.unsure:,} of them unsure," if min_confidence is not None else ""
        say(f"Wrote {counted(answers.rows, 'answer')}{unsure} to {output}.")


class _Answers:
    """Turns rows into the output's frames, and keeps count."""

    def __init__(
        self, model: Model, costs: Floats | None, min_confidence: float | None, reasons: int
    ) -> None:
        self._model, self._min_confidence, self._reasons = model, min_confidence, reasons
        self._costs = costs
        self._names = [str(label) for label in model.scorer.labels.tolist()]
        typed = model.scorer.labels.dtype.kind in "iuf" and min_confidence is None
        if min_confidence is not None and UNSURE in self._names:
            say(
                f"The model has a class called {quoted(UNSURE)}, so where it is unsure the prediction is left empty."
            )
        unsure = None if UNSURE in self._names else UNSURE
        self._answers = pl.Series("prediction", model.scorer.labels if typed else [*self._names, unsure])
        self.unseen = Unseen(model)
        self.rows = self.unsure = 0

    def frames(self, rows: Rows, kept: pl.DataFrame) -> Iterator[pl.DataFrame]:
        size = max(1, SCORES_AT_ONCE // len(self._names))
        for start in range(0, len(rows), size):
            part = slice(start, start + size)
            columns = self._columns(rows if len(rows) <= size else rows.take(part))
            taken = {column.name for column in columns}
            yield pl.DataFrame([*(_apart(column[part], taken) for column in kept), *columns])
        self.unseen.add(rows)
        self.rows += len(rows)

    def heading(self, keep: list[str]) -> pl.DataFrame:
        """The usual columns, with no rows."""
        columns = self._named(
            np.zeros(0, np.intp), np.zeros(0), np.zeros((0, len(self._names))), [[]] * self._reasons
        )
        taken = {column.name for column in columns}
        return pl.DataFrame([*(_apart(pl.Series(name, [], pl.String), taken) for name in keep), *columns])

    def _columns(self, rows: Rows) -> list[pl.Series]:
        scorer = self._model.scorer
        if self._min_confidence is None:
            probabilities, informed = scorer.probabilities(rows), np.ones(len(rows), bool)
        else:
            probabilities, informed = scorer.probabilities_and_evidence(rows)
        chosen = decide(probabilities, informed, self._costs, None)
        decided = decide(probabilities, informed, self._costs, self._min_confidence)
        self.unsure += int(np.count_nonzero(decided == UNSURE_CODE))
        reasons: Iterable[Sequence[str | None]] = ()
        if self._reasons:
            from naively.explain.reasons import top_reasons

            reasons = top_reasons(self._model, rows, chosen, self._reasons)
        return self._named(decided, probabilities[np.arange(len(rows)), chosen], probabilities, reasons)

    def _named(
        self,
        decided: Ints,
        confidence: Floats,
        probabilities: Floats,
        reasons: Iterable[Sequence[str | None]],
    ) -> list[pl.Series]:
        return [
            self._answers.gather(decided % len(self._answers)),
            pl.Series("confidence", confidence),
            *(
                pl.Series(f"p_{name}", column)
                for name, column in zip(self._names, probabilities.T, strict=True)
            ),
            *(pl.Series(f"reason_{n}", column, pl.String) for n, column in enumerate(reasons, 1)),
        ]


def _apart(column: pl.Series, taken: set[str]) -> pl.Series:
    """A kept column under a name that no answer has."""
    name = column.name
    while name in taken:
        name = f"kept_{name}"
    taken.add(name)
    return column.alias(name)
