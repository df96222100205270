"""Novelty: the share of held-out training rows that are more ordinary than a row.

A row is strange if the model doubts its class, or if its values are unlikely in that class. Each such
sign is turned into its tail probability among held-out rows, and these are combined by Fisher's method.
"""

import warnings
from collections.abc import Iterator
from dataclasses import replace
from numbers import Real
from weakref import WeakKeyDictionary

import numpy as np

from naively.arrays import Floats, Ints
from naively.data.rows import Rows
from naively.errors import DataError, ModelError, NaivelyWarning, SettingError, quoted, warn
from naively.kernels.threads import serial_blas, spans
from naively.model.answers import UNSURE, Answers, Predictor
from naively.model.batch_counts import count_rows
from naively.model.calibration import (
    FEWEST_ROWS,
    LEVELS,
    SCORED_ROWS,
    SIGNS,
    Correlations,
    NoveltyCalibration,
    Reserve,
)
from naively.model.column_moments import ColumnMoments
from naively.model.likelihood import Numbers, counted_parts, fit_correlations, number_columns
from naively.model.model import STALE_FACTOR, Model
from naively.tuning.splitter import deal_folds

FOLDS = 5
NOVEL, NAMED = 0.95, 3
"""Without a threshold, so many strange values are named in the answers past this novelty."""
LEAST_SLOPE = 0.02
CELLS_AT_ONCE = 1 << 20
_SURPRISES = -np.log(1 - LEVELS)


