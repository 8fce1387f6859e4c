"""The thresholds that directed checks prove for their pool."""

from dataclasses import dataclass

import numpy as np

from greenlane.stats.arrays import Bools, Floats, Ints, max_by
from greenlane.stats.directed.boundary import most_errors
from greenlane.stats.directed.campaign import DrawnChecks
from greenlane.stats.directed.order import Queues
from greenlane.stats.directed.schedule import schedule
from greenlane.stats.proof import fallback_procedure


@dataclass(frozen=True, slots=True, kw_only=True)
class PoolProof:
    """An entry per candidate threshold, rising as in a Tally."""

    edges: Floats
    proved: Bools
    accepted: Ints  # The rows of the pool that it accepts.
    pool_rows: int
    missing: int  # Rows known to have been drawn that have no verdict. They count as wrong.


def prove_pool(checks: DrawnChecks, max_error: float, alpha: float) -> PoolProof:
    """Return which thresholds are proved to keep `max_error` among the pool's rows.

    With probability at least 1 - `alpha`, every threshold that is ever proved keeps it, however
    the rounds were aimed, whichever rows were left out, and however often this is called.
    """
    right, wrong = checks.counts()
    # No look that passes is longer, because all but its allowed errors are known to be right.
    queues = Queues.of(checks.campaign, int(right.sum() / (1 - max_error)) + 1)
    proved = proved_slices(checks, queues, max_error, alpha)
    # Only a drawn row can tell the edge of its slice.
    known, row = (part[::-1] for part in np.unique(checks.slice, return_index=True))
    drawn = max_by(checks.slice, checks.place + 1, len(right))
    return PoolProof(
        edges=checks.edge[row],
        proved=proved[known],
        accepted=checks.campaign.above[known],
        pool_rows=sum(checks.campaign.sizes),
        missing=int((drawn - right - wrong).sum()),
    )


def proved_slices(checks: DrawnChecks, queues: Queues, max_error: float, alpha: float) -> Bools:
    """Return whether each slice's edge is proved, from the safest down."""
    plan, above = schedule(checks.campaign, max_error, alpha), checks.campaign.above
    right = queues.running_total(checks.outcomes(queues.times.shape[1])[0])
    p_value, passing = np.ones(len(above)), np.ones(len(above), bool)
    for test in plan.tests:
        reached, some = test.rows <= right.shape[1], test.thresholds
        rows, errors = test.rows[reached], test.errors[reached]
        # A smaller alpha counts only if the larger ones pass too, which makes this a p-value.
        passes = (rows - right[some, rows - 1] <= errors) & (rows <= above[some, None])
        passing[some] &= passes.any(axis=1)
        p_value[some][passing[some]] = test.alpha
    # With enough rows known to be right, the pool keeps the limit whatever the others are.
    certain = above - np.cumsum(checks.counts()[0]) <= most_errors(above, max_error)
    certain &= not checks.campaign.future
    return fallback_procedure(np.where(certain, 0, p_value), plan.allocation) | certain
