"""Split delimited text and read its cells. See `kernels.delimited`.

The text is taken a few hundred rows at a time: first the end of every cell is found, 64 bytes a
step, and then each column is read in a loop of its own.
"""

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from naively.arrays import Array, Floats, Ints
from naively.kernels.compiled.jit import inline, kernel
from naively.kernels.compiled.lanes import bytes_equal, eight_bytes

SKIP, NUMBER, CODE = range(3)
LINE_FEED, CARRIAGE_RETURN, MINUS, POINT, ZERO = b"\n\r-.0"
CELLS_AT_ONCE = 4096
# Up to 15 digits and the power of ten are both exact, so one division rounds correctly (Clinger, 1990).
MOST_DIGITS = 15
POWERS = 10.0 ** np.arange(MOST_DIGITS + 1)
FIRST_BYTES = np.array([(1 << 8 * count) - 1 for count in range(9)], np.uint64)
ZEROS, HIGH_BITS = np.uint64(0x3030303030303030), np.uint64(0x8080808080808080)
GOLDEN = np.uint64(0x9E3779B97F4A7C15)
u8 = np.uint64


@kernel("const u1[::1]")
def survey(data: Array) -> tuple[int, bool]:
    feeds, odd, whole = 0, u8(0), len(data) // 64 * 64
    for at in range(0, whole, 64):
        found = bytes_equal(data, at, LINE_FEED)
        while found:
            feeds += 1
            found &= found - u8(1)
        odd |= bytes_equal(data, at, CARRIAGE_RETURN)
        for word in range(8):
            odd |= eight_bytes(data, at + 8 * word) & HIGH_BITS
    for byte in data[whole:]:
        feeds += byte == LINE_FEED
        odd |= u8(byte == CARRIAGE_RETURN or byte > 127)
    return feeds, not odd


@kernel("const u1[::1], i8, i8[::1]")
def find_byte(data: Array, byte: int, places: Ints) -> int:
    """Returns how often it occurs, which may be more than `places` has room for."""
    count, whole = 0, len(data) // 64 * 64
    for at in range(0, whole, 64):
        found = bytes_equal(data, at, byte)
        while found and count < len(places):
            places[u8(count)] = at + np.int64(trailing_zeros(found))
            count += 1
            found &= found - u8(1)
        # LLVM knows this loop for one instruction.
        while found:
            count += 1
            found &= found - u8(1)
    for at in range(whole, len(data)):
        if data[at] == byte and count < len(places):
            places[count] = at
        count += data[at] == byte
    return count


@inline
def _find_ends(data: Array, stop: int, separator: int, quote: int, marks: Ints) -> int:
    """From after `marks[0]`, note each separator and line feed outside quotes, and count them."""
    count, inside = 0, u8(0)
    for at in range(marks[0] + 1, stop, 64):
        ends = bytes_equal(data, at, separator) | bytes_equal(data, at, LINE_FEED)
        # A running exclusive or of the quotes is set between an opening and a closing one.
        quoted = bytes_equal(data, at, quote) if quote >= 0 else u8(0)
        for doubling in range(6):
            quoted ^= quoted << u8(1 << doubling)
        quoted ^= inside
        inside = u8(0) - (quoted >> u8(63))
        ends &= ~quoted & (~u8(0) >> u8(max(0, at + 64 - stop)))
        while ends:
            # A few idle turns cost less than a wrong guess of where the loop ends. The last place is spare.
            for _ in range(12):
                marks[u8(min(count + 1, len(marks) - 1))] = at + np.int64(trailing_zeros(ends))
                count += ends != 0
                ends &= ends - u8(1)
    return count


@kernel("const u1[::1], i8, i8, i8, i8[::1]")
def find_cell_ends(data: Array, stop: int, separator: int, quote: int, marks: Ints) -> int:
    """Fills `marks` from its second place, and returns the count. `data` has 64 spare bytes after `stop`."""
    marks[0] = -1
    return _find_ends(data, stop, separator, quote, marks)


