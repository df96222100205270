"""A text's sentence embedding, as a Gaussian with a mean for each class and one shrunken covariance."""

from typing import Any

import numpy as np

from naively.data.rows import Rows
from naively.data.schema import Schema
from naively.data.texts import documents_of
from naively.data.tokens import TextOptions
from naively.families.family import Accumulator
from naively.kernels.threads import spans
from naively.stats.base import Classes
from naively.stats.records import Record
from naively.stats.scatter import Scatter
from naively.tables.table import Table
from naively.tables.whole_text import EmbeddingTable
from naively.tuning.column_term import ColumnTerm
from naively.tuning.term import Context

SPHERICAL_ROWS = 2
"""The covariance is shrunk to a sphere, as if by so many rows for each dimension."""
USUAL_SPREAD = 0.5
"""A unit vector's squared distance from its class's mean, until rows show it."""
BLOCK_ROWS = 1 << 14


class Embeddings(Accumulator[Scatter]):
    """Counted in either mode, from the first row on."""

    def __init__(self, schema: Schema, column: int) -> None:
        self.key, self.columns = f"embeddings {column}", np.array([column])
        self.options = TextOptions.of(schema.spec(column).text)

    def count(self, rows: Rows, classes: Classes) -> Scatter:
        encoder, documents = self.options.open_encoder(), documents_of(rows, int(self.columns[0]))
        blocks = (
            Scatter.of(encoder.embed(documents[p]), classes.take(p)) for p in spans(len(rows), BLOCK_ROWS)
        )
        total = next(blocks)
        for block in blocks:
            total.add(block, np.arange(classes.count))
        return total

    def restore(self, record: Record, n_classes: int) -> Scatter:
        return Scatter.from_record(record, n_classes)


def encoded_columns(schema: Schema) -> list[int]:
    return [j for j in schema.columns_of("text").tolist() if TextOptions.of(schema.spec(j).text).encoder]


class EmbeddingTerm(ColumnTerm):
    kind = "embedding"

    @classmethod
    def columns_in(cls, schema: Schema) -> list[int]:
        return encoded_columns(schema)

    def reads(self, schema: Schema) -> list[Accumulator[Any]]:
        return [Embeddings(schema, self.column)]

    def tables(self, context: Context) -> list[Table]:
        source = Embeddings(context.schema, self.column)
        scatter = context.counts.get(source.key, Scatter)
        weight, width, unit = scatter.tally.weight, len(scatter.products), context.units.min()
        if not self.weight or not weight.any():
            return []
        centre = scatter.sums.sum(0) / weight.sum()
        means = scatter.sums / np.where(weight > 0, weight, 1)[:, None]
        within = (scatter.products - scatter.sums.T @ means) / unit
        free, added = max(weight.sum() / unit - np.count_nonzero(weight), 0), SPHERICAL_ROWS * width
        variance = (max(np.trace(within), 0) + USUAL_SPREAD) / (free + 1) / width
        gaps = np.where(weight[:, None] > 0, means - centre, 0)
        covariance = (within + added * variance * np.eye(width)) / (free + added)
        slope = self.weight * np.linalg.solve(covariance, gaps.T)
        return [EmbeddingTable(self.column, source.options, slope, -((centre + gaps / 2) * slope.T).sum(1))]
