"""From probabilities to decisions: the class of least expected cost, or unsure."""

from collections import Counter
from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np

from naively.arrays import Flags, Floats, Ints
from naively.data.keys import key_of, suggestion, twin_among
from naively.data.rows import Rows
from naively.errors import SettingError, quoted

UNSURE = -1
FEWEST_ROWS_TO_WARN = 5

_COST_FORMS = (
    'Pass {"yes": 5} if missing a true "yes" costs 5, {("yes", "no"): 5} for one kind of mistake '
    "(true class, answer), or a matrix with a row for each true class."
)


def cost_matrix(costs: Any, keys: list[str]) -> Floats | None:
    """`matrix[true, answer]`. A mistake that is not named costs 1, and a right answer 0."""
    if costs is None:
        return None
    matrix: Floats = 1 - np.eye(len(keys))
    costs = _by_label(costs, keys)
    if isinstance(costs, Mapping):
        entries = [
            entry
            for name, cost in costs.items()
            for entry in (
                [((name, k), c) for k, c in cost.items()] if isinstance(cost, Mapping) else [(name, cost)]
            )
        ]
        # A cost for one kind of mistake overrides that for its whole class, in any order.
        for name, cost in sorted(entries, key=lambda entry: isinstance(entry[0], tuple)):
            if not isinstance(cost, Real) or (isinstance(name, tuple) and len(name) != 2):
                raise SettingError(f"The cost {quoted(cost)} of {quoted(name)} makes no sense. {_COST_FORMS}")
            if isinstance(name, tuple):
                matrix[_class_of(name[0], keys), _class_of(name[1], keys)] = cost
            else:
                true = _class_of(name, keys)
                matrix[true, np.arange(len(keys)) != true] = cost
    else:
        try:
            matrix = np.array(costs, np.float64)
        except (TypeError, ValueError):
            matrix = np.zeros(0)
        if matrix.shape != (len(keys), len(keys)):
            raise SettingError(f"costs does not fit the model's {len(keys)} classes. {_COST_FORMS}")
    if not np.isfinite(matrix).all():
        raise SettingError("A cost is infinite or NaN. Give each a finite number.")
    return matrix


def _by_label(costs: Any, keys: list[str]) -> Any:
    """A series or frame that names the classes is read by those names, and not by position."""
    if hasattr(costs, "iloc"):
        if costs.ndim == 1:
            return costs.to_dict()
        counted = [list(axis) == list(range(len(axis))) for axis in costs.axes]
        if not any(counted):
            return costs.to_dict("index")
        names = [list(axis) for axis, plain in zip(costs.axes, counted, strict=True) if not plain]
    else:
        names = [list(costs.columns)] if hasattr(costs, "columns") else []
    for named in ([key_of(name) or "" for name in axis] for axis in names):
        if named != keys and set(named) == set(keys):
            raise SettingError(f"costs lists the classes in another order than the model's. {_COST_FORMS}")
    return costs


def _class_of(label: object, keys: list[str]) -> int:
    key = twin_among(key_of(label) or "", keys)
    if key not in keys:
        hint = suggestion(key, keys, "classes")
        raise SettingError(f"A cost is set for {quoted(label)}, but the model has no such class. {hint}")
    return keys.index(key)


def decide(
    probabilities: Floats, informed: Flags, costs: Floats | None, min_confidence: float | None
) -> Ints:
    """Each row's class, or `UNSURE` if that class is less probable than `min_confidence`.

    A row that is not `informed` has only the prior to go on, and is unsure under any threshold.
    """
    chosen: Ints = probabilities.argmax(1) if costs is None else (probabilities @ costs).argmin(1)
    if min_confidence is None:
        return chosen
    if not (isinstance(min_confidence, Real) and 0 <= min_confidence <= 1):
        raise SettingError(
            f"The least confidence is {quoted(min_confidence)}. Pass a probability from 0 to 1."
        )
    sure = informed & (probabilities[np.arange(len(chosen)), chosen] >= min_confidence)
    return np.where(sure, chosen, UNSURE)


def unseen_counts(rows: Rows) -> Counter[str]:
    """After scoring: how many of the rows had a value that the model does not know, by column name."""
    counts: Counter[str] = Counter()
    for (column, _), count in rows.unseen.items():
        counts[rows.schema.name(column)] += count
    return counts


def unseen_warnings(counts: Mapping[str, int], rows: int) -> list[str]:
    return [
        f"In column {quoted(name)}, {count:,} of {rows:,} rows have a value that the model never saw, so it is no "
        "evidence for them. Check that the column is coded as it was in training."
        for name, count in counts.items()
        if rows >= FEWEST_ROWS_TO_WARN and 2 * count > rows
    ]
