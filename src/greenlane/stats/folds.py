"""Split rows into folds without parting a cluster, at random or by time."""

from dataclasses import dataclass, replace

import numpy as np

from greenlane.stats.arrays import Bools, Floats, Ints, max_by
from greenlane.stats.clusters import ClusterLists, pieces
from greenlane.stats.tally import Tally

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


@dataclass(frozen=True, slots=True)
class Dealt:
    """A tally whose lines each lie in one fold. With no `fold`, its rows may go to any."""

    tally: Tally
    lines: Ints | slice  # The line of the original that each is a part of.
    fold: Ints | None
    by_time: bool


def deal(tally: Tally, rng: np.random.Generator) -> Dealt:
    """Deal checked rows into folds: by time if there are periods, else by cluster at random."""
    cluster, period = tally.cluster, tally.period
    if not isinstance(cluster, ClusterLists):
        timed = None if period is None else time_folds(period, cluster, tally.rows)
        fold = random_folds(cluster, rng) if timed is None and cluster is not None else timed
        return Dealt(tally, slice(None), fold, timed is not None)
    timed = None
    if period is not None:
        last = np.zeros(cluster.bound, period.dtype)
        for lines, ids in pieces(cluster):
            np.maximum.at(last, ids, period[lines])
        timed = time_folds(last, None, tally.cluster_sizes)
    own = (random_folds(np.arange(cluster.bound), rng) if timed is None else timed).astype(np.int8)
    counts = np.zeros(len(tally.level) * FOLDS)
    for lines, ids in pieces(cluster):
        np.add.at(counts, np.asarray(lines) * FOLDS + own[ids], 1.0)
    used = np.flatnonzero(counts)
    parent, fold = np.divmod(used, FOLDS)
    part, rows = replace(tally, cluster=None).take(parent), counts[used]
    errors, invented = (each / part.rows * rows for each in (part.errors, part.invented))
    part = replace(part, rows=rows, errors=errors, invented=invented)
    return Dealt(part, parent, fold, timed is not None)


def split_counts(counts: Floats, rng: np.random.Generator) -> Floats:
    """Send each counted row to a random fold. The result has the folds on a new first axis."""
    used = np.flatnonzero(counts)
    shares = np.zeros((FOLDS, counts.size))
    whole = np.rint(counts.ravel()[used]).astype(np.int64)
    shares[:, used] = rng.multinomial(whole, np.full(FOLDS, 1 / FOLDS)).T
    return shares.reshape(FOLDS, *counts.shape)
