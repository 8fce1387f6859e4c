"""monitor: does the promise still hold?"""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Unpack

import msgspec
import numpy as np

from greenlane import settings
from greenlane.arguments import vet_arguments
from greenlane.checks.screening import hidden_clusters
from greenlane.errors import InputError
from greenlane.io.keys import Key, read_clusters, read_segments, segment_name
from greenlane.io.opening import open_for
from greenlane.io.roles import Roles, several
from greenlane.io.table import Data, Table
from greenlane.policy.policy import Policy
from greenlane.policy.schema import Hold, Rule
from greenlane.results.monitor import Monitor, Stream
from greenlane.settings import Share
from greenlane.stats import change_detection
from greenlane.stats.arrays import sum_by
from greenlane.stats.proof import rows_needed
from greenlane.stats.tally import members
from greenlane.tasks.fit.deciding import make_rule
from greenlane.tasks.monitor import advice
from greenlane.tasks.monitor.arrivals import Arrivals, read_checks
from greenlane.tasks.monitor.drift import compare, compare_latest, decide
from greenlane.tasks.monitor.holds import as_policy
from greenlane.tasks.monitor.streams import SequentialTest

__all__ = ["Monitor", "monitor"]

_PLOTTED = 12
_UNCHECKED = Stream(
    status="insufficient",
    why="no checks",
    checks=0,
    errors=0,
    error_rate=None,
    evidence=0.0,
    series=(),
)


@vet_arguments()
def monitor(
    policy: Policy | str | os.PathLike[str],
    checks: Data,
    *,
    new: Data = None,
    max_error: Share | None = None,
    confidence_level: Share | None = None,
    all_checked: bool = False,
    **roles: Unpack[Roles],
) -> Monitor:
    """Test the rows that a policy accepts against its error limit. Run it as often as you like.

    Args:
        policy: A policy, or the path of a saved one.
        checks: Every check made since the fit, in order of arrival unless there is a `time`. It
            may be the output of `apply`, with the result filled in for the spot checks.
        new: Recent rows, unchecked, to compare with those at fit. By default these are the latest
            rows of `checks`, if some of them are unchecked.
        max_error: The limit, if it is not the policy's own.
        confidence_level: One minus the chance of ever raising a false alarm. By default it is the
            policy's.
        all_checked: State that every row with a result really was checked, and no blank was.
        roles: The columns, where they differ from the policy's; see `Roles`. Each segment of `by`
            is held to the limit.
    """
    policy = as_policy(policy)
    limit, level, own_by = _terms(policy, max_error, confidence_level)
    held_by = next((hold.columns for hold in policy.holds if hold.columns), ())
    table = open_checks(policy, checks, roles)
    roles["by"] = several(roles.get("by")) or own_by or held_by * all(map(table.find, held_by))
    # A hold does not undo the alarm that led to it, so the checks are judged without it.
    unheld = msgspec.structs.replace(policy, holds=()) if policy.holds else policy
    arrivals = read_checks(unheld, table, roles, all_checked=all_checked)
    by, needed = arrivals.columns.by, rows_needed(limit, 1 - level)
    overall, tests = _tests(arrivals, limit, 1 - level)
    _ask_about_clusters(arrivals, overall, tests, needed)
    names = {code: segment_name(arrivals.keys[code]) for code in tests}

    segments = {names[code]: test.stream(needed) for code, test in tests.items()}
    recent = None if new is None else open_new(policy, new, roles)
    for key in _in_use(policy, arrivals, recent, roles):
        segments.setdefault(segment_name(key), _UNCHECKED)
    segments = dict(sorted(segments.items(), key=lambda item: _concern(item[1], limit)))
    plotted = set(list(segments)[:_PLOTTED])
    for code, name in names.items():
        if name in plotted:
            series = tests[code].series(arrivals)
            segments[name] = msgspec.structs.replace(segments[name], series=series)
    whole = msgspec.structs.replace(overall.stream(needed), series=overall.series(arrivals))
    if arrivals.doubt:
        whole = _doubted(whole, arrivals.doubt)
        segments = {name: _doubted(each, arrivals.doubt) for name, each in segments.items()}
    if not all(hold.columns for hold in policy.holds):
        whole = _doubted(whole, "every row is held for review")

    fired = [test.alarm(arrivals, names[code]) for code, test in tests.items()]
    times = arrivals.times
    alarms = sorted(
        filter(None, [*fired, overall.alarm(arrivals, None)]),
        key=lambda alarm: (0 if times is None else times[alarm.row], alarm.row),
    )
    failing = [code for code, alarm in zip(tests, fired, strict=True) if alarm]
    hold = _hold(arrivals, overall, failing) if alarms else None
    noun = "record" if policy.unit == "cluster" else "row"
    statement, step = (
        advice.after_alarm(alarms, hold, limit)
        if hold
        else advice.without_alarm(whole, segments, limit, needed, noun)
    )
    if policy.holds:
        statement, step = advice.with_holds(policy.holds, hold, statement, step)
    watched = [("overall", overall), *((names[code], test) for code, test in tests.items())]
    notes = advice.notes([name for name, test in watched if test.premature], own_by, by)
    # A table of accepted rows alone is an extract, and says nothing about the review load.
    drift = None if recent is None else compare(policy, recent, roles)
    if recent is None and arrivals.latest is not None and not arrivals.accepted.all():
        drift = compare_latest(policy, table, arrivals.latest, roles)
    return Monitor(
        status="alarm" if alarms else whole.status,
        statement=statement,
        next_step=step,
        guarantee=advice.guarantee(level, segmented=bool(by), checks=arrivals.checks),
        max_error=limit,
        confidence_level=level,
        unit=policy.unit,
        checks_needed=needed,
        alarms=tuple(alarms),
        overall=whole,
        segments=segments,
        holds=tuple(dict.fromkeys([*policy.holds, *filter(None, [hold])])),
        drift=drift,
        columns=arrivals.columns,
        notes=(*arrivals.rows.notes, *notes),
    )


