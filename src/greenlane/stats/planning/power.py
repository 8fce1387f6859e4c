"""The chance that the proof in `stats.proof` succeeds, computed exactly."""

from functools import lru_cache

import numpy as np

from greenlane.stats import binomial
from greenlane.stats.arrays import Floats
from greenlane.stats.proof import checkpoints, errors_allowed, rows_needed
from greenlane.stats.search import first_true_from

MOST_ERRORS = 1_000  # No plan is made for more checks than would hold this many at the limit.

_rows_needed = lru_cache(maxsize=1 << 14)(rows_needed)  # A search meets the same alphas again.


def _binomial(rows: int, rate: float, size: int) -> Floats:
    """Return the chances of 0, 1, ... errors among `rows`, at most `size` of them."""
    return binomial.pmf(np.arange(min(size, rows + 1)), rows, rate)


def _survive(
    chances: Floats, first: int, stop: int, rate: float, max_error: float, alpha: float
) -> Floats:
    """Carry the chances of each error count through the tests at rows `first` to `stop` - 1."""
    size, allowed = len(chances), errors_allowed(first, max_error, alpha)
    while first < stop:
        # Errors only add up, so while the allowance stays the same the last row decides.
        until = min(_rows_needed(max_error, alpha, allowed + 1), stop)
        taps = min(size, int(3 * rate * (until - first)) + 30)
        chances = np.convolve(chances, _binomial(until - first, rate, taps))[:size]
        chances[allowed + 1 :] = 0
        first, allowed = until, allowed + 1
    return chances


def chance_of_proof(
    rows: int, rate: float, max_error: float, alpha: float, of_total: bool = False
) -> float:
    """Return the chance that accepting all of `rows` checked rows is proved to keep the limit.

    Assumption: their scores differ, and each is wrong independently with the chance `rate`. With
    `of_total`, the tests are a fixed sequence, so the last one decides.

    >>> round(chance_of_proof(149, 0.01, 0.02, 0.05), 3), round(0.99**149, 3)
    (0.224, 0.224)
    """
    if of_total:
        return float(_binomial(rows, rate, errors_allowed(rows, max_error, alpha) + 1).sum())
    places, amounts = checkpoints(rows, max_error, alpha)
    size = max(errors_allowed(rows, max_error, alpha), 0) + 1
    firsts = [int(place) for place in places if place <= rows]
    runs: list[tuple[float, Floats]] = []  # Alpha available, and the chance of each error count.
    for first, stop, amount in zip(firsts, [*firsts[1:], rows + 1], amounts.tolist(), strict=False):
        everyone = _binomial(first - 1, rate, size)
        failed = np.pad(everyone, (0, size - len(everyone))) - sum(each for _, each in runs)
        runs = [
            (carried + amount, _survive(each, first, stop, rate, max_error, carried + amount))
            for carried, each in [*runs, (0.0, failed)]
        ]
    return min(float(sum(each.sum() for _, each in runs)), 1.0)


def checks_for_chance(
    chance: float, rate: float, max_error: float, alpha: float, of_total: bool = False
) -> int | None:
    """Return a number of checks at which `chance_of_proof` reaches `chance`; None if too many."""
    most = int(MOST_ERRORS / max_error)

    def enough(rows: int) -> bool:
        return rows > most or chance_of_proof(rows, rate, max_error, alpha, of_total) >= chance

    if rate >= max_error:
        return None
    rows = first_true_from(enough, rows_needed(max_error, alpha))
    return rows if rows <= most else None
