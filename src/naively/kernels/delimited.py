"""Split blocks of well-formed CSV: find the ends of rows and cells, and read numbers and categories.

`cell_ends` finds any cell. `read_columns` is a short cut on the same scan, for large files only: it gives
numbers and dictionary codes without making a string of each cell, so it has no NumPy form.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from naively.arrays import Array, Floats, Ints
from naively.kernels.dispatch import compiled_pays
from naively.kernels.threads import spans

GROUP = "delimited"
CACHED_BYTES = 1 << 19
SECONDS_PER_BYTE = 2.5e-9
MOST_STRINGS = 1024


def survey(data: bytes) -> tuple[int, bool]:
    """The number of line feeds, and whether all is ASCII with no carriage return. Compiled, it is one pass."""
    array = np.frombuffer(data, np.uint8)
    if not compiled_pays(GROUP, len(data) * 2e-10):
        feeds = sum(
            int(np.count_nonzero(array[part] == ord("\n"))) for part in spans(len(data), CACHED_BYTES)
        )
        return feeds, data.isascii() and b"\r" not in data
    from naively.kernels.compiled import delimited

    feeds, plain = delimited.survey(array)
    return feeds, plain


def places_of(data: bytes, byte: bytes) -> Array:
    """Where `byte` occurs."""
    array = np.frombuffer(data, np.uint8)
    if not compiled_pays(GROUP, len(data) * 6e-10):
        return np.flatnonzero(array == byte[0])
    from naively.kernels.compiled import delimited

    # Most of a generous guess is never touched, and so costs nothing.
    places = np.empty(len(data) // 32, np.int64)
    if (count := delimited.find_byte(array, byte[0], places)) > len(places):
        delimited.find_byte(array, byte[0], places := np.empty(count, np.int64))
    return places[:count]


def cell_ends(data: bytes, row_ends: Ints, separator: str, quote: str, width: int) -> Ints | None:
    """The offset of the separator or line feed after each cell, as rows by columns.

    `row_ends` has the offset after each row's line feed. The result is None unless each row has `width` cells.
    """
    cells = len(row_ends) * width
    if cells > len(data):
        return None
    if compiled_pays(GROUP, len(data) * SECONDS_PER_BYTE):
        from naively.kernels.compiled import delimited

        marks = np.empty(cells + 2, np.int64)
        count = delimited.find_cell_ends(_padded(data), len(data), *_bytes_of(separator, quote), marks)
        ends = marks[1 : count + 1]
    else:
        array = np.frombuffer(data, np.uint8)
        is_end = (array == ord(separator)) | (array == ord("\n"))
        if quote and quote.encode() in data:
            is_end &= ~np.logical_xor.accumulate(array == ord(quote))
        ends = np.flatnonzero(is_end)
    whole = len(ends) == cells and np.array_equal(ends[width - 1 :: width] + 1, row_ends)
    return ends.reshape(-1, width) if whole else None


def _padded(data: bytes) -> Array:
    """The compiled scan reads 64 bytes at a time. NumPy copies without the interpreter lock."""
    return np.concatenate([np.frombuffer(data, np.uint8), np.zeros(64, np.uint8)])


def _bytes_of(separator: str, quote: str) -> tuple[int, int]:
    return ord(separator), ord(quote) if quote else -1


class DictionaryCodes(NamedTuple):
    """Each row's position among the distinct cells, which are as they were written, quotes included."""

    codes: Ints
    cells: list[bytes]


def read_columns(
    data: bytes, row_ends: Ints, separator: str, quote: str, as_number: Sequence[bool | None]
) -> list[Floats | DictionaryCodes | None] | None:
    """Each column as numbers (NaN where empty) or as codes, as `as_number` says; None is to skip it.

    A column comes back as None if it has a number of over 15 digits or in another notation, or too
    many different strings. The result is None unless every record is whole.
    `row_ends` has the rising offsets after the records' line feeds.
    """
    from naively.kernels.compiled import delimited

    rows = len(row_ends)
    assert row_ends[-1] <= len(data)
    wanted = {None: delimited.SKIP, True: delimited.NUMBER, False: delimited.CODE}
    modes = np.array([wanted[choice] for choice in as_number], np.uint8)
    is_number, is_code = modes == delimited.NUMBER, modes == delimited.CODE
    places = np.where(is_number, is_number.cumsum(), is_code.cumsum()).astype(np.int64) - 1
    numbers, codes = np.empty((is_number.sum(), rows)), np.empty((is_code.sum(), rows), np.uint16)
    most = min(MOST_STRINGS, 1 << rows.bit_length())
    slots, known = np.zeros((len(codes), 4 * most), np.uint16), np.empty((len(codes), most, 5), np.uint64)
    found = np.zeros(len(codes), np.int64)
    text = _padded(data), np.ascontiguousarray(row_ends, np.int64)
    marks = _bytes_of(separator, quote)
    if not delimited.split(*text, *marks, modes, places, numbers, codes, slots, known, found):
        return None

    def column(mode: int, place: int) -> Floats | DictionaryCodes | None:
        if mode == delimited.CODE:
            cells = known[place, : found[place], :2].tolist()
            return DictionaryCodes(codes[place], [data[start : start + size] for start, size in cells])
        return numbers[place] if mode == delimited.NUMBER else None

    return list(map(column, modes.tolist(), places.tolist()))
