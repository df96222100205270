"""`naively merge`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

from naively.cli.messages import say
from naively.cli.options import ModelOutput
from naively.cli.update import holdings
from naively.errors import SettingError, warn
from naively.io.overwriting import refuse_overwriting
from naively.model.merge import MismatchError, merge
from naively.model.model import Model
from naively.model.persistence import load_model, locked, save_model

Models = Annotated[list[Path], typer.Argument(metavar="MODEL", help="The model files to join.")]
Plain = Annotated[bool, typer.Option("--plain", help="Join the counts alone, into a plain model.")]


def command(models: Models, output: ModelOutput, plain: Plain = False) -> None:
    """Join models that learned different rows into one that has learned them all.

    Tuned models must share one tuning: see train --like. The output may be one of the inputs.

    Example: naively merge north.nb south.nb -o all.nb
    """
    _check_files(models, output, plain)
    opened: list[Path] = []

    def one_by_one() -> Iterator[Model]:
        for path in models:
            opened.append(path)
            yield load_model(path, tags=True)

    with locked(output):
        try:
            merged = merge(one_by_one(), plain)
        except MismatchError as error:
            others = opened[0] if len(opened) == 2 else "the models before it"
            raise MismatchError(f"{opened[-1]} cannot be merged with {others}. {error}") from None
        save_model(merged, output)
    say(f"Saved {output}, a {merged.settings.mode} model of {holdings(merged)}.")
    if stale := merged.staleness():
        warn(stale)


def _check_files(models: list[Path], output: Path, plain: bool) -> None:
    refuse_overwriting(output, [], model=True)
    if len(models) < 2 and not plain:
        raise SettingError("There is only one model. Name two or more, or pass --plain to drop its tuning.")
    seen = set()
    for path in models:
        if (real := path.resolve(strict=True)) in seen:
            raise SettingError(f"{path} is named twice, so its rows would count twice. Name it once.")
        seen.add(real)
