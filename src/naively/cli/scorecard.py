"""`naively scorecard`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from naively.cli.export import SchemaName, TableName
from naively.cli.messages import say
from naively.cli.options import TERMINAL, AllowMissing, Escape, Keep, ModelFile, Output
from naively.cli.read_flags import with_reading
from naively.errors import SettingError
from naively.io.names import spelt_out
from naively.io.options import ReadOptions
from naively.io.overwriting import refuse_overwriting
from naively.io.writers import OutputFormat, write_bytes, writing
from naively.model.persistence import load_model
from naively.scorecard.card import Scorecard

Form = StrEnum("Form", ["table", "csv", "jsonl", "parquet", "pmml", "sqlite", "duckdb", "postgresql"])
SQL = (Form.sqlite, Form.duckdb, Form.postgresql)
_SUFFIXES = {".pmml": Form.pmml, ".xml": Form.pmml, ".sql": Form.sqlite, ".txt": Form.table}

Data = Annotated[
    list[Path] | None,
    typer.Argument(metavar="DATA", help="Rows to score. Without any, the card itself is written."),
]
Points = Annotated[float, typer.Option("--points", metavar="N", help="The score at the odds of --odds.")]
Odds = Annotated[float, typer.Option("--odds", metavar="N", help="So many of the good class to one.")]
Pdo = Annotated[float, typer.Option("--pdo", metavar="N", help="The points that double the odds.")]
Good = Annotated[
    str | None,
    typer.Option("--good", metavar="CLASS", help="The class that scores high; by default the second."),
]
Reasons = Annotated[
    int, typer.Option("--reasons", metavar="N", min=0, max=100, help="Give each score N reason codes.")
]
To = Annotated[
    Form | None,
    typer.Option(
        "--to",
        metavar="FORM",
        case_sensitive=False,
        help=f"{', '.join(Form)}. By default the output file's name decides.",
    ),
]


@with_reading
def command(
    model_file: ModelFile,
    data: Data = None,
    points: Points = 600,
    odds: Odds = 50,
    pdo: Pdo = 20,
    good: Good = None,
    output: Output = None,
    to: To = None,
    reasons: Reasons = 4,
    keep: Keep = None,
    table: TableName = None,
    schema: SchemaName = None,
    allow_missing: AllowMissing = False,
    escape: Escape = True,
    *,
    reading: ReadOptions,
) -> None:
    """Turn a model of two classes, trained with --bins, into whole points. Print, export or score with them.

    Example: naively scorecard loans.nb applicants.csv --good repaid --keep id -o scores.csv
    """
    refuse_overwriting(output, [model_file, *(data or ())])
    output = None if str(output) == "-" else output
    to = to or _SUFFIXES.get(output.suffix.lower() if output else "")
    to = to or (Form.sqlite if table else None if data or output else Form.table)
    if data and to in (Form.pmml, *SQL):
        raise SettingError("SQL and PMML hold the card, and not rows' scores. Leave out the data.")
    if (to in SQL) != (table is not None) or (schema and not table):
        raise SettingError("SQL needs the table to score, as --table NAME, and no other form takes one.")
    if keep and not (data or table):
        raise SettingError(
            "--keep copies columns of the rows that are scored. Name a data file or a --table."
        )
    card = Scorecard(model := load_model(model_file), points, odds, pdo, good)
    if table is not None:
        kept = spelt_out(keep or [], model.schema.names)
        write_bytes(output, f"{card.to_sql(table, str(to), kept, schema, reasons)}\n".encode())
    elif to == Form.pmml:
        write_bytes(output, card.to_pmml(reasons).encode())
    elif to == Form.table and not data:
        write_bytes(output, f"{card}\n".encode()) if output else print(card)
    else:
        frames = card.of_files(data, reading, keep or [], reasons, allow_missing, TERMINAL) if data else None
        with writing(output, OutputFormat(to) if to else None, escape) as write:
            for frame in frames or [card.to_frame()]:
                write(frame)
    if output is not None:
        say(f"Wrote {output}.")
