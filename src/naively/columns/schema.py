"""What the model knows of each column: name, kind, family, the reason for it, and how to read it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, Self, TypeAlias, get_args

import numpy as np

from naively.arrays import Ints
from naively.columns.keys import by_folded, folded, suggestion
from naively.columns.tokens import TextOptions
from naively.errors import DataError, quoted
from naively.statistics.records import Record, array_in, require, strings_in, value_in

Kind: TypeAlias = Literal["number", "category", "flag", "date", "text"]
IGNORE = "ignore"


@dataclass(frozen=True)
class Role:
    """All about a column but its name. The million columns of a sparse matrix share one."""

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

    def __init__(self, names: list[str] | None, roles: Sequence[Role], role_of: Ints | None = None) -> None:
        """Without names the columns are x1, x2 and so on. Without `role_of` each has its own role."""
        self.given_names = names
        self.roles = list(dict.fromkeys(roles))
        places = {role: place for place, role in enumerate(self.roles)}
        numbers = np.array([places[role] for role in roles], np.int32)
        self._role_of = numbers if role_of is None else numbers[role_of]

    def __len__(self) -> int:
        return len(self._role_of)

    def __iter__(self) -> Iterator[tuple[str, Role]]:
        return zip(self.names, (self.roles[number] for number in self._role_of), strict=True)

    @cached_property
    def names(self) -> list[str]:
        return [self.name(column) for column in range(len(self))]

    def name(self, column: int) -> str:
        if self.given_names is not None:
            return self.given_names[column]
        return "text" if self.is_text else f"x{column + 1}"

    def role(self, column: int) -> Role:
        return self.roles[int(self._role_of.item(column))]

    @property
    def is_text(self) -> bool:
        """Whether the model reads nothing but one text a row."""
        return len(self) == 1 and self.roles[0].kind == "text"

    @cached_property
    def has_dates(self) -> bool:
        return any(role.kind == "date" for role in self.roles)

    def columns_of(self, *families: str) -> Ints:
        return np.flatnonzero(np.array([role.family in families for role in self.roles])[self._role_of])

    @cached_property
    def used(self) -> Ints:
        """The columns that are not ignored."""
        return self.columns_of(*{role.family for role in self.roles} - {IGNORE})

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
        if not any(role.chosen for role in self.roles):
            return None
        if len(self) > 1 and len({(role.chosen, role.family) for role in self.roles}) == 1:
            return self.roles[0].family
        return {name: role.family for name, role in self if role.chosen}

    def with_roles(self, roles: dict[int, Role]) -> "Schema":
        role_of = self._role_of.copy()
        role_of[list(roles)] = len(self.roles) + np.arange(len(roles))
        used, places = np.unique(role_of, return_inverse=True)
        every = [*self.roles, *roles.values()]
        return Schema(self.given_names, [every[number] for number in used], places)

    def to_record(self) -> Record:
        roles = [role.to_record() for role in self.roles]
        return {"names": self.given_names, "roles": roles, "role_of": self._role_of}

    @classmethod
    def from_record(cls, record: Record) -> Self:
        roles = [Role.from_record(role) for role in value_in(record, "roles", list)]
        names = None if record["names"] is None else strings_in(record, "names")
        role_of = array_in(
            record, "role_of", (None if names is None else len(names),), np.int32, 0, len(roles)
        )
        require(len(role_of), "it has no columns")
        return cls(names, roles, role_of)
