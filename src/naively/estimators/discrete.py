"""The drop-ins for scikit-learn's `MultinomialNB`, `ComplementNB` and `BernoulliNB`."""

import warnings
from abc import abstractmethod
from collections.abc import Callable
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np

from naively.arrays import Array, Floats, Matrix
from naively.caching import cached_property
from naively.data.rows import Rows
from naively.data.schema import Schema
from naively.errors import CellError, DataError, SettingError, warn
from naively.estimators.dropin import DropIn, check_amount, check_flag, checked_priors, frozen
from naively.families.bernoulli import log_chances
from naively.families.categorical import log_shares
from naively.families.complement import complement_log_shares
from naively.kernels.class_counts import ANY_NUMBER, class_sums
from naively.kernels.sparse import Sparse
from naively.model.scorer import Scorer
from naively.stats.base import Classes
from naively.tables.linear import Linear

LEAST_ALPHA = 1e-10


class DiscreteNB(DropIn):
    """Smoothing and priors, as scikit-learn's four discrete classes have them."""

    def __init__(
        self, *, alpha: Any = 1.0, force_alpha: bool = True, fit_prior: bool = True, class_prior: Any = None
    ) -> None:
        self.alpha = alpha
        self.force_alpha = force_alpha
        self.fit_prior = fit_prior
        self.class_prior = class_prior

    @abstractmethod
    def _count(self, x: Matrix, classes: Classes, first: bool, alpha: Any) -> None: ...

    @np.errstate(divide="ignore")
    def _learn(self, x: Matrix, classes: Classes, first: bool) -> None:
        check_flag("fit_prior", self.fit_prior)
        check_flag("force_alpha", self.force_alpha)
        if self.class_prior is not None:
            self.class_log_prior_ = np.log(checked_priors(self.class_prior, classes.count))
        else:
            counts = self.class_count_ if self.fit_prior else np.ones(classes.count)
            self.class_log_prior_ = log_shares(counts[None], 0)[0]
        self._count(x, classes, first, self._check_alpha())

    def _check_alpha(self) -> Any:
        alpha = self.alpha
        if isinstance(alpha, Real | str) or alpha is None:
            check_amount("alpha", alpha)
        else:
            alpha = np.asarray(alpha, np.float64)
            if alpha.shape != (self.n_features_in_,):
                raise SettingError(
                    "When alpha is an array, it should contains `n_features` numbers: "
                    f"{self.n_features_in_} here, not {alpha.size}."
                )
            if not (alpha >= 0).all():
                raise SettingError("All values in alpha must be greater than 0.")
        if self.force_alpha or np.min(alpha) >= LEAST_ALPHA:
            return alpha
        warnings.warn(
            f"alpha too small will result in numeric errors, setting alpha = {LEAST_ALPHA:.1e}. "
            "Use `force_alpha=True` to keep alpha unchanged.",
            stacklevel=2,
        )
        return np.maximum(alpha, LEAST_ALPHA)

    def _base(self) -> Floats:
        return np.ascontiguousarray(self.class_log_prior_, np.float64)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = self._family != "bernoulli"
        tags.classifier_tags.poor_score = True
        return tags


class _Summing(DiscreteNB):
    """The classes whose statistic is a sum for each class and column."""

    feature_count_: Floats
    feature_log_prob_: Floats

    def _add_sums(
        self, x: Matrix, classes: Classes, first: bool, least: float, threshold: float | None
    ) -> None:
        sums, invalid = class_sums(x, classes.codes, classes.count, classes.weights, least, threshold)
        if invalid:
            self._refuse_invalid(x, only_counts=least == 0)
        self.feature_count_ = sums if first else np.add(sums, self.feature_count_, out=sums)

    def _width(self) -> int:
        return int(np.shape(self.feature_log_prob_)[1])


class _CountScorer(Scorer):
    @cached_property
    def strict(self) -> Scorer:
        """The same scorer, but raising for a negative count. Its kernel finds one without a second pass."""
        tables = [replace(table, only_counts=True) for table in self.tables if isinstance(table, Linear)]
        return Scorer(self.schema, self.labels, self.base, tables)


class _Counting(_Summing):
    """The classes that score a row as its counts times `feature_log_prob_`."""

    def _score(self, method: Callable[[Scorer, Rows], Array], scorer: Scorer, rows: Rows) -> Array:
        assert isinstance(scorer, _CountScorer)
        try:
            return method(scorer.strict, rows)
        except CellError as error:
            problem = error.problem
        # NaN and infinity are raised again here.
        answer = method(scorer, rows)
        warn(
            f"{type(self).__name__} takes counts, but {problem} It counts against the classes that the column "
            "speaks for.\nIf a scaler made it, use GaussianNB, or clip the values at 0."
        )
        return answer

    def _make_scorer(self, schema: Schema) -> Scorer:
        slope = frozen(self.feature_log_prob_)
        if slope.min() == -np.inf:
            slope = np.where(np.isneginf(slope).all(0), 0, slope)
        table = Linear.of_counts(self._family, np.arange(len(schema)), slope.T, only_counts=False)
        return _CountScorer(schema, np.asarray(self.classes_), self._base(), [table])


