"""The entry point of tuning: from a sample of rows to a `Tuning`.

`sample.py` draws the rows, each kind in `terms/` offers candidates, and `search.py` weighs them.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import TypeAlias

import numpy as np

from naively.arrays import Floats
from naively.data.labels import Labelled
from naively.data.rows import Rows
from naively.errors import warn
from naively.kernels.threads import serial_blas
from naively.settings import Settings
from naively.stats.base import Statistic
from naively.tuning.mixture import Mixture
from naively.tuning.sample import Sample
from naively.tuning.search import Outcome, search
from naively.tuning.summaries import TunedSummary, summaries
from naively.tuning.term import Term, known_kinds
from naively.tuning.terms.embedding import encoded_columns
from naively.tuning.terms.text import TextTerm
from naively.tuning.text.tune import tune_text
from naively.tuning.tuning import Tuning

Counted: TypeAlias = Mapping[str, Statistic]
"""Statistics that tuning made of its rows, by accumulator key, which the model need not count again."""

FIRST_SCORES, FEWEST_FIRST_ROWS = 64_000, 8000
"""Of many rows, a first search reads so many rows times classes. If its outcome is simple, that is enough."""
FEWEST_ROWS = 30
"""Beyond the first of each class, which has no other row to be checked against."""
THIN_ROWS = 200
SUMMARY_ROWS, SUMMARY_SCORES = 4000, 2_000_000


@serial_blas()
def tune(rows: Rows, labelled: Labelled, settings: Settings, totals: Floats) -> tuple[Tuning | None, Counted]:
    """A tuning, or None if the rows are too few; and any statistics of these rows, by accumulator key.

    `totals` is the weight of each class among all the rows that these were drawn from.
    """
    used, repeats = rows.schema.used, np.maximum(labelled.tally.weight - 1, 0)
    if len(labelled.keys) < 2 or not len(used):
        return None, {}
    if repeats.sum() < FEWEST_ROWS:
        if len(labelled) - len(labelled.keys) >= FEWEST_ROWS:
            warn(
                f"The weights of {len(labelled):,} rows sum to only {labelled.tally.weight.sum():.3g}. "
                "A weight counts as that many rows, so these are too few to tune on, and the model answers "
                "as a plain one. Divide the weights by their mean."
            )
        return None, {}
    if (
        len(used) == 1
        and rows.schema.spec(column := int(used[0])).family == "text"
        and not encoded_columns(rows.schema)
    ):
        if (tuned := tune_text(rows, column, labelled, settings, False, labelled.groups)) is None:
            return None, {}
        summary = TunedSummary((column,), "text", 1.0, 1.0)
        terms: list[Term] = [TextTerm(column, tuned.tuning, alone=True)]
        thinned = totals / labelled.tally.weight
        tuning = Tuning(terms, labelled.keys, 0 * totals, thinned / thinned.min(), [summary])
        return replace(tuning, mixture=Mixture.empty()), tuned.counted
    first = max(FEWEST_FIRST_ROWS, FIRST_SCORES // len(labelled.keys))
    sample = Sample.draw(rows, labelled, settings, first if len(rows) > 4 * first else len(rows))
    outcome = search(sample)
    if len(rows) > 4 * first and len(sample.order) > first / 2 and not outcome.is_simple:
        sample = Sample.draw(rows, labelled, settings, len(rows))
        outcome = search(sample)
    tuning = _freeze(outcome, sample, labelled, totals)
    tuning = replace(tuning, mixture=Mixture.fit(sample, tuning.classes, tuning.summaries))
    return tuning, sample.statistics if sample.rows is rows else {}


def _freeze(outcome: Outcome, sample: Sample, offered: Labelled, totals: Floats) -> Tuning:
    split, width = (
        sample.split,
        sum(found.size for found, _, _ in outcome.weighed) + len(sample.rows.schema.used),
    )
    length = min(
        len(split.classes), int(np.clip(SUMMARY_SCORES // (width * split.count), THIN_ROWS, SUMMARY_ROWS))
    )
    frozen = [found.freeze(weights, corrections, length) for found, weights, corrections in outcome.weighed]
    terms = [
        x for kind in known_kinds().values() for x in kind.joined([t for t, _ in frozen if type(t) is kind])
    ]
    by_class = split.count == sample.all_classes
    # Smoothing was chosen for the sample's balance of classes, so the counts are read in that balance.
    thinned = totals / sample.drawn if by_class else np.ones(len(totals))
    return Tuning(
        terms,
        list(offered.keys),
        outcome.bias if by_class else np.zeros(len(totals)),
        sample.counted_unit * thinned / thinned.min(),
        summaries((effect for _, effects in frozen for effect in effects), split),
        _notes(sample, offered),
    )


def _notes(sample: Sample, offered: Labelled) -> list[str]:
    notes, weight, classes = [], float(offered.tally.weight.sum()) / sample.copies, len(offered.keys)
    if weight < THIN_ROWS:
        notes.append(f"Tuned on only {weight:,.0f} rows, so the weights and probabilities are rough.")
    if sample.split.count < classes:
        notes.append(f"The weights were learned on {sample.split.count:,} of the {classes:,} classes.")
    if sample.copies > 1:
        notes.append(
            f"Many rows are copies, so tuning read {len(sample.order):,} distinct ones; every row is counted."
        )
    elif len(sample.order) < len(offered):
        notes.append(f"Tuned on {len(sample.order):,} rows drawn at random; every row is counted.")
    return notes
