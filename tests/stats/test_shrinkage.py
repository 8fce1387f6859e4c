import numpy as np
import pytest
from scipy.stats import norm

from greenlane.stats.shrinkage import estimate_variance, log_bayes_factor


def scores(variance, size):
    rng = np.random.default_rng(0)
    information = rng.uniform(5, 50, size)
    return rng.normal(0, np.sqrt(information + variance * information**2)), information


def test_the_bayes_factor_is_a_ratio_of_normal_densities():
    score, information = scores(0.1, 20)
    with_effects, without = (
        norm.logpdf(score, 0, np.sqrt(information + v * information**2)).sum() for v in (0.3, 0)
    )
    assert log_bayes_factor(score, information, 0.3) == pytest.approx(with_effects - without)


def test_a_variance_is_recovered_and_none_is_found_in_noise():
    variance, evidence = estimate_variance(*scores(0.25, 2000), typical=2**-6)
    assert variance == pytest.approx(0.25, rel=0.1)
    assert estimate_variance(*scores(0, 2000), typical=2**-6)[1] < 0 < evidence
