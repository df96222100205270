"""How unlikely a row's own values are in one class: its numbers together, its categories, and its words.

Each part gives a figure for each row, which is NaN if the row has no such value, and can name the
strangest values. It is built from the counts, so it follows whatever the model learns.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np

from naively.arrays import Array, Floats, Ints
from naively.data.rows import Rows
from naively.data.schema import Schema
from naively.data.texts import documents_of
from naively.errors import quoted
from naively.families.family import Family
from naively.families.multinomial import Multinomial
from naively.families.text import PLAIN_VIEW
from naively.kernels.batch_tokenise import cut
from naively.kernels.constants import CLASS_BITS
from naively.kernels.spans import decoded, owners
from naively.kernels.sparse import Sparse
from naively.model.calibration import Correlations
from naively.model.column_moments import ColumnMoments
from naively.render.numbers import exact
from naively.stats.categories import Categories
from naively.stats.counts import Counts
from naively.stats.sums import Sums
from naively.stats.tokens import TokenCounts
from naively.tables.axes import CategoryAxis

MOST_NUMBERS, MOST_FACTORS, MOST_LOADINGS = 1000, 16, 100_000
LEAST_VARIANCE = 0.05
"""This share of a column's variance is added to each class's, so that no class is a point."""
LEAST_NOISE = 0.03
FAR = 3.0
"""In deviations: a number that is worth naming."""
BACKGROUND = 0.1
"""The share of all classes together in each class's values (Jelinek-Mercer smoothing)."""
RARITY = 0.5
"""How much of a value's rarity in all classes is forgiven. With 1 the figure is a likelihood ratio."""
SELDOM = 0.1
"""A value is worth naming if its class has it this much less often than all classes do."""


class Oddity(NamedTuple):
    row: int
    surprise: float
    words: str


class Part(ABC):
    sign: ClassVar[str]

    @abstractmethod
    def sums(self, rows: Rows, classes: Ints) -> tuple[Array, Array]:
        """Each row's summed surprise in its class, and how many values that is of."""

    @abstractmethod
    def oddities(self, rows: Rows, classes: Ints, names: Sequence[str]) -> Iterator[Oddity]: ...


class Numbers(Part):
    """The squared Mahalanobis distance from the class's mean, over the numbers that a row has."""

    sign = "numbers"

    def __init__(self, schema: Schema, moments: ColumnMoments, keys: list[str], fitted: Correlations) -> None:
        self._schema, self._moments, self._fitted, columns = schema, moments, fitted, fitted.columns
        self._mean, spread = moments.mean[:, columns], moments.spread[columns]
        variance = np.where(moments.weight[:, columns] > 1, moments.variance[:, columns], spread)
        least = np.where(spread > 1e-20 * self._mean**2, 0, 1e-12 * self._mean**2 + 1e-200)
        self._deviation = np.sqrt(variance + LEAST_VARIANCE * spread + least)
        self._unknown = moments.weight[:, columns].sum(0) == 0
        places = {key: place for place, key in enumerate(fitted.classes)}
        self._places = [places.get(key) for key in keys]

    @np.errstate(over="ignore", invalid="ignore")
    def standardised(self, rows: Rows, classes: Ints) -> Floats:
        x = self._moments.read(rows, self._fitted.columns)
        x[:, self._unknown] = np.nan
        return np.asarray(np.clip((x - self._mean[classes]) / self._deviation[classes], -1e3, 1e3))

    def _solved(self, z: Floats, classes: Ints) -> tuple[Floats, Floats]:
        """The inverse covariance times `z`, by the Woodbury identity, and about that inverse's diagonal."""
        present, solved, diagonal = ~np.isnan(z), np.nan_to_num(z), np.ones(z.shape)
        for label in np.unique(classes).tolist():
            if (place := self._places[label]) is None:
                continue
            loadings, noise = self._fitted.loadings[place].astype(np.float64), self._fitted.noise[place]
            own, ridge = np.flatnonzero(classes == label), noise * np.eye(loadings.shape[1])
            inverse = np.linalg.inv(loadings.T @ loadings + ridge)
            along = solved[own] @ loadings
            factors, holed = along @ inverse, ~present[own].all(1)
            if holed.any():
                outer = (loadings[:, :, None] * loadings[:, None]).reshape(len(loadings), -1)
                inner = (present[own[holed]] @ outer).reshape(holed.sum(), *ridge.shape) + ridge
                factors[holed] = np.linalg.solve(inner, along[holed][:, :, None])[:, :, 0]
            solved[own] = present[own] * (solved[own] - factors @ loadings.T) / noise
            diagonal[own] = (1 - (loadings @ inverse * loadings).sum(1)) / noise
        return solved, diagonal

    def sums(self, rows: Rows, classes: Ints) -> tuple[Floats, Floats]:
        z = self.standardised(rows, classes)
        return np.nansum(z * self._solved(z, classes)[0], 1), (~np.isnan(z)).sum(1)

    def oddities(self, rows: Rows, classes: Ints, names: Sequence[str]) -> Iterator[Oddity]:
        z = self.standardised(rows, classes)
        solved, diagonal = self._solved(z, classes)
        # One wild number makes those that go with it look odd too, so only the oddest of those is named.
        given = np.abs(solved) / np.sqrt(np.maximum(diagonal, 1e-9))
        given *= given == given.max(1, keepdims=True)
        for row, place in np.argwhere((np.abs(z) > FAR) | (given > FAR)).tolist():
            column, alone = int(self._fitted.columns[place]), abs(z[row, place]) > FAR
            value, high = rows.number(column)[row], (z if alone else solved)[row, place] > 0
            shown, how = exact(value), "high" if high else "low"
            if self._schema.spec(column).kind == "flag":
                shown, how = str(bool(value > 0)), "rare"
            where = f"for {names[classes[row]]}" if alone else "beside the other values"
            size = max(abs(z[row, place]), given[row, place])
            yield Oddity(row, size**2 / 2, f"{self._schema.name(column)} is {shown}, {how} {where}")


