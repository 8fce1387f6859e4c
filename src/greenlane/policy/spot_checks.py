"""Spot checks: a random share of the accepted rows, to be checked all the same."""

import numpy as np
import polars as pl
from scipy.special import bdtr

from greenlane.io.keys import read_segments
from greenlane.io.table import Table
from greenlane.policy.schema import Stage
from greenlane.stats.arrays import Bools, Floats, Ints


def pick_spot_checks(
    draws: Floats, segment: Ints, share: float, floor: int
) -> tuple[Bools, Floats]:
    """Return which rows are picked, and each row's chance of that. Equal draws are one unit.

    A unit is picked if its draw is below `share`, or among the `floor` lowest of its segment. Of n
    units, max(floor, B) are then picked, B being binomial, and each is as likely as any other.
    """
    if not floor or not len(draws):
        return draws < share, np.full(len(draws), share)
    frame = pl.DataFrame({"draw": draws, "segment": segment})
    order = frame.select(pl.col("draw").rank("dense").over("segment")).to_series().to_numpy()
    units = np.zeros(segment.max() + 1, np.int64)
    np.maximum.at(units, segment, order.astype(np.int64))
    chance = np.ones(len(units))
    for place in np.flatnonzero(units > floor).tolist():
        shortfall = bdtr(np.arange(floor), units[place], share).sum()  # The mean of (floor - B)+.
        chance[place] = min(share + shortfall / units[place], 1.0)
    return (draws < share) | (order <= floor), chance[segment]


def spot_columns(
    stage: Stage, table: Table, accepted: Ints, draws: Floats, share: float, floor: int
) -> dict[str, pl.Series]:
    """Return `spot_check` and `spot_weight`, given the positions and draws of accepted rows."""
    segment: Ints = np.zeros(len(accepted), np.intp)
    if floor and stage.segment_columns:
        segment = read_segments(table, stage.segment_columns)[0][accepted]
    picked, chance = pick_spot_checks(draws, segment, share, floor)
    weight = np.full(table.height, np.nan)
    weight[accepted[picked]] = 1 / chance[picked]
    return {
        "spot_check": pl.Series(~np.isnan(weight)),
        "spot_weight": pl.Series(weight, nan_to_null=True),
    }
