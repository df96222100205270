"""The drop-in for scikit-learn's `GaussianNB`."""

from typing import Any

import numpy as np

from naively.arrays import Floats, Matrix
from naively.data.schema import Schema
from naively.errors import DataError, SettingError
from naively.estimators.dropin import DropIn, check_amount, checked_priors, frozen
from naively.families.gaussian import are_constant, normal_parameters
from naively.model.scorer import Scorer
from naively.stats.base import Classes
from naively.stats.moments import Moments
from naively.stats.tally import Tally
from naively.tables.quadratic import Quadratic


class GaussianNB(DropIn):
    """Gaussian naive Bayes, dense or sparse, with scikit-learn's parameters, attributes and numbers.

    `priors` lists the classes' probabilities. `var_smoothing` is the share of the largest column's
    variance that is added to every variance. The fitted attributes are `classes_`, `class_count_`,
    `class_prior_`, `theta_`, `var_` and `epsilon_`.

    >>> GaussianNB().fit([[0], [2], [4], [6]], list("aabb")).theta_.tolist()
    [[1.0], [5.0]]
    """

    _family = "gaussian"
    _sums_duplicates = True
    _moments: Moments

    def __init__(self, *, priors: Any = None, var_smoothing: float = 1e-9) -> None:
        self.priors = priors
        self.var_smoothing = var_smoothing

    def _learn(self, x: Matrix, classes: Classes, first: bool) -> None:
        check_amount("var_smoothing", self.var_smoothing)
        self.class_prior_ = self._prior()
        moments, invalid = Moments.of(x, classes)
        if invalid:
            self._refuse_invalid(x)
        if not first:
            moments.add(
                self._current_moments(np.maximum(self.class_count_ - moments.weight[:, 0], 0)),
                np.arange(classes.count),
            )
        largest = moments.overall()[1].max()
        if not np.isfinite(largest):
            raise DataError("X holds numbers too large to square (about 1e150 or more). Scale them down.")
        self._moments, self.epsilon_ = moments, self.var_smoothing * largest
        self.theta_, self.var_ = moments.mean.copy(), moments.variance + self.epsilon_

    def _current_moments(self, class_count: Floats) -> Moments:
        """The stored moments, or those that `theta_` and `var_` imply if they were assigned to."""
        moments: Moments | None = vars(self).get("_moments")
        mean, variance = np.array(self.theta_, np.float64), np.asarray(self.var_, np.float64)
        epsilon = getattr(self, "epsilon_", 0.0)
        if (
            moments
            and np.array_equal(mean, moments.mean)
            and np.array_equal(variance, moments.variance + epsilon)
        ):
            return moments
        weight = np.repeat(np.asarray(class_count, np.float64)[:, None], mean.shape[1], 1)
        return Moments(Tally(weight), mean, np.maximum(variance - epsilon, 0) * weight)

    def _prior(self) -> Floats:
        if self.priors is None:
            total = self.class_count_.sum()
            return self.class_count_ / total if total else np.full(len(self.classes_), 1 / len(self.classes_))
        priors = checked_priors(self.priors, len(self.classes_))
        if not np.isclose(priors.sum(), 1):
            raise SettingError(f"The sum of the priors should be 1, but it is {priors.sum():g}.")
        return priors

    def _width(self) -> int:
        return int(np.shape(self.theta_)[1])

    @np.errstate(divide="ignore")
    def _make_scorer(self, schema: Schema) -> Scorer:
        mean, variance = frozen(self.theta_), frozen(self.var_)
        constant = ~variance.all(0)
        if constant.any():
            # Where scikit-learn divides by zero: a constant column is no evidence, and a class
            # without spread gets the floor that NaiveBayes gives it.
            moments = self._current_moments(getattr(self, "class_count_", np.ones(len(mean))))
            constant &= are_constant(moments)
            variance = np.where(constant, 1, np.where(variance > 0, variance, normal_parameters(moments)[1]))
        table = Quadratic.normal(self._family, np.arange(len(schema)), mean, variance)
        table.scale[:, constant] = table.peak[:, constant] = 0
        return Scorer(schema, np.asarray(self.classes_), np.log(frozen(self.class_prior_)), [table])
