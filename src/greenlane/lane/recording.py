"""Match verdicts to the lane's rows and record them, all or none."""

import hashlib
from dataclasses import dataclass

import numpy as np
import polars as pl

from greenlane.errors import InputError
from greenlane.io.table import Table
from greenlane.lane import intake
from greenlane.lane.amending import amend
from greenlane.lane.events import Added, Recorded
from greenlane.lane.journal import Journal
from greenlane.lane.terms import TICKET
from greenlane.lane.verdicts import Entries, judge, read_entries
from greenlane.stats.tally import UNCHECKED, WRONG
from greenlane.words import count, listed

_SAID = ["batch", "row", "verdict", "value"]


@dataclass(kw_only=True)
class Counts:
    new: int = 0
    changed: int = 0
    repeated: int = 0
    late: int = 0  # Of the changed ones, in batches that were released.
    blank: int = 0


def tickets(tag: str, places: pl.DataFrame) -> pl.Series:
    return places.select(pl.format(f"{tag}-{{}}-{{}}", "batch", pl.col("row") + 1).alias(TICKET))[
        TICKET
    ]


def record(
    journal: Journal,
    table: Table,
    *,
    places: pl.DataFrame | None = None,
    correct: str | None = None,
    label: str | None = None,
    checker: str | None = None,
) -> Counts:
    """Record the verdicts in `table`. Without `places`, its tickets or ids name the rows."""
    own = {name for each in journal.ledger.events(Added, last=20) for name in each.details.columns}
    entries = read_entries(table, correct, label, own)
    counts = Counts(blank=entries.blank)
    if not entries.table.height:
        return counts
    places = _locate(journal, entries.table) if places is None else places[entries.rows]
    verdicts = judge(entries, _answers(journal, entries, places), journal.terms)
    names = pl.repeat(checker, places.height, dtype=pl.String, eager=True)
    if checker is None and table.find("checker") and table.find("checker") not in own:
        names = intake.texts(entries.table, "checker").replace("", None)
    files = [path.name for path in table.paths][: len(table.starts)]
    sources = files + [None] * (len(table.starts) - len(files))
    said = places.with_columns(
        verdict=verdicts,
        value=pl.when(pl.Series(verdicts == WRONG)).then(entries.values),
        checker=names,
        file=np.searchsorted(table.starts, entries.rows, "right") - 1,
    ).with_row_index("at")
    _refuse_conflicts(said, entries.table)
    for (file,), part in said.partition_by("file", as_dict=True).items():
        append_verdicts(
            journal, part.unique(_SAID, keep="first", maintain_order=True), sources[file], counts
        )
    journal.draw()
    return counts


def append_verdicts(
    journal: Journal, said: pl.DataFrame, source: str | None, counts: Counts
) -> None:
    """Add what is new. What a file said before is not, even if it was overruled since."""
    ledger, digest, fresh = journal.ledger, None, []
    if source is not None:
        digest = hashlib.sha256(said.select(_SAID).sort(_SAID).write_csv().encode()).hexdigest()
        copies = [each.details.source for each in ledger.events(Recorded, digest=digest)]
        source = source if source in copies or not copies else copies[0]
    for (batch,), part in said.partition_by("batch", as_dict=True).items():
        history, given = ledger.verdicts(batch), part.height
        if history.height:
            events = history["event"].unique().to_list() if source else []
            own = [each for each in events if ledger.details(each, Recorded).source == source]
            before = history.filter(pl.col("event").is_in(own)) if source else history
            part = _unlike(part, before)
        standing = history.unique("row", keep="last").filter(pl.col("verdict") != UNCHECKED)
        news = _unlike(part, standing) if standing.height else part
        changed = int(news["row"].is_in(standing["row"].implode()).sum())
        counts.new += news.height - changed
        counts.changed += changed
        counts.repeated += given - news.height
        fresh += [part] * bool(part.height)
    if not fresh:
        return
    event = write_verdicts(journal, fresh, source, digest)
    for number in (part["batch"][0] for part in fresh):
        if amendment := amend(journal, journal.book, number, event):
            ledger.append(amendment[0], number, amendment[1])
            counts.late += 0 if number in journal.book.open else amendment[0].units


def write_verdicts(
    journal: Journal, parts: list[pl.DataFrame], source: str | None, digest: str | None
) -> int:
    """Write a part for each batch as one event. Alone, it suits only rows that await a verdict."""
    numbers = tuple(part["batch"][0] for part in parts)
    event = journal.ledger.append(Recorded(source, digest, numbers))
    journal.ledger.add_verdicts(event, pl.concat(parts))
    for number, part in zip(numbers, parts, strict=True):
        if batch := journal.book.open.get(number):
            batch.verdicts = batch.verdicts.copy()
            batch.verdicts[part["row"].to_numpy()] = part["verdict"].to_numpy()
    return event


