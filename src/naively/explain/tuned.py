"""Tuned mode's factors for one row, beside the counts and the weights that they come from."""

from collections.abc import Mapping

import numpy as np

from naively.arrays import Floats
from naively.data.texts import documents_of
from naively.explain.reasons import Reasoner
from naively.explain.summary import tuned_counts
from naively.explain.words import Words, leads_of
from naively.families.family import locate
from naively.families.worksheet import Step, Worksheet, fraction
from naively.model.model import Model
from naively.render.chart import PAIR_NOTE
from naively.render.document import Block, Grid
from naively.stats.categories import Categories
from naively.tables.axes import Axis, CategoryAxis
from naively.tables.table import TermColumns
from naively.tables.text import TextTable

MOST_WORDS = 12
_HOW = (
    "This model is tuned, so a factor is not a bare fraction. It starts from the counts below, which are smoothed "
    "and raised to the power of a weight: 1 takes the evidence once, and less discounts what other columns repeat. "
    "Learned corrections come on top. Only the ratios between classes matter. A model in plain mode shows the "
    "textbook's fractions."
)


def tuned_step(
    model: Model, reasoner: Reasoner, sheet: Worksheet, terms: Mapping[TermColumns, Floats]
) -> Step:
    tuning, texts = model.tuning, {(table.column,): table for table in reasoner.texts}
    assert tuning is not None
    weights = {
        term: f"{summary.weight:.2f}"
        for summary in tuning.terms
        for term in ([summary.columns] if summary.shape == "pair" else [(c,) for c in summary.columns])
    }
    grids = _grids(model)
    counts: list[list[str]] = []
    lines: list[list[str]] = []
    for term, logs in terms.items():
        if term in texts:
            _add_words(model, reasoner, sheet, texts[term], logs, counts, lines)
            continue
        if shares := _shares(model, reasoner, sheet, term, grids):
            counts.append([reasoner.wording.phrases(term, sheet.row)[0], *shares])
        lines.append(
            [reasoner.wording.phrases(term, sheet.row)[0], weights.get(term, ""), *sheet.factor(logs)]
        )
    if not lines:
        return Step([], [])
    blocks: list[Block] = [_HOW]
    if any(len(term) == 2 for term in terms):
        blocks.append(PAIR_NOTE)
    if counts:
        blocks.append(Grid([["rows of each class that have", *sheet.names], *counts]))
    weighed = any(line[1] for line in lines)
    table = [["factor for", "weight", *sheet.names], *lines]
    blocks.append(Grid(table if weighed else [[line[0], *line[2:]] for line in table]))
    return Step(blocks, [line[2:] for line in lines])


def _grids(model: Model) -> dict[TermColumns, tuple[tuple[Axis, ...], Floats]]:
    tables = tuned_counts(model)
    return {tuple(axis.column for axis in axes): (axes, counts) for axes, counts in tables.items()}


def _shares(
    model: Model,
    reasoner: Reasoner,
    sheet: Worksheet,
    term: TermColumns,
    grids: Mapping[TermColumns, tuple[tuple[Axis, ...], Floats]],
) -> list[str]:
    """Each class's rows in this row's cell of the term's table, over all its rows."""
    if term in grids:
        axes, counts = grids[term]
    elif isinstance(
        statistic := model.counts.statistics[next(locate(model.families, np.array(term)))[0].key], Categories
    ):
        keys, known = statistic.table()
        missing = np.maximum(np.round(model.counts.weight - known.sum(1), 9), 0)
        axes, counts = (CategoryAxis(term[0], keys),), np.column_stack([known, missing, 0 * missing])
    else:
        return []
    slots = tuple(int(axis.slots(sheet.row)[0]) for axis in axes)
    return [fraction(counts[label][slots], counts[label].sum()) for label in sheet.shown]


def _add_words(
    model: Model,
    reasoner: Reasoner,
    sheet: Worksheet,
    table: TextTable,
    logs: Floats,
    counts: list[list[str]],
    lines: list[list[str]],
) -> None:
    words, place = Words(table, documents_of(sheet.row, table.column)[0]), reasoner.place_of(table)
    shares, learned, weight = words.shares(), words.learned(), model.counts.weight
    for phrase, _ in sorted(leads_of(shares, *sheet.contest), key=lambda item: -abs(item[1]))[:MOST_WORDS]:
        if phrase in learned:
            counts.append([phrase + place, *(fraction(learned[phrase][c], weight[c]) for c in sheet.shown)])
        lines.append([phrase + place, "", *sheet.factor(shares[phrase])])
        logs = logs - shares[phrase]
    if np.abs(logs).max() > 1e-9:
        lines.append([f"the other words{place}", "", *sheet.factor(logs)])
