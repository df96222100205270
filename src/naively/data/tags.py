"""Several labels a row, read from lists, joined cells or a 0/1 matrix.

A model of tags has a class for each tag, and one more that holds every row. So a tag's "no" counts
are that class's minus its own.
"""

import ast
import json
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any, Self

import numpy as np

from naively.arrays import Flags, Ints
from naively.caching import cached_property
from naively.data.cells import ListCells
from naively.data.frames import as_data
from naively.data.keys import is_empty
from naively.data.labels import Labelled, read_labels, read_weights
from naively.errors import CellError, DataError, quoted
from naively.kernels.bags import Bags
from naively.kernels.spans import owners, pointers
from naively.kernels.sparse import Sparse
from naively.stats.base import Classes
from naively.stats.counts import Label, label_order
from naively.stats.tally import Tally

EVERY_ROW = ""
"""The label and key of the class that holds every row. No tag can be empty."""
NO_YES = ["no", "yes"]
"""The classes of one tag's model."""
SEPARATORS = ";|,"
FRAME_FORMS = ("pandas", "polars", "pyarrow")
FORMS = ("lists", "cells", "matrix", "sparse", *FRAME_FORMS)
USE_TAGS = "If a row may have several, train with --multi-label (naively.MultiLabelNB)."
_HOW = 'Pass a list of tags a row, cells such as "billing;urgent", or a 0/1 matrix with a column a tag.'


@dataclass(frozen=True)
class TagSets:
    """Each row's tags as the user gave them: row r has `values[starts[r]:starts[r + 1]]`.

    >>> TagSets.of(["billing; urgent", None, '["a;b"]']).lists()
    [['billing', 'urgent'], [], ['a;b']]
    """

    values: list[Any]
    starts: Ints
    form: str = "lists"
    separator: str | None = None
    columns: list[Label] = field(default_factory=list)
    """The tags of a matrix's columns, some of which may have no row."""
    name: str | None = None

    @classmethod
    def of(cls, y: Any, separator: str | None = None, known: Sequence[Label] = (), form: str = "") -> Self:
        """`separator`, the `known` tags and the `form` are those of the model that the rows are for."""
        if (
            y is None
            or isinstance(y, str | bytes | dict)
            or not (hasattr(y, "shape") or hasattr(y, "__iter__"))
        ):
            raise DataError(f"Learning requires y to be passed, but the target y is {quoted(y)}.\n{_HOW}")
        shape: tuple[int, ...] = getattr(y, "shape", ())
        name = getattr(y, "name", None)
        if len(shape) == 2 and not _holds_lists(y):
            cells = as_data(y).cells(0).values() if hasattr(y, "columns") and shape[1] == 1 else []
            if not any(isinstance(cell, str | list | tuple | set | np.ndarray) for cell in cells):
                return cls._of_matrix(y, known)
            y = cells
        ways = [way for way in ("tolist", "to_list", "to_pylist") if hasattr(y, way)]
        cells = getattr(y, ways[0])() if ways else list(y)
        if form not in ("lists", "cells") and _is_indicator(cells):
            return cls._of_matrix(np.array(cells), known)
        whole = {tag for tag in known if isinstance(tag, str) and tag}
        texts = dict.fromkeys(cell for cell in cells if isinstance(cell, str) and cell not in whole)
        separator = separator or separator_of(texts)
        parsed = {text: _tags_in(text, separator) for text in texts}
        lists = [parsed.get(c, [c]) if isinstance(c, str) else _tags_in(c, None) for c in cells]
        form = "cells" if any(isinstance(cell, str) for cell in cells) else "lists"
        values, starts = (
            [tag for tags in lists for tag in tags],
            pointers(np.array([*map(len, lists)], np.int64)),
        )
        return cls(values, starts, form, separator, name=name if isinstance(name, str) else None)

    @classmethod
    def _of_matrix(cls, y: Any, known: Sequence[Label]) -> Self:
        data = as_data(y)
        columns: list[Label] = [*(data.names or range(data.width))]
        if data.names is None and list(known) != columns[: len(known)]:
            if data.width != len(known):
                raise DataError(
                    f"y has {data.width:,} columns without names, but the model has {len(known):,} tags.\n"
                    "Give it a column for each of classes_, or pass a list of tags a row."
                )
            columns = list(known)
        if isinstance(x := data.matrix, Sparse):
            x.check_indices()
            rows, places, entries = x.entry_rows(), x.indices, x.data
        else:
            found = (
                [np.fromiter(data.cells(j).values(), object) for j in range(data.width)] if x is None else x.T
            )
            chosen = [np.flatnonzero(column != 0) for column in found]
            rows, places = np.concatenate(chosen), np.repeat(np.arange(data.width), [*map(len, chosen)])
            entries = np.concatenate([c[at].astype(object) for c, at in zip(found, chosen, strict=True)])
        for at in np.flatnonzero((entries != 0) & (entries != 1))[:1].tolist():
            problem = f"y has {quoted(entries[at])} for the tag {quoted(columns[places[at]])}, not 0 or 1."
            raise CellError(problem, _HOW, int(rows[at]))
        order = np.flatnonzero(entries != 0)
        order = order[np.argsort(rows[order], kind="stable")]
        library, form = type(y).__module__.partition(".")[0], "sparse" if isinstance(x, Sparse) else "matrix"
        return cls(
            [columns[place] for place in places[order].tolist()],
            pointers(np.bincount(rows[order], minlength=len(data))),
            library if library in FRAME_FORMS else form,
            columns=columns,
        )

    def __len__(self) -> int:
        return len(self.starts) - 1

    def lists(self) -> list[list[Any]]:
        return [self.values[start:stop] for start, stop in pairwise(self.starts.tolist())]


