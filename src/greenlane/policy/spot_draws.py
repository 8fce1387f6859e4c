"""Give each row a random number that a rerun gives it again."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from greenlane.io import cells
from greenlane.io.roles import fitting
from greenlane.io.table import Table
from greenlane.io.values import name
from greenlane.io.wide import FieldTable
from greenlane.policy.router import Router
from greenlane.policy.schema import Stage
from greenlane.stats.arrays import Floats, Ints
from greenlane.stats.hashing import Words, combine, digest, digests

_NO_ID = 0
_SALT_ROWS, _SALT_CELLS = 1_000, 20_000


@dataclass(frozen=True, kw_only=True)
class SpotDraws:
    """The numbers of all the rows of one run, however they are cut into batches."""

    salt: int  # From the seed and the first rows, so that two tables favour different positions.
    by_id: Words | None  # A hash of each row's id or cluster, or `_NO_ID` where that is blank.

    def draws(self, positions: Ints, scores: Floats) -> Floats:
        """Return a number in [0, 1) for the row at each position."""
        state = combine(self.salt, positions.astype(np.uint64), _bits(scores))
        if self.by_id is not None:
            named = self.by_id[positions]
            state = np.where(named == _NO_ID, state, named)
        return np.asarray((state >> 11) / 2**53)


def draw_spots(
    router: Router, tables: Iterable[Table], *, ids: Sequence[str], score: str | None, seed: int
) -> SpotDraws:
    """Return the lottery of `tables`, which are gone through more than once."""
    stage, start, by_id = router.stage, digest(str(seed)), None
    salt, first = digest(f"{seed}:{list(_first_rows(tables))}"), next(iter(tables))
    if stage.unit == "cluster":
        names: Sequence[str] = stage.columns.cluster
        if isinstance(first, FieldTable) and not all(map(first.wide.find, names)):  # Row numbers.
            names, start = ids or names, start if ids else salt
        by_id = np.concatenate([_named(table, names, start) for table in tables])
    elif ids:
        by_id = np.concatenate([_identified(router, table, ids, score, start) for table in tables])
        _separate_duplicates(by_id, tables)
    return SpotDraws(salt=salt, by_id=by_id)


def _named(table: Table, ids: Sequence[str], start: int, *more: Words) -> Words:
    parts = [_column(table, column) for column in ids]
    blank = np.any([part == digest("") for part in parts], axis=0)
    return np.where(blank, np.uint64(_NO_ID), combine(start, *parts, *more))


def row_keys(stage: Stage, table: Table) -> list[str]:
    """Return the columns that are hashed after the id and the score. An id may name a document,
    whose rows often fail together, and each of them needs its own number."""
    names = (*stage.columns.by, *fitting(table, "part")[:1], "item")
    return list(filter(None, map(table.find, names)))


def _identified(
    router: Router, table: Table, ids: Sequence[str], score: str | None, start: int
) -> Words:
    others = [_column(table, column) for column in row_keys(router.stage, table)]
    return _named(table, ids, start, _bits(router.read(table, score).values), *others)


def _separate_duplicates(by_id: Words, tables: Iterable[Table]) -> None:
    """Tell rows with the same number apart by all their cells, and exact copies by counting."""
    repeated = np.flatnonzero(pl.Series(by_id).is_duplicated().to_numpy() & (by_id != _NO_ID))
    if not len(repeated):
        return
    texts, start = [], 0
    for table in tables:
        own = repeated[(repeated >= start) & (repeated < start + table.height)] - start
        texts.append(digests(_texts(table, own)))
        start += table.height
    state = combine(0, by_id[repeated], np.concatenate(texts))
    copy = pl.DataFrame({"state": state}).select(pl.int_range(pl.len()).over("state"))
    by_id[repeated] = combine(0, state, copy.to_series().to_numpy().astype(np.uint64))


def _first_rows(tables: Iterable[Table]) -> Iterator[str]:
    seen = 0
    for table in tables:
        wanted = min(_SALT_ROWS, _SALT_CELLS // len(table.columns) + 1) - seen
        yield from _texts(table, np.arange(min(wanted, table.height)))
        if wanted <= table.height:
            return
        seen += table.height


def _texts(table: Table, rows: Ints) -> list[str]:
    if not len(rows):
        return []
    return ["\x1f".join(map(name, row)) for row in table.take(rows).frame().iter_rows()]


def _column(table: Table, column: str) -> Words:
    codes, names = cells.names(table, column)
    return digests(names).take(codes)


def _bits(scores: Floats) -> Words:
    """Single precision, as the last digits of a computed score can vary with the batch."""
    with np.errstate(over="ignore"):
        return (scores + 0.0).astype(np.float32).view(np.uint32).astype(np.uint64)
