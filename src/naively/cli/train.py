"""`naively train`."""

from pathlib import Path
from typing import Annotated

import typer

from naively.cli.data import examples, open_for, type_labels, weight_column
from naively.cli.messages import say
from naively.cli.options import DataFiles, LooseLabels, ModelOutput, refuse_overwriting
from naively.cli.read_flags import with_reading
from naively.cli.respelt import NewLabels, Spelling
from naively.cli.train_flags import Training, draw_sample, open_for_training, start_model, with_training
from naively.errors import DataError, SettingError, quoted
from naively.explain.summary import overview
from naively.io.options import ReadOptions
from naively.model.model import Model
from naively.model.persistence import load_model, locked, save_model
from naively.render.numbers import counted

Like = Annotated[
    Path | None,
    typer.Option(
        "--like",
        metavar="MODEL",
        help="Take this model's columns, settings and tuning, so that the two merge exactly.",
    ),
]


@with_reading
@with_training
def command(
    data: DataFiles,
    output: ModelOutput,
    like: Like = None,
    loose_labels: LooseLabels = False,
    new_labels: NewLabels = False,
    *,
    training: Training,
    reading: ReadOptions,
) -> None:
    """Train a model on a table, or on a folder of documents with one sub-folder a class.

    Example: naively train tickets.csv --target team -o tickets.nb
    """
    if str(output) == "-":
        raise SettingError("A model cannot go to standard output. Name a file: -o model.nb.")
    refuse_overwriting(output, [*data, like], model=True)
    if like is None and (loose_labels or new_labels):
        flag = "--loose-labels" if loose_labels else "--new-labels"
        raise SettingError(f"{flag} compares the labels with another model's. Name one with --like.")
    if like is None:
        model = _train(data, training, reading)
    else:
        model = _train_like(like, data, training, reading, loose_labels, new_labels)
    with locked(output):
        save_model(model, output)
    say(overview(model), f"Saved the model as {output}.")


def _train(data: list[Path], training: Training, reading: ReadOptions) -> Model:
    with open_for_training(data, reading, training) as source:
        model = start_model(source, draw_sample(source, training), training)
        for batch in examples(source, "Training", training.weight):
            model.add(batch.count(model), shared=False)
    if len(model.counts.keys) < 2:
        rows = counted(float(model.counts.weight.sum()), "row")
        raise DataError(
            f"The target {quoted(model.target)} is {quoted(model.counts.labels[0])} in all {rows}, so there is nothing "
            "to tell apart.\nName the column of classes with --target, or add rows of another class."
        )
    model.mark_tuned()
    type_labels(model)
    return model


def _train_like(
    like: Path,
    data: list[Path],
    training: Training,
    reading: ReadOptions,
    loose_labels: bool,
    new_labels: bool,
) -> Model:
    if training.given:
        raise SettingError(
            f"With --like, every setting comes from that model. Leave out {', '.join(training.given)}."
        )
    other = load_model(like)
    model, weight = other.empty_like(), weight_column(other, training.weight)
    spelling = Spelling(other.counts.keys, loose_labels, new_labels)
    with open_for(other, data, reading, labelled=True, target=training.target, weight=weight) as source:
        for batch in map(spelling.checked, examples(source, "Training", weight)):
            model.add(batch.count(model), shared=False)
    if not model.counts.keys:
        raise DataError("No row has a label. Name the column of classes with --target.")
    if not any(isinstance(label, str) for label in other.counts.labels):
        type_labels(model)
    return model
