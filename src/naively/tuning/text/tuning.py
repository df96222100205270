"""The tuning of a text column: plain data, from which a table is built for the counts as they now are."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from naively.arrays import Array, Floats, Ints
from naively.columns.schema import Schema
from naively.families.text import TextViews
from naively.kernels.lexicon import Lexicon
from naively.kernels.spans import Spans
from naively.kernels.token_weights import Weights, weights_of, with_rows
from naively.statistics.cells import Cells
from naively.statistics.counts import Counts
from naively.statistics.records import Record, array_in, require, strings_in, value_in
from naively.statistics.tokens import TokenCounts
from naively.statistics.vocabulary import Vocabulary, lexicon_in, lexicon_record
from naively.tables.readings import Reading, Weigh
from naively.tables.text import Tempering, TextTable
from naively.tuning.text.stacking import BIASES, Recipe
from naively.tuning.text.terms import Terms

_LARGEST = 1e30


class Correction(NamedTuple):
    """A weight for some tokens of one view and each class of the sample."""

    lexicon: Lexicon
    table: Array


@dataclass(frozen=True)
class TextTuning:
    """There are two recipes: for the counts alone, and for the counts beside the corrections.

    Each weighs every term of every view, and then the corrections. A class that the sample lacked
    has no corrections, so once there is one, no class uses them.
    """

    views: list[str]
    terms: Terms
    alone: Recipe
    corrected: Recipe
    keys: list[str]
    corrections: list[Correction]
    """One a view, or none at all."""
    intercepts: Floats

    def _in_use(self, counts: Counts) -> tuple[Recipe, Ints | None]:
        """The recipe for these counts and, if the corrections apply, each class's place in them."""
        places = {key: place for place, key in enumerate(self.keys)}
        if not self.corrections or any(key not in places for key in counts.keys):
            return self.alone, None
        return self.corrected, np.array([places[key] for key in counts.keys])

    def bias_of(self, counts: Counts) -> Floats:
        """What to add to the log prior where the text is the only evidence."""
        recipe, classes = self._in_use(counts)
        bias: Floats = recipe.biases[1] * np.log(counts.weight / counts.weight.sum())
        return bias if classes is None else bias + recipe.biases[0] * self.intercepts[classes]

    def table(self, schema: Schema, column: int, counts: Counts, scale: float = 1.0) -> TextTable:
        statistic = counts.get(TextViews(schema, column).key, TokenCounts)
        recipe, classes = self._in_use(counts)
        weights, readings = scale * recipe.weights, []
        by_view = np.split(weights[:-1], len(self.views))
        for place, name in enumerate(self.views):
            vocabulary = statistic.vocabularies[name].snapshot()
            weigh = self._weigher(vocabulary, by_view[place])
            if classes is not None:
                weigh = _corrected(weigh, self.corrections[place], classes, weights[-1])
            readings.append(Reading(TextViews.SORTS[name], statistic.views[name], vocabulary, weigh))
        typical, power = recipe.tempering
        return TextTable(
            column, readings, tempering=Tempering(typical * scale, power) if power and scale > 0 else None
        )

    def _weigher(self, vocabulary: Vocabulary, by_term: Floats) -> Weigh:
        totals = vocabulary.class_totals()

        def weigh(cells: Cells, tokens: Spans) -> Weights:
            nothing = np.empty((len(tokens.starts), 0)), np.empty((0, len(totals)))
            return weights_of(*nothing, cells.keys, self.terms.folded(cells, totals, by_term))

        return weigh

    def to_record(self) -> Record:
        return {
            "views": self.views,
            "smoothings": np.array(self.terms.smoothings),
            "unit": self.terms.unit,
            "alone": _recipe_record(self.alone),
            "corrected": _recipe_record(self.corrected),
            "keys": self.keys,
            "corrections": [
                lexicon_record(lexicon) | {"table": table} for lexicon, table in self.corrections
            ],
            "intercepts": self.intercepts,
        }

    @classmethod
    def from_record(cls, record: Record) -> Self:
        views, keys = strings_in(record, "views"), strings_in(record, "keys")
        require(
            views[:1] == ["words"] and set(views) <= set(TextViews.SORTS), "a text tuning has unknown views"
        )
        unit = value_in(record, "unit", float)
        require(0 < unit < np.inf, "a text tuning has no rows")
        terms = Terms(tuple(array_in(record, "smoothings", (None,), least=1e-6).tolist()), unit)
        size = len(views) * terms.size + 1
        alone, corrected = _recipe_in(record["alone"], size), _recipe_in(record["corrected"], size)
        corrections = []
        for stored in value_in(record, "corrections", list):
            lexicon = lexicon_in(stored)
            corrections.append(
                Correction(lexicon, array_in(stored, "table", (len(lexicon), len(keys)), np.float32))
            )
        require(len(corrections) in (0, len(views)), "a text tuning lacks corrections for a view")
        intercepts = array_in(record, "intercepts", (len(keys),), np.float64, -_LARGEST, _LARGEST)
        return cls(views, terms, alone, corrected, keys, corrections, intercepts)


def _recipe_record(recipe: Recipe) -> Record:
    return {"weights": recipe.weights, "biases": recipe.biases, "tempering": np.array(recipe.tempering)}


def _recipe_in(record: Record, size: int) -> Recipe:
    weights = array_in(record, "weights", (size,), np.float64, -_LARGEST, _LARGEST)
    biases = array_in(record, "biases", (BIASES,), np.float64, -_LARGEST, _LARGEST)
    tempering = Tempering(*array_in(record, "tempering", (2,), np.float64, 0, _LARGEST).tolist())
    require(tempering.typical > 0 and tempering.power < 1, "a text tuning's tempering is out of range")
    return Recipe(weights, biases, tempering)


def _corrected(weigh: Weigh, correction: Correction, classes: Ints, weight: float) -> Weigh:
    def corrected(cells: Cells, tokens: Spans) -> Weights:
        places = correction.lexicon.find(tokens)
        known = np.flatnonzero(places >= 0)
        rows = correction.table.take(places[known], 0).take(classes, 1).astype(np.float64)
        return with_rows(weigh(cells, tokens), known, weight * rows, len(places))

    return corrected
