"""The model: a schema, the counts, and the tuning that lies on top of them.

It changes only by adding or subtracting counts that were made apart from it (see `trainer.py`). A thread
that reads the counts holds `lock`; one that only answers takes the `predictor`, which never changes.
"""

import os
import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np

from naively.arrays import Floats
from naively.caching import cached_property
from naively.controls import Controls
from naively.data.labels import label_array, refuse_twins
from naively.data.schema import Schema
from naively.data.tags import EVERY_ROW
from naively.errors import ModelError
from naively.families.family import Accumulator, Family, families_of
from naively.model.answers import Predictor
from naively.model.batch_counts import naming_columns
from naively.model.calibration import NoveltyCalibration, Reserve
from naively.model.labels import ClassList
from naively.model.marginal import MarginalScorer
from naively.model.metadata import Metadata
from naively.model.scorer import Scorer
from naively.model.soft_counts import SoftCounts
from naively.model.tag_scorer import tag_scorer
from naively.settings import Settings
from naively.stats.base import NotLearnedError, Statistic
from naively.stats.categories import Categories
from naively.stats.counts import Counts, Label, StatisticError, label_order
from naively.tables.table import Table
from naively.tuning.imputer import Imputer
from naively.tuning.staleness import named
from naively.tuning.tags.counts import check_nested
from naively.tuning.tuning import Tuning, standing_accumulators

STALE_FACTOR = 3
"""Tuning is stale once the model holds this many times more rows than when it was tuned."""
STALE_NEW_CLASSES = 0.25
"""Or once classes that it never saw hold this share of the rows."""


