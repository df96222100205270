"""Files as a model's dataset: read by its schema, with errors that name the file and line."""

import shutil
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

import numpy as np

from naively.arrays import Flags, Floats, Ints
from naively.data.inference import SAMPLE_ROWS
from naively.data.keys import listed, nearest
from naively.data.rows import Rows, match
from naively.data.sampling import ClassRates
from naively.data.schema import IGNORE
from naively.errors import CellError, DataError, quoted
from naively.io.batch import Batch
from naively.io.feedback import SILENT, Feedback
from naively.io.options import Expected, ExpectedColumn, Layout, ReadOptions
from naively.io.row import refuse_mail_filter
from naively.io.source import LAST, Source, open_data
from naively.io.spelling import Spelling
from naively.io.tags import TagReader
from naively.model.dataset import Dataset, Examples, count_all
from naively.model.labels import typed_labels
from naively.model.model import Model
from naively.render.numbers import counted
from naively.stats.counts import Counts
from naively.tuning.tuning import Tuning


class FileExamples(Examples):
    """The rows of a batch that have a label. With `typed`, labels that spell numbers are those numbers."""

    allow_absent = True
    is_all = False
    """Whether these are all the labelled rows of files that are larger than a sample."""

    def __init__(
        self,
        batch: Batch,
        weighted: bool = False,
        typed: bool = False,
        group: str | None = None,
        tags: TagReader | None = None,
    ) -> None:
        if tags is None and batch.labels is not None and batch.labels.null_count():
            batch = batch.filter(batch.labels.is_not_null())
        assert batch.labels is not None
        labels = (
            tags(batch.labels) if tags else typed_labels(batch.labels.to_list()) if typed else batch.labels
        )
        groups = None if group is None else batch.features.get_column(group)
        super().__init__(batch.features, labels, _weights(batch) if weighted else None, groups)
        self.batch, self.typed, self._group, self._tags = batch, typed, group, tags

    def __len__(self) -> int:
        return len(self.batch)

    def filter(self, mask: Flags) -> "FileExamples":
        part = FileExamples(
            self.batch.filter(mask), self.weights is not None, self.typed, self._group, self._tags
        )
        part.rates = self.rates
        return part

    def locating(self) -> AbstractContextManager[None]:
        return restating(self.batch)


