"""What the parts of a worked calculation share: the classes on show, and factors written as figures or fractions."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from naively.arrays import Floats, Ints
from naively.data.rows import Rows
from naively.explain.reasons import Reasoner
from naively.families.family import Family
from naively.model.model import Model
from naively.render.document import Block, shortened
from naively.render.numbers import exact, from_log


class Factor(NamedTuple):
    """One multiplier of the product, as it is written for each class on show."""

    texts: list[str]


Worked: TypeAlias = tuple[list[Block], list[Factor]]


@dataclass(frozen=True)
class Sheet:
    """One row, and the positions of the classes that are written out, the most probable first."""

    model: Model
    reasoner: Reasoner
    one: Rows
    shown: Ints

    @cached_property
    def names(self) -> list[str]:
        return [shortened(self.model.counts.keys[place], 40) for place in self.shown]

    @property
    def contest(self) -> tuple[int, int]:
        """The answer and the runner-up."""
        return int(self.shown[0]), int(self.shown[:2][-1])

    @property
    def alpha(self) -> float:
        return self.model.settings.plain_alpha

    def phrase(self, *term: int) -> str:
        return str(self.reasoner.wording.phrases(term, self.one)[0])

    def counted(self, column: int) -> tuple[Family[Any], Any, int]:
        """A column's family, the family's statistic, and the column's place in it."""
        family = next(family for family in self.model.families if column in family.columns)
        return family, self.model.counts.statistics[family.key], int(np.searchsorted(family.columns, column))

    def factor(self, logs: Floats) -> Factor:
        return Factor([*map(from_log, logs[self.shown].tolist())])

    def fractions(self, logs: Floats, tops: Floats, bottoms: Floats, power: float = 1) -> Factor:
        """As figures where the counts are not what was used, as for a class that never had a value."""
        texts = self.factor(logs).texts
        for place, label in enumerate(self.shown.tolist()):
            top, bottom = float(tops[label]), float(bottoms[label])
            if bottom > 0 and math.isclose(
                power * math.log(top / bottom) if top > 0 else -math.inf, logs[label], abs_tol=1e-9
            ):
                texts[place] = (
                    fraction(top, bottom) if power == 1 else f"({fraction(top, bottom)})^{exact(power)}"
                )
        return Factor(texts)

    def smoothed(self, counts: Floats, totals: Floats, values: float) -> Sequence[str]:
        """For each class on show, a count over its total, with the smoothing in sight."""
        added = ("", "") if not self.alpha else (f"+{exact(self.alpha)}", f"+{exact(self.alpha * values)}")
        form = "({}{})/({}{})" if self.alpha else "{}{}/{}{}"
        return [
            form.format(exact(counts[c]), added[0], exact(totals[c]), added[1]).replace(",", "")
            for c in self.shown
        ]


def fraction(top: float, bottom: float) -> str:
    return f"{exact(top)}/{exact(bottom)}".replace(",", "")
