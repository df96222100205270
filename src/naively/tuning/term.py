"""What a kind of term is, and how the kinds in `terms/` are found.

A model's score is a bias plus its terms. A `Term` is plain data that turns the current counts into
tables. A `Candidate` is a term that tuning has yet to weigh. `column_term.py` is the short way
to write a kind.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Literal, NamedTuple, Self

import numpy as np

from naively.arrays import Array, Floats, Ints
from naively.data.schema import Schema
from naively.discovery import import_folder
from naively.families.family import Accumulator
from naively.stats.base import take_classes
from naively.stats.counts import Counts
from naively.stats.records import Record
from naively.tables.table import Table, TermColumns
from naively.tuning.corrections import Features
from naively.tuning.sample import Sample
from naively.tuning.splitter import Split, contrasts

FOLDS = 5
MOST_EVIDENCE = 1e6
UNTRIED_WEIGHT = 0.5
"""For evidence that tuning could not try: of a column that was constant, or of a class that came later."""

_KINDS: dict[str, type["Term"]] = {}


@dataclass(frozen=True)
class Context:
    """The model as it is now, from which a term builds its tables."""

    schema: Schema
    counts: Counts
    places: Ints
    """Each class's place among the classes at tuning, or -1 if it came later."""
    units: Floats
    """The weight of each class that smoothing takes for one row."""
    kin: Floats | None = None
    """Of shape (late classes, tuned classes still held): whose corrections each borrows, in shares."""

    def by_class(self, fitted: Array) -> Floats:
        """What was fitted for each tuned class, for the classes of today."""
        found: Floats = take_classes(fitted, self.places)
        if self.kin is not None:
            found[self.places < 0] = np.tensordot(self.kin, found[self.places >= 0], 1)
        return found


class Term(ABC):
    """A subclass with a `kind` is offered to tuning, and is saved under that name."""

    kind: ClassVar[str]

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if "kind" in vars(cls):
            _KINDS[cls.kind] = cls

    @classmethod
    @abstractmethod
    def candidates(cls, sample: Sample, split: Split) -> Iterable["Candidate"]:
        """What this kind offers for the sample, fitted to the training rows of `split`."""

    def accumulators(self, schema: Schema) -> list[Accumulator[Any]]:
        """What the model must count for this term, beyond its families' statistics."""
        return []

    @abstractmethod
    def tables(self, context: Context) -> list[Table]:
        """The weighted tables, which do all the scoring, explaining and exporting."""

    def bias(self, context: Context) -> Floats | float:
        return 0.0

    def late_scores(self, context: Context) -> Floats | float:
        """The mean score of each late class's rows for each tuned class, if the counts tell it."""
        return 0.0

    def uncorrected(self) -> Self:
        """Without any part that remembers single rows, so that a row taken out of the counts is held out."""
        return self

    @classmethod
    def joined(cls, terms: list[Self]) -> list[Self]:
        """A kind may merge its terms, so that they are counted in one pass."""
        return terms

    @abstractmethod
    def to_record(self) -> Record: ...

    @classmethod
    @abstractmethod
    def from_record(cls, record: Record, schema: Schema, n_classes: int) -> Self:
        """Read the record back, trusting nothing in it."""


class Effect(NamedTuple):
    """What a weighed candidate adds for some columns. A summary is made of the effects that share columns."""

    columns: TermColumns
    shape: str
    weight: float
    scores: Array
    """Of shape (classes, rows), for the sample's first rows."""
    gain: float = 0.0
    """The left-out log likelihood that a single column gains over the prior."""