def open_checks(policy: Policy, data: Data, roles: Roles) -> Table:
    wanted = roles.copy()
    wanted["score"] = roles.get("score") or policy.columns.score
    table = open_for(data, wanted, policy.field_names)
    if not table.height:
        raise InputError(f"{table.name} has no rows.")
    return table


def open_new(policy: Policy, data: Data, roles: Roles) -> Table:
    reading = Roles(
        score=roles.get("score"), sheet=roles.get("sheet"), encoding=roles.get("encoding")
    )
    return open_checks(policy, data, reading)


def _terms(
    policy: Policy, max_error: Share | None, confidence_level: Share | None
) -> tuple[float, float, tuple[str, ...]]:
    """Return the limit, the confidence level, and the segments that the policy vouches for."""
    own: Rule | None = policy.rule
    if own is None:
        raise InputError(
            "The policy only calibrates, so it accepts nothing that could be watched. "
            "Fit it with a rule, such as `max_error=2%`."
        )
    limit = settings.share("max_error", max_error) or own.max_error
    if limit is None:
        raise InputError("The policy promises no error limit. Give one, as in `max_error=2%`.")
    level = own.confidence_level if confidence_level is None else confidence_level
    level = make_rule(policy.scale, segmented=False, confidence_level=level).confidence_level
    return limit, level, policy.segment_columns if own.promise == "each" else ()


def _tests(
    arrivals: Arrivals, limit: float, budget: float
) -> tuple[SequentialTest, dict[int, SequentialTest]]:
    """Return the overall test, and that of each segment that has a check."""
    checks = arrivals.checks
    pending = sum_by(arrivals.pending.segment, arrivals.pending.weight, len(arrivals.keys)).tolist()
    overall = SequentialTest(
        checks=checks,
        max_error=limit,
        budget=budget,
        horizon=change_detection.HORIZON,
        pending=sum(pending),
    )
    if not arrivals.columns.by:
        return overall, {}
    places = members(checks.segment, len(arrivals.keys))
    codes, firsts = np.unique(checks.segment, return_index=True)
    budget, shares = change_detection.split_budget(budget, len(codes))
    return replace(overall, budget=budget), {
        code: SequentialTest(
            checks=checks.take(places[code]),
            max_error=limit,
            budget=share,
            horizon=change_detection.SEGMENT_HORIZON,
            pending=pending[code],
        )
        for code, share in zip(codes[firsts.argsort()].tolist(), shares.tolist(), strict=True)
    }


def _doubted(stream: Stream, why: str) -> Stream:
    if stream.status != "ok":
        return stream
    return msgspec.structs.replace(stream, status="insufficient", why=why)


def _ask_about_clusters(
    arrivals: Arrivals, overall: SequentialTest, tests: Mapping[int, SequentialTest], needed: int
) -> None:
    """Ask about an unused column, if taking it as the cluster would change the status."""
    if arrivals.rows.size is not None or not (doubt := hidden_clusters(arrivals.rows)):
        return
    codes = read_clusters(arrivals.table, [doubt[0]]).astype(np.intp)
    codes = np.where(codes < 0, codes.max() + 1 + np.arange(len(codes)), codes)

    def status(tests: Sequence[SequentialTest]) -> str:
        fired = any(test.result.fired is not None for test in tests)
        return "alarm" if fired else tests[0].stream(needed).status

    alone = [overall, *tests.values()]
    grouped = [replace(t, checks=replace(t.checks, cluster=codes[t.checks.row])) for t in alone]
    if status(alone) not in ("insufficient", status(grouped)):
        raise InputError(doubt[1])


def _in_use(policy: Policy, arrivals: Arrivals, recent: Table | None, roles: Roles) -> list[Key]:
    """Return the segments that are known to have rows accepted, checked or not."""
    if not (by := arrivals.columns.by):
        return []
    keys: list[Key] = []
    if by == policy.segment_columns and all(hold.columns for hold in policy.holds):
        held = {key for hold in policy.holds if hold.columns == by for key in hold.keys}
        keys += [s.key for s in policy.segments if s.threshold is not None and s.key not in held]
    tables = [(arrivals.table, arrivals.accepted)]
    if recent is not None and all(map(recent.find, by)):
        tables.append((recent, decide(policy, recent, roles)[1]))
    for table, accepted in tables:
        codes, found = read_segments(table, by)
        keys += [found[code] for code in np.flatnonzero(np.bincount(codes, accepted)).tolist()]
    return keys


def _concern(stream: Stream, limit: float) -> tuple[bool, float, float]:
    """Sort alarms first, then by evidence, then by errors beyond what the limit allows."""
    surplus = ((stream.error_rate or 0) - limit) * stream.checks
    return stream.status != "alarm", -stream.evidence, -surplus


def _hold(arrivals: Arrivals, overall: SequentialTest, failing: Sequence[int]) -> Hold:
    """Hold the failing segments, or all rows if the overall alarm stands without them."""
    if overall.result.fired is not None:
        rest = overall.checks.take(~np.isin(overall.checks.segment, failing))
        if not failing or replace(overall, checks=rest).result.fired is not None:
            return Hold(columns=(), keys=())
    keys = sorted(arrivals.keys[code] for code in failing)
    return Hold(columns=arrivals.columns.by, keys=tuple(keys), any_spelling=True)
