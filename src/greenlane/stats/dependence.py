"""What weights and clusters do to the evidence in a sample, and whether errors are clustered."""

import math

import numpy as np
from scipy.special import xlogy

from greenlane.stats.arrays import Bools, Floats, Ints, sum_by
from greenlane.stats.clusters import Clusters, cluster_sums, per_row

_BANDS = 10
_MATERIAL = 1.3  # The design effect below which the rows are as good as independent.
_PERMUTATIONS = 30
_CLEAR = 6.0  # In standard deviations of the permutation distribution.


def effective_weights(weight: Floats) -> Floats:
    """Return the weights, scaled to add up to Kish's effective number of rows."""
    return np.asarray(weight * (weight.sum() / (weight @ weight or 1)))


def design_effect(residual: Floats, cluster: Clusters) -> float:
    """Return the cluster-robust variance of a sum over that for independent rows; at least 1.

    `residual` is each line's weighted term in the sum, less its expectation.
    """
    by_cluster, independent = cluster_sums(cluster, residual), per_row(cluster, residual) @ residual
    return max(float(by_cluster @ by_cluster / independent), 1.0) if independent else 1.0


def mean_group_size(group: Clusters, mass: Floats | None = None) -> float:
    """Return the size-biased mean of the groups' masses; at least 1."""
    sizes = sum_by(np.asarray(group), None) if mass is None else cluster_sums(group, mass)
    return max(float(sizes @ sizes / max(sizes.sum(), 1)), 1.0)


def errors_are_clustered(
    group: Ints, rank: Floats, wrong: Bools, segment: Ints | None = None
) -> bool:
    """Return whether errors are both clearly and materially overdispersed among the groups.

    Under independence, a row's chance of an error is the rate in its segment and decile of rank.
    Materially: the design effect (Kish, 1965) is large, even less the covariance of neighbouring
    codes, which a mere trend along a number or a date would give. Clearly: the Poisson deviance
    of the groups' errors is far above its permutation distribution.
    """
    cell = np.searchsorted(np.quantile(rank, np.arange(1, _BANDS) / _BANDS), rank)
    cell = cell if segment is None else cell + _BANDS * segment
    risk = (sum_by(cell, wrong) / np.maximum(np.bincount(cell), 1))[cell]
    expected = sum_by(group, risk)
    excess = sum_by(group, wrong) - expected
    variance = float(excess @ excess) - max(float(excess[1:] @ excess[:-1]), 0)
    if variance <= _MATERIAL * (risk @ (1 - risk)):
        return False

    def deviance(errors: Bools) -> float:
        seen = np.bincount(group[errors], minlength=len(expected))
        fair = np.maximum(expected * seen.sum() / expected.sum(), 1e-300)
        return float(xlogy(seen, seen / fair).sum())

    # Shuffling within cells keeps the number of errors in each.
    rng, by_cell = np.random.default_rng(0), np.argsort(cell, kind="stable")
    null, shuffled = [], np.empty(len(wrong), bool)
    for _ in range(_PERMUTATIONS):
        shuffled[np.argsort(cell + rng.random(len(cell)))] = wrong[by_cell]
        null.append(deviance(shuffled))
    return bool(deviance(wrong) > np.mean(null) + _CLEAR * np.std(null) + 3)


def size_limit(sizes: Floats | Ints) -> int:
    """Return the largest cluster to vouch for. A few giants would spoil the proof for the rest."""
    if not len(sizes):
        return 1
    usual = np.quantile(sizes, 0.99, method="higher")
    giants = sizes > usual
    worth_it = sizes.max() >= 1.5 * usual and sizes[giants].sum() <= 0.5 * sizes.sum()
    return int(usual if worth_it else sizes.max())


def amount_limit(amounts: Floats, fewest: float) -> float:
    """Return the largest amount to vouch for, if a proof takes `fewest` rows of that size.

    A higher limit covers more rows, but leaves the sample worth fewer of that size. The share
    covered is weighed against the share of the sample that a proof would then use up.
    """
    rising = np.sort(amounts[(amounts > 0) & np.isfinite(amounts)])
    if not len(rising):
        return 0.0
    merit = np.arange(1, len(rising) + 1) / len(rising) - fewest * rising / np.cumsum(rising)
    half = len(rising) // 2
    best = float(rising[half + merit[half:].argmax()])
    step = 10.0 ** (math.floor(math.log10(best)) - 1)
    return max(float(f"{math.ceil(best / step) * step:.3g}"), best)
