"""Expectation maximisation on unlabelled rows (Nigam et al., 2000), guarded by the labelled ones.

Left alone, EM drifts to the clusters in the data, which need not be the classes. So each E step also
hears the supervised model, and keeps each class's share of the rows. The result is one more term, whose
weight is fitted on labelled rows that neither the supervised model nor EM saw.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeAlias

import numpy as np

from naively.arrays import Floats
from naively.data.inference import sample_positions
from naively.data.labels import Labelled
from naively.data.rows import Rows
from naively.data.schema import IGNORE
from naively.data.texts import documents_of
from naively.errors import CellError, SettingError
from naively.kernels.threads import spans
from naively.model.batch_counts import count_rows, total_of
from naively.model.folds import fold_models, log_probabilities
from naively.model.model import Model
from naively.model.scorer import Scorer
from naively.model.soft_counts import DISCOUNTED, SoftCounts, joint_tables
from naively.stats.base import Classes
from naively.stats.counts import Counts
from naively.tables.table import Table
from naively.tuning.solver import Penalty, solve
from naively.tuning.splitter import Split, contrasts
from naively.tuning.term import MOST_EVIDENCE

EM_ROWS, MOST_SCORES = 10_000, 4_000_000
"""The rounds run on a sample. Only the last reads every row, and they then count as much as the sample."""
ROUNDS = 6
ROW_WEIGHT = 0.1
"""Of an unlabelled row of typical length, beside a labelled one."""
HEAVIEST_ROW = 4.0
GUESSES, LEAST_GUESS = 4, 0.15
"""A row is counted under its likeliest few classes, if they have this share of the best one's probability."""
SHARPNESS = 2.0
"""The power of the supervised model's probabilities in the E step."""
SPREAD = 3.0
"""The E step scales its scores to this standard deviation, as in deterministic annealing."""
BALANCING_STEPS = 10
ENOUGH_HELD = 2000
LEAST_CALIBRATION = 0.02
LEAST_DISCOUNT = 0.5
"""Labelled rows that were chosen by class flatter EM, so the supervised model keeps this much of its say."""

Located: TypeAlias = tuple[Rows, AbstractContextManager[None]]
"""Rows, with a block in which an error about one of them is given its place."""


class Unlabelled(NamedTuple):
    """A uniform `sample` of about `size` rows in all, and one pass over them."""

    sample: Located
    size: float
    batches: Iterable[Located]

    @classmethod
    def of(cls, rows: Rows) -> "Unlabelled":
        return cls((rows, _among_unlabelled()), len(rows), [(rows, _among_unlabelled())])


@contextmanager
def _among_unlabelled() -> Iterator[None]:
    try:
        yield
    except CellError as error:
        raise type(error)(f"among the unlabelled rows, {error.problem}", error.remedy, error.row) from None


