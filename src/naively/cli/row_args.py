"""Read a row's cells from the command line, as `COLUMN=VALUE`."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Annotated

import typer

from naively.cli.messages import say
from naively.data.keys import key_of, listed
from naively.data.rows import Rows
from naively.data.schema import IGNORE
from naively.errors import CellError, DataError, SettingError, quoted
from naively.generative.joint import CLASS, by_position, position, row_of
from naively.io.row import refuse_mail_filter, written_row
from naively.model.model import Model
from naively.model.monitor import did_you_mean
from naively.tables.axes import CategoryAxis

RowArguments = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="COLUMN=VALUE",
        help="What is known. COLUMN= is a known blank. A model of one text takes the text alone.",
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


@contextmanager
def given_row(model: Model, named: dict[str, str]) -> Iterator[Rows]:
    """The row of some `given_cells`, with a note of each that the model cannot use."""
    cells = by_position(model, named)
    for column, value in cells.items():
        known = model.categories(column)
        if column == CLASS:
            say("The class is what is being answered, so its value is passed over.")
        elif model.schema.spec(column).family == IGNORE:
            say(f"The model ignores {quoted(model.schema.name(column))}.")
        elif known and CategoryAxis(column, known).slot_of_key(key_of(value)) > len(known):
            hint = did_you_mean(value, known) or f". Its values are {listed(known)}."
            say(f"The model never saw {quoted(value)} in {quoted(model.schema.name(column))}{hint}")
    try:
        yield row_of(model, {position(model, name): value for name, value in named.items()})
    except CellError as error:
        raise DataError(f"{error.problem}\n{error.remedy}") from None


def _is_column(model: Model, name: str) -> bool:
    try:
        position(model, name)
    except DataError:
        return False
    return True
