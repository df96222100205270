"""Find wrong labels from out-of-fold probabilities.

Each label is taken to be right, or with some small chance another class drawn at random. That chance is
fitted to the labels, and Bayes' rule then says how probably each one is wrong.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

from naively.arrays import Floats, Ints
from naively.data.labels import Labelled
from naively.data.rows import Rows
from naively.errors import DataError
from naively.evaluation.cross_validation import deal, trained_without
from naively.explain.answer_table import SCORES_AT_ONCE, beside
from naively.explain.reasons import top_reasons
from naively.io.batch import Batch
from naively.io.dataset import FileDataset
from naively.kernels.threads import spans
from naively.model.dataset import Examples
from naively.model.folds import fold_models, log_probabilities, without_priors
from naively.model.model import Model
from naively.settings import Settings
from naively.tuning.term import FOLDS

SHARPNESSES = np.geomspace(1 / 16, 4, 37)
"""Powers of the probabilities to try. Wrong labels blunt a tuned model's, and plain ones are too sharp."""
RATES = np.geomspace(1e-3, 0.3, 60)
USUAL_RATE, RATE_SPREAD = 0.035, 0.5
"""A log-normal prior on the share of wrong labels, which weak evidence cannot tell from hard rows."""
PLAUSIBLE = 2.0
"""The rate is the highest within this log likelihood of the best: the top of a 95% interval."""
LEAST_CHANCE = 0.1
LOG_ODDS = np.linspace(-30, 30, 1201)


class Fold(NamedTuple):
    """Rows, with a model that never saw them."""

    model: Model
    rows: Rows
    labelled: Labelled
    naming: Callable[[Ints], pl.DataFrame]
    """The columns by which a person finds the rows at some positions."""


class LabelNoise:
    """Holds only a histogram of the log odds of the given labels, for each of `SHARPNESSES`."""

    def __init__(self, classes: int) -> None:
        self._classes, self._counts = classes, np.zeros((len(SHARPNESSES), len(LOG_ODDS)))

    def add(self, logs: Floats, given: Ints) -> None:
        for counts, sharpness in zip(self._counts, SHARPNESSES, strict=True):
            bins = np.searchsorted((LOG_ODDS[1:] + LOG_ODDS[:-1]) / 2, _log_odds(sharpness * logs, given))
            counts += np.bincount(bins, minlength=len(counts))

    def fit(self) -> tuple[Callable[[Floats, Ints], Floats], float]:
        """The chance that each label is wrong, and the least chance worth flagging: that of best expected F1."""
        right, wrong = self._joint(LOG_ODDS, RATES[:, None])
        fits = self._counts @ np.log(right + wrong).T - (np.log(RATES / USUAL_RATE) / RATE_SPREAD) ** 2 / 2
        # The models learned some of the noise as doubt, so the best fit understates it.
        rate = np.flatnonzero(fits.max(0) >= fits.max() - PLAUSIBLE)[-1]
        sharp = fits[:, rate].argmax()

        def chances(log_odds: Floats) -> Floats:
            right, wrong = self._joint(log_odds, RATES[rate])
            return wrong / (right + wrong)

        found = np.cumsum(self._counts[sharp] * chances(LOG_ODDS))
        # A chance above half the best F1 raises it (Lipton et al., 2014).
        least = max(LEAST_CHANCE, float((found / (np.cumsum(self._counts[sharp]) + found[-1])).max()))
        return lambda logs, given: chances(_log_odds(SHARPNESSES[sharp] * logs, given)), least

    def _joint(self, log_odds: Floats, rate: Floats) -> tuple[Floats, Floats]:
        """The probabilities of getting this label rightly, and by mistake."""
        odds = np.exp(log_odds)
        return (1 - rate) * odds / (1 + odds), rate / (self._classes - 1) / (1 + odds)


