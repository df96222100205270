"""The base class of the five drop-in replacements for `sklearn.naive_bayes`.

Where programs and tests match on the words of scikit-learn's errors, these begin with the same.
"""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import assert_all_finite, column_or_1d
from sklearn.utils.validation import check_is_fitted, validate_data

from naively.arrays import Array, Floats, Ints, Matrix, is_sparse
from naively.data.cells import cells_of
from naively.data.frames import Data, as_data
from naively.data.keys import is_missing, listed
from naively.data.labels import read_weights
from naively.data.rows import Rows
from naively.data.schema import ColumnSpec, Kind, Schema
from naively.errors import DataError, SettingError, quoted
from naively.estimators.export_methods import ExportMixin
from naively.kernels.codes import factorize
from naively.kernels.sparse import Sparse
from naively.model.scorer import Scorer
from naively.stats.base import Classes
from naively.stats.tally import Tally

_READY_TYPES = frozenset(map(np.dtype, ["f8", "f4", "i8", "i4", "u1"]))
LARGEST_DECISION = 1e30
"""Stands for infinite log odds, which scikit-learn's metrics and calibrators would refuse."""


def decision_scores(log_probabilities: Floats) -> Floats:
    """Finite, since scikit-learn's scorers refuse infinity."""
    logs = np.maximum(log_probabilities, -LARGEST_DECISION)
    scores: Floats = logs[:, 1] - logs[:, 0] if logs.shape[1] == 2 else logs
    return scores


