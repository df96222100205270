"""Messages and progress, which go to standard error, and JSON, which goes to standard output."""

import errno
import json
import os
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from naively.errors import NaivelyWarning, printable

PIPE_CLOSED = 141
SMALLEST_SIZE_WITH_PROGRESS = 16 << 20


def say(*messages: str) -> None:
    for message in messages:
        print("\n".join(map(printable, message.split("\n"))), file=sys.stderr)


def print_json(value: Any) -> None:
    """In ASCII, so that no character in the data can act on a terminal."""
    print(json.dumps(value, indent=2, allow_nan=False))


@contextmanager
def plain_warnings() -> Iterator[None]:
    """Show each warning once, as a line of text without its place in the code."""
    shown: set[str] = set()

    def show(message: Warning | str, *_: Any, **__: Any) -> None:
        if str(message) not in shown:
            shown.add(str(message))
            say(f"Warning: {message}")

    with warnings.catch_warnings():
        warnings.simplefilter("always", NaivelyWarning)
        warnings.showwarning = show
        yield


@contextmanager
def progress(doing: str, size: int | None) -> Iterator[Callable[[int], object] | None]:
    """On a terminal, and for a large input, a function that moves a bar to so many bytes."""
    if not sys.stderr.isatty() or size is None or size < SMALLEST_SIZE_WITH_PROGRESS:
        yield None
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(doing, total=size)
        yield lambda done: bar.update(task, completed=done)


def drop_output() -> None:
    """Python would otherwise complain when it flushes a broken standard output on the way out."""
    with suppress(OSError, ValueError):
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def pipe_closed() -> int:
    drop_output()
    return PIPE_CLOSED


def described(error: OSError) -> str:
    where = f"{printable(os.fsdecode(error.filename))}: " if isinstance(error.filename, str | bytes) else ""
    if error.errno == errno.EBADF and not where:
        return "standard output is closed, so the results have nowhere to go."
    remedy = {
        FileNotFoundError: "Check the name and the folder.",
        IsADirectoryError: "Name a file.",
        PermissionError: "Check its permissions, or choose another place.",
    }.get(type(error), "No file was changed.")
    return f"{where}{error.strerror or error}. {remedy}"
