"""A scorecard's characteristics: each term of a model as whole points for each of its bins."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from naively.arrays import Flags, Floats, Ints
from naively.caching import cached_property
from naively.data.keys import listed
from naively.errors import ModelError
from naively.explain.phrases import Wording, term_name
from naively.explain.summary import cell_counts, on_axes
from naively.families.bernoulli import Bernoulli
from naively.model.model import Model
from naively.stats.sums import Sums
from naively.tables.axes import Axis, BinAxis, CategoryAxis
from naively.tables.linear import Linear
from naively.tables.lookup import Lookup
from naively.tables.table import TermColumns

EMPTY_BIN_ROWS = 0.5
"""Added to both classes of a bin that lacks one, which keeps its weight of evidence finite."""
MOST_POOLED_NAMED = 3


@dataclass(frozen=True)
class Characteristic:
    """A column, or an interaction. Arrays have the shape of the axes' slots."""

    name: str
    axes: tuple[Axis, ...]
    labels: list[list[str]]
    """Of each axis's slots."""
    points: Ints
    counts: Floats
    """The rows of the scored class, then those of the other."""

    @property
    def table(self) -> Lookup:
        return Lookup("points", self.axes, self.points[..., None].astype(np.float64))

    def cells(self) -> Iterator[tuple[int, ...]]:
        """Every cell that a row can fall in. A number is never an unknown value."""
        return itertools.product(*(range(a.size + 1 + isinstance(a, CategoryAxis)) for a in self.axes))

    def label(self, cell: tuple[int, ...]) -> str:
        return " & ".join(labels[slot] for labels, slot in zip(self.labels, cell, strict=True))

    @cached_property
    def filled(self) -> Flags:
        return np.asarray(self.counts.sum(0) > 0)

    @cached_property
    def best(self) -> int:
        """The most points of any bin that has rows. A reason is the points lost from here."""
        return int(self.points[self.filled].max(initial=self.points.min()))

    @cached_property
    def evidence(self) -> tuple[Floats, float] | None:
        """Each bin's weight of evidence, ln(share of one class / share of the other), and the information value."""
        if not (totals := self.counts.reshape(2, -1).sum(1)).all():
            return None
        counts = self.counts + EMPTY_BIN_ROWS * ~self.counts.all(0)
        good, bad = counts[0] / totals[0], counts[1] / totals[1]
        woe = np.where(self.filled, np.log(good / bad), 0)
        return woe, float(((good - bad) * woe).sum())


def characteristics_of(model: Model, good: int, factor: float) -> list[Characteristic]:
    """In the order of the columns, and then the interactions. `factor` is the points of one unit of log odds."""
    wording, counted = Wording(model), _counts(model)
    found = {}
    for term, table in sorted(_flat_tables(model, counted).items(), key=lambda x: (len(x[0]), x[0])):
        axes, counts = counted[term]
        values = on_axes(table, axes)
        odds = values[..., good] - values[..., 1 - good]
        if not (np.abs(odds) * factor < 1e9).all():
            raise ModelError(
                f"A value of {listed([term_name(model.schema, term)])} rules out a class, which no number of "
                "points can say.\nTrain with some smoothing (alpha)."
            )
        labels = [[*wording.slots(axis)] for axis in axes]
        if isinstance(own := table.axes[0], CategoryAxis) and own.complete:
            (pooled,) = axes
            assert isinstance(pooled, CategoryAxis)
            labels[0][-1] = _rest([key for key in own.keys if pooled.slot_of_key(key) > pooled.size])
        found[term] = Characteristic(
            term_name(model.schema, term),
            axes,
            labels,
            np.rint(factor * odds).astype(np.int64),
            counts[[good, 1 - good]],
        )
    for column, sign in model.controls.signs(model.counts.keys).items():
        if (column,) in found:
            found[column,] = _still_monotonic(found, column, sign if good else -sign)
    return [part for part in found.values() if part.points.any() or part.filled.sum() > 1]


def _rest(pooled: list[str]) -> str:
    more = ", ..." * (len(pooled) > MOST_POOLED_NAMED)
    return f"any other ({', '.join(pooled[:MOST_POOLED_NAMED])}{more})" if pooled else "any other"


def _still_monotonic(found: dict[TermColumns, Characteristic], column: int, sign: int) -> Characteristic:
    """The column's own points, widened wherever rounding would let its interactions reverse a step."""
    own = found[column,]
    least = np.zeros(len(own.points) - 3, np.int64)
    for term, other in found.items():
        if column in term:
            steps = np.diff(np.moveaxis(sign * other.points, term.index(column), 0)[:-2], axis=0)
            least += steps.min(tuple(range(1, steps.ndim)))
    added = np.append(0, np.maximum(-least, 0).cumsum())
    return replace(own, points=own.points + sign * np.pad(added - added[len(added) // 2], (0, 2)))


def _counts(model: Model) -> dict[TermColumns, tuple[tuple[Axis, ...], Floats]]:
    """Those of every term that has bins: tuning's own, or else a category's or a flag's."""
    found = cell_counts(model)
    for family in model.families:
        if isinstance(family, Bernoulli):
            statistic, weight = model.counts.get(family.key, Sums), model.counts.weight
            present = statistic.total
            known = np.broadcast_to(family.answered(statistic, weight), present.shape)
            counts = np.stack([known - present, present, weight[:, None] - known, 0 * known], 2).round(9)
            for place, column in enumerate(family.columns.tolist()):
                if model.schema.spec(column).kind == "flag":
                    found.setdefault((column,), ((BinAxis(column, np.array([0.5])),), counts[:, place]))
    return found


def _flat_tables(
    model: Model, counted: dict[TermColumns, tuple[tuple[Axis, ...], Floats]]
) -> dict[TermColumns, Lookup]:
    """One lookup a term. A flag has only two values, so its slope is a table too."""
    found: dict[TermColumns, Lookup] = {}
    uneven: list[int] = []
    for table in model.scorer.tables:
        for place, term in enumerate(table.terms):
            if isinstance(table, Lookup) and term in counted:
                part = table
            elif isinstance(table, Linear) and term in counted and model.schema.spec(term[0]).kind == "flag":
                values = table.select(np.array([place])).at(np.array([[0.0], [1.0], [math.nan], [math.nan]]))
                part = Lookup(table.family, counted[term][0], values[:, 0])
            else:
                uneven += term
                continue
            found[term] = replace(part, values=part.values + found[term].values) if term in found else part
    if uneven:
        raise ModelError(
            f"A scorecard needs bins, but the model reads {listed(map(model.schema.name, sorted({*uneven})))} "
            "as a curve or as text.\nTrain in tuned mode with bins=5 and interactions=0 (--bins 5 --interactions 0). "
            "Choose no family for numbers, and ignore text."
        )
    return found
