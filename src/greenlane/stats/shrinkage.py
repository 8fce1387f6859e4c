"""Empirical Bayes for a group of normal random effects, such as one intercept per class.

Each effect's log-likelihood is taken to be quadratic and independent of the others, with gradient
`score` and curvature `information` at zero. If the effects are Normal(0, v), then marginally
score ~ Normal(0, information + v * information^2).
"""

import numpy as np

from greenlane.stats.arrays import Floats

# The prior on log2(v / typical v) is normal, on this grid.
_LOG2_RATIOS = np.arange(-10.0, 12.5, 0.5)
_LOG2_SD = 3.5


def log_bayes_factor(score: Floats, information: Floats, variance: Floats | float) -> Floats:
    """Return the evidence for this `variance` against no effects, which lie on the last axis."""
    ratio = variance * information
    return np.asarray((variance * score**2 / (1 + ratio) - np.log1p(ratio)).sum(axis=-1) / 2)


def estimate_variance(score: Floats, information: Floats, typical: float) -> tuple[float, float]:
    """Return exp of the posterior mean of log v, and the log Bayes factor against no effects."""
    variances = typical * 2**_LOG2_RATIOS
    log_likelihood = [log_bayes_factor(score.ravel(), information.ravel(), v) for v in variances]
    log_prior = -np.square(_LOG2_RATIOS / _LOG2_SD) / 2
    joint = log_likelihood + log_prior - np.logaddexp.reduce(log_prior)
    log_evidence = np.logaddexp.reduce(joint)
    return float(typical * 2 ** (np.exp(joint - log_evidence) @ _LOG2_RATIOS)), float(log_evidence)
