import numpy as np
import pytest
from scipy.special import expit, ndtr

from greenlane.stats.counting import count_rows
from greenlane.stats.coverage import coverage, dead_stop
from greenlane.stats.grid import Levels
from greenlane.stats.scales import Axis


def tally(score, verdict):
    return count_rows(Levels.exact(score), score, verdict.astype(np.int8))


HONEST = {
    "calibrated": lambda z: expit(z),
    "steep": lambda z: expit(4 * (z - 1.5)),
    "very steep": lambda z: expit(12 * (z - 2)),
    "probit": lambda z: ndtr(1.5 * z - 1),
    "steep from a plateau": lambda z: 1 - 0.3 * expit(-4 * (z - 2)),
}


@pytest.mark.parametrize("decimals", [2, 12])
@pytest.mark.parametrize("shape", HONEST)
def test_honest_data_is_rarely_taken_for_filled_in(shape, decimals):
    rng, alarms = np.random.default_rng(0), 0
    for _ in range(100):
        z = rng.normal(3, 2, 2000)
        counted = tally(expit(z).round(decimals), rng.random(2000) < HONEST[shape](z))
        alarms += dead_stop(counted, Axis()) is not None
    assert alarms <= 4


@pytest.mark.parametrize("line", [0.8, 0.9, 0.95])
@pytest.mark.parametrize("decimals", [2, 12])
def test_rows_filled_in_as_right_are_noticed(line, decimals):
    rng, stops = np.random.default_rng(1), []
    for _ in range(50):
        z = rng.normal(3, 2, 2000)
        score = expit(z).round(decimals)
        right = (rng.random(2000) < expit(0.6 * z)) | (score >= line)
        stops.append(dead_stop(tally(score, right), Axis()))
    assert sum(stop is not None and line - 0.021 <= stop <= line for stop in stops) >= 48


def test_a_change_in_the_checked_share_is_found_and_chance_is_not():
    rng = np.random.default_rng(2)
    score = rng.random(5000)
    uneven = coverage(
        tally(score, np.where(rng.random(5000) < 0.1 + 0.9 * (score < 0.9), 1, -1)), Axis()
    )
    assert uneven.starts[1:] == pytest.approx([0.9], abs=0.002)
    assert uneven.shares == pytest.approx([1, 0.1], abs=0.03)
    even = [
        coverage(tally(score, np.where(rng.random(5000) < 0.2, 1, -1)), Axis()) for _ in range(100)
    ]
    assert sum(len(each.starts) > 1 for each in even) <= 2


def test_a_hundred_million_rows_at_one_score_are_no_dead_stop():
    score, counts = np.array([0.1, 0.1, 1.0]), np.array([3e7, 7e7, 1e5])
    counted = count_rows(Levels.exact(score), score, np.array([0, 1, 1], np.int8), count=counts)
    assert dead_stop(counted, Axis()) is None
