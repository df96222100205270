"""Cut a batch of documents into tokens, with no Python object per token where the batch is large."""

from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from itertools import pairwise
from operator import length_hint
from typing import cast

import numpy as np

from naively.arrays import Array
from naively.errors import DataError
from naively.kernels.dispatch import TEXT, compiled_pays
from naively.kernels.invisible import visible
from naively.kernels.lexicon import Lexicon
from naively.kernels.spans import PADDING, Spans, decoded, encoded, owners, pointers, ranges
from naively.kernels.tokeniser import (
    CLIPPED,
    MARK,
    OPENING,
    SHORT,
    SPACELESS,
    SYMBOL,
    WORD,
    Document,
    View,
    folded,
    kind_of,
    stopped,
    tokens_of,
)

SECONDS_PER_CHARACTER = 4e-7
LONGEST_DOCUMENT = 2**30
_FEWEST_CHARACTERS = 500
"""For less, the rules in Python take less time than NumPy needs to begin."""
_RUN_CHARACTERS = 1 << 21
"""Under all views together. With shorter runs, threads would wait on each other for the interpreter lock."""
_BLOCK = 2048
_ASCII = bytes(range(128))
_BLANKS = " " * (64 + PADDING)


def runs_of(documents: Sequence[Document], views: int = 1, characters: int | None = None) -> list[slice]:
    """Cut the documents into even runs of up to about this many characters."""
    characters = characters or _RUN_CHARACTERS // views
    lengths = np.fromiter(map(length_hint, documents), np.int64, len(documents))
    total = int(lengths.sum())
    # Told of the whole job, the rule need not start its first runs in Python.
    compiled_pays(TEXT, total * views * SECONDS_PER_CHARACTER, forecast=True)
    size = total + 16 * len(lengths)
    if size <= characters:
        return [slice(0, len(lengths))]
    runs = pointers(lengths + 16)[:-1] * -(-size // characters) // size
    edges = [0, *(np.flatnonzero(runs[1:] != runs[:-1]) + 1).tolist(), len(lengths)]
    return [slice(start, stop) for start, stop in pairwise(edges)]


def cut(documents: Sequence[Document], views: Sequence[View]) -> Iterator[Spans]:
    """The tokens of the documents under each view in turn."""
    texts = ["" if document is None else document for document in documents]
    characters = sum(map(len, texts)) * len(views)
    compiled = compiled_pays(TEXT, characters * SECONDS_PER_CHARACTER)
    if not set(map(type, texts)) <= {str} or (not compiled and characters < _FEWEST_CHARACTERS):
        for view in views:
            yield Spans.of([tokens_of(document, view) for document in documents])
        return
    lines: dict[tuple[bool, bool, tuple[str, ...]], _Line] = {}
    for view in views:
        rules = view.visible_only, view.rich, view.stop_words
        if rules not in lines:
            lines[rules] = _Line(cast(list[str], texts), compiled, *rules)
        yield lines[rules].tokens(view)


class _Line:
    """The units of a batch under one set of rules, from which each view takes its tokens."""

    def __init__(
        self, texts: list[str], compiled: bool, visible_only: bool, rich: bool, stop_words: tuple[str, ...]
    ) -> None:
        texts = list(map(visible, texts)) if visible_only else texts
        self._compiled = compiled
        self._units, self._spaceless = (_units if compiled else _units_in_numpy)(texts, rich)
        self._joined: Spans | None = None
        self._stop = _stop_lexicon(stop_words, rich) if stop_words else None
        if self._stop is not None:
            kept = self._stop.find(self._units) < 0
            self._units = self._units.where(kept)
            self._spaceless = None if self._spaceless is None else self._spaceless[kept]

    def tokens(self, view: View) -> Spans:
        if view.characters:
            return self._character_grams(view)
        if view.opening:
            return self._openings()
        if view.high == 1 and (self._spaceless is None or not view.pairs_characters):
            return self._units
        tokens = self._unit_grams(view)
        return tokens if self._stop is None else tokens.where(self._stop.find(tokens) < 0)

    def _openings(self) -> Spans:
        rows = self._units.rows
        long = rows[1:] - rows[:-1] > 2 * OPENING
        chosen = (rows[:-1][long, None] + np.arange(OPENING)).ravel()
        return self._units.take(chosen)._replace(rows=OPENING * pointers(long))

    def _join(self) -> Spans:
        """Each document's units written out as one line."""
        if self._joined is None:
            data, starts, _, rows = self._units
            line = np.empty(len(data) + len(starts) + len(rows), np.uint8)
            self._joined = Spans(line, np.empty_like(starts), np.empty_like(starts), rows)
            spaceless = np.zeros(len(starts), np.bool_) if self._spaceless is None else self._spaceless
            if self._compiled:
                from naively.kernels.compiled import batch_tokenise

                batch_tokenise.join(*self._units, spaceless, *self._joined[:3])
            else:
                _join_in_numpy(self._units, spaceless, self._joined)
        return self._joined

    def _unit_grams(self, view: View) -> Spans:
        if not self._compiled:
            return _unit_grams_in_numpy(self._join(), view)
        from naively.kernels.compiled import batch_tokenise

        line = self._join()
        room = len(line.starts) * (view.high - view.low + 1 + view.pairs_characters) + 2 * len(line.rows)
        starts, ends, rows = np.empty(room, np.uint32), np.empty(room, np.uint32), np.empty_like(line.rows)
        rules = view.low, view.high, view.pairs_characters, view.marks_edges
        size = batch_tokenise.unit_grams(*line[1:], *rules, starts, ends, rows)
        return Spans(line.data, starts[:size], ends[:size], rows)

    def _character_grams(self, view: View) -> Spans:
        if not self._compiled:
            return _character_grams_in_numpy(self._join(), view)
        from naively.kernels.compiled import batch_tokenise

        line = self._join()
        most = CLIPPED if view.clipped else SHORT
        room = min(len(line.data), most * len(line.rows)) * (view.high - view.low + 1)
        starts, ends, rows = np.empty(room, np.uint32), np.empty(room, np.uint32), np.empty_like(line.rows)
        places = np.empty(most + 1, np.uint32)
        rules = view.low, view.high, int(view.clipped)
        size = batch_tokenise.character_grams(*line, *rules, places, starts, ends, rows)
        return Spans(line.data, starts[:size], ends[:size], rows)


def _units(texts: list[str], rich: bool) -> tuple[Spans, Array | None]:
    """The units, and which of them belong to a script without spaces, if any do."""
    from naively.kernels.compiled import batch_tokenise

    # In Latin-1 a character is a byte, so that all the documents are joined and encoded in one step each.
    pieces = [x if x.isascii() else _folded_beyond_ascii(x, rich).decode("latin-1") for x in texts]
    # A space ends each document, and more fill the last 64 bytes that a kernel reads at once.
    raw = np.frombuffer(" ".join([*pieces, _BLANKS]).encode("latin-1"), np.uint8)
    if len(raw) > LONGEST_DOCUMENT:
        raise DataError("A document is longer than 1 GB.\nCut it into parts, or keep only its beginning.")
    edges = pointers(np.fromiter(map(len, pieces), np.int64, len(pieces)) + 1)
    data, flags, kinds = np.empty_like(raw), np.empty_like(raw), _kinds()
    while (outcome := batch_tokenise.classify(raw, kinds, rich, data, flags)) > 0:
        _classify(kinds, outcome)
    starts, ends = np.empty(len(raw), np.uint32), np.empty(len(raw), np.uint32)
    spaceless, rows = np.empty(len(raw), np.bool_), np.empty_like(edges)
    size = batch_tokenise.units(data, flags, edges, rich, starts, ends, rows, spaceless)
    return Spans(data, starts[:size], ends[:size], rows), spaceless[:size] if outcome else None


def _units_in_numpy(texts: list[str], rich: bool) -> tuple[Spans, Array | None]:
    texts = [folded(text, rich) for text in texts]
    whole = " ".join([*texts, _BLANKS])
    data, kinds = np.frombuffer(encoded(whole), np.uint8), _kinds_in_numpy(whole)
    # A mark goes with the last character that is not one.
    hosts = kinds.take(np.maximum.accumulate(np.arange(len(kinds)) * (kinds != ord(MARK))))
    word, leads = hosts == ord(WORD), (kinds == ord(SPACELESS)) | ((kinds == ord(SYMBOL)) & rich)
    begins, inside = leads | (word & ~np.roll(word, 1)), leads | word | (hosts == ord(SPACELESS))
    starts, ends = np.flatnonzero(begins), np.flatnonzero(np.roll(inside, 1) & (begins | ~inside))
    kept, places = rich | leads[starts] | (ends - starts > 1), _character_starts(data)
    starts, ends = starts[kept], ends[kept]
    rows = np.searchsorted(starts, pointers([len(text) + 1 for text in texts]))
    spaceless = kinds[starts] == ord(SPACELESS)
    return Spans(data, places[starts], places[ends], rows), spaceless if spaceless.any() else None


def _kinds_in_numpy(text: str) -> Array:
    codes, kinds = np.frombuffer(text.encode("utf-32-le", "surrogatepass"), "<u4"), _kinds()
    for block in np.unique(codes[kinds.take(codes) == 0] // _BLOCK).tolist():
        _classify(kinds, block * _BLOCK)
    return kinds.take(codes)


def _character_starts(data: Array) -> Array:
    return np.flatnonzero(data & 0xC0 != 0x80).astype(np.uint32)


def _join_in_numpy(units: Spans, spaceless: Array, line: Spans) -> None:
    lengths, spaced = (units.ends - units.starts).astype(np.int64), np.ones(len(spaceless), np.bool_)
    spaced[1:] = ~(spaceless[1:] & spaceless[:-1] & (units.starts[1:] == units.ends[:-1]))
    ends = np.cumsum(lengths + spaced) + owners(units.rows)
    line.data[:], line.starts[:], line.ends[:] = ord(" "), ends - lengths, ends
    line.data[ranges(ends - lengths, lengths)] = units.data[ranges(units.starts, lengths)]


def _unit_grams_in_numpy(line: Spans, view: View) -> Spans:
    left = line.rows[1:][owners(line.rows)] - np.arange(len(line.starts))
    longest = view.high + view.pairs_characters * (np.roll(line.starts, -1) == line.ends)
    starts, ends, kept = _grams(line, np.minimum(left, longest), view.low, view.high + view.pairs_characters)
    if view.marks_edges:
        starts = np.column_stack([line.starts - 1, starts, line.starts])
        ends = np.column_stack([line.ends, ends, line.ends + 1])
        kept = np.column_stack([np.roll(left, 1) == 1, kept, left == 1])
    return Spans(line.data, starts[kept], ends[kept], pointers(kept.sum(1))[line.rows])


def _character_grams_in_numpy(line: Spans, view: View) -> Spans:
    places, filled = _character_starts(line.data), np.diff(line.rows) > 0
    firsts, lengths = np.zeros((2, len(filled)), np.int64)
    firsts[filled] = np.searchsorted(places, line.starts[line.rows[:-1][filled]]) - 1
    lengths[filled] = np.searchsorted(places, line.ends[line.rows[1:][filled] - 1]) + 1 - firsts[filled]
    lengths = np.minimum(lengths, CLIPPED) if view.clipped else lengths * (lengths <= SHORT)
    read = ranges(firsts, lengths)
    characters = Spans(line.data, places[read], places[read + 1], pointers(lengths))
    starts, ends, kept = _grams(characters, np.repeat(firsts + lengths, lengths) - read, view.low, view.high)
    return Spans(line.data, starts[kept], ends[kept], pointers(kept.sum(1))[characters.rows])


def _grams(items: Spans, longest: Array, low: int, high: int) -> tuple[Array, Array, Array]:
    """Items by sizes: the start and end of each n-gram, and whether it is within its item's `longest`."""
    sizes = range(low, high + 1)
    ends = np.column_stack([np.roll(items.ends, 1 - size) for size in sizes])
    return np.column_stack([items.starts] * len(sizes)), ends, np.column_stack([longest >= n for n in sizes])


def _folded_beyond_ascii(text: str, rich: bool) -> bytes:
    """The kernel lowers ASCII itself. Folding is slow, so a few other characters are first tried alone."""
    raw = encoded(text)
    if 16 * (len(raw) - len(text)) < len(text):
        others = decoded(raw.translate(None, _ASCII))
        if folded(others, rich) == others and not (rich and MARK in map(kind_of, set(others))):
            return raw
    return encoded(folded(text, rich))


@cache
def _kinds() -> Array:
    """Each code point's kind, or 0. Classifying them all takes a second, so blocks are filled as met."""
    return np.zeros(0x110000, np.uint8)


def _classify(kinds: Array, code: int) -> None:
    start = code - code % _BLOCK
    block = "".join(kind_of(chr(code)) for code in range(start, start + _BLOCK))
    kinds[start : start + _BLOCK] = np.frombuffer(block.encode(), np.uint8)


@lru_cache(maxsize=16)
def _stop_lexicon(words: tuple[str, ...], rich: bool) -> Lexicon:
    lexicon = Lexicon()
    lexicon.intern(Spans.of([sorted(stopped(words, rich))]))
    return lexicon