def _log_odds(scores: Floats, given: Ints) -> Floats:
    odds = np.exp(scores - scores[np.arange(len(given)), given, None])
    odds[np.arange(len(given)), given] = 0
    log_odds: Floats = -np.log(odds.sum(1))
    return log_odds


def audit_rows(examples: Examples, settings: Settings, reasons: int = 0) -> pl.DataFrame:
    """The rows in memory whose labels are likely wrong, likeliest first. `row` counts from 0."""
    rows, labelled = examples.read(examples.new_model(examples, settings))
    folds = [
        Fold(model, rows.take(held), labelled.take(held), partial(_positions, held))
        for model, held in (fold_models(settings, rows, labelled) if len(labelled.keys) > 1 else ())
    ]
    if not folds:
        raise DataError(
            "Labels are checked against other rows, so two classes and two groups of rows are needed. Add some."
        )
    return _audit(lambda doing: folds, labelled.keys, reasons)


def audit_files(files: FileDataset, settings: Settings, reasons: int = 0) -> pl.DataFrame:
    """The same for files of any size, of which only the flagged rows are held."""
    dealt, start = deal(files, without_priors(settings), FOLDS)
    models = trained_without(dealt, start, range(FOLDS))

    def folds(doing: str) -> Iterator[Fold]:
        for examples, places in dealt.batches(doing):
            for fold, model in models.items():
                if len(part := examples.filter(places == fold)):
                    yield Fold(model, *part.read(model), partial(_cells, part.batch, part.classes()[1]))

    return _audit(folds, list(dealt.codes), reasons)


def _audit(folds: Callable[[str], Iterable[Fold]], keys: list[str], reasons: int) -> pl.DataFrame:
    places, names = {key: place for place, key in enumerate(keys)}, pl.Series(keys)

    def scored(doing: str) -> Iterator[tuple[Fold, int, Floats, Ints]]:
        for fold in folds(doing):
            given = np.array([places[key] for key in fold.labelled.keys], np.intp)[
                fold.labelled.classes.codes
            ]
            for part in spans(len(given), SCORES_AT_ONCE // len(keys)):
                yield fold, part.start, log_probabilities(fold.model, fold.rows.take(part), keys), given[part]

    noise, frames = LabelNoise(len(keys)), []
    for _, _, logs, given in scored("Scoring"):
        noise.add(logs, given)
    chances_of, least = noise.fit()
    for fold, start, logs, given in scored("Flagging"):
        chances, likelier = chances_of(logs, given), logs.argmax(1)
        flagged = np.flatnonzero((chances >= least) & (likelier != given))
        why: list[list[str | None]] = [[]] * reasons
        if reasons and len(flagged):
            why = top_reasons(fold.model, fold.rows.take(start + flagged), np.full(len(flagged), -1), reasons)
        own = {
            "label": names.gather(given[flagged]),
            "likelier": names.gather(likelier[flagged]),
            "chance_wrong": chances[flagged],
            **{f"reason_{rank}": pl.Series(column, dtype=pl.String) for rank, column in enumerate(why, 1)},
        }
        frames.append(beside(fold.naming(start + flagged), pl.DataFrame(own)))
    return pl.concat(frames, how="vertical_relaxed").sort(
        "chance_wrong", descending=True, maintain_order=True
    )


def _positions(held: Ints, chosen: Ints) -> pl.DataFrame:
    return pl.DataFrame({"row": held[chosen]})


def _cells(batch: Batch, kept: Ints | None, chosen: Ints) -> pl.DataFrame:
    batch = batch.take(chosen if kept is None else kept[chosen]).compact()
    where = pl.DataFrame([pl.Series("where", [batch.where(row) for row in range(len(batch))], pl.String)])
    if not isinstance(batch.features, pl.DataFrame):
        return where
    cells = [column.cast(pl.String) if column.dtype == pl.Enum else column for column in batch.features]
    return pl.DataFrame([*where, *beside(cells, where).get_columns()[:-1]])
