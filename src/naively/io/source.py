"""Open one or several data files as a stream of typed batches."""

import itertools
import os
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from functools import partial
from typing import TypeAlias

import numpy as np
import polars as pl

from naively.arrays import Ints
from naively.errors import DataError, SettingError, quoted
from naively.files import PathLike
from naively.io.batch import Batch, joined
from naively.io.charsets import NOT_UNICODE
from naively.io.converters import Parsing, convert, misfit
from naively.io.formats.delimited import Delimited
from naively.io.inputs import Input
from naively.io.names import LAST
from naively.io.options import WARNING, Expected, Layout, ReadOptions
from naively.io.plan import MOST_NOTED, ReadPlan
from naively.io.registry import open_tables
from naively.io.reservoir import RowSample, draw, type_sample_size
from naively.io.table import Chunk, Fault, FileTable, Hints, RawCells, frame_of
from naively.io.threads import prefetched, refuse_if_forked

__all__ = ["LAST", "Paths", "Source", "open_data"]

Paths: TypeAlias = PathLike | Iterable[PathLike]

_TYPE_SAMPLE_SEED = 0
_MANY_ROWS = 5_000


@contextmanager
def open_data(
    paths: Paths,
    options: ReadOptions | None = None,
    expected: Expected | None = None,
    *,
    target: str | int | None = None,
    as_text: Sequence[str | int] = (),
    keep: Sequence[str | int] = (),
    weight: str | None = None,
    passes: int = 1,
    tags: bool = False,
) -> Iterator["Source"]:
    """Open files, or "-" for standard input, and decide how to read them.

    `target` is a name, a position from 1, or LAST, which with `expected` means the model's target.
    Columns in `as_text` are never typed, and those in `keep` are also handed over as written.
    A `weight` column is kept too, but as numbers.
    With `passes` above 1 a pipe is copied to a temporary file, so that it can be read again.
    With `tags`, a label may be a list.
    """
    listed = [paths] if isinstance(paths, str | os.PathLike) else list(paths)
    if not listed or listed.count("-") > 1:
        raise SettingError(
            "There is nothing to read.\nName at least one file, and standard input at most once."
        )
    refuse_if_forked()
    options = options or ReadOptions()
    names: list[str] = []
    if expected is not None:
        names = [*(column.name for column in expected.columns), *filter(None, [expected.target])]
        if options.missing is None and expected.layout is not None:
            options = replace(options, missing=expected.layout.missing)
    with ExitStack() as cleanup:
        inputs = [Input(path, cleanup, spool=passes > 1 or (tags and target is not None)) for path in listed]
        tables = open_tables(inputs, Hints(options, expected, target, names, tags))
        yield Source(tables, as_text, keep, weight, cleanup)


