"""The tuned term that becomes a linear table: a slope for each number column and class."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from naively.arrays import Floats, Ints
from naively.data.schema import Schema
from naively.stats.base import take_classes
from naively.stats.records import Record, array_in, require
from naively.tables.linear import Linear
from naively.tuning.grids import Ranges
from naively.tuning.lookups import LARGEST, amount_in


@dataclass(frozen=True, eq=False)
class TunedSlopes:
    """A column is standardised as (position in its range - centre) / scale."""

    ranges: Ranges
    centre: Floats
    scale: Floats
    places: Ints
    """Which of the columns `precision` covers."""
    precision: Floats
    """The weighted inverse of their covariance within a class."""
    central_rows: float
    """The weight at the centre that is added to each class's mean."""
    correction: Floats | None
    """Of shape (tuned classes, columns)."""

    def standard_slopes(self, means: Floats, classes: Ints) -> tuple[Floats, Floats]:
        """Slopes and intercepts of shape (classes, columns), from standardised class means."""
        slope = np.zeros_like(means)
        slope[:, self.places] = means[:, self.places] @ self.precision
        intercept = -slope * means / 2
        return slope if self.correction is None else slope + take_classes(self.correction, classes), intercept

    def table(self, present: Floats, positions: Floats, classes: Ints) -> Linear:
        """From the weight of each class's values in each column, and their mean positions."""
        # A missing cell stands at the centre, as it did when the covariance was measured.
        share = present / np.maximum(present.max(1, keepdims=True) + self.central_rows, 1e-300)
        slope, intercept = self.standard_slopes(share * (positions - self.centre) / self.scale, classes)
        low, high = self.ranges.low, self.ranges.high
        slope = np.ascontiguousarray((slope / (self.scale * (high - low))).T)
        centre = low + self.centre * (high - low)
        return Linear(
            "slope", self.ranges.columns, slope, intercept.T.copy(), low=low, high=high, centre=centre
        )

    def to_record(self) -> Record:
        return {name: part for name, part in vars(self).items() if name != "ranges"} | vars(self.ranges)

    @classmethod
    def from_record(cls, record: Record, schema: Schema, n_classes: int) -> Self:
        columns = array_in(record, "columns", (None,), np.int64, 0, len(schema))
        width = len(columns)
        require(width and (np.diff(columns) > 0).all(), "the slopes' columns are out of order")
        require(
            np.isin(columns, schema.columns_of("gaussian", "bernoulli")).all(), "a slope has no number column"
        )
        low, high = (array_in(record, name, (width,), least=-1e170, below=1e170) for name in ("low", "high"))
        require((high - low > 1e-141).all(), "a slope's range is empty")
        places = array_in(record, "places", (None,), np.int64, 0, width)
        correction = None
        if record["correction"] is not None:
            correction = array_in(record, "correction", (n_classes, width), least=-LARGEST, below=LARGEST)
        return cls(
            Ranges(columns, low, high),
            array_in(record, "centre", (width,), least=-1, below=2),
            array_in(record, "scale", (width,), least=1e-4, below=2),
            places,
            array_in(record, "precision", (len(places), len(places)), least=-LARGEST, below=LARGEST),
            amount_in(record, "central_rows", np.inf),
            correction,
        )
