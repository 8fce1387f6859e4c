"""monitor: does the promise still hold?"""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Unpack

import msgspec
import numpy as np

from greenlane.arguments import pick, vet_arguments
from greenlane.certify.limit import Limit, limits_of
from greenlane.checks.screening import hidden_clusters
from greenlane.errors import InputError
from greenlane.io.keys import Key, read_clusters, read_segments, segment_name
from greenlane.io.roles import Roles, several
from greenlane.io.table import Data, Table
from greenlane.options import LimitOptions, MonitorOptions
from greenlane.policy.schema import Hold, Rule
from greenlane.record import reason
from greenlane.report.wording.monitor import monitor_words
from greenlane.results.monitor import Doubt, MonitorFindings, Stream
from greenlane.stats import change_detection
from greenlane.stats.arrays import sum_by
from greenlane.stats.tally import members
from greenlane.tasks.monitor.arrivals import Arrivals, read_arrivals
from greenlane.tasks.monitor.drift import compare, compare_latest, decide
from greenlane.tasks.monitor.holds import with_holds
from greenlane.tasks.monitor.reasons import after_alarm, guarantee, held, without_alarm
from greenlane.tasks.monitor.streams import SequentialTest
from greenlane.tasks.policy import Policy, as_policy
from greenlane.tasks.policy_check import open_for_stage
from greenlane.tasks.result import Result
from greenlane.words import listed

_PLOTTED = 12
_UNCHECKED = Stream(
    status="insufficient",
    why=Doubt.NO_CHECKS,
    checks=0,
    errors=0,
    error_rate=None,
    evidence=0.0,
    series=(),
)


class Monitor(MonitorFindings, Result, frozen=True, kw_only=True):
    """Whether a policy still keeps its limit."""

    statement: str
    next_step: str
    guarantee: str

    def hold(self, policy: Policy | str | os.PathLike[str]) -> Policy:
        """Return `policy` with the failing segments sent to review; with no alarm, as it is."""
        return with_holds(as_policy(policy), self.holds)


@vet_arguments()
def monitor(
    policy: Policy | str | os.PathLike[str],
    checks: Data,
    *,
    new: Data = None,
    **options: Unpack[MonitorOptions],
) -> Monitor:
    """Test a policy's decisions against each of its limits. Run it as often as you like.

    The columns and the limit are the policy's, unless they are given. Each segment of `by` is held
    to the limit.

    Args:
        policy: A policy, or the path of a saved one.
        checks: Every check made since the fit, in order of arrival unless there is a `time`. It
            may be the output of `apply`, with the result filled in for the spot checks.
        new: Recent rows, unchecked, to compare with those at fit. By default these are the latest
            rows of `checks`, if some of them are unchecked.
    """
    policy, roles = as_policy(policy), pick(options, Roles)
    rule, table = _rule(policy, options), open_for_stage(policy.stage, checks, roles)
    recent = None if new is None else open_new(policy, new, roles)
    accepts = any(segment.threshold is not None for segment in policy.stage.segments)
    limits = [
        x for x in limits_of(rule) if (policy.stage.rejects if x.among == "rejected" else accepts)
    ]
    worst, *others = sorted(
        (_watch(policy, rule, x, table, recent, options) for x in limits or limits_of(rule)[:1]),
        key=lambda each: ("alarm", "insufficient", "ok").index(each.status),
    )
    holds = tuple(dict.fromkeys(hold for each in (worst, *others) for hold in each.holds))
    findings = msgspec.structs.replace(worst, holds=holds, others=tuple(others))
    return Monitor(**msgspec.structs.asdict(findings), **monitor_words(findings))


def _watch(
    policy: Policy,
    rule: Rule,
    limit: Limit,
    table: Table,
    recent: Table | None,
    options: MonitorOptions,
) -> MonitorFindings:
    stage, roles = policy.stage, pick(options, Roles)
    own_by = () if stage.pooled else stage.segment_columns
    held_by = next((hold.columns for hold in stage.holds if hold.columns), ())
    roles["by"] = several(roles.get("by")) or own_by or held_by * all(map(table.find, held_by))
    # A hold does not undo the alarm that led to it, so the checks are judged without it.
    unheld = policy.with_stage(holds=()) if stage.holds else policy
    arrivals = read_arrivals(unheld.router, table, roles, limit, all_checked=options["all_checked"])
    by, needed = arrivals.columns.by, limit.fewest
    limit = limit if by == own_by else replace(limit, segments=None)
    overall, tests = _tests(arrivals, limit)
    _ask_about_clusters(arrivals, overall, tests, needed)
    names = {code: segment_name(arrivals.keys[code]) for code in tests}

    segments = {
        names[code]: test.stream(replace(limit, bound=test.max_error).fewest)
        for code, test in tests.items()
    }
    for key in _in_use(policy, arrivals, recent, roles) if limit.among != "rejected" else ():
        segments.setdefault(segment_name(key), _UNCHECKED)
    segments = dict(sorted(segments.items(), key=lambda item: _concern(item[1], limit.bound)))
    plotted = set(list(segments)[:_PLOTTED])
    for code, name in names.items():
        if name in plotted:
            series = tests[code].series(arrivals)
            segments[name] = msgspec.structs.replace(segments[name], series=series)
    whole = msgspec.structs.replace(overall.stream(needed), series=overall.series(arrivals))
    if arrivals.doubt:
        whole = _doubted(whole, arrivals.doubt)
        segments = {name: _doubted(each, arrivals.doubt) for name, each in segments.items()}
    if not all(hold.columns for hold in stage.holds):
        whole = _doubted(whole, Doubt.ALL_HELD)

    fired = [test.alarm(arrivals, names[code]) for code, test in tests.items()]
    times = arrivals.times
    alarms = sorted(
        filter(None, [*fired, overall.alarm(arrivals, None)]),
        key=lambda alarm: (0 if times is None else times[alarm.row], alarm.row),
    )
    failing = [code for code, alarm in zip(tests, fired, strict=True) if alarm]
    hold = _hold(arrivals, overall, failing) if alarms else None
    statement, step = after_alarm(alarms, hold) if hold else without_alarm(whole, segments)
    if stage.holds:
        statement.append(reason("holding", held(stage.holds)))
        step = [reason("held_already"), reason("refit")] if hold in stage.holds else step
    watched = [("overall", overall), *((names[code], test) for code, test in tests.items())]
    notes = _notes([name for name, test in watched if test.premature], own_by, by)
    # A table of accepted rows alone is an extract, and says nothing about the review load.
    drift = None if recent is None else compare(policy, recent, roles)
    if recent is None and arrivals.latest is not None and not arrivals.accepted.all():
        drift = compare_latest(policy, table, arrivals.latest, roles)
    return MonitorFindings(
        status="alarm" if alarms else whole.status,
        reasons={
            "statement": tuple(statement),
            "next_step": tuple(step),
            "guarantee": guarantee(
                segmented=arrivals.rows.segment is not None, checks=arrivals.checks
            ),
        },
        max_error=limit.bound,
        confidence_level=rule.confidence_level,
        unit=stage.unit,
        checks_needed=needed,
        alarms=tuple(alarms),
        overall=whole,
        segments=segments,
        holds=tuple(dict.fromkeys([*stage.holds, *filter(None, [hold])])),
        drift=drift,
        columns=arrivals.columns,
        notes=(*arrivals.rows.notes, *notes),
        among=limit.among,
        amount=rule.amount,
        segment_limits=rule.segment_limits if limit.segments else None,
    )


