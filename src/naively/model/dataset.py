"""Labelled rows as the trainer sees them: a sample, and a pass over all of them in batches."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Iterable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from typing import Any

import numpy as np

from naively.arrays import Ints
from naively.data.frames import Data, as_data
from naively.data.inference import SAMPLE_ROWS, infer_schema, sample_positions
from naively.data.labels import Labelled, read_groups, read_labels, refuse_measurement
from naively.data.rows import Rows, match
from naively.data.sampling import ClassRates
from naively.data.schema import Schema
from naively.data.tags import TagSets, read_tags
from naively.errors import DataError
from naively.families.family import known_families
from naively.model.batch_counts import count_rows, total_of
from naively.model.labels import label_type_of
from naively.model.model import Model
from naively.settings import Settings
from naively.stats.counts import Counts
from naively.tuning.tuning import Tuning


class Dataset(ABC):
    """Rows in memory (`Examples`), in files (`io.dataset`) or on a cluster (`distributed.api`)."""

    labels_are_text = False
    """Whether the labels have no type of their own, as in a CSV file."""

    @abstractmethod
    def sample(self) -> "Examples":
        """A uniform sample of `SAMPLE_ROWS` rows, or all the rows if they are fewer or already in memory."""

    @abstractmethod
    def draw(self, sample: "Examples", most: int, seed: int) -> "Examples":
        """About `most` rows drawn by class, at the `rates` that suit the `sample`; or that, if it has all rows."""

    @abstractmethod
    def count(self, model: Model, tuning: Tuning | None = None) -> Counts:
        """The counts of all the rows, under the model's tuning unless another is given. Changes no model."""

    def is_all_in(self, sample: "Examples") -> bool:
        """Whether the sample has every row, so that its counts are the dataset's."""
        return sample is self

    def new_model(self, sample: "Examples", settings: Settings) -> Model:
        """An empty, untuned model for these columns. A dataset adds what it knows beyond the sample."""
        return Model(settings, sample.infer_schema(settings))


class Examples(Dataset):
    """One batch in memory. Whatever a row carries, such as its label, weight and group, is read here and only here."""

    allow_absent = False
    """Whether a model's column that the rows lack is taken as empty."""

    rates: ClassRates | None = None
    """Those at which the rows were drawn, if some were left behind."""

    def __init__(self, x: Any, y: Any, weights: Any = None, groups: Any = None) -> None:
        self.x, self.y, self.weights, self.groups = x, y, weights, groups
        self._data: Data | None = None
        self._labelled: tuple[Labelled, Ints | None] | None = None
        self._rows: Rows | None = None

    @staticmethod
    def of(rows: Rows, labelled: Labelled) -> "Examples":
        """Rows that have been read already."""
        examples = Examples(rows, None)
        examples._labelled = labelled, None
        return examples

    def sample(self) -> "Examples":
        return self

    def draw(self, sample: "Examples", most: int, seed: int) -> "Examples":
        labelled, kept = self.classes()
        if len(labelled) <= max(most, SAMPLE_ROWS):
            return self
        drawn, uniform = copy.copy(self), labelled.take(sample_positions(len(labelled), 0))
        drawn.rates = ClassRates.of(uniform, len(labelled), most, seed)
        chosen = np.flatnonzero(drawn.rates.draws(labelled, 0))
        drawn._labelled = labelled.take(chosen), chosen if kept is None else kept[chosen]
        return drawn

    def count(self, model: Model, tuning: Tuning | None = None) -> Counts:
        with self.locating():
            return count_rows(model.accumulators(tuning), *self.read(model))

    def new_model(self, sample: "Examples", settings: Settings) -> Model:
        model, name = super().new_model(sample, settings), getattr(self.y, "name", None)
        model.target = name if isinstance(name, str) and name else None
        if isinstance(self.y, TagSets):
            model.metadata = replace(model.metadata, tag_form=self.y.form, tag_separator=self.y.separator)
        else:
            model.metadata = replace(model.metadata, label_type=label_type_of(self.y))
        return model

    def locating(self) -> AbstractContextManager[None]:
        """A block in which a `CellError` is restated with the place that its row came from."""
        return nullcontext()

    def rows(self, schema: Schema) -> Rows:
        """Every row. They are kept, so that tuning and counting convert each column once between them."""
        if isinstance(self.x, Rows) and self.x.schema is schema:
            return self.x
        if self._rows is None or self._rows.schema is not schema:
            self._rows = match(self._table(), schema, self.allow_absent)
        return self._rows

    def read(self, model: Model) -> tuple[Rows, Labelled]:
        """The rows whose weight is not zero, and their classes."""
        rows, (labelled, kept), known = self.rows(model.schema), self.classes(), model.counts.keys
        labelled = labelled.like(known)
        if known and not set(labelled.keys).issubset(known):
            refuse_measurement(labelled)
        return rows if kept is None else rows.take(kept), labelled

    def infer_schema(self, settings: Settings) -> Schema:
        data, (labelled, kept) = self._table(), self.classes()
        if len(data) and not len(labelled):
            raise DataError(
                "Every row has a weight of zero, so there is nothing to learn. Give some a weight."
            )
        refuse_measurement(labelled)
        kinds = {name: family.kinds for name, family in known_families().items()}
        schema = infer_schema(
            data if kept is None else data.take(kept), settings.families, kinds, settings.text
        )
        self._rows = Rows(data, schema)
        return schema

    def _table(self) -> Data:
        if self._data is None:
            self._data = as_data(self.x.data if isinstance(self.x, Rows) else self.x)
        return self._data

    def classes(self) -> tuple[Labelled, Ints | None]:
        """The labels and groups of the rows whose weight is not zero and, if some were dropped, their positions."""
        if self._labelled is None:
            read: Any = read_tags if isinstance(self.y, TagSets) else read_labels
            labelled, kept = read(self.y, self.weights, len(self._table()))
            if self.groups is not None:
                groups = read_groups(self.groups, len(self._table()))
                labelled = replace(labelled, groups=groups if kept is None else groups[kept])
            self._labelled = labelled, kept
        return self._labelled


def count_all(batches: Iterable[Examples], model: Model, tuning: Tuning | None = None) -> Counts:
    """The counts of a stream of batches, of which one at a time is in memory."""
    return total_of(
        (batch.count(model, tuning) for batch in batches), model.accumulators(tuning), model.schema
    )
