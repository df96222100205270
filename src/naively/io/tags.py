"""Read a file's column of labels as tags."""

from dataclasses import dataclass, replace
from typing import Self

import polars as pl

from naively.data.tags import TagSets
from naively.io.spelling import Spelling
from naively.model.model import Model


@dataclass
class TagReader:
    separator: str | None = None
    known: tuple[str, ...] = ()
    spelling: Spelling | None = None

    @classmethod
    def of(cls, model: Model, spelling: Spelling | None) -> Self:
        return cls(model.metadata.tag_separator, tuple(model.counts.keys), spelling)

    def __call__(self, labels: pl.Series) -> TagSets:
        """The first separator that is met holds for the rest of the data."""
        tags = TagSets.of(labels.cast(pl.String).to_list(), self.separator, self.known, "cells")
        self.separator = tags.separator
        if self.spelling and (respelt := self.spelling.respelt(t for t in tags.values if isinstance(t, str))):
            return replace(tags, values=[respelt.get(t, t) if isinstance(t, str) else t for t in tags.values])
        return tags
