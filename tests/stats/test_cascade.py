"""A cascade's path, and the counts along it."""

from itertools import product

import numpy as np
import pytest
from scipy.special import expit

from greenlane.stats.cascade import STEPS, Spans, smooth_risk, trace_path

COSTS = np.array([1.0, 10.0])


def by_hand(cuts, ranks, values):
    """Return the cost and the sum of accepted values, a row at a time."""
    cost = total = 0.0
    for row in range(ranks.shape[1]):
        for stage in range(len(cuts)):
            cost += COSTS[stage] * any(np.isfinite(cuts[stage:]))
            if ranks[stage, row] >= cuts[stage] and np.isfinite(cuts[stage]):
                total += values[stage, row]
                break
        else:
            cost += 100
    return cost, total


@pytest.fixture
def planned():
    rng = np.random.default_rng(0)
    ranks = (rng.normal([[1.5], [3.0]], 1.5, (2, 200)) + rng.normal(size=200)).round(1)
    return ranks, expit(-ranks), trace_path(ranks, expit(-ranks), np.ones(200), COSTS, 100.0, 0.02)


def test_the_counts_along_a_path_are_those_of_asking_in_turn(planned):
    ranks, risks, path = planned
    ranks[1, :5] = np.inf
    spans = Spans.along(path, ranks)
    costs, errors = spans.cost(np.ones(200), COSTS, 100.0), spans.accepted(risks)
    assert np.isinf(path[:, 0]).all()
    assert spans.accepted(np.ones(200))[[0, -1]].tolist() == [0, 200]
    for step in range(0, STEPS, 97):
        assert (costs[step], errors[step]) == pytest.approx(by_hand(path[:, step], ranks, risks))


@pytest.mark.parametrize("errors", [4, 8, 16])
def test_the_path_is_about_as_cheap_as_a_search_of_all_pairs(planned, errors):
    ranks, risks, path = planned
    grid = product(*(np.quantile(rank, np.arange(20) / 20) for rank in ranks))
    searched = [by_hand(np.array(cuts), ranks, risks) for cuts in grid]
    spans = Spans.along(path, ranks)
    ours = spans.cost(np.ones(200), COSTS, 100.0)[spans.accepted(risks) <= errors].min()
    assert ours <= 1.03 * min(cost for cost, wrong in searched if wrong <= errors)


def test_the_risk_follows_the_truth_on_any_scale():
    rng = np.random.default_rng(1)
    truth = rng.normal(2, 2, 5000)
    wrong = rng.random(5000) < expit(-truth)
    risk = smooth_risk(np.r_[np.exp(truth), np.inf], np.r_[wrong, False], np.ones(5001))
    assert np.abs(risk[:-1] - expit(-truth)).mean() < 0.015
    assert risk[-1] == 1
