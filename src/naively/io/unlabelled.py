"""The rows of training files whose class is blank, as a pool for EM."""

from collections.abc import Iterator

from naively.data.inference import SAMPLE_ROWS
from naively.io.batch import Batch
from naively.io.dataset import FileDataset, restating, rows_of
from naively.model.model import Model
from naively.model.unlabelled import Located, Unlabelled, learn_unlabelled


def use_unlabelled(model: Model, files: FileDataset) -> None:
    """For a model that has just counted the labelled rows of these files."""
    source, size = files.source, files.unlabelled

    def blank(batch: Batch) -> Located:
        assert batch.labels is not None
        batch = batch.filter(batch.labels.is_null())
        return rows_of(model, batch), restating(batch)

    def batches() -> Iterator[Located]:
        with files.feedback.progress("Guessing", source.size) as advance:
            yield from map(blank, source.batches(advance))

    if size:
        sample = blank(source.sample(SAMPLE_ROWS))
        learn_unlabelled(model, *files.sample().read(model), Unlabelled(sample, size, batches()))
    if model.soft is None:
        files.feedback.note("Next to no row has a blank class, so --use-unlabelled changes nothing.")
