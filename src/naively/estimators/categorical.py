"""The drop-in for scikit-learn's `CategoricalNB`."""

from typing import Any

import numpy as np
from sklearn.utils.validation import validate_data

from naively.arrays import Array, Floats, Ints, Matrix, is_sparse
from naively.caching import cached_property
from naively.data.rows import Rows
from naively.data.schema import Schema
from naively.errors import DataError, SettingError, warn
from naively.estimators.discrete import DiscreteNB
from naively.estimators.dropin import check_amount, frozen, negative_values
from naively.families.categorical import log_shares
from naively.kernels.class_counts import count_codes
from naively.kernels.sparse import Sparse
from naively.model.scorer import Scorer
from naively.stats.base import Classes
from naively.tables.axes import CategoryAxis
from naively.tables.lookup import Lookup
from naively.tables.stack import LookupStack

MISSING = -1
"""The code that pandas gives a missing value, and `OrdinalEncoder` usually an unknown one."""
GLANCE_ROWS = 256
MOST_CELLS = 1 << 30


class CategoricalNB(DiscreteNB):
    """Naive Bayes for categories coded 0, 1, 2, ..., with scikit-learn's parameters, attributes and numbers.

    It has the parameters of `MultinomialNB`, and `min_categories`: the fewest codes to allow for,
    in all columns or in each. The fitted attributes are `classes_`, `class_count_`,
    `class_log_prior_`, `n_categories_`, `category_count_` and `feature_log_prob_`.

    The code -1 is a missing value. In a sparse matrix, a cell that is not stored has the code 0.

    >>> model = CategoricalNB().fit([[0], [0], [1], [-1]], list("aabb"))
    >>> model.predict_proba([[1], [-1]]).round(2).tolist()
    [[0.27, 0.73], [0.5, 0.5]]
    """

    _family = "categorical"
    _kind = "category"
    _sums_duplicates = True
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

    def _check_fitted(self) -> None:
        if self.min_categories is None and (
            empty := [j for j, c in enumerate(self.category_count_) if not c.any()]
        ):
            raise DataError(
                f"Negative values in data passed to CategoricalNB (input X). Column {empty[0]} holds only -1, "
                "which is a missing value.\nLeave the column out, or give its size in min_categories."
            )

    def _is_ready(self, X: Any) -> bool:
        return super()._is_ready(X) and X.dtype.kind != "f"

    def _converted(self, X: Any, reset: bool) -> Any:
        X = validate_data(self, X, reset=reset, accept_sparse="csr")
        if X.dtype.kind in "iu":
            return X
        if not is_sparse(X):
            return _as_codes(X)
        X = X.copy()
        X.sum_duplicates()
        X.data = _as_codes(X.data)
        return X

    def _count(self, x: Matrix, classes: Classes, first: bool, alpha: Any) -> None:
        check_amount("alpha", self.alpha)
        least = self._least_sizes()
        if not first:
            least = np.maximum(least, [counts.shape[1] for counts in self.category_count_])
        found = _count_sparse(x, classes) if isinstance(x, Sparse) else _count_dense(x, classes)
        self.category_count_ = [
            _padded(counts, size, None if first else self.category_count_[column])
            for column, (counts, size) in enumerate(zip(found, least, strict=True))
        ]
        self.n_categories_ = np.array([counts.shape[1] for counts in self.category_count_], np.int64)
        self.feature_log_prob_ = [log_shares(counts, alpha) for counts in self.category_count_]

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
        x = rows.numbers(self.schema.used)
        if isinstance(x, Sparse):
            self._add_sparse(x, out)
        elif self._stack.add_slots(x, out):
            _refuse_negative(x)

    @cached_property
    def _lookups(self) -> list[Lookup]:
        return [table for table in self.tables if isinstance(table, Lookup)]

    @cached_property
    def _stack(self) -> LookupStack:
        return LookupStack(self._lookups)

    @cached_property
    def _against_zero(self) -> tuple[Ints, Floats, Floats]:
        """Each column's number of slots, the score of a row of zeros, and what each slot changes in it.

        Minus infinity cannot be subtracted, so it is counted in a second set of columns.
        """
        sizes = np.array([len(table.values) for table in self._lookups])
        logs = np.concatenate([table.values for table in self._lookups])
        values = np.hstack([np.where(np.isneginf(logs), 0, logs), np.isneginf(logs)])
        at_zero = values[np.cumsum(sizes) - sizes]
        return sizes, at_zero.sum(0), values - at_zero.repeat(sizes, 0)

    def _add_sparse(self, x: Sparse, out: Floats) -> None:
        x.check_indices()
        _refuse_negative(x.data)
        sizes, zeros, changes = self._against_zero
        # As an unsigned number -1 is the largest, so it takes the last slot, as unseen codes do.
        slots = np.minimum(x.data.astype(np.uint64), (sizes[x.indices] - 1).astype(np.uint64)).astype(
            np.int64
        )
        slots += (np.cumsum(sizes) - sizes)[x.indices]
        one_hot = Sparse(np.ones(x.nnz), slots, x.indptr, (len(x), len(changes)))
        scores, impossible = np.hsplit(one_hot.to_scipy() @ changes + zeros, 2)
        out += np.where(impossible > 0, -np.inf, scores)


