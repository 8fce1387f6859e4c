"""Upper bounds on sampling weights. A sample can easily miss the heavy, seldom drawn rows."""

import numpy as np

from greenlane.stats.arrays import Bools, Floats, Ints, max_by, sum_by
from greenlane.stats.tally import Tally, dense_codes

_RUN = 3  # So many adjacent rows of equal weight are a stratum, not a coincidence.
_SLOPE = 10  # So many changes of weight, all in one direction, are a trend.


def max_weights(tally: Tally, lines: Bools, *, complete: bool) -> Floats | None:
    """Return the most that a row in each line's place may weigh; None if that is its own weight.

    It is its own weight if the weights of `lines` plainly follow the score or the segment.
    Otherwise it is the heaviest in the table, or in the segment if the table is `complete`: it
    holds the unchecked rows too, with the weights that they would have had.
    """
    if tally.weight is None or not (lines := lines & (tally.weight > 0)).any():
        return None
    weight, level = tally.weight[lines], tally.level[lines]
    rows = (tally.rows + tally.unchecked)[lines]
    segment = np.zeros_like(level) if tally.segment is None else tally.segment[lines]
    if _follows(weight, rows, segment, np.zeros_like(level)):
        return None
    in_segments = _follows(weight, rows, segment, level)
    if in_segments and (complete or tally.segment is None):
        return None
    if complete and tally.segment is not None:
        bounds = max_by(segment, weight, int(tally.segment.max()) + 1)[tally.segment]
    elif in_segments or _follows(weight, rows, np.zeros_like(level), level):
        by_level = max_by(level, weight, len(tally.edges))
        bounds = np.maximum.accumulate(by_level[::-1])[::-1][tally.level]
    else:
        bounds = weight.max()
    return np.asarray(np.maximum(bounds, tally.weight))


def _follows(weight: Floats, rows: Floats, group: Ints, level: Ints) -> bool:
    """Return whether, in each group, the weight goes by the level in steps or in a steady slope."""
    levels = int(level.max()) + 1
    cells, cell = dense_codes(
        group.astype(np.int64) * levels + level, (int(group.max()) + 1) * levels
    )
    own = np.empty(len(cells))
    own[cell] = weight
    if np.any(own[cell] != weight):
        return False
    within = np.diff(cells // levels) == 0
    steps = np.diff(own) * within
    run = np.cumsum(np.r_[False, (steps != 0) | ~within])
    sizes = sum_by(run, sum_by(cell, rows))[run]
    long_runs = np.all(np.minimum(sizes[1:], sizes[:-1])[steps != 0] >= _RUN)
    steady = np.count_nonzero(steps) >= _SLOPE and (steps.min() >= 0 or steps.max() <= 0)
    return bool(long_runs or steady)
