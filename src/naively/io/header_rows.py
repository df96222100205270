"""Headers of several rows: Orange's types and roles, a survey's questions, units, and codes above names."""

import re
from collections import Counter
from collections.abc import Sequence

from naively.data.cell_parser import MISSING_MARKS, looks_like_date, looks_numeric
from naively.data.keys import folded
from naively.io.table import FileTable, Hints

_MOST_EXTRA_ROWS = 3
_ORANGE_TEXT = ("d", "discrete", "s", "string", "text")
_ORANGE_TYPES = (*_ORANGE_TEXT, "c", "continuous", "t", "time", "basket")
_ORANGE_ROLES = {"c": "class", "m": "meta", "i": "ignore", "w": "weight"}
# What SurveyMonkey and Qualtrics write under their headings.
_SURVEY_CELL = re.compile(r"""(Open-Ended )?Response|\{["']ImportId["']:.*""")
_CODE = re.compile(r"[A-Za-z]{0,5}[ _]?[0-9]+")


def cell_shape(cell: str) -> str:
    """What a cell looks like: "number", "date" or "flag", or "" for any other text."""
    if looks_numeric(cell):
        return "number"
    if looks_like_date(cell) or re.fullmatch("[0-9]{1,2}(:[0-9]{2}){1,2}", cell):
        return "date"
    return "flag" if cell.lower() in ("true", "false") else ""


def read_orange_rows(table: FileTable, rows: Sequence[Sequence[str]]) -> bool:
    """If the first two of the `rows` under the names are Orange's types and roles, give them to the table."""
    width = len(table.names)
    if len(rows) < 2 or width < 2:
        return False
    types, flags = ([cell.strip() for cell in (*row, *[""] * width)[:width]] for row in rows[:2])
    # A type may also be a list of the column's values, and a role may be followed by key=value pairs.
    roles = [
        {_ORANGE_ROLES.get(w, w) for w in re.split(r"(?<!\\) ", cell) if w and "=" not in w} for cell in flags
    ]
    # Rows of data can be single letters too.
    only_letters = all(len(cell) < 2 for cell in (*types, *flags))
    if (
        not any(kind in _ORANGE_TYPES for kind in types)
        or not all(kind in ("", *_ORANGE_TYPES) or " " in kind for kind in types)
        or not all(role <= set(_ORANGE_ROLES.values()) for role in roles)
        or (only_letters and not (table.separator == "\t" and all(types) and not all(flags)))
    ):
        return False
    columns = list(zip(table.names, types, roles, strict=True))
    table.default_target = next((name for name, _, role in columns if "class" in role), None)
    table.text_columns = {name for name, kind, _ in columns if kind in _ORANGE_TEXT or " " in kind}
    unused = {name for name, _, role in columns if role - {"class"}}
    # In a corpus the documents themselves are meta columns.
    has_features = len(unused | {table.default_target} - {None}) < width
    table.unused = {
        name for name, _, role in columns if role - {"class", "class" if has_features else "meta"}
    }
    return True


def count_extra_rows(rows: Sequence[Sequence[str]], width: int) -> int:
    """How many of the first `rows` under the names are more headings, and not data."""
    rows = [(*row, *[""] * width)[: min(width, 200)] for row in rows]
    count = 0
    while (
        width > 1
        and count < min(_MOST_EXTRA_ROWS, len(rows) - 1)
        and _is_heading(rows[count], rows[count + 1 :])
    ):
        count += 1
    return count


def _is_heading(row: Sequence[str], below: Sequence[Sequence[str]]) -> bool:
    """Whether several cells are out of place in their columns, and none is at home."""
    wrong_type = new_value = gaps = 0
    for index, cell in enumerate(row):
        cells = [other[index] for other in below]
        values = Counter(value for value in cells if value.lower() not in MISSING_MARKS)
        shaped = [bool(cell_shape(value)) for value in list(values.elements())[:30]]
        typed = any(shaped) and shaped.count(False) < min(_MOST_EXTRA_ROWS, len(shaped) / 2 + 1)
        if _SURVEY_CELL.fullmatch(cell) and values[cell] < 2:
            wrong_type += 2
        elif not cell:
            gaps += typed and all(cells)
        elif cell.lower() in MISSING_MARKS:
            continue
        elif typed and not cell_shape(cell):
            wrong_type += 1
        # A survey's column for a tick box holds nothing but its own heading.
        elif typed or (cell in values and (len(values) > 1 or all(cells))):
            return False
        elif cell not in values:
            new_value += 10 * (sum(count == 1 for count in values.values()) + 1) < values.total()
    # A row of units may have just one, beside gaps where the rows of data have none.
    alone = sum(cell.lower() not in MISSING_MARKS for cell in row) == wrong_type > 0 and gaps > 0
    return alone or wrong_type > 1 or (wrong_type + gaps > 0 and new_value + wrong_type > 1) or new_value > 2


def names_from_two_rows(first: list[str], second: list[str], hints: Hints) -> list[str]:
    """The second row if the first is only codes or groups, and else the first. The other fills the gaps."""
    second = (second + [""] * len(first))[: len(first)]
    wanted = hints.folded_names | ({folded(hints.target)} if isinstance(hints.target, str) else set())
    above, below = (len(wanted.intersection(map(folded, row))) for row in (first, second))
    are_names = all(second) and len(set(second)) == len(second) and max(map(len, second)) <= 40
    codes = sum(not cell or bool(_CODE.fullmatch(cell)) for cell in first)
    are_codes = len(set(first)) < len(first) or 2 * codes > len(first)
    # The names that the user or the model asks for settle it.
    if below > above or (below == above and are_names and are_codes):
        first, second = second, first
    return [name or other for name, other in zip(first, second, strict=True)]
