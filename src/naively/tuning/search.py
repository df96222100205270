"""Run the trials, let their held-out rows judge them, and tune on the whole sample as they advise."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from naively.arrays import Array, Floats
from naively.tuning.corrections import Correction, Descent
from naively.tuning.lifts import TableTerm
from naively.tuning.solver import Penalty, Solution, scores_of, solve
from naively.tuning.splitter import Split, contrasts
from naively.tuning.trial import Problem, Term, Trial

FOLDS = 4
ENOUGH_HELD = 1000
MOST_STEPS = 80
PATIENCE = 8
HASTY_PATIENCE = 2
"""For large samples, whose held-out loss has little noise."""
STEP_WORK = 4_000_000_000
TRUST = 10.0
"""How firmly a trial's own weights are held against the verdict of a few held-out rows."""
ROWS_TO_SPARE = 24_000
"""With this many rows, a trial that held some out is as good as one that did not."""
CHANCE, BEYOND_CHANCE = 1.0, 3.5
"""Standard errors of agreement with held-out rows, at which evidence starts to count and counts in full."""
LEAST_CREDIT = 0.1


@dataclass
class Outcome:
    """The final weight of each of a trial's terms, and the corrections, with every verdict folded in."""

    trial: Trial
    weights: dict[int, float]
    tables: dict[int, Floats]
    slopes: Floats
    bias: Floats

    def weight_of(self, term: Term) -> float:
        return self.weights[id(term)]

    def correction_of(self, term: TableTerm) -> Floats | None:
        return self.tables.get(id(term))


def search(problem: Problem, everything: Split) -> Outcome:
    needed = -(-ENOUGH_HELD * FOLDS // len(everything.classes))
    trials = [Trial(problem, split) for split in everything.folds(FOLDS)[:needed]]
    balance = _judge(trials, [trial.parts for trial in trials])
    descents = [_descent(trial, balance) for trial in trials]
    steps, corrections = _best_step(descents, MOST_STEPS * problem.by_class)
    parts = [
        np.array([contrasts(descent.base - descent.split.log_prior), contrasts(correction.scores)])
        for descent, correction in zip(descents, corrections, strict=True)
    ]
    temperature, credit = _judge(trials, parts), _credit(descents)
    temperature = replace(temperature, weights=credit * temperature.weights, bias=credit * temperature.bias)
    if len(everything.classes) >= ROWS_TO_SPARE:
        return _outcome(trials[0], balance, descents[0].parts(corrections[0]), temperature)
    favoured = {place for trial in trials for pair in trial.strongest_pairs() for place in pair}
    del trials, descents, corrections, parts
    trial = Trial(problem, everything, favoured)
    descent = _descent(trial, balance)
    for correction in islice(descent, steps + 1):  # noqa: B007
        pass
    return _outcome(trial, balance, descent.parts(correction), temperature)


def _descent(trial: Trial, balance: Solution) -> Descent:
    scores = scores_of(trial.parts, trial.split.log_prior, balance.weights, balance.bias)
    return Descent(trial.correctable, trial.problem.sloped, trial.split, scores)


def _best_step(descents: Sequence[Descent], most: int) -> tuple[int, list[Correction]]:
    """Descend in all trials at once until the held-out rows stop gaining."""

    def held_out_loss(corrections: Sequence[Correction]) -> float:
        return sum(correction.held_out_loss for correction in corrections)

    paths = [iter(descent) for descent in descents]
    kept = latest = [next(path) for path in paths]
    best, patience = 0, PATIENCE if len(descents[0].split.classes) < ROWS_TO_SPARE else HASTY_PATIENCE
    for step in range(1, 1 + min(most, STEP_WORK // max(descent.work for descent in descents))):
        latest = [next(path, last) for path, last in zip(paths, latest, strict=True)]
        if held_out_loss(latest) < 0.999 * held_out_loss(kept) - 0.1:
            best, kept = step, latest
        elif step >= best + patience + best // 4:
            break
    return best, kept


def _judge(trials: Sequence[Trial], parts: Sequence[Array]) -> Solution:
    """Weigh the trials' parts on rows that had no say in them. The first two are expected to count once."""
    held = [np.flatnonzero(trial.split.held) for trial in trials]
    classes = np.concatenate([trial.split.classes[rows] for trial, rows in zip(trials, held, strict=True)])
    whole = np.concatenate([trial.split.held[rows] for trial, rows in zip(trials, held, strict=True)])
    evidence = np.concatenate([part.take(rows, 2) for part, rows in zip(parts, held, strict=True)], 2)
    judges = Split(classes, trials[0].split.count, whole, np.zeros_like(whole))
    expected = (np.arange(len(evidence)) < 2).astype(np.float64)
    return solve(evidence, judges, Penalty.ridge(TRUST, expected), expected)


def _credit(descents: Sequence[Descent]) -> float:
    """How much of the evidence to keep: little, unless it fits held-out rows better than shuffled ones.

    The corrections are left out, since the same rows chose where they stop.
    """
    agreement = variance = 0.0
    for descent in descents:
        split, held = descent.split, np.flatnonzero(descent.split.held)
        if not len(held):
            continue
        weights, prior = split.held[held].astype(np.float64), np.exp(split.log_prior[:, 0])
        judges = Split(split.classes[held], split.count, weights, np.zeros_like(weights))
        votes = judges.posterior(descent.base.take(held, 1))[0] / np.sqrt(prior)[:, None]
        votes = votes - (votes @ weights / weights.sum())[:, None]
        votes -= prior @ votes
        agreement += votes.ravel()[judges.own] @ weights
        variance += prior @ votes**2 @ weights
    errors = agreement / np.sqrt(variance + 1e-9)
    return float(np.clip((errors - CHANCE) / (BEYOND_CHANCE - CHANCE), LEAST_CREDIT, 1))


def _outcome(
    trial: Trial, balance: Solution, correction: tuple[list[Floats], Floats, Floats], temperature: Solution
) -> Outcome:
    overall, corrected = temperature.weights.tolist()
    columns, pairs, *more_slope = (overall * balance.weights).tolist()
    terms: list[Term] = [*trial.singles, *trial.problem.given, *trial.discriminants]
    weights = {id(term): columns * trial.weight_of(term) for term in terms}
    weights |= {id(term): pairs * trial.weight_of(term) for term in trial.pairs.values()}
    for term, more in zip(trial.discriminants, more_slope, strict=True):
        weights[id(term)] += more
    tables, slopes, bias = correction
    changed = {
        id(term): corrected * table
        for term, table in zip(trial.correctable, tables, strict=True)
        if corrected and table.any()
    }
    bias = columns * trial.fit.bias + overall * balance.bias + corrected * bias + temperature.bias
    return Outcome(trial, weights, changed, corrected * slopes, bias)
