"""The flag `--cost`, which `predict` and `evaluate` share."""

from typing import Annotated, Any

import typer

from naively.arrays import Floats
from naively.cli.options import numbers
from naively.data.keys import key_of
from naively.errors import SettingError, quoted
from naively.model.answers import cost_matrix

Cost = Annotated[
    list[str] | None,
    typer.Option(
        "--cost",
        metavar="LABEL=COST",
        help="What it costs to miss a row of this class, where other mistakes cost 1; "
        "or TRUE:ANSWER=COST for one kind of mistake. Repeatable.",
    ),
]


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