@inline
def _read_numbers(data: Array, quote: int, befores: Ints, ends: Ints, out: Floats) -> bool:
    plain = True
    for row in range(len(ends)):
        start, end = befores[row] + 1, ends[row]
        quoted = (data[u8(start)] == quote) & (data[u8(max(start, end - 1))] == quote)
        start, end = start + quoted, end - quoted
        if 0 < end - start <= 8:
            # Up to eight digits at once, padded with zeros in front: pairs, then fours, then all.
            word = (eight_bytes(data, start) ^ ZEROS) << u8(8 * (8 - end + start))
            if not (word | (word + u8(0x7676767676767676))) & HIGH_BITS:
                word = (word * u8(10) + (word >> u8(8))) & u8(0x00FF00FF00FF00FF)
                word = (word * u8(100) + (word >> u8(16))) & u8(0x0000FFFF0000FFFF)
                out[row] = np.int64((word * u8(10_000) + (word >> u8(32))) & u8(0xFFFFFFFF))
                continue
        negative = data[u8(start)] == MINUS
        whole = digits = decimals = points = 0
        for at in range(u8(start + negative), u8(max(end, 0))):
            digit = int(np.int64(data[at])) - ZERO
            is_digit = bool(u8(digit) <= u8(9))
            whole = whole * 10 + digit if is_digit else whole
            digits += is_digit
            decimals += points
            points += data[at] == POINT
        fits = (digits + points + negative == end - start) & (points <= 1) & (0 < digits <= MOST_DIGITS)
        plain &= fits | (start == end)
        value = whole / POWERS[u8(min(decimals, MOST_DIGITS))]
        out[row] = (-value if negative else value) if fits else np.nan
    return plain


@inline
def _word(data: Array, start: int, left: int) -> np.uint64:
    return u8(eight_bytes(data, start) & FIRST_BYTES[u8(min(max(left, 0), 8))])


@inline
def _read_codes(
    data: Array, befores: Ints, ends: Ints, slots: Ints, known: Ints, found: int, out: Ints
) -> int:
    """`known` holds each string's start, length and first three words. Returns their number, or -1 if too many."""
    last_slot = u8(len(slots) - 1)
    for row in range(len(ends)):
        start = befores[row] + 1
        size = ends[row] - start
        a, b, c = (
            _word(data, start, size),
            _word(data, start + 8, size - 8),
            _word(data, start + 16, size - 16),
        )
        mixed = ((a * GOLDEN + b) * GOLDEN + c) * GOLDEN
        # A `range` with a step costs more to set up than most cells do to read.
        offset = 24
        while offset < size:
            mixed = (mixed + _word(data, start + offset, size - offset)) * GOLDEN
            offset += 8
        slot = ((mixed ^ (mixed >> u8(32))) * GOLDEN) >> u8(48) & last_slot
        while True:
            code = int(np.int64(slots[slot])) - 1
            if code < 0:
                if found == len(known):
                    return -1
                code, found = found, found + 1
                known[code, 0], known[code, 1], slots[slot] = start, size, found
                known[code, 2], known[code, 3], known[code, 4] = a, b, c
                break
            at = u8(code)
            same = (
                (known[at, 1] == u8(size)) & (known[at, 2] == a) & (known[at, 3] == b) & (known[at, 4] == c)
            )
            offset = 24
            while same and offset < size:
                other = int(np.int64(known[at, 0])) + offset
                same = _word(data, start + offset, size - offset) == _word(data, other, size - offset)
                offset += 8
            if same:
                break
            slot = (slot + u8(1)) & last_slot
        out[row] = code
    return found


@kernel(
    "const u1[::1], const i8[::1], i8, i8, u1[::1], const i8[::1], f8[:, ::1], u2[:, ::1], u2[:, ::1], "
    "u8[:, :, ::1], i8[::1]"
)
def split(
    data: Array,
    row_ends: Ints,
    separator: int,
    quote: int,
    modes: Ints,
    places: Ints,
    numbers: Floats,
    codes: Ints,
    slots: Ints,
    known: Ints,
    found: Ints,
) -> bool:
    """`data` has 64 spare bytes at its end. A column that is not what its mode says is switched to `SKIP`."""
    width = len(modes)
    step = max(1, CELLS_AT_ONCE // width)
    marks = np.empty(step * width + 2, np.int64)
    for top in range(0, len(row_ends), step):
        rows = min(step, len(row_ends) - top)
        marks[0] = row_ends[top - 1] - 1 if top else -1
        if _find_ends(data, row_ends[top + rows - 1], separator, quote, marks) != rows * width:
            return False
        for row in range(rows):
            if marks[(row + 1) * width] != row_ends[top + row] - 1:
                return False
        for column in range(width):
            befores, ends = marks[column : rows * width : width], marks[column + 1 : rows * width + 1 : width]
            place = places[column]
            if modes[column] == NUMBER and not _read_numbers(
                data, quote, befores, ends, numbers[place, top:]
            ):
                modes[column] = SKIP
            if modes[column] == CODE:
                out = codes[place, top:]
                found[place] = _read_codes(data, befores, ends, slots[place], known[place], found[place], out)
                modes[column] = SKIP if found[place] < 0 else CODE
    return True