class Candidate(ABC):
    """Evidence that tuning gives `size` weights, each 0 or more. Its `role` sets their prior."""

    size: int
    role: Literal["slopes", "column", "interaction", "other"] = "other"

    @abstractmethod
    def evidence(self, length: int) -> Array:
        """Contrasts of shape (size, classes - 1, length), from counts that lack the row being scored."""

    def total(self, weights: Floats, length: int) -> Array:
        """The weighted sum of `evidence`."""
        return np.tensordot(weights.astype(np.float32), self.evidence(length), 1)

    def refit(self, split: Split) -> Self:
        """The same candidate on other training rows. Out-of-fold scores need no refit."""
        return self

    def features(self) -> Features | None:
        """What gets fitted corrections, if anything does."""
        return None

    @abstractmethod
    def freeze(
        self, weights: Floats, corrections: Floats | None, length: int
    ) -> tuple[Term | None, list[Effect]]:
        """The term to keep, and its effects on `length` rows. `corrections` is (classes, features)."""


@dataclass
class OutOfFoldScores(Candidate):
    """A candidate whose evidence was worked out once, each row's from folds that lack the row."""

    scores: Array
    """Of shape (weights, classes, rows)."""
    columns: Sequence[TermColumns]
    """For each weight."""
    shape: str
    weighted: Callable[[Floats], Term | None]
    split: Split

    def __post_init__(self) -> None:
        self.size, halves = len(self.scores), np.nan_to_num(self.scores, nan=0) / 2
        leads = 2 * np.maximum(halves - halves.max(1, keepdims=True), -MOST_EVIDENCE)
        self.scores = np.ascontiguousarray(leads, np.float32)

    def evidence(self, length: int) -> Array:
        return contrasts(self.scores[:, :, :length])

    def freeze(
        self, weights: Floats, corrections: Floats | None, length: int
    ) -> tuple[Term | None, list[Effect]]:
        effects = [
            Effect(columns, self.shape, weight, weight * scores[:, :length], self.split.gain(scores))
            for columns, weight, scores in zip(self.columns, weights.tolist(), self.scores, strict=True)
        ]
        untried = UNTRIED_WEIGHT * len(set(self.columns)) / self.size
        return self.weighted(np.where(self.scores.any((1, 2)), weights, untried)), effects


def cross_fitted(
    sample: Sample,
    terms: Sequence[Term],
    accumulators: Sequence[Accumulator[Any]],
    by_column: Ints | None = None,
) -> Floats:
    """Out-of-fold scores of shape (terms, classes, rows): count the other folds, then score with the tables.

    With `by_column`, there is one term, and a row of scores for each of these rising columns.
    """
    labelled, order, schema = sample.labelled, sample.order, sample.rows.schema
    count, every = labelled.classes.count, np.arange(labelled.classes.count)
    scores = np.zeros((len(terms if by_column is None else by_column), len(order), count))
    for fold in sample.split.folds(FOLDS):
        held, trained = np.flatnonzero(fold.held), np.flatnonzero(fold.weights > 0)
        if not len(held) or not len(trained):
            continue
        classes = labelled.classes.take(order[trained])
        if classes.weights is not None or fold.tallied:
            classes = replace(classes, weights=fold.weights[trained].astype(np.float64) * sample.unit)
        training, validation = sample.rows.take(order[trained]), sample.rows.take(order[held])
        statistics = {each.key: each.count(training, classes).with_classes(every) for each in accumulators}
        counts = Counts(labelled.labels, labelled.keys, labelled.tally.of_classes(classes), statistics)
        share = (fold.held / fold.whole)[held, None]
        for place, term in enumerate(terms):
            for table in term.tables(Context(schema, counts, every, np.full(count, sample.unit))):
                if by_column is None:
                    table.add_scores(validation, block := np.zeros((len(held), count)))
                    scores[place, held] += share * block
                else:
                    places = np.searchsorted(by_column, [column for (column,) in table.terms])
                    scores[np.ix_(places, held)] += share * table.contributions(validation).transpose(1, 0, 2)
    return scores.transpose(0, 2, 1)


def known_kinds() -> dict[str, type[Term]]:
    import_folder("naively.tuning.terms")
    return dict(sorted(_KINDS.items()))
