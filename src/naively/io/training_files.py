"""Files as the dataset of a new model: check the target, and add what a file says beyond its cells."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, replace
from pathlib import Path

import polars as pl

from naively.data.inference import SAMPLE_ROWS
from naively.data.keys import folded, is_numeral, suggestion
from naively.data.schema import IGNORE
from naively.data.tags import USE_TAGS, joined_label
from naively.errors import DataError, SettingError, quoted
from naively.io.batch import joined
from naively.io.dataset import FileDataset, FileExamples, refuse_class_folders
from naively.io.feedback import SILENT, Feedback
from naively.io.options import ReadOptions
from naively.io.source import LAST, Source, open_data
from naively.io.tags import TagReader
from naively.model.dataset import Examples
from naively.model.metadata import Metadata
from naively.model.model import Model
from naively.settings import Settings

_AS_WRITTEN = ("categorical", "text", IGNORE)


@contextmanager
def open_for_training(
    paths: Sequence[Path],
    reading: ReadOptions,
    settings: Settings,
    target: str | None = None,
    weight: str | None = None,
    feedback: Feedback = SILENT,
    group: str | None = None,
    time: str | None = None,
) -> Iterator["TrainingFiles"]:
    """Open files for any number of passes, and note what was guessed. The target is by default the last column."""
    families = settings.families if isinstance(settings.families, dict) else {}
    as_text = [name for name, family in families.items() if family in _AS_WRITTEN and name != time]
    as_text += [group] if group else []
    refuse_class_folders(paths)
    with open_data(
        paths,
        reading,
        target=target or LAST,
        as_text=as_text,
        weight=weight,
        passes=2,
        tags=settings.multi_label,
    ) as source:
        source.check_learnable()
        feedback.note(*source.notes)
        if weight and folded(weight) == folded(source.target or ""):
            raise SettingError(
                f"{quoted(weight)} cannot be both the class and the weight. Change --target or --weight."
            )
        if target is None and not source.sparse and not source.documents:
            last = "last column" + " beside the weights" * bool(weight)
            feedback.note(f"Taking the {last}, {quoted(source.target)}, as the class (--target).")
        files = TrainingFiles(source, weight, feedback, families)
        files.group, files.time = _role(source, "--group", group), _role(source, "--time", time)
        files.tags = TagReader() if settings.multi_label else None
        if source.lists_labels and not files.tags:
            feedback.note(
                f"{quoted(source.target)} holds lists, and each whole list is taken for one class. {USE_TAGS}"
            )
        yield files
        feedback.note(*source.closing_notes())


class TrainingFiles(FileDataset):
    def __init__(
        self, source: Source, weight: str | None, feedback: Feedback, families: dict[str, str]
    ) -> None:
        """`families` are those that the user chose, by column name or position from 1."""
        super().__init__(source, weight, feedback)
        self._families = {_column(source, name): family for name, family in families.items()}
        self._target_family = self._families.pop(str(source.target), None)
        if self._target_family not in (None, "categorical"):
            raise SettingError(
                f"{quoted(source.target)} is the target. Name another with --target, or leave out its --family."
            )

    def sample(self) -> FileExamples:
        """Its labels are checked to be classes."""
        source = self.source
        sample = FileExamples(
            source.sample(SAMPLE_ROWS), self.weight is not None, True, self.group, self.tags
        )
        if source.rows == 0:
            raise DataError("The data has a header but no rows. Check that it is the right file.")
        # Labels may be so scarce that the sample misses them, while all of them would fit in one.
        scarce = SAMPLE_ROWS < (source.rows or 0) < SAMPLE_ROWS**2 / (len(sample) + 1)
        if scarce and (parts := [part.batch.compact() for part in self.batches("Finding labels")]):
            sample = FileExamples(joined(parts), self.weight is not None, True, self.group)
            sample.is_all = True
        if not len(sample):
            raise DataError(
                f"No row has a label in {quoted(source.target)}. Name the column of classes with --target."
            )
        if not self._target_family and not source.documents:
            tags = [*map(str, sample.y.values)] if self.tags else None
            _check_target(sample.batch.labels if tags is None else pl.Series(tags), str(source.target))
        return sample

    def new_model(self, sample: Examples, settings: Settings) -> Model:
        """Row names and weights are ignored, documents are text, and the model remembers the file's layout."""
        assert isinstance(sample, FileExamples)
        source, named = self.source, dict(self._families)
        for_all = settings.families if isinstance(settings.families, str) else None
        unused = {source.row_names: "row names"} if source.row_names and source.row_names not in named else {}
        unused |= dict.fromkeys(sample.batch.kept.columns, "row weights")
        unused |= {self.group: "the rows' groups"} if self.group else {}
        reasons = dict(unused)
        if source.documents and source.row_names in unused:
            reasons[str(source.row_names)] = "the documents' file names"
        if source.documents and not for_all and source.documents not in named:
            named[source.documents], reasons[source.documents] = (
                "text",
                f"one document a {'file' if source.row_names else 'line'}",
            )
        if unused or not for_all:
            named = dict.fromkeys(source.names, for_all) if for_all else named
            settings = replace(settings, families=named | dict.fromkeys(unused, IGNORE))
        schema = sample.infer_schema(settings)
        if not source.sparse:
            specs = {
                column: replace(
                    spec, reason=reasons.get(name, spec.reason), date_format=source.parsing[name].date_format
                )
                for column, (name, spec) in enumerate(schema)
            }
            schema = schema.with_specs(specs)
        model = Model(settings, schema)
        model.target = source.target
        model.metadata = Metadata(
            asdict(source.layout),
            self.weight,
            bool(source.documents and source.row_names),
            group_column=self.group,
            tag_separator=self.tags.separator if self.tags else None,
        )
        return model


