"""The tuning of a model of tags: for each tag, stacking weights over the evidence, a bias and a threshold."""

from dataclasses import dataclass, field, fields, replace
from typing import Any, Self

import numpy as np

from naively.arrays import Floats, Ints
from naively.caching import cached_property
from naively.controls import Controls
from naively.data.schema import Schema
from naively.data.tags import EVERY_ROW
from naively.families.family import Accumulator
from naively.stats.counts import Counts
from naively.stats.records import LARGEST, Record, array_in, require, strings_in, value_in
from naively.tables.table import Table
from naively.tuning.summaries import TunedSummary
from naively.tuning.tags.counts import OwnAccumulator, WithoutCharacters
from naively.tuning.tags.text import TagText
from naively.tuning.terms.counted import weighted_table
from naively.tuning.tuning import Tuning

COLUMNS, PRIOR, BIAS = -3, -2, -1
"""After the texts' weights come that of the other columns, that of the prior's log odds, and the bias."""


@dataclass(frozen=True, eq=False)
class TagTuning(Tuning):
    """`classes` are the tags at tuning. `weights` and `thresholds` have one more line, for any later tag."""

    texts: list[TagText] = field(default_factory=list)
    corrected: list[str] = field(default_factory=list)
    """The tags that have a column in the texts' corrections."""
    own: dict[str, Tuning] = field(default_factory=dict)
    """For common tags, a two-class tuning of the columns that are not text."""
    borrowed: Tuning | None = None
    """The bins and weights that the other tags read those columns by."""
    weights: Floats = field(default_factory=lambda: np.zeros((1, 3)))
    thresholds: Floats = field(default_factory=lambda: np.full(1, 0.5))

    def accumulators(self, schema: Schema) -> list[Accumulator[Any]]:
        texts = [WithoutCharacters(schema, text.column) for text in self.texts if not text.counts_characters]
        return [
            *texts,
            *(each for tag in (EVERY_ROW, *self.own) for each in self.accumulators_of(tag, schema)),
        ]

    def accumulators_of(self, tag: str, schema: Schema) -> list[Accumulator[Any]]:
        if tag in self.own:
            return [OwnAccumulator(tag, inner) for inner in self.own[tag].accumulators(schema)]
        return self.borrowed.accumulators(schema) if self.borrowed else []

    def outgrown(self, schema: Schema, counts: Counts) -> Ints:
        return np.zeros(0, np.int64)

    @cached_property
    def _places(self) -> tuple[dict[str, int], dict[str, int]]:
        return {key: n for n, key in enumerate(self.classes)}, {
            key: n for n, key in enumerate(self.corrected)
        }

    def places(self, keys: list[str]) -> Ints:
        """Each tag's line of the weights and thresholds."""
        return np.array([self._places[0].get(key, -1) for key in keys], np.intp)

    def text_tables(self, schema: Schema, counts: Counts, keys: list[str]) -> list[Table]:
        """The log odds of each of `keys`, one for each class of the counts. `EVERY_ROW` gets zeros."""
        weights = self.weights[self.places(keys)] * np.array([key != EVERY_ROW for key in keys])[:, None]
        corrected = np.array([self._places[1].get(key, -1) for key in keys], np.intp)
        parts = np.split(weights, np.cumsum([text.size for text in self.texts], dtype=int), 1)
        return [
            text.table(schema, counts, part, corrected) for text, part in zip(self.texts, parts, strict=False)
        ]

    def of_tag(self, tag: str, texts: bool) -> Tuning:
        """The tuning of one tag's two classes, with or without its `texts`."""
        inner = self.own.get(tag) or self.borrowed or Tuning([])
        weight = float(self.weights[self.places([tag])[0], COLUMNS])
        summaries = [replace(s, weight=s.weight * weight) for s in inner.summaries]
        summaries += [TunedSummary((text.column,), "text", 1.0, 1.0) for text in self.texts if texts]
        shared: dict[str, Any] = {each.name: getattr(inner, each.name) for each in fields(Tuning)} | {
            "summaries": summaries
        }
        return _OneTag(**shared, whole=self, tag=tag, texts=texts)

    def to_record(self) -> Record:
        return {
            name: getattr(self, name) for name in ("classes", "corrected", "weights", "thresholds", "notes")
        } | {
            "texts": [text.to_record() for text in self.texts],
            "own": [{"tag": tag, "tuning": tuning.to_record()} for tag, tuning in self.own.items()],
            "borrowed": self.borrowed and self.borrowed.to_record(),
        }

    @classmethod
    def from_record(cls, record: Record, schema: Schema) -> Self:
        tags, corrected = strings_in(record, "classes"), strings_in(record, "corrected")
        texts = [
            TagText.from_record(part, schema, len(corrected)) for part in value_in(record, "texts", list)
        ]
        own = {
            value_in(part, "tag", str): Tuning.from_record(part["tuning"], schema)
            for part in value_in(record, "own", list)
        }
        require(EVERY_ROW not in own, "a tuning is for no tag")
        shape = len(tags) + 1, sum(text.size for text in texts) + 3
        return cls(
            [],
            tags,
            notes=strings_in(record, "notes"),
            texts=texts,
            corrected=corrected,
            own=own,
            borrowed=None if record["borrowed"] is None else Tuning.from_record(record["borrowed"], schema),
            weights=array_in(record, "weights", shape, least=-LARGEST, below=LARGEST),
            thresholds=array_in(record, "thresholds", shape[:1], least=0, below=1),
        )


@dataclass(frozen=True, eq=False, kw_only=True)
class _OneTag(Tuning):
    """The terms of the tag's own or borrowed tuning, under its stacking weights. It is never saved."""

    whole: TagTuning
    tag: str
    texts: bool

    def tables(self, schema: Schema, counts: Counts, controls: Controls) -> tuple[Floats, list[Table]]:
        weights = self.whole.weights[self.whole.places([self.tag])[0]]
        bias, tables = super().tables(schema, counts, controls) if self.terms else (np.zeros(2), [])
        by_column = np.full(len(schema), weights[COLUMNS])
        tables = [weighted for table in tables if (weighted := weighted_table(table, by_column))]
        if self.texts:
            tables += self.whole.text_tables(schema, counts, [EVERY_ROW, self.tag])
        odds = np.log(counts.weight[1]) - np.log(counts.weight[0])
        return weights[COLUMNS] * bias + [0, weights[PRIOR] * odds + weights[BIAS]], tables
