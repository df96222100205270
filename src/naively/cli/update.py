"""What `learn`, `forget` and `merge` say about the model that they leave."""

from naively.data.keys import listed
from naively.model.model import Model
from naively.render.numbers import counted


def holdings(model: Model) -> str:
    """As in "14 rows in 2 classes"."""
    counts = model.counts
    return f"{counted(float(counts.weight.sum()), 'row')} in {counted(len(counts.keys), 'class', 'classes')}"


def class_changes(before: list[str], after: list[str]) -> list[str]:
    """A line each on the classes that came and on those that went."""
    changes = {"New": set(after) - set(before), "Gone": set(before) - set(after)}
    return [
        f"{word}: the {'classes' if len(keys) > 1 else 'class'} {listed(sorted(keys))}."
        for word, keys in changes.items()
        if keys
    ]
