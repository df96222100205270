"""One row of written values, as a form or a command line gives it, read like a row of the training file."""

from collections.abc import Callable, Mapping
from typing import TypeVar

from naively.data.cell_parser import MARKERS, MISSING_MARKS, marked_numbers, parse_number
from naively.errors import ModelError, warn
from naively.io.options import Layout, per_cent_note
from naively.model.model import Model
from naively.stats.categories import Categories

Cell = TypeVar("Cell")


def written_row(
    model: Model, cells: Mapping[str, Cell], note: Callable[[str], object] = warn
) -> dict[str, Cell | str]:
    """`cells`, blank where the training file would have had a missing value. The model parses the rest.

    `note` is told of a number that seems to lack its column's per cent sign.
    """
    layout, row = Layout.of(model.metadata.layout), dict[str, Cell | str](cells)
    for name, cell in cells.items():
        if (column := model.schema.find(name)) is None:
            continue
        text, kind = str(cell).strip(), model.schema.spec(column).kind
        number = parse_number(text, layout.decimal) if kind == "number" else None
        if _is_marker(model, column, text, layout) or number in marked_numbers(layout.missing or ()):
            row[name] = ""
        elif model.schema.name(column) in layout.per_cent and abs(number or 0) > 1 and not text.endswith("%"):
            note(per_cent_note(name, text))
    return row


def _is_marker(model: Model, column: int, text: str, layout: Layout) -> bool:
    if layout.missing is not None:
        return text in layout.missing
    if model.schema.spec(column).kind in ("number", "date", "flag"):
        return text.lower() in MISSING_MARKS
    counted = model.counts.statistics.get(f"categorical {column}")
    return text in MARKERS and not (isinstance(counted, Categories) and text in counted.table()[0])


def refuse_mail_filter(model: Model) -> None:
    if model.metadata.mail:
        raise ModelError(
            "This model is a mail filter, which reads messages and not tables.\n"
            "Use `naively mail check MODEL MESSAGE`."
        )
