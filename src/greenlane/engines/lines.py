"""Reduce data of any size to a frequency table. Each of its lines is a row, and a count.

A line is a real row of the data, and stands for all that are alike in the columns that matter. So
the ordinary readers of cells can be run on the lines, and give the values and the errors that they
would give for all the rows.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Literal, Protocol

import numpy as np

from greenlane.engines.sketch import Sketch
from greenlane.errors import InputError
from greenlane.io.keys import periods
from greenlane.io.roles import Columns
from greenlane.io.scores import Scores, read_scores
from greenlane.io.table import Table
from greenlane.stats.arrays import Floats, Ints
from greenlane.stats.grid import MIN_OCCUPIED, Levels
from greenlane.stats.scales import Axis, Scale

_SCALE_EDGES = np.nextafter([0.0, 1.0, 50.0, 100.0], np.inf).tolist()  # See `read_scores`.
_ROWS_TO_INFER_SCALE = 2_000_000


class UncountableError(Exception):
    """The batches would not be read as the whole would be, so the rows must be held."""


@dataclass(frozen=True, kw_only=True)
class Tracing:
    """Asks that the count of a file record the line and the cluster of every row.

    Rows of different clusters then share a line.
    """

    keys: Sequence[str] = ()  # More columns whose cells must be equal.
    carried: Sequence[str] = ()  # More columns for the lines to have.
    scores: Callable[[Table], Scores] | None = None  # For a classifier, which has no one column.
    # More codes that must be equal, for the rows of a batch. It may raise `UncountableError`.
    kinds: Callable[[Table, Scores], Ints | None] = lambda batch, scores: None


@dataclass(frozen=True, kw_only=True)
class Grouping:
    """What makes two rows alike."""

    columns: Columns
    axis: Axis
    cuts: Sequence[float] | None = None  # Edges to add to the score grid. None: use no grid.
    span: np.ndarray | None = None  # The first and last time, if times are grouped by period.
    tracing: Tracing | None = None

    def scores(self, table: Table) -> Scores:
        if self.tracing and self.tracing.scores:
            return self.tracing.scores(table)
        return read_scores(table, self.columns.score or "", self.axis.scale)

    @property
    def keys(self) -> list[str]:
        """The columns whose cells must be equal."""
        named = self.columns
        truth = (named.correct, named.outcome, named.predicted, named.label)
        time = named.time if self.span is None else None
        more = self.tracing.keys if self.tracing else named.cluster
        return list(dict.fromkeys(filter(None, (*truth, *named.by, *more, named.weight, time))))

    def period_starts(self) -> np.ndarray:
        """Return the time at which each period but the first begins."""
        assert self.span is not None
        first, last = self.span
        unit: Literal["m", "D"] = "m" if last - first < np.timedelta64(2, "D") else "D"
        step = np.timedelta64(1, unit)
        ticks = np.arange(first.astype(f"M8[{unit}]"), last.astype(f"M8[{unit}]"), step) + step
        times = np.r_[first, ticks.astype(first.dtype), last]
        return np.asarray(times[1:][np.diff(periods(times)[0]) > 0])


@dataclass(frozen=True, slots=True)
class Lines:
    table: Table
    count: Floats
    levels: Levels | None = None  # Set if a line stands for the other scores of its level too.
    span: np.ndarray | None = None  # Set if it stands for the other times of its period too.
    line: Ints | None = None  # If traced: that of each row of the data.
    cluster: Ints | None = None  # If traced: that of each row, as `read_clusters` numbers it.


class Source(Protocol):
    """Data that is not to be loaded whole."""

    @property
    def glimpse(self) -> Table:
        """The first rows."""

    def watch(self, sketch: Sketch) -> None:
        """Look out for repeated rows from now on."""

    def has_repeats(self) -> bool:
        """Return whether some rows seem to be given twice, once all have been held or counted."""

    def hold(self, columns: Sequence[str], score: str) -> Table:
        """Return every row of just these columns, one of which is the score."""

    def span(self, column: str) -> np.ndarray | None:
        """Return the first and the last time, or None if the cells are not all plainly times."""

    def count(self, grouping: Grouping, *, few_scores: bool = False) -> Lines | None:
        """Return the lines. With `few_scores`, give up if there are over `MAX_EXACT` scores."""


def role_columns(named: Columns) -> list[str]:
    """Return each column that has a role, once."""
    keys = Grouping(columns=named, axis=Axis()).keys
    return list(dict.fromkeys(filter(None, [*keys, named.score, *named.using])))


def reduce(
    source: Source,
    columns: Columns,
    scale: Scale | None,
    cuts: Callable[[Axis], Sequence[float]] | None,
    tracing: Tracing | None = None,
) -> tuple[Lines, Scale]:
    """Return the lines and the scale, which is inferred from the scores if it is not given."""
    score = columns.score or ""
    span = source.span(columns.time) if columns.time else None

    def lines_on(scale: Scale) -> Lines:
        axis = Axis(scale, columns.outcome is not None)
        grouping = Grouping(columns=columns, axis=axis, span=span, tracing=tracing)
        return replace(_on_levels(source, grouping, cuts(axis) if cuts else ()), span=span)

    if tracing and tracing.scores:
        return lines_on("probability"), "probability"
    if scale is not None:
        read_scores(source.glimpse, score, scale)  # Refuses what is not a scale.
        return lines_on(scale), scale
    lines = lines_on("probability") if _looks_like_probabilities(source, score) else None
    if lines and not len(read_scores(lines.table, score, "probability").fault.rows):
        return lines, "probability"
    scale = _infer_scale(source, score)
    return lines if lines and scale == "probability" else lines_on(scale), scale


def _on_levels(source: Source, grouping: Grouping, cuts: Sequence[float]) -> Lines:
    """Return lines on the levels that `choose_levels` would choose for all the rows."""
    if (lines := source.count(grouping, few_scores=True)) is not None:
        return lines
    lines, axis = _count(source, replace(grouping, cuts=cuts)), grouping.axis
    levels = Levels.grid(axis, cuts)
    scores = grouping.scores(lines.table).values
    if len(np.unique(levels.locate(axis.flip(scores[~np.isnan(scores)])))) < MIN_OCCUPIED:
        return _count(source, grouping)
    return replace(lines, levels=levels)


def _looks_like_probabilities(source: Source, column: str) -> bool:
    """Return whether the first rows leave no other scale possible, faults apart."""
    with suppress(InputError):
        scores = read_scores(source.glimpse, column, None)
        return scores.scale == "probability" and not np.isnan(scores.values).all()
    return False


def _infer_scale(source: Source, column: str) -> Scale:
    """Return the scale that `read_scores` infers, from a smaller copy of their histogram."""
    grouping = Grouping(columns=Columns(score=column), axis=Axis("raw"), cuts=_SCALE_EDGES)
    lines = _count(source, grouping)
    kept = min(_ROWS_TO_INFER_SCALE / lines.count.sum(), 1.0)
    copies: Ints = np.ceil(lines.count * kept).astype(np.int64)
    thinned = lines.table.take(np.repeat(np.arange(len(copies)), copies))
    thinned.is_excerpt = kept < 1
    return read_scores(thinned, column, None).scale


def _count(source: Source, grouping: Grouping) -> Lines:
    lines = source.count(grouping)
    assert lines is not None
    return lines
