"""Watch a stream of checks for a rise in the error rate, however often one looks.

A stake of 1 is spread over the checks at which trouble might begin, and over a few sizes of bet.
From its start on, a bet of size b in (0, 1) is multiplied at each check by

    1 + b (e / r - m),

where r is the limit, m <= 1 is the check's mass and e the wrong part of it. For a single row this
is the likelihood ratio of the rate r + b (1 - r) to r. While the rate is at most r the factor has
a mean of at most 1, so the wealth, with the stake not yet placed, is a supermartingale. By Ville's
inequality it ever reaches 1 / alpha with a chance of at most alpha. Fresh stake arrives at
every check, so a good history hides nothing. This is a weighted Shiryaev-Roberts statistic.
"""

from dataclasses import dataclass

import numpy as np

from greenlane.stats.arrays import Floats

HORIZON = 5_000  # Half of the stake that is spread over time is placed by this check.
SEGMENT_HORIZON = 500
_AT_ONCE = 0.1  # The stake on the limit having been broken from the first check.
_ODDS_RATIOS = np.array([1.5, 2.5, 5.0, 12.0, 50.0])
_BOLD_BET = 0.7  # For low limits, and for clusters that are mostly smaller than the largest.
_OVERALL = 0.7  # Of alpha, when segments are watched too.
_EARLY_SEGMENTS = 20  # These share half of the segments' alpha.
_CHUNK = 16_384


@dataclass(frozen=True, slots=True, kw_only=True)
class Watch:
    """`evidence` is log-wealth after each check, as a share of what raises the alarm."""

    evidence: Floats
    fired: int | None  # The first check with evidence of 1 or more.
    onset: int | None  # The likeliest first check of the trouble, as seen from `fired`.


def split_alpha(alpha: float, segments: int) -> tuple[float, Floats]:
    """Return the alpha of the overall test, and of each segment in order of first check.

    No share depends on how many segments follow, so that a new one cannot undo an alarm.
    """
    return _OVERALL * alpha, (1 - _OVERALL) * alpha * _series(0, segments, _EARLY_SEGMENTS)


def _series(start: int, stop: int, half: int) -> Floats:
    """Return terms of a series that adds up to 1, the first `half` of them to one half."""
    place = np.arange(start, stop, dtype=float) + half
    return np.asarray(half / (place * (place + 1)))


def watch(
    wrong: Floats,
    mass: Floats,
    max_error: float,
    alpha: float,
    horizon: int = HORIZON,
    heaviest: float = 0.0,
) -> Watch:
    """Test checks in order. Each has a positive `mass`, of which `wrong` is in error.

    Assumption: given the earlier checks, wrong - max_error * mass has a mean of at most 0. Masses
    are scaled by `heaviest` or the largest so far, so that no check changes the past. If they vary,
    either that scale covers them all, or the mean is at most 0 for each mass.

    >>> watch(np.r_[np.zeros(50), np.ones(9)], np.ones(59), 0.02, 0.05).onset
    50
    """
    excess = (wrong / max_error - mass) / np.maximum.accumulate(mass).clip(heaviest)
    raised = (_ODDS_RATIOS - 1) * max_error
    bets = np.r_[raised / (1 + raised), _BOLD_BET][:, None]
    evidence = np.empty(len(excess))
    held = np.full_like(bets, np.log(_AT_ONCE))  # Log-wealth of each size of bet.
    for start in range(0, len(excess), _CHUNK):
        stop = min(start + _CHUNK, len(excess))
        gain = np.log1p(bets * excess[start:stop])
        grown = np.cumsum(gain, axis=1)
        placed = np.log((1 - _AT_ONCE) * _series(start, stop, horizon)) - (grown - gain)
        placed[:, :1] = np.logaddexp(placed[:, :1], held)
        wealth = grown + np.logaddexp.accumulate(placed, axis=1)
        held = wealth[:, -1:]
        waiting = (1 - _AT_ONCE) * horizon / (horizon + 1 + np.arange(start, stop))
        evidence[start:stop] = np.log(np.exp(wealth.clip(-100, 600)).mean(axis=0) + waiting)
    evidence /= -np.log(alpha)
    over = evidence >= 1
    if not over.any():
        return Watch(evidence=evidence, fired=None, onset=None)
    fired = int(over.argmax())
    return Watch(evidence=evidence, fired=fired, onset=_onset(excess[: fired + 1], bets))


def _onset(excess: Floats, bets: Floats) -> int:
    """Return the start from which some bet has grown the most."""
    runs = (np.cumsum(np.log1p(bet * excess[::-1])) for bet in bets)
    return len(excess) - 1 - int(max(runs, key=np.max).argmax())
