"""`naively query`."""

import datetime
from typing import Annotated, Any

import typer

from naively.cli.messages import print_json
from naively.cli.options import Json, ModelFile
from naively.cli.row_args import RowArguments, given_cells
from naively.explain.phrases import target_name
from naively.generative.joint import CLASS, Summary, position, query
from naively.model.persistence import load_model
from naively.render.document import DisplayTable, write
from naively.render.numbers import counted, figure

BAR = 24

Column = Annotated[
    str, typer.Argument(metavar="COLUMN", help="The column to ask about; it may be the class.")
]
Quantile = Annotated[
    list[float] | None,
    typer.Option("--quantile", metavar="LEVEL", help="For a number: a level such as 0.99. Repeatable."),
]
Top = Annotated[int, typer.Option("--top", metavar="N", min=1, help="How many values to list.")]


def command(
    model_file: ModelFile,
    column: Column,
    given: RowArguments = None,
    quantile: Quantile = None,
    top: Top = 20,
    as_json: Json = False,
) -> None:
    """Give the distribution of any column from any others, by the plain counts.

    Example: naively query golf.nb Humidity Outlook=Overcast
    """
    model = load_model(model_file)
    answer = query(model, column, given_cells(model, given), quantile or None)
    asked = position(model, column)
    name = target_name(model) if asked == CLASS else model.schema.name(asked)
    if as_json:
        print_json({str(key): _for_json(value) for key, value in answer.items()})
    elif isinstance(answer, Summary):
        print(write([DisplayTable([["", name], *([key, _shown(value)] for key, value in answer.items())])]))
    else:
        ranked = sorted(answer.items(), key=lambda item: -item[1])
        lines = [[str(value), _share(p), "█" * round(BAR * p / ranked[0][1])] for value, p in ranked[:top]]
        if rest := ranked[top:]:
            lines.append([f"({counted(len(rest), 'other')})", _share(sum(p for _, p in rest)), ""])
        print(write([DisplayTable([[name, "probability", ""], *lines], 1, 1)]))


def _share(probability: float) -> str:
    return f"{probability:.1e}" if 0 < probability < 5e-5 else f"{probability:.4f}"


def _shown(value: Any) -> str:
    if isinstance(value, datetime.timedelta):
        return f"{figure(_for_json(value))} days"
    return str(value) if isinstance(value, datetime.date) else figure(value, 5)


def _for_json(value: Any) -> Any:
    if isinstance(value, datetime.timedelta):
        return value / datetime.timedelta(days=1)
    return value.isoformat() if isinstance(value, datetime.date) else value