class Model:
    def __init__(self, settings: Settings, schema: Schema, tuning: Tuning | None = None) -> None:
        """An empty model."""
        self.settings, self.schema, self.tuning = settings.naming_columns(schema), schema, tuning
        self.counts = Counts.empty()
        self.soft: SoftCounts | None = None
        self.target: str | None = None
        self.tuned_on: dict[str, float] = {}
        """The weight of each class when the tuning was made."""
        self.metadata = Metadata()
        self.calibration: NoveltyCalibration | Reserve | None = None
        """For novelty."""
        self._predictor: Predictor | None = None
        self.lock = threading.RLock()
        _MODELS.add(self)

    @property
    def metadata(self) -> Metadata:
        return self._metadata

    @metadata.setter
    def metadata(self, metadata: Metadata) -> None:
        self._metadata = metadata
        if metadata.layout and (decimal := metadata.layout.get("decimal")) in (".", ","):
            self.schema = self.schema.with_decimal(decimal)

    def empty_like(self) -> "Model":
        """A model with this one's schema and tuning and no rows. Models grown from it merge exactly."""
        model = Model(self.settings, self.schema, self.tuning)
        model.target, model.tuned_on, model.metadata = self.target, self.tuned_on, self.metadata
        return model

    def copy(self) -> "Model":
        with self.lock:
            model = self.empty_like()
            model.counts, model.soft = self.counts.copy(), self.soft
            model.calibration = self.calibration
        return model

    def as_plain(self) -> "Model":
        """A copy in plain mode: the same counts, without the tuning."""
        model = self.copy()
        model.settings, model.tuning, model.tuned_on = self.settings.as_plain(), None, {}
        if self.tuning and isinstance(self.calibration, NoveltyCalibration):
            model.calibration = None
        model.soft = None
        wanted = {each.key for each in model.accumulators()}
        model.counts.statistics = {key: s for key, s in model.counts.statistics.items() if key in wanted}
        return model

    @cached_property
    def families(self) -> list[Family[Any]]:
        return families_of(self.schema)

    @cached_property
    def _standing(self) -> list[Accumulator[Any]]:
        return standing_accumulators(self.schema, self.settings.mode == "tuned")

    def accumulators(self, tuning: Tuning | None = None) -> list[Accumulator[Any]]:
        """All that this model counts, under its own tuning unless another is given."""
        tuning = tuning or self.tuning
        return [*self.families, *self._standing, *(tuning.accumulators(self.schema) if tuning else [])]

    @property
    def awaits_tuning(self) -> bool:
        return self.settings.mode == "tuned" and self.tuning is None

    @cached_property
    def controls(self) -> Controls:
        return self.settings.controls(self.schema)

    @property
    def shaped_numbers(self) -> list[int]:
        """The columns that the user made binned or monotonic, other than categories."""
        return [column for column in self.controls.shaped if self.schema.spec(column).family != "categorical"]

    @property
    def unheard(self) -> list[int]:
        """Until there is a tuning, only silence keeps a number monotonic, or flat inside its bins."""
        return self.shaped_numbers if self.awaits_tuning else []

    @contextmanager
    def _changing(self) -> Iterator[None]:
        with self.lock, _NO_FORK:
            self._predictor = None
            yield

    def set_priors(self, **changes: Any) -> None:
        """Change `priors` or `class_weight`, which touch no count."""
        with self._changing():
            settings = replace(self.settings, **changes).naming(self.classes.keys)
            settings.prior_of(self.counts.keys, self.counts.weight)
            settings.check_class_weight(self.classes.keys)
            self.settings = settings

    def set_soft(self, soft: SoftCounts | None) -> None:
        with self._changing():
            self.soft = soft

    def relabel(self, labels: list[Label]) -> None:
        """Give the classes labels of another type, with the same keys."""
        with self._changing():
            order = np.array(sorted(range(len(labels)), key=lambda i: label_order(labels[i])), np.intp)
            self.counts = replace(self.counts, labels=labels)
            if (np.diff(order) < 0).any():
                self.counts = self.counts.with_classes(order)

    def add(self, counts: Counts, shared: bool = True, tuning: Tuning | None = None) -> None:
        """Take in counts, and with them any first `tuning` that they were counted under.

        Unless the counts are `shared`, the model may keep them rather than copy them.
        """
        self.check_unsealed()
        with self._changing(), naming_columns(self.accumulators(tuning), self.schema):
            labels = {
                k: label for c in (counts, self.counts) for k, label in zip(c.keys, c.labels, strict=True)
            }
            if labels:
                refuse_twins(list(labels.values()))
                self.settings.prior_of(list(labels), np.ones(len(labels)))
                self.controls.signs(list(labels))
            if shared or self.counts.keys or not counts.is_whole():
                self.counts.add(counts)
            else:
                self.counts = counts
            self.settings = self.settings.naming(self.counts.keys)
            if tuning is not None:
                self.tuning, self.calibration = tuning, None
                self.tuned_on = dict(zip(self.counts.keys, self.counts.weight.tolist(), strict=True))

    def subtract(self, counts: Counts) -> None:
        """Take out counts, or refuse them and change nothing."""
        self.check_unsealed()
        if not counts.keys:
            return
        with self._changing(), naming_columns(self.accumulators(), self.schema):
            left = self.counts.minus(counts)
            for family in self.families:
                try:
                    _check_left(family, left.statistics[family.key], left.weight, self.counts.weight)
                except NotLearnedError as error:
                    raise StatisticError(family.key, error) from None
            if self.settings.multi_label:
                check_nested(left, self.families)
            self.counts = left.without_empty_classes()

    def declare(self, labels: list[Label]) -> None:
        """Announce classes, which may have no rows yet."""
        if not set(labels).issubset(self.metadata.declared):
            with self._changing():
                self.metadata = self.metadata.declaring(tuple(labels))

    def check_unsealed(self) -> None:
        if self.metadata.sealed:
            raise ModelError(self.metadata.sealed)

    def staleness(self) -> str | None:
        """A sentence on why the tuning no longer suits the rows, if it does not."""
        with self.lock:
            if self.soft and not self.soft.covers(self.counts):
                return (
                    "A class came after the unlabelled rows, so they are set aside. Train again to use them."
                )
            return self._staleness() if self.tuned_on and self.counts.keys else None

    def _staleness(self) -> str | None:
        then, now = sum(self.tuned_on.values()), float(self.counts.weight.sum())
        if self.settings.multi_label:
            then, now = self.tuned_on.get(EVERY_ROW, then), float(self.counts.weight.max())
        new = sum(
            w for key, w in zip(self.counts.keys, self.counts.weight, strict=True) if key not in self.tuned_on
        )
        if self.tuning and len(outgrown := self.tuning.outgrown(self.schema, self.counts)):
            change = f"many numbers in {named(self.schema, outgrown)} lie beyond those that it was made for"
        elif new > STALE_NEW_CLASSES * now:
            change = f"{new / now:.0%} of the rows are in classes that it never saw"
        elif now > STALE_FACTOR * then:
            change = f"it was made for {then:,.0f} rows and the model now holds {now:,.0f}"
        else:
            return None
        return f"The tuning has grown stale: {change}. The counts are exact; train again to renew the tuning."

    def prior(self) -> Floats:
        with self.lock:
            return self.settings.prior_of(self.counts.keys, self.counts.weight)

    def categories(self, column: int) -> list[str]:
        """The values that a category column has had; none for a column of another family."""
        with self.lock:
            statistic = self.counts.statistics.get(f"categorical {column}")
            return statistic.table()[0] if isinstance(statistic, Categories) else []

    def plain_tables(self) -> list[Table]:
        """The textbook's tables, in either mode."""
        counts, alpha = self.counts, self.settings.plain_alpha
        return [t for f in self.families for t in f.tables(counts.statistics[f.key], counts.weight, alpha)]

    @property
    def classes(self) -> ClassList:
        with self.lock:
            return self._predictor.classes if self._predictor else ClassList(self.counts, self.metadata)

    @property
    def predictor(self) -> Predictor:
        """The tables and classes as they are now, built when first needed."""
        predictor = self._predictor
        if predictor is None:
            with self.lock:
                predictor = self._predictor = self._predictor or Predictor(self._build_scorer(), self.classes)
        return predictor

    @property
    def scorer(self) -> Scorer:
        return self.predictor.scorer

    def _build_scorer(self) -> Scorer:
        if not self.counts.keys:
            raise ModelError("The model holds no rows, so it cannot answer. Let it learn some first.")
        if self.settings.multi_label:
            return tag_scorer(
                self.settings, self.schema, self.counts, self.tuning, self.families, self.unheard
            )
        with np.errstate(divide="ignore"):
            base = np.log(self.prior())
        tuning = self.tuning or Tuning.textbook(self.families, self.settings.plain_alpha, self.unheard)
        soft = self.soft if self.soft and self.soft.covers(self.counts) else None
        tuning = soft.discounted(tuning) if soft else tuning
        bias, tables = tuning.tables(self.schema, self.counts, self.controls)
        if soft:
            bias = soft.discount * bias
            tables += soft.tables(self.families, self.counts, self.tuning is not None)
        parts = self.schema, label_array(self.counts.labels), base + bias, tables
        if tuning.mixture is None:
            return Scorer(*parts)
        context = tuning.context(self.schema, self.counts)
        return MarginalScorer(*parts, Imputer(tuning.mixture, context, self.prior(), self.shaped_numbers))


def _check_left(family: Family[Any], statistic: Statistic, class_weight: Floats, before: Floats) -> None:
    """More cells than rows, or fewer than none, show that missing cells were forgotten in place of values."""
    missing, slack = family.missing(statistic, class_weight), 1e-9 * before[:, None]
    if (wrong := np.any((missing < -slack) | (missing > class_weight[:, None] + slack), 0)).any():
        raise NotLearnedError("they have missing cells where the model learned values", int(wrong.argmax()))
    family.check(statistic, class_weight)


_MODELS: weakref.WeakSet[Model] = weakref.WeakSet()
_NO_FORK = threading.RLock()
"""Held while any model changes, so that a forked child never inherits half a change."""


def _renew_locks() -> None:
    """A forked child inherits locks, but not the threads that would release them."""
    _NO_FORK.release()
    for model in _MODELS:
        model.lock = threading.RLock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_NO_FORK.acquire, after_in_parent=_NO_FORK.release, after_in_child=_renew_locks
    )
