"""`MultiLabelNB`: any number of tags a row, behind scikit-learn's interface."""

import importlib
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np

from naively.arrays import Array, Flags, Floats
from naively.data.keys import key_of, listed
from naively.data.labels import label_array
from naively.data.rows import Row, match
from naively.data.tags import FRAME_FORMS, TagSets, read_tags
from naively.data.tokens import TextOptions
from naively.errors import DataError, ModelError, warn
from naively.estimators.base import Estimator
from naively.files import PathLike, replacing
from naively.model.dataset import Examples
from naively.model.merge import merge
from naively.model.monitor import check_input
from naively.model.tags import TagAnswers, Tagger, TagList, check_new_model, model_of_tag
from naively.model.trainer import Trainer
from naively.settings import Settings
from naively.stats.counts import Label

if TYPE_CHECKING:
    from naively.evaluation.tags import TagEvaluation, TagMetrics
    from naively.explain.explanation import Explanation

_OF_ONE_CLASS = (
    *(
        "decide",
        "query",
        "sample",
        "fill_missing",
        "check_assumption",
        "scorecard",
        "suggest",
        "label_errors",
    ),
    *("novelty", "drift", "to_sql", "to_onnx", "predict_joint_log_proba"),
)


class MultiLabelNB(Estimator):
    """Naive Bayes for rows that have none, one or several tags.

    >>> tagger = MultiLabelNB("plain").fit(["late parcel", "refund", "hi"], [["post"], ["bill"], []])
    >>> tagger.predict(["late parcel", "refund refund", "hi"])
    [['post'], ['bill'], []]

    It takes the parameters of `NaiveBayes`, but for `monotonic_cst` and priors by label, and one more.

    Parameters
    ----------
    threshold : float or dict, optional
        A tag is given if it is likelier than this. In a dict by tag, the key "*" is for the other tags.
        By default 0.5 in plain mode, and chosen for each tag on held-out rows in tuned mode.

    Attributes
    ----------
    classes_ : the tags, in the order of the columns of `predict_proba`.
    class_count_, thresholds_ : each tag's weight of rows, and its threshold.
    """

    def __init__(
        self,
        mode: Literal["tuned", "plain"] = "tuned",
        *,
        threshold: float | Mapping[Any, float] | None = None,
        families: str | Mapping[Any, str] | None = None,
        alpha: float | None = None,
        priors: Any = None,
        class_weight: Any = None,
        interactions: Any = "auto",
        monotonic_cst: Any = None,
        bins: int | Mapping[Any, Any] | None = None,
        text: TextOptions | Mapping[str, Any] | None = None,
        n_jobs: int | None = None,
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        shared = {name: value for name, value in locals().items() if name in Estimator._get_param_names()}
        super().__init__(**shared)
        self.threshold = threshold

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Start afresh. `y` has a list of tags a row, cells such as "a;b", or a 0/1 column for each tag.

        >>> MultiLabelNB().fit({"sky": ["sun", "rain"]}, ["warm;dry", None]).classes_.tolist()
        ['dry', 'warm']
        """
        tags = TagSets.of(y)
        with self._threads():
            model = Trainer(Examples(X, tags, sample_weight, groups)).fit(self._settings(), True)
        model.declare(tags.columns)
        check_new_model(model)
        self._model = model
        return self

    def partial_fit(
        self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None, groups: Any = None
    ) -> Self:
        """Learn more rows, which may bring new tags. Earlier rows count as not having those.

        `classes` is never needed. If it is given, a tag outside it is refused.

        >>> tagger = MultiLabelNB().fit(["late parcel"], [["post"]])
        >>> tagger.partial_fit(["refund my parcel"], [["bill", "post"]]).class_count_
        array([1., 2.])
        """
        declared = [] if classes is None else np.array(list(classes), object).tolist()
        tags = self._tag_sets(y) if self.__sklearn_is_fitted__() else TagSets.of(y, known=declared)
        if declared and (others := {*map(key_of, tags.values)} - {*map(key_of, declared)}):
            raise DataError(
                f"The tag {listed(sorted(map(str, others)))} is not among the classes given. "
                "Add it, or leave classes out."
            )
        examples = Examples(X, tags, sample_weight, groups)
        if self.__sklearn_is_fitted__():
            with self._threads():
                Trainer(examples).learn(self._model)
        else:
            self._start(examples, self._settings(), more_to_come=True)
        self._model.declare(
            [*tags.columns, *(x.item() if isinstance(x, np.generic) else x for x in declared)]
        )
        return self

    def forget(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Take out rows, with all the tags that they were learned with.

        >>> tagger = MultiLabelNB().fit(["late parcel", "refund"], [["post"], ["bill"]])
        >>> tagger.forget(["refund"], [["bill"]]).classes_.tolist()
        ['post']
        """
        with self._threads():
            Trainer(Examples(X, self._tag_sets(y), sample_weight)).forget(self._model)
        return self

    def merge(self, other: "MultiLabelNB", *others: "MultiLabelNB", plain: bool = False) -> Self:
        """A new model that holds the rows of all. With `plain`, their counts alone make a plain model.

        >>> north, south = (MultiLabelNB("plain").fit(["hello"], [[tag]]) for tag in ("post", "bill"))
        >>> north.merge(south).classes_.tolist()
        ['bill', 'post']
        """
        models: list[MultiLabelNB] = [self, other, *others]
        if not all(isinstance(model, MultiLabelNB) for model in models):
            raise ModelError(
                "A model of tags merges only with another. Open its file with naively.load first."
            )
        return self._of(merge([model._fitted for model in models], plain), self.n_jobs)

    def empty_like(self) -> Self:
        """A model with this one's columns and tuning, and no rows. Models grown from it merge exactly.

        >>> MultiLabelNB().fit(["late parcel"], [["post"]]).empty_like().classes_.tolist()
        []
        """
        return self._of(self._fitted.empty_like(), self.n_jobs)

    def predict(self, X: Any, top: int | None = None) -> Any:
        """The tags that pass their thresholds, or the `top` likeliest, in the form that `fit` was given.

        Lists and cells have the likeliest tag first.

        >>> MultiLabelNB("plain").fit(["late parcel", "refund"], [[1, 0], [0, 1]]).predict(["refund"])
        array([[0, 1]])
        """
        answers, metadata = self._answer(X), self._model.metadata
        form, labels = metadata.tag_form or "lists", answers.tags.labels
        if form == "lists":
            return [[labels[tag] for tag in tags] for tags in answers.given(top)]
        if form == "cells":
            return [*map(answers.tags.joined, answers.given(top))]
        return _as_matrix(answers.flags(top), form, labels, X)

    def predict_proba(self, X: Any) -> Floats:
        """Rows by tags. Each tag has a probability of its own, so a row's need not sum to 1.

        >>> MultiLabelNB("plain").fit({"sky": ["sun"] * 2}, ["a;b", "a"]).predict_proba({"sky": ["sun"]})
        array([[1. , 0.5]])
        """
        return self._answer(X).probabilities

    def predict_log_proba(self, X: Any) -> Floats:
        """The logarithms of `predict_proba`, which stay exact where the probabilities round to zero.

        >>> MultiLabelNB("plain").fit(["hi", "hi"], ["a", None]).predict_log_proba(["hi"]).round(2)
        array([[-0.69]])
        """
        return np.negative(np.logaddexp(0, -self.decision_function(X)))

    def decision_function(self, X: Any) -> Floats:
        """Each tag's log odds.

        >>> MultiLabelNB("plain").fit(["hi", "hi"], ["a", None]).decision_function(["hi"])
        array([[0.]])
        """
        return self._answer(X).log_odds

    def predict_one(self, row: Any) -> dict[Label, float]:
        """The probability of each tag for one dict or string.

        >>> MultiLabelNB("plain").fit(["hi", "hi"], ["a", None]).predict_one("hi")
        {'a': 0.5}
        """
        answers = self._answer(Row(row, self._fitted.schema).rows())
        return dict(zip(answers.tags.labels, answers.probabilities[0].tolist(), strict=True))

    def reasons(self, X: Any, n: int = 3, top: int | None = None) -> list[dict[Label, list[str]]]:
        """For each row, the tags that `predict` gives it, each with its `n` strongest reasons.

        >>> MultiLabelNB("plain").fit(["late parcel", "hi there"], [["post"], []]).reasons(["a parcel"])
        [{'post': ["the word 'parcel'"]}]
        """
        from naively.explain.explanation import whole_number
        from naively.explain.tags import TagReasoner

        with self._threads(), self._fitted.lock:
            answers = self._answer(rows := match(X, self._model.schema))
            found = TagReasoner(self._model).top(rows, answers.given(top), whole_number("n", n))
        return [{answers.tags.labels[tag]: said for tag, said in row.items()} for row in found]

    def explain(self, X: Any, tag: Any) -> "Explanation":
        """`NaiveBayes.explain` for one tag, whose classes are "no" and "yes".

        >>> tagger = MultiLabelNB("plain").fit(["late parcel", "hi there"], [["post"], []])
        >>> print(tagger.explain("a parcel", "post").show().splitlines()[0])
        post is yes (66.7%) rather than no (33.3%)
        """
        from naively.explain.explanation import explain

        with self._threads():
            return explain(model_of_tag(self._fitted, tag), X)

    def evaluate(self, X: Any, y: Any, sample_weight: Any = None) -> "TagEvaluation":
        """The figures of `naively evaluate`, such as `micro_f1`, `macro_f1`, `precision_at` and `tags`.

        >>> tagger = MultiLabelNB("plain").fit(["late parcel", "refund"], [["post"], ["bill"]])
        >>> tagger.evaluate(["parcel"], [["post", "bill"]]).recall
        0.5
        """
        for note in (result := self._metrics(X, y, sample_weight).result()).notes():
            warn(note)
        return result

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of the rows that get exactly their tags, as in scikit-learn.

        >>> MultiLabelNB("plain").fit(["parcel", "refund"], ["post", "bill"]).score(["refund"], ["bill"])
        1.0
        """
        return self.evaluate(X, y, sample_weight).exact_match

    def summary(self) -> str:
        """Each tag's rows, threshold and telling words, and the columns, as text to print.

        >>> "parcel" in MultiLabelNB().fit(["late parcel", "hi"], [["post"], []]).summary()
        True
        """
        from naively.explain.tags import tag_listing

        return tag_listing(self._fitted)

    def describe(self) -> dict[str, Any]:
        """What `summary` prints, as plain values.

        >>> MultiLabelNB().fit(["parcel", "hi"], [["post"], []]).describe()["tags"]
        {'post': {'rows': 1.0, 'threshold': 0.5, 'words': ['parcel']}}
        """
        from naively.explain.tags import tag_description

        return tag_description(self._fitted)

    def report(
        self, path: PathLike | None = None, X: Any = None, y: Any = None, *, title: str | None = None
    ) -> str | None:
        """Write one HTML page that shows the tags, and with labelled rows how well they are given.

        Without a path the page is returned as a string, which a notebook shows.

        >>> "<h1>Tags</h1>" in MultiLabelNB().fit(["parcel", "hi"], [["post"], []]).report()
        True
        """
        from naively.report.tags import page

        with self._fitted.lock:
            html = page(self._model, None if X is None and y is None else self._metrics(X, y), title)
        if path is None:
            return html
        with replacing(path) as file:
            file.write(html.encode())
        return None

    @property
    def classes_(self) -> Array:
        return label_array(TagList(self._fitted).labels)

    @property
    def class_count_(self) -> Floats:
        return TagList(self._fitted).weight

    @property
    def thresholds_(self) -> Floats:
        return TagList(self._fitted).thresholds

    def set_params(self, **params: Any) -> Self:
        """As in scikit-learn. A new `threshold` or `class_weight` applies at once.

        >>> MultiLabelNB().fit(["parcel", "refund"], ["post", "bill"]).set_params(threshold=0.3).thresholds_
        array([0.3, 0.3])
        """
        if self.__sklearn_is_fitted__():
            TagList(self._model).override(params.get("threshold"))
        return super().set_params(**params)

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            if name in _OF_ONE_CLASS:
                raise AttributeError(
                    f"{name} needs one class a row, so MultiLabelNB lacks it. Fit a NaiveBayes to the tag you need."
                )
            return object.__getattribute__(self, name)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = tags.target_tags.multi_output = True
        tags.target_tags.single_output = False
        return tags

    def _settings(self) -> Settings:
        return replace(super()._settings(), multi_label=True, threshold=self.threshold)

    def _tag_sets(self, y: Any) -> TagSets:
        metadata = self._fitted.metadata
        return TagSets.of(
            y, metadata.tag_separator, TagList(self._model).labels, metadata.tag_form or "lists"
        )

    def _metrics(self, X: Any, y: Any, sample_weight: Any = None) -> "TagMetrics":
        from naively.evaluation.tags import TagMetrics

        rows, metrics = match(X, self._fitted.schema), TagMetrics()
        truth, kept = read_tags(self._tag_sets(y), sample_weight, len(rows))
        with self._threads():
            metrics.score(Tagger(self._model), rows if kept is None else rows.take(kept), truth)
        return metrics

    def _answer(self, X: Any) -> TagAnswers:
        model = self._fitted
        with self._threads():
            answers = Tagger(model).answer(rows := match(X, model.schema))
        check_input(model, rows)
        return answers


def _as_matrix(flags: Flags, form: str, labels: list[Label], X: Any) -> Any:
    if form == "sparse":
        from scipy.sparse import csr_array

        return csr_array(flags).astype(np.int64)
    if form == "pandas":
        import pandas as pd

        return pd.DataFrame(flags.astype(np.int64), X.index if hasattr(X, "iloc") else None, labels)
    if form in FRAME_FORMS:
        import narwhals as nw

        columns = dict(zip(map(str, labels), flags.T.astype(np.int64), strict=True))
        return nw.from_dict(columns, backend=importlib.import_module(form)).to_native()
    return flags.astype(np.int64)
