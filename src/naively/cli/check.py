"""`naively check`."""

from dataclasses import replace
from typing import Annotated

import typer

from naively.cli.messages import print_json
from naively.cli.options import (
    TERMINAL,
    DataFiles,
    Json,
    ModelFile,
    Target,
)
from naively.cli.read_flags import with_reading
from naively.explain.independence import MOST_ROWS, check_assumption
from naively.io.dataset import FileExamples, open_for, restating, rows_of
from naively.io.options import ReadOptions
from naively.model.persistence import load_model

Top = Annotated[int, typer.Option("--top", metavar="N", min=1, help="How many pairs and columns to list.")]


@with_reading
def command(
    model_file: ModelFile,
    data: DataFiles,
    target: Target = None,
    top: Top = 10,
    as_json: Json = False,
    *,
    reading: ReadOptions,
) -> None:
    """Check the naive assumption on labelled data: dependent columns, and numbers far from normal.

    Example: naively check golf.nb golf.csv
    """
    model = load_model(model_file)
    with open_for(model, data, reading, labelled=True, target=target, passes=2, feedback=TERMINAL) as files:
        batch, source = FileExamples(files.source.sample(MOST_ROWS)).batch, files.source
        with restating(batch):
            found = check_assumption(model, rows_of(model, batch), batch.labels, top)
        if source.rows and source.rows > MOST_ROWS:
            note = f"A random {MOST_ROWS:,} of the {source.rows:,} rows were checked."
            found = replace(found, notes=[*found.notes, note])
    if as_json:
        pairs, shapes = [pair._asdict() for pair in found.pairs], [shape._asdict() for shape in found.shapes]
        print_json({"rows": found.rows, "pairs": pairs, "shapes": shapes, "notes": found.notes})
    else:
        print(found)
