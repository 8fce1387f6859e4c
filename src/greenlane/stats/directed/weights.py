"""The chance that each row had of being checked, for estimates that describe the pool."""

import numpy as np

from greenlane.stats.arrays import Floats
from greenlane.stats.directed.tickets import DrawnChecks

_STRATA = 20


def chances(checks: DrawnChecks) -> Floats:
    """Return, for each row, the share of the pool's rows near its score that have been checked.

    Later rounds depend on earlier labels, so exact chances are out of reach. These are taken after
    the fact, which also makes up for unfinished rounds. Their inverses add up to the pool's size.
    """
    sizes, above = np.array(checks.campaign.sizes), checks.campaign.above
    checked = np.add(*checks.counts())
    if not checked.any():
        return np.full(len(checks.slice), np.nan)
    stratum = (above - sizes) * _STRATA // above[-1]
    # A stratum with no checked row joins the nearest that has one.
    seen = np.unique(stratum[checked > 0])
    stratum = np.abs(stratum[:, None] - seen).argmin(axis=1)
    share = np.bincount(stratum, checked) / np.bincount(stratum, sizes)
    return np.asarray(share[stratum[checks.slice]], float)
