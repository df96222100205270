"""The tokenising rules, in Python. `batch_tokenise.py` applies the same rules to whole batches of bytes.

A document is folded, cut into *units* (words, single characters of a script without spaces and,
under the rich rules, punctuation marks), and written out again with one space between units. Every
token is a stretch of that line: a few units, or a few characters.
"""

import bisect
import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple, TypeAlias

from naively.kernels.invisible import visible, visible_positions

Document: TypeAlias = str | Sequence[str] | None
"""Raw text, a user's own tokens, or a missing cell."""

SPACE, WORD, MARK, SPACELESS, SYMBOL = " wmsp"
SHORT = 500
"""The most characters in the line of a short document. Only short ones have character n-grams."""
CLIPPED = 10_000
"""The most characters that give n-grams where long documents must have some too."""
OPENING = 32
"""The units in an opening. A document must be more than twice as long to have one."""

UNITS = {False: re.compile("(w[wm]+|sm*)"), True: re.compile("(w[wm]*|sm*|p)")}
_ASCII_UNITS = re.compile(r"[a-z0-9_]+|[!-~]")
# Where scripts without spaces begin and end: Thai and Lao, Tibetan and Myanmar, Khmer, the Tai
# scripts, ideographic marks, kana and Bopomofo, and the Han and Yi blocks.
_SPACELESS_EDGES = (
    *(0x0E00, 0x10A0, 0x1780, 0x1800, 0x1950, 0x19E0, 0x1A20, 0x1AB0, 0x3005, 0x3130, 0x31A0, 0x3200),
    *(0x3400, 0xA4D0, 0xF900, 0xFB00, 0xFF66, 0xFFA0, 0x1B000, 0x1B170, 0x20000, 0x40000),
)


class View(NamedTuple):
    """One way to turn a document into tokens: its n-grams of `low` to `high` units or characters."""

    low: int = 1
    high: int = 1
    rich: bool = False
    """Fold case and Unicode forms fully, and keep one-letter words and punctuation."""
    characters: bool = False
    stop_words: tuple[str, ...] = ()
    opening: bool = False
    """Only the first units of a long document, where its title or subject is."""
    once: bool = False
    """Count a token once a document, however often it occurs."""
    clipped: bool = False
    """A long document has the character n-grams of its first `CLIPPED` characters, instead of none."""
    visible_only: bool = False
    """Remove invisible characters first."""

    @property
    def pairs_characters(self) -> bool:
        """Whether two touching characters of a script without spaces also count as a word."""
        return self.high == 1 and not self.rich

    @property
    def marks_edges(self) -> bool:
        """Whether the first and the last word each form a pair with the edge of the document."""
        return self.rich and self.low == 2 and not self.characters


def kind_of(character: str) -> str:
    category = unicodedata.category(character)
    if category[0] == "M" or character in "\u200c\u200d":
        return MARK
    if character.isalnum() or character == "_":
        spaceless = bisect.bisect(_SPACELESS_EDGES, ord(character)) % 2 and category != "Nd"
        return SPACELESS if spaceless else WORD
    return SYMBOL if category[0] in "PS" else SPACE


class _Kinds(dict[int, str]):
    def __missing__(self, code: int) -> str:
        self[code] = kind = kind_of(chr(code))
        return kind


_KINDS = _Kinds()


def kinds_of(text: str) -> str:
    """The kind of each character, as the string that `UNITS` searches."""
    return text.translate(_KINDS)


def folded(text: str, rich: bool) -> str:
    if not rich or text.isascii():
        return text.lower()
    # Unicode's compatibility caseless match, composed again. Upper case comes first so that the
    # dotless i, which case folding leaves alone, meets its capital.
    decomposed = unicodedata.normalize("NFKD", text)
    return unicodedata.normalize("NFKC", decomposed.upper().casefold())


@lru_cache(maxsize=16)
def stopped(words: tuple[str, ...], rich: bool) -> frozenset[str]:
    return frozenset(folded(word, rich) for word in words)


class _Unit(NamedTuple):
    text: str
    start: int
    end: int
    spaceless: bool


def _units(document: str | Sequence[str], view: View) -> list[_Unit]:
    if isinstance(document, str):
        text = folded(visible(document) if view.visible_only else document, view.rich)
        found = UNITS[view.rich].finditer(kinds_of(text))
        units = [_Unit(text[m.start() : m.end()], *m.span(), m[0][0] == SPACELESS) for m in found]
    else:
        units = [_Unit(token, i, i + 1, False) for i, token in enumerate(document) if token]
    stop = stopped(view.stop_words, view.rich)
    return [unit for unit in units if unit.text not in stop] if stop else units


