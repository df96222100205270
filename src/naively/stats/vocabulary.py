"""The tokens of one view of a text column, and how often each class has each."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from naively.arrays import Flags, Floats, Ints
from naively.errors import quoted
from naively.kernels.bags import Bags, count_cells
from naively.kernels.constants import CLASS_BITS
from naively.kernels.lexicon import Lexicon
from naively.stats.base import Classes, NotLearnedError, Statistic
from naively.stats.cells import TokenCells
from naively.stats.records import Record, array_in, require, value_in
from naively.stats.tally import ROUNDING, Tally


@dataclass
class Vocabulary(Statistic):
    """Every token has a cell. The counts are the sum of `layers`, each at most half the one before.

    A small batch becomes a small layer, so adding it does not touch the large ones.
    """

    lexicon: Lexicon
    layers: tuple[TokenCells, ...]
    classes: int
    limit: int
    pruned: bool = False
    """Whether tokens were ever dropped for the limit, so that the counts are approximate."""

    @classmethod
    def of(cls, lexicon: Lexicon, bags: Bags, classes: Classes, limit: int) -> Self:
        documents = bags, len(lexicon), classes.codes, classes.count
        keys, counts = count_cells(*documents, classes.weights)
        tally = Tally(counts, None if classes.units is None else count_cells(*documents, classes.units)[1])
        return cls(lexicon, (TokenCells(keys, tally),), classes.count, limit)

    def __len__(self) -> int:
        return len(self.lexicon)

    def cells(self) -> TokenCells:
        layers = self.layers = (TokenCells.united(self.layers),)
        return layers[0]

    def cells_of(self, tokens: Ints) -> TokenCells:
        """The cells of these tokens, each named by its place in the list."""
        return TokenCells.united([layer.of_tokens(tokens) for layer in self.layers])

    def counts_of(self, tokens: Sequence[str]) -> Floats:
        """Tokens by classes; zeros for a token that is not known."""
        cells = self.cells_of(self.lexicon.positions(tokens))
        counts = np.zeros((len(tokens), self.classes))
        counts[cells.tokens, cells.classes] = cells.counts
        return counts

    def class_totals(self) -> Floats:
        totals = np.zeros(self.classes)
        for layer in self.layers:
            totals[: len(layer.class_totals)] += layer.class_totals
        return totals

    def snapshot(self) -> Self:
        """A copy, made in constant time."""
        return type(self)(self.lexicon.snapshot(), self.layers, self.classes, self.limit, self.pruned)

    def overflows(self, other: Self) -> bool:
        """Whether adding `other` would drop tokens."""
        if len(self) + len(other) <= self.limit:
            return False
        return len(self) + int(np.count_nonzero(self.lexicon.find(other.lexicon.spans()) < 0)) > self.limit

    def add(self, other: Self, classes: Ints) -> None:
        layers = [*self.layers, other.cells().renamed(self.lexicon.intern(other.lexicon.spans()), classes)]
        while len(layers) > 1 and 2 * len(layers[-1]) >= len(layers[-2]):
            layers[-2:] = [TokenCells.united(layers[-2:])]
        self.layers, self.pruned = tuple(layers), self.pruned or other.pruned
        if len(self) > self.limit:
            # Leaving room spares the next small batches a pass over the whole vocabulary.
            self.prune(self.limit - (self.limit // 10 if 10 * len(other) < self.limit else 0))

    def prune(self, size: int) -> None:
        """Keep the `size` most frequent tokens; of equals, those met first."""
        cells = self.cells()
        totals = np.bincount(cells.tokens, cells.counts, len(self))
        kept = np.zeros(len(self), np.bool_)
        kept[np.argsort(-totals, kind="stable")[:size]] = True
        self._keep(kept)
        self.pruned = True

    def _keep(self, kept: Flags) -> None:
        if not kept.all():
            self.layers = (self.cells().renamed(np.where(kept, np.cumsum(kept) - 1, -1)),)
            self.lexicon = self.lexicon.take(np.flatnonzero(kept))

    def _with_cells(self, cells: TokenCells, classes: int) -> Self:
        result = type(self)(self.lexicon.snapshot(), (cells,), classes, self.limit, self.pruned)
        if len(cells) < len(self.cells()):
            result._keep(np.bincount(cells.tokens, minlength=len(self)) > 0)
        return result

    def minus(self, other: Self, classes: Ints) -> Self:
        ours, theirs = self.cells(), other.cells()
        tokens = self.lexicon.find(other.lexicon.spans()).astype(np.int64)
        keys = tokens[theirs.tokens] << CLASS_BITS | classes[theirs.classes]
        places = np.searchsorted(ours.keys, keys)
        held = places < len(ours)
        held[held] = ours.keys[places[held]] == keys[held]
        if self.pruned:
            tally = _at_least_empty(ours.tally, theirs.take(held).tally, places[held])
        else:
            held[held] = ours.tally.exact[places[held]] >= theirs.tally.exact[held]
            if not held.all():
                token = quoted(other.lexicon.strings(theirs.tokens[~held][:1])[0].strip())
                raise NotLearnedError(f"they hold {token} more often than their class was learned with it")
            tally = ours.tally.minus(theirs.tally, places)
        return self._with_cells(TokenCells(ours.keys, tally).take(tally.exact > 0), self.classes)

    def with_classes(self, order: Ints) -> Self:
        names = np.full(self.classes, -1)
        names[order[order >= 0]] = np.flatnonzero(order >= 0)
        return self._with_cells(self.cells().renamed(classes=names), len(order))

    def to_record(self) -> Record:
        cells = self.cells()
        return {
            **lexicon_record(self.lexicon),
            "cells_per_token": np.bincount(cells.tokens, minlength=len(self)).astype(np.int32),
            "classes": cells.classes.astype(np.int32),
            "pruned": self.pruned,
            **cells.tally.to_record(),
        }

    @classmethod
    def from_record(cls, record: Record, classes: int, limit: int) -> Self:
        lexicon = lexicon_in(record)
        spread = array_in(record, "cells_per_token", (len(lexicon),), np.int32, least=1)
        codes = array_in(record, "classes", (int(spread.sum(dtype=np.int64)),), np.int32, 0, classes)
        keys = np.repeat(np.arange(len(lexicon)) << CLASS_BITS, spread) | codes
        require((keys[1:] > keys[:-1]).all(), "a token's classes are out of order")
        tally = Tally.from_record(record, (len(keys),))
        require(tally.weight.all(), "a token has an empty count")
        return cls(lexicon, (TokenCells(keys, tally),), classes, limit, value_in(record, "pruned", bool))


def lexicon_record(lexicon: Lexicon) -> Record:
    return dict(zip(("bytes", "lengths"), lexicon.to_arrays(), strict=True))


def lexicon_in(record: Record) -> Lexicon:
    lengths = array_in(record, "lengths", (None,), np.uint32, least=1)
    size = int(lengths.sum(dtype=np.uint64))
    require(size < 2**32 - 64, "the tokens are too long")
    return Lexicon(array_in(record, "bytes", (size,), np.uint8), lengths)


def _at_least_empty(ours: Tally, theirs: Tally, places: Ints) -> Tally:
    """Subtract as far as possible: a token that was dropped and came back has lost part of its count."""
    weight, units = ours.weight.copy(), ours.exact.copy()
    weight[places] -= theirs.weight
    units[places] -= theirs.exact
    empty = (units <= 0) | (weight <= ROUNDING * ours.weight)
    weight[empty] = units[empty] = 0
    return Tally(weight, None if np.array_equal(weight, units) else units)
