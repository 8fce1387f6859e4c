"""Keep the book in memory in step with the ledger, which other processes may write to as well."""

import json
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property

import msgspec
import numpy as np
import polars as pl

from greenlane.errors import InputError
from greenlane.io.files.records import JsonRecord, JsonTable
from greenlane.io.files.workbook import Origin, SheetTable
from greenlane.io.table import Table
from greenlane.lane import events
from greenlane.lane.book import Book
from greenlane.lane.events import Added, Drawn, Opened, Released, Warmed
from greenlane.lane.intake import lane_rows
from greenlane.lane.ledger import Ledger
from greenlane.lane.normal_scores import Reference
from greenlane.lane.terms import Terms
from greenlane.lane.units import Batch
from greenlane.stats.arrays import Ints
from greenlane.stats.tally import UNCHECKED

_KEPT = 8  # Tables of batches, in memory.


@dataclass(frozen=True)
class Stored:
    """A batch as it came."""

    details: Added
    table: Table
    terms: Terms

    @cached_property
    def rows(self) -> Table:
        return lane_rows(self.table, self.terms)


def empty_book(terms: Terms) -> Book:
    return Book(
        max_error=terms.max_error,
        alpha=1 - terms.confidence_level,
        seed=terms.seed,
        expected_rows=terms.expected_rows,
        segmented=bool(terms.by),
        whole=terms.amount is None,
    )


def latest_verdicts(history: pl.DataFrame, rows: int) -> Ints:
    latest, verdicts = history.unique("row", keep="last"), np.full(rows, UNCHECKED, np.int8)
    verdicts[latest["row"].to_numpy()] = latest["verdict"].to_numpy()
    return verdicts


class Journal:
    def __init__(self, ledger: Ledger) -> None:
        self.ledger, self.terms = ledger, ledger.details(1, Opened).terms
        self.book, self.batches = empty_book(self.terms), 0
        self.references: dict[str, Reference] = {}
        self._seen, self._depth = 0, 0
        self._stored: dict[int, Stored] = {}

    @contextmanager
    def current(self, *, write: bool = False) -> Iterator[None]:
        """Work on the lane as it now stands. After a failure, it is read afresh."""
        with self.ledger.transaction(write=write):
            if not self._depth and self._seen != self.ledger.length:
                self._load()
            self._depth, self._seen = self._depth + 1, 0
            try:
                yield
            finally:
                self._depth -= 1
            length = self.ledger.length
        self._seen = 0 if self._depth else length

    def _load(self) -> None:
        ledger, book = self.ledger, empty_book(self.terms)
        book.accounts = {each.key: each for each in ledger.accounts()}
        book.open = {number: self.batch(number) for number in ledger.open_batches()}
        if event := ledger.latest(Drawn):
            book.rounds = ledger.details(event, Drawn).round
        if event := ledger.latest(Released):
            book.last_bet = ledger.details(event, Released).last_bet
        if event := ledger.latest(Released, Warmed):
            book.model = events.unpack_model(ledger.content(event, "model"))
        references = ledger.content(ledger.latest(Added, Warmed), "references") or b"{}"
        self.references = msgspec.json.decode(references, type=dict[str, Reference])
        self.book, self.batches, self._stored = book, 0, {}
        for added in ledger.events(Added, last=1):
            self.batches, book.rows = added.batch, added.details.rows_so_far

    def batch(self, number: int) -> Batch:
        """Return a batch from the ledger, with its rounds and its latest verdicts."""
        ledger = self.ledger
        (added,) = ledger.events(Added, batch=number)
        units, of_row = (ledger.content(added.number, name) for name in ("units", "unit_of_row"))
        return Batch(
            number=number,
            units=events.unpack_units(units, of_row, added.details.keys),
            verdicts=latest_verdicts(ledger.verdicts(number), added.details.rows),
            rounds=[
                events.unpack_round(each.details, ledger.content(each.number, "round"))
                for each in ledger.events(Drawn, batch=number)
            ],
        )

    def stored(self, number: int) -> Stored:
        if number not in self._stored:
            if not 1 <= number <= self.batches:
                raise InputError(f"{self.ledger.name} has no batch {number}.")
            (added,) = self.ledger.events(Added, batch=number)
            frame, place = (
                events.unpacked(self.ledger.content(added.number, "rows")),
                added.details.place,
            )
            table = Table.of(frame)
            if added.details.is_json:
                lines = enumerate(frame["json"], 1)
                table = JsonTable.of_records([JsonRecord(json.loads(x), x, n) for n, x in lines])
            elif place:
                table = SheetTable([x.to_list() for x in frame], frame.columns, frame.height)
                content = self.ledger.content(added.number, "workbook")
                table.origin = Origin(content, place.sheet, place.header, place.rows)
            table.name, table.dialect = added.details.source, added.details.dialect
            self.keep(number, Stored(added.details, table, self.terms))
        return self._stored[number]

    def keep(self, number: int, stored: Stored) -> None:
        self._stored[number] = stored
        if len(self._stored) > _KEPT:
            del self._stored[next(iter(self._stored))]

    def draw(self, only: Collection[int] | None = None) -> None:
        """Draw whatever the open batches now need."""
        for batch, round_ in self.book.next_rounds(only):
            details, content = events.pack_round(round_)
            self.ledger.append(details, batch.number, round=content)
