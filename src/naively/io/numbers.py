"""Numbers as people write them: either decimal mark, grouped thousands, currency and per cent."""

import re

import polars as pl

_SPACE = "[ '’\u00a0\u202f]"
_EXPONENT = "(?:[eE][-+]?[0-9]+)?"
_CURRENCY = "[$€£¥₹]"
# Such a number is a thousand times larger under one decimal mark than under the other.
_EITHER = "^[-+]?[1-9][0-9]{0,2}[.,][0-9]{3}$"


def _notation(mark: str) -> str:
    point, group = (r"\.", ",") if mark == "." else (",", r"\.")
    grouped = "|".join(f"[1-9][0-9]{{0,2}}(?:{gap}[0-9]{{3}})+" for gap in (group, _SPACE))
    lakhs = "|[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}" if mark == "." else ""
    return f"^[-+]?(?:(?:[0-9]+|{grouped}{lakhs})(?:{point}[0-9]*)?|{point}[0-9]+){_EXPONENT}$"


_NOTATIONS = {mark: _notation(mark) for mark in ".,"}
_ANY_NOTATION = re.compile("|".join(_NOTATIONS.values()))


def looks_numeric(cell: str) -> bool:
    return len(cell) < 50 and bool(_ANY_NOTATION.match(cell.strip("$€£¥₹% ").replace("−", "-")))


def _bare(texts: pl.Series) -> pl.Series:
    """Without currency or per cent signs, and with a plain minus for a typeset one or for brackets."""
    if not texts.str.contains("[^-+0-9.,eE]").any():
        return texts
    texts = texts.str.normalize("NFKC").str.replace("−", "-", literal=True)
    texts = texts.str.replace(rf"^\(({_CURRENCY}?[0-9][0-9.,]*)\)$", "-${1}")
    return texts.str.replace(f"^([-+]?){_CURRENCY} ?| ?(?:{_CURRENCY}|%)$", "${1}")


def parse_numbers(texts: pl.Series, mark: str | None, only: bool = False) -> pl.Series:
    """Floats from trimmed cells, with null for a cell that is no number.

    A cell that makes sense under one decimal mark alone is read by it, unless `only` holds it to `mark`.
    Without a mark, "1,234" could be either and is null, while "1.234" is what Python takes it for.
    """
    bare = _bare(texts)
    marks = [mark or "."] if only else [",", "."] if mark == "," else [".", ","]
    numbers = texts.cast(pl.Float64, strict=False)
    numbers = numbers.set(numbers.is_finite().fill_null(False), None)
    for candidate in marks:
        digits = bare.str.replace_all(f"{_SPACE}|{',' if candidate == '.' else '[.]'}", "")
        read = digits.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
        numbers = read.zip_with(numbers.is_null() & bare.str.contains(_NOTATIONS[candidate]), numbers)
    if mark is None:
        numbers = numbers.set((bare.str.contains(_EITHER) & bare.str.contains(",")).fill_null(False), None)
    return (numbers / 100).zip_with(texts.str.ends_with("%").fill_null(False), numbers).alias(texts.name)


def evident_marks(texts: pl.Series) -> set[str]:
    """The decimal marks without which some of these cells would be no number."""
    bare = _bare(texts.filter(texts.str.contains("[.,]")))
    point, comma = (bare.str.contains(_NOTATIONS[mark]) for mark in ".,")
    return {mark for mark, alone in ((".", point & ~comma), (",", comma & ~point)) if alone.any()}


def doubtful(texts: pl.Series) -> pl.Series:
    """The cells whose value depends on the decimal mark."""
    return texts.filter(_bare(texts).str.contains(_EITHER))
