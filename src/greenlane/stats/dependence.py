"""Groups of rows that may fail together: how large they are, and whether errors gather in them."""

import numpy as np
from scipy.special import xlogy

from greenlane.stats.arrays import Bools, Floats, Ints, sum_by

_BANDS = 10
_MATERIAL = 1.3  # The design effect below which the rows are as good as independent.
_SIMULATIONS, _CLEAR = 30, 6.0  # Standard deviations.


def mean_group_size(group: Ints, mass: Floats | None = None) -> float:
    """Return the size of the group that a unit of mass is in, on average; at least 1."""
    sizes = np.bincount(group, mass).astype(float)
    return max(float(sizes @ sizes / max(sizes.sum(), 1)), 1.0)


def errors_gather(group: Ints, rank: Floats, wrong: Bools, segment: Ints | None = None) -> bool:
    """Return whether errors are both clearly and materially overdispersed among the groups.

    Each row's chance of an error is the rate in its segment and tenth of the ranks. The design
    effect (Kish, 1965) leaves out what neighbouring codes have in common, so that a trend along a
    number or a date is no gathering. The deviance is compared with that of simulated errors.
    """
    cell = np.searchsorted(np.quantile(rank, np.arange(1, _BANDS) / _BANDS), rank)
    cell = cell if segment is None else cell + _BANDS * segment
    risk = (sum_by(cell, wrong * 1.0) / np.maximum(np.bincount(cell), 1))[cell]
    expected = sum_by(group, risk)
    excess = sum_by(group, wrong * 1.0) - expected
    if float(excess @ excess) - max(float(excess[1:] @ excess[:-1]), 0) <= _MATERIAL * (
        risk @ (1 - risk)
    ):
        return False

    def deviance(errors: Bools) -> float:
        seen = np.bincount(group[errors], minlength=len(expected))
        fair = np.maximum(expected * seen.sum() / expected.sum(), 1e-300)
        return float(xlogy(seen, seen / fair).sum())

    # Shuffling within cells keeps the number of errors in each.
    rng, by_cell = np.random.default_rng(0), np.argsort(cell, kind="stable")
    chance, shuffled = [], np.empty(len(wrong), bool)
    for _ in range(_SIMULATIONS):
        shuffled[np.argsort(cell + rng.random(len(cell)))] = wrong[by_cell]
        chance.append(deviance(shuffled))
    return bool(deviance(wrong) > np.mean(chance) + _CLEAR * np.std(chance) + 3)


def size_limit(sizes: Floats | Ints) -> int:
    """Return the largest cluster to vouch for. A few giants would spoil the proof for the rest."""
    if not len(sizes):
        return 1
    usual = np.quantile(sizes, 0.99, method="higher")
    giants = sizes > usual
    worth_it = sizes.max() >= 1.5 * usual and sizes[giants].sum() <= 0.5 * sizes.sum()
    return int(usual if worth_it else sizes.max())
