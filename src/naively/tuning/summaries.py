"""Each tuned term's weight and importance, and a flag for a column that may leak the target."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import reduce
from operator import add
from typing import Self

import numpy as np

from naively.arrays import Array, Floats
from naively.data.schema import Schema
from naively.stats.records import Record, amount_in, require, value_in
from naively.tuning.splitter import Split
from naively.tuning.term import Effect

GIVES_AWAY = 0.9
"""The share of the class's entropy that one column must remove to be suspect."""


@dataclass(frozen=True)
class TunedSummary:
    columns: tuple[int, ...]
    """One column, an interaction's, or all the columns of a group that has one weight."""
    shape: str
    """A family's name, "pair" or "triple"."""
    weight: float
    """How many times the term's counted evidence is taken; plain mode takes it once."""
    importance: float
    """How far the whole term moves a row's log odds: their root mean square over the sample."""
    gives_away: bool = False

    def to_record(self) -> Record:
        return vars(self) | {"columns": np.array(self.columns, np.int64)}

    @classmethod
    def from_record(cls, record: Record, schema: Schema) -> Self:
        columns = value_in(record, "columns", np.ndarray)
        require(columns.dtype == np.int64 and columns.ndim == 1 and len(columns), "a term has no columns")
        require(columns.min() >= 0 and columns.max() < len(schema), "a term has no such column")
        numbers = amount_in(record, "weight"), amount_in(record, "importance")
        shape, gives_away = value_in(record, "shape", str), value_in(record, "gives_away", bool)
        return cls(tuple(columns.tolist()), shape, *numbers, gives_away)


def summaries(effects: Iterable[Effect], split: Split) -> list[TunedSummary]:
    """One for each set of columns, the most important first."""
    groups: dict[tuple[int, ...], list[Effect]] = {}
    for effect in effects:
        groups.setdefault(effect.columns, []).append(effect)
    prior = split.totals / split.totals.sum()
    doubt, found = -float(split.totals @ np.log(prior)), []
    scores = np.array([reduce(add, (part.scores for part in parts)) for parts in groups.values()], np.float32)
    for (columns, parts), importance in zip(
        groups.items(), _importances(scores, split.whole, prior), strict=True
    ):
        shape, weight = max(part.shape for part in parts), sum(part.weight for part in parts)
        suspect = (
            len(columns) == 1 and shape != "text" and max(part.gain for part in parts) > GIVES_AWAY * doubt
        )
        found.append(TunedSummary(columns, shape, weight, importance, bool(suspect)))
    return sorted(found, key=lambda summary: -summary.importance)


def _importances(scores: Array, weights: Array, prior: Floats) -> list[float]:
    """Of (terms, classes, rows) scores. For two classes each is the standard deviation of their difference."""
    shares = weights[: scores.shape[2]] / weights[: scores.shape[2]].sum()
    scores -= (scores @ shares)[:, :, None]
    scores -= (prior.astype(np.float32) @ scores)[:, None]
    variances = np.square(scores, out=scores) @ shares @ prior
    return list(np.sqrt(variances / max(prior @ (1 - prior) / 2, 1e-12)).tolist())
