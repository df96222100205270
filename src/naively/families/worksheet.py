"""Worked steps."""

import numpy as np

from naively.arrays import Array, Floats


@np.errstate(invalid="ignore")
def lead(toward: Array, against: Array) -> Floats:
    """The log odds of one score against another. A value that rules out both classes favours neither."""
    difference: Floats = np.where(toward == against, 0.0, toward - against)
    return difference
