"""A batch of typed rows that knows the file and line of each."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from naively.arrays import Ints
from naively.errors import CellError, DataError
from naively.io.reservoir import compacted
from naively.io.table import Rows


@dataclass(frozen=True)
class Batch:
    """Typed rows, each with its file and line.

    `features` is a Polars frame or, from a sparse format, a SciPy CSR array.
    `labels` are text (or an enum of it, if asked for), null where a row has none.
    `kept` has the columns asked for as they were written.
    """

    features: Any
    labels: pl.Series | None
    kept: pl.DataFrame
    lines: Rows
    # Row i is from `places[origins[i]]`, which reads like "sales.csv, line".
    origins: Rows
    places: Sequence[str]

    def __len__(self) -> int:
        return len(self.lines)

    def where(self, row: int) -> str:
        return f"{self.places[self.origins[row]]} {self.lines[row]:,}"

    def restated(self, error: CellError) -> DataError:
        """The error about one of these rows, with its file and line."""
        return DataError(f"{self.where(error.row)}: {error.problem}\n{error.remedy}")

    def filter(self, mask: ArrayLike | pl.Series) -> "Batch":
        return self.take(np.flatnonzero(np.asarray(mask)))

    def take(self, rows: Ints) -> "Batch":
        labels = None if self.labels is None else self.labels.gather(rows)
        features, kept = _take(self.features, rows), _take(self.kept, rows)
        return Batch(features, labels, kept, self.lines[rows], self.origins[rows], self.places)

    def compact(self) -> "Batch":
        """With strings of its own, so that it can be kept without the text it was cut from, and joined."""
        features = compacted(self.features) if isinstance(self.features, pl.DataFrame) else self.features
        labels = None if self.labels is None else self.labels.cast(pl.String) + ""
        return replace(self, features=features, labels=labels, kept=compacted(self.kept))


def _take(data: Any, rows: Ints) -> Any:
    return pl.DataFrame(height=len(rows)) if isinstance(data, pl.DataFrame) and not data.width else data[rows]


def joined(batches: Sequence[Batch]) -> Batch:
    """Concatenate batches of one source."""
    first = batches[0]
    if len(batches) == 1:
        return first
    if isinstance(first.features, pl.DataFrame):
        features = pl.concat([batch.features for batch in batches])
    else:
        from scipy import sparse

        features = sparse.vstack([batch.features for batch in batches], format="csr")
    labels = [batch.labels for batch in batches if batch.labels is not None]
    return Batch(
        features,
        pl.concat(labels) if labels else None,
        pl.concat([batch.kept for batch in batches]),
        np.concatenate([batch.lines for batch in batches]),
        np.concatenate([batch.origins for batch in batches]),
        first.places,
    )
