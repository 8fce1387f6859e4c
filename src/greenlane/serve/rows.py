"""A batch's rows as a checker sees them, and what a checker's entry means for one."""

import re

import numpy as np
import polars as pl

from greenlane.errors import InputError
from greenlane.io.roles import plain_name
from greenlane.io.table import Table
from greenlane.io.values import trim
from greenlane.lane import intake
from greenlane.lane.journal import Journal
from greenlane.lane.units import GIVEN_UP
from greenlane.lane.verdicts import CANNOT_TELL, CORRECT, TRUE_VALUE, UNDO, judge, read_entries
from greenlane.serve.events import Opinion
from greenlane.serve.messages import RowToCheck, Ruling
from greenlane.serve.scans import Scans
from greenlane.stats.tally import RIGHT, UNCHECKED, WRONG
from greenlane.tasks.lane.blind_rows import BlindRow

VERDICT_CODES = {"yes": RIGHT, "no": WRONG, CANNOT_TELL: GIVEN_UP, UNDO: UNCHECKED}


def shown(row: BlindRow, scans: Scans | None) -> RowToCheck:
    scan = scans.place(row.context, row.document) if scans else None
    drawn_on_scan = ("box", "page") if scan and scan.box else ()
    context = [pair for pair in row.context.items() if plain_name(pair[0]) not in drawn_on_scan]
    return RowToCheck(
        ticket=row.ticket, field=row.field, answer=row.answer, context=context, scan=scan
    )


def locate(journal: Journal, ticket: str) -> tuple[int, int]:
    """Return the batch and the row that a ticket names."""
    if found := re.fullmatch(rf"{journal.terms.tag}-([0-9]{{1,9}})-([0-9]{{1,12}})", ticket):
        batch, row = int(found[1]), int(found[2]) - 1
        if 1 <= batch <= journal.batches:
            own = journal.book.open.get(batch)
            if 0 <= row < (len(own.verdicts) if own else journal.stored(batch).details.rows):
                return batch, row
    raise InputError(f"{ticket!r} is not a row of this lane.")


def opinion_of(
    journal: Journal, place: tuple[int, int], answer: str | None, checker: str, said: Ruling
) -> Opinion:
    """Read an entry on the row at `place` as a line of a sheet would be read."""
    (batch, row), value = place, trim(said.true_value or "") or None
    if said.correct is None and value is None:
        raise InputError("Give a verdict or the true value.")
    # What the page sends most needs no comparison, which would take several milliseconds.
    if said.correct and (value is None or (said.correct == "no" and value != trim(answer or ""))):
        return Opinion(checker, VERDICT_CODES[said.correct], value)
    stored = journal.stored(batch)
    rows = stored.rows.take(np.array([row]))
    answers = intake.answers_of(rows, stored.details.layout, journal.terms)
    correct = said.correct or ("no" if answers is None else "")
    table = Table.of(pl.DataFrame({CORRECT: [correct], TRUE_VALUE: [value]}))
    table.where = lambda _: f"Row {row + 1} of batch {batch}"
    entries = read_entries(table, CORRECT, TRUE_VALUE, set())
    verdict = int(judge(entries, answers, journal.terms)[0])
    return Opinion(checker, verdict, value if verdict == WRONG else None)
