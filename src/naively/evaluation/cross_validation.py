"""Score labelled files of any size: with a saved model, or by cross-validation.

Cross-validation holds no rows. Each pass reads them again and deals them into the same folds.
"""

from collections.abc import Callable

from naively.arrays import Floats
from naively.data.keys import is_numeral
from naively.errors import SettingError, quoted
from naively.evaluation.folds import Folds, GroupFolds, StratifiedFolds, TimeFolds
from naively.evaluation.metrics import Metrics, Watcher
from naively.evaluation.results import Evaluation
from naively.io.batch import Batch
from naively.io.dataset import FileDataset, FileExamples
from naively.model.model import Model
from naively.model.monitor import InputMonitor
from naively.model.trainer import Trainer
from naively.settings import Settings
from naively.tuning.sample import have_copies

MODELS_AT_ONCE = 5


def score_files(
    model: Model,
    files: FileDataset,
    loose_labels: bool = False,
    costs: Floats | None = None,
    watch: Callable[[Batch], Watcher] | None = None,
    positive: str | None = None,
) -> Evaluation:
    """How well a model answers these rows. `costs[true, answer]` is over the classes that it has learned."""
    if files.weight is None and (weight := model.metadata.weight_column):
        files.feedback.note(
            f"Each row counts once. The model learned with weights; to use them here, pass --weight {quoted(weight)}."
        )
    metrics, monitor = (
        Metrics.of_model(model, loose_labels, costs, positive),
        InputMonitor(model, files.feedback.note),
    )
    for examples in files.batches("Scoring"):
        _score(metrics, model, examples, watch(examples.batch) if watch else None)
        monitor.add(examples.rows(model.schema))
    monitor.report()
    metrics.truth.unlabelled += files.unlabelled
    return metrics.result()


def cross_validate(
    files: FileDataset,
    settings: Settings,
    count: int,
    costs_of: Callable[[list[str]], Floats | None] = lambda keys: None,
    positive: str | None = None,
) -> Evaluation:
    """Score each row by a model whose schema, tuning and counts come from the other folds alone.

    With `files.group` a group stays in one fold, and with `files.time` a row is scored from earlier
    ones alone. `costs_of` makes the cost matrix, once the classes are known.
    """
    folds, start = deal(files, settings, count)
    settings.check_class_weight(list(folds.codes))
    keys = sorted(folds.codes, key=lambda key: (0, float(key), key) if is_numeral(key) else (1, 0, key))
    metrics = Metrics(keys, costs=costs_of(keys), positive=positive)
    metrics.truth.unlabelled = files.unlabelled
    for first in range(0, count, MODELS_AT_ONCE):
        models = trained_without(folds, start, range(first, min(count, first + MODELS_AT_ONCE)))
        for examples, dealt in folds.batches("Scoring"):
            for fold, model in models.items():
                if (test := dealt == fold).any():
                    _score(metrics, model, examples.filter(test))
    return metrics.result()


def deal(files: FileDataset, settings: Settings, count: int) -> tuple[Folds, Callable[[int], Model]]:
    """The folds, and a function that starts the model of a fold: tuned without it, and with no rows yet."""
    if files.group and files.time:
        raise SettingError("Folds are cut either by group or by time. Leave out --group or --time.")
    trainer, sample = Trainer(files), files.sample()
    drawn = trainer.draw(model := trainer.new_model(sample, settings), sample)
    assert isinstance(drawn, FileExamples)
    kind = GroupFolds if files.group else TimeFolds if files.time else StratifiedFolds
    folds = kind(files, count, settings.random_state, [sample, drawn])
    with sample.locating():
        rows, labelled = sample.read(model)
        if kind is StratifiedFolds and have_copies(rows, labelled.classes.codes):
            files.feedback.note(
                "Many rows are copies or near copies of others. They fall in different folds, which flatters "
                "the model. Name what they share, such as a customer's id, with --group."
            )
    return folds, lambda fold: trainer.start(
        settings, folds.training(sample, fold), folds.training(drawn, fold)
    )


def trained_without(folds: Folds, start: Callable[[int], Model], wanted: range) -> dict[int, Model]:
    """The model of each wanted fold, all counted in one pass."""
    models = {fold: start(fold) for fold in wanted}
    for examples, dealt in folds.batches("Training"):
        for fold, model in models.items():
            if (train := folds.trains(dealt, fold)).any():
                model.add(examples.filter(train).count(model), shared=False)
    return models


def _score(metrics: Metrics, model: Model, examples: FileExamples, watch: Watcher | None = None) -> None:
    with examples.locating():
        metrics.score(model, examples.rows(model.schema), examples.y, examples.weights, watch)
