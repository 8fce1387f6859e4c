"""Where alpha is allocated and where the looks lie. None of it depends on a label.

It all scales with `needed`, the fewest checks that prove the limit if none is wrong. `plenty` is
the planned checks as a multiple of that. These choices affect power, never validity.
"""

from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from greenlane.stats.arrays import Floats, Ints
from greenlane.stats.directed.boundary import Spending, looks
from greenlane.stats.directed.campaign import Campaign
from greenlane.stats.proof import rows_needed

# Thresholds within this ratio of each other share their looks. Without aiming, the length of each
# queue is known closely in advance, so it pays to tell more of them apart.
_AIMED_GROUP, _EVEN_GROUP = 0.75, 0.88
_SMALLEST_GROUP = 0.04  # Thresholds that accept less of the pool than this form one group.
# Multiples of `needed`: the least first round that gets tests of its own, if even and if aimed.
_EVEN_ALONE, _AIMED_ALONE = 1.2, 2.4


@dataclass(frozen=True, slots=True)
class _FirstTest:
    """How an aimed first round is tested by itself."""

    queue: float  # The least that is tested, as a multiple of `needed`.
    at_reach: float  # The share of alpha allocated to the first threshold with such a queue.
    spent: float  # The share of alpha spent on looks at the end of the round.


# From this multiple of `needed`, a round has queues long enough to pass with an error in them.
_ROOMY = 3.8
_CLEAN, _WITH_AN_ERROR = _FirstTest(1.42, 0.65, 0.55), _FirstTest(1.8, 0.8, 0.75)


@dataclass(frozen=True, slots=True)
class Looks:
    """The looks of some thresholds, given the alpha of every checkpoint from `start` on."""

    start: int
    thresholds: slice
    alpha: float
    rows: Ints
    errors: Ints


@dataclass(frozen=True, slots=True)
class Schedule:
    allocation: Floats  # The alpha added just before each threshold.
    tests: tuple[Looks, ...]  # For any one threshold, in order of falling alpha.


def _main_checkpoint(plenty: float, aimed: bool) -> float:
    """Return the share of the pool at which most of alpha is allocated.

    The narrower it is, the more likely it is safe, but the more checks it takes to get from there
    to a wide threshold.
    """
    return max(min(0.8 / plenty, 0.4) if aimed else min(1.35 / plenty, 1), 0.15)


def _checkpoints(plenty: float, aimed: bool) -> list[tuple[float, float]]:
    """Return (share of the pool, share of alpha). Few checks cannot afford many starts."""
    spares = [  # Each with the least `plenty` at which it is used.
        (0.5, 0.25, 2.7),  # Needs no extra checks at the top, and recovers from bad luck there.
        (1.0, 0.04, 8),  # For a score whose top is its worst part.
        (0.04, 0.04, 12),  # These two watch for a small safe top.
        (0.01, 0.02, 40),
    ]
    points = [(place, share) for place, share, least in spares if plenty >= least]
    return [(_main_checkpoint(plenty, aimed), 1 - sum(share for _, share in points)), *points]


def _spending(narrowest: float, widest: float, total: int, aimed: bool) -> Spending:
    """Aiming gives a threshold between its even share of the checks and nearly all of them."""
    if aimed:
        return Spending(0.6 * widest**0.7 * total, 0.93 * total)
    return Spending(0.7 * narrowest * total, 0.95 * narrowest * total)


def stands_alone(opening: int, max_error: float, alpha: float) -> bool:
    """Return whether a first round of this size is worth tests of its own."""
    return opening >= _AIMED_ALONE * rows_needed(max_error, alpha)