def _holds_lists(y: Any) -> bool:
    """An array of strings is a list of tags a row, all of one length."""
    return isinstance(y, np.ndarray) and y.size > 0 and isinstance(y.flat[0], str)


def _is_indicator(cells: Sequence[Any]) -> bool:
    if not cells or not all(isinstance(cell, list | tuple | np.ndarray) for cell in cells):
        return False
    width = len(cells[0])
    return width > 1 and all(len(cell) == width and all(x in (0, 1) for x in cell) for cell in cells)


def separator_of(cells: Iterable[str]) -> str | None:
    """The first of `SEPARATORS` that any cell has, so that "Health, Beauty;Toys" is two tags."""
    joined = "".join(cell for cell in cells if _as_list(cell) is None)
    return next((mark for mark in SEPARATORS if mark in joined), None)


def joined_label(labels: Sequence[str]) -> str | None:
    """One of a model's classes that looks like several tags, since its parts recur in other classes.

    >>> joined_label(["bill", "bill;post"]), joined_label(["Paris, TX", "Paris, FR", "Austin, TX"])
    ('bill;post', None)
    """
    if not re.search(r"[;|,[]", "".join(labels)):
        return None
    tags = TagSets.of(labels, form="cells")
    lists = [[*map(str, parts)] for parts in tags.lists()]
    # A comma is common within a name, so there every part must be a class itself.
    times, alone = Counter(tag for parts in lists for tag in set(parts)), set(labels)
    for label, parts in zip(labels, lists, strict=True):
        named = tags.separator == "," and not label.startswith("[")
        if parts[1:] and (alone.issuperset(parts) if named else any(times[tag] > 1 for tag in parts)):
            return label
    return None


def _as_list(cell: str) -> list[Any] | None:
    """A list that was written out in JSON, or as Python prints it."""
    if cell.lstrip().startswith("["):
        for read in json.loads, ast.literal_eval:
            with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
                if isinstance(found := read(cell.strip()), list):
                    return found
    return None


