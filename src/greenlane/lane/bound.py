"""A bound on the errors let through that holds at every release. `docs/lane-proof.md` proves it.

Each round draws every unchecked unit on its own. A bet of size `rate` on the wrong units that stay
unchecked is paid for by a charge on each that is found, which makes a martingale. Bets of many
sizes are mixed, and Ville's inequality bounds the mixture at all times.
"""

import numpy as np
from scipy.special import betainc, betaincinv

from greenlane.stats.arrays import Floats, Ints

RATES: Floats = 2.0 / 1.6 ** np.arange(24)
"""The bets, per error of typical amount. Ledgers rely on them, so they never change."""

_SPREAD_BELOW, _SPREAD_ABOVE = (
    0.8,
    1.5,
)  # Of the log of the rate. The first batches need large bets.


def charge(bet: Floats, chance: Floats) -> Floats:
    """Return c such that chance * exp(-c) + (1 - chance) * exp(bet) = 1, or infinity if none does.

    >>> round(float(charge(np.array(0.1), np.array(0.5))), 4)
    0.1111
    """
    with np.errstate(divide="ignore", invalid="ignore"):
        excess = np.where(
            (chance < 1) & (bet > 0), (1 - chance) * np.expm1(np.minimum(bet, 700)) / chance, 0
        )
        return np.where(excess < 1, -np.log1p(-np.minimum(excess, 1)), np.inf)


def reserves(alpha: float, likeliest: float) -> Floats:
    """Return -log(alpha * weight) for each rate, with most weight near the `likeliest` one."""
    spread = np.where(likeliest < RATES, _SPREAD_ABOVE, _SPREAD_BELOW)
    weight = (1 + (np.log(RATES / likeliest) / spread) ** 2 / 6) ** -3.5  # Student's t.
    return np.asarray(-np.log(alpha * weight / weight.sum()))


def rules_out(margins: Floats) -> bool:
    """Return whether the mixture excludes a number of errors, given each bet's margin over it."""
    return bool(np.logaddexp.reduce(RATES * margins) >= 0)


def mixture_bound(own_bounds: Floats) -> float:
    """Return the errors at which the mixture reaches 1 / alpha, given those of each bet alone."""
    if np.isinf(errors := float(own_bounds.min())):
        return errors
    for _ in range(30):  # The logarithm of the mixture is convex, so Newton's steps stay above.
        terms = np.exp(RATES * (errors - own_bounds))
        step = float(np.log(terms.sum()) * terms.sum() / (RATES @ terms))
        errors -= step
        if step < 1e-9:
            break
    return errors


def walk_chance(most: int, allowed: int | Ints, alpha: float) -> Floats:
    """Return the least chance at which `walk_risk` is within alpha."""
    return np.asarray(1 - betaincinv(most + 1, allowed + 1, alpha) + 1e-12)


def walk_risk(most: int, allowed: int, chance: float) -> float:
    """Return the chance of passing over `most` + 1 errors before more than `allowed` are drawn.

    This is the negative binomial tail that the one-off test of a pool rests on.

    >>> round(walk_risk(58, 0, 0.05), 4)
    0.0485
    """
    return float(betainc(most + 1, allowed + 1, 1 - chance))
