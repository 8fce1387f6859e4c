"""The state of a promise as text: the alarms, what to do, and each segment."""

from collections.abc import Sequence

from greenlane.report.text import common
from greenlane.report.text.page import Page
from greenlane.report.wording.monitor import monitor_words, terms_of
from greenlane.results.monitor import Alarm, Drift, MonitorFindings, Place, Stream
from greenlane.words import count, percent, rate

_LEADS = {"ok": ("OK", "good"), "alarm": ("ALARM", "bad"), "insufficient": ("Not known", "warning")}
_SHOWN_ALARMS = 5


def write(result: MonitorFindings, page: Page) -> None:
    lead, style = _LEADS[result.status]
    page.say(f"{lead}. {monitor_words(result)['statement']}", style=style)
    alarms = result.alarms if page.detail else result.alarms[:_SHOWN_ALARMS]
    for alarm in alarms:
        _alarm(alarm, terms_of(result)["loss"], page)
    if hidden := len(result.alarms) - len(alarms):
        page.say(f"... and {count(hidden, 'more alarm')} (`detail`).", indent=2)
    page.say(f"Next: {monitor_words(result)['next_step']}")
    if result.segments or result.alarms:
        _streams(result, page)
    if result.drift:
        _drift(result.drift, "record" if result.unit == "cluster" else "row", page)
    page.gap()
    page.notes(result.notes)
    common.guessed(result.columns, page)
    page.say(monitor_words(result)["guarantee"])


def _place(place: Place) -> str:
    return place.where if place.time is None else f"{place.time} ({place.where})"


def _alarm(alarm: Alarm, loss: str, page: Page) -> None:
    page.say(
        f"{'Overall' if alarm.segment is None else alarm.segment}: {count(alarm.errors, loss)} "
        f"({rate(alarm.error_rate, alarm.errors, alarm.checks)}) in "
        f"{count(alarm.checks, 'check')} since about {_place(alarm.since)}. "
        f"The alarm fired at {_place(alarm)}.",
        indent=2,
        hang=2,
    )


def loss_heading(result: MonitorFindings) -> str:
    return terms_of(result)["loss"].capitalize() + "s"


def rate_heading(lines: Sequence[Stream | Alarm]) -> str:
    weighted = common.any_weighted((each.error_rate, each.errors, each.checks) for each in lines)
    return "Weighted rate" if weighted else "Rate"


def _streams(result: MonitorFindings, page: Page) -> None:
    segments = list(result.segments.items())
    shown = segments if page.detail else segments[: common.SHOWN_SEGMENTS]
    heading = rate_heading([result.overall, *(stream for _, stream in shown)])
    page.gap()
    page.table(
        ["Worst first" if segments else "", "Checks", loss_heading(result), heading, "Status"],
        [
            [name, f"{s.checks:,}", f"{s.errors:,}", percent(s.error_rate), s.why or s.status]
            for name, s in [("(overall)", result.overall), *shown]
        ],
        (0, 4),
    )
    if hidden := [stream for _, stream in segments[len(shown) :]]:
        fine = sum(stream.status == "ok" for stream in hidden)
        page.say(f"... and {len(hidden):,} more, {fine:,} of them ok (`detail`).")


def _drift(drift: Drift, noun: str, page: Page) -> None:
    page.gap()
    rows = count(drift.rows, "new " + noun)
    if drift.warnings:
        page.say(f"Warning: the {rows} differ from those at fit.", style="warning")
    else:
        page.say(f"The {rows} show no clear change in scores or review load.")
    for warning in drift.warnings:
        page.say(warning.message, indent=2, hang=2)
    page.say(drift.cannot_see)
