"""Tally rows for a task, allowing for who got checked."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from greenlane import words
from greenlane.checks.rows import Rows
from greenlane.checks.strata import even_out, has_strata
from greenlane.checks.worksheets.reading import SheetRows, sheet_coverages
from greenlane.io.keys import Key, segment_name
from greenlane.policy.schema import Hold
from greenlane.stats.arrays import Bools, Floats, Ints, sum_by
from greenlane.stats.coverage import (
    FEW_LABELS,
    NOTHING_CHECKED,
    Coverage,
    coverage,
    dead_stop,
    near_stop,
    shares_differ,
)
from greenlane.stats.dependence import mean_group_size
from greenlane.stats.tally import UNCHECKED, Tally, members
from greenlane.stats.weights import max_weights

_MOST_SEARCHED = 100  # Segments that are each searched for rows filled in as right.


@dataclass(frozen=True, kw_only=True)
class Study:
    """Rows and their tally. Weights include the correction for uneven checking."""

    rows: Rows
    everything: Tally  # Unchecked rows too.
    population: Floats  # The rows in use that each line of `everything` stands for.
    trusted: Bools  # The line lies in a range with enough labels.
    coverages: Sequence[Coverage]  # One per segment, on the model's own score.
    corrected: bool = False  # Weights were estimated from the unchecked rows.
    filled_from: float | None = None  # The rank from which rows seem filled in, not checked.
    held: Bools | None = None  # Per row: it is of a category that `holds` sends to review.
    holds: tuple[Hold, ...] = ()
    pooled: bool = False  # One rule serves every segment, so they share one coverage.
    notes: tuple[str, ...] = ()

    @cached_property
    def tally(self) -> Tally:
        return self.everything.checked()

    @property
    def segments(self) -> int:
        return len(self.rows.segment_keys)

    @property
    def complete(self) -> bool:
        """Whether the table holds every row that the checked ones stand for."""
        return self.rows.weight is None or self.corrected or self.rows.complete

    @cached_property
    def unscored(self) -> Counter[Key]:
        """The rows with no score in each segment, on the scale of `population`."""
        if (rows := self.rows.unscored) is None:
            return Counter()
        mass = np.ones(len(rows.rank)) if rows.count is None else rows.count
        if not self.complete and rows.weight is not None:
            mass = mass * rows.weight * (rows.verdict != UNCHECKED)
        segment = np.zeros(len(mass), int) if rows.segment is None else rows.segment
        totals: Counter[Key] = Counter()
        for key, total in zip(rows.segment_keys, sum_by(segment, mass).tolist(), strict=False):
            totals[key] += total
        return totals

    @property
    def total(self) -> float:
        """All the rows in use, of which shares are given."""
        return float(self.population.sum()) + self.unscored.total()

    def row_weights(self) -> Floats | None:
        """Return each row's weight, given or estimated."""
        if not self.corrected or self.rows.weight is not None:
            return self.rows.weight
        return _look_up(self.coverages, self.rows.rank, self.rows.segment)[0]

    def trusted_rows(self) -> Bools:
        trusted = _look_up(self.coverages, self.rows.rank, self.rows.segment)[1]
        return trusted if self.held is None else trusted & ~self.held

    def ranked_by(self, rows: Rows, cuts: Sequence[float] = ()) -> "Study":
        """Return the study of the same rows under another rank, with a line for each row."""
        levels = rows.levels if rows.rank is self.rows.rank else None
        rows = replace(rows, weight=self.row_weights(), levels=levels)
        tally = rows.tally(cuts, apart=True)
        population, trusted = _population(tally, not self.complete), self.trusted_rows()
        return _bounded(
            replace(self, rows=rows, everything=tally, population=population, trusted=trusted)
        )


