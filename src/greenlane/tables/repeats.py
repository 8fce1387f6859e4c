"""Find rows that were given more than once, by their id or in copies of a file, and merge them.

Two rows with the same score are not for that the same row. So without an id that plainly names
rows, it takes more matches than chance would give.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl
from scipy.special import pdtrc

from greenlane import words
from greenlane.errors import InputError
from greenlane.stats.arrays import Bools, Floats, Ints, sum_by
from greenlane.stats.tally import RIGHT, UNCHECKED
from greenlane.tables.base import Table, listed
from greenlane.tables.keys import read_clusters
from greenlane.tables.roles import Columns, Roles, fitting, id_columns
from greenlane.tables.rows import Rows

SKETCHED = 1_000_000  # Checked rows of large data among which repeats are looked for.
_HEAD = 60  # Rows by which a file is known, even if more were added to it.
_DISTINCTIVE = 12  # So many different scores, or changes of score, are not alike by chance.


def without_repeats(rows: Rows, roles: Roles, score: Floats | None = None) -> Rows:
    """Return `rows`, which are all those of their table, with each repeat merged into the first.

    `score` is the model's own, if the rows are ranked by something else.
    """
    table, ids = rows.table, id_columns(rows.table, rows.columns, roles)
    if ids is None or rows.count is not None or not (ids or len(table.starts) > 1):
        return rows
    own = rows if score is None else replace(rows, rank=score)
    first = _by_id(own, ids, stated=bool(roles.get("id"))) if ids else None
    if first is None and len(table.starts) > 1:
        first = _by_file(own)
    if first is None:
        return rows
    merged = merge(rows, first)
    if merged is rows or roles.get("id"):
        return merged
    return merged.noted(
        "If those are different rows, state `id=none`, or name their ids with `id`."
    )


def merge(rows: Rows, same: Ints) -> Rows:
    """Keep one of the rows with each code, in order of code: a wrong one, else a checked one."""
    checked = rows.verdict != UNCHECKED
    order = np.lexsort([~checked, ~rows.wrong, ~rows.known_wrong, same])
    leads = np.diff(same[order], prepend=-1) > 0
    merged = rows.take(order[leads])
    if leads.all():
        return rows
    repeats = np.sort(rows.positions[order[~leads]])
    note = (
        f"Merged {words.count(len(repeats), 'repeat')} of other rows "
        f"(first: {rows.table.where(int(repeats[0]))})."
    )
    if disputed := len(np.intersect1d(same[rows.known_wrong], same[rows.verdict == RIGHT])):
        note += f" The verdicts on {disputed:,} disagree, so they count as wrong."
    return replace(merged.noted(note), repeats=repeats)


def identifying(table: Table, columns: Columns, ids: Sequence[str]) -> list[str]:
    """Return the columns that tell rows apart, besides the score. An id may name a document."""
    names = (*ids, *fitting(table, "part"), table.find("item"), *columns.by, *columns.cluster)
    return list(dict.fromkeys(filter(None, names)))


def _hashes(table: Table, names: Sequence[str | None], *more: np.ndarray | pl.Series) -> Ints:
    found = [table.column(name) for name in names if name]
    plain = [x for x in found if not (x.dtype.is_nested() or x.dtype == pl.Object)]
    frame = pl.DataFrame({str(place): x for place, x in enumerate([*plain, *more])})
    return frame.hash_rows().to_numpy().view(np.int64)


def _firsts(*keys: np.ndarray) -> Ints:
    """Return, for each row, the position of the first row with the same keys."""
    frame = pl.DataFrame(list(keys))
    first = frame.with_row_index().select(pl.col("index").min().over(frame.columns))
    return first.to_series().to_numpy().astype(np.intp)


def _pairs(first: Ints) -> float:
    sizes = np.bincount(first).astype(float)
    return float(sizes @ (sizes - 1) / 2)


def _beyond_chance(matches: Floats | float, expected: Floats | float) -> Bools:
    return np.asarray((matches > 2 * expected) & (pdtrc(matches - 1, expected) < 1e-3))


def _by_id(rows: Rows, ids: Sequence[str], *, stated: bool) -> Ints | None:
    """Return the first row with each row's id, or None if the ids do not settle that."""
    table, everyone = rows.table, np.arange(len(rows.rank))
    named = read_clusters(table, ids)
    if named.max() + 1 == len(named):
        return everyone
    others = [name for name in identifying(table, rows.columns, ids) if name not in ids]
    first = _firsts(_hashes(table, others, np.where(named < 0, -1 - everyone, named)))
    rank = np.nan_to_num(rows.rank, nan=1e30)
    # A spreadsheet may have rounded one copy.
    differs = np.abs(rank - rank[first]) > 6e-4 * np.maximum(np.abs(rank), 1)
    if not differs.any():
        return first if named.min() >= 0 or len(table.starts) == 1 else None
    if stated:
        row = int(differs.argmax())
        raise InputError(
            f"{table.where(int(first[row]))} and {table.where(row)} have the same id, "
            f"{listed([table.column(name)[row] for name in ids])}, and different scores. Keep one, "
            f"or add columns to `id`. If it names a document, use `cluster={','.join(ids)}`."
        )
    # The column may count from 1 again in each batch.
    alike, pairs = _firsts(first, rank), len(rank) * (len(rank) - 1) / 2
    expected = _pairs(first) * _pairs(_firsts(rank)) / pairs
    return alike if _beyond_chance(_pairs(alike), expected) else None