def located_tokens(document: Document, view: View) -> list[tuple[str, int, int]]:
    """Each token with its start and end in the folded text, or among a user's own tokens."""
    units = [] if document is None else _units(document, view)
    if view.opening:
        units = units[:OPENING] if len(units) > 2 * OPENING else []
    if not units:
        return []
    glued = [
        i > 0 and unit.spaceless and units[i - 1].spaceless and units[i - 1].end == unit.start
        for i, unit in enumerate(units)
    ]
    written = [unit.text if glue else " " + unit.text for unit, glue in zip(units, glued, strict=True)]
    if view.characters:
        return _character_grams(units, written, view)
    first, last = units[0], units[-1]
    tokens = [(" " + first.text, first.start, first.end)] if view.marks_edges else []
    for i, unit in enumerate(units):
        paired = view.pairs_characters and i + 1 < len(units) and glued[i + 1]
        for end in range(i + view.low, min(i + view.high + paired, len(units)) + 1):
            tokens.append((unit.text + "".join(written[i + 1 : end]), unit.start, units[end - 1].end))
    if view.marks_edges:
        tokens.append((last.text + " ", last.start, last.end))
    stop = stopped(view.stop_words, view.rich)
    return [token for token in tokens if token[0] not in stop] if stop else tokens


def _character_grams(units: list[_Unit], written: list[str], view: View) -> list[tuple[str, int, int]]:
    line = "".join(written) + " "
    if len(line) > SHORT and not view.clipped:
        return []
    line = line[:CLIPPED]
    starts: list[int] = []
    ends: list[int] = []
    for unit, piece in zip(units[:CLIPPED], written[:CLIPPED], strict=True):
        if len(piece) > len(unit.text):
            starts.append(unit.start)
            ends.append(ends[-1] if ends else unit.start)
        places = [min(unit.start + i, unit.end - 1) for i in range(len(unit.text))]
        starts += places
        ends += [place + 1 for place in places]
    starts.append(ends[-1])
    ends.append(ends[-1])
    return [
        (line[i:end], starts[i], max(starts[i], ends[end - 1]))
        for i in range(len(line))
        for end in range(i + view.low, min(i + view.high, len(line)) + 1)
    ]


def short_line(text: str, view: View) -> tuple[str, int] | None:
    """The line of a short text under rich rules, and its number of units.

    None if it is empty or long, or has an opening or a script without spaces, or the view has stop words.

    >>> short_line("Who's there?", View(rich=True))
    (" who ' s there ? ", 5)
    """
    if len(text) > SHORT or view.stop_words:
        return None
    if text.isascii() and "&" not in text:
        units = _ASCII_UNITS.findall(text.lower())
    else:
        found = _units(text, view)
        if any(unit.spaceless for unit in found):
            return None
        units = [unit.text for unit in found]
    line = f" {' '.join(units)} "
    return (line, len(units)) if 0 < len(units) <= 2 * OPENING and len(line) <= SHORT else None


def tokens_of(document: Document, view: View) -> list[str]:
    """
    >>> tokens_of("A cheap PILL, 奖金!", View())
    ['cheap', 'pill', '奖', '奖金', '金']
    """
    return [token for token, _, _ in located_tokens(document, view)]


def origins(text: str, view: View) -> tuple[Sequence[int], Sequence[int]]:
    """For each character of the folded text, where its source starts and ends in `text`."""
    shown = visible(text) if view.visible_only else text
    starts, ends = _origins_of_folding(shown, view.rich)
    if shown == text:
        return starts, ends
    positions = visible_positions(text)
    return [positions[start] for start in starts], [positions[end - 1] + 1 for end in ends]


def _origins_of_folding(text: str, rich: bool) -> tuple[Sequence[int], Sequence[int]]:
    if text.isascii():
        return range(len(text)), range(1, len(text) + 1)
    starts: list[int] = []
    ends: list[int] = []
    start = 0
    for end in range(1, len(text) + 1):
        piece = text[start:end]
        length = len(folded(piece, rich))
        if end < len(text) and not text[end].isascii() and end - start < 32:
            apart = length + len(folded(text[end], rich))
            if kind_of(text[end]) == MARK or len(folded(text[start : end + 1], rich)) != apart:
                continue
        starts += [start] * length
        ends += [end] * length
        start = end
    return starts, ends
