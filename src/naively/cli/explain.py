"""`naively explain`."""

import math
import os
import sys
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer

from naively.cli.messages import print_json, say
from naively.cli.options import TERMINAL, Json, ModelFile
from naively.cli.read_flags import with_reading
from naively.cli.row_args import Given, given_cells, given_row
from naively.errors import DataError, SettingError
from naively.explain.explanation import REASONS_SHOWN, Explanation, explain
from naively.io.options import ReadOptions
from naively.model.model import Model
from naively.model.persistence import load_model
from naively.render.numbers import counted

Steps = Annotated[bool, typer.Option("--steps", help="Write out the whole calculation.")]
Markdown = Annotated[bool, typer.Option("--markdown", help="Write the calculation in Markdown.")]
Top = Annotated[int, typer.Option("--top", metavar="N", min=0, help="How many reasons to draw.")]
For = Annotated[
    str | None, typer.Option("--for", metavar="LABEL", help="Weigh this class in place of the answer.")
]
Against = Annotated[
    str | None,
    typer.Option("--against", metavar="LABEL", help="Weigh against this class, not the runner-up."),
]
Data = Annotated[Path | None, typer.Option("--data", metavar="FILE", help="Take the row from this file.")]
Row = Annotated[
    int | None,
    typer.Option("--row", metavar="N", min=1, help="Which row of --data, from 1; by default the first."),
]


@with_reading
def command(
    model_file: ModelFile,
    given: Given = None,
    steps: Steps = False,
    markdown: Markdown = False,
    top: Top = REASONS_SHOWN,
    toward: For = None,
    against: Against = None,
    data: Data = None,
    row: Row = None,
    as_json: Json = False,
    *,
    reading: ReadOptions,
) -> None:
    """Say why the model answers one row as it does: ranked reasons, or the calculation step by step.

    Example: naively explain golf.nb Outlook=Rainy Humidity=Normal --steps
    """
    if bool(given) == (data is not None) or (row and data is None):
        raise SettingError("Give one row: either as COLUMN=VALUE ..., or as --data FILE --row N.")
    if (steps or markdown) and (as_json or toward or against):
        raise SettingError(
            "The steps are text, and cover every class. Leave out --json, --for and --against."
        )
    model = load_model(model_file)
    why = _of_cells(model, given or []) if data is None else _of_file(model, data, row or 1, reading)
    if steps or markdown:
        print(why.steps(markdown=markdown))
    elif as_json:
        print_json(_facts(why, toward, against))
    else:
        colour = sys.stdout.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
        print(why.show(0, top, toward, against, colour))


def _of_cells(model: Model, given: list[str]) -> Explanation:
    with given_row(model, given_cells(model, given)) as row:
        return explain(model, row)


def _of_file(model: Model, path: Path, row: int, reading: ReadOptions) -> Explanation:
    from naively.io.dataset import open_for, restating, rows_of

    passed = 0
    with open_for(model, [path], reading, allow_missing=True, feedback=TERMINAL) as files:
        for batch in files.source.batches():
            if row <= passed + len(batch):
                one = batch.filter(np.arange(len(batch)) == row - 1 - passed)
                say(f"Explaining {one.where(0)}.")
                with restating(one):
                    return explain(model, rows_of(model, one))
            passed += len(batch)
    raise DataError(f"There is no row {row:,}: the data has {counted(passed, 'row')}. Choose one of those.")


def _facts(why: Explanation, toward: str | None, against: str | None) -> dict[str, Any]:
    def number(value: float) -> float | str:
        """JSON has no infinity."""
        return value if math.isfinite(value) else str(value)

    labels, (first, second) = why.classes.tolist(), why.contest(0, toward, against)
    return {
        "target": why.target,
        "prediction": labels[why.contest()[0]],
        "probabilities": dict(zip(map(str, labels), why.probabilities[0].tolist(), strict=True)),
        "for": labels[first],
        "against": labels[second],
        "prior_log_odds": number(float(why.base[first]) - float(why.base[second])),
        "reasons": [
            {"reason": reason.text, "term": reason.term, "log_odds": number(reason.strength)}
            for reason in why.reasons(0, None, toward, against)
        ],
    }
