"""What a family writes its worked step with: one row, the classes on show, and the common sorts of table."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np

from naively.arrays import Array, Floats, Ints
from naively.data.rows import Rows
from naively.render.document import Block, DisplayTable, shortened
from naively.render.numbers import counted, exact, from_log
from naively.tables.table import Table

MOST_VALUES = 12
HERE = "→"

Factor: TypeAlias = list[str]
"""One multiplier of the product, as it is written for each class on show."""


class WorkedStep(NamedTuple):
    """How one column's likelihood comes about, and the factors that it brings to the product."""

    blocks: list[Block]
    factors: list[Factor]
    notes: Sequence[str] = ()
    """How to read such a step. Each is written once, above all the steps."""

    def remarking(self, *remarks: str) -> "WorkedStep":
        """With paragraphs below it, but for those that are empty."""
        return self._replace(blocks=[*self.blocks, *filter(None, remarks)])


class Tallied(NamedTuple):
    """A word or a count column: how often the row has it, its count in each class, and its log factor."""

    name: str
    times: float
    counts: Floats
    logs: Floats


@dataclass(frozen=True)
class Worksheet:
    """Arrays that are passed to its methods have an entry for every class; texts, for those on show."""

    row: Rows
    shown: Ints
    """The positions of the classes that are written out, the most probable first."""
    names: list[str]
    class_weight: Floats
    alpha: float
    tables: Sequence[Table]
    phrase: Callable[[int], str]
    """What the row has in a column: "age is 41"."""
    value: Callable[[int, float], str]
    """A number as a column's cells are written."""

    @property
    def contest(self) -> tuple[int, int]:
        """The answer and the runner-up."""
        return int(self.shown[0]), int(self.shown[:2][-1])

    @property
    def smoothing_note(self) -> list[str]:
        note = f"Smoothing adds {exact(self.alpha)} to every count, so that no value is ever impossible."
        return [note] if self.alpha else []

    def number(self, column: int) -> float:
        return float(self.row.number(column)[0])

    def factor(self, logs: Floats) -> Factor:
        return [*map(from_log, logs[self.shown].tolist())]

    def by_class(
        self, column: int, logs: Floats, name: str, figures: Mapping[str, Sequence[str]]
    ) -> WorkedStep:
        """A line for each class: some figures, then the likelihood that they lead to, under `name`."""
        factor = self.factor(logs)
        lines = zip(self.names, *figures.values(), factor, strict=True)
        return WorkedStep([DisplayTable([[self.phrase(column), *figures, name], *lines])], [factor])

    def frequencies(self, column: int, logs: Floats, keys: list[str], counts: Floats, own: int) -> WorkedStep:
        """The frequency table of `counts[class, value]`, in which the row has the value `own`."""
        totals, places = counts.sum(1), list(range(len(keys)))
        if len(keys) > MOST_VALUES:
            places = sorted({own, *np.argsort(-counts.sum(0), kind="stable")[: MOST_VALUES // 2].tolist()})
        # With more classes there is room for the fractions alone, which show the counts too.
        counted_in = self.shown[: 2 * (len(self.shown) <= 2)]
        header = ["", self.row.schema.name(column), *self.names[: len(counted_in)]]
        lines = [[*header, *(f"P(value | {name})" if len(counted_in) else name for name in self.names)]]
        for place in places:
            cells = [
                *map(exact, counts[counted_in, place]),
                *self._smoothed(counts[:, place], totals, len(keys)),
            ]
            lines.append([HERE * (place == own), shortened(keys[place]), *cells])
        blanks = [""] * len(self.shown)
        if len(places) < len(keys):
            rest = (totals - counts[:, places].sum(1))[counted_in]
            lines.append(["", f"({len(keys) - len(places):,} more values)", *map(exact, rest), *blanks])
        if len(counted_in):
            lines.append(["", "total", *map(exact, totals[counted_in]), *blanks])
        factor = self._fractions(logs, counts[:, own] + self.alpha, totals + self.alpha * len(keys))
        notes = [
            f"Each table counts the rows of each class. {HERE} marks this row's value.",
            *self.smoothing_note,
        ]
        pooled = not self.alpha and not totals[self.shown].all()
        return WorkedStep([DisplayTable(lines, 2)], [factor], notes).remarking(
            "A class that never had a value here takes the shares of all rows." * pooled
        )

    def shares(
        self, noun: str, items: Sequence[Tallied], totals: Floats, size: int, events: str
    ) -> WorkedStep:
        """Each item's count over its class's total, under an event model with `size` possible outcomes."""
        alpha, other = self.alpha, events == "complement"
        meaning = {
            "multinomial": f"A {noun}'s likelihood is its share of all that the class counted, once for each time.",
            "bernoulli": f"A {noun}'s likelihood is the share of the class's documents that have it.",
            "complement": f"Each fraction is a {noun}'s share in all the other classes, and divides the product.",
        }[events]
        if alpha and events != "bernoulli":
            meaning += (
                f" The model knows {counted(size, noun)}, so smoothing adds {exact(alpha * size)} to a total."
            )
        totals = totals.sum() - totals if other else totals
        lines, factors = [[noun, "times", *self.names]], []
        for item in items:
            counts = item.counts.sum() - item.counts if other else item.counts
            lines.append([shortened(item.name), exact(item.times), *self._smoothed(counts, totals, size)])
            top, bottom = [counts + alpha, totals + alpha * size][:: -1 if other else 1]
            factors.append(self._fractions(item.logs, top, bottom, item.times))
        return WorkedStep([meaning, DisplayTable(lines)] if items else [], factors, self.smoothing_note)

    def _fractions(self, logs: Floats, tops: Floats, bottoms: Floats, power: float = 1) -> Factor:
        """As figures where the counts are not what was used, as for a class that never had a value."""
        texts = self.factor(logs)
        for place, label in enumerate(self.shown.tolist()):
            top, bottom = float(tops[label]), float(bottoms[label])
            if bottom > 0 and math.isclose(
                power * math.log(top / bottom) if top > 0 else -math.inf, logs[label], abs_tol=1e-9
            ):
                texts[place] = (
                    fraction(top, bottom) if power == 1 else f"({fraction(top, bottom)})^{exact(power)}"
                )
        return texts

    def _smoothed(self, counts: Floats, totals: Floats, values: float) -> list[str]:
        """A count over its total, with the smoothing in sight."""
        added = ("", "") if not self.alpha else (f"+{exact(self.alpha)}", f"+{exact(self.alpha * values)}")
        form = "({}{})/({}{})" if self.alpha else "{}{}/{}{}"
        return [
            form.format(exact(counts[c]), added[0], exact(totals[c]), added[1]).replace(",", "")
            for c in self.shown
        ]


def fraction(top: float, bottom: float) -> str:
    return f"{exact(top)}/{exact(bottom)}".replace(",", "")


@np.errstate(invalid="ignore")
def lead(toward: Array, against: Array) -> Floats:
    """The log odds of one score against another. A value that rules out both classes favours neither."""
    difference: Floats = np.where(toward == against, 0.0, toward - against)
    return difference
