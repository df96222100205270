"""A text's sentence embedding, as a Gaussian with a mean for each class and one shrunken covariance."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from naively.arrays import Floats
from naively.data.rows import Rows
from naively.data.schema import Schema
from naively.data.texts import documents_of
from naively.data.tokens import TextOptions
from naively.families.family import Accumulator
from naively.kernels.threads import spans
from naively.stats.base import Classes
from naively.stats.records import Record, amount_in, require, value_in
from naively.stats.scatter import Scatter
from naively.tables.table import Table
from naively.tables.whole_text import EmbeddingTable
from naively.tuning.sample import Sample
from naively.tuning.splitter import Split
from naively.tuning.term import Candidate, Context, OutOfFoldScores, Term, cross_fitted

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


@dataclass(frozen=True, eq=False)
class EmbeddingTerm(Term):
    kind = "embedding"

    column: int
    weight: float = 1.0

    @classmethod
    def candidates(cls, sample: Sample, split: Split) -> list[Candidate]:
        return sample.once(_embeddings)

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

    def to_record(self) -> Record:
        return dict(vars(self))

    @classmethod
    def from_record(cls, record: Record, schema: Schema, n_classes: int) -> Self:
        column = value_in(record, "column", int)
        require(column in encoded_columns(schema), "an embedding's column has no encoder")
        return cls(column, amount_in(record, "weight"))


def _embeddings(sample: Sample) -> list[Candidate]:
    found: list[Candidate] = []
    for column in encoded_columns(schema := sample.rows.schema):
        scores = cross_fitted(sample, [EmbeddingTerm(column)], [Embeddings(schema, column)])
        # Few rows in many dimensions overstate the evidence, far more than a weight's prior expects.
        scale = 1 / max(1.0, float(scores.std(1).mean()) / 2)
        weighted = partial(_weighted, EmbeddingTerm(column, scale))
        found.append(OutOfFoldScores(scale * scores, [(column,)], "text", weighted, sample.split))
    return found


def _weighted(term: EmbeddingTerm, weights: Floats) -> Term:
    return replace(term, weight=term.weight * float(weights[0]))
