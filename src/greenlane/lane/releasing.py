"""Release the batches that the bound covers, and keep what was learnt from each."""

from collections.abc import Collection

import numpy as np

from greenlane.lane.book import Book
from greenlane.lane.events import Released, Tally, pack_model
from greenlane.lane.journal import Journal
from greenlane.lane.units import GIVEN_UP, STEPS, Batch
from greenlane.stats.arrays import Floats
from greenlane.stats.tally import UNCHECKED, WRONG


def release(journal: Journal, only: Collection[int] | None = None) -> list[int]:
    """Return the numbers of the batches that were released."""
    book, numbers = journal.book, []
    for batch, accounts in book.releasable(only):
        book.learn(batch)
        checked = int(np.count_nonzero(batch.verdicts != UNCHECKED))
        details = Released(
            len(batch.verdicts), checked, tallies(batch), overall_bound(book), book.last_bet
        )
        journal.ledger.append(details, batch.number, accounts, model=pack_model(book.model))
        numbers.append(batch.number)
    if numbers:
        journal.draw()
    return sorted(numbers)


def overall_bound(book: Book) -> float:
    """Return the most that may be wrong of all that is released, as a share."""
    total = sum(each.total * each.unit for each in book.accounts.values())
    return sum(each.bound * each.unit for each in book.accounts.values()) / total if total else 0.0


def weights(batch: Batch) -> Floats:
    """Return 1 / chance for each unit that was checked by its segment's last bet, and else 0.

    Units that were checked before that round had a chance of 1 in it, so that the weights are
    Horvitz and Thompson's.
    """
    weight = np.zeros(len(batch.units.segment))
    for turn, round_ in enumerate(batch.rounds):
        own = (round_.shares > 0)[batch.units.segment] | (turn == 0)
        weight[own] = (round_.drawn * STEPS / round_.steps.clip(1))[own]
    return weight


def tallies(batch: Batch) -> tuple[Tally, ...]:
    outcomes, weight = batch.outcomes, weights(batch)
    found, given_up = outcomes == WRONG, outcomes == GIVEN_UP
    errors = weight * (found | given_up)
    units, *sums = (
        np.bincount(batch.units.segment, values, len(batch.units.keys)).tolist()
        for values in (None, outcomes != UNCHECKED, found, given_up, errors, errors**2)
    )
    return tuple(
        Tally(
            key=key,
            units=units[at],
            checked=round(sums[0][at]),
            found=round(sums[1][at]),
            given_up=round(sums[2][at]),
            errors=sums[3][at],
            variance=sums[4][at],
        )
        for at, key in enumerate(batch.units.keys)
    )
