"""Look out for repeated rows in data that is not held whole."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from greenlane.io.copies import HEAD_ROWS, across_files, identifying, row_hashes
from greenlane.io.roles import Columns
from greenlane.io.table import Table
from greenlane.stats.arrays import Ints

SKETCHED = 1_000_000  # Checked rows of large data among which repeats are looked for.


class Sketch:
    """Hashes of the checked rows of data that is not held whole, enough to show any repeats.

    Beyond `SKETCHED` rows it keeps a sample, chosen by the low bits of the hash so that a row and
    its copies are kept or dropped together.
    """

    def __init__(
        self, glimpse: Table, columns: Columns, ids: Sequence[str], by_class: Sequence[str] = ()
    ) -> None:
        """`by_class` names the columns of a classifier, which has no one score."""
        (self.score, *more), self.ids = by_class or [columns.score or ""], ids
        self.truth = columns.correct or columns.outcome or columns.label or self.score
        self.others = [name for name in identifying(glimpse, columns, ids) if name not in ids]
        self.others += more
        self._parts: dict[int, tuple[Ints, Ints]] = {}  # Hashes and positions, by first position.
        self._heads: dict[int, Ints] = {}
        self._mask = 0

    def add(self, batch: Table, start: int) -> None:
        if start in self._parts:  # From an earlier pass.
            return
        found = map(batch.column, [self.score, *self.ids, *self.others])
        key = row_hashes(batch, (), *(x.hash() if x.dtype.is_nested() else x for x in found))
        kept = (key & self._mask) == 0
        for name in (self.truth, *self.ids[:1]):
            kept &= batch.column(name).is_not_null().to_numpy()
        self._parts[start] = key[kept], start + np.flatnonzero(kept)
        self._heads[start] = key[: 10 * HEAD_ROWS].copy()
        while sum(len(key) for key, _ in self._parts.values()) > SKETCHED and self._mask < 2**30:
            self._mask = 2 * self._mask + 1
            for first, (key, position) in self._parts.items():
                self._parts[first] = key[kept := (key & self._mask) == 0], position[kept]

    def shows_repeats(self, starts: Sequence[int]) -> bool:
        key, position = map(np.concatenate, zip(*self._parts.values(), strict=True))
        if self.ids:
            return pl.Series(key).n_unique() < len(key)
        heads = [self._heads[start] for start in dict.fromkeys(starts) if start in self._heads]
        sketches = [
            (np.concatenate(heads), np.repeat(np.arange(len(heads)), list(map(len, heads)))),
            (key, np.searchsorted(starts, position, "right") - 1),
        ]
        return any(
            len(k) and np.any(across_files(k, f, 0.0 * k) != np.arange(len(k))) for k, f in sketches
        )
