"""The distribution of one column within each class, which `query`, `sample` and `fill_missing` draw on."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from naively.arrays import Array, Floats, Ints
from naively.kernels.threads import spans
from naively.tables.axes import BinAxis
from naively.tables.linear import Linear
from naively.tables.lookup import Lookup
from naively.tables.quadratic import Quadratic
from naively.tables.table import Table

BLOCK_CELLS = 1 << 22
LARGEST_RATE = 1e15


class Distribution(ABC):
    """One column's distribution in each class. A family gives a `Discrete` or a `Numeric` one."""

    @abstractmethod
    def draw(self, classes: Ints, generator: np.random.Generator) -> Array | list[Any]:
        """One value for each entry of `classes`."""


class Discrete(Distribution):
    """Values that have no order: categories, flags or words."""

    @abstractmethod
    def mixture(self, posterior: Floats) -> dict[Any, float]:
        """Each value's probability, given each class's."""


@dataclass(frozen=True)
class Choice(Discrete):
    """The categorical distribution, with `shares` of shape (classes, values)."""

    values: list[Any]
    shares: Floats

    @classmethod
    def of_keys(cls, keys: list[str], shares: Floats) -> Self:
        """From categories as they are stored. Flags and numbers get their types back, and all are sorted."""
        values = _typed(keys)
        order = sorted(range(len(keys)), key=values.__getitem__)
        return cls([values[place] for place in order], shares[:, order])

    def mixture(self, posterior: Floats) -> dict[Any, float]:
        return dict(zip(self.values, (posterior @ self.shares).tolist(), strict=True))

    def likeliest(self, posteriors: Floats) -> list[Any]:
        parts = spans(len(posteriors), max(1, BLOCK_CELLS // len(self.values)))
        return [self.values[i] for part in parts for i in (posteriors[part] @ self.shares).argmax(1).tolist()]

    def draw(self, classes: Ints, generator: np.random.Generator) -> list[Any]:
        return [self.values[i] for i in _pick(self.shares, classes, generator).tolist()]


class Numeric(Distribution):
    """A number, or a date in days. `mean` and `variance` have one entry a class."""

    mean: Floats
    variance: Floats
    whole = False

    @abstractmethod
    def cdf(self, x: float) -> Floats:
        """Each class's probability of `x` or less."""

    def moments(self, posterior: Floats) -> tuple[float, float]:
        """The mean and the standard deviation of the mixture of the classes."""
        used = posterior > 0
        origin = self.mean[posterior.argmax()]
        mean = float(origin + posterior[used] @ (self.mean[used] - origin))
        return mean, math.sqrt(posterior[used] @ (self.variance + (self.mean - mean) ** 2)[used])

    def quantile(self, posterior: Floats, level: float) -> float:
        """Of the mixture of the classes, by bisection."""
        low, high = self._bracket(posterior, level)
        low, high, reach = low - self.whole, high + self.whole, high / 2 - low / 2 + self.whole
        while low < (middle := low / 2 + high / 2) < high and high - low > 1e-30 * reach:
            low, high = (low, middle) if posterior @ self.cdf(middle) >= level else (middle, high)
        return round(high) if self.whole else high

    def _bracket(self, posterior: Floats, level: float) -> tuple[float, float]:
        """Bounds on a quantile, from Chebyshev's inequality."""
        mean, deviation = self.moments(posterior)
        reach = deviation / math.sqrt(min(level, 1 - level))
        return mean - reach, mean + reach


class Normal(Numeric):
    """With `log`, the log-normal: `centre` and `variance` are then those of the logarithm."""

    def __init__(self, centre: Floats, variance: Floats, log: bool = False) -> None:
        self._centre, self._deviation, self._log = centre, np.sqrt(variance), log
        self.mean = np.exp(centre + variance / 2) if log else centre
        self.variance = np.expm1(variance) * self.mean**2 if log else variance

    @classmethod
    def constant(cls, value: float, classes: int, log: bool = False) -> Self:
        return cls(np.full(classes, value), np.zeros(classes), log)

    def cdf(self, x: float) -> Floats:
        if self._log:
            x = math.log(x) if x > 0 else -math.inf
        if not self._deviation.any():
            return (x >= self._centre).astype(np.float64)
        return np.array([math.erfc(z) / 2 for z in ((self._centre - x) / self._deviation / 2**0.5).tolist()])

    def draw(self, classes: Ints, generator: np.random.Generator) -> Array:
        drawn = generator.normal(self._centre[classes], self._deviation[classes])
        return np.exp(drawn) if self._log else drawn


class PoissonCounts(Numeric):
    whole = True

    def __init__(self, rate: Floats) -> None:
        self.mean = self.variance = np.minimum(rate, LARGEST_RATE)

    def cdf(self, x: float) -> Floats:
        from scipy.special import pdtr

        return np.asarray(pdtr(math.floor(x), self.mean)) if x >= 0 else np.zeros(len(self.mean))

    def draw(self, classes: Ints, generator: np.random.Generator) -> Array:
        return generator.poisson(self.mean[classes])


class PiecewiseUniform(Numeric):
    """A histogram, with `shares` of shape (classes, bins). The first and last bins lie beyond `edges`."""

    def __init__(self, edges: Floats, shares: Floats) -> None:
        self._widths, self._shares = bin_widths(edges), shares
        self._starts = np.append(edges[0] - self._widths[0], edges)
        centres = self._starts + self._widths / 2
        self.mean = shares @ centres
        self.variance = (shares * ((centres - self.mean[:, None]) ** 2 + self._widths**2 / 12)).sum(1)

    def cdf(self, x: float) -> Floats:
        return np.asarray(self._shares @ np.clip((x - self._starts) / self._widths, 0, 1))

    def draw(self, classes: Ints, generator: np.random.Generator) -> Array:
        bins = _pick(self._shares, classes, generator)
        return np.asarray(self._starts[bins] + self._widths[bins] * generator.random(len(bins)))


class FromSciPy(Numeric):
    """Any distribution of `scipy.stats`. Each parameter has one entry a class, or one for all.

    >>> from scipy.stats import expon
    >>> FromSciPy(expon, scale=np.array([1.0, 3.0])).moments(np.array([0.5, 0.5]))[0]
    2.0
    """

    def __init__(self, kind: Any, **parameters: Floats | float) -> None:
        self._kind, self.whole = kind, hasattr(kind, "pmf")
        self._parameters = dict(zip(parameters, np.broadcast_arrays(*parameters.values()), strict=True))
        self.mean, self.variance = kind.stats(**self._parameters)

    def cdf(self, x: float) -> Floats:
        return np.asarray(self._kind.cdf(x, **self._parameters))

    def draw(self, classes: Ints, generator: np.random.Generator) -> Array:
        chosen = {name: values[classes] for name, values in self._parameters.items()}
        return np.asarray(self._kind.rvs(size=len(classes), random_state=generator, **chosen))

    def _bracket(self, posterior: Floats, level: float) -> tuple[float, float]:
        """The classes' own quantiles, which exist even where the variance does not."""
        own = self._kind.ppf(level, **self._parameters)[posterior > 0]
        return float(own.min()), float(own.max())


def distribution_in(table: Table, place: int) -> Distribution | None:
    """The standard distribution whose log density a table holds for one of its columns, if there is one."""
    if isinstance(table, Lookup) and len(table.axes) == 1:
        axis = table.axes[0]
        shares = np.exp(table.values[: axis.size].T)
        shares *= bin_widths(axis.edges) if isinstance(axis, BinAxis) else 1
        if np.allclose(shares.sum(1), 1):
            if isinstance(axis, BinAxis):
                return PiecewiseUniform(axis.edges, shares)
            return Choice.of_keys(axis.keys, shares)
    if isinstance(table, Quadratic):
        return Normal(table.mean[:, place], 0.5 / table.scale[:, place] ** 2, table.log)
    if isinstance(table, Linear) and table.intercept is not None:
        slope, intercept = table.slope[place], table.intercept[place]
        if any(change is not None for change in (table.threshold, table.low, table.high, table.centre)):
            return None
        if table.log_factorial:
            return PoissonCounts(-intercept)
        if (slope < 0).all() and np.allclose(intercept, np.log(-slope)):
            from scipy.stats import expon

            return FromSciPy(expon, scale=-1 / slope)
    return None


def bin_widths(edges: Floats) -> Floats:
    """An open-ended bin counts as being as wide as its neighbour."""
    return np.pad(np.diff(edges), 1, "edge")


def _typed(keys: list[str]) -> list[Any]:
    """A column's values as flags or numbers if all are written as such, and otherwise as text."""
    if set(keys) <= {"True", "False"}:
        return [key == "True" for key in keys]
    try:
        numbers = [float(key) for key in keys]
    except ValueError:
        return keys
    if not all(
        abs(n) < 2**53 and key == repr(int(n) if n.is_integer() else n)
        for key, n in zip(keys, numbers, strict=True)
    ):
        return keys
    return [*map(int, numbers)] if all(map(float.is_integer, numbers)) else numbers


def _pick(shares: Floats, classes: Ints, generator: np.random.Generator) -> Ints:
    picked = np.zeros(len(classes), np.intp)
    order = np.argsort(classes, kind="stable")
    labels, starts = np.unique(classes[order], return_index=True)
    for label, places in zip(labels, np.split(order, starts[1:]), strict=False):
        picked[places] = generator.choice(shares.shape[1], len(places), p=shares[label] / shares[label].sum())
    return picked
