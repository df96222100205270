"""Monitor a text column: its commonest words, the share of unknown ones, and those that rose."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from naively.data.rows import Rows
from naively.data.texts import documents_of
from naively.drift.class_shares import Means
from naively.drift.columns import BLANK, ColumnMonitor
from naively.drift.psi import (
    Cell,
    ColumnDrift,
    cells_of,
    compare,
    forgiving,
    greatest_change,
    last_and_rest,
    shares,
)
from naively.errors import quoted
from naively.families.text import PLAIN_VIEW, Text
from naively.kernels.bags import index_documents
from naively.kernels.batch_tokenise import runs_of
from naively.kernels.spans import owners
from naively.stats.counts import Counts
from naively.stats.tokens import TokenCounts

COMMON_WORDS, FEWEST_A_WORD = 500, 20
RISEN_WORDS, FEWEST_TEXTS, LEAST_RISE, LEAST_GAIN = 10, 3, 2.0, 12.0
MOST_UNKNOWN = 50_000
TOPICAL = 2.0
"""A text's words share a topic, so even distinct ones are taken to tell this many times less than apart."""


@dataclass(frozen=True)
class TextDrift(ColumnDrift):
    """The share of unknown words, expected and found, and the words whose share rose most."""

    unknown: Cell
    risen: list[Cell]


class WordMonitor(ColumnMonitor):
    """Words that training saw once stand for those that it never saw (the Good-Turing estimate)."""

    def __init__(self, family: Text, counts: Counts) -> None:
        statistic = counts.get(family.key, TokenCounts)
        vocabulary, self._view = statistic.vocabularies[PLAIN_VIEW].snapshot(), statistic.views[PLAIN_VIEW]
        self._column, self._name, self._lexicon = (
            family.column,
            family.schema.name(family.column),
            vocabulary.lexicon,
        )
        cells = vocabulary.cells()
        self._old = np.bincount(cells.tokens, cells.counts, len(vocabulary))
        common = np.argsort(-self._old, kind="stable")[:COMMON_WORDS]
        common = common[self._old[common] >= FEWEST_A_WORD]
        self._names = [*map(quoted, self._lexicon.strings(common)), "rarer words", "unknown words"]
        # The last entry is for the token -1, which is unknown.
        self._cell_of = np.append(np.full(len(vocabulary), len(common)), len(common) + 1)
        self._cell_of[common] = np.arange(len(common))
        self._by_class = np.zeros((len(counts.keys), len(self._names)))
        places = np.where(self._old[cells.tokens] <= 1, -1, self._cell_of[cells.tokens])
        np.add.at(self._by_class, (cells.classes, places), cells.counts)
        self._class_weight, texts = counts.weight.copy(), statistic.documents.weight.sum()
        self._old_rows = np.array([texts, round(max(counts.weight.sum() - texts, 0), 6)])
        self._new_rows, self._squares = np.zeros(2), np.zeros(len(self._names))
        self._new, self._texts = np.zeros((2, len(vocabulary) + 1))
        self._unknown: Counter[str] = Counter()
        """How many texts have each unknown word; of very many, the commonest."""

    def add(self, rows: Rows) -> None:
        documents = documents_of(rows, self._column)
        blank = sum(document is None for document in documents)
        self._new_rows += len(documents) - blank, blank
        for run in runs_of(documents):
            ((lexicon, bags),) = index_documents(documents[run], [self._view])
            known, size = self._lexicon.find(lexicon.spans()), len(self._names)
            texts = np.bincount(bags.distinct().tokens, minlength=len(lexicon))
            np.add.at(self._new, known, np.bincount(bags.tokens, minlength=len(lexicon)))
            np.add.at(self._texts, known, texts)
            keys = owners(bags.rows) * size + self._cell_of[known[bags.tokens]]
            keys, times = np.unique(keys, return_counts=True)
            self._squares += np.bincount(keys % size, times**2, size)
            fresh = np.flatnonzero(known < 0)
            self._unknown.update(dict(zip(lexicon.strings(fresh), texts[fresh].tolist(), strict=True)))
            if len(self._unknown) > 2 * MOST_UNKNOWN:
                self._unknown = Counter(dict(self._unknown.most_common(MOST_UNKNOWN)))

    def findings(self, level: float) -> Iterator[ColumnDrift]:
        old, new = self._by_class.sum(0), np.bincount(self._cell_of, self._new).astype(np.float64)
        share = Cell(self._names[-1], float(shares(old)[-1]), float(shares(new)[-1]))
        old, risen = forgiving(old, new, -2), self._risen()
        words, blanks = (
            compare(old, new, self._clustering(slice(-2))),
            compare(self._old_rows, self._new_rows),
        )
        # Unknown words have a test of their own, which the many other cells would drown.
        unknown = compare(last_and_rest(old), last_and_rest(new), self._clustering(slice(-1, None)))
        drifted = any(verdict.drifted(level / 3) for verdict in (words, blanks, unknown))
        if blanks.psi > words.psi or not new.any():
            change = greatest_change(["not blank", BLANK], self._old_rows, self._new_rows)
        else:
            change = share.change() + "; more of " * bool(risen) + ", ".join(quoted(w.name) for w in risen)
        cells = [*cells_of(self._names, old, new), *cells_of(["", BLANK], self._old_rows, self._new_rows)]
        cells = [cell for cell in cells if cell.name]
        yield TextDrift(self._name, float(words.psi + blanks.psi), drifted, change, cells, share, risen)

    def _risen(self) -> list[Cell]:
        """By their Poisson log likelihood ratio. An unknown word counts once a text."""
        unknown = dict(self._unknown.most_common(RISEN_WORDS))
        old, total = np.append(self._old, np.zeros(len(unknown))), max(self._new.sum(), 1)
        new, texts = (np.append(counts[:-1], [*unknown.values()]) for counts in (self._new, self._texts))
        expected = (old + 1) * total / max(old.sum(), 1)
        both = (old + new + 1) * total / (old.sum() + total)
        gains = (new * np.log(np.maximum(new, 1) / both) - (new - both)) * texts / np.maximum(new, 1)
        gains *= (texts >= FEWEST_TEXTS) & (new > LEAST_RISE * expected)
        best = [place for place in np.argsort(-gains)[:RISEN_WORDS].tolist() if gains[place] > LEAST_GAIN]
        known, strange = len(self._old), [*unknown]
        names = [self._lexicon.strings(np.array([i]))[0] if i < known else strange[i - known] for i in best]
        return [*map(Cell, names, shares(old)[best].tolist(), (new[best] / total).tolist())]

    def means(self) -> Iterator[Means]:
        """Each common word's count in an average row, beyond its usual share. So length has no say."""
        old, new = self._by_class[:, :-2], np.bincount(self._cell_of, self._new)[:-2]
        if new.any():
            rows, learned = self._new_rows.sum(), self._class_weight.sum()
            rate = np.maximum(old.sum(0) / learned, new / rows)
            error = np.sqrt(self._clustering(slice(-2)) * rate * (1 / rows + 1 / learned))
            usual = shares(old.sum(0))
            excess = (old - usual * old.sum(1, keepdims=True)) / self._class_weight[:, None]
            yield Means(excess / error, (new - usual * new.sum()) / rows / error)

    def _clustering(self, cells: slice) -> float:
        """The design effect: words come in bursts, of which a text has one or none."""
        counts = np.bincount(self._cell_of, self._new)[cells]
        return TOPICAL * max(1.0, float(self._squares[cells].sum() / max(counts.sum(), 1)))
