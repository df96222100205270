"""Plots of how well a model answers."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm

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


def confusion(ax: Axes, result: Evaluation) -> Axes:
    """Of many classes, those that take part in the most mistakes."""
    table = result.confusion
    shown = np.array(largest(table.actual + table.answered - 2 * table.right, MOST_CLASSES_IN_MATRIX))
    counts = table.matrix(shown)
    shares = counts / np.maximum(table.actual[shown, None], 1e-300)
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
        name_ticks(ax, side, [result.labels[code] for code in shown])
    some = f" (the {len(shown)} most confused of {table.classes:,})" * (len(shown) < table.classes)
    return finish(ax, "Confusion matrix" + some, "answer", "true class")


def roc(ax: Axes, result: Evaluation) -> Axes:
    """Of many classes, the weakest are named and the others are grey."""
    curves, named = result.curves, list(result.curves)
    if len(named) > len(COLOURS):
        ordered = sorted(curves, key=lambda code: curves[code].area)
        named, others = ordered[:WEAKEST_CURVES], ordered[WEAKEST_CURVES:]
        for code in others[:: 1 + len(others) // MOST_CURVES]:
            ax.plot(
                curves[code].false_positive_rate, curves[code].true_positive_rate, color=GREY, linewidth=0.5
            )
    marks = []
    for number, code in enumerate(named):
        x, y = curves[code].false_positive_rate, curves[code].true_positive_rate
        marks += ax.plot(x, y, color=COLOURS[number], linestyle=DASHES[number % len(DASHES)])
    legend(
        ax, marks, [f"{tag(result.labels[c], 20)}: {decimal(curves[c].area)}" for c in named], "lower right"
    )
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
