"""Plots of how well a model answers."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm

from naively.arrays import Floats
from naively.evaluation.results import Evaluation
from naively.render.scores import amount, decimal
from naively.report.canvas import (
    COLOURS,
    DASHES,
    GREY,
    ROOT_TICKS,
    finish,
    heat_map,
    in_percent,
    largest,
    legend,
    name_ticks,
    tag,
)

MOST_CLASSES_IN_MATRIX = 26
MOST_CLASSES_WITH_COUNTS = 12
MOST_CURVES = 60
WEAKEST_CURVES = 3


def confusion_counts(result: Evaluation, most: int) -> tuple[list[str], Floats]:
    """Of more classes, those that take part in the most mistakes; the others share a last row and column."""
    table = result.confusion
    if table.classes <= most:
        return result.labels, table.matrix()
    shown = np.array(largest(table.actual + table.answered - 2 * table.right, most - 1))
    counts = np.pad(table.matrix(shown), (0, 1))
    counts[:-1, -1] = table.actual[shown] - counts[:-1].sum(1)
    counts[-1, :-1] = table.answered[shown] - counts[:, :-1].sum(0)
    counts[-1, -1] = result.rows - counts.sum()
    names = [*(result.labels[code] for code in shown), f"({table.classes - len(shown):,} others)"]
    return names, np.maximum(counts.round(9), 0)


def confusion(ax: Axes, result: Evaluation) -> Axes:
    shown, counts = confusion_counts(result, MOST_CLASSES_IN_MATRIX)
    shares = counts / np.maximum(counts.sum(1, keepdims=True), 1e-300)
    # The root of the share, so that rare mistakes are seen beside the diagonal.
    heat_map(ax, shares, "share of the true class", norm=PowerNorm(0.5, 0, 1), vmin=None).set_ticks(
        ROOT_TICKS, labels=[*map(in_percent, ROOT_TICKS)]
    )
    for (true, answer), rows in np.ndenumerate(counts):
        if len(shown) <= MOST_CLASSES_WITH_COUNTS or rows:
            ink = "white" if shares[true, answer] > 0.36 else "black"
            size = None if len(shown) <= MOST_CLASSES_WITH_COUNTS / 2 else "small"
            ax.text(answer, true, amount(float(rows)), ha="center", va="center", color=ink, size=size)
    for side in "xy":
        name_ticks(ax, side, shown)
    return finish(ax, "Confusion matrix", "answer", "true class")


def named_curves(result: Evaluation) -> list[int]:
    """Of many classes, the weakest."""
    if len(result.curves) <= len(COLOURS):
        return list(result.curves)
    return sorted(result.curves, key=lambda code: result.curves[code].area)[:WEAKEST_CURVES]


def roc(ax: Axes, result: Evaluation) -> Axes:
    """The curves that are not named are grey."""
    curves, named = result.curves, named_curves(result)
    others = sorted(curves.keys() - named, key=lambda code: curves[code].area)
    for code in others[:: 1 + len(others) // MOST_CURVES]:
        ax.plot(curves[code].false_positive_rate, curves[code].true_positive_rate, color=GREY, linewidth=0.5)
    marks = []
    for number, code in enumerate(named):
        x, y = curves[code].false_positive_rate, curves[code].true_positive_rate
        marks += ax.plot(x, y, color=COLOURS[number], linestyle=DASHES[number % len(DASHES)])
    legend(ax, marks, [f"{tag(result.labels[c])}: {decimal(curves[c].area)}" for c in named], "lower right")
    _unit_square(ax)
    return finish(ax, f"ROC (AUC {decimal(result.auc)})", "false positive rate", "true positive rate")


def calibration(ax: Axes, result: Evaluation) -> Axes:
    rows, confidence, accuracy = result.calibration
    ax.plot(confidence, accuracy, color=COLOURS[0], linewidth=1)
    ax.scatter(confidence, accuracy, 10 + 150 * rows / rows.sum(), color=COLOURS[0], clip_on=False, zorder=3)
    _unit_square(ax)
    return finish(ax, "Calibration", "confidence in the answer", "how often it is right")


def _unit_square(ax: Axes) -> None:
    ax.plot([0, 1], [0, 1], color=GREY, linestyle=":", linewidth=1, zorder=0)
    ax.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
    for axis in ax.xaxis, ax.yaxis:
        axis.set_major_formatter(in_percent)
