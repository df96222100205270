"""The mean and variance of every number, date and flag column in each class, whatever its family counts."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from naively.arrays import Floats, Ints
from naively.data.rows import Rows
from naively.families.bernoulli import Bernoulli
from naively.families.family import Family
from naively.stats.counts import Counts
from naively.stats.histogram import Histogram
from naively.stats.moments import Moments
from naively.stats.sums import Sums


class ColumnMoments:
    """Arrays of shape (classes, schema columns). The weight is 0 where the statistic tells no moments.

    A log-normal column's are those of its logarithm, and a flag's those of 0 and 1.
    """

    @np.errstate(all="ignore")
    def __init__(self, families: Iterable[Family[Any]], counts: Counts, width: int) -> None:
        self.weight, self.mean, self.variance = np.zeros((3, len(counts.keys), width))
        self.logs, self.flags = np.zeros((2, width), bool)
        for family in families:
            columns = family.columns
            for weight, mean, variance in _moments(family, counts.statistics[family.key], counts.weight):
                self.weight[:, columns], self.mean[:, columns], self.variance[:, columns] = (
                    weight,
                    mean,
                    variance,
                )
            self.logs[columns], self.flags[columns] = (
                family.name == "lognormal",
                isinstance(family, Bernoulli),
            )
        self.overall, self.spread = pooled(self.weight, self.mean, self.variance)
        self.mean = np.where(self.weight > 0, self.mean, self.overall)

    @np.errstate(all="ignore")
    def read(self, rows: Rows, columns: Ints) -> Floats:
        """These sorted columns on the scale of the moments, as a dense block."""
        block = rows.numbers(columns)
        x = np.array(block if isinstance(block, np.ndarray) else block.to_dense(), np.float64)
        logs, flags = self.logs[columns], self.flags[columns]
        x[:, logs] = np.log(x[:, logs])
        x[:, flags] = np.heaviside(x[:, flags], 0)
        return x


def pooled(weight: Floats, mean: Floats, variance: Floats) -> tuple[Floats, Floats]:
    """Each column's mean and variance, all classes together."""
    share = weight / np.maximum(weight.sum(0), 1e-300)
    overall = (share * mean).sum(0)
    return overall, (share * (variance + np.where(share > 0, mean - overall, 0) ** 2)).sum(0)


def _moments(family: Family[Any], statistic: object, rows: Floats) -> Iterator[tuple[Floats, Floats, Floats]]:
    if isinstance(statistic, Moments):
        yield statistic.weight, statistic.mean, statistic.variance
    elif isinstance(statistic, Histogram):
        weight, centres = statistic.weight.sum(1, keepdims=True), statistic.centres()
        shares = statistic.weight / np.where(weight > 0, weight, 1)
        mean = shares @ centres[:, None]
        yield weight, mean, (shares * (centres - mean) ** 2).sum(1, keepdims=True)
    elif isinstance(statistic, Sums) and isinstance(family, Bernoulli):
        weight = family.answered(statistic, rows)
        mean = np.minimum(statistic.total / np.where(weight > 0, weight, 1), 1)
        yield weight, mean, mean * (1 - mean)
