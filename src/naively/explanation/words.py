"""One document's share of the odds, word by word."""

import itertools
import re
from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from naively.explanation.reasons import lead
from naively.explanation.wording import token_words
from naively.kernels.tokenising import Document
from naively.tables.text import TextTable
from naively.tables.text_evidence import TokenEvidence, evidence_of

ABSENT_WORDS = "the words that are absent"


class Words:
    """Groups of letters mean nothing to a reader, so each one's share goes to the word that it lies in."""

    def __init__(self, table: TextTable, document: Document, toward: int, against: int) -> None:
        self.evidence = evidence_of(table, document)
        self.text = " ".join(document) if isinstance(document, list) else document or ""
        self._starts = None
        if isinstance(document, list):
            self._starts = [0, *itertools.accumulate(len(token) + 1 for token in document)]
        self._rest = float(lead(self.evidence.rest[toward], self.evidence.rest[against]))
        self._tokens = [
            (token, float(lead(token.contribution[toward], token.contribution[against])))
            for token in self.evidence.tokens
        ]

    def strengths(self) -> dict[str, float]:
        """By phrase. Together they are the whole of the column's lead."""
        found: dict[str, float] = defaultdict(float, {ABSENT_WORDS: self._rest})
        owners = self._owners()
        for token, strength in self._tokens:
            if token.view != "characters":
                found[token_words(token.token, token.view)] += strength
                continue
            for start, end in self._spans(token):
                found[owners[(start + end - 1) // 2]] += strength / len(token.spans)
        return found

    @np.errstate(invalid="ignore")
    def pieces(self) -> list[tuple[str, float]]:
        """The whole text in order, cut at the edges of words, each piece with its share."""
        shares = np.zeros(len(self.text))
        inked = np.array([not char.isspace() for char in self.text], bool)
        for token, strength in self._tokens:
            for start, end in self._spans(token):
                places = start + np.flatnonzero(inked[start:end])
                shares[places] += strength / len(token.spans) / max(1, len(places))
        owners = [owner if ink else None for owner, ink in zip(self._owners(), inked, strict=True)]
        ends = itertools.accumulate(len(list(run)) for _, run in itertools.groupby(owners))
        return [
            (
                self.text[start:end],
                float(np.nan_to_num(shares[start:end].sum(), posinf=np.inf, neginf=-np.inf)),
            )
            for start, end in itertools.pairwise([0, *ends])
        ]

    def _spans(self, token: TokenEvidence) -> Iterator[tuple[int, int]]:
        for start, end in token.spans:
            yield (start, end) if self._starts is None else (self._starts[start], self._starts[end] - 1)

    def _owners(self) -> list[str]:
        """For each character, the phrase for the word that it is part of, or that it follows."""
        owners = [""] * len(self.text)
        for word in re.finditer(r"\s*(\w+|\S)\s*", self.text):
            owners[word.start() : word.end()] = [f"the spelling of '{word[1].lower()}'"] * len(word[0])
        words = [
            token for token, _ in self._tokens if token.view in ("tokens", "words") and " " not in token.token
        ]
        for token in words:
            for start, end in self._spans(token):
                reach = end + (self.text[end : end + 1].isspace())
                owners[start:reach] = [token_words(token.token, token.view)] * (reach - start)
        return owners
