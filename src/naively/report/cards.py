"""The report's figures, each with the words that stand in for it."""

from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
from markupsafe import Markup

from naively.errors import ModelError
from naively.evaluation.results import Evaluation
from naively.explain.summary import ColumnSummary
from naively.model.model import Model
from naively.render import document, scores
from naively.report import model_plots, score_plots
from naively.report.canvas import COLOURS, largest, svg
from naively.report.distributions import Curves, Profile, Profiles, Shares
from naively.report.grids import ShadedTable, confusion_grid, share_grid
from naively.report.interaction_plot import InteractionPlot
from naively.scorecard.card import Scorecard

MOST_CLASSES = 40
MOST_LISTED = 600
MOST_SCORECARD_LINES = 3000
SKETCH_POINTS = 40


@dataclass(frozen=True)
class Card:
    """It shows a plot, bars or a grid. Beside a plot, a grid holds the same figures and is folded away."""

    title: str
    remark: str = ""
    key: list[str] = field(default_factory=list)
    """What the colours stand for, in their order."""
    plot: Markup | None = None
    bars: list[tuple[str, list[float]]] = field(default_factory=list)
    grid: ShadedTable | None = None
    caption: str = ""


def column_card(model: Model, profiles: Profiles, column: int, summary: ColumnSummary) -> Card:
    codes, every = largest(model.counts.weight, MOST_CLASSES), len(model.counts.keys)
    found, named = profiles.of(column), profiles.of(column, named=True)
    assert isinstance(named, Shares)
    labels, many = [model.counts.keys[code] for code in codes], model_plots.is_heat_map(found, len(codes))
    remarks = [summary.kind] + [f"{scores.amount(summary.missing)} missing"] * bool(summary.missing)
    remarks += [f"the {len(codes)} largest classes"] * (len(codes) < every)
    card = partial(Card, summary.name, ", ".join(remarks))
    grid = share_grid(named, labels, named.heights[codes])
    estimated = isinstance(found, Curves) and summary.shape != "binned"
    caption = "The shares are read off the fitted curves." * estimated
    if isinstance(found, Shares) and found.of_rows and not many:
        return card(labels, bars=[*zip(found.names, found.heights.T.tolist(), strict=True)])
    if many or isinstance(found, Shares):
        return card(grid=grid, caption=caption)
    peaks = zip(labels, named.heights[:, : len(named.names) - named.has_missing], strict=True)
    commonest = "; ".join(f"{named.names[row.argmax()]} in {label}" for label, row in peaks if row.any())
    description = f"{summary.name} in each class. The commonest range is {commonest}."
    plot = svg(lambda ax: model_plots.distribution(ax, model, column, found), description)
    return card(labels, plot, grid=grid)


def interaction_card(plot: InteractionPlot) -> Card:
    drawn = svg(plot.draw, f"A heat map of {plot.title}", max(4.3, 1.3 + 1.45 * plot.panels))
    return Card(plot.title, plot.remark, plot=drawn, caption=plot.description)


def scorecard(model: Model) -> dict[str, Any] | None:
    """At the default scale, if the model has two classes and reads every column in bins."""
    try:
        blocks = Scorecard(model)._blocks()
    except ModelError:
        return None
    tables = [block for block in blocks if isinstance(block, document.DisplayTable)]
    fitting = int(np.searchsorted(np.cumsum([len(table.rows) for table in tables]), MOST_SCORECARD_LINES))
    words = [block for block in blocks if isinstance(block, str)]
    return (
        {"words": words, "tables": tables[:fitting], "left_out": len(tables) - fitting} if fitting else None
    )


def sketch(found: Profile, classes: list[int]) -> list[str]:
    """Each class's outline as the points of a line, in a box of 99 by 20."""
    heights = found.heights[classes]
    if not (isinstance(found, Curves) and found.smooth) and heights.shape[1] <= SKETCH_POINTS // 2:
        x, heights = np.linspace(0, 99, heights.shape[1] + 1).repeat(2)[1:-1], heights.repeat(2, 1)
    else:
        starts = np.unique(np.linspace(0, heights.shape[1] - 1, SKETCH_POINTS).astype(int))
        x, heights = np.linspace(0, 99, len(starts)), np.maximum.reduceat(heights, starts, 1)
    y = 20 - 19 * heights / (heights.max() or 1)
    return [" ".join(f"{a:.0f},{b:.0f}" for a, b in zip(x.tolist(), row, strict=True)) for row in y.tolist()]


def score_cards(result: Evaluation) -> dict[str, Any]:
    figures, grid, percent = result.to_json(), confusion_grid(result), scores.percent
    named = [f"{result.labels[c]}: {result.curves[c].area:.3f}" for c in score_plots.named_curves(result)]
    roc = svg(
        partial(score_plots.roc, result=result), f"ROC curves, of mean area {scores.decimal(result.auc)}", 3
    )
    points = zip(result.calibration.confidence, result.calibration.accuracy, strict=True)
    told = "; ".join(f"{percent(right)} right at {percent(sure)} confidence" for sure, right in points)
    calibration = svg(partial(score_plots.calibration, result=result), f"Calibration: {told}", 3)
    return {
        "headline": scores.headline_table(figures),
        "matrix": Card("Confusion matrix", "the stronger the shade, the more of the true class", grid=grid),
        "wide": len(grid.across) > 5,
        "cards": [
            Card("ROC", "the weakest classes are named" * (len(result.curves) > len(COLOURS)), named, roc),
            Card("Calibration", "larger dots hold more rows", plot=calibration),
        ],
        "weakest": scores.class_table(figures, scores.WEAKEST_CLASSES),
        "classes": scores.class_table(figures, MOST_LISTED),
        "mistakes": scores.mistake_table(figures),
        "positive": figures["positive"],
        "lift": scores.lift_table(figures),
        "cutoffs": scores.cutoff_table(figures),
        "thresholds": scores.threshold_table(figures),
    }
