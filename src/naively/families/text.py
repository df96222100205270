"""Documents: each is a bag of tokens, under one of the textbook's event models."""

from abc import abstractmethod
from collections.abc import Iterable
from typing import Any, ClassVar

import numpy as np

from naively.arrays import Array, Floats, Ints
from naively.caching import cached_property
from naively.data.rows import Rows
from naively.data.schema import Schema
from naively.data.texts import documents_of
from naively.data.tokens import TextOptions
from naively.families.distributions import Discrete, Distribution
from naively.families.family import Accumulator, Family
from naively.families.text_events import EVENTS, Log, smoothed_log, vanishing_log
from naively.families.worksheet import Tallied, WorkedStep, Worksheet, lead
from naively.kernels.tokeniser import View
from naively.render.document import shortened
from naively.render.numbers import counted
from naively.stats.base import Classes
from naively.stats.records import Record
from naively.stats.tokens import TokenCounts
from naively.tables.table import Table
from naively.tables.text import TextTable
from naively.tables.text_evidence import evidence_of
from naively.tables.token_table import TokenTable

PLAIN_VIEW = "tokens"
WORDS_WORKED = 15
UNKNOWN_NAMED = 12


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


class BagOfWords(Discrete):
    """A unigram model of each class, with a Poisson length."""

    def __init__(self, counts: TokenCounts, alpha: float) -> None:
        vocabulary = counts.vocabularies[PLAIN_VIEW]
        self._cells, self._alpha = vocabulary.cells(), alpha
        self._tokens = np.array(vocabulary.lexicon.strings(np.arange(len(vocabulary))), object)
        self._totals = vocabulary.class_totals()
        self._lengths = self._totals / np.where(counts.documents.weight > 0, counts.documents.weight, 1)

    def mixture(self, posterior: Floats) -> dict[Any, float]:
        shares = self._shares(posterior)
        order = np.argsort(-shares, kind="stable")
        return dict(zip(self._tokens[order].tolist(), shares[order].tolist(), strict=True))

    def draw(self, classes: Ints, generator: np.random.Generator) -> list[Any]:
        lengths = generator.poisson(self._lengths[classes])
        owners = np.repeat(classes, lengths)
        drawn = np.empty(len(owners), object)
        for label in np.unique(owners):
            shares, places = self._shares(np.arange(len(self._totals)) == label), owners == label
            drawn[places] = generator.choice(self._tokens, int(places.sum()), p=shares)
        return [" ".join(words) or None for words in np.split(drawn, np.cumsum(lengths))[:-1]]

    def _shares(self, posterior: Array) -> Floats:
        totals, cells = self._totals + self._alpha * len(self._tokens), self._cells
        unit = posterior / np.where(totals > 0, totals, np.inf)
        shares = np.bincount(cells.tokens, cells.counts * unit[cells.classes], len(self._tokens))
        shares = shares + self._alpha * unit.sum() if unit.any() else np.bincount(cells.tokens, cells.counts)
        return np.asarray(shares / shares.sum())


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

    def distributions(
        self, statistic: TokenCounts, class_weight: Floats, alpha: float, places: Ints
    ) -> Iterable[Distribution | None]:
        return [BagOfWords(statistic, alpha) if len(statistic.vocabularies[PLAIN_VIEW]) else None]

    def step(self, statistic: TokenCounts, sheet: Worksheet, place: int, logs: Floats) -> WorkedStep:
        """The most telling words one by one, and all else as one factor."""
        table = next(t for t in sheet.tables if isinstance(t, TextTable) and t.column == self.column)
        evidence = evidence_of(table, documents_of(sheet.row, self.column)[0])
        events, vocabulary, alpha = self.options.event_model, statistic.vocabularies[PLAIN_VIEW], sheet.alpha
        totals, size = vocabulary.class_totals(), len(vocabulary)
        words = [Tallied(t.token, t.times, t.learned, t.contribution) for t in evidence.tokens]
        if events == "bernoulli":
            totals, size = statistic.documents.weight, 2
            with np.errstate(divide="ignore", invalid="ignore"):
                words = [w._replace(logs=np.log((w.counts + alpha) / (totals + 2 * alpha))) for w in words]
        order = np.argsort([-abs(lead(*word.logs[list(sheet.contest)])) for word in words], kind="stable")
        written = [words[i] for i in sorted(order[:WORDS_WORKED].tolist())]
        step, left = sheet.shares("word", written, totals, size, events), len(words) - len(written)
        lumped = [f"the {counted(left, 'word')} that tell least"] * (left > 0)
        lumped += ["the chances that each other known word is absent"] * (events == "bernoulli")
        if lumped:
            shown = sum((word.logs for word in written), np.zeros(len(logs)))
            rest = zip(sheet.factor(lead(logs, shown)), np.isfinite(shown[sheet.shown]), strict=True)
            step.factors.append([text if finite else "…" for text, finite in rest])
            step.blocks.append(f"One more factor is the product of {' and of '.join(lumped)}.")
        if unknown := evidence.unknown:
            more = f" and {len(unknown) - UNKNOWN_NAMED:,} more" * (len(unknown) > UNKNOWN_NAMED)
            step.blocks.append(
                f"Skipped, as never seen: {', '.join(map(shortened, unknown[:UNKNOWN_NAMED]))}{more}."
            )
        return step


class TextViews(TokenAccumulator):
    """What tuned mode counts of a text column, from its first row on: which documents have each token."""

    SORTS: ClassVar = {"words": "words", "pairs": "pairs", "characters": "characters", "opening": "words"}
    """The views, and what sort of token each has."""

    def __init__(self, schema: Schema, column: int) -> None:
        self.schema, self.key = schema, f"text views {column}"
        self.columns = np.array([column])

    @cached_property
    def views(self) -> dict[str, View]:
        options = self.options
        words = View(
            rich=True, stop_words=tuple(options.stop_words), once=True, visible_only=options.version > 1
        )
        pairs, characters = words._replace(low=2, high=2), words._replace(low=3, high=4, characters=True)
        return dict(zip(self.SORTS, (words, pairs, characters, words._replace(opening=True)), strict=True))
