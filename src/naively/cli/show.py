"""`naively show`."""

from typing import Annotated

import typer

from naively.cli.messages import print_json
from naively.cli.options import Json, ModelFile
from naively.explain.summary import description, listing
from naively.model.persistence import load_model

Column = Annotated[
    list[str] | None,
    typer.Option("--column", metavar="COLUMN", help="Show only this column's table, whole. Repeatable."),
]


def command(model_file: ModelFile, column: Column = None, as_json: Json = False) -> None:
    """Show a model: its classes, what each column is taken for and is worth, and the tables.

    Example: naively show golf.nb --column Outlook
    """
    model = load_model(model_file)
    if as_json:
        print_json(description(model, column))
    else:
        print(listing(model, column))
