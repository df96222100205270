"""What a family is, and how the families in this folder are found."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, ClassVar, Generic, NamedTuple, TypeVar

import numpy as np

from naively.arrays import Flags, Floats, Ints
from naively.data.rows import Rows
from naively.data.schema import Kind, Schema
from naively.discovery import import_folder
from naively.errors import ModelError, quoted
from naively.families.distributions import Distribution, distribution_in
from naively.families.worksheet import WorkedStep, Worksheet
from naively.render.numbers import figure
from naively.stats.base import Classes, Statistic
from naively.stats.records import Record
from naively.tables.table import Table

Counted = TypeVar("Counted", bound=Statistic)

_FAMILIES: dict[str, type["Family[Any]"]] = {}


class Description(NamedTuple):
    """`figures[i, class, column]` is the figure called `names[i]`."""

    caption: str
    names: list[str]
    figures: Floats


class Accumulator(ABC, Generic[Counted]):
    """Counts something about some columns. The model keeps the statistic under `key`."""

    key: str
    columns: Ints

    @abstractmethod
    def count(self, rows: Rows, classes: Classes) -> Counted:
        """The statistic of one batch, or an error that names a cell which cannot be counted."""

    @abstractmethod
    def restore(self, record: Record, n_classes: int) -> Counted:
        """Read the statistic's record back, trusting nothing in it."""


class Family(Accumulator[Counted]):
    """One model of a column: its statistic, tables, distribution and worked step.

    A subclass with a `name` is a family. In the methods below, `class_weight` is the weight of each
    class's rows, and is positive; a `place` is a position in `columns`.
    """

    name: ClassVar[str]
    kinds: ClassVar[tuple[Kind, ...]]
    """The kinds of column that it can read. Any other column is read as the first of them."""
    grouped: ClassVar[bool] = True
    """Whether one instance takes all the family's columns as a block, or each has its own."""

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if "name" in vars(cls):
            _FAMILIES[cls.name] = cls

    def __init__(self, schema: Schema, columns: Ints) -> None:
        self.schema, self.columns = schema, columns
        self.key = self.name if self.grouped else f"{self.name} {columns[0]}"

    @abstractmethod
    def tables(self, statistic: Counted, class_weight: Floats, alpha: float) -> list[Table]:
        """The textbook's log likelihoods, with additive smoothing `alpha`. Tuned terms smooth for themselves."""

    @abstractmethod
    def missing(self, statistic: Counted, class_weight: Floats) -> Floats:
        """The weight of the missing cells, of shape (classes, columns)."""

    def constant(self, statistic: Counted, class_weight: Floats) -> Flags:
        """Which columns have at most one value, and so no table."""
        return np.zeros(len(self.columns), bool)

    def describe(self, statistic: Counted, class_weight: Floats, alpha: float) -> Description:
        """The figures that `show` prints for the columns that are not constant."""
        return Description("", [], np.zeros((0, len(class_weight), len(self.columns))))

    def is_whole(self, statistic: Counted, place: int) -> bool:
        """Whether a column has held only whole numbers or days, as far as the statistic can tell."""
        return False

    def distributions(
        self, statistic: Counted, class_weight: Floats, alpha: float, places: Ints
    ) -> Iterable[Distribution | None]:
        """For each place, what `query`, `sample` and `fill_missing` use; None if nothing is known of it.

        By default it is the standard distribution whose log density the column's table holds.
        """
        tables = self.tables(statistic, class_weight, alpha)
        homes = {term[0]: (table, place) for table in tables for place, term in enumerate(table.terms)}
        return (
            self._read_off(*homes[column]) if column in homes else None for column in self.columns[places]
        )

    def _read_off(self, table: Table, place: int) -> Distribution:
        if (found := distribution_in(table, place)) is None:
            raise ModelError(
                f"The family {quoted(self.name)} of column {quoted(self.schema.name(table.terms[place][0]))} has "
                "no distribution to ask about or draw from.\nGive the family a `distributions` method."
            )
        return found

    def step(self, statistic: Counted, sheet: Worksheet, place: int, logs: Floats) -> WorkedStep:
        """How a column's log likelihoods `logs` come about. By default, beside the figures of `describe`."""
        _, names, figures = self.describe(statistic, sheet.class_weight, sheet.alpha)
        texts = {
            name: [figure(x, 4) for x in row[sheet.shown, place]]
            for name, row in zip(names, figures, strict=True)
        }
        return sheet.by_class(int(self.columns[place]), logs, "likelihood", texts)

    def steps(
        self, statistic: Counted, sheet: Worksheet, logs: Mapping[int, Floats]
    ) -> dict[int, WorkedStep]:
        """By place, a step for each of `logs`. Columns that mean something only together override this."""
        return {place: self.step(statistic, sheet, place, own) for place, own in logs.items()}

    def check(self, statistic: Counted, class_weight: Floats) -> None:
        """Raise `NotLearnedError` if no rows could have left this statistic. Called after forgetting."""


def known_families() -> dict[str, type[Family[Any]]]:
    import_folder("naively.families")
    return _FAMILIES


def families_of(schema: Schema) -> list[Family[Any]]:
    """The families that between them count every column of a schema."""
    found: list[Family[Any]] = []
    for name in sorted({spec.family for spec in schema.specs}):
        family, columns = known_families()[name], schema.columns_of(name)
        found += [family(schema, part) for part in ([columns] if family.grouped else columns[:, None])]
    return found


def locate(families: Iterable[Family[Any]], columns: Ints) -> Iterator[tuple[Family[Any], Ints]]:
    """The families that count some columns, each with the places of those columns among its own."""
    wanted = set(columns.tolist())
    for family in families:
        if family.grouped:
            if len(places := np.flatnonzero(np.isin(family.columns, columns))):
                yield family, places
        elif family.columns[0] in wanted:
            yield family, np.zeros(1, np.intp)
