"""The methods that export an estimator's tables."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from naively.arrays import Array
from naively.model.scorer import Scorer


class ExportMixin:
    if TYPE_CHECKING:

        @property
        def classes_(self) -> Array: ...

    def _scoring(self) -> Scorer:
        raise NotImplementedError

    def to_sql(
        self,
        table: str,
        dialect: str = "sqlite",
        keep: str | Iterable[str] = (),
        schema: str | None = None,
        skip_blanks: bool = False,
    ) -> str:
        """One SELECT that scores every row of a table or view in "sqlite", "duckdb" or "postgresql".

        It returns the columns named in `keep`, then `prediction` and a `p_<label>` for each class.
        Names are taken as they are written, so give a table's `schema` apart from its name.

        SQL cannot marginalise, so a tuned model answers NULL for a row with a blank where training
        nearly always had a value. `skip_blanks` scores such a row by its other cells, which is less accurate.

        >>> import sqlite3
        >>> from naively import GaussianNB
        >>> query = GaussianNB().fit([[0], [2], [4], [6]], list("aabb")).to_sql("new")
        >>> database = sqlite3.connect(":memory:").executescript("CREATE TABLE new AS SELECT 5 AS x1")
        >>> database.execute(query).fetchone()[0]
        'b'
        """
        from naively.export.sql import to_sql

        return to_sql(
            self._scoring(), table, dialect, keep, schema, self.classes_.tolist(), skip_blanks=skip_blanks
        )

    def to_onnx(self) -> Any:
        """An `onnx.ModelProto` with one input a column, and the outputs `prediction` and `probabilities`.

        Categories are strings, with "" for missing. All else is float64, with NaN for missing.

        >>> from naively import GaussianNB
        >>> graph = GaussianNB().fit([[0], [2], [4], [6]], list("aabb")).to_onnx().graph
        >>> [output.name for output in graph.output]
        ['prediction', 'probabilities']
        """
        from naively.export.onnx import to_onnx

        return to_onnx(self._scoring(), self.classes_.tolist())
