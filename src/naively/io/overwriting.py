"""Refuse an output path that would destroy an input, a model or other data."""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from naively.errors import ModelError, SettingError, printable
from naively.model.archive import DOCUMENT
from naively.model.persistence import load_model

_END_BYTES = 1 << 16


def refuse_overwriting(output: Path | None, inputs: Iterable[Path | None], *, model: bool = False) -> None:
    """Raise if the output has no folder to go in, is an input under any name, or holds another kind of thing.

    `model` says that a model is to be written, and not results.
    """
    if model and str(output) == "-":
        raise SettingError("A model cannot go to standard output. Name a file: -o model.nb.")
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
    if not _is_model(output):
        return "exists and is not a model" if model else None
    with suppress(ModelError):
        if load_model(output, tags=True).metadata.mail:
            return "is a mail filter"
    return None if model else "is a model"


def _is_model(path: Path) -> bool:
    """A model is a zip that names its document at both ends, so one end will do if the other is damaged."""
    name = DOCUMENT.encode()
    with open(path, "rb") as file:
        start = file.read(30 + len(name))
        file.seek(max(0, path.stat().st_size - _END_BYTES))
        end = file.read()
    if start.startswith(b"PK\x03\x04") and name.startswith(start[30:]):
        return True
    return re.search(rb"(?s)PK\x01\x02.{42}" + re.escape(name) + rb"PK\x01\x02.{42}0\.npy", end) is not None
