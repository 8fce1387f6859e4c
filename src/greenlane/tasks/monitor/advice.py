"""Say what the checks came to, and what to do next."""

from collections.abc import Mapping, Sequence

from greenlane import words
from greenlane.policy.schema import Hold
from greenlane.results.monitor import Alarm, Stream
from greenlane.tasks.monitor.arrivals import CheckSequence
from greenlane.tasks.monitor.holds import REFIT, describe
from greenlane.words import listed


def after_alarm(alarms: Sequence[Alarm], hold: Hold, max_error: float) -> tuple[str, str]:
    places = ["overall"] if any(alarm.segment is None for alarm in alarms) else []
    if names := [alarm.segment for alarm in alarms if alarm.segment is not None]:
        places.append(f"in {listed(names, 5)}")
    return (
        f"The {words.setting(max_error)} limit is broken {' and '.join(places)}.",
        f"Send {describe(hold)} to review, and look again at what was accepted since the trouble "
        f"began. {REFIT}",
    )


def with_holds(
    holds: Sequence[Hold], called_for: Hold | None, statement: str, step: str
) -> tuple[str, str]:
    """Add what the policy already holds for review."""
    statement += f" The policy holds {' and '.join(map(describe, holds))} for review."
    if called_for in holds:
        step = f"Those rows are held already. {REFIT}"
    return statement, step


def without_alarm(
    overall: Stream, segments: Mapping[str, Stream], max_error: float, needed: int, noun: str
) -> tuple[str, str]:
    limit = words.setting(max_error)
    step = f"Keep checking accepted {noun}s at random, and run this again on all the checks."
    rate = words.rate(overall.error_rate, overall.errors, overall.checks)
    seen = (
        f"{words.count(overall.errors, 'error')} ({rate}) in "
        f"{words.count(overall.checks, 'check')} of accepted {noun}s"
    )
    if not overall.checks:
        statement = f"No accepted {noun} has been checked, so the {limit} limit is not watched."
        step = f"Check {needed:,} or more at random: `greenlane apply --spot-check 2%` marks some."
        return statement, step
    if overall.status == "ok":
        statement = f"There is no sign that the {limit} limit is broken: {seen}."
    else:
        statement = f"There is no alarm, but the {limit} limit is not cleared: {seen}"
        statement += f" ({overall.why})."
        if overall.why and overall.why.startswith("too few"):
            step = f"It takes {needed:,} independent checks of equal weight to say ok. {step}"
    if open_ := sum(each.status != "ok" for each in segments.values()):
        unseen = sum(not each.checks for each in segments.values())
        statement += (
            f" This does not clear {open_:,} of {words.count(len(segments), 'segment')}"
            + f", {unseen:,} with no check at all" * bool(unseen)
            + "."
        )
    return statement, step


def guarantee(confidence_level: float, *, segmented: bool, checks: CheckSequence) -> str:
    clustered = checks.cluster is not None
    uneven = clustered or bool((checks.weight != checks.weight[:1]).any())
    return (
        f"While the limit holds{' in every segment' * segmented}, the chance of ever raising an "
        f"alarm is at most {words.setting(1 - confidence_level)}, however long and often you look. "
        "This assumes that the verdicts are true, that checks are drawn at random and given in "
        "order of arrival, "
        + "that the heaviest kind turns up early, " * uneven
        + f"and that {'clusters' if clustered else 'they'} fail independently."
    )


def notes(premature: Sequence[str], own_by: Sequence[str], by: Sequence[str]) -> list[str]:
    found = []
    if premature:
        found.append(
            f"The alarm for {listed(premature, 5)} rests on checks of less weight, or on smaller "
            "clusters, than came later. Beside those it would not have fired."
        )
    if not set(own_by) <= set(by):
        found.append(f"The policy's own segments ({listed(own_by)}) are not tested in this run.")
    return found
