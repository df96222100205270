"""Read a row's cells from the command line, as `COLUMN=VALUE`."""

from collections.abc import Sequence
from typing import Annotated

import typer

from naively.cli.messages import say
from naively.errors import DataError, SettingError, quoted
from naively.generative.joint import position
from naively.io.row import refuse_mail_filter, written_row
from naively.model.model import Model

Given = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="COLUMN=VALUE",
        help="What is known. Other columns are missing. A model of one text takes the text alone.",
        show_default=False,
    ),
]


def given_cells(model: Model, texts: Sequence[str] | None) -> dict[str, str]:
    """By column name. Names and values may both hold equals signs, so every cut is tried."""
    refuse_mail_filter(model)
    used, cells, loose = model.schema.used, {}, []
    only_text = len(used) == 1 and model.schema.spec(used[0]).kind == "text"
    for text in texts or ():
        cuts = [(text[:at], text[at + 1 :]) for at, char in enumerate(text[:500]) if char == "="]
        if known := [cut for cut in cuts if _is_column(model, cut[0])]:
            name, value = known[-1]
        elif only_text:
            loose.append(text)
            continue
        elif cuts:
            name, value = cuts[0]
        else:
            raise SettingError(
                f"{quoted(text)} is not of the form COLUMN=VALUE. Put quotes around a name or value with spaces."
            )
        if name in cells:
            raise SettingError(f"The column {quoted(name)} is given twice. Give it one value.")
        cells[name] = value.strip()
    if loose:
        name = model.schema.name(used[0])
        cells[name] = " ".join([*filter(None, [cells.get(name)]), *loose])
    return written_row(model, cells, say)


def _is_column(model: Model, name: str) -> bool:
    try:
        position(model, name)
    except DataError:
        return False
    return True
