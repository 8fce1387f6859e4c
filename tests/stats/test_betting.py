import numpy as np
import pytest

from greenlane.stats import betting
from greenlane.stats.counting import count_rows
from greenlane.stats.grid import Levels

LIMIT = 0.05


def tally(rank, wrong, **keys):
    return count_rows(Levels.exact(rank), rank, (~wrong).astype(np.int8), **keys).checked()


def test_betting_matches_the_wealth_worked_out_cluster_by_cluster():
    rng = np.random.default_rng(6)
    rank, wrong = rng.integers(12, size=900) * 1.0, rng.random(900) < 0.02
    cluster, weight = rng.integers(200, size=900), rng.choice([1.0, 2.0], 900)
    counted = tally(rank, wrong, cluster=cluster, weight=weight)
    odds, most = LIMIT / (1 - LIMIT), np.bincount(cluster, weight).max()
    sizes = betting._bets(odds * weight.sum() / most)[0]
    assert len(sizes) == 1  # So few clusters that all is staked on each.
    shares = np.ones(1)
    for level, p in enumerate(betting.p_values(counted, LIMIT, np.full(12, most))):
        gains = np.bincount(cluster, (rank >= level) * weight * np.where(wrong, -1, odds)) / most
        wealth = shares @ [np.prod(1 + size * gains) for size in sizes]
        assert p == pytest.approx(min(1, 1 / wealth), rel=1e-6)
