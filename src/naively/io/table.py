"""`FileTable`, the interface of a file format: named columns, in chunks that are parsed on demand."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar, TypeAlias, TypeVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

from naively.caching import cached_property
from naively.data.keys import folded
from naively.discovery import import_folder
from naively.errors import SettingError, quoted
from naively.io.charsets import DecodedText
from naively.io.inputs import Input
from naively.io.options import Expected, ReadOptions

if TYPE_CHECKING:
    from naively.io.converters import Parsing

Rows: TypeAlias = NDArray[np.int64]
Record = TypeVar("Record")

_FORMATS: dict[str, type[FileTable]] = {}


@dataclass(frozen=True)
class Hints:
    """What is known before a file is opened: from the user, the model, or the files before it."""

    options: ReadOptions
    expected: Expected | None = None
    target: str | int | None = None
    names: Sequence[str] = ()
    tags: bool = False
    """Whether a row may have several labels."""

    @cached_property
    def folded_names(self) -> set[str]:
        return set(map(folded, self.names))

    @property
    def text_name(self) -> str:
        """The name for a format's unnamed documents: that of the model's only text column, or "text"."""
        columns = self.expected.columns if self.expected else ()
        texts = [column.name for column in columns if column.kind == "text" and column.name != "file"]
        return texts[0] if len(texts) == 1 else "text"

    @property
    def label_name(self) -> str:
        return (self.expected and self.expected.target) or "label"


@dataclass(frozen=True)
class Fault:
    """A row that cannot be read."""

    line: int
    problem: str
    remedy: str = "Fix the row"


@dataclass(frozen=True)
class RawCells:
    """Rows as the file has them. A sparse format keeps only its label in `frame`."""

    frame: pl.DataFrame
    lines: Rows
    matrix: Any = None
    faults: Sequence[Fault] = ()
    # How many rows were left out for having no values, and the lines of such rows that were kept.
    blank_rows: int = 0
    blank_lines: Sequence[int] = ()

    @property
    def filled_height(self) -> int:
        """The number of rows, without the blank ones at the end."""
        if not self.blank_lines:
            return len(self.lines)
        return int(np.flatnonzero(~np.isin(self.lines, self.blank_lines)).max(initial=-1)) + 1

    def column(self, name: str) -> pl.Series:
        """Nameless, because methods of a series take a name like "^a$" for a pattern."""
        return self.frame.get_column(name).alias("")

    def take(self, rows: Rows) -> RawCells:
        frame = self.frame[rows] if self.frame.width else pl.DataFrame(height=len(rows))
        matrix = None if self.matrix is None else self.matrix[rows]
        return replace(self, frame=frame, lines=self.lines[rows], matrix=matrix)


@dataclass(frozen=True)
class Chunk:
    """A run of rows, not yet parsed.

    `load(rows, numbers)` parses the chosen rows, or all. It may, to save time, return the columns
    named in `numbers` as floats. `peek(name)` gives one column alone, or None if that would save no time.
    """

    lines: Rows
    size: int
    load: Callable[[Rows | None, Collection[str]], RawCells]
    peek: Callable[[str], RawCells | None] = lambda _: None


@dataclass
class FileTable(ABC):
    """One file in one format.

    A subclass with a `format` is a format. It says how it is recognised (`magic` if it is binary, or else
    `recognises`), and implements `open` and `chunks`. The other fields are facts that `open` may fill in.
    """

    # The name for --format, and the name in the list of guesses.
    format: ClassVar[str]
    title: ClassVar[str] = ""
    aliases: ClassVar[tuple[str, ...]] = ()
    # Whether `recognises` goes by a loose pattern, and so is asked after the others.
    heuristic: ClassVar[bool] = False
    # The bytes that a binary format's files may start with.
    magic: ClassVar[tuple[bytes, ...]] = ()

    source: Input
    hints: Hints
    notes: list[str] = field(default_factory=list)
    # Whole sentences about values that may have been misread.
    warnings: list[str] = field(default_factory=list, init=False)
    # The file as text, in any format that is not binary.
    text: DecodedText = field(init=False, repr=False)
    names: Sequence[str] = field(default_factory=list)
    unnamed: set[str] = field(default_factory=set)
    # In a format that joins a list's items: the columns that were seen to hold several, and the one to leave as JSON.
    lists: set[str] | None = field(default=None, init=False)
    tag_column: str | None = field(default=None, init=False)
    declared: dict[str, Parsing] = field(default_factory=dict)
    header: bool = True
    # Whether strings are known to be strings, so that they need neither guessing nor trimming.
    typed: bool = False
    separator: str | None = None
    # The columns that a format knows to name its rows, and to hold documents.
    row_names: str | None = None
    documents: str | None = None
    # The column that is the class if the user names none. None means the last.
    default_target: str | None = None
    # The columns that the file marks as categories or text, and as not to be learned from.
    text_columns: set[str] = field(default_factory=set)
    unused: set[str] = field(default_factory=set)
    # What a row's number is called in messages.
    unit: str = "line"
    # A sparse format's label column, and the index that it gives to its first column.
    sparse_label: str | None = None
    first_index: int | None = None
    # Whether the caller would rather have repeated strings as enums.
    may_code: bool = False

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if "format" in vars(cls):
            _FORMATS[cls.format] = cls

    @classmethod
    def recognises(cls, start: str, suffix: str) -> bool:
        """Whether a text file with this start and this suffix is in the format."""
        return False

    @abstractmethod
    def open(self) -> None:
        """Read enough of the file to set `names`."""

    @abstractmethod
    def chunks(self) -> Iterator[Chunk]:
        """All the rows in order. It is called once for each pass over the file."""

    def align(self, tables: Sequence[FileTable]) -> None:  # noqa: B027
        """Agree on the columns with the files that are read together. Called on the first of them."""

    def check_learnable(self) -> None:  # noqa: B027
        """Refuse a file that is cheap to read, but whose model would be out of all proportion to it."""

    def no_cells(self) -> RawCells:
        """No rows, in the types that `chunks` gives."""
        return text_cells(self.names, [])

    def where(self, line: int) -> str:
        return f"{self.source.name}, {self.unit} {line:,}"


def known_formats() -> dict[str, type[FileTable]]:
    """By name, in the order in which they are tried."""
    import_folder("naively.io.formats")
    return dict(sorted(_FORMATS.items(), key=lambda item: (item[1].heuristic, item[0])))


def format_named(name: str | None) -> type[FileTable] | None:
    formats = known_formats()
    found = next((each for each in formats.values() if name in (each.format, *each.aliases)), None)
    if found is None and name is not None:
        raise SettingError(f"--format cannot be {quoted(name)}.\nGive one of {', '.join(formats)}.")
    return found


def record_chunk(
    records: Sequence[tuple[int, Record]],
    size: int,
    parse: Callable[[Sequence[tuple[int, Record]]], RawCells],
) -> Chunk:
    """A chunk of numbered records that Python parses one at a time."""
    return Chunk(line_numbers(records), size, partial(_load_records, records, parse))


def _load_records(
    records: Sequence[Record],
    parse: Callable[[Sequence[Record]], RawCells],
    rows: Rows | None,
    _: Collection[str],
) -> RawCells:
    return parse(records if rows is None else [records[row] for row in rows.tolist()])


def frame_of(columns: Sequence[pl.Series], height: int) -> pl.DataFrame:
    """A frame that keeps its height even without columns."""
    return (
        pl.DataFrame({column.name: column for column in columns}) if columns else pl.DataFrame(height=height)
    )


def line_numbers(records: Sequence[tuple[int, object]]) -> Rows:
    return np.array([line for line, _ in records], np.int64)


def text_cells(
    names: Sequence[str], records: Sequence[tuple[int, Sequence[str | None]]], faults: Sequence[Fault] = ()
) -> RawCells:
    """Cells from numbered rows that each have one string a name."""
    columns = zip(*(row for _, row in records), strict=True) if records else [()] * len(names)
    series = [pl.Series(name, column, pl.String) for name, column in zip(names, columns, strict=True)]
    return RawCells(frame_of(series, len(records)), line_numbers(records), faults=faults)


def sparse_cells(
    labels: pl.Series,
    lines: Rows,
    entries: tuple[Rows, Rows, NDArray[np.float64]],
    width: int,
    faults: Sequence[Fault],
) -> RawCells:
    """Cells from each entry's row, column and value, without the rows that have a fault."""
    from scipy import sparse

    rows, columns, values = entries
    ordered = (np.diff(rows) > 0) | (np.diff(columns) > 0)
    if not ordered.all():
        order = np.lexsort((columns, rows))
        rows, columns, values = rows[order], columns[order], values[order]
        twice = np.unique(rows[1:][(np.diff(rows) == 0) & (np.diff(columns) == 0)])
        faults = [*(Fault(line, "an index appears twice.") for line in lines[twice].tolist()), *faults]
    inside = (columns >= 0) & (columns < width)
    starts = np.searchsorted(rows[inside], np.arange(len(lines) + 1))
    matrix = sparse.csr_array(
        (values[inside], columns[inside].astype(np.int32), starts.astype(np.int32)), shape=(len(lines), width)
    )
    cells = RawCells(labels.to_frame(), lines, matrix, faults)
    return cells.take(np.flatnonzero(~np.isin(lines, [fault.line for fault in faults]))) if faults else cells


def position_name(index: int) -> str:
    return f"x{index + 1}"


@dataclass(frozen=True)
class PositionNames(Sequence[str]):
    """x1, x2 and so on, without a string for each of millions of sparse columns."""

    width: int

    def __len__(self) -> int:
        return self.width

    def __getitem__(self, index: Any) -> Any:
        found = range(self.width)[index]
        return list(map(position_name, found)) if isinstance(found, range) else position_name(found)


def unique_names(names: Sequence[str]) -> list[str]:
    """Name an empty heading by its position, and number the repeats of a heading from 2."""
    written, result, repeats = set(names), dict[str, None](), dict[str, int]()
    for index, given in enumerate(names):
        name = stem = given or position_name(index)
        while name in result or (name != given and name in written):
            repeats[stem] = repeats.get(stem, 1) + 1
            name = f"{stem}_{repeats[stem]}"
        result[name] = None
    return list(result)
