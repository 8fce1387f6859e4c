import numpy as np
import pytest
from scipy.special import comb
from scipy.stats import binom

from greenlane.stats import binomial

COUNTS = np.arange(41)


@pytest.mark.parametrize("rate", [0, 0.02, 0.5, 1])
def test_probabilities_match_scipy(rate):
    np.testing.assert_allclose(binomial.pmf(COUNTS, 40, rate), binom.pmf(COUNTS, 40, rate))


def test_the_maximised_likelihood_is_that_at_the_rate_seen():
    expected = binom.logpmf(COUNTS, 40, COUNTS / 40) - np.log(comb(40, COUNTS))
    np.testing.assert_allclose(binomial.max_log_likelihood(COUNTS, 40), expected, atol=1e-10)
