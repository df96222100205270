"""SQL expressions, and how each engine writes values and reads cells.

The export does not know the types of the user's columns, so each reading is valid for every type.
A cell that cannot be read as a number becomes infinity, which the model refuses.
"""

import math
import re
import string
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from typing import ClassVar

from naively.data.cell_parser import FLAGS, MISSING_MARKS, SECONDS_A_DAY
from naively.errors import SettingError, printable, quoted

FAN_OUT = 24
"""Long expressions are built as trees with this many branches, since every engine limits their depth."""
ASCII_LOWER = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)
SPACES = " \t\n\r"
_FRACTION = "([.][0-9]*)?|[.][0-9]+)([eE][-+]?[0-9]{1,3})?"
_NUMBER = f"^ *[-+]?([0-9]+{_FRACTION} *$"
# As a category, 007 is not 7, and a longer whole number would not survive as a double.
_NUMERAL = f"^ *[-+]?((0|[1-9][0-9]{{0,14}}){_FRACTION} *$"
_DATE = "^[0-9]{4}-[0-9]{2}-[0-9]{2}"
_ZONED = ":[0-9.]+ ?(Z|[-+][0-9:]+)$"


def case(branches: Iterable[tuple[str, str]], otherwise: str = "NULL", of: str = "") -> str:
    whens = " ".join(f"WHEN {test} THEN {result}" for test, result in branches)
    if not whens:
        return otherwise
    return f"CASE {of + ' ' if of else ''}{whens}{'' if otherwise == 'NULL' else ' ELSE ' + otherwise} END"


def chain(operator: str, parts: Sequence[str]) -> str:
    return _tree(parts, lambda group: f"({operator.join(group)})")


def call(function: str, parts: Sequence[str]) -> str:
    """An associative function of all the parts. One part is returned as it is."""
    return _tree(parts, lambda group: f"{function}({', '.join(group)})")


def _tree(parts: Sequence[str], join: Callable[[Sequence[str]], str]) -> str:
    while len(parts) > 1:
        groups = [parts[start : start + FAN_OUT] for start in range(0, len(parts), FAN_OUT)]
        parts = [join(group) if len(group) > 1 else group[0] for group in groups]
    return parts[0]


