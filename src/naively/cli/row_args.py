"""Read a row's cells from the command line, as `COLUMN=VALUE`."""

from collections.abc import Container, Sequence
from typing import Annotated

import typer

from naively.cli.layout import layout_of, refuse_mail_filter
from naively.cli.messages import say
from naively.data.keys import is_numeral
from naively.errors import DataError, SettingError, quoted
from naively.generative.joint import CLASS, position
from naively.io.blanks import NOT_A_NUMBER, marked_numbers, markers_unknown_to
from naively.io.options import Layout, per_cent_note
from naively.model.model import Model
from naively.stats.categories import Categories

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
    layout = layout_of(model) or Layout()
    return {name: _as_in_a_file(model, layout, name, cell) for name, cell in cells.items()}


def _as_in_a_file(model: Model, layout: Layout, name: str, cell: str) -> str:
    """Blank for a marker of missing values, and a number in any notation as a plain one."""
    if (column := position(model, name)) == CLASS:
        return cell
    kind, counted = model.schema.spec(column).kind, model.counts.statistics.get(f"categorical {column}")
    markers: Container[str] | None = layout.missing
    if markers is None and kind in ("number", "date", "flag"):
        markers = [cell] if cell.lower() in NOT_A_NUMBER else []
    elif markers is None:
        markers = markers_unknown_to(counted.table()[0] if isinstance(counted, Categories) else ())
    if cell in markers:
        return ""
    if kind == "date" and cell:
        return _as_date(cell, model.schema.spec(column).date_format)
    if kind != "number" or not cell:
        return cell
    number = (
        float(cell) if is_numeral(cell) and layout.decimal != "," else _as_number(cell, name, layout.decimal)
    )
    if number is None:
        return cell
    if number in marked_numbers(layout.missing or ()):
        return ""
    if model.schema.name(column) in layout.per_cent and abs(number) > 1 and not cell.endswith("%"):
        say(per_cent_note(name, cell))
    return cell if is_numeral(cell) else repr(number)


def _as_number(cell: str, name: str, decimal: str | None) -> float | None:
    import polars as pl

    from naively.io.numbers import doubtful, parse_numbers

    cells = pl.Series([cell])
    if decimal == "," and "." in cell and len(doubtful(cells)):
        raise DataError(
            f"{quoted(cell)} in column {quoted(name)} could be a fraction or a number in the thousands, since "
            "the training file had decimal commas.\nWrite it with a decimal comma, or without the point."
        )
    number: float | None = parse_numbers(cells, decimal)[0]
    return number


def _as_date(cell: str, known: str | None) -> str:
    """In ISO form, if the training file's format reads it or only one format does."""
    import polars as pl

    from naively.io.dates import ISO, best_formats, parse_dates

    cells = pl.Series([cell])
    formats = best_formats(cells, known or ISO)
    return str(parse_dates(cells, formats[0])[0]) if len(formats) == 1 else cell


def _is_column(model: Model, name: str) -> bool:
    try:
        position(model, name)
    except DataError:
        return False
    return True
