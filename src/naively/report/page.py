"""Put the report together: one HTML page that needs no other file and no network."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import jinja2
import numpy as np
from markupsafe import Markup
from rich.cells import cell_len

from naively.evaluation.results import Evaluation
from naively.explain.phrases import term_name
from naively.explain.summary import ColumnSummary, RankedTerm, column_summaries, notes, term_summaries
from naively.model.model import Model
from naively.render import numbers, scores
from naively.render.document import Page
from naively.render.html import environment
from naively.report import model_plots, score_plots
from naively.report.canvas import CARD_WIDTH, COLOURS, DASHES, largest, svg, tag
from naively.report.distributions import Curves, Profile, Profiles, Shares
from naively.report.findings import Findings
from naively.report.form import form_data
from naively.version import __version__

# With the form's own budget, these keep the page under 5 MB.
PLOTTED_COLUMNS = 24
PLOTTED_PAIRS = 6
LISTED = 600
CLASSES_WITH_WORDS = 160
WORDS = 10
TEXTS_WITH_WORDS = 3
SKETCHED_CLASSES = 4
SKETCH_POINTS = 40


@dataclass(frozen=True)
class Card:
    title: str
    remark: str
    plot: Markup
    key: bool = False
    """Whether the plot tells classes apart by colour."""


def page(model: Model, findings: Findings | None = None, title: str | None = None) -> Page:
    with model.lock:
        return Page(template("page.html").render(_Contents(model).context(findings, title)))


def template(name: str) -> jinja2.Template:
    report = environment("naively.report")
    report.filters |= {
        "percent": scores.percent,
        "times": numbers.times,
        "amount": scores.amount,
        "counted": lambda count, noun, plural=None: (
            f"{scores.amount(count)} {noun if count == 1 else plural or noun + 's'}"
        ),
        "short": _short,
    }
    report.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    return report.get_template(name)


def _short(name: str, most: int = 100) -> Markup:
    """A user's name or value, which may break into lines after an underscore."""
    return Markup("_<wbr>").join(tag(name, most).split("_"))


class _Contents:
    def __init__(self, model: Model) -> None:
        self._model, self._tables = model, model.scorer.tables
        self._columns, self._terms = column_summaries(model), term_summaries(model)
        self._distributions = Profiles(model)
        self._drawable = [column.used and column.kind != "text" for column in self._columns]
        self._sketched = largest(model.counts.weight, SKETCHED_CLASSES)

    def context(self, findings: Findings | None, title: str | None) -> dict[str, Any]:
        model, counts, ranked = self._model, self._model.counts, self._ranked()
        drawable = [column for column in ranked if self._drawable[column]]
        form, prior = form_data(model, self._distributions, drawable), model.prior()
        scored = {column for table in self._tables for term in table.terms for column in term}
        return {
            "title": title or (f"Predicting {model.target}" if model.target else "A naive Bayes model"),
            "version": __version__,
            "model": model,
            "rows": float(counts.weight.sum()),
            "notes": notes(model, self._terms) + (findings.scores.notes() if findings else []),
            "priors": [
                (counts.keys[code], float(counts.weight[code]), float(prior[code]))
                for code in np.argsort(-prior, kind="stable")[:LISTED]
            ],
            "terms": [term for term in self._terms if term.importance is not None][:LISTED],
            "unrated": [term.name for term in self._terms if term.importance is None][:LISTED],
            "form": form,
            "fieldless": len(scored) - len(form["fields"]) if form else 0,
            "key": self._key(range(min(len(counts.keys), len(COLOURS)))),
            "sketch_key": [(name, colour, "solid") for name, colour, _ in self._key(self._sketched)],
            "cards": [self._column_card(column) for column in drawable[:PLOTTED_COLUMNS]],
            "unplotted": len(drawable[PLOTTED_COLUMNS:]),
            "pairs": self._pair_cards(),
            "pair_count": len(model_plots.pair_tables(model)),
            "words": self._words(),
            "columns": [
                self._line(column, len(drawable) > PLOTTED_COLUMNS) for column in sorted(ranked[:LISTED])
            ],
            "findings": findings,
            "scores": findings and _score_context(findings.scores),
        }

    def _ranked(self) -> list[int]:
        """Every column, the most important first. Of a count group, those that differ most between classes."""
        columns = [column for term in self._terms for column in self._in_order(term)]
        return list(dict.fromkeys([*columns, *range(len(self._columns))]))

    def _in_order(self, term: RankedTerm) -> list[int]:
        if len(term.columns) > 2:
            for table in self._tables:
                if (group := model_plots.count_group(table)) and term.columns[0] in group.columns:
                    return list(
                        group.columns[np.argsort(-np.ptp(group.slope, axis=1), kind="stable")].tolist()
                    )
        return list(term.columns)

    def _key(self, codes: Any) -> list[tuple[str, str, str]]:
        dashes = dict(zip(DASHES, ["solid", "dashed", "dashed", "dotted"], strict=True))
        return [
            (self._model.counts.keys[code], COLOURS[number], dashes[DASHES[number % len(DASHES)]])
            for number, code in enumerate(codes)
        ]

    def _column_card(self, column: int) -> Card:
        model, found, summary = self._model, self._distributions.of(column), self._columns[column]
        classes = min(len(model.counts.keys), model_plots.MOST_CLASSES_IN_HEAT_MAP)
        heat = model_plots.is_heat_map(found, classes)
        if heat:
            height = 0.135 * classes + (1.8 if isinstance(found, Shares) else 1.1)
        else:
            height = 0.7 + len(found.names) * (0.1 + 0.06 * classes) if isinstance(found, Shares) else 2.6
        plot = svg(lambda ax: model_plots.distribution(ax, model, column, found), height=max(1.5, height))
        remarks = [summary.kind] + [f"{scores.amount(summary.missing)} missing"] * bool(summary.missing)
        remarks += [f"the {classes} largest classes"] * (classes < len(model.counts.keys))
        return Card(summary.name, ", ".join(remarks), Markup(plot), not heat)

    def _pair_cards(self) -> list[Card]:
        model = self._model
        return [
            Card(
                term_name(model.schema, table.terms[0]),
                "",
                Markup(svg(partial(model_plots.pair, model=model, table=table), height=4.3)),
            )
            for table in model_plots.pair_tables(model, self._terms)[:PLOTTED_PAIRS]
        ]

    def _words(self) -> list[tuple[str, list[tuple[str, list[tuple[str, float]]]]]]:
        model, groups = self._model, []
        shown = largest(model.counts.weight, CLASSES_WITH_WORDS)
        for table in model_plots.word_tables(model)[:TEXTS_WITH_WORDS]:
            found, terms = model_plots.telling(model, table, WORDS), table.terms
            name = term_name(model.schema, terms[0]) if len(terms) == 1 else f"{len(terms):,} count columns"
            lists = [
                (model.counts.keys[c], [(tag(word, 30), lift) for word, lift in found[c]]) for c in shown
            ]
            groups.append((name, lists))
        return groups

    def _line(self, column: int, sketch: bool) -> tuple[ColumnSummary, list[str]]:
        wanted = sketch and self._drawable[column]
        return self._columns[column], _sketch(
            self._distributions.of(column), self._sketched
        ) if wanted else []


