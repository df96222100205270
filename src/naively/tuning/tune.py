"""What the model asks of tuning: from a sample of rows to a `Tuning`."""

from typing import Any

import numpy as np

from naively.data.labels import Labelled
from naively.data.rows import Rows
from naively.data.schema import Schema
from naively.errors import warn
from naively.families.family import Accumulator
from naively.families.text import TextViews
from naively.settings import Settings
from naively.tuning.summaries import TermSummary
from naively.tuning.tuning import Counted, TunedTextColumn, Tuning

__all__ = ["FEWEST_ROWS", "SAMPLE_ROWS", "Tuning", "standing_accumulators", "tune"]

SAMPLE_ROWS = 50_000
FEWEST_ROWS = 30
"""Beyond the first of each class, which has no other row to be checked against."""


def standing_accumulators(schema: Schema) -> list[Accumulator[Any]]:
    """What a model in tuned mode counts from its first row on, beyond what its families do."""
    return [TextViews(schema, column) for column in schema.columns_of("text").tolist()]


def tune(rows: Rows, labelled: Labelled, settings: Settings) -> tuple[Tuning | None, Counted]:
    """A tuning, or None if the rows are too few; and any statistics of these rows, by accumulator key."""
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
    if len(used) == 1 and rows.schema.spec(int(used[0])).family == "text":
        return _tune_lone_text(rows, int(used[0]), labelled, settings)
    from naively.tuning.tabular import tune_table

    return tune_table(rows, labelled, settings)


def _tune_lone_text(
    rows: Rows, column: int, labelled: Labelled, settings: Settings
) -> tuple[Tuning | None, Counted]:
    from naively.tuning.text.tune import tune_text

    tuned = tune_text(rows, column, labelled, settings, every_row=False)
    if tuned is None:
        return None, {}
    texts, terms = (
        [TunedTextColumn(column, tuned.tuning, 1.0, True)],
        [TermSummary((column,), "text", 1.0, 1.0)],
    )
    return Tuning([], np.zeros(0), texts=texts, terms=terms), tuned.counted
