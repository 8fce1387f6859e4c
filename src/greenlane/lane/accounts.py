"""Each segment's account of allowance and charges, and what a batch adds to it."""

import math
from dataclasses import dataclass

import msgspec
import numpy as np

from greenlane.lane.bound import RATES, charge, mixture_bound, rules_out
from greenlane.lane.units import GIVEN_UP, STEPS, Batch
from greenlane.record import Record, defined
from greenlane.stats.arrays import Floats, Ints
from greenlane.stats.tally import RIGHT, UNCHECKED, WRONG

_LEAST_CARRY = 150.0  # Errors. A smaller buffer would not absorb one unlucky find.
_CARRIED_BATCHES = 6


class Account(Record, frozen=True, kw_only=True):
    """What a segment has released. Amounts are in `unit`s, and lists have an entry per rate."""

    key: tuple[str, ...]
    alpha: float
    walk_alpha: float  # The part of alpha for a one-off test of its first batch.
    unit: float  # Its typical amount.
    reserves: tuple[float, ...]
    charges: tuple[float | None, ...]  # In errors. None: the bet was too large for a round.
    forfeited: float = 0.0  # Allowance that was too old to be carried forward.
    total: float = 0.0
    bound: float = 0.0  # On the errors let through.
    unchecked: float = 0.0

    @property
    def own_bounds(self) -> Floats:
        """The bound that each bet alone would give."""
        charges = np.nan_to_num(np.array(self.charges, float), nan=np.inf)
        return np.asarray(np.array(self.reserves) / RATES + charges)

    def available(self, max_error: float, allowance: float) -> float:
        """Return the allowance so far, less what a batch with `allowance` may not draw on.

        Little is carried forward, so that a good year cannot pay for a bad week.
        """
        carry = max(_LEAST_CARRY, _CARRIED_BATCHES * allowance)
        return min(max_error * self.total - self.forfeited, mixture_bound(self.own_bounds) + carry)

    def charged(self, charges: Floats) -> "Account":
        sums = np.array(self.charges, float) + charges
        return msgspec.structs.replace(self, charges=tuple(map(defined, sums.tolist())))


def net_charges(
    batch: Batch,
    segment: int,
    unit: float,
    wrong: Floats,
    *,
    until: float = np.inf,
    unsettled: bool = False,
) -> Floats:
    """Return the charges less the credits, in errors for each rate, of a segment's rounds.

    `wrong` is 1 for each unit that is wrong, or its chance of that. Rounds after number `until`
    are left out. An `unsettled` batch earns no credit, since its verdicts may yet change.
    """
    own = batch.units.members[segment]
    amount = batch.units.amount[own] / unit
    counted = np.flatnonzero(wrong[own])
    each, undrawn = np.zeros((len(counted), len(RATES))), np.ones(len(counted), bool)
    too_large = np.zeros(len(RATES), bool)
    for round_ in batch.rounds:
        if round_.number <= until and (share := round_.shares[segment]):
            chance = round_.steps[own] / STEPS
            with np.errstate(divide="ignore", invalid="ignore"):
                room = np.where(chance < 1, -np.log1p(-chance) / amount, np.inf)
            too_large |= share * RATES >= np.nanmin(room, initial=np.inf)
            found = undrawn & round_.drawn[own[counted]]
            bets = share * RATES * amount[counted[found], None]
            each[found] += charge(bets, chance[counted[found], None]) / RATES
            # An error that is found later was among those on which this round bet.
            each[undrawn & ~found] -= share * amount[counted[undrawn & ~found], None]
        undrawn &= ~round_.drawn[own[counted]]
    each[:, too_large] = 0
    return np.where(too_large, np.inf, wrong[own[counted]] @ (each.clip(0) if unsettled else each))


def walk_bound(batch: Batch, segment: int, outcomes: Ints) -> tuple[float, Ints] | None:
    """Return the most errors before the end of a segment's walk, and the unchecked units after."""
    for round_ in batch.rounds:
        for walk in (each for each in round_.walks if each.segment == segment):
            assert round_.order is not None
            own = batch.units.members[segment]
            own = own[round_.steps[own] < STEPS]
            own = own[np.argsort(round_.order[own], kind="stable")]
            stops = np.flatnonzero(round_.drawn[own] & (outcomes[own] != RIGHT))
            before, after = np.split(
                own, [stops[walk.allowed] if len(stops) > walk.allowed else len(own)]
            )
            mended = np.count_nonzero(~round_.drawn[before] & (outcomes[before] == WRONG))
            left = np.count_nonzero(outcomes[before] == UNCHECKED)
            return float(np.clip(walk.most - mended, 0, left)), after[outcomes[after] == UNCHECKED]
    return None


