"""The report's plots. Each takes a fitted `NaiveBayes`, draws on `ax` or on a new figure, and returns the axes."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any

from matplotlib.axes import Axes

from naively.data.keys import listed
from naively.errors import DataError, ModelError, SettingError, quoted, warn
from naively.estimators.bayes import NaiveBayes
from naively.evaluation.results import Evaluation
from naively.explain.explanation import class_position, whole_number
from naively.explain.phrases import term_name
from naively.explain.summary import column_summaries, term_summaries
from naively.model.model import Model
from naively.report import model_plots, score_plots
from naively.report.distributions import Profiles
from naively.report.findings import scores_of
from naively.report.interaction_plot import InteractionPlot, interaction_tables

__all__ = ["calibration", "confusion", "distribution", "importance", "pair", "priors", "roc", "words"]


def priors(model: NaiveBayes, *, top: int = 20, ax: Axes | None = None) -> Axes:
    """The probability of each of the `top` commonest classes before any evidence.

    >>> from naively import NaiveBayes, plots
    >>> X, y = {"cm": [160, 170, 176, 184]}, ["a", "a", "b", "b"]
    >>> ax = plots.priors(NaiveBayes("plain").fit(X, y))
    >>> len(ax.patches)
    2
    """
    inner, top = _inner(model), whole_number("top", top)
    return model_plots.priors(_axes(ax), inner, top)


def importance(model: NaiveBayes, *, top: int = 20, ax: Axes | None = None) -> Axes:
    """The share of the evidence that each of the `top` columns and pairs gives.

    >>> from naively import NaiveBayes, plots
    >>> X, y = {"cm": [160, 170, 176, 184]}, ["a", "a", "b", "b"]
    >>> ax = plots.importance(NaiveBayes("plain").fit(X, y))
    >>> len(ax.patches)
    1
    """
    terms, top = term_summaries(_inner(model)), whole_number("top", top)
    if all(term.importance is None for term in terms):
        raise ModelError("The model has no term that can be rated. For text and counts, use plots.words.")
    return model_plots.importance(_axes(ax), terms, top)


def distribution(
    model: NaiveBayes, column: str | int, *, classes: Sequence[Any] | None = None, ax: Axes | None = None
) -> Axes:
    """One column, by name or position, in each class: bars, bell curves, a histogram or, for many, a heat map.

    >>> from naively import NaiveBayes, plots
    >>> X, y = {"cm": [160, 170, 176, 184]}, ["a", "a", "b", "b"]
    >>> plots.distribution(NaiveBayes("plain").fit(X, y), "cm").get_ylabel()
    'density'
    """
    inner = _inner(model)
    place = _position(inner, column)
    summary = column_summaries(inner)[place]
    if summary.kind == "text" or not summary.used:
        why = "It is text; use plots.words" if summary.used else f"It is not used ({summary.reason})"
        raise DataError(f"Column {quoted(summary.name)} has no distribution to draw. {why}.")
    labels = [classes] if isinstance(classes, str) else [] if classes is None else list(classes)
    codes = [class_position(inner.counts.keys, label) for label in labels] or None
    return model_plots.distribution(_axes(ax), inner, place, Profiles(inner).of(place), codes)


def pair(
    model: NaiveBayes,
    first: str | int | None = None,
    second: str | int | None = None,
    third: str | int | None = None,
    *,
    label: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """What a term of two or three columns adds for one class: the most important that has those named.

    >>> from naively import NaiveBayes, plots
    >>> X = {"left": ["p", "p", "q", "q"] * 50, "right": ["p", "q", "p", "q"] * 50}
    >>> ax = plots.pair(NaiveBayes().fit(X, ["same", "other", "other", "same"] * 50))
    >>> sorted([ax.get_xlabel(), ax.get_ylabel()])
    ['left', 'right']
    """
    inner = _inner(model)
    tables = interaction_tables(inner, term_summaries(inner))
    wanted = {_position(inner, column) for column in (first, second, third) if column is not None}
    if not tables:
        raise ModelError("The model has no pairs. Only tuned mode adds them, and only where they help.")
    if not (found := [table for table in tables if wanted <= set(table.terms[0])]):
        names = listed(term_name(inner.schema, table.terms[0]) for table in tables)
        raise DataError(f"The model has no such pair. Its pairs are {names}.")
    table = next((table for table in found if wanted == set(table.terms[0])), found[0])
    code = None if label is None else class_position(inner.counts.keys, label)
    return InteractionPlot(inner, table, code).draw(_axes(ax))


def words(
    model: NaiveBayes, label: Any, *, column: str | int | None = None, top: int = 15, ax: Axes | None = None
) -> Axes:
    """The words that mark one class, in the first text column or in the one given.

    >>> from naively import NaiveBayes, plots
    >>> model = NaiveBayes("plain").fit(["win a prize", "see you soon"], ["spam", "ham"])
    >>> sorted(label.get_text() for label in plots.words(model, "spam").get_yticklabels())
    ['prize', 'win']
    """
    inner = _inner(model)
    tables, code = model_plots.word_tables(inner), class_position(inner.counts.keys, label)
    if column is not None:
        tables = [table for table in tables if (_position(inner, column),) in table.terms]
    if not tables:
        subject = "The model has no" if column is None else f"Column {quoted(column)} holds no"
        raise ModelError(f"{subject} text or counts of words. For other columns, use plots.distribution.")
    found = model_plots.telling(inner, tables[0], whole_number("top", top))[code]
    return model_plots.words(_axes(ax), inner.counts.keys[code], found)


def confusion(model: NaiveBayes, X: Any, y: Any, *, ax: Axes | None = None) -> Axes:
    """How many rows of each true class got each answer.

    >>> from naively import NaiveBayes, plots
    >>> X, y = {"cm": [160, 170, 176, 184]}, ["a", "a", "b", "b"]
    >>> plots.confusion(NaiveBayes("plain").fit(X, y), X, y).get_xlabel()
    'answer'
    """
    result = _scores(model, X, y)
    return score_plots.confusion(_axes(ax), result)


def roc(model: NaiveBayes, X: Any, y: Any, *, ax: Axes | None = None) -> Axes:
    """The ROC curve of each class against the rest; of two classes, that of the second.

    >>> from naively import NaiveBayes, plots
    >>> X, y = {"cm": [160, 170, 176, 184]}, ["a", "a", "b", "b"]
    >>> plots.roc(NaiveBayes("plain").fit(X, y), X, y).get_xlabel()
    'false positive rate'
    """
    result = _scores(model, X, y)
    return score_plots.roc(_axes(ax), result)


def calibration(model: NaiveBayes, X: Any, y: Any, *, ax: Axes | None = None) -> Axes:
    """How often answers are right, against the confidence that they were given with.

    >>> from naively import NaiveBayes, plots
    >>> X, y = {"cm": [160, 170, 176, 184]}, ["a", "a", "b", "b"]
    >>> plots.calibration(NaiveBayes("plain").fit(X, y), X, y).get_xlabel()
    'confidence in the answer'
    """
    result = _scores(model, X, y)
    return score_plots.calibration(_axes(ax), result)


def _inner(model: NaiveBayes) -> Model:
    if not isinstance(model, NaiveBayes):
        raise ModelError(f"The plots take a fitted naively.NaiveBayes, not a {type(model).__name__}.")
    if not model._fitted.counts.keys:
        raise ModelError("The model holds no rows, so there is nothing to draw. Let it learn some first.")
    return model._fitted


def _position(model: Model, column: str | int) -> int:
    if not isinstance(column, Integral):
        return model.schema.position(str(column))
    if not 0 <= int(column) < len(model.schema):
        raise SettingError(f"There is no column {column}. Pass a name, or 0 to {len(model.schema) - 1}.")
    return int(column)


def _scores(model: NaiveBayes, x: Any, y: Any) -> Evaluation:
    result = scores_of(_inner(model), x, y)
    if notes := result.notes():
        warn(" ".join(notes))
    return result


def _axes(ax: Axes | None) -> Axes:
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.figure(layout="constrained").add_subplot()
