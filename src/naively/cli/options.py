"""The arguments and flags that several commands share."""

import functools
import inspect
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Annotated, Any, TypeAlias

import typer

from naively.arrays import Floats
from naively.cli.messages import progress, say
from naively.data.keys import key_of
from naively.errors import SettingError, quoted
from naively.io.feedback import Feedback
from naively.io.writers import OutputFormat
from naively.model.answers import cost_matrix

TERMINAL = Feedback(say, progress)
Command: TypeAlias = Callable[..., None]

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
Keep = Annotated[
    list[str] | None,
    typer.Option("--keep", metavar="COLUMNS", help="Copy these columns to the output: id, id,name or '*'."),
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
NewLabels = Annotated[
    bool,
    typer.Option("--new-labels", help="Take labels for new classes even if they are spelt like the model's."),
]
Threshold = Annotated[
    list[str] | None,
    typer.Option(
        "--threshold", metavar="TAG=P", help="Give this tag above this probability. P alone is for every tag."
    ),
]
Cost = Annotated[
    list[str] | None,
    typer.Option(
        "--cost",
        metavar="LABEL=COST",
        help="What it costs to miss a row of this class, where other mistakes cost 1; "
        "or TRUE:ANSWER=COST for one kind of mistake. Repeatable.",
    ),
]
To = Annotated[
    OutputFormat | None,
    typer.Option(
        "--to",
        help="The form of the results. By default the output file's name decides; "
        "without one, a table on a terminal and CSV elsewhere.",
        show_default=False,
    ),
]
Escape = Annotated[
    bool,
    typer.Option(
        "--escape-formulas/--no-escape-formulas",
        help="In CSV, put an apostrophe before text that a spreadsheet would run as a formula.",
    ),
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


def read_priors(texts: list[str] | None) -> str | dict[str, float] | None:
    return "uniform" if texts == ["uniform"] else numbers("--prior", texts, "LABEL=0.3") or None


def read_thresholds(texts: list[str] | None) -> dict[str, float] | None:
    return numbers("--threshold", (x if "=" in x else f"*={x}" for x in texts or ()), "TAG=0.3") or None


def refuse_unfit(tags: bool, threshold: object = None, **flags: object) -> None:
    """`threshold` is only for a model of `tags`, and the other flags, if given, only for any other."""
    if threshold and not tags:
        raise SettingError("--threshold is for a model of tags (--multi-label). For classes, use --cost.")
    given = [
        f"--{name.replace('_', '-')}"
        for name, value in flags.items()
        if value is not None and value is not False
    ]
    if given and tags:
        raise SettingError(
            f"{given[0]} is for one class a row, and this model gives several tags. Leave it out."
        )


def read_costs(texts: list[str] | None, keys: list[str]) -> Floats | None:
    """`matrix[true, answer]`, or None if no cost is set."""
    costs: dict[Any, float] = {}
    for name, cost in numbers("--cost", texts, "LABEL=COST or TRUE:ANSWER=COST").items():
        # A label may itself hold a colon, so every way to read the name is tried.
        cuts = [(name[:at], name[at + 1 :]) for at, char in enumerate(name) if char == ":"]
        pairs = [pair for pair in cuts if all(key_of(label) in keys for label in pair)]
        if len(pairs) > 1:
            raise SettingError(
                f"--cost {quoted(name)} can be read in more than one way. Set costs in Python."
            )
        costs[name if key_of(name) in keys or not cuts else (pairs or cuts)[0]] = cost
    return cost_matrix(costs or None, keys)


def bundling(
    name: str, flags: dict[str, tuple[Any, Any]], gather: Callable[[dict[str, Any]], Any]
) -> Callable[[Command], Command]:
    """A decorator that puts `flags`, each an annotation and a default, in place of the parameter `name`."""

    def decorate(command: Command) -> Command:
        signature = inspect.signature(command, eval_str=True)
        parameters = [parameter for parameter in signature.parameters.values() if parameter.name != name] + [
            inspect.Parameter(flag, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation)
            for flag, (annotation, default) in flags.items()
        ]

        @functools.wraps(command)
        def run(*arguments: Any, **keywords: Any) -> None:
            bundle = gather({flag: keywords.pop(flag) for flag in flags})
            command(*arguments, **keywords, **{name: bundle})

        run.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
        run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return run

    return decorate
