import numpy as np
import pytest

from naively.evaluation.roc import Ranking


def area(of_no, of_yes):
    ranking = Ranking(2)
    ranking.add(np.array([[1 - p, p] for p in (of_no, of_yes)]), np.array([0, 1]), np.ones(2))
    [(_, curve)] = ranking.curves()
    return curve.area


@pytest.mark.parametrize("p", [1e-200, 0.3, 0.5, 0.99])
def test_probabilities_a_rounding_apart_tie(p):
    assert area(p, np.nextafter(p, 1)) == area(np.nextafter(p, 1), p) == 0.5


@pytest.mark.parametrize(("low", "high"), [(0, 1e-300), (1e-300, 2e-300), (0.3, 0.3 + 1e-10), (1 - 2e-16, 1)])
def test_different_odds_do_not_tie_however_close_the_probabilities(low, high):
    assert (area(low, high), area(high, low)) == (1, 0)