class DropIn(ExportMixin, ClassifierMixin, BaseEstimator, ABC):  # type: ignore[misc]
    """Predictions come from the fitted attributes, so assigning to one changes them, as in scikit-learn."""

    _family: ClassVar[str]
    _kind: ClassVar[Kind] = "number"
    _sums_duplicates: ClassVar[bool] = False
    """Whether sparse entries that share a cell must be added up before they are read."""
    classes_: Array
    class_count_: Floats
    n_features_in_: int

    @abstractmethod
    def _learn(self, x: Matrix, classes: Classes, first: bool) -> None:
        """Set the fitted attributes, `class_count_` aside, to new arrays. The old ones must not change."""

    @abstractmethod
    def _make_scorer(self, schema: Schema) -> Scorer: ...

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Start afresh and learn these rows.

        >>> from naively import MultinomialNB
        >>> MultinomialNB().fit([[3, 0], [0, 1]], ["a", "b"]).feature_count_.tolist()
        [[3.0, 0.0], [0.0, 1.0]]
        """
        return self._update(X, y, None, sample_weight, first=True)

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Learn more rows. The first call must list all `classes`. Any batching equals one fit.

        >>> from naively import MultinomialNB
        >>> model = MultinomialNB().partial_fit([[3, 0]], ["a"], classes=["a", "b"])
        >>> model.partial_fit([[0, 1], [0, 2]], ["b", "b"]).class_count_.tolist()
        [1.0, 2.0]
        """
        first = getattr(self, "classes_", None) is None
        if first and classes is None:
            raise DataError(
                "classes must be passed on the first call to partial_fit. List every label to come."
            )
        declared = None if classes is None else _encode_labels(classes)[1]
        if not first and declared is not None and not np.array_equal(declared, self.classes_):
            raise DataError(
                f"classes={listed(declared)} is not the same as on last call to partial_fit: "
                f"{listed(self.classes_)}.\nFor classes that arrive later, use naively.NaiveBayes."
            )
        return self._update(X, y, declared if first else self.classes_, sample_weight, first)

    def predict(self, X: Any) -> Array:
        """The most probable label of each row.

        >>> from naively import GaussianNB
        >>> GaussianNB().fit([[0], [2], [4], [6]], list("aabb")).predict([[1], [5]]).tolist()
        ['a', 'b']
        """
        return self._answer(Scorer.best, X)

    def predict_proba(self, X: Any) -> Floats:
        """The probability of each class, in the order of `classes_`.

        >>> from naively import GaussianNB
        >>> GaussianNB().fit([[0], [2], [4], [6]], list("aabb")).predict_proba([[3.5]]).round(2).tolist()
        [[0.12, 0.88]]
        """
        return self._answer(Scorer.probabilities, X)

    def predict_log_proba(self, X: Any) -> Floats:
        """The logarithm of `predict_proba`, computed without underflow.

        >>> from naively import GaussianNB
        >>> GaussianNB().fit([[0], [2], [4], [6]], list("aabb")).predict_log_proba([[3]]).round(2).tolist()
        [[-0.69, -0.69]]
        """
        return self._answer(Scorer.log_probabilities, X)

    def predict_joint_log_proba(self, X: Any) -> Floats:
        """log P(class) + log P(row | class), before normalising.

        >>> from naively import GaussianNB
        >>> model = GaussianNB().fit([[0], [2], [4], [6]], list("aabb"))
        >>> model.predict_joint_log_proba([[1]]).round(2).tolist()
        [[-1.61, -9.61]]
        """
        return self._answer(Scorer.joint, X)

    def decision_function(self, X: Any) -> Floats:
        """For two classes, each row's log odds of `classes_[1]`; otherwise each class's log probability.

        >>> from naively import GaussianNB
        >>> GaussianNB().fit([[0], [2], [4], [6]], list("aabb")).decision_function([[3.5]]).round(2).tolist()
        [2.0]
        """
        return decision_scores(self.predict_log_proba(X))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def __setattr__(self, name: str, value: Any) -> None:
        super().__setattr__(name, value)
        if "classes_" in vars(self):
            # A list to be filled, since predicting must not change an estimator's attributes.
            super().__setattr__("_cache", [])

    def __getstate__(self) -> dict[str, Any]:
        return {name: [] if name == "_cache" else value for name, value in super().__getstate__().items()}

    def _update(self, X: Any, y: Any, declared: Array | None, sample_weight: Any, first: bool) -> Self:
        # All is done on a copy, so that a refused batch changes nothing.
        draft = copy.copy(self)
        codes, labels = _encode_labels(y)
        x: Matrix = draft._data(X, reset=first).matrix
        if len(codes) != len(x):
            raise DataError(
                f"Found inconsistent numbers of samples: {len(x):,} rows and {len(codes):,} labels."
            )
        weights = read_weights(sample_weight, len(x))
        if first and weights is not None and declared is None and not weights.any():
            raise DataError(
                "Every row has a weight of zero, so there is nothing to learn. Give some a weight."
            )
        draft.classes_ = labels if declared is None else declared
        if declared is not None:
            codes = _places(labels, declared).take(codes)
        classes = Classes(np.ascontiguousarray(codes), len(draft.classes_), weights)
        draft.class_count_ = Tally.of_classes(classes).weight + (0 if first else self.class_count_)
        draft._learn(x, classes, first)
        if declared is None:
            draft._check_fitted()
        object.__setattr__(self, "__dict__", vars(draft))
        return self

    def _check_fitted(self) -> None:
        """Raise if `fit`, after which no more rows are expected, has left something unlearned."""

    def _is_ready(self, X: Any) -> bool:
        """Whether X needs no conversion. Its values are checked by the kernel that reads them."""
        usable = type(X) is np.ndarray or (is_sparse(X) and X.format == "csr")
        return usable and X.ndim == 2 and X.dtype in _READY_TYPES and 0 not in X.shape

    def _converted(self, X: Any, reset: bool) -> Any:
        X = validate_data(self, X, reset=reset, accept_sparse="csr", ensure_all_finite=False)
        return X.view(np.uint8) if isinstance(X, np.ndarray) and X.dtype == bool else X

    def _data(self, X: Any, reset: bool) -> Data:
        state: Any = vars(self)
        if (
            self._is_ready(X)
            and "feature_names_in_" not in state
            and (reset or X.shape[1] == state.get("n_features_in_"))
        ):
            state["n_features_in_"] = X.shape[1]
        else:
            X = self._converted(X, reset)
        return as_data(X if isinstance(X, np.ndarray) else Sparse.of(X, summed=self._sums_duplicates))

    def _answer(self, method: Callable[[Scorer, Rows], Array], X: Any) -> Array:
        scorer = self._scoring()
        return self._score(
            method, scorer, Rows(self._data(X, reset=False), scorer.schema, allow_missing=False)
        )

    def _score(self, method: Callable[[Scorer, Rows], Array], scorer: Scorer, rows: Rows) -> Array:
        """Subclasses check the rows here."""
        return method(scorer, rows)

    def _scoring(self) -> Scorer:
        cache = vars(self).get("_cache", [])
        if not cache:
            cache.append(self._new_scorer())
        scorer: Scorer = cache[0]
        return scorer

    def _new_scorer(self) -> Scorer:
        check_is_fitted(self)
        names = getattr(self, "feature_names_in_", None)
        spec = ColumnSpec(self._kind, self._family, type(self).__name__, chosen=True)
        schema = Schema(None if names is None else list(names), [spec], np.zeros(self._width(), np.int32))
        return self._make_scorer(schema)

    def _width(self) -> int:
        return self.n_features_in_

    def _refuse_invalid(self, x: Matrix, only_counts: bool = False) -> None:
        """Raise for the NaN, infinite or negative value that a kernel reported."""
        if isinstance(x, Sparse):
            x.check_indices()
        values = x.data if isinstance(x, Sparse) else x
        assert_all_finite(values, estimator_name=type(self).__name__, input_name="X")
        if only_counts and values.min() < 0:
            raise negative_values(self)


