"""The tuned terms that become lookup tables: one column's, or a pair's."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from naively.arrays import Array, Floats, Ints
from naively.data.schema import Schema
from naively.stats.base import take_classes
from naively.stats.records import Record, array_in, require, strings_in, value_in
from naively.tables.axes import Axis, BinAxis, CategoryAxis
from naively.tables.lookup import Lookup
from naively.tuning.binning import neighbourhood
from naively.tuning.grids import shape_of
from naively.tuning.lifts import Smoothing, evidence_of, smoothed_parts
from naively.tuning.sample import ordered_slots

LARGEST = 1e30
NEWCOMER_WEIGHT = 0.5
NEWCOMER_COLUMNS = 64


@dataclass(frozen=True)
class Roster:
    """The model's classes now, as the tuning knows them."""

    places: Ints
    """Each class's place at tuning, or -1 if it came later."""
    columns: int

    def weights(self, weight: float) -> Floats:
        """A column's weight was learned for other classes, and a new one may differ where those were alike."""
        least = NEWCOMER_WEIGHT * min(1, np.sqrt(NEWCOMER_COLUMNS / self.columns))
        return np.where(self.places < 0, max(weight, least), weight)


@dataclass(frozen=True, eq=False)
class TunedLookup:
    """`weight` times the evidence of the smoothed counts, plus a frozen correction."""

    axes: tuple[Axis, ...]
    smoothing: Smoothing
    weight: float
    correction: Array | None
    """Float32, of shape (tuned classes, *slots)."""

    @property
    def columns(self) -> tuple[int, ...]:
        return tuple(axis.column for axis in self.axes)

    @property
    def is_category(self) -> bool:
        """Such a table lists the values that the model knows now, and not only those on its axis."""
        return len(self.axes) == 1 and isinstance(self.axes[0], CategoryAxis)

    @property
    def family(self) -> str:
        return "pair" if len(self.axes) == 2 else "categorical" if self.is_category else "kernel"

    def values(self, counts: Floats, classes: Roster, slots: Ints | None = None) -> Floats:
        """From counts of shape (classes, *slots). `slots` gives each one's place on the frozen axis."""
        masses = [counts.sum((0, 2)), counts.sum((0, 1))] if len(self.axes) == 2 else [counts.sum(0)]
        kernels = [
            neighbourhood(mass, ordered_slots(axis), self.smoothing.bandwidth)
            for mass, axis in zip(masses, self.axes, strict=True)
        ]
        totals = counts.reshape(len(counts), -1).sum(1)
        values = evidence_of(smoothed_parts(counts, kernels), totals, self.smoothing.shrink)
        values *= self.weight if len(self.axes) == 2 else classes.weights(self.weight)[:, None]
        if self.correction is not None:
            correction = self.correction if slots is None else self.correction[:, slots]
            values += take_classes(correction, classes.places)
        return values

    def table(self, counts: Floats, classes: Roster) -> Lookup | None:
        """From the counts on the frozen axes."""
        return self._lookup(self.axes, counts, classes, None)

    def category_table(
        self, keys: list[str], counts: Floats, missing: Floats, classes: Roster
    ) -> Lookup | None:
        """From the counts of the values that the column has now."""
        frozen = self.axes[0]
        assert isinstance(frozen, CategoryAxis)
        places = {key: place for place, key in enumerate(frozen.keys)}
        slots = np.array([*(places.get(key, frozen.size + 1) for key in keys), frozen.size, frozen.size + 1])
        counts = np.column_stack([counts, missing, np.zeros(len(counts))])
        return self._lookup((CategoryAxis(frozen.column, keys),), counts, classes, slots)

    def _lookup(
        self, axes: tuple[Axis, ...], counts: Floats, classes: Roster, slots: Ints | None
    ) -> Lookup | None:
        if np.count_nonzero(counts.any(0)) < 2 or not (values := self.values(counts, classes, slots)).any():
            return None
        return Lookup(self.family, axes, np.ascontiguousarray(np.moveaxis(values, 0, -1)))

    def to_record(self, numbers: dict[Axis, int]) -> Record:
        axes = [numbers[axis] for axis in self.axes]
        return {
            "axes": axes,
            **self.smoothing._asdict(),
            "weight": self.weight,
            "correction": self.correction,
        }

    @classmethod
    def from_record(cls, record: Record, every_axis: list[Axis], n_classes: int) -> Self:
        numbers = value_in(record, "axes", list)
        require(
            all(isinstance(n, int) and 0 <= n < len(every_axis) for n in numbers), "a term has no such axis"
        )
        axes = tuple(every_axis[number] for number in numbers)
        require(1 <= len(axes) == len({axis.column for axis in axes}) <= 2, "a term is no column and no pair")
        smoothing = Smoothing(amount_in(record, "bandwidth"), amount_in(record, "shrink"))
        require(
            smoothing.shrink > 1e-9 and not 0 < smoothing.bandwidth < 1e-9, "a term's smoothing is too slight"
        )
        correction = None
        if record["correction"] is not None:
            correction = array_in(record, "correction", (n_classes, *shape_of(axes)), np.float32)
        return cls(axes, smoothing, amount_in(record, "weight"), correction)


def amount_in(record: Record, name: str, most: float = LARGEST) -> float:
    amount = value_in(record, name, float)
    require(0 <= amount < most, f"{name} is out of range")
    return amount


def axis_record(axis: Axis) -> Record:
    if isinstance(axis, BinAxis):
        return {"column": axis.column, "edges": axis.edges}
    return {"column": axis.column, "keys": axis.keys}


def axis_in(record: Record, schema: Schema) -> Axis:
    column = value_in(record, "column", int)
    require(0 <= column < len(schema), "an axis has no such column")
    family = schema.spec(column).family
    if "keys" in record:
        require(family == "categorical", "an axis does not suit its column")
        return CategoryAxis(column, strings_in(record, "keys"), complete=False)
    edges = array_in(record, "edges", (None,))
    require(family in ("gaussian", "bernoulli"), "an axis does not suit its column")
    require(
        len(edges) < 1024 and (edges[1:] > edges[:-1]).all(), "an axis's edges are too many or out of order"
    )
    return BinAxis(column, edges)
