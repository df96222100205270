"""Each class's sum of vectors, and one sum of outer products for all classes: a shared covariance's statistic."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from naively.arrays import Array, Floats, Ints
from naively.stats.base import Classes, Statistic, take_classes
from naively.stats.records import Record, array_in
from naively.stats.tally import Tally


@dataclass
class Scatter(Statistic):
    """The vectors have length 1, so raw sums lose no digits that matter."""

    tally: Tally
    sums: Floats
    products: Floats

    @classmethod
    def of(cls, vectors: Array, classes: Classes) -> Self:
        """A vector of zeros is missing."""
        vectors = vectors.astype(np.float64)
        weighted = vectors if classes.weights is None else vectors * classes.weights[:, None]
        sums = np.zeros((classes.count, vectors.shape[1]))
        np.add.at(sums, classes.codes, weighted)
        return cls(Tally.of_classes(classes.take(np.flatnonzero(vectors.any(1)))), sums, weighted.T @ vectors)

    def add(self, other: Self, classes: Ints) -> None:
        self.tally.add(other.tally, classes)
        self.sums[classes] += other.sums
        self.products += other.products

    def minus(self, other: Self, classes: Ints) -> Self:
        tally, sums = self.tally.minus(other.tally, classes), self.sums.copy()
        sums[classes] -= other.sums
        held = tally.weight > 0
        return type(self)(tally, sums * held[:, None], (self.products - other.products) * held.any())

    def with_classes(self, order: Ints) -> Self:
        """A class that is left out must be empty, since its products cannot be told from the others'."""
        return type(self)(
            self.tally.with_classes(order), take_classes(self.sums, order), self.products.copy()
        )

    def to_record(self) -> Record:
        return {"sums": self.sums, "products": self.products, **self.tally.to_record()}

    @classmethod
    def from_record(cls, record: Record, n_classes: int) -> Self:
        sums = array_in(record, "sums", (n_classes, None), least=-1e150, below=1e150)
        products = array_in(record, "products", (sums.shape[1],) * 2, least=-1e150, below=1e150)
        return cls(Tally.from_record(record, (n_classes,)), sums, products)
