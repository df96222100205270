"""Answers of a model of tags: each tag's probability, the tags that pass their thresholds, and the top few."""

import json
from collections.abc import Collection
from dataclasses import dataclass, replace
from itertools import pairwise
from numbers import Integral
from typing import Any

import numpy as np

from naively.arrays import Flags, Floats, Ints
from naively.caching import cached_property
from naively.data.keys import key_of, suggestion
from naively.data.rows import Rows
from naively.data.tags import EVERY_ROW, SEPARATORS
from naively.errors import DataError, SettingError, quoted
from naively.families.family import Accumulator
from naively.kernels.spans import pointers
from naively.model.metadata import Metadata
from naively.model.model import Model
from naively.model.tag_scorer import two_classes
from naively.settings import checked_threshold
from naively.stats.counts import Label, label_order
from naively.tuning.tags.tuning import TagTuning
from naively.tuning.tuning import standing_accumulators

PLAIN_THRESHOLD = 0.5


class TagList:
    """A model's tags, in the order of every answer's columns: a matrix's own, or else sorted."""

    def __init__(self, model: Model) -> None:
        with model.lock:
            counts, declared = model.counts, model.metadata.declared
            found = {key_of(x) or "": x for x in declared} | dict(
                zip(counts.keys, counts.labels, strict=True)
            )
            weight, places = np.append(counts.weight, 0), {key: n for n, key in enumerate(counts.keys)}
            tuning, threshold = model.tuning, model.settings.threshold
        self._separator = model.metadata.tag_separator or SEPARATORS[0]
        self.rows = float(weight[places.get(EVERY_ROW, -1)])
        self.keys = [key for key in found if key != EVERY_ROW]
        if model.metadata.tag_form in (None, "lists", "cells"):
            self.keys.sort(key=lambda key: label_order(found[key]))
        self.labels: list[Label] = [found[key] for key in self.keys]
        self.learned = np.array([places.get(key, -1) for key in self.keys], np.intp)
        """Each tag's position among the model's classes, or -1 if it has no rows."""
        self.weight: Floats = weight[self.learned]
        self.thresholds: Floats = np.full(len(self.keys), PLAIN_THRESHOLD)
        if isinstance(tuning, TagTuning):
            self.thresholds = tuning.thresholds[tuning.places(self.keys)]
        self._override(threshold)

    def __len__(self) -> int:
        return len(self.keys)

    def position(self, label: object) -> int:
        if (key := key_of(label) or "") not in self.keys:
            raise DataError(f"The model has no tag {quoted(label)}. {suggestion(key, self.keys, 'tags')}")
        return self.keys.index(key)

    def joined(self, tags: list[int]) -> str:
        """One cell, which reads back as these tags: in JSON if one of them would be cut in two."""
        names = [self.keys[tag] for tag in tags]
        plain = not any(self._separator in name or name.startswith("[") for name in names)
        return self._separator.join(names) if plain else json.dumps(names, ensure_ascii=False)

    def override(self, threshold: object) -> None:
        """Take one threshold for every tag, or a dict for some, in which the key "*" is for the others."""
        check_names(checked := checked_threshold(threshold), self.keys)
        self._override(checked)

    def _override(self, threshold: float | dict[str, float] | None) -> None:
        named = threshold if isinstance(threshold, dict) else {} if threshold is None else {"*": threshold}
        pairs = zip(self.keys, self.thresholds.tolist(), strict=True)
        self.thresholds = np.array([named.get(key, named.get("*", own)) for key, own in pairs], float)


@dataclass(frozen=True)
class TagAnswers:
    tags: TagList
    log_odds: Floats
    """Rows by tags."""

    @cached_property
    def probabilities(self) -> Floats:
        with np.errstate(over="ignore"):
            probabilities: Floats = 1 / (1 + np.exp(-self.log_odds))
        return probabilities

    def top(self, k: int) -> Ints:
        """Each row's `k` likeliest tags, the likeliest first."""
        if isinstance(k, bool) or not isinstance(k, Integral) or k < 1:
            raise SettingError(f"top is {quoted(k)}. Pass how many tags to give, 1 or more.")
        return np.argsort(-self.log_odds, 1, kind="stable")[:, :k]

    def flags(self, top: int | None = None) -> Flags:
        """Which tags pass their thresholds, or are among a row's `top`."""
        if top is None:
            return np.greater(self.probabilities, self.tags.thresholds)
        np.put_along_axis(flags := np.zeros(self.log_odds.shape, bool), self.top(top), True, 1)
        return flags

    def given(self, top: int | None = None) -> list[list[int]]:
        """The same as each row's list, the likeliest first."""
        rows, tags = np.nonzero(flags := self.flags(top))
        order = tags[np.lexsort((-self.log_odds[rows, tags], rows))].tolist()
        return [order[start:end] for start, end in pairwise(pointers(flags.sum(1)).tolist())]


class Tagger:
    """A model's tables and tags at one moment. Any thread may use it while the model goes on learning."""

    def __init__(self, model: Model, threshold: object = None) -> None:
        with model.lock:
            self.scorer, self.tags = model.scorer, TagList(model)
        self.tags.override(threshold)

    def answer(self, rows: Rows) -> TagAnswers:
        scores = self.scorer.joint(rows).take(self.tags.learned, 1)
        scores[:, self.tags.learned < 0] = -np.inf
        # Without smoothing, a tag that every row had could be ruled out as well as certain.
        return TagAnswers(self.tags, np.nan_to_num(scores, False, np.inf, np.inf, -np.inf))


def check_names(threshold: object, keys: Collection[str]) -> None:
    for key in threshold if isinstance(threshold, dict) else ():
        if key != "*" and key not in keys:
            hint = suggestion(key, sorted(filter(None, keys)), "tags")
            raise SettingError(f"A threshold is set for {quoted(key)}, but there is no such tag. {hint}")


def check_new_model(model: Model) -> None:
    """Refuse a model that has no tag, or whose settings name one that it lacks."""
    if not len(tags := TagList(model)):
        raise DataError("No row has a tag, so there is nothing to learn. Check the target.")
    tags.override(model.settings.threshold)
    model.settings.check_class_weight(tags.keys)


def model_of_tag(model: Model, label: object) -> Model:
    """One tag's model of the classes "no" and "yes", with its probabilities, to explain and to show."""
    with model.lock:
        tags, schema, tuning = TagList(model), model.schema, model.tuning
        key, tag = tags.keys[place := tags.position(label)], int(tags.learned[place])
        if tag < 0:
            raise DataError(f"No row has had the tag {quoted(label)} yet. Let the model learn some first.")
        factor = model.settings.class_weight
        factor = {"yes": factor.get(key, 1.0)} if isinstance(factor, dict) else factor
        settings = replace(model.settings, multi_label=False, threshold=None, class_weight=factor)
        counted: list[Accumulator[Any]] = [*model.families]
        counted += standing_accumulators(schema, settings.mode == "tuned")
        counted += tuning.accumulators_of(key, schema) if isinstance(tuning, TagTuning) else []
        counts = two_classes(model.counts, tag, counted, schema).without_empty_classes()
    own = tuning.of_tag(key, texts=True) if isinstance(tuning, TagTuning) and len(counts.keys) == 2 else None
    one = Model(settings, schema, own)
    one.counts, one.target, one.metadata = counts, key, Metadata(model.metadata.layout)
    return one