@dataclass(frozen=True, kw_only=True)
class Standing:
    """Where a segment would stand if a batch were released now."""

    after: Account
    within_limit: bool  # By the bound, so that more checks would add nothing.
    unbounded: bool  # A unit of unknown amount was given up.
    shortfall: float  # The errors that must yet be found, by the martingale.
    spare: float  # The units that could be left unchecked even if all were wrong.

    @property
    def covered(self) -> bool:
        return self.within_limit and not self.unbounded


def standing(
    account: Account,
    batch: Batch,
    segment: int,
    outcomes: Ints,
    others: Floats,
    max_error: float,
    *,
    whole: bool,
) -> Standing:
    """`others` are the charges of open batches. With `whole`, errors are whole numbers."""
    own = batch.units.members[segment]
    amount, outcome = batch.units.amount[own] / account.unit, outcomes[own]
    unchecked, given_up = (float(amount @ (outcome == kind)) for kind in (UNCHECKED, GIVEN_UP))
    wrong = counted_wrong(outcomes)
    size = _size(amount, wrong[own], whole=whole)
    allowance, total = max_error * size, account.total + size
    # What no bet covers counts as wrong.
    uncovered = given_up + max(1 - batch.spent[segment], 0) * unchecked
    charges = net_charges(batch, segment, account.unit, wrong) + uncovered
    available = account.available(max_error, allowance)
    # A whole number of errors is within the limit if the next one is ruled out.
    most = math.floor(available + allowance + 1e-9) if whole else available + allowance
    margins = most + (1 - 1e-6 if whole else 0) - account.own_bounds - charges - others
    spare = most - account.bound - given_up + 1e-9
    # A unit whose amount is unknown cannot be given up, since nothing bounds what it lets through.
    unbounded = np.any((outcome == GIVEN_UP) & batch.units.forced[own] & (amount == 0))
    walk = walk_bound(batch, segment, outcomes)
    at_worst = unchecked if walk is None else walk[0] + len(walk[1])
    after = account.charged(charges)
    by_bets = max(mixture_bound(after.own_bounds + others), 0)
    return Standing(
        after=msgspec.structs.replace(
            after,
            forfeited=max_error * account.total - available,
            total=total,
            bound=min(
                float(np.floor(by_bets)) if whole else by_bets, account.bound + given_up + at_worst
            ),
            unchecked=account.unchecked + unchecked + given_up,
        ),
        within_limit=at_worst <= spare or not unchecked + given_up or rules_out(margins),
        unbounded=bool(unbounded),
        shortfall=mixture_bound(-margins),
        spare=spare,
    )


def _size(amount: Floats, wrong: Floats, *, whole: bool) -> float:
    """Return what earns allowance. A wrong unit's amount does not, as it may be what is wrong."""
    return float(amount.sum() if whole else amount @ (1 - wrong))


def restated(account: Account, others: Floats, *, whole: bool, at_most: float = np.inf) -> Account:
    """Return the account with a bound that rests on no earlier one, as that has lost its ground."""
    by_bets = mixture_bound(account.own_bounds + others)
    bound = min(float(np.floor(by_bets)) if whole else by_bets, account.unchecked, at_most)
    return msgspec.structs.replace(account, bound=max(bound, account.bound))


def amended(
    account: Account,
    batch: Batch,
    segment: int,
    before: Ints,
    after: Ints,
    others: Floats,
    *,
    whole: bool,
) -> Account:
    """Return the account once more units of a released batch are counted as given up."""
    own = batch.units.members[segment]
    amount = batch.units.amount[own] / account.unit
    through = float(amount @ (before != after)[own])
    old, new = (
        net_charges(batch, segment, account.unit, counted_wrong(x)) for x in (before, after)
    )
    was, now = (_size(amount, counted_wrong(x[own]), whole=whole) for x in (before, after))
    at_most = np.inf
    if walk := walk_bound(batch, segment, after):  # The rest is then counted at its worst.
        rest = account.unchecked - np.count_nonzero(before[own] == UNCHECKED)
        at_most = walk[0] + len(walk[1]) + rest + through
    changed = msgspec.structs.replace(
        account.charged(new - np.where(np.isinf(old), 0, old) + through),
        total=account.total - was + now,
        unchecked=account.unchecked + through,
    )
    return restated(changed, others, whole=whole, at_most=at_most)


def counted_wrong(outcomes: Ints) -> Floats:
    return np.asarray(((outcomes == WRONG) | (outcomes == GIVEN_UP)) * 1.0)
