"""From token counts to the probability of spam, with nothing fitted and so nothing that goes stale.

Bayes' rule takes every token for new evidence, and so is certain of nearly every message. Here each
column's log likelihood ratios are summed as usual, but then centred and damped.
"""

from collections.abc import Sequence

import numpy as np

from naively.arrays import Floats
from naively.stats.vocabulary import Vocabulary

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


class SpamScorer:
    """Counts are of the messages that have a token, as (ham, spam). `messages` are the classes' sizes."""

    def __init__(self, vocabularies: Sequence[Vocabulary], messages: Floats) -> None:
        self._vocabularies, self._messages = vocabularies, messages
        self._centres = [_centre(vocabulary, messages) for vocabulary in vocabularies]

    def probability(self, tokens: Sequence[list[str]]) -> float:
        log_odds = 0.0
        columns = zip(tokens, self._vocabularies, self._centres, WEIGHTS, strict=True)
        for words, vocabulary, centre, weight in columns:
            ratios = _log_ratios(vocabulary.counts_of(words), self._messages)
            telling = ratios[ratios != 0]
            log_odds += weight * (telling - centre).sum() / (len(telling) + 1) ** DAMPING
        fewest = self._messages.min()
        return float(np.exp(-np.logaddexp(0, -log_odds * fewest / (fewest + HALF_TRUSTED))))


def _log_ratios(counts: Floats, messages: Floats) -> Floats:
    shares = counts / messages + SMOOTHING / messages.sum()
    ratios = np.log(shares[:, 1] / shares[:, 0])
    return np.where(np.abs(ratios) > LEAST_RATIO, ratios, 0)


def _centre(vocabulary: Vocabulary, messages: Floats) -> float:
    """Halfway between the mean ratio of a token of ham and of spam, each with its own message left out.

    Most rare tokens are known only from the larger class, and would pull every message toward it.
    """
    cells, counts = vocabulary.cells(), np.zeros((len(vocabulary), 2))
    counts[cells.tokens, cells.classes] = cells.counts
    means = []
    for side, one in enumerate(np.eye(2)):
        held = counts[counts[:, side] > 0]
        ratios = _log_ratios(held - one, messages - one)
        means.append((held[:, side] * ratios).sum() / (held[ratios != 0, side].sum() + 1))
    return float(np.mean(means))
