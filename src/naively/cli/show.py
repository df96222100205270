"""`naively show`."""

from typing import Annotated

import typer

from naively.cli.messages import print_json
from naively.cli.options import Json, ModelFile
from naively.errors import SettingError
from naively.explain.description import description, listing
from naively.explain.tags import tag_description, tag_listing
from naively.model.persistence import load_model
from naively.model.tags import model_of_tag

Column = Annotated[
    list[str] | None,
    typer.Option("--column", metavar="COLUMN", help="Show only this column's table, whole. Repeatable."),
]
Tag = Annotated[str | None, typer.Option("--tag", metavar="TAG", help="Show this tag's own two classes.")]


def command(model_file: ModelFile, column: Column = None, as_json: Json = False, tag: Tag = None) -> None:
    """Show a model: its classes, what each column is taken for and is worth, and the tables.

    Example: naively show golf.nb --column Outlook
    """
    model = load_model(model_file, tags=True)
    if tag is not None:
        if not model.settings.multi_label:
            raise SettingError("--tag is for a model of tags (--multi-label). Leave it out.")
        model = model_of_tag(model, tag)
    if model.settings.multi_label:
        if column:
            raise SettingError("Each tag has its own table of a column. Name one with --tag.")
        if as_json:
            print_json(tag_description(model))
        else:
            print(tag_listing(model))
    elif as_json:
        print_json(description(model, column))
    else:
        print(listing(model, column))
