"""A group of count columns, scored by how little they resemble all the other classes (Rennie et al., 2003)."""

import numpy as np

from naively.arrays import Floats
from naively.families.categorical import log_shares
from naively.families.family import Description
from naively.families.multinomial import Multinomial
from naively.stats.sums import Sums

# Without smoothing, a column that only one class counted is endlessly in its favour. This is the
# logarithm of the smallest float: it outweighs any real share, and keeps the sums finite.
CERTAIN = -745.0


def complement_log_shares(totals: Floats, alpha: float | Floats) -> Floats:
    others = totals.sum(0) - totals
    shares = log_shares(np.maximum(others, 0, out=others), alpha)
    if shares.min(initial=0) == -np.inf:
        shares[:, np.isneginf(shares).all(0)] = 0
        np.maximum(shares, CERTAIN, out=shares)
    return shares


class Complement(Multinomial):
    name = "complement"
    event_model = "complement"

    def slopes(self, totals: Floats, alpha: float) -> Floats:
        return -complement_log_shares(totals, alpha)

    def describe(self, statistic: Sums, class_weight: Floats, alpha: float) -> Description:
        shares = np.exp(complement_log_shares(statistic.total, alpha))
        return Description("of the other classes' counts", ["share"], shares[None])
