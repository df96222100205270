"""What a model of tags holds, and the reasons for each tag that it gives."""

from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from naively.data.keys import listed
from naively.data.rows import Rows
from naively.data.tags import EVERY_ROW
from naively.explain.reasons import Reasoner
from naively.families.text import PLAIN_VIEW, Text
from naively.model.labels import loose_form
from naively.model.model import Model
from naively.model.tags import TagList, model_of_tag
from naively.render.document import Document, write
from naively.render.tags import MOST_TAGS, tag_model_blocks
from naively.stats.tokens import TokenCounts
from naively.tables.text_evidence import telling_words

TELLING_WORDS, MOST_TWINS = 6, 5
KEPT_TAGS = 32
"""So many tags' own models are kept from one batch to the next."""


class TagReasoner:
    """Each tag is explained by its own two-class model. The model must not change meanwhile."""

    def __init__(self, model: Model) -> None:
        self._tags = tags = TagList(model)
        self._reasoner = lru_cache(KEPT_TAGS)(lambda tag: Reasoner(model_of_tag(model, tags.keys[tag])))

    def top(self, rows: Rows, given: Sequence[Sequence[int]], n: int) -> list[dict[int, list[str]]]:
        """For each row and each of its `given` tags, up to `n` things that most favour the tag."""
        found: list[dict[int, list[str]]] = [{tag: [] for tag in tags} for tags in given]
        holders = defaultdict(list)
        for row, tags in enumerate(given):
            for tag in tags:
                holders[tag].append(row)
        for tag, chosen in holders.items():
            if n and 0 < self._tags.weight[tag] < self._tags.rows:
                columns = self._reasoner(tag).top(rows.take(np.array(chosen)), np.ones(len(chosen), int), n)
                for row, *reasons in zip(chosen, *columns, strict=True):
                    found[row][tag] = [*filter(None, reasons)]
        return found


def tag_description(model: Model) -> dict[str, Any]:
    """What `show --json` prints and `describe` returns."""
    with model.lock:
        tags, words = TagList(model), _telling_words(model)
        notes = [*(model.tuning.notes if model.tuning else ()), *filter(None, [model.staleness()])]
    if model.awaits_tuning:
        notes.append("There were too few rows to tune on, so the model answers as a plain one for now.")
    each = zip(tags.keys, tags.weight.tolist(), tags.thresholds.tolist(), tags.learned.tolist(), strict=True)
    return {
        "target": model.target,
        "mode": model.settings.mode,
        "tuned": model.tuning is not None,
        "rows": tags.rows,
        "tags": {
            key: {"rows": rows, "threshold": threshold, "words": words.get(place, [])}
            for key, rows, threshold, place in each
        },
        "columns": [
            {"name": name, "kind": spec.kind, "family": spec.family, "reason": spec.reason}
            for name, spec in model.schema
        ],
        "notes": notes + _twins(tags.keys),
    }


def tag_listing(model: Model, most: int = MOST_TAGS) -> Document:
    return write(tag_model_blocks(tag_description(model), most), inset=False)


def _telling_words(model: Model) -> dict[int, list[str]]:
    """By class, from the text column that has the most tokens."""
    if not model.counts.keys or not (texts := [f for f in model.families if isinstance(f, Text)]):
        return {}
    words = max((model.counts.get(f.key, TokenCounts).vocabularies[PLAIN_VIEW] for f in texts), key=len)
    found = telling_words(words, TELLING_WORDS, model.counts.keys.index(EVERY_ROW))
    return {place: [word for word, _ in own] for place, own in enumerate(found)}


def _twins(keys: list[str]) -> list[str]:
    alike = defaultdict(list)
    for key in keys:
        alike[loose_form(key)].append(key)
    twins = [spellings for spellings in alike.values() if len(spellings) > 1][:MOST_TWINS]
    return [f"The tags {listed(spellings)} differ only in spelling." for spellings in twins]
