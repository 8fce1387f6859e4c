"""The pool, cut into slices by score. Their lower edges are the candidate thresholds."""

from dataclasses import dataclass

import numpy as np

from greenlane.stats.arrays import Floats, Ints, sum_by
from greenlane.stats.grid import MAX_EXACT, Levels
from greenlane.stats.hashing import scramble
from greenlane.stats.rounding import shorten
from greenlane.stats.scales import Axis

_SLICES = 100


@dataclass(frozen=True, slots=True)
class Pool:
    """Slices from the safest down: slice i holds `sizes[i]` rows, ranked `edges[i]` or higher."""

    edges: Floats
    sizes: tuple[int, ...]
    fingerprint: int  # It changes if any row is given another rank.

    def slice_of(self, rank: Floats) -> Ints:
        return np.searchsorted(-self.edges, -rank)


def batch_hash(rank: Floats, key: Ints) -> int:
    """Return a hash of which key has which rank. The marks of batches add up to the pool's."""
    pairs = scramble(key, 0).view(np.int64) ^ np.add(rank, 0.0, dtype=np.float64).view(np.int64)
    return int(scramble(pairs, 0).sum())


class Census:
    """Counts a pool in batches, with a result that does not depend on how it was batched.

    Rows are counted at each distinct rank, or on the grid once those are many. No rank may be
    below `floor`.
    """

    def __init__(self, axis: Axis, floor: float = -np.inf) -> None:
        self.axis, self.floor, self.mark = axis, floor, 0
        self.grid: Levels | None = None
        self.edges: Floats = np.zeros(0)
        self.rows: Floats = np.zeros(0)

    def add(self, rank: Floats, key: Ints) -> None:
        self.mark += batch_hash(rank, key)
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
        """Return the pool, which must have a row, in about equal slices that divide no tie."""
        used = self.rows > 0
        levels, above = self.edges[used], np.cumsum(self.rows[used][::-1]).astype(np.int64)
        total = int(above[-1])
        step = -(-total // _SLICES)
        last = np.unique(np.searchsorted(above, np.append(np.arange(step, total, step), total)))
        edges, sizes = levels[::-1][last] + 0.0, np.diff(above[last], prepend=0)
        fingerprint = int(scramble(edges.view(np.int64) + sizes, self.mark).sum()) % 2**32
        if self.grid is None and len(levels) > 1:
            edges = self._shortened(edges, levels)
        return Pool(edges, tuple(sizes.tolist()), fingerprint)

    def _shortened(self, edges: Floats, levels: Floats) -> Floats:
        """Return the edges with as few digits as still cut at the same rows."""
        below = np.r_[np.nextafter(self.floor, -np.inf), levels][np.searchsorted(levels, edges)]
        size = np.minimum(np.abs(edges), levels[-1] - levels[0])
        if self.axis.is_probability:
            size = np.minimum(size, 1 - np.abs(edges))
        limits = zip(edges.tolist(), below, size.tolist(), strict=True)
        return np.array(
            [shorten(x, under, room / 10) if room > 0 else x for x, under, room in limits]
        )
