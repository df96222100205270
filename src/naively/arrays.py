"""Names for the array types that pass between the layers."""

import sys
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.integer[Any]]
Flags: TypeAlias = NDArray[np.bool_]
Matrix: TypeAlias = Any
"""Rows by columns of numbers: a NumPy array or a `kernels.sparse.Sparse`."""


def is_sparse(value: object) -> bool:
    """Tell a SciPy sparse matrix without paying for SciPy's import."""
    sparse = sys.modules.get("scipy.sparse")
    return sparse is not None and bool(sparse.issparse(value))
