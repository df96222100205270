"""The independence check: Cramér's V between columns within a class, and Kolmogorov's distance from normal."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from naively.arrays import Array, Floats, Ints
from naively.data.rows import Rows
from naively.errors import DataError
from naively.explain.explanation import whole_number
from naively.explain.summary import term_weights
from naively.kernels.sparse import Sparse
from naively.model.dataset import Examples
from naively.model.model import Model
from naively.render.document import Block, DisplayTable, Heading, write
from naively.render.numbers import counted, exact

MOST_ROWS = 20_000
MOST_COLUMNS = 300
LEAST_STRENGTH = 0.1
LEAST_DISTANCE = 0.1
FEWEST_IN_CLASS = 8
# Times one over the root of the rows: about the 1% point of Lilliefors's test.
CHANCE_DISTANCE = 1.04
ALL_SLOTS = 1200
MOST_SLOTS = 20
MOST_BINS = 5
ROWS_PER_CELL = 5
# How many standard deviations past the largest that chance gives among all the pairs.
MARGIN = 1.5


class Dependence(NamedTuple):
    first: str
    second: str
    strength: float
    """Cramér's V within the classes, less what chance gives: 0 is independent, 1 a copy."""
    correlation: float | None
    """For two number columns, the correlation of their ranks within the classes."""
    verdict: str


class Shape(NamedTuple):
    column: str
    distance: float
    """The largest gap between a class's share of rows below some value and its bell curve's, averaged."""
    skew: float
    description: str
    family: str
    """One that would suit the column better."""


@dataclass(frozen=True, repr=False)
class Assumption:
    """The worst offenders come first. Print it to read it."""

    rows: int
    pairs: list[Dependence]
    shapes: list[Shape]
    notes: list[str]

    def __repr__(self) -> str:
        return str(write(self._blocks()))

    def _repr_markdown_(self) -> str:
        return write(self._blocks())._repr_markdown_()

    def _repr_html_(self) -> str:
        return write(self._blocks())._repr_html_()

    def _blocks(self) -> list[Block]:
        pairs = [
            [*p[:2], f"{p.strength:.2f}", "" if p.correlation is None else f"{p.correlation:+.2f}", p.verdict]
            for p in self.pairs
        ]
        shapes = [[s.column, f"{s.distance:.2f}", s.description, s.family] for s in self.shapes]
        blocks: list[Block] = [Heading("Columns that depend on each other within a class")]
        if pairs:
            blocks.append(DisplayTable([["column", "and", "strength", "correlation", ""], *pairs], 2, 2))
            blocks.append("Strength runs from 0 (independent) to 1 (a copy).")
        else:
            blocks.append(f"None that {counted(self.rows, 'row')} can tell from chance.")
        blocks.append(Heading("Number columns that are far from a bell curve"))
        if shapes:
            blocks.append(DisplayTable([["column", "distance", "shape", "better family"], *shapes], 1, 1))
            blocks.append("Distance is the largest share of a class's rows that its bell curve misplaces.")
        else:
            blocks.append("None.")
        return [*blocks, *self.notes]


def check_assumption(model: Model, x: Any, y: Any, top: int = 10) -> Assumption:
    top = whole_number("top", top)
    rows, labelled = Examples(x, y).read(model)
    if not len(rows):
        raise DataError("There are no rows to check. Pass some with their labels, such as the training rows.")
    return check_classes(model, rows, labelled.classes.codes, top)


def check_classes(model: Model, rows: Rows, classes: Ints, top: int = 10) -> Assumption:
    """For rows that have been read, with a code for each one's class."""
    notes = []
    if len(rows) > MOST_ROWS:
        notes.append(f"A random {MOST_ROWS:,} of the {len(rows):,} rows were checked.")
        sample = np.sort(np.random.default_rng(0).choice(len(rows), MOST_ROWS, replace=False))
        rows, classes = rows.take(sample), classes[sample]
    columns = _columns(rows, notes)
    values = [_values(rows, column) for column in columns]
    pairs, shapes = _pairs(rows, columns, values, classes, top), _shapes(rows, columns, values, classes)[:top]
    return Assumption(len(rows), pairs, shapes, [*_advice(model, bool(pairs), bool(shapes)), *notes])


def _advice(model: Model, pairs: bool, shapes: bool) -> list[str]:
    if term_weights(model):
        tuned = (
            "This model is tuned: it discounts repeated evidence, and learns the shape of each number column."
        )
        return [tuned] * (pairs or shapes)
    twice = "Dependent columns count the same evidence twice, which makes the probabilities too sure."
    return [f"{twice} Ignore one of each pair, or use tuned mode."] * pairs


