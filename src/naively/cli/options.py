"""The arguments and flags that several commands share."""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from naively.errors import ModelError, SettingError, printable, quoted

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
LooseLabels = Annotated[
    bool,
    typer.Option(
        "--loose-labels",
        help="Match labels that differ from the model's only in case, spacing, quotes or closing punctuation.",
    ),
]

_END_BYTES = 1 << 16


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


def refuse_overwriting(output: Path | None, inputs: Iterable[Path | None], *, model: bool = False) -> None:
    """Raise if the output has no folder to go in, is an input under any name, or holds another kind of thing.

    `model` says that a model is to be written, and not results.
    """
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
    if output.is_file() and output.stat().st_size and (held := _other_kind(output, model)):
        raise SettingError(
            f"The output {name} {held}, and would be overwritten. Choose another name, or delete it first."
        )


def _other_kind(output: Path, model: bool) -> str | None:
    from naively.model.persistence import load_model

    if not _is_model(output):
        return "exists and is not a model" if model else None
    with suppress(ModelError):
        if load_model(output).metadata.mail:
            return "is a mail filter"
    return None if model else "is a model"


def _is_model(path: Path) -> bool:
    """A model is a zip that names its document at both ends, so one end will do if the other is damaged."""
    from naively.model.archive import DOCUMENT

    name = DOCUMENT.encode()
    with open(path, "rb") as file:
        start = file.read(30 + len(name))
        file.seek(max(0, path.stat().st_size - _END_BYTES))
        end = file.read()
    if start.startswith(b"PK\x03\x04") and name.startswith(start[30:]):
        return True
    return re.search(rb"(?s)PK\x01\x02.{42}" + re.escape(name) + rb"PK\x01\x02.{42}0\.npy", end) is not None
