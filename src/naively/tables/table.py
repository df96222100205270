"""`Table`, the interface of every shape of weighted log likelihoods."""

from abc import ABC, abstractmethod
from typing import TypeAlias

from naively.arrays import Flags, Floats
from naively.data.rows import Row, Rows

TermColumns: TypeAlias = tuple[int, ...]
"""The schema position of one column, or those of an interaction. Several tables may add to the same term."""


class Table(ABC):
    """A snapshot of log likelihoods, already weighted. It shares no memory with the statistics.

    A missing cell adds nothing, unless a `Lookup` gives its slot a value.
    """

    family: str

    @property
    @abstractmethod
    def terms(self) -> list[TermColumns]: ...

    @abstractmethod
    def add_scores(self, rows: Rows, out: Floats) -> None:
        """Add the sum of all terms to the C-ordered `out[row, class]`."""

    def add_one(self, row: Row, out: Floats) -> None:
        """`add_scores` for a single row; `out` has shape (1, classes)."""
        self.add_scores(row.rows(), out)

    @abstractmethod
    def contributions(self, rows: Rows) -> Floats:
        """Each term's share of the score, of shape (rows, terms, classes)."""

    @abstractmethod
    def has_evidence(self, rows: Rows) -> Flags:
        """Whether each row has a value that this table knows."""
