from typing import get_args

import numpy as np
import pytest
from scipy.special import expit

from greenlane.stats.calibration.curves import CurveMethod, calibrate, calibrate_segments

every_method = pytest.mark.parametrize("method", get_args(CurveMethod))
Z = np.linspace(-2, 5, 20)


def draw(seed, sizes, truth):
    """Return rows and errors (segments, levels), given each segment's size and true log-odds."""
    rng = np.random.default_rng(seed)
    rows = rng.multinomial(sizes, np.full(len(Z), 1 / len(Z)))
    return rows * 1.0, rng.binomial(rows, expit(-truth)) * 1.0


def borrowed(rows, errors, method="auto"):
    return expit(calibrate_segments(Z, rows[None], errors[None], Z, method=method)[0])


def alone(rows, errors, method="auto"):
    return expit(calibrate(Z, rows, errors, Z, method=method))


def pooled(rows, errors, method="auto"):
    return alone(rows.sum(axis=0)[None], errors.sum(axis=0)[None], method)


@every_method
def test_a_big_segment_gets_about_what_it_would_alone(method):
    counts = draw(0, [20_000] * 3, np.array([Z, Z / 3 - 0.5, 1.5 * Z + 1]))
    np.testing.assert_allclose(borrowed(*counts, method), alone(*counts, method), atol=0.025)


@every_method
def test_an_empty_segment_gets_the_pool_and_a_thin_clean_one_stays_near_it(method):
    rows, errors = draw(1, [0, 8, *[400] * 10], Z / 2)
    errors[1] = 0
    fitted, pool = borrowed(rows, errors, method), pooled(rows, errors, method)[0]
    np.testing.assert_allclose(fitted[0], pool, atol=0.04 if method == "isotonic" else 1e-3)
    assert np.mean(fitted[1] - pool) < np.mean(1 - pool) / 3  # Its own rows say 1.
    assert fitted[1].max() < 0.98


@pytest.mark.parametrize("spread", [0.0, 0.5, 1.5])
def test_borrowing_beats_splitting_and_costs_little_when_pooling_is_right(spread):
    truth = 0.6 * Z + np.random.default_rng(2).normal(0, spread, (100, 1))
    samples = [draw(seed, [40] * 100, truth) for seed in range(4)]
    ours, split, merged = (
        np.mean([(fit(*counts) - expit(truth)) ** 2 for counts in samples])
        for fit in (borrowed, alone, pooled)
    )
    assert ours < min(split, merged + 0.1 * split)


def test_one_odd_segment_among_many_like_ones_is_believed():
    truth = np.tile(Z, (200, 1))
    truth[0] -= 3
    fitted = borrowed(*draw(4, [150] * 200, truth))
    assert np.abs(fitted[0] - expit(truth[0])).mean() < 0.1  # The others are 0.45 away.


def test_a_temperature_per_segment_stays_a_temperature():
    rows, errors = draw(5, [3000] * 2, np.array([Z / 2 + 1, Z - 1]))
    at = np.array([0.0, 1, 2])
    curves = calibrate_segments(Z, rows[None], errors[None], at, method="temperature")[0]
    np.testing.assert_allclose(curves, curves[:, 1:2] * at, atol=1e-3)


@every_method
def test_awkward_segments_and_lines_give_finite_rising_curves(method):
    rows, errors = draw(6, [0, 1, 500, 10**7, 500], -Z)
    errors[3], errors[4] = 0, rows[4]
    lines = np.array([1, 0.01, 0])[:, None, None]
    z, at = np.r_[-40, Z[1:-1], 40], np.linspace(-40, 40, 81)
    curves = calibrate_segments(z, rows * lines, errors * lines, at, method=method)
    assert curves.shape == (3, 5, 81)
    assert (np.abs(curves) < 17).all()
    assert (np.diff(curves) >= 0).all()
