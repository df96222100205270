"""The model: a schema, the counts, and the tuning that lies on top of them.

Fitting is "start, then add"; streams, threads and clusters are "count, then add"; forgetting is
"count, then subtract". A batch is counted apart from the model first, so one that is refused
changes nothing.
"""

import threading
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from naively.arrays import Floats, Ints
from naively.data.alignment import match
from naively.data.frames import as_data
from naively.data.inference import infer_schema, sample_positions
from naively.data.labels import Labelled, label_array, read_labels, refuse_measurement, refuse_twins
from naively.data.rows import Rows
from naively.data.schema import Schema
from naively.errors import DataError, ModelError, warn
from naively.families.family import Accumulator, Family, families_of, known_families
from naively.model.batch_counts import count_rows, naming_columns
from naively.model.metadata import Metadata
from naively.model.scorer import Scorer
from naively.settings import Settings
from naively.stats.base import NotLearnedError, Statistic
from naively.stats.counts import Counts, Label, StatisticError, label_order
from naively.tables.table import Table
from naively.tuning.drift import named
from naively.tuning.tune import SAMPLE_ROWS, Tuning, standing_accumulators, tune

STALE_FACTOR = 3
"""Tuning is stale once the model holds this many times more rows than when it was tuned."""
STALE_NEW_CLASSES = 0.25
"""Or once classes that it never saw hold this share of the rows."""
LATE_ROWS = 100
"""To tune late, a batch needs this many rows of a class, or half as many as the model holds of it."""
LATE_UNHEARD = 0.05
"""Classes that it has too few of may hold this share of the rows."""


