"""Each row's inclusion probability, for estimates that describe the pool. No proof uses it."""

import numpy as np

from greenlane.stats.arrays import Floats, Ints
from greenlane.stats.directed.campaign import DrawnChecks
from greenlane.stats.tally import RIGHT

_STRATA = 20


def chances(checks: DrawnChecks) -> Floats:
    """Return, for each row, the share of the pool's rows near its score that have been checked.

    Later rounds depend on earlier labels, so exact chances are out of reach. Post-stratifying
    also makes up for unfinished rounds. The inverses add up to the pool's size.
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


def chances_when_done(checks: DrawnChecks, slices: Ints, places: Ints, edges: Floats) -> Floats:
    """Return the chance of each row of a new round, once that round has been checked."""
    if not len(checks.place) and not checks.campaign.aimed:  # A simple random sample.
        return np.full(len(slices), len(slices) / sum(checks.campaign.sizes))
    done = DrawnChecks(
        campaign=checks.campaign,
        slice=np.r_[slices, checks.slice],
        place=np.r_[places, checks.place],
        edge=np.r_[edges, checks.edge],
        verdict=np.r_[np.full(len(slices), RIGHT), checks.verdict],
    )
    return chances(done)[: len(slices)]
