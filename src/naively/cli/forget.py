"""`naively forget`."""

from naively.cli.messages import say
from naively.cli.options import TERMINAL, AllowMissing, DataFiles, LooseLabels, ModelFile, Target, Weight
from naively.cli.read_flags import with_reading
from naively.cli.update import class_changes, holdings
from naively.io.dataset import open_for
from naively.io.options import ReadOptions
from naively.io.spelling import Spelling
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
    *,
    reading: ReadOptions,
) -> None:
    """Take rows out of a model file. Give them the values, labels and weights that they were learned with.

    If they cannot have been learned, the file stays as it was.

    Example: naively forget tickets.nb withdrawn.csv
    """
    with changing(model_file, tags=True) as model:
        before = list(model.counts.keys)
        with open_for(
            model,
            data,
            reading,
            labelled=True,
            target=target,
            weight=weight or model.metadata.weight_column,
            allow_missing=allow_missing,
            spelling=Spelling(before, loose_labels),
            feedback=TERMINAL,
        ) as files:
            Trainer(files).forget(model)
    say(f"Forgot {counted(files.labelled, 'row')}. {model_file} now holds {holdings(model)}.")
    say(*class_changes(before, model))
    if model.tuning is not None:
        say("The tuning is kept, and with it what it drew from these rows. To erase that too, train again.")
