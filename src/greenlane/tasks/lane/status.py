"""Where a lane stands: its promise, its work, what is waiting and what got worse."""

from collections import defaultdict
from collections.abc import Sequence

import msgspec
import numpy as np

from greenlane.io.keys import Key, segment_name
from greenlane.lane.events import Added, Released, Tally
from greenlane.lane.journal import Journal
from greenlane.lane.releasing import overall_bound
from greenlane.lane.units import GIVEN_UP
from greenlane.results.lane import LaneFindings, Period, SegmentState, Waiting, Worsening
from greenlane.tasks.plan.price import Price
from greenlane.tasks.result import Result

_RECENT = 5  # Batches.
_WATCHED = 200
_CLEAR_RISE = 3.5  # Standard errors. It is high since every batch and segment is tried.


class LaneStatus(LaneFindings, Result, frozen=True, kw_only=True):
    """The promise so far, what it took, and what is waiting."""


def waiting(journal: Journal) -> tuple[Waiting, ...]:
    book, found = journal.book, []
    ready = {batch.number for batch, _ in book.copy().releasable()}
    busy = any(batch.pending.any() for batch in book.open.values())
    for number, batch in book.open.items():
        (added,), rows = journal.ledger.events(Added, batch=number), len(batch.pending_rows)
        found.append(
            Waiting(
                batch=number,
                source=added.details.source,
                added=added.time,
                rows=len(batch.verdicts),
                to_check=rows,
                given_up=int(np.count_nonzero(batch.verdicts == GIVEN_UP)),
                state="ready"
                if number in ready
                else "checking"
                if rows
                else "queued"
                if busy
                else "given_up",
            )
        )
    return tuple(found)


def status(journal: Journal, price: Price) -> LaneStatus:
    book, releases, open_ = journal.book, journal.ledger.events(Released), waiting(journal)
    series: dict[Key, dict[int, Tally]] = defaultdict(dict)
    for release in releases:
        for tally in release.details.tallies:
            series[tally.key][release.batch] = tally
    history = tuple(
        Period(
            batch=each.batch,
            time=each.time,
            units=whole.units,
            checked_share=whole.checked / whole.units,
            error_rate=whole.error_rate,
            bound=each.details.bound,
        )
        for each in releases
        for whole in [_summed(each.details.tallies, 0.0)]
    )
    bounds = {key: x.bound / x.total if x.total else 0.0 for key, x in book.accounts.items()}
    states = {key: _summed(list(own.values()), bounds[key]) for key, own in series.items()}
    units, checked = (
        sum(getattr(x, name) for x in states.values()) for name in ("units", "checked")
    )
    rows, half = sum(each.details.rows for each in releases), min(len(history) // 2, _RECENT)
    rows_checked = sum(each.details.rows_checked for each in releases)
    spent, saved = price.of(rows_checked), price.of(rows - rows_checked)
    ranked = sorted(states.items(), key=lambda x: -x[1].error_rate)
    segments = {segment_name(key): state for key, state in ranked if key}
    watched = {segment_name(key) if key else None: own for key, own in series.items()}
    for release in releases[-_WATCHED:]:
        content = journal.ledger.content(release.number, "categories") or b"[]"
        for tally in msgspec.json.decode(content, type=list[Tally]):
            name = f"{tally.key[0]} = {segment_name(tally.key[1:])}"
            watched.setdefault(name, {})[release.batch] = tally
    found = filter(None, (_worsening(journal, name, own) for name, own in watched.items()))
    worse = sorted(found, key=lambda x: x.before - x.since)
    # One bad supplier also raises every field a little, which is no news.
    sharp = [x for x in worse if 2 * (x.since - x.before) >= worse[0].since - worse[0].before]
    worse = [x for x in worse if x in sharp or x.segment in segments]
    return LaneStatus(
        path=journal.ledger.path,
        terms=journal.terms.public(),
        batches=len(releases),
        units=units,
        checked=checked,
        found=sum(x.found for x in states.values()),
        given_up=sum(x.given_up for own in series.values() for x in own.values()),
        bound=overall_bound(book) if releases else None,
        holds=max(bounds.values(), default=0) <= book.max_error * (1 + 1e-9),
        checked_share=checked / units if units else None,
        recent_share=_share(history[len(history) - half :]),
        earlier_share=_share(history[len(history) - 2 * half : len(history) - half]),
        hours=spent["hours"],
        hours_saved=saved["hours"],
        hours_waiting=price.of(sum(each.to_check for each in open_))["hours"],
        money=spent["money"],
        money_saved=saved["money"],
        waiting=open_,
        segments=segments,
        worse=tuple(worse),
        history=history,
        checkers=dict(journal.ledger.checkers()),
    )


def _summed(tallies: Sequence[Tally], bound: float) -> SegmentState:
    units = sum(each.units for each in tallies)
    return SegmentState(
        units=units,
        checked=sum(each.checked for each in tallies),
        found=sum(each.found for each in tallies),
        error_rate=min(sum(each.errors for each in tallies) / units, 1.0),
        bound=bound,
    )


def _share(periods: Sequence[Period]) -> float | None:
    units = sum(each.units for each in periods)
    return sum(each.checked_share * each.units for each in periods) / units if units else None


def _worsening(journal: Journal, name: str | None, tallies: dict[int, Tally]) -> Worsening | None:
    """Split the batches where the later ones are most clearly worse, if they clearly are."""
    batches = sorted(tallies)[-_WATCHED:]
    each = np.array([(x.units, x.errors, x.variance) for x in map(tallies.__getitem__, batches)])
    before = each.cumsum(axis=0)[:-1]
    after = each.sum(axis=0) - before
    if not len(before):
        return None
    rates = [side[:, 1] / side[:, 0] for side in (before, after)]
    # Few errors found say little about their variance, so each side has at least the common one.
    common = max(each[:, 2].sum(), 1) / each[:, 0].sum()
    variance = sum(
        np.maximum(side[:, 2] / side[:, 0], common) / side[:, 0] for side in (before, after)
    )
    rise = (rates[1] - rates[0]) / np.sqrt(variance)
    if rise.max() < _CLEAR_RISE:
        return None
    # By least squares, since the first bad batch is the least well measured.
    at = int(((rates[1] - rates[0]) * np.sqrt(before[:, 0] * after[:, 0])).argmax())
    (added,) = journal.ledger.events(Added, batch=batches[at + 1])
    return Worsening(
        segment=name,
        batch=added.batch,
        source=added.details.source,
        added=added.time,
        before=min(float(rates[0][at]), 1.0),
        since=min(float(rates[1][at]), 1.0),
    )