def study(
    rows: Rows, *, cuts: Sequence[float] = (), all_checked: bool = False, pooled: bool = False
) -> Study:
    """With `pooled`, the rows of all segments are one population, with one rule."""
    coverages: Sequence[Coverage] | None = None
    if rows.queued is not None and rows.verdict.min() == UNCHECKED:
        rows, coverages = _weigh_queue(rows, pooled)
    tally, drawn, known = rows.tally(cuts), isinstance(rows, SheetRows), coverages is not None
    clump, parts = _clump(tally), list(tally.split(tally.segment, len(rows.segment_keys)))
    if isinstance(rows, SheetRows):  # Each was drawn to be checked, with its score out of sight.
        coverages = sheet_coverages(rows, parts)
    elif rows.top is not None:  # Band counts are few, and each band was checked throughout.
        coverages = [_band_coverage(rows)]
    elif coverages is None and pooled:
        coverages = [coverage(tally, rows.axis, clump)] * len(parts)
    elif coverages is None:
        coverages = [coverage(part, rows.axis, clump) for part in parts]
    found = Study(
        rows=rows,
        everything=tally,
        population=_population(tally, rows.weight is not None and not rows.complete),
        trusted=np.ones(len(tally.level), bool),
        coverages=coverages,
        pooled=pooled,
        notes=rows.notes,
    )
    if not (all_checked or drawn or rows.top is not None):
        found = _with_filled_rows_noticed(found, parts, clump)
    if known:
        trusted = _look_up(coverages, tally.edges[tally.level], tally.segment)[1]
        found = _with_gaps_noted(replace(found, trusted=trusted))
    elif tally.unchecked.any() and not drawn:
        found = _by_strata(_by_score_and_segment(found, parts, clump), cuts)
    return _bounded(found)


def _bounded(found: Study) -> Study:
    tally = found.everything
    bounds = max_weights(tally, found.trusted, complete=found.complete)
    return found if bounds is None else replace(found, everything=replace(tally, max_weight=bounds))


def _weigh_queue(rows: Rows, pooled: bool) -> tuple[Rows, Sequence[Coverage]]:
    """Weight the checked rows of a review queue, which may be unfinished anywhere.

    The rows that were due are studied like any table with blanks. The spot checks among them keep
    the weights that they were drawn with.
    """
    assert rows.weight is not None
    assert rows.queued is not None
    due, weight = rows.weight > 0, rows.weight.copy()
    if not np.any(due & (rows.verdict != UNCHECKED)):
        return rows, [NOTHING_CHECKED] * len(rows.segment_keys)
    own = replace(rows.take(due), weight=None, queued=None, side=(), notes=())
    found, queued = study(own, all_checked=True, pooled=pooled), rows.queued[due]
    estimate, counted = found.row_weights(), queued & found.trusted_rows()
    estimate = np.ones(len(queued)) if estimate is None else estimate
    stood = estimate @ (counted & (own.verdict != UNCHECKED))
    weight[rows.queued] = np.where(counted, estimate * counted.sum() / (stood or 1), 1)[queued]
    if blank := int(np.count_nonzero(queued & (own.verdict == UNCHECKED))):
        rows = rows.noted(
            f"{blank:,} of {words.count(queued.sum(), 'row')} sent to review are not checked yet. "
            "Checked ones with like scores stand for them."
        )
    return replace(rows, weight=weight), found.coverages


def _with_filled_rows_noticed(found: Study, parts: Sequence[Tally], clump: float) -> Study:
    axis, errors = found.rows.axis, np.array([part.errors.sum() for part in parts])
    large = [
        parts[place]
        for place in np.argsort(-errors)[:_MOST_SEARCHED]
        if len(parts) > 1 and errors[place] >= 30
    ]
    bar = 1 + np.log(max(len(large), 1)) / 4  # More segments give chance more tries.
    stops = [dead_stop(found.tally, axis, clump)]
    stops += [dead_stop(part.checked(), axis, clump * bar**2) for part in large]
    stop = min((stop for stop in stops if stop is not None), default=None)
    if stop is not None:
        note = (
            f"There is no error at all among {describe_range(found, stop, np.inf)}, which is far "
            "too sudden for chance. Those rows seem to have been filled in as right without a "
            "check. Blank them, or state `all_checked=True` if every one was checked."
        )
    elif (drop := near_stop(found.tally, axis, clump)) is not None:
        note = (
            f"Errors all but stop among {describe_range(found, drop, np.inf)}. If most of those "
            "rows were marked right without a check, nothing here holds: blank them."
        )
    else:
        return found
    return replace(found, filled_from=stop, notes=(*found.notes, note))


def _by_score_and_segment(found: Study, parts: Sequence[Tally], clump: float) -> Study:
    """Weight the checked rows if they are unevenly spread, and set aside what has no labels."""
    tally, coverages, notes = found.everything, list(found.coverages), list(found.notes)
    checked, unchecked = np.array([(part.rows.sum(), part.unchecked.sum()) for part in parts]).T
    total, uneven = checked + unchecked, any(np.count_nonzero(c.shares) > 1 for c in coverages)
    if not found.pooled and shares_differ(checked / clump, total / clump):
        neglected = (checked < FEW_LABELS) & (checked < total * checked.sum() / total.sum() / 3)
        for place in np.flatnonzero(neglected):
            coverages[place] = NOTHING_CHECKED
        uneven = uneven or shares_differ(checked[~neglected] / clump, total[~neglected] / clump)
    weight, trusted = _look_up(coverages, tally.edges[tally.level], tally.segment)
    trusted_shares = {share for c in coverages for share in c.shares[c.trusted].tolist()}
    if uneven and len(trusted_shares) > 1 and found.rows.weight is None:
        found = replace(found, everything=replace(tally, weight=weight), corrected=True)
        notes.append(
            "Some rows were checked more often than others. Each checked row is weighted by the "
            "rows that it stands for."
        )
    return _with_gaps_noted(
        replace(found, coverages=coverages, trusted=trusted, notes=tuple(notes))
    )


