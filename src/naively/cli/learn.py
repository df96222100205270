"""`naively learn`."""

from naively.cli.messages import say
from naively.cli.options import (
    TERMINAL,
    AllowMissing,
    DataFiles,
    LooseLabels,
    ModelFile,
    NewLabels,
    Target,
    Weight,
)
from naively.cli.read_flags import with_reading
from naively.cli.update import class_changes, holdings
from naively.errors import warn
from naively.explain.summary import MOST_TWINS, near_twins
from naively.io.dataset import open_for
from naively.io.options import ReadOptions
from naively.io.spelling import Spelling
from naively.model.model import Model
from naively.model.persistence import changing
from naively.model.trainer import Trainer
from naively.render.numbers import counted


@with_reading
def command(
    model_file: ModelFile,
    data: DataFiles,
    target: Target = None,
    weight: Weight = None,
    allow_missing: AllowMissing = False,
    loose_labels: LooseLabels = False,
    new_labels: NewLabels = False,
    *,
    reading: ReadOptions,
) -> None:
    """Add rows to a model file. They may bring new classes, categories and words.

    If any row is refused, the file stays as it was.

    Example: naively learn tickets.nb this-week.csv
    """
    with changing(model_file, tags=True) as model:
        before, untuned, twins_before = list(model.counts.keys), model.awaits_tuning, _twins(model)
        with open_for(
            model,
            data,
            reading,
            labelled=True,
            target=target,
            weight=weight or model.metadata.weight_column,
            allow_missing=allow_missing,
            passes=2 if untuned else 1,
            spelling=Spelling(before, loose_labels, new_labels),
            feedback=TERMINAL,
        ) as files:
            Trainer(files).learn(model)
    say(f"Learned {counted(files.labelled, 'row')}. {model_file} now holds {holdings(model)}.")
    say(*class_changes(before, model))
    say(*[note for note in _twins(model) if note not in twins_before][:MOST_TWINS])
    if untuned and not model.awaits_tuning:
        say("These rows were enough to tune on, so the model is now tuned.")
    if stale := model.staleness():
        warn(stale)


def _twins(model: Model) -> dict[str, None]:
    if model.settings.multi_label:
        return {}
    return dict.fromkeys(note for notes in near_twins(model) for note in notes)
