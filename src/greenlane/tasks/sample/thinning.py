"""Keep at most one row of each cluster, so that the rows of a draw are independent.

Each cluster has as many slots as the largest has rows, and one slot is picked at random. If a row
sits there, it is kept. So every row has the same chance, and the kept rows of independent clusters
are a simple random sample of the rows that such clusters hold.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from greenlane.io.keys import Key
from greenlane.stats.arrays import Bools, Ints
from greenlane.stats.dependence import size_limit
from greenlane.stats.hashing import derive, scramble
from greenlane.stats.tally import members


@dataclass(frozen=True, slots=True)
class Thinning:
    kept: Bools  # Per row of the pool.
    largest: dict[Key, int]  # By segment: the rows that a cluster may have in it.


def thin(
    cluster: Ints, named: Bools, segment: Ints, keys: Sequence[Key], row: Ints, seed: int
) -> Thinning:
    """`cluster` and `row` are hashes of ids. Each segment is proved alone, and so thinned alone."""
    frame = pl.DataFrame(
        {"cluster": cluster, "segment": segment, "turn": scramble(row, derive(seed, 4))}
    )
    counted = frame.select(
        size=pl.len().over("cluster", "segment"),
        slot=pl.col("turn").rank("ordinal").over("cluster", "segment") - 1,
    )
    size, slot = (column.to_numpy().astype(np.intp) for column in counted)
    limits = np.array(
        [
            size_limit(size[own][(slot == 0)[own] & named[own]])
            for own in members(segment, len(keys))
        ]
    )
    picked = scramble(cluster ^ segment, derive(seed, 5)) % limits[segment].astype(np.uint64)
    kept = named & (size <= limits[segment]) & (slot == picked.astype(np.intp))
    return Thinning(kept, dict(zip(keys, limits.tolist(), strict=True)))
