"""`naively drift`."""

from pathlib import Path
from typing import Annotated

import typer

from naively.cli.messages import print_json, say
from naively.cli.options import TERMINAL, AllowMissing, DataFiles, Json, ModelFile
from naively.cli.predict import Lines
from naively.cli.read_flags import with_reading
from naively.io.options import ReadOptions
from naively.io.overwriting import refuse_overwriting
from naively.io.writers import write_bytes
from naively.model.persistence import load_model

DRIFTED = 3
Page = Annotated[
    Path | None,
    typer.Option("-o", "--output", metavar="FILE", help="Also write an HTML page with the plots."),
]
Fail = Annotated[
    bool,
    typer.Option("--fail-on-drift", help=f"Exit with status {DRIFTED} if columns or class shares drifted."),
]


@with_reading
def command(
    model_file: ModelFile,
    data: DataFiles,
    output: Page = None,
    as_json: Json = False,
    fail: Fail = False,
    allow_missing: AllowMissing = False,
    lines: Lines = None,
    *,
    reading: ReadOptions,
) -> None:
    """Say how new rows differ from those that the model learned. They need no labels.

    Example: naively drift churn.nb this-week.csv --fail-on-drift -o drift.html
    """
    # SciPy and Matplotlib are slow to import, and the list of commands imports this module.
    from naively.drift.monitor import drift_of_files

    refuse_overwriting(output, [model_file, *data])
    found = drift_of_files(load_model(model_file), data, reading, allow_missing, lines, TERMINAL)
    if output is not None:
        from naively.report.drift_page import page

        write_bytes(output, page(found).encode())
    if str(output) != "-":
        print_json(found.to_json()) if as_json else print(found)
        say(*[f"Wrote the plots to {output}."] * (output is not None))
    if fail and found.alarm:
        raise typer.Exit(DRIFTED)
