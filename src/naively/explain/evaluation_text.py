"""An evaluation as tables of text: what `evaluate` prints, and what the report sets in HTML."""

import math

from naively.errors import quoted
from naively.evaluation.results import Evaluation
from naively.explain.model_text import aligned
from naively.render import numbers as formats
from naively.render.document import shortened

MOST_CLASSES = 30
WEAKEST_CLASSES = 15
MOST_MISTAKES = 15
WIDEST_LABEL = 40
WIDEST_MATRIX = 100
UNDEFINED = "-"

Cells = list[list[str]]


def percent(share: float) -> str:
    return UNDEFINED if math.isnan(share) else formats.percent(share)


def amount(rows: float) -> str:
    return f"{rows:,.0f}" if rows == round(rows) else f"{rows:,.2f}"


def decimal(value: float) -> str:
    return UNDEFINED if math.isnan(value) else f"{value:.3f}"


def headline_table(result: Evaluation) -> Cells:
    """The name, value and meaning of each main figure."""
    low, high = result.interval
    ranking = "0.5 is chance" if len(result.labels) == 2 else "mean of each class against the rest"
    return [
        ["Accuracy", percent(result.accuracy), f"95% interval {percent(low)} to {percent(high)}"],
        ["Baseline", percent(result.baseline), f"always answering {quoted(result.majority, WIDEST_LABEL)}"],
        ["Log loss", decimal(result.log_loss), "lower is better"],
        ["AUC", decimal(result.auc), ranking + ", from histograms" * (not result.auc_is_exact)],
        ["Calibration error", percent(result.calibration.error), "mean gap between confidence and accuracy"],
    ]


def class_table(result: Evaluation, most: int) -> Cells:
    rows = [
        [c.label, amount(c.rows), percent(c.precision), percent(c.recall), percent(c.f1), decimal(c.auc)]
        for c in result.weakest(most)
    ]
    return [["Class", "Rows", "Precision", "Recall", "F1", "AUC"], *rows]


def mistake_table(result: Evaluation) -> Cells:
    labels, actual = result.labels, result.confusion.actual
    rows = [
        [labels[true], labels[answer], amount(rows), percent(rows / actual[true])]
        for true, answer, rows in result.confusion.commonest(MOST_MISTAKES)
    ]
    return [["True class", "Answer", "Rows", "Of the class"], *rows]


def threshold_table(result: Evaluation) -> Cells:
    rows = [[f"{d.min_confidence:g}", percent(d.share), percent(d.accuracy)] for d in result.decided]
    return [["Least confidence", "Rows decided", "Their accuracy"], *rows]


def score_listing(result: Evaluation) -> str:
    if len(result.labels) <= MOST_CLASSES:
        classes = _lines(class_table(result, MOST_CLASSES), "<>")
    else:
        weakest = class_table(result, WEAKEST_CLASSES)
        caption = f"The {len(weakest) - 1} weakest of {len(result.labels):,} classes (--json has all)"
        classes = [caption, *_lines(weakest, "<>")]
    parts = [
        aligned(headline_table(result), "<><"),
        classes,
        _confusion(result),
        _lines(threshold_table(result), ">"),
    ]
    return "\n\n".join("\n".join(part) for part in parts if part)


def _lines(table: Cells, sides: str) -> list[str]:
    return aligned([[shortened(cell, WIDEST_LABEL) for cell in row] for row in table], sides)


def _confusion(result: Evaluation) -> list[str]:
    """The matrix if it fits a terminal, if need be with numbers for the answers; else the commonest mistakes."""
    labels = result.labels
    if len(labels) <= MOST_CLASSES:
        counts = [list(map(amount, row)) for row in result.confusion.matrix().tolist()]
        numbers = [str(number) for number in range(1, len(labels) + 1)]
        numbered = [f"{number:>2} {label}" for number, label in zip(numbers, labels, strict=True)]
        for across, down in (labels, labels), (numbers, numbered):
            rows = [[label, *row] for label, row in zip(down, counts, strict=True)]
            lines = _lines([["", *across], *rows], "<>")
            if max(map(len, lines)) <= WIDEST_MATRIX:
                return ["Confusion matrix (true class down, answer across)", *lines]
    mistakes = mistake_table(result)
    caption = "The commonest mistakes" + " (counts are lower bounds)" * (not result.confusion.is_exact)
    return [caption, *_lines(mistakes, "<<>")] if mistakes[1:] else ["There are no mistakes."]
