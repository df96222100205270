"""Reasons in text: one document's score word by word, and the strongest words of many documents."""

import itertools
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from naively.arrays import Floats, Ints
from naively.explain.phrases import token_words
from naively.families.worksheet import lead
from naively.kernels.bags import Bags
from naively.kernels.batch_tokenise import cut, runs_of
from naively.kernels.lexicon import Lexicon
from naively.kernels.spans import Spans, owners, pointers
from naively.kernels.tokeniser import CLIPPED, Document
from naively.tables.text import TextTable
from naively.tables.text_evidence import TokenEvidence, evidence_of, strongest_tokens

ABSENT_WORDS = "the words that are absent"
CELLS_PER_RUN = 1 << 22


def leads_of(shares: dict[str, Floats], toward: int, against: int) -> list[tuple[str, float]]:
    return [(phrase, float(lead(share[toward], share[against]))) for phrase, share in shares.items()]


class WordContributions:
    """Groups of letters mean nothing to a reader, so each one's share goes to the word at its middle."""

    def __init__(self, table: TextTable, document: Document) -> None:
        self._evidence = evidence_of(table, document)
        self.text, self._starts = "", None
        if isinstance(document, str):
            self.text = document
        elif document is not None:
            self.text = " ".join(document)
            self._starts = [0, *itertools.accumulate(len(token) + 1 for token in document)]
        self._owners = self._find_owners()

    def learned(self) -> dict[str, Floats]:
        """By phrase, the count of each known word and pair in each class."""
        tokens = (token for token in self._evidence.tokens if token.view != "characters")
        return {token_words(token.token, token.view): token.learned for token in tokens}

    def shares(self) -> dict[str, Floats]:
        """By phrase, what is added to each class. Together they are the column's whole contribution."""
        rest = self._evidence.rest
        found: dict[str, Floats] = defaultdict(
            lambda: np.zeros(len(rest)), {ABSENT_WORDS: rest} if rest.any() else {}
        )
        for token in self._evidence.tokens:
            if token.view != "characters":
                found[token_words(token.token, token.view)] += token.contribution
                continue
            for start, end in self._spans(token):
                found[self._owners[(start + end - 1) // 2]] += token.contribution / len(token.spans)
        return found

    @np.errstate(invalid="ignore")
    def pieces(self, toward: int, against: int) -> list[tuple[str, float]]:
        """The whole text in order, cut at the edges of words, each piece with its lead for a class."""
        leads = np.zeros(len(self.text))
        inked = np.array([not char.isspace() for char in self.text], bool)
        for token in self._evidence.tokens:
            strength = lead(token.contribution[toward], token.contribution[against]) / len(token.spans)
            for start, end in self._spans(token):
                places = start + np.flatnonzero(inked[start:end])
                leads[places] += strength / max(1, len(places))
        owners = [owner if ink else None for owner, ink in zip(self._owners, inked, strict=True)]
        ends = itertools.accumulate(len(list(run)) for _, run in itertools.groupby(owners))
        return [
            (
                self.text[start:end],
                float(np.nan_to_num(leads[start:end].sum(), posinf=np.inf, neginf=-np.inf)),
            )
            for start, end in itertools.pairwise([0, *ends])
        ]

    def _spans(self, token: TokenEvidence) -> Iterator[tuple[int, int]]:
        for start, end in token.spans:
            yield (start, end) if self._starts is None else (self._starts[start], self._starts[end] - 1)

    def _find_owners(self) -> list[str]:
        """For each character, the phrase for the word that it is part of, or that it follows."""
        owners = [""] * len(self.text)
        for word in re.finditer(r"\s*(\w+|\S)\s*", self.text):
            owners[word.start() : word.end()] = [token_words(word[1].lower(), "characters")] * len(word[0])
        for token in self._evidence.tokens:
            if token.view in ("tokens", "words") and " " not in token.token:
                for start, end in self._spans(token):
                    reach = end + self.text[end : end + 1].isspace()
                    owners[start:reach] = [token_words(token.token, token.view)] * (reach - start)
        return owners


class Leader(NamedTuple):
    row: int
    strength: float
    phrase: str


def leaders(
    table: TextTable, documents: Sequence[Document], toward: Ints, against: Ints, most: int
) -> list[Leader]:
    """At least each document's `most` strongest for class `toward[row]` against `against[row]`."""
    spelled = any(reading.view.characters for reading in table.readings)
    found = [
        Leader(row, reason.strength, token_words(reason.token, reason.view))
        for row, reasons in enumerate(
            strongest_tokens(table, documents, toward, against, most * (1 + spelled))
        )
        for reason in reasons
        if not spelled or reason.view == "pairs"
    ]
    for run in runs_of(documents, characters=CELLS_PER_RUN // table.classes) if spelled else ():
        words = _spelled_words(table, documents[run], toward[run], against[run], most)
        found += [Leader(run.start + row, strength, phrase) for row, strength, phrase in words]
    return found


def ranks_within(rows: Ints, strengths: Floats) -> Ints:
    """Each entry's place among those of its row, the strongest first."""
    order = np.lexsort((-strengths, rows))
    ranks = np.empty(len(order), np.intp)
    ranks[order] = np.arange(len(order)) - np.searchsorted(rows[order], rows[order])
    return ranks


def _within_clip(words: Spans) -> Spans:
    """The words whose groups of letters are read: those within `CLIPPED` characters, with a space after each."""
    if np.diff(words.rows).max(initial=0) * (int((words.ends - words.starts).max(initial=0)) + 1) <= CLIPPED:
        return words
    leading_bytes = pointers(words.data & 0xC0 != 0x80)
    reach = pointers(leading_bytes[words.ends] - leading_bytes[words.starts] + 1)
    return words.where(reach[1:] - reach[words.rows[owners(words.rows)]] <= CLIPPED)


def _spelled_words(
    table: TextTable, documents: Sequence[Document], toward: Ints, against: Ints, most: int
) -> Iterator[tuple[int, float, str]]:
    """A word's own lead plus that of the groups of letters within it, which each distinct word is cut into once."""
    pairs = zip(table.readings, table.find(documents), strict=True)
    readings = [(reading, found) for reading, found in pairs if reading.name != "pairs"]
    views = [table.readings[0].view if reading.view.characters else reading.view for reading, _ in readings]
    lexicon = Lexicon()
    every_spans = list(cut(documents, views))
    for place, (reading, _) in enumerate(readings):
        if reading.view.clipped:
            every_spans[place] = _within_clip(every_spans[place])
    every_bags = [Bags(spans.rows, lexicon.intern(spans)).distinct() for spans in every_spans]
    words, keys, leads = lexicon.strings(), [], []
    for (reading, found), bags in zip(readings, every_bags, strict=True):
        view = reading.view if reading.view.characters else table.readings[0].view
        alone, weights = reading.find(next(cut(words, [view]))), np.zeros((len(words), table.classes))
        alone.weights.add_to(weights, alone.bags, np.ones(len(words)))
        rows = owners(bags.rows)
        # A long document is not cut into groups of letters at all.
        scales = found.scales * (found.bags.lengths > 0)
        keys.append(rows * len(words) + bags.tokens)
        leads.append(
            (weights[bags.tokens, toward[rows]] - weights[bags.tokens, against[rows]]) * scales[rows]
        )
    distinct, places = np.unique(np.concatenate(keys), return_inverse=True)
    strengths = np.bincount(places, np.concatenate(leads)).astype(np.float64)
    rows, tokens = np.divmod(distinct, max(1, len(words)))
    best = ranks_within(rows, strengths) < most
    known = table.readings[0].lexicon.positions(words) >= 0
    phrases = {
        t: token_words(words[t], "words" if known[t] else "characters")
        for t in np.unique(tokens[best]).tolist()
    }
    return zip(
        rows[best].tolist(),
        strengths[best].tolist(),
        map(phrases.__getitem__, tokens[best].tolist()),
        strict=True,
    )
