"""Fit on several folds, let their validation rows say what pays, and fit the whole sample as they advise."""

import math
import operator
from collections import Counter
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice

import numpy as np

from naively.arrays import Array, Floats
from naively.kernels.threads import each, limited
from naively.tuning.corrections import Descent, Step
from naively.tuning.fold_fit import PARTS, FoldFit, by_candidate
from naively.tuning.interactions import bins_of
from naively.tuning.sample import Sample
from naively.tuning.solver import Evidence, Penalty, Solution, solve
from naively.tuning.splitter import Split, contrasts
from naively.tuning.term import Candidate

FEWEST_FOLDS, MOST_FOLDS, ROWS_A_FOLD = 4, 10, 2000
ENOUGH_HELD, LIGHT_SCORES = 1000, 100_000
"""Only so many folds are fitted as hold out this many rows, unless several are needed and all are cheap."""
ROWS_FOR_THIRDS, RARER_FOR_THIRDS = 500, 200
"""With so many rows, and so many outside the largest class, three folds advise as well as four."""
FEW_COLUMNS, ROWS_FOR_TRIPLES = 10, 1000
"""With more columns than this, triples are sought only in so many rows, and only if pairs clearly paid."""
ROWS_TO_SPARE, MORE_STEPS = FEWEST_FOLDS * ENOUGH_HELD, 0.35
"""Where one fold is enough its terms are kept, and its descent goes on over all rows for this share of its steps."""
AUTO_INTERACTIONS, MOST_INTERACTIONS = 64, 512
PAIR_CELLS, TRIPLE_CELLS, CELLS_A_ROW = 8_000_000, 1_500_000, 100
LEAST_GAINS, LEAST_SHARE = {2: 0.0, 3: 2.0}, 0.001
"""Pairs, and then triples, stay only if they lower the validation loss by this much, and by this share of it."""
TRIAL_FOLDS = 2
"""Interactions that gain nothing on the first folds are not tried on the others."""
SCORES_WORTH_THREADS = 100_000
FEWEST_STEPS, CORRECTION_SHARE = 3, 0.5
"""Few rows cannot tell whether corrections pay. A short descent, of which half is kept, usually does."""
MOST_STEPS = 80
PATIENCE, LONG_PATIENCE, STEADY_SCORES = 3, 8, 50_000
"""A lone fold of fewer rows times classes has a noisy validation loss, and is given longer."""
STEP_WORK = 4_000_000_000
TRUST = 10.0
"""How firmly a fold's own weights are held against the verdict of a few validation rows."""
CHANCE, BEYOND_CHANCE = 1.0, 3.5
"""Standard errors of agreement with validation rows, at which evidence starts to count and counts in full."""
LEAST_CREDIT = 0.1


@dataclass
class Outcome:
    """Each candidate with its final weights and corrections, and a bias for each class."""

    weighed: list[tuple[Candidate, Floats, Floats | None]]
    bias: Floats

    @property
    def is_simple(self) -> bool:
        """Whether it needs no interaction and no correction, and so would gain little from more rows."""
        return all(found.role != "interaction" and change is None for found, _, change in self.weighed)


def search(sample: Sample) -> Outcome:
    whole, splits = sample.split, _folds(sample)
    keeps_fold = len(whole.classes) >= ROWS_TO_SPARE
    fits = _fit_columns(sample, splits if keeps_fold else [*splits, whole])
    final = None if keeps_fold else fits.pop()
    fits, balance, orders = _with_interactions(sample, fits)
    descents = [_descent(fit, balance) for fit in fits]
    # Corrections belong to classes, which is unfair if the sample lacks some.
    count, steps = _best_step(descents, MOST_STEPS * (whole.count == sample.all_classes))
    temperature = _temperature(fits, descents, steps)
    if final is None:
        final, start, count = fits[0].refit(whole), descents[0].dual(steps[0]), math.ceil(MORE_STEPS * count)
    else:
        final, start = _with_chosen(sample, final, fits, orders), None
    del fits, descents, steps
    descent = _descent(final, balance, start)
    for step in islice(descent, count + 1):  # noqa: B007
        pass
    return _outcome(final, balance, descent.corrections(step), temperature)


