"""The methods of `NaiveBayes` that watch over a model in use."""

from collections.abc import Callable, Iterator
from itertools import islice
from numbers import Integral
from typing import TYPE_CHECKING, Any, TypeVar

from naively.arrays import Floats
from naively.data.rows import Rows, match
from naively.errors import SettingError, quoted
from naively.files import PathLike, replacing
from naively.model.answers import Predictor
from naively.model.model import Model
from naively.model.novelty import novelty_of

if TYPE_CHECKING:
    from naively.drift.monitor import Drift


Result = TypeVar("Result")

ROWS_AT_ONCE = 10_000


class ProductionMixin:
    @property
    def _fitted(self) -> Model:
        raise NotImplementedError

    def _threads(self) -> Any:
        raise NotImplementedError

    def _answer(self, X: Any, ask: Callable[[Predictor, Rows], Result]) -> Result:
        raise NotImplementedError

    def novelty(self, X: Any) -> Floats:
        """For each row, the share of rows like the training rows that are more ordinary, from 0 to 1.

        It joins the model's doubt to how unlikely the row's values are in its class.

        >>> from naively import NaiveBayes
        >>> model = NaiveBayes("plain").fit({"kg": [*range(30), *range(70, 100)]}, ["dog"] * 30 + ["man"] * 30)
        >>> (model.novelty({"kg": [15, 50, 500]}) > 0.95).tolist()
        [False, True, True]
        """
        return self._answer(X, lambda _, rows: novelty_of(self._fitted)(rows))

    def strange_values(self, X: Any, n: int = 3) -> list[list[str]]:
        """For each row, up to `n` values or words that are least like its most probable class.

        >>> from naively import NaiveBayes
        >>> model = NaiveBayes("plain").fit({"kg": [*range(30), *range(70, 100)]}, ["dog"] * 30 + ["man"] * 30)
        >>> model.strange_values({"kg": [15, 500]})
        [[], ['kg is 500, high for "man"']]
        """
        if not isinstance(n, Integral) or n < 0:
            raise SettingError(f"n is {quoted(n)}. Pass how many values to name in each row, such as 3.")
        return self._answer(X, lambda _, rows: novelty_of(self._fitted).strange_values(rows, n))

    def drift(self, X: Any, page: PathLike | None = None) -> "Drift":
        """How these rows differ from those learned. X may be an iterator of frames, as from `read_batches`.

        Print the result. `columns` has each column's population stability index, worst first;
        `drifted` names those that changed by more than chance; `class_shares` estimates the share of
        each class without labels. With `page`, an HTML file with the plots is written there.

        >>> from naively import NaiveBayes
        >>> model = NaiveBayes("plain").fit({"sky": ["sun", "rain"] * 50}, ["go", "stay"] * 50)
        >>> found = model.drift({"sky": ["sun"] * 90 + ["rain"] * 10})
        >>> found.drifted, round(found.class_shares["go"], 1)
        (['sky'], 0.9)
        """
        from naively.drift.monitor import DriftMonitor

        with self._threads():
            monitor = DriftMonitor(self._fitted)
            for batch in _batches(X):
                monitor.add(match(batch, self._fitted.schema))
        found = monitor.result()
        if page is not None:
            from naively.report import drift_page

            with replacing(page) as file:
                file.write(drift_page.page(found).encode())
        return found


def _batches(X: Any) -> Iterator[Any]:
    """An iterator of rows or texts is cut into lists, so that it too is streamed."""
    if not isinstance(X, Iterator):
        yield X
        return
    for first in X:
        is_table = len(getattr(first, "shape", ())) == 2
        yield first if is_table else [first, *islice(X, ROWS_AT_ONCE)]
