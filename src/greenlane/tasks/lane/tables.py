"""The tables that a lane gives out: rows to check, finished rows, and checks with their weights."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from greenlane.io.dtypes import typed
from greenlane.io.files import encode
from greenlane.io.files.layout import Wanted
from greenlane.io.files.read import stacked_tables
from greenlane.io.files.write import suffix_of, write_atomic, write_table
from greenlane.io.keys import read_clusters
from greenlane.io.memory import ArrowTable, PandasTable, as_pandas
from greenlane.io.nested import splits
from greenlane.io.table import Table
from greenlane.io.wide import FieldTable
from greenlane.io.wide_names import revealing_columns
from greenlane.lane.adding import as_stored
from greenlane.lane.events import Kind
from greenlane.lane.journal import Journal, latest_verdicts
from greenlane.lane.recording import tickets
from greenlane.lane.releasing import weights
from greenlane.lane.terms import TICKET
from greenlane.lane.verdicts import CANNOT_TELL, CORRECT, TRUE_VALUE, corrected, verdict_columns
from greenlane.stats.arrays import Ints
from greenlane.stats.records import Records
from greenlane.stats.tally import RIGHT, UNCHECKED, WRONG

_TEXT = ("", ".csv", ".tsv", ".txt")


@dataclass(frozen=True)
class Piece:
    """Rows of one batch, and the columns that the lane adds to them."""

    table: Table
    added: dict[str, pl.Series]
    kind: Kind


def in_kind(pieces: Sequence[Piece]) -> Any:
    """Return the pieces as one table, of the kind in which they were given."""
    kind = pieces[0].kind if len({piece.kind for piece in pieces}) == 1 else "polars"
    if kind != "polars" and all(isinstance(x.table, PandasTable | ArrowTable) for x in pieces):
        first, *others = (piece.table.with_columns(piece.added) for piece in pieces)
        if not others:
            return first
        if kind == "pandas":
            import pandas as pd

            return pd.concat([first, *others], ignore_index=True)
    frames = [Table.with_columns(piece.table, _typed(piece)) for piece in pieces]
    frame = _concatenated(frames) if frames else pl.DataFrame()
    if kind == "arrow":
        return frame.to_arrow(compat_level=pl.CompatLevel.oldest())
    return as_pandas(frame) if kind == "pandas" else frame


def _concatenated(frames: Sequence[pl.DataFrame]) -> pl.DataFrame:
    """A column whose type differs between batches becomes text, unless all hold numbers."""
    types = defaultdict(set)
    for column in (column for frame in frames for column in frame if column.dtype != pl.Null):
        types[column.name].add("number" if column.dtype.is_numeric() else column.dtype)
    alike = (
        pl.DataFrame(
            [encode.flat(x).cast(pl.String) if len(types[x.name]) > 1 else x for x in frame]
        )
        for frame in frames
    )
    return pl.concat(alike, how="diagonal_relaxed")


def _typed(piece: Piece) -> dict[str, pl.Series]:
    dialect = piece.table.dialect
    return {k: typed(x, dialect.decimal_comma) if dialect else x for k, x in piece.added.items()}


def _stacked(pieces: Sequence[Piece]) -> Table:
    tables = [piece.table for piece in pieces]
    return tables[0] if len(tables) == 1 else stacked_tables(tables, Wanted((), ()))


def write(pieces: Sequence[Piece], path: str | Path, inputs: Sequence[Path] = ()) -> None:
    added = [pl.DataFrame(x.added if suffix_of(path) in _TEXT else _typed(x)) for x in pieces]
    columns = _concatenated(added).to_dict()
    write_table(_stacked(pieces), columns, path, inputs=inputs)


def finished(
    journal: Journal, table: Table, rows: Table, places: pl.DataFrame, kind: Kind
) -> Piece:
    """Return `table` with `checked`, `correct` and `final`. `rows` are its fields, or itself."""
    verdicts = np.full(places.height, UNCHECKED, np.int8)
    values = pl.repeat(None, places.height, dtype=pl.String, eager=True)
    for (batch,), part in places.with_row_index("at").partition_by("batch", as_dict=True).items():
        details, history = journal.stored(batch).details, journal.ledger.verdicts(batch)
        verdicts[part["at"].to_numpy()] = latest_verdicts(history, details.rows)[
            part["row"].to_numpy()
        ]
        if history["value"].count():
            given = part.join(history.unique("row", keep="last"), on="row")
            values = values.scatter(given["at"], given["value"])
    answers = {"": details.layout.predicted}
    if isinstance(rows, FieldTable):
        answers = {f"{field}_": own.get("predicted") for field, own in rows.sources.items()}
    added = {}
    for place, (prefix, column) in enumerate(answers.items()):
        own, typed_in = verdicts[place :: len(answers)], values.gather_every(len(answers), place)
        judged = pl.Series((own == RIGHT) | (own == WRONG))
        added[f"{prefix}checked"] = pl.Series(own != UNCHECKED)
        added[prefix + CORRECT] = pl.select(
            pl.when(judged).then(pl.Series(own == RIGHT))
        ).to_series()
        if column and table.find(column):
            added[f"{prefix}final"] = corrected(table.column(column), own, typed_in)
        elif typed_in.count():
            added[prefix + TRUE_VALUE] = typed_in
    return Piece(table, _beside(table, added), kind)


def _beside(table: Table, added: dict[str, pl.Series]) -> dict[str, pl.Series]:
    """Rename any added column that would replace one of the user's."""

    def free(name: str) -> str:
        return free(f"lane_{name}") if table.find(name) else name

    return {free(name): column for name, column in added.items()}