class Model:
    def __init__(self, settings: Settings, schema: Schema, tuning: Tuning | None = None) -> None:
        """An empty model."""
        self.settings, self.schema, self.tuning = settings, schema, tuning
        self.counts = Counts.empty()
        self.target: str | None = None
        self.tuned_on: dict[str, float] = {}
        """The weight of each class when the tuning was made."""
        self.metadata = Metadata()
        self._scorer: Scorer | None = None
        self.lock = threading.RLock()

    @classmethod
    def fit(cls, x: Any, y: Any, sample_weight: Any, settings: Settings) -> "Model":
        model, rows, labelled = cls._begin(x, y, sample_weight, settings)
        model._learn(rows, labelled)
        return model

    @classmethod
    def start(cls, x: Any, y: Any, sample_weight: Any, settings: Settings) -> "Model":
        """An empty model whose schema and tuning come from a uniform sample of the rows to come.

        Add the `count` of every row, the sample's included, and then call `mark_tuned`.
        """
        model, rows, labelled = cls._begin(x, y, sample_weight, settings)
        model.tuning, _ = model._tune(rows, labelled)
        return model

    @classmethod
    def _begin(cls, x: Any, y: Any, sample_weight: Any, settings: Settings) -> tuple["Model", Rows, Labelled]:
        data = as_data(x)
        labelled, kept = read_labels(y, sample_weight, len(data))
        if len(data) and not len(labelled):
            raise DataError(
                "Every row has a weight of zero, so there is nothing to learn. Give some a weight."
            )
        refuse_measurement(labelled)
        kinds = {name: family.kinds for name, family in known_families().items()}
        schema = infer_schema(
            data if kept is None else data.take(kept), settings.families, kinds, settings.text
        )
        model = cls(settings, schema)
        name = getattr(y, "name", None)
        model.target = name if isinstance(name, str) and name else None
        return model, _kept(Rows(data, schema), kept), labelled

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
            model.counts = self.counts.copy()
        return model

    def as_plain(self) -> "Model":
        """A copy in plain mode: the same counts, without the tuning."""
        model = self.copy()
        model.settings, model.tuning, model.tuned_on = replace(self.settings, mode="plain"), None, {}
        wanted = {family.key for family in self.families}
        model.counts.statistics = {key: s for key, s in model.counts.statistics.items() if key in wanted}
        return model

    @cached_property
    def families(self) -> list[Family[Any]]:
        return families_of(self.schema)

    @cached_property
    def _standing(self) -> list[Accumulator[Any]]:
        return standing_accumulators(self.schema) if self.settings.mode == "tuned" else []

    def accumulators(self, tuning: Tuning | None = None) -> list[Accumulator[Any]]:
        """All that this model counts, under its own tuning unless another is given."""
        tuning = tuning or self.tuning
        return [*self.families, *self._standing, *(tuning.accumulators(self.schema) if tuning else [])]

    def batch(self, x: Any, y: Any, sample_weight: Any = None) -> tuple[Rows, Labelled]:
        rows = match(x, self.schema)
        labelled, kept = read_labels(y, sample_weight, len(rows))
        return _kept(rows, kept), labelled.like(self.counts.keys)

    def count(self, x: Any, y: Any, sample_weight: Any = None) -> Counts:
        """The counts of these rows alone, for `add` or `subtract`. The model is not changed."""
        return count_rows(self.accumulators(), *self.batch(x, y, sample_weight))

    def learn(self, x: Any, y: Any, sample_weight: Any = None) -> None:
        """Add rows. A model in tuned mode that has no tuning yet tunes on them if they are enough."""
        was_stale = self.staleness()
        rows, labelled = self.batch(x, y, sample_weight)
        if not set(labelled.keys).issubset(self.counts.keys or labelled.keys):
            refuse_measurement(labelled)
        self._learn(rows, labelled)
        if not was_stale and (stale := self.staleness()):
            warn(stale)

    def forget(self, x: Any, y: Any, sample_weight: Any = None) -> None:
        self.subtract(self.count(x, y, sample_weight))

    def tune_on(self, x: Any, y: Any, sample_weight: Any = None) -> bool:
        """Try for a first tuning on a sample of the rows to come. If there is one, go on as after `start`."""
        tuning, _ = self._tune(*self.batch(x, y, sample_weight))
        if tuning is not None:
            self.adopt(tuning)
        return tuning is not None

    def _tune(self, rows: Rows, labelled: Labelled) -> tuple[Tuning | None, Mapping[str, Statistic]]:
        if self.settings.mode == "plain" or not len(rows) or not self._stands_for_all(labelled):
            return None, {}
        if len(rows) <= SAMPLE_ROWS:
            return tune(rows, labelled, self.settings)
        sample = sample_positions(len(rows), self.settings.random_state, SAMPLE_ROWS)
        return tune(rows.take(sample), labelled.take(sample), self.settings)[0], {}

    def _stands_for_all(self, labelled: Labelled) -> bool:
        """A late tuning's bins and pairs hold none of the earlier rows, so the batch must speak for them."""
        if len(self.schema.used) == len(self.schema.columns_of("text")):
            return True
        brought = dict(zip(labelled.keys, labelled.tally.weight.tolist(), strict=True))
        held, new = self.counts.weight, np.array([brought.get(key, 0) for key in self.counts.keys])
        unheard = held[new < np.minimum(held / 2, LATE_ROWS)].sum()
        return bool(unheard <= LATE_UNHEARD * (held.sum() + sum(brought.values())))

    def _learn(self, rows: Rows, labelled: Labelled) -> None:
        if self.tuning is not None or self.settings.mode == "plain":
            self.add(count_rows(self.accumulators(), rows, labelled), shared=False)
            return
        with self.lock:
            tuning, counted = (None, {}) if self.tuning else self._tune(rows, labelled)
            self.add(count_rows(self.accumulators(tuning), rows, labelled, counted), shared=False)
            if tuning is not None:
                self.adopt(tuning)
                self.mark_tuned()

    def adopt(self, tuning: Tuning) -> None:
        """Take on a first tuning. What it counts of its own, such as pairs, starts from now."""
        with self.lock:
            self.tuning, self._scorer = tuning, None

    def resettle(self, settings: Settings) -> None:
        """Change the priors, which touch no count."""
        with self.lock:
            settings.prior_of(self.counts.keys, self.counts.weight)
            self.settings, self._scorer = settings.naming(self.counts.keys), None

    def relabel(self, labels: list[Label]) -> None:
        """Give the classes labels of another type, with the same keys."""
        with self.lock:
            order = np.array(sorted(range(len(labels)), key=lambda i: label_order(labels[i])), np.intp)
            self.counts, self._scorer = replace(self.counts, labels=labels), None
            if (np.diff(order) < 0).any():
                self.counts = self.counts.with_classes(order)

    def mark_tuned(self) -> None:
        """Note the rows held now as those that the tuning was made for."""
        if self.tuning is not None:
            self.tuned_on = dict(zip(self.counts.keys, self.counts.weight.tolist(), strict=True))

    def add(self, counts: Counts, shared: bool = True) -> None:
        """Take in counts. Unless they are `shared`, the model may keep them rather than copy them."""
        self.check_unsealed()
        with self.lock, naming_columns(self.accumulators(), self.schema):
            labels = {
                k: label for c in (counts, self.counts) for k, label in zip(c.keys, c.labels, strict=True)
            }
            if labels:
                refuse_twins(list(labels.values()))
                self.settings.prior_of(list(labels), np.ones(len(labels)))
            if shared or self.counts.keys or not counts.is_whole():
                self.counts.add(counts)
            else:
                self.counts = counts
            self.settings, self._scorer = self.settings.naming(self.counts.keys), None

    def subtract(self, counts: Counts) -> None:
        """Take out counts, or refuse them and change nothing."""
        self.check_unsealed()
        if not counts.keys:
            return
        with self.lock, naming_columns(self.accumulators(), self.schema):
            left = self.counts.minus(counts)
            for family in self.families:
                try:
                    _check_left(family, left.statistics[family.key], left.weight, self.counts.weight)
                except NotLearnedError as error:
                    raise StatisticError(family.key, error) from None
            self.counts, self._scorer = left.without_empty_classes(), None

    def declare(self, labels: list[Label]) -> None:
        """Announce classes, which may have no rows yet."""
        if labels:
            self.metadata = self.metadata.declaring(tuple(labels))

    def check_unsealed(self) -> None:
        if self.metadata.sealed:
            raise ModelError(self.metadata.sealed)

    def staleness(self) -> str | None:
        """A sentence on why the tuning no longer suits the rows, if it does not."""
        if not self.tuned_on or not self.counts.keys:
            return None
        then, now = sum(self.tuned_on.values()), float(self.counts.weight.sum())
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
        return self.settings.prior_of(self.counts.keys, self.counts.weight)

    def plain_tables(self) -> list[Table]:
        """The textbook's tables, in either mode."""
        counts, alpha = self.counts, self.settings.plain_alpha
        return [t for f in self.families for t in f.tables(counts.statistics[f.key], counts.weight, alpha)]

    @property
    def scorer(self) -> Scorer:
        """The tables as they are now, built when first needed."""
        scorer = self._scorer
        if scorer is None:
            with self.lock:
                scorer = self._scorer = self._scorer or self._build_scorer()
        return scorer

    def _build_scorer(self) -> Scorer:
        if not self.counts.keys:
            raise ModelError("The model holds no rows, so it cannot answer. Let it learn some first.")
        with np.errstate(divide="ignore"):
            base = np.log(self.prior())
        labels = label_array(self.counts.labels)
        if self.tuning is None:
            return Scorer(self.schema, labels, base, self.plain_tables())
        bias, tables = self.tuning.tables(self.schema, self.counts, self.settings)
        return Scorer(self.schema, labels, base + bias, tables, self.tuning.relied_on(self.counts))


def _kept(rows: Rows, kept: Ints | None) -> Rows:
    return rows if kept is None else rows.take(kept)


def _check_left(family: Family[Any], statistic: Statistic, class_weight: Floats, before: Floats) -> None:
    """More cells than rows, or fewer than none, show that missing cells were forgotten in place of values."""
    missing, slack = family.missing(statistic, class_weight), 1e-9 * before[:, None]
    if (wrong := np.any((missing < -slack) | (missing > class_weight[:, None] + slack), 0)).any():
        raise NotLearnedError("they have missing cells where the model learned values", int(wrong.argmax()))
    family.check(statistic, class_weight)
