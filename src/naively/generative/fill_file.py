"""Copy a file with its missing cells imputed, each in the notation of its column."""

import datetime
from collections import Counter
from pathlib import Path
from typing import Any

import polars as pl

from naively.data.cells import cells_of
from naively.data.keys import key_of
from naively.errors import DataError
from naively.generative.impute import Patch, filled_frame, patched, patches
from naively.io.batch import Batch
from naively.io.converters import Parsing
from naively.io.dataset import open_for, repeatable, restating, rows_of
from naively.io.feedback import SILENT, Feedback
from naively.io.options import ReadOptions
from naively.io.source import Source, open_data
from naively.io.writers import OutputFormat, writing
from naively.model.model import Model


def fill_file(
    model: Model,
    data: Path,
    output: Path | None,
    reading: ReadOptions,
    labels: bool = False,
    to: OutputFormat | None = None,
    escape: bool = True,
    feedback: Feedback = SILENT,
) -> Counter[str]:
    """Write the copy, and return how many cells were filled in each column. `labels` makes labels evidence."""
    filled = Counter[str]()
    with repeatable(data) as path:
        with open_data(path, reading) as whole:
            if whole.sparse:
                raise DataError("A sparse file leaves out zeros, not missing cells. Give a table.")
            # Between commas, a European 2.500 would be read as two and a half.
            names, separator = whole.names, ";" if whole.separator == ";" else ","
        with (
            writing(output, to, escape, separator) as write,
            open_for(
                model, [path], reading, labelled=labels, keep=names, allow_missing=True, feedback=feedback
            ) as files,
        ):
            for batch in files.source.batches():
                with restating(batch):
                    write(_filled(model, files.source, batch, filled))
    return filled


def _filled(model: Model, source: Source, batch: Batch, filled: Counter[str]) -> pl.DataFrame:
    frame, columns = batch.kept, {}
    for patch in patches(model, rows_of(model, batch), batch.labels):
        name = model.schema.name(patch.column)
        if name in source.kept_as:
            place = frame.columns.index(source.kept_as[name])
            if (column := frame.to_series(place)).dtype == pl.String:
                patch = Patch(
                    patch.column, patch.rows, [_written(v, source.parsing[name]) for v in patch.values]
                )
            columns[place] = patched(cells_of(column), patch)
            filled[name] += len(patch.rows)
    result: pl.DataFrame = filled_frame(frame, columns)
    return result


def _written(value: Any, parsing: Parsing) -> Any:
    """In the notation of the column's other cells."""
    if isinstance(value, datetime.datetime) and parsing.date_format:
        return str(pl.Series([value]).dt.replace_time_zone("UTC").dt.strftime(parsing.date_format)[0])
    if isinstance(value, float) and parsing.type == "number":
        value *= 100 if parsing.per_cent else 1
        text = key_of(value if value.is_integer() else float(f"{value:.7g}")) or ""
        return text.replace(".", parsing.decimal or ".") + "%" * parsing.per_cent
    return value
