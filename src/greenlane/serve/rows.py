"""A batch's rows as a checker sees them, and what a checker's entry means for one."""

import re
from collections.abc import Sequence

import numpy as np
import polars as pl

from greenlane.errors import InputError
from greenlane.io.roles import plain_name
from greenlane.io.table import Table
from greenlane.lane import intake
from greenlane.lane.journal import Journal
from greenlane.lane.terms import TICKET
from greenlane.lane.units import GIVEN_UP
from greenlane.lane.verdicts import CANNOT_TELL, CORRECT, TRUE_VALUE, UNDO, judge, read_entries
from greenlane.serve.events import Opinion
from greenlane.serve.messages import RowToCheck, Ruling
from greenlane.serve.scans import Scans
from greenlane.stats.tally import RIGHT, UNCHECKED, WRONG
from greenlane.tasks.lane import tables

VERDICT_CODES = {"yes": RIGHT, "no": WRONG, CANNOT_TELL: GIVEN_UP, UNDO: UNCHECKED}


class BlindRows:
    """Some rows of one batch, with no column that shows a score or the reason for a draw."""

    def __init__(self, journal: Journal, batch: int, rows: Sequence[int], scans: Scans | None):
        piece = tables.to_check(journal, batch, np.array(rows, int), ticketed=True)
        self.layout, self.scans = journal.stored(batch).details.layout, scans
        self.cells = pl.DataFrame([_as_text(column) for column in piece.table.frame()])
        self.tickets, self.place = piece.added[TICKET], {row: at for at, row in enumerate(rows)}
        self.documents = self.layout.cluster or [
            piece.table.find(name) or name for name in journal.terms.id[:1]
        ]

    def shown(self, row: int) -> RowToCheck:
        at, layout = self.place[row], self.layout
        cells = self.cells.row(at, named=True) if self.cells.width else {}
        scan = self.scans.place(cells, self.documents) if self.scans else None
        said = (layout.predicted, layout.field)
        drawn_on_scan = ("box", "page") if scan and scan.box else ()
        return RowToCheck(
            ticket=self.tickets[at],
            field=cells.get(layout.field or ""),
            answer=cells.get(layout.predicted or ""),
            context=[
                (column, cell)
                for column, cell in cells.items()
                if cell and column not in said and plain_name(column) not in drawn_on_scan
            ],
            scan=scan,
        )


def _as_text(column: pl.Series) -> pl.Series:
    if column.dtype.is_nested() or column.dtype in (pl.Binary, pl.Duration, pl.Object):
        cells = ["" if cell is None else str(cell) for cell in column.to_list()]
        return pl.Series(column.name, cells, pl.String)
    return column.cast(pl.String).fill_null("")


def locate(journal: Journal, ticket: str) -> tuple[int, int]:
    """Return the batch and the row that a ticket names."""
    if found := re.fullmatch(rf"{journal.terms.tag}-([0-9]{{1,9}})-([0-9]{{1,12}})", ticket):
        batch, row = int(found[1]), int(found[2]) - 1
        if 1 <= batch <= journal.batches:
            own = journal.book.open.get(batch)
            if 0 <= row < (len(own.verdicts) if own else journal.stored(batch).details.rows):
                return batch, row
    raise InputError(f"{ticket!r} is not a row of this lane.")


def opinion_of(journal: Journal, batch: int, row: int, checker: str, said: Ruling) -> Opinion:
    """Read an entry by the same rules as a line of a sheet."""
    if not (said.true_value or "").strip():
        if said.correct is None:
            raise InputError("Give a verdict or the true value.")
        return Opinion(checker, VERDICT_CODES[said.correct])
    stored = journal.stored(batch)
    rows = stored.rows.take(np.array([row]))
    answers = intake.answers_of(rows, stored.details.layout, journal.terms)
    correct = said.correct or ("no" if answers is None else "")
    table = Table.of(pl.DataFrame({CORRECT: [correct], TRUE_VALUE: [said.true_value]}))
    table.where = lambda _: f"Row {row + 1} of batch {batch}"
    entries = read_entries(table, CORRECT, TRUE_VALUE, set())
    if not entries.table.height:
        raise InputError("Give a verdict or the true value.")
    verdict = int(judge(entries, answers, journal.terms)[0])
    return Opinion(checker, verdict, entries.values[0] if verdict == WRONG else None)
