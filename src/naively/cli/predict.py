"""`naively predict`."""

import os
import sys
from collections.abc import Generator
from contextlib import closing
from pathlib import Path
from typing import Annotated

import polars as pl
import typer

from naively.cli.messages import say
from naively.cli.options import (
    TERMINAL,
    AllowMissing,
    Cost,
    Escape,
    Keep,
    ModelFile,
    Output,
    Threshold,
    To,
    read_costs,
    read_priors,
    read_thresholds,
    refuse_unfit,
)
from naively.cli.read_flags import with_reading
from naively.errors import SettingError, quoted
from naively.explain.answer_table import UNSURE_WORD, AnswerTable, BatchTable
from naively.io.feedback import SILENT
from naively.io.names import match_names, spelt_out
from naively.io.options import ReadOptions
from naively.io.overwriting import refuse_overwriting
from naively.io.writers import writing
from naively.model.model import Model
from naively.model.persistence import load_model
from naively.render.numbers import counted

Data = Annotated[
    list[str],
    typer.Argument(metavar="DATA", help="Data files, - for standard input, or one row as COLUMN=VALUE ..."),
]
Top = Annotated[
    int | None,
    typer.Option("--top", metavar="K", min=1, help="List each row's K likeliest classes, in place of all."),
]
Reasons = Annotated[
    int, typer.Option("--reasons", metavar="N", min=0, max=100, help="Add each row's N top reasons.")
]
MinConfidence = Annotated[
    float | None,
    typer.Option(
        "--min-confidence", metavar="P", min=0, max=1, help=f'Answer "{UNSURE_WORD}" below this probability.'
    ),
]
MaxNovelty = Annotated[
    float | None,
    typer.Option(
        "--max-novelty",
        metavar="P",
        min=0,
        max=1,
        help=f'Add each row\'s novelty. Above P, answer "{UNSURE_WORD}" and name the strange values. '
        "0.95 turns away about 5% of ordinary rows, and 1 none.",
    ),
]
Prior = Annotated[
    list[str] | None,
    typer.Option(
        "--prior",
        metavar="LABEL=P",
        help="Answer with these priors, not the model's; once a class; or uniform.",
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
    given: Data,
    output: Output = None,
    keep: Keep = None,
    reasons: Reasons = 0,
    min_confidence: MinConfidence = None,
    cost: Cost = None,
    allow_missing: AllowMissing = False,
    lines: Lines = None,
    to: To = None,
    escape: Escape = True,
    top: Top = None,
    prior: Prior = None,
    max_novelty: MaxNovelty = None,
    threshold: Threshold = None,
    *,
    reading: ReadOptions,
) -> None:
    """Answer for each row: the prediction, its confidence, and the probability of each class.

    Example: naively predict churn.nb customers.csv --keep id --cost yes=5 --reasons 3 -o scores.csv
    """
    cells = [text for text in given if "=" in text and not os.path.lexists(text)]
    data = [Path(text) for text in given if text not in cells]
    if cells and data:
        raise SettingError(
            f"{quoted(cells[0])} is no file, and {quoted(str(data[0]))} is not of the form COLUMN=VALUE.\n"
            "Give either files or one row's cells. Put quotes around a value with spaces."
        )
    refuse_overwriting(output, [model_file, *data])
    model = load_model(model_file, tags=True)
    refuse_unfit(
        model.settings.multi_label,
        threshold,
        cost=cost,
        min_confidence=min_confidence,
        prior=prior,
        max_novelty=max_novelty,
    )
    if prior:
        model.set_priors(priors=read_priors(prior), class_weight=None)
    # A progress bar would be drawn among the answers.
    feedback = SILENT._replace(note=say) if output is None and sys.stdout.isatty() else TERMINAL
    table: BatchTable
    if model.settings.multi_label:
        from naively.explain.tag_table import TagTable

        table = TagTable(model, read_thresholds(threshold), reasons, feedback, top or 0)
    else:
        table = AnswerTable(
            model,
            read_costs(cost, model.classes.keys),
            min_confidence,
            reasons,
            feedback,
            top or 0,
            max_novelty,
        )
    if cost and min_confidence is not None:
        say(
            "With --cost, --min-confidence applies to the probability of the class that is chosen, "
            "so a costly class chosen at a low probability is unsure."
        )
    keep = keep or []
    frames = (
        table.frames(data, reading, keep, allow_missing, lines)
        if data
        else _of_cells(model, table, cells, keep)
    )
    with writing(output, to, escape) as write, closing(frames):
        for frame in frames:
            write(frame)
    if output is not None:
        unsure = f", {table.unsure:,} of them unsure," if {min_confidence, max_novelty} != {None} else ""
        say(f"Wrote {counted(table.rows, 'answer')}{unsure} to {output}.")


def _of_cells(model: Model, table: BatchTable, texts: list[str], keep: list[str]) -> Generator[pl.DataFrame]:
    from naively.cli.row_args import given_cells, given_row

    cells = given_cells(model, texts)
    found = match_names(keep := spelt_out(keep, list(cells)), list(cells))
    if absent := [name for name in keep if name not in found]:
        raise SettingError(
            f"--keep names {quoted(absent[0])}, which is not among the cells given. Leave it out."
        )
    with given_row(model, cells) as row:
        yield table.of_row(row, {found[name]: cells[found[name]] for name in keep})
