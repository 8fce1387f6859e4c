"""The pool, cut into slices by score. Their lower edges are the candidate thresholds."""

from dataclasses import dataclass

import numpy as np

from greenlane.errors import InputError
from greenlane.stats.arrays import Floats, Ints
from greenlane.stats.hashing import scramble

_SLICES = 100


@dataclass(frozen=True, slots=True)
class Pool:
    """Slices from the safest down: slice i holds `sizes[i]` rows, ranked `edges[i]` or higher."""

    edges: Floats
    sizes: tuple[int, ...]
    fingerprint: int

    @classmethod
    def from_counts(cls, edges: Floats, rows: Ints, fingerprint: int = 0) -> "Pool":
        """Slice a pool that has `rows` at each of the rising `edges`. No level is divided."""
        above = np.cumsum(rows[::-1], dtype=np.int64)
        if not len(above) or not above[-1]:
            raise InputError("The pool has no rows with a score, so there is nothing to draw.")
        total = int(above[-1])
        step = -(-total // _SLICES)
        last = np.unique(np.searchsorted(above, np.append(np.arange(step, total, step), total)))
        sizes = np.diff(above[last], prepend=0)
        lower = edges[::-1][last].astype(np.float64) + 0.0
        mark = int(scramble(lower.view(np.int64) + sizes, fingerprint).sum())
        return cls(lower, tuple(sizes.tolist()), mark % 2**32)

    @classmethod
    def from_rows(cls, rank: Floats, key: Ints) -> "Pool":
        """Slice these rows. The fingerprint changes if any key is given another rank."""
        if np.isnan(rank).any():
            raise InputError("Some rows of the pool have no score. Leave them out of the pool.")
        return cls.from_counts(*np.unique(rank, return_counts=True), mark_of(rank, key))

    def slice_of(self, rank: Floats) -> Ints:
        return np.searchsorted(-self.edges, -rank)


def mark_of(rank: Floats, key: Ints) -> int:
    """Return a hash of which key has which rank. The marks of batches add up to the pool's."""
    pairs = scramble(key, 0).view(np.int64) ^ np.add(rank, 0.0, dtype=np.float64).view(np.int64)
    return int(scramble(pairs, 0).sum())
