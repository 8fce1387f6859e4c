"""How deep into each slice the next round should go. The promise does not depend on any of it."""

import numpy as np
from scipy.special import expit, logit, ndtri, pdtr, softmax

from greenlane.stats.arrays import Bools, Floats, Ints
from greenlane.stats.directed.campaign import Campaign, DrawnChecks
from greenlane.stats.directed.order import Queues
from greenlane.stats.directed.prove import proved_slices
from greenlane.stats.directed.schedule import schedule

_POWERS = (0.5, 0.25, 0.05)  # The power to aim for, lowered in turn if no threshold has it.


def aimed_depths(checks: DrawnChecks, size: int, max_error: float, alpha: float) -> Floats | None:
    """Return the depths that would prove the widest threshold within reach; None if none is."""
    campaign = checks.campaign
    right, wrong = checks.counts()
    done = int((right + wrong).sum())
    left = max(campaign.total - done, size) if done < campaign.total else max(done // 2, size)
    queues = Queues.of(campaign, done + left)
    proved = np.flatnonzero(proved_slices(checks, queues, max_error, alpha)).max(initial=-1)
    known_right, known_wrong = checks.outcomes(queues.times.shape[1])
    unknown = ~(known_right | known_wrong)
    found = queues.running_total(known_wrong)
    risk = _risk(campaign, right, wrong, max_error)
    expected_wrong = queues.running_total(unknown * risk[:, None])

    plan = schedule(campaign, max_error, alpha)
    starts = np.flatnonzero(plan.allocation)
    # By power, checkpoint and threshold: the arrival time of the first look with that power. The
    # errors among unchecked rows are taken to be Poisson.
    needed = np.zeros((len(_POWERS), len(starts), len(right)))
    for test in plan.tests:
        reached, some = test.rows <= done + left, test.thresholds
        last = test.rows[reached] - 1
        allowed, expected = test.errors[reached] - found[some, last], expected_wrong[some, last]
        chance = np.where(allowed >= 0, pdtr(np.maximum(allowed, 0), expected), 0)
        time = queues.times.ravel()[queues.members[some, last]]
        time[(expected == 0) & (allowed >= 0) & np.isfinite(time)] = 0
        likely = np.where(chance >= np.array(_POWERS)[:, None, None], time, np.inf)
        needed[:, np.searchsorted(starts, test.start), some] = likely.min(axis=2, initial=np.inf)
    target = np.arange(len(right))
    unproved = (target > proved) & (target >= starts[:, None])
    for times in needed:
        if (depths := _widest(times, unproved, queues.times, unknown, left)) is not None:
            return depths
    return None


def _widest(
    needed: Floats, unproved: Bools, times: Floats, unknown: Bools, left: int
) -> Floats | None:
    """Return the depths for the widest unproved threshold that `left` more checks can reach."""
    # To reach a target, a slice must go as deep as any threshold from there to the target needs.
    on_the_way = np.where(np.tri(len(times), dtype=bool), needed[:, None, :], 0)
    depths = np.maximum.accumulate(on_the_way[..., ::-1], axis=2)[..., ::-1]
    unproved = unproved & np.isfinite(depths[..., 0])
    depths, target = depths[unproved], np.nonzero(unproved)[1]
    cost = np.zeros(len(depths), np.intp)
    for index, own in enumerate(times):
        cost += np.searchsorted(own[unknown[index]], depths[:, index], side="right")
    within = np.flatnonzero((cost > 0) & (cost <= left))
    if not len(within):
        return None
    best: Floats = depths[within[np.lexsort((cost[within], -target[within]))[0]]]
    return best


def _risk(campaign: Campaign, right: Ints, wrong: Ints, max_error: float) -> Floats:
    """Return each slice's posterior mean error rate, over a grid of sigmoids with a floor."""
    grid = np.meshgrid(np.linspace(-2.4, 2.6, 21), [0.5, 1, 1.6, 2.4, 3.5], [0.02, 0.15, 0.4, 0.7])
    crossing, slope, floor = (values.reshape(-1, 1) for values in grid)
    ceiling = 0.7 + 0.3 * max_error
    rise = expit(logit(max_error / ceiling) + slope * (ndtri(campaign.middles) - crossing))
    curves = floor * max_error + (ceiling - floor * max_error) * rise
    log_prior = -2 * floor - np.log(slope / 1.6) ** 2
    posterior = softmax(log_prior[:, 0] + np.log(curves) @ wrong + np.log1p(-curves) @ right)
    risk: Floats = posterior @ curves
    return risk
