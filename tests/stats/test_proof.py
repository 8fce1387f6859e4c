import numpy as np
import pytest
from scipy.stats import binom

from greenlane.stats import proof
from greenlane.stats.counting import count_rows
from greenlane.stats.grid import Levels

LIMIT = 0.05


def tally(rank, wrong, **keys):
    return count_rows(Levels.exact(rank), rank, (~wrong).astype(np.int8), **keys).checked()


@pytest.mark.parametrize("errors", [0, 1, 9, 200])
def test_rows_needed_and_errors_allowed_are_the_least_and_the_most(errors):
    rows = proof.rows_needed(0.02, 0.05, errors)
    assert binom.cdf(errors, rows, 0.02) <= 0.05 < binom.cdf(errors, rows - 1, 0.02)
    assert proof.errors_allowed(rows, 0.02, 0.05) == errors
    assert proof.errors_allowed(rows - 1, 0.02, 0.05) == errors - 1


@pytest.mark.parametrize("rows", [59, 60, 100, 333, 5000, 10**7])
def test_checkpoints_allocate_exactly_alpha(rows):
    places, amounts = proof.checkpoints(rows, LIMIT, 0.05)
    assert amounts.sum() == pytest.approx(0.05)
    assert places.max() <= rows


def test_alpha_passes_through_proved_tests_and_is_lost_at_a_failed_one():
    p = np.array([0.001, 0.01, 0.03, 0.2, 0.001, 0.02, 0.001, 0.001])
    handed = np.array([0, 0.02, 0.01, 0, 0, 0.01, 0.01, 0])
    assert proof.fallback_procedure(p, handed).tolist() == [0, 1, 1, 0, 0, 0, 1, 1]


def test_the_fewest_clean_rows_prove_a_limit_and_one_fewer_do_not():
    for rows, proved in ((149, True), (148, False)):
        levels = proof.proved_levels(
            tally(np.arange(rows) / rows, np.zeros(rows, bool)), 0.02, 0.05
        )
        assert levels.any() == proved


SHAPES = {  # The risk at each of 1,000 equally likely places, from the top down.
    "flat": np.full(1000, LIMIT * 1.01),
    "rising": np.linspace(0, 4 * LIMIT, 1000),
    "bad top": np.r_[np.full(50, 0.15), np.full(550, 0.01), np.full(400, 0.25)],
    "hovering": np.tile(np.r_[np.full(50, 0.1 * LIMIT), np.full(50, 1.92 * LIMIT)], 10),
    "bad, then at the limit": np.r_[np.full(200, 0.06), np.full(800, 0.048)],
}


@pytest.mark.parametrize("ties", [1, 250])
@pytest.mark.parametrize("shape", SHAPES)
def test_no_bad_threshold_is_proved_whatever_the_shape_of_the_risk(shape, ties, allowed_breaks):
    rng, risk, runs = np.random.default_rng(5), SHAPES[shape], 1000
    bad = np.cumsum(risk) / np.arange(1, 1001) > LIMIT
    breaks, shares = 0, []
    for _ in range(runs):
        place = rng.integers(1000, size=1500)
        counted = tally(-((place // ties + 1.0) * ties - 1), rng.random(1500) < risk[place])
        proved = (-counted.edges[proof.proved_levels(counted, LIMIT, 0.05)]).astype(int)
        breaks += bad[proved].any()
        shares.append(proved.max(initial=0) / 1000)
    assert breaks <= allowed_breaks(runs)
    if shape in ("rising", "bad top"):
        assert np.mean(shares) > (0.15 if shape == "rising" else 0.45)


def accepted(counted):
    return np.maximum.accumulate(proof.proved_levels(counted, LIMIT, 0.05)).mean()


def test_a_clean_top_of_far_under_one_percent_is_proved():
    rng, rank = np.random.default_rng(8), -np.arange(90_000.0)
    counted = tally(rank, (rank < -200) & (rng.random(90_000) < 0.9))
    assert 200 <= accepted(counted) * 90_000 < 210


def test_acceptance_grows_without_a_cliff_as_clusters_are_added():
    rng, shares = np.random.default_rng(9), []
    for clusters in range(120, 260, 15):
        cluster, proved = np.arange(6 * clusters) // 6, []
        for _ in range(30):
            rank = rng.random(len(cluster))
            wrong = rng.random(len(rank)) < np.where(rank > 0.25, 0.008, 0.4)
            proved.append(accepted(tally(rank, wrong, cluster=cluster)))
        shares.append(np.mean(proved))
    assert min(shares[1:]) > 0.6


@pytest.mark.parametrize("clustered", [False, True])
def test_a_light_top_is_proved_despite_heavy_rows_below_and_only_if_safe(clustered, allowed_breaks):
    rng, rank = np.random.default_rng(10), np.arange(1025.0)
    keys = {"weight": np.where(rank < 25, 50.0, 1.0)}
    keys |= {"cluster": np.arange(1025) // 2} if clustered else {}

    def runs(risk, count):
        samples = (tally(rank, rng.random(1025) < risk, **keys) for _ in range(count))
        return [accepted(each) for each in samples]

    assert np.count_nonzero(runs(LIMIT * 1.01, 500)) <= allowed_breaks(500)
    assert np.mean(runs(np.where(rank < 25, 0.5, 0.01), 20)) > 0.9


@pytest.mark.parametrize("narrow", [False, True])
def test_every_checkpoint_can_pass_and_together_they_spend_alpha(narrow):
    rng = np.random.default_rng(0)
    for rows, limit in zip(
        rng.integers(300, 30_000, 150), rng.uniform(0.01, 0.3, 150), strict=True
    ):
        places, amounts = proof.checkpoints(int(rows), float(limit), 0.05, narrow)
        assert amounts.sum() == pytest.approx(0.05)
        assert np.all(binom.cdf(0, places, limit) <= amounts * (1 + 1e-9))
        assert places.max() <= rows


def test_scarce_checks_spend_no_alpha_where_it_could_recover_nothing():
    places, amounts = proof.checkpoints(330, 0.02, 0.05)
    assert (places.tolist(), amounts.tolist()) == ([149], pytest.approx([0.05]))
