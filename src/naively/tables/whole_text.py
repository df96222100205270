"""Tables that score a text as a whole. Reasons show them as one bar, beside those of its words."""

from dataclasses import dataclass

import numpy as np

from naively.arrays import Flags, Floats
from naively.caching import cached_property
from naively.data.encoder import Encoder
from naively.data.rows import Rows
from naively.data.texts import documents_of
from naively.data.tokens import TextOptions
from naively.tables.table import Table, TermColumns
from naively.tables.text import Tempering

EMBEDDING, UNLABELLED = "embedding", "unlabelled"
"""The `family` of a table that adds to a column's own: from an encoder, or from unlabelled rows."""


@dataclass(frozen=True, eq=False)
class WholeText(Table):
    column: int

    @property
    def terms(self) -> list[TermColumns]:
        return [(self.column,)]

    def contributions(self, rows: Rows) -> Floats:
        self.add_scores(rows, out := np.zeros((len(rows), self.classes)))
        return out[:, None]

    @property
    def classes(self) -> int:
        raise NotImplementedError


@dataclass(frozen=True, eq=False)
class EmbeddingTable(WholeText):
    """A text that is not missing adds `embedding @ slope + intercept`."""

    options: TextOptions
    slope: Floats
    intercept: Floats
    family = EMBEDDING

    @property
    def classes(self) -> int:
        return len(self.intercept)

    @cached_property
    def _encoder(self) -> Encoder:
        """Opened late, so that a model can be shown and merged without it."""
        return self.options.open_encoder()

    def add_scores(self, rows: Rows, out: Floats) -> None:
        vectors = self._encoder.embed(documents_of(rows, self.column))
        out += vectors @ self.slope + np.outer(vectors.any(1), self.intercept)

    def has_evidence(self, rows: Rows) -> Flags:
        return np.array([document is not None for document in documents_of(rows, self.column)], bool)


@dataclass(frozen=True, eq=False)
class TemperedText(WholeText):
    """Another table of the text, centred and tempered."""

    table: Table
    width: int
    tempering: Tempering
    family = UNLABELLED

    @property
    def classes(self) -> int:
        return self.width

    def add_scores(self, rows: Rows, out: Floats) -> None:
        self.table.add_scores(rows, scores := np.zeros(out.shape))
        out += (scores - scores.mean(1, keepdims=True)) * self.tempering.of_scores(scores)[:, None]

    def has_evidence(self, rows: Rows) -> Flags:
        return self.table.has_evidence(rows)
