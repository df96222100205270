"""The `naively` command: find the command that was asked for, run it, and turn errors into messages.

A command is the function `command` in the module of its name. Only that module is imported.
"""

import gc
import importlib
import io
import os
import signal
import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any, NoReturn

from naively.cli.messages import described, drop_output, pipe_closed, plain_warnings, say
from naively.errors import NaivelyError, SettingError
from naively.version import __version__

if TYPE_CHECKING:
    import typer

COMMANDS = {
    "Train and use": ["train", "predict", "evaluate"],
    "Understand": ["show", "explain", "query", "sample", "fill", "check", "report"],
    "Keep learning": ["learn", "forget", "merge", "suggest", "label", "audit"],
    "Put to work": ["serve", "drift", "scorecard", "export", "mail"],
}
FAULT, WRONG_CALL, INTERRUPTED = 1, 2, 130


def main() -> NoReturn:
    # Importing and compiling make many objects and little garbage, and only a server runs for long.
    gc.set_threshold(100_000 if sys.argv[1:2] == ["serve"] else 1_000_000)
    with suppress(ValueError):
        signal.signal(signal.SIGTERM, lambda *_: sys.exit(128 + signal.SIGTERM))
        _interrupt_once()
    if sys.argv[1:2] != ["mail"]:
        _keep_freed_memory()
        _repair_streams()
    status = run(sys.argv[1:])
    gc.freeze()
    sys.exit(status)


def _interrupt_once() -> None:
    """Polars answers Ctrl-C itself, and Python then raises it again, in the middle of the cleaning up."""

    def interrupt(*_: object) -> None:
        if not isinstance(sys.exception(), KeyboardInterrupt):
            raise KeyboardInterrupt

    def report(unraisable: "sys.UnraisableHookArgs") -> None:
        if unraisable.exc_type is not KeyboardInterrupt:
            sys.__unraisablehook__(unraisable)

    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, interrupt)
        sys.unraisablehook = report


def _keep_freed_memory() -> None:
    """glibc would hand each batch's buffers back to the system, and pay to map them again for the next."""
    if sys.platform == "linux":
        import ctypes

        trim_threshold, mmap_threshold = -1, -3
        with suppress(AttributeError, OSError):
            mallopt = ctypes.CDLL(None).mallopt
            mallopt(trim_threshold, 128 << 20)
            mallopt(mmap_threshold, 32 << 20)


def run(arguments: Sequence[str]) -> int:
    """Run one command line, and return its exit status."""
    if arguments[:1] == ["mail"]:
        # Delivery rules rely on this command's own exit statuses, and on its starting fast.
        return int(importlib.import_module("naively.cli.mail").main(list(arguments[1:])))
    for stream in sys.stdout, sys.stderr:
        with suppress(AttributeError):
            stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        with plain_warnings():
            try:
                build_app(arguments[0] if arguments else None)(list(arguments), prog_name="naively")
            finally:
                sys.stdout.flush()
    except SystemExit as end:
        return int(end.code or 0)
    except KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:
        return pipe_closed()
    except NaivelyError as error:
        say(f"Error: {error}")
        return WRONG_CALL if isinstance(error, SettingError) else FAULT
    except OSError as error:
        say(f"Error: {described(error)}")
        try:
            sys.stdout.flush()
        except OSError:
            drop_output()
        return FAULT
    except MemoryError:
        say(
            "Error: there is not enough memory. Ignore columns with very many values (--family COLUMN=ignore)."
        )
        return FAULT
    return 0


def _repair_streams() -> None:
    """Python sets a closed stream to None, and `print` to an unbuffered one overlooks a short write."""
    if sys.stdin is None:
        sys.stdin = open(os.devnull)  # noqa: SIM115
    if sys.stderr is None:
        sys.stderr = open(os.devnull, "w")  # noqa: SIM115
    if sys.stdout is None:
        # Opened only for reading, so that a command with nothing to print works and any other fails.
        sys.stdout = open(os.open(os.devnull, os.O_RDONLY), "w")  # noqa: SIM115
    elif type(getattr(sys.stdout, "buffer", None)) is io.FileIO:
        sys.stdout = open(sys.stdout.fileno(), "w", 1, sys.stdout.encoding, closefd=False)  # noqa: SIM115


def build_app(only: str | None = None) -> "typer.Typer":
    """The Typer application, with one command if `only` names one and otherwise with all."""
    import typer

    from naively.cli.help import Command, Group

    app = typer.Typer(
        cls=Group,
        help="Naive Bayes for tables and text.\n\nExample: naively train golf.csv -o golf.nb",
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode="rich",
        context_settings={"help_option_names": ["-h", "--help"]},
    )

    def show_version(wanted: bool) -> None:
        if wanted:
            print(f"naively {__version__}")
            raise typer.Exit

    option: Any = typer.Option(
        False, "--version", callback=show_version, is_eager=True, help="Show the version."
    )

    @app.callback()
    def _options(version: bool = option) -> None:
        pass

    panels = {name: panel for panel, names in COMMANDS.items() for name in names}
    for name in [only] if only in panels else panels:
        module = importlib.import_module(f"naively.cli.{name}")
        app.command(name, cls=Command, rich_help_panel=panels[str(name)])(module.command)
    return app