class MultinomialNB(_Counting):
    """Naive Bayes for counts, with scikit-learn's parameters, attributes and numbers.

    `alpha` is the additive smoothing, one number or one a column; without `force_alpha` it is
    raised to 1e-10. The priors are `class_prior` if given, the classes' shares if `fit_prior`, and
    otherwise uniform. The fitted attributes are `classes_`, `class_count_`, `class_log_prior_`,
    `feature_count_` and `feature_log_prob_`.

    >>> MultinomialNB().fit([[3, 0], [0, 3]], ["a", "b"]).predict_proba([[1, 0]]).round(2).tolist()
    [[0.8, 0.2]]
    """

    _family = "multinomial"

    def _count(self, x: Matrix, classes: Classes, first: bool, alpha: Any) -> None:
        self._add_sums(x, classes, first, 0.0, None)
        self.feature_log_prob_ = log_shares(self.feature_count_, alpha)


class ComplementNB(_Counting):
    """Complement naive Bayes (Rennie et al., 2003), with scikit-learn's parameters, attributes and numbers.

    It has those of `MultinomialNB`, and `feature_all_`. With `norm`, each class's weights sum to 1.

    >>> ComplementNB().fit([[3, 0], [0, 3]], ["a", "b"]).predict([[1, 2]]).tolist()
    ['b']
    """

    _family = "complement"

    def __init__(
        self,
        *,
        alpha: Any = 1.0,
        force_alpha: bool = True,
        fit_prior: bool = True,
        class_prior: Any = None,
        norm: bool = False,
    ) -> None:
        super().__init__(alpha=alpha, force_alpha=force_alpha, fit_prior=fit_prior, class_prior=class_prior)
        self.norm = norm

    def _count(self, x: Matrix, classes: Classes, first: bool, alpha: Any) -> None:
        check_flag("norm", self.norm)
        if first and self.class_prior is not None and len(set(self.class_log_prior_)) > 1:
            warn(
                "ComplementNB ignores class_prior, as scikit-learn's does: its scores have no prior.\n"
                "Leave it out, or use MultinomialNB."
            )
        self._add_sums(x, classes, first, 0.0, None)
        self.feature_all_ = self.feature_count_.sum(0)
        shares = complement_log_shares(self.feature_count_, alpha)
        totals = shares.sum(1, keepdims=True) if self.norm else np.array(-1.0)
        self.feature_log_prob_ = np.divide(shares, np.where(totals == 0, 1, totals), out=shares)

    def _base(self) -> Floats:
        return super()._base() if len(self.classes_) == 1 else np.zeros(len(self.classes_))


class BernoulliNB(_Summing):
    """Naive Bayes for flags, with scikit-learn's parameters, attributes and numbers.

    It has those of `MultinomialNB`. A cell above `binarize` is present; with None, cells are 0 or 1 already.

    >>> BernoulliNB().fit([[1], [0]], ["a", "b"]).predict_proba([[5]]).round(2).tolist()
    [[0.67, 0.33]]
    """

    _family = "bernoulli"

    def __init__(
        self,
        *,
        alpha: Any = 1.0,
        force_alpha: bool = True,
        binarize: float | None = 0.0,
        fit_prior: bool = True,
        class_prior: Any = None,
    ) -> None:
        super().__init__(alpha=alpha, force_alpha=force_alpha, fit_prior=fit_prior, class_prior=class_prior)
        self.binarize = binarize

    def _count(self, x: Matrix, classes: Classes, first: bool, alpha: Any) -> None:
        if self.binarize is not None:
            check_amount("binarize", self.binarize)
        self._add_sums(x, classes, first, ANY_NUMBER, self.binarize)
        rows = self.class_count_[:, None]
        if (
            self.binarize is None
            and ((self.feature_count_ > rows * (1 + 1e-9) + alpha) | (self.feature_count_ < -alpha)).any()
        ):
            raise DataError(
                "With binarize=None, X must hold only 0 and 1. Set binarize to a threshold, such as 0.0."
            )
        if self.binarize is None:
            _warn_unless_binary(x)
        self.feature_log_prob_ = log_chances(self.feature_count_, rows, alpha)[1]

    def _score(self, method: Callable[[Scorer, Rows], Array], scorer: Scorer, rows: Rows) -> Array:
        answer = method(scorer, rows)
        if self.binarize is None:
            _warn_unless_binary(rows.data.matrix)
        return answer

    @np.errstate(divide="ignore")
    def _make_scorer(self, schema: Schema) -> Scorer:
        present = frozen(self.feature_log_prob_)
        absent = np.exp(present)
        np.log(np.maximum(np.subtract(1, absent, out=absent), 0, out=absent), out=absent)
        if min(present.min(), absent.min()) == -np.inf:
            # A value that no class has is an unseen value: no evidence.
            present, absent = (np.where(np.isneginf(logs).all(0), 0, logs) for logs in (present, absent))
        table = Linear.of_flags(self._family, np.arange(len(schema)), absent.T, present.T, self.binarize)
        return Scorer(schema, np.asarray(self.classes_), self._base(), [table])


def _warn_unless_binary(x: Matrix) -> None:
    values = x.data if isinstance(x, Sparse) else x
    if values.min(initial=0) < 0 or values.max(initial=0) > 1:
        warn(
            "With binarize=None, BernoulliNB takes X as 0 and 1, but it holds values outside that range.\n"
            "Set binarize to a threshold, such as 0.0."
        )
