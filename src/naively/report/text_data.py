"""A text column's table and the tokeniser's Unicode rules, as data for `text.js` and `tokens.js`."""

import base64
import html.entities
import itertools
import json
import re
import unicodedata
import zlib
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from naively.arrays import Floats, Ints
from naively.kernels import invisible, tokeniser
from naively.kernels.threads import spans
from naively.tables.text import REPETITIVE, TextTable
from naively.tables.token_table import TokenTable

STEPS = (2**-24, 2**-16, 2**-12, 2**-9)
"""Weights are rounded to the first of these, in log odds, with which they fit. Past the last, tokens are cut."""
MOST_WEIGHTS = 8_000_000
MOST_TOKENS = 400_000
UNASSIGNED = "u"
# The planes of Unicode that have characters of their own.
_CODES = [*range(0x40000), *range(0xE0000, 0xE1000)]

Json = dict[str, Any]


class _Candidates(NamedTuple):
    """The commonest tokens of one reading, in alphabetical order, which compresses best."""

    tokens: list[str]
    weights: Floats
    worth: Floats
    """A token's count times the spread of its weights: how much it moves the scores of the training texts."""


def text_data(table: TextTable, room: float, zero: int | None = None) -> Json:
    """In at most about `room` bytes. `kept` of the table's `tokens` are in it. Class `zero` scores 0."""
    counts = [_counts(reading) for reading in table.readings]
    frequent = _largest(counts, min(MOST_TOKENS, MOST_WEIGHTS // table.classes))
    offered = [*map(_candidates, table.readings, frequent, counts, itertools.repeat(zero))]
    count, steps = sum(map(len, frequent)), iter(STEPS)
    step = next(steps)
    while True:
        kept = _largest([found.worth for found in offered], count)
        readings = [*map(_reading, table.readings, offered, kept, itertools.repeat(step))]
        if table.infinite is not None:
            places = table.readings[0].lexicon.positions([offered[0].tokens[i] for i in kept[0]])
            readings[0]["orders"] = _integers(table.infinite.readings[0].prepare().of(places))
        if (size := len(json.dumps(readings))) <= room or not count:
            break
        if step == STEPS[-1]:
            count = int(0.95 * count * room / size)
        step = STEPS[-1] if size > 4 * room else next(steps, step)
    return {
        "readings": readings,
        "step": step,
        "tokens": sum(map(len, counts)),
        "kept": count,
        "tempering": table.tempering and table.tempering._asdict(),
        "constant": _listed(table.constant),
        "orders": table.infinite and _listed(table.infinite.constant),
    }


def _listed(values: Floats | None) -> list[float] | None:
    return None if values is None else list(values.tolist())


def _counts(reading: TokenTable) -> Floats:
    cells = reading.vocabulary.cells()
    return np.bincount(cells.tokens, cells.counts, len(reading.vocabulary)).astype(np.float64)


def _largest(parts: list[Floats], count: int) -> list[Ints]:
    """In each part, the places of those values that are among the `count` largest of all the parts."""
    chosen = np.zeros(sum(map(len, parts)), bool)
    chosen[np.argsort(-np.concatenate(parts), kind="stable")[:count]] = True
    return [*map(np.flatnonzero, np.split(chosen, np.cumsum([*map(len, parts)])[:-1]))]


def _candidates(reading: TokenTable, places: Ints, counts: Floats, zero: int | None) -> _Candidates:
    tokens = reading.lexicon.strings(places)
    places = places[sorted(range(len(tokens)), key=tokens.__getitem__)]
    weights = np.empty((len(places), reading.vocabulary.classes))
    for part in spans(len(places), 1 + (1 << 20) // weights.shape[1]):
        found = reading.prepare().of(places[part])
        if zero is not None:
            found[:, zero] = 0
        # Only differences between classes matter, and this makes most of them 0.
        weights[part] = found - np.median(found, 1, keepdims=True)
    return _Candidates(sorted(tokens), weights, counts[places] * weights.std(1))


def _reading(reading: TokenTable, offered: _Candidates, kept: Ints, step: float) -> Json:
    view = reading.view
    tokens = json.dumps([offered.tokens[place] for place in kept.tolist()], ensure_ascii=False, indent=0)
    return {
        "name": reading.name,
        "view": view._asdict()
        | {"stop_words": sorted(tokeniser.stopped(view.stop_words, view.rich))}
        | {"pairs_characters": view.pairs_characters, "marks_edges": view.marks_edges},
        "tokens": _deflated(tokens.encode(errors="backslashreplace")),
        "weights": _integers(offered.weights[kept] / step),
    }


def _integers(values: Floats) -> str:
    """Zigzag-coded, with all the lowest bytes first: the high ones are mostly 0 and compress to nothing."""
    whole = np.rint(values).astype(np.int64).ravel()
    coded = (whole << 1 ^ whole >> 63).astype("<u8")
    width = max(1, -(-int(coded.max(initial=0)).bit_length() // 8))
    return _deflated(coded.view(np.uint8).reshape(-1, 8)[:, :width].T.tobytes())


def _deflated(data: bytes) -> str:
    return base64.b64encode(zlib.compress(data, 5)).decode()


@cache
def unicode_rules() -> Json:
    """Taken from this Python, since a browser knows another version of Unicode and lacks case folding."""
    import regex

    characters = "".join(map(chr, _CODES))
    runs = [(kind, ord(next(run))) for kind, run in itertools.groupby(characters, _kind)]

    def spelled(part: re.Match[str]) -> str:
        found = regex.findall(part[0] + "+", characters)
        return "[" + "".join(rf"\u{{{ord(run[0]):x}}}-\u{{{ord(run[-1]):x}}}" for run in found) + "]"

    return {
        "kinds": "".join(kind for kind, _ in runs),
        "starts": [start for _, start in runs],
        "folds": {char: fold for char in characters if (fold := char.upper().casefold()) != char},
        "units": [tokeniser.UNITS[rich].pattern for rich in (False, True)],
        "invisible": re.sub(r"\[.*?\]|\\p\{.*?\}", spelled, "".join(invisible.INVISIBLE.split())),
        "entity": invisible.ENTITY.pattern,
        "entities": {
            f"&{name}": char
            for name, char in html.entities.html5.items()
            if name.endswith(";") and invisible.visible(f"&{name}") != f"&{name}"
        },
        "short": tokeniser.SHORT,
        "clipped": tokeniser.CLIPPED,
        "opening": tokeniser.OPENING,
        "repetitive": REPETITIVE,
    }


def _kind(character: str) -> str:
    return UNASSIGNED if unicodedata.category(character) == "Cn" else tokeniser.kind_of(character)
