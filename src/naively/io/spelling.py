"""Keep a label that only respells one of a model's classes from becoming a class of its own."""

from collections.abc import Iterable
from dataclasses import replace

import polars as pl

from naively.data.keys import key_of
from naively.errors import DataError, SettingError, quoted
from naively.io.batch import Batch
from naively.model.labels import loose_form

MOST_SHOWN = 5


class Spelling:
    """`loose` matches such labels to the classes, and `new` lets them be. It is None where no class may be new."""

    def __init__(self, keys: list[str], loose: bool, new: bool | None = None) -> None:
        if loose and new:
            raise SettingError("--loose-labels and --new-labels say opposite things. Pass one of them.")
        self._keys, self._loose, self._new = set(keys), loose, new
        self._alike: dict[str, list[str]] = {}
        for key in keys:
            self._alike.setdefault(loose_form(key), []).append(key)

    def checked(self, batch: Batch) -> Batch:
        labels = batch.labels
        if labels is None or not (respelt := self.respelt(labels.unique().drop_nulls().cast(pl.String))):
            return batch
        return replace(batch, labels=labels.cast(pl.String).alias("").replace(respelt).alias(labels.name))

    def respelt(self, labels: Iterable[str]) -> dict[str, str]:
        """The class to take for each label that respells one."""
        alike = {
            label: classes
            for label in ([] if self._new else sorted(set(labels)))
            if key_of(label) not in self._keys and (classes := self._alike.get(loose_form(label)))
        }
        if refused := {label: own for label, own in alike.items() if not self._loose or len(own) > 1}:
            raise self._refusal(refused)
        return {label: own for label, (own,) in alike.items()}

    def _refusal(self, respelt: dict[str, list[str]]) -> DataError:
        pairs = [f"{quoted(label)} like {' and '.join(map(quoted, own))}" for label, own in respelt.items()]
        remedy = "Correct the labels"
        if all(len(own) == 1 for own in respelt.values()):
            remedy += ", or pass --loose-labels to match them to those classes"
        if self._new is not None:
            remedy += ". If they are new classes, pass --new-labels"
        return DataError(
            f"Some labels are spelt almost like the model's classes: {', '.join(pairs[:MOST_SHOWN])}"
            f"{' and others' * (len(pairs) > MOST_SHOWN)}.\nNothing was changed. {remedy}."
        )
