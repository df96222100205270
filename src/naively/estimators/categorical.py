"""The drop-in for scikit-learn's `CategoricalNB`."""

from typing import Any

import numpy as np
from sklearn.utils.validation import validate_data

from naively.arrays import Floats, Ints, Matrix
from naively.data.rows import Rows
from naively.data.schema import Schema
from naively.errors import DataError, SettingError
from naively.estimators.discrete import Discrete
from naively.estimators.dropin import check_amount, frozen, negative_values
from naively.families.categorical import log_shares
from naively.kernels.class_counts import count_codes
from naively.model.scorer import Scorer
from naively.stats.base import Classes
from naively.tables.axes import CategoryAxis
from naively.tables.lookup import Lookup, LookupStack

GLANCE_ROWS = 256
MOST_CELLS = 1 << 30


class CategoricalNB(Discrete):
    """Naive Bayes for categories coded 0, 1, 2, ..., with scikit-learn's parameters, attributes and numbers.

    It has the parameters of `MultinomialNB`, and `min_categories`: the fewest codes to allow for,
    in all columns or in each. The fitted attributes are `classes_`, `class_count_`,
    `class_log_prior_`, `n_categories_`, `category_count_` and `feature_log_prob_`.
    """

    _family = "categorical"
    _kind = "category"
    _takes_sparse = False
    category_count_: list[Floats]

    def __init__(
        self,
        *,
        alpha: float = 1.0,
        force_alpha: bool = True,
        fit_prior: bool = True,
        class_prior: Any = None,
        min_categories: Any = None,
    ) -> None:
        super().__init__(alpha=alpha, force_alpha=force_alpha, fit_prior=fit_prior, class_prior=class_prior)
        self.min_categories = min_categories

    def _is_ready(self, X: Any) -> bool:
        return super()._is_ready(X) and X.dtype.kind != "f"

    def _converted(self, X: Any, reset: bool) -> Any:
        X = validate_data(self, X, reset=reset)
        return X if X.dtype.kind in "iu" else np.minimum(X, 2.0**62).astype(np.int64)

    def _count(self, x: Matrix, classes: Classes, first: bool, alpha: Any) -> None:
        check_amount("alpha", self.alpha)
        least = self._least_sizes()
        if not first:
            least = np.maximum(least, [counts.shape[1] for counts in self.category_count_])
        self.category_count_ = [
            _sized(counts, size) if first else _sized(counts, size, self.category_count_[column])
            for column, (counts, size) in enumerate(zip(self._counts(x, classes), least, strict=True))
        ]
        self.n_categories_ = np.array([counts.shape[1] for counts in self.category_count_], np.int64)
        self.feature_log_prob_ = [log_shares(counts, alpha) for counts in self.category_count_]

    def _counts(self, x: Ints, classes: Classes) -> list[Floats]:
        """The first rows usually show how large the codes are, which saves a pass over the rest."""
        for rows, room in (x[:GLANCE_ROWS], 1.5), (x, 1):
            if rows.min() < 0:
                raise negative_values(self)
            sizes = (rows.max(0) + 1.0) * room
            if sizes.sum() * classes.count > MOST_CELLS:
                raise DataError(
                    f"Column {sizes.argmax()} holds the code {rows.max():,}, and so would need as many cells a class.\n"
                    "Number the categories from 0, or use naively.NaiveBayes, which takes any values."
                )
            sizes = np.ceil(sizes).astype(np.int64)
            counts, outside = count_codes(x, sizes, classes.codes, classes.count, classes.weights)
            if not outside:
                break
        return np.split(counts, np.cumsum(sizes)[:-1], 1)

    def _least_sizes(self) -> Ints:
        given = np.asarray(1 if self.min_categories is None else self.min_categories)
        if given.dtype.kind not in "iu" or (given.ndim == 0 and given < 1):
            raise SettingError(
                f"'min_categories' should have integral type and be 1 or more, but it is {given}."
            )
        if given.shape not in ((), (1,), (self.n_features_in_,)):
            raise SettingError(
                f"'min_categories' should have shape ({self.n_features_in_},), not {given.shape}."
            )
        return np.broadcast_to(given, self.n_features_in_)

    def _width(self) -> int:
        return len(self.feature_log_prob_)

    def _make_scorer(self, schema: Schema) -> Scorer:
        tables = []
        for column, logs in enumerate(map(frozen, self.feature_log_prob_)):
            axis = CategoryAxis(column, list(map(str, range(logs.shape[1]))))
            tables.append(Lookup.of_known(self._family, axis, np.where(np.isneginf(logs).all(0), 0, logs).T))
        return _CodeScorer(schema, np.asarray(self.classes_), self._base(), tables)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.categorical = True
        return tags


class _CodeScorer(Scorer):
    """Each code is its own slot, so the input is looked up as it is."""

    def _add(self, rows: Rows, out: Floats) -> None:
        (stack,) = self._parts
        assert isinstance(stack, LookupStack)
        if stack.add_slots(rows.numbers(self.schema.used), out):
            raise negative_values(CategoricalNB())


def _sized(counts: Floats, least: int, before: Floats | None = None) -> Floats:
    """The counts up to the last code in use, or to `least` codes, plus those from before."""
    used = int(np.flatnonzero(counts.any(0)).max(initial=-1)) + 1
    total = np.zeros((len(counts), max(used, least)))
    total[:, :used] = counts[:, :used]
    if before is not None:
        total[:, : before.shape[1]] += before
    return total
