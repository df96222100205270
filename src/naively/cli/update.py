"""What `learn` and `forget` share: changing a model file by the rows of data files."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from naively.data.keys import listed
from naively.errors import DataError
from naively.model.model import Model
from naively.model.persistence import load_model, locked, save_model
from naively.render.numbers import counted


@contextmanager
def changing(path: Path) -> Iterator[Model]:
    """Load a model, and save it if the block ends well. Other writers wait until then."""
    # A mistyped name should fail before it gets a lock file.
    path.stat()
    with locked(path):
        model = load_model(path)
        model.check_unsealed()
        yield model
        save_model(model, path)


def require_rows(count: int) -> None:
    if not count:
        raise DataError(
            "No row has a label, so nothing was changed. Name the column of classes with --target."
        )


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