def _by_strata(found: Study, cuts: Sequence[float]) -> Study:
    rows = found.rows
    if rows.weight is not None or not (found.pooled or has_strata(rows)):
        return found
    evened = even_out(rows, found.row_weights(), found.trusted_rows(), by_segment=found.pooled)
    if evened is None:
        return found
    rows, notes = replace(rows, weight=evened.weight), (*found.notes, *evened.notes)
    found = replace(
        found, rows=rows, corrected=True, held=evened.held, holds=evened.holds, notes=notes
    )
    return found.ranked_by(rows, cuts)


def without_filled_rows(found: Study) -> Study:
    """Return the study in which the rows that seem filled in count as unchecked."""
    if found.filled_from is None:
        return found
    rows = found.rows
    verdict = np.where(rows.rank >= found.filled_from, UNCHECKED, rows.verdict).astype(np.int8)
    weight = None if found.corrected else rows.weight
    rows = replace(rows, verdict=verdict, weight=weight)
    again = study(rows, all_checked=True, pooled=found.pooled)
    return replace(again, filled_from=found.filled_from, notes=found.notes)


def _clump(tally: Tally) -> float:
    return 1.0 if tally.cluster is None else mean_group_size(tally.cluster, tally.rows)


def _population(tally: Tally, weights_given: bool) -> Floats:
    return tally.weighted(tally.rows) if weights_given else tally.rows + tally.unchecked


def _look_up(
    coverages: Sequence[Coverage], rank: Floats, segment: Ints | None
) -> tuple[Floats, Bools]:
    """Return the weight of a checked row at each rank, and whether its range is trusted.

    The stray labels in a range that is not trusted stand for themselves alone.
    """
    weight, trusted = np.empty(len(rank)), np.empty(len(rank), bool)
    for own, lines in zip(coverages, members(segment, len(coverages)), strict=True):
        piece = np.searchsorted(own.starts, rank[lines], "right") - 1
        weight[lines] = (1 / np.where(own.trusted, own.shares, 1))[piece]
        trusted[lines] = own.trusted[piece]
    return weight, trusted


def _band_coverage(rows: Rows) -> Coverage:
    """Trust everything up to the top of the highest band."""
    assert rows.top is not None
    top = float(rows.top.max())
    if rows.axis.is_probability and top >= 0.99:
        return Coverage(np.array([-np.inf]), np.ones(1), np.ones(1, bool))
    stop = top if top > rows.rank.max() else np.nextafter(top, np.inf)
    return Coverage(np.array([-np.inf, stop]), np.array([1.0, 0.0]), np.array([True, False]))


def describe_range(found: Study, start: float, stop: float) -> str:
    """Write a range of ranks as the scores that it holds."""
    axis = found.rows.axis
    first, last = (words.on_scale(axis.flip(end), axis.scale) for end in (start, stop))
    if np.isinf(start):
        return (
            "all scores"
            if np.isinf(stop)
            else f"scores {'above' if axis.sign < 0 else 'below'} {last}"
        )
    if np.isinf(stop):
        return f"scores of {first} and {axis.side}"
    return f"scores from {first} to {last}"


def _with_gaps_noted(found: Study) -> Study:
    if found.trusted.all():
        return found
    segment, blind = found.everything.segment, found.population * ~found.trusted
    worst = 0 if segment is None else int(np.bincount(segment, blind).argmax())
    key, gaps = (
        () if found.pooled else found.rows.segment_keys[worst],
        found.coverages[worst].gaps(),
    )
    example = describe_range(found, *gaps[0]) + (f" in {segment_name(key)}" if key else "")
    note = (
        f"{words.percent(blind.sum() / found.total)} of rows lie where next to nothing "
        f"was checked ({example}). Nothing is known about them, so they go to review. Next, check "
        "a random draw of them: `greenlane sample` chooses it."
    )
    return replace(found, notes=(*found.notes, note))
