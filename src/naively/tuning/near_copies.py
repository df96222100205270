"""Find rows that are nearly copies, such as one customer's, and measure how far a group's rows repeat.

This is record linkage. Two rows are close if few rows lie between them, column by column, which needs
no scale and lets any one column differ. A few probes show whether rows come in clumps that stand clear
of their other neighbours. Only then are all the rows linked, by the sorted neighbourhood method.
"""

import numpy as np

from naively.arrays import Array, Floats, Ints
from naively.data.rows import Rows
from naively.kernels.sparse import Sparse
from naively.tuning.splitter import connected

FEWEST_ROWS, FEWEST_COLUMNS, MOST_COLUMNS = 100, 4, 24
PROBES = ((10, 0.1), (24, 0.2), (256, 0.4))
"""In each round, so many rows are probed, and this share of them must lie in a clump of their own class."""
NEIGHBOURS = 64
LEAST_GAP, BEYOND_CHANCE = 2.5, 3.0
"""The step in distance that ends a clump is at least this long, and this many times what chance gives."""
FINEST = 1 / 256
"""The least share of the rows that is taken to lie between two cells."""
FEW_VALUES, ROWS_A_NAME = 10, 50
"""A category with more values, and fewer rows to each, names them as a product's code does. It is to be
learned by heart, and is no sign of copies."""
PASSES, WINDOW = 16, 3
CELLS_AT_ONCE = 65_000
SCALE = 2.0**100
"""Keeps a product of `MOST_COLUMNS` shares within single precision."""


class Ranked:
    """Some of the columns, each cell as the middle and half the width of its value's share of the rows."""

    def __init__(self, rows: Rows, generator: np.random.Generator) -> None:
        schema, found = rows.schema, []
        categories = set(schema.columns_of("categorical").tolist())
        dense = not isinstance(rows.data.matrix, Sparse)
        columns = np.setdiff1d(schema.used if dense else [], schema.columns_of("text"))
        for column in generator.permutation(columns)[:MOST_COLUMNS].tolist():
            if column in categories:
                places = rows.categories(column).codes + np.intp(1)
            else:
                places = np.unique(rows.number(column), return_inverse=True)[1]
            values = np.count_nonzero(sizes := np.bincount(places))
            names = column in categories and values > max(FEW_VALUES, len(rows) / ROWS_A_NAME)
            if values > 1 and not names:
                spans = np.array([np.cumsum(sizes) - sizes / 2, sizes / 2], np.float32) / len(rows)
                found.append(spans.take(places, 1))
        self.middles, halves = np.array(found, np.float32).reshape(-1, 2, len(rows)).swapaxes(0, 1)
        self._halves = np.maximum(halves, FINEST / 2)
        self._own = (np.log(2 * self._halves).sum(0) + np.float32(np.log(SCALE))) / 2

    def distances(self, left: Ints, right: Ints | slice) -> Array:
        """The sum of the log shares of the rows that lie from one row's cells to the other's. A copy has 0."""
        product: Array | float = SCALE
        for middles, halves in zip(self.middles, self._halves, strict=True):
            share = np.abs(middles[left] - middles[right])
            share += halves[right]
            share += halves[left]
            product = np.multiply(share, product, out=share)
        distances: Array = np.log(product) - self._own[left] - self._own[right]
        return distances


def near_copies(rows: Rows, classes: Ints, generator: np.random.Generator) -> Ints | None:
    """A number for each row, shared by near copies; or None if few rows have any."""
    if len(rows) < FEWEST_ROWS or len((ranked := Ranked(rows, generator)).middles) < FEWEST_COLUMNS:
        return None
    for count, least in PROBES:
        probes = generator.choice(len(rows), min(count, len(rows)), False)
        blocks = np.array_split(probes, min(len(probes), 1 + len(probes) * len(rows) // CELLS_AT_ONCE))
        edges = np.concatenate([_clumps(ranked, classes, block) for block in blocks])
        if len(edges) < least * len(probes):
            return None
    reach = (np.quantile(edges[:, 0], 0.95) + np.quantile(edges[:, 1], 0.2)) / 2
    links = []
    for turn in range(PASSES):
        # Coarse keys bring together rows that differ a little everywhere, and fine ones those that differ once.
        levels, turns = 2 ** (1 + turn % 4), generator.permutation(len(ranked.middles))
        digits = np.floor(ranked.middles * levels + generator.random((len(turns), 1), np.float32))
        order = np.argsort((levels + 1.0) ** -turns @ digits)
        for step in range(1, WINDOW + 1):
            pairs = np.array([order[:-step], order[step:]])
            pairs = pairs[:, classes[pairs[0]] == classes[pairs[1]]]
            links.append(pairs[:, ranked.distances(*pairs) < reach].astype(np.int32))
    left, right = np.concatenate(links, 1)
    groups = connected(left, right, len(rows))
    # A long chain is a dense part of the data.
    return np.where(np.bincount(groups)[groups] > NEIGHBOURS, len(rows) + np.arange(len(rows)), groups)


def _clumps(ranked: Ranked, classes: Ints, probes: Ints) -> Floats:
    """For each probe in a clump of its own class, the distances of the last row in it and the first beyond."""
    each, most = np.arange(len(probes)), min(NEIGHBOURS, len(classes) // 4)
    distances = ranked.distances(probes[:, None], slice(None))
    distances[each, probes] = np.inf
    nearest = np.argpartition(distances, most, 1)[:, :most]
    nearest = nearest[each[:, None], distances[each[:, None], nearest].argsort(1)]
    distances = distances[each[:, None], nearest]
    # Among scattered rows the k-th neighbour's distance grows with log k, so chance makes later gaps smaller.
    gaps = np.diff(distances[:, : most // 2 + 1]) * np.sqrt(np.arange(1, most // 2 + 1))
    last = gaps.argmax(1)
    edges: Floats = distances[each[:, None], last[:, None] + [0, 1]]
    usual = (distances[:, -1] - edges[:, 1]) / np.log(most / (last + 2))
    pure = np.cumprod(classes[nearest] == classes[probes][:, None], 1).sum(1) > last
    found: Floats = edges[pure & (gaps.max(1) > np.maximum(LEAST_GAP, BEYOND_CHANCE * usual))]
    return found


def likeness(rows: Rows, classes: Ints, groups: Ints, generator: np.random.Generator) -> float:
    """The intraclass correlation of the classes times that of the columns, as in Moulton's factor.

    It is near 1 for near copies, and near 0 for the patients of a few hospitals.
    """
    order = np.lexsort((generator.random(len(groups)), groups))
    mates = groups[order[1:]] == groups[order[:-1]]
    left, right = order[1:][mates], order[:-1][mates]
    shares = np.bincount(classes) / len(classes)
    alike = 1 - np.mean(classes[left] != classes[right]) / max(1 - shares @ shares, 1e-12)
    if len(middles := Ranked(rows, generator).middles):
        within = ((middles[:, left] - middles[:, right]) ** 2).mean(1) / 2
        alike *= np.maximum(1 - within / middles.var(1), 0).mean()
    return max(float(alike), 0.0)


def design_effect(groups: Ints, alike: float) -> float:
    """How many rows tell as much as one independent row.

    >>> design_effect(np.array([0, 0, 0, 1, 1, 1]), 0.5)
    2.0
    """
    sizes = np.unique(groups, return_counts=True)[1]
    return float(len(groups) / (sizes / (1 + (sizes - 1) * alike)).sum())
