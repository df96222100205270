"""One row's odds taken apart into factors that multiply up to them, with the counts behind each."""

import re
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from naively.arrays import Floats
from naively.data.rows import Rows
from naively.data.texts import documents_of
from naively.explain.explanation import Explanation
from naively.explain.phrases import term_name
from naively.explain.reasons import Reasoner
from naively.explain.summary import cell_counts
from naively.explain.words import WordContributions
from naively.families.worksheet import lead
from naively.model.model import Model
from naively.model.novelty import NAMED, NOVEL, calibrated, novelty_of
from naively.render.scores import amount, percent

PRIOR, BIAS = "the prior", "the tuning's offset"
SMALLEST_LEAD = 1e-6
CLASSES_SHOWN, REASONS_SHOWN = 6, 8
LONGEST_TEXT = 500
MOST_TEXTS = 3

Pieces = list[tuple[str, float]]


class Factor(NamedTuple):
    text: str
    lead: float
    """The log odds that it adds."""
    counts: str = ""


@dataclass(frozen=True)
class Working:
    """For one class against another. The leads of the factors sum to `log_odds`."""

    factors: list[Factor]
    log_odds: float
    texts: list[Pieces]
    """Each text in pieces, with their leads."""

    def to_json(self) -> dict[str, Any]:
        return {
            "factors": [factor._replace(lead=_number(factor.lead))._asdict() for factor in self.factors],
            "odds": _number(self.log_odds),
            "texts": [[(piece, _number(size)) for piece, size in pieces] for pieces in self.texts],
        }

    def shortened(self) -> "Working":
        return replace(self, texts=[*map(opening, self.texts[:MOST_TEXTS])])


class Worker:
    def __init__(self, model: Model) -> None:
        self._model, self._reasoner = model, Reasoner(model)
        self._cells = {term_name(model.schema, term): cells for term, cells in cell_counts(model).items()}
        with np.errstate(divide="ignore"):
            self._prior = np.log(model.prior())

    @np.errstate(invalid="ignore")
    def of(self, row: Rows, first: int, second: int, most: int) -> Working:
        """With the `most` strongest reasons, and all the others as one factor."""
        model, why = self._model, Explanation(self._model, row)
        contest = model.counts.keys[first], model.counts.keys[second]
        prior, base = (float(lead(of[first], of[second])) for of in (self._prior, why.base))
        factors = [Factor(PRIOR, prior)] + [Factor(BIAS, base - prior)] * (abs(base - prior) > SMALLEST_LEAD)
        if not (why.scores > -np.inf).any():
            return Working(factors, base, [])
        reasons = [r for r in why.reasons(0, None, *contest) if abs(r.strength) > SMALLEST_LEAD]
        shown, words = reasons[: most + (len(reasons) == most + 1)], self._word_counts(row)
        for reason in shown:
            counts = words.get(reason.text) or self._cell_counts(row, reason.term)
            factors.append(Factor(reason.text, reason.strength, _against(counts, first, second)))
        if others := reasons[len(shown) :]:
            factors.append(Factor(f"{len(others):,} more together", sum(r.strength for r in others)))
        log_odds = float(lead(why.scores[0, first], why.scores[0, second]))
        return Working(factors, log_odds, [*why.highlights(0, *contest).values()])

    def answer(self, row: Rows) -> dict[str, Any]:
        """What `form.js` shows, and works out for itself where there is no server."""
        scorer, keys = self._model.scorer, self._model.counts.keys
        [scores], [chances] = scorer.joint(row), scorer.probabilities(row)
        possible = bool((scores > -np.inf).any())
        order = np.argsort(-(scores if possible else chances), kind="stable")[:CLASSES_SHOWN].tolist()
        found = self.of(row, order[0], order[:2][-1], REASONS_SHOWN)
        return found.to_json() | {
            "classes": [(keys[code], float(chances[code])) for code in order],
            "possible": possible,
            "notes": self._novelty(row),
        }

    def _novelty(self, row: Rows) -> list[str]:
        if calibrated(self._model) is None:
            return []
        judge = novelty_of(self._model)
        if (novelty := float(judge(row)[0])) <= NOVEL:
            return []
        strange = "; ".join(judge.strange_values(row, NAMED)[0])
        return [
            f"This may fit no class: its novelty is {percent(novelty)}."
            + f" Strange: {strange}." * bool(strange)
        ]

    def _cell_counts(self, row: Rows, term: str) -> tuple[Floats, Floats] | None:
        if term not in self._cells:
            return None
        axes, counts = self._cells[term]
        return counts[:, *(axis.slots(row)[0] for axis in axes)], self._model.counts.weight

    def _word_counts(self, row: Rows) -> dict[str, tuple[Floats, Floats]]:
        """Out of each class's rows where a word counts once a row, and otherwise out of its words."""
        found: dict[str, tuple[Floats, Floats]] = {}
        for table in self._reasoner.texts:
            reading, place = table.readings[0], self._reasoner.place_of(table)
            totals = self._model.counts.weight if reading.view.once else reading.vocabulary.class_totals()
            learned = WordContributions(table, documents_of(row, table.column)[0]).learned()
            found |= {phrase + place: (counts, totals) for phrase, counts in learned.items()}
        return found


def _against(counted: tuple[Floats, Floats] | None, *codes: int) -> str:
    if counted is None:
        return ""
    return " against ".join(f"{amount(counted[0][c])} of {amount(counted[1][c])}" for c in codes)


def _number(value: float) -> Any:
    """JSON has no infinity, but JavaScript reads it from a string."""
    return value if np.isfinite(value) else str(value).replace("inf", "Infinity")


def opening(pieces: Pieces) -> Pieces:
    """The start of a text, on one line."""
    kept: Pieces = []
    room = LONGEST_TEXT
    for piece, strength in pieces:
        text = re.sub(r"\s+", " ", piece)
        if len(text) > room:
            return [*kept, (text[:room], strength), ("…", 0.0)]
        kept.append((text, strength))
        room -= len(text)
    return kept
