"""How many rows fit no class, how well those are answered, and the strangest of them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from naively.data.keys import key_of
from naively.data.rows import Rows
from naively.data.texts import documents_of
from naively.evaluation.truth import Truth
from naively.model.model import Model
from naively.model.novelty import NAMED, NOVEL, calibrated, novelty_of
from naively.render.scores import Cells, percent
from naively.report.working import opening

THRESHOLDS = (0.8, 0.9, NOVEL, 0.99)
MOST_ROWS = 6


class NovelRow(NamedTuple):
    where: str
    novelty: float
    answer: str
    true: str | None
    """None for a label that the model never saw."""
    strange: list[str]
    text: str


@dataclass(frozen=True)
class NovelRows:
    rows: int
    table: Cells
    strangest: list[NovelRow]


def novel_rows(
    model: Model, rows: Rows, y: Any, where: Callable[[int], str], loose_labels: bool = False
) -> NovelRows | None:
    """None if the model cannot tell. A row of a class that it never saw counts as a wrong answer."""
    if calibrated(model) is None:
        return None
    judge, keys = novelty_of(model), model.counts.keys
    novelty, truth = judge(rows), Truth(keys, loose_labels).codes(y)
    places = {label: place for place, label in enumerate(model.scorer.labels.tolist())}
    answers = np.array([places[label] for label in model.scorer.best(rows).tolist()])
    labelled = np.array([key_of(label) is not None for label in y]) if (truth < 0).any() else truth >= 0
    table = [["Novelty past", "Expected", "Found", "Right among them", "Right among others"]]
    for most in THRESHOLDS:
        past = novelty > most
        right = [(answers == truth)[side & labelled] for side in (past, ~past)]
        shares = [percent(side.mean() if len(side) else None) for side in right]
        table.append([f"{most:g}", f"{1 - most:.0%}", percent(past.mean()), *shares])
    worst = np.argsort(-novelty, kind="stable")[: min(MOST_ROWS, np.count_nonzero(novelty > NOVEL))]
    some, strangest = rows.take(worst), []
    texts = [documents_of(some, column) for column in model.schema.columns_of("text").tolist()[:1]]
    for place, (row, strange) in enumerate(
        zip(worst.tolist(), judge.strange_values(some, NAMED), strict=True)
    ):
        document = (texts[0][place] if texts else None) or ""
        start = opening([(document if isinstance(document, str) else " ".join(document), 0.0)])
        true, text = keys[truth[row]] if truth[row] >= 0 else None, "".join(piece for piece, _ in start)
        strangest.append(NovelRow(where(row), float(novelty[row]), keys[answers[row]], true, strange, text))
    return NovelRows(len(rows), table, strangest)
