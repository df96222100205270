"""The flags that override the reader's guesses, declared once for every command that reads data."""

from typing import Annotated, Any

import typer

from naively.cli.options import bundling
from naively.io.options import SEPARATORS, ReadOptions


def _flag(kind: Any, names: str, metavar: str | None, text: str) -> Any:
    option = typer.Option(
        names,
        metavar=metavar,
        help=text,
        show_default=False,
        rich_help_panel="Reading (guessed unless given)",
    )
    return Annotated[kind, option]


_FLAGS = {
    "format": _flag(str | None, "--format", "NAME", "One of {formats}."),
    "separator": _flag(str | None, "--separator", "CHAR", f"A character, or one of {', '.join(SEPARATORS)}."),
    "quote": _flag(str | None, "--quote", "CHAR", "The character that wraps cells, or none."),
    "encoding": _flag(str | None, "--encoding", "NAME", "Such as utf-8, cp1251 or shift_jis."),
    "header": _flag(bool | None, "--header/--no-header", None, "Whether the first row names the columns."),
    "skip_rows": _flag(int | None, "--skip-rows", "N", "Lines to pass over before the table starts."),
    "decimal": _flag(str | None, "--decimal", "MARK", "point or comma; the other one groups thousands."),
    "missing": _flag(
        list[str] | None,
        "--missing",
        "TEXT",
        "A cell that means no value, in place of ?, NA and the like. Repeatable.",
    ),
    "date_format": _flag(str | None, "--date-format", "PATTERN", "Such as %d/%m/%Y."),
    "sheet": _flag(str | None, "--sheet", "SHEET", "A workbook's sheet, by name or by position from 1."),
    "skip_bad_rows": _flag(
        bool, "--skip-bad-rows", None, "Leave out rows that cannot be read, and count them."
    ),
}


def _options(given: dict[str, Any]) -> ReadOptions:
    given["missing"] = given["missing"] or None
    if given["format"] is not None:
        from naively.io.table import format_named

        # Bare documents open no table, so a wrong name would go unnoticed there.
        format_named(given["format"])
    return ReadOptions(**given)


with_reading = bundling(
    "reading", {name: (flag, getattr(ReadOptions, name)) for name, flag in _FLAGS.items()}, _options
)
