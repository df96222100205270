"""How the library tells its caller what it guessed about files, and how far it has come."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import NamedTuple, TypeAlias

Progress: TypeAlias = AbstractContextManager[Callable[[int], object] | None]
"""Yields a function to call with the number of bytes that are done, or None."""


class Feedback(NamedTuple):
    note: Callable[..., object]
    """Takes any number of sentences."""
    progress: Callable[[str, int | None], Progress]
    """Takes the name of a pass over the files, and their size."""


SILENT = Feedback(lambda *notes: None, lambda doing, size: nullcontext())
