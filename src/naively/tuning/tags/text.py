"""A text column's log odds for every tag at once.

A token that a tag never had weighs only what its overall count says. So each table is a product of low
rank plus the cells that were counted, and thousands of tags stay sparse.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from naively.arrays import Floats, Ints
from naively.data.schema import Schema
from naively.data.tags import EVERY_ROW
from naively.families.text import PLAIN_VIEW, Text, TextViews
from naively.kernels.spans import Spans
from naively.kernels.token_weights import Weights, weights_of, with_rows
from naively.stats.cells import TokenCells
from naively.stats.counts import Counts
from naively.stats.records import Record, array_in, require, strings_in, value_in
from naively.stats.tokens import TokenCounts
from naively.stats.vocabulary import Vocabulary, lexicon_in, lexicon_record
from naively.tables.text import TextTable
from naively.tables.token_table import TokenTable, Weigh
from naively.tuning.text.tuning import Correction

TRANSFORMS = 7
SMOOTHINGS = (1.0, 10.0)
"""In rows, which are shared between a tag and the rest by their sizes."""


def transforms(inside: Floats, overall: Floats, shares: Floats | float, smoothing: float) -> Iterator[Floats]:
    """The ways to weigh a token that `overall` rows have, `inside` of them with a tag of this share of all rows.

    Where `inside` is 0, none depends on the share.
    """
    outside, commonness = np.maximum(overall - inside, 0), np.log1p(overall)
    for rows in SMOOTHINGS:
        yield np.log1p(inside / (shares * rows * smoothing)) - np.log1p(outside / (rows * smoothing))
    yield inside / (overall + 2)
    yield (inside / (overall + 1)) ** 2 * commonness
    yield np.log1p(inside)
    yield commonness
    yield (overall > 0).astype(np.float64)


def token_and_cell_values(
    cells: TokenCells, overall: Floats, shares: Floats, smoothing: float, unit: float = 1.0
) -> Iterator[tuple[Floats, Floats]]:
    """Each transform for each token where its tag never had it, and what each counted cell adds to that."""
    tokens, overall = cells.tokens, overall / unit
    unseen = transforms(0 * overall, overall, 1.0, smoothing)
    counted = transforms(cells.counts / unit, overall[tokens], shares[cells.classes], smoothing)
    return ((base, value - base[tokens]) for base, value in zip(unseen, counted, strict=True))


@dataclass(frozen=True, eq=False)
class TagText:
    """How one text column is read. Its weights are one for each view and transform, and last the SVM's."""

    column: int
    views: list[str]
    unit: float
    """The weight of a typical document."""
    smoothing: float
    corrections: list[Correction]
    """One a view, or none at all."""
    counts_characters: bool = True

    @property
    def size(self) -> int:
        return len(self.views) * TRANSFORMS + 1

    def table(self, schema: Schema, counts: Counts, weights: Floats, corrected: Ints) -> TextTable:
        """For each class its `weights`, and its place in the corrections or -1.

        The counts are those of all the tags, or one tag's "no" and "yes".
        """
        statistic, readings = counts.get(TextViews(schema, self.column).key, TokenCounts), []
        for place, name in enumerate(self.views):
            view, vocabulary = statistic.views[name], statistic.vocabularies[name].snapshot()
            view = view._replace(clipped=view.characters and "opening" not in self.views)
            weigh = self._weigher(place, counts, weights, corrected)
            readings.append(TokenTable(TextViews.SORTS[name], view, vocabulary, weigh))
        return TextTable(self.column, readings)

    def _weigher(self, view: int, counts: Counts, weights: Floats, corrected: Ints) -> Weigh:
        whole = np.array([key == EVERY_ROW for key in counts.keys]) | (EVERY_ROW not in counts.keys)
        shares = counts.weight / counts.weight[whole].sum()
        by_class = np.ascontiguousarray(weights[:, view * TRANSFORMS : (view + 1) * TRANSFORMS].T)

        def weigh(cells: TokenCells, tokens: Spans) -> Weights:
            size, classes = len(tokens.starts), cells.classes
            overall = np.bincount(cells.tokens, cells.counts * whole[classes], size).astype(np.float64)
            by_token, values = np.empty((size, TRANSFORMS)), np.zeros(len(cells))
            found = token_and_cell_values(cells, overall, shares, self.smoothing, self.unit)
            for place, (base, change) in enumerate(found):
                by_token[:, place] = base
                values += by_class[place, classes] * change
            counted = weights_of(by_token, by_class, cells.keys, values)
            if not self.corrections or corrected.max() < 0:
                return counted
            known, rows = self.corrections[view].rows_of(tokens, corrected)
            rows *= weights[:, -1] * (corrected >= 0)
            return with_rows(counted, known, rows, size)

        return weigh

    def to_record(self) -> Record:
        tables = [lexicon_record(lexicon) | {"table": table} for lexicon, table in self.corrections]
        return vars(self) | {"corrections": tables}

    @classmethod
    def from_record(cls, record: Record, schema: Schema, corrected: int) -> Self:
        column, views = value_in(record, "column", int), strings_in(record, "views")
        require(column in schema.columns_of("text"), "a text term has no text")
        require(views[:1] == ["words"] and set(views) <= set(TextViews.SORTS), "a text has unknown views")
        unit, smoothing = value_in(record, "unit", float), value_in(record, "smoothing", float)
        require(0 < unit < np.inf and 0 < smoothing < np.inf, "a text's smoothing is out of range")
        corrections = [
            Correction(
                words := lexicon_in(part), array_in(part, "table", (len(words), corrected), np.float32)
            )
            for part in value_in(record, "corrections", list)
        ]
        require(len(corrections) in (0, len(views)), "a text tuning lacks corrections for a view")
        characters = value_in(record, "counts_characters", bool)
        require(characters or "characters" not in views, "a text reads a view that it does not count")
        return cls(column, views, unit, smoothing, corrections, characters)


def has_shared_table(family: object, alpha: float) -> bool:
    """Between two classes, the complement model has the multinomial one's log odds."""
    return isinstance(family, Text) and alpha > 0 and family.options.event_model != "bernoulli"


def textbook_table(family: Text, counts: Counts, alpha: float) -> TextTable:
    """Each occurrence adds log P(token | tag) - log P(token | not the tag)."""
    vocabulary: Vocabulary = counts.get(family.key, TokenCounts).vocabularies[PLAIN_VIEW].snapshot()
    every, totals, added = (
        counts.keys.index(EVERY_ROW),
        vocabulary.class_totals(),
        alpha * max(1, len(vocabulary)),
    )
    lengths = np.log(np.maximum(totals[every] - totals, 0) + added) - np.log(totals + added)
    by_class = np.stack([np.ones_like(totals), lengths])

    def weigh(cells: TokenCells, tokens: Spans) -> Weights:
        owners, inside = cells.tokens, cells.counts
        overall = np.bincount(owners, inside * (cells.classes == every), len(tokens.starts))
        unseen = np.log(alpha) - np.log(overall + alpha)
        counted = np.log(inside + alpha) - np.log(np.maximum(overall[owners] - inside, 0) + alpha)
        by_token = np.stack([unseen, np.ones_like(unseen)], 1)
        return weights_of(by_token, by_class, cells.keys, counted - unseen[owners])

    return TextTable(family.column, [TokenTable(PLAIN_VIEW, family.views[PLAIN_VIEW], vocabulary, weigh)])
