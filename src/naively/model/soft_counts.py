"""The expected counts of unlabelled rows under EM, kept apart from the real ones."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from naively.data.schema import IGNORE
from naively.families.family import Family
from naively.stats.counts import Counts
from naively.tables.linear import Linear
from naively.tables.lookup import Lookup
from naively.tables.quadratic import Quadratic
from naively.tables.table import Table
from naively.tables.text import Tempering
from naively.tables.whole_text import UNLABELLED, TemperedText
from naively.tuning.term import Context
from naively.tuning.terms.counted import CountedTerm
from naively.tuning.terms.embedding import EmbeddingTerm
from naively.tuning.terms.text import TextTerm
from naively.tuning.tuning import Tuning

TEXT_ALPHA, OTHER_ALPHA = 0.03, 0.5
TEMPERING_POWER = 0.6
DISCOUNTED = TextTerm, EmbeddingTerm


@dataclass(frozen=True, eq=False)
class SoftCounts:
    """They add one term for each family: its textbook tables of the real and soft counts together, weighted."""

    counts: Counts
    rows: float
    weight: float = 1.0
    """Beside scores that are calibrated."""
    calibration: float = 1.0
    """The factor that calibrates the other terms while the model has no tuning."""
    typical: float = 1.0
    """A text's usual lead, for `Tempering`."""
    trust: float = 0.0
    """Their share of the evidence, on labelled rows that were held out."""
    discount: float = 1.0
    """The factor for the tuned terms of a text, whose evidence the soft counts partly repeat."""

    def discounted(self, tuning: Tuning) -> Tuning:
        terms = [
            replace(term, weight=self.discount * term.weight) if isinstance(term, DISCOUNTED) else term
            for term in tuning.terms
        ]
        return replace(tuning, terms=terms) if self.discount < 1 else tuning

    def covers(self, real: Counts) -> bool:
        """A class that came later has no soft counts, and would always lose to those that have."""
        return not self.weight or set(real.keys) <= set(self.counts.keys)

    def tables(self, families: list[Family[Any]], real: Counts, tuned: bool = True) -> list[Table]:
        if not self.weight:
            return []
        weight = self.weight if tuned else self.weight / self.calibration
        return [
            replace(table, family=UNLABELLED)
            if isinstance(table, Lookup | Linear | Quadratic)
            else TemperedText(
                table.terms[0][0], table, len(real.keys), Tempering(weight * self.typical, TEMPERING_POWER)
            )
            for table in joint_tables(families, real, self.counts, weight)
        ]

    def merged(self, other: Self | None) -> Self:
        """With the settings of the one that read more rows."""
        if other is None or not (self.weight and other.weight):
            return other if other and other.weight else self
        counts = self.counts.copy()
        counts.add(other.counts)
        return replace(
            max(self, other, key=lambda soft: soft.rows), counts=counts, rows=self.rows + other.rows
        )

    def note(self) -> str:
        rows = f"{self.rows:,.0f} unlabelled row{'s' * (self.rows != 1)}"
        if not self.weight:
            return (
                f"Trusted {rows} for nothing: they did not help to predict labelled rows that were held out."
            )
        return f"Trusted {rows} for {self.trust:.0%} of the evidence, as labelled rows that were held out advised."


def joint_tables(families: list[Family[Any]], real: Counts, soft: Counts, weight: float = 1.0) -> list[Table]:
    """The M step's estimates, for the classes of `real`."""
    families, known = [family for family in families if family.name != IGNORE], set(real.keys)
    both = replace(real, statistics={family.key: real.statistics[family.key] for family in families}).copy()
    both.add(soft.with_classes(np.flatnonzero([key in known for key in soft.keys])))
    context = Context(families[0].schema, both, np.arange(len(known)), np.ones(len(known)))
    terms = [
        CountedTerm(
            family, family.columns, TEXT_ALPHA if family.name == "text" else OTHER_ALPHA, np.array([weight])
        )
        for family in families
    ]
    return [table for term in terms for table in term.tables(context)]
