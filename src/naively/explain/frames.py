"""Results as frames of the library that the user's rows came in, or else of Polars."""

from collections.abc import Mapping
from typing import Any

import narwhals as nw


def library_of(x: Any) -> Any:
    if nw.dependencies.is_into_dataframe(x) or nw.dependencies.is_into_series(x):
        return nw.from_native(x, allow_series=True).implementation
    return "polars"


def frame_of(columns: Mapping[str, Any], library: Any = "polars") -> Any:
    """A column of nothing but None is text, as it would be with other rows."""
    frame = nw.from_dict(columns, backend=library)
    if not frame.implementation.is_pandas_like():
        blank = [name for name, column in columns.items() if all(cell is None for cell in column)]
        frame = frame.with_columns(*(frame.get_column(name).cast(nw.String) for name in blank))
    return frame.to_native()
