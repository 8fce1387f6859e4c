"""Add a batch to a lane. Rows that it already holds are recognised, and never drawn anew."""

import hashlib
from dataclasses import dataclass

import msgspec
import numpy as np
import polars as pl

from greenlane.errors import InputError
from greenlane.io.files.encode import flat
from greenlane.io.files.records import JsonTable
from greenlane.io.files.workbook import SheetTable
from greenlane.io.memory import ArrowTable, PandasTable
from greenlane.io.table import Table
from greenlane.lane import events, intake
from greenlane.lane.events import Added, Kind, Place
from greenlane.lane.intake import Layout, lane_rows, texts
from greenlane.lane.journal import Journal, Stored
from greenlane.lane.terms import TICKET
from greenlane.lane.units import Batch
from greenlane.stats.tally import UNCHECKED
from greenlane.words import listed

_KINDS: dict[type, Kind] = {PandasTable: "pandas", ArrowTable: "arrow"}


@dataclass(frozen=True, kw_only=True)
class Placed:
    """Where the rows of a table are in the lane."""

    table: Table  # With a row for each required field that was missing.
    kind: Kind
    places: pl.DataFrame  # The `batch` and `row` of each of its lane rows.
    batch: int | None  # The new one, if any row was new.
    repeated: int
    missing: int


def as_stored(table: Table) -> pl.DataFrame:
    frame = table.frame() if table.dialect else table.to_polars()
    return pl.DataFrame([flat(x) if x.dtype == pl.Object else x for x in frame])


