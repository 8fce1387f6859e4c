import numpy as np
import pytest

import greenlane
from greenlane.stats.counting import count_rows
from greenlane.stats.grid import Levels
from greenlane.stats.weights import max_weights

RANK = np.arange(200.0)
SEGMENT = np.arange(200) % 2


def bounds(weight, segment=None, *, complete=False):
    keys = {"weight": weight * 1.0, "segment": segment, "count": np.ones(200)}
    tally = count_rows(Levels.exact(RANK), RANK, np.ones(200, np.int8), **keys)
    return max_weights(tally, np.ones(200, bool), complete=complete)


@pytest.mark.parametrize(
    ("weight", "segment"),
    [(np.where(RANK < 5, 50, 1), None), (300 - RANK, None), (1 + 99 * SEGMENT, SEGMENT)],
    ids=["steps", "a slope", "by segment"],
)
def test_weights_that_follow_the_score_or_the_segment_are_their_own_bounds(weight, segment):
    assert bounds(weight, segment) is None


def test_other_weights_are_bounded_by_the_heaviest_of_the_table():
    assert set(bounds(np.where(RANK == 0, 50, 1))) == {50}
    scattered = np.where(RANK % 10 == 0, 50, 1)  # All in the first segment.
    assert set(bounds(scattered, SEGMENT)) == {50}
    assert bounds(scattered, SEGMENT, complete=True).tolist() == np.where(SEGMENT, 1, 50).tolist()


def test_a_segment_without_heavy_rows_gets_no_proof_or_bound_of_its_own():
    rng, shop = np.random.default_rng(0), np.arange(600) % 2
    weight = np.where((shop == 0) & (rng.random(600) < 0.8), 100, 1)
    rows = {"score": rng.random(600), "correct": np.ones(600), "shop": shop, "w": weight}
    policy = greenlane.fit(rows, by="shop", weight="w", max_error=0.05)
    assert [s.threshold is None for s in policy.segments] == [False, True]
    assert "weighing over 100" in policy.verdict.assumes
    assert greenlane.audit(rows, by="shop", weight="w").segments["1"].accuracy_interval[0] < 0.6
