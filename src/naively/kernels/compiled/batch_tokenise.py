"""Tokenise UTF-8. The rules are those of `kernels/tokeniser.py`; Python has checked the encoding."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.cpython.unsafe.numbers import trailing_zeros
from numba.extending import intrinsic

from naively.arrays import Array
from naively.kernels.compiled.jit import inline, kernel

_WORD, _MARK, _SPACELESS, _SYMBOL = b"wmsp"
# What is known of each byte: it lies in a unit, in a word, or first in a unit that is no word; a mark
# after it joins its unit; and it is not ASCII.
_IN_UNIT, _IN_WORD, _LEADS, _TAKES_MARKS, _WIDE = 1, 2, 4, 8, 128
_LETTER = _IN_UNIT | _IN_WORD | _TAKES_MARKS
_BLANK = 32
_ONE = np.uint64(1)
u1, u8 = np.uint8, np.uint64


def _define_bits(_: Any, flags: Any, at: Any, flag: Any) -> Any:
    """Bit i says whether `flags[at + i]` has the flag, for 64 bytes."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = ir.VectorType(ir.IntType(8), 64)
        data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        loaded = builder.load(
            builder.bitcast(builder.gep(data, [arguments[1]]), vector.as_pointer()), align=1
        )
        masked = builder.and_(loaded, vector([flag.literal_value] * 64))
        return builder.bitcast(builder.icmp_unsigned("!=", masked, vector(None)), ir.IntType(64))

    return types.uint64(flags, types.int64, flag), generate


_bits = intrinsic(prefer_literal=True)(_define_bits)


@inline
def _within(byte: np.uint8, first: int, count: int) -> np.uint8:
    return u1(u1(byte - u1(first)) < u1(count))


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


@kernel("const u1[::1], const u1[::1], b1, u1[::1], u1[::1]")
def classify(raw: Array, kinds: Array, rich: bool, data: Array, flags: Array) -> int:
    """Lower ASCII and flag each byte. Returns a code point that `kinds` lacks, else -1 if any is spaceless.

    `raw` ends in at least 64 spaces.
    """
    symbol = u1((_IN_UNIT | _LEADS) * rich)
    for i in range(len(raw)):
        data[i] = byte = u1(raw[i] | u1(32) * _within(raw[i], 65, 26))
        letter = _within(byte, 97, 26) | _within(byte, 48, 10) | _within(byte, 95, 1)
        flags[i] = u1(_LETTER) if letter else symbol if _within(byte, 33, 94) else u1(byte & u1(_WIDE))
    outcome = 0
    for block in range(0, len(raw) - 63, 64):
        wide = _bits(flags, block, _WIDE)
        while wide:
            at = block + np.int64(trailing_zeros(wide))
            code, width = _code_point(data, u8(at)), _width(data[at])
            kind, flag = kinds[code], 0
            if kind == 0:
                return int(np.int64(code))
            if kind == _WORD:
                flag = _LETTER
            elif kind == _SPACELESS:
                flag, outcome = _IN_UNIT | _LEADS | _TAKES_MARKS, -1
            elif kind == _SYMBOL:
                flag = int(symbol)
            elif kind == _MARK and at > 0 and flags[at - 1] & _TAKES_MARKS:
                flag = flags[at - 1] & ~_LEADS
            flags[at] = flag
            for i in range(1, width):
                flags[at + i] = flag & ~_LEADS
                wide &= wide - _ONE
            wide &= wide - _ONE
    return outcome


@kernel("const u1[::1], const u1[::1], const i8[::1], b1, u4[::1], u4[::1], i8[::1], b1[::1]")
def units(
    data: Array,
    flags: Array,
    edges: Array,
    rich: bool,
    starts: Array,
    ends: Array,
    rows: Array,
    spaceless: Array,
) -> int:
    """Edges are found 64 bytes at a time, since a branch at each would be mispredicted."""
    begun = ended = word_before = unit_before = u8(0)
    for block in range(0, edges[-1], 64):
        word, unit = _bits(flags, block, _IN_WORD), _bits(flags, block, _IN_UNIT)
        begins = _bits(flags, block, _LEADS) | word & ~(word << _ONE | word_before)
        stops = (unit << _ONE | unit_before) & (begins | ~unit)
        word_before, unit_before = word >> u8(63), unit >> u8(63)
        while begins:
            starts[begun] = u8(block) + trailing_zeros(begins)
            begun, begins = begun + _ONE, begins & begins - _ONE
        while stops:
            ends[ended] = u8(block) + trailing_zeros(stops)
            ended, stops = ended + _ONE, stops & stops - _ONE
    size = found = u8(0)
    rows[0] = 0
    for row in range(len(edges) - 1):
        while found < begun and starts[found] < edges[row + 1]:
            starts[size], ends[size] = start, end = starts[found], ends[found]
            width, alone = 1, False
            if data[start] >= 0x80:
                width, alone = _width(data[start]), flags[start] == _IN_UNIT | _LEADS | _TAKES_MARKS
            spaceless[size] = alone
            size += u8(rich | alone | (np.int64(end) - np.int64(start) > width))
            found += _ONE
        rows[row + 1] = size
    return int(np.int64(size))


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
    "const u1[::1], const u4[::1], const u4[::1], const i8[::1], i8, i8, i8, "
    "u4[::1], u4[::1], u4[::1], i8[::1]"
)
def character_grams(
    line: Array,
    starts: Array,
    ends: Array,
    rows: Array,
    low: int,
    high: int,
    clipped: int,
    places: Array,
    new_starts: Array,
    new_ends: Array,
    new_rows: Array,
) -> int:
    """`places` is room for the start of each character that is read, and the end of the last."""
    size = u8(0)
    new_rows[0] = 0
    for row in range(len(rows) - 1):
        if rows[row + 1] > rows[row]:
            at, stop, length = starts[rows[row]] - 1, ends[rows[row + 1] - 1] + 1, 0
            may_fit = clipped or stop - at < 4 * len(places)
            while may_fit and at < stop and length < len(places) - 1:
                places[length] = at
                at += _width(line[at])
                length += 1
            places[length] = at
            for i in range(length if at == stop or clipped else 0):
                end, last = i + low, min(i + high, length)
                while end <= last:
                    new_starts[size], new_ends[size] = places[u8(i)], places[u8(end)]
                    size += _ONE
                    end += 1
        new_rows[row + 1] = size
    return int(np.int64(size))
