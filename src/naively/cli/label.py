"""`naively label`."""

import sys
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer

from naively.cli.messages import say
from naively.cli.options import TERMINAL, DataFiles, ModelFile
from naively.cli.read_flags import with_reading
from naively.data.keys import is_numeral, key_of
from naively.data.rows import Row
from naively.errors import quoted
from naively.io.options import ReadOptions
from naively.io.overwriting import refuse_overwriting
from naively.labelling.pool import LabellingSession
from naively.labelling.suggest import Suggestion
from naively.model.labels import loose_form
from naively.model.model import Model
from naively.render.document import shortened
from naively.render.numbers import counted, percent

CHOICES, MOST_CHARACTERS = 5, 2000
UNDO, QUIT = "/undo", "/quit"

Answers = Annotated[
    Path | None,
    typer.Option(
        "-o", "--output", metavar="FILE", help="The CSV file of answers; MODEL.labels.csv if not given."
    ),
]


@with_reading
def command(model_file: ModelFile, data: DataFiles, output: Answers = None, *, reading: ReadOptions) -> None:
    """Ask for the label of one row at a time. Each answer is learned and saved at once; run it again to resume.

    Example: naively label tickets.nb inbox.csv
    """
    output = output or model_file.with_name(f"{model_file.stem}.labels.csv")
    refuse_overwriting(output, [model_file, *data])
    session = LabellingSession(model_file, data, reading, output, TERMINAL)
    say(f"Type a label or its number. Enter skips a row, {UNDO} takes an answer back, and {QUIT} stops.")
    with suppress(EOFError, KeyboardInterrupt):
        _converse(session)
        say("No row is left to label.")
    say(f"{model_file} has learned {counted(session.answered, 'new label')}.")
    if session.answered:
        say(f"They are kept in {output}, for when you train again.")


def _converse(session: LabellingSession) -> None:
    done: list[Suggestion[Any]] = []
    for question in session.questions():
        waiting = [question]
        while waiting:
            reply = _ask(session.model, session.row(waiting[-1]))
            if reply == UNDO and done:
                session.undo()
                waiting.append(done.pop())
            elif reply == UNDO:
                say("There is no answer to take back.")
            elif reply:
                session.answer(waiting[-1], reply)
                done.append(waiting.pop())
            else:
                waiting.pop()


def _ask(model: Model, row: dict[str, Any]) -> str:
    """A label, `UNDO`, or nothing."""
    keys, chances = model.counts.keys, model.scorer.probabilities_of_one(Row(row, model.schema))
    likeliest = np.argsort(np.negative(chances), kind="stable")[:CHOICES].tolist()
    # Where the labels are numbers themselves, a number means that label.
    numbers = {} if any(map(is_numeral, keys)) else {place: str(n) for n, place in enumerate(likeliest, 1)}
    say("", *(f"{name}: {shortened(key_of(value) or '', MOST_CHARACTERS)}" for name, value in row.items()))
    say(*(f"  {numbers.get(place, ' ')}  {keys[place]} ({percent(chances[place])})" for place in likeliest))
    while (reply := _typed("Label: ")) not in ("", UNDO):
        matches = [key for key in keys if key == key_of(reply)] or [
            key
            for place, key in enumerate(keys)
            if numbers.get(place) == reply or loose_form(key) == loose_form(reply)
        ]
        if len(matches) == 1:
            return matches[0]
        if _typed(f"{quoted(reply)} is not a class. Make it one? [y/N] ").lower() in ("y", "yes"):
            break
    return reply


def _typed(prompt: str) -> str:
    print(prompt, end="", file=sys.stderr, flush=True)
    if not (line := sys.stdin.readline()) or line.strip() == QUIT:
        raise EOFError
    return line.strip()
