"""Sparse counts by token and class."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from naively.arrays import Array, Flags, Floats, Ints
from naively.caching import cached_property
from naively.kernels.constants import CLASS_BITS, CLASS_MASK
from naively.kernels.spans import ranges
from naively.stats.tally import Tally


@dataclass(frozen=True)
class TokenCells:
    """The cells that are not empty, sorted by key. They never change."""

    keys: Array
    tally: Tally

    def __len__(self) -> int:
        return len(self.keys)

    @property
    def tokens(self) -> Array:
        return self.keys >> CLASS_BITS

    @property
    def classes(self) -> Array:
        return self.keys & CLASS_MASK

    @property
    def counts(self) -> Floats:
        return self.tally.weight

    @cached_property
    def class_totals(self) -> Floats:
        """Up to the last class that has a cell."""
        return np.bincount(self.classes, self.counts).astype(np.float64)

    def take(self, chosen: Ints | Flags) -> "TokenCells":
        return TokenCells(self.keys[chosen], self.tally.apply(lambda values: values[chosen]))

    def renamed(self, tokens: Ints | None = None, classes: Ints | None = None) -> "TokenCells":
        """With token t as `tokens[t]` and class c as `classes[c]`, and without those named -1."""
        if _is_identity(tokens) and _is_identity(classes):
            return self
        new_tokens = self.tokens if tokens is None else tokens.astype(np.int64)[self.tokens]
        keys = new_tokens << CLASS_BITS | (self.classes if classes is None else classes[self.classes])
        order = np.argsort(keys, kind="stable")[np.count_nonzero(keys < 0) :]
        return TokenCells(keys, self.tally).take(order)

    def of_tokens(self, tokens: Ints) -> "TokenCells":
        """The cells of these tokens, each named by its place in the list."""
        starts = np.searchsorted(self.keys, tokens.astype(np.int64) << CLASS_BITS)
        lengths = np.searchsorted(self.keys, tokens.astype(np.int64) + 1 << CLASS_BITS) - starts
        found = self.take(ranges(starts, lengths))
        return TokenCells(
            np.repeat(np.arange(len(tokens)), lengths) << CLASS_BITS | found.classes, found.tally
        )

    @classmethod
    def united(cls, parts: Sequence["TokenCells"]) -> "TokenCells":
        filled = [part for part in parts if len(part)]
        if len(filled) < 2:
            return (filled or parts)[0]
        keys = np.concatenate([part.keys for part in filled])
        order = np.argsort(keys, kind="stable")
        keys = keys[order]
        firsts = np.flatnonzero(np.diff(keys, prepend=-1))
        tally = Tally(np.concatenate([part.counts for part in filled]))
        if any(part.tally.units is not None for part in filled):
            tally.units = np.concatenate([part.tally.exact for part in filled])
        return cls(keys[firsts], tally.apply(lambda values: np.add.reduceat(values[order], firsts)))


def _is_identity(names: Ints | None) -> bool:
    return names is None or np.array_equal(names, np.arange(len(names)))
