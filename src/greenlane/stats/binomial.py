"""The binomial distribution, without the cost of importing `scipy.stats`."""

from typing import Any

import numpy as np
from scipy.special import gammaln, xlog1py, xlogy

from greenlane.stats.arrays import Floats


def pmf(count: Any, rows: Any, rate: Any) -> Floats:
    """Return P[Binomial(rows, rate) = count]. Fractions are interpolated by the gamma function."""
    log_ways = gammaln(rows + 1) - gammaln(count + 1) - gammaln(rows - count + 1)
    return np.asarray(np.exp(log_ways + xlogy(count, rate) + xlog1py(rows - count, -rate)))


def max_log_likelihood(count: Floats, rows: Floats) -> Floats:
    """Return the log-likelihood of each count at the rate count / rows, less the coefficient."""
    others = rows - count
    return np.asarray(xlogy(count, count) + xlogy(others, others.clip(0)) - xlogy(rows, rows))
