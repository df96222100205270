"""The errors and the warning that naively raises. Each message says what, where and what to do."""

import contextlib
import importlib
import os
import warnings
from types import ModuleType


class NaivelyError(ValueError):
    """Base of every error that bad data, a bad setting or a bad model file can cause."""


class DataError(NaivelyError):
    """The rows or labels cannot be used as they are."""


class CellError(DataError):
    """One cell cannot be used. `row` counts from 0, and a caller that knows better may restate it."""

    def __init__(self, problem: str, remedy: str, row: int) -> None:
        super().__init__(problem, remedy, row)
        self.problem, self.remedy, self.row = problem, remedy, row

    def __str__(self) -> str:
        return f"Row {self.row} (counted from 0): {self.problem}\n{self.remedy}"


class CellTypeError(CellError, TypeError):
    """A cell holds an object that is no plain value, such as a dict."""


class SettingError(NaivelyError):
    """A parameter or flag has a value that makes no sense."""


class ModelError(NaivelyError):
    """The model cannot do what was asked, or its file cannot be opened."""


class MissingExtraError(NaivelyError, ImportError):
    """An optional dependency is not installed."""


class NaivelyWarning(UserWarning):
    """The answer stands, but something about it deserves a look."""


def warn(message: str) -> None:
    """Warn at the first line outside this package, which is the one that the user can change."""
    import inspect

    level, frame, home = 1, inspect.currentframe(), (os.path.dirname(__file__), contextlib.__file__)
    while frame is not None and frame.f_code.co_filename.startswith(home):
        level, frame = level + 1, frame.f_back
    warnings.warn(message, NaivelyWarning, stacklevel=level)


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or name the command that installs it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise MissingExtraError(
            f'This needs the package "{module.partition(".")[0]}", which is not installed.\n'
            f'In the folder that you installed naively from, run: pip install ".[{extra}]"'
        ) from error


def quoted(value: object, limit: int = 60) -> str:
    """Show a user's value inside a message: in quotes, short, and with nothing that acts on a terminal."""
    text = str(value)
    text = text if len(text) <= limit else text[: limit - 1] + "…"
    return f'"{printable(text)}"'


def printable(text: str) -> str:
    """Spell out control characters, so that they are seen rather than obeyed."""
    if text.isprintable():
        return text
    return "".join(
        char if char.isprintable() or char in "\xa0\u200c\u200d\u3000" else ascii(char)[1:-1] for char in text
    )
