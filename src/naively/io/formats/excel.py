"""One sheet of an xlsx workbook, read as a grid like that of delimited text."""

import itertools
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from naively.data.keys import listed
from naively.errors import DataError, quoted
from naively.io.formats.workbook import Workbook
from naively.io.header import ROWS_TO_JUDGE, read_heading
from naively.io.inputs import damaged
from naively.io.limits import MEGABYTE
from naively.io.names import match_names
from naively.io.table import Chunk, FileTable, record_chunk


class Excel(FileTable):
    def open(self) -> "Excel":
        self.unit = "row"
        with self._explained():
            archive = self.source.cleanup.enter_context(zipfile.ZipFile(self.source.seekable_path()))
            self._workbook = Workbook(archive, self.source.name)
            self._sheet = self._choose_sheet()
            first = list(itertools.islice(self._rows(), ROWS_TO_JUDGE))
        # A sheet stores no empty cells, and its table need not start in column A.
        self._width = max((len(cells) for _, cells in first), default=0)
        self._heading = read_heading(self, [self._padded(cells) for _, cells in first])
        self._width = len(self.names)
        return self

    def _choose_sheet(self) -> str:
        workbook, asked = self._workbook, self.hints.options.sheet
        sheets = list(workbook.sheets)
        if asked is None:
            shown = [sheet for sheet in sheets if sheet not in workbook.hidden] or sheets
            sheet = next((sheet for sheet in shown if self._holds_table(sheet)), shown[0])
            if len(sheets) > 1:
                self.notes.append(f"sheet {quoted(sheet)} of {len(sheets)} (--sheet)")
            return sheet
        if isinstance(asked, str) and (found := match_names([asked], sheets)):
            return found[asked]
        if str(asked).isdecimal() and 1 <= int(asked) <= len(sheets):
            return sheets[int(asked) - 1]
        raise DataError(
            f"{self.source.name} has no sheet {quoted(asked)}.\nIts sheets are {listed(sheets, 12)}."
        )

    def _holds_table(self, sheet: str) -> bool:
        """A cover sheet has at most a line of text in a row."""
        rows = itertools.islice(self._workbook.rows(sheet), 50)
        return sum(sum(map(bool, cells)) > 1 for _, cells in rows) > 1

    def _rows(self) -> Iterator[tuple[int, list[str]]]:
        skip = self.hints.options.skip_rows or 0
        return (row for row in self._workbook.rows(self._sheet) if row[0] > skip)

    def _padded(self, cells: list[str]) -> list[str]:
        return cells + [""] * (self._width - len(cells))

    def chunks(self) -> Iterator[Chunk]:
        run, size = list[tuple[int, list[str] | None]](), 0
        with self._explained():
            for number, cells in itertools.islice(self._rows(), self._heading.start, None):
                run.append((number, self._padded(cells)))
                size += sum(map(len, cells)) + 8 * max(self._width, len(cells))
                if size > 4 * MEGABYTE:
                    yield record_chunk(run, size, partial(self._heading.fit, self))
                    run, size = [], 0
        self.source.position = self.source.size or 0
        yield record_chunk(run, size, partial(self._heading.fit, self))

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except DataError:
            raise
        except (
            zipfile.BadZipFile,
            zlib.error,
            SyntaxError,
            ValueError,
            LookupError,
            EOFError,
            OSError,
            RuntimeError,
        ) as error:
            raise damaged(self.source.name, error) from error
