"""`naively forget`."""

from naively.cli.data import examples, open_for, weight_column
from naively.cli.messages import say
from naively.cli.options import AllowMissing, DataFiles, LooseLabels, ModelFile, Target, Weight
from naively.cli.read_flags import with_reading
from naively.cli.respelt import Spelling
from naively.cli.update import changing, class_changes, holdings, require_rows
from naively.io.options import ReadOptions
from naively.model.batch_counts import naming_columns
from naively.render.numbers import counted
from naively.stats.counts import Counts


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
    with changing(model_file) as model:
        before, weight = list(model.counts.keys), weight_column(model, weight)
        spelling = Spelling(before, loose_labels)
        # One subtraction of the total rounds less than one a batch, and copies the model only once.
        total, rows = Counts.empty(), 0
        with (
            open_for(
                model, data, reading, labelled=True, target=target, weight=weight, allow_missing=allow_missing
            ) as source,
            naming_columns(model.accumulators(), model.schema),
        ):
            for batch in map(spelling.checked, examples(source, "Forgetting", weight)):
                total.add(batch.count(model))
                rows += len(batch.batch)
        require_rows(rows)
        model.subtract(total)
    say(f"Forgot {counted(rows, 'row')}. {model_file} now holds {holdings(model)}.")
    say(*class_changes(before, model.counts.keys))
    if model.tuning is not None:
        say("The tuning is kept, and with it what it drew from these rows. To erase that too, train again.")
