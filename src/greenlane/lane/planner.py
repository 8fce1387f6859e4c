"""Choose each unit's chance of being drawn, so that few are checked and the bound still fits.

Nothing here bears on validity. Risks and amounts are those of one segment's unchecked units.
"""

import numpy as np
from scipy.special import ndtri

from greenlane.lane.bound import RATES, charge, walk_chance
from greenlane.stats.arrays import Bools, Floats, Ints
from greenlane.stats.records import Records

_BINS_PER_DOUBLING = 6
_BETS_TRIED = 7  # The smallest of those within reach.
# The error rate of the rows that are checked for the slack in the bound, as a multiple of the
# limit.
# A lane's slack is paid off by its riskiest unchecked rows, but a walk's runs into safer ones.
_YIELD, _WALK_YIELD = 12.0, 2.5
_PILOT = 0.7  # Of the typical chance.
_FLOOR = 1.15  # The least chance, as a multiple of that at which a find would cost without end.
_EXPLORATION = 0.7  # Below 1, since the risk of the safest rows tends to be overstated.
_SPENDING = 0.08  # The part of the headroom beyond the buffer that one batch may use.
_BUFFER_FINDS, _BUFFER_SPREADS = 0.7, 1.5  # The dearest find, and standard deviations of a charge.
_CAUTION, _LAST_CAUTION, _TOP_UP_CAUTION = 0.9, 0.3, 0.8  # Standard deviations.


def likeliest_rate(max_error: float, units: float) -> float:
    """Return about the bet that is best once so many units have been released."""
    errors = max(max_error * units, 1.0)
    return float(np.sqrt(8 * _typical_chance(errors, 2.8, _YIELD) / errors))


def _typical_chance(errors: float, z: float, found: float) -> float:
    """Balance the checks that are drawn against those that make up for z standard errors."""
    return float(min((z / (2 * found * np.sqrt(errors))) ** (2 / 3), 1.0))


def pilot_chance(max_error: float, units: int) -> float:
    """Return the even chance for a round that is mostly to learn from."""
    return _PILOT * _typical_chance(max(max_error * units, 1.0), 2.8, _YIELD)


def betting_chances(
    risk: Floats, amount: Floats, headroom: Floats, allowance: float, *, last: bool
) -> Floats:
    """Return the chances for the round that bets.

    For each bet that is within reach, the chances minimise the checks plus a price on the expected
    charge, and the price is the lowest that fits the allowance. Unless this is the `last` batch, a
    buffer is built up against unlucky finds. The bet that needs the fewest checks is followed.
    """
    reach = np.flatnonzero(headroom + allowance > 0)
    if not len(reach):
        return np.ones(len(risk))
    cell = np.rint(_BINS_PER_DOUBLING * np.log2(risk.clip(1e-7))) * 4096 + np.ceil(
        _BINS_PER_DOUBLING * np.log2(amount.clip(1e-7))
    )
    _, kind, count = np.unique(cell, return_inverse=True, return_counts=True)
    p, size = np.bincount(kind, risk) / count, Records(kind, count > 0).greatest(amount)
    reach = reach[-_BETS_TRIED:]
    rate, headroom = RATES[reach, None], headroom[reach]
    bet = rate * size
    least = np.minimum(-np.expm1(-_FLOOR * bet), 1)

    def chances(price: Floats) -> Floats:
        worth = np.minimum(price[:, None] * p * size, 1 - 1e-12)
        best = np.sqrt(worth * _EXPLORATION * bet / (2 * (1 - worth)))
        return np.asarray(np.minimum(np.hypot(best, least / 2) + least / 2, 1))

    def fits(chance: Floats) -> Bools:
        each = charge(bet, chance) / rate
        found = count * p * chance
        mean, spread = (found * each).sum(axis=1), np.sqrt((found * each**2).sum(axis=1))
        if last:
            return np.asarray(mean + _LAST_CAUTION * spread <= allowance + headroom)
        buffer = _BUFFER_FINDS * each.max(axis=1) + _BUFFER_SPREADS * spread
        steady = allowance + _SPENDING * (headroom - buffer)
        return np.asarray((mean + _CAUTION * spread <= allowance + headroom) & (mean <= steady))

    low, high = np.full(len(reach), -8.0), np.full(len(reach), 17.0)
    for _ in range(16):  # Bisection on the logarithm of the price.
        middle = (low + high) / 2
        enough = fits(chances(np.exp(middle)))
        low, high = np.where(enough, low, middle), np.where(enough, middle, high)
    options = chances(np.exp(high))
    return np.asarray(options[(options @ count).argmin()][kind])


def top_up(
    risk: Floats, amount: Floats, shortfall: float, spare: float, tries: int, *, last: bool
) -> Ints:
    """Return the riskiest units, enough of them to find the `shortfall` of errors.

    It aims high, as people dislike rounds and what is found beyond that is carried forward. It
    stops where those that are left would fit the `spare` allowance even if all were wrong.
    """
    order = np.argsort(-risk * amount, kind="stable")
    found, left = np.cumsum((risk * amount)[order]), amount.sum() - np.cumsum(amount[order])
    spread = np.sqrt(np.cumsum((risk * (1 - risk) * amount**2)[order]))
    caution = (-0.5 if last else _TOP_UP_CAUTION) + 0.5 * tries
    enough = (found / 1.2 ** max(tries - 1, 0) - caution * spread >= shortfall) | (left <= spare)
    return order[: np.r_[enough, True].argmax() + 1]


def walk_length(most: int, alpha: float) -> int:
    """Return the errors that a one-off test may find, which settles its chance."""
    wanted = _typical_chance(max(most, 1), -float(ndtri(alpha)), _WALK_YIELD)
    allowed = np.arange(int(most * min(wanted, 0.99) / (1 - min(wanted, 0.99))) + 1)
    return int(np.abs(np.log(walk_chance(most, allowed, alpha) / wanted)).argmin())


def trimmed(amount: Floats) -> Floats:
    """Return amounts with the largest few cut down, since they may be misread."""
    return amount.clip(max=np.quantile(amount, 0.995, method="lower"))
