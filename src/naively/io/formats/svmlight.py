"""The sparse format of SVMlight and LIBSVM: a label, then index:value pairs."""

import re
from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from naively.errors import DataError, quoted
from naively.io import limits
from naively.io.table import (
    Chunk,
    Fault,
    FileTable,
    PositionNames,
    RawCells,
    line_numbers,
    record_chunk,
    sparse_cells,
)

_LABEL = "label"
_LINE = r"(?:[^\s:;]+)?(?:\s+qid:\S+)?((?:(?:^|\s++)[0-9]++:[-+.0-9a-zA-Z]++)*)"
_LONG_START = 1 << 16


class Svmlight(FileTable):
    format = title = "svmlight"
    aliases, heuristic = ("libsvm",), True

    @classmethod
    def recognises(cls, start: str, suffix: str) -> bool:
        """Whether the first lines are a label and index:value pairs. Times of day must not pass for those."""
        lines = start.split("\n", 50)[:50]
        if len(start) > _LONG_START and len(lines) < 50:
            lines[-1] = lines[-1].rpartition(" ")[0]
        lines = [line for line in (line.partition("#")[0].strip() for line in lines) if line]
        pairs = [match[1].split() for line in lines if (match := re.fullmatch(_LINE, line))]
        if len(pairs) < max(1, 0.9 * len(lines)) or not any(pairs):
            return False
        return not all(
            len(row) == 1 and re.fullmatch("[0-2]?[0-9]:[0-5][0-9]", row[0]) for row in pairs if row
        )

    def open(self) -> None:
        self.header, self.sparse_label = False, _LABEL
        expected = self.hints.expected
        known = expected.layout.first_index if expected and expected.layout else None
        self.first_index = 1 if known is None else known
        self._last_index, self._pairs, self._labels = 0, 0, set[str]()
        if known is None and (expected is None or self.source.repeatable):
            if not self.source.repeatable:
                self.source.seekable_path()
            self._scan_indices()

    def _scan_indices(self) -> None:
        for run in self._runs():
            labels, pairs = _split(run)
            indices = pairs.get_column("index").drop_nulls().to_numpy()
            if indices.max(initial=0) > limits.SPARSE_COLUMNS and self.hints.expected is None:
                line = run[pairs.filter(pl.col("index") > limits.SPARSE_COLUMNS).item(0, "row")][0]
                raise DataError(
                    f"{self.where(line)}: an index is above {limits.SPARSE_COLUMNS:,}, the most columns that "
                    "sparse data may have.\nNumber the features from 1 without gaps."
                )
            self.first_index = int(indices.min(initial=self.first_index or 0))
            self._last_index = int(indices.max(initial=self._last_index))
            self._pairs += len(indices)
            # Labels that are measurements are no classes, and training refuses them in its own words.
            if len(self._labels) < limits.COLUMNS:
                self._labels.update(labels.filter(~labels.str.contains(r",|\.0*[1-9]")).unique())

    def align(self, tables: Sequence[FileTable]) -> None:
        """Give all the files the model's columns, or as many as the highest index in any of them needs."""
        files = [table for table in tables if isinstance(table, Svmlight)]
        first = min(file.first_index or 0 for file in files)
        if self.hints.expected is None:
            width = max(file._last_index for file in files) - first + 1
            classes = len(set().union(*(file._labels for file in files)))
            self._size = width, classes, sum(file._pairs for file in files)
            names: Sequence[str] = PositionNames(width)
        else:
            names = [column.name for column in self.hints.expected.columns]
        for file in files:
            file.names, file.first_index = names, first
            if first == 0:
                file.notes.append("indices from 0")

    def check_learnable(self) -> None:
        limits.check_sparse_width(*self._size, self.source.name)

    def _runs(self) -> Iterator[list[tuple[int, str]]]:
        for run in self.text.lines(self.hints.options.skip_rows or 0):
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
            Fault(
                int(lines[row]),
                f"the row has several labels, {quoted(labels[row])}.",
                "Give it one, train with --multi-label",
            )
            for row in labels.str.contains(",", literal=True).arg_true()
            if not self.hints.tags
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
