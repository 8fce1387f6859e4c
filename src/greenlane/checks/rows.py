"""A table's rows as arrays, by role."""

import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import polars as pl

from greenlane import words
from greenlane.checks.worksheets.draw import Draw
from greenlane.errors import InputError
from greenlane.io.keys import Key, Side
from greenlane.io.roles import Columns
from greenlane.io.table import Table
from greenlane.policy.schema import Classes, HouseRules, Parts
from greenlane.stats.arrays import Bools, Floats, Ints
from greenlane.stats.clusters import ClusterLists, Clusters
from greenlane.stats.counting import count_rows
from greenlane.stats.grid import Levels, choose_levels
from greenlane.stats.records import Records
from greenlane.stats.scales import Axis
from greenlane.stats.tally import INVENTED, WRONG, Tally, dense_codes

IN_DOUBT = "Until that is mended, a fit or a proof counts each as an error."
_PER_ROW = (
    "rank",
    "verdict",
    "count",
    "top",
    "weight",
    "segment",
    "cluster",
    "cluster_lists",
    "line",
    "period",
    "size",
    "position",
    "doubtful",
    "queued",
    "misses_part",
    "amount",
    "cost",
    "barred",
)


@dataclass(frozen=True, kw_only=True)
class ClassOutputs:
    """What a classifier gave. `logits`, `label` and `predicted` go by the rows of the table."""

    layout: Classes  # Its names and columns, with no calibration.
    logits: Floats
    label: Ints
    predicted: Ints
    saturates: bool = False  # Margins are so wide that the top probability is often just 1.


@dataclass(frozen=True, kw_only=True)
class RowIndex:
    """The way back from `Rows` to each row of data that is too large to learn from whole."""

    line: Ints  # For each row of the data: the `Rows.line` that stands for it, or `LEFT_OUT`.
    cluster: Ints | None
    table: Table  # All the data. Of a file, only the rows that are taken are read.
    batches: Callable[[], Iterator[Table]]


@dataclass(frozen=True, kw_only=True)
class RecordParts:
    """The rows that whole records are made of."""

    rows: "Rows"
    records: Records
    kinds: Parts | None = None


