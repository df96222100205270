"""The method of `NaiveBayes` that writes the report."""

from typing import Any

from naively.errors import warn
from naively.files import PathLike, replacing
from naively.model.model import Model


class Reporting:
    @property
    def _fitted(self) -> Model:
        raise NotImplementedError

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
