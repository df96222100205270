"""`naively train`."""

from pathlib import Path
from typing import Annotated

import typer

from naively.cli.messages import say
from naively.cli.options import (
    TERMINAL,
    DataFiles,
    LooseLabels,
    ModelOutput,
    NewLabels,
    refuse_unfit,
)
from naively.cli.read_flags import with_reading
from naively.cli.train_flags import Training, with_training
from naively.errors import DataError, SettingError, quoted
from naively.explain.description import overview
from naively.explain.tags import tag_listing
from naively.io.dataset import open_for
from naively.io.options import ReadOptions
from naively.io.overwriting import refuse_overwriting
from naively.io.spelling import Spelling
from naively.io.training_files import open_for_training
from naively.io.unlabelled import use_unlabelled
from naively.model.model import Model
from naively.model.persistence import load_model, locked, save_model
from naively.model.tags import check_new_model
from naively.model.trainer import Trainer
from naively.render.numbers import counted

TAGS_SHOWN = 10

Like = Annotated[
    Path | None,
    typer.Option(
        "--like",
        metavar="MODEL",
        help="Take this model's columns, settings and tuning, so that the two merge exactly.",
    ),
]

UseUnlabelled = Annotated[
    bool, typer.Option("--use-unlabelled", help="Also learn from rows whose class is blank, if that helps.")
]


@with_reading
@with_training
def command(
    data: DataFiles,
    output: ModelOutput,
    like: Like = None,
    loose_labels: LooseLabels = False,
    new_labels: NewLabels = False,
    unlabelled: UseUnlabelled = False,
    *,
    training: Training,
    reading: ReadOptions,
) -> None:
    """Train a model on a table, or on a folder of documents with one sub-folder a class.

    Example: naively train tickets.csv --target team -o tickets.nb
    """
    refuse_overwriting(output, [*data, like], model=True)
    if like is None and (loose_labels or new_labels):
        flag = "--loose-labels" if loose_labels else "--new-labels"
        raise SettingError(f"{flag} compares the labels with another model's. Name one with --like.")
    if like is not None and unlabelled:
        raise SettingError("With --like only the counts are new. Leave out --use-unlabelled, or --like.")
    if like is None:
        model = _train(data, training, reading, unlabelled)
    else:
        model = _train_like(like, data, training, reading, loose_labels, new_labels)
    with locked(output):
        save_model(model, output)
    say(
        tag_listing(model, TAGS_SHOWN) if model.settings.multi_label else overview(model),
        f"Saved the model as {output}.",
    )


def _train(data: list[Path], training: Training, reading: ReadOptions, unlabelled: bool) -> Model:
    refuse_unfit(training.settings.multi_label, training.settings.threshold, use_unlabelled=unlabelled)
    with open_for_training(
        data, reading, training.settings, training.target, training.weight, TERMINAL, training.group
    ) as files:
        files.skips_unlabelled = not unlabelled
        model = Trainer(files).fit(training.settings)
        if unlabelled:
            use_unlabelled(model, files)
    if model.settings.multi_label:
        check_new_model(model)
    elif len(model.counts.keys) < 2:
        rows = counted(float(model.counts.weight.sum()), "row")
        raise DataError(
            f"The target {quoted(model.target)} is {quoted(model.counts.labels[0])} in all {rows}, so there is nothing "
            "to tell apart.\nName the column of classes with --target, or add rows of another class."
        )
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
    other = load_model(like, tags=True)
    with open_for(
        other,
        data,
        reading,
        labelled=True,
        target=training.target,
        weight=training.weight or other.metadata.weight_column,
        spelling=Spelling(other.counts.keys, loose_labels, new_labels),
        feedback=TERMINAL,
    ) as files:
        model = Trainer(files).fit_like(other)
    if not model.counts.keys:
        raise DataError("Every row has a weight of zero, so there is nothing to learn. Give some a weight.")
    return model
