import numpy as np
import pytest
from scipy.special import expit

from greenlane.stats.counting import count_rows
from greenlane.stats.grid import Levels, choose_levels
from greenlane.stats.scales import Axis

AXES = [Axis(), Axis(event=True), Axis("logit"), Axis("logprob")]


def ranks_for(axis, rng, rows):
    return axis.rank(rng.normal(2, 7, rows).clip(-39, 39))


@pytest.mark.parametrize("rows", [5000, 300_000])
@pytest.mark.parametrize("axis", AXES)
def test_counts_are_exact_at_every_edge_and_requested_cut(axis, rows):
    rng = np.random.default_rng(1)
    rank, verdict = ranks_for(axis, rng, rows), rng.integers(-1, 3, rows).astype(np.int8)
    cut = float(np.median(rank))
    tally = count_rows(choose_levels(rank, axis, [cut]), rank, verdict)
    assert tally.is_exact == (rows == 5000)
    for threshold in (cut, *rng.choice(tally.edges, 10)):
        top, above = tally.edges[tally.level] >= threshold, verdict[rank >= threshold]
        assert tally.rows @ top == np.sum(above >= 0)
        assert tally.errors @ top == np.sum((above == 0) | (above == 2))
        assert tally.invented @ top == np.sum(above == 2)
        assert tally.unchecked @ top == np.sum(above == -1)


def test_tallies_on_the_grid_add():
    rng, levels = np.random.default_rng(3), Levels.grid(Axis())
    rank, verdict = expit(rng.normal(2, 3, 90_000)), rng.integers(2, size=90_000).astype(np.int8)

    def counts(part):
        tally = count_rows(levels, rank[part], verdict[part])
        place = np.searchsorted(levels.edges, tally.edges[tally.level])
        return np.array(
            [np.bincount(place, n, len(levels.edges)) for n in (tally.rows, tally.errors)]
        )

    assert np.array_equal(counts(slice(1000)) + counts(slice(1000, None)), counts(slice(None)))
