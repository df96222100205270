"""The worked steps of weighted terms: on each line, total = weight × evidence + correction."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from naively.arrays import Floats
from naively.caching import cached_property
from naively.data.texts import documents_of
from naively.explain.reasons import Reasoner, TermIndex
from naively.explain.summary import cell_counts
from naively.explain.words import WordContributions, leads_of
from naively.families.family import locate
from naively.families.worksheet import WorkedStep, Worksheet, fraction
from naively.model.model import Model
from naively.render.chart import PAIR_NOTE
from naively.render.document import DisplayTable
from naively.render.numbers import figure
from naively.tables.axes import Axis
from naively.tables.linear import Linear
from naively.tables.table import TermColumns
from naively.tables.text import TextTable
from naively.tuning.mixture import DRAWS

MOST_WORDS = 12
_TOTAL = (
    "This model is tuned. On each line, total\xa0=\xa0weight\xa0×\xa0evidence\xa0+\xa0correction, and "
    "factor\xa0=\xa0exp(total). A weight of 1 takes the evidence once, and less discounts what other columns "
    "repeat. The correction is all else that tuning does: its own smoothing, and an amount that it learned. "
    "Only the differences between classes matter."
)
_COUNTS = (
    "The counts n/N say that n of a class's N rows are like this one, and s is that share in all classes. Then "
    "evidence\xa0=\xa0ln((n\xa0+\xa0s)\xa0/\xa0(N\xa0+\xa01)\xa0/\xa0s): how much commoner it is in the class, "
    "with one average row added."
)
_PAIR = f"{PAIR_NOTE} Its correction takes out what it repeats of them."
_MONOTONIC = "For a monotonic column, the correction also holds what keeps its direction."
_WORD = "A word's correction also scales it for the length of the text."
_LINE = "A number may also act along a straight line, where total\xa0=\xa0slope\xa0×\xa0x\xa0+\xa0intercept."
_LIKELIHOOD = "Where a table gives a likelihood, the evidence under it is its natural logarithm."
_NOT_GIVEN = (
    f"What the row does not give is filled in {DRAWS} ways that suit the rest of it, and the probabilities are "
    "averaged. One factor stands for all the terms that read those values. With nothing given, the prior stands."
)


class WeightedSteps:
    def __init__(self, model: Model, reasoner: Reasoner, sheet: Worksheet) -> None:
        self._model, self._reasoner, self._sheet = model, reasoner, sheet
        self._textbook: dict[str, dict[TermColumns, Floats]] = {}
        self._texts: Mapping[TermColumns, TextTable] = {(table.column,): table for table in reasoner.texts}

    @cached_property
    def _cells(self) -> dict[TermColumns, tuple[tuple[Axis, ...], Floats]]:
        return cell_counts(self._model)

    def of(self, term: TermColumns, weight: float, total: Floats) -> Iterator[WorkedStep]:
        """Steps whose factors multiply to `exp(total)`."""
        if term in self._texts:
            yield from self._words(self._texts[term], weight, total)
            return
        phrase = str(self._reasoner.wording.phrases(term, self._sheet.row)[0])
        lines = list(self._lines(term[0])) if len(term) == 1 else []
        total = total - sum(share for share, _ in lines)
        left = np.abs(total).max() > 1e-12
        if left and term in self._cells:
            axes, counts = self._cells[term]
            slots = [int(axis.slots(self._sheet.row)[0]) for axis in axes]
            rows = counts.reshape(len(counts), -1).sum(1)
            step = self._counted(phrase, np.moveaxis(counts, 0, -1)[tuple(slots)], rows, weight, total)
            pooled = len(term) == 1 and slots[0] > axes[0].size and counts[:, -1].any()
            monotonic = not self._model.controls.rising.keys().isdisjoint(term)
            step = step._replace(notes=[*step.notes, *[_PAIR] * (len(term) > 1), *[_MONOTONIC] * monotonic])
            yield step.remarking(
                "The value is rare, so the counts are those of all rare values." * bool(pooled)
            )
        elif left and len(term) > 1:
            yield self.lumped(phrase, total)
        elif left:
            yield self._likelihood(phrase, term[0], weight, total)
        yield from (step for _, step in lines)

    def not_given(self, total: Floats) -> WorkedStep:
        [phrase] = self._reasoner.unknown_phrases(self._sheet.row)
        return self.lumped(phrase, total)._replace(notes=[_TOTAL, _NOT_GIVEN])

    def _weighed(
        self, caption: str, evidence: Floats, weight: float, total: Floats, counts: list[str] | None = None
    ) -> WorkedStep:
        sheet, factor = self._sheet, self._sheet.factor(total)
        columns = [
            ["", *sheet.names],
            ["evidence", *self._signed(evidence)],
            ["weight", *[f"{weight:.3f}"] * len(factor)],
            ["correction", *self._signed(total - weight * evidence)],
            ["total", *self._signed(total)],
            ["factor", *factor],
        ]
        if counts is not None:
            columns = [[*column, "" if place else "all classes"] for place, column in enumerate(columns)]
            columns.insert(1, ["counts", *counts])
        return WorkedStep(
            [DisplayTable(list(zip(*columns, strict=True)), caption=caption)], [factor], [_TOTAL]
        )

    def _counted(self, phrase: str, counts: Floats, rows: Floats, weight: float, total: Floats) -> WorkedStep:
        """The weight of evidence of a cell that holds `counts` of each class's `rows`."""
        share = counts.sum() / rows.sum() if counts.any() else 0
        evidence = np.log((counts + share) / (rows + 1) / share) if share else np.zeros(len(counts))
        texts = [
            *(fraction(counts[c], rows[c]) for c in self._sheet.shown),
            fraction(counts.sum(), rows.sum()),
        ]
        step = self._weighed(phrase, evidence, weight, total, texts)._replace(notes=[_TOTAL, _COUNTS])
        return step.remarking("No row is like this one, so the counts are no evidence." * (not share))

    def _likelihood(self, phrase: str, column: int, weight: float, total: Floats) -> WorkedStep:
        """The family's own step, and then what the weight makes of its likelihood."""
        family, [place] = next(locate(self._model.families, np.array([column])))
        # Without smoothing the evidence could be infinite, which a weighted term never is.
        sheet = replace(self._sheet, alpha=self._sheet.alpha or 1.0)
        statistic = self._model.counts.statistics[family.key]
        if family.key not in self._textbook:
            index = TermIndex(family.tables(statistic, sheet.class_weight, sheet.alpha))
            self._textbook[family.key] = dict(
                zip(index.columns, index.contributions(sheet.row, len(total))[0], strict=True)
            )
        evidence = self._textbook[family.key].get((column,), np.zeros(len(total)))
        own = (
            family.steps(statistic, sheet, {place: evidence})[place] if evidence.any() else WorkedStep([], [])
        )
        step = self._weighed(phrase, evidence, weight, total)
        return WorkedStep([*own.blocks, *step.blocks], step.factors, [_TOTAL, _LIKELIHOOD, *own.notes])

    def _lines(self, column: int) -> Iterator[tuple[Floats, WorkedStep]]:
        """A number's slopes, each with what it adds to the score."""
        sheet = self._sheet
        for table in sheet.tables:
            if not isinstance(table, Linear) or table.centre is None or column not in table.columns:
                continue
            line = table.select(table.columns == column)
            if not (total := line.contributions(sheet.row)[0, 0]).any():
                continue
            assert line.centre is not None
            number, centre = float(np.clip([sheet.number(column)], line.low, line.high)[0]), line.centre[0]
            ends = [sheet.value(column, end) for end in (number, centre)]
            name, x, slope = sheet.row.schema.name(column), number - centre, line.slope[0]
            held = " (the end of the line)" * (number != sheet.number(column))
            if sheet.row.schema.spec(column).kind == "flag":
                ends = [figure(number), figure(centre, 4)]
            caption = f"{name} along its line: x = {ends[0]}{held} − {ends[1]} (the centre) = {figure(x, 4)}"
            factor = sheet.factor(total)
            columns = [
                ["", *sheet.names],
                ["slope", *(figure(value, 4) for value in slope[sheet.shown])],
                ["intercept", *self._signed(total - slope * x)],
                ["total", *self._signed(total)],
                ["factor", *factor],
            ]
            yield (
                total,
                WorkedStep(
                    [DisplayTable(list(zip(*columns, strict=True)), caption=caption)],
                    [factor],
                    [_TOTAL, _LINE],
                ),
            )

    def _words(self, table: TextTable, weight: float, total: Floats) -> Iterator[WorkedStep]:
        """The most telling words that were counted, and the rest of the text as one factor."""
        sheet, place = self._sheet, self._reasoner.place_of(table)
        words = WordContributions(table, documents_of(sheet.row, table.column)[0])
        shares, learned = words.shares(), words.learned()
        leads = [item for item in leads_of(shares, *sheet.contest) if item[0] in learned]
        for phrase, _ in sorted(leads, key=lambda item: -abs(item[1]))[:MOST_WORDS]:
            step = self._counted(phrase + place, learned[phrase], sheet.class_weight, weight, shares[phrase])
            yield step._replace(notes=[*step.notes, _WORD])
            total = total - shares[phrase]
        if np.abs(total).max() > 1e-9:
            yield self.lumped(f"the other words and their spellings{place}", total)

    def lumped(self, caption: str, total: Floats) -> WorkedStep:
        """What has no counts of its own to show."""
        factor = self._sheet.factor(total)
        lines = [["", "total", "factor"], *zip(self._sheet.names, self._signed(total), factor, strict=True)]
        return WorkedStep([DisplayTable(lines, caption=caption)], [factor], [_TOTAL])

    def _signed(self, values: Floats) -> list[str]:
        return [f"{value:+z.3f}" for value in values[self._sheet.shown].tolist()]