def _columns(rows: Rows, notes: list[str]) -> list[int]:
    schema, texts = rows.schema, rows.schema.columns_of("text")
    columns = np.setdiff1d(schema.used, texts)
    if len(texts):
        notes.append("Text is not checked: the words of a document always depend on each other.")
    if len(columns) > MOST_COLUMNS:
        matrix, which = rows.data.matrix, "first"
        if isinstance(matrix, Sparse) and rows.sources is None:
            filled = np.bincount(matrix.indices, minlength=len(schema))[columns]
            columns, which = columns[np.argsort(-filled, kind="stable")], "fullest"
        notes.append(f"The {which} {MOST_COLUMNS} of the {len(columns):,} columns were checked.")
    return sorted(columns[:MOST_COLUMNS].tolist())


def _values(rows: Rows, column: int) -> Floats:
    """Numbers, or the codes of categories; NaN where missing."""
    if rows.schema.spec(column).kind == "category":
        codes = rows.categories(column).codes
        return np.where(codes < 0, np.nan, codes)
    if np.isinf(numbers := rows.number(column)).any():
        rows.vet(np.array([column]))
    present = rows.schema.spec(column).family == "bernoulli"
    return np.where(np.isnan(numbers), np.nan, numbers > 0) if present else numbers


def _pairs(rows: Rows, columns: list[int], values: list[Floats], classes: Ints, top: int) -> list[Dependence]:
    if len(columns) < 2:
        return []
    ordered = [rows.schema.spec(column).kind != "category" for column in columns]
    strengths = np.triu(dependence(values, ordered, classes), 1)
    found = []
    for cell in np.argsort(-strengths, axis=None, kind="stable")[:top].tolist():
        i, j = divmod(cell, len(columns))
        if (strength := float(strengths[i, j])) >= LEAST_STRENGTH:
            correlation = (
                rank_correlation(values[i], values[j], classes) if ordered[i] and ordered[j] else None
            )
            levels = [(0.9, "near copies"), (0.5, "strong"), (0.25, "moderate"), (0, "weak")]
            verdict = next(word for least, word in levels if strength >= least)
            names = rows.schema.name(columns[i]), rows.schema.name(columns[j])
            found.append(Dependence(*names, strength, correlation, verdict))
    return found


def _shapes(rows: Rows, columns: list[int], values: list[Floats], classes: Ints) -> list[Shape]:
    found = []
    for column, numbers in zip(columns, values, strict=True):
        spec, known = rows.schema.spec(column), ~np.isnan(numbers)
        numbers, codes = numbers[known], classes[known]
        logged = spec.family == "lognormal"
        if spec.family not in ("gaussian", "lognormal") or (logged and (numbers <= 0).any()):
            continue
        distance, chance, skew = _misfit(np.log(numbers) if logged else numbers, codes)
        if distance > max(LEAST_DISTANCE, chance):
            description, family = _diagnosis(numbers, codes, distance, skew, spec.kind == "date")
            found.append(Shape(rows.schema.name(column), distance, skew, description, family))
    return sorted(found, key=lambda shape: -shape.distance)


def _misfit(numbers: Floats, classes: Ints) -> tuple[float, float, float]:
    """Kolmogorov's distance, the distance that chance could give, and the skew: each a mean over classes."""
    from scipy.special import ndtr

    order = np.lexsort((numbers, classes))
    measures, sizes = [], []
    for group in np.split(numbers[order], np.flatnonzero(np.diff(classes[order])) + 1):
        if (n := len(group)) >= FEWEST_IN_CLASS and group[0] < group[-1]:
            unit = (group - group[0]) / (group[-1] - group[0])
            z = (unit - unit.mean()) / unit.std()
            gaps = ndtr(z) - np.arange(n) / n
            measures.append((max(gaps.max(), 1 / n - gaps.min()), CHANCE_DISTANCE / n**0.5, (z**3).mean()))
            sizes.append(n)
    distance, chance, skew = np.average(measures, 0, sizes).tolist() if sizes else (0.0, 0.0, 0.0)
    return distance, chance, skew


