"""The words for a lane's status, and for the receipt of each step."""

import shlex
from collections.abc import Sequence

from greenlane.results.lane import LaneFindings, ReceiptFindings, Waiting
from greenlane.words import count, money, percent, setting

STATES = {
    "checking": "being checked",
    "ready": "ready to release",
    "queued": "waits for an earlier batch",
    "given_up": "held: too many given up",
}
GUARANTEE = (
    "The promise rests on the lane's own random draws and on the verdicts being true. It holds at "
    "every release, whatever the model or the data do. It is about all that is released so far, "
    "not about one batch alone."
)
_SHOWN_WORSE = 3
_TREND = 0.02  # A smaller change in the share checked is not worth a word.


def noun(lane: LaneFindings) -> str:
    return "document" if lane.terms["unit"] == "cluster" else "row"


def promise(lane: LaneFindings) -> str:
    terms, things = lane.terms, count(lane.units, noun(lane))
    level, limit = setting(terms["confidence_level"]), setting(terms["max_error"])
    each = f", in each {' and '.join(terms['by'])}" if terms["by"] else ""
    if lane.bound is None:
        return (
            f"Nothing is released yet. The limit is {limit} wrong{each}, with {level} confidence."
        )
    what = f"the {things} released so far " + ("is" if lane.units == 1 else "are")
    what = (
        f"the {terms['amount']!r} in the {things} released so far is" if terms["amount"] else what
    )
    if lane.holds:
        return f"With {level} confidence, at most {limit} of {what} wrong{each}."
    return (
        f"Verdicts were overruled after their release, so it is no longer proved that at most "
        f"{limit} of {what} wrong{each}. The next batches are checked more, to make up for it."
    )


def work(lane: LaneFindings) -> str:
    if not lane.units:
        return ""
    said = (
        f"Checked: {lane.checked:,} ({percent(lane.checked_share)}), which caught "
        f"{count(lane.found, 'error')}."
    )
    said += f" {lane.given_up:,} were given up, and count as wrong." * bool(lane.given_up)
    if (recent := lane.recent_share) is not None and (earlier := lane.earlier_share) is not None:
        way = (
            "steady at"
            if abs(recent - earlier) < _TREND
            else "up to"
            if recent > earlier
            else "down to"
        )
        said += f" In the latest batches the share is {way} {percent(recent)}"
        said += "." if way == "steady at" else f", from {percent(earlier)}."
    if lane.hours is not None:
        cost, saved = (f" ({money(x)})" * (x is not None) for x in (lane.money, lane.money_saved))
        said += (
            f" That took {lane.hours:,.1f} hours{cost}, and saved {lane.hours_saved:,.1f} "
            f"hours{saved} against checking everything."
        )
    return said


def worsenings(lane: LaneFindings, *, every: bool = False) -> list[str]:
    said = [
        f"Worse since about batch {x.batch} (added {x.added[:10]}): {x.segment or 'all rows'}, "
        f"where {percent(x.since)} now come wrong, up from {percent(x.before)}."
        for x in lane.worse
    ]
    if every or len(said) <= _SHOWN_WORSE:
        return said
    return [
        *said[:_SHOWN_WORSE],
        f"{count(len(said) - _SHOWN_WORSE, 'smaller rise')}: see `detail`.",
    ]


def _batches(numbers: Sequence[int]) -> str:
    if len(numbers) > 4:
        return f"{len(numbers):,} batches"
    *others, last = map(str, numbers)
    return f"batches {', '.join(others)} and {last}" if others else f"batch {last}"


def what_is_missing(waiting: Sequence[Waiting]) -> str:
    said, by = [], {state: [x for x in waiting if x.state == state] for state in STATES}
    names = {state: _batches([x.batch for x in own]) for state, own in by.items() if own}
    if rows := sum(x.to_check for x in waiting):
        said.append(f"To check: {count(rows, 'row')} of {names['checking']}.")
    if by["queued"]:
        said.append(f"Waiting for those verdicts: {names['queued']}.")
    if rows := sum(x.given_up for x in by["given_up"]):
        said.append(
            f"Held: {names['given_up']}, where {count(rows, 'given-up row')} would break the "
            "limit. Give some a verdict, or add more batches, whose allowance may cover them."
        )
    if by["ready"]:
        said.append(f"Ready to release: {names['ready']}.")
    return " ".join(said)


def next_step(waiting: Sequence[Waiting], path: str | None, *, flags: bool, sheet: str = "") -> str:
    """Return a command, or with no `flags` a call."""
    states, lane = {each.state for each in waiting}, shlex.quote(path or "")
    if sheet:
        step = f"record {lane} {sheet}", "record(...)"
    elif "ready" in states:
        step = (
            f"release {lane} -o done-{min(x.batch for x in waiting if x.state == 'ready')}.csv",
            "release()",
        )
    elif "checking" in states:
        step = f"to-check {lane} -o checks.xlsx", "to_check()"
    else:
        step = f"add {lane} BATCH.csv", "add(batch)"
    return f"greenlane lane {step[0]}" if flags else f"lane.{step[1]}"


def receipt(done: ReceiptFindings) -> str:
    rows, files = count(done.rows, "row"), ", ".join(done.files)
    match done.step:
        case "add" if not done.rows:
            return f"Nothing was added: the lane already holds all {count(done.repeated, 'row')}."
        case "add":
            said = f"Added {rows} as {_batches(done.batches)}."
            said += f" {done.missing:,} of them stand for missing fields." * bool(done.missing)
            return said + f" It already held {done.repeated:,} others." * bool(done.repeated)
        case "to_check" if not done.rows:
            return "Nothing needs checking, so nothing was written."
        case "to_check":
            return f"Wrote {rows} to check into {files}."
        case "release" if not done.rows:
            return "No batch is waiting, so nothing was written."
        case "release":
            return f"Released {_batches(done.batches)}: {rows}, into {files}."
        case "warm":
            return f"The risk model learnt from {rows}. They are no part of the proof."
        case "verify" if done.faults:
            return f"The ledger does not bear out its promise: {count(len(done.faults), 'fault')}."
        case "verify":
            return (
                f"Verified: {count(done.rounds, 'draw')} and "
                f"{count(len(done.batches), 'release')}, "
                f"of {rows}, follow from the ledger's seed, rows and verdicts."
            )
    return _recorded(done)


def _recorded(done: ReceiptFindings) -> str:
    if not done.rows + done.changed:
        held = f"all {count(done.repeated, 'verdict')} were recorded before"
        return f"Nothing changed: {held if done.repeated else 'no verdict is filled in'}."
    said = [
        (done.rows, f"Recorded {count(done.rows, 'verdict')}."),
        (done.changed, f"Changed {count(done.changed, 'earlier verdict')}."),
        (done.repeated, f"Recorded before: {done.repeated:,}."),
        (done.blank, f"Left blank: {done.blank:,}."),
        (
            done.late,
            f"Already released on the old verdict, and so counted as let through: {done.late:,}. "
            "To get the corrected rows, release the batch again with `batch=NUMBER`.",
        ),
    ]
    return " ".join(text for number, text in said if number)
