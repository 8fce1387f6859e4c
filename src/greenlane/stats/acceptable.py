"""The share of rows that each of several models could accept under a limit, with its bootstrap."""

import numpy as np

from greenlane.stats.arrays import Bools, Floats, Ints, sum_by

_DRAWS, _BLOCKS, _LEVELS = 1000, 400, 1000


def acceptable_shares(
    ranks: Floats,
    wrong: Bools,
    weight: Floats,
    unit: Ints,
    bound: float,
    *,
    of_total: bool,
    rng: np.random.Generator,
) -> Floats:
    """Return, for each model, the widest share within `bound`: as seen, then in each resample.

    All models get the same resamples, so their differences are paired. The independent units are
    dealt at random into blocks, which are resampled, so that the time does not grow with the rows.
    """
    unit = np.unique(unit, return_inverse=True)[1]
    blocks = min(int(unit.max()) + 1, _BLOCKS)
    block = rng.permutation(int(unit.max()) + 1)[unit] % blocks
    draws = np.r_[
        np.ones((1, blocks)), rng.multinomial(blocks, np.full(blocks, 1 / blocks), _DRAWS)
    ]
    shares = []
    for rank, errors in zip(ranks, wrong, strict=True):
        edges = np.unique(np.sort(-rank)[:: -(len(rank) // _LEVELS + 1)])
        cell = block * len(edges) + np.searchsorted(edges, -rank)
        mass, lost = (
            draws @ sum_by(cell, x, blocks * len(edges)).reshape(blocks, -1).cumsum(axis=1)
            for x in (weight, weight * errors)
        )
        within = lost <= bound * (1 + 1e-12) * (mass[:, -1:] if of_total else mass)
        shares.append((mass * within).max(axis=1) / mass[:, -1])
    return np.array(shares)