def open_new(policy: Policy, data: Data, roles: Roles) -> Table:
    reading = Roles(
        score=roles.get("score"), sheet=roles.get("sheet"), encoding=roles.get("encoding")
    )
    return open_for_stage(policy.stage, data, reading)


def _rule(policy: Policy, options: MonitorOptions) -> Rule:
    """Return the policy's rule, with the error limit and the confidence level that were given."""
    if policy.rule is None:
        raise InputError(
            "The policy only calibrates, so it accepts nothing that could be watched. "
            "Fit it with a rule, such as `max_error=2%`."
        )
    rule = msgspec.structs.replace(policy.rule, **pick(options, LimitOptions))
    if not rule.has_limit:
        raise InputError("The policy promises no error limit. Give one, as in `max_error=2%`.")
    return msgspec.structs.replace(rule, segment_limits=None) if options["max_error"] else rule


def _tests(arrivals: Arrivals, limit: Limit) -> tuple[SequentialTest, dict[int, SequentialTest]]:
    """Return the overall test, and that of each segment that has a check."""
    checks = arrivals.checks
    pending = sum_by(arrivals.pending.segment, arrivals.pending.weight, len(arrivals.keys)).tolist()
    overall = SequentialTest(
        checks=checks,
        max_error=limit.bound,
        alpha=limit.alpha,
        heaviest=arrivals.heaviest,
        horizon=change_detection.HORIZON,
        pending=sum(pending),
    )
    if arrivals.rows.segment is None:
        return overall, {}
    places = members(checks.segment, len(arrivals.keys))
    codes, firsts = np.unique(checks.segment, return_index=True)
    alpha, shares = change_detection.split_alpha(limit.alpha, len(codes))
    return replace(overall, alpha=alpha), {
        code: SequentialTest(
            checks=checks.take(places[code]),
            max_error=(limit.within(segment_name(arrivals.keys[code])) or limit).bound,
            heaviest=arrivals.heaviest,
            alpha=share,
            horizon=change_detection.SEGMENT_HORIZON,
            pending=pending[code],
        )
        for code, share in zip(codes[firsts.argsort()].tolist(), shares.tolist(), strict=True)
    }


def _doubted(stream: Stream, why: Doubt) -> Stream:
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
    if by == policy.stage.segment_columns and all(hold.columns for hold in policy.stage.holds):
        held = {key for hold in policy.stage.holds if hold.columns == by for key in hold.keys}
        keys += [
            s.key for s in policy.stage.segments if s.threshold is not None and s.key not in held
        ]
    tables = [(arrivals.table, arrivals.accepted)]
    if recent is not None and all(map(recent.find, by)):
        tables.append((recent, decide(policy.router, recent, roles)[1]))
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
    if not arrivals.columns.by:  # No column names a class that the model answers with.
        return Hold(columns=(), keys=())
    if overall.result.fired is not None:
        rest = overall.checks.take(~np.isin(overall.checks.segment, failing))
        if not failing or replace(overall, checks=rest).result.fired is not None:
            return Hold(columns=(), keys=())
    keys = sorted(arrivals.keys[code] for code in failing)
    return Hold(columns=arrivals.columns.by, keys=tuple(keys), any_spelling=True)


def _notes(premature: Sequence[str], own_by: Sequence[str], by: Sequence[str]) -> list[str]:
    found = []
    if premature:
        found.append(
            f"The alarm for {listed(premature, 5)} rests on checks of less weight, or on smaller "
            "clusters, than came later. Beside those it would not have fired."
        )
    if not set(own_by) <= set(by):
        found.append(f"The policy's own segments ({listed(own_by)}) are not tested in this run.")
    return found
