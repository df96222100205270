"""Weigh the candidates, and add interactions, on the training rows of one fold."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import Self

import numpy as np

from naively.arrays import Array, Floats
from naively.caching import cached_property
from naively.kernels.threads import each
from naively.tuning.binning import Binned
from naively.tuning.constraints import with_monotonic_bins
from naively.tuning.interactions import best_interactions, bins_of, screenable
from naively.tuning.loo_evidence import GROUP_FOLDS, CountTables, Grid, grids_of
from naively.tuning.sample import Sample
from naively.tuning.solver import Penalty, Solution, solve
from naively.tuning.splitter import Split, contrasts
from naively.tuning.term import Candidate, known_kinds
from naively.tuning.terms.lookup import LookupCandidate

EVIDENCE_CELLS = 12_000_000
WEIGHING_ROWS = 100_000
ROWS_TO_PRUNE = 4000
INTERACTIONS_A_ROUND = 24
WORTH_KEEPING, WORTH_MORE = 0.03, 0.15
"""Shares of the loss that a round of interactions removes. A gain of 1 a table is also worth keeping."""
PULL_TOGETHER = 5.0
PULL_TO_ZERO = 0.3
INTERACTION_COST = 1.0
OLD_SHARE, NEW_SHARE = 0.9, 0.3
"""With new tables, the search starts at this share of each old weight, and gives each new one this of their mean."""
PARTS = ("columns", "pairs", "triples")


@dataclass(frozen=True)
class FoldFit:
    split: Split
    candidates: list[Candidate]
    evidence: list[Array]
    """Each candidate's, for as many of the first rows as the weights are fitted to."""
    solution: Solution

    @classmethod
    def of(cls, sample: Sample, interactions: int, split: Split, guess: Solution | None = None) -> Self:
        """With no interactions yet, but room for so many. Another fold's solution shortens the search."""
        candidates = [found for kind in known_kinds().values() for found in kind.candidates(sample, split)]
        roles = _roles(candidates)
        length = np.clip(EVIDENCE_CELLS // ((len(roles) + interactions) * split.count), 500, WEIGHING_ROWS)
        evidence = [_left_out(found, split, min(length, len(split.classes))) for found in candidates]
        if guess is not None and len(guess.weights) == len(roles):
            solution = _weigh(evidence, split, roles, guess.weights, guess.bias)
        else:
            solution = _weigh(evidence, split, roles, (roles == "column") / np.sqrt(4 * len(roles)), None)
        if len(split.classes) >= ROWS_TO_PRUNE and (sloped := roles == "slopes").any():
            # Akaike's criterion: where the slopes alone do as well, the columns' tables are left unused.
            slopes = [x for x, found in zip(evidence, candidates, strict=True) if found.role == "slopes"]
            alone = _weigh(slopes, split, roles[sloped], solution.weights[sloped], solution.bias)
            if alone.cost < solution.cost + np.count_nonzero(solution.weights[~sloped]):
                weights = np.zeros(len(roles))
                weights[sloped] = alone.weights
                solution = replace(alone, weights=weights)
        return cls(split, candidates, evidence, solution)

    def refit(self, split: Split) -> Self:
        """The same terms and weights, with the counts of other training rows."""
        candidates = [found.refit(split) for found in self.candidates]
        evidence = [block[:, :, :0].copy() for block in self.evidence]
        return replace(self, split=split, candidates=candidates, evidence=evidence)

    @property
    def length(self) -> int:
        """How many rows `evidence` covers."""
        return int(self.evidence[0].shape[2])

    @cached_property
    def weights(self) -> list[Floats]:
        """Each candidate's."""
        return by_candidate(self.solution.weights, self.candidates)

    @cached_property
    def interactions(self) -> dict[tuple[int, ...], float]:
        """The columns of those in use, and their weights."""
        return {
            tuple(x.axis.column for x in axes): weight
            for found, weights in zip(self.candidates, self.weights, strict=True)
            if isinstance(found, LookupCandidate) and found.tables.grid.order > 1
            for axes, weight in zip(found.tables.grid.tables, weights.tolist(), strict=True)
        }

    def with_chosen(self, interactions: Sequence[tuple[int, ...]]) -> Self:
        """Add the tables of these columns, all of one order."""
        columns = {binned.axis.column: binned for binned in self._best_columns()}
        new = [x for x in interactions if x not in self.interactions]
        tables = [[columns[j].view(bins_of(len(x), self.split)) for j in x] for x in new]
        return self.with_tables(tables)._pruned() if tables else self

    def with_interactions(self, order: int, most: int) -> Self:
        """Add tables of `order` columns in rounds."""
        rows = self.split.take(slice(self.length))
        columns = self._best_columns()[: screenable(rows)]
        places = {binned.axis.column: place for place, binned in enumerate(columns)}
        taken = [
            tuple(sorted(places[j] for j in used)) for used in self.interactions if places.keys() >= {*used}
        ]
        fit, bins = self, bins_of(order, self.split)
        while len(columns) >= order and (room := min(INTERACTIONS_A_ROUND, most)) > 0:
            found = best_interactions(order, columns, rows, fit.solution.scores, taken, room)
            if not found:
                break
            taken, most, before = taken + found, most - len(found), fit.solution.cost
            larger = fit.with_tables([[columns[place].view(bins) for place in chosen] for chosen in found])
            gain = before - larger.solution.cost
            if gain >= min(WORTH_KEEPING * before, len(found)):
                fit = larger
            if len(found) < room or gain < WORTH_MORE * before:
                break
        return fit._pruned() if fit is not self else self

    def with_tables(self, tables: Sequence[Sequence[Binned]]) -> Self:
        tables = with_monotonic_bins(tables)
        ordered = [tuple(sorted(axes, key=lambda binned: binned.axis.column)) for axes in tables]
        grids = grids_of(ordered, self.split.count)
        added = each(self._interaction, grids)
        candidates = self.candidates + [found for found, _ in added]
        evidence, old = self.evidence + [block for _, block in added], self.solution.weights
        new = np.full(len(tables), old.sum() / max(1, np.count_nonzero(old)))
        start = np.append(OLD_SHARE * old, NEW_SHARE * new)
        solution = _weigh(evidence, self.split, _roles(candidates), start, self.solution.bias)
        return replace(self, candidates=candidates, evidence=evidence, solution=solution)

    def _interaction(self, grid: Grid) -> tuple[Candidate, Array]:
        found = LookupCandidate(CountTables.fit(grid, self.split), "interaction")
        return found, _left_out(found, self.split, self.length)

    def _best_columns(self) -> list[Binned]:
        """Those of the interactions so far come first."""
        used = {column for columns in self.interactions for column in columns}
        tables = [found.tables for found in self.candidates if isinstance(found, LookupCandidate)]
        gains = {
            axes[0]: gain
            for x in tables
            for axes, gain in zip(x.grid.tables, x.gains, strict=True)
            if len(axes) == 1
        }
        varied = [binned for binned in gains if binned.occupied > 1]
        return sorted(varied, key=lambda binned: (binned.axis.column not in used, -gains[binned]))

    def _pruned(self) -> Self:
        """Without the interactions that got no weight."""
        candidates, evidence = [], []
        for found, weights, block in zip(self.candidates, self.weights, self.evidence, strict=True):
            if not isinstance(found, LookupCandidate) or found.role != "interaction" or weights.all():
                candidates.append(found)
                evidence.append(block)
            elif weights.any():
                candidates.append(replace(found, tables=found.tables.take(np.flatnonzero(weights))))
                evidence.append(block[weights > 0])
        kept = (self.solution.weights > 0) | (_roles(self.candidates) != "interaction")
        solution = replace(self.solution, weights=self.solution.weights[kept])
        return replace(self, candidates=candidates, evidence=evidence, solution=solution)

    @cached_property
    def mixing(self) -> Floats:
        """Of shape (parts, weights). The parts are `PARTS`, weighted, and then each slope with a weight of 1."""
        orders = [x.tables.grid.order - 1 if isinstance(x, LookupCandidate) else 0 for x in self.candidates]
        parts = np.repeat(orders, [found.size for found in self.candidates]) == np.arange(len(PARTS))[:, None]
        slopes = np.eye(parts.shape[1])[_roles(self.candidates) == "slopes"]
        return np.concatenate([parts * self.solution.weights, slopes])

    @cached_property
    def parts(self) -> Array:
        """The contrasts of every row in each part of `mixing`. Validation gives each part one more weight."""
        length = len(self.split.classes)
        parts = np.zeros((len(self.mixing), self.split.count - 1, length), np.float32)
        mixes = by_candidate(self.mixing.T.astype(np.float32), self.candidates)
        for found, mix, block in zip(self.candidates, mixes, self.evidence, strict=True):
            for part in np.flatnonzero(mix.any(0)):
                if self.length == length:
                    parts[part] += (mix[:, part] @ block.reshape(len(mix), -1)).reshape(-1, length)
                else:
                    parts[part] += _left_out(found, self.split, length, mix[:, part])
        parts[0] += contrasts(self.solution.bias[:, None])
        return parts

    @cached_property
    def held_parts(self) -> Array:
        return self.parts.take(self.split.validation[0], 2)


def by_candidate(weights: Floats, candidates: Sequence[Candidate]) -> list[Floats]:
    ends = accumulate(found.size for found in candidates)
    return [weights[end - found.size : end] for found, end in zip(candidates, ends, strict=True)]


def _roles(candidates: Sequence[Candidate]) -> Array:
    return np.array([found.role for found in candidates]).repeat([found.size for found in candidates])


def _left_out(candidate: Candidate, split: Split, length: int, weights: Floats | None = None) -> Array:
    """Its evidence or their weighted sum. Where rows share groups, a row's whole group is left out."""

    def evidence(fitted: Candidate) -> Array:
        return fitted.evidence(length) if weights is None else fitted.total(weights, length)

    found = evidence(candidate)
    for fold in () if split.groups is None else split.folds(GROUP_FOLDS):
        if fold.weights.any():
            found = np.where((fold.held > split.held)[:length], evidence(candidate.refit(fold)), found)
    return found


def _weigh(
    evidence: Sequence[Array], split: Split, roles: Array, start: Floats, bias: Floats | None
) -> Solution:
    """Weights are drawn toward zero, and those of columns, and of interactions, toward each other."""
    alike = np.array([roles == "column", roles == "interaction"], np.float64)
    means = alike.T / np.maximum(alike.sum(1), 1) @ alike
    quadratic = np.diag(PULL_TO_ZERO + PULL_TOGETHER * alike.sum(0)) - PULL_TOGETHER * means
    penalty = Penalty(quadratic, INTERACTION_COST * alike[1])
    return solve(evidence, split.take(slice(evidence[0].shape[2])), penalty, start, bias)
