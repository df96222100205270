"""The arguments and flags that several commands share."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import typer

from naively.errors import SettingError, printable, quoted

DataFiles = Annotated[
    list[Path], typer.Argument(metavar="DATA", help="One or more data files, or - for standard input.")
]
ModelFile = Annotated[Path, typer.Argument(metavar="MODEL", help="A file that `naively train` wrote.")]
Output = Annotated[
    Path | None, typer.Option("-o", "--output", metavar="FILE", help="Write here, not to standard output.")
]
ModelOutput = Annotated[
    Path, typer.Option("-o", "--output", metavar="MODEL", help="The model file to write.")
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Target = Annotated[
    str | None,
    typer.Option(
        "--target",
        metavar="COLUMN",
        help="The column that holds the class: a name, or a position from 1. "
        "By default the model's, or else the last.",
    ),
]
Weight = Annotated[
    str | None,
    typer.Option("--weight", metavar="COLUMN", help="A column that says how often each row occurs."),
]
AllowMissing = Annotated[
    bool,
    typer.Option("--allow-missing-columns", help="Take the model's columns that the data lacks as empty."),
]


def assignments(flag: str, texts: Iterable[str] | None, example: str) -> dict[str, str]:
    """Read `NAME=VALUE` texts. The name may hold an equals sign, as the label `<=50K` does."""
    pairs = {}
    for text in texts or ():
        name, sign, value = text.rpartition("=")
        if not sign or not name:
            raise SettingError(f"{flag} {quoted(text)} is not of the form {example}.")
        pairs[name] = value
    return pairs


def numbers(flag: str, texts: Iterable[str] | None, example: str) -> dict[str, float]:
    """Read `NAME=NUMBER` texts."""
    pairs = {}
    for name, value in assignments(flag, texts, example).items():
        try:
            pairs[name] = float(value)
        except ValueError:
            raise SettingError(f"{flag}: {quoted(value)} is not a number. Use the form {example}.") from None
    return pairs


def refuse_overwriting(output: Path | None, inputs: Iterable[Path | None]) -> None:
    """Raise if the output is one of the inputs under any name, or has no folder to go in."""
    if output is None or str(output) == "-":
        return
    name = printable(str(output))
    if output.is_dir() or not output.resolve().parent.is_dir():
        fault = "is a folder" if output.is_dir() else "is in a folder that does not exist"
        raise SettingError(f"The output {name} {fault}. Name a file in an existing folder.")
    for path in filter(None, inputs):
        try:
            same = os.path.samestat(os.fstat(0) if str(path) == "-" else path.stat(), output.stat())
        except OSError:
            continue
        if same and output.is_file():
            raise SettingError(
                f"The output {name} is also an input, and would be overwritten. Choose another name."
            )
