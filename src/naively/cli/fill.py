"""`naively fill`."""

from pathlib import Path
from typing import Annotated

import typer

from naively.cli.messages import say
from naively.cli.options import TERMINAL, Escape, ModelFile, Output, To
from naively.cli.read_flags import with_reading
from naively.errors import quoted
from naively.generative.fill_file import fill_file
from naively.io.options import ReadOptions
from naively.io.overwriting import refuse_overwriting
from naively.model.persistence import load_model
from naively.render.numbers import counted

DataFile = Annotated[Path, typer.Argument(metavar="DATA", help="A table, or - for standard input.")]
Labels = Annotated[
    bool,
    typer.Option(
        "--labels/--no-labels",
        help="Use a row's label as evidence, if the data has labels. Never do so for rows that will test a model.",
    ),
]


@with_reading
def command(
    model_file: ModelFile,
    data: DataFile,
    output: Output = None,
    labels: Labels = False,
    to: To = None,
    escape: Escape = True,
    *,
    reading: ReadOptions,
) -> None:
    """Copy a table, with each missing cell filled in from the rest of its row.

    Example: naively fill patients.nb patients.csv -o complete.csv
    """
    refuse_overwriting(output, [model_file, data])
    filled = fill_file(load_model(model_file), data, output, reading, labels, to, escape, TERMINAL)
    where = ", ".join(f"{count:,} in {quoted(name)}" for name, count in filled.most_common(8))
    say(f"Filled in {counted(filled.total(), 'cell')}{': ' * bool(where)}{where}{', …' * (len(filled) > 8)}.")
