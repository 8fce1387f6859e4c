"""Read an outcome column that holds names of classes, some of which are the event."""

from difflib import get_close_matches

import msgspec
import numpy as np

from greenlane.errors import InputError
from greenlane.io import cells
from greenlane.io.roles import Columns, Roles, event_names
from greenlane.io.scores import Fault
from greenlane.io.table import Table
from greenlane.io.values import BLANK, fold
from greenlane.stats.arrays import Floats, Ints
from greenlane.stats.tally import RIGHT, UNCHECKED, WRONG
from greenlane.words import listed

_ANSWERS = {"yes": WRONG, "y": WRONG, "true": WRONG, "no": RIGHT, "n": RIGHT, "false": RIGHT}
_UNDECIDED = {"", "unknown", "unsure", "not sure", "unclear", "pending", "tbd", "todo", "skip"}
_INVALID, _MOST_CLASSES = -2, 1000


class Recalled(tuple[str, ...]):
    """A policy's event, which new checks may well lack, and the other classes that it knows."""

    others: tuple[str, ...]


def recalled(columns: Columns, roles: Roles) -> object:
    """Return the `event` with which to read checks of a policy that has these `columns`."""
    if not columns.event or {*map(fold, event_names(roles))} - {*map(fold, columns.event)}:
        return roles.get("event")
    event = Recalled(columns.event)
    event.others = columns.non_events or ()
    return event


def ask_for_event(table: Table, column: str) -> None:
    """Refuse a column of classes. A stray word among yes and no is only a faulty cell."""
    flags = cells.flags(table, column, signs=True)
    if len(flags.invalid) > np.count_nonzero(flags.values == 1) / 4 and np.ptp(flags.values) < 2:
        names = [name for name in cells.names(table, column)[1] if name]
        if len(names) > 1:
            raise InputError(
                f"Column {column!r} of {table.name} holds {listed(names, 6)}, not yes or no. Name "
                "the one whose chance the score is, as in `event=NAME`."
            )


def read_events(
    table: Table, columns: Columns, given: object, count: Floats | None
) -> tuple[Ints, Fault, Columns]:
    """Return the verdicts, the cells that may be the event, and the columns with the classes."""
    column, event = columns.outcome or "", columns.event or ()
    codes, names = cells.names(table, column)
    texts, events = [*map(fold, names)], [*map(fold, event)]
    verdicts = {text: UNCHECKED if text in BLANK else RIGHT for text in texts}
    classes = [name for name in names if fold(name) not in BLANK]
    if len(classes) > _MOST_CLASSES:
        raise InputError(f"Column {column!r} holds free text. Give `outcome` a column of classes.")
    # Checkers of a policy or of a worksheet may answer yes or no in place of a class.
    answers = _ANSWERS | ({} if any(map(str.isdigit, events)) else {"1": WRONG, "0": RIGHT})
    others, known = [], dict.fromkeys(events, WRONG)
    if isinstance(given, Recalled):
        others = list(given.others)
        known = answers | dict.fromkeys(map(fold, others), RIGHT) | known
        verdicts = {x: known.get(x, UNCHECKED if x in BLANK else _INVALID) for x in texts}
    else:
        answered = [x for x in texts if x in answers and table.find("greenlane_ticket")]
        known = {text: answers[text] for text in answered} | known
        if classes and not answered and (lost := [x for x in event if fold(x) not in texts]):
            raise InputError(
                f"`event={lost[0]}` never occurs in column {column!r} of {table.name}, which holds "
                f"{listed(classes, 6)}. Name one of those. If there was no event at all, write no "
                "in each checked row and leave out `event`."
            )
        rows = np.bincount(codes, count, len(names))
        rare = rows < rows[np.isin(texts, events)].sum() / 5
        for text, is_rare in zip(texts, rare, strict=True):
            if text not in BLANK and _in_doubt(text, events, is_rare=bool(is_rare)):
                verdicts[text] = _INVALID
        verdicts |= known
        others = [name for name in classes if verdicts[fold(name)] == RIGHT]
        if "none" in texts and "none" not in events and not others:
            raise InputError(
                f"In column {column!r} of {table.name}, 'none' could mean no event or not checked. "
                "Write no for the first, and leave a blank for the second."
            )
    verdict = np.array([verdicts[text] for text in texts], np.int8)[codes]
    expected = (
        f"clearly the event, {listed(event)}, or another class ({listed(others or ['no'], 6)})"
    )
    fault = Fault(column, np.flatnonzero(verdict == _INVALID), expected)
    verdict[fault.rows] = WRONG
    return verdict, fault, msgspec.structs.replace(columns, non_events=tuple(others))


def _in_doubt(text: str, events: list[str], *, is_rare: bool) -> bool:
    """Return whether a name is no verdict, or is rare and may be a slip for the event."""
    alike = any(x in text.split() for x in events) or get_close_matches(text, events, 1, 0.75)
    slip = text in ("yes", "y", "true") or (alike and not text[-1].isdigit())
    return text.strip("?") in _UNDECIDED or (is_rare and bool(slip))
