"""One document's share of the score, word by word."""

import itertools
import re
from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from naively.arrays import Floats
from naively.explain.phrases import token_words
from naively.explain.reasons import lead
from naively.kernels.tokeniser import Document
from naively.tables.text import TextTable
from naively.tables.text_evidence import TokenEvidence, evidence_of

ABSENT_WORDS = "the words that are absent"


def leads_of(shares: dict[str, Floats], toward: int, against: int) -> list[tuple[str, float]]:
    return [(phrase, float(lead(share[toward], share[against]))) for phrase, share in shares.items()]


class Words:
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
