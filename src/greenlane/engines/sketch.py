"""Look out for repeated rows in data that is not held whole.

A sketch only raises the doubt. The rows are then held, and `checks/repeats.py` settles it.
"""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import polars as pl

from greenlane.io.copies import (
    HEAD_ROWS,
    across_files,
    chance_matches,
    differ_beyond_rounding,
    first_alike,
    hashes,
    identifying,
    rounded_hashes,
    row_hashes,
)
from greenlane.io.roles import Columns
from greenlane.io.table import Table
from greenlane.stats.arrays import Bools, Floats, Ints

SKETCHED = 1_000_000  # Checked rows of large data among which repeats are looked for.
_TELLING_ROWS = 10_000  # Fewer cannot show that scores seldom recur.
_CLASSES = 3  # The scores of so many tell rows apart nearly as well as all would.


class Sketch:
    """Hashes of the checked rows of data that is not held whole, enough to show any repeats."""

    def __init__(
        self,
        glimpse: Table,
        columns: Columns,
        ids: Sequence[str],
        *,
        stated: bool,
        by_class: Sequence[str] = (),
    ) -> None:
        """`stated` says that the user named the `ids`. A classifier has its scores `by_class`."""
        self._scores, self.ids = by_class[:_CLASSES] or [columns.score or ""], ids
        self.score, self._stated = self._scores[0], stated
        self.truth = columns.correct or columns.outcome or columns.label or self.score
        self.others = [name for name in identifying(glimpse, columns, ids) if name not in ids]
        known = {*self._scores, columns.correct, columns.outcome, columns.label}
        self._rest = [x for x, n in Counter(glimpse.columns).items() if n == 1 and x not in known]
        self.cells: Sequence[str] = ()  # Compared too, where equal scores say little.
        self._by_score, self._by_cells = _Sample(), _Sample()
        self._heads: dict[int, Ints] = {}

    def add(self, batch: Table, start: int) -> None:
        if start in self._heads:  # From an earlier pass.
            return
        scores = [_values(batch.column(name)) for name in self._scores]
        cells = row_hashes(batch, [*self.ids, *self.others], np.zeros(batch.height, np.int8))
        key, top = hashes(cells, *scores), slice(10 * HEAD_ROWS)
        self._heads[start] = hashes(cells[top], *(rounded_hashes(each[top]) for each in scores))
        if not start and not self.ids and _may_recur(key):
            self.cells = self._rest
        checked = np.ones(batch.height, bool)
        for name in (self.truth, *self.ids[:1]):
            checked &= batch.column(name).is_not_null().to_numpy()
        self._by_score.add(key, checked, start, scores[0])
        if self.ids:
            self._by_cells.add(cells, checked, start, scores[0])
        elif self.cells and checked.any():
            self._by_cells.add(row_hashes(batch, self.cells, cells), checked, start, scores[0])

    def shows_repeats(self, starts: Sequence[int]) -> bool:
        """`starts` has the position of each file's first row."""
        heads = [self._heads[start] for start in dict.fromkeys(starts) if start in self._heads]
        file = np.repeat(np.arange(len(heads)), list(map(len, heads)))
        if _files_repeat(np.concatenate(heads), file):
            return True
        (key, position, _), (cells, place, score) = self._by_score.rows(), self._by_cells.rows()
        if self.ids:
            return _has_twins(key) or (
                _has_twins(cells)
                and (self._stated or not differ_beyond_rounding(score, first_alike(cells)).any())
            )
        if _files_repeat(key, np.searchsorted(starts, position, "right") - 1):
            return True
        if not _has_twins(wide := hashes(cells, rounded := rounded_hashes(score))):
            return False
        file = np.searchsorted(starts, place, "right") - 1
        return _files_repeat(wide, file, chance_matches(rounded, cells, file))


class _Sample:
    """At most `SKETCHED` rows, chosen by the low bits of a key so that copies stay together."""

    def __init__(self) -> None:
        self._parts: list[tuple[Ints, Ints, Floats]] = [
            (np.empty(0, np.int64), np.empty(0, np.intp), np.empty(0))
        ]
        self._mask = 0

    def add(self, key: Ints, wanted: Bools, start: int, score: Floats) -> None:
        kept = np.flatnonzero(wanted & (key & self._mask == 0))
        self._parts.append((key[kept], start + kept, score[kept]))
        while sum(len(part[0]) for part in self._parts) > SKETCHED and self._mask < 2**30:
            self._mask = 2 * self._mask + 1
            key, position, score = self.rows()
            kept = np.flatnonzero(key & self._mask == 0)
            self._parts = [(key[kept], position[kept], score[kept])]

    def rows(self) -> tuple[Ints, Ints, Floats]:
        """Return the key, the position in the data and the score of each."""
        key, position, score = map(np.concatenate, zip(*self._parts, strict=True))
        return key, position, score


def _values(column: pl.Series) -> Floats:
    """Return scores as numbers, however they are spelt, and a hash for any other cell."""
    if column.dtype.is_nested():
        return column.hash().cast(pl.Float64).to_numpy()
    column = column if column.dtype.is_numeric() else column.cast(pl.String)
    number = column.cast(pl.Float64, strict=False)
    if number.null_count() > column.null_count():
        number = column.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
        number = number.zip_with(number.is_not_null() | column.is_null(), column.hash() * 1.0)
    return number.to_numpy()


def _has_twins(key: Ints) -> bool:
    return pl.Series(key).n_unique() < len(key)


def _may_recur(key: Ints) -> bool:
    return len(key) < _TELLING_ROWS or pl.Series(key).n_unique() < 0.99 * len(key)


def _files_repeat(key: Ints, file: Ints, chances: Floats | None = None) -> bool:
    if not _has_twins(key) or file[0] == file[-1]:
        return False
    first = across_files(key, file, np.zeros(len(key)) if chances is None else chances)
    return bool(np.any(first != np.arange(len(key))))
