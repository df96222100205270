"""The schema: each column's name, kind and family, why it was chosen, and how cells are parsed."""

import copy
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, Self, TypeAlias, get_args

import numpy as np

from naively.arrays import Ints
from naively.caching import cached_property
from naively.data.keys import by_folded, folded, suggestion
from naively.data.tokens import TextOptions
from naively.errors import DataError, quoted
from naively.stats.records import Record, array_in, require, strings_in, value_in

Kind: TypeAlias = Literal["number", "category", "flag", "date", "text"]
IGNORE = "ignore"


@dataclass(frozen=True)
class ColumnSpec:
    """A column's type and settings, without its name. The million columns of a sparse matrix share one."""

    kind: Kind
    family: str
    reason: str
    chosen: bool = False
    """Whether the user set the family, which tuning then leaves alone."""
    date_format: str | None = None
    text: TextOptions | None = None

    def to_record(self) -> Record:
        return vars(self) | {"text": self.text and self.text.to_json()}

    @classmethod
    def from_record(cls, record: Record) -> Self:
        require(record["kind"] in get_args(Kind), "a column is of no known kind")
        family, reason = value_in(record, "family", str), value_in(record, "reason", str)
        date_format = None if record["date_format"] is None else value_in(record, "date_format", str)
        text = None if record["text"] is None else TextOptions.from_json(record["text"])
        return cls(record["kind"], family, reason, value_in(record, "chosen", bool), date_format, text)


class Schema:
    """Columns are known by position everywhere inside the library; only the schema has their names."""

    decimal: str | None = None
    """The training file's decimal mark, which settles "1,250". It is stored in the model's metadata."""

    def __init__(
        self, names: list[str] | None, specs: Sequence[ColumnSpec], spec_of: Ints | None = None
    ) -> None:
        """Without names the columns are x1, x2 and so on. Without `spec_of` each has its own spec."""
        self.given_names = names
        self.specs = list(dict.fromkeys(specs))
        places = {spec: place for place, spec in enumerate(self.specs)}
        numbers = np.array([places[spec] for spec in specs], np.int32)
        self.spec_of = numbers if spec_of is None else numbers[spec_of]

    def __len__(self) -> int:
        return len(self.spec_of)

    def __iter__(self) -> Iterator[tuple[str, ColumnSpec]]:
        return zip(self.names, (self.specs[number] for number in self.spec_of), strict=True)

    @cached_property
    def names(self) -> list[str]:
        return [self.name(column) for column in range(len(self))]

    def name(self, column: int) -> str:
        if self.given_names is not None:
            return self.given_names[column]
        return "text" if self.is_text else f"x{column + 1}"

    def spec(self, column: int) -> ColumnSpec:
        return self.specs[int(self.spec_of.item(column))]

    @property
    def is_text(self) -> bool:
        """Whether the model reads nothing but one text a row."""
        return len(self) == 1 and self.specs[0].kind == "text"

    @cached_property
    def has_dates(self) -> bool:
        return any(spec.kind == "date" for spec in self.specs)

    def columns_of(self, *families: str) -> Ints:
        return np.flatnonzero(np.array([spec.family in families for spec in self.specs])[self.spec_of])

    @cached_property
    def used(self) -> Ints:
        """The columns that are not ignored."""
        return self.columns_of(*{spec.family for spec in self.specs} - {IGNORE})

    @cached_property
    def positions(self) -> dict[str, int]:
        return {name: column for column, name in enumerate(self.names)}

    @cached_property
    def _folded_positions(self) -> dict[str, int]:
        return by_folded(self.names)

    def find(self, name: str) -> int | None:
        """The column of this name, or the only one that differs from it in case, spacing or form."""
        column = self.positions.get(name)
        return self._folded_positions.get(folded(name)) if column is None else column

    def position(self, name: str) -> int:
        column = self.find(name)
        if column is None:
            raise DataError(f"The model has no column {quoted(name)}. {suggestion(name, self.names)}")
        return column

    def chosen_families(self) -> str | dict[str, str] | None:
        """The `families` setting that gives this schema's choices again."""
        if not any(spec.chosen for spec in self.specs):
            return None
        if len(self) > 1 and len({(spec.chosen, spec.family) for spec in self.specs}) == 1:
            return self.specs[0].family
        return {name: spec.family for name, spec in self if spec.chosen}

    def with_specs(self, specs: dict[int, ColumnSpec]) -> "Schema":
        spec_of = self.spec_of.copy()
        spec_of[list(specs)] = len(self.specs) + np.arange(len(specs))
        used, places = np.unique(spec_of, return_inverse=True)
        every = [*self.specs, *specs.values()]
        return Schema(self.given_names, [every[number] for number in used], places)

    def with_decimal(self, decimal: str | None) -> "Schema":
        if decimal == self.decimal:
            return self
        schema = copy.copy(self)
        schema.decimal = decimal
        return schema

    def to_record(self) -> Record:
        specs = [spec.to_record() for spec in self.specs]
        return {"names": self.given_names, "roles": specs, "role_of": self.spec_of}

    @classmethod
    def from_record(cls, record: Record) -> Self:
        specs = [ColumnSpec.from_record(spec) for spec in value_in(record, "roles", list)]
        names = None if record["names"] is None else strings_in(record, "names")
        spec_of = array_in(
            record, "role_of", (None if names is None else len(names),), np.int32, 0, len(specs)
        )
        require(len(spec_of), "it has no columns")
        return cls(names, specs, spec_of)
