from typing import get_args

import numpy as np
import pytest
from scipy.special import expit, log_expit, logit
from sklearn.isotonic import IsotonicRegression
from sklearn.linear_model import LogisticRegression

from greenlane.stats.calibration.curves import CurveMethod, calibrate

every_method = pytest.mark.parametrize("method", get_args(CurveMethod))
EVERYWHERE = np.linspace(-40, 40, 321)


def chance(z, wrong, at, method="auto", **settings):
    """Fit to rows and return the calibrated chance of no error at `at`."""
    levels, level = np.unique(np.clip(z, -40, 40), return_inverse=True)
    rows, errors = np.bincount(level)[None] * 1.0, np.bincount(level, wrong)[None]
    return expit(calibrate(levels, rows, errors, np.asarray(at), method=method, **settings)[0])


def sample(seed, n, truth):
    rng = np.random.default_rng(seed)
    z = rng.normal(1.5, 2.5, n)
    return z, rng.random(n) > expit(truth(z))


@pytest.mark.parametrize("anchored", [True, False])
@pytest.mark.parametrize("method", ["platt", "beta", "temperature"])
def test_scaling_matches_unpenalised_logistic_regression(method, anchored):
    def features(z):
        return np.c_[log_expit(z), -log_expit(-z)] if method == "beta" else z[:, None]

    z, wrong = sample(1, 20_000, lambda z: 0.5 * z - 0.4)
    at = np.linspace(-4, 8, 25)
    oracle = LogisticRegression(C=1e9, fit_intercept=method != "temperature", tol=1e-8)
    expected = oracle.fit(features(z), ~wrong).predict_proba(features(at))[:, 1]
    np.testing.assert_allclose(chance(z, wrong, at, method, anchored=anchored), expected, atol=1e-3)


def test_isotonic_method_matches_scikit_learn_away_from_the_ends():
    z, wrong = sample(2, 20_000, lambda z: z / 2)
    z, at = z.round(1), np.arange(-20, 50) / 10
    expected = IsotonicRegression().fit(z, ~wrong).predict(at)
    np.testing.assert_allclose(chance(z, wrong, at, "isotonic"), expected, atol=1e-5)


@every_method
def test_any_counts_give_a_finite_rising_curve_short_of_certainty(method):
    rng = np.random.default_rng(3)
    for _ in range(60):
        size = rng.choice([1, 2, 5, 200])
        z = np.sort(rng.normal(rng.normal(0, 10), rng.choice([0, 1e-8, 1, 60]), size)).clip(-40, 40)
        rows = rng.poisson(1, (3, size)) * rng.choice([1e-3, 1, 1e7])
        rate = [0, 1, rng.random(size), z < np.median(z), z > np.median(z)][rng.integers(5)]
        anchored, event = rng.random(2) < 0.5
        curves = calibrate(
            z, rows, rows * rate, EVERYWHERE, method=method, anchored=anchored, event=event
        )
        assert curves.shape == (3, len(EVERYWHERE))
        assert (np.abs(curves) < 17).all()
        assert (np.diff(curves) >= 0).all()


@every_method
def test_one_line_never_sees_the_errors_of_another(method):
    z, wrong = sample(4, 500, lambda z: z / 2)
    order, rows = np.argsort(z), np.ones((2, 500))
    first, second = (
        calibrate(z[order], rows, np.array([wrong, other])[:, order] * 1.0, z[order], method=method)
        for other in (wrong, ~wrong)
    )
    np.testing.assert_allclose(first[0], second[0], atol=1e-3)


@every_method
def test_wrong_rows_at_exactly_one_do_not_drive_the_fit(method):
    rng = np.random.default_rng(5)
    score = rng.random(2000)
    wrong = rng.random(2000) > score
    score[:20], wrong[:20] = 1, True
    fitted = chance(logit(score), wrong, logit([0.1, 0.9]), method)
    np.testing.assert_allclose(fitted, [0.1, 0.9], atol=0.06)


@every_method
@pytest.mark.parametrize("wrong", [np.arange(10) < 5, np.zeros(10)])
def test_ten_separable_or_faultless_rows_give_no_certainty(method, wrong):
    z = np.linspace(-2, 2, 10)
    fitted = chance(z, wrong, [-40, -0.25, 0.25, 40], method)
    assert fitted[0] > 5e-4
    assert fitted[-1] < 1 - 5e-4
    assert 0.05 < fitted[1] <= fitted[2] < 0.97


@every_method
def test_faultless_rows_earn_no_more_than_their_number_can_show(method):
    risk = 1 - chance(np.full(1000, logit(0.97)), np.zeros(1000), logit([0.97]), method)[0]
    assert 0.49 / 1000 < risk < 3 / 1000


@every_method
def test_a_backwards_score_gets_a_flat_curve(method):
    z, wrong = sample(6, 3000, lambda z: -z)
    fitted = chance(z, wrong, np.linspace(-4, 7, 12), method)
    assert np.ptp(fitted) < 0.01
    assert fitted[0] == pytest.approx(1 - wrong.mean(), abs=0.03)


@pytest.mark.parametrize("method", ["auto", "platt", "beta", "temperature"])
def test_a_curve_carries_on_beyond_the_data(method):
    rng = np.random.default_rng(7)
    score = rng.uniform(0.2, 0.8, 3000)
    fitted = chance(logit(score), rng.random(3000) > score, logit([0.1, 0.9]), method)
    np.testing.assert_allclose(fitted, [0.1, 0.9], atol=0.06)


def squared_error(truth, n, method):
    """Return the mean squared distance from the true chance, over ten samples of `n` rows."""
    at = np.sort(sample(99, 500, truth)[0])
    fits = [chance(*sample(seed, n, truth), at, method) for seed in range(10)]
    return np.mean((fits - expit(truth(at))) ** 2)


def test_auto_leaves_an_honest_score_nearly_alone():
    assert squared_error(lambda z: z, 100, "auto") < squared_error(lambda z: z, 100, "platt") / 3


@pytest.mark.parametrize(
    "truth", [lambda z: z / 3, lambda z: 2 * z, lambda z: z - 2, lambda z: 2 * np.tanh(z / 2)]
)
def test_auto_beats_isotonic_on_smooth_faults(truth):
    assert squared_error(truth, 300, "auto") < squared_error(truth, 300, "isotonic")


def test_auto_finds_a_step_given_many_rows():
    def step(z):
        return np.where(z > 2, 3.0, 0.0)

    assert squared_error(step, 5000, "auto") < squared_error(step, 5000, "beta") / 5


def test_auto_gives_each_large_tie_its_own_rate():
    z, rows = np.array([0.0, 1, 1.1, 3, 40]), np.full((1, 5), 1e5)
    risk = np.array([0.5, 0.48, 0.1, 0.09, 0.001])
    fitted = calibrate(z, rows, rows * risk, z, method="auto")[0]
    np.testing.assert_allclose(expit(-fitted), risk, rtol=0.02)


def test_an_unanchored_score_is_not_drawn_towards_its_face_value():
    z, wrong = np.linspace(-1.7, 1.7, 60), np.arange(60) % 20 == 5
    assert chance(z, wrong, z, anchored=False).mean() == pytest.approx(0.95, abs=0.025)
