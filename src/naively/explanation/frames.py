"""Results as frames of the library that the user's rows came in, or else of Polars."""

from collections.abc import Mapping
from typing import Any

import narwhals as nw


def library_of(x: Any) -> Any:
    if nw.dependencies.is_into_dataframe(x) or nw.dependencies.is_into_series(x):
        return nw.from_native(x, allow_series=True).implementation
    return "polars"


def frame_of(columns: Mapping[str, Any], library: Any = "polars") -> Any:
    return nw.from_dict(columns, backend=library).to_native()
