"""Guess the separator and the quote of delimited text from its first lines."""

import re
from collections import Counter
from collections.abc import Sequence

from naively.data.cell_parser import looks_numeric
from naively.data.keys import folded
from naively.io.records import CsvDialect, split_records
from naively.io.table import Hints

# A table of one column is split at a character that text does not hold.
NO_SEPARATOR = "\x1f"

# Between equals the rarer character wins: commas turn up inside cells far more often than tabs do.
_PREFERENCE = {"\t": 0.003, ";": 0.002, "|": 0.001, ",": 0.0, " ": -0.001}
_BADLY_CUT = re.compile(r"""[\t;|,]|^"|"$|^[-+\d.?]++(?: ++[-+\d.?]++)+$""")
_SINGLE_QUOTED = re.compile(r"(?:^|(?<=[,;\t| ]))'[^'\n]*'(?=[,;\t| ]|$)", re.MULTILINE)
_LINES_TO_JUDGE = 500


def guess_dialect(head: str, hints: Hints, declared: str | None) -> CsvDialect:
    options = hints.options
    text = "".join(line + "\n" for line in head.lstrip("\n").split("\n", _LINES_TO_JUDGE)[:-1])
    quote = _guess_quote(text) if options.quote is None else options.quote
    separator = options.separator or declared or _guess_separator(text, quote, hints)
    if options.quote is None and separator == "\t" and _has_stray_quotes(head):
        quote = ""
    return CsvDialect(separator, quote)


def usual_width(rows: Sequence[Sequence[str]]) -> int:
    """The commonest length of the rows that have several cells; of equally common ones, the first."""
    widths = Counter(len(row) for row in rows if len(row) > 1)
    return widths.most_common(1)[0][0] if widths else 1


def is_comment(row: Sequence[str]) -> bool:
    return row[0].lstrip().startswith(("#", "%", "//", "@"))


def _guess_quote(text: str) -> str:
    if '"' in text or "'" not in text:
        return '"'
    return "'" if 2 * len(_SINGLE_QUOTED.findall(text)) >= 0.95 * text.count("'") else '"'


def _guess_separator(text: str, quote: str, hints: Hints) -> str:
    known = hints.folded_names
    if folded(text.lstrip().partition("\n")[0].strip('"')) in known:
        return NO_SEPARATOR
    scores = {mark: _fitness(text, CsvDialect(mark, quote)) for mark in _PREFERENCE if mark in text}
    if "\t" in text:
        scores[" "] = _fitness(text, CsvDialect(" ", quote))
    elif " " in scores:
        scores[" "] -= 0.1
    lone_text = hints.expected is not None and [column.kind for column in hints.expected.columns] == ["text"]
    if lone_text and not known & set(re.split(r"""[\s"']+""", folded(text.partition("\n")[0]))):
        scores.pop(" ", None)
    best = max(scores, key=lambda mark: scores[mark] + _PREFERENCE[mark], default=NO_SEPARATOR)
    return best if scores.get(best, 0) > 0 else NO_SEPARATOR


def _fitness(text: str, dialect: CsvDialect) -> float:
    """A consistency score: higher where rows are equally long and cells look whole, 0 if implausible."""
    records, _ = split_records(text, dialect, 1, final=True)
    rows = [cells for _, cells in records if cells and any(map(str.strip, cells))]
    rows = [row for row in rows if not is_comment(row)] or rows
    width = usual_width(rows)
    if width == 1:
        return 0
    full = [row for row in rows if len(row) == width]
    # Titles are not held against a separator, as long as a table follows them.
    above = rows.index(full[0]) if len(full) > 2 else 0
    even = len(full) / (len(rows) - 0.8 * above)
    if dialect.separator == " ":
        plausible = even >= 0.8 or (len(rows) < 10 and len(full) >= max(2, len(rows) - 1))
    else:
        plausible = even > 0.6 or sum(len(row) > 1 for row in rows) >= 0.9 * len(rows)
    cells = [cell.strip() for row in full[:30] for cell in row[:200]]
    whole = sum(not _BADLY_CUT.search(cell) or looks_numeric(cell) for cell in cells) / len(cells)
    return even + whole / 2 if plausible else 0


def _has_stray_quotes(head: str) -> bool:
    """Whether every line is a whole row as it stands, and some quote is not one that a writer would add."""
    if '"' not in head:
        return False
    lines = [line for line in head.split("\n") if line]
    if len({line.count("\t") for line in lines}) > 1:
        return False
    cells = [cell for line in lines if '"' in line for cell in line.split("\t") if '"' in cell]
    stray = sum(not re.fullmatch(r' *"[^"]*+(?:""[^"]*+)*" *', cell) for cell in cells)
    return stray > len(cells) / 2
