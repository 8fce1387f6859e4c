"""A drawn round as a table, or as a file that keeps the score out of the checker's sight."""

import os
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from greenlane.checks.worksheets.ticket import Design
from greenlane.io.class_scores import class_columns
from greenlane.io.files import encode
from greenlane.io.files.write import write_atomic, write_table
from greenlane.io.memory import from_memory
from greenlane.io.roles import Columns
from greenlane.io.table import Table
from greenlane.io.wide_names import revealing_columns
from greenlane.stats.arrays import Ints
from greenlane.stats.directed.schedule import stands_alone

_LONGEST_LIST = 255  # Characters in a dropdown.


@dataclass(frozen=True, kw_only=True)
class Worksheet:
    """`rows` of `table`, in order. `first` is the pool, or its first batch if it was streamed."""

    table: Table
    rows: Ints
    first: Table
    columns: Columns
    bookkeeping: dict[str, pl.Series]
    design: Design
    drawn: int  # Rows or records, as is `checked`.
    checked: int
    max_error: float | None
    notes: tuple[str, ...]

    @property
    def to_fill(self) -> str:
        return self.columns.correct or self.columns.outcome or self.columns.label or ""

    @property
    def proves_alone(self) -> bool:
        """Whether the first round is large enough to prove a threshold by itself."""
        design = self.design
        budget = (1 - design.confidence_level) / design.segments
        return stands_alone(design.opening // design.segments, self.max_error or 0.5, budget)

    def _blank(self) -> pl.Series:
        """A verdict in the pool may be a default that nobody checked, so it is not carried over."""
        dtype = pl.String if self.columns.label else pl.Boolean
        return pl.Series(self.to_fill, [None] * len(self.rows), dtype=dtype)

    def to_table(self) -> Any:
        """Return the kind of table that the pool is, with the same types in every round."""
        whole, rows = self.table, self.rows
        if whole is not self.first and whole.dialect:  # Type them as the pool's first rows are.
            start = self.first.frame().head(10_000)
            whole, rows = Table.of(pl.concat([start, whole.frame()])), rows + start.height
            whole.dialect = self.table.dialect
        taken = from_memory(whole.with_columns({})).take(rows)
        return taken.with_columns({self.to_fill: self._blank(), **self.bookkeeping})

    def write(self, path: str | os.PathLike[str], inputs: Collection[Path] = ()) -> None:
        """Write the columns to look at, the one to fill in, then those that give the score away."""
        frame = self.table.take(self.rows).frame().drop(self.to_fill, strict=False)
        revealing = {self.columns.score, *revealing_columns(self.table), *self._classes()}
        revealing -= {self.columns.predicted}
        hidden = [name for name in frame.columns if name in revealing]
        shown = frame.drop(hidden).get_columns()
        table = Table.of(pl.DataFrame([*shown, self._blank(), *frame.select(hidden)]))
        table.dialect, table.paths = self.table.dialect, self.table.paths
        if Path(path).suffix.lower() != ".xlsx":
            write_table(table, self.bookkeeping, path, inputs=inputs)
            return
        entry = encode.EntryColumn(
            place=len(shown), choices=self._choices(), is_free_text=bool(self.columns.label)
        )
        book = b"".join(encode.to_xlsx(table, pl.DataFrame(self.bookkeeping), [entry]))
        write_atomic(path, book, inputs=[*inputs, *table.paths], is_table=True)

    def _classes(self) -> dict[str, str]:
        pattern = self.columns.probs or self.columns.logits
        found = class_columns(self.table, pattern) if pattern else {}
        return {column: name for column, name in found.items() if column != self.to_fill}

    def _choices(self) -> Sequence[str]:
        if not self.columns.label:
            return ("yes", "no")
        names = list(self._classes().values())
        listable = len(",".join(names)) <= _LONGEST_LIST and not re.search('[,"]', "".join(names))
        return names if listable and len(names) > 1 else ()