def negative_values(estimator: DropIn) -> DataError:
    return DataError(
        f"Negative values in data passed to {type(estimator).__name__} (input X).\n"
        "It takes counts or codes, which are 0 or more. For real numbers use GaussianNB or NaiveBayes."
    )


def frozen(array: Any) -> Floats:
    """A fitted array that tables are built from. A change in place would go unnoticed, so it is refused."""
    if isinstance(array, np.ndarray):
        array.flags.writeable = False
    return np.asarray(array, np.float64)


def check_amount(name: str, value: Any) -> None:
    if not (isinstance(value, Real) and 0 <= float(value) < np.inf):
        raise SettingError(f"The {name!r} parameter is {quoted(value)}. Pass a number, 0 or more.")


def check_flag(name: str, value: Any) -> None:
    if not isinstance(value, bool | np.bool_):
        raise SettingError(f"The {name!r} parameter is {quoted(value)}. Pass True or False.")


def checked_priors(priors: Any, n_classes: int) -> Floats:
    values = np.array(priors, np.float64)
    if values.shape != (n_classes,):
        raise SettingError(
            f"Number of priors must match number of classes. Give {n_classes}, in the labels' order."
        )
    if not (values >= 0).all() or not values.any():
        raise SettingError("Priors must be non-negative, and not all zero.")
    return values


def _encode_labels(y: Any) -> tuple[Ints, Array]:
    """Label encoding: each row's class code, and the sorted distinct labels."""
    if y is None:
        raise DataError(
            "This estimator requires y to be passed, but the target y is None. Pass one label a row."
        )
    if not (type(y) is np.ndarray and y.ndim == 1 and y.dtype.kind != "c"):
        y = column_or_1d(list(y) if isinstance(y, set) else y, warn=True)
    if y.dtype == object:
        codes, values = cells_of(y).factorize()
        if not all(isinstance(value, str) for value in values):
            fault = "Input y contains NaN" if any(map(is_missing, values)) else "Unknown label type: unknown"
            raise DataError(
                f"{fault}. Labels in an array of objects must all be strings; convert them first."
            )
        distinct = np.array(values, str)
    else:
        codes, distinct = factorize(y)
    if distinct.dtype.kind == "f":
        assert_all_finite(distinct, input_name="y")
        if (distinct % 1).any():
            raise DataError(
                "Unknown label type: continuous. The target is a measurement; cut it into classes first."
            )
    labels, order = np.unique(distinct, return_inverse=True)
    is_sorted = np.array_equal(order, np.arange(len(order)))
    return codes if is_sorted else order.astype(np.int32).take(codes), labels


def _places(labels: Array, declared: Array) -> Ints:
    places = {label: place for place, label in enumerate(declared.tolist())}
    if others := [label for label in labels.tolist() if label not in places]:
        raise DataError(
            f"The target label(s) {listed(others)} in y do not exist in the initial classes {listed(declared)}.\n"
            "List every class in the first call to partial_fit, or use naively.NaiveBayes."
        )
    return np.array([places[label] for label in labels.tolist()], np.int32)
