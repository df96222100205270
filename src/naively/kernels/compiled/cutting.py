"""Tokenise UTF-8. The rules are those of `kernels/tokenising.py`; Python has checked the encoding."""

import numpy as np

from naively.arrays import Array
from naively.kernels.compiled.jit import inline, kernel

_WORD, _MARK, _SPACELESS, _SYMBOL = b"wmsp"
_BLANK = 32
_ONE = np.uint64(1)
u8 = np.uint64


@inline
def _width(lead: int) -> int:
    return 1 + (lead >= 0xC0) + (lead >= 0xE0) + (lead >= 0xF0)


@inline
def _code_point(data: Array, at: np.uint64) -> np.uint64:
    width = _width(data[at])
    code = u8(data[at]) & u8(0xFF >> (width + 1))
    for i in range(1, width):
        code = code << u8(6) | u8(data[at + u8(i)]) & u8(0x3F)
    return code


@kernel("const u1[::1], const i8[::1], const u1[::1], b1, u1[::1], u4[::1], u4[::1], i8[::1], b1[::1]")
def units(
    raw: Array,
    edges: Array,
    kinds: Array,
    rich: bool,
    data: Array,
    starts: Array,
    ends: Array,
    rows: Array,
    spaceless: Array,
) -> tuple[int, int, int]:
    """Returns the number of units, how many are spaceless, and a code point that `kinds` lacks, or 0."""
    for i in range(len(raw)):
        data[i] = raw[i] | np.uint8(32) * (np.uint8(raw[i] - np.uint8(65)) < np.uint8(26))
    size, wide = u8(0), 0
    rows[0] = 0
    for row in range(len(edges) - 1):
        begun = ended = size
        in_word = in_unit = takes_marks = u8(0)
        at, stop = u8(edges[row]), u8(edges[row + 1])
        plain_ascii = True
        # A place is always written and only sometimes kept: a branch at each word's edge is mispredicted.
        while at < stop:
            starts[begun] = ends[ended] = at
            if data[at] < 0x80:
                kind = kinds[data[at]]
                at += _ONE
                word = takes_marks = u8(kind == _WORD)
                unit = word | u8(kind == _SYMBOL) & u8(rich)
            else:
                code = _code_point(data, at)
                kind = kinds[code]
                at += u8(_width(data[at]))
                plain_ascii = False
                if kind == 0:
                    return 0, 0, int(np.int64(code))
                if kind == _MARK and takes_marks:
                    continue
                word = u8(kind == _WORD)
                takes_marks = word | u8(kind == _SPACELESS)
                unit = takes_marks | u8(kind == _SYMBOL) & u8(rich)
            goes_on = word & in_word
            begun += unit - goes_on
            ended += in_unit - goes_on
            in_word, in_unit = word, unit
        ends[ended] = stop
        for found in range(size, begun):
            start, end = starts[found], ends[found]
            starts[size], ends[size] = start, end
            width, alone = 1, False
            if not plain_ascii and data[start] >= 0x80:
                width, alone = _width(data[start]), kinds[_code_point(data, u8(start))] == _SPACELESS
                wide += alone
            spaceless[size] = alone
            size += u8(rich | alone | (np.int64(end) - np.int64(start) > width))
        rows[row + 1] = size
    return int(np.int64(size)), wide, 0


@kernel(
    "const u1[::1], const u4[::1], const u4[::1], const i8[::1], const b1[::1], u1[::1], u4[::1], u4[::1]"
)
def join(
    data: Array,
    starts: Array,
    ends: Array,
    rows: Array,
    spaceless: Array,
    line: Array,
    new_starts: Array,
    new_ends: Array,
) -> None:
    """Write the units out with a space around each, but none between touching spaceless characters."""
    at = u8(0)
    for row in range(len(rows) - 1):
        first = u8(rows[row])
        for i in range(first, u8(rows[row + 1])):
            start = u8(starts[i])
            length = u8(ends[i]) - start
            line[at] = _BLANK
            if not (spaceless[i] and i > first and spaceless[i - _ONE] and ends[i - _ONE] == start):
                at += _ONE
            for j in range(12):
                line[at + u8(j)] = data[start + u8(j)]
            for k in range(u8(12), length):
                line[at + k] = data[start + k]
            new_starts[i] = at
            at += length
            new_ends[i] = at
        line[at] = _BLANK
        at += _ONE


@kernel("const u4[::1], const u4[::1], const i8[::1], i8, i8, b1, b1, u4[::1], u4[::1], i8[::1]")
def unit_grams(
    starts: Array,
    ends: Array,
    rows: Array,
    low: int,
    high: int,
    pairs_characters: bool,
    marks_edges: bool,
    new_starts: Array,
    new_ends: Array,
    new_rows: Array,
) -> int:
    size = u8(0)
    new_rows[0] = 0
    for row in range(len(rows) - 1):
        first, stop = rows[row], rows[row + 1]
        if marks_edges and stop > first:
            new_starts[size], new_ends[size] = starts[first] - 1, ends[first]
            size += _ONE
        for i in range(first, stop):
            paired = pairs_characters and i + 1 < stop and ends[i] == starts[i + 1]
            last, beyond = i + low - 1, min(i + high + paired, stop)
            while last < beyond:
                new_starts[size], new_ends[size] = starts[u8(i)], ends[u8(last)]
                size += _ONE
                last += 1
        if marks_edges and stop > first:
            new_starts[size], new_ends[size] = starts[stop - 1], ends[stop - 1] + 1
            size += _ONE
        new_rows[row + 1] = size
    return int(np.int64(size))


@kernel(
    "const u1[::1], const u4[::1], const u4[::1], const i8[::1], i8, i8, u4[::1], u4[::1], u4[::1], i8[::1]"
)
def character_grams(
    line: Array,
    starts: Array,
    ends: Array,
    rows: Array,
    low: int,
    high: int,
    places: Array,
    new_starts: Array,
    new_ends: Array,
    new_rows: Array,
) -> int:
    """`places` is room for the start of each character of a short document, and the end of the last."""
    size = u8(0)
    new_rows[0] = 0
    for row in range(len(rows) - 1):
        if rows[row + 1] > rows[row]:
            at, stop, length = starts[rows[row]] - 1, ends[rows[row + 1] - 1] + 1, 0
            while at < stop < at + 4 * (len(places) - 1 - length) + 1:
                places[length] = at
                at += _width(line[at])
                length += 1
            places[length] = at
            for i in range(length if at == stop else 0):
                end, last = i + low, min(i + high, length)
                while end <= last:
                    new_starts[size], new_ends[size] = places[u8(i)], places[u8(end)]
                    size += _ONE
                    end += 1
        new_rows[row + 1] = size
    return int(np.int64(size))