def opening_depths(campaign: Campaign, max_error: float, alpha: float) -> Floats:
    """Return relative depths that favour the top, but see enough of the rest to aim by."""
    needed, above = rows_needed(max_error, alpha), campaign.above
    plenty = campaign.total / needed
    main = _main_checkpoint(plenty, aimed=True)
    # A tie may carry the checkpoint much further down.
    top = max(above[np.searchsorted(above / above[-1], main - 1e-9)] / above[-1], 0.35)
    # A plan that barely suffices has next to nothing to spare for rows it cannot hope to accept.
    spare = min(max((plenty - 1) / 0.3, 0.02), 1)
    # The more that one round can prove, the further down it must reach.
    alone = stands_alone(campaign.opening, max_error, alpha)
    fall = np.maximum(
        (top / campaign.middles) ** (3 * needed / campaign.opening if alone else 3), 0.1
    )
    return np.where(campaign.middles < top, 1, spare * fall)


def _first_test(campaign: Campaign, needed: int) -> _FirstTest:
    return _WITH_AN_ERROR if campaign.opening >= _ROOMY * needed else _CLEAN


def _first_queues(campaign: Campaign, max_error: float, alpha: float) -> Floats:
    """Return how long each queue is likely to be after the first round; 0 if too short to test."""
    if not (campaign.aimed and stands_alone(campaign.opening, max_error, alpha)):
        return np.zeros(len(campaign.sizes))
    depths = opening_depths(campaign, max_error, alpha)
    queues = campaign.above * depths * campaign.opening / (depths @ campaign.sizes)
    needed = rows_needed(max_error, alpha)
    long_enough = queues >= min(_first_test(campaign, needed).queue * needed, queues.max())
    return np.where(np.maximum.accumulate(long_enough), queues, 0.0)


def schedule(campaign: Campaign, max_error: float, alpha: float) -> Schedule:
    # The schedule does not depend on these two, so equal pools share one entry of the cache.
    return _schedule(replace(campaign, fingerprint=0, seed=0), max_error, alpha)


@lru_cache(maxsize=256)
def _schedule(campaign: Campaign, max_error: float, alpha: float) -> Schedule:
    above, total, aimed = campaign.above, campaign.total, campaign.aimed
    share, needed = above / above[-1], rows_needed(max_error, alpha)
    open_ended = bool(campaign.opening) and not aimed
    if open_ended and total < _EVEN_ALONE * needed:  # Only more rounds can prove anything.
        total = min(3 * needed, int(above[-1]))
    points, queues = _checkpoints(total / needed, aimed), _first_queues(campaign, max_error, alpha)
    ((main, most), *spares), alone = points, _first_test(campaign, needed)
    if queues.any() and (reach := float(share[queues > 0][0])) > main:
        # The first round cannot test the main checkpoint, so the first spare moves to its reach.
        points = [
            (main, most + spares[0][1] - alone.at_reach),
            (reach, alone.at_reach),
            *spares[1:],
        ]
    elif open_ended and main > 0.3:  # Later rounds can test narrower thresholds.
        points = [(main, most - 0.15), (main / 2, 0.1), (main / 4, 0.05), *spares]
    places, amounts = np.array(points).T
    allocation = np.bincount(np.searchsorted(share, places - 1e-9), amounts * alpha, len(above))
    starts = np.flatnonzero(allocation)
    ratio = _AIMED_GROUP if aimed else _EVEN_GROUP
    group = np.floor(np.log(np.maximum(share, _SMALLEST_GROUP)) / np.log(ratio))
    firsts = np.union1d(starts, np.flatnonzero(np.diff(group)) + 1).tolist()
    tests = []
    for first, stop in zip(firsts, [*firsts[1:], len(above)], strict=True):
        spending = _spending(float(share[first]), float(share[stop - 1]), total, aimed)
        spending = replace(spending, late=0.2) if open_ended else spending
        for start in starts[starts <= first].tolist():
            available = float(np.cumsum(allocation[start:stop])[-1])  # Rounded as the proof does.
            if queue := float(queues[first:stop].min()):
                for_first = min(alone.spent * alpha / available, 0.9)
                spending = replace(spending, early=0.0, for_first=for_first, first=queue)
            accepted = tuple(above[first:stop].tolist())
            found = looks(accepted, spending, max_error, available, campaign.future)
            tests.append(Looks(start, slice(first, stop), available, *found))
    return Schedule(allocation.astype(float), tuple(tests))
