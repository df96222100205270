"""The page of a model of tags: its scores, what marks each tag, and its worst mistakes."""

from typing import Any

import numpy as np

from naively.evaluation.tags import TagMetrics, TagMistake
from naively.explain.summary import term_summaries
from naively.explain.tags import tag_description
from naively.model.model import Model
from naively.model.tags import model_of_tag
from naively.render.document import Page
from naively.render.tags import tag_score_blocks
from naively.report.page import LISTED, template
from naively.report.tag_form import tag_form_data
from naively.report.working import Worker
from naively.version import __version__

MOST_TAGS, RANKED_TAGS, MOST_TERMS, MOST_REASONS = 1000, 48, 4, 5


def page(
    model: Model, metrics: TagMetrics | None = None, title: str | None = None, served: bool = False
) -> Page:
    """`metrics` are those of labelled rows, if there are any.

    >>> from naively import MultiLabelNB
    >>> "parcel" in page(MultiLabelNB().fit(["late parcel", "hi"], [["post"], []])._fitted)
    True
    """
    with model.lock:
        facts = tag_description(model)
        tags = sorted(facts["tags"].items(), key=lambda item: -item[1]["rows"])[:MOST_TAGS]
        for key, own in tags[:RANKED_TAGS]:
            own["terms"] = _terms(model, key) if 0 < own["rows"] < facts["rows"] else []
        context = {"facts": facts, "tags": tags, "listed": LISTED, "version": __version__}
        context |= {"model": model, "form": tag_form_data(model, served), "served": served}
        if metrics is not None:
            result = metrics.result()
            headline, by_tag = tag_score_blocks(result.to_json(), MOST_TAGS)
            held = {key: own["rows"] for key, own in facts["tags"].items()}
            context |= {
                "scores": result,
                "headline": headline.rows,
                "by_tag": by_tag,
                "learned": result.rows == facts["rows"]
                and all(np.isclose(own.rows, held.get(key, 0)) for key, own in result.tags.items()),
                "mistakes": [_worked(model, mistake) for mistake in metrics.mistakes],
            }
    return Page(template("tags.html").render(context, title=title or model.target or "Tags"))


def _terms(model: Model, tag: str) -> list[Any]:
    """The columns and pairs that tell most about a tag. Text has its words instead."""
    texts = set(model.schema.columns_of("text").tolist())
    if len(texts) == len(model.schema.used):
        return []
    terms = term_summaries(model_of_tag(model, tag))
    return [term for term in terms if term.importance and not texts & set(term.columns)][:MOST_TERMS]


def _worked(model: Model, mistake: TagMistake) -> dict[str, Any]:
    """With what spoke for the wrong answer."""
    one = model_of_tag(model, mistake.tag)
    no, yes = 0, len(one.counts.keys) - 1
    working = Worker(one).of(mistake.row, *((no, yes) if mistake.had else (yes, no)), MOST_REASONS)
    return mistake._asdict() | {"working": working.shortened()}
