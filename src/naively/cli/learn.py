"""`naively learn`."""

from naively.cli.data import Examples, examples, open_for, restating, rows_of, type_labels, weight_column
from naively.cli.messages import say
from naively.cli.options import AllowMissing, DataFiles, LooseLabels, ModelFile, Target, Weight
from naively.cli.read_flags import with_reading
from naively.cli.respelt import NewLabels, Spelling
from naively.cli.update import changing, class_changes, holdings, require_rows
from naively.errors import warn
from naively.explain.summary import MOST_TWINS, near_twins
from naively.io.options import ReadOptions
from naively.io.source import Source
from naively.model.model import Model
from naively.render.numbers import counted
from naively.tuning.tune import SAMPLE_ROWS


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
    with changing(model_file) as model:
        before, weight = list(model.counts.keys), weight_column(model, weight)
        spelling = Spelling(before, loose_labels, new_labels)
        typed = not any(isinstance(label, str) for label in model.counts.labels)
        twins_before = {note for notes in near_twins(model) for note in notes}
        untuned = model.settings.mode == "tuned" and model.tuning is None
        with open_for(
            model,
            data,
            reading,
            labelled=True,
            target=target,
            weight=weight,
            allow_missing=allow_missing,
            passes=2 if untuned else 1,
        ) as source:
            tuned_now = untuned and _tune(model, source, weight, spelling)
            rows = 0
            for batch in map(spelling.checked, examples(source, "Learning", weight)):
                model.add(batch.count(model), shared=False)
                rows += len(batch.batch)
        require_rows(rows)
        if tuned_now:
            model.mark_tuned()
        if typed:
            type_labels(model)
    say(f"Learned {counted(rows, 'row')}. {model_file} now holds {holdings(model)}.")
    say(*class_changes(before, model.counts.keys))
    say(*[note for notes in near_twins(model) for note in notes if note not in twins_before][:MOST_TWINS])
    if tuned_now:
        say("These rows were enough to tune on, so the model is now tuned.")
    if stale := model.staleness():
        warn(stale)


def _tune(model: Model, source: Source, weight: str | None, spelling: Spelling) -> bool:
    sample = spelling.checked(Examples.of(source.sample(SAMPLE_ROWS, model.settings.random_state), weight))
    with restating(sample.batch):
        return model.tune_on(rows_of(model, sample.batch), sample.batch.labels, sample.weights)
