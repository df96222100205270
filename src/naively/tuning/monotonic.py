"""Hold a model of two classes monotonic in some columns, by isotonic regression of its tables.

It is done whenever the tables are built, so it holds whatever the model learns or forgets later. A
column's own effect is shared out among its interactions, and each of those sums is made monotonic for
every value of the other columns. So an interaction may flatten a column's rise, but never reverse it.
For this, a monotonic column has the same bins in all its tables.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from naively.arrays import Floats
from naively.tables.axes import Axis
from naively.tables.lookup import Lookup
from naively.tables.table import Table

RAMP = 1e-12
"""Added bin by bin, so that the rounding of a sum cannot make a level stretch fall."""


def held_monotonic(
    tables: Sequence[Table], counts: Mapping[tuple[Axis, ...], Floats], signs: Mapping[int, int]
) -> list[Table]:
    """`counts` are each lookup's rows by class and cell. A sign of 1 makes the second class rise."""
    held = [t for t in tables if isinstance(t, Lookup) and any(axis.column in signs for axis in t.axes)]
    own = {table.axes[0].column: table for table in held if len(table.axes) == 1}
    mass = {column: counts[table.axes].sum(0) + 1e-9 for column, table in own.items()}
    effects = {column: _log_odds(table) for column, table in own.items()}
    fitted = {j: _isotonic(effects[j], mass[j], 0, signs[j]) for j in own}
    changed: dict[Table, Table] = {}
    for j, table in own.items():
        ramp = signs[j] * RAMP * np.pad(np.arange(table.axes[0].size), (0, 2))
        changed[table] = _with_log_odds(table, fitted[j] + ramp)
    joint = {table: counts[table.axes].sum(0) + 0.01 for table in held if len(table.axes) > 1}
    # Each interaction gets as much of a column's rise as it has falls to make up for.
    needs: dict[int, dict[Lookup, float]] = {column: {} for column in own}
    for table, weights in joint.items():
        for place, j in enumerate(table.terms[0]):
            if j in own:
                odds = _log_odds(table)
                falls = odds - _isotonic(odds, weights, place, signs[j])
                needs[j][table] = float(np.sqrt(np.vdot(weights, falls**2))) + 1e-9
    for table, weights in joint.items():
        shares = {
            place: (j, needs[j][table] / sum(needs[j].values()))
            for place, j in enumerate(table.terms[0])
            if j in own
        }
        odds = _log_odds(table) + sum(_along(s * effects[j], p, weights.ndim) for p, (j, s) in shares.items())
        for place, (j, _) in shares.items():
            odds = _isotonic(odds, weights, place, signs[j])
            # With the same weights in every slice, the next regression keeps the order that this one made.
            weights = np.broadcast_to(weights.sum(place, keepdims=True), weights.shape)
        odds -= sum(_along(s * fitted[j], p, weights.ndim) for p, (j, s) in shares.items())
        changed[table] = _with_log_odds(table, odds)
    return [changed.get(table, table) for table in tables]


def _log_odds(table: Lookup) -> Floats:
    return table.values[..., 1] - table.values[..., 0]


def _with_log_odds(table: Lookup, odds: Floats) -> Lookup:
    return replace(table, values=table.values + (odds - _log_odds(table))[..., None] * [-0.5, 0.5])


def _along(values: Floats, place: int, dimensions: int) -> Floats:
    return values.reshape(-1, *[1] * (dimensions - place - 1))


def _isotonic(values: Floats, weights: Floats, place: int, sign: int) -> Floats:
    """Every line along an axis, made monotonic. The last two slots are no bins, and stay as they are."""
    values = np.moveaxis(sign * values, place, 0).copy()
    bins, weights = values[:-2], np.moveaxis(weights, place, 0)[:-2]
    fitted = np.full(bins.shape, -np.inf)
    # The max-min formula: the greatest, over the starts up to a bin, of the least mean that reaches it.
    for start in range(len(bins)):
        means = np.cumsum(bins[start:] * weights[start:], 0) / np.cumsum(weights[start:], 0)
        fitted[start:] = np.maximum(fitted[start:], np.minimum.accumulate(means[::-1])[::-1])
    values[:-2] = fitted
    return sign * np.moveaxis(values, 0, place)
