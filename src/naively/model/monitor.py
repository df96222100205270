"""Notice when the rows to be scored are unlike the training rows: unseen values, other units, blank columns."""

from collections import Counter
from collections.abc import Callable
from weakref import WeakKeyDictionary

import numpy as np

from naively.arrays import Flags, Ints
from naively.data.keys import is_empty, listed, nearest
from naively.data.rows import Rows
from naively.errors import quoted, warn
from naively.kernels.sparse import Sparse
from naively.model.column_moments import ColumnMoments, pooled
from naively.model.model import Model
from naively.model.scorer import Scorer
from naively.render.numbers import counted, figure
from naively.tables.axes import CategoryAxis

FEWEST_ROWS = 5
"""Fewer rows say nothing about a column."""
MOST_COLUMNS = 20
MOST_VALUES_TO_SEARCH = 20_000
SAMPLED_ROWS = 128
"""The numbers of so many rows of each batch are looked at."""
FAR = 5
"""In standard deviations. By Chebyshev's inequality, at most 4% of any class lie further from its mean."""
SHRUNK = 5
"""Numbers are in a larger unit only if even the greatest is this many times below every class's mean."""
CHANCE = 1e-5
"""What rows like the training rows would show more often than this draws no warning."""


class InputMonitor:
    """Takes in each batch after it was scored, and at the end reports on them all.

    What spoils the answers is a warning. Smaller matters go to `note`, if there is one.
    """

    def __init__(self, model: Model, note: Callable[[str], object] | None = None) -> None:
        self._model, self._note, self._rows = model, note, 0
        self._unseen: Counter[int] = Counter()
        self._examples: dict[int, str] = {}
        self._profile = profile = _profile_of(model)
        self._blank = profile.used
        """The columns that have had no value so far."""
        self._present, self._far = np.zeros((2, len(profile.numbers)))
        self._least, self._most = np.full((2, len(profile.numbers)), np.nan)

    def add(self, rows: Rows) -> None:
        self._rows += len(rows)
        self._add_unseen(rows)
        if isinstance(rows.data.matrix, Sparse):
            self._blank = self._blank[:0]
        elif len(rows):
            self._blank = self._blank[_are_blank(rows, self._blank)]
            self._add_numbers(rows)

    def report(self) -> None:
        self._report_unseen()
        if self._rows >= FEWEST_ROWS:
            self._report_blanks()
            self._report_units()

    def _add_unseen(self, rows: Rows) -> None:
        counts: Counter[int] = Counter()
        for (column, _), count in rows.unseen.items():
            counts[column] += count
        self._unseen += counts
        for column, count in counts.most_common(MOST_COLUMNS):
            if count and column not in self._examples and (self._note or 2 * count > len(rows)):
                self._examples[column] = unseen_example(
                    rows, CategoryAxis(column, self._model.categories(column))
                )

    def _add_numbers(self, rows: Rows) -> None:
        profile = self._profile
        if len(profile.numbers):
            step = -(-len(rows) // SAMPLED_ROWS)
            sample = rows if step == 1 else rows.take(np.arange(0, len(rows), step))
            x = np.asarray(sample.numbers(profile.numbers), np.float64)
            self._present += (~np.isnan(x)).sum(0)
            self._far += ((x < profile.low) | (x > profile.high)).sum(0)
            self._least = np.fmin(self._least, np.fmin.reduce(x))
            self._most = np.fmax(self._most, np.fmax.reduce(x))

    def _report_unseen(self) -> None:
        for column, count in self._unseen.most_common(MOST_COLUMNS):
            which = f"In column {quoted(self._model.schema.name(column))}, {count:,} of {counted(self._rows, 'row')}"
            fault = f"{which} {'has' if count == 1 else 'have'} a value that the model never saw"
            example = self._examples.get(column, "")
            if self._rows >= FEWEST_ROWS and 2 * count > self._rows:
                warn(
                    f"{fault}, so it is no evidence for them. "
                    f"Check that the column is coded as it was in training.{example}"
                )
            elif self._note:
                self._note(f"{fault}.{example}")
        if self._note and (others := len(self._unseen) - MOST_COLUMNS) > 0:
            self._note(f"There are unseen values in {counted(others, 'more column')}.")

    def _report_blanks(self) -> None:
        if len(columns := self._blank[self._profile.missing[self._blank] ** self._rows < CHANCE]):
            warn(
                f"In all {self._rows:,} rows there is no value in {self._named(columns)}, unlike in training. "
                "Check that the values were not lost on the way."
            )

    @np.errstate(all="ignore")
    def in_other_units(self) -> Ints:
        """The number columns that lie far from all of training."""
        profile, size = self._profile, np.fmax(np.abs(self._least), np.abs(self._most))
        far = (2 * self._far > self._present) & (self._far >= FEWEST_ROWS)
        # Cantelli's inequality bounds the chance of a number so far below its class's mean, whatever the tails.
        chance = (profile.variance / (profile.variance + (np.abs(profile.mean) - size) ** 2)).max(0)
        shrunk = (SHRUNK * size < np.abs(profile.mean).min(0)) & (chance**self._present < CHANCE)
        return np.compress(far | (shrunk & (self._least < self._most)), profile.numbers)

    def _report_units(self) -> None:
        if len(odd := self.in_other_units()):
            profile, name = self._profile, quoted(self._model.schema.name(odd[0]))
            first = np.searchsorted(profile.numbers, odd[0])
            warn(
                f"The numbers in {self._named(odd)} are far from those of training: {name} runs "
                f"from about {figure(self._least[first])} to {figure(self._most[first])} here, and averaged "
                f"{figure(profile.overall[first])} there. Check that they are in the same units."
            )

    def _named(self, columns: Ints) -> str:
        return f"column{'s' * (len(columns) > 1)} {listed(map(self._model.schema.name, columns.tolist()))}"


def check_input(model: Model, rows: Rows) -> None:
    """Warn about one batch that has been scored."""
    if len(rows) >= FEWEST_ROWS:
        monitor = InputMonitor(model)
        monitor.add(rows)
        monitor.report()


class _Profile:
    """Each column's share of missing cells in training, and each class's moments of the `numbers` that vary."""

    @np.errstate(all="ignore")
    def __init__(self, model: Model) -> None:
        counts, schema = model.counts, model.schema
        self.used, self.missing = schema.used, np.ones(len(schema))
        for family in model.families:
            statistic, columns = counts.statistics[family.key], family.columns
            shares = family.missing(statistic, counts.weight) / counts.weight[:, None]
            share = counts.weight @ shares / counts.weight.sum()
            # A column that is mostly blank may be wholly so in a batch of one class.
            self.missing[columns] = np.where(share < 0.5, share, shares.max(0))
        moments = ColumnMoments(model.families, counts, len(schema))
        weight, mean, variance, logs = (
            moments.weight * ~moments.flags,
            moments.mean,
            moments.variance,
            moments.logs,
        )
        mean[:, logs] = np.exp(mean[:, logs] + variance[:, logs] / 2)
        variance[:, logs] = mean[:, logs] ** 2 * np.expm1(variance[:, logs])
        overall, spread = pooled(weight, mean, variance)
        # Dates move on, and a few rows tell little of a column's spread.
        varied = np.flatnonzero((spread > 0) & (weight.sum(0) >= 2 * FEWEST_ROWS)).tolist()
        self.numbers: Ints = np.array([j for j in varied if schema.spec(j).kind == "number"], np.intp)
        self.overall, self.mean = overall[self.numbers], mean[:, self.numbers]
        self.variance = np.maximum(variance, spread)[:, self.numbers]
        reach = FAR * np.sqrt(self.variance)
        self.low, self.high = (self.mean - reach).min(0), (self.mean + reach).max(0)


_PROFILES: WeakKeyDictionary[Scorer, _Profile] = WeakKeyDictionary()


def _profile_of(model: Model) -> _Profile:
    """Kept for as long as the model's scorer, which is until the model next changes."""
    if (profile := _PROFILES.get(model.scorer)) is None:
        with model.lock:
            profile = _PROFILES[model.scorer] = _Profile(model)
    return profile


def _are_blank(rows: Rows, columns: Ints) -> Flags:
    """Which columns are there but hold no value. The first row rules out nearly all of them."""
    if (matrix := rows.data.matrix) is not None and rows.sources is None:
        blank: Flags = np.isnan(np.asarray(matrix[:1], np.float64)[0, columns])
    else:
        blank = np.array(
            [
                not rows.is_absent(j) and is_empty(rows.cells(j).take(slice(1)).values()[0])
                for j in columns.tolist()
            ],
            bool,
        )
    for place in np.flatnonzero(blank).tolist():
        cells = rows.cells(int(columns[place]))
        blank[place] = cells.take(slice(SAMPLED_ROWS)).holes().all() and cells.holes().all()
    return blank


def unseen_example(rows: Rows, axis: CategoryAxis) -> str:
    """A sentence on the commonest of these rows' unseen values."""
    codes, keys = rows.distinct(axis.column)
    tally = np.bincount(codes[codes >= 0], minlength=len(keys))
    for code in np.argsort(-tally, kind="stable").tolist():
        if (key := keys[code]) is not None and tally[code] and axis.slot_of_key(key) > axis.size:
            return f" One is {quoted(key)}{did_you_mean(key, axis.keys) or '.'}"
    return ""


def did_you_mean(value: object, known: list[str]) -> str:
    """The end of a sentence about an unseen value, if it looks like a slip for a known one."""
    close = nearest(str(value), known) if len(known) <= MOST_VALUES_TO_SEARCH else None
    return "" if close is None else f": did you mean {quoted(close)}?"
