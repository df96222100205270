"""`naively predict`."""

import sys
from contextlib import closing
from typing import Annotated

import typer

from naively.cli.messages import say
from naively.cli.options import (
    TERMINAL,
    AllowMissing,
    Cost,
    DataFiles,
    Escape,
    Keep,
    ModelFile,
    Output,
    To,
    read_costs,
)
from naively.cli.read_flags import with_reading
from naively.explain.answer_table import UNSURE_WORD, AnswerTable
from naively.io.feedback import SILENT
from naively.io.options import ReadOptions
from naively.io.overwriting import refuse_overwriting
from naively.io.writers import writing
from naively.model.persistence import load_model
from naively.render.numbers import counted

Reasons = Annotated[
    int, typer.Option("--reasons", metavar="N", min=0, max=100, help="Add each row's N top reasons.")
]
MinConfidence = Annotated[
    float | None,
    typer.Option(
        "--min-confidence", metavar="P", min=0, max=1, help=f'Answer "{UNSURE_WORD}" below this probability.'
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
    # A progress bar would be drawn among the answers.
    feedback = SILENT._replace(note=say) if output is None and sys.stdout.isatty() else TERMINAL
    table = AnswerTable(model, read_costs(cost, model.classes.keys), min_confidence, reasons, feedback)
    if cost and min_confidence is not None:
        say(
            "With --cost, --min-confidence applies to the probability of the class that is chosen, "
            "so a costly class chosen at a low probability is unsure."
        )
    frames = table.frames(data, reading, keep or [], allow_missing, lines)
    with writing(output, to, escape) as write, closing(frames):
        for frame in frames:
            write(frame)
    if output is not None:
        unsure = f", {table.unsure:,} of them unsure," if min_confidence is not None else ""
        say(f"Wrote {counted(table.rows, 'answer')}{unsure} to {output}.")
