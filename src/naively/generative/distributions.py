"""The distribution of one column within each class, as plain mode estimates it from the counts."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from naively.arrays import Array, Floats, Ints
from naively.errors import ModelError, quoted
from naively.families.bernoulli import Bernoulli, log_chances
from naively.families.categorical import log_shares
from naively.families.gaussian import Gaussian, are_constant, bell_curves
from naively.families.kernel import bin_shares, bin_widths
from naively.families.poisson import rates
from naively.families.text import PLAIN_VIEW
from naively.kernels.threads import spans
from naively.model.model import Model
from naively.stats.categories import Categories
from naively.stats.histogram import Histogram
from naively.stats.moments import Moments
from naively.stats.sums import Sums
from naively.stats.tokens import TokenCounts

BLOCK_CELLS = 1 << 22
LARGEST_RATE = 1e15


@dataclass(frozen=True)
class Choice:
    """A few values, with `shares` of shape (classes, values)."""

    values: list[Any]
    shares: Floats

    def mixture(self, posterior: Floats) -> dict[Any, float]:
        return dict(zip(self.values, (posterior @ self.shares).tolist(), strict=True))

    def likeliest(self, posteriors: Floats) -> list[Any]:
        parts = spans(len(posteriors), max(1, BLOCK_CELLS // len(self.values)))
        return [self.values[i] for part in parts for i in (posteriors[part] @ self.shares).argmax(1).tolist()]

    def draw(self, classes: Ints, generator: np.random.Generator) -> list[Any]:
        return [self.values[i] for i in _pick(self.shares, classes, generator).tolist()]


class Amount(ABC):
    """A number, or a date in days. `mean` and `variance` have one entry a class."""

    mean: Floats
    variance: Floats
    whole = False

    @abstractmethod
    def up_to(self, x: float) -> Floats:
        """Each class's probability of `x` or less."""

    @abstractmethod
    def draw(self, classes: Ints, generator: np.random.Generator) -> Array: ...

    def moments(self, posterior: Floats) -> tuple[float, float]:
        """The mean and the standard deviation when the class is uncertain."""
        used = posterior > 0
        origin = self.mean[posterior.argmax()]
        mean = float(origin + posterior[used] @ (self.mean[used] - origin))
        return mean, math.sqrt(posterior[used] @ (self.variance + (self.mean - mean) ** 2)[used])

    def quantile(self, posterior: Floats, level: float) -> float:
        """By bisection, between the bounds that Chebyshev's inequality gives."""
        mean, deviation = self.moments(posterior)
        reach = deviation / math.sqrt(min(level, 1 - level)) + self.whole
        low, high = mean - reach, mean + reach
        while low < (middle := low / 2 + high / 2) < high and high - low > 1e-30 * reach:
            low, high = (low, middle) if posterior @ self.up_to(middle) >= level else (middle, high)
        return round(high) if self.whole else high


class Normal(Amount):
    """With `log`, a bell curve over the logarithm. A constant is one of no width."""

    def __init__(self, centre: Floats, variance: Floats, log: bool = False) -> None:
        self._centre, self._deviation, self._log = centre, np.sqrt(variance), log
        self.mean = np.exp(centre + variance / 2) if log else centre
        self.variance = np.expm1(variance) * self.mean**2 if log else variance

    def up_to(self, x: float) -> Floats:
        if self._log:
            x = math.log(x) if x > 0 else -math.inf
        if not self._deviation.any():
            return (x >= self._centre).astype(np.float64)
        return np.array([math.erfc(z) / 2 for z in ((self._centre - x) / self._deviation / 2**0.5).tolist()])

    def draw(self, classes: Ints, generator: np.random.Generator) -> Array:
        drawn = generator.normal(self._centre[classes], self._deviation[classes])
        return np.exp(drawn) if self._log else drawn


class Events(Amount):
    whole = True

    def __init__(self, rate: Floats) -> None:
        self.mean = self.variance = np.minimum(rate, LARGEST_RATE)

    def up_to(self, x: float) -> Floats:
        from scipy.special import pdtr

        return np.asarray(pdtr(math.floor(x), self.mean)) if x >= 0 else np.zeros(len(self.mean))

    def draw(self, classes: Ints, generator: np.random.Generator) -> Array:
        return generator.poisson(self.mean[classes])


class Bins(Amount):
    """Even within each bin."""

    def __init__(self, edges: Floats, shares: Floats) -> None:
        self._widths, self._shares = bin_widths(edges), shares
        self._starts = np.append(edges[0] - self._widths[0], edges)
        centres = self._starts + self._widths / 2
        self.mean = shares @ centres
        self.variance = (shares * ((centres - self.mean[:, None]) ** 2 + self._widths**2 / 12)).sum(1)

    def up_to(self, x: float) -> Floats:
        return np.asarray(self._shares @ np.clip((x - self._starts) / self._widths, 0, 1))

    def draw(self, classes: Ints, generator: np.random.Generator) -> Array:
        bins = _pick(self._shares, classes, generator)
        return np.asarray(self._starts[bins] + self._widths[bins] * generator.random(len(bins)))


