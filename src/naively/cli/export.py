"""`naively export`."""

import sys
from enum import StrEnum
from typing import Annotated

import typer

from naively.cli.messages import say
from naively.cli.options import ModelFile, Output
from naively.data.keys import listed
from naively.errors import SettingError
from naively.io.overwriting import refuse_overwriting
from naively.io.writers import write_bytes
from naively.model.marginal import MarginalScorer
from naively.model.persistence import load_model


class Form(StrEnum):
    SQLITE = "sqlite"
    DUCKDB = "duckdb"
    POSTGRESQL = "postgresql"
    ONNX = "onnx"


To = Annotated[
    Form | None,
    typer.Option(
        "--to",
        "--dialect",
        case_sensitive=False,
        help="An SQL engine, or ONNX. By default ONNX if the output's name ends in .onnx, or else SQLite.",
    ),
]
TableName = Annotated[
    str | None, typer.Option("--table", metavar="NAME", help="The table or view that the SQL scores.")
]
SchemaName = Annotated[str | None, typer.Option("--schema", metavar="NAME", help="That table's schema.")]
Keep = Annotated[
    list[str] | None,
    typer.Option("--keep", metavar="COLUMN", help="A column of the table to return too. Repeatable."),
]
SkipBlanks = Annotated[
    bool,
    typer.Option(
        "--skip-blanks", help="In SQL, answer roughly, and not NULL, for a blank that training seldom had."
    ),
]


def command(
    model_file: ModelFile,
    to: To = None,
    table: TableName = None,
    schema: SchemaName = None,
    keep: Keep = None,
    output: Output = None,
    skip_blanks: SkipBlanks = False,
) -> None:
    """Write a model as one SQL query, or as an ONNX graph.

    Example: naively export golf.nb --to duckdb --table days --keep Outlook
    """
    from naively.export.onnx import to_onnx
    from naively.export.plan import Markers
    from naively.export.sql import to_sql

    refuse_overwriting(output, [model_file])
    model = load_model(model_file)
    markers = Markers.of(model.metadata.layout)
    output = None if str(output) == "-" else output
    to = to or (Form.ONNX if output and output.suffix.lower() == ".onnx" else Form.SQLITE)
    if to == Form.ONNX:
        if table or schema or keep or skip_blanks:
            raise SettingError(
                "--table, --schema, --keep and --skip-blanks are for SQL. Leave them out for ONNX."
            )
        if output is None and sys.stdout.isatty():
            raise SettingError("ONNX cannot be shown on a terminal. Name a file with -o.")
        content = to_onnx(model.scorer, model.classes.labels, markers=markers).SerializeToString()
    elif table is None:
        raise SettingError("Name the table to score with --table NAME, or ask for --to onnx.")
    else:
        scorer = model.scorer
        query = to_sql(scorer, table, to, keep or (), schema, model.classes.labels, markers, skip_blanks)
        if isinstance(scorer, MarginalScorer) and scorer.needed.any():
            names = listed(map(model.schema.name, scorer.imputer.columns[scorer.needed].tolist()))
            fate = "a rougher answer than `naively predict` gives" if skip_blanks else "NULL"
            remedy = "Score such rows with `naively predict` or ONNX" + ", or pass --skip-blanks" * (
                not skip_blanks
            )
            say(f"SQL cannot average over a blank, so a row with one in {names} gets {fate}.\n{remedy}.")
        content = f"{query}\n".encode()
    write_bytes(output, content)
    if output is not None:
        say(f"Wrote {output} ({to}, {len(content):,} bytes).")
