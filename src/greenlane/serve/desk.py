"""Hand rows to checkers, each to one at a time, and take their verdicts into the ledger."""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from itertools import islice

import polars as pl

from greenlane.errors import InputError
from greenlane.lane import recording
from greenlane.lane.journal import Journal
from greenlane.lane.verdicts import UNDO
from greenlane.serve.events import Handed, Opinion, Seconded, Settled, Timed
from greenlane.serve.messages import (
    LEAD,
    LONGEST_CHECK,
    Handout,
    Refusal,
    RowToCheck,
    RowVerdict,
    Ruling,
    Turn,
)
from greenlane.serve.roster import Roster
from greenlane.serve.rows import locate, opinion_of, shown
from greenlane.serve.scans import Scans

LEASE = 300.0  # Seconds without a sign of life, after which a checker's rows go to others.
Holder = tuple[str, str]  # A checker's name and device.
_SAID = pl.Schema(
    {
        "batch": pl.Int64,
        "row": pl.Int64,
        "verdict": pl.Int8,
        "value": pl.String,
        "checker": pl.String,
    }
)


@dataclass
class Lease:
    """The rows that one holder has, in the order in which they were handed out."""

    renewed: float
    rows: dict[tuple[int, int], RowToCheck | None] = field(default_factory=dict)


