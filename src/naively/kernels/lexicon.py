"""An exact map from byte strings to their order of arrival, held in four arrays.

`data` and `edges` hold the strings. `keys` holds 16 bytes for each: the string itself with its
length if it has at most 15 bytes, otherwise a digest, which is only trusted once the bytes agree.
`slots` is an open-addressing table of positions. The last two are rebuilt at need and never stored.
"""

import os
import threading
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from naively.arrays import Array, Floats, Ints
from naively.errors import DataError
from naively.kernels.dispatch import TEXT, compiled_pays
from naively.kernels.spans import PADDING, Spans, decoded, pointers, ranges
from naively.kernels.tokeniser import View

_SECONDS_PER_TOKEN = 1e-7
_MANY_TOKENS = 20_000
_MOST_BYTES = 2**32 - 1
# Drawn afresh in each process, so that nobody can write a document whose words share one slot.
_SEED = np.frombuffer(os.urandom(8), np.uint64)[0]
_ODD, _OTHER_ODD = np.uint64(0x9E3779B97F4A7C15), np.uint64(0xD6E8FEB86659FD93)
_MASKS = np.frombuffer(b"".join(bytes([255] * n).ljust(16, b"\0") for n in range(16)), "<u8").reshape(16, 2)
_indexing = threading.Lock()


