"""The methods of `NaiveBayes` that help with labelling: what to label next, and which labels are wrong."""

from collections.abc import Iterator
from typing import Any

from naively.arrays import Ints
from naively.data.rows import match
from naively.model.dataset import Examples
from naively.model.model import Model
from naively.settings import Settings


class LabelMixin:
    @property
    def _fitted(self) -> Model:
        raise NotImplementedError

    def _threads(self) -> Any:
        raise NotImplementedError

    def _settings(self) -> Settings:
        raise NotImplementedError

    def suggest(self, X: Any, n: int = 20) -> Ints:
        """The positions of the `n` rows most worth labelling next: uncertain ones that differ from each other.

        Copies and empty rows are never among them, so there may be fewer than `n`.

        >>> from naively import NaiveBayes
        >>> model = NaiveBayes("plain").fit(["win a prize", "see you soon"], ["spam", "ham"])
        >>> model.suggest(["win a prize", "see a prize soon", "See a prize soon!"], 3).tolist()
        [1, 0]
        """
        from naively.explain.explanation import whole_number
        from naively.labelling.suggest import suggest_rows

        with self._threads():
            return suggest_rows(self._fitted, match(X, self._fitted.schema), whole_number("n", n))

    def label_errors(self, X: Any, y: Any, groups: Any = None) -> Ints:
        """The positions of the rows whose labels are likely wrong, likeliest first. `audit` says why.

        Each row is judged by a new model with these parameters that never saw it, nor its group. So this
        model need not be fitted, and does not change.

        >>> from naively import NaiveBayes
        >>> X, y = {"sky": ["sun"] * 20 + ["rain"] * 20}, ["stay"] + ["go"] * 19 + ["stay"] * 20
        >>> NaiveBayes().label_errors(X, y).tolist()
        [0]
        """
        positions: Ints = self.audit(X, y, groups, reasons=0)["row"].to_numpy(writable=True)
        return positions

    def audit(self, X: Any, y: Any, groups: Any = None, reasons: int = 3) -> Any:
        """A Polars frame of the `label_errors`: `row`, `label`, `likelier`, `chance_wrong` and the reasons.

        >>> from naively import NaiveBayes
        >>> X, y = {"sky": ["sun"] * 20 + ["rain"] * 20}, ["stay"] + ["go"] * 19 + ["stay"] * 20
        >>> NaiveBayes().audit(X, y, reasons=1).drop("chance_wrong").rows()
        [(0, 'stay', 'go', 'sky is sun')]
        """
        from naively.explain.explanation import whole_number
        from naively.labelling.label_errors import audit_rows

        examples = Examples(X, list(y) if isinstance(y, Iterator) else y, None, groups)
        with self._threads():
            return audit_rows(examples, self._settings(), whole_number("reasons", reasons))
