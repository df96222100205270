"""`naively evaluate`."""

from pathlib import Path
from typing import Annotated

import typer

from naively.cli.messages import print_json, say
from naively.cli.options import (
    TERMINAL,
    AllowMissing,
    Cost,
    DataFiles,
    Json,
    LooseLabels,
    read_costs,
    refuse_unfit,
)
from naively.cli.read_flags import with_reading
from naively.cli.train_flags import Training, with_training
from naively.errors import SettingError, printable, quoted
from naively.evaluation.cross_validation import cross_validate, score_files
from naively.evaluation.results import Evaluation
from naively.evaluation.tag_files import cross_validate_tags, score_tags
from naively.evaluation.tags import TagEvaluation
from naively.io.dataset import open_for
from naively.io.options import ReadOptions
from naively.io.spelling import Spelling
from naively.io.training_files import open_for_training
from naively.model.persistence import load_model
from naively.render.numbers import counted
from naively.render.scores import score_listing

DEFAULT_FOLDS = 5

SavedModel = Annotated[
    Path | None, typer.Option("--model", metavar="MODEL", help="Score this model on the data.")
]
Positive = Annotated[
    str | None,
    typer.Option(
        "--positive",
        metavar="CLASS",
        help="Of two classes, the one that lift ranks and cut-offs approve; by default the second.",
    ),
]
FoldCount = Annotated[
    int | None,
    typer.Option(
        "--folds",
        metavar="N",
        min=2,
        help=f"Cross-validate in N folds; {DEFAULT_FOLDS} unless --model is given.",
    ),
]

Time = Annotated[
    str | None,
    typer.Option("--time", metavar="COLUMN", help="Train on the past and score the future, by this column."),
]


@with_reading
@with_training
def command(
    data: DataFiles,
    model_file: SavedModel = None,
    folds: FoldCount = None,
    time: Time = None,
    cost: Cost = None,
    as_json: Json = False,
    loose_labels: LooseLabels = False,
    allow_missing: AllowMissing = False,
    positive: Positive = None,
    *,
    training: Training,
    reading: ReadOptions,
) -> None:
    """Measure how good the answers are, by cross-validation or for a saved model.

    Example: naively evaluate test.csv --model churn.nb
    """
    result: Evaluation | TagEvaluation
    threshold = training.settings.threshold
    if model_file is None:
        refuse_unfit(training.settings.multi_label, threshold, cost=cost, positive=positive)
        if loose_labels or allow_missing:
            flag = "--loose-labels" if loose_labels else "--allow-missing-columns"
            raise SettingError(f"{flag} matches the data to a saved model. Name one with --model.")
        folds = folds or DEFAULT_FOLDS
        with open_for_training(
            data, reading, training.settings, training.target, training.weight, TERMINAL, training.group, time
        ) as files:
            if files.tags:
                result = cross_validate_tags(files, training.settings, folds).result()
            else:
                result = cross_validate(
                    files, training.settings, folds, lambda keys: read_costs(cost, keys), positive
                )
        target = files.source.target
        way = f", by {quoted(column)}," if (column := files.group or files.time) else ""
        kind = "forward validation" if time else "cross-validation"
        subject = f"{folds}-fold {kind}{way} of a {training.settings.mode} model"
    else:
        shaping = [flag for flag in training.given if flag != "--threshold"]
        if clashing := ["--folds"] * (folds is not None) + ["--time"] * (time is not None) + shaping:
            raise SettingError(
                f"With --model nothing is trained. Leave out {', '.join(clashing)}, or leave out --model."
            )
        model = load_model(model_file, tags=True)
        refuse_unfit(tags := model.settings.multi_label, threshold, cost=cost, positive=positive)
        with open_for(
            model,
            data,
            reading,
            labelled=True,
            target=training.target,
            weight=training.weight,
            allow_missing=allow_missing,
            spelling=Spelling(model.counts.keys, True) if tags and loose_labels else None,
            feedback=TERMINAL,
        ) as test:
            if test.tags:
                result = score_tags(model, test, threshold).result()
            else:
                result = score_files(
                    model, test, loose_labels, read_costs(cost, model.counts.keys), positive=positive
                )
        target, subject = test.source.target, printable(str(model_file))
    say(*result.notes())
    if as_json:
        print_json({"target": target, "folds": folds} | result.to_json())
    elif isinstance(result, TagEvaluation):
        print(f"{subject} on {counted(result.rows, 'row')}\n\n{result!r}")
    else:
        print(
            f"{subject} on {counted(result.rows, 'row')}\n\n{_cost_line(result)}{score_listing(result.to_json())}"
        )


def _cost_line(result: Evaluation) -> str:
    if result.cost is None:
        return ""
    mean, baseline, answer = result.cost
    return (
        "The answers are those of least expected cost.\n"
        f"Mean cost {mean:,.4g} a row, against {baseline:,.4g} for always answering {quoted(answer)}.\n\n"
    )
