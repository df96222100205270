"""Rows that are unlike those the tuning was made on: numbers out of its range, and cells newly missing."""

import numpy as np

from naively.arrays import Flags, Floats, Ints
from naively.data.rows import Rows
from naively.data.schema import Schema
from naively.errors import quoted
from naively.tables.axes import BinAxis
from naively.tuning.grids import Ranges

CROWDED = 0.15
"""The share of the rows in an outermost bin that is more than quantiles would put there."""
OVERSHOOT = 0.01
"""How far clipping must move a mean, as a share of the range."""
NOTABLE = 0.05
"""The share of the rows that a new class, or the new values of a flat column, must hold."""
STEEP = 1.0
"""A slope is relied on if one standard deviation of its column moves the log odds this far."""
MOST_NAMED = 3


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


def missing_warning(relied_on: Ints, rows: Rows) -> str | None:
    """A warning if these rows lack cells in the columns that `Tuning.relied_on` gives."""
    if not len(relied_on) or not len(rows):
        return None
    missing = np.isnan(rows.numbers(relied_on))
    if not missing.any():
        return None
    return (
        f"Cells are missing in {named(rows.schema, relied_on[missing.any(0)])}, where training had none "
        "and the model leans on a slope, so the answers for those rows may be confidently wrong. "
        "Fill the cells in, or train on rows that have such gaps, or without the column."
    )


def named(schema: Schema, columns: Ints) -> str:
    names = ", ".join(quoted(schema.name(column)) for column in columns[:MOST_NAMED].tolist())
    more = f" and {len(columns) - MOST_NAMED:,} more" if len(columns) > MOST_NAMED else ""
    return f"column{'s' * (len(columns) > 1)} {names}{more}"