def _column(source: Source, name: str) -> str:
    """A column's name as the file spells it. A number is a position in the file, counted from 1."""
    names = list(source.names)
    names.insert((source.layout.target_position or len(names) + 1) - 1, str(source.target))
    alike = [name] if name in names else [other for other in names if folded(other) == folded(name)]
    if len(alike) == 1:
        return alike[0]
    return names[int(name) - 1] if name.isdecimal() and 1 <= int(name) <= len(names) else name


def _role(source: Source, flag: str, name: str | None) -> str | None:
    """The column that a flag names."""
    if name is None:
        return None
    if (column := _column(source, name)) == source.target:
        raise SettingError(
            f"{quoted(column)} is the target. Name another column with --target or with {flag}."
        )
    if source.sparse:
        raise SettingError(f"A sparse file has no column to name with {flag}. Leave the flag out.")
    if column not in source.names:
        raise DataError(f"{flag}: the data has no column {quoted(name)}. {suggestion(name, source.names)}")
    return column


def _check_target(sample: pl.Series | None, target: str) -> None:
    assert sample is not None
    labels = sample.unique(maintain_order=True).to_list()
    if len(labels) < 10:
        return
    values = [float(text) for label in labels if is_numeral(text := label.replace(",", "."))]
    if len(values) == len(labels) and _is_measurement(values, len(sample)):
        fault = (
            f"looks like a measurement: it has {len(labels):,} different numbers, such as {quoted(labels[0])}"
        )
    elif len(labels) >= 0.9 * len(sample):
        fault = f"looks like an id or free text: {len(sample):,} rows have {len(labels):,} different values"
        fault += f". {USE_TAGS[:-1]}" * bool(joined_label(labels))
    else:
        return
    raise DataError(
        f"The target {quoted(target)} {fault}.\nName the column of classes with --target, or group these values first. "
        f"If they are the classes, pass --family {quoted(target + '=categorical')}."
    )


def _is_measurement(values: list[float], rows: int) -> bool:
    """Numbered classes are whole and leave few gaps; amounts are fractional or scattered."""
    if not all(value.is_integer() for value in values):
        return len(values) > 20 or 2 * len(values) > rows
    return len(values) > 30 and max(values) - min(values) > 1.5 * len(values)
