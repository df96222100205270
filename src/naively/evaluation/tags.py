"""How good a model's tags are: micro and macro F1, precision at k, and each tag's figures, in one pass."""

from collections import Counter
from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

import numpy as np

from naively.arrays import Floats
from naively.data.keys import listed
from naively.data.rows import Rows
from naively.data.tags import EVERY_ROW, Tagged
from naively.errors import DataError
from naively.kernels.threads import spans
from naively.model.tags import Tagger
from naively.render.tags import tag_score_listing

RANKS = (1, 3, 5)
SCORES_AT_ONCE = 1 << 21
MOST_MISTAKES = 8
MOST_LOSS = 35.0
"""For one tag of one row, so that a single certain mistake does not make the mean infinite."""


class TagFigures(NamedTuple):
    """A figure that is undefined, such as the precision of a tag that was never given, is None."""

    rows: float
    given: float
    precision: float | None
    recall: float | None
    f1: float | None


@dataclass(frozen=True, repr=False)
class TagEvaluation:
    """Macro F1 is the mean over the tags that a row had or was given. Log loss is the mean over rows and tags."""

    rows: float
    micro_f1: float | None
    macro_f1: float | None
    precision: float | None
    recall: float | None
    exact_match: float
    log_loss: float
    precision_at: dict[int, float]
    tags: dict[str, TagFigures]
    unknown: list[str]
    """The tags that a model did not know. Each of their rows counts as a miss."""

    def notes(self) -> list[str]:
        unknown = (
            f"The model never learned {listed(self.unknown)}, so each row with such a tag counts as a miss."
        )
        return [unknown] * bool(self.unknown)

    def to_json(self) -> dict[str, Any]:
        return asdict(self) | {"tags": {tag: figures._asdict() for tag, figures in self.tags.items()}}

    def __repr__(self) -> str:
        return tag_score_listing(self.to_json())

    def _repr_html_(self) -> str:
        return tag_score_listing(self.to_json())._repr_html_()


class TagMistake(NamedTuple):
    loss: float
    tag: str
    had: bool
    probability: float
    row: Rows
    where: str


class TagMetrics:
    """Sums by tag, to which any number of batches and of models may add."""

    def __init__(self) -> None:
        self._by_tag: dict[str, Floats] = {}
        """The weight of the rows that have the tag, that were given it, and both."""
        self._unknown: set[str] = set()
        self._hits_at: Counter[int] = Counter()
        self._rows = self._exact = self._loss = 0.0
        self.mistakes: list[TagMistake] = []
        """The surest ones, no two of one tag."""

    def score(
        self, tagger: Tagger, rows: Rows, truth: Tagged, where: Callable[[int], str] = "Row {:,}".format
    ) -> None:
        for part in spans(len(rows), max(1, SCORES_AT_ONCE // max(1, len(tagger.tags)))):
            self._score(tagger, rows.take(part), truth.take(part), where, part.start)

    def _score(
        self, tagger: Tagger, rows: Rows, truth: Tagged, where: Callable[[int], str], start: int
    ) -> None:
        answers, keys = tagger.answer(rows), tagger.tags.keys
        weights = np.ones(len(rows)) if truth.classes.weights is None else truth.classes.weights
        places, (owners, classes) = {key: n for n, key in enumerate(keys)}, truth.memberships
        has = np.zeros((len(rows), len(keys) + 1), bool)
        has[owners, np.array([places.get(key, -1) for key in truth.tag_keys])[classes.codes]] = True
        has, chosen = has[:, :-1], answers.flags()
        sums = np.array([weights @ has, weights @ chosen, weights @ (has & chosen)]).T
        found = dict(zip(keys, sums, strict=True))
        for key, weight in zip(truth.tag_keys, truth.by_tag.weight.tolist(), strict=True):
            if key != EVERY_ROW and key not in places and weight:
                found[key] = np.array([weight, 0, 0])
                self._unknown.add(key)
        for key, own in found.items():
            self._by_tag[key] = self._by_tag.get(key, 0) + own
        self._rows += weights.sum()
        self._exact += weights @ ((has == chosen).all(1) & (has.sum(1) == truth.members.lengths - 1))
        losses = np.logaddexp(0, np.where(has, -answers.log_odds, answers.log_odds))
        self._loss += weights @ np.minimum(losses, MOST_LOSS).sum(1) / max(1, len(keys))
        losses = np.where((has != chosen) & (tagger.tags.learned >= 0), losses, 0)
        worst = {mistake.tag: mistake for mistake in self.mistakes}
        for tag in np.argsort(-losses.max(0))[:MOST_MISTAKES].tolist():
            row, key = int(losses[:, tag].argmax()), keys[tag]
            if losses[row, tag] > (worst[key].loss if key in worst else 0):
                facts = (
                    float(losses[row, tag]),
                    key,
                    bool(has[row, tag]),
                    float(answers.probabilities[row, tag]),
                )
                worst[key] = TagMistake(*facts, rows.take(np.array([row])), where(start + row))
        self.mistakes = sorted(worst.values(), key=lambda mistake: -mistake.loss)[:MOST_MISTAKES]
        best = np.take_along_axis(has, answers.top(max(RANKS)), 1)
        for rank in RANKS:
            self._hits_at[rank] += weights @ best[:, :rank].sum(1) / rank

    def result(self) -> TagEvaluation:
        if not self._rows:
            raise DataError("There is no row to score. Give some rows, with a weight above zero.")
        tags = {key: _figures(*sums.tolist()) for key, sums in self._by_tag.items()}
        whole = _figures(*sum(self._by_tag.values(), np.zeros(3)).tolist())
        each = [figures.f1 for figures in tags.values() if figures.f1 is not None]
        ranks = [rank for rank in RANKS if rank <= max(1, len(tags))]
        return TagEvaluation(
            float(self._rows),
            whole.f1,
            _share(sum(each), len(each)),
            whole.precision,
            whole.recall,
            float(self._exact / self._rows),
            float(self._loss / self._rows),
            {rank: float(self._hits_at[rank] / self._rows) for rank in ranks},
            tags,
            sorted(self._unknown),
        )


def _figures(rows: float, given: float, hits: float) -> TagFigures:
    return TagFigures(rows, given, _share(hits, given), _share(hits, rows), _share(2 * hits, rows + given))


def _share(part: float, whole: float) -> float | None:
    return part / whole if whole else None
