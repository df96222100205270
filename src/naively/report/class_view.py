"""Each class by itself: the values and words that mark it, its scores, and what it is confused with."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from naively.arrays import Floats, Ints
from naively.evaluation.confusion import MOST_PAIRS
from naively.evaluation.results import ClassScore
from naively.explain.phrases import Wording
from naively.explain.summary import cell_counts
from naively.model.model import Model
from naively.report import model_plots
from naively.report.canvas import largest
from naively.report.distributions import Profiles, Shares
from naively.report.findings import CLASSES_VIEWED, MISTAKES_A_CLASS, Findings, WrongAnswer
from naively.stats.sums import Sums
from naively.tables.axes import Axis, BinAxis, CategoryAxis
from naively.tables.linear import Linear
from naively.tables.text import TextTable

SIGNS = 10
MOST_TEXTS = 3
MOST_CUTS = 24
MOST_VALUES = 2000
RIVALS = 5
LEAST_LIFT = np.log(1.2)


class Sign(NamedTuple):
    text: str
    times: float
    total: float
    """The class's rows, or the words that it has in all."""
    elsewhere: float
    """The same share in all the other classes together."""
    lift: float
    """The logarithm of how much commoner it is in the class, smoothed."""
    exact: bool = True
    """False if the count is read off a curve."""


@dataclass
class ClassView:
    label: str
    rows: float
    prior: float
    values: list[Sign] = field(default_factory=list)
    blanks: list[str] = field(default_factory=list)
    """The columns that most of its rows lack, and most other rows have."""
    words: list[tuple[str, list[Sign]]] = field(default_factory=list)
    """By the name of the text."""
    score: ClassScore | None = None
    taken_for: list[tuple[str, float]] = field(default_factory=list)
    given_to: list[tuple[str, float]] = field(default_factory=list)
    mistakes: list[WrongAnswer] = field(default_factory=list)


def class_views(
    model: Model, profiles: Profiles, columns: list[int], findings: Findings | None
) -> list[ClassView]:
    """Of the largest classes, in their own order, with signs from these columns."""
    counts, prior = model.counts, model.prior()
    codes = np.array(largest(counts.weight, CLASSES_VIEWED))
    views = {c: ClassView(counts.keys[c], float(counts.weight[c]), float(prior[c])) for c in codes.tolist()}
    for view, signs in zip(views.values(), _Values(model, profiles, codes).signs(columns), strict=True):
        view.values = signs
    for column in columns:
        blank = (1 - profiles.present(column)) * counts.weight
        others = (blank.sum() - blank) / np.maximum(counts.weight.sum() - counts.weight, 1e-300)
        for code in codes[((blank > counts.weight / 2) & (others < 0.5))[codes]].tolist():
            views[code].blanks.append(model.schema.name(column))
    for table in model_plots.word_tables(model)[:MOST_TEXTS]:
        terms, words = table.terms, model_plots.telling(model, table, SIGNS)
        name = model.schema.name(terms[0][0]) if len(terms) == 1 else f"{len(terms):,} count columns"
        for code, view in views.items():
            view.words.append((name, _word_signs(model, table, code, words[code])))
    if findings is not None:
        _add_findings(views, findings)
    return list(views.values())


def _add_findings(views: dict[int, ClassView], findings: Findings) -> None:
    scores = findings.scores
    for code, view in views.items():
        view.score = scores.classes[code]
        view.mistakes = [wrong for wrong in findings.mistakes if wrong.true == view.label][:MISTAKES_A_CLASS]
    for true, answer, rows in scores.confusion.commonest(MOST_PAIRS):
        if true in views and len(views[true].taken_for) < RIVALS:
            views[true].taken_for.append((scores.labels[answer], rows))
        if answer in views and len(views[answer].given_to) < RIVALS:
            views[answer].given_to.append((scores.labels[true], rows))


def _word_signs(
    model: Model, table: TextTable | Linear, code: int, words: list[tuple[str, float]]
) -> list[Sign]:
    if isinstance(table, TextTable):
        reading = table.readings[0]
        counts = reading.vocabulary.counts_of([word for word, _ in words])
        totals = model.counts.weight if reading.view.once else reading.vocabulary.class_totals()
    else:
        family = next(family for family in model.families if table.columns[0] in family.columns)
        sums = model.counts.get(family.key, Sums).total
        places = np.searchsorted(family.columns, [model.schema.position(word) for word, _ in words])
        counts, totals = sums[:, places].T, sums.sum(1)
    ours, total = counts[:, code], float(totals[code])
    lifts, elsewhere = _lifts(ours, total, counts.sum(1), float(totals.sum()))
    figures = zip(words, ours.tolist(), elsewhere.tolist(), lifts.tolist(), strict=True)
    signs = [Sign(word, count, total, rest, lift) for (word, _), count, rest, lift in figures if lift > 0]
    return sorted(signs, key=lambda sign: -sign.lift)


