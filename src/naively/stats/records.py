"""Records, the nested plain values and arrays of a model file, and their validation on loading."""

from typing import Any, TypeAlias, TypeVar

import numpy as np

from naively.arrays import Array
from naively.errors import ModelError

Record: TypeAlias = dict[str, Any]
Value = TypeVar("Value")

LARGEST = 1e30


class DamagedError(ModelError):
    """A record is not what this library writes. The loader adds the file's name and the remedy."""


def require(condition: object, fault: str) -> None:
    if not condition:
        raise DamagedError(fault)


def value_in(record: Record, name: str, kind: type[Value]) -> Value:
    value = record[name]
    if not isinstance(value, kind):
        raise DamagedError(f"{name} is not of type {kind.__name__}")
    return value


def amount_in(record: Record, name: str, most: float = LARGEST) -> float:
    amount = value_in(record, name, float)
    require(0 <= amount < most, f"{name} is out of range")
    return amount


def strings_in(record: Record, name: str) -> list[str]:
    """A list of distinct strings."""
    strings = value_in(record, name, list)
    require(all(isinstance(string, str) for string in strings), f"{name} holds other things than text")
    require(len(set(strings)) == len(strings), f"{name} holds a value twice")
    return strings


def array_in(
    record: Record,
    name: str,
    shape: tuple[int | None, ...],
    dtype: type[np.generic] = np.float64,
    least: float = -np.inf,
    below: float = np.inf,
) -> Array:
    """A contiguous array of this type and shape (None is any length), finite and within the bounds."""
    array: Array = value_in(record, name, np.ndarray)
    fits = array.ndim == len(shape) and all(n in (None, m) for n, m in zip(shape, array.shape, strict=True))
    require(fits and array.dtype == dtype, f"{name} has the wrong type or shape")
    if array.size:
        low, high = array.min(), array.max()
        require(low > -np.inf and low >= least and high < below, f"{name} holds a value out of range")
    return np.require(array, requirements=["C", "W", "E"])


def same_record(a: Any, b: Any) -> bool:
    """Whether two records, or parts of them, are equal throughout."""
    if isinstance(a, dict) and isinstance(b, dict):
        return a.keys() == b.keys() and all(same_record(a[key], b[key]) for key in a)
    if isinstance(a, list | tuple) and isinstance(b, list | tuple):
        return len(a) == len(b) and all(map(same_record, a, b))
    if isinstance(a, np.ndarray) or isinstance(b, np.ndarray):
        return np.array_equal(a, b)
    return bool(a == b)
