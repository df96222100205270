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
from naively.tables.text import TextTable
from naively.tuning.text.terms import Terms

_LARGEST = 1e30


class Correction(NamedTuple):
    """A weight for some tokens of one view and each class of the sample."""

    lexicon: Lexicon
    table: Array


@dataclass(frozen=True)
class TextTuning:
    """There are two sets of weights: for the counts alone, and for the counts beside the corrections.

    Each has a weight for every term of every view, then for the corrections, then for the log of the
    class's share. A class that the sample lacked has no corrections, so once there is one, no class
    uses them.
    """

    views: list[str]
    terms: Terms
    alone: Floats
    corrected: Floats
    keys: list[str]
    corrections: list[Correction]
    """One a view, or none at all."""
    intercepts: Floats
    sample_weight: float

    def _in_use(self, counts: Counts) -> tuple[Floats, Ints | None]:
        """The weights for these counts and, if the corrections apply, each class's place in them."""
        places = {key: place for place, key in enumerate(self.keys)}
        if not self.corrections or any(key not in places for key in counts.keys):
            return self.alone, None
        return self.corrected, np.array([places[key] for key in counts.keys])

    def bias_of(self, counts: Counts) -> Floats:
        """What to add to the log prior where the text is the only evidence."""
        weights, classes = self._in_use(counts)
        bias: Floats = weights[-1] * np.log(counts.weight / counts.weight.sum())
        return bias if classes is None else bias + weights[-2] * self.intercepts[classes]

    def table(self, schema: Schema, column: int, counts: Counts, scale: float = 1.0) -> TextTable:
        statistic = counts.get(TextViews(schema, column).key, TokenCounts)
        weights, classes = self._in_use(counts)
        weights, readings = scale * weights, []
        for place, (name, by_term) in enumerate(
            zip(self.views, np.split(weights[:-2], len(self.views)), strict=True)
        ):
            vocabulary = statistic.vocabularies[name].snapshot()
            weigh = self._weigher(vocabulary, by_term)
            if classes is not None:
                weigh = _corrected(weigh, self.corrections[place], classes, weights[-2])
            readings.append(Reading(name, statistic.views[name], vocabulary, weigh))
        return TextTable(column, readings)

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
            "alone": self.alone,
            "corrected": self.corrected,
            "keys": self.keys,
            "corrections": [
                lexicon_record(lexicon) | {"table": table} for lexicon, table in self.corrections
            ],
            "intercepts": self.intercepts,
            "sample_weight": self.sample_weight,
        }

    @classmethod
    def from_record(cls, record: Record) -> Self:
        views, keys = strings_in(record, "views"), strings_in(record, "keys")
        require(views and views == list(TextViews.NAMES[: len(views)]), "a text tuning has unknown views")
        unit, sample_weight = value_in(record, "unit", float), value_in(record, "sample_weight", float)
        require(0 < unit < np.inf and 0 < sample_weight < np.inf, "a text tuning has no rows")
        terms = Terms(tuple(array_in(record, "smoothings", (None,), least=1e-6).tolist()), unit)
        shape, bounds = (len(views) * terms.size + 2,), (-_LARGEST, _LARGEST)
        alone, corrected = (
            array_in(record, name, shape, np.float64, *bounds) for name in ("alone", "corrected")
        )
        corrections = []
        for stored in value_in(record, "corrections", list):
            lexicon = lexicon_in(stored)
            corrections.append(
                Correction(lexicon, array_in(stored, "table", (len(lexicon), len(keys)), np.float32))
            )
        require(len(corrections) in (0, len(views)), "a text tuning lacks corrections for a view")
        intercepts = array_in(record, "intercepts", (len(keys),), np.float64, *bounds)
        return cls(views, terms, alone, corrected, keys, corrections, intercepts, sample_weight)


def _corrected(weigh: Weigh, correction: Correction, classes: Ints, weight: float) -> Weigh:
    def corrected(cells: Cells, tokens: Spans) -> Weights:
        places = correction.lexicon.find(tokens)
        known = np.flatnonzero(places >= 0)
        rows = correction.table.take(places[known], 0).take(classes, 1).astype(np.float64)
        return with_rows(weigh(cells, tokens), known, weight * rows, len(places))

    return corrected
