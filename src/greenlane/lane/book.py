"""The lane's state in memory: accounts, open batches, and the rule for the next round."""

import math
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from greenlane.io.keys import Key
from greenlane.lane import planner
from greenlane.lane.accounts import (
    Account,
    Standing,
    amended,
    counted_wrong,
    net_charges,
    restated,
    standing,
    walk_bound,
)
from greenlane.lane.bound import RATES, reserves, walk_chance
from greenlane.lane.risk import RiskModel
from greenlane.lane.units import GIVEN_UP, STEPS, Batch, Round, Units, Walk, draw
from greenlane.stats.arrays import Bools, Floats, Ints
from greenlane.stats.tally import UNCHECKED

_FOR_FIRST_SEGMENTS = 0.75  # Of alpha. The rest is kept for segments that turn up later.
_FOR_WALK = 0.97  # Of a segment's alpha, when its first batch is expected to be its last.
_USUAL_BATCHES = 20  # That a lane is planned for, without `expected_rows`.
_LEAST_PILOT = 30
_BEFORE_WALK = 1.0  # Pilots' worth of checks that teach the side columns which order to walk in.


@dataclass(kw_only=True)
class Book:
    max_error: float
    alpha: float
    seed: str
    expected_rows: int | None = None
    segmented: bool = False
    whole: bool = True  # Errors are counted, not weighed by an amount.
    accounts: dict[Key, Account] = field(default_factory=dict)
    open: dict[int, Batch] = field(default_factory=dict)
    rounds: int = 0
    rows: int = 0  # Added so far.
    last_bet: int = 0  # The latest round that bet on a released batch.
    model: RiskModel = field(default_factory=RiskModel.untaught)  # From the released batches.

    def new_accounts(self, units: Units) -> list[Account]:
        """Return an account for each segment that has none, with its share of alpha."""
        new = [at for at, key in enumerate(units.keys) if key not in self.accounts]
        rows, known = len(units.of_row), len(self.accounts)
        pool = not known and self.expected_rows is not None and self.expected_rows <= 1.25 * rows
        left = self.alpha - sum(each.alpha for each in self.accounts.values()) if new else 0
        share = 1.0 if not self.segmented else 0.95 if pool else _FOR_FIRST_SEGMENTS
        alpha = left * (len(new) / (known + len(new) + 1) if known else share) / max(len(new), 1)
        batches = max(self.expected_rows / rows, 1) if self.expected_rows else _USUAL_BATCHES
        walk_alpha, accounts = alpha * _FOR_WALK * (pool and self.whole), []
        for at in new:
            amount = units.amount[units.members[at]]
            likeliest = planner.likeliest_rate(self.max_error, len(amount) * batches**0.8)
            account = Account(
                key=units.keys[at],
                alpha=alpha,
                walk_alpha=walk_alpha,
                unit=float(planner.trimmed(amount).mean()) or float(amount.mean()) or 1.0,
                reserves=tuple(reserves(alpha - walk_alpha, likeliest).tolist()),
                charges=(0.0,) * len(RATES),
            )
            accounts.append(account)
        return accounts

    def admit(self, batch: Batch, accounts: Iterable[Account]) -> None:
        self.open[batch.number] = batch
        self.accounts |= {each.key: each for each in accounts}
        self.rows += len(batch.verdicts)

    def _others(self, keys: Iterable[Key], batch: Batch | None = None) -> dict[Key, Floats]:
        """Return the charges on some segments of the open batches, other than `batch`.

        The martingale is read just after the last round that bet on a released batch. Every round
        before that counts, also of a batch that is still open, with a missing verdict at its worst.
        """
        until = max(self.last_bet, batch.last_bet if batch else 0)
        others: dict[Key, Floats] = {key: np.zeros(len(RATES)) for key in keys}
        for other in self.open.values():
            if other is not batch and other.rounds and other.rounds[0].number <= until:
                wrong = counted_wrong(other.outcomes) + other.pending
                for at, key in enumerate(other.units.keys):
                    if key in others:
                        unit = self.accounts[key].unit
                        others[key] += net_charges(
                            other, at, unit, wrong, until=until, unsettled=True
                        )
        return others

    def standings(self, batch: Batch) -> list[Standing]:
        """Return where each of the batch's segments would stand if it were released now."""
        outcomes, others = batch.outcomes, self._others(batch.units.keys, batch)
        return [
            standing(
                self.accounts[key],
                batch,
                at,
                outcomes,
                others[key],
                self.max_error,
                whole=self.whole,
            )
            for at, key in enumerate(batch.units.keys)
        ]

    def releasable(
        self, only: Collection[int] | None = None
    ) -> Iterator[tuple[Batch, list[Account]]]:
        """Release each batch that the bound covers, and yield it with its segments' accounts."""
        held = None
        while held != len(self.open):  # A later batch's allowance may cover an earlier one.
            held = len(self.open)
            for batch in [x for x in self.open.values() if only is None or x.number in only]:
                if batch.rounds and not batch.pending.any():
                    standings = self.standings(batch)
                    if all(each.covered for each in standings):
                        self.settle(batch, accounts := [each.after for each in standings])
                        yield batch, accounts

    def settle(self, batch: Batch, accounts: Iterable[Account]) -> None:
        self.accounts |= {each.key: each for each in accounts}
        self.last_bet = max(self.last_bet, batch.last_bet)
        del self.open[batch.number]

    def amend(self, batch: Batch, before: Ints, after: Ints) -> list[Account]:
        """Take account of changed outcomes that releases rest on, and return the accounts."""
        others, changed = self._others(batch.units.keys), []
        for at in np.unique(batch.units.segment[before != after]).tolist():
            account, theirs = self.accounts[key := batch.units.keys[at]], others[key]
            if batch.number in self.open:
                changed.append(restated(account, theirs, whole=self.whole))
            else:
                changed.append(amended(account, batch, at, before, after, theirs, whole=self.whole))
        self.accounts |= {each.key: each for each in changed}
        return changed

    def learn(self, batch: Batch) -> None:
        self.model = self.model.updated(batch.units.features, batch.outcomes)

    def copy(self) -> "Book":
        return replace(self, accounts=dict(self.accounts), open=dict(self.open))

    def next_rounds(self, only: Collection[int] | None = None) -> list[tuple[Batch, Round]]:
        """Draw whatever is needed now, and return the rounds. Each is added to its batch.

        Batches that are ready are taken to be released, or with `only` just those.
        """
        ahead, drawn, waiting = self.copy(), [], set[Key]()
        for batch, _ in ahead.releasable(only):
            ahead.learn(batch)
        for batch in ahead.open.values():
            betting = not batch.rounds or bool(np.any(ahead._unfinished(batch)))
            # An earlier batch's missing verdicts may be all that stands in this one's way.
            is_due = not batch.pending.any() and (betting or waiting.isdisjoint(batch.units.keys))
            if is_due and (round_ := ahead._plan(batch, self.rounds + 1)):
                batch.rounds.append(round_)
                self.rounds += 1
                drawn.append((batch, round_))
                if not batch.pending.any():  # It drew nothing, so look again.
                    return drawn + self.next_rounds(only)
            if only is None or batch.number in only:
                waiting |= {
                    batch.units.keys[at] for at in np.unique(batch.units.segment[batch.pending])
                }
            if batch.pending.any() and np.any(ahead._unfinished(batch)):
                break  # What it is about to learn will serve the later batches too.
        return drawn

    def _unfinished(self, batch: Batch) -> Bools:
        """Return the segments that have undrawn units, and bets yet to be placed on them."""
        left = ~batch.drawn & (batch.outcomes == UNCHECKED)
        some = np.bincount(batch.units.segment, left, len(batch.units.keys)) > 0
        return np.asarray(some & (batch.spent < 1 - 1e-9))

    def _plan(self, batch: Batch, number: int) -> Round | None:
        units, outcomes, spent = batch.units, batch.outcomes, batch.spent
        model = self.model
        for each in self.open.values():
            model = model.updated(each.units.features, each.outcomes)
        risk, left = (
            model.risks(units.features),
            ~batch.drawn & (outcomes == UNCHECKED) & ~units.forced,
        )
        chance, shares, walks = np.where(left, 0.0, 1.0), np.zeros(len(units.keys)), []
        last = self.expected_rows is not None and 0.8 <= self.rows / self.expected_rows <= 1
        # A round to learn from comes first if this batch dwarfs all that is known.
        pilot = planner.pilot_chance(self.max_error, len(risk))
        learning = not batch.rounds and pilot * len(risk) > max(model.checks, _LEAST_PILOT)
        standings = self.standings(batch) if batch.rounds else None
        for at, key in enumerate(units.keys):
            own, account = units.members[at][left[units.members[at]]], self.accounts[key]
            amount = units.amount[own] / account.unit
            if not len(own) or (standings and standings[at].within_limit):
                continue
            if standings and spent[at] > 1 - 1e-9:
                chance[self._top_up(batch, at, standings[at], own, risk, last)] = 1
            elif account.walk_alpha and batch.number == min(self.open) and not account.total:
                if units.features.width > 1 and not batch.rounds:
                    chance[own] = pilot * _BEFORE_WALK
                    continue
                most = math.floor(self.max_error * len(units.members[at]) + 1e-9)
                allowed = planner.walk_length(most, account.walk_alpha)
                chance[own] = walk_chance(most, allowed, account.walk_alpha)
                walks.append(Walk(at, most, allowed))
                shares[at] = 1
            elif learning:
                chance[own] = planner.pilot_chance(self.max_error, len(risk))
            else:
                shares[at] = 1
                allowance = self._allowance(batch, at, risk)
                headroom = account.available(self.max_error, allowance) - account.own_bounds
                headroom += self._expected(batch, key, model)
                chance[own] = planner.betting_chances(
                    risk[own], amount, headroom, allowance, last=last
                )
        if batch.rounds and not shares.any() and not chance[left].any():
            return None
        steps = np.ceil(chance.clip(0, 1) * STEPS).astype(np.uint16)
        order = risk if units.features.width > 1 else -units.features.to_series().to_numpy()
        return Round(
            number=number,
            steps=steps,
            shares=shares,
            drawn=draw(self.seed, number, steps),
            walks=tuple(walks),
            order=np.argsort(np.argsort(order, kind="stable")).astype(np.uint32) if walks else None,
        )

    def _allowance(self, batch: Batch, segment: int, wrong: Floats) -> float:
        """Return the allowance to plan on, given each unit's chance of being wrong."""
        own, unit = batch.units.members[segment], self.accounts[batch.units.keys[segment]].unit
        if self.whole:
            return self.max_error * len(own)
        return (
            self.max_error
            * float(planner.trimmed(batch.units.amount[own]) @ (1 - wrong[own]))
            / unit
        )

    def _expected(self, batch: Batch, key: Key, model: RiskModel) -> Floats:
        """Return the headroom that the open batches' rounds are expected to add to a segment."""
        total, unit = np.zeros(len(RATES)), self.accounts[key].unit
        for other in self.open.values():
            if other.rounds and key in other.units.keys:
                at, outcomes = other.units.keys.index(key), other.outcomes
                wrong, own = counted_wrong(outcomes), other.units.members[at]
                if (pending := other.pending).any():
                    wrong[pending] = model.risks(other.units.features.filter(pending))
                total -= net_charges(other, at, unit, wrong)
                total -= other.units.amount[own] @ (outcomes[own] == GIVEN_UP) / unit
                total += 0 if other is batch else self._allowance(other, at, wrong)
        return total

    def _top_up(
        self, batch: Batch, segment: int, now: Standing, own: Ints, risk: Floats, last: bool
    ) -> Ints:
        """Return units to check for sure: the riskiest, or else those past the end of a walk."""
        tries = sum(each.number > batch.last_bet for each in batch.rounds)
        amount = batch.units.amount[own] / now.after.unit
        chosen = own[planner.top_up(risk[own], amount, now.shortfall, now.spare, tries, last=last)]
        walk = walk_bound(batch, segment, batch.outcomes)
        if walk and walk[0] <= now.spare and 0 < len(walk[1]) < 1.2 * len(chosen) + 100:
            return walk[1]
        return chosen