def _by_file(rows: Rows) -> Ints:
    """Match rows by what the model gave, since checkers add to their copies; then by every cell."""
    table, columns = rows.table, rows.columns
    file = np.searchsorted(table.starts, np.arange(table.height), "right") - 1
    digits, exponent = np.frexp(rows.rank)  # A spreadsheet may have dropped the last digits.
    score = _hashes(table, (), digits.round(6) + 0.0, exponent)
    own = [*identifying(table, columns, ()), columns.predicted, columns.time, *columns.using]
    key = _hashes(table, own, score)
    first = np.arange(len(key))
    if np.all(file[_firsts(key)] == file):
        return first
    truth = (columns.correct, columns.outcome, columns.label, columns.score)
    cells = _hashes(
        table, [name for name in table.columns if name not in truth], np.zeros(len(key))
    )
    wide = _hashes(table, (), cells, score)
    # A line number matches in every file, and its row's score then does by this chance.
    tie = _pairs(_firsts(score)) / max(len(key) * (len(key) - 1) / 2, 1)
    elsewhere = tie * _earlier(cells, file)[1]
    stages = (
        (key, 0 * elsewhere),
        (wide, elsewhere),
        (_hashes(table, (), wide, rows.verdict), None),
    )
    for keys, chances in stages:
        left = np.flatnonzero(first == np.arange(len(first)))
        first[left] = left[
            across_files(keys[left], file[left], None if chances is None else chances[left])
        ]
        first = first[first]
    return first


def _earlier(key: Ints, file: Ints) -> tuple[Ints, Floats]:
    """Return how many rows before each have its key: in its own file, and in earlier files."""
    counted = pl.DataFrame({"key": key, "file": file}).select(
        own=pl.int_range(pl.len()).over("key", "file"), all=pl.int_range(pl.len()).over("key")
    )
    return counted["own"].to_numpy(), (counted["all"] - counted["own"]).to_numpy() * 1.0


def across_files(key: Ints, file: Ints, chances: Floats | None) -> Ints:
    """Return the position of the row that each repeats in an earlier file, or else its own.

    A file repeats another if it begins with the same distinctive keys, holds the same ones in any
    order, or shares more keys with the earlier files than chance would. Each row is expected to
    match at least `chances` others. With None, files must have the very same keys in the same
    order, however plain they are.
    """
    everyone, files = np.arange(len(key)), int(file[-1]) + 1
    place, (nth, earlier) = everyone - np.searchsorted(file, file), _earlier(key, file)
    placed = pl.DataFrame([key, place]).hash_rows().to_numpy().view(np.int64)

    def twins(terms: Ints, distinctive: Floats) -> Ints:
        signature = np.zeros(files, np.int64)
        np.add.at(signature, file, terms)
        signature = np.where(distinctive >= _DISTINCTIVE, signature, np.arange(files))
        return _firsts(signature[file], key, nth)

    if chances is None:
        return twins(placed, np.full(files, np.inf))
    head = place < _HEAD
    changes = sum_by(file, head & (np.diff(key, prepend=0) != 0), files)
    first = np.minimum(twins(placed * head, changes), twins(key, sum_by(file, nth == 0, files)))
    sizes, within = np.bincount(file).astype(float), sum_by(file, nth * 1.0, files)
    pairs = np.maximum(sizes * (sizes - 1) / 2, 1)
    chance = np.maximum(within / pairs, (within.sum() + 1) / pairs.sum())
    expected = np.maximum(chance * sizes * (np.cumsum(sizes) - sizes), sum_by(file, chances, files))
    overlaps = _beyond_chance(sum_by(file, earlier, files), expected)
    first = np.where(overlaps[file] & (first == everyone), _firsts(key, nth), first)
    return np.asarray(first[first])


class Sketch:
    """Hashes of the checked rows of data that is not held whole, enough to show any repeats.

    Once they are many, only a share is kept. It goes by the hash, so a row's copies stay with it.
    """

    def __init__(self, glimpse: Table, columns: Columns, ids: Sequence[str]) -> None:
        self.score, self.ids = columns.score or "", ids
        self.truth = columns.correct or columns.outcome or columns.label or self.score
        self.others = [name for name in identifying(glimpse, columns, ids) if name not in ids]
        self._parts: dict[int, tuple[Ints, Ints]] = {}  # Hashes and positions, by first position.
        self._heads: dict[int, Ints] = {}
        self._mask = 0

    def add(self, batch: Table, start: int) -> None:
        if start in self._parts:  # From an earlier pass.
            return
        key = _hashes(batch, (), *map(batch.parsed, [self.score, *self.ids, *self.others]))
        kept = (key & self._mask) == 0
        for name in (self.truth, *self.ids[:1]):
            kept &= batch.parsed(name).is_not_null().to_numpy()
        self._parts[start] = key[kept], start + np.flatnonzero(kept)
        self._heads[start] = key[: 10 * _HEAD].copy()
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
