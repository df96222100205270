"""Find where a grid of cells starts, whether it has a header, and what its columns are called."""

import itertools
import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from naively.data.cell_parser import MISSING_MARKS, looks_numeric
from naively.data.keys import folded
from naively.errors import DataError, quoted
from naively.io import limits
from naively.io.dialect import is_comment, usual_width
from naively.io.header_rows import cell_shape, count_extra_rows, names_from_two_rows, read_orange_rows
from naively.io.table import Fault, FileTable, Hints, RawCells, text_cells, unique_names

ROWS_TO_JUDGE = 300

_MOST_TITLE_ROWS = 100
_TOTAL = re.compile(r"(grand )?totals?:?|sum:?", re.IGNORECASE)


@dataclass(frozen=True)
class Header:
    """Data start at row `start` of the grid, and a row must have at least `required` cells."""

    start: int
    required: int
    written: list[str]
    # A model's answers must line up with the rows of the file.
    keeps_blanks: bool

    def fit(self, table: FileTable, records: Sequence[tuple[int, list[str] | None]]) -> RawCells:
        """The records as cells of the table's width. Comments are left out, and ragged rows become faults."""
        width, rows, faults = len(table.names), [], []
        for line, cells in records:
            if cells is None:
                faults.append(
                    Fault(line, "a quote is opened and never closed.", "Close it, try --quote none")
                )
            elif len(cells) == width:
                rows.append((line, cells))
            elif len(cells) >= self.required and not any(map(str.strip, cells[width:])):
                rows.append((line, (cells + [""] * width)[:width]))
            elif any(map(str.strip, cells)) and not cells[0].startswith(("#", "```")):
                faults.append(
                    Fault(line, _ragged(cells, table.names), "Fix the row, check --separator and --skip-rows")
                )
        return self.without_filler(text_cells(table.names, rows, faults))

    def without_filler(self, cells: RawCells) -> RawCells:
        """Drop the rows that repeat the header, as joined files do, and drop or mark the blank ones."""
        frame = cells.frame
        blank = _rows_equal_to(cells, [""] * frame.width)
        filler = _rows_equal_to(cells, self.written) if frame.width > 1 and self.written else []
        if self.keeps_blanks:
            cells = replace(cells, blank_lines=cells.lines[blank].tolist())
        else:
            filler += blank
        if filler:
            cells = replace(cells.take(np.delete(np.arange(frame.height), filler)), blank_rows=len(filler))
        return _without_totals(cells)


def _rows_equal_to(cells: RawCells, texts: Sequence[str]) -> list[int]:
    """The positions of the rows whose cells are `texts`. Later columns are tested only where earlier ones match."""
    rows = None
    for name, text in zip(cells.frame.columns, texts, strict=True):
        column = cells.column(name) if rows is None else cells.column(name).gather(rows)
        if isinstance(column.dtype, pl.Enum):
            alike = column.dtype.categories.str.strip_chars() == text
            equal = alike.gather(column.to_physical()).fill_null(not text)
        elif column.dtype == pl.String:
            equal = column.str.strip_chars().fill_null("") == text
        elif text:
            return []
        else:
            equal = column.is_null()
        rows = equal.arg_true() if rows is None else rows.filter(equal)
        if rows.is_empty():
            break
    return [] if rows is None else rows.to_list()


def _ragged(cells: list[str], names: Sequence[str]) -> str:
    count = f"the row has {len(cells)} cell{'s' * (len(cells) != 1)} where the table has {len(names)}"
    if len(cells) < len(names):
        return f"{count}: it ends before column {quoted(names[len(cells)])}."
    extra = next(cell for cell in cells[len(names) :] if cell.strip())
    return f"{count}: {quoted(extra)} comes after the last column, {quoted(names[-1])}."