class Source:
    """Opened data. `names` are its columns but the target, and `notes` say what was guessed."""

    def __init__(
        self,
        tables: list[FileTable],
        as_text: Sequence[str | int],
        keep: Sequence[str | int],
        weight: str | None,
        cleanup: ExitStack,
    ) -> None:
        self._tables, self._cleanup, self._options = tables, cleanup, tables[0].hints.options
        self._places = [f"{table.source.name}, {table.unit}" for table in tables]
        self._unread_pipes: dict[int, Iterator[Chunk]] = {}
        self._type_sample = self._sample_for_types()
        self._plan = plan = ReadPlan(tables, self._type_sample, as_text, keep, weight)
        labels = [(part.table, part.columns.get(plan.target or "")) for part in plan.parts]
        self.lists_labels = any(own in (table.lists or ()) for table, own in labels)
        if tables[0].hints.tags and plan.target and any(table.lists is not None for table in tables):
            for table, own in labels:
                table.tag_column = own
            self._type_sample = self._sample_for_types()
        self.names, self.target, self.sparse = plan.names, plan.target, plan.sparse
        self.parsing, self.row_names, self.documents = plan.parsing, plan.row_names, tables[0].documents
        self.unmatched, self.separator = plan.unmatched, tables[0].separator
        kept_as = {own: name for name, own in plan.parts[0].kept.items()}
        self.kept_as = {name: kept_as[own] for name, own in plan.parts[0].columns.items() if own in kept_as}
        """For each column that is both read and kept, its name among the kept ones."""
        sizes = [table.source.size for table in tables]
        self.size = None if None in sizes else sum(size or 0 for size in sizes)
        self.rows = None if self._unread_pipes else self._type_sample.rows
        self.skipped = self._blank_rows = 0
        self._first_skipped = ""
        self.notes = self._guesses()
        self._noted = [len(table.notes) for table in tables]

    @property
    def layout(self) -> Layout:
        """What a model needs in order to read later files like this one."""
        first, missing = self._tables[0], self._options.missing
        marks = {parsing.decimal for parsing in self.parsing.values()} - {None}
        decimal = marks.pop() if len(marks) == 1 else None
        markers = None if missing is None else list(missing)
        per_cent = [name for name, parsing in self.parsing.items() if parsing.per_cent]
        return Layout(first.header, self._plan.target_position, decimal, first.first_index, markers, per_cent)

    @property
    def is_flawless(self) -> bool:
        """Whether the files were read whole when they were opened, and no row was malformed or blank."""
        return self._type_sample.whole and self._type_sample.flawless

    def check_learnable(self) -> None:
        self._tables[0].check_learnable()

    def sample(self, n: int, random_state: int | None = 0) -> Batch:
        """A uniform sample of `n` rows in file order, or all the rows if there are no more."""
        drawn = self._type_sample
        at_hand = n == self._type_sample_size and random_state == _TYPE_SAMPLE_SEED and not self._unread_pipes
        if not at_hand and not (drawn.whole and n >= drawn.rows):
            drawn = draw(self._tables, [self._chunks(i) for i in range(len(self._tables))], n, random_state)
            self.rows = drawn.rows
        return joined([self._typed(index, cells)[0] for index, cells in enumerate(drawn.cells)])

    def batches(
        self, progress: Callable[[int], object] | None = None, coded: bool = False
    ) -> Iterator[Batch]:
        """Every row in order, in batches that are never empty. `progress` is told the bytes read so far.

        With `coded`, a column of strings may come as an enum that is each batch's own, which is quicker.
        """
        for table in self._tables:
            table.may_code = coded and isinstance(table, Delimited)
        self.skipped = self._blank_rows = 0
        steps = self._steps()
        if not self._type_sample.whole and not self._unread_pipes:
            steps = prefetched(steps)
            self._cleanup.callback(steps.close)
        with closing(steps):
            for batch, faults, blank_rows, position in steps:
                if faults and not self.skipped:
                    self._first_skipped = (
                        f"{self._places[faults[0][0]]} {faults[0][1].line:,}: {faults[0][1].problem}"
                    )
                self.skipped += len(faults)
                self._blank_rows += blank_rows
                if len(batch):
                    yield batch
                if progress is not None:
                    progress(position)

    def select(self, choose: Callable[[Batch], Ints], progress: Callable[[int], object] | None) -> Batch:
        """The rows on the lines that `choose` names in each batch, of which it may read only labels and weights.

        Where a format can give the labels alone, the other cells are parsed only in the chosen rows.
        """
        chosen, behind = [], 0
        for index, part in enumerate(self._plan.parts):
            part.table.may_code, source = isinstance(part.table, Delimited), part.table.source
            numbers = self._plain_numbers(index)
            with (
                closing(prefetched(self._chunks(index))) as chunks,
                closing(prefetched(map(partial(self._with_labels, index), chunks))) as labelled,
            ):
                for chunk, batch in labelled:
                    if batch is None:
                        batch = self._typed(index, chunk.load(None, numbers))[0]
                        chosen.append(batch.take(np.searchsorted(batch.lines, choose(batch))).compact())
                    elif len(rows := np.searchsorted(chunk.lines, choose(batch))):
                        chosen.append(self._typed(index, chunk.load(rows, numbers))[0].compact())
                    if progress is not None:
                        progress(behind + source.position)
            behind += source.size or source.position
        return joined(chosen)

    def warnings(self) -> list[str]:
        """After a pass, the notes that may mean wrong values. Python has no other notes, and warns of these."""
        assumed = [table.source.name for table in self._tables if NOT_UNICODE in table.notes]
        return [
            *(
                f"{name} is not UTF-8, so it was taken as Windows-1252. "
                'If letters look wrong, name its encoding, such as encoding="cp1251".'
                for name in assumed[:1]
            ),
            *(note.removeprefix(WARNING) for note in self.notes if note.startswith(WARNING)),
            *([" ".join(self.closing_notes())] if self.skipped else []),
        ]

    def closing_notes(self) -> list[str]:
        """What the last pass left out, and guesses that were made only on the way."""
        notes = [
            f"{table.source.name}: {', '.join(table.notes[count:])}."
            for table, count in zip(self._tables, self._noted, strict=True)
            if table.notes[count:]
        ]
        if self.skipped:
            rows = f"{self.skipped:,} bad row{'s' * (self.skipped > 1)}"
            notes.append(f"Skipped {rows}{', the first' * (self.skipped > 1)} at {self._first_skipped}")
        if self._blank_rows:
            rows = f"{self._blank_rows:,} row{'s' * (self._blank_rows > 1)}"
            notes.append(f"Passed over {rows} with only blank cells, or with the header's.")
        return notes

    def _sample_for_types(self) -> RowSample:
        """The sample that types are inferred from. A pipe gives only its first chunk, which is kept for later."""
        runs: list[Iterable[Chunk]] = []
        self._type_sample_size = 0
        for index, table in enumerate(self._tables):
            chunks = table.chunks()
            if index and table.source.repeatable:
                runs.append(chunks)
                continue
            first = list(itertools.islice((chunk for chunk in chunks if len(chunk.lines)), 1))
            self._type_sample_size = self._type_sample_size or type_sample_size(first[0] if first else None)
            if table.source.repeatable:
                if sum(len(chunk.lines) for chunk in first) > _MANY_ROWS:
                    chunks = self._cleanup.enter_context(closing(prefetched(chunks)))
                runs.append(itertools.chain(first, chunks))
            else:
                runs.append(first)
                self._unread_pipes[index] = itertools.chain(first, chunks)
        sample = draw(self._tables, runs, self._type_sample_size, _TYPE_SAMPLE_SEED)
        return replace(sample, whole=sample.whole and not self._unread_pipes)

    def _guesses(self) -> list[str]:
        """One line for each set of files with the same guesses, and then the remarks about columns."""
        alike: dict[str, list[str]] = {}
        for table in self._tables:
            if table.notes:
                alike.setdefault(", ".join(table.notes), []).append(table.source.name)
        guessed = [
            f"{names[0]}{f' and {len(names) - 1} more' * (len(names) > 1)}: {guesses}."
            for guesses, names in alike.items()
        ]
        warnings = dict.fromkeys(warning for table in self._tables for warning in table.warnings)
        return [*guessed, *list(warnings)[:MOST_NOTED], *self._plan.notes]

    def _chunks(self, index: int) -> Iterator[Chunk]:
        table = self._tables[index]
        if index not in self._unread_pipes:
            return table.chunks()
        chunks, self._unread_pipes[index] = self._unread_pipes[index], table.chunks()
        return chunks

    def _steps(self) -> Generator[tuple[Batch, list[tuple[int, Fault]], int, int], None, None]:
        """For each chunk: its batch, its faults by file, the blank rows left out, and the bytes read so far."""
        behind = 0
        for index, part in enumerate(self._plan.parts):
            source, numbers = part.table.source, self._plain_numbers(index)
            for cells in _without_blank_end(chunk.load(None, numbers) for chunk in self._chunks(index)):
                batch, faults = self._typed(index, cells)
                yield batch, [(index, fault) for fault in faults], cells.blank_rows, behind + source.position
            behind += source.size or source.position

    def _plain_numbers(self, index: int) -> set[str]:
        part = self._plan.parts[index]
        return {name for name, parsing in part.parsings.items() if parsing.plain} - set(part.kept.values())

    def _with_labels(self, index: int, chunk: Chunk) -> tuple[Chunk, Batch | None]:
        """The chunk, and a batch whose labels stand in for its features too; None if rows must be read whole."""
        part = self._plan.parts[index]
        own = part.columns[str(self.target)]
        if part.weight is not None or (cells := chunk.peek(own)) is None:
            return chunk, None
        labels, height = convert(cells.column(own), part.parsings[own], coded=True)[0], len(cells.lines)
        return chunk, Batch(
            cells.frame, labels, frame_of([], height), cells.lines, np.full(height, index), self._places
        )

    def _typed(self, index: int, cells: RawCells) -> tuple[Batch, list[Fault]]:
        """The rows as values, without the bad ones, which are an error unless they may be skipped."""
        part, height = self._plan.parts[index], len(cells.lines)
        faults = {fault.line: fault for fault in cells.faults}
        values, good = {}, np.ones(height, np.bool_)
        for name, own in part.columns.items():
            column, parsing = cells.column(own), part.parsings[own]
            values[name], bad = convert(column, parsing, part.table.may_code)
            if bad is not None:
                rows = np.flatnonzero(bad.to_numpy() & good)
                good[rows] = False
                faults |= self._cell_faults(
                    column.gather(rows).alias(own), cells.lines[rows].tolist(), parsing
                )
        ordered = [faults[line] for line in sorted(faults)]
        if ordered and not self._options.skip_bad_rows:
            first = ordered[0]
            raise DataError(
                f"{part.table.where(first.line)}: {first.problem}\n{first.remedy}, or pass --skip-bad-rows."
            )
        labels = None if self.target is None else values.pop(self.target).alias(self.target)
        features = (
            cells.matrix
            if self.sparse
            else frame_of([values[name].alias(name) for name in self.names], height)
        )
        kept = [cells.column(own).alias(name) for name, own in part.kept.items()]
        if len(self._tables) > 1:
            kept = [column.cast(pl.String) for column in kept]
        kept = [column.cast(pl.String) if column.dtype == pl.Enum else column for column in kept]
        if part.weight is not None:
            kept[-1] = convert(kept[-1], part.weight)[0].alias(kept[-1].name)
        batch = Batch(
            features, labels, frame_of(kept, height), cells.lines, np.full(height, index), self._places
        )
        return (batch if good.all() else batch.filter(good)), ordered

    def _cell_faults(self, cells: pl.Series, lines: list[int], parsing: Parsing) -> dict[int, Fault]:
        """A fault for each line. Only the first is ever shown, so all get its message."""
        if not lines:
            return {}
        cell = str(cells[0]).strip()
        problem = f"{quoted(cell)} in column {quoted(cells.name)} {misfit(cell, parsing)}."
        remedy = f"Fix the cell, pass --missing {quoted(cell)} if it stands for no value"
        if self._tables[0].hints.expected is None:
            remedy += f", pass --family {quoted(cells.name + '=categorical')}"
        return {line: Fault(line, problem, remedy) for line in lines}


def _without_blank_end(runs: Iterable[RawCells]) -> Iterator[RawCells]:
    """Blank rows keep their place among the others, but those that end a file are a spreadsheet's litter."""
    held: list[RawCells] = []
    for cells in runs:
        height = cells.filled_height
        if height:
            yield from held
            held = []
        if height < len(cells.lines):
            held.append(replace(cells.take(np.arange(height, len(cells.lines))), faults=(), blank_rows=0))
            cells = cells.take(np.arange(height))
        yield cells
    for cells in held:
        yield replace(cells.take(np.arange(0)), blank_rows=len(cells.lines))
