"""How much each column of a plain model says about the class, read from its tables alone."""

import numpy as np

from naively.arrays import Floats, Ints
from naively.families.distributions import bin_widths
from naively.families.multinomial import Multinomial
from naively.families.text import PLAIN_VIEW
from naively.kernels.threads import spans
from naively.model.model import Model
from naively.stats.sums import Sums
from naively.stats.tokens import TokenCounts
from naively.tables.axes import BinAxis
from naively.tables.linear import Linear
from naively.tables.lookup import Lookup
from naively.tables.quadratic import Quadratic
from naively.tables.table import Table

POINTS = 15
MOST_WORK = 50_000_000


def entropy(share: Floats) -> float:
    return float(-(share * np.log(np.where(share > 0, share, 1))).sum())


def information(table: Table, share: Floats) -> Floats | None:
    """Each term's mutual information with the class, in nats, given the classes' shares.

    None for a table that is no distribution of one value a row, such as counts of words.
    """
    if isinstance(table, Lookup):
        axis = table.axes[0]
        chances = np.exp(table.values[: axis.size])
        chances *= bin_widths(axis.edges)[:, None] if isinstance(axis, BinAxis) else 1
        return _of_chances(chances[None], share)
    if isinstance(table, Quadratic):
        return _of_bell_curves(table.mean, np.sqrt(0.5) / table.scale, share)
    if isinstance(table, Linear) and table.threshold is not None:
        flags = np.repeat([[0.0], [1.0]], len(table.columns), 1)
        return _of_chances(np.exp(table.at(flags)).transpose(1, 0, 2), share)
    if isinstance(table, Linear) and table.log_factorial and table.intercept is not None:
        # The square root of a Poisson count is nearly normal, with a deviation of one half.
        roots = np.sqrt(-table.intercept.T)
        return _of_bell_curves(roots, np.full_like(roots, 0.5), share)
    return None


def counted_information(model: Model) -> Floats:
    """For each column, about what it says of the class when read alone, in nats. Texts and counts have one too."""
    weight, found = model.counts.weight, np.zeros(len(model.schema))
    share = weight / weight.sum()
    for family in model.families:
        statistic = model.counts.statistics[family.key]
        if isinstance(statistic, TokenCounts):
            cells = statistic.vocabularies[PLAIN_VIEW].cells()
            found[family.columns] = _of_counts(cells.tokens, cells.classes, cells.counts, share, 0).sum()
            found[family.columns] /= weight.sum()
        elif isinstance(family, Multinomial) and isinstance(statistic, Sums):
            classes, items = np.nonzero(totals := statistic.total)
            gains = _of_counts(items, classes, totals[classes, items], share, len(family.columns))
            found[family.columns] = gains / weight.sum()
        else:
            for table in family.tables(statistic, weight, 1.0):
                if (nats := information(table, share)) is not None:
                    found[[column for (column,) in table.terms]] = nats
    return np.minimum(found, entropy(share))


def _of_counts(items: Ints, classes: Ints, counts: Floats, share: Floats, size: int) -> Floats:
    """Each item's log likelihood gain from a Poisson rate for each class, less what chance alone would gain."""
    expected = np.bincount(items, counts, size)[items] * share[classes]
    gains = np.bincount(
        items, counts * np.log(np.maximum(counts, 1e-300) / np.maximum(expected, 1e-300)), size
    )
    return np.asarray(np.maximum(gains - (len(share) - 1) / 2, 0))


def _of_chances(chances: Floats, share: Floats) -> Floats:
    """`chances[term, value, class]` is P(value | class)."""
    overall = (chances @ share)[:, :, None]
    lift = np.where(chances > 0, chances / np.where(overall > 0, overall, 1), 1)
    return np.asarray(np.maximum((chances * np.log(lift)).sum(1) @ share, 0))


def _of_bell_curves(mean: Floats, deviation: Floats, share: Floats) -> Floats:
    """By Gauss-Hermite quadrature, over as many of the commonest classes as bounded work allows."""
    columns = mean.shape[1]
    kept = np.argsort(-share)[: max(2, min(100, int(np.sqrt(MOST_WORK / POINTS / columns))))]
    mean, deviation, share = mean[kept].T, deviation[kept].T, share[kept] / share[kept].sum()
    nodes, weights = np.polynomial.hermite_e.hermegauss(POINTS)
    found = np.empty(columns)
    for part in spans(columns, 1_000_000 // (POINTS * len(kept) ** 2)):
        m, s = mean[part, :, None], deviation[part, :, None]
        z = ((m + s * nodes)[..., None] - mean[part, None, None]) / deviation[part, None, None]
        ratio = (
            np.exp(np.minimum(nodes[:, None] ** 2 - z**2, 600) / 2)
            * s[..., None]
            / deviation[part, None, None]
        )
        found[part] = -np.log(ratio @ share) @ (weights / weights.sum()) @ share
    return np.clip(found, 0, entropy(share))
