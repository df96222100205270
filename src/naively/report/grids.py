"""Tables of shaded cells. As HTML they keep whole names, scroll under their headings, and can be read aloud."""

from typing import NamedTuple

import numpy as np

from naively.arrays import Floats
from naively.evaluation.results import Evaluation
from naively.render.scores import amount
from naively.report.distributions import Shares
from naively.report.score_plots import confusion_counts

MOST_CLASSES_IN_MATRIX = 200
SHADES = 9


class ShadedTable(NamedTuple):
    corner: str
    across: list[str]
    lines: list[tuple[str, list[tuple[str, int]]]]
    """Each line's name, and its cells' texts and shades."""


def confusion_grid(result: Evaluation) -> ShadedTable:
    names, counts = confusion_counts(result, MOST_CLASSES_IN_MATRIX)
    texts = [[amount(rows) if rows else "" for rows in line] for line in counts.tolist()]
    shares = counts / np.maximum(counts.sum(1, keepdims=True), 1e-300)
    return _grid("true class ↓ answer →", names, names, texts, shares)


def share_grid(found: Shares, labels: list[str], heights: Floats) -> ShadedTable:
    def written(height: float) -> str:
        if not found.of_rows:
            return f"{height:.3g}"
        return "" if height < 1e-4 else "<1" if height < 0.005 else f"{100 * height:.0f}"

    texts = [[*map(written, line)] for line in heights.tolist()]
    shares = heights if found.of_rows else np.abs(heights) / (np.abs(heights).max() or 1)
    return _grid("% of the class" if found.of_rows else found.caption, found.names, labels, texts, shares)


def _grid(
    corner: str, across: list[str], down: list[str], texts: list[list[str]], shares: Floats
) -> ShadedTable:
    # The root of the share, so that what is rare is seen beside what is common.
    shades = np.ceil(SHADES * np.sqrt(np.clip(shares, 0, 1)) - 0.1).astype(int).tolist()
    lines = [[*zip(*line, strict=True)] for line in zip(texts, shades, strict=True)]
    return ShadedTable(corner, across, [*zip(down, lines, strict=True)])
