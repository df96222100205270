"""Decide which columns are read from each file, under which names, and as what."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import polars as pl

from naively.data.cell_parser import MARKERS, MISSING_MARKS
from naively.data.keys import folded, key_of, listed
from naively.errors import DataError, quoted
from naively.io import column_types, notation
from naively.io.converters import Parsing, convert, trimmed
from naively.io.names import (
    GUESS_COLUMNS,
    LAST,
    find_column,
    match_first_file,
    match_model,
    match_names,
    spelt_out,
)
from naively.io.options import Expected, ExpectedColumn, Layout, per_cent_note
from naively.io.reservoir import RowSample, has_values, with_rare_values
from naively.io.table import FileTable, RawCells

MOST_NOTED = 8


@dataclass
class FilePlan:
    """One file: its column for each name that is read or kept, and how its columns are parsed."""

    table: FileTable
    sample: RawCells
    columns: dict[str, str] = field(default_factory=dict)
    kept: dict[str, str] = field(default_factory=dict)
    parsings: dict[str, Parsing] = field(default_factory=dict)
    weight: Parsing | None = None
    """How the last kept column is parsed, if it holds the rows' weights."""

    def cells(self, name: str) -> pl.Series:
        return self.sample.column(self.columns[name])


class ReadPlan:
    """The columns and their parsing, decided once from a sample: first the columns, and then their types.

    With a model's `Expected` columns, names are matched to those and types come from them.
    """

    def __init__(
        self,
        tables: Sequence[FileTable],
        sample: RowSample,
        as_text: Sequence[str | int],
        keep: Sequence[str | int],
        weight: str | None,
    ) -> None:
        keep = [*keep, weight] if weight else keep
        self.parts = [FilePlan(table, cells) for table, cells in zip(tables, sample.cells, strict=True)]
        self.notes: list[str] = []
        self.row_names: str | None = None
        self.target: str | None = None
        self.target_position: int | None = None
        self.unmatched: list[str] = []
        """The first file's columns that are neither the model's nor its target."""
        self._first, self._hints, self._whole = self.parts[0], tables[0].hints, sample.whole
        self._options = self._hints.options
        self.sparse = tables[0].sparse_label is not None
        if any((table.sparse_label is not None) != self.sparse for table in tables):
            raise DataError("Sparse files and tables cannot be read together.\nSave them all in one format.")
        if self.sparse:
            self._choose_label(keep)
        else:
            self._choose_columns(keep)
        self._choose_types(as_text)
        for part in self.parts if weight else ():
            part.weight = notation.of_weights(
                part.table, part.sample, [*part.kept.values()][-1], part.parsings
            )

    def _choose_label(self, keep: Sequence[str | int]) -> None:
        """For sparse files, where the label is the only column that is parsed by name."""
        table = self._first.table
        self.names = table.names
        label = str(table.sparse_label)
        self.target = None if self._hints.target is None else label
        for part in self.parts:
            if part.table.names != self.names:
                match_first_file(part.table, part.table.names, table, self.names)
                raise DataError(f"{part.table.source.name} has its columns in another order.\nReorder them.")
            part.columns = {label: str(part.table.sparse_label)} if self.target else {}
            kept = spelt_out(keep, [label])
            part.kept = {find_column(name, [label], table): str(part.table.sparse_label) for name in kept}

    def _choose_columns(self, keep: Sequence[str | int]) -> None:
        expected, asked, first = self._hints.expected, self._hints.target, self._first
        if expected is None and not self._whole:
            self._look_into_empty_columns()
        present = [self._present(part) for part in self.parts]
        for part, names in zip(self.parts, present, strict=True):
            if expected is not None:
                part.columns = self._model_columns(part.table, names, expected)
            else:
                names = [name for name in names if name not in GUESS_COLUMNS or name in present[0]]
                part.columns = match_first_file(part.table, names, first.table, present[0])
        for part in self.parts[1:]:
            if part.columns.keys() != first.columns.keys():
                differing = sorted(part.columns.keys() ^ first.columns.keys())
                raise DataError(
                    f"Only one of {first.table.source.name} and {part.table.source.name} has "
                    f"{listed(differing)}.\nFiles that are read together need the same columns."
                )
        if asked is not None and expected is None:
            kept = {find_column(name, present[0], first.table) for name in keep} if asked == LAST else set()
            if asked == LAST and first.table.default_target not in (None, *kept):
                asked = str(first.table.default_target)
            self.target = find_column(asked, [name for name in present[0] if name not in kept], first.table)
            self.target_position = present[0].index(self.target) + 1
        elif asked is not None and expected is not None:
            self.target = self._model_target(present[0], expected)
        if asked is not None and expected is None:
            self._drop_unused()
        order = {name: index for index, name in enumerate(first.table.names)}
        self.names = sorted(first.columns.keys() - {self.target}, key=lambda name: order[first.columns[name]])
        # Without a header, a column goes by the model's name for it.
        renamed = {} if first.table.header else {own: name for name, own in first.columns.items()}
        for asked_for in spelt_out(keep, [renamed.get(name, name) for name in present[0]]):
            self._keep(asked_for, present)
        if expected is not None:
            label = match_names([expected.target or ""], present[0])
            placed = {*first.columns.values(), *label.values()}
            self.unmatched = [name for name in present[0] if name not in placed]

    def _drop_unused(self) -> None:
        unused = [name for name in self._first.columns if name in self._first.table.unused - {self.target}]
        for part in self.parts:
            part.columns = {name: own for name, own in part.columns.items() if name not in unused}
        if unused:
            self.target_position = list(self._first.columns).index(str(self.target)) + 1
            self.notes.append(
                f"Leaving out {listed(unused)}, which the file marks as not to be learned from."
            )

    def _model_columns(self, table: FileTable, names: list[str], expected: Expected) -> dict[str, str]:
        asked = self._hints.target
        if asked is None or (asked == LAST and expected.target is not None) or asked == expected.target:
            columns = match_model(table, names, expected)
            return {
                name: own for name, own in columns.items() if asked is not None or name != expected.target
            }
        label = find_column(asked, names, table)
        others = [name for name in names if name != label]
        return match_model(table, others, replace(expected, target=None)) | {
            expected.target or "label": label
        }

    def _model_target(self, names: list[str], expected: Expected) -> str:
        target = expected.target or "label"
        if target not in self._first.columns:
            raise DataError(
                f"{self._first.table.source.name} has no column of labels: the model's is {quoted(target)}, "
                f"and the file has {listed(names, 12)}.\nName it with --target."
            )
        return target

    def _keep(self, asked: str | int, present: list[list[str]]) -> None:
        name = None
        for part, names in zip(self.parts, present, strict=True):
            known = match_names([asked], list(part.columns)) if isinstance(asked, str) else {}
            own = part.columns[known[str(asked)]] if known else find_column(asked, names, part.table)
            name = name or (known[str(asked)] if known and not part.table.header else own)
            part.kept[name] = own

    def _look_into_empty_columns(self) -> None:
        """Search the whole file for values of the columns that are empty in the sample."""
        for part in self.parts:
            table, missing = part.table, self._options.missing
            empty = [name for name in table.names if not has_values(part.sample.column(name), missing)]
            if empty and table.source.repeatable and not table.typed and not table.declared:
                part.sample = with_rare_values(table, part.sample, empty)

    def _present(self, part: FilePlan) -> list[str]:
        """The file's columns, without the empty, nameless ones that trailing separators make."""
        table = part.table
        names = list(table.names)

        def is_stray(name: str) -> bool:
            return name in table.unnamed and not has_values(part.sample.column(name), ())

        # A headerless row may end in a cell that is merely missing, and the model knows how many it has.
        least = 1 if table.header or not self._hints.expected else len(self._hints.names)
        while len(names) > least and is_stray(names[-1]):
            names.pop()
        return [name for name in names if not (table.header and is_stray(name))]

    def _choose_types(self, as_text: Sequence[str | int]) -> None:
        first, expected = self._first, self._hints.expected
        names = list(first.columns)
        if expected is not None:
            columns = {column.name: column for column in expected.columns if column.name in first.columns}
            if self.target is not None:
                columns[self.target] = ExpectedColumn(self.target, "category", values=expected.labels)
            types = {name: column_types.as_expected(columns[name], self._options) for name in names}
        else:
            texts = {self.target, *first.table.text_columns} | {
                find_column(name, names, first.table) for name in as_text if not self.sparse
            }
            self.row_names = next(
                (name for name in names if name != self.target and self._names_rows(name)), None
            )
            types = {name: self._guess(name, name in texts or name == self.row_names) for name in names}
        for part in self.parts:
            own = {part.columns[name]: self._in_file(part, name, parsing) for name, parsing in types.items()}
            part.parsings = notation.settle(part.table, part.sample, own)
        self.parsing = {name: first.parsings[own] for name, own in first.columns.items()}
        self._note_missing()
        self._note_per_cent(expected.layout if expected else None)
        if expected is None and self.target is not None:
            self._note_similar_labels(self.target)

    def _note_per_cent(self, layout: Layout | None) -> None:
        """Warn where per cent signs differ from training. A bare 0.45 is right, but 45 is 100 times too much."""
        notes = {}
        for part in self.parts:
            for name, own in part.columns.items():
                parsing = part.parsings[own]
                in_training = parsing.per_cent if layout is None else name in layout.per_cent
                if parsing.per_cent and not in_training:
                    notes[name] = per_cent_note(name, None)
                elif parsing.type == "number" and in_training:
                    cells = trimmed(part.cells(name).cast(pl.String))
                    bare = cells.filter(~cells.str.ends_with("%") & (convert(cells, parsing)[0].abs() > 1))
                    if len(bare):
                        notes[name] = per_cent_note(name, bare[0])
        self.notes += list(notes.values())[:MOST_NOTED]

    def _note_similar_labels(self, target: str) -> None:
        labels = pl.concat([part.cells(target).cast(pl.String).unique() for part in self.parts])
        spellings: dict[str, str] = {}
        pairs = []
        for label in convert(labels.unique().sort().head(1000), self.parsing[target])[0].drop_nulls():
            other = spellings.setdefault(folded(label).strip("\"'`").rstrip(".,;:!") or label, label)
            if key_of(other) != key_of(label):
                pairs.append(f"{quoted(other)} and {quoted(label)}")
        self.notes += [
            f"The labels {pair} are read as two classes. If they are one, spell them alike."
            for pair in pairs[:MOST_NOTED]
        ]
        if len(pairs) > MOST_NOTED:
            self.notes.append(f"The same goes for {len(pairs) - MOST_NOTED:,} more.")

    def _in_file(self, part: FilePlan, name: str, parsing: Parsing) -> Parsing:
        """The parsing within one file: a typed format has its own missing values and notation."""
        table = part.table
        declared = table.declared.get(part.columns[name])
        if parsing.type == "string" and (table.typed or declared):
            return Parsing("string", self._options.missing or (), verbatim=table.typed)
        if declared and parsing.type in ("number", "datetime"):
            return replace(parsing, decimal=".", date_format=declared.date_format)
        return parsing

    def _names_rows(self, name: str) -> bool:
        """Whether this is the index that pandas or R writes in front of a table."""
        table = self._first.table
        if name == table.row_names:
            return True
        unnamed = name in table.unnamed or re.fullmatch("Unnamed: 0|rownames", name)
        if name != "__index_level_0__" and not (table.header and name == table.names[0] and unnamed):
            return False
        cells = self._first.cells(name)
        if name != "__index_level_0__" and cells.n_unique() < 0.9 * len(cells):
            return False
        self.notes.append(f"Column {quoted(name)} holds the row names that pandas or R wrote.")
        return True

    def _guess(self, name: str, as_text: bool) -> Parsing:
        pieces = [part.cells(name) for part in self.parts]
        if as_text:
            return column_types.as_string(
                pl.concat([piece.cast(pl.String) for piece in pieces]), self._options
            )
        declared = [part.table.declared.get(part.columns[name]) for part in self.parts]
        if declared[0] is not None and all(other == declared[0] for other in declared):
            return replace(declared[0], missing=self._options.missing or ())
        if all(part.table.typed for part in self.parts) and len({piece.dtype for piece in pieces}) == 1:
            plain = pieces[0].dtype == pl.String
            return Parsing("string" if plain else "stored", self._options.missing)
        commas = self._first.table.separator in (",", None)
        parsing, remark = column_types.guess(pieces, self._options, self._whole, commas)
        if remark:
            self.notes.append(f"Column {quoted(name)} {remark}.")
        return parsing

    def _note_missing(self) -> None:
        if self._options.missing is not None:
            return
        for part in self.parts:
            found, real = dict[str, None](), list[str]()
            for name, parsing in part.parsings.items():
                cells = part.sample.column(name)
                if cells.dtype != pl.String or parsing.verbatim or parsing.plain or parsing.missing == ():
                    continue
                short = trimmed(cells.filter(cells.str.len_bytes() < 12).unique()).sort()
                if parsing.missing is None:
                    found |= dict.fromkeys(short.filter(short.str.to_lowercase().is_in(MISSING_MARKS - {""})))
                    continue
                markers = short.filter(short.is_in(MARKERS)).to_list()
                found |= {marker: None for marker in markers if marker in parsing.missing}
                real += [name] if "NA" in markers and "NA" not in parsing.missing else []
            if found:
                part.table.notes.append(f"{listed(list(found))} as missing (--missing)")
            if real:
                part.table.notes.append(f'"NA" as a real value in {listed(real)} (--missing)')
