"""What `learn`, `forget` and `merge` say about the model that they leave."""

from naively.data.keys import listed
from naively.data.tags import EVERY_ROW
from naively.model.model import Model
from naively.model.tags import TagList
from naively.render.numbers import counted


def holdings(model: Model) -> str:
    """As in "14 rows in 2 classes"."""
    if model.settings.multi_label:
        return f"{counted((tags := TagList(model)).rows, 'row')} with {counted(len(tags), 'tag')}"
    counts = model.counts
    return f"{counted(float(counts.weight.sum()), 'row')} in {counted(len(counts.keys), 'class', 'classes')}"


def class_changes(before: list[str], model: Model) -> list[str]:
    """A line each on the classes that came and on those that went."""
    then, now = set(before) - {EVERY_ROW}, set(model.counts.keys) - {EVERY_ROW}
    changes = {"New": now - then, "Gone": then - now}
    nouns = ("tag", "tags") if model.settings.multi_label else ("class", "classes")
    return [
        f"{word}: the {nouns[len(keys) > 1]} {listed(sorted(keys))}."
        for word, keys in changes.items()
        if keys
    ]