def released(journal: Journal, batch: int) -> Piece:
    stored = journal.stored(batch)
    places = pl.DataFrame({"row": np.arange(stored.details.rows)}).with_columns(batch=batch)
    return finished(journal, stored.table, stored.rows, places, stored.details.kind)


def weighted(journal: Journal, number: int) -> Piece:
    """Return a batch's checks. Those that were drawn for being risky after a bet are left out."""
    stored, batch = journal.stored(number), journal.batch(number)
    weight = weights(batch)[batch.units.of_row]
    rows = np.flatnonzero((weight > 0) & (batch.verdicts != UNCHECKED))
    table = _without(stored.rows.take(rows), {*verdict_columns(stored.rows)})
    added = {CORRECT: pl.Series(batch.verdicts[rows] == RIGHT), "weight": pl.Series(weight[rows])}
    return Piece(table, _beside(table, added), stored.details.kind)


def _without(table: Table, columns: set[str | None]) -> Table:
    kept = Table.of(as_stored(table).drop([name for name in table.columns if name in columns]))
    kept.dialect = table.dialect
    return kept


def to_check(journal: Journal, batch: int, rows: Ints, *, ticketed: bool) -> Piece:
    """Return rows without any column that shows their score, or why they were drawn."""
    stored, terms = journal.stored(batch), journal.terms
    table, layout = stored.rows, stored.details.layout
    hidden = {layout.score, terms.must_check and table.find(terms.must_check)}
    hidden |= {*revealing_columns(table), *verdict_columns(table), table.find(TRUE_VALUE)}
    if layout.score and layout.score not in table.columns:  # It is inside a column of objects.
        hidden |= {table.find(root) for root, _ in splits(layout.score)}
    hidden -= {layout.predicted, *map(table.find, terms.id)}
    inner = (
        name
        for name in (*terms.id, layout.predicted)
        if name and table.find(name) not in table.columns
    )
    added = {name: table.column(name).gather(rows) for name in inner}
    if ticketed or not terms.id or terms.required:
        places = pl.DataFrame({"row": rows}).with_columns(batch=batch)
        added[TICKET] = tickets(terms.tag, places)
    return Piece(_without(table.take(rows), hidden), added, stored.details.kind)


def shared_out(journal: Journal, checkers: int) -> list[list[Piece]]:
    """Split the rows to check into even lots, with each document in one."""
    batches = [batch for batch in journal.book.open.values() if batch.pending.any()]
    total, start = sum(len(batch.pending_rows) for batch in batches), 0
    lots: dict[int, list[Piece]] = {}
    for batch in batches:
        stored, rows = journal.stored(batch.number), batch.pending_rows
        cluster, document = stored.details.layout.cluster, np.arange(len(rows))
        if cluster:
            record = Records.of(read_clusters(stored.rows.take(rows), cluster)).record
            first = np.unique(record, return_index=True)[1][record]
            document = np.unique(first, return_inverse=True)[1]  # In the order of the batch.
        sizes, order = np.bincount(document), np.argsort(document, kind="stable")
        lot = ((start + sizes.cumsum() - sizes / 2) * checkers // total).astype(int)[
            document[order]
        ]
        for number in np.unique(lot).tolist():
            piece = to_check(journal, batch.number, rows[order[lot == number]], ticketed=True)
            lots.setdefault(number, []).append(piece)
        start += len(rows)
    return list(lots.values())


def write_sheet(pieces: Sequence[Piece], path: str | Path, *, correctable: bool) -> None:
    """Write the rows to check, with their tickets first and the columns to fill in last."""
    own = _stacked(pieces)
    added = _concatenated([pl.DataFrame(piece.added) for piece in pieces])
    ticket = added[TICKET]
    sheet = Table.of(pl.DataFrame([ticket, *own.frame(), *added.drop(TICKET)]))
    sheet.dialect, width = own.dialect, len(sheet.columns)
    blank = {name: ticket.clear(len(ticket)) for name in (CORRECT, TRUE_VALUE)[: 1 + correctable]}
    if suffix_of(path) != ".xlsx":
        write_table(sheet, blank, path)
        return
    entries = [
        encode.EntryColumn(place=width, choices=("yes", "no", CANNOT_TELL), is_free_text=False),
        encode.EntryColumn(place=width + 1, choices=(), is_free_text=True),
    ]
    write_atomic(path, b"".join(encode.to_xlsx(sheet, pl.DataFrame(blank), entries)), is_table=True)
