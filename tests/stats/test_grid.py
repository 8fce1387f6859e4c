import numpy as np

from greenlane.stats.grid import Levels, choose_levels
from greenlane.stats.scales import Axis


def test_the_grid_holds_round_thresholds_and_tells_high_scores_apart():
    edges = Levels.grid(Axis()).edges
    assert np.isin([0, 0.29, 0.5, 0.9, 0.95, 0.99, 0.999, 0.9999, 0.99999, 1], edges).all()


def test_scores_that_the_grid_cannot_resolve_stay_exact():
    rank = 1e6 + np.random.default_rng(2).random(150_000)
    assert len(choose_levels(rank, Axis("raw")).edges) == len(np.unique(rank))