def _tags_in(cell: Any, separator: str | None) -> list[Any]:
    if isinstance(cell, str):
        listed = _as_list(cell)
        cell = [tag.strip() for tag in cell.split(separator or SEPARATORS[0])] if listed is None else listed
    elif not isinstance(cell, list | tuple | set | frozenset | np.ndarray):
        cell = [] if is_empty(cell) else [cell]
    return [tag for tag in cell if tag is not None and not (isinstance(tag, str) and not tag.strip())]


@dataclass(frozen=True, kw_only=True)
class Tagged(Labelled):
    """As classes, all the rows are one, `EVERY_ROW`. `memberships` has the tags too."""

    tags: list[Label]
    tag_keys: list[str]
    """Sorted by label, with `EVERY_ROW` among them."""
    members: Bags
    """Each row's positions in `tags`."""

    @cached_property
    def memberships(self) -> tuple[Ints, Classes]:
        """For each pair of a row and a class that holds it, the row, and the class and weight."""
        rows, weights = owners(self.members.rows), self.classes.weights
        return rows, Classes(self.members.tokens, len(self.tags), None if weights is None else weights[rows])

    @cached_property
    def by_tag(self) -> Tally:
        return Tally.of_classes(self.memberships[1])

    def has(self, tags: Ints) -> Flags:
        """Rows by these tags."""
        places = np.full(len(self.tags), len(tags))
        places[tags] = np.arange(len(tags))
        flags = np.zeros((len(self), len(tags) + 1), bool)
        flags[self.memberships[0], places[self.members.tokens]] = True
        return flags[:, :-1]

    def two_classes(self, key: str) -> Classes:
        """Class 1 is the rows with this tag, and class 0 the others."""
        codes = np.zeros(len(self), np.int32)
        if key in self.tag_keys:
            codes[self.memberships[0][self.members.tokens == self.tag_keys.index(key)]] = 1
        return Classes(codes, 2, self.classes.weights)

    def take(self, rows: slice | Ints) -> "Tagged":
        """The tags keep their positions, even those that have no row left."""
        classes, groups = self.classes.take(rows), None if self.groups is None else self.groups[rows]
        members = self.members.take(np.arange(len(self))[rows])
        return replace(self, classes=classes, tally=Tally.of_classes(classes), groups=groups, members=members)

    def like(self, keys: list[str]) -> "Tagged":
        return self


def read_tags(y: TagSets, sample_weight: Any, length: int) -> tuple[Tagged, Ints | None]:
    """The tags of the rows whose weight is not zero and, if some were dropped, their positions."""
    if len(y) != length:
        raise DataError(
            f"X has {length:,} rows but y has tags for {len(y):,}. Give each row its tags, or []."
        )
    weights, rows = read_weights(sample_weight, length), owners(y.starts)
    try:
        flat, _ = read_labels(ListCells(y.values), None, len(y.values))
    except CellError as error:
        problem = f"its tag {quoted(y.values[error.row])} is no string or number."
        raise CellError(problem, _HOW, int(rows[error.row])) from None
    every = sum(label_order(label) < label_order(EVERY_ROW) for label in flat.labels)
    tags, keys, count = list(flat.labels), list(flat.keys), len(flat.keys) + 1
    tags.insert(every, EVERY_ROW)
    keys.insert(every, EVERY_ROW)
    codes = flat.classes.codes + (flat.classes.codes >= every)
    pairs = np.unique(np.append(rows.astype(np.int64) * count + codes, np.arange(length) * count + every))
    members = Bags(pointers(np.bincount(pairs // count, minlength=length)), (pairs % count).astype(np.int32))
    classes = Classes(np.zeros(length, np.int32), 1, weights)
    tagged = Tagged(
        [EVERY_ROW],
        [EVERY_ROW],
        classes,
        Tally.of_classes(classes),
        tags=tags,
        tag_keys=keys,
        members=members,
    )
    kept = None if weights is None or weights.all() else np.flatnonzero(weights)
    return tagged if kept is None else tagged.take(kept), kept
