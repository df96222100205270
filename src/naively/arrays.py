"""Names for the array types that pass between the layers."""

import math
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


def aligned_zeros(shape: tuple[int, ...], dtype: type) -> Array:
    """Beginning at a cache line. A vector that straddles two takes twice as long to load or store."""
    room = np.zeros(math.prod(shape) * np.dtype(dtype).itemsize + 64, np.uint8)
    start = -room.ctypes.data % 64
    return room[start : start - 64].view(dtype).reshape(shape)


def is_sparse(value: object) -> bool:
    """Tell a SciPy sparse matrix without paying for SciPy's import."""
    sparse = sys.modules.get("scipy.sparse")
    return sparse is not None and bool(sparse.issparse(value))
