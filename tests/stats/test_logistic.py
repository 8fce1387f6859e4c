import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import log_expit

from greenlane.stats.logistic import fit_logistic


def test_logistic_mode_and_evidence_match_an_optimiser_and_an_integral():
    z, rows = np.array([-1.0, 0.5, 2, 4]), np.array([40.0, 60, 80, 30])
    errors, basis = np.array([22.0, 20, 15, 2]), np.array([np.ones(4), z / 2])

    def log_joint(coefficients):
        log_odds = z + coefficients @ basis
        likelihood = log_expit(log_odds) @ (rows - errors) + log_expit(-log_odds) @ errors
        return likelihood - (coefficients**2).sum(axis=-1) / 2

    fit = fit_logistic(z[None, None], basis[None], rows[None], errors[None])
    best = minimize(lambda c: -log_joint(c), np.zeros(2)).x
    np.testing.assert_allclose(fit.mode[0, 0], best, atol=1e-4)
    axis = np.arange(-3, 3, 0.02)
    integral = np.exp(log_joint(np.stack(np.meshgrid(axis, axis), axis=-1))).sum() * 0.02**2
    assert fit.log_evidence()[0, 0] == pytest.approx(np.log(integral / (2 * np.pi)), abs=0.02)


@pytest.mark.parametrize(
    ("x", "rows", "rates"),
    [
        ([-12, 1, 4.7], [1e5, 1e3, 1e2], [1, 0, 0.3]),  # The first step overshoots by far.
        ([-0.46, 0, 4.7], [1e7, 1e5, 1e6], [1, 0, 0]),  # Separable.
        ([-12], [1e9], [0.3]),  # The two terms are collinear.
    ],
)
def test_a_flat_prior_reaches_the_maximum_likelihood_on_lopsided_counts(x, rows, rates):
    rows, terms = np.array(rows), np.array([np.ones(len(x)), x])
    errors = rows * rates

    def loss(coefficients):
        log_odds = coefficients @ terms
        return -(log_expit(log_odds) @ (rows - errors) + log_expit(-log_odds) @ errors)

    fit = fit_logistic(np.zeros((1, 1, 1)), 1e4 * terms[None], rows[None], errors[None])
    best = minimize(loss, np.zeros(2), method="Nelder-Mead", tol=1e-9).fun
    assert -fit.log_density[0, 0] == pytest.approx(best, abs=0.01)