def search(x: str, cuts: Sequence[str], results: Sequence[str]) -> str:
    """`results[bisect_right(cuts, x)]`, as nested CASE expressions."""
    if not cuts:
        return results[0]
    step = -(-len(results) // FAN_OUT)
    starts = range(0, len(results), step)
    parts = [search(x, cuts[start : start + step - 1], results[start : start + step]) for start in starts]
    tests = [f"{x} < {cuts[start - 1]}" for start in starts[1:]]
    return case(zip(tests, parts[:-1], strict=True), parts[-1])


class Dialect(ABC):
    title: ClassVar[str]
    most_columns: ClassVar[int]
    fence: ClassVar[str]
    """Ends a subquery so that the planner does not copy its expressions into every use of them."""
    greatest: ClassVar[str] = "greatest"
    character: ClassVar[str] = "chr"
    collation: ClassVar[str] = '"C"'
    has_booleans: ClassVar[bool] = True

    @abstractmethod
    def number(self, value: float) -> str:
        """A literal of type double."""

    def exact(self, value: float) -> str:
        """A double that is right to the last bit, for comparing with cells or subtracting from them."""
        return self.number(value)

    def text(self, value: str) -> str:
        """Backslashes and control characters go by number, so that no setting or client can alter them."""
        pieces = re.split(r"([\\\x00-\x1f\x7f-\x9f])", value)
        parts = [
            f"{self.character}({ord(piece)})" if place % 2 else "'" + piece.replace("'", "''") + "'"
            for place, piece in enumerate(pieces)
            if piece
        ]
        return chain(" || ", parts or ["''"])

    def can_hold(self, text: str) -> bool:
        return True

    def name(self, name: str) -> str:
        if not name or re.search("[\0\ud800-\udfff]", name):
            raise SettingError(f'"{printable(name)}" cannot be a name in {self.title}. Rename it.')
        return '"' + name.replace('"', '""') + '"'

    def identity(self, name: str) -> str:
        """The engine takes two names for one if this is the same for both."""
        return name.translate(ASCII_LOWER)

    @abstractmethod
    def pick(self, index: str, values: Sequence[float]) -> str:
        """`values[index]`, counted from 0."""

    def not_tiny(self, x: str, least: float) -> str:
        """x, or a number of size `least` if the engine would refuse to square a smaller one."""
        return x

    @abstractmethod
    def as_number(self, cell: str, flag: bool) -> str:
        """A double, or NULL for a missing cell. With `flag`, words such as "yes" are read too."""

    @abstractmethod
    def as_days(self, cell: str) -> str:
        """Days since 1970 in UTC, from a date, a time stamp, or either as ISO text."""

    @abstractmethod
    def as_key(self, cell: str) -> str:
        """The text of a category, or NULL."""

    @abstractmethod
    def as_numeral(self, cell: str) -> str:
        """A category's value as a double if it is a plain number, or NULL."""

    def as_instant(self, cell: str) -> str | None:
        """Microseconds since 1970 in UTC from a date or time stamp, or NULL. None if there are no such types."""
        return None

    def loosened(self, key: str) -> str:
        """Text in lower case and without spaces."""
        for space in SPACES:
            key = f"replace({key}, {self.text(space)}, '')"
        return f"lower({key})"

    def _words(self, cell: str, flag: bool = False) -> str:
        """The number that a cell stands for when it is not written as one."""
        word = f"lower(trim(CAST({cell} AS TEXT)))"
        marks = ", ".join(map(self.text, sorted(MISSING_MARKS)))
        branches = [(f"coalesce({word}, '') IN ({marks})", "NULL")]
        for value in (0.0, 1.0) if flag else ():
            words = ", ".join(self.text(text) for text, meaning in FLAGS.items() if meaning == value)
            branches.append((f"{word} IN ({words})", self.number(value)))
        return case(branches, self.number(math.inf))


class SQLite(Dialect):
    title = "SQLite"
    most_columns = 2000
    fence = "LIMIT -1 OFFSET 0"
    greatest = "max"
    character = "char"
    collation = "BINARY"
    has_booleans = False

    def number(self, value: float) -> str:
        return repr(float(value)).replace("inf", "9e999")

    def exact(self, value: float) -> str:
        # SQLite may read a decimal one bit off, which would put a cell on a bin's edge in the wrong bin.
        if not math.isfinite(value) or (value % 0.125 == 0 and abs(value) < 1e12):
            return self.number(value)
        whole, denominator = float(value).as_integer_ratio()
        shift = max(0, whole.bit_length() - 53)
        bits, operator = (shift, "*") if shift else (denominator.bit_length() - 1, "/")
        factors = [2**62] * (bits // 62) + [2 ** (bits % 62)]
        return f"({whole >> shift} * 1.0{''.join(f' {operator} {factor}' for factor in factors)})"

    def pick(self, index: str, values: Sequence[float]) -> str:
        starts = [place for place, value in enumerate(values) if not place or value != values[place - 1]]
        return search(index, list(map(str, starts[1:])), [self.number(values[place]) for place in starts])

    def as_number(self, cell: str, flag: bool) -> str:
        return case([(self._is_numeric(cell), f"CAST({cell} AS REAL)")], self._words(cell, flag))

    def as_days(self, cell: str) -> str:
        # The date functions know an offset only as +01:00, while PostgreSQL writes +01 and others +0100.
        with_colon = f"substr({cell}, 1, length({cell}) - 2) || ':' || substr({cell}, -2)"
        offsets = [
            (f"{cell} GLOB '*:*[+-][0-9][0-9]'", f"{cell} || ':00'"),
            (f"{cell} GLOB '*:*[+-][0-9][0-9][0-9][0-9]'", with_colon),
        ]
        text = case(offsets, f"replace({cell}, ' UTC', '')")
        # They also round to a thousandth of a second, so the fraction is read apart.
        whole = f"strftime('%s', substr({text}, 1, 19) || ltrim(substr({text}, 20), '.0123456789'))"
        fraction = case([(f"substr({cell}, 20, 1) = '.'", f"CAST(substr({cell}, 20) AS REAL)")], "0")
        days = f"({whole} * 1000000 + round({fraction} * 1e6)) / 1e6 / {SECONDS_A_DAY}"
        dated = case([(f"{cell} GLOB '[0-9][0-9][0-9][0-9]-*'", days)])
        return f"coalesce({dated}, {self._words(cell)})"

    def as_key(self, cell: str) -> str:
        # A cast keeps only 15 digits of a real, which may then spell another key.
        return case([(f"typeof({cell}) = 'real'", f"printf('%!.17g', {cell})")], f"CAST({cell} AS TEXT)")

    def as_numeral(self, cell: str) -> str:
        plain = f"abs({cell} * 1.0) < 1e15 AND ltrim({cell}, ' +-') NOT GLOB '0[0-9]*'"
        return case([(f"typeof({cell}) = 'real' OR {self._is_numeric(cell)} AND {plain}", f"{cell} * 1.0")])

    @staticmethod
    def _is_numeric(cell: str) -> str:
        """The comparison turns text into a number only if all of it is one."""
        return f"CAST({cell} AS NUMERIC) = {cell}"


class DuckDB(Dialect):
    title = "DuckDB"
    most_columns = 10_000
    fence = ""

    def number(self, value: float) -> str:
        text = repr(float(value))
        if math.isinf(value):
            return f"'{text}'::DOUBLE"
        return text if "e" in text else f"{text}e0"

    def pick(self, index: str, values: Sequence[float]) -> str:
        return f"('[{','.join(map(repr, values))}]'::DOUBLE[])[{index} + 1]"

    def as_number(self, cell: str, flag: bool) -> str:
        number = f"TRY_CAST({cell} AS DOUBLE)"
        seconds = f"epoch(TRY_CAST(CAST({cell} AS TEXT) AS INTERVAL))"
        branches = [(f"typeof({cell}) = 'INTERVAL'", seconds), (f"isnan({number})", "NULL")]
        return case(branches, f"coalesce({number}, {self._words(cell, flag)})")

    def as_days(self, cell: str) -> str:
        days = f"{self._microseconds(cell)} / 1e6 / {SECONDS_A_DAY}"
        dated = case([(f"regexp_matches(CAST({cell} AS TEXT), '{_DATE}')", days)])
        return f"coalesce({dated}, {self._words(cell)})"

    def as_instant(self, cell: str) -> str:
        return case([(f"regexp_matches(typeof({cell}), '^(DATE|TIMESTAMP)')", self._microseconds(cell))])

    @staticmethod
    def _microseconds(cell: str) -> str:
        # A cast reads an offset only straight after the seconds.
        text = f"replace(replace(CAST({cell} AS TEXT), ' +', '+'), ' -', '-')"
        text = f"regexp_replace({text}, '^(.{{13}}:[0-9]{{2}})([-+Z])', '\\1:00\\2')"
        zoned, naive = (f"epoch_us(TRY_CAST({text} AS {kind}))" for kind in ("TIMESTAMPTZ", "TIMESTAMP"))
        return case([(f"regexp_matches({text}, '{_ZONED}')", zoned)], naive)

    def as_key(self, cell: str) -> str:
        hole = f"typeof({cell}) IN ('FLOAT', 'DOUBLE') AND isnan(TRY_CAST({cell} AS DOUBLE))"
        return case([(hole, "NULL")], f"CAST({cell} AS TEXT)")

    def as_numeral(self, cell: str) -> str:
        text = f"CAST({cell} AS TEXT)"
        return case([(f"regexp_matches({text}, '{_NUMERAL}')", f"TRY_CAST({text} AS DOUBLE)")])


class PostgreSQL(Dialect):
    title = "PostgreSQL"
    most_columns = 1664
    fence = "OFFSET 0"
    LONGEST_NAME = 63

    def number(self, value: float) -> str:
        return f"'{float(value)!r}'::float8"

    def can_hold(self, text: str) -> bool:
        return "\0" not in text

    def identity(self, name: str) -> str:
        return name.encode(errors="replace")[: self.LONGEST_NAME].decode(errors="ignore")

    def pick(self, index: str, values: Sequence[float]) -> str:
        return f"('{{{','.join(map(repr, values))}}}'::float8[])[{index} + 1]"

    def not_tiny(self, x: str, least: float) -> str:
        return f"greatest(abs({x}), {self.number(least)})"

    def as_number(self, cell: str, flag: bool) -> str:
        text = f"{cell}::text"
        number = f"nullif({text}::float8, 'NaN')"
        branches = [
            (self._has_type(cell, "float8", "int2", "int4", "int8", "numeric"), number),
            (self._has_type(cell, "float4"), f"nullif({text}::float4::float8, 'NaN')"),
            (self._has_type(cell, "bool"), f"({text} = 'true')::int::float8"),
            self._money(cell),
            (self._has_type(cell, "interval"), f"extract(epoch FROM {text}::interval)::float8"),
            (f"{text} ~ '{_NUMBER}'", number),
        ]
        return case(branches, self._words(cell, flag))

    def as_days(self, cell: str) -> str:
        days = f"({self._seconds(cell)})::float8 / {SECONDS_A_DAY}"
        return case([(f"{self._iso(cell)} ~ '{_DATE}'", days)], self._words(cell))

    def as_instant(self, cell: str) -> str:
        dated = self._has_type(cell, "date", "timestamp", "timestamptz")
        return case([(dated, f"round(({self._seconds(cell)})::numeric * 1000000)")])

    def as_key(self, cell: str) -> str:
        branches = [
            (self._has_type(cell, "float4", "float8", "numeric"), f"nullif({cell}::text, 'NaN')"),
            # A cast would add /32 to an address, which no client shows.
            (self._has_type(cell, "inet"), f"concat({cell})"),
        ]
        return case(branches, f"{cell}::text")

    def as_numeral(self, cell: str) -> str:
        # A code such as 12E456 is beyond a double, and casting it would be an error.
        text = f"{cell}::text"
        in_range = f"abs({text}::numeric) BETWEEN 1e-307 AND 1e308 OR {text}::numeric = 0"
        return case([self._money(cell), (f"{text} ~ '{_NUMERAL}'", case([(in_range, f"{text}::float8")]))])

    def _money(self, cell: str) -> tuple[str, str]:
        return self._has_type(cell, "money"), f"{cell}::text::money::numeric::float8"

    def _seconds(self, cell: str) -> str:
        text = self._iso(cell)
        zoned, naive = (f"extract(epoch FROM {text}::{kind})" for kind in ("timestamptz", "timestamp"))
        return case([(f"{text} ~ '{_ZONED}'", zoned)], naive)

    @staticmethod
    def _iso(cell: str) -> str:
        """The cell as text. JSON writes dates in ISO form whatever the session's DateStyle is."""
        return f"(to_json({cell}) #>> '{{}}')"

    @staticmethod
    def _has_type(cell: str, *types: str) -> str:
        """`coalesce` turns a domain into its base type."""
        return f"pg_typeof(coalesce({cell}, NULL)) = ANY ('{{{','.join(types)}}}'::regtype[])"


_DIALECTS: dict[str, Dialect] = {"sqlite": SQLite(), "duckdb": DuckDB(), "postgresql": PostgreSQL()}


def dialect_named(name: str) -> Dialect:
    key = str(name).lower()
    dialect = _DIALECTS.get("postgresql" if key == "postgres" else key)
    if dialect is None:
        raise SettingError(f"There is no SQL dialect {quoted(name)}. Choose one of: {', '.join(_DIALECTS)}.")
    return dialect
