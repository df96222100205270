"""The sparse format of SVMlight and LIBSVM: a label, then index:value pairs."""

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from naively.errors import DataError, quoted
from naively.io import limits
from naively.io.charsets import DecodedText
from naively.io.formats.sparse_rows import sparse_cells
from naively.io.table import Chunk, Fault, FileTable, RawCells, line_numbers, position_name, record_chunk

_LABEL = "label"


class Svmlight(FileTable):
    def open(self, text: DecodedText) -> "Svmlight":
        self._text, self.header, self.sparse_label = text, False, _LABEL
        expected = self.hints.expected
        known = expected.layout.first_index if expected and expected.layout else None
        self.first_index, self.last_index = 1 if known is None else known, 0
        if known is None and (expected is None or self.source.repeatable):
            if not self.source.repeatable:
                self.source.seekable_path()
            self._find_indices()
        return self

    def _find_indices(self) -> None:
        for run in self._runs():
            _, pairs = _split(run)
            indices = pairs.get_column("index").drop_nulls().to_numpy()
            if indices.max(initial=0) > limits.SPARSE_COLUMNS and self.hints.expected is None:
                line = run[pairs.filter(pl.col("index") > limits.SPARSE_COLUMNS).item(0, "row")][0]
                raise DataError(
                    f"{self.where(line)}: an index is above {limits.SPARSE_COLUMNS:,}, the most columns that "
                    "sparse data may have.\nNumber the features from 1 without gaps."
                )
            self.first_index = int(indices.min(initial=self.first_index or 0))
            self.last_index = int(indices.max(initial=self.last_index))

    def _runs(self) -> Iterator[list[tuple[int, str]]]:
        for run in self._text.lines(self.hints.options.skip_rows or 0):
            yield [(line, text) for line, text in run if text[0] != "#"]

    def chunks(self) -> Iterator[Chunk]:
        for run in self._runs():
            yield record_chunk(run, sum(len(text) for _, text in run), self._parse)

    def no_cells(self) -> RawCells:
        return self._parse([])

    def _parse(self, records: Sequence[tuple[int, str]]) -> RawCells:
        labels, pairs = _split(records)
        lines = line_numbers(records)
        bad = pl.col("index").is_null() | pl.col("value").is_null()
        faults = [
            Fault(int(lines[row]), f"{quoted(pair)} is not a pair like 3:0.5.")
            for row, pair in pairs.filter(bad).unique("row", keep="first").select("row", "pair").iter_rows()
        ]
        faults += [
            Fault(int(lines[row]), f"the row has several labels, {quoted(labels[row])}.", "Give it one")
            for row in labels.str.contains(",", literal=True).arg_true()
        ]
        rows, indices, values = (column.to_numpy() for column in pairs.filter(~bad).drop("pair"))
        entries = (rows.astype(np.int64), indices - (self.first_index or 0), values)
        return sparse_cells(labels, lines, entries, len(self.names), faults)


def _split(records: Sequence[tuple[int, str]]) -> tuple[pl.Series, pl.DataFrame]:
    """Each row's label, if it has one, and every pair with its row. What does not parse is null."""
    texts = pl.Series(_LABEL, [text for _, text in records], pl.String).str.replace(r"\s*#.*", "")
    label = r"^([^\s:]+)(?:\s|$)"
    pairs = texts.str.replace(label, "").str.replace(r"^\s*qid:\S*", "").str.extract_all(r"\S+")
    halves = pl.col("pair").str.splitn(":", 2).struct
    frame = pairs.to_frame("pair").with_row_index("row").explode("pair").drop_nulls()
    return texts.str.extract(label), frame.with_columns(
        index=halves.field("field_0").cast(pl.UInt64, strict=False).cast(pl.Int64, strict=False),
        value=halves.field("field_1").cast(pl.Float64, strict=False),
    )


def share_columns(tables: Sequence[FileTable]) -> None:
    """Give all the files the same columns: the model's, or as many as the highest index in any needs."""
    files = [table for table in tables if isinstance(table, Svmlight)]
    expected = files[0].hints.expected
    first = min(table.first_index or 0 for table in files)
    if expected is None:
        names = [position_name(i) for i in range(max(table.last_index for table in files) - first + 1)]
    else:
        names = [column.name for column in expected.columns]
    for table in files:
        table.names, table.first_index = names, first
        if first == 0:
            table.notes.append("indices from 0")
