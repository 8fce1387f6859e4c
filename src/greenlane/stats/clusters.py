"""Add up values by cluster, whether each line is of one cluster or lists those of its rows."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from greenlane.stats.arrays import Bools, Floats, Ints, dense_codes

PIECE = 1 << 20  # Rows that are worked on at once.


@dataclass(frozen=True, slots=True)
class ClusterLists:
    """The cluster of every row, for lines that each stand for rows alike in all else.

    A line's rows are of the clusters `ids[start : start + count]`, and share its values equally.
    That takes four bytes a row, where a line for each row takes about fifty.
    """

    ids: Ints
    starts: Ints
    counts: Ints
    bound: int  # Above every id.

    def __getitem__(self, lines: Ints | Bools | slice) -> "ClusterLists":
        return ClusterLists(self.ids, self.starts[lines], self.counts[lines], self.bound)

    def max(self) -> int:
        """Return the highest id, given that they are `renumbered`."""
        return self.bound - 1


Clusters = Ints | ClusterLists


def pieces(cluster: Clusters) -> Iterator[tuple[Ints | slice, Ints]]:
    """Yield the line and the cluster of each row, in order of line and some rows at a time."""
    if not isinstance(cluster, ClusterLists):
        for start in range(0, len(cluster), PIECE):
            yield slice(start, start + PIECE), cluster[start : start + PIECE]
        return
    ends = np.cumsum(cluster.counts)
    begins = ends - cluster.counts
    for start in range(0, int(ends[-1]) if len(ends) else 0, PIECE):
        stop = min(start + PIECE, int(ends[-1]))
        lines = np.arange(np.searchsorted(ends, start, "right"), np.searchsorted(begins, stop))
        rows = np.minimum(ends[lines], stop) - np.maximum(begins[lines], start)
        shift = cluster.starts[lines] - begins[lines]
        if np.all(shift == shift[0]):
            ids = cluster.ids[start + shift[0] : stop + shift[0]]
        else:
            ids = cluster.ids.take(np.repeat(shift, rows) + np.arange(start, stop))
        yield np.repeat(lines, rows), ids


def id_bound(cluster: Clusters) -> int:
    """Return a number above every cluster's id."""
    return cluster.bound if isinstance(cluster, ClusterLists) else int(cluster.max(initial=-1)) + 1


def per_row(cluster: Clusters, totals: Floats) -> Floats:
    """Return the part of each line's total that goes with each id that `pieces` yields."""
    return totals / cluster.counts if isinstance(cluster, ClusterLists) else totals


def cluster_sums(cluster: Clusters, totals: Floats, onto: Floats | None = None) -> Floats:
    """Add up a total for each line into one for each cluster."""
    sums = np.zeros(id_bound(cluster)) if onto is None else onto
    if isinstance(cluster, ClusterLists):  # Many totals are of errors, which few rows have.
        cluster, totals = cluster[totals != 0], totals[totals != 0]
    shares = per_row(cluster, totals).astype(float, copy=False)
    for lines, ids in pieces(cluster):
        np.add.at(sums, ids, shares[lines])
    return sums


def line_maxima(cluster: Clusters, values: Floats) -> Floats:
    """Return, for each line, the largest of the non-negative `values` of its clusters."""
    if not isinstance(cluster, ClusterLists):
        return values[cluster]
    largest = np.zeros(len(cluster.counts))
    for lines, ids in pieces(cluster):
        np.maximum.at(largest, np.asarray(lines), values[ids])
    return largest


def renumbered(cluster: Clusters) -> Clusters:
    """Return the same clusters, in the same order, numbered from 0 without gaps."""
    if not isinstance(cluster, ClusterLists):
        return dense_codes(cluster, id_bound(cluster))[1]
    starts, rows = np.cumsum(cluster.counts) - cluster.counts, int(cluster.counts.sum())
    if 0 < rows <= PIECE:
        used, ids = dense_codes(next(pieces(cluster))[1], cluster.bound)
        return ClusterLists(ids, starts, cluster.counts, len(used))
    present = np.zeros(cluster.bound, bool)
    for _, ids in pieces(cluster):
        present[ids] = True
    if present.all():
        return cluster
    number, dense = np.cumsum(present, dtype=np.int32) - 1, np.empty(rows, np.int32)
    for place, (_, ids) in enumerate(pieces(cluster)):
        dense[place * PIECE : (place + 1) * PIECE] = number[ids]
    return ClusterLists(dense, starts, cluster.counts, int(np.count_nonzero(present)))


def joined(first: Clusters, second: Clusters) -> Clusters:
    """Return the lines of both, which must have been taken from the same lines."""
    if not isinstance(first, ClusterLists) and not isinstance(second, ClusterLists):
        return np.concatenate([first, second])
    assert isinstance(first, ClusterLists)
    assert isinstance(second, ClusterLists)
    assert first.ids is second.ids
    starts, counts = np.r_[first.starts, second.starts], np.r_[first.counts, second.counts]
    return replace(first, starts=starts, counts=counts)
