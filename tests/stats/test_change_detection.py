"""The sequential test: its formula, its false alarms and its speed of detection."""

from math import log

import numpy as np
import pytest

from greenlane.stats import change_detection as module
from greenlane.stats.change_detection import SEGMENT_HORIZON, split_alpha, watch


def rows(rng, *stretches):
    rate = np.concatenate([np.full(size, rate) for size, rate in stretches])
    return (rng.random(len(rate)) < rate) * 1.0, np.ones(len(rate))


def slack(runs, alpha=0.05):
    return 3 * np.sqrt(alpha * (1 - alpha) / runs)


@pytest.mark.parametrize("chunk", [7, 16_384])
def test_wealth_is_a_mixture_of_likelihood_ratios(monkeypatch, chunk):
    monkeypatch.setattr(module, "_CHUNK", chunk)
    wrong, mass = rows(np.random.default_rng(1), (40, 0.2))
    limit, horizon, odds = 0.05, 30, 0.05 / 0.95
    rates = [k * odds / (1 + k * odds) for k in (1.5, 2.5, 5, 12, 50)] + [0.05 + 0.7 * 0.95]
    stakes = [0.9 * horizon / ((horizon + k) * (horizon + k + 1)) for k in range(40)]
    stakes[0] += 0.1
    expected = []
    for now in range(1, 41):
        wealth = 1 - sum(stakes[:now])
        for start in range(now):
            errors, seen = wrong[start:now].sum(), now - start
            ratios = [(p / limit) ** errors * ((1 - p) / 0.95) ** (seen - errors) for p in rates]
            wealth += stakes[start] * np.mean(ratios)
        expected.append(log(wealth) / log(20))
    assert watch(wrong, mass, limit, 0.05, horizon).evidence == pytest.approx(expected)


def test_the_alphas_never_add_up_to_more_and_ignore_later_segments():
    overall, many = split_alpha(0.05, 20_000)
    assert 0.0499 < overall + many.sum() <= 0.05
    assert split_alpha(0.05, 3)[1].tolist() == many[:3].tolist()


def test_false_alarms_are_rare_at_exactly_the_limit():
    rng, runs = np.random.default_rng(2), 300
    fired = [watch(*rows(rng, (10_000, 0.02)), 0.02, 0.05).fired for _ in range(runs)]
    assert np.mean([each is not None for each in fired]) <= 0.05


def test_alpha_holds_and_is_used_when_nearly_all_the_stake_is_placed():
    rng, runs = np.random.default_rng(3), 1_000
    fired = [watch(*rows(rng, (1_500, 0.2)), 0.2, 0.05, horizon=5).fired for _ in range(runs)]
    assert 0.015 < np.mean([each is not None for each in fired]) <= 0.05 + slack(runs)


def test_a_late_jump_is_caught_soon_and_dated():
    rng, alpha = np.random.default_rng(4), split_alpha(0.05, 20)[0]
    runs = [watch(*rows(rng, (5_000, 0.01), (1_500, 0.1)), 0.02, alpha) for _ in range(200)]
    assert np.median([run.fired - 4_999 for run in runs]) <= 150
    assert np.median([abs(run.onset - 5_000) for run in runs]) <= 20


def test_a_very_long_history_hides_nothing():
    run = watch(*rows(np.random.default_rng(5), (500_000, 0.001), (1_000, 0.1)), 0.02, 0.05)
    assert 500_000 < run.fired < 500_600


def test_the_last_of_twenty_segments_is_named_soon():
    rng, alpha = np.random.default_rng(6), split_alpha(0.05, 20)[1][-1]
    streams = (rows(rng, (250, 0.01), (60, 0.6)) for _ in range(300))
    assert np.median([watch(*s, 0.02, alpha, SEGMENT_HORIZON).fired - 249 for s in streams]) <= 12


@pytest.mark.parametrize("kind", ["ruined clusters", "light rows fail more"])
def test_uneven_masses_keep_alpha_and_still_detect(kind):
    rng, runs = np.random.default_rng(7), 300

    def alarms(times):
        fired = 0
        for _ in range(runs):
            if kind == "ruined clusters":
                mass, rate = rng.integers(1, 20, 1_500) * 1.0, 0.02
            else:  # Weighted, (0.12 + 10 x 0.01) / 11 is exactly the limit.
                light = rng.random(1_500) < 0.5
                mass, rate = np.where(light, 1.0, 10.0), np.where(light, 0.12, 0.01)
            wrong = mass * (rng.random(1_500) < rate * times)
            fired += watch(wrong, mass, 0.02, 0.05).fired is not None
        return fired / runs

    assert alarms(1) <= 0.05 + slack(runs)
    assert alarms(3) >= 0.95
