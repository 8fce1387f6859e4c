"""Replay a ledger from its first event, and confirm each draw and each bound."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from greenlane.io.progress import counted
from greenlane.lane import events, intake
from greenlane.lane.accounts import Account
from greenlane.lane.amending import amend
from greenlane.lane.bound import walk_risk
from greenlane.lane.journal import Journal, empty_book, latest_verdicts
from greenlane.lane.releasing import overall_bound
from greenlane.lane.units import STEPS, draw

_SLACK = 1e-9


@dataclass(frozen=True, kw_only=True)
class Verified:
    rows: int
    rounds: int
    batches: tuple[int, ...]
    faults: tuple[str, ...]


def verify(journal: Journal) -> Verified:
    replay, faults = _Replay(journal), []
    log = counted(journal.ledger.log(), "replaying", "event")
    for turn, (event, kind, batch) in enumerate(log, 1):
        found = (
            ["an earlier event is missing"]
            if event != turn
            else getattr(replay, kind)(event, batch)
        )
        faults += [f"Event {event}{f', batch {batch}' * bool(batch)}: {fault}." for fault in found]
        if event != turn:
            break
    return Verified(
        rows=replay.rows,
        rounds=replay.book.rounds,
        batches=tuple(replay.releases),
        faults=tuple(faults),
    )


def _figures(account: Account) -> list[float]:
    return [account.total, account.bound, *account.own_bounds]


class _Replay:
    """Each method takes an event of its kind, and yields what is wrong with it."""

    def __init__(self, journal: Journal) -> None:
        self.journal, self.ledger, self.book = journal, journal.ledger, empty_book(journal.terms)
        self.history: dict[int, pl.DataFrame] = {}
        self.releases: list[int] = []
        self.walked: set[tuple[str, ...]] = set()
        self.amendments: set[int] = set()
        self.rows = 0

    def opened(self, event: int, _: int) -> Sequence[str]:
        return ()

    warmed = opened
    handed = timed = seconded = settled = opened  # The checking page's, which no bound uses.

    def added(self, event: int, number: int) -> Iterator[str]:
        stored, batch = self.journal.stored(number), self.journal.batch(number)
        details, accounts = stored.details, self.ledger.accounts(event)
        units = intake.read_units(
            stored.rows, details.layout, stored.terms, {}, given=details.given
        ).units
        for name in ("of_row", "segment", "amount", "forced"):
            if not np.array_equal(getattr(units, name), getattr(batch.units, name)):
                yield f"its rows do not give the units that were drawn from ({name})"
        for each in accounts:
            sums = [each.total, each.bound, each.unchecked, each.forfeited]
            if each.key in self.book.accounts or any([*sums, *each.charges]):
                yield "an account does not start empty"
            if np.exp(-np.array(each.reserves)).sum() + each.walk_alpha > each.alpha + _SLACK:
                yield "an account takes more risk than its share"
        batch.rounds, self.history[number] = [], self.ledger.verdicts(number)
        self.book.admit(batch, accounts)
        if (
            accounts
            and sum(x.alpha for x in self.book.accounts.values()) > self.book.alpha + _SLACK
        ):
            yield "the segments take more risk than the confidence level allows"

    def drawn(self, event: int, number: int) -> Iterator[str]:
        details, batch = self.ledger.details(event, events.Drawn), self.book.open[number]
        round_ = events.unpack_round(details, self.ledger.content(event, "round"))
        self.book.rounds += 1
        if not np.array_equal(round_.drawn, draw(self.book.seed, self.book.rounds, round_.steps)):
            yield "the draw does not follow from the seed and the chances"
        if np.any(round_.steps[batch.drawn | batch.units.forced] != STEPS):
            yield "a unit that had to be checked was left to chance"
        if np.any(round_.shares < 0) or np.any(batch.spent + round_.shares > 1 + _SLACK):
            yield "its rounds carry more than the whole bet"
        for walk in round_.walks:
            key, steps = (
                batch.units.keys[walk.segment],
                round_.steps[batch.units.members[walk.segment]],
            )
            chances = np.unique(steps[steps < STEPS]) / STEPS
            risk = walk_risk(walk.most, walk.allowed, float(chances.min(initial=1)))
            if (
                key in self.walked
                or len(chances) > 1
                or risk > self.book.accounts[key].walk_alpha + _SLACK
            ):
                yield "its one-off test takes more risk than its share"
            self.walked.add(key)
        batch.rounds.append(round_)

    def released(self, event: int, number: int) -> Iterator[str]:
        self._know_verdicts(event)
        batch = self.book.open[number]
        self.releases.append(number)
        if batch.pending.any():
            yield "a drawn row had no verdict"
        standings = self.book.standings(batch)
        if not all(each.covered for each in standings):
            yield "the bound did not cover it"
        self.book.settle(batch, [each.after for each in standings])
        self.rows += len(batch.verdicts)
        del self.history[number]
        if not np.isclose(
            self.ledger.details(event, events.Released).bound, overall_bound(self.book)
        ):
            yield "the bound on all segments together does not follow from theirs"
        yield from self._compare(event, [each.after for each in standings])

    def recorded(self, event: int, _: int) -> Iterator[str]:
        numbers, following = self.ledger.details(event, events.Recorded).batches, event
        if any(
            x.rounds and x.rounds[0].number <= self.book.last_bet for x in self.book.open.values()
        ):
            self._know_verdicts(event + 1)
        for number in numbers:
            if amendment := amend(self.journal, self.book, number, event):
                self.amendments.add(following := following + 1)
                yield from self._compare(following, amendment[1])

    def amended(self, event: int, _: int) -> Iterator[str]:
        if event not in self.amendments:
            yield "no changed verdict calls for this amendment"

    def _know_verdicts(self, event: int) -> None:
        for number, batch in self.book.open.items():
            known = self.history[number].filter(pl.col("event") < event)
            batch.verdicts = latest_verdicts(known, len(batch.verdicts))

    def _compare(self, event: int, accounts: Sequence[Account]) -> Iterator[str]:
        stated = {each.key: each for each in self.ledger.accounts(event)}
        for own in accounts:
            other = stated.get(own.key)
            if other is None or not np.allclose(_figures(own), _figures(other)):
                yield "the stated bound does not follow from the draws and verdicts"
                return
