"""Score levels: the distinct scores while they are few, else a decimal grid fixed in advance."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from greenlane.stats.arrays import Floats
from greenlane.stats.locate import Locator
from greenlane.stats.scales import MAX_SCORE, Axis

MAX_EXACT = 100_000
TINY = 1e-13
MIN_OCCUPIED = 200  # A grid that resolves the scores no better than this is not used.


@dataclass(frozen=True, slots=True)
class Zone:
    """A stretch of the grid, with an edge at `step / per_unit` for each `first <= step < stop`."""

    first: int
    stop: int
    per_unit: float


def zones(axis: Axis, *, tiny: bool = True) -> tuple[Zone, ...]:
    """Return the grid's zones on the rank axis, in rising order.

    Probabilities get steps of 0.001 in the middle and ever finer ones towards 0 and 1, and with
    `tiny` each power of ten from `TINY` down to 1e-300. Other scales get three significant
    digits.
    """
    if not axis.is_probability:
        sizes = [10.0**power for power in range(18, -18, -1)]
        below = [Zone(-1000, -100, size) for size in reversed(sizes)]
        return (*below, Zone(-100, 100, sizes[0]), *(Zone(100, 1000, size) for size in sizes))
    tails = [(10**13, 0, 1), *((10**power, 10, 100) for power in range(14, 4, -1))]
    tails += [(2 * 10**4, 20, 200), (5000, 50, 500)]
    steps = [*tails, (1000, 100, 900)]
    steps += [(size, size - stop, size - first) for size, first, stop in reversed(tails)]
    shift = int(axis.event)  # The ranks of an event's chance run from -1 to 0.
    grid = [Zone(first - shift * size, stop - shift * size, size) for size, first, stop in steps]
    powers = [float(10**power) for power in range(14, 301) if tiny]
    if axis.event:
        return (*grid, *(Zone(-1, 0, size) for size in powers), Zone(0, 1, 1))
    return (grid[0], *(Zone(1, 2, size) for size in reversed(powers)), *grid[1:], Zone(1, 2, 1))


def grid_of(axis: Axis) -> Locator:
    return _grid(Axis("probability" if axis.is_probability else "raw", axis.event))


@cache
def _grid(axis: Axis) -> Locator:
    edges = np.concatenate(
        [np.arange(zone.first, zone.stop) / zone.per_unit for zone in zones(axis)]
    )
    edges[0] = edges[0] if axis.is_probability else -MAX_SCORE
    return Locator(edges, bits=10)


@dataclass(frozen=True)
class Levels:
    """Intervals of rank. Level i starts at `edges[i]`, and `centers[i]` stands for its rows."""

    edges: Floats
    centers: Floats
    locator: Locator | None = None
    # The ranks that exact levels were made from, and how many of them each level holds.
    source: Floats | None = None
    sizes: Floats | None = None

    @cached_property
    def locate(self) -> Locator:
        return self.locator or Locator(self.edges, bits=8 if len(self.edges) < 500 else 12)

    @classmethod
    def exact(cls, ranks: Floats) -> "Levels":
        distinct = np.sort(ranks)
        if (rises := distinct[1:] > distinct[:-1]).all():
            sizes = np.ones(len(ranks))
        else:
            ends = np.flatnonzero(np.append(rises, True))
            distinct, sizes = distinct[ends], np.diff(ends, prepend=-1).astype(float)
        distinct += 0.0
        return cls(distinct, distinct, source=ranks, sizes=sizes)

    @classmethod
    def grid(cls, axis: Axis, cuts: Sequence[float] = ()) -> "Levels":
        locate = grid_of(axis)
        if not np.isin(cuts, locate.edges).all():
            locate = Locator(np.union1d(locate.edges, cuts), bits=10)
        edges = locate.edges
        centers = np.append((edges[:-1] + edges[1:]) / 2, edges[-1])
        # Scores of exactly 0 are common and claim certainty; their level must too.
        centers = np.where((edges == 0) | (edges == edges[0]), edges, centers)
        return cls(edges, centers, locate)


def choose_levels(ranks: Floats, axis: Axis, cuts: Sequence[float] = ()) -> Levels:
    """Return levels for these ranks, on which counts at each of `cuts` are exact."""
    if len(ranks) > MAX_EXACT:
        glimpse = np.unique(ranks[:: max(len(ranks) // (MAX_EXACT + MAX_EXACT // 4), 1)])
        grid = Levels.grid(axis, cuts)
        if len(glimpse) > MAX_EXACT and _occupied(grid, glimpse) >= MIN_OCCUPIED:
            return grid
        exact = Levels.exact(ranks)
        crowded = len(exact.edges) > MAX_EXACT and _occupied(grid, exact.edges) >= MIN_OCCUPIED
        return grid if crowded else exact
    return Levels.exact(ranks)


def _occupied(grid: Levels, ascending: Floats) -> int:
    return int(np.count_nonzero(np.diff(np.searchsorted(ascending, grid.edges))))