def learn_unlabelled(model: Model, rows: Rows, labelled: Labelled, pool: Unlabelled) -> None:
    """Give soft counts to a model that has learned the labelled `rows`, or more rows like them."""
    if model.settings.monotonic_cst or model.settings.bins:
        raise SettingError(
            "What unlabelled rows teach would not keep to monotonic columns or chosen bins. Leave out one or the other."
        )
    (sample, locating), keys = pool.sample, model.counts.keys
    if not len(sample):
        return
    most = min(EM_ROWS, MOST_SCORES // len(keys))
    if len(sample) > most:
        sample = sample.take(sample_positions(len(sample), model.settings.random_state, most))
    with locating:
        soft = _guarded(model, rows, labelled, sample)
        step = _converged(model, sample, 1.0 if model.tuning else soft.calibration) if soft.weight else None
    share, seen = min(1.0, len(sample) / pool.size), []

    def count(batch: Rows, locating: AbstractContextManager[None]) -> Counts:
        seen.append(len(batch))
        blocks = (batch.take(part) for part in spans(len(batch), MOST_SCORES // len(keys)))
        with locating:
            parts = (step.count(block, share) for block in blocks) if step else ()
            return total_of(parts, model.families, model.schema)

    counts = total_of((count(*batch) for batch in pool.batches), model.families, model.schema)
    model.set_soft(replace(soft, counts=counts, rows=float(sum(seen))))


@dataclass(frozen=True)
class _EStep:
    """A row's responsibilities are the softmax of its supervised scores, its scaled EM scores and `offsets`."""

    model: Model
    calibration: float
    usual_length: float
    tables: Sequence[Table] = ()
    scale: float = 0.0
    offsets: Floats | float = 0.0

    def supervised(self, rows: Rows) -> Floats:
        return SHARPNESS * self.calibration * log_probabilities(self.model, rows, self.model.counts.keys)

    def weights(self, rows: Rows) -> Floats:
        """Each text counts alike, however long."""
        lengths = _lengths(rows)
        return np.where(lengths > 0, np.minimum(self.usual_length / np.maximum(lengths, 1), HEAVIEST_ROW), 1)

    def count(self, rows: Rows, share: float) -> Counts:
        weights = self.weights(rows)
        own = self.scale * weights[:, None] * _scores(self.model, self.tables, rows)
        return _soft_counts(self.model, rows, self.supervised(rows) + own + self.offsets, share * weights)


def _converged(model: Model, sample: Rows, calibration: float) -> _EStep:
    step = _EStep(model, calibration, max(1.0, float(np.median(_lengths(sample)))))
    supervised, weights = step.supervised(sample), step.weights(sample)
    # The labelled rows may have been chosen by class, so the shares come from the answers.
    shares = _softmax(supervised).mean(0)
    scores = supervised / SHARPNESS + _balancing(supervised / SHARPNESS, shares)
    for _ in range(ROUNDS - 1):
        tables = joint_tables(model.families, model.counts, _soft_counts(model, sample, scores, weights))
        own = weights[:, None] * _scores(model, tables, sample)
        centre = np.median(own, 0)
        scale = SPREAD / max(float(np.median((own - centre).std(1))) * 1.25, 1e-9)
        scores = supervised + scale * (own - centre)
        scores += (offsets := _balancing(scores, shares))
        step = replace(step, tables=tables, scale=scale, offsets=offsets - scale * centre)
    return step


def _guarded(model: Model, rows: Rows, labelled: Labelled, sample: Rows) -> SoftCounts:
    """The settings of the soft counts, from EM in each fold. Their weight is 0 if they do not help."""
    keys, useless = labelled.keys, SoftCounts(Counts.empty(), 0, 0.0)
    folds, held = [], np.zeros(0, np.intp)
    for fold, places in fold_models(model.settings, rows, labelled) if len(model.schema.used) else ():
        # A class's only row says nothing about models that never saw the class.
        places = places[np.isin(keys, fold.counts.keys)[labelled.classes.codes[places]]]
        if len(places) and len(fold.counts.keys) > 1:
            folds.append((fold, rows.take(places)))
            if len(held := np.append(held, places)) >= ENOUGH_HELD:
                break
    if not folds:
        return useless
    truth = labelled.classes.take(held)
    split = Split.of(truth.codes, len(keys), np.ones(len(held)) if truth.weights is None else truth.weights)
    supervised = np.concatenate([log_probabilities(fold, part, keys) for fold, part in folds])
    supervised -= split.log_prior.T
    calibration = float(np.clip(_weights([supervised], 0 * supervised, split, [1])[0], LEAST_CALIBRATION, 1))
    if all(fold.tuning for fold, _ in folds):
        calibration = 1.0
    softs = [SoftCounts(_converged(fold, sample, calibration).count(sample, 1.0), 0) for fold, _ in folds]
    first, part = folds[0]
    tables = joint_tables(first.families, first.counts, softs[0].counts)
    texts = [table for table in tables if table.family == "text"]
    typical = max(float(np.median(_scores(first, texts, sample).max(1))) / max(1, len(texts)), 1e-6)
    evidence, start = np.zeros_like(supervised), 0
    for (fold, part), soft in zip(folds, softs, strict=True):
        tables = replace(soft, typical=typical).tables(fold.families, fold.counts)
        columns = np.flatnonzero(np.isin(keys, fold.counts.keys))
        evidence[start : start + len(part), columns] = _scores(fold, tables, part)
        start += len(part)
    lead = max(float(np.median(evidence.max(1))), 1e-6)
    # Without a tuning, only the ratio of the two weights matters.
    free = not model.tuning or all(isinstance(term, DISCOUNTED) for term in model.tuning.terms)
    own = calibration * supervised
    discount = float(np.clip(_weights([own, evidence / lead], 0 * own, split, [1, 0])[0], LEAST_DISCOUNT, 1))
    discount = discount if free else 1.0
    weight = float(_weights([evidence / lead], discount * own, split, [0])[0]) / lead
    ours, theirs = weight * evidence.std(1).mean(), discount * own.std(1).mean()
    if ours <= 0.01 * theirs:
        return useless
    soft = SoftCounts(Counts.empty(), 0, weight, calibration, typical, float(ours / (ours + theirs)))
    return replace(soft, discount=discount) if model.tuning else replace(soft, weight=weight / discount)


def _weights(evidence: list[Floats], offset: Floats, split: Split, expected: list[float]) -> Floats:
    """For scores of shape (rows, classes), which are added to the `offset` and the log prior."""
    terms, centre = contrasts(np.transpose(evidence, (0, 2, 1))).astype(np.float32), np.array(expected, float)
    offset = offset.T + split.log_prior
    return solve(
        [terms], split, Penalty.ridge(1.0, centre), 0 * centre, offset=offset, fit_bias=False
    ).weights


def _scores(model: Model, tables: Sequence[Table], rows: Rows) -> Floats:
    """Finite, and with a mean of 0 in each row."""
    scorer = Scorer(model.schema, model.scorer.labels, np.zeros(len(model.counts.keys)), tables)
    scores = np.clip(np.nan_to_num(scorer.joint(rows)), -MOST_EVIDENCE, MOST_EVIDENCE)
    centred: Floats = scores - scores.mean(1, keepdims=True)
    return centred


def _soft_counts(model: Model, rows: Rows, scores: Floats, weights: Floats) -> Counts:
    guesses = np.argsort(-scores, 1, kind="stable")[:, :GUESSES]
    chances = _softmax(np.take_along_axis(scores, guesses, 1))
    chances[chances < LEAST_GUESS * chances[:, :1]] = 0
    chances *= (ROW_WEIGHT * weights / chances.sum(1))[:, None]
    owners, ranks = np.nonzero(chances)
    real = model.counts
    classes = Classes(guesses[owners, ranks].astype(np.int32), len(real.keys), chances[owners, ranks])
    families = [family for family in model.families if family.name != IGNORE]
    return count_rows(families, rows.take(owners), Labelled.of(real.labels, real.keys, classes))


def _balancing(scores: Floats, shares: Floats) -> Floats:
    """Offsets that bring the classes towards these shares of the rows, by Sinkhorn's scaling."""
    chances, factors = _softmax(scores), np.ones(len(shares))
    for _ in range(BALANCING_STEPS):
        factors = shares / (chances.T @ (1 / (chances @ factors)) / len(chances))
    return np.log(factors)


def _softmax(scores: Floats) -> Floats:
    odds = np.exp(np.maximum(scores - scores.max(1, keepdims=True), -30))
    chances: Floats = odds / odds.sum(1, keepdims=True)
    return chances


def _lengths(rows: Rows) -> Floats:
    lengths = np.zeros(len(rows))
    for column in rows.schema.columns_of("text").tolist():
        lengths += [len(document or ()) for document in documents_of(rows, column)]
    return lengths
