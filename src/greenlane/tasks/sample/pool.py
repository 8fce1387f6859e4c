"""Go through the pool twice, a batch at a time: to count its scores, then to fetch the draw."""

import hashlib
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

import numpy as np
import polars as pl

from greenlane import words
from greenlane.checks.worksheets.reading import top_classes
from greenlane.engines.batches import batches
from greenlane.errors import InputError
from greenlane.io import cells
from greenlane.io.files.json_lines import JsonPart
from greenlane.io.keys import Key, limit_segments, read_segments, segment_name
from greenlane.io.roles import Columns, Roles
from greenlane.io.scores import read_scores
from greenlane.io.table import Data, Table
from greenlane.stats.arrays import Floats, Ints
from greenlane.stats.bands import band_ranks
from greenlane.stats.directed import Campaign, Census, Pool, batch_hash, priorities, shortlist
from greenlane.stats.records import Records
from greenlane.stats.scales import Axis
from greenlane.stats.tally import members
from greenlane.tasks.sample.thinning import Thinning, thin
from greenlane.words import listed


@dataclass(frozen=True, kw_only=True)
class Batch:
    """Some of the pool's rows, and the units (rows or records) that they make up."""

    table: Table
    row_rank: Floats  # NaN where there is no score.
    answer: Ints
    record: Ints | None  # Each row's unit, for whole records.
    rank: Floats  # Per unit, as is `key`.
    key: Ints
    units: Mapping[Key, Ints]  # Those in the band, by segment.
    scored: Mapping[Key, int] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Places:
    """Places in one segment's random order."""

    pool: Pool
    campaign: Campaign
    slices: Ints
    places: Ints


@dataclass(kw_only=True)
class PoolReader:
    """The pool. `count` must come before `fetch`."""

    data: Data
    reading: Roles
    first: Table
    rest: Iterator[Table]
    streamed: bool
    columns: Columns
    axis: Axis
    id: tuple[str, ...]
    records: bool
    band: tuple[float, float] | None
    skip_invalid: bool
    scored: Counter[Key] = field(default_factory=Counter)
    unscored: int = 0
    mark: int = 0  # Of every key and rank, to see that the second pass reads the same pool.
    file_notes: dict[str, None] = field(default_factory=dict)
    only: Batch | None = None  # The whole pool, if it is one batch.
    thinning: Thinning | None = None

    def thin(self, seed: int) -> Thinning:
        """Return a choice of one row to a cluster. It takes a pass of its own."""
        keys: dict[Key, int] = {}
        pieces, start = [], 0
        for table in batches(self.data, self.reading) if self.streamed else [self.first]:
            codes, ids, named = _identities(table, self.columns.cluster)
            segment, own = self._segments(table)
            places = np.array([keys.setdefault(key, len(keys)) for key in own])
            pieces.append((ids[codes], named[codes], places[segment], self._keys(table, start)))
            start += table.height
        cluster, named, segment, row = map(np.concatenate, zip(*pieces, strict=True))
        place = {key: place for place, key in enumerate(sorted(keys))}
        segment = np.array([place[key] for key in keys])[segment]
        return thin(cluster, named, segment, list(place), row, seed)

    def _segments(self, table: Table) -> tuple[Ints, list[Key]]:
        by = self.columns.by
        return read_segments(table, by) if by else (np.zeros(table.height, np.intp), [()])

    def _keys(self, table: Table, start: int) -> Ints:
        return _row_keys(table, self.id) if self.id else np.arange(table.height) + start

    def count(self) -> dict[Key, Pool]:
        """Return each segment's pool, in order of key."""
        floor = band_ranks(self.band, self.axis)[0]
        counts: dict[Key, Census] = defaultdict(lambda: Census(self.axis, floor))
        for number, batch in enumerate(self._batches(chain([self.first], self.rest))):
            self.only = None if number else batch
            self.scored.update(batch.scored)
            self.file_notes |= dict.fromkeys(batch.table.notes)
            self.unscored += int(np.isnan(batch.rank).sum())
            for key, units in batch.units.items():
                counts[key].add(batch.rank[units], batch.key[units])
            limit_segments(batch.table, self.columns.by, list(counts))
        if not counts:
            what = (
                "is in the `band`"
                if self.scored.total() > self.unscored
                else "has a score that can be read"
            )
            raise InputError(
                f"No {'document' if self.records else 'row'} of {self.first.name} {what}."
            )
        self.mark = sum(census.mark for census in counts.values())
        return {key: counts[key].pool() for key in sorted(counts)}

    def fetch(self, wanted: Mapping[Key, Places]) -> Batch:
        """Return a batch that holds the wanted places, and all before them in their slices."""
        if self.only is not None:
            return self.only
        held: list[Any] = []  # Frames, or lists of JSON records.
        pieces, segments, mark = [], [], 0
        for batch in self._batches(batches(self.data, self.reading)):
            rows: list[Ints] = [np.zeros(0, np.intp)]
            for key in sorted(batch.units.keys() & wanted.keys()):
                units, own = batch.units[key], wanted[key]
                mark += batch_hash(batch.rank[units], batch.key[units])
                priority = priorities(own.campaign, batch.key[units])
                near = shortlist(own.pool, batch.rank[units], priority, own.slices, own.places)
                rows.append(units[near])
                segments += [key] * len(near)
            kept = np.concatenate(rows)
            taken = batch.table.take(kept)
            held.append(taken.data if isinstance(taken, JsonPart) else taken.frame())
            pieces.append((batch.rank[kept], batch.key[kept], batch.answer[kept]))
        if (mark - self.mark) % 2**64:
            raise InputError(
                f"{self.first.name} gave other rows, or another order, when it was read again. "
                "Draw from a fixed copy of it, or name its rows with `id=COLUMN`."
            )
        if isinstance(self.first, JsonPart):
            table: Table = self.first.survey.part(list(chain.from_iterable(held)), self.first.name)
        else:
            table = Table.of(pl.concat(held, how="vertical_relaxed"))
        table.name, table.dialect, table.paths = (
            self.first.name,
            self.first.dialect,
            self.first.paths,
        )
        rank, key_of, answer = map(np.concatenate, zip(*pieces, strict=True))
        code = {key: place for place, key in enumerate(wanted)}
        groups = _groups(np.array([code[key] for key in segments], np.intp), list(wanted))
        return Batch(
            table=table,
            row_rank=rank,
            answer=answer,
            record=None,
            rank=rank,
            key=key_of,
            units=groups,
        )

    def _batches(self, tables: Iterator[Table]) -> Iterator[Batch]:
        start = 0
        for table in tables:
            if table.height:
                yield self._read(table, start)
            start += table.height

    def _read(self, table: Table, start: int) -> Batch:
        columns = self.columns
        if columns.score is None:
            scores, answer = top_classes(table, columns)
        else:
            scores = read_scores(table, columns.score, self.axis.scale)
            answer = np.zeros(table.height, np.int8)
        if len(scores.fault.rows) and not self.skip_invalid:
            remedy = "Correct it, or leave such rows out with `skip_invalid=True`."
            raise scores.fault.error(table, remedy)
        rank = row_rank = self.axis.flip(scores.values)
        segment, keys = read_segments(table, columns.by) if columns.by else (None, [()])
        record = None
        if self.records:
            record, key, named = _identities(table, columns.cluster)
            weakest = Records(record, named).weakest(rank)
            rank = np.where(named, rank[weakest], np.nan)
            if segment is not None:
                if len(
                    split := np.flatnonzero((segment != segment[weakest][record]) & named[record])
                ):
                    raise InputError(
                        f"{table.where(int(split[0]))}: `by={','.join(columns.by)}` varies within "
                        "a document, so whole documents cannot be drawn by it. Leave it out."
                    )
                segment = segment[weakest]
        else:
            key = self._keys(table, start)
        floor, ceiling = band_ranks(self.band, self.axis)
        inside = (rank >= floor) & (rank < ceiling)
        if self.thinning:
            inside &= self.thinning.kept[start : start + len(rank)]
        groups = {(): np.arange(len(rank))} if segment is None else _groups(segment, keys)
        return Batch(
            table=table,
            row_rank=row_rank,
            answer=answer,
            record=record,
            rank=rank,
            key=key,
            units={k: own for k, units in groups.items() if len(own := units[inside[units]])},
            scored={k: len(units) for k, units in groups.items()},
        )

    def notes(self, noun: str) -> list[str]:
        lacks = "no id, or a part with no score" if self.records else "no score"
        left_out = f"Left out {words.count(self.unscored, noun)} with {lacks}; these are reviewed."
        return [*self.file_notes, *[left_out] * bool(self.unscored)]


