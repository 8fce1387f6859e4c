"""Rows grouped into records, each of which is as safe as its weakest part."""

from dataclasses import dataclass

import numpy as np

from greenlane.stats.arrays import Bools, Floats, Ints
from greenlane.stats.tally import dense_codes


@dataclass(frozen=True, slots=True)
class Records:
    record: Ints  # Each row's record, numbered from 0 without gaps.
    named: Bools  # Per record: it has an id. A row without one is a record of its own.

    @classmethod
    def of(cls, cluster: Ints) -> "Records":
        """Group rows by their codes, in which -1 is no id."""
        ids, blank = int(cluster.max(initial=-1)) + 1, np.flatnonzero(cluster < 0)
        if len(blank):
            cluster = cluster.astype(np.intp)
            cluster[blank] = ids + np.arange(len(blank))
        used, record = dense_codes(cluster, ids + len(blank))
        return cls(record, used < ids)

    @property
    def sizes(self) -> Ints:
        return np.bincount(self.record, minlength=len(self.named))

    def any(self, which: Bools) -> Bools:
        return np.bincount(self.record, which, len(self.named)) > 0

    def greatest(self, values: np.ndarray) -> np.ndarray:
        most = np.full(len(self.named), values.min(initial=0))
        np.maximum.at(most, self.record, values)
        return most

    def weakest(self, rank: Floats) -> Ints:
        """Return the row of each record's lowest rank, the first if several tie. NaN is lowest."""
        rank = np.where(np.isnan(rank), -np.inf, rank)
        lowest = np.flatnonzero(rank == -self.greatest(-rank)[self.record])[::-1]
        rows = np.zeros(len(self.named), np.intp)
        rows[self.record[lowest]] = lowest
        return rows