class Lexicon:
    """Strings only ever join, at the end, so a `snapshot` can share the arrays."""

    def __init__(self, data: Array | None = None, lengths: Ints | None = None) -> None:
        """Empty, or holding the distinct strings of these lengths that lie end to end in `data`."""
        self._edges = pointers([] if lengths is None else lengths).astype(np.uint32)
        self._size = len(self._edges) - 1
        self._data = _grown(np.empty(0, np.uint8) if data is None else data, int(self._edges[-1]) + PADDING)
        self._index: tuple[Array, Array] | None = None
        self._borrowed = False

    def __len__(self) -> int:
        return self._size

    def __reduce__(self) -> tuple[Any, ...]:
        return Lexicon, self.to_arrays()

    def to_arrays(self) -> tuple[Array, Array]:
        return self._data[: self._edges[self._size]], np.diff(self._edges[: self._size + 1])

    def spans(self) -> Spans:
        edges = self._edges[: self._size + 1]
        return Spans(self._data, edges[:-1], edges[1:], np.array([0, self._size]))

    def strings(self, positions: Ints | None = None) -> list[str]:
        spans = self.spans() if positions is None else self.spans().take(positions)
        return [decoded(piece) for piece in spans.pieces()]

    def take(self, positions: Ints) -> "Lexicon":
        """A lexicon of the strings at these distinct positions."""
        return Lexicon(*_packed(self.spans().take(positions)))

    def snapshot(self) -> "Lexicon":
        """The strings so far, unmoved by what joins later. It copies the arrays only if it is added to."""
        twin = object.__new__(Lexicon)
        twin.__dict__.update(self.__dict__, _borrowed=True)
        return twin

    def positions(self, strings: Sequence[str]) -> Array:
        return self.find(Spans.of([strings]))

    def find(self, tokens: Spans) -> Array:
        """Each token's position, or -1."""
        keys, slots = self._indexed()
        if not compiled_pays(TEXT, 2e-4 + len(tokens.starts) * _SECONDS_PER_TOKEN):
            return _once_each(tokens, lambda distinct: self._find_in_numpy(distinct, keys, slots))
        from naively.kernels.compiled import lexicon

        found = np.empty(len(tokens.starts), np.int32)
        lexicon.find(*tokens[:3], self._data, self._edges, keys, slots, self._size, _SEED, found)
        return found

    def intern(self, tokens: Spans) -> Array:
        """Each token's position, after adding those that are new."""
        if self._borrowed:
            self.__dict__.update(Lexicon(*self.to_arrays()).__dict__)
        if not compiled_pays(TEXT, 4e-4 + 5 * len(tokens.starts) * _SECONDS_PER_TOKEN):
            return _once_each(tokens, self._intern_in_numpy)
        from naively.kernels.compiled import lexicon

        found, done = np.empty(len(tokens.starts), np.int32), 0
        while done < len(found):
            self._reserve(min(len(found) - done, 4096), int(tokens.ends[done] - tokens.starts[done]))
            rest = tokens.data, tokens.starts[done:], tokens.ends[done:]
            state = self._data, self._edges, *self._indexed(), self._size, _SEED
            taken, self._size = lexicon.intern(*rest, *state, found[done:])
            done += taken
        return found

    def line_adder(self, view: View, table: Floats) -> Callable[[Array, Floats], int]:
        """A compiled `add(line, scores)` for one `tokeniser.short_line`, as UTF-8 with `PADDING`.

        It adds the rows of `table` for the line's distinct tokens, over the root of the length of its
        bag, and returns that length.
        """
        from naively.kernels.compiled.lexicon import add_line

        fixed = (
            view.low,
            view.high,
            view.characters,
            self._data,
            self._edges,
            *self._indexed(),
            self._size,
            _SEED,
        )
        return lambda line, scores: add_line(line, *fixed, table, scores)

    def _reserve(self, strings: int, size: int) -> None:
        """Make room for this many more strings and bytes."""
        needed = int(self._edges[self._size]) + size + PADDING
        if needed > _MOST_BYTES:
            raise DataError("The distinct tokens fill more than 4 GB.\nLower the text's vocabulary_limit.")
        if needed > len(self._data):
            self._data = _grown(self._data, min(2 * needed + 4096, _MOST_BYTES))
        if self._index is None or self._size + strings > len(self._index[0]):
            self._index = self._new_index(2 * self._size + strings)
        if len(self._edges) <= len(self._index[0]):
            self._edges = _grown(self._edges, len(self._index[0]) + 1)

    def _indexed(self) -> tuple[Array, Array]:
        if self._index is None:
            with _indexing:
                self._index = self._index or self._new_index(self._size)
        return self._index

    def _new_index(self, least: int) -> tuple[Array, Array]:
        room = 1 << max(4, least.bit_length())
        keys, slots = np.empty((room, 2), np.uint64), np.full(2 * room, -1, np.int32)
        if compiled_pays(TEXT, self._size * _SECONDS_PER_TOKEN / 2):
            from naively.kernels.compiled import lexicon

            lexicon.index(self._data, self._edges, keys, slots, self._size, _SEED)
        else:
            keys[: self._size] = _keys(self.spans())
            _place(keys, slots, 0, self._size)
        return keys, slots

    def _find_in_numpy(self, tokens: Spans, keys: Array, slots: Array) -> Array:
        wanted = _keys(tokens)
        found = np.full(len(wanted), -1, np.int32)
        waiting, at = np.arange(len(wanted)), _homes(wanted, slots)
        while len(waiting):
            there = slots[at]
            taken = (there >= 0) & (there < self._size)
            waiting, at, there = waiting[taken], at[taken], there[taken]
            held, sought = keys.take(there, 0), wanted.take(waiting, 0)
            same = (held[:, 0] == sought[:, 0]) & (held[:, 1] == sought[:, 1])
            long = np.flatnonzero(same & (sought[:, 1] >> 56 == 0xFF))
            if len(long):
                ours, theirs = self.spans().take(there[long]), tokens.take(waiting[long])
                same[long] = list(map(bytes.__eq__, ours.pieces(), theirs.pieces()))
            found[waiting[same]] = there[same]
            waiting, at = waiting[~same], (at[~same] + 1) % len(slots)
        return found

    def _intern_in_numpy(self, tokens: Spans) -> Array:
        found = self._find_in_numpy(tokens, *self._indexed())
        # Tokens whose hashes differ are distinct. One that shares a hash by chance waits for the next round.
        while len(unknown := np.flatnonzero(found < 0)):
            waiting = tokens.take(unknown)
            firsts = np.unique(_hashes(_keys(waiting)), return_index=True)[1]
            data, lengths = _packed(waiting.take(np.sort(firsts)))
            self._reserve(len(lengths), len(data))
            start, stop, used = self._size, self._size + len(lengths), int(self._edges[self._size])
            self._data[used : used + len(data)] = data
            self._edges[start : stop + 1] = used + pointers(lengths)
            keys, slots = self._indexed()
            self._size = stop
            keys[start:stop] = _keys(self.spans().take(np.arange(start, stop)))
            _place(keys, slots, start, stop)
            found[unknown] = self._find_in_numpy(waiting, keys, slots)
        return found


