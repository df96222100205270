"""Deal the rows of files into folds: by class, by group or by time. No pass holds more than a batch."""

import zlib
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence

import numpy as np

from naively.arrays import Flags, Floats, Ints
from naively.data.cells import cells_of
from naively.data.keys import listed
from naively.data.labels import group_keys, read_labels
from naively.data.tags import EVERY_ROW
from naively.errors import DataError, SettingError, quoted, warn
from naively.io.dataset import FileDataset, FileExamples
from naively.render.numbers import counted
from naively.stats.counts import check_class_count
from naively.tuning.splitter import Ranks, Splitter, deal_folds

GROUP_BUCKETS = 1 << 20
"""Groups are hashed into so many. Two that share a bucket merely share a fold."""


class Folds(ABC):
    """Reads the files once, and from then on knows the fold of every row, and of the rows of `samples`."""

    def __init__(self, files: FileDataset, count: int, seed: int, samples: Sequence[FileExamples]) -> None:
        self._files, self.count = files, count
        self.codes: dict[str, int] = {}
        self._totals: Ints = np.zeros(0, np.int64)
        self._deal(seed, samples)
        if len(self.codes) < 2 and not files.tags:
            raise DataError(
                f"Every row is of the class {quoted(next(iter(self.codes)))}, so there is nothing to evaluate.\n"
                "Name the column of classes with --target."
            )
        if lone := [key for key, total in zip(self.codes, self._totals, strict=True) if total == 1]:
            warn(
                f"Only one row has the label {listed(lone)}. The model that is tested on such a row "
                "never saw its class, so the row counts as a mistake."
            )

    @abstractmethod
    def _deal(self, seed: int, samples: Sequence[FileExamples]) -> None:
        """Go through `_first_pass`."""

    @abstractmethod
    def of(self, examples: FileExamples) -> Ints:
        """The fold that scores each row of a sample."""

    def batches(self, doing: str) -> Iterator[tuple[FileExamples, Ints]]:
        """One pass over the rows, with each row's fold."""
        return ((examples, self.of(examples)) for examples in self._files.batches(doing))

    def trains(self, dealt: Ints, fold: int) -> Flags:
        """Which rows the model of a fold learns."""
        return np.not_equal(dealt, fold)

    def training(self, sample: FileExamples, fold: int) -> FileExamples:
        return sample.filter(self.trains(self.of(sample), fold))

    def _first_pass(self) -> Iterator[tuple[FileExamples, Ints]]:
        for examples in self._files.batches("Reading"):
            classes = self._classes(examples)
            before = np.pad(self._totals, (0, len(self.codes) - len(self._totals)))
            self._totals = before + np.bincount(classes, minlength=len(before))
            yield examples, classes

    def _classes(self, examples: FileExamples) -> Ints:
        if self._files.tags:
            return np.full(len(examples), self.codes.setdefault(EVERY_ROW, 0))
        with examples.locating():
            labelled, _ = read_labels(examples.y, None, len(examples))
        codes = [self.codes.setdefault(key, len(self.codes)) for key in labelled.keys]
        check_class_count(len(self.codes))
        return np.array(codes)[labelled.classes.codes]

    def _require(self, found: int, what: str) -> None:
        if (len(self.codes) > 1 or self._files.tags) and found < self.count:
            remedy = f"Pass --folds {found} or less." if found > 1 else "Check the column."
            raise SettingError(
                f"There are {counted(found, what)}, too few for {self.count:,} folds. {remedy}"
            )


class StratifiedFolds(Folds):
    """Each class is dealt in rounds of one row to a fold."""

    def _deal(self, seed: int, samples: Sequence[FileExamples]) -> None:
        ranks, self._sampled = Ranks(), np.unique(np.concatenate([*map(_addresses, samples)]))
        found = [
            np.stack([classes, ranks.next(classes)])[:, np.isin(_addresses(examples), self._sampled)]
            for examples, classes in self._first_pass()
        ]
        self._require(int(self._totals.sum()), "labelled row")
        self._splitter = Splitter(self.count, self._totals, seed)
        self._dealt = self._splitter.of(*np.concatenate(found, 1))

    def of(self, examples: FileExamples) -> Ints:
        return self._dealt[np.searchsorted(self._sampled, _addresses(examples))]

    def batches(self, doing: str) -> Iterator[tuple[FileExamples, Ints]]:
        ranks = Ranks()
        for examples in self._files.batches(doing):
            classes = self._classes(examples)
            yield examples, self._splitter.of(classes, ranks.next(classes))


class GroupFolds(Folds):
    """A group is dealt as one row of one of its classes. The largest go first, which evens the folds."""

    def _deal(self, seed: int, samples: Sequence[FileExamples]) -> None:
        sizes, owners = np.zeros((2, GROUP_BUCKETS), np.int64)
        for examples, classes in self._first_pass():
            buckets = self._buckets(examples)
            np.add.at(sizes, buckets, 1)
            owners[buckets] = classes
        used = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]
        self._require(len(used), "group")
        self._dealt = np.zeros(GROUP_BUCKETS, np.int64)
        self._dealt[used] = deal_folds(owners[used], self.count, seed)

    def of(self, examples: FileExamples) -> Ints:
        return self._dealt[self._buckets(examples)]

    def _buckets(self, examples: FileExamples) -> Ints:
        """A row without a group is one of its own."""
        codes, keys = group_keys(examples.x.get_column(self._files.group))
        hashes = np.array([*(zlib.crc32(key.encode(errors="replace")) for key in keys), 0], np.int64)
        return np.where(codes < 0, _addresses(examples), hashes[codes]) % GROUP_BUCKETS


class TimeFolds(Folds):
    """Forward chaining: time is cut into periods, and each but the first is scored from all before it."""

    def _deal(self, seed: int, samples: Sequence[FileExamples]) -> None:
        times, sizes = np.unique(self._times(samples[0]), return_counts=True)
        if len(times) <= self.count:
            remedy = f"Pass --folds {len(times) - 1} or less." if len(times) > 2 else "Name a finer one."
            raise SettingError(
                f"The column {quoted(self._files.time)} has {counted(len(times), 'different time')}, too few for "
                f"the {self.count + 1:,} periods of {self.count:,} folds. {remedy}"
            )
        turns, middles = np.arange(1, self.count + 1), np.cumsum(sizes) - sizes / 2
        even = np.searchsorted(middles, sizes.sum() * turns / (self.count + 1))
        # Rows of one time stay together, and yet every period needs a time of its own.
        spare = np.maximum.accumulate(np.clip(even - turns, 0, len(times) - self.count - 1))
        self._starts = times[turns + spare]
        for examples, _ in self._first_pass():
            self._times(examples)

    def of(self, examples: FileExamples) -> Ints:
        return np.searchsorted(self._starts, self._times(examples), "right") - 1

    def trains(self, dealt: Ints, fold: int) -> Flags:
        return dealt < fold

    def _times(self, examples: FileExamples) -> Floats:
        name = self._files.time
        cells = cells_of(examples.x.get_column(name))
        if cells.storage not in ("number", "date"):
            raise DataError(
                f"The column {quoted(name)} does not hold dates or numbers, so it cannot order the rows.\n"
                "Name another with --time, or write its dates as 2024-01-31."
            )
        times = cells.floats()
        for row in np.flatnonzero(np.isnan(times))[:1].tolist():
            raise DataError(
                f"{examples.batch.where(row)}: the time in column {quoted(name)} is missing.\n"
                "Give every row a time, or leave the row out."
            )
        return times


def _addresses(examples: FileExamples) -> Ints:
    return examples.batch.origins.astype(np.int64) << 40 | examples.batch.lines
