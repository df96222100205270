"""Find rows that are copies of each other, as in an oversampled or twice-pasted file.

A copy would vouch for its twin when that is left out, and noise would pass for evidence. Yet in a
coarse table rows repeat by chance, and their number is the evidence. Chance repeats are told by
their company: it also makes rows that differ in only one column, or only in their class.
"""

from collections.abc import Iterator

import numpy as np

from naively.arrays import Array, Flags, Floats, Ints
from naively.data.rows import Rows
from naively.kernels.codes import factorize
from naively.kernels.sparse import Sparse

FEWEST_DISTINCT = 30
"""Beyond one a class. Fewer distinct rows are read as a table of frequencies."""
FEWEST_COPIES = 10
SHARE_OF_ALL, SHARE_OF_A_CLASS = 0.1, 0.3
"""Copies matter once they are either share of the rows."""
LEAST_CHANCE = 0.15
"""A row that chance would give fewer twins than this stands alone, so its twins are copies."""
LEAST_ALONE = 0.1
"""The share of the distinct rows that must stand alone, to speak for the rest."""
ROOM = 10
"""The columns must allow this many times more distinct rows than there are."""
SHARE_TALLIED = 0.25
FEW_ENTRIES = 5
"""Sparse rows with fewer entries may be alike by chance."""


def originals(rows: Rows, classes: Ints) -> Ints | None:
    """The first of each set of like rows, or None if repeats are few or may be chance."""
    prints = _fingerprints(rows, classes)
    if prints is None:
        return None
    prints, firsts, sizes = np.unique(prints, return_index=True, return_counts=True)
    if len(firsts) - classes.max() - 1 < FEWEST_DISTINCT:
        return None
    if isinstance(matrix := rows.data.matrix, Sparse):
        alone = np.diff(matrix.indptr)[firsts] >= FEW_ENTRIES
    else:
        alone = _stand_alone(rows, firsts, prints)
    # Copies keep their class, so like rows that often disagree were observed apart.
    disputed = _twins(prints, _mixed(classes[firsts], -1))[0]
    if alone.mean() < LEAST_ALONE or np.average(disputed, weights=sizes - 1) > LEAST_CHANCE:
        return None
    owners = classes[firsts[alone]]
    return (
        np.sort(firsts)
        if _matter(np.bincount(owners, sizes[alone] - 1), np.bincount(owners, sizes[alone]))
        else None
    )


def are_tallied(rows: Rows, classes: Ints, weights: Floats) -> bool:
    """Whether heavy rows are the counts of a grouping: none repeats, yet many come with several classes."""
    if (weights % 1).any():
        return False
    prints = np.zeros(len(classes), np.uint64)
    for column, cells in _columns(rows):
        prints += _mixed(cells, column)
    distinct = _alike(prints + _mixed(classes, -1)).max() == 1
    return bool(distinct and np.average(_alike(prints) > 1, weights=weights) > SHARE_TALLIED)


def _fingerprints(rows: Rows, classes: Ints) -> Array | None:
    """A hash of each row and its class, or None as soon as some columns show that few rows repeat."""
    prints = _mixed(classes, -1)
    for done, (column, cells) in enumerate(_columns(rows), 1):
        prints += _mixed(cells, column)
        if done >= 4 and done.bit_count() == 1 and not _repeat(prints, classes):
            return None
    return prints if _repeat(prints, classes) else None


def _repeat(prints: Array, classes: Ints) -> bool:
    sizes = np.bincount(classes)
    bits = np.uint64(len(sizes).bit_length())
    # With the class in its low bits, a hash needs no slower indirect sort.
    ranked = np.sort(prints >> bits << bits | classes.astype(np.uint64))
    repeated = ranked[1:][ranked[1:] == ranked[:-1]]
    copies = np.bincount((repeated - (repeated >> bits << bits)).astype(np.intp), minlength=len(sizes))
    return _matter(copies, sizes)


def _matter(copies: Array, sizes: Array) -> bool:
    """From the copies, and all the rows, of each class."""
    least = np.append(SHARE_OF_A_CLASS * sizes, SHARE_OF_ALL * sizes.sum())
    return bool((np.append(copies, copies.sum()) >= np.maximum(FEWEST_COPIES, least)).any())


def _columns(rows: Rows) -> Iterator[tuple[int, Array]]:
    """Each column as integers that are equal where its cells are; numbers, which differ most, first."""
    schema = rows.schema
    if isinstance(matrix := rows.data.matrix, Sparse):
        entries = _mixed(_bits(matrix.data) + _mixed(matrix.indices, 0), 1) * (matrix.data != 0)
        yield 0, np.diff(np.append(np.uint64(0), np.cumsum(entries))[matrix.indptr])
        return
    categories, texts = schema.columns_of("categorical"), schema.columns_of("text")
    for column in np.setdiff1d(schema.used, np.append(categories, texts)).tolist():
        yield column, _bits(rows.number(column))
    for column in categories.tolist():
        yield column, rows.categories(column).codes
    for column in texts.tolist():
        yield column, rows.cells(column).factorize()[0]


def _bits(numbers: Array) -> Array:
    return np.asarray(numbers, np.float64).view(np.uint64)


def _mixed(cells: Array, column: int) -> Array:
    """A hash of each cell. A row's is the sum of its cells', so a column can be taken out again."""
    mixed: Array = cells.astype(np.uint64) + np.uint64((column + 2) * 0x9E3779B97F4A7C15 % 2**64)
    for _ in range(2):
        mixed ^= mixed >> np.uint64(32)
        mixed *= np.uint64(0xD6E8FEB86659FD93)
    return mixed


def _stand_alone(rows: Rows, firsts: Ints, prints: Array) -> Flags:
    """Which of the distinct rows are unlikely to have a twin by chance."""
    twins, variety = np.zeros(len(firsts)), 0.0
    categories = set(rows.schema.columns_of("categorical").tolist())
    for column, cells in _columns(rows):
        more, agreement = _twins(prints, _mixed(cells[firsts], column))
        twins += more
        # A category that names the row, as a product's code does, is a thing to be learned by heart.
        if column not in categories or agreement * len(firsts) >= 2:
            variety -= np.log(agreement)
    alone: Flags = (twins < LEAST_CHANCE) & (variety > np.log(ROOM * len(firsts)))
    return alone


def _twins(prints: Array, cells: Array) -> tuple[Floats, float]:
    """The twins to expect of each row, from those that differ in this cell alone; and how often cells agree."""
    share = _alike(cells) / len(cells)
    return (_alike(prints - cells) - 1) * share, float(share.mean())


def _alike(values: Array) -> Ints:
    places = factorize(values)[0]
    alike: Ints = np.bincount(places).take(places)
    return alike
