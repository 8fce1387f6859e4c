"""One step of a lane as text: what it did, what is waiting, and what to do next."""

import shlex

from greenlane.report.text.page import Page, printable
from greenlane.report.wording import lane
from greenlane.results.lane import ReceiptFindings

_SHOWN_FAULTS = 10


def write(done: ReceiptFindings, page: Page) -> None:
    page.say(lane.receipt(done), style="bad" if done.faults else "strong")
    for fault in done.faults if page.detail else done.faults[:_SHOWN_FAULTS]:
        page.say(fault, indent=2, hang=2)
    page.notes(done.notes)
    if done.step == "verify":
        return
    sheets = shlex.join(done.files) if done.step == "to_check" else ""
    if sheets:
        page.say(
            "In column 'correct', put yes, no or cannot tell. Where a sheet has 'true_value', type "
            "the right value for each no, or (absent) if there is none."
        )
    else:
        page.say(lane.what_is_missing(done.waiting))
    command = lane.next_step(done.waiting, done.path, flags=page.flags, sheet=sheets)
    page.lines.append(printable(f"Next: {command}"))  # On one line, so that it can be copied.
