"""Feed a model from files: read them by its schema, and restate its errors with file and line."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from naively.arrays import Floats
from naively.cli.layout import layout_of, refuse_mail_filter
from naively.cli.messages import progress, say
from naively.data.alignment import match
from naively.data.keys import listed, nearest
from naively.data.rows import Rows
from naively.data.schema import IGNORE
from naively.errors import CellError, DataError, quoted
from naively.io.options import Expected, ExpectedColumn, ReadOptions
from naively.io.source import LAST, Batch, Source, open_data
from naively.model.metadata import Metadata
from naively.model.model import Model
from naively.render.numbers import counted
from naively.stats.categories import Categories
from naively.stats.counts import Counts, Label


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
) -> Iterator[Source]:
    """Open files as the model's schema says, with their labels if `labelled`, and say what was guessed.

    `allow_missing` is None for a command that has no such flag.
    """
    refuse_mail_filter(model)
    if labelled:
        refuse_class_folders(paths)
    wanted = (target or LAST) if labelled else None
    with open_data(
        paths, reading, _expected(model), target=wanted, keep=keep, weight=weight, passes=passes
    ) as source:
        say(*source.notes)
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
            say(f"Taking as empty, since the data lacks them: {listed(absent)}.")
        yield source
        say(*source.closing_notes())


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


@dataclass(frozen=True)
class Examples:
    """A batch whose rows all have a label."""

    batch: Batch
    weights: Floats | None

    @classmethod
    def of(cls, batch: Batch, weight: str | None) -> "Examples":
        """`weight` is the one that the source was opened with."""
        assert batch.labels is not None
        if batch.labels.null_count():
            batch = batch.filter(batch.labels.is_not_null())
        return cls(batch, None if weight is None else _weights(batch))

    def count(self, model: Model) -> Counts:
        with restating(self.batch):
            return model.count(rows_of(model, self.batch), self.batch.labels, self.weights)


def examples(source: Source, doing: str, weight: str | None = None) -> Iterator[Examples]:
    """One pass over the labelled rows, with a progress bar. Says how many rows had no label."""
    unlabelled = 0
    with progress(doing, source.size) as advance:
        for batch in source.batches(advance, coded=True):
            found = Examples.of(batch, weight)
            unlabelled += len(batch) - len(found.batch)
            if len(found.batch):
                yield found
    if unlabelled:
        say(f"Skipped {counted(unlabelled, 'row')} without a label.")


def weight_column(model: Model, given: str | None) -> str | None:
    """The column of row weights: the one given, or else the one that the model was trained with."""
    return given or model.metadata.weight_column


def remember_layout(model: Model, source: Source, weight: str | None) -> None:
    model.target = source.target
    model.metadata = Metadata(asdict(source.layout), weight, bool(source.documents))


def type_labels(model: Model) -> None:
    """Give a model's labels the type that they would have in a frame read from the same file."""
    model.relabel(typed_labels(model.counts.labels))


def typed_labels(labels: Sequence[Label]) -> list[Label]:
    """A file's labels are text. Where all spell whole numbers, or True and False, they become those."""
    texts = {str(label) for label in labels}
    if texts <= {"True", "False"}:
        return [str(label) == "True" for label in labels]
    return [int(label) for label in labels] if all(map(_is_whole, texts)) else list(labels)


def _is_whole(text: str) -> bool:
    return len(text) < 19 and text.removeprefix("-").isdecimal() and str(int(text)) == text


def _weights(batch: Batch) -> Floats:
    column = batch.kept.to_series(-1)
    weights = column.to_numpy()
    for row in np.flatnonzero(np.isnan(weights))[:1].tolist():
        raise DataError(
            f"{batch.where(row)}: the weight in column {quoted(column.name)} is missing or not a number.\n"
            "Give every row a weight."
        )
    return weights


def known_values(model: Model) -> dict[int, list[str]]:
    """The values of each category column, by its position."""
    return {
        int(family.columns[0]): statistic.table()[0]
        for family in model.families
        if isinstance(statistic := model.counts.statistics.get(family.key), Categories)
    }


def _expected(model: Model) -> Expected:
    known = {column: set(values) for column, values in known_values(model).items()}
    columns = [
        ExpectedColumn(
            name, "text" if spec.family == IGNORE else spec.kind, spec.date_format, known.get(j, ())
        )
        for j, (name, spec) in enumerate(model.schema)
    ]
    return Expected(columns, model.target, set(model.counts.keys), layout_of(model))
