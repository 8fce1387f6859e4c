"""Find the thresholds that provably keep an error limit, although all of them are tried.

The chance of being wrong that the user allows is a budget. It is handed out at a few checkpoints
on the way down the ranked rows, placed without looking at any label. A threshold is proved if its
p-value is within the budget in hand. Then the budget passes on to the next threshold; otherwise it
is lost, and testing resumes at the next checkpoint. No part of the budget can be spent on two
thresholds that break the limit, so the chance of proving any such threshold is within the budget.
`docs/promises.md` has the whole argument.
"""

import math
from functools import lru_cache

import numpy as np
from scipy.special import bdtr

from greenlane.stats import betting
from greenlane.stats.arrays import Bools, Floats, sum_by
from greenlane.stats.tally import Tally

# (share of the rows, share of the budget). Most goes early, because from there it is passed on.
# The first two keep watch for a small safe top; the last two recover from a bad start.
_CHECKPOINTS = ((0.01, 0.01), (0.04, 0.03), (0.15, 0.62), (0.42, 0.24), (1.0, 0.10))
_NEGLIGIBLE = 1e-4  # Of the budget: less than any checkpoint hands out.
_STRETCH = 1.6  # How far past its place a checkpoint may move to where a test can pass.
_HEADROOM = 1.6  # Clusters at the first checkpoint, over the fewest that prove with no error.
_LAST_NEAR = 0.4  # From this share of the rows on, it moves as far as it must.
_LADDER = 0.06  # The share of the budget for a top of under 1%, if there are rows enough.


def rows_needed(max_error: float, budget: float, errors: int = 0) -> int:
    """Return the fewest rows among which `errors` errors prove the limit in a single test.

    >>> rows_needed(0.02, 0.05)
    149
    """
    low, high = errors, math.ceil((2 * errors - 2 * math.log(budget)) / max_error) + 1
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (low, middle) if bdtr(errors, middle, max_error) <= budget else (middle, high)
    return high


def errors_allowed(rows: int, max_error: float, budget: float) -> int:
    """Return the most errors among `rows` that prove the limit in a single test; -1 if none do."""
    low, high = -1, rows
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if bdtr(middle, rows, max_error) <= budget else (low, middle)
    return low


def _shares(rows: float, fewest: float) -> list[tuple[float, float]]:
    """Return the checkpoints, led by a ladder up from the `fewest` rows that can prove a limit."""
    rungs = max(round(math.log2(max(_CHECKPOINTS[0][0] * rows / fewest, 1))), 0)
    ladder = [(fewest * 2**rung / rows, _LADDER / rungs) for rung in range(rungs)]
    return ladder + [(place, share * (1 - _LADDER * bool(rungs))) for place, share in _CHECKPOINTS]


@lru_cache(maxsize=4096)
def checkpoints(rows: int, max_error: float, budget: float) -> tuple[Floats, Floats]:
    """Return the row counts at which budget is handed out, and the amounts.

    Errors are whole numbers, so each checkpoint sits at the first row where one more is allowed.
    """
    points: list[tuple[int, int, float]] = []  # (row, errors allowed, amount)
    amount = 0.0
    for place, share in _shares(rows, rows_needed(max_error, _LADDER * budget / 2)):
        amount += share * budget
        target = place * rows
        fewer = errors_allowed(int(target), max_error, amount)
        options = [(rows_needed(max_error, amount, e), e) for e in (fewer, fewer + 1) if e >= 0]
        furthest = rows if place > _LAST_NEAR else _STRETCH * target
        options = [option for option in options if option[0] <= furthest]
        if not options:
            continue
        row, errors = min(options, key=lambda option: abs(math.log(option[0] / target)))
        if points and row <= 1.1 * points[-1][0]:
            continue
        points.append((row, errors, amount))
        amount = 0.0
    if points and amount:
        _, errors, last = points.pop()
        points.append((rows_needed(max_error, last + amount, errors), errors, last + amount))
    return np.array([p[0] for p in points], float), np.array([p[2] for p in points], float)


def cluster_checkpoints(units: float, max_error: float, budget: float) -> tuple[Floats, Floats]:
    """Return the same for clusters, counted in `units` of the heaviest.

    Their evidence grows smoothly, and a few wrong rows are to be expected. So no checkpoint comes
    before the wealth has had room to clear the bar with some to spare.
    """
    first = _HEADROOM * rows_needed(max_error, budget)
    places, shares = np.array(_shares(units, 2 * first)).T
    return (places * units).clip(min(first, units), units), shares * budget


def pass_budget_down(p_value: Floats, handed_out: Floats) -> Bools:
    """Return which tests pass, taken in order, when `handed_out[i]` is added just before test i."""
    proved = np.zeros(len(p_value), bool)
    starts = np.flatnonzero(handed_out).tolist()
    in_hand = 0.0
    for start, stop in zip(starts, [*starts[1:], len(p_value)], strict=False):
        in_hand += handed_out[start]
        failed = np.flatnonzero(p_value[start:stop] > in_hand)
        proved[start : start + failed[0] if len(failed) else stop] = True
        in_hand = 0.0 if len(failed) else in_hand
    return proved


def _binomial_p_values(errors: Floats, rows: Floats, max_error: float, budget: float) -> Floats:
    """Return P[Binomial(rows, max_error) <= errors], or a bound where its size cannot matter."""
    spare = (max_error * rows - errors).clip(0)
    p_value: Floats = np.exp(-(spare**2) / (2 * max_error * rows))  # Chernoff's bound.
    close = np.flatnonzero((spare > 0) & (p_value > budget * _NEGLIGIBLE))
    p_value[close] = bdtr(errors[close], rows[close].astype(np.int64), max_error)
    return p_value


def proved_levels(
    tally: Tally, max_error: float, budget: float, heaviest: float | None = None
) -> Bools:
    """Return, for each level, whether accepting it and all above is proved to keep the limit.

    With probability at least 1 - `budget`, every level returned keeps it. `heaviest` is the most
    wrong mass that a cluster or row can hold, if that is not the mass of the heaviest one seen.
    Every level must hold a checked row.
    """
    if not len(tally.edges):
        return np.zeros(0, bool)
    rows = np.cumsum(tally.mass[::-1])
    if tally.is_plain and heaviest is None:
        p_value = _binomial_p_values(np.cumsum(tally.error_mass[::-1]), rows, max_error, budget)
        places, amounts = checkpoints(int(rows[-1]), max_error, budget)
    else:
        unit = tally.heaviest_above if heaviest is None else np.full(len(rows), heaviest)
        p_value = betting.p_values(tally, max_error, unit)[::-1]
        if tally.cluster is None:  # By Ville's inequality, one budget covers every level.
            return p_value[::-1] <= budget
        rows = np.maximum.accumulate(rows / unit[::-1])
        places, amounts = cluster_checkpoints(float(rows[-1]), max_error, budget)
    handed_out = sum_by(np.searchsorted(rows, places), amounts, len(rows))
    return pass_budget_down(p_value, handed_out)[::-1]