def read_heading(table: FileTable, grid: Sequence[Sequence[str]]) -> Header:
    """Name the table's columns from the first rows of its grid, and note what was guessed."""
    numbered = [(index, [cell.strip() for cell in row]) for index, row in enumerate(grid)]
    numbered = [(index, row) for index, row in numbered if any(row)][:ROWS_TO_JUDGE]
    if not numbered:
        raise DataError(f"{table.source.name} is empty.\nCheck the export that made it.")
    rows, hints = [row for _, row in numbered], table.hints
    width = usual_width([row for row in rows if not is_comment(row)] or rows)
    limits.check_columns(max(width, len(rows[0])), table.source.name)
    titles = _count_titles(rows, width, hints) if hints.options.skip_rows is None else 0
    first, body = rows[titles], [row for row in rows[titles + 1 :] if len(row) == width]
    if titles:
        table.notes.append(f"{titles} title row{'s' * (titles > 1)} skipped (--skip-rows)")
    if _lacks_first_name(first, body, hints):
        table.notes.append("no name for the first column")
        first = ["", *first]
    table.header = _is_header(first, body, hints) if hints.options.header is None else hints.options.header
    if hints.options.header is None:
        table.notes.append("a header (--no-header)" if table.header else "no header (--header)")
    written = _header_cells(first, width) if table.header else [""] * width
    names, start = written, numbered[titles][0] + table.header
    table.names = unique_names(names)
    if table.header and read_orange_rows(table, grid[start : start + 2]):
        table.notes.append("Orange's rows of types and roles")
        start += 2
    elif (
        table.header
        and not hints.options.header
        and (extra := count_extra_rows(rows[titles + 1 :], len(names)))
    ):
        table.notes.append(f"{extra + 1} rows of headings (--header for one)")
        names, start = names_from_two_rows(written, rows[titles + 1], hints), numbered[titles + extra][0] + 1
        table.names = unique_names(names)
    table.unnamed = {name for name, given in zip(table.names, names, strict=True) if not given}
    if renamed := [name for name, given in zip(table.names, names, strict=True) if given not in ("", name)]:
        table.notes.append(f"repeated names numbered, such as {quoted(renamed[0])}")
    required = min(len(written), max(_filled_width(row) for row in [written, first, *body]))
    return Header(start, required, written if table.header else [], keeps_blanks=hints.expected is not None)


def _without_totals(cells: RawCells) -> RawCells:
    """A last row of the word "Total", numbers and gaps would pass for data, so it is made a fault."""
    frame, last = cells.frame, cells.filled_height - 1
    if (
        last < 2
        or frame.dtypes[0] not in (pl.String, pl.Enum)
        or not _TOTAL.fullmatch(frame.item(last, 0) or "")
    ):
        return cells
    word, *others = ("" if cell is None else str(cell).strip() for cell in frame.row(last))
    if (
        all(others)
        or not all(map(looks_numeric, filter(None, others)))
        or (frame.to_series().cast(pl.String) == word).sum() > 1
    ):
        return cells
    fault = Fault(int(cells.lines[last]), "this looks like a row of totals, not of data.", "Remove it")
    return replace(cells.take(np.delete(np.arange(frame.height), last)), faults=[*cells.faults, fault])


def _filled_width(row: Sequence[str]) -> int:
    return next((index + 1 for index in reversed(range(len(row))) if row[index]), 0)


def _header_cells(row: list[str], width: int) -> list[str]:
    """The header, with or without trailing separators as the rows have them."""
    if len(row) > 1 and row[0].startswith("# "):
        row = [row[0][1:].lstrip(), *row[1:]]
    if len(row) == width + 1 and row[0] == "#":
        row = row[1:]
    row = [" ".join(name.split("\n")) for name in row]
    if len(row) < width - 1:
        return row
    return (row + [""] * width)[: max(width, _filled_width(row))]


def _lacks_first_name(first: list[str], body: list[list[str]], hints: Hints) -> bool:
    """A header one cell short leaves out the first column, as R's write.table does for its row names."""
    if not body or len(first) != len(body[0]) - 1 or hints.options.header is False:
        return False
    filled = sum(bool(row[-1]) for row in body)
    # A last column with gaps may instead be remarks that nobody gave a name.
    if not filled or (filled < len(body) and len({row[0] for row in body}) < len(body)):
        return False
    return bool(hints.options.header) or _is_header(["", *first], body, hints)


