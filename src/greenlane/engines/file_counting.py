"""Count the rows of large files, a batch at a time."""

from collections.abc import Iterator, Sequence
from functools import cache

import numpy as np
import polars as pl

from greenlane.engines.lines import Grouping, Lines
from greenlane.engines.sketch import Sketch
from greenlane.errors import InputError
from greenlane.io import cells
from greenlane.io.files.streams import FileStream
from greenlane.io.scores import read_scores
from greenlane.io.table import Table
from greenlane.stats.arrays import Bools, Floats, Ints
from greenlane.stats.grid import MAX_EXACT, Levels
from greenlane.stats.locate import in_parts
from greenlane.stats.tally import dense_codes

_FEW_LINES = 500_000


class FileSource:
    def __init__(self, stream: FileStream) -> None:
        self.stream = stream
        self._sketch: Sketch | None = None

    def watch(self, sketch: Sketch) -> None:
        if sketch.ids or len(self.stream.paths) > 1:
            self._sketch = sketch

    def has_repeats(self) -> bool:
        return self._sketch is not None and self._sketch.shows_repeats(self.stream.starts)

    def _batches(self) -> Iterator[Table]:
        start = 0
        for batch in self.stream:
            if self._sketch is not None:
                self._sketch.add(batch, start)
            start += batch.height
            yield batch

    @property
    def glimpse(self) -> Table:
        return self.stream.first

    def hold(self, columns: Sequence[str], score: str) -> Table:
        parts = [_cells(batch, columns) for batch in self._batches()]
        return self._table(columns, pl.concat(parts, how="vertical_relaxed"), None)

    def span(self, column: str) -> np.ndarray | None:
        ends = []
        for batch in self.stream:
            try:
                times = cells.times(batch, column).values
            except InputError:  # Only the other batches may show whether the day comes first.
                return None
            if times.dtype.kind != "M" or np.isnat(times).any():
                return None
            ends += [times.min(), times.max()]
        return np.array([min(ends), max(ends)])

    def count(self, grouping: Grouping, *, few_scores: bool = False) -> Lines | None:
        named, axis, keys = grouping.columns, grouping.axis, grouping.keys
        score, flag = named.score or "", None if named.event else named.correct or named.outcome
        columns = list(dict.fromkeys(filter(None, [*keys, score, named.time])))
        flag = None if flag in (*named.by, named.time) else flag  # Those need the cells as spelt.
        levels = None if grouping.cuts is None else Levels.grid(axis, grouping.cuts)
        starts = None if grouping.span is None else grouping.period_starts()
        parts: list[pl.DataFrame] = []
        start, room = 0, _FEW_LINES
        for batch in self._batches():
            scores = read_scores(batch, score, axis.scale)
            rank, unscored = axis.flip(scores.values), None
            if not scores.complete:
                unscored = np.isnan(rank)
                rank = np.where(unscored, 0.0, rank)
            if grouping.cuts is None:
                levels = _including(levels, rank)
                if few_scores and len(levels.edges) > MAX_EXACT:
                    return None
            assert levels is not None
            level = _locate(levels, rank)
            others = {}  # Besides the level and the keys, these tell lines apart.
            if unscored is not None:
                others["kind"] = _unscored_kinds(batch, score, unscored, scores.fault.rows)
            if starts is not None:
                times = cells.times(batch, named.time or "").values
                others["period"] = np.searchsorted(starts, times, "right")
            first, count = _groups(
                (level, len(levels.edges) + 1),
                *((codes, int(codes.max()) + 1) for codes in others.values()),
                *(_codes(batch, key, key == flag) for key in keys),
            )
            lines = _cells(batch.take(first), columns).with_columns(
                level=levels.edges[level[first] - 1],
                kind=others["kind"][first] if "kind" in others else 0,
                period=others["period"][first] if "period" in others else 0,
                position=start + first,
                count=count,
            )
            parts.append(lines)
            start += batch.height
            if sum(map(len, parts)) > room:
                parts = [_merged(parts, len(keys))]
                room = max(room, 2 * len(parts[0]))
        lines = _merged(parts, len(keys))
        table = self._table(columns, lines[:, : len(columns)], lines["position"].to_numpy())
        return Lines(table, lines["count"].cast(pl.Float64).to_numpy())

    def _table(self, columns: Sequence[str], held: pl.DataFrame, positions: Ints | None) -> Table:
        """Return held rows as a table. It reads the files again only to name a row's line."""
        stream, table = self.stream, Table(held, columns, len(held))
        table.name, table.paths, table.notes = stream.name, stream.paths, stream.notes
        table.dialect = stream.first.dialect
        table.starts = stream.starts if positions is None else (0,)
        table.where = cache(
            lambda row: stream.where(row if positions is None else positions.item(row))
        )
        return table


def _cells(batch: Table, columns: Sequence[str]) -> pl.DataFrame:
    return pl.DataFrame({str(place): batch.column(name) for place, name in enumerate(columns)})


def _including(levels: Levels | None, rank: Floats) -> Levels:
    """Return exact levels that have these ranks too."""
    if levels is None:
        return Levels.exact(rank)
    new = rank[levels.edges.take(_locate(levels, rank) - 1) != rank]
    return Levels.exact(np.r_[levels.edges, new]) if len(new) else levels


def _locate(levels: Levels, rank: Floats) -> Ints:
    found = np.empty(len(rank), np.intp)

    def work(chunks: list[slice]) -> None:
        for chunk in chunks:
            found[chunk] = levels.locate(rank[chunk])

    in_parts(len(rank), work)
    return found


def _unscored_kinds(batch: Table, column: str, unscored: Bools, faults: Ints) -> Ints:
    """Return 0 for rows with a score, and for the others a code for why they have none."""
    kind = unscored.astype(np.int8)
    if len(faults):
        numbers = cells.numbers(batch, column)
        kind[faults] = 2
        if numbers.percent is not None:
            kind[np.intersect1d(faults, numbers.percent)] = 3
        kind[numbers.invalid] = 4
    return kind


def _codes(batch: Table, column: str, is_flag: bool) -> tuple[Ints, int]:
    if is_flag and not len((flags := cells.flags(batch, column)).invalid):
        return flags.values + np.int8(1), 3
    codes, values = cells.distinct(cells.scalars(batch, column))
    return codes, len(values)


def _groups(*parts: tuple[Ints, int]) -> tuple[Ints, Ints]:
    """Return the first row of each combination of codes, in order, and how many rows have it.

    Each of `parts` is a code for every row, and a bound above the codes.
    """
    (code, size), *others = parts
    for more, kinds in others:
        code, size = code * kinds, size * kinds
        code += more
        if size > 4 * len(code):
            used, code = dense_codes(code, size)
            size = len(used)
    count, first = np.bincount(code, minlength=size), np.full(size, len(code))
    np.minimum.at(first, code, np.arange(len(code)))
    first = np.sort(first[count > 0])
    return first, count[code[first]]


def _merged(parts: list[pl.DataFrame], keys: int) -> pl.DataFrame:
    lines = pl.concat(parts, how="vertical_relaxed")
    alike = lines.group_by("level", "kind", "period", *lines.columns[:keys])
    merged = alike.agg(pl.exclude("count").first(), pl.col("count").sum())
    return merged.select(lines.columns).sort("position")
