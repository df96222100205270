"""The calibration of novelty: a factor model of the numbers, and held-out quantiles. `novelty.py` makes it."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from naively.arrays import Array, Floats, Ints
from naively.data.labels import Labelled
from naively.data.rows import ABSENT, Rows
from naively.data.schema import Schema
from naively.kernels.sparse import Sparse
from naively.stats.records import LARGEST, Record, amount_in, array_in, require, strings_in

SIGNS = ("doubt", "numbers", "categories", "words")
"""The ways in which a row can be strange."""
FEWEST_ROWS, SCORED_ROWS, MOST_ROWS = 20, 1000, 4000
MOST_CELLS = 250_000
LEVELS = 1 - np.geomspace(1, 0.001, 121)
"""The quantiles that are kept. They crowd toward the top, where thresholds are set."""


@dataclass(frozen=True)
class Reserve:
    """A copy of some learned rows, to calibrate on when novelty is first needed. It is never saved.

    So `fit` pays only for the copy.
    """

    rows: Rows
    labelled: Labelled

    @classmethod
    def draw(cls, rows: Rows, labelled: Labelled, seed: int) -> Self:
        matrix, schema = rows.data.matrix, rows.schema
        width = 1 + matrix.nnz // len(rows) if isinstance(matrix, Sparse) else max(1, len(schema.used))
        # Only the correlations of numbers gain by more rows than are scored.
        most = MOST_ROWS if any(spec.kind == "number" for spec in schema.specs) else SCORED_ROWS
        size = min(len(rows), most, max(MOST_CELLS // width, SCORED_ROWS // 4))
        drawn = np.sort(np.random.default_rng(seed).choice(len(rows), size, replace=False, shuffle=False))
        return cls(_detached(rows.take(drawn)), labelled.take(drawn))


def _detached(rows: Rows) -> Rows:
    """Rows that no longer refer to the table that they were taken from, and lack its ignored columns."""
    data, schema = rows.data, rows.schema
    if data.matrix is not None:
        return Rows(data, schema, rows.sources)
    rows.fetch_columns()
    sources = np.full(len(schema), ABSENT)
    sources[schema.used] = schema.used if rows.sources is None else rows.sources[schema.used]
    return Rows(replace(data, fetch=data.fetched.__getitem__), schema, sources)


@dataclass(frozen=True, eq=False)
class Correlations:
    """How the standardised `columns` vary together in each class, as in probabilistic PCA."""

    columns: Ints
    classes: list[str]
    loadings: Array
    """Float32, of shape (classes, columns, factors)."""
    noise: Floats
    """Each class's variance beside its factors."""


@dataclass(frozen=True, eq=False)
class NoveltyCalibration:
    correlations: Correlations
    quantiles: Floats
    """Among held-out rows, at `LEVELS`: of each of the `SIGNS`, and last of their combination."""
    learned: float
    """The weight of the model's rows when it was made."""

    def to_record(self) -> Record:
        return vars(self.correlations) | {"quantiles": self.quantiles, "learned": self.learned}

    @classmethod
    def from_record(cls, record: Record, schema: Schema) -> Self:
        columns, classes = (
            array_in(record, "columns", (None,), np.int64, 0, len(schema)),
            strings_in(record, "classes"),
        )
        require((np.diff(columns) > 0).all(), "novelty's columns are out of order")
        require(all(schema.spec(j).kind in ("number", "flag") for j in columns), "novelty reads no number")
        loadings = array_in(record, "loadings", (len(classes), len(columns), None), np.float32, -1e6, 1e6)
        require(loadings.shape[2] <= 64, "novelty has too many factors")
        noise = array_in(record, "noise", (len(classes),), least=1e-3, below=LARGEST)
        quantiles = array_in(
            record, "quantiles", (len(SIGNS) + 1, len(LEVELS)), least=-LARGEST, below=LARGEST
        )
        require((np.diff(quantiles) >= 0).all(), "novelty's quantiles are out of order")
        return cls(
            Correlations(columns, classes, loadings, noise), quantiles, amount_in(record, "learned", np.inf)
        )