def _count_titles(rows: list[list[str]], width: int, hints: Hints) -> int:
    """The number of titles, comments and export details above the table."""
    if width == 1:
        return 0
    top = rows[:_MOST_TITLE_ROWS]
    named = [_known_names(row, hints) for row in top]
    if max(named) > max(1, min(500, len(hints.names)) / 2):
        return named.index(max(named))
    used = max((sum(map(bool, row)) for row in rows if len(row) == width), default=width)
    for index, row in enumerate(top):
        below = [other for other in rows[index + 1 :] if len(other) == width]
        fits = _filled_width(row) <= width and len(row) >= min(width - 1, used)
        dense = sum(map(bool, row)) > max(1, used / 2)
        if not (fits and dense) and not (row[0] == "#" and len(row) == width + 1):
            continue
        if len(row) != width and index + 1 < len(rows) and _header_odds(rows[index + 1], below[1:]) > 3:
            continue
        if is_comment(row) and index + 1 < len(rows) and _is_remark(row, rows[index + 1], below):
            continue
        if _is_header([""] * (width - len(row)) * any(other[-1] for other in below) + row, below, hints):
            return index
        break
    # Without a header below them, only lines that cannot be rows are titles.
    return sum(1 for _ in itertools.takewhile(lambda row: _is_prose(row, width), top[:-1]))


def _is_remark(row: list[str], following: list[str], below: list[list[str]]) -> bool:
    """Whether a line that starts like a comment, and is as wide as the table, is a comment and not the header."""
    if below and all(map(is_comment, below)):
        return False
    return is_comment(following) or _header_odds(following, below[1:]) > 3


def _is_prose(row: list[str], width: int) -> bool:
    return len(row) != width and (len(row) == 1 or is_comment(row) or row[0].startswith("|"))


def _known_names(row: Sequence[str], hints: Hints) -> int:
    if not hints.names:
        return 0
    # A row of data could match names that are numbers.
    return len(hints.folded_names.intersection(folded(cell) for cell in row[:500] if not looks_numeric(cell)))


def _is_header(first: list[str], body: list[list[str]], hints: Hints) -> bool:
    """Whether `first` holds the model's names or the target's, or else is unlike the `body`."""
    if _known_names(first, hints) > min(len(first), len(hints.names), 500) / 2:
        return True
    odds = _header_odds(first, body)
    if isinstance(hints.target, str) and not hints.target.isdecimal():
        named = [index for index, cell in enumerate(first) if folded(cell) == folded(hints.target)]
        if named and not any(row[named[0] : named[0] + 1] == [first[named[0]]] for row in body):
            return True
    if hints.expected is not None:
        odds += _model_odds(first, hints)
    return odds > 0


def _model_odds(first: list[str], hints: Hints) -> float:
    """Log odds of a header from the model's names and values, for files too short to judge by their rows."""
    assert hints.expected is not None
    columns = hints.expected.columns
    if _known_names(first, hints):
        return 4
    if any(
        cell_shape(cell) or any(cell in column.values for column in columns[:200]) for cell in first[:200]
    ):
        return -4
    if any(column.kind in ("number", "date") for column in columns):
        return 0 if any(cell.lower() in MISSING_MARKS for cell in first if cell) else 4
    return -2


def _header_odds(first: list[str], body: list[list[str]]) -> float:
    """Rough log odds that `first` is a header: each column votes by how foreign its first cell is."""
    numbered = _counts_up(first) and not (body and _counts_up(body[0]))
    odds = 1.0 + 3 * numbered
    # Files that were joined repeat their header.
    body = [row for row in body if row != first] or body
    for index, cell in enumerate(first[:200]):
        if not cell or (numbered and looks_numeric(cell)):
            continue
        values = Counter(row[index] for row in body if index < len(row) and row[index])
        present = [value for value in list(values)[:20] if value.lower() not in MISSING_MARKS]
        typed = bool(present) and sum(map(bool, map(cell_shape, present))) >= 0.8 * len(present)
        if cell_shape(cell):
            odds -= 6 if typed or not present else 1
        elif cell in values:
            odds -= 4 if values[cell] > 1 else 2
        elif cell.lower() in MISSING_MARKS or len(cell) > 100:
            odds -= 0.5
        elif typed:
            odds += 8
        else:
            # Good and Turing's estimate of how often a row of data brings a new value.
            odds -= math.log((sum(count == 1 for count in values.values()) + 1) / (values.total() + 1))
    return odds


def _counts_up(row: list[str]) -> bool:
    """Whether the numbers in a row run like column names: 0, 1, 2 or years, or a long rising scale."""
    numbers = [float(cell) for cell in row if re.fullmatch(r"[0-9]{1,9}(\.[0-9]+)?", cell)]
    steps = {after - before for before, after in itertools.pairwise(numbers)}
    if steps == {1}:
        return numbers[0] > 1900 or len(numbers) >= (3 if numbers[0] == 0 else 5)
    return len(numbers) >= 10 and min(steps) > 0
