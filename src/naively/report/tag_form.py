"""The form of a model of tags. Text alone is scored in the page; other columns need the server."""

import numpy as np

from naively.data.rows import Rows
from naively.data.tags import EVERY_ROW, NO_YES
from naively.model.model import Model
from naively.model.tags import Tagger, TagList, model_of_tag
from naively.report.distributions import Profiles
from naively.report.form import Json, form_data, scoring_data
from naively.report.mixture_data import packed
from naively.report.working import CLASSES_SHOWN, REASONS_SHOWN, Worker
from naively.tables.text import TextTable


def tag_form_data(model: Model, served: bool) -> Json | None:
    tags, tables = TagList(model), model.scorer.tables
    open_tags = np.flatnonzero((tags.weight > 0) & (tags.weight < tags.rows))
    simple = all(isinstance(table, TextTable) and table.constant is None for table in tables)
    if not len(open_tags) or not (served or simple):
        return None
    # In plain mode any one tag's model reads every column.
    one = model_of_tag(model, tags.keys[open_tags[0]]).as_plain()
    form = form_data(one, Profiles(one), model.schema.used.tolist(), served=True)
    if form is None or served:
        return form
    columns = [model.schema.position(field["name"]) for field in form["fields"]]
    every, weight = model.counts.keys.index(EVERY_ROW), model.counts.weight
    with np.errstate(divide="ignore"):
        prior, base = np.log(weight) - np.log(np.maximum(weight[every] - weight, 0)), model.scorer.base.copy()
    # With the scores of this class at 0, a tag's lead over it is the tag's log odds.
    prior[every] = base[every] = 0
    known = tags.learned >= 0
    own = {
        "none": every,
        "codes": tags.learned[known].tolist(),
        "thresholds": tags.thresholds[known].tolist(),
    }
    return (
        form
        | scoring_data(model, columns, {}, every)
        | {"prior": packed(prior), "base": packed(base), "tags": own}
    )


def tag_answer(model: Model, tagger: Tagger, row: Rows) -> Json:
    """As `Worker.answer`, with the reasons for the likeliest tag."""
    answers, keys = tagger.answer(row), tagger.tags.keys
    likeliest = answers.top(CLASSES_SHOWN)[0].tolist()
    one = model_of_tag(model, keys[likeliest[0]])
    no, yes = (one.counts.keys.index(key) if key in one.counts.keys else 0 for key in NO_YES)
    return Worker(one).of(row, yes, no, REASONS_SHOWN).to_json() | {
        "classes": [(keys[tag], float(answers.probabilities[0, tag])) for tag in likeliest],
        "tags": [keys[tag] for tag in answers.given()[0]],
        "possible": True,
    }