class FileDataset(Dataset):
    """Opened files. `weight` is the column of row weights that the source was opened with."""

    labels_are_text = True
    skips_unlabelled = True
    group: str | None = None
    """The column that names each row's group."""
    tags: TagReader | None = None
    """For several labels a row. A blank cell is then a row with no tag."""
    time: str | None = None
    """The column by which cross-validation puts the rows in order."""

    def __init__(
        self, source: Source, weight: str | None, feedback: Feedback, spelling: Spelling | None = None
    ) -> None:
        self.source, self.weight, self.feedback, self._spelling = source, weight, feedback, spelling
        self.labelled = self.unlabelled = 0
        """The rows of each kind in the last pass."""

    def sample(self) -> FileExamples:
        return self._examples(self.source.sample(SAMPLE_ROWS), self.group)

    def draw(self, sample: Examples, most: int, seed: int) -> FileExamples:
        assert isinstance(sample, FileExamples)
        labelled, rows = sample.classes()[0], self.source.rows or 0
        if rows <= SAMPLE_ROWS or sample.is_all:
            return sample
        # Rows without a label or a weight are among the file's, but not among those to draw from.
        rates = ClassRates.of(labelled, rows * len(labelled) // SAMPLE_ROWS, most, seed)
        start = 0

        def choose(batch: Batch) -> Ints:
            nonlocal start
            if not len(part := self._examples(batch)):
                return part.batch.lines
            with part.locating():
                classes, kept = part.classes()
            chosen, start = rates.draws(classes, start), start + len(classes)
            return (part.batch.lines if kept is None else part.batch.lines[kept])[chosen]

        with self.feedback.progress("Sampling", self.source.size) as advance:
            batch = self._respelt(self.source.select(choose, advance))
        drawn = FileExamples(batch, self.weight is not None, sample.typed, self.group, self.tags)
        drawn.rates = rates
        return drawn

    def batches(self, doing: str) -> Iterator[FileExamples]:
        """One pass over the labelled rows. `doing` names it on the progress bar."""
        self.labelled = self.unlabelled = 0
        with self.feedback.progress(doing, self.source.size) as advance:
            for batch in self.source.batches(advance, coded=True):
                examples = self._examples(batch)
                self.labelled += len(examples)
                self.unlabelled += len(batch) - len(examples)
                if len(examples):
                    yield examples

    def count(self, model: Model, tuning: Tuning | None = None) -> Counts:
        counts = count_all(self.batches("Counting"), model, tuning)
        if self.unlabelled and self.skips_unlabelled:
            self.feedback.note(f"Skipped {counted(self.unlabelled, 'row')} without a label.")
        if not self.labelled:
            raise DataError(
                "No row has a label, so nothing was changed. Name the column of classes with --target."
            )
        return counts

    def is_all_in(self, sample: Examples) -> bool:
        """Not if a row was left out, since only a pass reports those. If so, the sample stands for a pass."""
        assert isinstance(sample, FileExamples)
        if whole := self.source.is_flawless and len(sample) == self.source.rows:
            self.labelled, self.unlabelled = len(sample), 0
        return whole

    def _examples(self, batch: Batch, group: str | None = None) -> FileExamples:
        return FileExamples(self._respelt(batch), self.weight is not None, group=group, tags=self.tags)

    def _respelt(self, batch: Batch) -> Batch:
        return self._spelling.checked(batch) if self._spelling and not self.tags else batch


@contextmanager
def open_for(
    model: Model,
    paths: Sequence[Path],
    reading: ReadOptions,
    *,
    labelled: bool = False,
    target: str | None = None,
    keep: Sequence[str] = (),
    weight: str | None = None,
    allow_missing: bool | None = None,
    passes: int = 1,
    spelling: Spelling | None = None,
    feedback: Feedback = SILENT,
) -> Iterator[FileDataset]:
    """Open files as the model's schema says, with their labels if `labelled`, and note what was guessed.

    `allow_missing` is None for a command that has no such flag.
    """
    refuse_mail_filter(model)
    if labelled:
        refuse_class_folders(paths)
    wanted = (target or LAST) if labelled else None
    with open_data(
        paths,
        reading,
        _expected(model),
        target=wanted,
        keep=keep,
        weight=weight,
        passes=passes,
        tags=model.settings.multi_label,
    ) as source:
        feedback.note(*source.notes)
        found = set(source.names)
        absent = (
            []
            if source.sparse
            else [n for n, spec in model.schema if spec.family != IGNORE and n not in found]
        )
        some_left = len(absent) < len(model.schema.used)
        if absent and not (allow_missing and some_left):
            raise _lacking(absent, source.unmatched, some_left and allow_missing is not None)
        if absent:
            feedback.note(f"Taking as not given, since the data lacks them: {listed(absent)}.")
        files = FileDataset(source, weight, feedback, spelling)
        files.group = model.metadata.group_column if model.metadata.group_column in found else None
        files.tags = TagReader.of(model, spelling) if model.settings.multi_label else None
        yield files
        feedback.note(*source.closing_notes())


def _lacking(absent: list[str], unmatched: list[str], flag_helps: bool) -> DataError:
    lines = [f"The data lacks the model's {'columns' if absent[1:] else 'column'} {listed(absent)}."]
    if unmatched:
        close = next(((own, name) for name in absent[:20] if (own := nearest(name, unmatched))), None)
        rename = (
            f"If {quoted(close[0])} is {quoted(close[1])}, rename it"
            if close
            else "If a column was renamed, give it the model's name"
        )
        lines.append(f"It has {listed(unmatched)}, which the model does not know. {rename}.")
    else:
        lines.append("Check the header, and that it is the right file.")
    if flag_helps:
        lines.append(
            "Only if the values are not to be had, pass --allow-missing-columns to do without their evidence."
        )
    return DataError("\n".join(lines))


def refuse_class_folders(paths: Sequence[Path]) -> None:
    """`docs/*` names the folders of the classes, where their parent is meant."""
    folders = [path for path in paths if path.is_dir()]
    if len(folders) > 1 and len({folder.absolute().parent for folder in folders}) == 1:
        for folder in folders:
            if not any(entry.is_dir() for entry in folder.iterdir()):
                raise DataError(
                    f"{quoted(str(folder))} has no sub-folders to take the labels from.\n"
                    f"If each of these folders is a class, name the parent folder: {quoted(str(folder.parent))}."
                )


@contextmanager
def repeatable(path: Path) -> Iterator[Path]:
    """A path that can be opened twice: once to learn all its columns, and once as a model reads it."""
    if str(path) != "-" and (path.is_file() or path.is_dir() or not path.exists()):
        yield path
        return
    with tempfile.TemporaryDirectory(prefix="naively-") as folder:
        copy = Path(folder, "standard input" if str(path) == "-" else path.name)
        with open(copy, "wb") as file:
            if str(path) == "-":
                shutil.copyfileobj(sys.stdin.buffer, file)
            else:
                with open(path, "rb") as pipe:
                    shutil.copyfileobj(pipe, file)
        yield copy


def rows_of(model: Model, batch: Batch) -> Rows:
    """A batch from `open_for` as the model's rows. Any method of the model or its scorer takes these."""
    return match(batch.features, model.schema, allow_absent=True)


@contextmanager
def restating(batch: Batch) -> Iterator[None]:
    """Give the model's complaint about a row of this batch its file and line."""
    try:
        yield
    except CellError as error:
        raise batch.restated(error) from None


def _weights(batch: Batch) -> Floats:
    column = batch.kept.to_series(-1)
    weights = column.to_numpy()
    for row in np.flatnonzero(np.isnan(weights))[:1].tolist():
        raise DataError(
            f"{batch.where(row)}: the weight in column {quoted(column.name)} is missing or not a number.\n"
            "Give every row a weight."
        )
    return weights


def _expected(model: Model) -> Expected:
    columns = [
        ExpectedColumn(
            name,
            "text" if spec.family == IGNORE else spec.kind,
            spec.date_format,
            set(model.categories(column)) if spec.family == "categorical" else (),
        )
        for column, (name, spec) in enumerate(model.schema)
    ]
    stored = model.metadata.layout
    return Expected(
        columns, model.target, set(model.counts.keys), None if stored is None else Layout.of(stored)
    )
