"""Draw the next round of rows to check."""

from dataclasses import dataclass

import numpy as np

from greenlane.errors import InputError
from greenlane.stats.arrays import Floats, Ints
from greenlane.stats.directed.aim import aimed_depths
from greenlane.stats.directed.order import arrivals, priorities
from greenlane.stats.directed.schedule import opening_depths
from greenlane.stats.directed.slices import Pool
from greenlane.stats.directed.tickets import Campaign, DrawnChecks, write_tickets
from greenlane.stats.directed.weights import chances
from greenlane.stats.hashing import Words, derive, scramble
from greenlane.stats.proof import rows_needed
from greenlane.stats.tally import RIGHT, UNCHECKED

_USUAL_ROUNDS = 3
_LAST_RESORT = 1e-9  # The relative depth of slices that are drawn only when the others run out.


@dataclass(frozen=True, slots=True, kw_only=True)
class Draw:
    """The rows to check, in the order for the worksheet."""

    campaign: Campaign
    rows: Ints  # Positions in the pool.
    tickets: list[str]
    chance: Floats  # Over all rounds so far, once this one is done. Later rounds change it.


def draw_round(
    rank: Floats,
    size: int,
    checks: DrawnChecks | None = None,
    *,
    max_error: float | None = None,
    budget: float = 0.05,
    total: int | None = None,
    seed: int = 0,
    key: Ints | None = None,
) -> Draw:
    """Return up to `size` rows of the pool that have no verdict in `checks`.

    Every round takes the same whole pool, checked rows included. `key` names each row with a
    distinct integer; without it, the rows must stay in the same order. `total` is the number of
    checks planned over all rounds. It and `seed` count in the first round only.
    """
    key = np.arange(len(rank)) if key is None else key
    pool = Pool.from_rows(rank, key)
    campaign, slices, places = next_places(
        pool, size, checks, max_error=max_error, budget=budget, total=total, seed=seed
    )
    edges = pool.edges[slices]
    return Draw(
        campaign=campaign,
        rows=rows_at(pool, rank, priorities(campaign, key), slices, places),
        tickets=write_tickets(campaign, slices, places, edges),
        chance=chances_when_done(checks or DrawnChecks.none(campaign), slices, places, edges),
    )


def next_places(
    pool: Pool,
    size: int,
    checks: DrawnChecks | None = None,
    *,
    max_error: float | None = None,
    budget: float = 0.05,
    total: int | None = None,
    seed: int = 0,
) -> tuple[Campaign, Ints, Ints]:
    """Return the campaign, and the slice and place of each row to check. It needs only counts."""
    if checks is None:
        checks = DrawnChecks.none(_start(pool, size, max_error, budget, total, seed))
    campaign = checks.campaign
    if (campaign.fingerprint, campaign.sizes) != (pool.fingerprint, pool.sizes):
        raise InputError(
            "The checked rows were drawn from another pool, or its rows, scores or order have "
            "changed since. Pass the pool of the first round, with its checked rows still in it."
        )
    depths = _depths(checks, size, max_error, budget)
    places = min(int(checks.place.max(initial=0)) + 1 + size, max(pool.sizes))
    turn = arrivals(campaign, places) / np.maximum(depths / depths.max(), _LAST_RESORT)[:, None]
    turn[np.logical_or(*checks.outcomes(places))] = np.inf
    turn = turn.ravel()
    size = min(size, int(np.isfinite(turn).sum()))
    chosen = np.argpartition(turn, size - 1)[:size]
    # A first round arrives in random order, and any finished start of it is a smaller round. Later
    # ones begin with the slices that lag, which could sway the checker, so they are shuffled.
    order = scramble(chosen, derive(campaign.salt, 3)) if len(checks.place) else turn[chosen]
    return campaign, *np.divmod(chosen[np.argsort(order)], places)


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


def usual_total(size: int, max_error: float | None, budget: float, pools: int = 1) -> int:
    """Return the checks to plan for, given the first round over all pools and each one's budget."""
    if max_error is None:
        return size
    fewest = pools * rows_needed(max_error, budget)
    # Rounds this small can only be the start of a longer campaign.
    return 2 * fewest if _USUAL_ROUNDS * size < fewest else _USUAL_ROUNDS * size


def _start(
    pool: Pool, size: int, max_error: float | None, budget: float, total: int | None, seed: int
) -> Campaign:
    total = usual_total(size, max_error, budget) if total is None else total
    return Campaign(
        fingerprint=pool.fingerprint,
        seed=seed % 2**32,
        total=max(min(total, sum(pool.sizes)), 1),
        aimed=max_error is not None and total > size,  # One round leaves nothing to aim by.
        sizes=pool.sizes,
    )


def _depths(checks: DrawnChecks, size: int, max_error: float | None, budget: float) -> Floats:
    if max_error is not None:
        labelled = (checks.verdict != UNCHECKED).any()
        if labelled and (depths := aimed_depths(checks, size, max_error, budget)) is not None:
            return depths
        if checks.campaign.aimed:
            return opening_depths(checks.campaign, max_error, budget)
    return np.ones(len(checks.campaign.sizes))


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


def shortlist(pool: Pool, rank: Floats, priority: Words, slices: Ints, places: Ints) -> Ints:
    """Return the rows, of any batch, whose priority is low enough to be at these places.

    It keeps about twice as many as are needed and 40 more, so the chance of too few is below 1e-17.
    """
    depth = np.zeros(len(pool.sizes))
    np.maximum.at(depth, slices, 2 * (places + 1) + 40)
    share = depth / pool.sizes
    near = np.flatnonzero(priority <= share.max() * 2.0**64)
    return near[priority[near] <= share[pool.slice_of(rank[near])] * 2.0**64]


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
