"""Split rows into folds without parting a cluster, at random or by time."""

import numpy as np

from greenlane.stats.arrays import Bools, Floats, Ints, max_by

FOLDS = 5
EARLY_SHARE = 0.4  # Of the rows: by time, the earliest are only ever trained on.


def random_folds(unit: Ints, rng: np.random.Generator) -> Ints:
    """Return each row's fold, given its cluster's code. Folds get equal numbers of codes."""
    return rng.permutation(int(unit.max(initial=-1)) + 1)[unit] % FOLDS


def time_folds(period: Ints, cluster: Ints | None, rows: Floats | Bools) -> Ints | None:
    """Return folds that rise with time, or None if all fall in one. A cluster goes by its end."""
    if cluster is not None:
        period = max_by(cluster, period, int(cluster.max()) + 1)[cluster]
    sizes = np.bincount(period, rows)
    used = np.flatnonzero(sizes)
    if len(used) < 2:
        return None
    before = (np.cumsum(sizes) - sizes) / sizes.sum()
    fold = np.floor((before - EARLY_SHARE) / (1 - EARLY_SHARE) * (FOLDS - 1) + 1).clip(0, FOLDS - 1)
    fold[used[-1] :] = np.maximum(fold[used[-1] :], 1)
    return np.unique(fold, return_inverse=True)[1][period]


def split_counts(counts: Floats, rng: np.random.Generator) -> Floats:
    """Send each counted row to a random fold. The result has the folds on a new first axis."""
    used = np.flatnonzero(counts)
    shares = np.zeros((FOLDS, counts.size))
    whole = np.rint(counts.ravel()[used]).astype(np.int64)
    shares[:, used] = rng.multinomial(whole, np.full(FOLDS, 1 / FOLDS)).T
    return shares.reshape(FOLDS, *counts.shape)
