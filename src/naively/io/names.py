"""Match the names that a user, a model or an earlier file gives to the columns of a file."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

from naively.data.keys import folded, listed, suggestion
from naively.errors import DataError, quoted
from naively.io.options import Expected, Layout
from naively.io.table import FileTable, position_name

LAST = -1
Name = TypeVar("Name", bound=str | int)
GUESS_COLUMNS = ("guess", "confidence")
"""`suggest` adds these. Its file can still be read after one that lacks them."""


def _squeezed(name: str) -> str:
    """One spelling for "Body Mass", "body_mass", "bodyMass" and R's "Body.Mass", and for pandas' blanks."""
    if unnamed := re.fullmatch("Unnamed: ([0-9]{1,6})", name):
        return position_name(int(unnamed[1]))
    return re.sub(r"[\s_]|(?<![0-9])[.-]|[.-](?![0-9])", "", folded(name))


def match_names(wanted: Sequence[str], names: Sequence[str]) -> dict[str, str]:
    """Each wanted name's column, where it has one: as spelt, or else the only one that is spelt alike."""
    matched: dict[str, str] = {}
    spellings: tuple[Callable[[str], str], ...] = (str, folded, _squeezed)
    for spelling in spellings:
        taken = set(matched.values())
        groups: dict[str, tuple[list[str], list[str]]] = defaultdict(lambda: ([], []))
        for name in wanted:
            if name not in matched:
                groups[spelling(name)][0].append(name)
        for name in names if groups else ():
            if name not in taken:
                groups[spelling(name)][1].append(name)
        matched |= {ours[0]: theirs[0] for ours, theirs in groups.values() if len(ours) == len(theirs) == 1}
    return matched


def find_column(asked: str | int, names: Sequence[str], table: FileTable) -> str:
    """The column that a user means by a name, or by a position counted from 1."""
    if isinstance(asked, str) and (found := match_names([asked], names)):
        return found[asked]
    if asked == LAST and names:
        return names[-1]
    if isinstance(asked, int) or (asked.isdecimal() and len(asked) < 10):
        if 1 <= int(asked) <= len(names):
            return names[int(asked) - 1]
        raise DataError(
            f"{table.source.name} has no column {asked}.\nGive a name, or a position from 1 to {len(names)}."
        )
    remedy = suggestion(asked, names[:5000])
    if not table.header:
        remedy += " It was read as having no header: give a position, or pass --header."
    raise DataError(f"{table.source.name} has no column {quoted(asked)}.\n{remedy}")


def spelt_out(asked: Iterable[Name], names: Sequence[str]) -> list[Name | str]:
    """With "*" as all the names and "a,b" as two, unless a column is called just that."""
    found: list[Name | str] = []
    for one in asked:
        if not isinstance(one, str) or match_names([one], names):
            found.append(one)
        else:
            found += (
                names if one == "*" else [part.strip() for part in one.split(",") if part.strip()] or [one]
            )
    return found


def match_model(table: FileTable, names: Sequence[str], expected: Expected) -> dict[str, str]:
    """The file's column for each of the model's that it has, the target among them."""
    layout = expected.layout or Layout()
    features = [column.name for column in expected.columns]
    everything = list(features)
    if expected.target is not None:
        everything.insert((layout.target_position or len(features) + 1) - 1, expected.target)
    if table.header:
        by_name = match_names(everything, names)
        nameless = not layout.header or features == [position_name(i) for i in range(len(features))]
        if not nameless or any(name in by_name for name in features):
            return by_name
    for order in (everything, features):
        if len(names) == len(order):
            if table.header or layout.header:
                table.notes.append("columns matched to the model's by position")
            return dict(zip(order, names, strict=True))
    if expected.target is None and len(names) == len(features) + 1:
        return dict(zip(features, names, strict=False))
    raise DataError(
        f"{table.source.name} has {len(names)} columns and none of the model's names, while the model has "
        f"{len(features)} beside its target.\nAdd a header with the names {listed(features)}, "
        "or check --separator and --header."
    )


def match_first_file(
    table: FileTable, names: Sequence[str], first: FileTable, wanted: Sequence[str]
) -> dict[str, str]:
    """A later file's column for each of the first file's. They must have the same ones."""
    if not (table.header and first.header) and len(names) == len(wanted):
        return dict(zip(wanted, names, strict=True))
    matched = match_names(wanted, table.names)
    lacking = [name for name in wanted if name not in matched]
    extra = [name for name in names if name not in set(matched.values())]
    if lacking or extra:
        problem = f"lacks {listed(lacking)}" if lacking else f"also has {listed(extra)}"
        raise DataError(
            f"{table.source.name} does not have the columns of {first.source.name}: it {problem}.\n"
            "Files that are read together need the same columns."
        )
    return matched
