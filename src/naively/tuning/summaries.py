"""What a tuning tells people about each of its terms."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from naively.arrays import Array, Floats
from naively.data.schema import Schema
from naively.stats.records import Record, require, value_in
from naively.tuning.lookups import amount_in

GIVES_AWAY = 0.9
"""The share of the doubt about the class that one column must remove to be suspect."""


@dataclass(frozen=True)
class TermSummary:
    columns: tuple[int, ...]
    """One column, a pair, or all the columns of a group that has one weight."""
    shape: str
    """A family's name, or "pair"."""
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


def importance(scores: Array, mass: Floats, prior: Floats) -> float:
    """Of (classes, cells) scores. For two classes it is the standard deviation of their difference."""
    scores = scores - (scores @ mass / mass.sum())[:, None]
    scores = scores - prior @ scores
    return float(np.sqrt(prior @ scores**2 @ mass / mass.sum() / max(prior @ (1 - prior) / 2, 1e-12)))


def gives_away(gain: float, totals: Floats) -> bool:
    """Whether a column that gains this much log likelihood on left-out rows nearly names the class."""
    totals = totals[totals > 0]
    return bool(gain > GIVES_AWAY * -(totals @ np.log(totals / totals.sum())))
