"""Put the report together: one HTML page that needs no other file and no network."""

from dataclasses import replace
from typing import Any

import jinja2
import numpy as np
from markupsafe import Markup

from naively.explain.summary import ColumnSummary, RankedTerm, column_summaries, notes, term_summaries
from naively.model.model import Model
from naively.render import numbers, scores
from naively.render.document import Page
from naively.render.html import environment
from naively.report import cards, model_plots
from naively.report.canvas import largest, tag
from naively.report.class_view import class_views
from naively.report.distributions import Profiles
from naively.report.findings import MOST_MISTAKES, Findings
from naively.report.form import form_data
from naively.report.interaction_plot import InteractionPlot, interaction_tables
from naively.version import __version__

# With the form's own budget, these keep the page under 5 MB.
PLOTTED_COLUMNS = 24
PLOTTED_PAIRS = 6
LISTED = cards.MOST_LISTED
COLUMNS_WITH_SIGNS = 200
SKETCHED_CLASSES = 4


def page(
    model: Model, findings: Findings | None = None, title: str | None = None, served: bool = False
) -> Page:
    """If `served`, the form holds no tables and asks the server that sent the page."""
    with model.lock:
        return Page(template("page.html").render(_Contents(model).context(findings, title, served)))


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


def _short(name: str, most: int = 200) -> Markup:
    """A user's name or value, which may break into lines after an underscore."""
    return Markup("_<wbr>").join(tag(name, most).split("_"))


class _Contents:
    def __init__(self, model: Model) -> None:
        self._model, self._tables = model, model.scorer.tables
        self._columns, self._terms = column_summaries(model), term_summaries(model)
        self._distributions = Profiles(model)
        self._drawable = [column.used and column.kind != "text" for column in self._columns]
        self._sketched = largest(model.counts.weight, SKETCHED_CLASSES)

    def context(self, findings: Findings | None, title: str | None, served: bool) -> dict[str, Any]:
        model, counts, ranked = self._model, self._model.counts, self._ranked()
        drawable = [column for column in ranked if self._drawable[column]]
        prior, interactions = model.prior(), interaction_tables(model, self._terms)
        return {
            "title": title or (f"Predicting {model.target}" if model.target else "A naive Bayes model"),
            "version": __version__,
            "model": model,
            "rows": float(counts.weight.sum()),
            "notes": notes(model, self._terms)
            + (replace(findings.scores, rows_were_learned=False).notes() if findings else []),
            "priors": [
                (counts.keys[code], float(counts.weight[code]), float(prior[code]))
                for code in np.argsort(-prior, kind="stable")[:LISTED]
            ],
            "terms": [term for term in self._terms if term.importance is not None][:LISTED],
            "unrated": [term.name for term in self._terms if term.importance is None][:LISTED],
            "served": served,
            "form": form_data(
                model, self._distributions, [c for c in ranked if self._columns[c].used], served
            ),
            "classes": class_views(model, self._distributions, drawable[:COLUMNS_WITH_SIGNS], findings),
            "sketch_key": [counts.keys[code] for code in self._sketched],
            "cards": [
                cards.column_card(model, self._distributions, column, self._columns[column])
                for column in drawable[:PLOTTED_COLUMNS]
            ],
            "unplotted": len(drawable[PLOTTED_COLUMNS:]),
            "pairs": [
                cards.interaction_card(InteractionPlot(model, t)) for t in interactions[:PLOTTED_PAIRS]
            ],
            "scorecard": cards.scorecard(model),
            "pair_count": len(interactions),
            "columns": [
                self._line(column, len(drawable) > PLOTTED_COLUMNS) for column in sorted(ranked[:LISTED])
            ],
            "findings": findings,
            "scores": findings and cards.score_cards(findings.scores),
            "mistakes": findings and findings.mistakes[:MOST_MISTAKES],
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

    def _line(self, column: int, sketch: bool) -> tuple[ColumnSummary, list[str]]:
        wanted = sketch and self._drawable[column]
        lines = cards.sketch(self._distributions.of(column), self._sketched) if wanted else []
        return self._columns[column], lines
