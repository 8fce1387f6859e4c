"""Number the clusters of data that comes in batches, holding the text of each id only once."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from greenlane.io import cells
from greenlane.io.keys import read_clusters
from greenlane.io.table import Table
from greenlane.stats.arrays import Bools, Ints


class IdCoder:
    """Gives the codes that `read_clusters` gives for all the batches stacked.

    Ids are told apart by a 64-bit hash. Among ten million, the chance that any two share one is
    3 in a million. They would then be one larger cluster, which is no threat to a proof.
    """

    def __init__(self, columns: Sequence[str]) -> None:
        self._columns = columns
        self._hashes = np.empty(0, np.uint64)  # Rising.
        self._numbers = np.empty(0, np.int32)  # For each of those, its place among `_ids`.
        self._ids: list[pl.DataFrame] = []
        self._rows: list[Ints] = []

    def add(self, batch: Table) -> Bools:
        """Take in a batch, and return which of its rows lack an id."""
        found = (cells.read_ids(batch, name) for name in self._columns)
        ids = pl.DataFrame({str(place): column for place, column in enumerate(found)})
        hashes = ids.hash_rows().to_numpy()
        changes = np.r_[True, hashes[1:] != hashes[:-1]]  # A cluster's rows are often together.
        runs = np.flatnonzero(changes)
        own, first, which = np.unique(hashes[runs], return_index=True, return_inverse=True)
        places = np.searchsorted(self._hashes, own)
        known = places < len(self._hashes)
        known[known] = self._hashes[places[known]] == own[known]
        numbers, new = np.empty(len(own), np.int32), np.flatnonzero(~known)
        numbers[known] = self._numbers[places[known]]
        in_order = new[np.argsort(first[new])]  # Ids that come sorted are quick to rank.
        numbers[in_order] = len(self._numbers) + np.arange(len(new))
        self._hashes = np.insert(self._hashes, places[new], own[new])
        self._numbers = np.insert(self._numbers, places[new], numbers[new])
        self._ids.append(ids[runs[first[in_order]]])
        self._rows.append(numbers[which][np.cumsum(changes) - 1])
        return ids.select(pl.any_horizontal(pl.all().is_null())).to_series().to_numpy()

    def finish(self) -> Ints:
        """Return each row's cluster, or -1. No more batches can be added."""
        ids, rows = pl.concat(self._ids, how="vertical_relaxed", rechunk=True), self._rows
        del self._ids, self._rows, self._hashes, self._numbers
        codes = read_clusters(Table.of(ids), ids.columns)
        for numbers in rows:
            numbers[:] = codes[numbers]
        return np.concatenate(rows)
