"""Choose and weigh the terms on the teaching rows of one split."""

from collections.abc import Container, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Protocol

import numpy as np

from naively.arrays import Array, Floats
from naively.tuning.binning import Views
from naively.tuning.discriminant import RIDGES, DiscriminantTerm, Spread
from naively.tuning.lifts import TableTerm
from naively.tuning.pairs import best_pairs, searchable
from naively.tuning.solver import Penalty, Solution, solve
from naively.tuning.splitter import Split, contrasts

OWN_WEIGHTS = 128
ROWS_A_WEIGHT = 12
EVIDENCE_CELLS = 12_000_000
WEIGHING_ROWS = 32_000
PAIRS_A_ROUND = 16
LEAST_PROGRESS = 0.04
"""The share of the loss that a round of pairs must remove to earn another."""
PULL_TOGETHER = 3.0
PULL_TO_ZERO = 0.3
PAIR_COST = 2.0


class Term(Protocol):
    def evidence(self, rows: Split) -> Array:
        """The `contrasts` of the sample's first rows, none of which has had a say in its own."""


@dataclass
class Problem:
    columns: list[Views]
    numbers: Array
    """Standardised number columns, of shape (columns, rows), with zero where `missing`."""
    missing: Array | None
    sloped: Any
    """The columns whose slopes may be corrected: `numbers`, or a SciPy matrix of the same form."""
    given: Sequence[Term]
    """Terms that are only to be weighed."""
    most_pairs: int
    shrink: float | None
    by_class: bool
    """Whether classes may have corrections of their own, which is unfair if the sample lacks some."""


@dataclass
class Pool:
    """Terms that share one weight."""

    kind: Literal["slopes", "column", "columns", "given", "pair"]
    terms: Sequence[Term]

    def evidence(self, rows: Split) -> Array:
        total = self.terms[0].evidence(rows)
        for term in self.terms[1:]:
            total = total + term.evidence(rows)
        return total


class Trial:
    def __init__(self, problem: Problem, split: Split, favoured: Container[int] = ()) -> None:
        """Where not every column can be searched for pairs, the `favoured` ones are."""
        self.problem, self.split = problem, split
        self._favoured = favoured
        self.singles = [TableTerm.fit((views.fine,), split, problem.shrink) for views in problem.columns]
        self._ranked = sorted(range(len(self.singles)), key=lambda place: -self.singles[place].gain)
        self.pairs: dict[tuple[int, int], TableTerm] = {}
        self.discriminants: list[DiscriminantTerm] = []
        if len(problem.numbers):
            spread = Spread.of(problem.numbers, problem.missing, split)
            self.discriminants = [DiscriminantTerm(spread, ridge) for ridge in RIDGES]
        self._pools = [Pool("slopes", [term]) for term in self.discriminants] + self._column_pools()
        self._pools += [Pool("given", [term]) for term in problem.given]

        room = len(self._pools) + problem.most_pairs
        self._rows = split.first(min(WEIGHING_ROWS, max(500, EVIDENCE_CELLS // (room * split.count))))
        self._evidence = np.empty((room, split.count - 1, len(self._rows.classes)), np.float32)
        start = np.array([pool.kind == "column" for pool in self._pools]) / np.sqrt(4 * len(self._pools))
        self.fit = self._weigh(0, start, None)
        self._add_pairs()

        pools = zip(self._pools, self.fit.weights.tolist(), strict=True)
        self._weights = {id(term): weight for pool, weight in pools for term in pool.terms}
        self.pairs = {pair: term for pair, term in self.pairs.items() if self.weight_of(term) > 0}
        self.correctable = [self.singles[place] for place in self._ranked[:OWN_WEIGHTS]]
        self.correctable += self.pairs.values()
        self.parts = self._parts()
        """The `contrasts` of every row: all but the pairs, the pairs, then each discriminant unweighted."""
        del self._evidence

    def weight_of(self, term: Term) -> float:
        weight: float = self._weights[id(term)]
        return weight

    def strongest_pairs(self) -> list[tuple[int, int]]:
        ranked = sorted(
            self.pairs, key=lambda pair: -self.weight_of(self.pairs[pair]) * self.pairs[pair].gain
        )
        return ranked[: searchable(self._rows) // 16 + 1]

    def _column_pools(self) -> list[Pool]:
        """The best columns have a weight each; the rest share one in ever larger groups."""
        own = int(np.clip(self.split.totals.sum() * (self.split.count - 1) / ROWS_A_WEIGHT, 8, OWN_WEIGHTS))
        pools = [Pool("column", [self.singles[place]]) for place in self._ranked[:own]]
        while own < len(self._ranked):
            pools.append(Pool("columns", [self.singles[place] for place in self._ranked[own : 2 * own]]))
            own *= 2
        return pools

    def _weigh(self, known: int, start: Floats, bias: Floats | None) -> Solution:
        for place in range(known, len(self._pools)):
            self._evidence[place] = self._pools[place].evidence(self._rows)
        kinds = np.array([pool.kind for pool in self._pools])
        quadratic = PULL_TO_ZERO * np.eye(len(kinds))
        for kind in "column", "pair":
            alike = (kinds == kind).astype(np.float64)
            quadratic += PULL_TOGETHER * (np.diag(alike) - np.outer(alike, alike) / max(1, alike.sum()))
        penalty = Penalty(quadratic, PAIR_COST * (kinds == "pair"))
        return solve(self._evidence[: len(kinds)], self._rows, penalty, start, bias)

    def _add_pairs(self) -> None:
        columns = self.problem.columns
        varied = [place for place in self._ranked if columns[place].coarse.occupied > 1]
        varied.sort(key=lambda place: place not in self._favoured)
        places = sorted(varied[: searchable(self._rows)])
        coarse = [columns[place].coarse for place in places]
        taken: list[tuple[int, int]] = []
        while len(places) > 1 and (room := min(PAIRS_A_ROUND, self.problem.most_pairs - len(taken))):
            found = best_pairs(coarse, self._rows, self.fit.scores, taken, room)
            if not found:
                return
            taken += found
            known, before = len(self._pools), self.fit.cost
            for pair in [(places[first], places[second]) for first, second in found]:
                self.pairs[pair] = TableTerm.fit(tuple(columns[place].paired for place in pair), self.split)
                self._pools.append(Pool("pair", [self.pairs[pair]]))
            self.fit = self._weigh(known, np.append(self.fit.weights, np.zeros(len(found))), self.fit.bias)
            if len(found) < room or before - self.fit.cost < LEAST_PROGRESS * before:
                return

    def _parts(self) -> Array:
        split = self.split
        parts = np.zeros((2 + len(self.discriminants), split.count - 1, len(split.classes)), np.float32)
        parts[0] = contrasts(self.fit.bias)[:, None]
        for place, (pool, weight) in enumerate(zip(self._pools, self.fit.weights.tolist(), strict=True)):
            if weight > 0 or pool.kind == "slopes":
                evidence = self._evidence[place] if self._rows is split else pool.evidence(split)
                parts[int(pool.kind == "pair")] += weight * evidence
                if pool.kind == "slopes":
                    parts[2 + place] = evidence
        return parts