def _once_each(tokens: Spans, positions: Callable[[Spans], Array]) -> Array:
    """`positions(tokens)`, with most repeats left out of the call: short ones that equal the first in their slot."""
    if len(tokens.starts) < _MANY_TOKENS:
        return positions(tokens)
    keys, places = _keys(tokens), np.arange(len(tokens.starts), dtype=np.int32)
    slots = np.full(1 << (len(places).bit_length() - 1), len(places), np.int32)
    np.minimum.at(slots, homes := _homes(keys, slots), places)
    differences = keys.take(twins := slots.take(homes), 0) ^ keys
    apart = ((differences[:, 0] | differences[:, 1]) != 0) | (tokens.ends - tokens.starts > 15)
    twins[apart] = places[apart]
    found, own = np.empty_like(places), np.flatnonzero(twins == places)
    found[own] = positions(tokens.take(own))
    return found.take(twins)


def _grown(array: Array, length: int) -> Array:
    larger = np.zeros(length, array.dtype)
    larger[: len(array)] = array
    return larger


def _packed(tokens: Spans) -> tuple[Array, Array]:
    """The tokens' bytes end to end, and their lengths."""
    lengths = (tokens.ends - tokens.starts).astype(np.int64)
    step = 1 << 16
    parts = [
        tokens.data[ranges(tokens.starts[i : i + step], lengths[i : i + step])]
        for i in range(0, len(lengths) + 1, step)
    ]
    return np.concatenate(parts), lengths


def _mixed(values: Array) -> Array:
    values = values * _ODD
    mixed: Array = (values ^ values >> 32) * _OTHER_ODD
    return mixed


def _keys(tokens: Spans) -> Array:
    eights = np.ndarray(len(tokens.data) - 7, "<u8", tokens.data, strides=(1,))
    starts = tokens.starts.astype(np.int64)
    lengths = tokens.ends - starts
    sixteens = np.ndarray(len(tokens.data) - 15, "V16", tokens.data, strides=(1,))
    keys = sixteens[starts].view("<u8").reshape(-1, 2)
    keys &= _MASKS.take(lengths, 0, mode="clip")
    keys.view(np.uint8)[:, 15] = lengths
    long = np.flatnonzero(lengths > 15)
    if len(long):
        counts = (lengths[long] + 7) // 8
        steps = 8 * ranges(np.zeros_like(counts), counts)
        places = np.repeat(starts[long], counts) + np.minimum(steps, np.repeat(lengths[long] - 8, counts))
        pieces = _mixed(eights[places] ^ _mixed(steps.astype(np.uint64) + _SEED))
        keys[long, 0] = np.add.reduceat(pieces ^ pieces >> 32, pointers(counts)[:-1])
        keys[long, 1] = lengths[long].astype(np.uint64) | np.uint64(0xFF << 56)
    return keys


def _hashes(keys: Array) -> Array:
    return _mixed(keys[:, 0] ^ _SEED ^ _mixed(keys[:, 1] ^ _SEED))


def _homes(keys: Array, slots: Array) -> Array:
    homes: Array = (_hashes(keys) >> 32).astype(np.int64) & len(slots) - 1
    return homes


def _place(keys: Array, slots: Array, start: int, stop: int) -> None:
    """Linear probing for many at once: of those that want one free slot, one wins and the rest move on."""
    waiting, at = np.arange(start, stop, dtype=np.int32), _homes(keys[start:stop], slots)
    while len(waiting):
        free = slots[at] < 0
        slots[at[free]] = waiting[free]
        lost = slots[at] != waiting
        waiting, at = waiting[lost], (at[lost] + 1) % len(slots)
