"""`naively suggest`."""

from pathlib import Path
from typing import Annotated

import typer

from naively.cli.messages import say
from naively.cli.options import TERMINAL, DataFiles, Escape, ModelFile, Output, To
from naively.cli.read_flags import with_reading
from naively.errors import quoted
from naively.io.options import ReadOptions
from naively.io.overwriting import refuse_overwriting
from naively.io.writers import writing
from naively.labelling.pool import separator_of, suggest_files
from naively.model.persistence import load_model
from naively.render.numbers import counted

Count = Annotated[int, typer.Option("-n", "--rows", metavar="N", min=1, help="How many rows to suggest.")]
Skip = Annotated[
    list[Path] | None,
    typer.Option("--skip", metavar="FILE", help="Leave out copies of this file's rows. Repeatable."),
]


@with_reading
def command(
    model_file: ModelFile,
    data: DataFiles,
    rows: Count = 20,
    skip: Skip = None,
    output: Output = None,
    to: To = None,
    escape: Escape = True,
    *,
    reading: ReadOptions,
) -> None:
    """Write the unlabelled rows most worth labelling next, with the guess and an empty column to fill in.

    Example: naively suggest tickets.nb inbox.csv -n 50 -o next.csv
    """
    refuse_overwriting(output, [model_file, *data, *(skip or [])])
    model = load_model(model_file)
    with writing(output, to, escape, separator_of(model)) as write:
        write(found := suggest_files(model, data, reading, rows, skip or [], TERMINAL))
    if output is not None:
        say(
            f"Wrote {counted(len(found), 'row')}. Fill in {quoted(found.columns[-1])}, and then: "
            f"naively learn {model_file} {output}"
        )
