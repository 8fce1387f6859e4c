"""Reduce rows to a Tally."""

from dataclasses import replace
from typing import Any

import numpy as np

from greenlane.stats.arrays import Floats, Ints, sum_by
from greenlane.stats.clusters import Clusters
from greenlane.stats.grid import Levels
from greenlane.stats.locate import in_parts
from greenlane.stats.tally import INVENTED, RIGHT, UNCHECKED, WRONG, Tally

_MOST_CELLS = 500_000_000  # With four verdicts in each, they can be numbered in 32 bits.
_FEW_CELLS = 1_000_000


def count_rows(
    levels: Levels,
    rank: Floats,
    verdict: Ints,
    *,
    count: Floats | None = None,
    segment: Ints | None = None,
    period: Ints | None = None,
    cluster: Clusters | None = None,
    weight: Floats | None = None,
) -> Tally:
    """Tally rows, each of which stands for `count` like rows if that is given."""
    keys: dict[str, Any] = {"segment": segment, "period": period}
    keys = {name: key for name, key in keys.items() if key is not None}
    if levels.source is rank and not keys and all(x is None for x in (cluster, count, weight)):
        return _count_sorted(levels, rank, verdict)
    if cluster is None and count is None:
        weights = None if weight is None else np.unique(weight)
        sizes = [int(key.max()) + 1 for key in keys.values()]
        shape = (*sizes, *([] if weights is None else [len(weights)]), len(levels.edges))
        if np.prod(shape, dtype=float) <= min(_MOST_CELLS, 16 * len(rank)):
            if weight is None or weights is None:
                return _count_cells(levels, rank, verdict, keys, shape).trimmed()
            keys["weight"] = np.searchsorted(weights, weight)  # Few enough to be one more key.
            tally = _count_cells(levels, rank, verdict, keys, shape).trimmed()
            return replace(tally, weight=weights[np.asarray(tally.weight, np.intp)])
    count = np.ones(len(rank)) if count is None else count
    return Tally(
        edges=levels.edges,
        centers=levels.centers,
        level=levels.locate(rank) - 1,
        rows=count * (verdict != UNCHECKED),
        errors=count * ((verdict == WRONG) | (verdict == INVENTED)),
        invented=count * (verdict == INVENTED),
        unchecked=count * (verdict == UNCHECKED),
        cluster=cluster,
        weight=weight,
        **keys,
    ).trimmed()


def _count_sorted(levels: Levels, rank: Floats, verdict: Ints) -> Tally:
    """The sort that found the levels also counted them, so right rows need not be looked up."""
    assert levels.sizes is not None
    none = np.zeros(len(levels.edges))

    def count(kind: int) -> Floats:
        if not (which := verdict == kind).any():
            return none
        level = np.searchsorted(levels.edges, np.sort(rank.compress(which)))
        return sum_by(level, np.ones(len(level)), len(none))

    wrong, invented, unchecked = map(count, (WRONG, INVENTED, UNCHECKED))
    return Tally(
        edges=levels.edges,
        centers=levels.centers,
        level=np.arange(len(none)),
        rows=levels.sizes if unchecked is none else levels.sizes - unchecked,
        errors=wrong if invented is none else wrong + invented,
        invented=invented,
        unchecked=unchecked,
    )


def _count_cells(
    levels: Levels, rank: Floats, verdict: Ints, keys: dict[str, Any], shape: tuple[int, ...]
) -> Tally:
    """Count the rows in each cell of keys and level that has any, by verdict."""
    lowest, highest = min(int(verdict.min()), WRONG), max(int(verdict.max()), RIGHT)
    cells, kinds = int(np.prod(shape)), highest - lowest + 1
    strides = [int(np.prod(shape[place + 1 :])) for place in range(len(keys))]

    def slots(chunk: slice) -> Ints:
        slot = levels.locate(rank[chunk])
        for key, stride in zip(keys.values(), strides, strict=True):
            slot += key[chunk].astype(np.int32, copy=False) * stride
        slot *= kinds
        slot += verdict[chunk] - np.int8(lowest + kinds)
        return slot

    def work(chunks: list[slice]) -> Ints:
        counts = np.zeros(kinds * cells, np.intp)
        for slot in map(slots, chunks):
            if len(counts) < len(slot):
                counts += np.bincount(slot, minlength=len(counts))
            else:
                np.add.at(counts, slot, 1)
        return counts

    def write(chunks: list[slice]) -> None:
        for chunk in chunks:
            every[chunk] = slots(chunk)

    if cells <= _FEW_CELLS:
        counts = np.sum(in_parts(len(rank), work), axis=0)
        filled: Ints = np.flatnonzero(counts)
        counts = counts[filled]
    else:  # Sorting is then quicker than so many counters, most of which would stay at 0.
        every = np.empty(len(rank), np.int32)
        in_parts(len(rank), write)
        every.sort()
        ends = np.flatnonzero(np.append(every[1:] != every[:-1], True))
        filled, counts = every[ends], np.diff(ends, prepend=-1)
    cell = filled // kinds
    opens = np.append(True, cell[1:] != cell[:-1])
    used = cell[opens]
    table, none = np.zeros((kinds, len(used))), np.zeros(len(used))
    table[filled - cell * kinds, np.cumsum(opens) - 1] = counts
    wrong, right, invented, unchecked = (
        table[kind - lowest] if lowest <= kind <= highest else none
        for kind in (WRONG, RIGHT, INVENTED, UNCHECKED)
    )
    *codes, level = np.unravel_index(used, shape)
    keys = dict(zip(keys, codes, strict=True))
    return Tally(
        edges=levels.edges,
        centers=levels.centers,
        level=level,
        rows=wrong + right + invented,
        errors=wrong + invented,
        invented=invented,
        unchecked=unchecked,
        **keys,
    )
