"""Documents: each is a bag of tokens, under one of the textbook's event models."""

from abc import abstractmethod
from functools import cached_property
from typing import ClassVar

import numpy as np

from naively.arrays import Floats
from naively.data.rows import Rows
from naively.data.schema import Schema
from naively.data.texts import documents_of
from naively.data.tokens import TextOptions
from naively.families.family import Accumulator, Family
from naively.families.text_events import EVENTS, Log, smoothed_log, vanishing_log
from naively.kernels.tokeniser import View
from naively.stats.base import Classes
from naively.stats.records import Record
from naively.stats.tokens import TokenCounts
from naively.tables.table import Table
from naively.tables.text import TextTable
from naively.tables.token_table import TokenTable

PLAIN_VIEW = "tokens"


class TokenAccumulator(Accumulator[TokenCounts]):
    """Counts one text column under some views."""

    schema: Schema

    @property
    @abstractmethod
    def views(self) -> dict[str, View]: ...

    @property
    def column(self) -> int:
        return int(self.columns[0])

    @property
    def options(self) -> TextOptions:
        return TextOptions.of(self.schema.spec(self.column).text)

    def count(self, rows: Rows, classes: Classes) -> TokenCounts:
        return TokenCounts.of(
            documents_of(rows, self.column), classes, self.views, self.options.vocabulary_limit
        )

    def restore(self, record: Record, n_classes: int) -> TokenCounts:
        return TokenCounts.from_record(record, n_classes, self.views, self.options.vocabulary_limit)


class Text(TokenAccumulator, Family[TokenCounts]):
    name = "text"
    kinds = ("text",)
    grouped = False

    @cached_property
    def views(self) -> dict[str, View]:
        options = self.options
        once = options.event_model == "bernoulli"
        return {PLAIN_VIEW: View(*options.ngram_range, stop_words=tuple(options.stop_words), once=once)}

    def tables(self, statistic: TokenCounts, class_weight: Floats, alpha: float) -> list[Table]:
        vocabulary, documents = (
            statistic.vocabularies[PLAIN_VIEW].snapshot(),
            statistic.documents.weight.copy(),
        )

        def table(log: Log, infinite: TextTable | None = None) -> TextTable:
            weigh, constant = EVENTS[self.options.event_model](vocabulary, documents, log)
            reading = TokenTable(PLAIN_VIEW, self.views[PLAIN_VIEW], vocabulary, weigh)
            return TextTable(self.column, [reading], constant, infinite)

        return (
            [table(smoothed_log(alpha), None if alpha else table(vanishing_log))] if len(vocabulary) else []
        )

    def missing(self, statistic: TokenCounts, class_weight: Floats) -> Floats:
        return np.asarray(class_weight - statistic.documents.weight)[:, None]


class TextViews(TokenAccumulator):
    """What tuned mode counts of a text column, from its first row on: which documents have each token."""

    SORTS: ClassVar = {"words": "words", "pairs": "pairs", "characters": "characters", "opening": "words"}
    """The views, and what sort of token each has."""

    def __init__(self, schema: Schema, column: int) -> None:
        self.schema, self.key = schema, f"text views {column}"
        self.columns = np.array([column])

    @cached_property
    def views(self) -> dict[str, View]:
        words = View(rich=True, stop_words=tuple(self.options.stop_words), once=True)
        pairs, characters = words._replace(low=2, high=2), words._replace(low=3, high=4, characters=True)
        return dict(zip(self.SORTS, (words, pairs, characters, words._replace(opening=True)), strict=True))
