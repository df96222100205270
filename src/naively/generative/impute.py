"""Fill in missing cells from the rest of their row, and hand the table back in the form that it came in."""

import datetime
from collections.abc import Mapping
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np

from naively.arrays import Floats, Ints, is_sparse
from naively.data.cell_parser import FLAGS, from_days
from naively.data.cells import Cells, cells_of
from naively.data.keys import is_empty, key_of
from naively.data.labels import label_cells
from naively.data.rows import Rows, match
from naively.errors import CellError, DataError
from naively.explain.explanation import class_position
from naively.explain.phrases import are_whole
from naively.families.distributions import Choice, Numeric
from naively.generative.joint import distributions, plain_scorer
from naively.kernels.sparse import Sparse
from naively.model.model import Model


class Patch(NamedTuple):
    """New values for some rows of one of the model's columns."""

    column: int
    rows: Ints
    values: list[Any]


def patches(model: Model, rows: Rows, y: Any = None) -> list[Patch]:
    """The likeliest category or flag, or the expected number or date. Text is left as it is."""
    holes = {column: found for column in _suspects(rows).tolist() if len(found := _holes(rows, column))}
    with model.lock:
        posteriors = plain_scorer(model).probabilities(rows)
        if y is not None:
            _settle(posteriors, y, model.counts.keys)
        made = []
        for column, distribution in distributions(model, np.array(list(holes), np.intp)):
            if isinstance(distribution, Choice):
                made.append(Patch(column, holes[column], distribution.likeliest(posteriors[holes[column]])))
            elif isinstance(distribution, Numeric):
                means = posteriors[holes[column]] @ distribution.mean
                values = (np.rint(means) + 0.0 if are_whole(model, column) else means).tolist()
                dated = model.schema.spec(column).kind == "date"
                made.append(Patch(column, holes[column], [*map(from_days, values)] if dated else values))
    return sorted(made, key=lambda patch: patch.column)


def fill(model: Model, x: Any, y: Any = None) -> Any:
    """A copy of `x` with its missing cells filled in."""
    if not (is_sparse(x) or hasattr(x, "__len__")):
        x = list(x)
    rows = match(x, model.schema)
    made, data = patches(model, rows, y), rows.data
    sources = [p.column if rows.sources is None else int(rows.sources[p.column]) for p in made]
    if data.is_text or getattr(x, "ndim", 2) == 1:
        raise DataError(
            "X is a flat list, so its cells have no row to be filled in from. Pass a frame or rows."
        )
    if is_sparse(x) or isinstance(x, np.ndarray):
        return _filled_array(x, sources, made)
    if data.from_dicts:
        dicts = [dict(row) for row in ([x] if isinstance(x, Mapping) else x)]
        keys = list({key: None for row in dicts for key in row})
        for source, patch in zip(sources, made, strict=True):
            for row, value in zip(patch.rows.tolist(), _like(rows.cells(patch.column), patch), strict=True):
                dicts[row][keys[source] if source >= 0 else model.schema.name(patch.column)] = value
        return dicts[0] if isinstance(x, Mapping) else dicts
    columns = {
        source: patched(rows.cells(patch.column), patch) for source, patch in zip(sources, made, strict=True)
    }
    if isinstance(x, Mapping):
        return {key: columns.get(place, column) for place, (key, column) in enumerate(x.items())}
    if isinstance(x, list | tuple):
        return [
            [columns[j][i] if j in columns else cell for j, cell in enumerate(row)] for i, row in enumerate(x)
        ]
    return filled_frame(x, columns)


def _suspects(rows: Rows) -> Ints:
    """The columns that may have a missing cell. A matrix says at once which they are."""
    columns, matrix = np.setdiff1d(rows.schema.used, rows.schema.columns_of("text")), rows.data.matrix
    if matrix is None or rows.sources is not None:
        return columns
    if isinstance(matrix, Sparse):
        return np.intersect1d(columns, matrix.indices[np.isnan(matrix.data)])
    return np.asarray(columns[np.isnan(matrix).any(0)[columns]])


def _holes(rows: Rows, column: int) -> Ints:
    if rows.schema.spec(column).kind == "category":
        return np.flatnonzero(rows.categories(column).codes < 0)
    return np.flatnonzero(np.isnan(rows.number(column)))


def _settle(posteriors: Floats, y: Any, keys: list[str]) -> None:
    """Where a row's label is known, so is its class."""
    cells = label_cells(y)
    if len(cells) != len(posteriors):
        raise DataError(
            f"X has {len(posteriors):,} rows but y has {len(cells):,} labels. Give one a row, or None."
        )
    codes, labels = cells.factorize()
    for code in np.unique(codes[codes >= 0]).tolist():
        if not is_empty(labels[code]):
            try:
                posteriors[codes == code] = np.arange(len(keys)) == class_position(keys, labels[code])
            except DataError as error:
                raise CellError(
                    str(error), "Fix the label, or leave it empty.", int((codes == code).argmax())
                ) from None


