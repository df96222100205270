"""Monitor the columns of a table: those that the model counts in cells, and those that it keeps moments of."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy.special import ndtr

from naively.arrays import Floats, Ints
from naively.data.rows import Rows
from naively.drift.class_shares import Means
from naively.drift.psi import (
    ColumnDrift,
    PsiTest,
    cells_of,
    compare,
    forgiving,
    greatest_change,
    last_and_rest,
    psi_terms,
    shares,
)
from naively.errors import quoted
from naively.explain.phrases import Wording
from naively.families.multinomial import Multinomial
from naively.kernels.sparse import Sparse
from naively.kernels.threads import spans
from naively.model.column_moments import ColumnMoments, pooled
from naively.model.model import Model
from naively.model.monitor import unseen_example
from naively.render.numbers import figure
from naively.stats.categories import Categories
from naively.stats.histogram import Histogram
from naively.stats.sums import Sums
from naively.tables.axes import Axis, BinAxis, CategoryAxis
from naively.tuning.edges import cuts
from naively.tuning.terms.lookup import LookupTerm

BLANK, UNSEEN = "blank", "never seen"
BINS, MOST_VALUES, FEWEST_ROWS_A_VALUE = 10, 50, 5
FEWEST_NUMBERS = 10
"""The mean of fewer is too far from normal to test."""
MOST_DESCRIBED = 1000
"""Of the columns that are followed by their moments, so many of the worst get words and cells."""
CELLS_AT_ONCE = 1 << 20
_DECILES = np.array([-np.inf, -1.282, -0.842, -0.524, -0.253, 0, 0.253, 0.524, 0.842, 1.282, np.inf])
"""Of the standard normal distribution."""


class ColumnMonitor(ABC):
    """Takes in new rows for some columns. It copies what it needs of the model when it is made."""

    @abstractmethod
    def add(self, rows: Rows) -> None: ...

    @abstractmethod
    def findings(self, level: float) -> Iterator[ColumnDrift]:
        """A change that comes about by chance more often than `level` is no drift."""

    @abstractmethod
    def means(self) -> Iterator[Means]: ...


class SlotMonitor(ColumnMonitor):
    """One column, whose slots on `axis` fall into the named cells as `cell_of` says."""

    def __init__(self, name: str, axis: Axis, cell_of: Ints, names: list[str], by_class: Floats) -> None:
        self._name, self.axis, self._cell_of, self._names = name, axis, cell_of, names
        self._by_class = np.array([np.bincount(cell_of, row, len(names)) for row in by_class])
        self._new, self._example = np.zeros(len(names)), ""
        self.mean: float | None = None
        """For a number column, that of training."""
        self._sum = 0.0

    @classmethod
    def of_values(cls, model: Model, column: int, statistic: Categories) -> "SlotMonitor":
        """Values that training saw once stand for those that it never saw (the Good-Turing estimate)."""
        keys, counts = statistic.table()
        sizes = counts.sum(0)
        common = np.argsort(-sizes, kind="stable")[:MOST_VALUES]
        common = common[sizes[common] >= min(FEWEST_ROWS_A_VALUE, max(2, sizes.sum() / 100))]
        cell_of = np.append(np.full(len(keys), len(common)), [len(common) + 1, len(common) + 2])
        cell_of[common] = np.arange(len(common))
        once, blank = sizes <= 1, _rest(model.counts.weight, counts.sum(1))
        by_class = np.column_stack([counts * ~once, blank, counts @ once])
        names = [*(quoted(keys[place]) for place in common), "rare values", BLANK, UNSEEN]
        return cls(model.schema.name(column), CategoryAxis(column, keys), cell_of, names, by_class)

    @classmethod
    def of_bins(cls, model: Model, wording: Wording, fine: BinAxis, counts: Floats) -> "SlotMonitor":
        """Bins are joined into tenths of the training rows. `counts` is classes by bins, and then blanks."""
        mass = counts[:, : fine.size].sum(0)
        kept = cuts(mass, BINS)
        axis = BinAxis(fine.column, fine.edges[kept])
        joined = np.add.reduceat(counts[:, : fine.size], np.append(0, kept + 1), 1)
        by_class = np.column_stack([joined, counts[:, fine.size], np.zeros(len(counts))])
        names = [*wording.slots(axis)[: axis.size], BLANK, UNSEEN]
        return cls(model.schema.name(axis.column), axis, np.arange(len(names)), names, by_class)

    def add(self, rows: Rows) -> None:
        found = np.bincount(self._cell_of[self.axis.slots(rows)], minlength=len(self._names))
        self._new += found
        if self.mean is not None:
            self._sum += float(np.nansum(rows.number(self.axis.column)))
        if found[-1] and not self._example and isinstance(self.axis, CategoryAxis):
            self._example = unseen_example(rows, self.axis)

    def findings(self, level: float) -> Iterator[ColumnDrift]:
        table = self._names, forgiving(self._by_class.sum(0), self._new, -3), self._new
        verdict, change = compare(*table[1:]), greatest_change(*table)
        change += f".{self._example}" if change.startswith(UNSEEN) and self._example else ""
        if self.mean is not None and (count := self._new[:-2].sum()) and not change.startswith(BLANK):
            change = f"the mean went from {figure(self.mean, 4)} to {figure(self._sum / count, 4)}; {change}"
        yield ColumnDrift(
            self._name, float(verdict.psi), bool(verdict.drifted(level)), change, cells_of(*table)
        )

    def means(self) -> Iterator[Means]:
        old, new = self._by_class.sum(0), self._new
        error = np.sqrt(shares(np.add(old + 0.5, new)) * (1 / max(old.sum(), 1) + 1 / new.sum()))
        yield Means(shares(self._by_class) / error, shares(new) / error)


class Averages(ColumnMonitor):
    """Columns of which the model keeps a mean and at most a variance, any number of them at once.

    A flag's cells follow from its mean. A number's are those of normal curves with the old and the new
    moments; but since it need not be normal, the chance of a change is judged by the moments themselves.
    """

    def __init__(self, model: Model, wording: Wording, moments: ColumnMoments, columns: Ints) -> None:
        self._schema, self._wording, self._moments, self._columns = model.schema, wording, moments, columns
        weight, mean = moments.weight.copy(), moments.mean.copy()
        counted = np.zeros(len(model.schema), bool)
        for family in model.families:
            if isinstance(family, Multinomial):
                sums, own = model.counts.get(family.key, Sums), family.columns
                weight[:, own] = model.counts.weight[:, None] - family.missing(sums, model.counts.weight)
                mean[:, own], counted[own] = sums.total / np.maximum(weight[:, own], 1e-300), True
        self._by_class, self._counted, self._flags = (
            mean[:, columns],
            counted[columns],
            moments.flags[columns],
        )
        self._present = weight.sum(0)[columns]
        self._blank = _rest(model.counts.weight.sum(), self._present)
        self._mean, variance = pooled(weight[:, columns], self._by_class, moments.variance[:, columns])
        # A count group keeps no variances, so each is taken for that of a geometric distribution.
        variance = np.where(self._counted, variance + self._mean * (1 + self._mean), variance)
        self._deviation = np.maximum(
            np.sqrt(variance), 1e-7 * np.abs(self._mean) * (variance < 1e-20 * self._mean**2)
        )
        self._deviation = np.maximum(self._deviation, np.where(self._flags | self._counted, 1e-3, 1e-100))
        self._rows, self._powers = 0, np.zeros((4, len(columns)))
        """The sums of the standardised values to the powers of 0, 1, 2 and 4."""

    def add(self, rows: Rows) -> None:
        rows.vet(self._columns)
        self._rows += len(rows)
        if isinstance(x := rows.numbers(self._columns), Sparse):
            values = np.where(self._flags[x.indices], np.heaviside(x.data, 0), x.data)
            zeros = len(rows) - np.bincount(x.indices, minlength=x.shape[1])
            self._powers += zeros * self._raised(np.zeros(x.shape[1]), slice(None))
            self._powers += [np.bincount(x.indices, p, x.shape[1]) for p in self._raised(values, x.indices)]
            return
        for part in spans(len(rows), max(1, CELLS_AT_ONCE // (4 * len(self._columns)))):
            self._powers += self._raised(self._moments.read(rows.take(part), self._columns), slice(None)).sum(
                1
            )

    @np.errstate(over="ignore")
    def _raised(self, x: Floats, places: slice | Ints) -> Floats:
        z = np.clip((x - self._mean[places]) / self._deviation[places], -1e30, 1e30)
        present = np.isfinite(x)
        z = np.where(present, z, 0)
        return np.array([present, z, z * z, (z * z) ** 2])

    def _standard(self) -> tuple[Floats, Floats, Floats, Floats]:
        """In old deviations: how far the mean moved, the new variance, and their squared standard errors."""
        count, old = np.maximum(self._powers[0], 1), np.maximum(self._present, 1)
        shift, square, fourth = self._powers[1:] / count
        variance, sizes = np.maximum(square - shift**2, 0), 1 / count + 1 / old
        return shift, variance, np.maximum(variance, 1) * sizes, np.maximum(fourth - square**2, 2) * sizes

    def _tables(self, level: float) -> tuple[Floats, Floats, PsiTest]:
        shift, variance, shift_error, variance_error = self._standard()
        count, known = self._powers[0], (self._powers[0] > 0) & (self._present > 0)
        moved = 2 * ndtr(-np.abs(shift) / np.sqrt(shift_error))
        widened = np.where(self._counted, 1, ndtr((1 - variance) / np.sqrt(variance_error)))
        # A batch that happens to lack a column's rare large values is narrow too, so that alone is no sign.
        changed = np.where(
            np.minimum(count, self._present) >= FEWEST_NUMBERS, 3 * np.minimum(moved, widened), 1
        )
        width = np.sqrt(np.where(changed < level, np.maximum(variance, 1e-6), 1))
        width = np.where(self._counted, np.sqrt(np.maximum(variance, 1)), width)
        edges = _DECILES * np.where(self._counted, width, 1)[:, None]
        old = np.tile(np.diff(ndtr(_DECILES)), (len(count), 1))
        new = np.where(known[:, None], np.diff(ndtr((edges - shift[:, None]) / width[:, None])), old)
        for table, mean in (old, self._mean), (new, self._mean + shift * self._deviation):
            present = np.clip(mean[self._flags], 0, 1).round(12)
            table[self._flags] = np.column_stack([1 - present, present, np.zeros((len(present), BINS - 2))])
        old = np.column_stack([old * self._present[:, None], self._blank])
        new = np.column_stack([new * count[:, None], self._rows - count])
        new[new < 1e-2] = 0
        verdict = compare(old, new)
        blanks = compare(last_and_rest(old), last_and_rest(new)).chance
        chance = np.minimum(3 * blanks, changed)
        return old, new, verdict._replace(chance=np.where(self._flags, verdict.chance, chance))

    def findings(self, level: float) -> Iterator[ColumnDrift]:
        old, new, verdict = self._tables(level)
        drifted, terms, (shift, variance, *_) = verdict.drifted(level), psi_terms(old, new), self._standard()
        for rank, place in enumerate(np.lexsort([-verdict.psi, ~drifted.astype(bool)]).tolist()):
            name = self._schema.name(self._columns[place])
            found = ColumnDrift(name, float(verdict.psi[place]), bool(drifted[place]), "", [])
            if rank < MOST_DESCRIBED:
                table = self._names(place), old[place], new[place]
                by_cell = self._flags[place] or 2 * terms[place, -1] > verdict.psi[place]
                if by_cell or not (self._powers[0, place] and self._present[place]):
                    blank = cells_of(*table)[-1]
                    change = (
                        blank.change()
                        if blank.name == BLANK and not self._flags[place]
                        else greatest_change(*table)
                    )
                else:
                    change = self._moved(place, shift[place], np.sqrt(variance[place]))
                found = replace(found, change=change, cells=cells_of(*table))
            yield found

    def _value(self, place: int, z: float) -> str:
        column, number = int(self._columns[place]), self._mean[place] + z * self._deviation[place]
        if self._schema.spec(column).kind == "date":
            return self._wording.value(column, round(number))
        digits = int(np.clip(2 + np.log10(1 + abs(number) / self._deviation[place]), 3, 9))
        return figure(np.exp(min(number, 700)) if self._moments.logs[column] else number, digits)

    def _names(self, place: int) -> list[str]:
        if self._flags[place]:
            return ["False", "True", *[""] * (BINS - 2), BLANK]
        edges = [self._value(place, z) for z in _DECILES[1:-1]]
        return [f"below {edges[0]}", *(f"from {edge}" for edge in edges), BLANK]

    def _moved(self, place: int, shift: float, width: float) -> str:
        mean = "geometric mean" if self._moments.logs[self._columns[place]] else "mean"
        words = f"the {mean} went from {self._value(place, 0)} to {self._value(place, shift)}"
        wider = not self._counted[place] and not 2 / 3 < width < 1.5 and width < 1e4
        return f"{words}, with {figure(width, 2)} times the spread" if wider else words

    def means(self) -> Iterator[Means]:
        shift, _, error, _ = self._standard()
        by_class = (self._by_class - self._mean) / self._deviation / np.sqrt(error)
        telling = np.argsort(-np.ptp(by_class, axis=0) * (self._powers[0] > 0))[:MOST_DESCRIBED]
        for place in telling[self._powers[0, telling] > 0]:
            yield Means(by_class[:, [place]], shift[[place]] / np.sqrt(error[place]))


def table_followers(model: Model) -> Iterator[ColumnMonitor]:
    """For each column but the texts, the best that the model's counts allow."""
    schema, counts, wording, cells = model.schema, model.counts, Wording(model), []
    moments = ColumnMoments(model.families, counts, len(schema))
    averaged = moments.flags.copy()
    for family in model.families:
        statistic, column = counts.statistics[family.key], int(family.columns[0])
        if isinstance(statistic, Categories):
            cells.append(SlotMonitor.of_values(model, column, statistic))
        elif isinstance(statistic, Histogram) and len(statistic.cells) > 1:
            table = np.column_stack([statistic.weight, _rest(counts.weight, statistic.weight.sum(1))])
            cells.append(
                SlotMonitor.of_bins(model, wording, BinAxis(column, statistic.bounds()[0][1:]), table)
            )
        else:
            averaged[family.columns] |= moments.weight[:, family.columns].any(0) | isinstance(
                family, Multinomial
            )
    for term in model.tuning.terms if model.tuning else []:
        if model.tuning and isinstance(term, LookupTerm):
            for (axis, *others), table in term.grid_counts(model.tuning.context(schema, counts)).items():
                if (
                    not others
                    and isinstance(axis, BinAxis)
                    and not moments.flags[axis.column]
                    and table.any()
                ):
                    cells.append(SlotMonitor.of_bins(model, wording, axis, table))
                    averaged[axis.column] = False
    for each in cells:
        if schema.spec(column := each.axis.column).kind == "number" and isinstance(each.axis, BinAxis):
            each.mean = float(moments.overall[column])
        yield each
    if averaged.any():
        yield Averages(model, wording, moments, np.flatnonzero(averaged))


def _rest(whole: Floats, part: Floats) -> Floats:
    return np.where(whole - part > 1e-9 * whole, whole - part, 0)
