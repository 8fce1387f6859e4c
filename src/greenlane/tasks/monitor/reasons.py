"""The reasons for what the checks came to, and for what to do next."""

from collections.abc import Mapping, Sequence

import numpy as np

from greenlane.io.keys import segment_name
from greenlane.policy.schema import Hold
from greenlane.record import Reason, reason
from greenlane.results.monitor import Alarm, Doubt, Stream
from greenlane.tasks.monitor.arrivals import CheckSequence

_TOO_FEW = (Doubt.FEW_CHECKS, Doubt.FEW_FOR_WEIGHTS, Doubt.FEW_CLUSTERS)


def after_alarm(alarms: Sequence[Alarm], hold: Hold) -> tuple[list[Reason], list[Reason]]:
    names = [alarm.segment for alarm in alarms if alarm.segment is not None]
    code = "broken" + "_overall" * (len(names) < len(alarms)) + "_in_segments" * bool(names)
    return [reason(code, names=names)], [reason("hold", held([hold])), reason("refit")]


def without_alarm(
    overall: Stream, segments: Mapping[str, Stream]
) -> tuple[list[Reason], list[Reason]]:
    if not overall.checks:
        return [reason("unwatched")], [reason("start_checking")]
    seen = reason("seen", errors=overall.errors, checks=overall.checks, rate=overall.error_rate)
    statement = [
        reason("no_sign" if overall.status == "ok" else "not_cleared", seen, why=overall.why)
    ]
    if left := sum(each.status != "ok" for each in segments.values()):
        unseen = sum(not each.checks for each in segments.values())
        code = "segments_unseen" if unseen else "segments_left"
        statement.append(reason(code, left=left, segments=len(segments), unseen=unseen))
    return statement, [
        *[reason("checks_needed")] * (overall.why in _TOO_FEW),
        reason("keep_checking"),
    ]


def held(holds: Sequence[Hold]) -> Reason:
    first, *others = holds
    names = list(map(segment_name, first.keys))
    own = reason(
        "segments" if first.columns else "every_row",
        column=segment_name(first.columns),
        names=names,
    )
    return reason("and", own, held(others)) if others else own


def guarantee(*, segmented: bool, checks: CheckSequence) -> tuple[Reason, ...]:
    code = "even_checks" if np.all(checks.weight == checks.weight[:1]) else "weighted_checks"
    code = code if checks.cluster is None else "clustered_checks"
    return reason("false_alarms" + "_by_segment" * segmented), reason(code)
