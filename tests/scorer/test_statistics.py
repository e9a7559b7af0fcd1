import numpy as np
import pytest

from modelyard._domain.statistics import interval, standard_error


@pytest.mark.parametrize("rate", [0.05, 0.5, 0.8, 0.95, 0.99])
def test_the_interval_holds_the_rate_at_all_of_200_looks_with_95_percent_probability(rate):
    """Exact: follows the chance of each count of successes among the paths that have not yet excluded the rate."""
    alive = np.array([1.0])
    for trials in range(1, 201):
        alive = np.convolve(alive, [1 - rate, rate])
        for successes in np.flatnonzero(alive > 1e-9):
            low, high = interval(int(successes), trials)
            alive[successes] *= low <= rate <= high
    assert 0.95 <= alive.sum() < 0.995


def test_the_interval_surrounds_the_score_and_narrows():
    (low, high), (later_low, later_high) = interval(9, 10), interval(900, 1000)
    assert 0 < low < later_low < 0.9 < later_high < high < 1
    assert (interval(0, 1)[0], interval(1, 1)[1]) == (0, 1)


def test_the_standard_error_is_the_binomial_one_but_never_zero():
    assert standard_error(30, 40) == pytest.approx((0.75 * 0.25 / 40) ** 0.5)
    assert 0 < standard_error(40, 40) == pytest.approx(standard_error(0, 40))
    assert standard_error(40, 40) < standard_error(39, 40)
