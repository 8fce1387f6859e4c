"""Where budget is handed out and where the looks lie. None of it depends on a label."""

from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from greenlane.stats.arrays import Floats, Ints
from greenlane.stats.directed.boundary import Window, looks
from greenlane.stats.directed.tickets import Campaign
from greenlane.stats.proof import rows_needed

# Thresholds within this ratio of each other share their looks. Without aiming, the length of each
# queue is known closely in advance, so it pays to tell more of them apart.
_AIMED_GROUP, _EVEN_GROUP = 0.75, 0.88
_SMALLEST_GROUP = 0.04
# These three are multiples of the fewest checks that prove anything.
_FEWEST_ALONE = 1.2  # An even first round that might be the only one.
_ALONE = 2.4  # The same of an aimed one.
_FIRST_QUEUE = 1.42  # The queue at which a test of that round can pass.
# Shares of the budget: handed out where that queue is reached, and spent on that round's tests.
_AT_REACH, _FOR_FIRST = 0.65, 0.55


@dataclass(frozen=True, slots=True)
class Looks:
    """The looks of some thresholds, when the budget of every checkpoint from `start` is in hand."""

    start: int
    thresholds: slice
    budget: float
    rows: Ints
    errors: Ints


@dataclass(frozen=True, slots=True)
class Schedule:
    handed_out: Floats  # Just before each threshold.
    tests: tuple[Looks, ...]  # For any one threshold, in order of falling budget.


def main_checkpoint(plenty: float, aimed: bool) -> float:
    """Return the share of the pool at which most of the budget is handed out.

    `plenty` is the planned checks over the fewest that prove anything. The narrower the start, the
    more likely it is safe, but the more checks it takes to get from there to a wide threshold.
    """
    return max(min(0.8 / plenty, 0.4) if aimed else min(1.35 / plenty, 1), 0.15)


def _checkpoints(plenty: float, aimed: bool) -> list[tuple[float, float]]:
    """Return (share of the pool, share of the budget). Few checks cannot afford many starts."""
    spares = [  # Each with the least `plenty` at which it is used.
        (0.5, 0.25, 2.7),  # Needs no extra checks at the top, and recovers from bad luck there.
        (1.0, 0.04, 8),  # For a score whose top is its worst part.
        (0.04, 0.04, 12),  # These two watch for a small safe top.
        (0.01, 0.02, 40),
    ]
    points = [(place, share) for place, share, least in spares if plenty >= least]
    return [(main_checkpoint(plenty, aimed), 1 - sum(share for _, share in points)), *points]


def _window(narrowest: float, widest: float, total: int, aimed: bool) -> Window:
    """Aiming gives a threshold between its even share of the checks and nearly all of them."""
    if aimed:
        return Window(0.6 * widest**0.7 * total, 0.93 * total)
    return Window(0.7 * narrowest * total, 0.95 * narrowest * total)


def stands_alone(opening: int, max_error: float, budget: float) -> bool:
    """Return whether a first round of this size is worth tests of its own."""
    return opening >= _ALONE * rows_needed(max_error, budget)


def opening_depths(campaign: Campaign, max_error: float, budget: float) -> Floats:
    """Return relative depths that favour the top, but see enough of the rest to aim by."""
    needed, above = rows_needed(max_error, budget), campaign.above
    plenty = campaign.total / needed
    main = main_checkpoint(plenty, aimed=True)
    # A tie may carry the checkpoint much further down.
    top = max(above[np.searchsorted(above / above[-1], main - 1e-9)] / above[-1], 0.35)
    # A plan that barely suffices has next to nothing to spare for rows it cannot hope to accept.
    spare = min(max((plenty - 1) / 0.3, 0.02), 1)
    # The more that one round can prove, the further down it must reach.
    alone = stands_alone(campaign.opening, max_error, budget)
    fall = np.maximum(
        (top / campaign.middles) ** (3 * needed / campaign.opening if alone else 3), 0.1
    )
    return np.where(campaign.middles < top, 1, spare * fall)


def _first_queues(campaign: Campaign, max_error: float, budget: float) -> Floats:
    """Return how long each queue is likely to be after the first round; 0 if too short to test."""
    if not (campaign.aimed and stands_alone(campaign.opening, max_error, budget)):
        return np.zeros(len(campaign.sizes))
    depths = opening_depths(campaign, max_error, budget)
    queues = campaign.above * depths * campaign.opening / (depths @ campaign.sizes)
    long_enough = queues >= min(_FIRST_QUEUE * rows_needed(max_error, budget), queues.max())
    return np.where(np.maximum.accumulate(long_enough), queues, 0.0)


def schedule(campaign: Campaign, max_error: float, budget: float) -> Schedule:
    return _schedule(replace(campaign, fingerprint=0, seed=0), max_error, budget)


@lru_cache(maxsize=256)
def _schedule(campaign: Campaign, max_error: float, budget: float) -> Schedule:
    above, total, aimed = campaign.above, campaign.total, campaign.aimed
    share, needed = above / above[-1], rows_needed(max_error, budget)
    open_ended = bool(campaign.opening) and not aimed
    if open_ended and total < _FEWEST_ALONE * needed:  # Only more rounds can prove anything.
        total = min(3 * needed, int(above[-1]))
    points, queues = _checkpoints(total / needed, aimed), _first_queues(campaign, max_error, budget)
    (main, most), *spares = points
    if queues.any() and (reach := float(share[queues > 0][0])) > main:
        # The first round cannot test the main checkpoint, so the first spare moves to its reach.
        points = [(main, most + spares[0][1] - _AT_REACH), (reach, _AT_REACH), *spares[1:]]
    elif open_ended and main > 0.3:  # Later rounds can test narrower thresholds.
        points = [(main, most - 0.15), (main / 2, 0.1), (main / 4, 0.05), *spares]
    places, amounts = np.array(points).T
    handed_out = np.bincount(np.searchsorted(share, places - 1e-9), amounts * budget, len(above))
    starts = np.flatnonzero(handed_out)
    ratio = _AIMED_GROUP if aimed else _EVEN_GROUP
    group = np.floor(np.log(np.maximum(share, _SMALLEST_GROUP)) / np.log(ratio))
    firsts = np.union1d(starts, np.flatnonzero(np.diff(group)) + 1).tolist()
    tests = []
    for first, stop in zip(firsts, [*firsts[1:], len(above)], strict=True):
        window = _window(float(share[first]), float(share[stop - 1]), total, aimed)
        window = replace(window, late=0.2) if open_ended else window
        for start in starts[starts <= first].tolist():
            in_hand = float(np.cumsum(handed_out[start:stop])[-1])  # Summed as it is passed down.
            if queue := float(queues[first:stop].min()):
                for_first = min(_FOR_FIRST * budget / in_hand, 0.9)
                window = replace(window, early=0.0, for_first=for_first, first=queue)
            accepted = tuple(above[first:stop].tolist())
            found = looks(accepted, window, max_error, in_hand, campaign.future)
            tests.append(Looks(start, slice(first, stop), in_hand, *found))
    return Schedule(handed_out.astype(float), tuple(tests))