def add(journal: Journal, table: Table, model_id: str | None) -> Placed:
    terms, kind = journal.terms, _KINDS.get(type(table), "polars")
    rows = lane_rows(table, terms)
    if rows.find(TICKET):
        raise InputError(f"{table.name} holds rows to check. Use `greenlane lane record` for it.")
    layout, given = intake.layout_of(rows, terms), rows.height
    named = list(dict.fromkeys([*terms.id, *["field"] * bool(rows.fields)]))
    ids = intake.own_ids(rows, named) if terms.id else None
    if (missing := intake.missing_fields(rows, layout, terms)).height:
        rows = table = _with_rows(table, missing)
        if ids is not None:
            own = Table.of(missing)
            key = named if all(map(own.find, named)) else [*layout.cluster, layout.field or ""]
            ids = pl.concat([ids, ("" if key is named else "\x1e") + intake.ids_of(own, key)])
    digest = "" if terms.id else _digest(rows)
    if ids is not None:
        known = journal.ledger.find_ids(ids)
        _refuse_altered(journal, rows, known, ids)
    else:
        earlier = [each.batch for each in journal.ledger.events(Added, digest=digest)]
        every = np.arange(rows.height * len(earlier))
        known = pl.DataFrame({"at": every, "batch": every * 0 + sum(earlier), "row": every})
    is_new, width = np.ones(rows.height, bool), rows.height // table.height
    is_new[known["at"].to_numpy()] = False
    number, new = journal.batches + 1, np.flatnonzero(is_new)
    if len(new) % width or np.any(np.diff(is_new.reshape(-1, width))):
        raise InputError(f"{table.name} has new fields for documents that the lane already holds.")
    if len(new):
        fresh = table.take(new[::width] // width) if known.height else table
        if terms.unit == "cluster" and not rows.fields:
            _claim_documents(journal, fresh, layout, number)
        _admit(journal, fresh, layout, kind, int(is_new[:given].sum()), digest, model_id)
        if ids is not None:
            journal.ledger.add_ids(number, ids.gather(new))
        journal.draw()
    own_places = pl.DataFrame({"at": new, "batch": new * 0 + number, "row": np.arange(len(new))})
    return Placed(
        table=table,
        kind=kind,
        places=pl.concat([known, own_places], how="vertical_relaxed").sort("at").drop("at"),
        batch=number if len(new) else None,
        repeated=known.height,
        missing=int(is_new[given:].sum()),
    )


def _admit(
    journal: Journal,
    table: Table,
    layout: Layout,
    kind: Kind,
    given: int,
    digest: str,
    model_id: str | None,
) -> None:
    terms, book, rows = journal.terms, journal.book, lane_rows(table, journal.terms)
    read = intake.read_units(
        rows, layout, terms, journal.references, model_id=model_id, given=given
    )
    origin = table.origin if isinstance(table, SheetTable) else None
    is_json = isinstance(table, JsonTable)
    frame = pl.DataFrame({"json": [x.text for x in table.data]}) if is_json else as_stored(table)
    details = Added(
        source=", ".join(path.name for path in table.paths[:3]) or table.name,
        digest=digest,
        rows=rows.height,
        given=given,
        rows_so_far=book.rows + rows.height,
        columns=tuple(rows.columns),
        layout=layout,
        keys=tuple(read.units.keys),
        kind=kind,
        dialect=table.dialect,
        is_json=is_json,
        place=Place(origin.sheet, origin.header, origin.rows) if origin else None,
        model_id=model_id,
    )
    journal.batches, journal.references = journal.batches + 1, read.references
    accounts, verdicts = book.new_accounts(read.units), np.full(rows.height, UNCHECKED, np.int8)
    book.admit(Batch(number=journal.batches, units=read.units, verdicts=verdicts), accounts)
    journal.ledger.append(
        details,
        journal.batches,
        accounts,
        rows=events.packed(frame),
        workbook=origin.content if origin else None,
        references=msgspec.json.encode(read.references),
        **events.pack_units(read.units),
    )
    if kind != "polars":  # A copy, with its index and types, that the user cannot alter.
        table = table.take(np.arange(table.height))
    elif not table.paths:
        table = Table.of(pl.DataFrame([x.gather(np.arange(len(x))) for x in frame])).described_as(
            table
        )
    journal.keep(journal.batches, Stored(details, table, terms))


def _claim_documents(journal: Journal, table: Table, layout: Layout, batch: int) -> None:
    """A document that came in pieces would count as several, each with a small share of errors."""
    names = intake.ids_of(table, layout.cluster)
    first = ("\x1d" + names).zip_with(names.is_first_distinct(), pl.Series([None], dtype=pl.String))
    for row, earlier, _ in journal.ledger.find_ids(first).head(1).iter_rows():
        raise InputError(
            f"{table.where(row)} is a new row of the document {intake.shown_id(names[row])}, which "
            f"came in batch {earlier}. Nothing was added. With `unit=cluster`, give each document "
            "whole, under a name of its own."
        )
    journal.ledger.add_ids(batch, first)


def _with_rows(table: Table, more: pl.DataFrame) -> Table:
    longer = Table.of(pl.concat([as_stored(table), more], how="diagonal_relaxed")).described_as(
        table
    )
    longer.where = lambda row: table.where(row) if row < table.height else "a missing field"
    return longer


def _comparable(rows: Table, column: str) -> pl.Series:
    """Return a column as texts that are the same whatever kind of file or frame held it."""
    stored = rows.column(column)
    if stored.dtype.is_float():
        return (
            stored.cast(pl.String)
            .cast(pl.Float64)
            .cast(pl.String)
            .str.strip_suffix(".0")
            .replace("NaN", "")
            .fill_null("")
        )
    numbers = (
        stored.cast(pl.Float64, strict=False) if stored.dtype in (pl.String, pl.Decimal) else None
    )
    fractions = (
        numbers is not None and numbers.count() == stored.count() and (numbers % 1 != 0).any()
    )
    if numbers is not None and fractions:
        return _comparable(Table.of(numbers.to_frame()), numbers.name)
    return texts(Table.of(flat(stored).to_frame()), stored.name)


def _digest(rows: Table) -> str:
    digest = hashlib.sha256()
    for column in as_stored(rows):
        own = _comparable(Table.of(column.to_frame()), column.name)
        digest.update(f"{column.name}\x1e{own.str.join(chr(31)).item()}\x1e".encode())
    return digest.hexdigest()


def _refuse_altered(journal: Journal, rows: Table, known: pl.DataFrame, ids: pl.Series) -> None:
    """A known id with other values is another row, which must not pass for the earlier one."""
    for (batch,), part in known.group_by("batch", maintain_order=True):
        stored, at = journal.stored(batch), part["at"].to_numpy()
        new, old = rows.take(at), stored.rows.take(part["row"].to_numpy())
        for column in (name for name in new.columns if name in old.columns):
            now, before = (_comparable(x, column) for x in (new, old))
            for row in (now != before).arg_true().head(1).to_list():
                raise InputError(
                    f"{new.where(row)}: the id {intake.shown_id(ids[int(at[row])])} is already in "
                    f"batch {batch}, where {column!r} is {listed([before[row]])} and not "
                    f"{listed([now[row]])}. Nothing was added. Drop the row, or give it a new id."
                )
