"""A lane's status as text: the promise, the work, what got worse and what is waiting."""

from greenlane.report.text import common
from greenlane.report.text.page import Page, printable
from greenlane.report.wording import lane as said
from greenlane.results.lane import LaneFindings
from greenlane.words import percent

Grid = tuple[list[str], list[list[str]]]
_SHOWN_BATCHES = 6


def write(lane: LaneFindings, page: Page) -> None:
    page.say(said.promise(lane), style="good" if lane.holds else "bad")
    page.say(said.work(lane))
    for change in said.worsenings(lane, every=page.detail):
        page.say(change, style="warning")
    hours = f" That is {lane.hours_waiting:,.1f} hours." if lane.hours_waiting else ""
    page.say(said.what_is_missing(lane.waiting) + hours)
    page.lines.append(
        printable(f"Next: {said.next_step(lane.waiting, lane.path, flags=page.flags)}")
    )
    for (header, rows), most, left in (
        (waiting(lane), _SHOWN_BATCHES, (1, 4)),
        (segments(lane), common.SHOWN_SEGMENTS, (0,)),
        (history(lane), _SHOWN_BATCHES, (1,)),
        (checkers(lane), _SHOWN_BATCHES, (0,)),
    ):
        if shown := rows if page.detail else rows[:most]:
            page.gap()
            page.table(header, shown, left)
        if len(shown) < len(rows):
            page.say(f"... and {len(rows) - len(shown):,} more (`detail`).")
    page.gap()
    page.say(said.GUARANTEE)


def waiting(lane: LaneFindings) -> Grid:
    return ["Open batch", "From", "Rows", "To check", "State"], [
        [str(x.batch), x.source, f"{x.rows:,}", f"{x.to_check:,}", said.STATES[x.state]]
        for x in lane.waiting
    ]


def segments(lane: LaneFindings) -> Grid:
    header = [
        "Segment",
        f"{said.noun(lane).capitalize()}s",
        "Checked",
        "Came wrong",
        "Left, at most",
    ]
    return header, [
        [
            name,
            f"{x.units:,}",
            percent(x.checked / x.units),
            percent(x.error_rate),
            percent(x.bound),
        ]
        for name, x in lane.segments.items()
    ]


def history(lane: LaneFindings) -> Grid:
    header = ["Batch", "Released", f"{said.noun(lane).capitalize()}s", "Checked", "Came wrong"]
    return [*header, "Left so far, at most"], [
        [
            str(x.batch),
            x.time[:10],
            f"{x.units:,}",
            *map(percent, (x.checked_share, x.error_rate, x.bound)),
        ]
        for x in reversed(lane.history)
    ]


def checkers(lane: LaneFindings) -> Grid:
    return ["Checker", "Verdicts"], [[name, f"{n:,}"] for name, n in lane.checkers.items()]