def _diagnosis(numbers: Floats, classes: Ints, distance: float, skew: float, date: bool) -> tuple[str, str]:
    distinct, counts = np.unique(numbers, return_counts=True)
    if len(distinct) <= 10:
        return f"only {len(distinct)} different values", "categorical"
    if counts.max() >= 0.25 * len(numbers):
        value = "one date" if date else exact(distinct[counts.argmax()])
        return f"{counts.max() / len(numbers):.0%} of the cells are {value}", "kernel"
    if abs(skew) < 0.75:
        return "lumpy, flat or heavy in the tails", "kernel"
    logs_fit = not date and distinct[0] > 0 and _misfit(np.log(numbers), classes)[0] < 0.7 * distance
    return f"a long tail to the {'right' if skew > 0 else 'left'}", "lognormal" if logs_fit else "kernel"


def dependence(values: Sequence[Floats], ordered: Sequence[bool], classes: Ints) -> Floats:
    """Cramér's V for each pair, pooled over classes, with Bergsma's correction; 0 where chance may explain it.

    Each class's rows are cut into slots of their own, and one matrix product counts every pair's table.
    """
    width = len(values)
    slots = int(np.clip(ALL_SLOTS // width, 4, MOST_SLOTS))
    chi, ratio, freedom, most = np.zeros((4, width, width))
    order = np.argsort(classes, kind="stable")
    for members in np.split(order, np.flatnonzero(np.diff(classes[order])) + 1):
        size = int(np.clip(np.sqrt(len(members) / ROWS_PER_CELL), 2, slots))
        codes = np.column_stack([_slots(x[members], size, o) for x, o in zip(values, ordered, strict=True)])
        size = max(1, int(codes.max()) + 1)
        marks = (codes[:, :, None] == np.arange(size)).reshape(len(members), -1).astype(np.float32)
        tables = (marks.T @ marks).reshape(width, size, width, size).astype(np.float64)
        across, down = tables.sum(3, keepdims=True), tables.sum(1, keepdims=True)
        rows = across.sum((1, 3))
        shares = tables / np.maximum(across * down, 1)
        fit = (tables * shares).sum((1, 3))
        ratio += 2 * (tables * np.log(np.where(tables > 0, shares * rows[:, None, :, None], 1))).sum((1, 3))
        first, second = (np.maximum((margin > 0).sum((1, 3)) - 1, 0) for margin in (across, down))
        chi += np.maximum(rows - 1, 0) * np.maximum(fit - 1, 0)
        freedom += first * second
        most += np.maximum(rows - 1, 0) * np.minimum(first, second)
    strength = np.sqrt(np.clip((chi - freedom) / np.maximum(most - freedom, 1), 0, 1))
    # Pearson's statistic makes too much of one coincidence between rare values; the likelihood ratio does not.
    sigmas = _sigmas(np.minimum(chi, ratio), freedom)
    return np.where(sigmas > np.sqrt(2 * np.log(width * (width - 1) / 2)) + MARGIN, strength, 0)


def rank_correlation(first: Floats, second: Floats, classes: Ints) -> float | None:
    """Spearman's, with ranks taken within each class."""
    known = ~(np.isnan(first) | np.isnan(second))
    ranks = np.zeros((2, len(first)))
    for label in np.unique(classes[known]):
        members = np.flatnonzero(known & (classes == label))
        ranks[:, members] = [_shares_below(values[members]) - 0.5 for values in (first, second)]
    (a, both), (_, b) = ranks @ ranks.T
    return float(both / np.sqrt(a * b)) if a * b > 0 else None


def _sigmas(chi: Floats, freedom: Floats) -> Floats:
    """Wilson and Hilferty's normal approximation to the chi-squared distribution."""
    freedom = np.maximum(freedom, 1)
    variance = 2 / (9 * freedom)
    return np.asarray((np.cbrt(chi / freedom) - 1 + variance) / np.sqrt(variance))


def _shares_below(values: Floats) -> Floats:
    _, places, counts = np.unique(values, return_inverse=True, return_counts=True)
    return np.asarray((np.cumsum(counts) - counts / 2)[places] / len(values))


def _slots(values: Floats, size: int, ordered: bool) -> Array:
    """At most `size` slots, and -1 for missing cells. Numbers are cut at quantiles; rare categories share one."""
    slots, known = np.full(len(values), -1), ~np.isnan(values)
    _, places, counts = np.unique(values[known], return_inverse=True, return_counts=True)
    if ordered and len(counts) > size:
        slots[known] = _shares_below(values[known]) * min(size, MOST_BINS)
    else:
        ranks = np.argsort(np.argsort(-counts, kind="stable"))
        common = max(1, min(size - 1, int((counts >= ROWS_PER_CELL).sum())))
        slots[known] = np.minimum(ranks, common)[places]
    return slots
