"""Read the cells of a text column: strings, a user's own tokens, or nothing."""

from typing import Any

import numpy as np

from naively.data.keys import key_of
from naively.data.rows import Rows
from naively.errors import CellTypeError, quoted
from naively.kernels.tokeniser import Document


def documents_of(rows: Rows, column: int) -> list[Document]:
    """None stands for a cell that is missing or blank."""
    values = rows.cells(column).values()
    if set(map(type, values)) <= {str, type(None)}:
        return [value if value and not value.isspace() else None for value in values]
    documents: list[Document] = []
    for row, value in enumerate(values):
        try:
            documents.append(as_document(value))
        except TypeError:
            problem = f"{quoted(value)} in column {quoted(rows.schema.name(column))} is not text."
            remedy = "Pass a string, or a list of strings if you have cut the text into tokens yourself."
            raise CellTypeError(problem, remedy, rows.row_number(row)) from None
    return documents


def as_document(value: Any) -> Document:
    """A number or a date among texts is read as it would be written. `TypeError` for other objects."""
    if isinstance(value, bytes):
        value = value.decode("utf-8", "replace")
    if isinstance(value, str):
        return str.__str__(value) if value and not value.isspace() else None
    if not isinstance(value, list | tuple | np.ndarray):
        return key_of(value)
    if not all(isinstance(token, str) for token in value):
        raise TypeError(type(value).__name__)
    return [str(token) for token in value if token] or None