def _like(cells: Cells, patch: Patch) -> list[Any]:
    """The new values in the type of the column's other cells: text among text, whole among whole numbers."""
    others = np.setdiff1d(np.arange(len(cells)), patch.rows)[:1000]
    known = cells.take(others).values() if len(others) else []
    types, first = set(map(type, known)), patch.values[0]
    if types == {str} or cells.storage == "string":
        spellings = {bool(FLAGS[word]): cell for cell in known if (word := cell.strip().lower()) in FLAGS}
        return [(isinstance(value, bool) and spellings.get(value)) or key_of(value) for value in patch.values]
    if isinstance(first, str) and known and isinstance(known[0], datetime.date | datetime.timedelta):
        return [_time_like(known[0], key) for key in patch.values]
    if isinstance(first, datetime.datetime):
        days = [(value + datetime.timedelta(hours=12)).date() for value in patch.values]
        if types == {datetime.date}:
            return days
        zone = next((value.tzinfo for value in known if isinstance(value, datetime.datetime)), None)
        return (
            [value.replace(tzinfo=datetime.UTC).astimezone(zone) for value in patch.values]
            if zone
            else patch.values
        )
    if types == {datetime.timedelta} and isinstance(first, float):
        return [datetime.timedelta(seconds=value) for value in patch.values]
    if types == {int} and isinstance(first, float) and cells.storage == "number":
        return [*map(round, patch.values)]
    if types == {Decimal} and not isinstance(first, str):
        return [Decimal(value).quantize(known[0]) for value in patch.values]
    if types == {float} and not isinstance(first, str):
        return [*map(float, patch.values)]
    return patch.values


def _time_like(cell: datetime.date | datetime.timedelta, key: str) -> Any:
    """The time that a category's key spells."""
    if isinstance(cell, datetime.datetime):
        return datetime.datetime.fromisoformat(key).replace(tzinfo=cell.tzinfo and datetime.UTC)
    if isinstance(cell, datetime.date):
        return datetime.date.fromisoformat(key)
    days, _, clock = key.rpartition(", ")
    hours, minutes, seconds = map(float, clock.split(":"))
    return datetime.timedelta(int(days.partition(" ")[0] or 0), seconds, hours=hours, minutes=minutes)


def patched(cells: Cells, patch: Patch) -> list[Any]:
    values = list(cells.values())
    for row, value in zip(patch.rows.tolist(), _like(cells, patch), strict=True):
        values[row] = value
    return values


def _filled_array(x: Any, sources: list[int], made: list[Patch]) -> Any:
    out = x.tocsr(copy=True) if is_sparse(x) else x.copy()
    if made and (out.dtype.kind in "US" or any(isinstance(patch.values[0], str) for patch in made)):
        out = out.astype(object)
    for source, patch in zip(sources, made, strict=True):
        out[patch.rows, np.full(len(patch.rows), source)] = patch.values
    return out.asformat(x.format) if is_sparse(x) else out


def filled_frame(x: Any, columns: dict[int, list[Any]]) -> Any:
    """A copy of a frame with new values in the columns at some positions."""
    import narwhals as nw

    frame = nw.from_native(x, eager_only=True).clone()
    for source, values in columns.items():
        old = frame.get_column(frame.columns[source])
        if old.dtype == nw.Datetime and getattr(old.dtype, "time_zone", None):
            values = [value.replace(tzinfo=value.tzinfo or datetime.UTC) for value in values]
        if len(set(map(type, values))) > 1 and not frame.implementation.is_pandas():
            values = [key_of(value) for value in values] if str in map(type, values) else values
        new = _in_type_of(old, nw.new_series(old.name, values, backend=frame.implementation))
        # Python's own times stop at microseconds, so known ones are taken from the original.
        timed = old.dtype == new.dtype and old.dtype in (nw.Datetime, nw.Duration)
        frame = frame.with_columns(old.zip_with(~old.is_null(), new) if timed else new)
    return frame.to_native()


def _in_type_of(old: Any, new: Any) -> Any:
    """`new` in the type of `old`, if that holds every value; a closed list of categories may not."""
    import narwhals as nw

    try:
        native = old.to_native()
        if old.implementation.is_pandas():
            closed = hasattr(native, "cat") and not set(new.to_list()) <= set(native.cat.categories)
            return (
                new.cast(nw.Categorical)
                if closed
                else nw.from_native(new.to_native().astype(native.dtype), series_only=True)
            )
        cast = (new.round() if new.dtype.is_float() and old.dtype.is_integer() else new).cast(old.dtype)
    except Exception:  # Each frame library has errors of its own for a cast that fails.
        return new
    return new if cells_of(cast.to_native()).holes().any() else cast