class Desk:
    """All but the leases' clocks is read from the ledger, so a restart changes nothing."""

    def __init__(
        self,
        journal: Journal,
        *,
        second_share: float,
        scans: Scans | None = None,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self.journal, self.second_share, self.scans = journal, second_share, scans
        self._clock, self._lock, self._seen = clock, threading.Lock(), 0
        self._rosters: dict[int, Roster] = {}
        self._leases: dict[Holder, Lease] = {}
        self._holders: dict[tuple[int, int], Holder] = {}
        self._unwritten: dict[tuple[int, int], Opinion] = {}
        self._amends = False  # Whether any of those replaces a verdict.

    def take_turns(self, turns: Sequence[Turn]) -> list[Handout]:
        """Serve several checkers in one transaction, which is on disk when this returns."""
        with self._writing():
            refusals = [self._take_verdicts(turn) for turn in turns]
            self._write()
            now = self._clock()
            for turn in turns:
                self._leases.setdefault((turn.checker, turn.device), Lease(now)).renewed = now
            for holder in [x for x, own in self._leases.items() if now - own.renewed > LEASE]:
                self._give_back(list(self._leases[holder].rows))
                del self._leases[holder]
            return [self._hand_out(*each) for each in zip(turns, refusals, strict=True)]

    def settle(self, ticket: str, ruling: Ruling) -> None:
        """Give the lead's verdict on a row that was checked twice. No checker can change it."""
        with self._writing():
            number, row = locate(self.journal, ticket)
            roster = self._roster(number)
            if not roster.second_opinions(row) or ruling.correct == UNDO:
                raise InputError("Only a row with two opinions is settled, and only by a verdict.")
            said = opinion_of(self.journal, (number, row), roster.rows[row].answer, LEAD, ruling)
            first = roster.first(row)
            if (said.verdict, said.value) != (first.verdict, first.value):
                self._replace(roster, row, said)
            self.journal.ledger.append(Settled(row, said), number)
            roster.settled.add(row)
            roster.file(row)
            self._write()

    @contextmanager
    def _writing(self) -> Iterator[None]:
        """After a failure, or a write by anyone else, all is read afresh."""
        with self._lock:
            seen, self._seen = self._seen, 0
            with self.journal.current(write=True):
                if seen != self.journal.ledger.length:
                    self._load()
                yield
                length = self.journal.ledger.length
            self._seen = length

    def _load(self) -> None:
        renewed, now = {x: own.renewed for x, own in self._leases.items()}, self._clock()
        self._rosters, self._leases, self._holders, self._unwritten = {}, {}, {}, {}
        for number in self.journal.book.open:
            for each in self.journal.ledger.events(Handed, batch=number):
                for row in each.details.rows:
                    self._drop((number, row))
                    if holder := each.details.holder:
                        self._leases.setdefault(holder, Lease(renewed.get(holder, now)))
                        self._hold(holder, (number, row))
        for (number, row), (checker, _) in list(self._holders.items()):
            if not self._roster(number).is_due(row, checker):
                self._drop((number, row))

    def _roster(self, number: int) -> Roster:
        batch, roster = self.journal.book.open.get(number), self._rosters.get(number)
        if roster is None or (batch and len(batch.rounds) != roster.rounds):
            roster = self._rosters[number] = Roster(self.journal, number, self.second_share)
        return roster

    def _hold(self, holder: Holder, place: tuple[int, int]) -> None:
        self._holders[place], self._leases[holder].rows[place] = holder, None

    def _drop(self, place: tuple[int, int]) -> None:
        if holder := self._holders.pop(place, None):
            del self._leases[holder].rows[place]

    def _lend(self, holder: Holder, number: int, rows: Sequence[int]) -> None:
        self.journal.ledger.append(Handed(holder, tuple(rows)), number)
        self._leases.setdefault(holder, Lease(self._clock()))
        for row in rows:
            self._drop((number, row))
            self._hold(holder, (number, row))

    def _give_back(self, places: Sequence[tuple[int, int]]) -> None:
        for number in {number for number, _ in places}:
            rows = tuple(row for batch, row in places if batch == number)
            self.journal.ledger.append(Handed(None, rows), number)
        for place in places:
            self._drop(place)

    def _take_verdicts(self, turn: Turn) -> list[Refusal]:
        refused, seconds = [], []
        for at, verdict in enumerate(turn.verdicts):
            try:
                is_new = self._take((turn.checker, turn.device), verdict)
            except InputError as error:
                refused.append(Refusal(at=at, reason=str(error)))
                continue
            if is_new and verdict.seconds is not None and verdict.seconds <= LONGEST_CHECK:
                seconds.append(verdict.seconds)
        if seconds:
            self.journal.ledger.append(Timed(turn.checker, len(seconds), round(sum(seconds), 2)))
        return refused

    def _take(self, holder: Holder, verdict: RowVerdict) -> bool:
        """Take a verdict as the first on its row or else as a second opinion, and say if it is new.

        So one that comes late, for a row that went to someone else, is kept and replaces nothing.
        """
        checker, place = holder[0], locate(self.journal, verdict.ticket)
        (number, row), roster = place, self._roster(place[0])
        if row not in roster.document:
            raise InputError(f"{verdict.ticket!r} was not drawn for checking.")
        said = opinion_of(self.journal, place, roster.rows[row].answer, checker, verdict)
        first = roster.first(row)
        is_first = first.checker == checker or (not first.is_given and said.is_given)
        before = first if is_first else roster.seconds.get(row, {}).get(checker)
        was_given = before is not None and before.is_given
        if said == before or not (said.is_given or was_given):
            return False
        if was_given and row in roster.settled:
            raise InputError("The lead has settled this value, so it stays as it is.")
        if was_given and number not in self.journal.book.open:
            raise InputError("That batch is released, so only the lead can change its verdicts.")
        if is_first:
            self._replace(roster, row, first := said)
        else:
            roster.seconds[row][checker] = said
        for second in roster.second_opinions(row) if is_first else [said]:
            self.journal.ledger.append(Seconded(row, first, second), number)
        roster.file(row)
        if said.is_given:
            self._drop(place)
        else:
            self._lend(holder, number, [row])
        return said.is_given

    def _replace(self, roster: Roster, row: int, said: Opinion) -> None:
        self._amends |= roster.first(row).is_given or roster.number not in self.journal.book.open
        self._unwritten[roster.number, row] = roster.standing[row] = said

    def _write(self) -> None:
        said = [(*at, x.verdict, x.value, x.checker) for at, x in self._unwritten.items()]
        amends, self._unwritten, self._amends = self._amends, {}, False
        if not said:
            return
        frame = pl.DataFrame(said, _SAID, orient="row")
        if amends:
            recording.append_verdicts(self.journal, frame, None, recording.Counts())
        else:  # This reads no history, so it takes no longer as a batch fills up.
            recording.write_verdicts(self.journal, frame.partition_by("batch"), None, None)
        # Planning takes time, and can wait while these batches still have rows to hand out.
        if amends or not all(self._rosters[number].unchecked for number, *_ in said):
            self.journal.draw()

    def _hand_out(self, turn: Turn, refused: list[Refusal]) -> Handout:
        holder = (turn.checker, turn.device)
        rosters = [self._roster(number) for number in self.journal.book.open]
        held = self._leases[holder].rows
        if not turn.want:
            self._give_back(list(held))
        items: dict[tuple[int, int], list[int]] = {}
        for number, row in list(held):
            if (roster := self._roster(number)).is_due(row, turn.checker):
                items.setdefault((number, roster.document[row]), []).append(row)
            else:
                self._drop((number, row))
        kept = [(number, rows) for (number, _), rows in items.items()]
        for roster in rosters:
            free = roster.free_items(turn.checker, partial(self._is_held, roster.number))
            for rows in islice(free, max(turn.want - len(kept), 0)):
                self._lend(holder, roster.number, rows)
                kept.append((roster.number, rows))
        ready = {
            at: x or shown(self._roster(at[0]).rows[at[1]], self.scans) for at, x in held.items()
        }
        held.update(ready)
        return Handout(
            refused=refused,
            items=[[ready[number, row] for row in rows] for number, rows in kept],
            left=sum(roster.left_for(turn.checker) for roster in rosters),
            lease_seconds=LEASE,
        )

    def _is_held(self, number: int, row: int) -> bool:
        return (number, row) in self._holders