class Signs:
    """The raw figures of a model as it is now. They never change, so any thread may use them."""

    def __init__(self, model: Model, correlations: Correlations) -> None:
        counts, schema = model.counts, model.schema
        self._scorer, self._parts = model.scorer, [*counted_parts(model.families, counts)]
        self._names = [*map(quoted, counts.keys)]
        if len(correlations.columns):
            moments = ColumnMoments(model.families, counts, len(schema))
            self._parts.append(Numbers(schema, moments, counts.keys, correlations))
        self._size = max(1, CELLS_AT_ONCE // max(len(counts.keys), len(correlations.columns), 256))

    def _blocks(self, rows: Rows) -> Iterator[tuple[slice, Rows, Floats, Ints]]:
        for part in spans(len(rows), self._size) if len(rows) else []:
            block = rows if len(rows) <= self._size else rows.take(part)
            # Unseen values are tallied by whoever answers the rows.
            logs = self._scorer.log_probabilities(replace(block, unseen={}))
            yield part, block, logs, logs.argmax(1)

    @np.errstate(divide="ignore", invalid="ignore")
    def of(self, rows: Rows) -> Floats:
        """Of shape (signs, rows), and NaN where a row has no such value."""
        sums, sizes = np.zeros((2, len(SIGNS), len(rows)))
        for part, block, logs, best in self._blocks(rows):
            logs[np.arange(len(best)), best] = -np.inf
            sums[0, part], sizes[0, part] = np.maximum(np.logaddexp.reduce(logs, 1), -1e6), 1
            for each in self._parts:
                total, size = each.sums(block, best)
                sums[SIGNS.index(each.sign), part] += total
                sizes[SIGNS.index(each.sign), part] += size
        return sums / sizes

    def strange_values(self, rows: Rows, most: int) -> list[list[str]]:
        """For each row, in words, the values that are least like its most probable class."""
        found: list[dict[str, None]] = [{} for _ in range(len(rows))]
        for part, block, _, best in self._blocks(rows):
            oddities = [oddity for each in self._parts for oddity in each.oddities(block, best, self._names)]
            for row, _, words in sorted(oddities, key=lambda oddity: -oddity.surprise):
                found[part.start + row][words] = None
        return [[*words][:most] for words in found]


class Novelty(Signs):
    def __init__(self, model: Model, calibration: NoveltyCalibration) -> None:
        super().__init__(model, calibration.correlations)
        self._quantiles, self._say = calibration.quantiles, _say_of_doubt(model)

    def __call__(self, rows: Rows) -> Floats:
        return 1 - np.exp(
            -_surprise(_combined(self.of(rows), self._quantiles, self._say), self._quantiles[-1])
        )

    def screened(self, rows: Rows, answers: Answers, most: float | None, named: int = NAMED) -> Answers:
        """The answers with each row's novelty. Past `most`, a row is unsure and its strange values are named."""
        check_novelty(most)
        novelty, strange = self(rows), [list[str]() for _ in range(len(rows))]
        past = np.flatnonzero(novelty > (NOVEL if most is None else most))[: None if named else 0]
        for row, words in zip(past.tolist(), self.strange_values(rows.take(past), named), strict=True):
            strange[row] = words
        decided = answers.decided if most is None else np.where(novelty > most, UNSURE, answers.decided)
        return replace(answers, decided=decided, novelty=novelty, strange=strange)


def check_novelty(most: object) -> None:
    if most is not None and not (isinstance(most, Real) and 0 <= float(most) <= 1):
        raise SettingError(f"The greatest novelty is {quoted(most)}. Pass a share from 0 to 1, such as 0.95.")


_NOVELTIES: WeakKeyDictionary[Predictor, Novelty] = WeakKeyDictionary()


def novelty_of(model: Model) -> Novelty:
    """For the model as it is now."""
    with model.lock:
        if (found := _NOVELTIES.get(model.predictor)) is None:
            if (calibration := calibrated(model)) is None:
                raise ModelError(
                    "This model cannot tell novel rows: it is from an earlier release, or it was never given "
                    f"{FEWEST_ROWS} rows at once to calibrate on.\nTrain it again."
                )
            if (now := model.counts.weight.sum()) > STALE_FACTOR * calibration.learned:
                warn(
                    f"Novelty was calibrated when the model held {calibration.learned:,.0f} rows, and it now holds "
                    f"{now:,.0f}. Its figures are only rough; train again to renew them."
                )
            found = _NOVELTIES[model.predictor] = Novelty(model, calibration)
        return found


@serial_blas()
def calibrated(model: Model) -> NoveltyCalibration | None:
    """The model's calibration, which is made now if that is still to do."""
    with model.lock:
        if isinstance(reserve := model.calibration, Reserve):
            try:
                with warnings.catch_warnings(action="ignore", category=NaivelyWarning):
                    made = _calibrate(model, reserve)
            except DataError:
                # Rounding may forbid taking rows out of the counts. That must not stop a model being saved.
                made = None
            model.calibration = made
            return made
        return reserve


def _calibrate(model: Model, reserve: Reserve) -> NoveltyCalibration | None:
    """Each fold of the reserve is scored by the model less that fold's counts."""
    rows, labelled, counts = reserve.rows, reserve.labelled, model.counts
    moments = ColumnMoments(model.families, counts, len(model.schema))
    columns, places = number_columns(model.schema, moments), {key: n for n, key in enumerate(counts.keys)}
    classes = np.array([places[key] for key in labelled.keys])[labelled.classes.codes]
    none = Correlations(columns, [], np.zeros((0, len(columns), 0), np.float32), np.zeros(0))
    z = np.zeros((len(rows), 0))
    if len(columns):
        z = Numbers(model.schema, moments, counts.keys, none).standardised(rows, classes)
    weights = np.ones(len(rows)) if labelled.classes.weights is None else labelled.classes.weights
    # A fold is at most a fifth of the model; of a large one, a single fold will do.
    share = weights.sum() / counts.weight.sum()
    count = max(
        int(np.ceil(FOLDS * share - 0.01)), min(FOLDS, len(rows) // SCORED_ROWS), 4 * bool(len(columns)), 1
    )
    folds = deal_folds(labelled.classes.codes, count, model.settings.random_state, labelled.groups)
    signs, scored = [], []
    for fold in np.unique(folds).tolist():
        held, rest = np.flatnonzero(folds == fold), model.empty_like()
        part = rows.take(held)
        rest.counts = counts.minus(
            count_rows(model.accumulators(), part, labelled.take(held))
        ).without_empty_classes()
        rest.soft = model.soft
        if not rest.counts.keys:
            return None
        rest.tuning = model.tuning and replace(
            model.tuning, terms=[t.uncorrected() for t in model.tuning.terms]
        )
        others = fit_correlations(z[folds != fold], classes[folds != fold], counts.keys, columns)
        signs.append(Signs(rest, others).of(part))
        scored.append(weights[held])
        if sum(map(len, scored)) >= 0.9 * SCORED_ROWS:
            break
    found, weights = np.hstack(signs), np.concatenate(scored)
    quantiles = np.array([_quantiles(sign, weights) for sign in found])
    # A sign that hardly varies would otherwise turn on the slight change that holding rows out makes.
    quantiles = np.maximum.accumulate(quantiles - LEAST_SLOPE * _SURPRISES, 1) + LEAST_SLOPE * _SURPRISES
    quantiles = np.vstack([quantiles, _quantiles(_combined(found, quantiles, _say_of_doubt(model)), weights)])
    return NoveltyCalibration(
        fit_correlations(z, classes, counts.keys, columns), quantiles, float(counts.weight.sum())
    )


def _quantiles(values: Floats, weights: Floats) -> Floats:
    """The k-th of n values is at level k / (n + 1), which is how often a new value falls below it."""
    order = np.argsort(values)[: np.count_nonzero(~np.isnan(values))]
    if not len(order):
        return np.zeros(len(LEVELS))
    levels = np.cumsum(weights[order]) / (weights[order].sum() + weights[order].mean())
    return np.asarray(np.maximum.accumulate(np.interp(LEVELS, levels, values[order])))


def _surprise(values: Floats, quantiles: Floats) -> Floats:
    """Minus the log of the share that is at least as great. Beyond all that was seen, the tail is exponential."""
    distinct, firsts = np.unique(quantiles.round(9), return_index=True)
    scale = max(quantiles[-1] - quantiles[len(LEVELS) // 10], 1e-3) / _SURPRISES[-1]
    values = values.round(9)
    beyond = np.maximum(values - distinct[-1], 0) / scale
    return np.asarray(np.interp(values, distinct, _SURPRISES[firsts]) + beyond)


def _combined(signs: Floats, quantiles: Floats, say_of_doubt: float) -> Floats:
    """A sign that a row lacks counts as an average one."""
    doubt, *others = (np.nan_to_num(_surprise(*pair), nan=1) for pair in zip(signs, quantiles, strict=False))
    return np.asarray(say_of_doubt * doubt + sum(others))


def _say_of_doubt(model: Model) -> float:
    """Plain mode is too sure for its doubt to tell much. Tuned text's doubt draws on more than single words."""
    if model.tuning is None:
        return 0.5
    return 2.0 if len(model.schema.used) == len(model.schema.columns_of("text")) else 1.0
