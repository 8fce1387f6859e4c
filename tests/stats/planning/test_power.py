"""The chance of a proof, against the proof itself."""

import numpy as np
import pytest
from scipy.stats import binom

from greenlane.stats.counting import count_rows
from greenlane.stats.grid import Levels
from greenlane.stats.planning.power import chance_of_proof, checks_for_chance
from greenlane.stats.proof import proved_levels


def tally_of(right, **keys):
    rank = np.arange(len(right), dtype=float)
    return count_rows(Levels.exact(rank), rank, right.astype(np.int8), **keys)


@pytest.mark.parametrize(("rows", "rate", "limit"), [(700, 0.01, 0.02), (900, 0.075, 0.1)])
def test_chance_of_proof_is_that_of_the_real_proof(rows, rate, limit):
    rng, runs = np.random.default_rng(1), 1_500
    tallies = (tally_of(rng.random(rows) >= rate) for _ in range(runs))
    seen = np.mean([proved_levels(tally, limit, 0.05)[0] for tally in tallies])
    assert 0.1 < seen < 0.9
    assert chance_of_proof(rows, rate, limit, 0.05) == pytest.approx(seen, abs=2 / runs**0.5)


@pytest.mark.parametrize("rows", [100, 149, 500, 3_000])
def test_chance_of_proof_never_beats_a_single_test(rows):
    allowed = (binom.cdf(np.arange(rows), rows, 0.02) <= 0.05).sum() - 1
    assert chance_of_proof(rows, 0.01, 0.02, 0.05) <= binom.cdf(allowed, rows, 0.01) + 1e-9
    assert chance_of_proof(rows, 0.02, 0.02, 0.05) <= 0.05


def test_checks_for_a_chance_at_the_edges():
    assert checks_for_chance(0.8, 0.0, 0.02, 0.05) == 149
    assert checks_for_chance(0.8, 0.02, 0.02, 0.05) is None
    assert checks_for_chance(0.8, 0.199, 0.2, 0.05) is None
