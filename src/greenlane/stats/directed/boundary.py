"""The group sequential test of one threshold: a few looks along its queue, of total size alpha.

A look (m, k) passes if at most k of the first m rows are wrong. Looks are placed one after another,
each at the fewest rows for which the chance that any has passed stays within an alpha-spending
function (Lan and DeMets, 1983), if the threshold only just breaks the limit.
"""

import math
from bisect import bisect_left
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy.special import bdtr, gammaln

from greenlane.stats import binomial
from greenlane.stats.arrays import Floats, Ints

_FURTHEST = 30  # No look lies beyond this many times the plan.
_FINE, _COARSE = 0.08, 0.3  # Growth of the errors allowed per look: near the plan, and far from it.
_NEGLIGIBLE = 1e-14


@dataclass(frozen=True, slots=True)
class Spending:
    """An alpha-spending function, which spends most on queue lengths from `start` to `stop`."""

    start: float
    stop: float
    early: float = 0.2  # The share of alpha for shorter queues.
    late: float = 0.1  # The share for longer ones.
    first: float = 0.0  # The likely length after the first round.
    for_first: float = 0.0  # The share spent just short of that. The others divide the rest.

    def spent(self, rows: int) -> float:
        """Return the share of alpha that looks at up to `rows` rows may use."""
        planned = (
            self.early * min(rows / self.start, 1)
            + (1 - self.early - self.late) * _ramp(rows, self.start, self.stop)
            + self.late * (1 - math.sqrt(min(self.stop / rows, 1)))
        )
        if not self.for_first:
            return planned
        first = _ramp(rows, 0.85 * self.first, 0.92 * self.first)
        return self.for_first * first + (1 - self.for_first) * planned


def _ramp(rows: int, start: float, stop: float) -> float:
    return math.sqrt(min(max(rows - start, 0) / (stop - start), 1))


@lru_cache(maxsize=4096)
def looks(
    accepted: tuple[int, ...], spending: Spending, max_error: float, alpha: float, future: bool
) -> tuple[Ints, Ints]:
    """Return the rows and the errors allowed at each look, for thresholds of these sizes.

    For each of them that breaks the limit, the chance that any look passes is at most `alpha`.
    With `future`, the limit is that of the population which the pool is a sample of.
    """
    walk = _Walk(np.array(accepted), max_error, future)
    furthest = min(max(accepted), int(_FURTHEST * spending.stop))
    found: list[tuple[int, int]] = []
    errors = 0
    while True:
        options = range(max(walk.rows + 1, math.ceil(errors / max_error)), furthest + 1)

        def affordable(rows: int, errors: int = errors) -> bool:
            return walk.passed + walk.chance(rows, errors) <= alpha * spending.spent(rows)

        # Bisection ends on a length that it has tried and found affordable, or past the last.
        first = bisect_left(options, True, key=affordable)
        if first == len(options):
            rows, allowed = np.array(found, np.intp).reshape(-1, 2).T
            return rows, allowed
        walk.look(options[first], errors)
        found.append((walk.rows, errors))
        near = (1 - _COARSE) * (spending.first or spending.start) <= walk.rows <= spending.stop
        errors += max(1, int(errors * (_FINE if near else _COARSE)))


class _Walk:
    """The null distribution of the errors so far, on the paths where no look has passed.

    It follows independent rows. A path's chance without replacement is its chance here times a
    ratio that depends only on where the path ends, so one walk serves pools of several sizes.
    """

    def __init__(self, accepted: Ints, rate: float, independent: bool) -> None:
        self.rate, self.independent = rate, independent
        self.wrong = most_errors(accepted, rate) + 1
        self.right = accepted - self.wrong
        self.scale = gammaln(self.wrong + 1) + gammaln(self.right + 1) - gammaln(accepted + 1)
        self.rows, self.fewest, self.passed = 0, 0, 0.0
        self.mass: Floats = np.ones(1)  # Of `fewest` errors, one more, and so on.

    def chance(self, rows: int, errors: int) -> float:
        """Return a bound on the chance that this look is the first to pass."""
        mass, more = self.mass[: errors + 1 - self.fewest], rows - self.rows
        spare = np.minimum(errors - self.fewest - np.arange(len(mass)), more)
        return float(mass @ bdtr(spare, more, self.rate)) * self._ratio(rows, errors)

    def look(self, rows: int, errors: int) -> None:
        self.passed += self.chance(rows, errors)
        more = rows - self.rows
        # Only paths with a vanishing chance and far too many errors to pass are dropped.
        spread = 12 * math.sqrt(more * self.rate) + 12
        new = np.arange(min(int(more * self.rate + spread), more) + 1)
        step = binomial.pmf(new, more, self.rate)
        mass = np.convolve(self.mass, step)[errors + 1 - self.fewest :]
        self.mass = mass[: np.flatnonzero(mass > _NEGLIGIBLE).max(initial=0) + 1]
        self.rows, self.fewest = rows, errors + 1

    def _ratio(self, rows: int, errors: int) -> float:
        """Return the largest ratio over the pools. Up to rate * rows, it rises with the errors."""
        if self.independent:
            return 1.0
        wrong, right = self.wrong - errors, self.right - (rows - errors)
        possible = (wrong >= 0) & (right >= 0)
        wrong, right = wrong[possible], right[possible]
        without = self.scale[possible] + gammaln(wrong + right + 1)
        without -= gammaln(wrong + 1) + gammaln(right + 1)
        with_ = errors * math.log(self.rate) + (rows - errors) * math.log1p(-self.rate)
        return math.exp(without.max(initial=-np.inf) - with_)


def most_errors(rows: Ints, max_error: float) -> Ints:
    """Return the most errors among `rows` that keep the limit. 29% of 100 is 29, not 28.99."""
    return np.floor(rows * max_error * (1 + 1e-15)).astype(np.int64)
