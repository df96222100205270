"""Case-control sampling: all the rows of a rare class, and a like number of each common one."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from naively.arrays import Array, Flags, Floats
from naively.data.labels import Labelled


def class_cap(sizes: Array, most: int) -> float:
    """The greatest cap on each class's rows that keeps their sum within `most`, which they exceed.

    >>> class_cap(np.array([10, 500, 9000]), 210)
    100.0
    """
    rising = np.sort(sizes)
    return max(1.0, float(((most - (np.cumsum(rising) - rising)) / np.arange(len(sizes), 0, -1)).max()))


@dataclass(frozen=True)
class ClassRates:
    """Each class's chance of being drawn. A row's draw depends only on its class and its position.

    So memory, files and clusters draw the same rows, in one pass and wherever their batches are cut.
    """

    rates: dict[str, float]
    unseen: float
    seed: int

    @classmethod
    def of(cls, sample: Labelled, length: int, most: int, seed: int) -> Self:
        """Rates that leave about `most` of `length` rows, judging by a uniform sample of them."""
        scale = length / len(sample)
        sizes = scale * np.bincount(sample.classes.codes)
        cap = class_cap(sizes, most) if length > most else np.inf
        rates = dict(zip(sample.keys, np.minimum(cap / sizes, 1).tolist(), strict=True))
        return cls(rates, min(cap / scale, 1), seed)

    def of_classes(self, keys: list[str]) -> Floats:
        return np.array([self.rates.get(key, self.unseen) for key in keys])

    def draws(self, labelled: Labelled, start: int) -> Flags:
        """Which rows of a batch are drawn, when `start` rows came before it."""
        luck = np.random.Generator(np.random.PCG64(self.seed).advance(start)).random(len(labelled))
        return luck < self.of_classes(labelled.keys).take(labelled.classes.codes)
