"""`naively explain`."""

import math
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer

from naively.cli.messages import print_json, say
from naively.cli.options import TERMINAL, Json, ModelFile, refuse_unfit
from naively.cli.read_flags import with_reading
from naively.cli.row_args import RowArguments, given_cells, given_row
from naively.data.rows import Rows
from naively.errors import DataError, SettingError, quoted
from naively.explain.explanation import REASONS_SHOWN, Explanation, explain
from naively.io.options import ReadOptions
from naively.model.model import Model
from naively.model.persistence import load_model
from naively.model.tags import Tagger, model_of_tag
from naively.render.numbers import counted, percent

Steps = Annotated[bool, typer.Option("--steps", help="Write out the whole calculation.")]
Markdown = Annotated[bool, typer.Option("--markdown", help="Write the calculation in Markdown.")]
Top = Annotated[int, typer.Option("--top", metavar="N", min=0, help="How many reasons to draw.")]
For = Annotated[
    str | None,
    typer.Option("--for", metavar="LABEL", help="Weigh this class in place of the answer; or this tag."),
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
    given: RowArguments = None,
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
    model = load_model(model_file, tags=True)
    tags = model.settings.multi_label
    refuse_unfit(tags, against=against)
    if (steps or markdown) and (as_json or against or (toward and not tags)):
        raise SettingError(
            "The steps are text, and cover every class. Leave out --json, --for and --against."
        )
    with (
        given_row(model, given_cells(model, given))
        if data is None
        else _of_file(model, data, row or 1, reading)
    ) as one:
        whys = _of_tags(model, one, toward) if tags else [explain(model, one)]
    toward = "yes" if tags else toward
    if as_json:
        facts = [_facts(why, toward, against) for why in whys]
        print_json({"explanations": facts} if tags else facts[0])
    elif steps or markdown:
        print("\n\n".join(why.steps(markdown=markdown) for why in whys))
    else:
        colour = sys.stdout.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
        print("\n\n".join(why.show(0, top, toward, against, colour) for why in whys))


def _of_tags(model: Model, row: Rows, asked: str | None) -> list[Explanation]:
    """Of the tag that is asked for, or else of those that the row is given, or else of the likeliest."""
    answers = Tagger(model).answer(row)
    tags, [given] = answers.tags, answers.given()
    passed = [f"{quoted(tags.keys[tag])} (above {percent(tags.thresholds[tag])})" for tag in given]
    say(f"Its tags are {', '.join(passed)}." if given else "No tag passes its threshold.")
    wanted = [tags.keys[tag] for tag in given or answers.given(1)[0]] if asked is None else [asked]
    return [explain(model_of_tag(model, tag), row) for tag in wanted]


@contextmanager
def _of_file(model: Model, path: Path, row: int, reading: ReadOptions) -> Iterator[Rows]:
    from naively.io.dataset import open_for, restating, rows_of

    passed = 0
    with open_for(model, [path], reading, allow_missing=True, feedback=TERMINAL) as files:
        for batch in files.source.batches():
            if row <= passed + len(batch):
                one = batch.filter(np.arange(len(batch)) == row - 1 - passed)
                say(f"Explaining {one.where(0)}.")
                with restating(one):
                    yield rows_of(model, one)
                return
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
