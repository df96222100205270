"""The population stability index (PSI) of a column's cells, and the chance of seeing it without any drift.

Cells lie along the last axis, and are counted in rows.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc, xlogy

from naively.arrays import Array, Floats
from naively.render.numbers import percent

LIMIT = 0.1
"""The usual bound on the PSI of a stable column."""


class Cell(NamedTuple):
    """A value or range, and its share of the rows."""

    name: str
    before: float
    now: float

    def change(self) -> str:
        return f"{self.name} went from {percent(self.before)} to {percent(self.now)}"


@dataclass(frozen=True)
class ColumnDrift:
    """One column's PSI, whether that is more than chance and enough to matter, and what changed."""

    name: str
    psi: float
    drifted: bool
    change: str
    cells: list[Cell]


class PsiTest(NamedTuple):
    psi: Floats
    noise: Floats
    """How much of the PSI samples of these sizes have on average when nothing has changed."""
    chance: Floats

    def drifted(self, level: float) -> Floats:
        return np.asarray((self.psi - self.noise > LIMIT) & (self.chance < level))


def shares(counts: Array) -> Floats:
    return np.asarray(counts / np.maximum(counts.sum(-1, keepdims=True), 1e-300))


def last_and_rest(counts: Floats) -> Floats:
    """Two cells: all but the last together, and the last."""
    return np.stack([counts[..., :-1].sum(-1), counts[..., -1]], -1)


def forgiving(old: Floats, new: Floats, rare: int) -> Floats:
    """The last cell is of unseen values. Fewer than expected are no drift, so the rest go back to `rare`."""
    old, spare = old.copy(), max(old[-1] - shares(new)[-1] * old.sum(), 0)
    old[[rare, -1]] += spare, -spare
    return np.maximum(old, 0)


def psi_terms(old: Floats, new: Floats) -> Floats:
    """(now - before) × log(now / before). An empty cell is taken for half a row, at most the other's share."""
    before, now = shares(old), shares(new)
    halves = [0.5 / np.maximum(counts.sum(-1, keepdims=True), 0.5) for counts in (old, new)]
    p = np.where(before > 0, before, np.minimum(halves[0], now))
    q = np.where(now > 0, now, np.minimum(halves[1], before))
    return np.asarray((q - p) * (np.log(np.maximum(q, 1e-300)) - np.log(np.maximum(p, 1e-300))))


def compare(old: Floats, new: Floats, clustering: float = 1.0) -> PsiTest:
    """The chance is by the two-sample G-test. `clustering` is the design effect: counts per independent one.

    >>> compare(np.array([500.0, 500.0]), np.array([80.0, 20.0])).psi.round(3)
    np.float64(0.416)
    """
    both = shares(old + new)
    g = 2 * sum((xlogy(counts, shares(counts)) - xlogy(counts, both)).sum(-1) for counts in (old, new))
    freedom = np.maximum(np.count_nonzero(both, -1) - 1, 1)
    # No cell adds more noise than its rows can: a rare one is nearly always empty.
    error = clustering * sum(1 / np.maximum(counts.sum(-1, keepdims=True), 1) for counts in (old, new))
    noise = np.minimum(error * (1 - both), both).sum(-1)
    return PsiTest(psi_terms(old, new).sum(-1), noise, chdtrc(freedom, np.maximum(g, 0) / clustering))


def cells_of(names: list[str], old: Floats, new: Floats) -> list[Cell]:
    """Those that hold any row."""
    cells = map(Cell, names, shares(old).tolist(), shares(new).tolist())
    return [cell for cell in cells if cell.before or cell.now]


def greatest_change(names: list[str], old: Floats, new: Floats) -> str:
    """In words, the cell with the most PSI. One that gained rows is preferred, since it shows where they went."""
    terms, before, now = psi_terms(old, new), shares(old), shares(new)
    place = int((terms * np.where(now > before, 4, 1)).argmax())
    return (
        Cell(names[place], float(before[place]), float(now[place])).change() if terms.any() else "no change"
    )
