"""The tuning of a text column: plain data, from which a table is built for the counts as they now are."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from naively.arrays import Array, Floats, Ints
from naively.data.schema import Schema
from naively.families.text import TextViews
from naively.kernels.lexicon import Lexicon
from naively.kernels.spans import Spans
from naively.kernels.token_weights import Weights, weights_of, with_rows
from naively.stats.cells import TokenCells
from naively.stats.counts import Counts
from naively.stats.records import Record, array_in, require, strings_in, value_in
from naively.stats.tally import Tally
from naively.stats.tokens import TokenCounts
from naively.stats.vocabulary import lexicon_in, lexicon_record
from naively.tables.text import Tempering, TextTable
from naively.tables.token_table import TokenTable, Weigh
from naively.tuning.text.stacking import BIASES, CountTransforms, TextWeights

_LARGEST = 1e30


class Correction(NamedTuple):
    """A weight for some tokens of one view and each class of the sample."""

    lexicon: Lexicon
    table: Array

    def rows_of(self, tokens: Spans, classes: Ints) -> tuple[Ints, Floats]:
        """Which of these tokens have weights, and their weights for these classes."""
        places = self.lexicon.find(tokens)
        known = np.flatnonzero(places >= 0)
        return known, self.table.take(places[known], 0).take(classes, 1).astype(np.float64)


@dataclass(frozen=True)
class TextTuning:
    """There are two sets of stacking weights: for the counts alone, and for the counts beside the corrections.

    Each weighs every transform of every view, and then the corrections. A class that the sample lacked
    has no corrections, so it is scored by the first set while the others keep the second.
    """

    views: list[str]
    transforms: CountTransforms
    alone: TextWeights
    corrected: TextWeights
    keys: list[str]
    corrections: list[Correction]
    """One a view, or none at all."""
    intercepts: Floats

    def _in_use(self, counts: Counts) -> tuple[TextWeights, Ints | None]:
        """The weights for these counts and, if the corrections apply, each class's place in them or -1."""
        places = {key: place for place, key in enumerate(self.keys)}
        classes = np.array([places.get(key, -1) for key in counts.keys])
        if not self.corrections or np.count_nonzero(classes >= 0) < min(2, len(classes)):
            return self.alone, None
        return self.corrected, classes

    def bias_of(self, counts: Counts, thinned: Floats | float = 1.0, yielding: bool = False) -> Floats:
        """What to add to the log prior where the text is the only evidence.

        If `yielding`, the corrections' intercepts give way to new classes, as their weights do.
        """
        stacking, classes = self._in_use(counts)
        shares = np.log(counts.weight / thinned / (counts.weight / thinned).sum())
        bias: Floats = stacking.biases[1] * shares
        if classes is None:
            return bias
        bias += stacking.biases[0] * self.intercepts[classes]
        old = classes >= 0
        if yielding:
            trust = np.exp(shares[old]).sum() ** 2
            bias = trust * bias + (1 - trust) * self.alone.biases[1] * shares
        bias[~old] = bias[old].mean() + self.alone.biases[1] * (shares[~old] - shares[old].mean())
        return bias

    def table(
        self, schema: Schema, column: int, counts: Counts, scale: float = 1.0, thinned: Floats | None = None
    ) -> TextTable:
        """Each class's counts are divided by `thinned`, which puts them in the balance of the sample."""
        thinned = np.ones(len(counts.keys)) if thinned is None else thinned
        statistic = counts.get(TextViews(schema, column).key, TokenCounts)
        stacking, classes = self._in_use(counts)
        weights, readings = scale * stacking.weights, []
        by_view = np.split(weights[:-1], len(self.views))
        # Scaled so that a typical document's lead is the same under both sets of weights.
        stretch = scale * stacking.tempering.typical / self.alone.tempering.typical
        stand_ins = np.split(stretch * self.alone.weights[:-1], len(self.views))
        for place, name in enumerate(self.views):
            vocabulary, view = statistic.vocabularies[name].snapshot(), statistic.views[name]
            totals = vocabulary.class_totals() / thinned
            weigh = self._weigher(totals, by_view[place])
            if classes is not None:
                correction = self.corrections[place]
                if classes.min() >= 0:
                    weigh = _corrected(weigh, correction, classes, weights[-1])
                else:
                    both = np.stack([by_view[place], stand_ins[place]], 1)
                    weigh = self._mixed_weigher(totals, both, correction, classes, weights[-1])
            weigh = _thinned(weigh, thinned) if (thinned != 1).any() else weigh
            # Weights learned on short documents rely on characters, so a long one must not lose them.
            view = view._replace(clipped=view.characters and "opening" not in self.views)
            readings.append(TokenTable(TextViews.SORTS[name], view, vocabulary, weigh))
        typical, power = stacking.tempering
        return TextTable(
            column, readings, tempering=Tempering(typical * scale, power) if power and scale > 0 else None
        )

    def _weigher(self, totals: Floats, by_term: Floats) -> Weigh:
        def weigh(cells: TokenCells, tokens: Spans) -> Weights:
            nothing = np.empty((len(tokens.starts), 0)), np.empty((0, len(totals)))
            return weights_of(*nothing, cells.keys, self.transforms.weighted_sum(cells, totals, by_term))

        return weigh

    def _mixed_weigher(
        self, totals: Floats, both: Floats, correction: Correction, classes: Ints, weight: float
    ) -> Weigh:
        """For old and new classes together. `both` is transforms by the two sets of weights.

        A new class stands as far from the average old one as the counts alone put it. Corrections know
        nothing of it, so they give way to the counts alone in the tokens that it has made its own.
        """
        new = classes < 0

        def weigh(cells: TokenCells, tokens: Spans) -> Weights:
            ours, theirs = self.transforms.weighted_sum(cells, totals, both)
            size, is_new, rates = len(tokens.starts), new[cells.classes], cells.counts / totals[cells.classes]
            overall = np.maximum(np.bincount(cells.tokens, rates, size), 1e-300)
            trust = (1 - np.bincount(cells.tokens, rates * is_new, size) / overall) ** 2
            gains = np.where(is_new, 0, (ours - theirs) * trust[cells.tokens])
            average = np.bincount(cells.tokens, gains, size)[:, None] / np.count_nonzero(~new)
            counted = weights_of(average, new[None].astype(np.float64), cells.keys, theirs + gains)
            known, rows = correction.rows_of(tokens, classes)
            rows[:, new] = rows[:, ~new].mean(1, keepdims=True)
            return with_rows(counted, known, weight * trust[known, None] * rows, size)

        return weigh

    def to_record(self) -> Record:
        return {
            "views": self.views,
            "smoothings": np.array(self.transforms.smoothings),
            "unit": self.transforms.unit,
            "alone": _stacking_record(self.alone),
            "corrected": _stacking_record(self.corrected),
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
        transforms = CountTransforms(
            tuple(array_in(record, "smoothings", (None,), least=1e-6).tolist()), unit
        )
        size = len(views) * transforms.size + 1
        alone, corrected = _stacking_in(record["alone"], size), _stacking_in(record["corrected"], size)
        corrections = []
        for stored in value_in(record, "corrections", list):
            lexicon = lexicon_in(stored)
            corrections.append(
                Correction(lexicon, array_in(stored, "table", (len(lexicon), len(keys)), np.float32))
            )
        require(len(corrections) in (0, len(views)), "a text tuning lacks corrections for a view")
        intercepts = array_in(record, "intercepts", (len(keys),), np.float64, -_LARGEST, _LARGEST)
        return cls(views, transforms, alone, corrected, keys, corrections, intercepts)


def _stacking_record(stacking: TextWeights) -> Record:
    return {"weights": stacking.weights, "biases": stacking.biases, "tempering": np.array(stacking.tempering)}


def _stacking_in(record: Record, size: int) -> TextWeights:
    weights = array_in(record, "weights", (size,), np.float64, -_LARGEST, _LARGEST)
    biases = array_in(record, "biases", (BIASES,), np.float64, -_LARGEST, _LARGEST)
    tempering = Tempering(*array_in(record, "tempering", (2,), np.float64, 0, _LARGEST).tolist())
    require(tempering.typical > 0 and tempering.power < 1, "a text tuning's tempering is out of range")
    return TextWeights(weights, biases, tempering)


def _thinned(weigh: Weigh, by: Floats) -> Weigh:
    return lambda cells, tokens: weigh(
        TokenCells(cells.keys, Tally(cells.counts / by[cells.classes])), tokens
    )


def _corrected(weigh: Weigh, correction: Correction, classes: Ints, weight: float) -> Weigh:
    def corrected(cells: TokenCells, tokens: Spans) -> Weights:
        known, rows = correction.rows_of(tokens, classes)
        return with_rows(weigh(cells, tokens), known, weight * rows, len(tokens.starts))

    return corrected
