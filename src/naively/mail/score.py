"""From token counts to the probability of spam, with nothing fitted and so nothing that goes stale.

Bayes' rule takes every token for new evidence, and so is certain of nearly every message. Here each
column's log likelihood ratios are summed as usual, but then centred and damped. Delivery scores
one message a process, so this does without NumPy, whose import would take longer than all the rest.
"""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple, TypeAlias

from naively.mail.evidence import evidence_of

Pair: TypeAlias = Sequence[float]
"""A number of messages of ham, and of spam."""
CountsOf: TypeAlias = Callable[[list[str]], Iterable[Pair]]
"""For each of some tokens of one column, the messages that have it. Unknown ones may be left out."""

FEWEST_MESSAGES = 10
"""Of each class, before any verdict but "unsure"."""
SMOOTHING = 0.02
"""Messages added to each token, shared between the classes by their sizes."""
LEAST_RATIO = 1.0
"""A token whose log ratio is nearer to zero is passed over, so that padding does not dilute the rest."""
DAMPING = 0.75
"""A column's sum is divided by this power of its number of tokens, since they repeat one another."""
WEIGHTS = (0.5, 0.2, 0.6)
"""Of the headers, the subject and the body."""
HALF_TRUSTED = 5
"""With this many messages in the smaller class, the log odds are halved."""


class Verdict(NamedTuple):
    name: str
    probability: float


class SpamScorer(NamedTuple):
    rules: int
    messages: Pair
    counts: Sequence[CountsOf]
    centres: Sequence[float]

    def judge(self, raw: bytes, ham_cutoff: float, spam_cutoff: float) -> Verdict:
        fewest = min(self.messages)
        probability = self._probability(evidence_of(raw, self.rules).tokens) if fewest > 1 else 0.5
        if fewest < FEWEST_MESSAGES or ham_cutoff < probability < spam_cutoff:
            return Verdict("unsure", probability)
        return Verdict("ham" if probability <= ham_cutoff else "spam", probability)

    def _probability(self, tokens: Sequence[list[str]]) -> float:
        log_odds, fewest = 0.0, min(self.messages)
        for words, counts_of, centre, weight in zip(tokens, self.counts, self.centres, WEIGHTS, strict=True):
            ratios = (_log_ratio(pair, self.messages) for pair in counts_of(words))
            telling = [ratio - centre for ratio in ratios if ratio]
            log_odds += weight * math.fsum(telling) / (len(telling) + 1) ** DAMPING
        log_odds *= fewest / (fewest + HALF_TRUSTED)
        return math.exp(min(log_odds, 0)) / (1 + math.exp(-abs(log_odds)))


def _log_ratio(counts: Pair, messages: Pair) -> float:
    least = SMOOTHING / sum(messages)
    ratio = math.log((counts[1] / messages[1] + least) / (counts[0] / messages[0] + least))
    return ratio if abs(ratio) > LEAST_RATIO else 0.0


def centre_of(tokens: Mapping[tuple[int, int], int], messages: Pair) -> float:
    """Halfway between the mean ratio of a token of ham and of spam, each with its own message left out.

    Most rare tokens are known only from the larger class, and would pull every message toward it.
    `tokens` says how many have each pair of counts.
    """
    centre = 0.0
    # Leaving one message out of each class must leave another.
    for side in (0, 1) if min(messages) > 1 else ():
        others = messages[0] - (1 - side), messages[1] - side
        found = [
            (times * pair[side], _log_ratio((pair[0] - (1 - side), pair[1] - side), others))
            for pair, times in tokens.items()
            if pair[side]
        ]
        total = math.fsum(times * ratio for times, ratio in found)
        centre += total / (sum(times for times, ratio in found if ratio) + 1) / 2
    return centre
