import numpy as np
import pytest

from greenlane.stats.directed.boundary import Spending, looks, most_errors


def chance_of_passing(pool: int, wrong: int, rows: list[int], errors: list[int]) -> float:
    """Draw from the urn one row at a time, and add up the paths that pass a look."""
    allowed, seen = dict(zip(rows, errors, strict=True)), np.arange(wrong + 1)
    paths, passed = (seen == 0).astype(float), 0.0
    for drawn in range(min(max(rows, default=0), pool)):
        failing = paths * (wrong - seen) / (pool - drawn)
        paths = paths - failing + np.r_[0, failing[:-1]]
        passing = seen <= allowed.get(drawn + 1, -1)
        passed += paths[passing].sum()
        paths[passing] = 0
    return passed


@pytest.mark.parametrize("alpha", [0.002, 0.05])
@pytest.mark.parametrize(
    ("pools", "planned", "max_error"),
    [
        ((20_000,), 300, 0.02),
        ((3000, 3499, 4000), 600, 0.05),
        ((150, 199, 200), 200, 0.1),
        ((5000,), 1500, 0.3),
        ((900,), 40, 0.8),
    ],
)
def test_looks_keep_within_alpha_and_use_much_of_it(
    pools: tuple[int, ...], planned: int, max_error: float, alpha: float
) -> None:
    rows, errors = looks(pools, Spending(planned / 2, planned), max_error, alpha, future=False)
    used = [
        chance_of_passing(pool, int(pool * max_error + 1e-9) + 1, rows.tolist(), errors.tolist())
        for pool in pools
    ]
    assert 0.6 * alpha < max(used) <= alpha * (1 + 1e-9)


def test_a_pool_exactly_at_the_limit_keeps_it() -> None:
    assert most_errors(np.array([100, 99]), 0.29).tolist() == [29, 28]