class Occurrences(NamedTuple):
    """Each time that a row has a value: how often, and the value's count in the row's class and in all."""

    rows: Ints
    times: Floats | float
    own: Floats
    overall: Array


class Values(Part):
    """The mean negative log likelihood of things that are counted: categories, words, or a group's columns."""

    _totals: Floats

    @abstractmethod
    def _occurrences(self, rows: Rows, classes: Ints) -> Occurrences: ...

    @abstractmethod
    def _named(self, rows: Rows, chosen: Ints) -> list[str]:
        """Some of the occurrences, as the subject of a sentence."""

    def _rates(self, found: Occurrences, classes: Ints) -> tuple[Floats, Floats, Floats]:
        overall = (found.overall + 0.5) / (self._totals.sum() + 0.5)
        own = found.own / np.maximum(self._totals, 1e-300)[classes[found.rows]]
        return own, overall, RARITY * np.log(overall) - np.log(BACKGROUND * overall + (1 - BACKGROUND) * own)

    def sums(self, rows: Rows, classes: Ints) -> tuple[Array, Array]:
        found = self._occurrences(rows, classes)
        times = np.broadcast_to(found.times, found.rows.shape)
        surprise = times * self._rates(found, classes)[2]
        return np.bincount(found.rows, surprise, len(rows)), np.bincount(found.rows, times, len(rows))

    def oddities(self, rows: Rows, classes: Ints, names: Sequence[str]) -> Iterator[Oddity]:
        found = self._occurrences(rows, classes)
        own, overall, surprise = self._rates(found, classes)
        chosen = np.flatnonzero(own < SELDOM * overall)
        for place, name in zip(chosen.tolist(), self._named(rows, chosen), strict=True):
            row = int(found.rows[place])
            where = f" in {names[classes[row]]}" if found.overall[place] else ""
            yield Oddity(row, surprise[place], f"{name}, {'rare' if own[place] else 'never seen'}{where}")


class Category(Values):
    sign = "categories"

    def __init__(self, column: int, statistic: Categories) -> None:
        keys, counts = statistic.table()
        self._axis, self._counts = (
            CategoryAxis(column, keys, complete=False),
            np.pad(counts, [(0, 0), (0, 2)]),
        )
        self._totals, self._overall = counts.sum(1), self._counts.sum(0)

    def _occurrences(self, rows: Rows, classes: Ints) -> Occurrences:
        slots = self._axis.slots(rows)
        filled = np.flatnonzero(slots != self._axis.size)
        return Occurrences(
            filled, 1.0, self._counts[classes[filled], slots[filled]], self._overall[slots[filled]]
        )

    def _named(self, rows: Rows, chosen: Ints) -> list[str]:
        codes, keys = rows.distinct(column := self._axis.column)
        filled = codes[self._axis.slots(rows) != self._axis.size]
        return [f"{rows.schema.name(column)} is {quoted(keys[code])}" for code in filled[chosen].tolist()]


