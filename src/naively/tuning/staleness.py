"""Find the number columns whose new values lie beyond all that tuning saw."""

from collections.abc import Sequence

import numpy as np

from naively.arrays import Flags, Floats, Ints
from naively.data.schema import Schema
from naively.errors import quoted
from naively.stats.moments import Moments
from naively.tables.axes import BinAxis
from naively.tuning.accumulators import Ranges
from naively.tuning.term import Context, Term
from naively.tuning.terms.discriminant import DiscriminantTerm
from naively.tuning.terms.lookup import LookupTerm

CROWDED = 0.15
"""The share of the rows in an outermost bin that is more than quantiles would put there."""
OVERSHOOT = 0.01
"""How far clipping must move a mean, as a share of the range."""
NOTABLE = 0.05
"""The share of the rows that a new class, or the new values of a flat column, must hold."""
MOST_NAMED = 3


def outgrown(terms: Sequence[Term], context: Context) -> Ints:
    """The number columns in which many rows now lie beyond the bins."""
    if "gaussian" not in context.counts.statistics:
        return np.zeros(0, np.int64)
    numbers, moments = context.schema.columns_of("gaussian"), context.counts.get("gaussian", Moments)
    shifts: dict[int, Floats] = {}
    for slopes in [term for term in terms if isinstance(term, DiscriminantTerm)]:
        ranges = slopes.ranges
        places = np.minimum(np.searchsorted(numbers, ranges.columns), len(numbers) - 1)
        found = overshoots(
            ranges, (moments.weight[:, places], moments.mean[:, places]), slopes.means(context)
        )
        moved = (numbers[places] == ranges.columns) & (np.abs(found).max(0) > OVERSHOOT)
        shifts = dict(zip(ranges.columns[moved].tolist(), found.T[moved], strict=True))
    columns = []
    for lookups in [term for term in terms if isinstance(term, LookupTerm)]:
        for (axis, *others), cells in lookups.grid_counts(context).items():
            if not others and isinstance(axis, BinAxis):
                shift = shifts.get(axis.column)
                if (
                    has_come_alive(axis, cells)
                    if shift is None
                    else is_outgrown(cells, shift, context.places < 0)
                ):
                    columns.append(axis.column)
    return np.array(columns, np.int64)


def has_come_alive(axis: BinAxis, counts: Floats) -> bool:
    """Whether a column that was empty or constant at tuning now has many other values."""
    constant = axis.size == 3 and axis.edges[1] == np.nextafter(axis.edges[0], np.inf)
    if not (constant or axis.size == 1):
        return False
    return bool(counts[:, [0, 2] if constant else [0]].sum() > NOTABLE * counts.sum())


def overshoots(ranges: Ranges, exact: tuple[Floats, Floats], clipped: tuple[Floats, Floats]) -> Floats:
    """How far clipping moves each class's mean position, from the weights and means of both kinds."""
    (weight, mean), (present, position) = exact, clipped
    mean = (mean - ranges.low) / (ranges.high - ranges.low)
    # A late tuning's sums lack the earlier rows, which leaves only the mean itself to go by.
    position = np.where(np.abs(weight - present) <= 1e-6 * weight, position, np.clip(mean, 0, 1))
    return np.where(present > 0, mean - position, 0)


def is_outgrown(counts: Floats, overshoot: Floats, new: Flags) -> bool:
    """Whether many of all rows, or of a new class, lie beyond the bins. A few wild values do not count."""
    bins = counts[:, :-2]
    sizes = bins.sum(1)
    groups = [np.arange(len(bins)), *np.flatnonzero(new & (sizes > NOTABLE * sizes.sum()))[:, None]]
    for group in groups:
        total, shift = sizes[group].sum(), sizes[group] @ overshoot[group]
        if abs(shift) > OVERSHOOT * total and bins[group, -1 if shift > 0 else 0].sum() > CROWDED * total:
            return True
    return False


def named(schema: Schema, columns: Ints) -> str:
    names = ", ".join(quoted(schema.name(column)) for column in columns[:MOST_NAMED].tolist())
    more = f" and {len(columns) - MOST_NAMED:,} more" if len(columns) > MOST_NAMED else ""
    return f"column{'s' * (len(columns) > 1)} {names}{more}"
