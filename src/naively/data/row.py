"""One row given as a dict or a string, read with none of the cost of a table."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from naively.arrays import Floats, Ints
from naively.data.alignment import match
from naively.data.cells import ListCells
from naively.data.frames import Data
from naively.data.keys import key_of
from naively.data.rows import Rows, parser_for, unreadable
from naively.data.schema import Schema
from naively.errors import DataError


class Row:
    """`values` holds one cell for each of the schema's columns."""

    def __init__(self, row: Any, schema: Schema) -> None:
        self.schema = schema
        self.values: list[Any]
        if isinstance(row, str) and schema.is_text:
            self.values = [row]
        elif isinstance(row, Mapping) and _needs_no_matching(row, schema):
            self.values = list(map(row.get, schema.names))
        else:
            if len(getattr(row, "shape", ())) > 1 or (row is None and not schema.is_text):
                raise DataError(
                    "This is not one row. Pass a dict or a string, or use predict_proba for a table."
                )
            rows = match([row.to_dict() if hasattr(row, "to_dict") else row], schema)
            self.values = [rows.cells(column).values()[0] for column in range(len(schema))]

    def number(self, column: int) -> float:
        value = self.values[column]
        if type(value) in (float, int) and self.schema.spec(column).kind != "date" and -1e308 < value < 1e308:
            return float(value)
        try:
            return parser_for(self.schema, column)(value)
        except (TypeError, ValueError):
            raise unreadable(self.schema, column, value, 0) from None

    def numbers(self, columns: Ints) -> Floats:
        return np.array([[self.number(column) for column in columns.tolist()]])

    def key(self, column: int) -> str | None:
        try:
            return key_of(self.values[column])
        except TypeError:
            raise unreadable(self.schema, column, self.values[column], 0) from None

    def rows(self) -> Rows:
        """The row as a table."""
        return Rows(Data(1, len(self.values), lambda column: ListCells([self.values[column]])), self.schema)

    def vet(self, columns: Ints, least: float = -np.inf, why: str = "") -> None:
        self.rows().vet(columns, least, why)


def _needs_no_matching(row: Mapping[Any, Any], schema: Schema) -> bool:
    known = schema.positions.keys()
    return known <= row.keys() or row.keys() <= known
