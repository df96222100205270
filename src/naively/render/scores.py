"""An evaluation as tables: what `evaluate` prints, and a notebook and the report show.

Each function takes the plain values of `Evaluation.to_json`, in which an undefined figure is None.
"""

import math
from collections.abc import Mapping
from typing import Any, TypeAlias

from naively.errors import quoted
from naively.render import numbers
from naively.render.document import Block, DisplayTable, Document, shortened, table_lines, widest, write

MOST_CLASSES = 30
WEAKEST_CLASSES = 15
MOST_MISTAKES = 15
MOST_TOP = 5
WIDEST_LABEL = 40
WIDEST_MATRIX = 100
UNDEFINED = "-"

Scores: TypeAlias = Mapping[str, Any]
Cells: TypeAlias = list[list[str]]


def percent(share: float | None) -> str:
    return UNDEFINED if share is None or math.isnan(share) else numbers.percent(share)


def amount(rows: float) -> str:
    return f"{rows:,.0f}" if rows == round(rows) else f"{rows:,.2f}"


def decimal(value: float | None) -> str:
    return UNDEFINED if value is None or math.isnan(value) else f"{value:.3f}"


def score_listing(scores: Scores) -> Document:
    """The main figures, each class's, the confusion matrix and the thresholds, lift and cut-offs."""
    count = len(scores["classes"])
    classes = class_table(scores, MOST_CLASSES if count <= MOST_CLASSES else WEAKEST_CLASSES)
    some = f"The {len(classes) - 1} weakest of {count:,} classes (--json has all)" * (count > MOST_CLASSES)
    blocks = [
        DisplayTable(headline_table(scores), 1, 1, header=False),
        _grid(classes, 1, some),
        _confusion(scores),
        _grid(threshold_table(scores), 0),
    ]
    if scores["lift"]:
        positive = quoted(scores["positive"], WIDEST_LABEL)
        blocks += [
            _grid(lift_table(scores), 0, f"Lift: tenths of the rows, the likeliest to be {positive} first"),
            _grid(
                cutoff_table(scores), 0, f"Cut-offs: approve a row if {positive} is at least this probable"
            ),
        ]
    return write(blocks, inset=False)


def headline_table(scores: Scores) -> Cells:
    """The name, value and meaning of each main figure."""
    low, high = map(percent, scores["accuracy_interval"])
    ranking = "0.5 is chance" if len(scores["classes"]) == 2 else "mean of each class against the rest"
    majority = quoted(scores["majority"], WIDEST_LABEL)
    whose = f"of {quoted(scores['positive'], WIDEST_LABEL)}" if scores["positive"] else "mean of the classes"
    return [
        ["Accuracy", percent(scores["accuracy"]), f"95% interval {low} to {high}"],
        ["Baseline", percent(scores["baseline"]), f"always answering {majority}"],
        ["Log loss", decimal(scores["log_loss"]), "lower is better"],
        ["AUC", decimal(scores["auc"]), ranking + ", from histograms" * (not scores["auc_is_exact"])],
        ["Average precision", decimal(scores["average_precision"]), whose],
        ["KS", decimal(scores["ks"]), "widest gap between true and false positive rates"],
        *(
            [f"Top-{k} accuracy", percent(share), f"the true class is among the {k} likeliest"]
            for k, share in scores["top_k_accuracy"].items()
            if 1 < int(k) < len(scores["classes"]) and int(k) <= MOST_TOP
        ),
        [
            "Calibration error",
            percent(scores["calibration_error"]),
            "mean gap between confidence and accuracy",
        ],
    ]


def class_table(scores: Scores, most: int) -> Cells:
    """Every class if there are no more than `most`, and otherwise those of lowest F1."""
    classes = scores["classes"]
    if len(classes) > most:
        classes = sorted((c for c in classes if c["rows"]), key=lambda c: (c["f1"], -c["rows"]))[:most]
    rows = [
        [
            c["label"],
            amount(c["rows"]),
            *map(percent, (c["precision"], c["recall"], c["f1"])),
            decimal(c["auc"]),
        ]
        for c in classes
    ]
    return [["Class", "Rows", "Precision", "Recall", "F1", "AUC"], *rows]


def mistake_table(scores: Scores) -> Cells:
    actual = {c["label"]: c["rows"] for c in scores["classes"]}
    rows = [
        [m["true"], m["answer"], amount(m["rows"]), percent(m["rows"] / actual[m["true"]])]
        for m in scores["commonest_mistakes"][:MOST_MISTAKES]
    ]
    return [["True class", "Answer", "Rows", "Of the class"], *rows]


def threshold_table(scores: Scores) -> Cells:
    rows = [
        [f"{t['min_confidence']:g}", percent(t["share"]), percent(t["accuracy"])]
        for t in scores["thresholds"]
    ]
    return [["Least confidence", "Rows decided", "Their accuracy"], *rows]


def lift_table(scores: Scores) -> Cells:
    rows = [
        [str(d["decile"]), percent(d["rate"]), f"{d['lift']:.2f}", percent(d["captured"])]
        for d in scores["lift"]
    ]
    return [["Decile", "Rate", "Lift", "Captured"], *rows]


def cutoff_table(scores: Scores) -> Cells:
    """Without the cut-offs that approve all rows or none."""
    rows = [
        [
            f"{c['cutoff']:g}",
            *map(percent, (c["approval_rate"], c["wrongly_approved"], c["error"])),
            decimal(c["cost"]),
        ]
        for c in scores["cutoffs"]
        if 0 < c["approval_rate"] < 1 - 1e-12 or c["cutoff"] == 0.5
    ]
    return [["Cut-off", "Approved", "Of them wrong", "Error", "Cost a row"], *rows]


def _grid(cells: Cells, labels: int, caption: str = "") -> DisplayTable:
    return DisplayTable(
        [[shortened(cell, WIDEST_LABEL) for cell in row] for row in cells], labels, caption=caption
    )


def _confusion(scores: Scores) -> Block:
    """The matrix if it fits a terminal, if need be with numbers for the answers; else the commonest mistakes."""
    labels = [c["label"] for c in scores["classes"]]
    if len(labels) <= MOST_CLASSES:
        counts = [list(map(amount, row)) for row in scores["confusion"]]
        places = [str(place) for place in range(1, len(labels) + 1)]
        numbered = [f"{place:>2} {label}" for place, label in zip(places, labels, strict=True)]
        for across, down in (labels, labels), (places, numbered):
            rows = [[label, *row] for label, row in zip(down, counts, strict=True)]
            matrix = _grid([["", *across], *rows], 1, "Confusion matrix (true class down, answer across)")
            if widest(table_lines(matrix)) <= WIDEST_MATRIX:
                return matrix
    mistakes = mistake_table(scores)
    caption = "The commonest mistakes" + " (counts are lower bounds)" * (not scores["mistakes_are_exact"])
    return _grid(mistakes, 2, caption) if mistakes[1:] else "There are no mistakes."