class Bag:
    """A text: each token is drawn apart from the others, and the length has the class's mean."""

    def __init__(self, counts: TokenCounts, alpha: float) -> None:
        vocabulary = counts.vocabularies[PLAIN_VIEW]
        self._cells, self._alpha = vocabulary.cells(), alpha
        self._tokens = np.array(vocabulary.lexicon.strings(np.arange(len(vocabulary))), object)
        self._totals = vocabulary.class_totals()
        self._lengths = self._totals / np.where(counts.documents.weight > 0, counts.documents.weight, 1)

    def mixture(self, posterior: Floats) -> dict[Any, float]:
        shares = self._shares(posterior)
        order = np.argsort(-shares, kind="stable")
        return dict(zip(self._tokens[order].tolist(), shares[order].tolist(), strict=True))

    def draw(self, classes: Ints, generator: np.random.Generator) -> list[Any]:
        lengths = generator.poisson(self._lengths[classes])
        owners = np.repeat(classes, lengths)
        drawn = np.empty(len(owners), object)
        for label in np.unique(owners):
            shares, places = self._shares(np.arange(len(self._totals)) == label), owners == label
            drawn[places] = generator.choice(self._tokens, int(places.sum()), p=shares)
        return [" ".join(words) or None for words in np.split(drawn, np.cumsum(lengths))[:-1]]

    def _shares(self, posterior: Array) -> Floats:
        totals, cells = self._totals + self._alpha * len(self._tokens), self._cells
        unit = posterior / np.where(totals > 0, totals, np.inf)
        shares = np.bincount(cells.tokens, cells.counts * unit[cells.classes], len(self._tokens))
        shares = shares + self._alpha * unit.sum() if unit.any() else np.bincount(cells.tokens, cells.counts)
        return np.asarray(shares / shares.sum())


Distribution: TypeAlias = Choice | Amount | Bag


def laws(model: Model, columns: Ints) -> Iterator[tuple[int, Distribution | None]]:
    """The law of each of some used columns, or None for one that never held a value."""
    for family in model.families:
        if len(places := np.flatnonzero(np.isin(family.columns, columns))):
            statistic, weight = model.counts.statistics[family.key], model.counts.weight
            empty = (weight[:, None] * (1 - 1e-12) - family.missing(statistic, weight)).max(0) <= 0
            law_at = _laws_of(model, family, statistic)
            for place in places.tolist():
                yield int(family.columns[place]), None if empty[place] else law_at(place)


def typed(keys: list[str]) -> list[Any]:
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


@np.errstate(invalid="ignore")
def _laws_of(model: Model, family: Any, statistic: object) -> Callable[[int], Distribution | None]:
    """What a family's columns share is worked out once, since they may be very many."""
    weight, alpha = model.counts.weight, model.settings.plain_alpha
    if isinstance(statistic, Categories):
        return lambda _: _categories(statistic, alpha)
    if isinstance(statistic, TokenCounts):
        return lambda _: Bag(statistic, alpha) if len(statistic.vocabularies[PLAIN_VIEW]) else None
    if isinstance(statistic, Histogram):
        if len(statistic.cells) > 1:
            return lambda _: Bins(*bin_shares(statistic, alpha))
        return lambda _: Normal(statistic.centres().repeat(len(weight)), np.zeros(len(weight)))
    if isinstance(statistic, Moments):
        return _moment_laws(family, statistic, alpha)
    if isinstance(statistic, Sums) and isinstance(family, Bernoulli):
        smoothing = np.where(family.constant(statistic, weight), 0, alpha)
        shares = np.exp(
            np.stack(log_chances(statistic.total, family.answered(statistic, weight), smoothing), 2)
        )
        flags = [model.schema.spec(column).kind == "flag" for column in family.columns.tolist()]
        return lambda place: Choice([False, True] if flags[place] else [0, 1], shares[:, place])
    if isinstance(statistic, Sums):
        # A multinomial whose total is Poisson is the same as independent Poisson counts.
        rate = np.exp(log_shares(statistic.total, alpha)) * (statistic.total.sum(1) / weight)[:, None]
        return lambda place: Events(rate[:, place])
    raise ModelError(
        f"The family {quoted(family.name)} has no distribution to ask about. Ask about another column."
    )


def _categories(statistic: Categories, alpha: float) -> Choice:
    keys, counts = statistic.table()
    values = typed(keys)
    order = sorted(range(len(keys)), key=values.__getitem__)
    return Choice([values[place] for place in order], np.exp(log_shares(counts[:, order], alpha)))


def _moment_laws(family: Any, moments: Moments, alpha: float) -> Callable[[int], Distribution]:
    constant, overall = are_constant(moments), moments.overall()[0]
    if isinstance(family, Gaussian):
        mean, variance = bell_curves(moments)
        mean, variance = np.where(constant, overall, mean), np.where(constant, 0, variance)
        return lambda place: Normal(mean[:, place], variance[:, place], family.log)
    rate = np.where(constant, overall, rates(moments, alpha))
    return lambda place: (
        Normal(rate[:, place], np.zeros(len(rate))) if constant[place] else Events(rate[:, place])
    )


def _pick(shares: Floats, classes: Ints, generator: np.random.Generator) -> Ints:
    picked = np.zeros(len(classes), np.intp)
    order = np.argsort(classes, kind="stable")
    labels, starts = np.unique(classes[order], return_index=True)
    for label, places in zip(labels, np.split(order, starts[1:]), strict=False):
        picked[places] = generator.choice(shares.shape[1], len(places), p=shares[label] / shares[label].sum())
    return picked