class Words(Values):
    sign = "words"

    def __init__(self, column: int, statistic: TokenCounts) -> None:
        vocabulary = statistic.vocabularies[PLAIN_VIEW].snapshot()
        self._column, self._view, self._lexicon = column, statistic.views[PLAIN_VIEW], vocabulary.lexicon
        self._cells, self._totals = vocabulary.cells(), vocabulary.class_totals()
        self._overall = np.bincount(self._cells.tokens, self._cells.counts, len(vocabulary) + 1)

    def _occurrences(self, rows: Rows, classes: Ints) -> Occurrences:
        spans = next(cut(documents_of(rows, self._column), [self._view]))
        tokens, owning, cells = self._lexicon.find(spans).astype(np.int64), owners(spans.rows), self._cells
        keys = tokens << CLASS_BITS | classes[owning]
        places = np.minimum(np.searchsorted(cells.keys, keys), len(cells) - 1)
        return Occurrences(
            owning, 1.0, cells.counts[places] * (cells.keys[places] == keys), self._overall[tokens]
        )

    def _named(self, rows: Rows, chosen: Ints) -> list[str]:
        spans = next(cut(documents_of(rows, self._column), [self._view]))
        return [f"the word {quoted(decoded(word))}" for word in spans.take(chosen).pieces()]


class CountGroup(Values):
    sign = "words"

    def __init__(self, columns: Ints, statistic: Sums) -> None:
        self._columns, self._counts = columns, statistic.total.copy()
        self._totals, self._overall = self._counts.sum(1), self._counts.sum(0)

    def _entries(self, rows: Rows) -> tuple[Ints, Ints, Floats]:
        if isinstance(x := rows.numbers(self._columns), Sparse):
            return x.entry_rows()[kept := x.data > 0], x.indices[kept], x.data[kept]
        owning, places = np.nonzero(x > 0)
        return owning, places, x[owning, places]

    def _occurrences(self, rows: Rows, classes: Ints) -> Occurrences:
        owning, places, times = self._entries(rows)
        return Occurrences(owning, times, self._counts[classes[owning], places], self._overall[places])

    def _named(self, rows: Rows, chosen: Ints) -> list[str]:
        return [f"{rows.schema.name(j)} is above 0" for j in self._columns[self._entries(rows)[1][chosen]]]


def counted_parts(families: Sequence[Family[Any]], counts: Counts) -> Iterator[Part]:
    for family in families:
        statistic, column = counts.statistics[family.key], int(family.columns[0])
        if isinstance(statistic, Categories):
            yield Category(column, statistic)
        elif isinstance(statistic, TokenCounts) and len(statistic.vocabularies[PLAIN_VIEW]):
            yield Words(column, statistic)
        elif isinstance(statistic, Sums) and isinstance(family, Multinomial):
            yield CountGroup(family.columns, statistic)


def number_columns(schema: Schema, moments: ColumnMoments) -> Ints:
    """Of very many, those whose classes differ most. Dates move on, so they are left out."""
    columns = np.flatnonzero(moments.weight.any(0))
    within = (moments.weight * moments.variance).sum(0)[columns] / moments.weight.sum(0)[columns]
    unexplained = (within + 1e-300) / (moments.spread[columns] + 1e-300)
    best = np.sort(columns[np.argsort(unexplained, kind="stable")[:MOST_NUMBERS]])
    return np.array([j for j in best.tolist() if schema.spec(j).kind != "date"], np.int64)


def fit_correlations(z: Floats, classes: Ints, keys: list[str], columns: Ints) -> Correlations:
    """From standardised rows. The covariance is shrunk toward the identity, more if the rows are few."""
    width, labels = len(columns), np.flatnonzero(np.bincount(classes) > 2)
    rank = min(MOST_FACTORS, max(width - 1, 0), MOST_LOADINGS // max(1, width * len(labels)))
    labels = labels if rank else labels[:0]
    loadings, noise = np.zeros((len(labels), width, rank), np.float32), np.ones(len(labels))
    for place, label in enumerate(labels.tolist()):
        own = z[classes == label]
        shrink = LEAST_NOISE + 0.5 * width / (width + len(own))
        # A blank stands at the mean, and the other rows make up its column's variance.
        own = np.nan_to_num(own) / np.sqrt(np.maximum((~np.isnan(own)).sum(0), 1))
        _, roots, axes = np.linalg.svd(own, full_matrices=False)
        rest = (roots[rank:] ** 2).sum() / (width - rank)
        gains = np.sqrt((1 - shrink) * np.maximum(roots[:rank] ** 2 - rest, 0))
        loadings[place, :, : len(gains)], noise[place] = axes[:rank].T * gains, (1 - shrink) * rest + shrink
    return Correlations(columns, [keys[label] for label in labels], loadings, noise)