def _groups(codes: Ints, keys: Sequence[Key]) -> dict[Key, Ints]:
    everyone = np.arange(len(codes))
    return {key: everyone[own] for key, own in zip(keys, members(codes, len(keys)), strict=True)}


def _identities(table: Table, columns: Sequence[str]) -> tuple[Ints, Ints, np.ndarray]:
    """Return each row's code, and for each code a hash of the id and whether it is filled in."""
    codes, ids = read_segments(table, columns)
    hashes = b"".join(
        hashlib.blake2b("\0".join(each).encode(), digest_size=8).digest() for each in ids
    )
    return codes, np.frombuffer(hashes, "<i8"), np.array([all(each) for each in ids])


def _row_keys(table: Table, columns: Sequence[str]) -> Ints:
    codes, keys, named = _identities(table, columns)
    if len(bad := np.flatnonzero(~named[codes] | (np.bincount(codes)[codes] > 1))):
        name = segment_name(read_segments(table.take(bad[:1]), columns)[1][0])
        raise InputError(
            f"{table.where(int(bad[0]))}: the id {listed([name])} is blank or is not the row's "
            f"own. `id={','.join(columns)}` must tell every row apart."
        )
    return keys[codes]


def digests(table: Table, columns: Columns) -> list[int]:
    """Return a hash of each row's cells, less the score and the verdict, in any file format."""
    frame = Table.of(table.frame())
    skipped = (columns.score, columns.correct, columns.outcome, columns.label)
    texts = [[""] * table.height]
    for name, dtype in sorted(frame.data.schema.items()):
        if name not in skipped and not dtype.is_nested() and dtype not in (pl.Binary, pl.Duration):
            codes, names = cells.names(frame, name)
            texts.append([names[code] for code in codes.tolist()])
    return [zlib.crc32("\0".join(row).encode()) for row in zip(*texts, strict=True)]