def _lifts(ours: Floats, total: Floats | float, overall: Floats, everyone: float) -> tuple[Floats, Floats]:
    """The log of a share in the class over that elsewhere, each with one average row added; and the latter."""
    share, others = np.maximum(overall / everyone, 1e-300), np.maximum(everyone - total, 1e-300)
    elsewhere = np.maximum(overall - ours, 0)
    # What no other class has counts as half a row there, or a single row would seem very telling.
    floor = np.maximum(elsewhere + share, 0.5)
    return np.log((ours + share) / (total + 1)) - np.log(floor / (others + 1)), elsewhere / others


class _Values:
    """A column's sign is the value, or run of ranges, whose share in the class times its log lift is largest."""

    def __init__(self, model: Model, profiles: Profiles, codes: Ints) -> None:
        self._model, self._profiles, self._codes = model, profiles, codes
        self._cells, self._wording, self._weight = cell_counts(model), Wording(model), model.counts.weight

    def signs(self, columns: list[int]) -> list[list[Sign]]:
        """For each class its best signs, the strongest first."""
        offered = [found for found in map(self._best, columns) if found]
        by_class = (sorted(signs, key=lambda sign: -sign[0])[:SIGNS] for signs in zip(*offered, strict=True))
        kept = [[sign for worth, sign in signs if worth > 0] for signs in by_class]
        return [sorted(signs, key=lambda sign: -sign.lift) for signs in kept] or [[] for _ in self._codes]

    def _best(self, column: int) -> list[tuple[float, Sign]]:
        axis, counts, exact = self._counted(column)
        if axis.size < 1 + isinstance(axis, BinAxis):
            return []
        if isinstance(axis, BinAxis):
            stops = np.unique(np.linspace(0, axis.size, MOST_CUTS + 2).round().astype(int))
            starts, ends = (stops[places] for places in np.triu_indices(len(stops), 1))
            reached = np.pad(counts.cumsum(1), ((0, 0), (1, 0)))
            starts, ends = starts[ends - starts < axis.size], ends[ends - starts < axis.size]
            counts = np.maximum(reached[:, ends] - reached[:, starts], 0)
        else:
            starts = np.array(largest(counts.sum(0), MOST_VALUES))
            counts, ends = counts[:, starts], starts + 1
        ours, rows = counts[self._codes], self._weight[self._codes, None]
        lifts, elsewhere = _lifts(ours, rows, counts.sum(0), float(self._weight.sum()))
        worth, found = np.where(lifts > LEAST_LIFT, ours / rows * lifts, 0), []
        for code, best in enumerate(worth.argmax(1).tolist()):
            figures = ours[code, best], rows[code, 0], elsewhere[code, best]
            count, total, rest = map(float, figures)
            text = self._phrase(axis, starts[best], ends[best])
            found.append((worth[code, best], Sign(text, count, total, rest, float(lifts[code, best]), exact)))
        return found

    def _counted(self, column: int) -> tuple[Axis, Floats, bool]:
        if (column,) in self._cells:
            [axis], counts = self._cells[column,]
            return axis, counts[:, : axis.size], True
        found = self._profiles.of(column)
        if isinstance(found, Shares):
            names = found.names[: len(found.names) - found.has_missing] * found.of_rows
            return CategoryAxis(column, names), found.heights[:, : len(names)] * self._weight[:, None], True
        axis, shares = self._profiles.ranges(column, found, MOST_CUTS)
        return axis, shares * self._weight[:, None], False

    def _phrase(self, axis: Axis, start: int, end: int) -> str:
        name = self._model.schema.name(axis.column)
        if isinstance(axis, CategoryAxis) or self._model.schema.spec(axis.column).kind == "flag":
            return f"{name} is {self._wording.slots(axis)[start]}"
        edges = axis.edges[[place - 1 for place in (start, end) if 0 < place < axis.size]]
        return f"{name} {self._wording.slots(BinAxis(axis.column, edges))[int(start > 0)]}"
