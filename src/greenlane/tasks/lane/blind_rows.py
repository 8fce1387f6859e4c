"""A batch's rows one by one, as text, with nothing that shows a score or the reason for a draw."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from greenlane.lane.journal import Journal
from greenlane.lane.terms import TICKET
from greenlane.tasks.lane import tables


class BlindRow(NamedTuple):
    ticket: str
    field: str | None
    answer: str | None  # None if the batch has no column for it.
    context: dict[str, str]  # The other cells that are not blank.
    document: str | None  # Its name, which may be that of a file.


class BlindRows:
    def __init__(self, journal: Journal, batch: int, rows: Sequence[int]) -> None:
        piece = tables.to_check(journal, batch, np.array(rows, int), ticketed=True)
        self._layout = journal.stored(batch).details.layout
        self._cells = pl.DataFrame([*map(_as_text, piece.table.frame()), piece.added[TICKET]])
        self._place = {row: at for at, row in enumerate(rows)}
        names = [*self._layout.cluster, *map(piece.table.find, journal.terms.id), ""]
        self._document = names[0] or ""

    def __getitem__(self, row: int) -> BlindRow:
        cells = self._cells.row(self._place[row], named=True)
        return BlindRow(
            document=cells.get(self._document),
            ticket=cells.pop(TICKET),
            field=cells.pop(self._layout.field or "", None),
            answer=cells.pop(self._layout.predicted or "", None),
            context={column: cell for column, cell in cells.items() if cell},
        )


def _as_text(column: pl.Series) -> pl.Series:
    if column.dtype.is_nested() or column.dtype in (pl.Binary, pl.Duration, pl.Object):
        cells = ["" if cell is None else str(cell) for cell in column.to_list()]
        return pl.Series(column.name, cells, pl.String)
    return column.cast(pl.String).fill_null("")
