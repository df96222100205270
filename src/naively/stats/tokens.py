"""All that is counted of one text column: its documents by class, and a vocabulary for each view."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from naively.arrays import Ints
from naively.errors import ModelError, warn
from naively.kernels.bags import Bags, index_documents
from naively.kernels.batch_tokenise import runs_of
from naively.kernels.lexicon import Lexicon
from naively.kernels.threads import each
from naively.kernels.tokeniser import Document, View
from naively.stats.base import Classes, NotLearnedError, Statistic
from naively.stats.records import Record, require, value_in
from naively.stats.tally import Tally
from naively.stats.vocabulary import Vocabulary

_BLOCK_CHARACTERS = 1 << 26


@dataclass
class TokenCounts(Statistic):
    views: dict[str, View]
    vocabularies: dict[str, Vocabulary]
    documents: Tally
    """The weight of each class's cells that are not missing."""

    @classmethod
    def of(
        cls, documents: Sequence[Document], classes: Classes, views: Mapping[str, View], limit: int
    ) -> Self:
        """Count a batch, a block at a time so that memory does not follow its size."""
        blocks = (
            cls.of_indexed(
                documents[run],
                index_documents(documents[run], list(views.values())),
                classes.take(run),
                views,
                limit,
            )
            for run in runs_of(documents, len(views), _BLOCK_CHARACTERS)
        )
        counts = next(blocks)
        for block in blocks:
            counts.check_room(block)
            counts.add(block, np.arange(classes.count))
        return counts

    @classmethod
    def of_indexed(
        cls,
        documents: Sequence[Document],
        indexed: Sequence[tuple[Lexicon, Bags]],
        classes: Classes,
        views: Mapping[str, View],
        limit: int,
    ) -> Self:
        """From what `index_documents` made of the documents under these views."""

        def count(found: tuple[Lexicon, Bags]) -> Vocabulary:
            vocabulary = Vocabulary.of(*found, classes, limit)
            if len(vocabulary) > limit:
                vocabulary.prune(limit)
            return vocabulary

        present = np.flatnonzero([document is not None for document in documents])
        vocabularies = dict(zip(views, each(count, indexed), strict=True))
        counts = cls(dict(views), vocabularies, Tally.of_classes(classes.take(present)))
        if counts.pruned:
            counts._warn_of_pruning()
        return counts

    @property
    def pruned(self) -> bool:
        """Whether rare tokens were dropped, after which merging and forgetting are approximate."""
        return any(vocabulary.pruned for vocabulary in self.vocabularies.values())

    def check_room(self, other: Self) -> None:
        """The limit never refuses a batch, but passing it is announced before anything changes."""
        if self.views != other.views:
            raise ModelError(
                "The models' text was tokenised by the rules of different releases.\n"
                "Train each part like the first (model.empty_like(), or train --like MODEL), or merge with --plain."
            )
        pairs = ((ours, other.vocabularies[name]) for name, ours in self.vocabularies.items())
        if not self.pruned and not other.pruned and any(ours.overflows(theirs) for ours, theirs in pairs):
            self._warn_of_pruning()

    def _warn_of_pruning(self) -> None:
        limit = next(iter(self.vocabularies.values())).limit
        warn(
            f"The text has more than {limit:,} distinct tokens of one sort, so the rarest are dropped. "
            "Merging and forgetting are now approximate. To keep every token, raise vocabulary_limit."
        )

    def add(self, other: Self, classes: Ints) -> None:
        self.documents.add(other.documents, classes)
        for name, vocabulary in self.vocabularies.items():
            vocabulary.add(other.vocabularies[name], classes)

    def minus(self, other: Self, classes: Ints) -> Self:
        try:
            documents = self.documents.minus(other.documents, classes)
        except NotLearnedError:
            raise NotLearnedError("their class was learned from fewer documents, or other weights") from None
        left = {
            name: ours.minus(other.vocabularies[name], classes) for name, ours in self.vocabularies.items()
        }
        for name, vocabulary in left.items():
            cells, held = vocabulary.cells(), documents.exact
            most = held if self.views[name].once else np.where(held > 0, np.inf, 0)
            if not vocabulary.pruned and (cells.tally.exact > most[cells.classes]).any():
                raise NotLearnedError("they would leave words behind without the documents that held them")
        if self.pruned:
            warn("Rare tokens were dropped at the vocabulary limit, so forgetting is approximate.")
        return type(self)(self.views, left, documents)

    def with_classes(self, order: Ints) -> Self:
        vocabularies = {name: ours.with_classes(order) for name, ours in self.vocabularies.items()}
        return type(self)(self.views, vocabularies, self.documents.with_classes(order))

    def to_record(self) -> Record:
        vocabularies = {name: vocabulary.to_record() for name, vocabulary in self.vocabularies.items()}
        return {"documents": self.documents.to_record(), "vocabularies": vocabularies}

    @classmethod
    def from_record(cls, record: Record, classes: int, views: Mapping[str, View], limit: int) -> Self:
        stored = value_in(record, "vocabularies", dict)
        require(stored.keys() == views.keys(), "a text column has other counts than its settings call for")
        vocabularies = {name: Vocabulary.from_record(stored[name], classes, limit) for name in views}
        return cls(dict(views), vocabularies, Tally.from_record(record["documents"], (classes,)))