def _fit_columns(sample: Sample, splits: Sequence[Split]) -> list[FoldFit]:
    """The first is fitted alone. It fills `Sample.once`, which has no lock, and gives the others their start."""
    fit_to = partial(FoldFit.of, sample, _most_interactions(sample))
    first = fit_to(splits[0])
    with _threads_for(first):
        return [first, *each(partial(fit_to, guess=first.solution), splits[1:])]


def _with_chosen(sample: Sample, final: FoldFit, fits: Sequence[FoldFit], orders: list[int]) -> FoldFit:
    """What the folds chose predicts as well as what one more search would find, or better."""
    chosen = sum((Counter(fit.interactions) for fit in fits), Counter())
    for order in orders:
        best = [columns for columns, _ in chosen.most_common() if len(columns) == order]
        with _threads_for(final):
            final = final.with_chosen(best[: _room(sample, final, order)])
    return final


def _folds(sample: Sample) -> list[Split]:
    whole, rows = sample.split, len(sample.order)
    count = int(np.clip(rows // ROWS_A_FOLD, FEWEST_FOLDS, MOST_FOLDS))
    wanted = -(-ENOUGH_HELD * count // rows)
    if wanted > 1 and rows * len(sample.rows.schema.used) * whole.count <= LIGHT_SCORES:
        wanted = count
    ample = rows >= ROWS_FOR_THIRDS and rows - np.bincount(whole.classes).max() >= RARER_FOR_THIRDS
    folds = whole.folds(3) if wanted > 2 and ample else whole.folds(count)[:wanted]
    return [split for split in folds if split.weights.any()]


def _threads_for(fit: FoldFit) -> AbstractContextManager[None]:
    return limited(None if sum(x.size for x in fit.evidence) > SCORES_WORTH_THREADS else 1)


def _most_interactions(sample: Sample) -> int:
    asked = sample.settings.interactions
    if asked == "auto":
        return AUTO_INTERACTIONS
    return 0 if isinstance(asked, list) else min(asked, MOST_INTERACTIONS)


def _grown(
    sample: Sample, fits: list[FoldFit], order: int, balance: Solution
) -> tuple[list[FoldFit], Solution]:
    """The fits with interactions of `order` columns, and their validation. The first folds try them first."""
    grown, validated = [*fits], balance
    for some in slice(TRIAL_FOLDS), slice(TRIAL_FOLDS, None):
        with _threads_for(fits[0]):
            grown[some] = each(
                lambda fit: fit.with_interactions(order, _room(sample, fit, order)), fits[some]
            )
        if any(map(operator.is_not, grown[some], fits[some])):
            validated = _validate(grown, [fit.held_parts for fit in grown], [1.0] * len(PARTS))
        if validated.cost >= balance.cost:
            break
    return grown, validated


def _room(sample: Sample, fit: FoldFit, order: int) -> int:
    """How many more tables of `order` columns the settings and memory allow."""
    left = _most_interactions(sample) - len(fit.interactions) * (sample.settings.interactions != "auto")
    cells = (
        PAIR_CELLS
        if order == 2
        else min(TRIPLE_CELLS, CELLS_A_ROW * max(len(sample.order), ROWS_FOR_TRIPLES))
    )
    size = sample.all_classes * (bins_of(order, sample.split) + 2) ** order
    return max(0, min(left, int(cells // size)))


def _with_interactions(sample: Sample, fits: list[FoldFit]) -> tuple[list[FoldFit], Solution, list[int]]:
    """Add pairs, then triples, where validation rows gain. Also the weights of the parts, and the orders kept."""
    balance, orders = _validate(fits, [fit.held_parts for fit in fits], [1.0] * len(PARTS)), []
    for order in 2, 3:
        larger, better = _grown(sample, fits, order, balance)
        paid_clearly = False
        if (gain := balance.cost - better.cost) > max(LEAST_GAINS[order], LEAST_SHARE * better.cost):
            fits, balance, paid_clearly = larger, better, gain > LEAST_GAINS[3]
            orders.append(order)
        if len(sample.rows.schema.used) > FEW_COLUMNS and not (
            paid_clearly and len(sample.order) >= ROWS_FOR_TRIPLES
        ):
            break
    return fits, balance, orders


def _validate(fits: Sequence[FoldFit], parts: Sequence[Array], prior: list[float]) -> Solution:
    """Weigh the folds' parts on their validation rows. `prior` is the expected weight of the first ones."""
    splits = [fit.split.validation[1] for fit in fits]
    classes = np.concatenate([split.classes for split in splits])
    validation = Split.of(classes, fits[0].split.count, np.concatenate([split.whole for split in splits]))
    evidence = np.concatenate(parts, 2)
    expected = np.array(prior + [0.0] * (len(evidence) - len(prior)))
    solution = solve(
        [evidence], validation, Penalty.ridge(TRUST, expected), expected, offset=fits[0].split.log_prior
    )
    return replace(solution, cost=solution.cost + TRUST * float(expected @ expected) / 2)


def _descent(fit: FoldFit, balance: Solution, start: Array | None = None) -> Descent:
    scores = Evidence([fit.parts]).scores(fit.split.log_prior, balance.weights, balance.bias)
    return Descent([x for found in fit.candidates if (x := found.features())], fit.split, scores, start)


def _best_step(descents: Sequence[Descent], most: int) -> tuple[int, list[Step]]:
    """Early stopping: descend in all folds at once until the validation rows stop gaining."""

    def loss(steps: Sequence[Step]) -> float:
        whole = sum(step.validation_loss for step in steps)
        # Corrections are scaled afterwards. Enough rows can tell if half of a long descent beats a short one.
        return min(whole, descents[0].halved_loss(steps[0])) if len(steps) == 1 else whole

    paths = [iter(descent) for descent in descents]
    kept = latest = [next(path) for path in paths]
    best, losses = 0, [loss(kept)]
    split = descents[0].split
    patience = (
        PATIENCE if len(descents) > 1 or split.count * len(split.classes) >= STEADY_SCORES else LONG_PATIENCE
    )
    for count in range(1, 1 + min(most, STEP_WORK // max(descent.work for descent in descents))):
        latest = [next(path, last) for path, last in zip(paths, latest, strict=True)]
        losses.append(loss(latest))
        if losses[-1] < 0.999 * losses[best] - 0.1 or (count <= FEWEST_STEPS and len(descents) > 1):
            best, kept = count, latest
        # The loss of several folds is steady enough that two rises running are the end.
        rising = len(descents) > 1 and count >= FEWEST_STEPS and losses[-3] < losses[-2] < losses[-1]
        if rising or count >= best + patience:
            break
    return best, kept


def _temperature(fits: Sequence[FoldFit], descents: Sequence[Descent], steps: Sequence[Step]) -> Solution:
    """A factor for the weighted evidence and one for the corrections, and a bias."""
    parts = [
        contrasts(np.array([descent.held_base - descent.split.log_prior, descent.held_corrections(step)]))
        for descent, step in zip(descents, steps, strict=True)
    ]
    found, credit = _validate(fits, parts, [1.0, CORRECTION_SHARE]), _credit(descents)
    return replace(found, weights=credit * found.weights, bias=credit * found.bias)


def _credit(descents: Sequence[Descent]) -> float:
    """How much of the evidence to keep: little, unless it fits validation rows better than shuffled ones.

    The corrections are left out, since the same rows chose where they stop.
    """
    agreement = variance = 0.0
    for descent in descents:
        held, validation = descent.split.validation
        if not len(held):
            continue
        weights, prior = validation.whole.astype(np.float64), np.exp(descent.split.log_prior[:, 0])
        votes = validation.posterior(descent.held_base)[0] / np.sqrt(prior)[:, None]
        votes = votes - (votes @ weights / weights.sum())[:, None]
        votes -= prior @ votes
        agreement += votes.ravel()[validation.own] @ weights
        variance += prior @ votes**2 @ weights
    errors = agreement / np.sqrt(variance + 1e-9)
    return float(np.clip((errors - CHANCE) / (BEYOND_CHANCE - CHANCE), LEAST_CREDIT, 1))


def _outcome(
    fit: FoldFit, balance: Solution, corrections: tuple[list[Floats], Floats], temperature: Solution
) -> Outcome:
    overall, corrected = temperature.weights.tolist()
    weights = by_candidate(overall * balance.weights @ fit.mixing, fit.candidates)
    found, weighed = iter(corrections[0]), []
    for candidate, own in zip(fit.candidates, weights, strict=True):
        change = corrected * next(found) if candidate.features() else np.zeros(0)
        if candidate.role != "interaction" or own.any() or change.any():
            weighed.append((candidate, own, change if change.any() else None))
    bias = overall * (balance.weights[0] * fit.solution.bias + balance.bias) + corrected * corrections[1]
    return Outcome(weighed, bias + temperature.bias)
