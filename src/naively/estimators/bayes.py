"""`NaiveBayes`: the model behind scikit-learn's interface."""

import warnings
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, Self, TypeVar

import numpy as np
from sklearn.exceptions import DataConversionWarning

from naively.arrays import Array, Floats
from naively.data.keys import listed
from naively.data.labels import label_cells, read_labels
from naively.data.rows import Row, Rows, match
from naively.errors import DataError, ModelError
from naively.estimators.base import Estimator
from naively.estimators.dropin import decision_scores
from naively.estimators.explain_methods import ExplainMixin
from naively.estimators.export_methods import ExportMixin
from naively.estimators.label_methods import LabelMixin
from naively.estimators.multi_label import MultiLabelNB
from naively.estimators.production_methods import ProductionMixin
from naively.explain.description import description, listing
from naively.model.answers import Answers, Predictor, cost_matrix
from naively.model.dataset import Examples
from naively.model.merge import merge
from naively.model.monitor import check_input
from naively.model.novelty import novelty_of
from naively.model.persistence import PathOrFile, load_model
from naively.model.scorer import Scorer
from naively.model.trainer import Trainer
from naively.stats.counts import Label

if TYPE_CHECKING:
    from naively.evaluation.results import Evaluation

Result = TypeVar("Result")


class NaiveBayes(Estimator, ExplainMixin, LabelMixin, ExportMixin, ProductionMixin):
    """Naive Bayes over categories, numbers, flags, dates, counts and raw text, with no encoding.

    >>> model = NaiveBayes(mode="plain").fit(["cheap cheap pills", "see you soon"], ["spam", "ham"])
    >>> round(model.predict_one("cheap!")["spam"], 2)
    0.75

    Parameters
    ----------
    mode : "tuned" or "plain"
        Plain is Bayes' rule as the textbook has it. Tuned learns shapes, weights and column pairs
        on top of the same counts, for accuracy and honest probabilities.
    families : str or dict, optional
        One family for every column, or a dict from column name (or position, from 0) to family.
        Columns that are not named are inferred.
    alpha : float, optional
        Additive smoothing. By default 1 in plain mode, and chosen from the data in tuned mode.
    priors : "uniform" or dict, optional
        The probability of each label before any evidence. By default its share of the rows.
    class_weight : "balanced" or dict, optional
        A factor for each label's prior, as if its rows were so many times more common.
    interactions : int, "auto" or list
        The most terms of several columns that tuned mode may add, or the only ones, as in
        `[("age", "duration")]`. With 0 the model is strictly naive.
    monotonic_cst : dict, optional
        For two classes: 1 for a column with which `classes_[1]` only grows likelier, -1 for the reverse.
    bins : int or dict, optional
        The most bins of every number column, or a dict from column to its most bins or its edges.
    text : TextOptions or dict, optional
        How text columns are cut into tokens and modelled.
    n_jobs : int, optional
        Threads to use. By default every core that the process may use; -2 is all but one.
    random_state : int
        Seeds the samples that tuning draws.

    Attributes
    ----------
    classes_ : the labels, sorted, in the order of the columns of `predict_proba`.
    class_count_, class_prior_ : each class's weight of rows, and its prior probability.
    n_features_in_, feature_names_in_ : the number of columns, and their names if they had any.
    """

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, unlabelled: Any = None
    ) -> Self:
        """Start afresh and learn these rows. A weight says how many times its row occurs.

        `groups` has an id for each row, such as its customer. Tuning lets no row vouch for one of its group.
        `unlabelled` has more rows like X. They are trusted as far as they help to predict the labelled ones.

        >>> NaiveBayes().fit({"sky": ["sun", "rain"]}, ["go", "stay"], sample_weight=[3, 1]).class_prior_
        array([0.75, 0.25])
        """
        return self._start(_examples(X, y, sample_weight, groups), self._settings(), unlabelled=unlabelled)

    def partial_fit(
        self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None, groups: Any = None
    ) -> Self:
        """Learn more rows, which may bring new classes, categories and words.

        `classes` is never needed. If it is given, a label outside it is refused, and those of its
        labels that have no rows yet are listed in `classes_` with a probability of zero.

        >>> model = NaiveBayes("plain").fit({"sky": ["sun", "sun", "rain"]}, ["go", "go", "stay"])
        >>> model.partial_fit({"sky": ["snow"]}, ["ski"]).classes_.tolist()
        ['go', 'ski', 'stay']
        """
        y = list(y) if isinstance(y, Iterator) else y
        declared = {} if classes is None else _declared_labels(classes, y)
        examples = _examples(X, y, sample_weight, groups)
        if self.__sklearn_is_fitted__():
            with self._threads():
                Trainer(examples).learn(self._model)
        else:
            self._start(examples, self._settings().naming(list(declared)), more_to_come=True)
        self._model.declare(list(declared.values()))
        return self

    def forget(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Take out rows that were learned. Rows that cannot have been are refused, and nothing changes.

        >>> model = NaiveBayes("plain").fit({"sky": ["sun", "sun", "rain"]}, ["go", "go", "stay"])
        >>> model.forget({"sky": ["sun"]}, ["go"]).class_count_
        array([1., 1.])
        """
        with self._threads():
            Trainer(_examples(X, y, sample_weight)).forget(self._fitted)
        return self

    def merge(self, other: "NaiveBayes", *others: "NaiveBayes", plain: bool = False) -> Self:
        """A new model that holds the rows of all. With `plain`, their counts alone make a plain model.

        >>> north, south = (NaiveBayes("plain").fit({"sky": ["sun"]}, [label]) for label in ("go", "stay"))
        >>> north.merge(south).classes_.tolist()
        ['go', 'stay']
        """
        models: list[NaiveBayes] = [self, other, *others]
        if not all(isinstance(model, NaiveBayes) for model in models):
            raise ModelError(
                "Only NaiveBayes models can be merged. Open a model file with naively.load first."
            )
        return self._of(merge([model._fitted for model in models], plain), self.n_jobs)

    def empty_like(self) -> Self:
        """A model with this one's columns and tuning, and no rows. Grow it with `partial_fit`.

        Models that start so merge exactly, with this one and with each other.

        >>> model = NaiveBayes("plain").fit({"sky": ["sun", "sun", "rain"]}, ["go", "go", "stay"])
        >>> shard = model.empty_like().partial_fit({"sky": ["rain"]}, ["stay"])
        >>> model.merge(shard).class_count_
        array([2., 2.])
        """
        return self._of(self._fitted.empty_like(), self.n_jobs)

    def predict(self, X: Any) -> Array:
        """The most probable label of each row.

        >>> model = NaiveBayes("plain").fit({"sky": ["sun", "sun", "rain"]}, ["go", "go", "stay"])
        >>> model.predict({"sky": ["rain", "sun"]}).tolist()
        ['stay', 'go']
        """
        return self._answer(X, lambda now, rows: now.classes.as_given(now.scorer.best(rows)))

    def predict_proba(self, X: Any) -> Floats:
        """The probability of each class, in the order of `classes_`.

        >>> model = NaiveBayes("plain", alpha=0).fit({"sky": ["sun"] * 4}, ["go", "go", "go", "stay"])
        >>> model.predict_proba({"sky": ["sun"]})
        array([[0.75, 0.25]])
        """
        return self._scores(X, Scorer.probabilities, 0.0)

    def predict_log_proba(self, X: Any) -> Floats:
        """The logarithms of `predict_proba`, which stay exact where the probabilities round to zero.

        >>> model = NaiveBayes("plain", alpha=0).fit({"sky": ["sun"] * 4}, ["go", "go", "go", "stay"])
        >>> model.predict_log_proba({"sky": ["sun"]}).round(2)
        array([[-0.29, -1.39]])
        """
        return self._scores(X, Scorer.log_probabilities, -np.inf)

    def predict_joint_log_proba(self, X: Any) -> Floats:
        """The scores before they are normalised; in plain mode, log P(class) + sum of log P(value | class).

        >>> model = NaiveBayes("plain").fit({"sky": ["sun", "sun", "rain"]}, ["go", "go", "stay"])
        >>> np.exp(model.predict_joint_log_proba({"sky": ["sun"]})).round(3)  # 2/3 * 3/4 and 1/3 * 1/3
        array([[0.5  , 0.111]])
        """
        return self._scores(X, Scorer.joint, -np.inf)

    def decision_function(self, X: Any) -> Floats:
        """For two classes, each row's log odds of `classes_[1]`; otherwise each class's log probability.

        >>> model = NaiveBayes("plain", alpha=0).fit({"sky": ["sun"] * 4}, ["go", "go", "go", "stay"])
        >>> np.exp(model.decision_function({"sky": ["sun"]})).round(2)  # one to three
        array([0.33])
        """
        return decision_scores(self.predict_log_proba(X))

    def predict_one(self, row: Any) -> dict[Label, float]:
        """The probability of each label for one dict or string. A column left out is marginalised.

        >>> model = NaiveBayes("plain").fit({"sky": ["sun", "sun", "rain"]}, ["go", "go", "stay"])
        >>> round(model.predict_one({"sky": "sun"})["go"], 2)
        0.82
        """
        now = self._fitted.predictor
        return now.classes.by_label(now.scorer.probabilities_of_one(Row(row, now.scorer.schema)))

    def decide(
        self, X: Any, costs: Any = None, min_confidence: float | None = None, max_novelty: float | None = None
    ) -> Array:
        """The label of least expected cost for each row, or None where the model is unsure.

        `costs` is `{"yes": 5}` if missing a true "yes" costs 5, `{("yes", "no"): 5}` for one kind
        of mistake (true label, answer), or a matrix with a row for each true class. Other mistakes
        cost 1. A row is unsure if its label is less probable than `min_confidence`, or, under any
        threshold, if it has no usable evidence; and if its `novelty` is above `max_novelty`.

        >>> model = NaiveBayes("plain").fit({"sky": ["sun", "sun", "rain"]}, ["go", "go", "stay"])
        >>> model.decide({"sky": ["sun"]}, costs={"stay": 5}).tolist()
        ['stay']
        >>> model.decide({"sky": ["sun", "rain"]}, min_confidence=0.8).tolist()
        ['go', None]
        """

        def ask(now: Predictor, rows: Rows) -> Answers:
            answers = now.answer(rows, cost_matrix(costs, now.classes.keys), min_confidence)
            return (
                answers
                if max_novelty is None
                else novelty_of(self._model).screened(rows, answers, max_novelty, 0)
            )

        return self._answer(X, ask).predictions

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of the rows whose most probable label is the one in y.

        >>> model = NaiveBayes("plain").fit({"sky": ["sun", "sun", "rain"]}, ["go", "go", "stay"])
        >>> model.score({"sky": ["sun", "rain"]}, ["go", "go"])
        0.5
        """
        answers = self._answer(X, lambda now, rows: now.scorer.best(rows))
        truth, kept = read_labels(y, sample_weight, len(answers))
        answered, _ = read_labels(answers if kept is None else answers[kept], None, len(truth))
        sides = truth.like(self._model.counts.keys), answered
        keys = [np.array(side.keys, object)[side.classes.codes] for side in sides]
        return float(np.average(keys[0] == keys[1], weights=truth.classes.weights))

    def evaluate(
        self, X: Any, y: Any, sample_weight: Any = None, costs: Any = None, positive: Any = None
    ) -> "Evaluation":
        """The figures of `naively evaluate` for these rows, such as `accuracy`, `log_loss` and `auc`.

        With `costs`, as in `decide`, the answers are those of least expected cost. Of two classes,
        `positive` is the one for `average_precision`, `lift` and `cutoffs`; by default `classes_[1]`.

        >>> model = NaiveBayes("plain").fit({"sky": ["sun", "sun", "rain"]}, ["go", "go", "stay"])
        >>> model.evaluate({"sky": ["sun", "rain"]}, ["go", "go"]).accuracy
        0.5
        """
        from naively.evaluation.metrics import evaluate

        with self._threads():
            return evaluate(self._fitted, X, y, sample_weight, costs, positive)

    def summary(self, *columns: str) -> str:
        """The classes, what each column is taken for and is worth, and the tables, as text to print.

        With column names, only those columns' tables, whole.

        >>> model = NaiveBayes("plain").fit({"sky": ["sun", "sun", "rain"]}, ["go", "go", "stay"])
        >>> "rain" in model.summary("sky")
        True
        """
        with self._fitted.lock:
            return listing(self._model, columns)

    def describe(self, *columns: str) -> dict[str, Any]:
        """What `summary` prints, as plain values.

        >>> model = NaiveBayes("plain").fit({"sky": ["sun", "sun", "rain"]}, ["go", "go", "stay"])
        >>> [column["family"] for column in model.describe()["columns"]]
        ['categorical']
        """
        with self._fitted.lock:
            return description(self._model, columns)

    @property
    def classes_(self) -> Array:
        return self._fitted.classes.given.copy()

    @property
    def class_count_(self) -> Floats:
        with self._fitted.lock:
            return self._model.classes.widened(self._model.counts.weight.copy())

    @property
    def class_prior_(self) -> Floats:
        with self._fitted.lock:
            return self._model.classes.widened(self._model.prior())

    def _scoring(self) -> Scorer:
        return self._fitted.scorer

    def _answer(self, X: Any, ask: Callable[[Predictor, Rows], Result]) -> Result:
        """`ask` gets the model as it is at one moment, whatever other threads teach it meanwhile."""
        model = self._fitted
        with self._threads():
            predictor, rows = model.predictor, match(X, model.schema)
            answer = ask(predictor, rows)
        check_input(model, rows)
        return answer

    def _scores(self, X: Any, ask: Callable[[Scorer, Rows], Floats], unlearned: float) -> Floats:
        return self._answer(X, lambda now, rows: now.classes.widened(ask(now.scorer, rows), unlearned))


def load(path: PathOrFile) -> NaiveBayes | Any:
    """Open a model that `save` or the command line wrote. The file holds data only; no code is run.

    A model of tags comes back as a `MultiLabelNB`.

    >>> NaiveBayes().fit(["cheap pills", "see you soon"], ["spam", "ham"]).save("notes.nb")
    >>> load("notes.nb").predict(["cheap"]).tolist()
    ['spam']
    """
    model = load_model(path, tags=True)
    return (MultiLabelNB if model.settings.multi_label else NaiveBayes)._of(model)


def _examples(X: Any, y: Any, weights: Any, groups: Any = None) -> Examples:
    if tuple(getattr(y, "shape", ()))[1:] == (1,):
        message = "A column-vector y was passed when a 1d array was expected. Pass y.ravel(), or a series."
        warnings.warn(message, DataConversionWarning, stacklevel=3)
    return Examples(X, list(y) if isinstance(y, Iterator) else y, weights, groups)


def _declared_labels(classes: Any, y: Any) -> dict[str, Label]:
    labelled, _ = read_labels(classes, None, len(label_cells(classes)))
    declared = dict(zip(labelled.keys, labelled.labels, strict=True))
    cells = label_cells(y)
    if others := [key for key in read_labels(cells, None, len(cells))[0].keys if key not in declared]:
        raise DataError(
            f"The label {listed(others)} is not among the classes given. Add it, or leave classes out."
        )
    return declared
