"""Count a pool a batch at a time. The result does not depend on how the rows were batched."""

from dataclasses import replace

import numpy as np

from greenlane.stats.arrays import Floats, Ints, sum_by
from greenlane.stats.directed.slices import Pool, mark_of
from greenlane.stats.grid import MAX_EXACT, Levels
from greenlane.stats.rounding import shorten
from greenlane.stats.scales import Axis


class Census:
    """Rows at each distinct rank, or on the grid once those are many. None is below `floor`."""

    def __init__(self, axis: Axis, floor: float = -np.inf) -> None:
        self.axis, self.floor, self.mark = axis, floor, 0
        self.grid: Levels | None = None
        self.edges: Floats = np.zeros(0)
        self.rows: Floats = np.zeros(0)

    def add(self, rank: Floats, key: Ints) -> None:
        self.mark += mark_of(rank, key)
        rows: Floats | None = None
        if self.grid is None:
            distinct, counts = np.unique(rank, return_counts=True)
            rank, level = np.unique(np.r_[self.edges, distinct], return_inverse=True)
            rows = sum_by(level, np.r_[self.rows, counts], len(rank))
            if len(rank) <= MAX_EXACT:
                self.edges, self.rows = rank, rows
                return
            self.grid = Levels.grid(self.axis, [self.floor] if np.isfinite(self.floor) else [])
            self.edges, self.rows = self.grid.edges, np.zeros(len(self.grid.edges))
        self.rows += np.bincount(self.grid.locate(rank) - 1, rows, len(self.edges))

    def pool(self) -> Pool:
        """Return the pool, with edges as short as they can be and still cut at the same rows."""
        used = self.rows > 0
        edges = self.edges[used]
        pool = Pool.from_counts(edges, self.rows[used].astype(np.int64), self.mark)
        if self.grid is not None or len(edges) == 1:
            return pool
        below = np.r_[np.nextafter(self.floor, -np.inf), edges][np.searchsorted(edges, pool.edges)]
        size = np.minimum(np.abs(pool.edges), edges[-1] - edges[0])
        if self.axis.is_probability:
            size = np.minimum(size, 1 - np.abs(pool.edges))
        short = [
            shorten(edge, under, room / 10) if room > 0 else edge
            for edge, under, room in zip(pool.edges.tolist(), below, size.tolist(), strict=True)
        ]
        return replace(pool, edges=np.array(short))
