import numpy as np
import pytest

from greenlane.stats.grid import Levels
from greenlane.stats.locate import Locator
from greenlane.stats.scales import Axis

AXES = [Axis(), Axis(event=True), Axis("logit"), Axis("logprob")]


def ranks_for(axis, rng, rows):
    return axis.rank(rng.normal(2, 7, rows).clip(-39, 39))


@pytest.mark.parametrize("axis", AXES)
def test_locator_agrees_with_binary_search_at_and_beside_every_edge(axis):
    locate = Levels.grid(axis).locate
    edges, rng = locate.edges, np.random.default_rng(0)
    beside = [np.nextafter(edges, side) for side in (-np.inf, np.inf)]
    values = np.r_[edges, *beside, ranks_for(axis, rng, 20_000), 0.0, -0.0]
    assert np.all(np.diff(edges) > 0)
    assert np.array_equal(locate(values), np.searchsorted(edges, values, "right"))


@pytest.mark.parametrize("seed", range(8))
def test_locator_agrees_with_binary_search_on_crowded_edges(seed):
    rng = np.random.default_rng(seed)
    edges = np.unique(rng.normal(rng.normal(), 10.0 ** rng.integers(-9, 3), rng.integers(1, 300)))
    values = np.r_[rng.choice(edges, 3000), rng.normal(0, 3, 3000)]
    assert np.array_equal(Locator(edges)(values), np.searchsorted(edges, values, "right"))


@pytest.mark.parametrize("top", [1.0, 50.0])
@pytest.mark.parametrize("first", [-0.0, 0.0, 1e-320, 0.3])
def test_locator_puts_negative_values_before_edges_that_are_not(first, top):
    edges = np.linspace(first, top, 40)
    edges[0] = first
    values = np.tile(np.r_[edges, -edges, -1e20, 1e20, -5e-324], 60)
    assert np.array_equal(Locator(edges)(values), np.searchsorted(edges, values, "right"))