def _unlike(said: pl.DataFrame, history: pl.DataFrame) -> pl.DataFrame:
    latest = history.unique("row", keep="last")
    return said.join(latest, on=_SAID[1:], how="anti", nulls_equal=True, maintain_order="left")


def _refuse_conflicts(said: pl.DataFrame, table: Table) -> None:
    if not said.select("batch", "row").is_duplicated().any():
        return
    distinct = said.unique(_SAID, keep="first", maintain_order=True)
    clashing = distinct.filter(pl.struct("batch", "row").is_duplicated()).sort("batch", "row", "at")
    if clashing.height:
        first, second = (table.where(at) for at in clashing["at"].head(2))
        raise InputError(
            f"{first} and {second} give one row two different verdicts. Nothing was recorded. "
            "Settle which is right, and clear the other."
        )


def _answers(journal: Journal, entries: Entries, places: pl.DataFrame) -> Table | None:
    """Return the lane's own answers for these rows, since a sheet's copy may have been altered."""
    if not entries.values.count():
        return None
    parts = []
    for (batch,), part in places.with_row_index("at").partition_by("batch", as_dict=True).items():
        stored = journal.stored(batch)
        rows = stored.rows.take(part["row"].to_numpy())
        if (answers := intake.answers_of(rows, stored.details.layout, journal.terms)) is None:
            return None
        parts.append(part.hstack(answers.frame()))
    return Table.of(pl.concat(parts).sort("at"))


def can_locate(journal: Journal, table: Table) -> bool:
    return bool(table.find(TICKET) or (journal.terms.id and all(map(table.find, journal.terms.id))))


def _locate(journal: Journal, table: Table) -> pl.DataFrame:
    """Return the batch and row of each of the table's rows."""
    terms, lane = journal.terms, journal.ledger.name
    if not can_locate(journal, table):
        wanted = f"{TICKET!r}" + (f" or {listed(terms.id)}" if terms.id else "")
        raise InputError(f"{table.name} needs {wanted}, to say which rows its verdicts are for.")
    found = pl.DataFrame({"at": np.arange(table.height)})
    found = found.join(_by_id(journal, table), on="at", how="left", maintain_order="left")
    if table.find(TICKET):
        ticketed = _by_ticket(journal, table)
        apart = (found["batch"] != ticketed["batch"]) | (found["row"] != ticketed["row"])
        for row in apart.arg_true().head(1).to_list():
            raise InputError(
                f"{table.where(row)}: {TICKET!r} and {listed(terms.id)} name different rows, as if "
                "some columns were sorted without the others. Nothing was recorded."
            )
        found = found.with_columns(
            ticketed[name].fill_null(found[name]) for name in ticketed.columns
        )
    if len(unknown := found["batch"].is_null().arg_true()):
        more = f" Nor are {count(len(unknown) - 1, 'more row')}." * (len(unknown) > 1)
        raise InputError(
            f"{table.where(unknown[0])} is not a row of {lane}.{more} Nothing was recorded. Check "
            "that the file is from this lane, and that its ids are unchanged."
        )
    return found.drop("at")


def _by_id(journal: Journal, table: Table) -> pl.DataFrame:
    columns, ids = journal.terms.id, pl.Series(dtype=pl.String)
    if not (columns and all(map(table.find, columns))):
        return journal.ledger.find_ids(ids)
    found = journal.ledger.find_ids(intake.ids_of(table, columns))
    if found.height < table.height and table.find("field"):  # A field of a one-row document.
        fields = journal.ledger.find_ids(intake.ids_of(table, [*columns, "field"]))
        return pl.concat([found, fields]).unique("at", keep="last")
    return found


def _by_ticket(journal: Journal, table: Table) -> pl.DataFrame:
    text, pattern = (
        intake.texts(table, TICKET),
        rf"^(?i){journal.terms.tag}-(\d{{1,9}})-(\d{{1,12}})$",
    )
    batch, row = (text.str.extract(pattern, group).cast(pl.Int64) for group in (1, 2))
    sizes = {
        number: each.details.rows
        for number in batch.drop_nulls().unique().to_list()
        for each in journal.ledger.events(Added, batch=number)
    }
    size = batch.replace_strict(sizes, default=0, return_dtype=pl.Int64)
    foreign = (text != "") & ~((row >= 1) & (row <= size)).fill_null(False)
    for at in foreign.arg_true().head(1).to_list():
        raise InputError(
            f"{table.cell(at, TICKET)}: {listed([text[at]])} is not a row of "
            f"{journal.ledger.name}. "
            "Nothing was recorded. The file may be from another lane."
        )
    return pl.DataFrame({"batch": batch, "row": row - 1})
