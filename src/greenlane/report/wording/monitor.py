"""The words for what `monitor` finds."""

from typing import Any

from greenlane.report.wording import Speaker
from greenlane.report.wording.verdict import REFIT, limit_name
from greenlane.results.monitor import Doubt, MonitorFindings
from greenlane.stats.scales import Axis
from greenlane.words import count

_BROKEN = "The {limit} is broken"
_FALSE_ALARMS = (
    ", the chance of ever raising an alarm is at most {alpha:setting}, however long "
    "and often you look."
)
_ASSUMES = (
    "This assumes that the verdicts are true, that checks are drawn at random and given in order "
    "of arrival, "
)
_EARLY = "that no later check stands for more rows than the early ones did, "
_AFTER_DRIFT = "Find out what changed, and check some of the new rows that were accepted."

TEMPLATES = {
    "broken_overall": _BROKEN + " overall.",
    "broken_in_segments": _BROKEN + " in {names:names}.",
    "broken_overall_in_segments": _BROKEN + " overall and in {names:names}.",
    "unwatched": "No {checked} has been checked, so the {limit} is not watched.",
    "seen": "{errors:count {loss}} ({rate:rate {errors} {checks}}{by}) in {checks:count check} of "
    "{checked}s",
    "no_sign": "There is no sign that the {limit} is broken: {0}.",
    "not_cleared": "There is no alarm, but these checks cannot tell whether the {limit} holds "
    "({why}). They found {0}.",
    "segments_left": "More checks are needed to judge {left:,} of {segments:count segment}.",
    "segments_unseen": "More checks are needed to judge {left:,} of {segments:count segment}, "
    "{unseen:,} with no check at all.",
    "holding": "The policy holds {0} for review.",
    "every_row": "every row",
    "segments": "{column} {names:names}",
    "and": "{0} and {1}",
    "hold": "Send {0} to review, and look again at what was accepted since the trouble began.",
    "held_already": "Those rows are held already.",
    "refit": REFIT,
    "start_checking": "Check {needed:,} or more at random: `greenlane apply --spot-check 2%` "
    "marks some.",
    "checks_needed": "To say ok takes checks of at least {needed:,} different {units}s{uneven}.",
    "keep_checking": "Keep checking {drawn} {noun}s at random{reviews}, and run this again on all "
    "the checks.",
    "false_alarms": "While the limit holds" + _FALSE_ALARMS,
    "false_alarms_by_segment": "While the limit holds in every segment" + _FALSE_ALARMS,
    "even_checks": _ASSUMES + "and that they fail independently.",
    "weighted_checks": _ASSUMES + _EARLY + "and that they fail independently.",
    "clustered_checks": _ASSUMES + _EARLY + "and that documents fail independently.",
}


def terms_of(found: MonitorFindings) -> dict[str, str]:
    """Return the words for the limit, for a loss, and for what a check is of."""
    noun = "document" if found.unit == "cluster" else "row"
    error = "error" if found.columns.outcome is None else "event"
    loss, checked = {
        "accepted": ("error", f"accepted {noun}"),
        "all": ("accepted error", noun),
        "errors": (f"missed {error}", error),
        "rejected": ("wrong rejection", f"rejected {noun}"),
    }[found.among]
    limit = "limit" if found.segment_limits else limit_name(found.among, found.max_error)
    return {"noun": noun, "limit": limit, "loss": loss, "checked": checked}


def reservation(found: MonitorFindings) -> str:
    """Return what keeps checks that are fine overall from being an all-clear, if anything does."""
    left = sum(each.status != "ok" for each in found.segments.values())
    doubts = [f"new {terms_of(found)['noun']}s have changed"] * bool(
        found.drift and found.drift.warnings
    )
    doubts += [f"{left:,} of {count(len(found.segments), 'segment')} cannot be judged yet"] * bool(
        left
    )
    return ", and ".join(doubts) if found.status == "ok" else ""


def monitor_words(found: MonitorFindings) -> dict[str, Any]:
    why = found.overall.why
    speaker = Speaker(
        TEMPLATES,
        Axis(),
        **terms_of(found),
        by=f" by {found.amount!r}" * bool(found.amount),
        drawn="rejected" if found.among == "rejected" else "accepted",
        reviews=", as well as all that are reviewed" * (found.among == "errors"),
        units="document" if why == Doubt.FEW_CLUSTERS else terms_of(found)["checked"],
        uneven=", and more if some stand for more rows than others" * (why != Doubt.FEW_CHECKS),
        alpha=1 - found.confidence_level,
        needed=found.checks_needed,
    )
    worded = {name: speaker.paragraph(each) for name, each in found.reasons.items()}
    if found.status == "ok" and found.drift and found.drift.warnings:
        worded["next_step"] = f"{_AFTER_DRIFT} {worded['next_step']}"
    for other in found.others:
        worded["statement"] += " " + monitor_words(other)["statement"]
    return worded
