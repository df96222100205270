"""The methods of `NaiveBayes` that watch over a model in use."""

from collections.abc import Iterator
from itertools import islice
from typing import TYPE_CHECKING, Any

from naively.data.rows import match
from naively.files import PathLike, replacing
from naively.model.model import Model

if TYPE_CHECKING:
    from naively.drift.monitor import Drift


ROWS_AT_ONCE = 10_000


class Watching:
    @property
    def _fitted(self) -> Model:
        raise NotImplementedError

    def _threads(self) -> Any:
        raise NotImplementedError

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
