"""Turn numbers into normal scores among the lane's recent ones, whatever their scale."""

import numpy as np
from scipy.special import ndtr, ndtri

from greenlane.record import Record
from greenlane.stats.arrays import Floats

_LEVELS: Floats = ndtr(np.linspace(-3, 3, 49))
_MEMORY = 20_000  # Rows for which the reference stands, at most.
_FEWEST_TO_RESTART = 30


class Reference(Record, frozen=True):
    quantiles: tuple[float, ...]
    rows: int


def normal_scores(values: Floats, earlier: Reference | None) -> tuple[Floats, Reference | None]:
    """Return each value's normal score, 0 for NaN, and the reference for the next batch.

    If most values lie outside the reference, as those of a new model may, it starts afresh.
    """
    known = values[~np.isnan(values)]
    if not len(known):
        return np.zeros(len(values)), earlier
    points, mass = np.unique(known, return_counts=True)
    if earlier is not None:
        low, high = earlier.quantiles[4], earlier.quantiles[-5]
        inside = np.mean((known >= low) & (known <= high))
        if inside > 0.4 or len(known) < _FEWEST_TO_RESTART:
            edges = np.r_[0, (_LEVELS[1:] + _LEVELS[:-1]) / 2, 1]
            points, place = np.unique(np.r_[points, earlier.quantiles], return_inverse=True)
            mass = np.bincount(place, np.r_[mass, np.diff(edges) * earlier.rows])
    below = np.cumsum(mass) / mass.sum()
    quantiles = points[np.searchsorted(below, _LEVELS).clip(max=len(points) - 1)]
    # Between the quantiles, so that a batch's few values do not make steps. Ties share their
    # middle.
    knots = np.unique(quantiles)
    middle = (below - mass / mass.sum() / 2)[np.searchsorted(points, knots)]
    scores = np.interp(values, knots, ndtri(middle.clip(_LEVELS[0], _LEVELS[-1])))
    return np.nan_to_num(scores), Reference(
        tuple(quantiles.tolist()), min(round(mass.sum()), _MEMORY)
    )