def _as_codes(values: Array) -> Ints:
    """Fractions are cut off, as scikit-learn does, but not in silence."""
    _refuse_negative(values)
    codes: Ints = np.minimum(values, np.float64(2.0**62)).astype(np.int64)
    if values.dtype.kind == "f" and (fractional := values != np.trunc(values)).any():
        value = values[fractional][0]
        warn(
            f"CategoricalNB takes whole codes, so {value:g} is merged with {int(value)}, and likewise each "
            "fractional value.\nEncode X with OrdinalEncoder or KBinsDiscretizer, or use naively.NaiveBayes."
        )
    return codes


def _refuse_negative(codes: Array) -> None:
    if codes.min(initial=0) < MISSING:
        raise negative_values(CategoricalNB())


def _table_sizes(largest: Array, n_classes: int, room: float = 1.0) -> Ints:
    """The number of cells to count each column in, from its largest code."""
    sizes = (np.maximum(largest, 0) + 1.0) * room
    if sizes.sum() * n_classes > MOST_CELLS:
        raise DataError(
            f"Column {sizes.argmax()} holds the code {largest.max():,}, and so would need as many cells a class.\n"
            "Number the categories from 0, or use naively.NaiveBayes, which takes any values."
        )
    return np.asarray(np.ceil(sizes), np.int64)


def _count_dense(x: Ints, classes: Classes) -> list[Floats]:
    """The first rows usually show how large the codes are, which saves a pass over the rest."""
    for rows, room in (x[:GLANCE_ROWS], 1.5), (x, 1):
        _refuse_negative(rows)
        sizes = _table_sizes(rows.max(0), classes.count, room)
        counts, outside = count_codes(x, sizes, classes.codes, classes.count, classes.weights)
        if not outside:
            break
    return np.split(counts, np.cumsum(sizes)[:-1], 1)


def _count_sparse(x: Sparse, classes: Classes) -> list[Floats]:
    """Count the stored codes. The rest of each class's weight goes to code 0."""
    x.check_indices()
    _refuse_negative(x.data)
    largest = np.zeros(x.shape[1], x.data.dtype)
    np.maximum.at(largest, x.indices, x.data)
    sizes = _table_sizes(largest, classes.count)
    starts, rows = np.cumsum(sizes) - sizes, x.entry_rows()
    weights = np.ones(len(x)) if classes.weights is None else classes.weights

    def by_class(entries: Array, cells: Ints, width: int) -> Floats:
        places = classes.codes[rows[entries]].astype(np.int64) * width + cells[entries]
        counts = np.bincount(places, weights[rows[entries]], classes.count * width)
        return counts.astype(np.float64, copy=False).reshape(-1, width)

    counts = by_class(x.data > 0, starts[x.indices] + x.data.astype(np.int64), int(sizes.sum()))
    totals = np.bincount(classes.codes, weights, classes.count)[:, None]
    counts[:, starts] = np.maximum(totals - by_class(x.data != 0, x.indices, x.shape[1]), 0)
    return np.split(counts, starts[1:], 1)


def _padded(counts: Floats, least: int, before: Floats | None) -> Floats:
    """The counts up to the last code in use, or to `least` codes, plus those from before."""
    used = int(np.flatnonzero(counts.any(0)).max(initial=-1)) + 1
    total = np.zeros((len(counts), max(used, least)))
    total[:, :used] = counts[:, :used]
    if before is not None:
        total[:, : before.shape[1]] += before
    return total