@dataclass(frozen=True, kw_only=True)
class Rows:
    """Rows that have a score, each once. A role that was not given is None.

    A row that may be an error has the verdict WRONG and is `doubtful`, so that a proof counts it
    unless told otherwise. Figures that only describe take the `settled` rows.
    """

    table: Table
    columns: Columns
    axis: Axis
    rank: Floats
    verdict: Ints
    count: Floats | None = None  # Like rows that each stands for, when they came already counted.
    top: Floats | None = None  # With band counts: the band's upper edge, `rank` being its lower.
    levels: Levels | None = None  # Set when the ranks were already rounded down to these.
    weight: Floats | None = None
    segment: Ints | None = None
    segment_keys: Sequence[Key] = ((),)
    cluster: Ints | None = None
    cluster_lists: ClusterLists | None = None  # In its place, if counted rows span clusters.
    index: RowIndex | None = None
    line: Ints | None = None  # Its number in `index`.
    period: Ints | None = None
    period_names: Sequence[str] = ()
    size: Floats | None = None  # Of each record, when rows are whole records.
    record_parts: RecordParts | None = None  # What those records are made of, until some are taken.
    classes: ClassOutputs | None = None  # The rank is then the probability of the top class.
    draw: Draw | None = None  # For rows of worksheets.
    side: Sequence[Side] = ()
    position: Ints | None = None  # In `table`, when rows were left out.
    doubtful: Bools | None = None
    queued: Bools | None = None  # Among spot checks: it went to review, where no chance is known.
    misses_part: Bools | None = None  # The truth of its document has a field that the model lacks.
    amount: Floats | None = None  # By which its error counts in a limit.
    cost: Floats | None = None  # Of its error, if that is let through.
    barred: Bools | None = None  # It breaks one of `house_rules`, or lacks an amount or a cost.
    house_rules: HouseRules | None = None
    apart: bool = False  # In every tally, each row keeps a line.
    complete: bool = False  # The weights only repeat what the unchecked rows show: all are here.
    unscored: "Rows | None" = None  # Those with no usable score, which are always reviewed.
    repeats: Ints | None = None  # Positions in `table` of rows that were merged into others.
    originals: Ints | None = None  # For each of those, the position of the row that was kept.
    # Reads some of the checked rows with every column, if these came counted or lack columns.
    excerpt: "Callable[[], Rows | None] | None" = None
    models: Sequence[str] = ()  # The names in the table's column `model_id`.
    independent: bool = False  # The user said that there are no clusters.
    skipped: int = 0
    form_errors: Ints | None = None  # Positions in `table` of errors that differ only in form.
    form_only: Ints | None = None  # The same of rows that are right only after matching.
    notes: tuple[str, ...] = ()

    @property
    def wrong(self) -> Bools:
        return np.asarray((self.verdict == WRONG) | (self.verdict == INVENTED))

    @property
    def known_wrong(self) -> Bools:
        return self.wrong if self.doubtful is None else self.wrong & ~self.doubtful

    @property
    def clusters(self) -> Clusters | None:
        return self.cluster if self.cluster_lists is None else self.cluster_lists

    @property
    def positions(self) -> Ints:
        return np.arange(len(self.rank)) if self.position is None else self.position

    @property
    def parts(self) -> "Rows":
        """The rows that were read: these, unless these are whole records."""
        return self if self.record_parts is None else self.record_parts.rows

    @property
    def records(self) -> Records | None:
        return None if self.record_parts is None else self.record_parts.records

    def per_part(self, values: np.ndarray) -> np.ndarray:
        """Give each of `parts` the value of its record."""
        return values if self.records is None else values[self.records.record]

    def any_part(self, which: Bools) -> Bools:
        return which if self.records is None else self.records.any(which)

    def number(self, which: Bools) -> int:
        """Return how many rows of the data `which` marks."""
        return int(np.count_nonzero(which) if self.count is None else self.count @ which)

    def take(self, rows: Ints | Bools) -> Self:
        columns: dict[str, Any] = {name: getattr(self, name) for name in (*_PER_ROW, "position")}
        side = [replace(side, values=side.values[rows]) for side in self.side]
        taken = {name: values[rows] for name, values in columns.items() if values is not None}
        if self.position is None:
            taken["position"] = np.flatnonzero(rows) if rows.dtype == bool else rows
        return replace(self, side=side, record_parts=None, **taken)

    def noted(self, *notes: str) -> Self:
        return replace(self, notes=(*self.notes, *notes))

    def doubting(self, which: Bools) -> Self:
        """Return these rows, with `which` of them counted as errors for want of a usable check."""
        doubtful = which if self.doubtful is None else which | self.doubtful
        return replace(
            self, verdict=np.where(which, np.int8(WRONG), self.verdict), doubtful=doubtful
        )

    def settled(self) -> Self:
        """Return the rows whose verdicts are not in doubt. Other spot checks stand in for those."""
        if self.doubtful is None or not self.doubtful.any():
            return self
        rows = self
        if self.queued is not None and self.weight is not None:
            drawn = self.weight * ~self.queued
            scale = drawn.sum() / (drawn @ ~self.doubtful or 1)
            rows = replace(self, weight=np.where(self.queued, self.weight, drawn * scale))
        rows = replace(rows.take(~self.doubtful), doubtful=None)
        return rows if rows.segment is None else rows.with_segments(rows.segment, rows.segment_keys)

    def with_segments(self, codes: Ints, keys: Sequence[Key]) -> Self:
        """Return these rows in those segments, less the segments that have no row."""
        used, codes = dense_codes(codes, len(keys))
        return replace(self, segment=codes, segment_keys=[keys[code] for code in used.tolist()])

    def tally(self, cuts: Sequence[float] = (), *, apart: bool = False) -> Tally:
        """Count the rows, exactly at each rank in `cuts`. With `apart`, each row keeps a line."""
        apart |= self.apart
        tally = count_rows(
            self.levels or choose_levels(self.rank, self.axis, cuts),
            self.rank,
            self.verdict,
            count=np.ones(len(self.rank)) if apart and self.count is None else self.count,
            segment=self.segment,
            period=self.period,
            cluster=self.clusters,
            weight=self.weight,
        )
        return tally if apart else tally.in_segment_order()

    def refuse_inside_band(self, setting: str, rank: float) -> None:
        if self.top is not None and np.any((self.rank < rank) & (rank < self.top)):
            raise InputError(
                f"`{setting}={words.on_scale(rank, self.axis.scale)}` falls inside a band, where "
                "the counts do not say what happens. Use a band's edge."
            )

    def units(self, label: Ints | None = None) -> Ints:
        """Number the independent units, clusters or else rows, the same in any order of rows.

        Rows that differ only in their verdict or their true class, `label`, are shuffled by a hash
        of all the data. Were they sorted by verdict, a seeded split would send errors to the same
        side in every sample.
        """
        if self.cluster is not None:
            return self.cluster
        truth = self.verdict if label is None else 4 * label.astype(np.int64) + self.verdict
        arrays = [self.rank, self.segment, self.weight, self.period, *(s.values for s in self.side)]
        frame = pl.DataFrame([array for array in (*arrays, truth) if array is not None])
        order = frame.select(pl.arg_sort_by(frame.columns)).to_numpy().ravel()
        tie = frame[order].select(pl.struct(frame.columns[:-1]).rle_id()).to_numpy().ravel()
        if tie[-1] + 1 < len(tie):
            rng = np.random.default_rng(
                zlib.crc32(np.c_[tie, truth[order]].astype("<i8").tobytes())
            )
            order = order[np.argsort(tie + rng.random(len(tie)), kind="stable")]
        units = np.empty(len(order), np.intp)
        units[order] = np.arange(len(order))
        return units
