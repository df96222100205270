"""The methods of `NaiveBayes` that show why it answers as it does. They read the counts, so they hold the lock."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from naively.arrays import Floats
from naively.errors import warn
from naively.explain.summary import column_importances
from naively.files import PathLike, replacing
from naively.model.model import Model

if TYPE_CHECKING:
    from naively.explain.explanation import Explanation
    from naively.explain.independence import Assumption
    from naively.scorecard.card import Scorecard


class ExplainMixin:
    @property
    def _fitted(self) -> Model:
        raise NotImplementedError

    def _threads(self) -> Any:
        raise NotImplementedError

    @property
    def feature_importances_(self) -> Floats:
        """Each column's share of the evidence, as in `summary`. The shares sum to 1.

        >>> from naively import NaiveBayes
        >>> X = {"sky": ["sun", "sun", "rain", "rain"], "day": ["odd", "even"] * 2}
        >>> NaiveBayes("plain").fit(X, ["go", "go", "stay", "stay"]).feature_importances_
        array([1., 0.])
        """
        with self._fitted.lock:
            return column_importances(self._fitted)

    def explain(self, X: Any) -> "Explanation":
        """Why the model answers these rows as it does. One row may be a dict or a string.

        A dict of nothing but lists is a table, so one row of your own tokens is `[{"text": tokens}]`.

        Print the result for ranked reasons. It has `base`, `terms` and `contributions`, which sum to
        the score; `reasons(row)`, `top_reasons(n)` and `to_frame()`; and `steps(row)`, the working.

        >>> from naively import NaiveBayes
        >>> model = NaiveBayes("plain").fit({"sky": ["sun", "sun", "rain"]}, ["go", "go", "stay"])
        >>> model.explain({"sky": "sun"}).top_reasons(1).rows()
        [('go', 'sky is sun')]
        """
        from naively.explain.explanation import explain

        with self._threads(), self._fitted.lock:
            why = explain(self._fitted, X)
        why.classes = self._fitted.classes.as_given(why.classes)
        return why

    def scorecard(
        self, points: float = 600, odds: float = 50, pdo: float = 20, good: Any = None
    ) -> "Scorecard":
        """A model of two classes as whole points for each bin. Numbers must have been trained with `bins`.

        A score of `points` means `odds` to 1 on the class `good`, by default `classes_[1]`, and `pdo` more
        points double the odds. The card has `score`, `reasons`, `to_frame`, `to_csv`, `to_sql` and `to_pmml`.

        >>> from naively import NaiveBayes
        >>> model = NaiveBayes("plain").fit({"sky": ["sun", "sun", "rain"]}, ["go", "go", "stay"])
        >>> model.scorecard(odds=1, good="go").score({"sky": ["sun", "rain"]}).tolist()
        [643, 592]
        """
        from naively.scorecard.card import Scorecard

        with self._fitted.lock:
            return Scorecard(self._fitted, points, odds, pdo, good)

    def query(
        self, column: str, given: Mapping[str, Any] | None = None, quantiles: Sequence[float] | None = None
    ) -> dict[Any, Any]:
        """The distribution of any column, the class included, given the values of any others.

        For a category, a flag or the class it is `{value: probability}`. For a number or a date it is
        `{"mean": ..., "deviation": ..., "5%": ..., ...}`. In either mode the answer comes from the plain
        joint distribution of the counts.

        >>> from naively import NaiveBayes
        >>> model = NaiveBayes("plain").fit({"sky": ["sun", "sun", "rain"]}, ["go", "go", "stay"])
        >>> round(model.query("sky", given={"class": "go"})["sun"], 2)
        0.75
        """
        from naively.generative.joint import query

        with self._fitted.lock:
            return query(self._fitted, column, given, quantiles)

    def sample(self, n: int, given: Mapping[str, Any] | None = None, random_state: Any = None) -> Any:
        """A Polars frame of `n` new rows and their classes, drawn from the plain joint distribution.

        >>> from naively import NaiveBayes
        >>> model = NaiveBayes("plain").fit({"sky": ["sun", "sun", "rain"]}, ["go", "go", "stay"])
        >>> model.sample(2, given={"class": "go"}, random_state=0).columns
        ['sky', 'class']
        """
        import polars as pl

        from naively.generative.joint import samples

        with self._fitted.lock:
            return pl.concat(samples(self._fitted, n, given, random_state))

    def fill_missing(self, X: Any, y: Any = None) -> Any:
        """A copy of X, of the same type, in which each missing cell has its likeliest or expected value.

        The rest of a cell's row is the evidence, and so is its label in `y` unless that is None.

        >>> from naively import NaiveBayes
        >>> model = NaiveBayes("plain").fit({"sky": ["sun", "sun", "rain"]}, ["go", "go", "stay"])
        >>> model.fill_missing([{"sky": None}], ["stay"])
        [{'sky': 'rain'}]
        """
        from naively.generative.impute import fill

        with self._threads(), self._fitted.lock:
            return fill(self._fitted, X, y)

    def check_assumption(self, X: Any, y: Any, top: int = 10) -> "Assumption":
        """The pairs of columns that depend most on each other within a class, and the least normal numbers.

        >>> from naively import NaiveBayes
        >>> X, y = {"sky": ["sun", "rain"] * 40, "road": ["dry", "wet"] * 40}, ["a"] * 40 + ["b"] * 40
        >>> [pair.verdict for pair in NaiveBayes("plain").fit(X, y).check_assumption(X, y).pairs]
        ['near copies']
        """
        from naively.explain.independence import check_assumption

        with self._fitted.lock:
            return check_assumption(self._fitted, X, y, top)

    def report(
        self, path: PathLike | None = None, X: Any = None, y: Any = None, *, title: str | None = None
    ) -> str | None:
        """Write one HTML page that shows the model, and with labelled rows how well it does on them.

        Without a path the page is returned as a string, which a notebook shows.

        >>> from naively import NaiveBayes
        >>> model = NaiveBayes("plain").fit({"sky": ["sun", "sun", "rain"]}, ["go", "go", "stay"])
        >>> "<h1>Outings</h1>" in model.report(title="Outings")
        True
        """
        from naively.report.findings import findings_of
        from naively.report.page import page

        model = self._fitted
        with model.lock:
            findings = None if X is None and y is None else findings_of(model, X, y)
            html = page(model, findings, title)
        if findings is not None and (notes := findings.scores.notes()):
            warn(" ".join(notes))
        if path is None:
            return html
        with replacing(path) as file:
            file.write(html.encode())
        return None
