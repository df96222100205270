"""The rows that tuning reads: bounded in number, drawn by class, free of copies, and in their groups."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

import numpy as np

from naively.arrays import Floats, Ints
from naively.data.labels import Labelled
from naively.data.rows import Rows
from naively.data.sampling import class_cap
from naively.kernels.sparse import Sparse
from naively.settings import Settings
from naively.stats.base import Statistic
from naively.tuning.copies import are_tallied, originals
from naively.tuning.near_copies import design_effect, likeness, near_copies
from naively.tuning.splitter import Split, stratified_order

Result = TypeVar("Result")

FEW_ROWS = 200
MOST_CLASSES = 500
MOST_SCORES = 3_000_000
MOST_CELLS = 8_000_000
MOST_EVIDENCE = 200_000_000
MOST_TERMS_BY_CLASSES = 40_000
MOST_UNBINNED_TERMS = 64
HEAVIEST = 2.0
"""Many rows that are heavier than this on average are more likely a survey's than true repeats."""
HEAVIEST_IF_TALLIED = 1e5
AS_COPIES, FEWEST_GROUPS = 0.75, 100
"""Where so many groups have this `likeness`, one row stands for each."""
LEAST_ALPHA = 1e-3
"""Without any smoothing a likelihood can be zero, which no weight can soften."""


@dataclass
class Sample:
    """Tuning sees `rows` in the order `order`, in which any beginning has the classes in their shares."""

    rows: Rows
    labelled: Labelled
    settings: Settings
    order: Ints
    split: Split
    unit: float
    """The weight that tuning takes for one occurrence of a row."""
    all_classes: int
    """How many classes there are, of which the sample may hold only some."""
    drawn: Floats
    """The weight of each class before its copies were dropped."""
    statistics: dict[str, Statistic] = field(default_factory=dict)
    """What a candidate counted of these rows, by accumulator key, so that the model need not count it again."""
    _results: dict[Any, Any] = field(default_factory=dict)

    @property
    def copies(self) -> float:
        """How many times a row stood in the sample, on average."""
        return float(self.drawn.sum() / self.labelled.tally.weight.sum())

    @property
    def counted_unit(self) -> float:
        """The weight of one occurrence in the model's counts, which hold the copies too."""
        return self.unit * self.copies

    def once(self, work: Callable[["Sample"], Result]) -> Result:
        """`work(self)`, remembered, for what is the same in every fold."""
        if work not in self._results:
            self._results[work] = work(self)
        result: Result = self._results[work]
        return result

    @classmethod
    def draw(cls, rows: Rows, labelled: Labelled, settings: Settings, most: int) -> "Sample":
        """At most `most` rows, and fewer if time and memory require it."""
        generator, all_classes = np.random.default_rng(settings.random_state), len(labelled.keys)
        binned = sum(map(len, binnable_columns(rows)))
        width = binned + min(len(rows.schema.used) - binned, MOST_UNBINNED_TERMS)
        most_classes = int(np.clip(MOST_TERMS_BY_CLASSES // width, 10, MOST_CLASSES))
        kept: Ints
        if all_classes > most_classes:
            # The classes of randomly drawn rows: mostly large ones, but not so much so as to mislead.
            turns = generator.exponential(size=all_classes) / labelled.tally.weight
            kept = np.flatnonzero(np.isin(labelled.classes.codes, np.argsort(turns)[:most_classes]))
            rows, labelled = rows.take(kept), labelled.take(kept)
        count = len(labelled.keys)
        most = max(
            FEW_ROWS, min(most, MOST_SCORES // count, MOST_CELLS // width, MOST_EVIDENCE // (width * count))
        )
        if len(rows) > most:
            kept = draw_by_class(labelled.classes.codes, most, generator)
            rows, labelled = rows.take(kept), labelled.take(kept)
        drawn = labelled.tally.weight
        if (distinct := originals(rows, labelled.classes.codes)) is not None:
            rows, labelled = rows.take(distinct), labelled.take(distinct)
        groups, alike = _groups(rows, labelled, np.random.default_rng(settings.random_state))
        if groups is not None and alike > AS_COPIES and len(np.unique(groups)) >= FEWEST_GROUPS:
            shuffled = generator.permutation(len(groups))
            kept = np.sort(shuffled[np.unique(groups[shuffled], return_index=True)[1]])
            if len(np.unique(labelled.classes.codes[kept])) == count:
                rows, labelled, groups = rows.take(kept), labelled.take(kept), None
        classes = labelled.classes
        order = stratified_order(classes.codes, generator)
        weights = np.ones(len(order)) if classes.weights is None else classes.weights[order]
        tallied = len(order) < FEW_ROWS or (
            classes.weights is not None
            and weights.mean() > HEAVIEST
            and are_tallied(rows, classes.codes, classes.weights)
        )
        unit = max(1.0, float(weights.mean()) / (HEAVIEST_IF_TALLIED if tallied else HEAVIEST))
        if groups is not None:
            unit, groups, tallied = unit * design_effect(groups, alike), groups[order], False
        split = Split.of(classes.codes[order].astype(np.intp), count, weights / unit)
        split = replace(split, tallied=tallied, groups=groups)
        return cls(rows, labelled, settings, order, split, unit, all_classes, drawn)


def have_copies(rows: Rows, classes: Ints) -> bool:
    """Whether many rows are copies, or near copies, of others."""
    generator = np.random.default_rng(0)
    return originals(rows, classes) is not None or near_copies(rows, classes, generator) is not None


def _groups(rows: Rows, labelled: Labelled, generator: np.random.Generator) -> tuple[Ints | None, float]:
    """The user's groups, or else those of near copies, and their `likeness`. None if no rows share one."""
    classes = labelled.classes.codes
    groups = near_copies(rows, classes, generator) if labelled.groups is None else labelled.groups
    if groups is None or len(np.unique(groups)) == len(groups):
        return None, 0.0
    return groups, likeness(rows, classes, groups, generator)


def draw_by_class(classes: Ints, most: int, generator: np.random.Generator) -> Ints:
    """The rising positions of about `most` random rows: all of a rare class, and a like number of each other."""
    sizes = np.bincount(classes)
    order = np.argsort(classes.astype(np.min_scalar_type(len(sizes))), kind="stable")
    quotas = np.minimum(sizes, int(class_cap(sizes, most)))
    parts = zip(np.cumsum(sizes) - sizes, sizes, quotas, strict=True)
    return np.sort(
        order[np.concatenate([start + generator.choice(size, quota, False) for start, size, quota in parts])]
    )


def binnable_columns(rows: Rows) -> tuple[Ints, Ints]:
    """The category columns, and the number, date and flag columns whose shape is left to tuning."""
    schema, dense = rows.schema, not isinstance(rows.data.matrix, Sparse)
    columns = schema.columns_of("gaussian", "bernoulli")
    free = np.array([dense and (spec.kind == "flag" or not spec.chosen) for spec in schema.specs])
    return schema.columns_of("categorical"), columns[free[schema.spec_of[columns]]]
