"""`naively sample`."""

from typing import Annotated

import typer

from naively.cli.messages import say
from naively.cli.options import Escape, ModelFile, Output, To
from naively.cli.row_args import RowArguments, given_cells
from naively.generative.joint import samples
from naively.io.overwriting import refuse_overwriting
from naively.io.writers import writing
from naively.model.persistence import load_model
from naively.render.numbers import counted

Count = Annotated[int, typer.Option("-n", "--rows", metavar="N", min=0, help="How many rows to draw.")]
Seed = Annotated[
    int | None, typer.Option("--seed", metavar="N", min=0, help="The same seed gives the same rows.")
]


def command(
    model_file: ModelFile,
    given: RowArguments = None,
    rows: Count = 10,
    seed: Seed = None,
    output: Output = None,
    to: To = None,
    escape: Escape = True,
) -> None:
    """Draw new rows from the plain counts, with any columns held at given values.

    Example: naively sample golf.nb "Play Golf=Yes" -n 100 --seed 1 -o days.csv
    """
    refuse_overwriting(output, [model_file])
    model = load_model(model_file)
    with writing(output, to, escape) as write:
        for frame in samples(model, rows, given_cells(model, given), seed):
            write(frame)
    if output is not None:
        say(f"Wrote {counted(rows, 'row')} to {output}.")
