"""The interface that fitting and predicting need from a Dask or Spark frame."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

from naively.arrays import Ints
from naively.distributed.work import Counting, Drawing, Predicting

FAN_IN = 16
"""The most partial counts that one task, or the driver, adds up."""

Choose = Callable[[list[int]], list[Ints] | None]
"""From the length of each partition, the sorted positions of the rows wanted from each; None is all rows."""


class Frame(ABC):
    """A distributed frame. Its rows reach the library as pandas frames or Arrow tables."""

    def __init__(self, native: Any) -> None:
        self.native = native
        self.columns: list[Any] = list(native.columns)

    def resolve(self, name: Any) -> Any:
        """The frame's own spelling of a column's name, by the engine's rules; `name` if it has none."""
        return name

    @abstractmethod
    def select(self, columns: list[Any], weight: Any = None) -> "Frame":
        """These columns, without the rows whose `weight` is zero."""

    @abstractmethod
    def sample(self, choose: Choose) -> Any:
        """The chosen rows, in order, on this machine."""

    @abstractmethod
    def draw(self, drawing: Drawing) -> Any:
        """The rows that each partition draws, in order, on this machine."""

    @abstractmethod
    def count(self, counting: Counting) -> list[bytes]:
        """Count each partition and add the results in a tree, until at most `FAN_IN` are left."""

    @abstractmethod
    def predict(self, predicting: Predicting, keep: list[Any]) -> Any:
        """A lazy frame of the columns to keep and the answers."""
