"""Take a text table's score apart, token by token, and find the words that mark each class."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from naively.arrays import Floats, Ints
from naively.kernels.batch_tokenise import runs_of
from naively.kernels.spans import owners
from naively.kernels.tokeniser import Document, located_tokens, origins
from naively.stats.vocabulary import Vocabulary
from naively.tables.text import TextTable
from naively.tables.token_table import TokenTable, Vectorised

_TOKEN = 2**32 - 1


class TokenEvidence(NamedTuple):
    token: str
    """As folded. A space at its edge marks the edge of the word (characters) or of the text (pairs)."""
    view: str
    """"tokens" in plain mode; "words", "pairs" or "characters" in tuned mode."""
    times: int
    """How often it counted: once at most in the Bernoulli model and in tuned mode."""
    spans: list[tuple[int, int]]
    """Each occurrence as a slice of the text as given, or of the user's own list of tokens."""
    contribution: Floats
    """To each class's score, all occurrences together."""
    learned: Floats
    """Its raw count in each class."""


class TextEvidence(NamedTuple):
    """`rest` and the tokens' contributions sum to the column's term."""

    tokens: list[TokenEvidence]
    unknown: list[str]
    """The words that the model never saw, which are no evidence."""
    rest: Floats
    """In the Bernoulli model, the log chance that all tokens are absent; otherwise zeros."""


class TokenReason(NamedTuple):
    token: str
    view: str
    strength: float


def evidence_of(table: TextTable, document: Document) -> TextEvidence:
    """`document` is a cell as `data.texts.documents_of` gives it."""
    evidence = _finite_evidence(table, document)
    if table.infinite is None:
        return evidence
    orders = _finite_evidence(table.infinite, document)
    total = orders.rest + sum(token.contribution for token in orders.tokens)
    unexplained = total != 0
    for token, order in zip(evidence.tokens, orders.tokens, strict=True):
        to_blame = order.contribution * total > 0
        token.contribution[to_blame] = np.inf * total[to_blame]
        unexplained &= ~to_blame
    evidence.rest[unexplained] = np.inf * total[unexplained]
    return evidence


def _finite_evidence(table: TextTable, document: Document) -> TextEvidence:
    tokens: dict[tuple[str, str], TokenEvidence] = {}
    unknown: list[str] = []
    sources = origins(document, table.readings[0].view) if isinstance(document, str) else None
    for reading, found in zip(table.readings, table.find([document]), strict=True):
        spans = defaultdict(list)
        for text, start, end in located_tokens(document, reading.view):
            spans[text].append((start, end) if sources is None else (sources[0][start], sources[1][end - 1]))
        places, times = np.unique(found.bags.tokens[found.bags.tokens >= 0], return_counts=True)
        texts = reading.lexicon.strings(found.in_vocabulary(places))
        contributions = found.weights.of(places) * (times * found.scales[0])[:, None]
        parts = zip(texts, times.tolist(), contributions, reading.vocabulary.counts_of(texts), strict=True)
        known = {text: TokenEvidence(text, reading.name, n, spans[text], *rest) for text, n, *rest in parts}
        for text in filter(known.__contains__, spans):
            # A word of the opening is read twice, and is shown once.
            if (first := tokens.setdefault((reading.name, text), known[text])) is not known[text]:
                first.contribution[:] += known[text].contribution
        if reading is table.readings[0]:
            unknown = [text for text in spans if text not in known]
    absent = table.constant is None or document is None
    return TextEvidence(
        list(tokens.values()), unknown, np.zeros(table.classes) if absent else np.array(table.constant)
    )


def strongest_tokens(
    table: TextTable, documents: Sequence[Document], toward: Ints, against: Ints, count: int
) -> list[list[TokenReason]]:
    """For each document, the words and pairs that most favour class `toward[row]` over `against[row]`."""
    reasons: list[list[TokenReason]] = [[] for _ in documents]
    for run in runs_of(documents, characters=(1 << 22) // table.classes):
        contest, readings = (
            (toward[run], against[run]),
            list(zip(table.readings, table.find(documents[run]), strict=True)),
        )
        for reading, found in readings:
            if reading.view.characters or reading.view.opening:
                continue
            keys, strengths = _leads(found, *contest)
            if table.infinite is not None:
                orders = _leads(table.infinite.find(documents[run])[0], *contest)[1]
                strengths[orders != 0] = np.inf * orders[orders != 0]
            for other, again in readings:
                if other.view.opening and other.name == reading.name:
                    _add_again(strengths, keys, reading, other, *_leads(again, *contest))
            rows, order = keys >> 32, np.lexsort((-strengths, keys >> 32))
            best = order[
                (np.arange(len(rows)) - np.searchsorted(rows, rows) < count) & (strengths[order] > 0)
            ]
            texts = reading.lexicon.strings(keys[best] & _TOKEN)
            for row, text, strength in zip(rows[best].tolist(), texts, strengths[best].tolist(), strict=True):
                reasons[run.start + row].append(TokenReason(text, reading.name, strength))
    return [sorted(listed, key=lambda reason: -reason.strength)[:count] for listed in reasons]


def _add_again(
    strengths: Floats, keys: Ints, first: TokenTable, other: TokenTable, more_keys: Ints, more: Floats
) -> None:
    """Add the leads that another reading gives the same tokens."""
    wanted = more_keys >> 32 << 32 | first.lexicon.find(other.lexicon.spans().take(more_keys & _TOKEN))
    shared = np.isin(wanted, keys)
    strengths[np.searchsorted(keys, wanted[shared])] += more[shared]


def _leads(found: Vectorised, toward: Ints, against: Ints) -> tuple[Ints, Floats]:
    """For each distinct known token of each document, the sorted key `row << 32 | position`, and its lead."""
    known = found.bags.tokens >= 0
    keys, times = np.unique((owners(found.bags.rows) << 32 | found.bags.tokens)[known], return_counts=True)
    rows, places = keys >> 32, keys & _TOKEN
    weights, each = found.weights.of(places), np.arange(len(rows))
    leads = (weights[each, toward[rows]] - weights[each, against[rows]]) * times * found.scales[rows]
    return rows << 32 | found.in_vocabulary(places), leads


def telling_words(
    vocabulary: Vocabulary, count: int, whole: int | None = None
) -> list[list[tuple[str, float]]]:
    """For each class its most telling tokens, with the log of how much commoner each is there than elsewhere.

    They are ranked by that times the logarithm of the count, so that a word met once does not lead.
    Where classes overlap, as tags do, `whole` is the one that holds every row.
    """
    cells, totals = vocabulary.cells(), vocabulary.class_totals()
    tokens, classes, counts = cells.tokens, cells.classes, cells.counts
    overall = np.bincount(tokens, counts if whole is None else counts * (classes == whole))[tokens]
    total = totals.sum() if whole is None else totals[whole]
    share, rest = (np.array([totals, np.maximum(total - totals, 0)]) + 1)[:, classes] / (total + 2)
    # One more occurrence, shared between the class and the rest by their sizes, smooths both rates.
    lift = np.log((counts + share) / share) - np.log((overall - counts + rest) / rest)
    order = np.lexsort((-lift * np.log1p(counts), classes))
    order = order[lift[order] > 1e-12]
    starts = np.searchsorted(classes[order], np.arange(vocabulary.classes + 1))
    best = [order[start:stop][:count] for start, stop in pairwise(starts)]
    return [
        list(zip(vocabulary.lexicon.strings(tokens[top]), lift[top].tolist(), strict=True)) for top in best
    ]
