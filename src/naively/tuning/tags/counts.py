"""Count rows once for all their tags, and get any one tag's two classes back by subtraction."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from naively.arrays import Ints
from naively.data.rows import Rows
from naively.data.tags import EVERY_ROW, NO_YES, Tagged
from naively.data.texts import documents_of
from naively.families.family import Accumulator
from naively.families.text import TextViews, TokenAccumulator
from naively.kernels.bags import Bags, index_documents
from naively.kernels.constants import CLASS_BITS
from naively.kernels.lexicon import Lexicon
from naively.kernels.tokeniser import Document
from naively.stats.base import Classes, NotLearnedError, Statistic
from naively.stats.categories import TooManyValuesError
from naively.stats.cells import TokenCells
from naively.stats.counts import Counts, StatisticError
from naively.stats.records import Record
from naively.stats.tally import Tally
from naively.stats.tokens import TokenCounts
from naively.stats.vocabulary import Vocabulary

_BOTH = np.arange(2)


@dataclass
class OwnCounts(Statistic):
    """The two classes of one tag, whatever classes the model has."""

    inner: Statistic

    def add(self, other: Self, classes: Ints) -> None:
        self.inner.add(other.inner, _BOTH)

    def minus(self, other: Self, classes: Ints) -> Self:
        return type(self)(self.inner.minus(other.inner, _BOTH))

    def with_classes(self, order: Ints) -> Self:
        return type(self)(self.inner.with_classes(_BOTH))

    def to_record(self) -> Record:
        return self.inner.to_record()


class OwnAccumulator(Accumulator[OwnCounts]):
    """What one tag's own tuning counts, such as the cells of its bins and pairs."""

    def __init__(self, tag: str, inner: Accumulator[Any]) -> None:
        self.tag, self.inner = tag, inner
        self.key, self.columns = f"{inner.key} of {tag}", inner.columns

    def count(self, rows: Rows, classes: Classes) -> OwnCounts:
        return OwnCounts(self.inner.count(rows, classes))

    def restore(self, record: Record, n_classes: int) -> OwnCounts:
        return OwnCounts(self.inner.restore(record, 2))


class WithoutCharacters(TextViews):
    """Takes the place of a column's `TextViews` where there are too many tags to read character n-grams."""

    def index(self, documents: Sequence[Document]) -> list[tuple[Lexicon, Bags]]:
        found = iter(
            index_documents(documents, [view for view in self.views.values() if not view.characters])
        )
        nothing = Bags(np.zeros(len(documents) + 1, np.int64), np.zeros(0, np.int32))
        return [(Lexicon(), nothing) if view.characters else next(found) for view in self.views.values()]


def count_tagged(
    accumulators: Sequence[Accumulator[Any]], rows: Rows, tagged: Tagged
) -> dict[str, Statistic]:
    """A cell is parsed once, and then added to each class that holds its row."""
    (owners, classes), found = tagged.memberships, dict[str, Statistic]()
    repeated = rows.repeat(owners)
    for each in {each.key: each for each in accumulators}.values():
        if isinstance(each, OwnAccumulator):
            found[each.key] = each.count(rows, tagged.two_classes(each.tag))
        elif isinstance(each, TokenAccumulator):
            documents = documents_of(rows, each.column)
            indexed = (
                each.index(documents)
                if isinstance(each, WithoutCharacters)
                else index_documents(documents, [*each.views.values()])
            )
            found[each.key] = count_tokens(each, documents, indexed, tagged)
        else:
            try:
                found[each.key] = each.count(repeated, classes)
            except TooManyValuesError as error:
                raise StatisticError(each.key, error) from None
    return found


def count_tokens(
    counter: TokenAccumulator,
    documents: Sequence[Document],
    indexed: Sequence[tuple[Lexicon, Bags]],
    tagged: Tagged,
) -> TokenCounts:
    """From what `index_documents` made of the documents under the counter's views."""
    owners, classes = tagged.memberships
    repeated = [(lexicon, bags.take(owners)) for lexicon, bags in indexed]
    each = [documents[row] for row in owners.tolist()]
    return TokenCounts.of_indexed(each, repeated, classes, counter.views, counter.options.vocabulary_limit)


def counts_of_tag(counts: Counts, tag: int, accumulators: Iterable[Accumulator[Any]]) -> Counts:
    """These accumulators' statistics for the classes "no" and "yes" of the tag at this position."""
    every, statistics = counts.keys.index(EVERY_ROW), {}
    for each in accumulators:
        statistic = counts.statistics[each.key]
        if isinstance(each, OwnAccumulator) and isinstance(statistic, OwnCounts):
            statistics[each.inner.key] = statistic.inner.with_classes(_BOTH)
            continue
        try:
            statistics[each.key] = _two_classes(statistic, every, tag)
        except NotLearnedError as error:
            raise StatisticError(each.key, error) from None
    return Counts([*NO_YES], [*NO_YES], _two_classes(counts.tally, every, tag), statistics)


def _two_classes(statistic: Any, every: int, tag: int) -> Any:
    if isinstance(statistic, TokenCounts):
        views = {name: _two_vocabularies(words, every, tag) for name, words in statistic.vocabularies.items()}
        return TokenCounts(statistic.views, views, _two_classes(statistic.documents, every, tag))
    both = statistic.with_classes(np.array([every, tag]))
    return both.minus(both.with_classes(np.array([1, -1])), _BOTH)


def _two_vocabularies(vocabulary: Vocabulary, every: int, tag: int) -> Vocabulary:
    """Every token stays, since it is in the one class or the other."""
    cells = vocabulary.cells()
    picked = [cells.take(np.flatnonzero(cells.classes == place)) for place in (every, tag)]
    weight, units = np.zeros((2, len(vocabulary), 2))
    for place, part in enumerate(picked):
        weight[part.tokens, place], units[part.tokens, place] = part.counts, part.tally.exact
    weight[:, 0] -= weight[:, 1]
    units[:, 0] -= units[:, 1]
    tokens, classes = np.nonzero((units > 0) & (weight > 0))
    pair = TokenCells(tokens.astype(np.int64) << CLASS_BITS | classes, Tally(weight[tokens, classes]))
    return replace(vocabulary.snapshot(), layers=(pair,), classes=2)


def check_nested(counts: Counts, families: Sequence[Accumulator[Any]]) -> None:
    """A tag cannot hold more than all rows do. It would if rows were forgotten without one of their tags."""
    every, detail = counts.keys.index(EVERY_ROW), "they lack a tag that they were learned with"
    if counts.tally.exact.max() > counts.tally.exact[every]:
        raise NotLearnedError(detail)
    texts = [family for family in families if isinstance(family, TokenAccumulator)]
    for family in texts:
        for vocabulary in counts.get(family.key, TokenCounts).vocabularies.values():
            cells = vocabulary.cells()
            overall = np.bincount(cells.tokens, cells.tally.exact * (cells.classes == every))
            if not vocabulary.pruned and (cells.tally.exact > overall[cells.tokens]).any():
                raise NotLearnedError(detail)
    others = [family for family in families if family not in texts]
    for tag in np.flatnonzero(counts.weight > 0).tolist() if others else ():
        try:
            counts_of_tag(counts, tag, others)
        except (StatisticError, NotLearnedError):
            raise NotLearnedError(detail) from None
