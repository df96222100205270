"""Tokens as stretches of one buffer of UTF-8, which is how every text kernel takes them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from naively.arrays import Array, Flags, Ints

PADDING = 32
"""Spare bytes after the last token, so that kernels can read and write 16 bytes at a time."""


class Spans(NamedTuple):
    """Token `i` is `data[starts[i]:ends[i]]`, and document `d` has tokens `rows[d]` to `rows[d + 1]`."""

    data: Array
    starts: Array
    ends: Array
    rows: Array

    @classmethod
    def of(cls, documents: Sequence[Sequence[str]]) -> "Spans":
        pieces = [encoded(token) for document in documents for token in document]
        edges = pointers(list(map(len, pieces))).astype(np.uint32)
        data = np.frombuffer(b"".join([*pieces, bytes(PADDING)]), np.uint8)
        return cls(data, edges[:-1], edges[1:], pointers(list(map(len, documents))))

    def pieces(self) -> list[bytes]:
        data = self.data.data
        bounds = zip(self.starts.tolist(), self.ends.tolist(), strict=True)
        return [data[start:end].tobytes() for start, end in bounds]

    def take(self, chosen: Ints) -> "Spans":
        """These tokens, as one document."""
        return Spans(self.data, self.starts[chosen], self.ends[chosen], np.array([0, len(chosen)]))

    def where(self, kept: Flags) -> "Spans":
        """The same documents with only these tokens."""
        places = np.flatnonzero(kept)
        return Spans(self.data, self.starts[places], self.ends[places], places.searchsorted(self.rows))


def encoded(text: str) -> bytes:
    return text.encode("utf-8", "surrogatepass")


def decoded(piece: bytes) -> str:
    try:
        return piece.decode("utf-8", "surrogatepass")
    except UnicodeDecodeError:
        return piece.decode("utf-8", "replace")


def pointers(lengths: Array | Sequence[int]) -> Array:
    """Where each of a row of stretches begins, and where the last one ends."""
    edges = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, dtype=np.int64, out=edges[1:])
    return edges


def ranges(starts: Array, lengths: Array) -> Array:
    """`range(start, start + length)` for each stretch, end to end."""
    edges = pointers(lengths)
    items: Array = np.repeat(starts - edges[:-1], lengths) + np.arange(edges[-1])
    return items


def sorted_pairs(major: Array, minor: Array) -> tuple[Array, Array]:
    """Pairs of 32-bit numbers in order, the second never negative. NumPy sorts far faster than it ranks."""
    pairs = major.astype(np.int64) << 32 | minor
    pairs.sort()
    return pairs >> 32, pairs & 0xFFFFFFFF


def owners(edges: Array) -> Array:
    """For each item, the stretch that it lies in."""
    return np.repeat(np.arange(len(edges) - 1), np.diff(edges))
