"""Draw the next round of rows to check.

A slice's *depth* is the arrival time (see `order`) up to which its rows are to be checked. A round
takes the unchecked rows with the least ratio of arrival time to depth.
"""

import numpy as np

from greenlane.errors import InputError
from greenlane.stats.arrays import Floats, Ints, max_by
from greenlane.stats.directed.aim import aimed_depths
from greenlane.stats.directed.campaign import DrawnChecks
from greenlane.stats.directed.order import arrivals
from greenlane.stats.directed.pool import Pool
from greenlane.stats.directed.schedule import opening_depths
from greenlane.stats.hashing import Words, derive, scramble
from greenlane.stats.proof import rows_needed
from greenlane.stats.tally import UNCHECKED

_USUAL_ROUNDS = 3
_LAST_RESORT = 1e-9  # The relative depth of slices that are drawn only when the others run out.


def next_places(
    checks: DrawnChecks, size: int, max_error: float | None, alpha: float
) -> tuple[Ints, Ints]:
    """Return the slice and place of up to `size` rows that have no verdict, in worksheet order."""
    campaign = checks.campaign
    depths = _depths(checks, size, max_error, alpha)
    places = min(int(checks.place.max(initial=0)) + 1 + size, max(campaign.sizes))
    turn = arrivals(campaign, places) / np.maximum(depths / depths.max(), _LAST_RESORT)[:, None]
    turn[np.logical_or(*checks.outcomes(places))] = np.inf
    turn = turn.ravel()
    size = min(size, int(np.isfinite(turn).sum()))
    chosen = np.argpartition(turn, size - 1)[:size]
    # A first round arrives in random order, and any finished start of it is a smaller round. Later
    # ones begin with the slices that lag, which could sway the checker, so they are shuffled.
    order = scramble(chosen, derive(campaign.salt, 3)) if len(checks.place) else turn[chosen]
    return np.divmod(chosen[np.argsort(order)], places)


def split_size(size: int, unchecked: Ints) -> Ints:
    """Divide a round among segments that have these numbers of rows left to check.

    A proof takes as many checks in a small segment as in a large one, so the shares are equal, and
    what a small segment cannot use goes to the others. The largest get the remainder.
    """
    shares = np.zeros(len(unchecked), np.intp)
    for turn, segment in enumerate(np.argsort(unchecked, kind="stable").tolist()):
        shares[segment] = min(unchecked[segment], size // (len(unchecked) - turn))
        size -= int(shares[segment])
    return shares


def usual_total(size: int, max_error: float | None, alpha: float, pools: int) -> int:
    """Return the checks to plan for, given the first round over all pools and each one's alpha."""
    if max_error is None:
        return size
    fewest = pools * rows_needed(max_error, alpha)
    # Rounds this small can only be the start of a longer campaign.
    return 2 * fewest if _USUAL_ROUNDS * size < fewest else _USUAL_ROUNDS * size


def _depths(checks: DrawnChecks, size: int, max_error: float | None, alpha: float) -> Floats:
    if max_error is not None:
        labelled = (checks.verdict != UNCHECKED).any()
        if labelled and (depths := aimed_depths(checks, size, max_error, alpha)) is not None:
            return depths
        if checks.campaign.aimed:
            return opening_depths(checks.campaign, max_error, alpha)
    return np.ones(len(checks.campaign.sizes))


def shortlist(pool: Pool, rank: Floats, priority: Words, slices: Ints, places: Ints) -> Ints:
    """Return the rows, of any batch, whose priority is low enough to be at these places.

    It keeps about twice as many as are needed and 40 more, so the chance of too few is below 1e-17.
    """
    share = max_by(slices, 2.0 * (places + 1) + 40, len(pool.sizes)) / pool.sizes
    near = np.flatnonzero(priority <= share.max() * 2.0**64)
    return np.asarray(near[priority[near] <= share[pool.slice_of(rank[near])] * 2.0**64])


def rows_at(pool: Pool, rank: Floats, priority: Words, slices: Ints, places: Ints) -> Ints:
    """Return the row at each slice and place, given the whole pool or its shortlist."""
    rows = shortlist(pool, rank, priority, slices, places)
    slice_of = pool.slice_of(rank[rows])
    counts = np.bincount(slice_of, minlength=len(pool.sizes))
    if len(np.unique(priority[rows])) < len(rows):
        raise InputError("Two rows of the pool have the same id. Give each row its own.")
    if np.any(places >= counts[slices]):
        raise InputError("The pool changed while it was being read. Draw from a fixed copy of it.")
    rows = rows[np.lexsort((priority[rows], slice_of))]
    return rows[(np.cumsum(counts) - counts)[slices] + places]
