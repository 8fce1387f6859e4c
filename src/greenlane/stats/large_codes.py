"""Number and group the codes of very many rows, with working arrays for only a piece at a time."""

from collections.abc import Callable, Iterator

import numpy as np

from greenlane.stats import clusters
from greenlane.stats.arrays import Ints, dense_codes

LEFT_OUT = -1  # In place of a row's line.
Positions = Ints | slice


def kept_rows(line: Ints) -> Iterator[Positions]:
    """Yield the positions of the rows that have a line, a piece at a time."""
    for start in range(0, len(line), clusters.PIECE):
        piece = slice(start, min(start + clusters.PIECE, len(line)))
        if (kept := line[piece] != LEFT_OUT).all():
            yield piece
        elif kept.any():
            yield start + np.flatnonzero(kept)


def renumber(line: Ints, key: Callable[[Positions], Ints], bound: int) -> tuple[Ints, Ints]:
    """Give the rows a line for each `key`, in place. Return the rising keys, and each one's rows.

    Every key is below `bound`.
    """
    own = []
    for rows in kept_rows(line):
        used, line[rows] = dense_codes(key(rows), bound)
        own.append(used)
    keys, places = dense_codes(np.concatenate(own), bound)
    counts, start = np.zeros(len(keys), np.int64), 0
    for rows, used in zip(kept_rows(line), own, strict=True):
        new = places[start : start + len(used)]
        counts[new] += np.bincount(line[rows])
        line[rows], start = new[line[rows]], start + len(used)
    return keys, counts


def grouped(line: Ints, group: Ints, counts: Ints, values: Ints | None = None) -> Ints:
    """Return the rows' `values`, or else their positions, in order of the `group` of their lines.

    A counting sort: `counts` has the rows of each group. Values must be from 0 to 2**31.
    """
    result, free = np.empty(int(counts.sum()), np.int32), np.cumsum(counts) - counts
    for rows in kept_rows(line):
        own = np.r_[rows] if values is None else values[rows]
        packed = np.sort(group[line[rows]].astype(np.int64) << 32 | own)
        here = np.bincount(packed >> 32, minlength=len(counts))
        places = np.repeat(free - (np.cumsum(here) - here), here) + np.arange(len(packed))
        result[places] = packed & 0xFFFFFFFF
        free += here
    return result


def sizes_in_groups(line: Ints, group: Ints, cluster: Ints) -> Ints:
    """Return, for each row, the rows of its cluster whose lines are of the same `group`."""
    counts = sum(np.bincount(group[line[at]], minlength=group.max() + 1) for at in kept_rows(line))
    sizes, tallies = np.zeros(len(line), np.int32), np.zeros(int(cluster.max()) + 1, np.int32)
    for own in np.split(grouped(line, group, np.asarray(counts)), np.cumsum(counts)[:-1]):
        pieces = np.split(own, range(clusters.PIECE, len(own), clusters.PIECE))
        for at in pieces:
            np.add.at(tallies, cluster[at], np.int32(1))
        for at in pieces:
            sizes[at] = tallies[cluster[at]]
        for at in pieces:
            tallies[cluster[at]] = 0
    return sizes