def _sketch(found: Profile, classes: list[int]) -> list[str]:
    """Each class's outline as the points of a line, in a box of 99 by 20."""
    heights = found.heights[classes]
    if not (isinstance(found, Curves) and found.smooth) and heights.shape[1] <= SKETCH_POINTS // 2:
        x, heights = np.linspace(0, 99, heights.shape[1] + 1).repeat(2)[1:-1], heights.repeat(2, 1)
    else:
        starts = np.unique(np.linspace(0, heights.shape[1] - 1, SKETCH_POINTS).astype(int))
        x, heights = np.linspace(0, 99, len(starts)), np.maximum.reduceat(heights, starts, 1)
    y = 20 - 19 * heights / (heights.max() or 1)
    return [" ".join(f"{a:.0f},{b:.0f}" for a, b in zip(x.tolist(), row, strict=True)) for row in y.tolist()]


def _score_context(result: Evaluation) -> dict[str, Any]:
    classes = min(len(result.labels), score_plots.MOST_CLASSES_IN_MATRIX)
    cell = max(0.22, 0.05 + 0.07 * len(scores.amount(result.confusion.actual.max())))
    width = classes * cell + 0.07 * max(cell_len(tag(label)) for label in result.labels) + 1.4
    wide = width > 1.2 * CARD_WIDTH
    size = (width, width - 0.6) if wide else (CARD_WIDTH, 3)
    matrix = svg(partial(score_plots.confusion, result=result), *size)
    some = f"the {classes} most confused classes" * (classes < len(result.labels))
    named = "the weakest classes are named" * (len(result.curves) > len(COLOURS))
    cards = [
        Card("ROC", named, Markup(svg(partial(score_plots.roc, result=result), height=3, keep_legend=True))),
        Card(
            "Calibration",
            "larger dots hold more rows",
            Markup(svg(partial(score_plots.calibration, result=result), height=3)),
        ),
    ]
    figures = result.to_json()
    return {
        "headline": scores.headline_table(figures),
        "matrix": Card("Confusion matrix", some, Markup(matrix)),
        "wide": wide,
        "many": classes > score_plots.MOST_CLASSES_WITH_COUNTS / 2,
        "cards": cards,
        "weakest": scores.class_table(figures, scores.WEAKEST_CLASSES),
        "classes": scores.class_table(figures, LISTED),
        "mistakes": scores.mistake_table(figures),
        "thresholds": scores.threshold_table(figures),
    }
