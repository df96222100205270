"""Score the tags of files of any size: with a saved model, or by cross-validation."""

from pathlib import Path

from naively.data.tags import Tagged
from naively.evaluation.cross_validation import MODELS_AT_ONCE, deal, trained_without
from naively.evaluation.tags import TagMetrics
from naively.io.dataset import FileDataset, FileExamples
from naively.model.model import Model
from naively.model.monitor import InputMonitor
from naively.model.tags import Tagger, check_names
from naively.settings import Settings


def score_tags(model: Model, files: FileDataset, threshold: object = None) -> TagMetrics:
    metrics, tagger, monitor = (
        TagMetrics(),
        Tagger(model, threshold),
        InputMonitor(model, files.feedback.note),
    )
    for examples in files.batches("Scoring"):
        _score(metrics, model, tagger, examples)
        monitor.add(examples.rows(model.schema))
    monitor.report()
    return metrics


def cross_validate_tags(files: FileDataset, settings: Settings, count: int) -> TagMetrics:
    """Each row is scored by a model whose tuning, thresholds and counts come from the other folds alone."""
    (folds, start), metrics, known = deal(files, settings, count), TagMetrics(), set[str]()
    for first in range(0, count, MODELS_AT_ONCE):
        models = trained_without(folds, start, range(first, min(count, first + MODELS_AT_ONCE)))
        for examples, dealt in folds.batches("Scoring"):
            for fold, model in models.items():
                known.update(model.counts.keys)
                if (test := dealt == fold).any():
                    _score(metrics, model, Tagger(model), examples.filter(test))
    check_names(settings.threshold, known)
    settings.check_class_weight(sorted(known))
    return metrics


def _score(metrics: TagMetrics, model: Model, tagger: Tagger, examples: FileExamples) -> None:
    def where(row: int) -> str:
        """Without the folders, which tell of the machine that a report was made on."""
        kept = examples.classes()[1]
        return Path(examples.batch.where(row if kept is None else int(kept[row]))).name

    with examples.locating():
        rows, truth = examples.read(model)
        assert isinstance(truth, Tagged)
        metrics.score(tagger, rows, truth, where)
