"""Each segment's departure from the pooled curve, shrunk by empirical Bayes."""

import numpy as np
from scipy.special import softmax

from greenlane.stats.arrays import Floats
from greenlane.stats.logistic import fit_logistic

# For each component of the prior: the standard deviation of the first term, and of the others.
_COMPONENTS = np.array([[0.04, 0.02], [0.25, 0.1], [0.7, 0.12], [0.6, 0.4], [2.0, 0.3], [2.0, 1.2]])
# A Dirichlet prior on the mixture weights, so that a few segments cannot rule a component out.
_PSEUDO_SEGMENTS = np.array([1.0, 0.6, 0.3, 0.3, 0.1, 0.1])[:, None]
_EM_STEPS = 60


def departures(pooled: Floats, terms: Floats, rows: Floats, errors: Floats) -> Floats:
    """Return the coefficients (segments, terms) that each segment adds to `pooled` log-odds.

    The prior is a mixture of normals, from "the same as the pool" to "quite unlike it", whose
    weights are estimated from all the segments. So like segments are pooled almost fully, and
    one odd segment is still free to differ. The result is the posterior mean over components.
    """
    coefficients = np.zeros((len(rows), len(terms)))
    seen = rows.any(axis=1)
    if not seen.any():
        return coefficients
    widths = _COMPONENTS[:, np.minimum(np.arange(len(terms)), 1)]
    fit = fit_logistic(
        pooled[None, None], widths[..., None] * terms, rows[seen], errors[seen], tolerance=0.05
    )
    likelihood = softmax(fit.log_evidence(), axis=0)
    membership = likelihood
    for _ in range(_EM_STEPS):
        # Leave-one-out EM: a segment's prior weights must not be drawn towards its own data.
        others = membership.sum(axis=1, keepdims=True) - membership
        membership = likelihood * (others + _PSEUDO_SEGMENTS)
        membership /= membership.sum(axis=0)
    coefficients[seen] = (membership[..., None] * fit.mode * widths[:, None]).sum(axis=0)
    return coefficients
