"""The table of a text column: a weight for each token and class, under one view or several."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

import numpy as np

from naively.arrays import Array, Flags, Floats
from naively.caching import cached_property
from naively.data.rows import Row, Rows
from naively.data.texts import documents_of
from naively.kernels.batch_tokenise import cut, runs_of
from naively.kernels.dispatch import compiled_pays
from naively.kernels.spans import PADDING, pointers
from naively.kernels.threads import each
from naively.kernels.tokeniser import Document, View, short_line
from naively.tables.table import Table, TermColumns
from naively.tables.token_table import TokenTable, Vectorised

_Leads = TypeVar("_Leads", float, Floats)

_PADDING = bytes(PADDING)
_SECONDS_A_TEXT = 3e-4
REPETITIVE = 3
"""A document is repetitive if it uses its words this many times each, on average."""


class Tempering(NamedTuple):
    """Evidence is worth less the more there is of it, since a document's tokens repeat one another.

    A document's scores are all multiplied by one factor, which falls as its best class's lead over
    the average class grows past the `typical` one. With `power` below 1, more is still worth more.
    """

    typical: float
    power: float

    def of_leads(self, leads: _Leads) -> _Leads:
        factors: _Leads = (1.2 / (leads / self.typical + 0.2)) ** self.power
        return factors

    def of_scores(self, scores: Floats) -> Floats:
        leads: Floats = np.maximum.reduce(scores, 1) - np.add.reduce(scores, 1) / scores.shape[1]
        return self.of_leads(leads)


@dataclass(frozen=True)
class TextTable(Table):
    """A document scores `constant` plus its tokens' weights under each reading; a missing one scores 0.

    The first reading is of words. `tables/text_evidence.py` takes a score apart again.
    """

    column: int
    readings: Sequence[TokenTable]
    constant: Floats | None = None
    """For the Bernoulli model, each class's log chance of a document with none of the tokens."""
    infinite: "TextTable | None" = None
    """Without smoothing, a table whose score is negative where this one's is -inf, and positive for inf."""
    tempering: Tempering | None = None
    family = "text"

    @property
    def terms(self) -> list[TermColumns]:
        return [(self.column,)]

    @property
    def classes(self) -> int:
        return self.readings[0].vocabulary.classes

    @cached_property
    def _views(self) -> list[View]:
        return [reading.view for reading in self.readings]

    @cached_property
    def _line_adders(self) -> list[Callable[[Array, Floats], int]]:
        """Filled once every reading has one."""
        return []

    def find(self, documents: Sequence[Document]) -> list[Vectorised]:
        """The documents in the terms of each reading, with the tempering in their scales."""
        readings = list(self._untempered(documents))
        if self.tempering is None:
            return readings
        factors = self.tempering.of_scores(_summed(readings, np.zeros((len(documents), self.classes))))
        return [found._replace(scales=found.scales * factors) for found in readings]

    def _untempered(self, documents: Sequence[Document]) -> Iterator[Vectorised]:
        by_view = cut(documents, self._views)
        words = next(by_view)
        found, repetitive = self.readings[0].find(words), None
        # Telling unknown tokens apart costs time, and matters only where their repeats would water
        # down the known ones.
        if self._views[0].rich and len(words.starts) > len(found.bags.tokens):
            flags = words.rows[1:] - words.rows[:-1] >= REPETITIVE * np.maximum(found.bags.lengths, 1)
            if flags.any():
                found, repetitive = self.readings[0].find(words, flags), flags
        yield found
        for reading, tokens in zip(self.readings[1:], by_view, strict=True):
            yield reading.find(tokens, repetitive)

    def add_documents(self, documents: Sequence[Document], out: Floats) -> None:
        runs = runs_of(documents, len(self.readings))
        if len(runs) > 1:
            each(TokenTable.prepare, self.readings)
        each(lambda run: self._add_run(documents[run], out[run]), runs)

    def _add_run(self, documents: Sequence[Document], out: Floats) -> None:
        if self.tempering is None:
            _summed(self._untempered(documents), out)
        else:
            scores = _summed(self._untempered(documents), np.zeros(out.shape))
            out += scores * self.tempering.of_scores(scores)[:, None]
        if self.constant is not None:
            out[[document is not None for document in documents]] += self.constant
        if self.infinite is not None:
            orders = np.zeros_like(out)
            self.infinite._add_run(documents, orders)
            out[orders < 0] = -np.inf
            out[(orders > 0) & (out > -np.inf)] = np.inf

    def add_scores(self, rows: Rows, out: Floats) -> None:
        self.add_documents(documents_of(rows, self.column), out)

    def add_one(self, row: Row, out: Floats) -> None:
        value = row.values[self.column]
        if type(value) is not str:
            self.add_scores(row.rows(), out)
        elif not self._add_short(value, out) and value and not value.isspace():
            self._add_run([value], out)

    def _add_short(self, text: str, out: Floats) -> bool:
        """Score one short text with one compiled call a view, or return False where that cannot be done."""
        adders = self._line_adders
        if not adders and self._views[0].rich and compiled_pays("one text", _SECONDS_A_TEXT):
            found = [reading.line_adder() for reading in self.readings if not reading.view.opening]
            adders[:] = [adder for adder in found if adder] if all(found) else []
        if not adders or (short := short_line(text, self._views[0])) is None:
            return False
        line, scores = np.frombuffer(short[0].encode() + _PADDING, np.uint8), np.zeros(out.shape[1])
        if short[1] >= REPETITIVE * adders[0](line, scores):
            return False
        for add in adders[1:]:
            add(line, scores)
        if self.tempering is not None:
            values = scores.tolist()
            scores *= self.tempering.of_leads(max(values) - sum(values) / len(values))
        out += scores
        return True

    def contributions(self, rows: Rows) -> Floats:
        out = np.zeros((len(rows), self.classes))
        self.add_scores(rows, out)
        return out[:, None]

    def has_evidence(self, rows: Rows) -> Flags:
        documents = documents_of(rows, self.column)
        runs = runs_of(documents, len(self.readings))
        return np.concatenate(each(lambda run: self._knows(documents[run]), runs))

    def _knows(self, documents: Sequence[Document]) -> Flags:
        known = np.zeros(len(documents), np.bool_)
        for reading, tokens in zip(self.readings, cut(documents, self._views), strict=True):
            known |= np.diff(pointers(reading.lexicon.find(tokens) >= 0)[tokens.rows]) > 0
            if known.all():
                break
        return known


def _summed(readings: Iterable[Vectorised], scores: Floats) -> Floats:
    for found in readings:
        found.weights.add_to(scores, found.bags, found.scales)
    return scores
